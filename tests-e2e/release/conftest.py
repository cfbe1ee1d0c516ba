"""Installs as users make them: from a copy of the repository, into a Hermes outside the checkout."""

import os
import shlex
import shutil
import sys

import pytest

from .commands import HERMES, hatch_home, run, runner_for, uv

# A command that takes a folder, installs a managed Hermes with that as HOME, and prints the path of `hermes`.
MAKE_MANAGED = shlex.split(os.environ.get("DSH_MAKE_MANAGED_HERMES", ""))


def pytest_collection_modifyitems(config, items):
    if not MAKE_MANAGED:
        left_out = [item for item in items if "managed" in item.fixturenames]
        config.hook.pytest_deselected(items=left_out)
        items[:] = [item for item in items if item not in left_out]


@pytest.fixture(scope="session")
def clone(pytestconfig, tmp_path_factory):
    """The working tree as a git repository of its own, in a path with a space and an accent."""
    copy = tmp_path_factory.mktemp("clone") / "dsh tööls"
    listed = run(
        "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=pytestconfig.rootpath
    )
    for name in filter(None, listed.split("\0")):
        if os.path.lexists(source := pytestconfig.rootpath / name):
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, copy / name, follow_symlinks=False)
    for words in ("init -q", "add -A", "-c user.name=Test -c user.email=test@example.com commit -qm Copy"):
        run("git", *words.split(), cwd=copy)
    return copy


@pytest.fixture(scope="session")
def dist(clone):
    run(sys.executable, "-m", "hatch", "build", "--all", cwd=clone, env=hatch_home(clone))
    return clone / "dist"


@pytest.fixture
def fresh_hermes(tmp_path):
    """The bin folder of a new environment that holds pip and Hermes, and nothing of ours."""
    folder = tmp_path / "hermes env"
    uv("venv", "--seed", "--python", sys.executable, folder)
    uv("pip", "install", "--python", folder, HERMES)
    return folder / "bin"


@pytest.fixture
def managed(tmp_path):
    """A runner for a new Hermes whose own package manager builds its environment."""
    launcher = run(*MAKE_MANAGED, tmp_path).splitlines()[-1]
    with runner_for(os.path.dirname(launcher), timeout=600) as runner:
        runner.hermes_home = tmp_path / ".hermes"
        runner.env["HERMES_HOME"] = str(runner.hermes_home)
        runner.configure()
        yield runner
