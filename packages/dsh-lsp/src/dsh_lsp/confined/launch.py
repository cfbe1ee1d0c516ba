"""The words that start a worker, with all that it must be shown: Python, this package and the servers."""

import hashlib
import os
import shutil
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ..caller import Caller
from ..catalog.binaries import find_programs
from ..catalog.providers import load_catalog
from ..catalog.python_setup import our_prefixes
from ..editing.journal import KEPT_DAYS
from ..project.listing.stamps import Stamp, stamp
from ..project.workspace import Workspace

_PACKAGE = Path(__file__).resolve().parents[1]
# By the folder's own name, which is `dsh-lsp` in a directory plugin.
_START = (
    "import sys, importlib; sys.path[:0] = sys.argv[2:]; "
    "importlib.import_module(sys.argv[1] + '.confined.worker').main()"
)
_PARTS_OF_A_PYTHON = ("bin", "lib", "lib64", "pyvenv.cfg")
_RUNTIMES = ("node", "java")
_MAX_LINKS = 8


@dataclass(frozen=True, slots=True)
class Launch:
    """A worker is replaced when this changes."""

    words: tuple[str, ...]
    providers: Stamp | None
    """A mount goes on showing a file that an editor has replaced."""


def plan(entry: Sequence[str], caller: Caller, shown: Sequence[str]) -> Launch:
    catalog = load_catalog(caller.hermes_home)
    # What lies in a project is in sight already, and may be a link that the agent made.
    installed = replace(caller, settings=replace(caller.settings, project_binaries=False))
    nowhere = Workspace(os.devnull, os.devnull)
    programs = [path for server in catalog.servers for path in find_programs(server, nowhere, installed)]
    helpers = dict.fromkeys([*_RUNTIMES, *(server.linter for server in catalog.servers if server.linter)])
    programs += filter(None, (shutil.which(name, path=caller.env.get("PATH")) for name in helpers))
    libraries = [each for each in sys.path if each.endswith(("/site-packages", "/dist-packages"))]
    paths = [*_python(), *libraries, str(_PACKAGE), catalog.path, f"{caller.hermes_home}/lsp", *shown]
    words = (
        *entry,
        "--standby",
        "--cwd=/",
        f"--write={caller.journal_home}",
        *(f"--show={path}" for path in dict.fromkeys(paths) if os.path.exists(path)),
        *(f"--show-program={path}" for path in dict.fromkeys(programs) if os.path.isabs(path)),
        *("--", sys.executable, "-I", "-c", _START, _PACKAGE.name, *libraries, str(_PACKAGE.parent)),
    )
    return Launch(words, stamp(catalog.path))


def _python() -> Iterator[str]:
    """Not whole prefixes, nor the rest of `sys.path`: Hermes' checkout may hold its keys."""
    prefixes, program = [*our_prefixes(), sys.base_prefix], sys.executable
    for _ in range(_MAX_LINKS):
        prefixes.append(os.path.dirname(os.path.dirname(program)))
        if os.path.islink(program):
            program = os.path.normpath(os.path.join(os.path.dirname(program), os.readlink(program)))
    return (os.path.join(prefix, part) for prefix in dict.fromkeys(prefixes) for part in _PARTS_OF_A_PYTHON)


def journal_home(entry: Sequence[str], hermes_home: str) -> str:
    """The conversation's own. Its commands can write there, so nothing outside a sandbox ever reads it."""
    name = hashlib.sha256(os.fsencode(entry[-1])).hexdigest()[:16]
    folder = Path(os.path.realpath(hermes_home), "dsh-lsp", "confined", name)
    if not folder.is_dir():
        for each in folder.parent.glob("*"):
            with suppress(FileNotFoundError):
                if each.stat().st_mtime < time.time() - KEPT_DAYS * 86_400:
                    shutil.rmtree(each, ignore_errors=True)
        folder.mkdir(0o700, parents=True, exist_ok=True)
    os.utime(folder)
    return str(folder)
