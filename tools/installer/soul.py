"""Add our marked block to SOUL.md, or take it out. Every other byte stays as it is."""

from __future__ import annotations

import re
import shutil
import sys
from pathlib import Path

from provision import say

BEGIN, END = b"<!-- dsh-tools preflight: begin -->", b"<!-- dsh-tools preflight: end -->"


def add_block(path: Path, policy: str) -> None:
    before = _read(path)
    if before.startswith((b"\xff\xfe", b"\xfe\xff")):
        sys.exit(f"{path} is UTF-16, which Hermes can't read. Save it as UTF-8.")
    newline = _newline(before)
    block = newline.join([BEGIN, *policy.strip().encode().splitlines(), END])
    if BEGIN in before:
        after = before[: before.index(BEGIN)] + block + before[before.index(END) + len(END) :]
    else:
        after = before + newline + block + newline
    say(f"Putting the loop and graph policy in {path}")
    _write(path, after)


def remove_block(path: Path) -> None:
    before = _read(path)
    if BEGIN in before:
        say(f"Taking the loop and graph policy out of {path}")
        head, _, rest = before.partition(BEGIN)
        newline = _newline(before)
        tail = rest.partition(END)[2]
        _write(path, head.removesuffix(newline) + (b"" if tail == newline else tail))


def _newline(content: bytes) -> bytes:
    """The line end of our block, or of the file that it will go into."""
    sample = content.partition(BEGIN)[2][:2] if BEGIN in content else content
    return b"\r\n" if b"\r\n" in sample else b"\n"


def _read(path: Path) -> bytes:
    content = path.read_bytes() if path.exists() else b""
    if re.findall(BEGIN + b"|" + END, content) not in ([], [BEGIN, END]):
        sys.exit(f"{path} must hold both of these lines once, or neither:\n{BEGIN.decode()}\n{END.decode()}")
    return content


def _write(path: Path, content: bytes) -> None:
    path = path.resolve()  # It may be a link into the user's dotfiles.
    draft = path.with_name(f".{path.name}.new")
    draft.write_bytes(content)
    if path.exists():
        shutil.copymode(path, draft)
    draft.replace(path)
