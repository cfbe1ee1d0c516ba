"""`remote_terminal`: a command on a host."""

from ...errors import SandboxError
from ...host import commands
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
    _approve(call, given.command, given.stdin)
    job: dict[str, object] = {
        "do": "run",
        "command": given.command,
        "cwd": given.workdir,
        "stdin": given.stdin,
    }
    timeout = min(given.timeout, remote.command_timeout)
    if given.background:
        # The input may hold a password, so only what it means for the masks is stored.
        job |= {"do": "start", "prints_settings": commands.masks_settings(call.redact)}
        return _start(call, remote, job, timeout)
    captures = {"stdout": call.capture(), "stderr": call.capture()}
    sinks = {name: capture.write for name, capture in captures.items()}
    try:
        answer = session.perform(remote, job, timeout, interrupted=call.interrupted, sinks=sinks)
    except SandboxError as error:
        if any(capture.total for capture in captures.values()):
            error.details.update(captures)
        if error.code == "REMOTE_TIMEOUT":
            limit = f"timeout can't exceed this host's {remote.command_timeout:g} s."
            error.details["hint"] = f"{limit} For a long job, set background to true."
        raise
    return {**answer, **hint_for(answer["exit_code"]), **captures}


def _approve(call: Call, command: str, stdin: str) -> None:
    """Nothing tells which programs execute their input, so the guard sees it as a command too."""
    if not stdin.strip():
        call.approve([command], "ssh")
        return
    call.obey_deny_rules(dict.fromkeys(filter(None, map(str.strip, [command, *stdin.splitlines()]))))
    call.approve([command], "ssh")
    try:
        call.approve([stdin, commands.as_here_document(command, stdin)], "ssh")
    except SandboxError as error:
        advice = "That was about stdin. If it is only data, put it in a file with remote_write_file."
        raise SandboxError(error.code, f"{error} {advice}") from None


def script_of(command: str, stdin: str) -> str:
    """What tells Hermes how to mask the output: after `env`, in either, it masks more."""
    return "; ".join([command, *stdin.splitlines()])


def _start(call: Call, remote: Host, job: dict[str, object], timeout: float) -> Result:
    try:
        answer = session.perform(remote, job, timeout, interrupted=call.interrupted)
    except SandboxError as error:
        if error.code == "REMOTE_DISCONNECTED":
            raise SandboxError(error.code, f"{error} remote_job lists the jobs that were started.") from None
        raise
    return {**answer, "state": "running", "hint": "Wait for it, read its output or kill it with remote_job."}


def hint_for(exit_code: int | None) -> Result:
    return {"hint": _PATH_HINT} if exit_code == _NOT_FOUND else {}
