"""How Hermes' tools reach the host past a confined terminal. `tool/outside/` decides what to allow.

The docs' threat model lists the same, and what is left open.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Any

from .._common import profile
from . import answers, needs
from .access import CONFINED_BACKEND


class Use(Enum):
    """What Hermes does with an argument, on the host."""

    RUNS = auto()
    WRITES = auto()
    MOVES_THE_PROJECT = auto()
    """These three are never allowed."""
    RUNS_SKILLS = auto()
    """With `skills.inline_shell`, it runs the commands in a skill's text."""
    READS = auto()
    ATTACHES = auto()
    """It sends the files that this text names."""
    OPENS = auto()
    """A page from a file can open any other file."""
    WORKS_IN = auto()
    """It becomes the project of another conversation."""
    ASSIGNS = auto()
    """It names the profile that will do the work."""


@dataclass(frozen=True, slots=True)
class Route:
    use: Use
    arguments: tuple[str, ...] = ()
    """At any depth of the call. With none, it is the whole call."""
    only: tuple[str, ...] = ()
    """The values for which this holds, if not all."""


_HANDOVER = (
    Route(Use.READS, ("artifacts",)),
    Route(Use.ATTACHES, ("summary", "result")),
    Route(Use.ASSIGNS, ("reviewer",)),
)
ROUTES: Mapping[str, tuple[Route, ...]] = {
    "browser_exec": (Route(Use.RUNS),),
    "browser_cdp": (Route(Use.RUNS),),
    "computer_use": (Route(Use.RUNS),),
    "browser_navigate": (Route(Use.OPENS, ("url",)),),
    "desktop_preview": (Route(Use.OPENS, ("url",)),),
    "desktop_project": (Route(Use.MOVES_THE_PROJECT, ("action",), ("create", "switch")),),
    "manage_catalog": (Route(Use.RUNS, ("action",), ("install",)),),
    "manage_connections": (Route(Use.RUNS, ("action",), ("install",)),),
    "cronjob_manage": (
        # A monitor is a script, or a URL that is fetched with no check of its address.
        Route(Use.RUNS, ("script", "monitor", "monitor_script", "monitor_url")),
        Route(Use.WORKS_IN, ("workdir",)),
    ),
    "kanban_create": (
        # Making a worktree runs hooks from the agent's commits. Triage may pick any profile.
        Route(Use.RUNS, ("workspace_kind",), ("worktree",)),
        Route(Use.RUNS, ("triage",), ("true", "1", "yes", "on")),
        Route(Use.MOVES_THE_PROJECT, ("project", "project_id")),
        Route(Use.WORKS_IN, ("workspace_path",)),
        Route(Use.ASSIGNS, ("assignee",)),
        Route(Use.ATTACHES, ("body",)),
    ),
    "kanban_complete": _HANDOVER,
    "kanban_request_review": _HANDOVER,
    "delegate_task": (Route(Use.READS, ("images",)),),
    "skill_manage": (Route(Use.RUNS_SKILLS),),
    "skill_view": (Route(Use.RUNS_SKILLS),),
    # A gateway obeys the MEDIA tags in the results of these two, which can repeat any argument.
    "text_to_speech": (Route(Use.WRITES, ("output_path",)), Route(Use.ATTACHES)),
    "image_generate": (Route(Use.ATTACHES),),
    "xai_video_edit": (Route(Use.OPENS, ("video_url",)),),
    "xai_video_extend": (Route(Use.OPENS, ("video_url",)),),
    "yb_send_dm": (Route(Use.READS, ("media_files",)), Route(Use.ATTACHES, ("message",))),
}
REPLIES = "attachments"
"""Stands for the files that a reply names, where a setting lists tools."""

SENDS_NO_FILES = frozenset({"cli", "subagent"})
"""The platforms whose replies are only printed, or only read by another agent."""

PICTURE_ARGUMENTS = {
    "vision_analyze": ("image_url",),
    "video_analyze": ("video_url",),
    "image_generate": ("image_url", "reference_image_urls"),
    "video_generate": ("image_url", "reference_image_urls"),
}
"""Hermes reads these files through the terminal's back end, unless that is `local`."""

SCREENSHOTS = ("cache/screenshots", "browser_screenshots")
LONG_RESULTS = ("cache/spillover", "cache/web", "cache/exec", "cache/terminal-output", "cache/delegation")
"""Where in its own folder Hermes keeps what its tools made for the model."""


def filter_replies(ctx: Any, hook: Callable[..., str | None]) -> None:
    """Hermes uses only the first hook that changes a reply, and has no public way to be the first."""
    ctx.register_hook(answers.HOOK, hook)
    if hooks := getattr(getattr(ctx, "_manager", None), "_hooks", {}).get(answers.HOOK):
        hooks.insert(0, hooks.pop())


def texts(value: object, arguments: tuple[str, ...] = ()) -> Iterator[tuple[str, str]]:
    """Each text below one of these arguments, with the argument's name. With none, every text."""
    pending: list[tuple[str | None, object]] = [(None if arguments else "", value)]
    while pending:
        name, each = pending.pop()
        if isinstance(each, Mapping):
            pending += [(key if key in arguments else name, inner) for key, inner in each.items()]
        elif isinstance(each, list | tuple):
            pending += [(name, inner) for inner in each]
        elif each is not None and (text := str(each).strip()):
            if text[0] in "[{":  # Hermes takes a list or an object as JSON text too.
                with suppress(ValueError):
                    pending.append((name, json.loads(text)))
            if name is not None:
                yield name, text


def attachments(text: str) -> tuple[list[str], str]:
    """The files that a gateway would send with this text, and the text without them."""
    if "/" not in text:  # The adapter is slow to import.
        return [], text
    adapter = needs.CHAT_ADAPTER.get()
    tagged, rest = adapter.extract_media(text)
    named, rest = adapter.extract_local_files(rest)
    # A Kanban summary is searched for bare paths with its tags still in it.
    return list(
        dict.fromkeys([*(path for path, _ in tagged), *named, *adapter.extract_local_files(text)[0]])
    ), rest


def with_attachments(text: str, paths: list[str]) -> str:
    return "\n".join([text, *(f"MEDIA:{path}" for path in paths)])


def skills_run_commands() -> bool:
    return bool((needs.CONFIG().get("skills") or {}).get("inline_shell"))


def confines_its_terminal(profile_name: str) -> bool:
    return _setting_of(profile_name, "terminal", "backend") == CONFINED_BACKEND


def holds_changes(profile_name: str) -> bool:
    return _setting_of(profile_name, "plugins", "entries", "dsh-sandbox", "settings", "hold") is True


def _setting_of(profile_name: str, *keys: str) -> object:
    root, name = Path(needs.PROFILES_ROOT()), profile_name.lower()
    if "/" in name:
        return None
    home = root if name == "default" else root / "profiles" / name
    found: object = profile.read_config(home / "config.yaml")
    for key in keys:
        found = found.get(key) if isinstance(found, Mapping) else None
    return found
