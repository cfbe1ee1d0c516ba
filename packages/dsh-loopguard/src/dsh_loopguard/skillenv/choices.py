"""Which environment a conversation is in: its own choice, an inherited one, or the starting one."""

import time
from contextlib import suppress
from dataclasses import dataclass, replace

from ..errors import LoopguardError
from ..host.database import Lineage
from .environments import Choice, Chooser, Environment, Record, find_environment
from .store import Store

DAY = 86_400
KEPT_AFTER_HERMES_FORGETS = 30 * DAY


@dataclass(frozen=True, slots=True)
class Selection:
    environment: Environment | None = None
    by: Chooser = "user"
    invoked: frozenset[str] = frozenset()
    was_deleted: bool = False


@dataclass(frozen=True, slots=True)
class Choices:
    store: Store
    lineage: Lineage
    starting_name: str = ""

    def selection(self, session_id: str) -> Selection:
        """Raises if the conversation has an environment that can't be read."""
        record = self.store.record(session_id)
        if not record.choices:
            record = self._first_record(session_id)
        choice = record.choice_at()
        if choice is None or choice.environment is None:
            return Selection()
        environments = self.store.environments()
        if choice.pending:
            started_in = self._look_up_start(choice.environment)
            self._settle(session_id, choice, started_in)
            return Selection(started_in, choice.by, record.invoked)
        chosen = next((each for each in environments if each.id == choice.environment), None)
        return Selection(chosen, choice.by, record.invoked, was_deleted=chosen is None)

    def choose(self, session_id: str, environment: Environment | None, by: Chooser) -> None:
        """Call it inside `store.changing()`."""
        record = self.store.record(session_id)
        choice = Choice(time.time(), environment.id if environment else None, by)
        self.store.save_record(session_id, replace(record, choices=(*record.choices, choice)))
        self._reap()

    def note_invoked(self, session_id: str, skills: frozenset[str]) -> None:
        origin = self.lineage.origin(session_id)
        if origin and origin.is_subagent:
            return  # Its "user" is the parent's model, which can't speak for the user.
        with self.store.changing():
            record = self.store.record(session_id)
            self.store.save_record(session_id, replace(record, invoked=record.invoked | skills))

    def users_of(self, environment: Environment) -> list[Choice]:
        """The choice of each conversation that is in it now."""
        latest = (record.choice_at() for record in self.store.all_records()[0].values())
        return [choice for choice in latest if choice and choice.environment == environment.id]

    def _first_record(self, session_id: str) -> Record:
        origin = self.lineage.origin(session_id)
        if origin and origin.parent:
            record = self._inherited(session_id)
        elif self.starting_name and not self.lineage.has_begun(session_id):
            record = Record((Choice(0, self.starting_name, pending=True),))
        else:
            return Record()
        # Keep a copy: the parent can be deleted, and the variable unset. Subagents are too many and brief.
        if record.choices and not (origin and origin.is_subagent):
            with self.store.changing():
                if not self.store.record(session_id).choices:
                    self.store.save_record(session_id, record)
                    self._reap()
        return record

    def _inherited(self, session_id: str) -> Record:
        """What the nearest ancestor had chosen at the moment that this line left it."""
        seen = {session_id}
        while (origin := self.lineage.origin(session_id)) and origin.parent and origin.parent not in seen:
            record = self.store.record(origin.parent)
            if choice := record.choice_at(origin.started_at):
                return Record((replace(choice, at=0),), record.invoked) if choice.environment else Record()
            session_id = origin.parent
            seen.add(session_id)
        return Record()

    def _look_up_start(self, name: str) -> Environment:
        try:
            return find_environment(self.store.environments(), name)
        except LoopguardError as error:
            raise LoopguardError(
                error.code, f"DSH_SKILL_ENV names an environment that is missing. {error}"
            ) from None

    def _settle(self, session_id: str, pending: Choice, environment: Environment) -> None:
        """Store the id in place of the name, so that the choice survives a rename."""
        settled = replace(pending, environment=environment.id, pending=False)
        with self.store.changing():
            record = self.store.record(session_id)
            if pending in record.choices:
                choices = tuple(settled if choice == pending else choice for choice in record.choices)
                self.store.save_record(session_id, replace(record, choices=choices))

    def _reap(self) -> None:
        """Once a day, drop the old records of conversations that Hermes no longer has."""
        stamp, now = self.store.folder / ".reaped", time.time()
        with suppress(FileNotFoundError):
            if now - stamp.stat().st_mtime < DAY:
                return
        stamp.touch()
        if stored := self.lineage.stored_ids():
            for session_id in self.store.all_records()[0].keys() - stored:
                self.store.forget_if_older(session_id, now - KEPT_AFTER_HERMES_FORGETS)
