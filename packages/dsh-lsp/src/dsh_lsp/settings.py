"""The operator's settings, from `plugins.entries.dsh-lsp.settings`."""

from dataclasses import dataclass, field
from typing import Annotated

from ._common.settings import check_settings, place_of, refusal
from ._common.validation import INTERNAL, Flag, Problem, Texts, whole_number

PLUGIN = "dsh-lsp"
WHERE = place_of(PLUGIN)


@dataclass(frozen=True, slots=True)
class Settings:
    timeout: Annotated[int, whole_number(1, 600)] = 60
    max_servers: Annotated[int, whole_number(1, 64)] = 6
    idle_seconds: Annotated[int, whole_number(1, 86_400)] = 600
    project_binaries: Flag = True
    platforms: Texts = ()
    allow_host: Flag = False
    problems: tuple[Problem, ...] = field(default=(), metadata=INTERNAL)

    @property
    def refusal(self) -> str | None:
        """Why no call may go ahead: a safety setting is wrong, so its intent is unknown."""
        return refusal(self.problems, ("project_binaries", "platforms", "allow_host"))


def read_settings(hermes_config: object) -> Settings:
    values, problems = check_settings(Settings, hermes_config, PLUGIN)
    return Settings(**values, problems=tuple(problems))
