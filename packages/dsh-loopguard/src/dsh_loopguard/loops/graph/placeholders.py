"""Put paths into a shell command so that they stay paths, without parsing the shell.

Where a command holds quotes or the like, no way of quoting a path is right in every place. So a path that
would need quoting is replaced by a link whose own path needs none.
"""

import hashlib
import os
import re
import shlex
import shutil
import stat
from collections.abc import Sequence
from pathlib import Path

from ...errors import LoopguardError

# Quotes around a placeholder alone are dropped, so that each input stays a word of its own.
_PLACEHOLDER = re.compile(r"""(["']?)(?<![\\$])\{(output|inputs)\}\1""")
_BEYOND_PLAIN_WORDS = re.compile(r"""["'`#\\]|<<|\beval\b""")
_NEEDS_NO_QUOTES = re.compile(r"[\w@%+=:,./-]+")


def fill(command: str, output: str, inputs: Sequence[str]) -> str:
    """Replace `{output}` and `{inputs}`. The links that this needs are made now."""
    write = _through_link if _BEYOND_PLAIN_WORDS.search(_PLACEHOLDER.sub("", command)) else shlex.quote

    def paths(found: re.Match[str]) -> str:
        # In `"$a"{output}"$b"` the quotes belong to the neighbours.
        before, after = command[found.start() - 1 : found.start()], command[found.end() : found.end() + 1]
        joined = write is _through_link and before.strip(" \t\n(<>=`'\"") and after.strip(" \t\n);|&`'\"")
        quote = found[1] if joined else ""
        return quote + " ".join(map(write, [output] if found[2] == "output" else inputs)) + quote

    return _PLACEHOLDER.sub(paths, command)


def collect(output: str) -> None:
    """A command such as `mv result {output}` replaces a link instead of writing through it."""
    link = _link_to(Path(output))
    if link.is_file() and not link.is_symlink() and links_folder():
        shutil.move(link, output)


def _through_link(text: str) -> str:
    if _NEEDS_NO_QUOTES.fullmatch(text):
        return text
    path = Path(text)
    return f"{_made(path.parent)}/{path.name}" if _NEEDS_NO_QUOTES.fullmatch(path.name) else _made(path)


def _made(path: Path) -> str:
    link = _link_to(path)
    if links_folder() and not link.is_symlink():
        # In one step, since workers hand off at the same time.
        fresh = link.with_name(f"{link.name}.{os.urandom(4).hex()}")
        fresh.symlink_to(path)
        fresh.replace(link)
    return str(link)


def _link_to(path: Path) -> Path:
    suffix = path.suffix if _NEEDS_NO_QUOTES.fullmatch(path.suffix) else ""
    return _folder() / f"{hashlib.sha256(bytes(path)).hexdigest()[:16]}{suffix}"


def _folder() -> Path:
    temporary = os.environ.get("TMPDIR", "")
    usable = temporary.startswith("/") and _NEEDS_NO_QUOTES.fullmatch(temporary)
    return Path(temporary if usable else "/tmp", f"dsh-loopguard-{os.getuid()}")


def links_folder() -> Path:
    folder = _folder()
    folder.mkdir(0o700, exist_ok=True)
    found = folder.lstat()
    if found.st_uid != os.getuid() or not stat.S_ISDIR(found.st_mode) or found.st_mode & 0o022:
        raise LoopguardError("LOOPGUARD_BAD_STATE", f"{folder} is not your own. Remove it, or set TMPDIR.")
    return folder
