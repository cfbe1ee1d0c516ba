"""The environment and the import roots are those that the project's own tools would use."""

import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from .helpers import PARTS, Project, spots
from .test_projects import SITE, install, named

APP = {"app.py": "import widget\nwidget.spin()\n"}
SPIN = "def spin(): ...\n"


def defined_in(project):
    return [
        os.path.normpath(project.root / file)
        for file, *_ in spots(project.ask("definitions", file="app.py", symbol="spin"))
    ]


ENVIRONMENTS = {
    "pixi": (".pixi/envs/default", {}, {}),
    "conda, inside": (".conda", {}, {}),
    "any name": (".venv311", {".gitignore": ".venv*"}, {}),
    "pyright": ("../envs/a", {"pyrightconfig.json": '// ours\n{"venvPath": "../envs", "venv": "a",}'}, {}),
    "pyright, in TOML": ("../e/a", {"pyproject.toml": '[tool.pyright]\nvenvPath = "../e"\nvenv = "a"'}, {}),
    "uv": ("../for uv", {}, {"UV_PROJECT_ENVIRONMENT": "../for uv"}),
    "PDM": ("../pdm/a", {".pdm-python": "{base}/pdm/a/bin/python\r\n"}, {}),
    "Pipenv": (
        "../home/.local/share/virtualenvs/project-x",
        {"Pipfile": "", "../home/.local/share/virtualenvs/project-x/.project": "{base}/project"},
        {},
    ),
    "Hatch, by path": ("../h", {"hatch.toml": '[envs.default]\npath = "../h"'}, {}),
    "conda, by name": ("../home/miniforge3/envs/lab", {"environment.yml": "name: 'lab'  # ours\r\n"}, {}),
    "conda, recorded": (
        "../opt/envs/lab",
        {
            "environment.yml": "name: lab",
            "../home/.conda/environments.txt": "/gone/lab\n{base}/opt/envs/lab\n",
        },
        {},
    ),
    "direnv's layout": (".direnv/python-3.11", {".envrc": "layout python3\n"}, {}),
    "direnv, sourced": ("../home/my env", {".envrc": 'touch ran\nsource "$HOME/my env/bin/activate"\n'}, {}),
    "the project itself": (".", {}, {}),
    "a member itself": ("services/api", {"services/api/pyproject.toml": ""}, {}),
    "pyenv": ("../home/.pyenv/versions/lab", {".python-version": "lab\n"}, {}),
}


@pytest.mark.parametrize(("place", "files", "env"), ENVIRONMENTS.values(), ids=ENVIRONMENTS)
def test_the_environment_is_found(project, place, files, env):
    widget = install(Path(os.path.normpath(project.root / place)), SPIN)
    project.write(APP | {name: text.replace("{base}", str(project.base)) for name, text in files.items()})
    project.call_with(env=project.caller.env | env)
    assert defined_in(project) == [widget]
    assert not (project.root / "ran").exists()


def test_an_activated_environment_goes_before_pyenvs_bare_python(project):
    bare = project.base / "home/.pyenv/versions/3.11.0"
    pinned, activated = install(bare, SPIN), install(project.base / "active", SPIN)
    (bare / "pyvenv.cfg").unlink()
    project.write(APP | {".python-version": "3.11.0\n"})
    assert defined_in(project) == [pinned]
    project.call_with(env=project.caller.env | {"VIRTUAL_ENV": str(project.base / "active")})
    assert defined_in(project) == [activated]


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [[PARTS / "poetry/bin/poetry", "run", "python"], [sys.executable, "-m", "hatch", "run", "python"]],
    ids=["Poetry", "Hatch"],
)
def test_the_environment_that_the_real_tool_makes_is_found(project, command):
    settings = "[tool.poetry]\npackage-mode = false\n[tool.hatch.envs.default]\nskip-install = true\n"
    project.write(APP | {"pyproject.toml": named("My.App") + settings})
    script = "import sysconfig; print(sysconfig.get_path('purelib'))"
    printed = subprocess.check_output(
        [*command, "-c", script], cwd=project.root, env=project.caller.env, text=True
    )
    widget = Path(printed.splitlines()[-1], "widget.py")
    assert widget.is_relative_to(project.base / "home")
    widget.write_text(SPIN)
    assert defined_in(project) == [str(widget)]


ROOTS = {
    "pytest": {"pyproject.toml": '[tool.pytest.ini_options]\npythonpath = [".", "lib/py"]'},
    "pytest, as one text": {"pyproject.toml": '[tool.pytest.ini_options]\npythonpath = ". lib/py"'},
    "pytest.ini": {"pytest.ini": "\ufeff[pytest]\r\npythonpath =\r\n  gone\r\n  lib/py\r\n"},
    "package-dir": {"pyproject.toml": '[tool.setuptools]\npackage-dir = {"" = "lib/py"}'},
    "package-dir of one package": {
        "pyproject.toml": '[tool.setuptools.package-dir]\nwidget = "lib/py/widget"'
    },
    "setup.cfg": {"setup.cfg": "[options]\npackage_dir =\n  = lib/py\n"},
    "setup.py": {"setup.py": "open('ran', 'w')\nsetup(package_dir={'': 'lib/py'})\n"},
    "Poetry": {"pyproject.toml": '[tool.poetry]\npackages = [{include = "widget", from = "lib/py"}]'},
    "Hatch": {"pyproject.toml": '[tool.hatch.build.targets.wheel]\npackages = ["lib/py/widget"]'},
    "pyright": {"pyrightconfig.json": '{"extraPaths": ["lib/py"] /* ours */}'},
    "pyright's environments": {"pyrightconfig.json": '{"executionEnvironments": [{"root": "lib/py"}]}'},
    "direnv": {".envrc": 'export PYTHONPATH="$PWD/lib/py:$PYTHONPATH"\n'},
    "a member's": {"lib/pyproject.toml": '[tool.setuptools.packages.find]\nwhere = ["py"]'},
}


@pytest.mark.parametrize("files", ROOTS.values(), ids=ROOTS)
def test_import_roots(project, files):
    project.write(APP | files | {"lib/py/widget/__init__.py": SPIN})
    assert project.ask("diagnostics", file="app.py") == {"diagnostics": []}
    assert not (project.root / "ran").exists()


def test_broken_settings_are_passed_over(project):
    project.write({"setup.cfg": "=", "setup.py": "package_dir=(", "pytest.ini": "[pytest]\npythonpath = 'a"})
    project.write({".pdm-python": "\n", "pyrightconfig.json": '{"venv": 3, "extraPaths": [null, "\\u0000"]}'})
    project.write({"lib.py": SPIN + "«spin()\n"}).check_references(symbol="spin")


@pytest.mark.parametrize("server", ["ty", pytest.param("pyright", marks=pytest.mark.slow)])
def test_an_unresolved_import_is_named_once_with_the_interpreter(tmp_path, server):
    with Project(tmp_path, server) as project:
        venv.create(project.root / ".venv", symlinks=True)
        project.write(
            {"pyproject.toml": "", "app.py": "import widget, gadget\nimport widget\nwidget.spin()\n"}
        )
        note = f"`widget`, `gadget` could not be imported with {project.root}/.venv/bin/python"
        assert project.ask("diagnostics", file="app.py")["incomplete"] == note
        assert project.ask("definitions", file="app.py", line=3, col=8)["incomplete"].count(note) == 1
        for address in ({"file": "app.py"}, {}):
            assert project.ask("references", symbol="spin", **address)["error"].count(note) == 1
        project.write({f".venv/{SITE}/{name}.py": SPIN for name in ("widget", "gadget")})
        assert "incomplete" not in project.ask("diagnostics", file="app.py")
