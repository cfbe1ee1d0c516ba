"""Keep a loop's state on disk, safe from crashes and from a second process."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from ...errors import LoopguardError
from ...storage import locked, now, read_state, write_atomically, write_state
from .. import keeprate
from ..checks import Shell, failures_of
from ..definitions import find_definition, read_definition
from .definition import Loop, parse_loop
from .state import PENDING, Result, State, begin, checkpoint, end


@dataclass(frozen=True, slots=True)
class Journal:
    home: Path
    loop: Loop

    @classmethod
    def find(cls, home: Path, word: str) -> "Journal":
        path = find_definition(word, home / "loops")
        return cls(home, parse_loop(read_definition(path), path.stem, path))

    def _path(self, suffix: str) -> Path:
        return self.home / "state" / "loops" / f"{self.loop.name}{suffix}"

    def read(self) -> State:
        return read_state(self._path(".json"), State, "`loop reset` starts the loop afresh.") or State()

    def write(self, state: State) -> State:
        """For the holder of `exclusive`, and only for a loop that has not ended before."""
        write_state(self._path(".json"), asdict(state))
        if state.status != PENDING:
            keeprate.record(self.home, self.loop.name, state.status)
        write_atomically(self._path(".md"), checkpoint(self.loop, state))
        return state

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Short steps wait their turn. They refuse to wait for a run, which may be their own caller."""
        with locked(self._path(".json")), self._claim():
            yield

    @contextmanager
    def running(self) -> Iterator[None]:
        with locked(self._path(".json")):
            claim = self._claim()
        with claim:
            yield

    def _claim(self) -> ExitStack:
        claim = ExitStack()
        try:
            claim.enter_context(locked(self._path(".run"), wait=False))
        except BlockingIOError:
            raise LoopguardError(
                "LOOPGUARD_BUSY",
                f"`loop run` is running {self.loop.name}, and records each attempt itself. Let it finish.",
            ) from None
        return claim

    def tick(self) -> State:
        return self._step(lambda state: begin(self.loop, state, now()))

    def finish(self, result: Result, shell: Shell) -> State:
        """`pass` or `nochange`. If a check fails, it counts as a `fail`."""

        def checked(state: State) -> State:
            gaps = failures_of(self.loop.checks, shell)
            return end(self.loop, state, "fail" if gaps else result, gaps, now())

        return self._end_attempt(checked)

    def fail(self, gaps: Sequence[str]) -> State:
        return self._end_attempt(lambda state: end(self.loop, state, "fail", gaps, now()))

    def reset(self) -> State:
        with self.exclusive():
            return self.write(State())

    def _end_attempt(self, ending: Callable[[State], State]) -> State:
        def step(state: State) -> State:
            state = state if state.attempt_is_open else begin(self.loop, state, now())
            return replace(ending(state), handoff="") if state.status == PENDING else state

        return self._step(step)

    def _step(self, step: Callable[[State], State]) -> State:
        with self.exclusive():
            state = self.read()
            return self.write(step(state)) if state.status == PENDING else state
