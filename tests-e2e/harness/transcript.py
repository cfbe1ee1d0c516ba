"""What the model was sent, read from the requests themselves. No I/O."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class ToolResult:
    tool: str
    args: dict[str, Any]
    text: str
    """Exactly what the model received."""

    @property
    def json(self) -> Any:
        """The result's JSON value, without any text that Hermes put around it."""
        return json.JSONDecoder().raw_decode(self.text, self.text.index("{"))[0]


@dataclass(frozen=True, slots=True)
class Request:
    raw: bytes
    body: dict[str, Any]

    @property
    def messages(self) -> list[dict[str, Any]]:
        return list(self.body.get("messages", []))

    @property
    def tools(self) -> dict[str, dict[str, Any]]:
        """The schemas on offer, by name."""
        return {tool["function"]["name"]: tool["function"] for tool in self.body.get("tools") or []}

    @property
    def deferred(self) -> dict[str, str]:
        """The tools that Hermes' tool search lists in place of their schemas, with what it says of each."""
        listing = self.tools.get("tool_search", {}).get("description", "")
        return dict(re.findall(r"^- (\w+): (.*)", listing, re.MULTILINE))

    @property
    def offered(self) -> set[str]:
        """Every tool that the model knows it can call, directly or through `tool_call`."""
        return {*self.tools, *self.deferred}

    @property
    def system(self) -> str:
        return "\n".join(self.texts("system") + self.texts("developer"))

    def texts(self, role: str) -> list[str]:
        return [_text(message) for message in self.messages if message["role"] == role]

    @property
    def results(self) -> list[ToolResult]:
        """The results of the model's latest calls."""
        messages = self.messages
        turns = [index for index, message in enumerate(messages) if message["role"] == "assistant"]
        if not turns:
            return []
        calls = {entry["id"]: entry["function"] for entry in messages[turns[-1]].get("tool_calls") or []}
        return [
            ToolResult(*_called(function), _text(message))
            for message in messages[turns[-1] :]
            if message["role"] == "tool" and (function := calls.get(message.get("tool_call_id")))
        ]

    @property
    def result(self) -> ToolResult:
        return self.results[-1]

    def find(self, pattern: str) -> str:
        """The pattern's group in the latest result, as a model would pick it out, or else empty."""
        found = re.search(pattern, self.result.text)
        return found[1] if found else ""


@dataclass(frozen=True, slots=True)
class Run:
    """One prompt, from the moment that it was sent until Hermes was done with it."""

    requests: Sequence[Request]
    """Those that offered tools, subagents' included."""
    side_requests: Sequence[Request] = ()
    output: str = ""
    """What the user was shown."""
    stderr: str = ""
    exit_code: int = 0
    timed_out: bool = False
    session_id: str = ""

    @property
    def results(self) -> list[ToolResult]:
        """Every tool result, in the order in which the model received them."""
        # A retried request repeats its results.
        distinct = {request.raw: request for request in self.requests}
        return [result for request in distinct.values() for result in request.results]

    def results_of(self, tool: str) -> list[ToolResult]:
        return [result for result in self.results if result.tool == tool]


def _text(message: dict[str, Any]) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def _called(function: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The tool and its arguments. A call through `tool_call` counts as a call of the tool that it names."""
    match function["name"], _arguments(function):
        case "tool_call", {"calls": [{"name": str(name), "arguments": dict(arguments)}]}:
            return name, arguments
        case name, arguments:
            return name, arguments


def _arguments(function: dict[str, Any]) -> dict[str, Any]:
    try:
        return dict(json.loads(function["arguments"]))
    except (TypeError, ValueError):
        return {"unparsed": function["arguments"]}
