"""Read a repository's refs from its files, as the host has them and as an overlay shows them."""

import os
import re
import stat
from collections.abc import Mapping
from typing import NamedTuple

from ..tree import Layer, Tree

HEAD = "HEAD"
SYMBOLIC = "ref: "
Refs = dict[str, str]
"""For each name, an object's id, or `SYMBOLIC` and another name."""

_NAME = r"refs(?!.*(?:\.\.|@\{|/[./]|\.lock(?:/|$)|[./]$))/[^\x00-\x20\x7f~^:?*\[\\]+"
_ID = "[0-9a-f]{40}(?:[0-9a-f]{24})?"
_IS_NAME = re.compile(f"{HEAD}|{_NAME}").fullmatch
_IS_VALUE = re.compile(f"{_ID}|{SYMBOLIC}{_NAME}").fullmatch
_PACKED = re.compile(f"^({_ID}) ({_NAME})$", re.MULTILINE)


class Stored(NamedTuple):
    loose: Refs
    packed: Refs

    @property
    def all(self) -> Refs:
        return self.packed | self.loose


def on_host(host: Tree, folder: str) -> Stored:
    """The loose ones first, so that none is missed while git packs them."""
    names = [HEAD, *(path.removeprefix(f"{folder}/") for path, _ in host.below(f"{folder}/refs"))]
    loose = {name: value for name in names if (value := _value(host, folder, name))}
    return Stored(loose, _packed(host, folder))


def on_overlay(upper: Layer, folder: str, below: Stored) -> Refs:
    """What git could not read counts as unchanged."""
    loose = dict(below.loose)
    top = [(path, status) for path in [f"{folder}/refs"] if (status := upper.status(path))]
    for path, status in (*top, *upper.below(f"{folder}/refs")):
        name, is_folder = path.removeprefix(f"{folder}/"), stat.S_ISDIR(status.st_mode)
        value = _value(upper, folder, name)
        if value or stat.S_ISCHR(status.st_mode) or (is_folder and upper.is_opaque(path)):
            if name not in loose:
                loose = {each: its for each, its in loose.items() if not each.startswith(f"{name}/")}
            loose.pop(name, None)
            loose |= {name: value} if value else {}
    loose |= {HEAD: head} if (head := _value(upper, folder, HEAD)) else {}
    return (_packed(upper, folder) if upper.status(f"{folder}/packed-refs") else below.packed) | loose


def is_id(value: str | None) -> bool:
    return value is not None and not value.startswith(SYMBOLIC)


def checked_out(refs: Mapping[str, str]) -> str:
    """The branch, or HEAD itself if it is detached."""
    head = refs.get(HEAD, "")
    return HEAD if is_id(head) else head.removeprefix(SYMBOLIC)


def short(name: str) -> str:
    return name.removeprefix(SYMBOLIC).removeprefix("refs/").removeprefix("heads/")


def _value(tree: Tree, folder: str, name: str) -> str | None:
    text = os.fsdecode(tree.read(f"{folder}/{name}") or b"").strip() if _IS_NAME(name) else ""
    return text if _IS_VALUE(text) else None


def _packed(tree: Tree, folder: str) -> Refs:
    text = os.fsdecode(tree.read(f"{folder}/packed-refs") or b"")
    return {name: value for value, name in _PACKED.findall(text)}
