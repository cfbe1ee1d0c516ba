"""Keep a loop's state on disk, safe from crashes and from a second process."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from secrets import token_hex

from ...errors import LoopguardError
from ...storage import locked, now, read_state, write_atomically, write_state
from .. import keeprate
from ..checks import Shell, failures_of
from ..files import Baseline, digests_of, matcher
from ..owners import Owner, claim, key_for
from ..workplace import Workplace
from .definition import Loop, name_from_goal, parse_loop
from .state import PENDING, Result, State, adopted, begin, checkpoint, end

RESET = "`loop reset` starts the loop afresh."


def state_folder(home: Path) -> Path:
    return home / "state" / "loops"


def _unfiled(home: Path, name: str) -> Path:
    """Where the definition is kept of a loop that was given on the command line."""
    return state_folder(home) / "definitions" / f"{name}.json"


@dataclass(frozen=True, slots=True)
class Journal:
    home: Path
    loop: Loop
    key: str
    """The name of its files."""
    place: Workplace

    @classmethod
    def find(cls, home: Path, word: str, place: Workplace, *, to_change: bool = True) -> "Journal":
        path = _unfiled(home, word)
        if not (word == path.stem and (loop := read_state(path, Loop, "Delete it."))):
            path = place.find_definition(word, library := home.absolute() / "loops")
            loop = parse_loop(place.read_definition(path, library), path.stem, path)
        owner = Owner.here(home, loop.name, path, place.folder)
        return cls(home, loop, (claim if to_change else key_for)(state_folder(home), owner), place)

    @classmethod
    def without_file(cls, home: Path, loop: Loop, place: Workplace) -> "Journal":
        loop = replace(loop, name=name_from_goal(loop))
        path = _unfiled(home, loop.name)
        write_state(path, asdict(loop))
        return cls(
            home, loop, claim(state_folder(home), Owner.here(home, loop.name, path, place.folder)), place
        )

    def _path(self, suffix: str) -> Path:
        return state_folder(self.home) / f"{self.key}{suffix}"

    def read(self) -> State:
        state = adopted(read_state(self._path(".json"), State, RESET) or State())
        # A success says nothing about another goal, or other checks.
        return State() if state.is_done and state.definition not in ("", self.loop.digest) else state

    def write(self, state: State) -> State:
        """For the holder of the loop, and only for one that has not ended before."""
        if state.status != PENDING:
            # The entry goes first. After a crash here the run ends once more, and is still counted once.
            keeprate.record(self.home, self.loop.name, state.status, state.run)
        state = replace(state, definition=self.loop.digest)
        write_state(self._path(".json"), asdict(state))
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
            held = self._claim()
        with held:
            yield

    def _claim(self) -> ExitStack:
        held = ExitStack()
        try:
            held.enter_context(locked(self._path(".run"), wait=False))
        except BlockingIOError:
            raise LoopguardError(
                "LOOPGUARD_BUSY",
                f"`loop run` is running {self.loop.name}, and records each attempt itself. Let it finish.",
            ) from None
        return held

    def take_up(self, shell: Shell) -> State:
        """The state to go on from. A finished loop whose checks now fail starts afresh, with those gaps."""
        state = self.read()
        if state.is_done and (gaps := failures_of(self.loop.checks, shell)):
            state = State(gaps=gaps)
        if state.status != PENDING:
            return state
        if not state.run:
            self._path(".protected").unlink(missing_ok=True)
        if self.loop.protect and not self.baseline():
            digests = digests_of(Path(self.place.folder), self.loop.protect, self.home, self.place)
            write_state(
                self._path(".protected"), asdict(Baseline(self.place.folder, digests, self.loop.protect))
            )
        return state if state.run else self.write(replace(state, run=token_hex(6)))

    def baseline(self) -> Baseline | None:
        """It holds until the run ends, so that an attempt cannot lift it by editing the definition."""
        return read_state(self._path(".protected"), Baseline, RESET)

    def warning(self) -> str:
        """A mistyped glob would protect nothing in silence."""
        if not (baseline := self.baseline()):
            return ""
        globs = (glob for glob in baseline.globs if not glob.startswith("!"))
        idle = [glob for glob in globs if not any(matcher([glob]).match_files(baseline.digests))]
        return f"`protect` matches no file with: {', '.join(idle)}" if idle else ""

    def protection_gaps(self) -> list[str]:
        baseline = self.baseline()
        return baseline.gaps(self.home, self.place) if baseline else []

    def gaps(self, shell: Shell) -> list[str]:
        return [*self.protection_gaps(), *failures_of(self.loop.checks, shell)]

    def tick(self, shell: Shell) -> State:
        with self.exclusive():
            state = self.take_up(shell)
            return self.write(begin(self.loop, state, now())) if state.status == PENDING else state

    def finish(self, result: Result, shell: Shell, gaps: Sequence[str] = ()) -> State:
        """End the attempt. A `pass` or a `nochange` whose checks fail counts as a `fail`."""
        with self.exclusive():
            was_done = self.read().is_done
            state = self.take_up(shell)
            if state.status == PENDING and not state.attempt_is_open:
                state = begin(self.loop, state, now())
                if state.status != PENDING:
                    return self.write(state)
            if state.status != PENDING:
                return state
            if result != "fail" and (gaps := state.gaps if was_done else self.gaps(shell)):
                result = "fail"
            return self.write(replace(end(self.loop, state, result, gaps, now()), handoff=""))

    def reset(self) -> State:
        with self.exclusive():
            return self.write(State())
