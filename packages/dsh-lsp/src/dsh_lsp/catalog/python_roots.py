"""The folders that a Python project's own tools put on the import path. Its code is never run."""

import ast
import os
import shlex
from collections.abc import Iterator, Mapping

from ..project.listing.stamps import names_in, stamp, until_changed
from ..project.manifests import texts_at, values_at
from ..project.text import peek
from .python_environments import PYRIGHT_TABLES, direnv_values, resolve

# A file, and a key in it that holds a folder or a list of them.
_FOLDERS = (
    ("pyproject.toml", "tool.pytest.pythonpath"),
    ("pytest.toml", "pytest.pythonpath"),
    ("pyproject.toml", "tool.setuptools.packages.find.where"),
    ("setup.cfg", "*.where"),
    ("pyproject.toml", "tool.poetry.packages.*.from"),
    ("pyproject.toml", "tool.pdm.build.package-dir"),
    ("pyproject.toml", "tool.uv.build-backend.module-root"),
    ("pyproject.toml", "tool.maturin.python-source"),
    ("pyproject.toml", "tool.hatch.build.targets.wheel.sources"),
    *((name, f"{table}extraPaths") for name, table in PYRIGHT_TABLES),
    *((name, f"{table}executionEnvironments.*.root") for name, table in PYRIGHT_TABLES),
    *((name, f"{table}executionEnvironments.*.extraPaths") for name, table in PYRIGHT_TABLES),
)
# Here pytest also takes one text, which it splits as a shell does.
_WORDS = (
    ("pyproject.toml", "tool.pytest.ini_options.pythonpath"),
    ("pytest.ini", "pytest.pythonpath"),
    (".pytest.ini", "pytest.pythonpath"),
    ("tox.ini", "pytest.pythonpath"),
    ("setup.cfg", "tool:pytest.pythonpath"),
)
SETTINGS_FILES = frozenset({"setup.py", ".envrc", *(name for name, _ in _FOLDERS + _WORDS)})


def configured_roots(folder: str, env: Mapping[str, str]) -> list[str]:
    paths = (os.path.normpath(resolve(each, folder, env)) for each in _written(folder) if each)
    return list(filter(os.path.isdir, paths))


def _written(folder: str) -> Iterator[str]:
    present = {name for name in SETTINGS_FILES if stamp(f"{folder}/{name}")}
    for name, key in _FOLDERS:
        yield from texts_at(f"{folder}/{name}", key) if name in present else ()
    for name, key in _WORDS:
        for text in texts_at(f"{folder}/{name}", key) if name in present else ():
            yield from [text] if os.path.isdir(os.path.join(folder, text)) else _words(text)
    packages = texts_at(f"{folder}/pyproject.toml", "tool.hatch.build.targets.wheel.packages")
    yield from map(os.path.dirname, packages)
    for package, path in _package_folders(folder):
        # A package whose folder has another name can be imported only once it is installed.
        whole, ending = f"/{os.path.normpath(path)}", f"/{package.replace('.', '/')}".rstrip("/")
        if whole.endswith(ending):
            yield whole.removesuffix(ending)[1:]
    for paths in (
        direnv_values(folder, r"PYTHONPATH=|path_add PYTHONPATH[ \t]+") if ".envrc" in present else ()
    ):
        yield from (each for each in paths.split(":") if "PYTHONPATH" not in each)
    yield from (f"__pypackages__/{name}/lib" for name in names_in(f"{folder}/__pypackages__"))


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError:
        return []


def _package_folders(folder: str) -> Iterator[tuple[str, str]]:
    """setuptools' `package-dir`, in each of the three places where it can be written."""
    tables = values_at(f"{folder}/pyproject.toml", "tool.setuptools.package-dir")
    for table in [*tables, _in_setup_script(f"{folder}/setup.py")]:
        pairs = table.items() if isinstance(table, dict) else ()
        yield from (pair for pair in pairs if all(isinstance(each, str) for each in pair))
    for text in texts_at(f"{folder}/setup.cfg", "options.package_dir"):
        for package, _, path in (line.partition("=") for line in text.replace(",", "\n").splitlines()):
            yield package.strip(), path.strip()


@until_changed
def _in_setup_script(path: str) -> object:
    try:
        for node in ast.walk(ast.parse(text)) if "package_dir" in (text := peek(path)) else ():
            if isinstance(node, ast.keyword) and node.arg == "package_dir":
                return ast.literal_eval(node.value)
    except (SyntaxError, ValueError, TypeError, RecursionError):
        return None  # It is worked out by code.
    return None
