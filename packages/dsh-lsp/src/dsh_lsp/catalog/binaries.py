"""Find a server's program."""

import glob
import os
import re
import subprocess
import sys
import sysconfig
from collections.abc import Mapping
from functools import lru_cache

from ..caller import Caller
from ..project.listing.stamps import Stamp, stamp
from ..project.paths import is_inside
from ..project.workspace import Workspace
from .python_environments import venvs
from .python_setup import our_prefixes
from .servers import Server

_PROBE_SECONDS = 10
# Where `go install`, rustup, pipx and `dotnet tool` put programs. A service's PATH seldom has them.
_USER_FOLDERS = ("go/bin", ".cargo/bin", ".local/bin", ".dotnet/tools")
# They describe Hermes' own interpreter, and would lead a server to Hermes' packages.
_OUR_VARIABLES = ("VIRTUAL_ENV", "PYTHONHOME", "PYTHONPATH")


def find_programs(server: Server, workspace: Workspace, caller: Caller) -> list[str]:
    """Every copy of the server's program, best first."""
    program = os.path.expanduser(server.command[0])
    if os.path.isabs(program):
        return [program] if _is_program(program) else []
    if "/" in program:
        path = os.path.join(workspace.root, program)
        return [path] if caller.settings.project_binaries and _is_program(path) else []
    folders = search_folders(workspace, caller)
    paths = [f"{folder}/{program}" for folder in folders]
    for folder in folders if server.other_names else ():
        versioned = glob.glob(f"{glob.escape(folder)}/{server.other_names}")
        paths += sorted(versioned, key=lambda path: (len(path), path), reverse=True)
    return list(filter(_is_program, paths))


def search_folders(workspace: Workspace, caller: Caller) -> list[str]:
    ours = [f"{caller.hermes_home}/lsp/bin", sysconfig.get_path("scripts"), os.path.dirname(sys.executable)]
    ours += [f"{prefix}/bin" for prefix in our_prefixes()]
    inherited = list(filter(os.path.isabs, caller.env.get("PATH", os.defpath).split(os.pathsep)))
    if home := caller.env.get("HOME"):
        inherited += [f"{home}/{folder}" for folder in _USER_FOLDERS]
    if not caller.settings.project_binaries:
        outside = [each for each in inherited if not is_inside(os.path.realpath(each), workspace.repository)]
        return list(dict.fromkeys(ours + outside))
    project = [f"{folder}/node_modules/.bin" for folder in (workspace.root, workspace.repository)]
    project += [f"{venv}/bin" for venv in venvs(workspace)]
    return list(dict.fromkeys(project + ours + inherited))


def environment(server: Server, caller: Caller, tailored: Mapping[str, str]) -> dict[str, str]:
    inherited = {name: value for name, value in caller.env.items() if name not in _OUR_VARIABLES}
    return {**inherited, "PYTHONDONTWRITEBYTECODE": "1", **tailored, **server.env}


def is_alive(server: Server, program: str, caller: Caller) -> bool:
    """False for a shim with nothing behind it, or a version that is no language server."""
    if server.version is None:
        return True
    env = frozenset(environment(server, caller, {}).items())
    if re.search(server.version, _printed(program, "--version", stamp(program), env)):
        return True
    # What is behind a shim can be installed without the shim changing.
    _printed.cache_clear()
    return False


def command(server: Server, program: str, caller: Caller) -> list[str]:
    """With those of the newer flags that this version knows."""
    env = frozenset(environment(server, caller, {}).items())
    usage = _printed(program, "--help-hidden", stamp(program), env) if server.newer_flags else ""
    known = [flag for flag in server.newer_flags if flag.partition("=")[0] in usage]
    return [program, *server.command[1:], *known]


@lru_cache(maxsize=64)
def _printed(program: str, flag: str, _stamp: Stamp | None, env: frozenset[tuple[str, str]]) -> str:
    try:
        return subprocess.check_output(
            [program, flag],
            cwd="/",
            env=dict(env),
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=_PROBE_SECONDS,
        ).decode(errors="replace")
    except (OSError, subprocess.SubprocessError):
        return ""


def _is_program(path: str) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK)
