import pytest

from harness import HermesRunner, Verifier


@pytest.fixture
def hermes_runner():
    with HermesRunner() as runner:
        yield runner


@pytest.fixture
def verifier(hermes_runner):
    return Verifier(hermes_runner)
