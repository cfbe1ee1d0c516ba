"""What each `hev` command does, for a slash command, a shell and the agent alike."""

import secrets
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ..errors import LoopguardError
from ..host import catalog
from ..host.skills import Skill
from .choices import Choices, Selection
from .environments import (
    Chooser,
    Environment,
    Policy,
    checked_name,
    did_you_mean,
    find_environment,
    find_skills,
    folded,
    skills_called,
    spellings,
)

CHARACTERS_PER_TOKEN = 4


@dataclass(frozen=True, slots=True)
class Outcome:
    text: str
    data: dict[str, object]


@dataclass(frozen=True, slots=True)
class Commands:
    choices: Choices
    installed: Callable[[], Sequence[Skill]]
    full_catalog: Callable[[], str]
    session_id: str | None
    by: Chooser = "user"
    bounds: Environment | None = None
    """For the agent: the environment that the user put it in. It can't leave it or see past it."""

    def create(self, name: str) -> Outcome:
        with self.choices.store.changing():
            environments = self.choices.store.environments()
            new = Environment(f"env-{secrets.token_hex(4)}", checked_name(name, environments))
            self._protect(new, "create")
            self.choices.store.save_environments([*environments, new])
        add = shlex.join(["/hev", "skill", "add", "SKILL", new.name])
        return Outcome(f"Created {new.name} ({new.id}). Fill it with: {add}", _named(new))

    def rename(self, reference: str, name: str) -> Outcome:
        with self.choices.store.changing():
            environments = self.choices.store.environments()
            old = find_environment(environments, reference)
            new = replace(old, name=checked_name(name, (each for each in environments if each != old)))
            self._protect(old, "rename")
            self._protect(new, "take the name of")
            self.choices.store.save_environments([new if each == old else each for each in environments])
        return Outcome(f"Renamed {old.name} to {new.name} ({new.id}).", _named(new))

    def delete(self, reference: str) -> Outcome:
        with self.choices.store.changing():
            environments = self.choices.store.environments()
            gone = find_environment(environments, reference)
            self._protect(gone, "delete")
            returned = len(self.choices.users_of(gone))
            self.choices.store.save_environments([each for each in environments if each != gone])
        note = f" {_count(returned, 'conversation')} returned to the full catalog." if returned else ""
        return Outcome(f"Deleted {gone.name}.{note}", _named(gone) | {"conversations_returned": returned})

    def list_environments(self) -> Outcome:
        environments = sorted(self.choices.store.environments(), key=lambda each: folded(each.name))
        current = self._readable_selection().environment
        lines = [
            f"{each.name} ({each.id}): {_count(len(each.shown), 'skill')}"
            + (", in use here" if each == current else "")
            for each in environments
        ]
        rows = [
            _named(each) | {"skills": len(each.shown), "current": each == current} for each in environments
        ]
        return Outcome(
            "\n".join(lines) or "No environments. Make one: /hev env create NAME", {"environments": rows}
        )

    def use(self, reference: str) -> Outcome:
        session_id = self._switchable_session()
        with self.choices.store.changing():
            environment = find_environment(self.choices.store.environments(), reference)
            self.choices.choose(session_id, environment, self.by)
        shown = _count(len(environment.shown), "skill")
        return Outcome(f"This conversation now uses {environment.name} ({shown}).", _named(environment))

    def quit(self) -> Outcome:
        session_id = self._switchable_session()
        with self.choices.store.changing():
            self.choices.choose(session_id, None, self.by)
        return Outcome("This conversation now sees the full catalog.", {"environment": None})

    def status(self) -> Outcome:
        selection = self.choices.selection(self._session())
        environment = selection.environment
        if environment is None:
            why = "Its environment was deleted." if selection.was_deleted else "Pick one: /hev env use NAME"
            return Outcome(f"This conversation sees the full catalog. {why}", {"environment": None})
        full = self.full_catalog()
        listed = catalog.listed_names(full)
        shown, hidden = len(listed & environment.offered), len(listed - environment.offered)
        tokens = max(0, len(full) - len(catalog.narrowed(full, environment.offered))) // CHARACTERS_PER_TOKEN
        return Outcome(
            f"This conversation uses {environment.name} ({environment.id}), chosen by the {selection.by}. "
            f"It offers {shown} of {_count(len(listed), 'skill')}, "
            f"saving {_count(hidden, 'skill')} and about {tokens:,} tokens on each request.",
            _named(environment)
            | {
                "chosen_by": selection.by,
                "skills_shown": shown,
                "skills_saved": hidden,
                "tokens_saved": tokens,
            },
        )

    def add(self, skill: str, references: Sequence[str], policy: Policy) -> Outcome:
        found = find_skills(self._skills_in_sight(), skill)

        def added(environment: Environment) -> Environment:
            if policy == "auto" and not environment.shown.issuperset(found):
                self._protect(environment, "add a skill to")
            return replace(environment, skills={**environment.skills, **dict.fromkeys(found, policy)})

        names = self._change_each(references, added)
        name = found[0] if len(found) == 1 else skill
        data: dict[str, object] = {"skill": name, "policy": policy, "environments": names}
        if len(found) == 1:
            return Outcome(f"Added {name} ({policy}) to {', '.join(names)}.", data)
        text = f"Added {len(found):,} skills ({policy}) to {', '.join(names)}: {', '.join(found)}."
        return Outcome(text, data | {"skills": found})

    def remove(self, skill: str, references: Sequence[str]) -> Outcome:
        def removed(environment: Environment) -> Environment:
            recorded = self._recorded_in_sight(environment)
            # By its recorded name first: an uninstalled skill must be removable too.
            name = skill if skill in recorded else next(iter(skills_called(self.installed(), skill)), skill)
            if name not in recorded:
                fix = did_you_mean(skill, recorded) or "`/hev skill list` shows what is."
                raise LoopguardError("HEV_UNKNOWN_SKILL", f"{skill!r} is not in {environment.name}. {fix}")
            return replace(environment, skills={k: v for k, v in environment.skills.items() if k != name})

        names = self._change_each(references, removed)
        return Outcome(f"Removed {skill} from {', '.join(names)}.", {"skill": skill, "environments": names})

    def list_skills(self, reference: str | None) -> Outcome:
        if reference is not None:
            environment = find_environment(self.choices.store.environments(), reference)
        elif self.session_id and (current := self.choices.selection(self.session_id).environment):
            environment = current
        else:
            raise LoopguardError("HEV_BAD_ARGS", "No environment is in use here. Name one, or add --global.")
        found = {skill.name for skill in self.installed()}
        installed = {name for name in environment.skills if spellings(name) & found}
        names = sorted(self._recorded_in_sight(environment))
        lines = [
            f"{n}: {environment.skills[n]}" + ("" if n in installed else " (not installed)") for n in names
        ]
        rows = [{"name": n, "policy": environment.skills[n], "installed": n in installed} for n in names]
        return Outcome(
            "\n".join(lines) or f"{environment.name} has no skills.", _named(environment) | {"skills": rows}
        )

    def list_installed(self) -> Outcome:
        environments = self.choices.store.environments()
        shown_in = {
            name: [each.name for each in environments if name in each.shown]
            for name in sorted({skill.name for skill in self._skills_in_sight()})
        }
        lines = [f"{name} (in {', '.join(names)})" if names else name for name, names in shown_in.items()]
        rows = [{"name": name, "environments": names} for name, names in shown_in.items()]
        return Outcome("\n".join(lines) or "No skills are installed.", {"skills": rows})

    def _change_each(
        self, references: Sequence[str], change: Callable[[Environment], Environment]
    ) -> list[str]:
        """One write changes them all, so a refusal leaves every one as it was."""
        with self.choices.store.changing():
            environments = self.choices.store.environments()
            targets = [find_environment(environments, reference) for reference in references]
            changed = {target.id: change(target) for target in targets}
            self.choices.store.save_environments([changed.get(each.id, each) for each in environments])
        return [each.name for each in changed.values()]

    def _session(self) -> str:
        if not self.session_id:
            raise LoopguardError(
                "HEV_NO_CONVERSATION",
                "This command needs a conversation, and none can be identified here. Type it as /hev in "
                "Hermes' CLI, TUI or a gateway chat, or start Hermes with DSH_SKILL_ENV=NAME.",
            )
        return self.session_id

    def _switchable_session(self) -> str:
        if self.bounds:
            raise _users_own(self.bounds, "leave")
        return self._session()

    def _readable_selection(self) -> Selection:
        """For listings, which the user needs most when the conversation's own choice is broken."""
        try:
            return self.choices.selection(self.session_id) if self.session_id else Selection()
        except LoopguardError:
            return Selection()

    def _skills_in_sight(self) -> Sequence[Skill]:
        return [skill for skill in self.installed() if not self.bounds or skill.name in self.bounds.offered]

    def _recorded_in_sight(self, environment: Environment) -> list[str]:
        return [name for name in environment.skills if not self.bounds or name in self.bounds.shown]

    def _protect(self, environment: Environment, verb: str) -> None:
        """Keep the agent from undoing a user's choice, made in this conversation or in any other."""
        if self.by == "agent" and (
            (self.bounds and self.bounds.id == environment.id)
            or folded(self.choices.starting_name) in (environment.id, folded(environment.name))
            or any(choice.by == "user" for choice in self.choices.users_of(environment))
        ):
            raise _users_own(environment, verb)


def _users_own(environment: Environment, verb: str) -> LoopguardError:
    return LoopguardError(
        "HEV_DENIED",
        f"The user chose {environment.name!r}, so only the user can {verb} it. Ask them to use /hev.",
    )


def _named(environment: Environment) -> dict[str, object]:
    return {"environment": environment.name, "id": environment.id}


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
