"""The Hermes in this Python, which is the one that the tests start by default."""

from packaging.specifiers import SpecifierSet


def version() -> str:
    import hermes_cli

    return str(hermes_cli.__version__)


def matches(versions: str) -> bool:
    """Whether it is one of these versions, such as ">=0.22"."""
    # A git checkout that Hermes' installer has not stamped calls itself 0.0.0.
    return SpecifierSet(versions).contains("999" if version() == "0.0.0" else version(), prereleases=True)
