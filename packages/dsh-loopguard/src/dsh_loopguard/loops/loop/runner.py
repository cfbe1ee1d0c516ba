"""`loop run`: give each attempt to a fresh Hermes, until the checks pass or the loop must stop."""

import math
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from textwrap import indent

from ...storage import now
from .. import MARK
from ..checks import Shell, listed, tail
from ..keeprate import NO_PROGRESS, OUT_OF_TIME, OUT_OF_TOKENS
from .attempt import Budget, Report, fresh_hermes
from .journal import Journal
from .state import PENDING, Result, State, begin, brief, end

_HANDOFF_CHARS = 4_000
_CLOSING = (
    "Work in the current folder. You cannot ask questions, and no later attempt will see this conversation. "
    "The checks are run for you afterwards; do not weaken them. End with a short handoff: what you changed, "
    "what you ruled out, and what is left. Its last line must be `STATUS: done`, `STATUS: continue`, or "
    "`STATUS: nochange` if there was nothing to do."
)
_STATUS = re.compile(
    r"^[^\w\n]*status\W+(done|continue|no[ _-]?change)[^\w\n]*$", re.IGNORECASE | re.MULTILINE
)
_CLOCKS = re.compile(r"(?<!\d)\d++(?:[.:][\d.:]+| ?m?s\b)|0x[0-9a-f]+")


@dataclass(slots=True)
class Runner:
    journal: Journal
    shell: Shell
    tell: Callable[[str], None]
    model: str = ""
    limits: Budget = field(default_factory=Budget)
    started: float = field(default_factory=time.monotonic)
    tokens: int = 0

    def run(self) -> State:
        journal, loop = self.journal, self.journal.loop
        with journal.running():
            state = journal.take_up(self.shell)
            if state.status == PENDING and (warning := journal.warning()):
                self.tell(warning)
            while state.status == PENDING:
                if not state.attempt_is_open:  # One that a crash left open is taken up again.
                    state = journal.write(begin(loop, state, now()))
                    continue
                self.tell(f"Attempt {state.attempt} of {loop.max_attempts}…")
                state = journal.write(self._attempt(state))
                if state.status == PENDING:
                    self.tell(listed("Gaps", state.gaps))
            return state

    def _left(self) -> Budget:
        return Budget(self.limits.seconds - time.monotonic() + self.started, self.limits.tokens - self.tokens)

    def _attempt(self, state: State) -> State:
        loop, home, began = self.journal.loop, self.journal.home, time.monotonic()
        place = self.journal.place
        before, mark = place.fingerprint(Path(place.folder), home), f"(Run {state.run}.)"
        prompt = f"{MARK} {brief(loop, state)}\n\n{_CLOSING} {mark}"
        report = fresh_hermes(prompt, mark, self.model, self._left(), self.tell, place.hand_over())
        handoff = tail(report.handoff.strip(), _HANDOFF_CHARS)
        seconds = round(time.monotonic() - began)
        self._account_for(report, handoff, seconds)
        untouched = before is not None and before == place.fingerprint(Path(place.folder), home)
        result, gaps = self._verdict(handoff)
        details = {"conversation": report.conversation, "tokens": report.tokens, "seconds": seconds}
        ended = replace(end(loop, state, result, gaps, now(), details), handoff=handoff)
        if ended.is_done:
            return ended
        left = self._left()
        if min(left.seconds, left.tokens) <= 0:
            return replace(ended, status=OUT_OF_TOKENS if left.tokens <= 0 else OUT_OF_TIME)
        # Work outside the folder shows only in the checks' output or, without checks, in the handoff.
        same_news = _alike(gaps, state.gaps) and (bool(loop.checks) or _alike([handoff], [state.handoff]))
        stuck = ended.status == PENDING and state.history and untouched and same_news
        return replace(ended, status=NO_PROGRESS) if stuck else ended

    def _account_for(self, report: Report, handoff: str, seconds: int) -> None:
        self.tokens += report.tokens or 0
        cost = f"{seconds} s" + (f" and {report.tokens:,} tokens" if report.tokens else "")
        self.tell(f"  Handoff of {report.conversation or 'the attempt'}, after {cost}:")
        self.tell(indent(handoff, "  > ", lambda _: True))
        if report.tokens is None and self.limits.tokens < math.inf:
            self.tell(
                "  Hermes recorded no tokens for this attempt, so it does not count towards their limit."
            )

    def _verdict(self, handoff: str) -> tuple[Result, list[str]]:
        claim = ["", *_STATUS.findall(handoff)][-1].lower()
        if gaps := self.journal.gaps(self.shell):
            return "fail", gaps
        if claim == "continue" or not (claim or self.journal.loop.checks):
            return "fail", ["The attempt did not report the goal as met."]
        return "nochange" if claim.startswith("no") else "pass", []


def _alike(these: Sequence[str], those: Sequence[str]) -> bool:
    return [_CLOCKS.sub("", text) for text in these] == [_CLOCKS.sub("", text) for text in those]
