"""`dsh-sandbox doctor`: try the real thing, and print the cure for whatever is missing."""

import json
import os
import tempfile
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass

from . import _skill_path, host, profile, settings
from .confine import check, policy
from .confine.launch import Streams
from .confine.preview import actions
from .confine.preview.store import Store
from .confine.request import Machine, Mode, Request
from .confine.toolkit import NOT_RUN
from .errors import SandboxError
from .output import Capture
from .remote import hosts, session, ssh

_EDIT = "Correct it in config.yaml."


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    ok: bool
    detail: str
    fix: str = ""


def report(*, as_json: bool) -> int:
    done = []
    for result in _checks():
        done.append(result)
        if not as_json:
            print(f"{'ok  ' if result.ok else 'FAIL'}  {result.name}: {result.detail}", flush=True)
            if result.fix:
                print(f"      {result.fix}")
    ok = all(result.ok for result in done)
    if as_json:
        checks = [{key: value for key, value in asdict(result).items() if value != ""} for result in done]
        print(json.dumps({"ok": ok, "checks": checks}))
    return 0 if ok else 1


def _checks() -> Iterator[Check]:
    config: Mapping[str, object] = {}
    try:
        config = profile.load_config()
    except SandboxError as error:
        yield Check("settings", False, *str(error).rsplit("\n", 1))
    else:
        problems = settings.read(config)[1]
        yield from [Check("settings", False, p.message, _EDIT) for p in problems] or [
            Check("settings", True, "valid")
        ]
    machine = Machine.current(profile.hermes_homes())
    yield (sandbox := _sandbox(machine))
    if sandbox.ok:
        yield _previews(machine)
    yield _hermes()
    if _skill_path().is_file():
        yield Check("skill", True, "sandboxed-execution")
    else:
        cure = "From a checkout, run `pip install ./packages/dsh-sandbox` in Hermes' environment."
        yield Check("skill", False, "sandboxed-execution is missing, as in any directory plugin", cure)
    inventory = hosts.read(config)
    for alias, problems in inventory.broken.items():
        yield from (Check(f"host {alias}", False, problem.message, _EDIT) for problem in problems)
    with ThreadPoolExecutor(8) as pool:
        yield from pool.map(_host, inventory.hosts.values())


def _failed(name: str, error: SandboxError) -> Check:
    cause, _, cure = str(error).partition(NOT_RUN)
    return Check(name, False, cause.strip(), cure.strip())


def _sandbox(machine: Machine) -> Check:
    try:
        found = check.check(machine)
    except SandboxError as error:
        return _failed("sandbox", error)
    detail = (
        f"bubblewrap {found.version}, {found.enforcement} enforcement, {len(found.verified)} promises kept"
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
            plan = policy.make_plan(
                Request(": > made", workspace, workspace, Mode.PREVIEW), machine, settings.Settings()
            )
            preview_id, _, made = actions.start(store, "", plan, Streams(len, len))
            with store.open(preview_id) as preview:
                preview.remove()
        except SandboxError as error:
            return _failed("previews", error)
        if [change.path for change in made] != ["made"] or os.listdir(workspace):
            return Check(
                "previews", False, "the overlay lost a change", "Move HERMES_HOME to a local file system."
            )
    return Check("previews", True, "an overlay holds changes back")


def _hermes() -> Check:
    missing = host.missing_parts()
    if missing is None:
        return Check("hermes", True, "not in this environment; the command line works without it")
    if missing:
        cure = "Install a dsh-sandbox that supports this Hermes, or hermes-agent 0.19."
        return Check("hermes", False, f"this Hermes lacks {', '.join(missing)}", cure)
    return Check("hermes", True, "has the guards that the tools rely on")


def _host(remote: hosts.Host) -> Check:
    name, complaints = f"host {remote.alias}", Capture(2000)
    try:
        job = {"do": "run", "command": "true", "cwd": None}
        session.perform(
            remote,
            job,
            remote.connect_timeout + 20,
            sinks={"stdout": len, "stderr": len},
            complaints=complaints,
        )
    except SandboxError as error:
        said = " ".join(complaints.last(400).split())
        return Check(
            name,
            False,
            f"{error.code}: {said}" if said else error.code,
            str(error).removesuffix(ssh.SEE_DOCTOR),
        )
    return Check(name, True, f"{remote.destination} runs commands")
