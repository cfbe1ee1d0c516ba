"""What lasts for a whole conversation, even when its sandbox has to be replaced."""

import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from ..confine import hints
from ..confine.backend import Command, Ending
from ..confine.obstacles import Hint, Obstacle
from ..confine.policy import Overlay, Policy
from ..confine.policy.listings import Stamp
from ..confine.policy.paths import relative
from ..confine.run import wait_and_explain
from ..errors import Unavailable
from ..streams import ShouldStop, Sink
from . import held
from .boundary import Boundary
from .confinement import Confinement, Wishes
from .shell import Script, Shell

_MAX_NOTICES = 20
_MAX_KEPT = 64
_CHANGES_THE_CHECKOUT = re.compile(
    r"\b(git|gh)\s++(?!(status|diff|log|show|add|commit|branch|fetch|push|grep|blame|remote|tag|config)\b)"
)


@dataclass(frozen=True, slots=True)
class Finished:
    ending: Ending
    hint: Hint | None
    cwd: str | None = None
    """Where a script that keeps its state ended."""


class Session:
    def __init__(self, conversation: str, boundary: Boundary) -> None:
        self.conversation, self.boundary = conversation, boundary
        self.shell = Shell(boundary.place.start, boundary.place.start)
        self._lock = threading.RLock()
        self._confinement: Confinement | None = None
        self._cause_of_last_end: str | None = None
        self._own_credentials: dict[str, Stamp] = {}
        self._kept: dict[str, Wishes] = {}
        self._notices: dict[Hint, None] = {}
        self._told: set[Hint] = set()
        self._users_branch: str | None = None

    @property
    def is_running(self) -> bool:
        confinement = self._confinement
        return bool(confinement and not confinement.cause_of_end)

    @contextmanager
    def step(self) -> Iterator[Policy]:
        """Around the commands of one tool call: it renews the protections, and then reviews what they did."""
        with ExitStack() as step:
            try:
                step.enter_context((confinement := self._current()).step(self.boundary))
            except Unavailable:
                step.enter_context((confinement := self._current()).step(self.boundary))
            self._tell_once(confinement)
            self._tell_of_a_switch()
            yield confinement.policy

    def run_script(
        self,
        script: Script,
        should_stop: ShouldStop,
        stdout: Sink,
        stderr: Sink,
        *,
        has_consent: bool = False,
        may_start: bool = True,
    ) -> Finished:
        runs_git = script.keeps_state and bool(_CHANGES_THE_CHECKOUT.search(script.text))
        wishes = Wishes(runs_git=runs_git, has_consent=has_consent)
        if not (confinement := self._current() if may_start else self._confinement):
            raise Unavailable("The sandbox has ended, and its jobs with it.", "Start the job again.")
        with confinement.ready(wishes) as policy, self.shell.command(script) as command:
            given = confinement.sandbox.variables_of(command)
            # A hint needs the script's words, and they are not among the arguments.
            described = replace(command, argv=("bash", script.text[:10_000]), cwd=script.cwd)
            process = confinement.sandbox.spawn(command, should_stop)
            ending, hint = wait_and_explain(
                process, policy, self.boundary.settings, described, stdout, stderr
            )
            with self._lock:
                return Finished(ending, hint, self.shell.take_state(script, command, given, stderr))

    def run(self, command: Command, wishes: Wishes, should_stop: ShouldStop) -> Ending:
        """Run a program for another plugin or the user, with its own streams and the shell's variables."""
        with self.step():
            confinement = self._current()
        command = self.shell.with_variables(command)
        with confinement.ready(wishes):
            return confinement.sandbox.spawn(command, should_stop).wait(len, len)

    def log_start(self, command: str) -> None:
        if hold := self._current().hold:
            hold.log_start(command)

    def log(
        self, command: str, exit_code: int | None, contacted: Iterable[str], refused: Iterable[str]
    ) -> None:
        """For the review of held changes. A command that did not run has no exit code."""
        if hold := self._current().hold:
            hold.log(command, exit_code, contacted, refused)

    def overlay(self) -> Overlay:
        if not (hold := self._current().hold):
            raise Unavailable("The setting hold was changed.", "Try again.")
        return hold.overlay

    def release(self, preview_id: str) -> None:
        if (confinement := self._confinement) and confinement.hold and confinement.hold.id == preview_id:
            confinement.release()

    def keep(self, name: str, wishes: Wishes) -> None:
        """From the next command on, grant these to all, in place of those that had this name."""
        with self._lock:
            self._kept.pop(name, None)
            self._kept[name] = wishes
            if len(self._kept) > _MAX_KEPT:
                del self._kept[next(iter(self._kept))]

    def take_notices(self) -> list[Hint]:
        """What the model should know, and has not been told."""
        notices, self._notices = self._notices, {}
        return list(notices)

    def close(self, cause: str) -> None:
        if confinement := self._confinement:
            confinement.close(cause)

    def _current(self) -> Confinement:
        with self._lock:
            self._drop_ended()
            if cause := self._cause_of_last_end:
                self._cause_of_last_end = None
                self._notify(Hint(Obstacle.NEW_SANDBOX, cause))
            if not self._confinement:
                self._confinement = Confinement(
                    self.boundary, self._own_credentials, self._kept, self._notify, self._drop_ended
                )
            return self._confinement

    def _drop_ended(self) -> None:
        """An idle conversation is kept for long, and should not keep a policy with it."""
        with self._lock:
            if (old := self._confinement) and old.cause_of_end:
                old.close("")
                self._confinement, self._cause_of_last_end = None, old.cause_of_end

    def _notify(self, notice: Hint) -> None:
        if len(self._notices) < _MAX_NOTICES:
            self._notices[notice] = None

    def _tell_of_a_switch(self) -> None:
        """The other branch's files show through the overlay, and may look like the agent's own changes."""
        before, now = self._users_branch, held.users_branch(self.boundary)
        self._users_branch = now
        if before and now and now != before:
            self._notify(Hint(Obstacle.USER_SWITCHED, now))

    def _tell_once(self, confinement: Confinement) -> None:
        boundary, policy = self.boundary, confinement.policy
        standing = {
            Obstacle.NO_PROJECT: boundary.why_read_only
            and f"{boundary.place.project}, because {boundary.why_read_only.partition('. ')[0]}",
            Obstacle.HELD: boundary.holds and boundary.place.project,
            Obstacle.CREDENTIALS: hints.listed(relative(policy.hidden_credentials, policy.workspace)),
            Obstacle.PORT_IN_USE: ", ".join(map(str, confinement.sandbox.ports_in_use)),
        }
        for notice in {
            Hint(obstacle, subject) for obstacle, subject in standing.items() if subject
        } - self._told:
            self._told.add(notice)
            self._notify(notice)
