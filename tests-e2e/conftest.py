import os
from contextlib import closing
from pathlib import Path

import pytest

from harness.website import Website


@pytest.fixture(scope="session")
def parts(pytestconfig):
    """The folder in which tools/test installs language servers and other programs."""
    return Path(os.environ.get("DSH_TEST_PARTS") or pytestconfig.rootpath / ".cache/parts")


@pytest.fixture
def website(hermes_runner):
    with closing(Website(hermes_runner)) as site:
        yield site
