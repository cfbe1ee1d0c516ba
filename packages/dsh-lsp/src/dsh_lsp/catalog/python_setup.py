"""Choose a Python project's interpreter and import roots, and tell each Python server."""

import glob
import os
import re
import subprocess
import sys
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from ..project.listing.stamps import stamp
from ..project.manifests import texts_at
from ..project.paths import is_inside
from .launch_options import LaunchOptions, Project, installed_in
from .python_environments import environments_of, pyenv_version, resolve, site_packages, upwards
from .python_roots import configured_roots

_MANIFESTS = ("pyproject.toml", "setup.cfg", "setup.py")


class _Environment(NamedTuple):
    prefix: str
    python: str
    files: Mapping[str, str | Path] = {}

    def options(self, settings: Mapping[str, object], env: Mapping[str, str] | None = None) -> LaunchOptions:
        return LaunchOptions(
            env=env or {},
            settings=settings,
            files=self.files,
            stamps=() if self.files else tuple(map(installed_in, site_packages(self.prefix))),
            interpreter="the standard library alone, as no Python was found" if self.files else self.python,
        )


def for_ty(project: Project) -> LaunchOptions:
    environment, root = _environment(project), project.workspace.root
    # By default ty takes code for other platforms as unreachable, and finds nothing in it.
    options = {"python-platform": "all", "extra-paths": _import_roots(project)}
    own_file = f"{root}/ty.toml"
    path, table = (own_file, "") if stamp(own_file) else (f"{root}/pyproject.toml", "tool.ty.")
    if chosen := texts_at(path, f"{table}environment.python"):
        python = os.path.normpath(resolve(chosen[0], root, project.env))
        environment = _Environment(re.sub(r"/bin/[^/]+$", "", python), python)
    else:
        options["python"] = environment.prefix
    return environment.options({"ty": {"configuration": {"environment": options}}})


def for_pyright(project: Project) -> LaunchOptions:
    environment = _environment(project)
    analysis = {"extraPaths": _import_roots(project)}
    python = {"pythonPath": environment.python, "analysis": analysis}
    return environment.options({"python": python, "basedpyright": {"analysis": analysis}})


def for_pylsp(project: Project) -> LaunchOptions:
    environment = _environment(project)
    plugins = {
        "jedi": {"environment": environment.python, "extra_paths": _import_roots(project)},
        "jedi_symbols": {"include_import_symbols": False},
    }
    # Jedi's cache on disk trusts modification times, so it must not outlast a restart.
    return environment.options({"pylsp": {"plugins": plugins}}, {"XDG_CACHE_HOME": project.scratch})


def _members(project: Project) -> list[str]:
    def is_module(path: str) -> bool:
        return path.endswith("/setup.py") and bool(stamp(f"{os.path.dirname(path)}/__init__.py"))

    def members() -> list[str]:
        return sorted({os.path.dirname(path) for path in project.named(*_MANIFESTS) if not is_module(path)})

    return project.listing.derived("members", members)


def _import_roots(project: Project) -> list[str]:
    root = project.workspace.root

    def roots_of(member: str) -> Iterator[str]:
        yield from configured_roots(member, project.env)
        if os.path.isdir(f"{member}/src") and not stamp(f"{member}/src/__init__.py"):
            yield f"{member}/src"
        elif os.path.isdir(member) and not stamp(f"{member}/__init__.py"):
            yield member

    def of_members() -> list[str]:
        members = dict.fromkeys([*_members(project), *sorted(glob.glob(f"{glob.escape(root)}/packages/*"))])
        return [each for member in members if member != root for each in roots_of(member)]

    # Servers try extra paths first, and a nested project must not shadow the root's own modules.
    roots = list(dict.fromkeys([root, *roots_of(root), *project.listing.derived("roots", of_members)]))
    return roots if roots != [root] else []


def _environment(project: Project) -> _Environment:
    """The project's own, else the one the user activated, else the system's. Never Hermes' by accident."""
    inside = project.listing.environments
    own = (
        each for folder in upwards(project.workspace) for each in environments_of(folder, project.env, inside)
    )
    if prefix := next(own, None):
        return _Environment(prefix, f"{prefix}/bin/python")
    of_members = (each for each in inside if not {each, os.path.dirname(each)}.isdisjoint(_members(project)))
    pinned = (each for folder in upwards(project.workspace) for each in pyenv_version(folder, project.env))
    activated = filter(None, map(project.env.get, ("VIRTUAL_ENV", "CONDA_PREFIX")))
    for prefix in [
        *filter(site_packages, of_members),
        *(each for each in activated if os.path.isdir(each) and not _is_ours(each)),
        *filter(site_packages, pinned),
    ]:
        return _Environment(prefix, f"{prefix}/bin/python")
    for folder in project.env.get("PATH", "").split(os.pathsep):
        python = f"{folder}/python3"
        is_outside = os.path.isabs(folder) and not is_inside(folder, project.workspace.repository)
        if is_outside and os.access(python, os.X_OK) and not _is_ours(os.path.dirname(folder)):
            system_prefix = _prefix_of(python)
            if system_prefix and not _is_ours(system_prefix):
                return _Environment(system_prefix, python)
    return _empty_environment(f"{project.scratch}/venv")


def our_prefixes() -> list[str]:
    """Hermes' environments. Its own installer runs a bare Python, and puts the environment on `sys.path`."""
    added = [os.path.normpath(f"{each}/../../..") for each in sys.path if each.endswith("/site-packages")]
    return [sys.prefix, *(prefix for prefix in added if stamp(f"{prefix}/pyvenv.cfg"))]


def _is_ours(prefix: str) -> bool:
    return os.path.realpath(prefix) in map(os.path.realpath, our_prefixes())


@lru_cache(maxsize=32)
def _prefix_of(python: str) -> str:
    """Asked of the program itself, which may be a version manager's shim. Empty if it is dead."""
    try:
        return subprocess.check_output(
            [python, "-I", "-c", "import sys; print(sys.prefix)"],
            cwd="/",
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            text=True,
            timeout=10,
        ).strip()
    except (OSError, ValueError, subprocess.SubprocessError):
        return ""


def _empty_environment(prefix: str) -> _Environment:
    """The standard library alone. Given no environment, a server would use the one that it runs in."""
    python = Path(sys.executable).resolve()
    version = f"{sys.version_info.major}.{sys.version_info.minor}"
    files: dict[str, str | Path] = {
        f"{prefix}/pyvenv.cfg": f"home = {python.parent}\nversion = {version}.0\n"
        "include-system-site-packages = false\n",
        f"{prefix}/lib/python{version}/site-packages/.keep": "",
        f"{prefix}/bin/python": python,
    }
    return _Environment(prefix, f"{prefix}/bin/python", files)
