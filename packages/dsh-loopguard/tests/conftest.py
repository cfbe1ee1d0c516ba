import json
import sys
from types import SimpleNamespace

import pytest

from dsh_loopguard.cli import main
from dsh_loopguard.host import need
from dsh_loopguard.settings import ENVIRONMENT


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty Hermes home on a machine without Hermes, and an empty working folder."""
    for module in [name for name in sys.modules if name.split(".")[0] in HERMES_PACKAGES] + HERMES_PACKAGES:
        monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.setattr(need, "_absent", set())
    for variable in ENVIRONMENT:
        monkeypatch.delenv(variable, raising=False)
    home = tmp_path / "Hermès home"
    home.mkdir()
    (tmp_path / "work").mkdir()
    monkeypatch.setenv("HERMES_HOME", str(home))
    monkeypatch.chdir(tmp_path / "work")
    return home


HERMES_PACKAGES = ["agent", "hermes_cli", "hermes_constants", "tools", "gateway", "tui_gateway"]


@pytest.fixture
def configure(home):
    def write(**settings):
        config = {"plugins": {"entries": {"dsh-loopguard": {"settings": settings}}}}
        (home / "config.yaml").write_text(json.dumps(config))

    return write


@pytest.fixture
def cli(home, capsys):
    def run(*argv):
        status = main([str(word) for word in argv])
        printed = capsys.readouterr()
        return SimpleNamespace(status=status, out=printed.out, err=printed.err)

    return run
