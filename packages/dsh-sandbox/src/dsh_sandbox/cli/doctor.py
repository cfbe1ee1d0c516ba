"""`dsh-sandbox doctor`: try the real thing, and print the fix for whatever is missing."""

import os
import tempfile
from argparse import Namespace
from collections.abc import Iterator

from .. import settings
from .._common import doctor
from .._common.doctor import Check
from ..confine import check
from ..confine.backend import Streams
from ..confine.policy import make_plan
from ..confine.preview import actions
from ..confine.preview.store import Store
from ..confine.request import Machine, Mode, Request
from ..errors import ConnectionFailed, SandboxError, Unavailable
from ..host import access, hermes, needs, session
from ..host.need import UnmetNeed
from ..output import Capture
from ..remote import hosts
from ..remote.session import perform
from ..terminal import trial
from ..tool.schemas import SKILL


def report(args: Namespace) -> int:
    return doctor.report(_checks(), as_json=args.json)


def _checks() -> Iterator[Check]:
    try:
        config, machine = hermes.config(), Machine.current(session.homes())
        slips = hermes.config_slips(settings.PLUGIN, settings.NAMES, [hosts.SECTION])
    except UnmetNeed as error:
        yield Check(
            "hermes", False, str(error), "Update dsh-sandbox, or use a Hermes that it was tested with."
        )
        return
    chosen, problems = settings.read(config, slips)
    yield doctor.settings_check(problems)
    yield (sandbox := _sandbox(machine))
    if sandbox.ok:
        yield _previews(machine)
        yield (terminal := _terminal(machine, chosen))
        if chosen.hold:
            yield _hold(machine, chosen, terminal)
    yield from hermes.checks(settings.PLUGIN)
    yield from access.checks(
        "terminal", platforms=chosen.platforms, allow_host=chosen.allow_host, where=settings.WHERE
    )
    if SKILL.is_file():
        yield Check("skill", True, SKILL.parent.name)
    else:
        yield Check(
            "skill", False, f"{SKILL.parent.name} is missing", "From a checkout, run `tools/install`."
        )
    inventory = hosts.read(config)
    for alias, problems in inventory.broken.items():
        yield from (
            Check(f"host {alias}", False, each.message, "Correct it in config.yaml.") for each in problems
        )
    if inventory.hosts:
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(8) as pool:
            yield from pool.map(_host, inventory.hosts.values())


def _failed(name: str, error: SandboxError) -> Check:
    if isinstance(error, Unavailable):
        return Check(name, False, error.cause, error.fix)
    return Check(name, False, str(error))


def _sandbox(machine: Machine) -> Check:
    try:
        found = check.check(machine)
    except SandboxError as error:
        return _failed("sandbox", error)
    detail = (
        f"bubblewrap {found.version}, {found.enforcement} enforcement, {len(found.verified)} checks passed"
    )
    return Check("sandbox", True, detail + "".join(f"; without {gap}" for gap in found.missing))


def _previews(machine: Machine) -> Check:
    # The layers go where real previews would, since not every file system can hold them.
    home = machine.hermes_homes[0]
    with (
        tempfile.TemporaryDirectory(
            prefix="dsh-doctor-", dir=home if os.access(home, os.W_OK) else None
        ) as layers,
        tempfile.TemporaryDirectory(prefix="dsh-doctor-", dir="/tmp") as folder,
    ):
        workspace, store = os.path.realpath(folder), Store(layers, ttl_hours=1)
        try:
            plan = make_plan(
                Request(": > made", workspace, workspace, Mode.PREVIEW), machine, settings.Settings()
            )
            preview_id, _, made = actions.start(store, "", plan, Streams(len, len))
            with store.open(preview_id) as preview:
                preview.remove()
        except SandboxError as error:
            return _failed("previews", error)
        if [change.path for change in made.changes] != ["made"] or os.listdir(workspace):
            return Check(
                "previews", False, "the overlay lost a change", "Move HERMES_HOME to a local file system."
            )
    return Check("previews", True, "an overlay holds changes back")


def _terminal(machine: Machine, chosen: settings.Settings) -> Check:
    wanted = access.configured_backend() == access.CONFINED_BACKEND
    possible = hermes.is_installed() and bool(needs.providers().find())
    if wanted and not possible and hermes.is_installed():
        cause = "terminal.backend is sandbox, but this Hermes takes no terminal back end from a plugin"
        return Check(
            "terminal", False, cause, "Update Hermes, or run `hermes config set terminal.backend local`."
        )
    if not wanted:
        return _unconfined(chosen, has_switch=possible)
    try:
        trial.try_a_session(machine)
    except SandboxError as error:
        return _failed("terminal", error)
    return Check(
        "terminal", True, "confined; a job outlasts its command, and a replaced file is hidden again"
    )


def _unconfined(chosen: settings.Settings, *, has_switch: bool) -> Check:
    detail = "not confined" + (", but blocked by enforce" if chosen.enforce else "; only the sandbox tool is")
    unset = [name for name in ("enforce", "enforce_files") if not getattr(chosen, name)]
    changes = (
        ["terminal.backend sandbox"] if has_switch else [f"{settings.WHERE}.{name} true" for name in unset]
    )
    return Check("terminal", True, detail, " && ".join(f"hermes config set {each}" for each in changes))


def _hold(machine: Machine, chosen: settings.Settings, terminal: Check) -> Check:
    if not terminal.ok or access.configured_backend() != access.CONFINED_BACKEND:
        fix = (
            "hermes config set terminal.backend sandbox"
            if needs.providers().find()
            else "Update Hermes, or turn hold off."
        )
        return Check(
            "hold", False, "only the confined terminal can hold changes, so every write is refused", fix
        )
    try:
        trial.try_holding(machine)
    except SandboxError as error:
        return _failed("hold", error)
    asks = "; Hermes still asks about dangerous commands, since allowed_domains or writable is set"
    return Check("hold", True, "changes are held" + asks * bool(chosen.allowed_domains or chosen.writable))


def _host(remote: hosts.Host) -> Check:
    name, complaints = f"host {remote.alias}", Capture(2000)
    try:
        job = {"do": "run", "command": "true", "cwd": None}
        perform(
            remote,
            job,
            remote.connect_timeout + 20,
            sinks={"stdout": len, "stderr": len},
            complaints=complaints,
        )
    except SandboxError as error:
        said = " ".join(complaints.last(400).split())
        fix = error.explanation if isinstance(error, ConnectionFailed) else str(error)
        return Check(name, False, f"{error.code}: {said}" if said else error.code, fix)
    return Check(name, True, f"{remote.destination} runs commands")
