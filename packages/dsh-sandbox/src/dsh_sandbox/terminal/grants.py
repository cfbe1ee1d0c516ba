"""What a person has allowed beyond the settings. It is stored where no confined command can reach."""

import json
import os
import time
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from pathlib import Path

from .._common.validation import check_value
from ..confine.folders import locked
from ..confine.request import Machine
from ..errors import SandboxError

_FORMAT = 1
_CONVERSATION_SECONDS = 30 * 24 * 3600


class Kind(StrEnum):
    DOMAIN = "domain"
    PATH = "path"
    PORT = "port"


@dataclass(frozen=True, slots=True)
class Grant:
    kind: Kind
    value: str
    project: str
    conversation: str = ""
    """Empty if it holds for every conversation in the project."""
    given: float = field(default_factory=time.time, compare=False)


class Grants:
    def __init__(self, machine: Machine) -> None:
        self._file = Path(machine.state_folder, "grants.json")

    def of_project(self, project: str) -> list[Grant]:
        return [each for each in self._read() if each.project == project]

    def in_force(self, project: str, conversation: str) -> list[Grant]:
        return [each for each in self.of_project(project) if each.conversation in ("", conversation)]

    def add(self, grants: Iterable[Grant]) -> None:
        self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with locked(self._file.parent):
            self._write(dict.fromkeys([*self._read(), *grants]))

    def remove(self, grants: Collection[Grant]) -> None:
        if grants:
            with locked(self._file.parent):
                self._write(each for each in self._read() if each not in grants)

    def _read(self) -> list[Grant]:
        try:
            stored = json.loads(self._file.read_bytes())
            if stored["format"] > _FORMAT:
                message = f"{self._file} was made by a newer dsh-sandbox. Upgrade to use it."
                raise SandboxError("SANDBOX_BAD_CONFIG", message)
            grants: list[Grant] = check_value(list[Grant], stored["grants"], "grants")
        except FileNotFoundError:
            return []
        except (ValueError, KeyError, TypeError):
            message = f"{self._file} is damaged. Have the user remove it, and allow again what is needed."
            raise SandboxError("SANDBOX_BAD_CONFIG", message) from None
        oldest = time.time() - _CONVERSATION_SECONDS
        return [each for each in grants if not each.conversation or each.given > oldest]

    def _write(self, grants: Iterable[Grant]) -> None:
        draft = self._file.with_suffix(".new")
        with draft.open("w", encoding="utf-8") as file:
            json.dump({"format": _FORMAT, "grants": list(map(asdict, grants))}, file, indent=1)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self._file)
