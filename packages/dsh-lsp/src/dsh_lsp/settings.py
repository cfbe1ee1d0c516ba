"""The operator's settings, from `plugins.entries.dsh-lsp.settings`."""

from dataclasses import dataclass
from typing import Any

from . import config

WHERE = "plugins.entries.dsh-lsp.settings"

_PARSERS: dict[str, config.Parser] = {
    "timeout": config.integer(1, 600),
    "max_servers": config.integer(1, 64),
    "idle_seconds": config.integer(1, 86_400),
    "project_binaries": config.boolean,
    "platforms": config.strings,
    "allow_host": config.boolean,
}
# The empty key stands for the whole section.
_SAFETY_KEYS = frozenset({"", "project_binaries", "platforms", "allow_host"})


@dataclass(frozen=True, slots=True)
class Settings:
    timeout: int = 60
    max_servers: int = 6
    idle_seconds: int = 600
    project_binaries: bool = True
    platforms: tuple[str, ...] = ()
    allow_host: bool = False
    problems: tuple[config.Problem, ...] = ()

    @property
    def refusal(self) -> str | None:
        """Why no call may go ahead: a safety setting is wrong, so its intent is unknown."""
        return " ".join(p.message for p in self.problems if p.key in _SAFETY_KEYS) or None


def read_settings(hermes_config: object) -> Settings:
    values, problems = config.read_section(config.plugin_section(hermes_config, "dsh-lsp"), _PARSERS, WHERE)
    fields: dict[str, Any] = values
    return Settings(**fields, problems=tuple(problems))
