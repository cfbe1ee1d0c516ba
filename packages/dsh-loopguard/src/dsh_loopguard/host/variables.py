"""A variable from the environment, or else from Hermes' .env, which a shell command has not loaded."""

import os

from . import hermes, needs


def variable(name: str) -> str | None:
    read = needs.ENV_VALUE.find() if hermes.is_installed() else None
    return os.environ.get(name) or (read or os.environ.get)(name)
