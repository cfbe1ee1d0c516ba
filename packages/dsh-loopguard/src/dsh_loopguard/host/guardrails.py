"""Predict Hermes' own loop guard. It compares results, so a result that we change restarts its count."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from . import hermes, needs
from .results import is_kernel_counter, parse_object

_LONGEST_CYCLE = 4
_NOTED_STREAK = 3


@dataclass(frozen=True, slots=True)
class Guardrails:
    """What Hermes does about repeats of one tool. The defaults stand for a Python without Hermes."""

    hard_stop: bool = False
    counts_streaks: bool = False
    """Calls in a row, and short cycles."""
    counts_revisits: bool = False
    """For read-only tools, whatever lies between."""
    warns_at_failure: float = float("inf")
    warns_at_repeat: float = float("inf")

    def is_counting_to_a_stop(self, latest: int, earlier: Sequence[int]) -> bool:
        """Calls are given as their fingerprints, oldest first."""
        return self.hard_stop and (
            (self.counts_revisits and latest in earlier)
            or (self.counts_streaks and latest in earlier[-_LONGEST_CYCLE:])
        )

    def has_just_warned(self, latest: int, earlier: Sequence[int], failures: int) -> bool:
        """With this result or the one before. `failures` counts this call's failures in a row."""
        repeats = len(list(takewhile(latest.__eq__, reversed(earlier))))
        return (
            failures >= self.warns_at_failure
            or (self.counts_revisits and repeats >= self.warns_at_repeat)
            or (self.counts_streaks and repeats >= _NOTED_STREAK)
        )


def guardrails_for(tool: str, platform: str) -> Guardrails:
    if not hermes.is_installed():
        return Guardrails()
    config, read = hermes.config(), needs.GUARD_SETTINGS.get().from_mapping
    # Where it asks for the platform, the hard stop is on by default on those that nobody attends.
    options = {"platform": platform} if "platform" in inspect.signature(read).parameters else {}
    settings, agent = read(config.get("tool_loop_guardrails"), **options), config.get("agent")
    stall_guards = not isinstance(agent, Mapping) or bool(agent.get("stall_guards", True))
    warns = settings.warnings_enabled
    return Guardrails(
        hard_stop=settings.hard_stop_enabled,
        counts_streaks=stall_guards and needs.MAY_REPEAT.applies and not needs.MAY_REPEAT(tool),
        counts_revisits=tool in settings.idempotent_tools,
        warns_at_failure=settings.exact_failure_warn_after if warns else float("inf"),
        warns_at_repeat=settings.no_progress_warn_after if warns else float("inf"),
    )


def fingerprint(call_digest: int, tool: str, result: object) -> int:
    """Equal where Hermes sees the same call with the same result. Unlike us, it takes a clock for news."""
    text = result if isinstance(result, str) else ""
    if tool == "execute_code" and (fields := parse_object(text)):
        fields.pop("duration_seconds", None)
        text = repr([item for item in fields.items() if not is_kernel_counter(*item)])
    return hash((call_digest, text))


def hooks_fired_by(calls: int) -> list[tuple[bool, dict[str, Any]]]:
    """For `doctor`: what Hermes tells our hooks of some calls. True marks the one that transforms."""
    fired: list[tuple[bool, dict[str, Any]]] = []
    ctx = needs.PLUGIN_CONTEXT(needs.PLUGIN_MANIFEST(name="dsh-loopguard-doctor"), needs.PLUGIN_MANAGER())
    ctx.register_hook("post_tool_call", lambda **call: fired.append((False, call)))
    ctx.register_hook("transform_tool_result", lambda **call: fired.append((True, call)))
    for number in range(calls):  # No such tool exists, so nothing runs.
        args = {"number": number}  # With `stop_after`, identical calls would be refused.
        needs.RUN_TOOL(
            "dsh_doctor", args, task_id="doctor", session_id="doctor", tool_call_id=f"call_{number}"
        )
    return fired
