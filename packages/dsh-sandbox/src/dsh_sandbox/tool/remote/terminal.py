"""`remote_terminal`: a command on a host."""

from ...errors import SandboxError
from ...remote import session
from ...remote.hosts import Host
from ..calls import Call, Result
from .arguments import TerminalCall

_NOT_FOUND = 127
_PATH_HINT = (
    "If the program is installed there, its folder may not be on PATH: this shell is not interactive, so it "
    "skips most of ~/.bashrc. Give the program's full path, or run the command with `bash -ic`."
)


def run(call: Call, given: TerminalCall, remote: Host) -> Result:
    if given.workdir and remote.workdir_only:
        raise SandboxError("REMOTE_DENIED", f"{remote.alias} has workdir_only set. Leave workdir out.")
    call.approve([given.command], "ssh")
    job = {"do": "run", "command": given.command, "cwd": given.workdir}
    timeout = min(given.timeout, remote.command_timeout)
    captures = {"stdout": call.capture(), "stderr": call.capture()}
    sinks = {name: capture.write for name, capture in captures.items()}
    try:
        answer = session.perform(remote, job, timeout, interrupted=call.interrupted, sinks=sinks)
    except SandboxError as error:
        if any(capture.total for capture in captures.values()):
            error.details.update(captures)
        raise
    return {**answer, **_hint(answer["exit_code"]), **captures}


def _hint(exit_code: int | None) -> Result:
    return {"hint": _PATH_HINT} if exit_code == _NOT_FOUND else {}
