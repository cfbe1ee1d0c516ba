"""Try the real thing, and name the command that fixes whatever is missing."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from .. import SKILL
from .._common.doctor import Check, settings_check
from ..actions.query import Query
from ..answers import Inventory, Places
from ..caller import Caller
from ..catalog.providers import load_catalog
from ..client.lifecycle.pool import Pool
from ..confined.link import Workers
from ..errors import LspError
from ..host import access, hermes, rules, sandbox
from ..host.need import UnmetNeed
from ..navigator import navigate
from ..settings import PLUGIN, WHERE

_INSTALL = "Run tools/install in a checkout of dsh-tools"
_LIBRARIES = {
    "ignore files": ("pathspec", "honoured", "ignored files are searched too"),
    "encodings": ("chardet", "detected", "only UTF-8 files can be read"),
}


def checks() -> Iterator[Check]:
    try:
        yield from hermes.checks(PLUGIN)
        caller = rules.person_caller()
        chosen = caller.settings
        yield from access.checks(
            "file", platforms=chosen.platforms, allow_host=chosen.allow_host, where=WHERE
        )
    except UnmetNeed:
        return  # The first check has named it, and without the profile nothing more can be tried.
    yield settings_check(caller.settings.problems)
    for name, (library, fine, loss) in _LIBRARIES.items():
        problem = "" if find_spec(library) else f"{library} is missing, so {loss}"
        yield _check(name, problem, fine, f"{_INSTALL}, which adds {library}.")
    problem = "" if SKILL.is_file() else "lsp-code-navigation is not in this copy of the plugin"
    yield _check("skill", problem, "lsp-code-navigation", f"{_INSTALL}.")
    try:
        catalog = load_catalog(caller.hermes_home)
    except LspError as error:
        yield Check("providers", False, str(error), "Correct that line.")
        return
    yield Check("providers", True, f"{len(catalog.custom) + len(catalog.disabled)} entries in {catalog.path}")
    yield _real_query(caller)
    if access.configured_backend() == access.CONFINED_BACKEND:
        yield _confined_query(caller)
    else:
        yield Check("sandbox", True, "not used, so language servers run a project's code unconfined")
    inventory = navigate(Query("servers"), caller).body
    servers = inventory.servers if isinstance(inventory, Inventory) else ()
    installed = [each.name for each in servers if each.state == "installed"]
    yield Check("servers", True, f"{', '.join(installed) or 'none'} (`dsh-lsp servers` lists the rest)")
    for server in catalog.custom:
        if server.name not in installed:
            yield Check(server.name, False, "named in providers.json, but not found", server.install)


def _check(name: str, problem: str, otherwise: str, fix: str) -> Check:
    return Check(name, False, problem, fix) if problem else Check(name, True, otherwise)


@contextmanager
def _sample_project() -> Iterator[str]:
    with tempfile.TemporaryDirectory(prefix="dsh-lsp-doctor-") as folder:
        files = {"pyproject.toml": "", "lib.py": "def probe(): ...\n", "app.py": "import lib\nlib.probe()\n"}
        for name, text in files.items():
            Path(folder, name).write_text(text)
        yield os.path.realpath(folder)


def _confined_query(caller: Caller) -> Check:
    arguments, fix = {"action": "references", "file": "lib.py", "symbol": "probe"}, "dsh-sandbox doctor"
    with _sample_project() as folder, closing(Workers()) as workers:
        try:
            entry = sandbox.entry_for_a_trial()
            result = json.loads(workers.ask(entry, arguments, replace(caller, cwd=folder), str, [folder]))
        except LspError as error:
            return Check("sandbox", False, f"the agent's queries are refused. {error}", fix)
    problem = "" if result["total"] == 1 else "a server in the sandbox missed a reference"
    return _check("sandbox", problem, "the agent's queries run in its sandbox; this command's do not", fix)


def _real_query(caller: Caller) -> Check:
    pool, fix = Pool(), f"{_INSTALL}, or: pip install --upgrade ty"
    with _sample_project() as folder:
        try:
            query = Query("references", file="lib.py", symbol="probe")
            body = navigate(query, replace(caller, cwd=folder), pool).body
            server = pool.running()[0][0]
        except LspError as error:
            return Check("python", False, str(error), fix)
        finally:
            pool.close()
    found = [os.path.basename(place.spot.path) for place in body.found] if isinstance(body, Places) else []
    problem = "" if found == ["app.py"] else f"{server} missed a reference in another file"
    return _check("python", problem, f"{server} found a reference in another file", fix)
