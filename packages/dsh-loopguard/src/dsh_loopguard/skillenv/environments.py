"""Environments and a conversation's choices, as values. No I/O."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import Literal

from ..errors import LoopguardError
from ..host.skills import Skill

Policy = Literal["auto", "off"]
Chooser = Literal["user", "agent"]
MAX_NAME_LENGTH = 64


@dataclass(frozen=True, slots=True)
class Environment:
    id: str
    name: str
    skills: Mapping[str, Policy] = field(default_factory=dict)

    @property
    def shown(self) -> frozenset[str]:
        return frozenset(skill for skill, policy in self.skills.items() if policy == "auto")

    @property
    def offered(self) -> frozenset[str]:
        """`shown`, with the names that our own skills have where they are not copied into the profile."""
        return self.shown | {name for skill in self.shown for name in spellings(skill)}


def spellings(skill: str) -> set[str]:
    return {skill, *(f"{plugin}:{skill}" for plugin in ("dsh-lsp", "dsh-sandbox", "dsh-loopguard"))}


@dataclass(frozen=True, slots=True)
class Choice:
    at: float
    environment: str | None
    """An id, or None for the full catalog. With `pending`, a name that could not be looked up yet."""
    by: Chooser = "user"
    pending: bool = False


@dataclass(frozen=True, slots=True)
class Record:
    """What is stored for one conversation."""

    choices: tuple[Choice, ...] = ()
    """Oldest first. The older ones tell what a branch made at that time inherits."""
    invoked: frozenset[str] = frozenset()
    """Names and folders of the skills that the user called up with /skill-name."""

    def choice_at(self, moment: float = float("inf")) -> Choice | None:
        return next((choice for choice in reversed(self.choices) if choice.at <= moment), None)


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def find_environment(environments: Sequence[Environment], reference: str) -> Environment:
    for environment in environments:
        if folded(reference) in (environment.id, folded(environment.name)):
            return environment
    fix = did_you_mean(reference, (environment.name for environment in environments))
    raise LoopguardError(
        "HEV_UNKNOWN_ENVIRONMENT",
        f"There is no environment {reference!r}. {fix or '`/hev env list` shows them.'}",
    )


def skills_called(installed: Sequence[Skill], reference: str) -> list[str]:
    """The names under which Hermes lists the skills that a user could mean by this."""
    wanted = reference.removeprefix("/")
    if any(skill.name == wanted for skill in installed):
        return [wanted]
    return sorted({skill.name for skill in installed if folded(wanted) in map(folded, skill.aliases)})


def find_skills(installed: Sequence[Skill], reference: str) -> list[str]:
    """One skill by its name, or all those of a category or that a wildcard matches."""
    if not skills_called(installed, reference):
        wanted = folded(reference).strip("/")
        matching = {
            skill.name
            for skill in installed
            if any(fnmatchcase(folded(name), wanted) for name in skill.aliases | skill.categories)
        }
        if matching:
            return sorted(matching)
    return [find_skill(installed, reference)]


def find_skill(installed: Sequence[Skill], reference: str) -> str:
    names = skills_called(installed, reference)
    if len(names) == 1:
        return names[0]
    if names:
        raise LoopguardError("HEV_UNKNOWN_SKILL", f"{reference!r} could be {' or '.join(names)}. Name one.")
    fix = did_you_mean(reference, (skill.name for skill in installed))
    raise LoopguardError(
        "HEV_UNKNOWN_SKILL",
        f"There is no skill {reference!r}. {fix or '`/hev skill list --global` shows them.'}",
    )


def checked_name(name: str, others: Iterable[Environment]) -> str:
    name = unicodedata.normalize("NFC", name.strip())
    looks_like_an_id = re.fullmatch(r"env-[0-9a-f]{8}", name, re.IGNORECASE)
    if not 0 < len(name) <= MAX_NAME_LENGTH or not name.isprintable() or name[0] == "-" or looks_like_an_id:
        raise LoopguardError(
            "HEV_BAD_ARGS",
            f"{name!r:.80} can't be a name. Use 1 to {MAX_NAME_LENGTH} printable characters that don't start "
            "with a dash or look like an id.",
        )
    for other in others:
        if folded(other.name) == folded(name):
            raise LoopguardError(
                "HEV_EXISTS", f"There is already an environment {other.name!r}. Pick another name."
            )
    return name


def did_you_mean(word: str, names: Iterable[str]) -> str:
    by_folded = {folded(name): name for name in names}
    close = get_close_matches(folded(word[:200]), by_folded, n=3)
    return f"Did you mean {' or '.join(by_folded[name] for name in close)}?" if close else ""
