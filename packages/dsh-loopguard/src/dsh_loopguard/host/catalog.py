"""Narrow the skill catalog in a request's system prompt. No I/O, and the same bytes every time."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any

GUIDE_NAME = "hev-guide"
GUIDE_CATEGORY = "skill-environment"
GUIDE_DESCRIPTION = "Why only these skills are offered; how the user adds more"

_OPEN, _CLOSE = "<available_skills>\n", "</available_skills>"
_CATEGORY = re.compile(r"  (?P<category>[^\s:-][^:]*?)(?: \[names only\]: (?P<names>.*)|:(?: .*)?)")
_INVOKED = re.compile(
    r'^\[(?:IMPORTANT: The user has invoked the "(.+?)" skill,|Skill directory: (.+)\]$)', re.MULTILINE
)
_SYSTEM_ROLES = ("system", "developer")


class UnknownCatalogError(Exception):
    """The catalog is not laid out in the way that we know."""


@lru_cache(maxsize=32)
def narrowed(prompt: str, shown: frozenset[str]) -> str:
    guide = [f"  {GUIDE_CATEGORY}:", f"    - {GUIDE_NAME}: {GUIDE_DESCRIPTION}"]
    before, *blocks = prompt.split(_OPEN)
    for block in blocks:
        index, closed, after = block.partition(f"\n{_CLOSE}")
        if not closed:
            raise UnknownCatalogError(f"the system prompt's catalog has no {_CLOSE}")
        before += _OPEN + "\n".join([*_kept_lines(index, shown), *guide]) + closed + after
    return before


def hidden(prompt: str, reason: str) -> str:
    """The prompt with no skill in its catalog, however that is laid out."""
    notice = f"No skills are offered: this conversation's skill environment failed. Tell the user: {reason}"
    before, *blocks = prompt.split(_OPEN)
    rests = [re.sub(rf"\A(?:(?s:.*?){_CLOSE}|(?:[ \t].*\n?)*)", "", block, count=1) for block in blocks]
    return f"{_OPEN}{notice}\n{_CLOSE}".join([before, *rests])


def listed_names(prompt: str) -> set[str]:
    return {line[6:].partition(": ")[0] for line in prompt.split("\n") if line.startswith("    - ")}


def _kept_lines(index: str, shown: frozenset[str]) -> Iterator[str]:
    heading: list[str] = []
    keeping = False
    for line in index.split("\n"):
        if line.startswith("    - "):
            keeping = line[6:].partition(": ")[0] in shown
            if keeping:
                yield from heading
                yield line
                heading = []
        elif found := _CATEGORY.fullmatch(line):
            heading, keeping = [line], False
            if names := [name for name in (found["names"] or "").split(", ") if name in shown]:
                yield f"  {found['category']} [names only]: {', '.join(names)}"
        elif keeping:
            yield line  # A description can run over several lines.


def with_system_text(request: Mapping[str, Any], change: Callable[[str], str]) -> dict[str, Any]:
    """A copy with `change` applied to the system prompt, wherever this provider's API puts it.

    The parts that change are copied too: Hermes keeps the originals for its next request.
    """

    def changed(content: Any) -> Any:
        if isinstance(content, str):
            return change(content)
        if isinstance(content, list):
            return [changed(part) for part in content]
        if isinstance(content, dict) and "text" in content:
            return {**content, "text": changed(content["text"])}
        return content

    copy = {
        key: changed(value) if key in ("system", "instructions") else value for key, value in request.items()
    }
    for key in ("messages", "input"):
        if isinstance(copy.get(key), list):
            copy[key] = [
                {**message, "content": changed(message.get("content"))}
                if _role(message) in _SYSTEM_ROLES
                else message
                for message in copy[key]
            ]
    return copy


def invoked_skills(request: Mapping[str, Any]) -> frozenset[str]:
    """The names and folders of the skills that Hermes loaded because the user asked for them."""
    contents = [request.get("system"), request.get("instructions")]
    for message in request.get("messages") or request.get("input") or ():
        if _role(message) in ("user", *_SYSTEM_ROLES):
            contents.append(message.get("content"))
    # Some APIs carry tool results in user messages, but never under "text".
    parts = [part for content in contents for part in (content if isinstance(content, list) else [content])]
    texts = [part.get("text") if isinstance(part, dict) else part for part in parts]
    return frozenset(
        name or folder
        for text in texts
        if isinstance(text, str) and "[IMPORTANT: The " in text
        for name, folder in _INVOKED.findall(text)
    )


def _role(message: object) -> object:
    return message.get("role") if isinstance(message, dict) else None
