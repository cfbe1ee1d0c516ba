"""The remote tools: parse the arguments, check what the host permits, do the job, shape the result."""

import posixpath
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .. import output, settings
from .._common.errors import to_json
from .._common.validation import Problem
from ..errors import SandboxError
from ..host import hermes, writes
from ..remote import hosts, session
from ..remote.hosts import Host
from . import arguments, calls
from .arguments import ListCall, ReadCall, TerminalCall, WriteCall
from .calls import Call, Result

_INEXACT = "Secrets, escapes or bytes that are not UTF-8 were masked. Writing this text back would lose them."


def handle(name: str, args: Mapping[str, object], context: Mapping[str, object]) -> str:
    def work(call: Call) -> Result:
        call.admit(allow_host=True)  # These tools leave Hermes' machine, whatever the terminal backend is.
        # A second `remote_hosts:` replaces the first, and with it whatever that forbade.
        for slip in hermes.config_slips(settings.PLUGIN, (), [hosts.SECTION]):
            if slip.key == hosts.SECTION:
                raise SandboxError("REMOTE_BAD_CONFIG", slip.message)
        kind, tool = _TOOLS[name]
        return tool(call, arguments.parse(kind, args, "REMOTE_BAD_ARGS"), hosts.read(hermes.config()))

    return calls.serve("REMOTE", work, str(args.get("command") or ""), context)


def _list(call: Call, given: ListCall, inventory: hosts.Inventory) -> Result:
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


def _chosen(alias: str, inventory: hosts.Inventory) -> Host:
    if alias in inventory.broken:
        raise SandboxError("REMOTE_BAD_CONFIG", _misconfigured(alias, inventory.broken[alias]))
    if alias not in inventory.hosts:
        known = ", ".join(inventory.hosts) or "none"
        raise SandboxError(
            "REMOTE_UNKNOWN_HOST", f"No host is called {alias!r:.80}. The hosts are: {known:.2000}."
        )
    return inventory.hosts[alias]


def _terminal(call: Call, given: TerminalCall, inventory: hosts.Inventory) -> Result:
    remote = _chosen(given.host, inventory)
    command, workdir, timeout = given.command, given.workdir, min(given.timeout, remote.command_timeout)
    if workdir and remote.workdir_only:
        raise SandboxError("REMOTE_DENIED", f"{remote.alias} has workdir_only set. Leave workdir out.")
    call.approve([command], "ssh")
    captures = {"stdout": call.capture(), "stderr": call.capture()}
    sinks = {name: capture.write for name, capture in captures.items()}
    try:
        job = {"do": "run", "command": command, "cwd": workdir}
        return {
            **session.perform(remote, job, timeout, interrupted=call.interrupted, sinks=sinks),
            **captures,
        }
    except SandboxError as error:
        if any(capture.total for capture in captures.values()):
            error.details.update(captures)
        raise


def _file_job(path: str, remote: Host, permission: str, permitted: bool) -> dict[str, object]:
    if not permitted or not remote.roots:
        needs = "allowed_roots or workdir_only" if permitted else permission
        message = f"{remote.alias} does not permit this. The operator can set {needs} for it in config.yaml."
        raise SandboxError("REMOTE_DENIED", message)
    return {"path": path, "roots": remote.roots}


def _read(call: Call, given: ReadCall, inventory: hosts.Inventory) -> Result:
    remote = _chosen(given.host, inventory)
    job = _file_job(given.path, remote, "allow_read", remote.allow_read)
    offset, room = given.offset, min(call.settings.max_output_chars, call.max_json)
    # So many bytes that a line cut there cannot fit, and so is never mistaken for a whole one.
    job |= {
        "do": "read",
        "offset": offset,
        "limit": given.limit,
        "max_bytes": 4 * room + 16_384,
    }
    answer = session.perform(remote, job, remote.command_timeout, interrupted=call.interrupted)
    lines, total = answer["lines"], answer["total"]

    def page(content: str, count: int, **notes: str) -> Result:
        more = {"next_offset": offset + count} if offset + count <= total else {}
        return {"path": answer["path"], "total_lines": total, **more, **notes, "content": content}

    def fits(result: Result) -> bool:
        return len(str(result["content"])) <= room and len(to_json(result)) <= call.max_json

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


def _write(call: Call, given: WriteCall, inventory: hosts.Inventory) -> Result:
    remote = _chosen(given.host, inventory)
    job = _file_job(given.path, remote, "allow_write", remote.allow_write)
    # Hermes' other write rules are about this machine's files. There, the host's roots stand for them.
    path = given.path if given.path.startswith("~/") else posixpath.join(remote.workdir or "~", given.path)
    if writes.needs_consent(path, call.task_id):
        call.refuse_if(writes.refusal([path], call.task_id))
    job |= {"do": "write", "content": given.content}
    return session.perform(remote, job, remote.command_timeout, interrupted=call.interrupted)


_TOOLS: Mapping[str, tuple[type, Callable[[Call, Any, hosts.Inventory], Result]]] = {
    "remote_hosts_list": (ListCall, _list),
    "remote_terminal": (TerminalCall, _terminal),
    "remote_read_file": (ReadCall, _read),
    "remote_write_file": (WriteCall, _write),
}
