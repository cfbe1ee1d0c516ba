"""The operator's settings, typed and checked."""

import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from . import config, domains
from .errors import SandboxError

WHERE = "plugins.entries.dsh-sandbox.settings"


@dataclass(frozen=True, slots=True)
class Settings:
    platforms: tuple[str, ...] = ()
    allow_host: bool = False
    enforce: bool = False
    allow_network: bool = True
    allowed_domains: tuple[str, ...] | None = None
    writable_roots: tuple[str, ...] | None = None
    hide: tuple[str, ...] = ()
    expose: tuple[str, ...] = ()
    env_passthrough: tuple[str, ...] = ()
    max_memory_mb: int = 16384
    max_processes: int = 4096
    max_file_mb: int = 16384
    max_tmpfs_mb: int = 4096
    max_output_chars: int = 100_000
    preview_ttl_hours: int = 72


def _paths(value: object) -> tuple[str, ...]:
    paths = tuple(os.path.expanduser(path.strip()) for path in config.strings(value))
    # A wildcard would match nothing, and the operator would believe that a secret is hidden.
    if not all(os.path.isabs(path) and "*" not in path and "\0" not in path for path in paths):
        raise ValueError("a list of paths that start with / or ~/, without wildcards")
    return paths


def _paths_below_root(value: object) -> tuple[str, ...]:
    if "/" in map(os.path.realpath, paths := _paths(value)):
        raise ValueError("a list of paths other than / itself")
    return paths


_PARSERS: Mapping[str, config.Parser] = {
    "platforms": config.strings,
    "allow_host": config.boolean,
    "enforce": config.boolean,
    "allow_network": config.boolean,
    "allowed_domains": domains.parse_list,
    "writable_roots": _paths,
    "hide": _paths_below_root,
    "expose": _paths_below_root,
    "env_passthrough": config.strings,
    "max_memory_mb": config.integer(0, 2**30),
    "max_processes": config.integer(0, 2**22),
    "max_file_mb": config.integer(0, 2**30),
    "max_tmpfs_mb": config.integer(0, 2**30),
    "max_output_chars": config.integer(200, 1_000_000),
    "preview_ttl_hours": config.integer(1, 24 * 365),
}
_SAFETY_KEYS = {"", *_PARSERS} - {"max_output_chars", "preview_ttl_hours"}


def read(hermes_config: object) -> tuple[Settings, list[config.Problem]]:
    """The valid settings, and what is wrong with the others."""
    checked, problems = config.read_section(
        config.plugin_section(hermes_config, "dsh-sandbox"), _PARSERS, WHERE
    )
    values: dict[str, Any] = dict(checked)
    return Settings(**values), problems


def load(hermes_config: object) -> Settings:
    """The settings to run with. A wrong safety setting refuses; any other warns."""
    settings, problems = read(hermes_config)
    for problem in problems:
        if problem.key in _SAFETY_KEYS:
            raise SandboxError(
                "SANDBOX_BAD_CONFIG", f"{problem.message} Nothing runs until config.yaml is corrected."
            )
        _warn_once(problem.message)
    return settings


def enforced(hermes_config: object) -> bool:
    """Whether the terminal is to be blocked. A garbled `enforce` was most likely meant to be on."""
    settings, problems = read(hermes_config)
    return settings.enforce or any(problem.key == "enforce" for problem in problems)


def ssh_control_folder() -> str:
    """Holds the shared SSH connections. It is short, because a socket's path has about 100 bytes."""
    return f"/tmp/dsh-ssh-{os.getuid()}"


@lru_cache(maxsize=64)
def _warn_once(message: str) -> None:
    logging.getLogger(__name__).warning(message)
