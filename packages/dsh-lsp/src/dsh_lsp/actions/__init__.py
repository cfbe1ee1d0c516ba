"""One table of actions, and one module for each, whose `run(query, router)` gives the answer.

No action imports another, or sees LSP's JSON.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

_FOLDERS = (".", ".navigation.", ".refactoring.")


def __getattr__(name: str) -> Any:
    """Import an action at its first use, because Hermes reads the table at every start."""
    for folder in _FOLDERS:
        if find_spec(folder + name, __name__):
            return import_module(folder + name, __name__)
    raise AttributeError(name)
