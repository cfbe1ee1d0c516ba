"""Bash, whose directory and exported variables last from one command to the next.

Each command is a new bash. It reports its state when it ends, and that is kept outside the sandbox.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from ..confine.backend import Afterwards, Command
from ..confine.linux.launch import memory_file
from ..confine.policy.paths import system_program
from ..errors import Unavailable
from ..streams import Sink
from . import exports

# The script comes on a descriptor, where no limit on arguments holds and `pkill -f` does not find it.
# The state goes back on the same one, from a trap in case of `exit`, and directly in case of another trap.
_DESCRIPTOR = 61
# A command's `ulimit -f` holds for the report too, and must not change its exit code.
_RUN = f"""IFS= read -rd '' __script <&{_DESCRIPTOR}; __report() {{ :; }}; """
_REPORT = (
    f"""__report() {{ __report() {{ :; }}; trap '' XFSZ; """
    f"""{{ builtin printf '%s\\0' "$PWD"; {exports.REPORT}; }} >&{_DESCRIPTOR} || :; }}; """
    """trap '{ __report; } 2>/dev/null' EXIT; """
)
# Run in another folder than was meant, a command could do harm. Hermes' own use whole paths.
_ENTER = """builtin cd -- "$1" 2>/dev/null || builtin cd -- "$2"; set --; """
_ENTER_OR_STOP = (
    """builtin cd -- "$1" || { builtin cd -- "$2"; """
    """echo "The command did not run. The shell is in $PWD."; exit 126; }; set --; """
)
_FINISH = """eval "$__script"; { __code=$?; set +x; __report; } 2>/dev/null; exit $__code"""
_MAX_STATE_BYTES = 1 << 20
# Linux starts no program that has a longer NAME=VALUE, so not even the bash that could unset it.
_MAX_VARIABLE_BYTES = (128 << 10) - 1
# Bash sets the first four, and `set -a` exports ours.
_NOT_KEPT = ("_", "SHLVL", "PWD", "OLDPWD", "__code", "__script", "BASH_FUNC___report%%")
# No pager can be answered.
_DEFAULTS = {"PAGER": "cat", "GIT_PAGER": "cat"}


@dataclass(frozen=True, slots=True)
class Script:
    text: str
    cwd: str
    stdin: str = ""
    env: Mapping[str, str] = field(default_factory=dict)
    """For this script alone."""
    keeps_state: bool = True
    afterwards: Afterwards = Afterwards.STAY
    merges_output: bool = False
    needs_cwd: bool = True
    stays_there: bool = True
    """Whether the next script starts where this one ends."""
    inherits: bool = True
    """Whether it gets all that was exported, or only PATH."""


@dataclass(slots=True)
class Shell:
    start: str
    cwd: str
    exported: dict[str, str] = field(default_factory=lambda: dict(_DEFAULTS))
    unset: set[str] = field(default_factory=set)

    @contextmanager
    def command(self, script: Script) -> Iterator[Command]:
        if not (bash := system_program("bash")):
            raise Unavailable("bash is not installed.", "Install it with the system's package manager.")
        enter = _ENTER_OR_STOP if script.needs_cwd else _ENTER
        wrapper = "exec 2>&1; " * script.merges_output + _RUN + _REPORT * script.keeps_state + enter + _FINISH
        descriptor = memory_file(os.fsencode(script.text.replace("\0", "")) + b"\0")
        try:
            command = Command(
                (bash, "--norc", "-c", wrapper, "bash", script.cwd, self.start),
                "/",
                script.env,
                script.stdin,
                descriptors={_DESCRIPTOR: descriptor},
                afterwards=script.afterwards,
            )
            yield self.with_variables(command) if script.inherits else self._with_path(command)
        finally:
            os.close(descriptor)

    def with_variables(self, command: Command) -> Command:
        unset = frozenset(self.unset.difference(command.env))
        return replace(command, env=self.exported | dict(command.env), unset=unset)

    def _with_path(self, command: Command) -> Command:
        path = {"PATH": self.exported["PATH"]} if "PATH" in self.exported else {}
        return replace(command, env=path | dict(command.env))

    def take_state(
        self, script: Script, command: Command, given: Mapping[str, str], warn: Sink
    ) -> str | None:
        """Keep how the variables differ from those `given`. Returns where the script ended, if it said so."""
        start = len(os.fsencode(script.text.replace("\0", ""))) + 1
        report = os.fsdecode(os.pread(command.descriptors[_DESCRIPTOR], _MAX_STATE_BYTES, start))
        cwd, is_whole, listing = report.partition("\0")
        if not (is_whole and cwd.startswith("/")):
            return None
        now = exports.parse(listing)
        for lost in ["the variables"] if now is None else self._take_variables(now, given):
            warn(os.fsencode(f"\ndsh-sandbox: This change of {lost} is too large to last. Use a file.\n"))
        self.cwd = cwd if script.stays_there else self.cwd
        return cwd

    def _take_variables(self, now: Mapping[str, str], given: Mapping[str, str]) -> list[str]:
        """Returns the names of those that are too long."""
        too_long = []
        for name in {*now, *given}.difference(_NOT_KEPT):
            if name not in now:
                if exports.is_reported(name):
                    self.unset.add(name)
            elif now[name] == given.get(name):
                continue
            elif len(os.fsencode(f"{name}={now[name]}")) > _MAX_VARIABLE_BYTES:
                too_long.append(name)
            else:
                self.unset.discard(name)
                self.exported[name] = now[name]
        return sorted(too_long)
