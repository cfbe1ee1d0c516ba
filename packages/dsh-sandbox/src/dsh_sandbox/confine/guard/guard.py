"""The guard of one sandbox. Its journal is on disk before a command starts, so a crash only delays it."""

import fcntl
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from ...errors import SandboxError
from ..folders import locked, remove
from ..policy import Memory, Policy, protected_files
from ..policy.git import config, repository
from ..policy.git.repository import Repository
from ..policy.listings import Stamp
from ..policy.paths import within, within_any
from ..policy.protected_files import Found, Search, served_folder
from ..request import Machine
from . import files, history, review
from .files import Version
from .records import Journal, Records
from .settle import Report, Settlement

_MAX_SEEN = 50
_MAX_NOTED = 1000
# Waits for a line. If the pipe ends without one, its parent was killed, and the sandbox is dying with it.
_WATCHDOG = 'read -r _ || { sleep 1; exec "$@"; }'
_PACKAGE = Path(__file__).parents[2]
# By the folder's own name, which is `dsh-sandbox` in a directory plugin.
_RECOVER = (
    "import sys, importlib; sys.path.insert(0, sys.argv[1]); "
    "importlib.import_module(sys.argv[2] + '.confine.guard.guard').recover(sys.argv[3])"
)


class _Live(NamedTuple):
    """What only the process that began a command knows of it."""

    search: Search
    machine: Machine
    stamps: Mapping[str, Stamp]
    jobs_go_on: bool


class Guard:
    """Use it as `with closing(Guard(machine))`. Make the policy with its `memory()`."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._records = records = _records_of(machine)
        self._folder = records.sandboxes / os.urandom(8).hex()
        self._cleanup, self._watchdog = ExitStack(), ExitStack()
        self._begun: tuple[Journal, Search] | None = None
        self._stamps: Mapping[str, Stamp] | None = None
        records.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with locked(records.folder):
            _settle_the_dead(records)
            self._folder.mkdir(parents=True)
            self._cleanup.enter_context(locked(self._folder))

    def memory(self) -> Memory:
        notes = self._records.notes()
        return Memory(
            str(self._folder / "copies"), frozenset(notes.made), frozenset(notes.removed), notes.held
        )

    @contextmanager
    def around(self, policy: Policy) -> Iterator[Report]:
        """One command at a time runs in here. The report is filled in when it has ended."""
        report = Report()
        self.begin(policy)
        try:
            yield report
        finally:
            self.settle(report)

    def begin(self, policy: Policy) -> None:
        if self._stamps is None:
            self._stamps = protected_files.stamps(policy.protected | policy.noted)
        with locked(self._records.folder):
            journal = _begin(self._records, self._folder, policy)
        self._begun = journal, policy.search
        if journal.repositories:
            self._watchdog.enter_context(_watchdog(self._records))

    def settle(self, report: Report, *, jobs_go_on: bool = False) -> None:
        """If jobs go on, call `begin` again at once. What they do meanwhile is put down to them."""
        if not self._begun:
            return
        (journal, search), self._begun = self._begun, None
        live = _Live(search, self._machine, self._stamps or {}, jobs_go_on)
        with self._watchdog, locked(self._records.folder):
            stamps = _settle(self._records, self._folder, journal, report, live)
        self._stamps = stamps if jobs_go_on else None

    def close(self) -> None:
        with self._cleanup, locked(self._records.folder):
            if not (self._folder / "journal.json").exists():
                remove(self._folder)


def recall(machine: Machine) -> Memory:
    """For a sandbox with no guard, whose commits could still revert a change that was undone."""
    return Memory(None, held=_records_of(machine).notes().held)


def _records_of(machine: Machine) -> Records:
    return Records(Path(os.path.realpath(machine.shared_state_folder), "git"))


def recover(folder: str) -> None:
    """Settle the commands whose Hermes has died."""
    with locked(Path(folder)):
        _settle_the_dead(Records(Path(folder)))


def _settle_the_dead(records: Records) -> None:
    for sandbox in records.sandboxes.glob("*"):
        with suppress(BlockingIOError), locked(sandbox, fcntl.LOCK_EX | fcntl.LOCK_NB):
            if journal := records.journals().get(sandbox):
                _settle(records, sandbox, journal, Report(), None)
            remove(sandbox)


@contextmanager
def _watchdog(records: Records) -> Iterator[None]:
    recovery = [
        sys.executable,
        "-I",
        "-c",
        _RECOVER,
        str(_PACKAGE.parent),
        _PACKAGE.name,
        str(records.folder),
    ]
    with subprocess.Popen(
        ["/bin/sh", "-c", _WATCHDOG, "sh", *recovery],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        env={},
        start_new_session=True,
    ) as process:
        try:
            yield
        finally:
            process.communicate(b"\n")


def _begin(records: Records, sandbox: Path, policy: Policy) -> Journal:
    others = list(records.journals().values())
    before: dict[str, Version] = {}
    for watched in policy.watched:
        # What another command has written there is not settled yet.
        first = next((each for each in others if watched.path in {w.path for w in each.watched}), None)
        found = first.before if first else files.read_all(watched.path)
        before |= {path: version for path, version in found.items() if within(path, watched.path)}
    shown = {}
    for copy in policy.config_copies:
        host = (files.read(copy.path) or files.OTHER).content
        shown[copy.path] = os.fsdecode(
            config.without_secrets(host) if copy.path in policy.hidden_credentials else host
        )
        files.write(copy.copy, Version(0o100644, shown[copy.path]))
    for each in _histories(policy.repositories, policy.writable):
        with records.ledger(each) as ledger:
            history.catch_up(each, ledger, will_run=True)
            for watched in policy.watched:
                if watched.checkout and watched.checkout.common == each.common:
                    for path in watched.tracked & before.keys():
                        seen = ledger.seen.setdefault(watched.checkout.relative(path), [])
                        seen[:] = list(dict.fromkeys([before[path].digest, *seen]))[:_MAX_SEEN]
    journal = Journal(
        list(policy.search.roots),
        sorted(policy.search.skip),
        list(policy.repositories),
        list(policy.watched),
        list(policy.config_copies),
        before,
        shown,
    )
    records.save_journal(sandbox, journal)
    return journal


def _histories(repositories: Sequence[Repository], writable: Sequence[str]) -> list[Repository]:
    """One for each set of worktrees that a command can commit to."""
    by_common = {
        each.common: each for each in sorted(repositories, key=lambda each: each.folder == each.common)
    }
    return [each for common, each in by_common.items() if within_any(common, writable)]


def _settle(
    records: Records,
    sandbox: Path,
    journal: Journal,
    report: Report,
    live: _Live | None,
) -> dict[str, Stamp]:
    """Returns the protected files as they are now. Without `live`, nobody is there to be told of them."""
    search = live.search if live else Search(tuple(journal.roots), frozenset(journal.skip))
    machine = live.machine if live else None
    notes = records.notes()
    settlement = Settlement(records, journal, notes, report)
    settlement.git_folders([each.folder for each in journal.repositories])
    try:
        found = protected_files.find(search, machine, journal.repositories)
    except SandboxError:
        found = Found(repositories=journal.repositories)
        report.to_review.append(journal.roots[0])  # Too large to search now, so they could be anywhere.
    known = {place for each in journal.repositories for place in (each.folder, each.common, each.top)}
    busy = {r.common for at, other in records.journals().items() if at != sandbox for r in other.repositories}
    for each in _histories(
        [each for each in found.repositories if os.path.isdir(each.folder)], journal.roots
    ):
        with records.ledger(each) as ledger:
            ledger.open = True
            history.catch_up(each, ledger, will_run=each.common in busy or bool(live and live.jobs_go_on))
    settlement.checkouts()

    stamps = protected_files.stamps(found.protected | found.noted)
    for path in review.worth_a_look(found, live.stamps) if live else ():
        version, checkout = files.read(path) or files.OTHER, repository.holding(path, found.repositories)
        if path not in settlement.settled and not (checkout and _is_users(records, checkout, path, version)):
            report.to_review.append(path)
            notes.named = [*notes.named, version.digest][-_MAX_NOTED:]
    new = {place for each in found.repositories for place in (each.folder, each.top) if place} - known
    notes.made = sorted(
        filter(os.path.isdir, {*notes.made, *(p for p in new if within_any(p, journal.roots))})
    )
    notes.removed = sorted(
        path
        for path in set(notes.removed)
        if not os.path.lexists(path) and os.path.isdir(served_folder(path))
    )
    notes.held = {path: blob for path, blob in notes.held.items() if os.path.lexists(path)}
    records.save_notes(notes)
    records.drop_journal(sandbox)
    return stamps


def _is_users(records: Records, checkout: Repository, path: str, version: Version) -> bool:
    with records.ledger(checkout) as ledger:
        return history.has_users_version(checkout, ledger, path, version)
