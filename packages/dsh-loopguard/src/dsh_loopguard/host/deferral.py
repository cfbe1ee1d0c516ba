"""Tell the model how to reach a tool that Hermes' tool search defers. The same in each dsh package."""

from collections.abc import Callable, Mapping
from typing import Any

from .._common.errors import to_json
from . import needs


def how_to_call(tool: str, arguments: Mapping[str, object]) -> str:
    """The name and the arguments that make this call on this Hermes, for a hint."""
    if not defers_plugin_tools():
        return f"{tool} {to_json(arguments)}"
    call = {"name": tool, "arguments": arguments}
    [bridge] = (
        each["function"] for each in needs.SEARCH_SCHEMAS(1) if each["function"]["name"] == "tool_call"
    )
    return (
        f"tool_call {to_json({'calls': [call]} if 'calls' in bridge['parameters']['properties'] else call)}"
    )


def defers_plugin_tools() -> bool:
    """Whether it does so however few they are. Hermes 0.19 waits for many, unless it is told otherwise."""
    if not all(need.find() for need in (needs.SEARCH_SETTINGS, needs.SEARCH_ACTIVE, needs.SEARCH_SCHEMAS)):
        return False
    return bool(needs.SEARCH_ACTIVE(needs.SEARCH_SETTINGS(), 1, None))


def introduce(ctx: Any, plugin: str, text: Callable[[], str]) -> None:
    """Where tools are deferred, put `text()` in the system prompt. Hermes asks once for each conversation."""
    if register := getattr(ctx, "register_system_prompt_section", None):
        register(plugin, lambda _session: text() if defers_plugin_tools() else "")
