"""Read a turn's prompt. Read and extend a model's response, in each of Hermes' wire formats. No I/O."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from secrets import token_hex
from types import SimpleNamespace
from typing import Any

EDITING_TOOLS = ("write_file", "patch")
HARMLESS_CALLS: Mapping[str, Mapping[str, object]] = {
    "todo": {},
    "todo_list": {},
    "terminal": {"command": "true"},
    "skills_list": {},
    "delegate_task": {"tasks": []},
}
# Turns that Hermes started, and not the user.
_MACHINE_PREFIXES = (
    "[Continuing toward",
    "[ASYNC DELEGATION",
    "[IMPORTANT:",
    "[System",
    "[SYSTEM",
    "[CONTEXT",
    "[Your active task list",
)


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    tools: tuple[str, ...]
    """The tools that it calls."""
    complete: bool

    @property
    def is_final(self) -> bool:
        return self.complete and not self.tools and bool(self.text.strip())


def users_prompt(message: object, platform: object) -> str:
    """Empty for a turn that Hermes started. A cron job's prompt comes without Hermes' preamble."""
    if isinstance(message, list):  # Text beside images.
        message = "\n".join(part.get("text") or "" for part in message if isinstance(part, Mapping))
    text = message if isinstance(message, str) else ""
    if platform != "cron":
        return "" if text.lstrip().startswith(_MACHINE_PREFIXES) else text
    return text.partition("]\n\n")[2] if text.startswith("[IMPORTANT: You are running as a sch") else text


def offered_tools(request: Mapping[str, Any]) -> dict[str, str]:
    """From Hermes' name for each tool to its name on the wire."""
    tools = request.get("tools") or (request.get("toolConfig") or {}).get("tools") or []
    names = [(tool.get("function") or tool.get("toolSpec") or tool).get("name") or "" for tool in tools]
    # With an Anthropic subscription, Hermes sends its own tools under this prefix.
    return {name.removeprefix("mcp__"): name for name in names}


def read_reply(response: Any) -> Reply | None:
    """None for a format that is not known here."""
    if choices := getattr(response, "choices", None):
        message = choices[0].message
        tools = tuple(call.function.name for call in message.tool_calls or ())
        return Reply(
            str(message.content or ""), tools, choices[0].finish_reason in (None, "stop", "tool_calls")
        )
    if isinstance(blocks := getattr(response, "content", None), list):
        text = "\n".join(block.text for block in blocks if block.type == "text")
        tools = tuple(block.name.removeprefix("mcp__") for block in blocks if block.type == "tool_use")
        return Reply(text, tools, response.stop_reason in ("end_turn", "stop_sequence", "tool_use"))
    if isinstance(items := getattr(response, "output", None), list):
        messages = [item for item in items if item.type == "message"]
        text = "\n".join(getattr(part, "text", "") for item in messages for part in item.content)
        tools = tuple(item.name for item in items if item.type in ("function_call", "custom_tool_call"))
        answered = any(getattr(item, "phase", None) not in ("commentary", "analysis") for item in messages)
        return Reply(text, tools, answered and getattr(response, "status", None) in (None, "completed"))
    return None


def new_call_id(response: Any) -> str:
    """Mistral accepts only nine letters and digits."""
    return token_hex(5)[:9] if getattr(response, "choices", None) else f"call_{token_hex(12)}"


def add_tool_call(response: Any, call_id: str, name: str, args: Mapping[str, object]) -> None:
    """Make a final answer, which `read_reply` has understood, end in a tool call."""
    arguments = json.dumps(args, ensure_ascii=False)
    if choices := getattr(response, "choices", None):
        function = SimpleNamespace(name=name, arguments=arguments)
        # Gemini wants this in place of a signature on a call that it did not make. Hermes
        # drops it for other models.
        unsigned = {"google": {"thought_signature": "skip_thought_signature_validator"}}
        call = SimpleNamespace(id=call_id, type="function", function=function, extra_content=unsigned)
        choices[0].message.tool_calls = [call]
        choices[0].finish_reason = "tool_calls"
    elif isinstance(getattr(response, "content", None), list):
        response.content.append(SimpleNamespace(type="tool_use", id=call_id, name=name, input=dict(args)))
        response.stop_reason = "tool_use"
    else:
        response.output.append(
            SimpleNamespace(
                type="function_call",
                id=None,
                call_id=call_id,
                name=name,
                arguments=arguments,
                status="completed",
            )
        )
