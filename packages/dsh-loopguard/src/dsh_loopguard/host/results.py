"""What Hermes calls its tools, and how it judges, wraps and annotates their results. No I/O."""

import json
import re
from collections.abc import Mapping
from typing import Any

FORMER_NAMES = {"todo_list": "todo", "process_manage": "process"}
NEVER_CUT = 8_000
"""The lowest limit that Hermes puts on a result."""
KEPT_WHEN_CUT = 1_500
JUDGED_CHARS = 500

_WARNING = re.compile(
    r"(?:(?<!\s)\s+)?\[(?:Tool loop (?:warning|hard stop):|hermes note: th(?:is is|e last)) .*"
)
_HINT = re.compile(r', "_(?:warning|hint)": "(?:[^"\\]|\\.)*"')
_WRAPPER = re.compile(r"\A<untrusted_tool_result [^\n]*\n[^\n]*\n\n(.*)\n</untrusted_tool_result>", re.DOTALL)
_LATE_ADDITIONS = re.compile(
    r"\n\n\[Subdirectory context discovered: [\s\S]*|^Full output saved to: .*", re.MULTILINE
)


def parse_object(text: str) -> dict[str, Any] | None:
    """The text as a JSON object, if it is one."""
    if not text.lstrip().startswith("{"):
        return None
    try:
        parsed: dict[str, Any] = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return parsed


def hermes_sees_failure(tool: str, text: str, fields: dict[str, Any] | None) -> bool:
    """Hermes' verdict on a result. A test holds this to Hermes' own function."""
    fields = fields or {}
    if fields.get("guardrail_refusal") is True:
        return False
    if tool == "terminal":
        return fields.get("exit_code") not in (None, 0)
    landed = "bytes_written" in fields if tool == "write_file" else fields.get("success") is True
    if tool in ("write_file", "patch") and landed and not fields.get("error"):
        return False
    if (fields.get("error") or fields.get("message")) and (
        fields.get("success") is False or "error" in fields
    ):
        return True
    start = text[:JUDGED_CHARS].lower()
    return '"error"' in start or '"failed"' in start or text.startswith("Error")


def is_untrusted(tool: str) -> bool:
    """Whether Hermes wraps this tool's results as data that must not be obeyed."""
    return tool.startswith(("web_", "browser_", "mcp_"))


def is_stub(text: str, fields: Mapping[str, object]) -> bool:
    """Whether this stands in for a result that Hermes has already given."""
    return (
        fields.get("dedup") is True
        or "already_read" in fields
        or "already_searched" in fields
        or text.startswith("[hermes note: this result is byte-identical")
    )


def is_kernel_counter(key: str, value: object) -> bool:
    """`execute_code` numbers its runs in each result."""
    return key == "kernel" and isinstance(value, dict) and "execution_count" in value


def without_warnings(text: str) -> str:
    end = text[-1000:]
    return text[:-1000] + _WARNING.sub("", end) if "[Tool loop " in end or "[hermes note" in end else text


def without_hints(text: str) -> str:
    return _HINT.sub("", text)


def as_hooks_saw_it(stored: str) -> str:
    return _LATE_ADDITIONS.sub("", _WRAPPER.sub(r"\1", stored))


def called_tool(name: str, args: Mapping[str, Any]) -> tuple[str, object]:
    """Hermes stores the call of a deferred tool as one of `tool_call`, and shows hooks the tool itself."""
    calls = args.get("calls", [args]) if name == "tool_call" else None
    match calls:
        case [{"name": str(inner)} as call]:
            return inner, call.get("arguments") or {}
    return name, args
