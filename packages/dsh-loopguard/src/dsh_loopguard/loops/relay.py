"""Answer the `dsh-loopguard` commands that an agent types in a confined terminal.

Their state is out of the sandbox's reach, so they run outside, and go back in for each check. No shell
outside ever reads the agent's text: only plain words at the end of a command are taken.
"""

import json
import os
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import LoopguardError
from ..host import hermes, sandbox, terminal
from ..host.results import parse_object
from .checks import run_program

VARIABLE = "DSH_LOOPGUARD_RELAY"
"""Tells the command whose it is, as JSON: the sandbox's `entry`; the agent's `folder`, `start`, `inboxes`."""

_RELAYED = ("loop", "graph", "keep-rate")
_MENTION = re.compile(rf"""dsh-loopguard['"]? +(?:{"|".join(_RELAYED)})\b""")
_SEPARATOR = re.compile(r"\A|&&|;|\n")
_PLAIN = re.compile(r"""(?:[^\n;&|<>()'"`\\$#]|\\[^\n]|'[^']*'|"(?:[^"\\]|\\.)*")*+""", re.DOTALL)
_COMMENT = re.compile(r"(?:^|\s)#")
_STARTS_TRIED = 50
_SECONDS = 86_400
_NOT_RELAYED = (
    "Loops and graphs keep their state outside the sandbox. A dsh-loopguard command reaches it only as the "
    "last command of a call, with no pipe, redirection or variable."
)


@dataclass(frozen=True, slots=True)
class Typed:
    """One command of ours, and the shell text before it."""

    before: str
    needs_success: bool
    home: str | None
    words: list[str]


def last_command(text: str) -> Typed | None:
    text = text.rstrip().removesuffix("2>&1")
    for separator in reversed(list(_SEPARATOR.finditer(text))[-_STARTS_TRIED:]):
        before = text[: separator.start()]
        is_commented = separator[0] != "\n" and _COMMENT.search(before.rpartition("\n")[2])
        if (
            is_commented
            or before.rstrip().endswith(("\\", "|"))
            or not _PLAIN.fullmatch(text, separator.end())
        ):
            continue
        words = shlex.split(text[separator.end() :])
        home = words.pop(0).partition("=")[2] if words and words[0].startswith("HERMES_HOME=") else None
        if words and os.path.basename(words[0]) == "hermes":
            words = words[3:] if words[1:3] == ["-p", "default"] else words[1:]
        if len(words) > 1 and os.path.basename(words[0]) == "dsh-loopguard" and words[1] in _RELAYED:
            joined = text[: separator.end()].rstrip()
            before = joined.removesuffix("&&").removesuffix(";")
            return Typed(before.strip(), joined.endswith("&&"), home, words[1:])
    return None


def answer(
    args: Mapping[str, object],
    run: Callable[[Mapping[str, object]], object],
    session: str,
    task: str,
    inboxes: Sequence[str] = (),
) -> object:
    """The result of this `terminal` call. `run` gives a call to the terminal itself.

    `inboxes` are those of the graphs in which the agent is a node.
    """
    text = str(args.get("command"))
    if not _MENTION.search(text) or not sandbox.is_on() or terminal.is_forbidden(text):
        return run(args)
    commands: list[Typed] = []
    while typed := last_command(text):
        commands.insert(0, typed)
        text = typed.before
    if not commands:
        result = run(args)
        return _as_text(fields | {"loops": _NOT_RELAYED}) if (fields := parse_object(str(result))) else result
    fields = {"output": "", "exit_code": 0, "error": None}
    if text:
        result = run({**args, "command": text, "background": False})
        if (fields := parse_object(str(result)) or {}).get("exit_code", -1) in (None, -1, 124, 130):
            return result  # It was refused, or stopped.
    if _MENTION.search(text):
        fields["loops"] = _NOT_RELAYED
    folder = terminal.agent_folder(task) / os.path.expanduser(str(args.get("workdir") or ""))
    for typed in commands:
        if not (typed.needs_success and fields["exit_code"]):
            fields["exit_code"], output = _run_outside(typed, folder, session, inboxes)
            fields["output"] = f"{fields.get('output') or ''}\n{terminal.redact(output)}".strip()
    return _as_text(fields)


def _as_text(fields: Mapping[str, object]) -> str:
    return json.dumps(fields, ensure_ascii=False)


def _run_outside(typed: Typed, folder: Path, session: str, inboxes: Sequence[str]) -> tuple[int, str]:
    try:
        whose = {"entry": sandbox.entry(session), "folder": str(folder), "start": terminal.starting_folder()}
        variables = {
            VARIABLE: json.dumps({**whose, "inboxes": inboxes}),
            "HERMES_HOME": _home(typed.home),
            "HERMES_SESSION_ID": session or "agent",
        }
        # Hermes and Python read files of the folder that they start in, so it is none of the agent's.
        argv = [*terminal.our_command(), *typed.words]
        outcome = run_program(argv, _SECONDS, variables=variables, must_stop=terminal.heartbeat(), folder="/")
    except (LoopguardError, OSError, ValueError) as error:
        return 1, f"dsh-loopguard: {error}"
    return 130 if outcome.exit_code is None else outcome.exit_code, f"{outcome.output}{outcome.errors}"


def reachable_homes() -> list[Path]:
    """A Kanban card may belong to another profile's graph. No other agent leaves its own."""
    own = hermes.home().absolute()
    root = own.parent.parent if own.parent.name == "profiles" else own
    profiles = [root, *root.glob("profiles/*")] if os.environ.get("HERMES_KANBAN_TASK") else []
    return [own, *profiles]


def _home(named: str | None) -> str:
    own, *others = reachable_homes()
    if Path(named or own) not in (own, *others):
        raise LoopguardError("LOOPGUARD_DENIED", "HERMES_HOME names another profile. Leave it out.")
    return named or str(own)
