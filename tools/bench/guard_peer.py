"""Replay runs through the guard of the Hermes in this Python. It needs none of our packages.

Standard input holds each run's turns as JSON. The answer is Hermes' version and a flag for each run.
"""

import json
import sys

from agent.display import _detect_tool_failure
from agent.tool_guardrails import ToolCallGuardrailController
from hermes_cli import __version__


def warns_in(turn: list[tuple[str, dict[str, object], str]]) -> bool:
    controller = ToolCallGuardrailController()
    observe = getattr(controller, "observe_call", None)  # It notes identical calls and short cycles.
    for tool, args, result in turn:
        failed, _ = _detect_tool_failure(tool, result)
        if controller.after_call(tool, args, result, failed=failed).action != "allow":
            return True
        if observe and observe(tool, args, result, failed=failed).notice:
            return True
    return False


if __name__ == "__main__":
    print(json.dumps([__version__, [any(map(warns_in, turns)) for turns in json.load(sys.stdin)]]))
