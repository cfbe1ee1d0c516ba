import shutil

import pytest

pytest.register_assert_rewrite(f"{__package__}.helpers")

from .helpers import Project  # noqa: E402


@pytest.fixture(scope="module")
def _lasting(tmp_path_factory):
    with Project(tmp_path_factory.mktemp("lasting")) as made:
        yield made


@pytest.fixture
def emptied(_lasting):
    """As `project`, but the module's tests share one running server, which makes a table of cases quick."""
    for path in _lasting.root.iterdir():
        if path.name != "pyproject.toml":
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    _lasting.marked.clear()
    return _lasting if (_lasting.root / "pyproject.toml").exists() else _lasting.write({"pyproject.toml": ""})


@pytest.fixture
def project(tmp_path):
    """An empty Python project, served by ty."""
    with Project(tmp_path) as made:
        yield made.write({"pyproject.toml": ""})


@pytest.fixture(params=["events", "walk"])
def noticing(request, monkeypatch):
    """Each way to learn of changes: from the system, and by walking, as on a network file system."""
    if request.param == "walk":
        monkeypatch.setattr("dsh_lsp.project.listing.watcher._LOCAL_FILE_SYSTEMS", {})
