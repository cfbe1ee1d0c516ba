import pytest

pytest.register_assert_rewrite(f"{__package__}.helpers")

from .helpers import Project  # noqa: E402


@pytest.fixture
def project(tmp_path):
    """An empty Python project, served by ty."""
    with Project(tmp_path) as made:
        yield made.write({"pyproject.toml": ""})


@pytest.fixture(params=["events", "walk"])
def noticing(request, monkeypatch):
    """Each way to learn of changes: from the system, and by walking, as on a network file system."""
    if request.param == "walk":
        monkeypatch.setattr("dsh_lsp.project.watcher._LOCAL_FILE_SYSTEMS", {})
