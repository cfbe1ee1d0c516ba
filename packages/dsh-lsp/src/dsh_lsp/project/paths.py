"""Paths: as `file:` URIs, inside one another, and as results show them. No I/O."""

import os
import re
from pathlib import Path
from urllib.parse import unquote_to_bytes


def is_utf8(path: str) -> bool:
    """ty crashes when it is sent any other name."""
    return path.isascii() or not re.search("[\udc80-\udcff]", path)


def to_uri(path: str) -> str:
    return Path(path).as_uri()


def to_path(uri: str) -> str | None:
    """None for a URI that names no file, such as a class inside a jar."""
    if not uri.startswith("file:"):
        return None
    # No urlparse: some servers leave a `#` or `?` in a name unescaped.
    path = uri.removeprefix("file:").removeprefix("//localhost")
    return "/" + os.fsdecode(unquote_to_bytes(path)).lstrip("/")


def is_inside(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def shown(path: str, root: str) -> str:
    """Relative to the root, or absolute outside it."""
    return path.removeprefix(root.rstrip("/") + "/")
