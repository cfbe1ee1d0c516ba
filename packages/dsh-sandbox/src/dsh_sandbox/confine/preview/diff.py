"""Show a preview's changes as a unified diff, in git's dialect."""

import difflib
import stat
from collections.abc import Iterator, Sequence
from io import BytesIO

from .changes import Change
from .store import Preview
from .tree import State, Tree

# Comparing takes quadratic time at worst.
_MAX_BYTES = 1 << 20
_MAX_LINES = 20_000
_GIT_KINDS = {"file": stat.S_IFREG, "link": stat.S_IFLNK}


def unified(preview: Preview, changes: Sequence[Change]) -> Iterator[str]:
    """From the workspace as it is now to the preview, one text for each file."""
    for change in changes:
        path = change.path
        old, new = (
            state if state and state.kind in _GIT_KINDS else None
            for state in (preview.host.state(path), change.after)
        )
        if old and new and old.kind != new.kind:
            yield _one_file(preview, path, old, None)
            yield _one_file(preview, path, None, new)
        elif old != new:
            yield _one_file(preview, path, old, new)


def _one_file(preview: Preview, path: str, old: State | None, new: State | None) -> str:
    old_name, new_name = _quoted(f"a/{path}"), _quoted(f"b/{path}")
    header = f"diff --git {old_name} {new_name}\n"
    if old and new and old.mode != new.mode:
        header += f"old mode {_mode(old)}\nnew mode {_mode(new)}\n"
    elif new and not old:
        header, old_name = f"{header}new file mode {_mode(new)}\n", "/dev/null"
    elif old and not new:
        header, new_name = f"{header}deleted file mode {_mode(old)}\n", "/dev/null"
    if old and new and old.content == new.content:
        return header
    before, after = _lines(preview.host, path, old), _lines(preview.upper, path, new)
    if before is None or after is None:
        return f"{header}Binary or very large files {old_name} and {new_name} differ\n"
    lines = difflib.unified_diff(before, after, old_name, new_name)
    return header + "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
    )


def _mode(state: State) -> str:
    return f"{_GIT_KINDS[state.kind] | (state.mode if state.kind == 'file' else 0):o}"


def _quoted(name: str) -> str:
    if name.isprintable() and '"' not in name and "\\" not in name:
        return name
    raw = name.encode(errors="surrogateescape")
    return '"' + "".join(chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:03o}" for b in raw) + '"'


def _lines(tree: Tree, path: str, state: State | None) -> list[str] | None:
    if state is None:
        return []
    if state.kind == "link":
        return [state.content]
    with tree.reading(path) as file:
        data = file.read(_MAX_BYTES + 1)
    if len(data) > _MAX_BYTES or b"\0" in data or data.count(b"\n") > _MAX_LINES:
        return None
    return [line.decode(errors="surrogateescape") for line in BytesIO(data)]
