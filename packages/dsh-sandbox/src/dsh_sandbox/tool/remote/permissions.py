"""What the operator and Hermes let the file tools do on a host. The far end checks the roots."""

import posixpath
from collections.abc import Collection, Iterable, Iterator

from ...errors import SandboxError
from ...host import writes
from ...remote.hosts import Host
from ..calls import Call


def to_read(remote: Host, path: str) -> dict[str, object]:
    """The part of a job that names a path."""
    return _place(remote, path, "allow_read", remote.allow_read)


def to_write(remote: Host, path: str) -> dict[str, object]:
    return _place(remote, path, "allow_write", remote.allow_write)


def _place(remote: Host, path: str, permission: str, permitted: bool) -> dict[str, object]:
    if not permitted or not remote.roots:
        needs = "allowed_roots or workdir_only" if permitted else permission
        message = f"{remote.alias} does not permit this. The operator can set {needs} for it in config.yaml."
        raise SandboxError("REMOTE_DENIED", message)
    return {"path": path, "roots": remote.roots}


def get_consent(call: Call, remote: Host, paths: Iterable[str], advice: str = "") -> None:
    """Hermes' other write rules are about this machine's files. There, the host's roots stand for them."""
    whole = (
        each if each.startswith("~/") else posixpath.join(remote.workdir or "~", each)
        for each in until_stopped(call, paths)
    )
    if guarded := [path for path in whole if writes.needs_consent(path, call.task_id)]:
        ask(call, guarded, advice)


def ask(call: Call, guarded: Collection[str], advice: str) -> None:
    reason = writes.refusal(guarded, call.task_id)
    call.refuse_if(reason and f"{reason:.1500}{advice}")


def until_stopped(call: Call, paths: Iterable[str]) -> Iterator[str]:
    """Hermes' rules take a millisecond or two for each path, and a copy can have thousands."""
    for path in paths:
        refuse_if_stopped(call)
        yield path


def refuse_if_stopped(call: Call) -> None:
    if call.interrupted():
        raise SandboxError("REMOTE_INTERRUPTED", "The user stopped the call.")
