"""Try the real thing, and name the cure for whatever is missing."""

import importlib.util
import json
import os
import shlex
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from . import SKILL, host
from .answers import Inventory, Places
from .caller import Caller
from .catalog.providers import load_catalog
from .errors import LspError
from .navigator import navigate
from .query import Query
from .settings import WHERE
from .wire.pool import Pool

_PIP = f"{shlex.quote(sys.executable)} -m pip install"


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    ok: bool
    detail: str
    fix: str = ""


def report(caller: Caller, *, as_json: bool) -> int:
    checks = list(_checks(caller))
    ok = all(check.ok for check in checks)
    if as_json:
        listed = [{key: value for key, value in asdict(check).items() if value != ""} for check in checks]
        print(json.dumps({"ok": ok, "checks": listed}, ensure_ascii=False))
    else:
        for check in checks:
            print(f"{'ok  ' if check.ok else 'FAIL'} {check.name}: {check.detail}")
            if check.fix:
                print(f"     fix: {check.fix}")
    return 0 if ok else 1


def _checks(caller: Caller) -> Iterator[Check]:
    yield _hermes(caller)
    problems = " ".join(problem.message for problem in caller.settings.problems)
    yield _check("settings", problems, "valid", f"Correct {WHERE} in Hermes' config.yaml.")
    missing = (
        ""
        if importlib.util.find_spec("pathspec")
        else "pathspec is missing, so ignored files are searched too"
    )
    yield _check("ignore files", missing, "honoured", f"{_PIP} pathspec")
    missing = "" if SKILL.is_file() else "lsp-code-navigation is not in this copy of the plugin"
    yield _check(
        "skill", missing, "lsp-code-navigation", f"In a checkout of dsh-tools: {_PIP} ./packages/dsh-lsp"
    )
    try:
        catalog = load_catalog(caller.hermes_home)
    except LspError as error:
        yield Check("providers", False, str(error), "Correct that line.")
        return
    yield Check("providers", True, f"{len(catalog.custom) + len(catalog.disabled)} entries in {catalog.path}")
    yield _real_query(caller)
    inventory = navigate(Query("servers"), caller).body
    servers = inventory.servers if isinstance(inventory, Inventory) else ()
    installed = [each.name for each in servers if each.state == "installed"]
    yield Check("servers", True, f"{', '.join(installed) or 'none'} (`dsh-lsp servers` lists the rest)")
    for server in catalog.custom:
        if server.name not in installed:
            yield Check(server.name, False, "named in providers.json, but not found", server.install)


def _check(name: str, problem: str, otherwise: str, fix: str) -> Check:
    return Check(name, False, problem, fix) if problem else Check(name, True, otherwise)


def _hermes(caller: Caller) -> Check:
    if not importlib.util.find_spec("hermes_cli"):
        return Check("hermes", True, "not installed here, so only the command line works")
    try:
        host.read_refusal(host.hermes_home(), caller.cwd)
        host.write_refusal(caller.cwd, "default")
        host.current_directory("default")
        host.child_environment()
        host.interrupted()
        host.redact("text")
        plugins = host.config().get("plugins") or {}
    except ImportError as error:
        return Check(
            "hermes",
            False,
            f"its file rules cannot be loaded: {error}",
            "Update dsh-lsp to suit this Hermes.",
        )
    if "dsh-lsp" in (plugins.get("enabled") or ()):
        return Check("hermes", True, "the plugin is enabled")
    return Check("hermes", True, "the plugin is not enabled", "hermes plugins enable dsh-lsp")


def _real_query(caller: Caller) -> Check:
    pool = Pool()
    with tempfile.TemporaryDirectory(prefix="dsh-lsp-doctor-") as folder:
        files = {"pyproject.toml": "", "lib.py": "def probe(): ...\n", "app.py": "import lib\nlib.probe()\n"}
        for name, text in files.items():
            Path(folder, name).write_text(text)
        try:
            query = Query("references", file="lib.py", symbol="probe")
            body = navigate(query, replace(caller, cwd=os.path.realpath(folder)), pool).body
            server = pool.running()[0][0]
        except LspError as error:
            return Check("python", False, str(error), f"{_PIP} ty")
        finally:
            pool.close()
    found = [os.path.basename(place.spot.path) for place in body.found] if isinstance(body, Places) else []
    problem = "" if found == ["app.py"] else f"{server} missed a reference in another file"
    return _check("python", problem, f"{server} found a reference in another file", f"{_PIP} --upgrade ty")
