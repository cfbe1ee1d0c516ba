"""The plugin's settings, from config.yaml and the environment."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated

from ._common.settings import check_settings
from ._common.validation import Expect, Flag, Text, check_value, field_types, whole_number
from .host import hermes, variables

PLUGIN = "dsh-loopguard"
MOST_ATTEMPTS = 20
ENVIRONMENT = {
    "DSH_GUARD_THRESHOLDS": "thresholds",
    "DSH_GUARD_EXCLUDE": "exclude",
    "DSH_GUARD_ARG_PREVIEW": "arg_preview",
}


def _words(value: object) -> object:
    if isinstance(value, str) and value.startswith("[") and value.endswith("]"):
        value = re.sub("[\"']", "", value[1:-1])  # Hermes 0.19's `config set` stores a list as text.
    return str(value).replace(",", " ").split() if isinstance(value, str | int) else value


def _known_rules(names: tuple[str, ...]) -> tuple[str, ...]:
    from .guard.rules import RULES

    if not {name.lower() for name in names} <= RULES.keys():
        raise ValueError(f"a list of these: {', '.join(RULES)}")
    return tuple(name.lower() for name in names)


_Thresholds = Annotated[
    tuple[Annotated[int, whole_number(2, 1_000_000)], ...],
    Expect(
        "a list of whole numbers of 2 or more, such as 3,5,8",
        before=_words,
        after=lambda counts: tuple(sorted(set(counts))),
        min_length=1,
    ),
]


@dataclass(frozen=True, slots=True)
class GuardSettings:
    thresholds: _Thresholds | None = None
    """None stands for 3, 5, 8 and then every doubling."""
    exclude: Annotated[tuple[Text, ...], Expect("a list of texts", before=_words)] = ("todo",)
    arg_preview: Annotated[int, whole_number(0, 100_000)] = 160
    disabled_rules: Annotated[
        tuple[Text, ...], Expect("a list of texts", before=_words, after=_known_rules)
    ] = ()
    stop_after: Annotated[int, whole_number(0, 1_000_000)] = 0
    """0 stands for never."""


@dataclass(frozen=True, slots=True)
class LoopSettings:
    auto: Flag = False
    cron: Flag = False
    max_attempts: Annotated[int, whole_number(1, MOST_ATTEMPTS)] = 6


@dataclass(frozen=True, slots=True)
class SkillEnvSettings:
    agent_tools: Flag = False


@dataclass(frozen=True, slots=True)
class Settings:
    guard: GuardSettings = field(default_factory=GuardSettings)
    loops: LoopSettings = field(default_factory=LoopSettings)
    problems: tuple[str, ...] = ()
    """None of these settings is about safety, so a wrong one is reported and its default used."""
    skill_envs: SkillEnvSettings = field(default_factory=SkillEnvSettings)


@dataclass(frozen=True, slots=True)
class Written(GuardSettings):
    """As config.yaml has them: the guard's settings stand at the top, and the others in sections."""

    loops: LoopSettings = field(default_factory=LoopSettings)
    skill_envs: SkillEnvSettings = field(default_factory=SkillEnvSettings)


def read_settings(config: object, environ: Mapping[str, str]) -> Settings:
    values, problems = check_settings(Written, config, PLUGIN)
    messages = [problem.message for problem in problems]
    for variable, key in ENVIRONMENT.items():
        value = environ.get(variable)
        # An empty list of exclusions means something; an empty number does not.
        if value is not None and (value.strip() or key == "exclude"):
            try:
                values[key] = check_value(field_types(Written)[key], value, variable)
            except ValueError as wrong:
                messages.append(str(wrong))
    loops, skill_envs = values.pop("loops", LoopSettings()), values.pop("skill_envs", SkillEnvSettings())
    return Settings(GuardSettings(**values), loops, tuple(messages), skill_envs)


def current_settings() -> Settings:
    """The active profile's. Ask at each turn, since one gateway can serve several profiles."""
    return read_settings(hermes.config(), os.environ)


def settings_of_a_chat() -> Settings:
    """For a shell command: with the variables in Hermes' .env too."""
    given = {name: value for name in ENVIRONMENT if (value := variables.variable(name)) is not None}
    return read_settings(hermes.config(), given)
