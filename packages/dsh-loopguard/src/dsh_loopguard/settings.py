"""The plugin's settings, from config.yaml and the environment."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, cast

from .config import Parser, boolean, integer, plugin_section, read_section, strings

PLUGIN = "dsh-loopguard"
WHERE = f"plugins.entries.{PLUGIN}.settings"
MOST_ATTEMPTS = 20
RULE_NAMES = (
    "undone_edit",
    "cycle",
    "near_identical",
    "revisit",
    "same_result",
    "failure_streak",
    "nothing_new",
)
ENVIRONMENT = {
    "DSH_GUARD_THRESHOLDS": "thresholds",
    "DSH_GUARD_EXCLUDE": "exclude",
    "DSH_GUARD_ARG_PREVIEW": "arg_preview",
}


@dataclass(frozen=True, slots=True)
class GuardSettings:
    thresholds: tuple[int, ...] | None = None
    """None stands for 3, 5, 8 and then every doubling."""
    exclude: tuple[str, ...] = ("todo",)
    arg_preview: int = 160
    disabled_rules: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class LoopSettings:
    auto: bool = False
    cron: bool = False
    max_attempts: int = 6


@dataclass(frozen=True, slots=True)
class Settings:
    guard: GuardSettings = field(default_factory=GuardSettings)
    loops: LoopSettings = field(default_factory=LoopSettings)
    problems: tuple[str, ...] = ()
    """None of these settings is about safety, so a wrong one is reported and its default used."""


def read_settings(config: object, environ: Mapping[str, str]) -> Settings:
    guard, problems = read_section(plugin_section(config, PLUGIN), _TOP_LEVEL, WHERE)
    guard.pop("skill_envs", None)
    loops, loop_problems = read_section(guard.pop("loops", None), _LOOPS, f"{WHERE}.loops")
    messages = [problem.message for problem in problems + loop_problems]
    for variable, key in ENVIRONMENT.items():
        value = environ.get(variable)
        # An empty list of exclusions means something; an empty number does not.
        if value is not None and (value.strip() or key == "exclude"):
            try:
                guard[key] = _TOP_LEVEL[key](value)
            except ValueError as expected:
                messages.append(f"{variable} must be {expected}, not {value!r:.60}.")
    return Settings(GuardSettings(**cast(Any, guard)), LoopSettings(**cast(Any, loops)), tuple(messages))


def _words(value: object) -> tuple[str, ...]:
    return tuple(value.replace(",", " ").split()) if isinstance(value, str) else strings(value)


def _thresholds(value: object) -> tuple[int, ...]:
    items = value if isinstance(value, list | tuple) else _words(str(value))
    try:
        counts = sorted({integer(2, 1_000_000)(item) for item in items})
    except ValueError:
        counts = []
    if not counts:
        raise ValueError("a list of whole numbers of 2 or more, such as 3,5,8")
    return tuple(counts)


def _rule_names(value: object) -> tuple[str, ...]:
    names = tuple(name.lower() for name in _words(value))
    if not set(names) <= set(RULE_NAMES):
        raise ValueError(f"a list of these: {', '.join(RULE_NAMES)}")
    return names


def _section(value: object) -> object:
    return value


_TOP_LEVEL: Mapping[str, Parser] = {
    "thresholds": _thresholds,
    "exclude": _words,
    "arg_preview": integer(0, 100_000),
    "disabled_rules": _rule_names,
    "loops": _section,
    "skill_envs": _section,
}
_LOOPS: Mapping[str, Parser] = {"auto": boolean, "cron": boolean, "max_attempts": integer(1, MOST_ATTEMPTS)}
