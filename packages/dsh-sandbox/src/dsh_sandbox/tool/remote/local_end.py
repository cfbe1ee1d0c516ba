"""The end of a copy that is on Hermes' machine: the host itself, or the conversation's sandbox."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import IO, Any

from ...confine.backend import Command
from ...confine.hints import listed
from ...confine.policy import Intent, Policy, hiding, project_of, repositories
from ...confine.policy.paths import within, within_any
from ...confine.policy.patterns import expand
from ...confine.request import Machine, Mode, Scope
from ...errors import SandboxError
from ...host import access, commands, provider, session, writes
from ...remote.program import program_for
from ...remote.session import Replies
from ...terminal.confinement import Wishes
from ...terminal.session import Session
from .. import enforce, lasting
from ..calls import Call, Result
from . import permissions

_SECONDS = 600
_MAX_ANSWER_BYTES = 32 << 20
_SPOOL_INSIDE = 61
_STANDS_IN = (Intent.HIDE, Intent.DENY, Intent.FILE, Intent.EMPTY)
_SANDBOXES_OWN = (Intent.PRIVATE, Intent.CACHE, Intent.WARM_CACHE)


class OnTheHost:
    """Hermes' file rules hold, and what the sandbox would hide is not sent."""

    def __init__(self, call: Call) -> None:
        self.call, self.here = call, session.current_directory(call.task_id)
        self._has_consent = False

    def notes(self) -> Result:
        """What the model should know, once the copy is over."""
        return {}

    def withholder(self) -> Callable[[str], str | None]:
        """A function that says why a resolved path may not be sent."""
        hides = self._hider()

        def why(path: str) -> str | None:
            permissions.refuse_if_stopped(self.call)
            if commands.is_unreadable(path):
                return "Hermes does not let the agent read it"
            return "the sandbox hides it" if hides(path) else None

        return why

    def _hider(self) -> Callable[[str], bool]:
        machine, chosen = Machine.current(session.homes()), self.call.settings
        project = project_of(os.path.realpath(self.here), machine)
        chosen = replace(chosen, hide=expand(chosen.hide, [project]), expose=expand(chosen.expose, [project]))
        files = hiding.base_rules(Scope(project, Mode.READ_ONLY), machine, chosen, (), None)
        if not any(within(home, project) for home in machine.homes) and not files.hides(project):
            files.show(project)

        def hides(path: str) -> bool:
            is_private = (
                path not in machine.homes and within_any(path, machine.homes) and not files.shows(path)
            )
            return is_private or files.hides(path) or files.rule(path).intent is Intent.DENY

        return hides

    def admit_writes(self, paths: Sequence[str], advice: str) -> None:
        if self.call.settings.hold and not provider.can_hold(self.call.task_id):
            self.call.refuse_if(enforce.CANNOT_HOLD)
        guarded = []
        for path in permissions.until_stopped(self.call, paths):
            self.call.refuse_if(writes.prohibition(path, self.call.task_id))
            guarded += [path] * writes.needs_consent(path, self.call.task_id)
        permissions.ask(self.call, guarded, advice)
        self._has_consent = bool(guarded)

    def unpack(self, job: Mapping[str, Any], spool: IO[bytes], paths: Sequence[str]) -> Result:
        writes.checkpoint([job["path"]], "before a remote copy")
        answer = self.perform(job, spool)
        writes.record(paths, self.call.task_id, self.call.session_id)
        return answer

    def perform(self, job: Mapping[str, object], spool: IO[bytes] | None = None) -> dict[str, Any]:
        """It is not interrupted, since a copy that is being moved into place must get there."""
        mark = os.urandom(12).hex()
        python = (
            os.path.realpath(sys.executable),
            "-I",
            "-S",
            "-c",
            program_for(str(job["do"])).decode(),
            mark,
        )
        replies = Replies(mark, {})
        with tempfile.TemporaryFile() as said:
            self._run(python, {**job, "workdir": self.here, "roots": ["/"], "seconds": _SECONDS}, spool, said)
            said.seek(0)
            replies.write(text := said.read(_MAX_ANSWER_BYTES))
        if replies.answer is None:
            message = f"The copy failed on this machine: {text[-500:].decode(errors='replace')}"
            raise SandboxError("REMOTE_ERROR", message)
        if "error" in replies.answer:
            raise SandboxError(replies.answer["code"], f"On this machine: {replies.answer['error']:.2000}")
        return replies.answer

    def _run(
        self, argv: tuple[str, ...], job: dict[str, object], spool: IO[bytes] | None, said: IO[bytes]
    ) -> None:
        passed = [spool.fileno()] if spool else []
        line = json.dumps(job | {"descriptor": next(iter(passed), None)}) + "\n"
        subprocess.run(
            argv, input=line.encode(), stdout=said, stderr=said, pass_fds=passed, start_new_session=True
        )


class InTheSandbox(OnTheHost):
    """It sees and changes only what a confined command would, so held changes are sent, and new ones held."""

    def __init__(self, call: Call, conversation: Session, policy: Policy) -> None:
        super().__init__(call)
        self._conversation, self._files = conversation, policy.files
        self._credentials = frozenset(policy.hidden_credentials)
        self._guarded = policy.guarded
        self._is_lost_to_the_user = False

    def notes(self) -> Result:
        notes = [lasting.hint_text(self._conversation, (), ())]
        if self._is_lost_to_the_user:
            notes.append("That folder is the sandbox's own, and the user will not find the copy there.")
        return {"hint": hint} if (hint := " ".join(filter(None, notes))) else {}

    def _hider(self) -> Callable[[str], bool]:
        return lambda path: (
            path in self._credentials
            or self._files.rule(path).intent in _STANDS_IN
            or self._files.hides(path)
        )

    def admit_writes(self, paths: Sequence[str], advice: str) -> None:
        if closed := sorted({self._closed_part(path) for path in paths if not self._is_open(path)}):
            workspace = self._conversation.boundary.workspace
            is_inside = all(within(path, workspace) for path in closed)
            fix = "Use exclude" if is_inside else f"Name a place in {workspace}"
            self.call.refuse_if(
                f"Nothing was copied, because the sandbox does not let {listed(closed)} be written. {fix}."
            )
        super().admit_writes(paths, advice)

    def _is_open(self, path: str) -> bool:
        files = self._files
        return files.can_write(path) or files.rule(path).intent in _SANDBOXES_OWN or path in self._guarded

    def _closed_part(self, path: str) -> str:
        """In the workspace, the whole folder that is closed, so that one pattern can exclude it."""
        workspace, folder = self._conversation.boundary.workspace, os.path.dirname(path)
        is_closed = path != workspace and within(folder, workspace) and not self._is_open(folder)
        return self._closed_part(folder) if is_closed else path

    def unpack(self, job: Mapping[str, Any], spool: IO[bytes], paths: Sequence[str]) -> Result:
        conversation, words = self._conversation, f"remote_copy {job['path']}"
        conversation.log_start(words)
        exit_code = 1
        try:
            answer = (
                self.perform(job, spool) if conversation.boundary.holds else super().unpack(job, spool, paths)
            )
            exit_code = 0
        finally:
            conversation.log(words, exit_code, (), ())
        self._is_lost_to_the_user = self._files.rule(job["path"]).intent in _SANDBOXES_OWN
        return answer

    def _run(
        self, argv: tuple[str, ...], job: dict[str, object], spool: IO[bytes] | None, said: IO[bytes]
    ) -> None:
        descriptors = {1: said.fileno(), 2: said.fileno()} | (
            {_SPOOL_INSIDE: spool.fileno()} if spool else {}
        )
        # In here, git's configuration is a link to a copy.
        line = json.dumps(job | {"descriptor": _SPOOL_INSIDE, "stand_ins": repositories.COPIES}) + "\n"
        command = Command(argv, "/", stdin=line, descriptors=descriptors)
        self._conversation.run(command, Wishes(has_consent=self._has_consent), lambda: None)


@contextmanager
def local_end(call: Call) -> Iterator[OnTheHost]:
    chosen = call.settings
    if not (access.is_confined(call.task_id) or chosen.enforce or chosen.enforce_files):
        yield OnTheHost(call)
        return
    conversation = lasting.session_of(call.session_id, call.task_id, chosen)
    with conversation.step() as policy:
        yield InTheSandbox(call, conversation, policy)
