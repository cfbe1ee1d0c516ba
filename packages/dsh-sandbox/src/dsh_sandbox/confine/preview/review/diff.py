"""Show a preview's changes as a unified diff, in git's dialect."""

import os
import stat
import subprocess
from collections.abc import Iterator, Sequence

from ....errors import SandboxError
from ...policy.paths import system_program
from ..changes import Change
from ..store import Preview
from ..tree import State, Tree, by_descriptor

_MAX_BYTES = 1 << 20
_GIT_KINDS = {"file": stat.S_IFREG, "link": stat.S_IFLNK}


def unified(preview: Preview, changes: Sequence[Change]) -> Iterator[str]:
    """From the workspace as it is now to the preview, one text for each file."""
    for change in changes:
        path = change.path
        old, new = (
            state if state and state.kind in _GIT_KINDS else None
            for state in (preview.host.state(path), change.after and preview.upper.state(path))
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
    before, after = _text(preview.host, path, old), _text(preview.upper, path, new)
    if before is None or after is None:
        return f"{header}Binary or very large files {old_name} and {new_name} differ\n"
    if before == after:
        return header
    both_files = before and after and old and old.kind == "file"
    hunks = _compared(preview, path) if both_files else _replaced(before, after)
    return f"{header}--- {old_name}\n+++ {new_name}\n{hunks.decode(errors='surrogateescape')}"


def _replaced(before: bytes, after: bytes) -> bytes:
    """One hunk that takes away every line, and adds the new ones."""
    spans, body = [], b""
    for sign, text in ((b"-", before), (b"+", after)):
        lines = text.removesuffix(b"\n").split(b"\n") if text else []
        spans.append({0: b"0,0", 1: b"1"}.get(len(lines), b"1,%d" % len(lines)))
        body += b"".join(sign + line + b"\n" for line in lines)
        body += b"\\ No newline at end of file\n" * (text[-1:] not in (b"", b"\n"))
    return b"@@ -%s +%s @@\n" % tuple(spans) + body


def _compared(preview: Preview, path: str) -> bytes:
    """By the system's `diff`, since `difflib` takes quadratic time on a repetitive file."""
    with preview.host.reading(path) as old, preview.upper.reading(path) as new:
        descriptors = old.fileno(), new.fileno()
        words = [system_program("diff") or "diff", "-a", "-u", *map(by_descriptor, descriptors)]
        done = subprocess.run(words, capture_output=True, pass_fds=descriptors, env={})
    if done.returncode > 1:
        raise SandboxError("SANDBOX_ERROR", f"`diff` failed: {done.stderr.decode(errors='replace'):.300}")
    return b"".join(done.stdout.split(b"\n", 2)[2:])


def _mode(state: State) -> str:
    return f"{_GIT_KINDS[state.kind] | (state.mode if state.kind == 'file' else 0):o}"


def _quoted(name: str) -> str:
    if name.isprintable() and '"' not in name and "\\" not in name:
        return name
    raw = name.encode(errors="surrogateescape")
    return '"' + "".join(chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:03o}" for b in raw) + '"'


def _text(tree: Tree, path: str, state: State | None) -> bytes | None:
    if state is None:
        return b""
    if state.kind == "link":
        return os.fsencode(state.content)
    try:
        with tree.reading(path) as file:
            data = file.read(_MAX_BYTES + 1)
    except FileNotFoundError:  # A job, or the user, has just removed it.
        return b""
    return None if len(data) > _MAX_BYTES or b"\0" in data else data
