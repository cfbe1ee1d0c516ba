"""Environment variables as a chat would have them. Hermes loads its .env, and a shell command does not."""

import os

from . import hermes, needs


def variable(name: str) -> str | None:
    read = needs.ENV_VALUE.find() if hermes.is_installed() else None
    return os.environ.get(name) or (read or os.environ.get)(name)
