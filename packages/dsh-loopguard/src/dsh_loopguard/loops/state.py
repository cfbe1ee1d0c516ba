"""Read and write the JSON state of a loop or a graph."""

import json
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

from ..errors import LoopguardError
from ..storage import write_atomically

VERSION = 1
T = TypeVar("T")


def load(path: Path, build: Callable[..., T], cure: str) -> T:
    """`build` gets the stored fields as keywords, or none if there is no file. Bad state is left as it is."""
    try:
        fields: dict[str, Any] = json.loads(path.read_bytes())
        version = fields.pop("version", VERSION)
        if version > VERSION:
            raise LoopguardError(
                "LOOPGUARD_BAD_STATE", f"{path} was written by a newer dsh-loopguard. Upgrade this one."
            )
        return build(**fields)
    except FileNotFoundError:
        return build()
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise LoopguardError("LOOPGUARD_BAD_STATE", f"{path} is damaged ({error}). {cure}") from None


def save(path: Path, fields: Mapping[str, object]) -> None:
    write_atomically(path, json.dumps({"version": VERSION, **fields}, ensure_ascii=False, indent=1) + "\n")


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
