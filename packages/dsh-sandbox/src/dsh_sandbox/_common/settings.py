"""Read a plugin's settings from Hermes' configuration, and tell which problems must stop it."""

import logging
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from typing import Any

from .validation import Problem, check_fields


def place_of(plugin: str) -> str:
    return f"plugins.entries.{plugin}.settings"


def plugin_section(config: object, plugin: str) -> object:
    """The plugin's raw settings, or whatever stands in their way."""
    for key in place_of(plugin).split("."):
        if not isinstance(config, Mapping):
            break
        config = config.get(key)
    return config


def check_settings(kind: type, config: object, plugin: str) -> tuple[dict[str, Any], list[Problem]]:
    """The valid fields of the dataclass `kind`, and what is wrong with the others."""
    return check_fields(kind, plugin_section(config, plugin), place_of(plugin))


def refusal(problems: Iterable[Problem], safety_keys: Collection[str]) -> str | None:
    """Why no call may go ahead: a safety setting is wrong, so what the operator meant is unknown."""
    return " ".join(each.message for each in problems if each.key in ("", *safety_keys)) or None


@lru_cache(maxsize=64)
def warn_once(message: str) -> None:
    logging.getLogger(__name__).warning("%s", message)
