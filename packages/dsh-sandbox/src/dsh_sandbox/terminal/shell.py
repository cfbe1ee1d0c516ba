"""Bash, whose directory and exported variables last from one command to the next.

Each command is a new bash. It reports its state when it ends, and that is kept outside the sandbox.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from ..confine.backend import Afterwards, Command
from ..confine.linux.launch import memory_file
from ..confine.policy.paths import system_program
from ..errors import Unavailable
from . import exports

# The script comes on a descriptor, where no limit on arguments holds and `pkill -f` does not find it.
# The state goes back on the same one, from a trap in case of `exit`, and directly in case of another trap.
_DESCRIPTOR = 61
_RUN = f"""IFS= read -rd '' __script <&{_DESCRIPTOR}; __report() {{ :; }}; """
_REPORT = (
    f"""__report() {{ __report() {{ :; }}; """
    f"""{{ builtin printf '%s\\0' "$PWD"; {exports.REPORT}; }} >&{_DESCRIPTOR}; }}; """
    """trap '{ __report; } 2>/dev/null' EXIT; """
)
# Run in another folder than was meant, a command could do harm. Hermes' own use whole paths.
_ENTER = """cd -- "$1" 2>/dev/null || cd -- "$2"; set --; """
_ENTER_OR_STOP = (
    """cd -- "$1" || { cd -- "$2"; """
    """echo "The command did not run. The shell is in $PWD."; exit 126; }; set --; """
)
_FINISH = """eval "$__script"; { __code=$?; set +x; __report; } 2>/dev/null; exit $__code"""
_MAX_STATE_BYTES = 1 << 20
_MAX_VARIABLE_CHARS = 100_000
_SET_BY_BASH = ("_", "SHLVL", "PWD", "OLDPWD")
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
            yield Command(
                (bash, "--norc", "-c", wrapper, "bash", script.cwd, self.start),
                "/",
                self.exported | dict(script.env),
                script.stdin,
                frozenset(self.unset.difference(script.env)),
                {_DESCRIPTOR: descriptor},
                script.afterwards,
            )
        finally:
            os.close(descriptor)

    def take_state(self, script: Script, command: Command, given: Mapping[str, str]) -> str | None:
        """Keep how the variables differ from those `given`. Returns where the script ended, if it said so."""
        start = len(os.fsencode(script.text.replace("\0", ""))) + 1
        report = os.fsdecode(os.pread(command.descriptors[_DESCRIPTOR], _MAX_STATE_BYTES, start))
        cwd, _, listing = report.partition("\0")
        if not cwd.startswith("/") or (now := exports.parse(listing)) is None:
            return None
        for name in {*now, *given}.difference(_SET_BY_BASH):
            if name not in now:
                if exports.is_reported(name):
                    self.unset.add(name)
            elif now[name] != given.get(name) and len(now[name]) < _MAX_VARIABLE_CHARS:
                self.unset.discard(name)
                self.exported[name] = now[name]
        self.cwd = cwd if script.stays_there else self.cwd
        return cwd
