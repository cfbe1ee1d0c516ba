"""What a workspace's files held at the last commit. Git is only read: no index, hook or filter is used."""

import hashlib
import io
import os
import subprocess
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..client.requests import Client
from ..client.router import Router
from ..errors import LspError
from ..project.text import Text, Unreadable, decode, read_bytes
from ..project.workspace import is_dependency

_FILE_MODES = (b"100644", b"100755")
_MAX_HOLDERS = 20


class Baseline(NamedTuple):
    texts: dict[str, Text]
    """For each file that differs now. One that is new was empty, unless it was moved there."""
    deleted: dict[str, Text]
    moved: set[str]


def changed_files(router: Router, root: str, present: Sequence[str]) -> list[str]:
    """The source below `root` that is new, changed or gone. No server is started."""
    blobs, _ = _committed(router, root, lambda path: bool(router.catalog.serving(path)))
    differing = [path for path, blob in blobs.items() if not _holds(path, blob)]
    return differing + [path for path in present if path not in blobs]


def _committed(
    asker: Client | Router, root: str, is_wanted: Callable[[str], bool]
) -> tuple[dict[str, bytes], list[str]]:
    """The name of each file's blob, and the submodules."""
    blobs, submodules = {}, []
    for entry in _git(asker, root, "ls-tree", "-rz", "HEAD").split(b"\0")[:-1]:
        details, name = entry.split(b"\t", 1)
        mode, kind, blob = details.split()
        path = f"{root}/{os.fsdecode(name)}"
        if kind == b"commit":
            submodules.append(f"{path}/")
        elif mode in _FILE_MODES and is_wanted(path) and not is_dependency(f"/{os.fsdecode(name)}"):
            blobs[path] = blob
    return blobs, submodules


def last_commit(client: Client) -> Baseline:
    blobs, submodules = _committed(client, client.root, client.code.is_served)
    differing = [
        path
        for path, blob in blobs.items()
        if not _holds(path, blob) and not client.caller.read_refusal(path)
    ]
    baseline = Baseline({}, {}, set())
    output = io.BytesIO(
        _git(client, client.root, "cat-file", "--batch", stdin=b"".join(blobs[p] + b"\n" for p in differing))
    )
    for path in differing:
        try:
            text = decode(output.read(int(output.readline().split()[2]) + 1)[:-1])
        except (ValueError, IndexError):
            client.doubt(f"the committed text of {client.shown(path)} could not be read")
        else:
            (baseline.texts if os.path.isfile(path) else baseline.deleted)[path] = text
    added = []
    for path in filter(client.code.is_served, client.code.searched_files):
        if (
            path not in blobs
            and path.startswith(f"{client.root}/")
            and not path.startswith(tuple(submodules))
        ):
            baseline.texts[path] = Text("", "utf-8")
            added.append(path)
    _pair_moved(client, baseline, added)
    return baseline


def _pair_moved(client: Client, baseline: Baseline, added: list[str]) -> None:
    """As for git, a new file was moved if most of its lines are those of one that is gone."""
    holders = defaultdict(list)
    for path, text in baseline.deleted.items():
        for line in set(filter(str.strip, text.lines)):
            holders[line].append(path)
    for path in added if holders else ():
        try:
            lines = set(filter(str.strip, client.sources.text(path).lines))
        except Unreadable:
            continue
        shared = Counter(each for line in lines for each in holders.get(line, ())[:_MAX_HOLDERS])
        for origin, count in shared.most_common(1):
            # In another folder, its old text would lack the names that it shared with its neighbours.
            is_cut_off = client.language.folder_is_module and os.path.dirname(origin) != os.path.dirname(path)
            if 2 * count >= len(lines) and not is_cut_off:
                baseline.texts[path] = baseline.deleted[origin]
                baseline.moved.add(path)


def _holds(path: str, blob: bytes) -> bool:
    try:
        data = read_bytes(path)
    except OSError:
        return False
    except ValueError:
        return True  # It cannot be checked either way.
    digest = hashlib.new("sha1" if len(blob) == 40 else "sha256", b"blob %d\0%b" % (len(data), data))
    return digest.hexdigest().encode() == blob


def _git(asker: Client | Router, root: str, *arguments: str, stdin: bytes = b"") -> bytes:
    try:
        return subprocess.run(
            ["git", "-c", "core.fsmonitor=false", *arguments],
            cwd=root,
            env={**asker.caller.env, "GIT_NO_LAZY_FETCH": "1"},
            input=stdin,
            capture_output=True,
            timeout=asker.deadline.remaining,
            check=True,
        ).stdout
    except subprocess.TimeoutExpired:
        raise asker.deadline.timeout("git did not answer") from None
    except (OSError, subprocess.CalledProcessError) as error:
        cause = (
            os.fsdecode(error.stderr).strip() if isinstance(error, subprocess.CalledProcessError) else error
        )
        message = f"`new` compares with the last commit, and git found none in {root} ({cause!s:.200})."
        raise LspError("LSP_BAD_ARGS", f"{message} Leave `new` out, or commit first.") from None
