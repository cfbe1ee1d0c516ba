"""Where each of Python's tools keeps a project's environment. Their files are read, and nothing is run."""

import base64
import hashlib
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping

from ..project.listing.stamps import names_in, stamp
from ..project.manifests import texts_at
from ..project.text import peek
from ..project.workspace import Workspace

_Env = Mapping[str, str]
_USUAL_PLACES = (".venv", "venv", ".env", "env", ".pixi/envs/default", ".conda", ".")
_CONDA_HOMES = ("miniconda3", "anaconda3", "miniforge3", "mambaforge", "micromamba", ".local/share/mamba")
PYRIGHT_TABLES = (
    ("pyrightconfig.json", ""),
    ("pyproject.toml", "tool.pyright."),
    ("pyproject.toml", "tool.basedpyright."),
)


def site_packages(prefix: str) -> list[str]:
    folders = (f"{prefix}/lib/{name}/site-packages" for name in _pythons_in(f"{prefix}/lib"))
    return list(filter(os.path.isdir, folders))


def _pythons_in(folder: str) -> list[str]:
    return [name for name in names_in(folder) if name.startswith(("python", "pypy"))]


def upwards(workspace: Workspace) -> Iterator[str]:
    """The root, and the folders above it in the same checkout."""
    folder = workspace.root
    while folder != workspace.repository:
        yield folder
        folder = os.path.dirname(folder)
    yield folder


def venvs(workspace: Workspace) -> Iterator[str]:
    """The environments under their usual names, nearest first."""
    return (prefix for folder in upwards(workspace) for prefix in _usual(folder, {}))


def environments_of(folder: str, env: _Env, inside: Iterable[str]) -> Iterator[str]:
    """Those of the project in the folder, best first. `inside` are those that lie in the checkout."""
    others = [each for each in inside if os.path.dirname(each) in (folder, f"{folder}/.pixi/envs")]
    for finder in (*_NAMED, _usual, *_KEPT_ELSEWHERE, lambda *_: _newest_first(others), _pyenv_environment):
        yield from (os.path.normpath(each) for each in finder(folder, env) if site_packages(each))


def resolve(path: str, folder: str, env: _Env) -> str:
    """A path from one of the folder's settings, with `~` and variables filled in as a shell would."""
    known = {**env, "PWD": folder}
    path = re.sub(r"^~(?=/|$)", "$HOME", path.replace("$(pwd)", "$PWD"))
    return os.path.join(folder, re.sub(r"\$\{?(\w+)\}?", lambda name: known.get(name[1], ""), path))


def direnv_values(folder: str, statement: str) -> list[str]:
    """The word after each such statement in `.envrc`."""
    pattern = rf"""(?m)^[ \t]*(?:export[ \t]+)?(?:{statement})("[^"\n]*"|'[^'\n]*'|\S+)"""
    return [word.strip("\"'") for word in re.findall(pattern, peek(f"{folder}/.envrc"))]


def _usual(folder: str, env: _Env) -> list[str]:
    return list(filter(_is_environment, (os.path.normpath(f"{folder}/{name}") for name in _USUAL_PLACES)))


def _is_environment(path: str) -> bool:
    return bool(stamp(f"{path}/pyvenv.cfg") or stamp(f"{path}/conda-meta"))


def _pyright(folder: str, env: _Env) -> Iterator[str]:
    for name, table in PYRIGHT_TABLES:
        for venv in texts_at(f"{folder}/{name}", f"{table}venv"):
            parents = texts_at(f"{folder}/{name}", f"{table}venvPath") or ["."]
            yield os.path.join(resolve(parents[0], folder, env), venv)


def _direnv(folder: str, env: _Env) -> Iterator[str]:
    if not stamp(f"{folder}/.envrc"):
        return
    for path in direnv_values(folder, r"VIRTUAL_ENV=|UV_PROJECT_ENVIRONMENT=|(?:source|\.)[ \t]+"):
        yield resolve(path.removesuffix("/bin/activate"), folder, env)
    for name in direnv_values(folder, r"(?:layout (?:ana|mini)?conda|\w+ activate)[ \t]+"):
        yield from _conda_named(name, folder, env)
    yield from _newest_first(f"{folder}/.direnv/{name}" for name in names_in(f"{folder}/.direnv"))


def _uv(folder: str, env: _Env) -> list[str]:
    path = env.get("UV_PROJECT_ENVIRONMENT")
    return [os.path.join(folder, path)] if path else []


def _pdm(folder: str, env: _Env) -> list[str]:
    prefix = os.path.join(folder, peek(f"{folder}/.pdm-python").strip().rpartition("/bin/")[0])
    return [prefix] if prefix.rstrip("/") != folder else []


def _poetry(folder: str, env: _Env) -> Iterator[str]:
    if not stamp(f"{folder}/pyproject.toml"):
        return
    settings = env.get("POETRY_CONFIG_DIR") or _user_folder(env, "CONFIG", "pypoetry")

    def setting(key: str, default: str) -> str:
        written = (
            each
            for path in (f"{folder}/poetry.toml", f"{settings}/config.toml")
            for each in texts_at(path, key)
        )
        return env.get("POETRY_" + re.sub(r"\W", "_", key).upper()) or next(written, default)

    cache = setting("cache-dir", _user_folder(env, "CACHE", "pypoetry"))
    home = setting("virtualenvs.path", "{cache-dir}/virtualenvs").replace("{cache-dir}", cache)
    home, mark = resolve(home, folder, env), f"-{_digest(folder)}-py"
    for name in (each for each in names_in(home) if mark in each):
        # `poetry env use` records which of several is in use.
        chosen = texts_at(f"{home}/envs.toml", f"{name.rpartition('-py')[0]}.minor")
        if not chosen or name.endswith(f"-py{chosen[0]}"):
            yield f"{home}/{name}"


def _pipenv(folder: str, env: _Env) -> Iterator[str]:
    if stamp(f"{folder}/Pipfile"):
        data = env.get("XDG_DATA_HOME") or "~/.local/share"
        for place in filter(None, (env.get("WORKON_HOME"), f"{data}/virtualenvs", "~/.virtualenvs")):
            home = resolve(place, folder, env)
            prefixes = (f"{home}/{name}" for name in names_in(home))
            yield from (each for each in prefixes if peek(f"{each}/.project").strip() == folder)


def _hatch(folder: str, env: _Env) -> Iterator[str]:
    for name, table in (("hatch.toml", ""), ("pyproject.toml", "tool.hatch.")):
        paths = texts_at(f"{folder}/{name}", f"{table}envs.default.path")
        yield from (resolve(path, folder, env) for path in paths)
    settings = env.get("HATCH_CONFIG") or f"{_user_folder(env, 'CONFIG', 'hatch')}/config.toml"
    data = env.get("HATCH_DATA_DIR") or next(iter(texts_at(settings, "dirs.data")), "")
    homes = texts_at(settings, "dirs.env.virtual") or [
        f"{data or _user_folder(env, 'DATA', 'hatch')}/env/virtual"
    ]
    home = resolve(homes[0], folder, env)
    for project in names_in(home):
        # The default environment has the project's name, and the others their own.
        storage = f"{home}/{project}/{_digest(folder)}"
        yield from (f"{storage}/{name}" for name in sorted(names_in(storage), key=project.__ne__))


def _conda(folder: str, env: _Env) -> Iterator[str]:
    for name in ("environment.yml", "environment.yaml"):
        for found in re.finditer(
            r"""(?m)^(?:name|prefix):[ \t]*["']?([^\s"'#]+)""", peek(f"{folder}/{name}")
        ):
            yield from _conda_named(found[1], folder, env)


def _conda_named(name: str, folder: str, env: _Env) -> list[str]:
    if "/" in name:
        return [resolve(name, folder, env)]
    recorded = peek(resolve("~/.conda/environments.txt", folder, env)).splitlines()
    homes = [env.get("MAMBA_ROOT_PREFIX"), env.get("CONDA_EXE", "").rpartition("/bin/")[0], "~/.conda"]
    homes += [f"~/{each}" for each in _CONDA_HOMES]
    parents = [*env.get("CONDA_ENVS_PATH", "").split(os.pathsep), *(f"{each}/envs" for each in homes if each)]
    return [
        *(each for each in recorded if each.endswith(f"/{name}")),
        *(resolve(f"{each}/{name}", folder, env) for each in parents if each),
    ]


def _pyenv_environment(folder: str, env: _Env) -> list[str]:
    return list(filter(_is_environment, pyenv_version(folder, env)))


def pyenv_version(folder: str, env: _Env) -> list[str]:
    """It may be a bare Python, which any environment goes before."""
    versions = resolve(env.get("PYENV_ROOT", "~/.pyenv"), folder, env) + "/versions"
    names = re.sub("#.*", "", peek(f"{folder}/.python-version")).split()
    return [f"{versions}/{name}" for name in names[:1]]


def _user_folder(env: _Env, kind: str, tool: str) -> str:
    home = env.get("HOME", "")
    if sys.platform == "darwin":
        return f"{home}/Library/{'Caches' if kind == 'CACHE' else 'Application Support'}/{tool}"
    usual = {"CACHE": ".cache", "CONFIG": ".config", "DATA": ".local/share"}[kind]
    return f"{env.get(f'XDG_{kind}_HOME') or f'{home}/{usual}'}/{tool}"


def _digest(folder: str) -> str:
    """How Poetry and Hatch tell projects of one name apart."""
    return base64.urlsafe_b64encode(hashlib.sha256(os.fsencode(folder)).digest()).decode()[:8]


def _newest_first(prefixes: Iterable[str]) -> list[str]:
    """By the version in the name, as in `.venv311`."""
    return sorted(prefixes, key=lambda each: list(map(int, re.findall(r"\d+", each))), reverse=True)


_Finder = Callable[[str, _Env], Iterable[str]]
_NAMED: tuple[_Finder, ...] = (_pyright, _direnv, _uv, _pdm)
_KEPT_ELSEWHERE: tuple[_Finder, ...] = (_poetry, _pipenv, _hatch, _conda)
