"""`loop run`: give each attempt to a fresh Hermes, until the checks pass or the loop must stop."""

import os
import re
import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from ...errors import LoopguardError
from ...host.terminal import hermes_command
from ...storage import now
from .. import MARK
from ..checks import Shell, failures_of, listed, run_program, tail
from ..keeprate import NO_PROGRESS
from .definition import Loop
from .journal import Journal
from .state import PENDING, Result, State, begin, brief, end

_ATTEMPT_SECONDS = 3_600
_HANDOFF_CHARS = 4_000
_PROMPT_BYTES = 120_000
_FILES_COMPARED = 20_000
_BYTES_COMPARED = 256_000
_NOT_WORK = frozenset({".git", ".venv", "node_modules", "__pycache__"})
_CLOSING = (
    "Work in the current folder. You cannot ask questions, and no later attempt will see this conversation. "
    "The checks are run for you afterwards; do not weaken them. End with a short handoff: what you changed, "
    "what you ruled out, and what is left. Its last line must be `STATUS: done`, `STATUS: continue`, or "
    "`STATUS: nochange` if there was nothing to do."
)
_STATUS = re.compile(r"^\W*status\W+(done|continue|no[ _-]?change)\W*$", re.IGNORECASE | re.MULTILINE)
_CLOCKS = re.compile(r"\d+[.:][\d.:]+|\d+ ?m?s\b|0x[0-9a-f]+")

Agent = Callable[[str], str]
"""Takes a prompt, and returns the last message."""


def fresh_hermes(prompt: str) -> str:
    if len(prompt.encode(errors="replace")) > _PROMPT_BYTES:
        raise LoopguardError(
            "LOOPGUARD_BAD_FILE", "The brief is too long for a command line. Shorten the loop."
        )
    outcome = run_program([*hermes_command(), "chat", "-Q", f"--query={prompt}"], _ATTEMPT_SECONDS)
    if outcome.exit_code is None:
        return f"The attempt was cut off after {_ATTEMPT_SECONDS // 60} minutes."
    if outcome.exit_code:
        printed = tail(f"{outcome.output}\n{outcome.errors}".strip(), 1_000)
        raise LoopguardError(
            "LOOPGUARD_HERMES",
            f"Hermes exited {outcome.exit_code}. Fix the cause and run again; the attempt is not "
            f"lost.\n{printed}",
        )
    return outcome.output


def run(journal: Journal, agent: Agent, shell: Shell, tell: Callable[[str], None]) -> State:
    loop = journal.loop
    with journal.running():
        state = journal.read()
        while state.status == PENDING:
            if not state.attempt_is_open:  # One that a crash left open is taken up again.
                state = journal.write(begin(loop, state, now()))
                continue
            tell(f"Attempt {state.attempt} of {loop.max_attempts}…")
            state = journal.write(_attempt(journal, state, agent, shell))
            if state.status == PENDING:
                tell(listed("Gaps", state.gaps))
        return state


def _attempt(journal: Journal, state: State, agent: Agent, shell: Shell) -> State:
    before = _fingerprint(Path.cwd(), journal.home)
    handoff = tail(agent(f"{MARK} {brief(journal.loop, state)}\n\n{_CLOSING}").strip(), _HANDOFF_CHARS)
    untouched = before is not None and before == _fingerprint(Path.cwd(), journal.home)
    result, gaps = _verdict(journal.loop, handoff, shell)
    ended = replace(end(journal.loop, state, result, gaps, now()), handoff=handoff)
    # Work outside the folder shows only in the checks' output or, without checks, in the handoff.
    same_news = _alike(gaps, state.gaps) and (bool(journal.loop.checks) or _alike([handoff], [state.handoff]))
    return (
        replace(ended, status=NO_PROGRESS) if ended.status == PENDING and untouched and same_news else ended
    )


def _verdict(loop: Loop, handoff: str, shell: Shell) -> tuple[Result, list[str]]:
    claim = ["", *_STATUS.findall(handoff)][-1].lower()
    if gaps := failures_of(loop.checks, shell):
        return "fail", gaps
    if claim == "continue" or not (claim or loop.checks):
        return "fail", ["The attempt did not report the goal as met."]
    return "nochange" if claim.startswith("no") else "pass", []


def _alike(these: Sequence[str], those: Sequence[str]) -> bool:
    return [_CLOCKS.sub("", text) for text in these] == [_CLOCKS.sub("", text) for text in those]


def _fingerprint(folder: Path, home: Path) -> dict[str, object] | None:
    """The contents of the files under `folder`, or None if there are too many to tell."""
    files: dict[str, object] = {}
    for parent, folders, names in os.walk(folder):
        folders[:] = [
            name
            for name in folders
            if name not in _NOT_WORK and not name.endswith("_cache") and Path(parent, name) != home.resolve()
        ]
        files |= {os.path.join(parent, name): _contents(Path(parent, name)) for name in names}
        if len(files) > _FILES_COMPARED:
            return None
    return files


def _contents(path: Path) -> object:
    try:
        status = path.stat()
        small = path.is_file() and status.st_size <= _BYTES_COMPARED
        return status.st_mode, status.st_size, zlib.crc32(path.read_bytes()) if small else status.st_mtime_ns
    except OSError:
        return None
