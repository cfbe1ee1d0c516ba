"""One lasting sandbox, with its policy and its guard kept up to date.

Making a policy and settling the guard cost more than most commands. So both wait until a cheap look at the
project shows a change, and the guard settles when the sandbox has been idle for a moment.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace

from ..confine import hints, run
from ..confine.backend import LastingSandbox
from ..confine.caches import CacheStore
from ..confine.guard import Guard, Report
from ..confine.obstacles import Hint, Obstacle
from ..confine.policy import Caches, Policy, make_policy, protected_files
from ..confine.policy.listings import Stamp
from ..confine.policy.paths import relative
from ..confine.request import Lasting, Mode, Scope
from ..errors import NoOverlay, SandboxError, Unavailable
from . import held
from .boundary import Boundary
from .cache_limit import CacheLimit
from .snapshot import Snapshot, take_snapshot

_SETTLE_SECONDS = 1
_LOOK_SECONDS = 5
_POLICY_SECONDS = 10
"""A look covers little of the user's home, so a policy is made afresh when it is this old."""
_REAP_SECONDS = 3600


@dataclass(frozen=True, slots=True)
class Wishes:
    """What one command needs for as long as it runs. `Lasting` explains the first three."""

    shown: frozenset[str] = frozenset()
    outputs: frozenset[str] = frozenset()
    runs_git: bool = False
    has_consent: bool = False
    """The user has agreed to a change of the guarded files."""
    standby: bool = False
    """It only waits to be needed. When all else is quiet it is paused, and then counts as no job."""
    wakes: bool = False
    """It needs the programs on standby."""


class Confinement:
    def __init__(
        self,
        boundary: Boundary,
        own: dict[str, Stamp],
        kept: dict[str, Wishes],
        notify: Callable[[Hint], None],
        on_end: Callable[[], None],
    ) -> None:
        """`own` has the credential files that this conversation wrote, and is kept up to date."""
        self._boundary, self._own, self._notify = boundary, own, notify
        self._kept, self._on_end = kept, on_end
        self._lock, self._wake = threading.RLock(), threading.Event()
        self._wishes: list[Wishes] = []
        self._steps = 0
        self._checked_for: int | None = None
        """The thread whose step has just checked the mounts, and has run no command since."""
        self._guarding = self._tracks_protected = False
        self._snapshot: Snapshot | None = None
        self._copies: dict[str, Stamp] = {}
        self._looked, self._used = 0.0, time.monotonic()
        self._cause_of_end: str | None = None
        with ExitStack() as cleanup:
            self.sandbox = cleanup.enter_context(closing(self._start(cleanup)))
            self._cleanup = cleanup.pop_all()
        threading.Thread(target=self._tend, name="dsh-sandbox-caretaker", daemon=True).start()

    @property
    def cause_of_end(self) -> str | None:
        return self._cause_of_end or self.sandbox.cause_of_end

    @contextmanager
    def step(self, boundary: Boundary) -> Iterator[None]:
        """Around the commands of one tool call. What changes meanwhile counts as their work."""
        with self._lock:
            if boundary.holds != bool(self.hold):
                self.close("the setting hold was changed")
            self._boundary = boundary
            self.sandbox.ping()
            self._update(look=True, sync=True)
            self._steps += 1
            self._checked_for = None if self.hold else threading.get_ident()
        try:
            yield
        finally:
            with self._lock:
                self._checked_for = None
                self._update_if_possible()
                self._steps -= 1
                self._record_held()

    @contextmanager
    def ready(self, wishes: Wishes) -> Iterator[Policy]:
        """Around each command."""
        with self._lock:
            self._wishes.append(wishes)
        try:
            with self._lock:
                is_due = not self._steps and self._looked < time.monotonic() - _LOOK_SECONDS
                is_checked, self._checked_for = self._checked_for == threading.get_ident(), None
                sync = not self._is_recording
                self._update(look=is_due or sync, sync=sync, check_mounts=not is_checked)
                self._begin_guarding()
                if wishes.standby or wishes.wakes:
                    self.sandbox.resume()
                policy = self.policy
            yield policy
        finally:
            with self._lock:
                self._wishes.remove(wishes)
                self._used = time.monotonic()
                if self._inputs() != self._made_from:
                    self._update_if_possible()
                if not self._steps:
                    self._record_held()

    def release(self) -> None:
        """End the sandbox, so that the user can change what it holds."""
        with self._lock:
            if self._steps:
                message = (
                    "The agent is running a command on these changes. Stop it, or let it end, and try again."
                )
                raise SandboxError("SANDBOX_BUSY", message)
            self.close("the user applied, discarded or undid held changes")

    def close(self, cause: str) -> None:
        with self._lock:
            self._cause_of_end = self.cause_of_end or cause
            self._wake.set()
            self._cleanup.close()

    def _start(self, cleanup: ExitStack) -> LastingSandbox:
        boundary = self._boundary
        machine, settings, project = boundary.machine, boundary.settings, boundary.workspace
        backend, writes = run.find_backend(project, machine, settings), boundary.mode is not Mode.READ_ONLY
        self.hold = cleanup.enter_context(closing(held.open_hold(boundary))) if boundary.holds else None
        if self.hold:
            cleanup.callback(self.hold.after_commands, False)
        self._is_recording = not self.hold
        guards = boundary.mode is Mode.WRITE or bool(self.hold and settings.writable)
        self._guard = cleanup.enter_context(closing(Guard(machine))) if guards else None
        cleanup.callback(self._settle, jobs_go_on=False)
        self._caches = None
        self._cache_limit: CacheLimit | None = None
        if settings.caches:
            store = CacheStore(machine, settings)
            self._cache_limit = cleanup.enter_context(
                closing(CacheLimit(store, project, settings, self._notify))
            )
            cleanup.enter_context(store.using(project, create=writes))
            self._caches = Caches(store.folder(project), keep=writes, downloads=True)
        try:
            self.policy = self._make_policy()
            return backend.start_lasting(self.policy, self._wake.set)
        except NoOverlay:
            self._caches = self._caches and replace(self._caches, layered=False)
            self.policy = self._make_policy()
            return backend.start_lasting(self.policy, self._wake.set)

    def _inputs(self) -> tuple[Scope, Boundary]:
        boundary, wishes = self._boundary, [*self._wishes, *self._kept.copy().values()]
        lasting = Lasting(
            boundary.ports,
            frozenset().union(*(each.shown for each in wishes)),
            frozenset().union(*(each.outputs for each in wishes)),
            frozenset(self._own),
            self._tracks_protected and any(each.runs_git for each in wishes),
        )
        listed = boundary.settings.allowed_domains or ()
        scope = Scope(
            boundary.workspace, boundary.mode, domains=listed, cwd=boundary.place.start, lasting=lasting
        )
        return scope, replace(boundary, guarded=None) if any(
            each.has_consent for each in wishes
        ) else boundary

    def _make_policy(self) -> Policy:
        self._made_from, self._made = self._inputs(), time.monotonic()
        scope, boundary = self._made_from
        policy = make_policy(
            scope,
            boundary.machine,
            boundary.settings,
            overlay=self.hold.overlay if self.hold else None,
            guarded=boundary.guarded,
            caches=self._caches,
            memory=self._guard.memory() if self._guard else None,
        )
        if scope.lasting and not scope.lasting.runs_git:
            self._tracks_protected = bool(policy.fixed)
        return policy

    def _update(self, *, look: bool, sync: bool = False, check_mounts: bool = True) -> None:
        """Fails closed: a sandbox that can't be brought up to date is ended.

        With `sync`, held changes are laid over the user's latest files, once those are protected.
        """
        if self.cause_of_end:
            raise Unavailable(f"The sandbox has ended: {self.cause_of_end}.", "Try again, in a new one.")
        try:
            lost = check_mounts and self.sandbox.has_lost_a_mount()
            if lost or (look and self.sandbox.ports_in_use):
                self.sandbox.renew(self.policy)  # At once, since jobs may be running.
            changed = (look or lost) and self._look()
            if hold := self.hold if sync else None:
                hold.before_commands()
                self._is_recording = True
                changed = changed or held.uncovers(self.policy.overlay, hold.overlay)
            if lost or changed or self._inputs() != self._made_from:
                self._turn()
            if hold:
                # Before and after, since a job may open or close one meanwhile.
                kept_open = self.sandbox.open_files()
                self.sandbox.refresh()
                hold.note_open([*kept_open, *self.sandbox.open_files()])
        except (SandboxError, OSError) as error:
            self.close(error.cause.rstrip(".") if isinstance(error, Unavailable) else str(error))
            raise Unavailable(f"The sandbox has ended: {self.cause_of_end}.", "Try again.") from error

    def _update_if_possible(self) -> None:
        """After a command, whose result must not be lost. A mount that goes meanwhile wakes the caretaker."""
        try:
            self._update(look=True, check_mounts=False)
        except SandboxError as error:
            self.close(str(error))

    def _record_held(self) -> None:
        if self.hold and not self.cause_of_end:
            self._is_recording = bool(self._steps or self._wishes) or self.sandbox.is_busy()
            self.hold.after_commands(self._is_recording)

    def _look(self) -> bool:
        """Whether the policy may be out of date, or the guard have something to settle."""
        before, self._looked = self._snapshot, time.monotonic()
        self._snapshot = now = take_snapshot(self.policy, self._boundary.settings, before)
        for path, stamp in now.credentials.items():
            written = self._steps and before and before.credentials.get(path) != stamp
            if written and path not in self.policy.hidden_credentials:
                self._own[path] = stamp
            elif self._own.get(path, stamp) != stamp:
                del self._own[path]
        edited = self._guarding and self._copies != self._stamps_of_copies()
        return now != before or edited or self._made < self._looked - _POLICY_SECONDS

    def _turn(self) -> None:
        jobs_go_on = self._guarding and (bool(self._wishes) or self.sandbox.is_busy())
        self._settle(jobs_go_on=jobs_go_on)
        policy = self._make_policy()
        if (policy.writable, policy.limits) != (self.policy.writable, self.policy.limits):
            raise Unavailable("its writable folders or its limits changed", "")
        self.policy = policy
        if jobs_go_on:
            self._begin_guarding()
        self.sandbox.renew(policy)

    def _begin_guarding(self) -> None:
        if self._guard and not self._guarding:
            self._guard.begin(held.outside_the_overlay(self.policy))
            self._guarding, self._copies = True, self._stamps_of_copies()
            self._wake.set()

    def _settle(self, *, jobs_go_on: bool) -> None:
        if not self._guard or not self._guarding:
            return
        self._guarding = False
        self._guard.settle(report := Report(), jobs_go_on=jobs_go_on)
        for hint in (*hints.of_report(report, self.policy.workspace), *self._to_review(report.to_review)):
            self._notify(hint)

    def _to_review(self, paths: Sequence[str]) -> list[Hint]:
        return [Hint(Obstacle.TO_REVIEW, hints.listed(relative(paths, self.policy.workspace)))] * bool(paths)

    def _stamps_of_copies(self) -> dict[str, Stamp]:
        return protected_files.stamps(each.copy for each in self.policy.config_copies)

    def _tend(self) -> None:
        """Renew a lost protection, settle when all is quiet, and end a sandbox that nobody uses."""
        while not self.cause_of_end:
            self._wake.wait(_SETTLE_SECONDS if self._guarding else _REAP_SECONDS / 60)
            self._wake.clear()
            try:
                if self._cache_limit and not self._steps:
                    self._cache_limit.measure()  # It can take seconds, so no command waits for it.
                with self._lock:
                    self._tend_once()
            except Exception as error:
                if not isinstance(error, SandboxError):
                    logging.getLogger(__name__).exception("A lasting sandbox could not be tended")
                self.close(str(error))
        self.close("")
        self._on_end()

    def _tend_once(self) -> None:
        self._update(look=False)
        in_use = self._steps or not all(each.standby for each in self._wishes)
        idle = 0 if in_use else time.monotonic() - self._used
        if self._wishes and (in_use or not self.sandbox.pause(len(self._wishes))):
            return
        is_full = self._cache_limit and self._cache_limit.is_passed
        if is_full and idle >= _SETTLE_SECONDS and not self.sandbox.is_busy():
            self.close("its caches had grown too large")
        elif idle >= (_SETTLE_SECONDS if self._guarding else _REAP_SECONDS) and not self.sandbox.is_busy():
            if self._guarding:
                self._settle(jobs_go_on=False)
            else:
                self.close("it lay unused for an hour")
