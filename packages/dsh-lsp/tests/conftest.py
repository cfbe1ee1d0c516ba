import pytest

pytest.register_assert_rewrite(f"{__package__}.helpers")

from .helpers import Project  # noqa: E402


@pytest.fixture
def project(tmp_path):
    """An empty Python project, served by ty."""
    with Project(tmp_path) as made:
        yield made.write({"pyproject.toml": ""})
