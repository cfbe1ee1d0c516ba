"""The remote tools: parse the arguments, check what the host permits, do the job, shape the result."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ... import settings
from ..._common.validation import Problem
from ...errors import SandboxError
from ...host import hermes
from ...remote import hosts
from ...remote.hosts import Host
from .. import calls
from ..arguments import parse
from ..calls import Call, Result
from . import arguments, copy, files, jobs, terminal


def handle(name: str, args: Mapping[str, object], context: Mapping[str, object]) -> str:
    def work(call: Call) -> Result:
        call.admit(allow_host=True)  # These tools leave Hermes' machine, whatever the terminal backend is.
        # A second `remote_hosts:` replaces the first, and with it whatever that forbade.
        for slip in hermes.config_slips(settings.PLUGIN, (), [hosts.SECTION]):
            if slip.key == hosts.SECTION:
                raise SandboxError("REMOTE_BAD_CONFIG", slip.message)
        inventory = hosts.read(hermes.config())
        if name == "remote_hosts_list":
            parse(arguments.ListCall, args, "REMOTE_BAD_ARGS")
            return _list(inventory)
        kind, tool = _TOOLS[name]
        given = parse(kind, args, "REMOTE_BAD_ARGS")
        return tool(call, given, _chosen(given.host, inventory))

    script = terminal.script_of(str(args.get("command") or ""), str(args.get("stdin") or ""))
    return calls.serve("REMOTE", work, script, context)


def _list(inventory: hosts.Inventory) -> Result:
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


_TOOLS: Mapping[str, tuple[type[Any], Callable[[Call, Any, Host], Result]]] = {
    "remote_terminal": (arguments.TerminalCall, terminal.run),
    "remote_read_file": (arguments.ReadCall, files.read),
    "remote_write_file": (arguments.WriteCall, files.write),
    "remote_patch": (arguments.PatchCall, files.patch),
    "remote_job": (arguments.JobCall, jobs.job),
    "remote_copy": (arguments.CopyCall, copy.copy),
}
