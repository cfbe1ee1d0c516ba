"""`doctor`: try each part, and say how to fix what is missing."""

from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from typing import Any

from .. import SKILLS
from .._common.doctor import Check, report, settings_check
from .._common.validation import Problem, field_types
from ..errors import LoopguardError
from ..guard.hooks import Guard
from ..host import guardrails, hermes
from ..host.goals import has_goals
from ..host.need import UnmetNeed
from ..loops.checks import Command, local_shell
from ..settings import PLUGIN, Settings, Written, settings_of_a_chat
from ..skillenv.environments import find_environment
from ..skillenv.middleware import open_choices
from .arguments import add_command

_REINSTALL = f"In a checkout of dsh-tools, run: tools/install {PLUGIN}"
_UPDATE = f"Update {PLUGIN}, or use a Hermes that it was tested with."
_LIBRARIES = ("jsonschema", "pathspec", "pydantic", "ruamel.yaml")
_CALLS_TRIED = 8


def add_commands(commands: Any) -> None:
    summary = "test the installation, and say how to fix each fault"
    add_command(commands, "doctor", lambda args: report(_checks(), as_json=args.json), summary)


def _checks() -> Iterator[Check]:
    if missing := [
        name for name in _LIBRARIES if not (find_spec(name.partition(".")[0]) and find_spec(name))
    ]:
        yield Check("libraries", False, f"missing: {', '.join(missing)}", _REINSTALL)
        if {"pydantic", "ruamel.yaml"} & set(missing):  # The other checks need these.
            return
    else:
        yield Check("libraries", True, ", ".join(_LIBRARIES))
    if missing := [name for name, path in SKILLS.items() if not path.is_file()]:
        yield Check("skills", False, f"missing: {', '.join(missing)}", _REINSTALL)
    else:
        yield Check("skills", True, ", ".join(SKILLS))
    yield from hermes.checks(PLUGIN)
    try:
        yield from _features()
    except UnmetNeed as unmet:
        yield Check("features", False, f"not all were tried, since {unmet}", _UPDATE)


def _features() -> Iterator[Check]:
    settings = settings_of_a_chat()
    slips = hermes.config_slips(PLUGIN, field_types(Written))
    yield settings_check([*slips, *(Problem("", message) for message in settings.problems)])
    yield _guard(settings)
    if local_shell(Command("exit 3")).exit_code == 3:
        yield Check("checks", True, "/bin/sh runs them")
    else:
        yield Check("checks", False, "/bin/sh loses exit codes", "Install a POSIX shell there.")
    yield _automatic_shape(settings)
    yield _skill_environments()


def _guard(settings: Settings) -> Check:
    """Try a loop with the user's settings, then count the calls that this Hermes' hooks report."""
    due = (settings.guard.thresholds or (3,))[0]
    call = {"tool_name": "terminal", "args": {"command": "true"}, "session_id": "doctor"}
    guard = Guard(settings=lambda: settings)
    # Results that differ keep Hermes' own guard out of it.
    results = [guard.transform_tool_result(**call, result=f"took {number} s") for number in range(due)]
    if not results[-1] or any(results[:-1]):
        fix = "Take terminal out of the setting `exclude` and of DSH_GUARD_EXCLUDE."
        return Check("guard", False, f"{due} identical terminal calls brought no reminder", fix)
    if hermes.is_installed():
        fired = guardrails.hooks_fired_by(_CALLS_TRIED)
        counts = {_counted(fired), _counted(fired[::-1]), sum(transforms for transforms, _ in fired)}
        if wrong := counts - {_CALLS_TRIED}:
            detail = f"through this Hermes' hooks, {_CALLS_TRIED} calls count as {max(wrong)}"
            return Check("guard", False, detail, _UPDATE)
    return Check("guard", True, f"a reminder came with identical call number {due}")


def _counted(fired: Sequence[tuple[bool, dict[str, Any]]]) -> int:
    guard = Guard()
    for transforms, call in fired:
        (guard.transform_tool_result if transforms else guard.post_tool_call)(**call)
    return guard.calls_in("doctor")


def _automatic_shape(settings: Settings) -> Check:
    if not settings.loops.auto:
        return Check("automatic shape", True, "off; the setting loops.auto turns it on")
    return Check("automatic shape", True, "on" if has_goals() else "on, for loops with checks only")


def _skill_environments() -> Check:
    choices = open_choices()
    problems = list(choices.store.all_records()[1])
    try:
        environments = choices.store.environments()
        detail = f"{len(environments)} defined"
        if choices.starting_name:
            detail += (
                f"; new conversations start in {find_environment(environments, choices.starting_name).name}"
            )
    except LoopguardError as error:
        problems.append(error)
    if problems:
        return Check("skill environments", False, "unusable", " ".join(map(str, problems)))
    return Check("skill environments", True, detail)
