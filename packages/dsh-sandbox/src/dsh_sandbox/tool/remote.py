"""The remote tools: parse the arguments, check what the host permits, do the job, shape the result."""

import math
from collections.abc import Mapping, Sequence

from .. import arguments, calls, config, host, output
from ..arguments import Arguments
from ..calls import Call, Result
from ..config import Problem
from ..errors import SandboxError
from . import hosts, session
from .hosts import Host
from .schema import SCHEMAS

_MAX_CONTENT_CHARS = 200_000
_INEXACT = "Secrets or bytes that are not UTF-8 were masked. Writing this text back would lose them."
_positive = config.integer(1, 2**31)


def handle(name: str, args: Mapping[str, object], context: Mapping[str, object]) -> str:
    def work(call: Call) -> Result:
        call.admit(allow_host=True)  # These tools leave Hermes' machine, whatever the terminal backend is.
        given = Arguments(args, SCHEMAS[name]["parameters"]["properties"], "REMOTE_BAD_ARGS")
        return _TOOLS[name](call, given, hosts.read(host.config()))

    return calls.serve("REMOTE", work, str(args.get("command") or ""), context)


def _list(call: Call, given: Arguments, inventory: hosts.Inventory) -> Result:
    listed = [
        {
            "host": remote.alias,
            "workdir": remote.workdir or "~",
            "workdir_only": remote.workdir_only,
            "command_timeout": remote.command_timeout,
            "read": remote.allow_read and bool(remote.roots),
            "write": remote.allow_write and bool(remote.roots),
            "roots": remote.roots,
        }
        for remote in inventory.hosts.values()
    ]
    broken = {alias: _misconfigured(alias, problems) for alias, problems in inventory.broken.items()}
    return {"hosts": listed, "misconfigured": broken} if broken else {"hosts": listed}


def _misconfigured(alias: str, problems: Sequence[Problem]) -> str:
    # Only the fields' names: their values are not for the model.
    fields = ", ".join(problem.key or "the entry" for problem in problems)
    return f"{alias} is misconfigured ({fields}). The operator can run `dsh-sandbox doctor` for the details."


def _chosen(given: Arguments, inventory: hosts.Inventory) -> Host:
    alias = given.require("host", str).strip()
    if alias in inventory.broken:
        raise SandboxError("REMOTE_BAD_CONFIG", _misconfigured(alias, inventory.broken[alias]))
    if alias not in inventory.hosts:
        known = ", ".join(inventory.hosts) or "none"
        raise SandboxError(
            "REMOTE_UNKNOWN_HOST", f"No host is called {alias!r:.80}. The hosts are: {known:.2000}."
        )
    return inventory.hosts[alias]


def _terminal(call: Call, given: Arguments, inventory: hosts.Inventory) -> Result:
    remote = _chosen(given, inventory)
    command = given.require("command", arguments.filled_text)
    workdir = given.get("workdir", arguments.system_text, None)
    timeout = min(given.get("timeout", arguments.seconds(10**9), math.inf), remote.command_timeout)
    if workdir and remote.workdir_only:
        raise SandboxError("REMOTE_DENIED", f"{remote.alias} has workdir_only set. Leave workdir out.")
    call.approve([command], "ssh")
    captures = {"stdout": call.capture(), "stderr": call.capture()}
    sinks = {name: capture.write for name, capture in captures.items()}
    try:
        job = {"do": "run", "command": command, "cwd": workdir}
        return {
            **session.perform(remote, job, timeout, interrupted=host.interrupted, sinks=sinks),
            **captures,
        }
    except SandboxError as error:
        if any(capture.total for capture in captures.values()):
            error.details.update(captures)
        raise


def _file_job(given: Arguments, remote: Host, permission: str, permitted: bool) -> dict[str, object]:
    if not permitted or not remote.roots:
        needs = "allowed_roots or workdir_only" if permitted else permission
        message = f"{remote.alias} does not permit this. The operator can set {needs} for it in config.yaml."
        raise SandboxError("REMOTE_DENIED", message)
    return {"path": given.require("path", arguments.filled_text), "roots": remote.roots}


def _read(call: Call, given: Arguments, inventory: hosts.Inventory) -> Result:
    remote = _chosen(given, inventory)
    job = _file_job(given, remote, "allow_read", remote.allow_read)
    offset, room = given.get("offset", _positive, 1), min(call.settings.max_output_chars, call.max_json)
    # So many bytes that a line cut there cannot fit, and so is never mistaken for a whole one.
    job |= {
        "do": "read",
        "offset": offset,
        "limit": given.get("limit", _positive, 500),
        "max_bytes": 4 * room + 16_384,
    }
    answer = session.perform(remote, job, remote.command_timeout, interrupted=host.interrupted)
    lines, total = answer["lines"], answer["total"]

    def page(content: str, count: int, **notes: str) -> Result:
        more = {"next_offset": offset + count} if offset + count <= total else {}
        return {"path": answer["path"], "total_lines": total, **more, **notes, "content": content}

    def fits(result: Result) -> bool:
        return len(str(result["content"])) <= room and len(output.dumps(result)) <= call.max_json

    def whole_lines(count: int) -> Result:
        text = "".join(lines[:count])
        shown = call.redact(text)
        return (
            page(shown, count)
            if shown == text and "\ufffd" not in text
            else page(shown, count, warning=_INEXACT)
        )

    count = output.largest_fit(len(lines), lambda count: fits(whole_lines(count)))
    if count or not lines:
        return whole_lines(count)
    line, note = (
        call.redact(lines[0]),
        f"Line {offset} is too long, and was cut. Read the rest with remote_terminal.",
    )
    length = output.largest_fit(room, lambda length: fits(page(line[:length], 1, truncated=note)))
    return page(line[:length], 1, truncated=note)


def _write(call: Call, given: Arguments, inventory: hosts.Inventory) -> Result:
    remote = _chosen(given, inventory)
    job = _file_job(given, remote, "allow_write", remote.allow_write)
    content = given.require("content", arguments.text)
    if len(content) > _MAX_CONTENT_CHARS:
        message = (
            f"content has {len(content):,} characters; the most is {_MAX_CONTENT_CHARS:,}. Split the file."
        )
        raise SandboxError("REMOTE_BAD_ARGS", message)
    job |= {"do": "write", "content": content}
    return session.perform(remote, job, remote.command_timeout, interrupted=host.interrupted)


_TOOLS = {
    "remote_hosts_list": _list,
    "remote_terminal": _terminal,
    "remote_read_file": _read,
    "remote_write_file": _write,
}
