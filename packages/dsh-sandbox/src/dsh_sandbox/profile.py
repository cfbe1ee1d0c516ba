"""Find Hermes' folders and config.yaml for the command line, where Hermes may be absent."""

import importlib
import os
from collections.abc import Mapping
from pathlib import Path

from . import host
from .errors import SandboxError


def hermes_homes() -> tuple[str, ...]:
    """The active profile's folder, then the folder that holds every profile."""
    named = os.environ.get("HERMES_HOME", "").strip()
    home = Path(named or Path.home() / ".hermes")
    if home.parent.name == "profiles":
        return str(home), str(home.parent.parent)
    chosen = home / "active_profile"
    name = chosen.read_text().strip() if chosen.is_file() else ""
    return (str(home / "profiles" / name), str(home)) if name not in ("", "default") else (str(home),)


def load_config() -> Mapping[str, object]:
    """A file that cannot be read is an error: the defaults may allow more than it does."""
    path = Path(hermes_homes()[0], "config.yaml")
    if not path.exists():
        return {}
    try:
        loaded = _parse(path)
    except Exception as error:  # noqa: BLE001 - the YAML library is not ours to import by name
        cure = "Run this from Hermes' environment." if isinstance(error, ImportError) else "Correct the file."
        raise SandboxError("SANDBOX_BAD_CONFIG", f"{path} cannot be read: {error}\n{cure}") from None
    try:
        return host.config_of(str(path.parent))  # Hermes adds ${VARIABLES} and managed settings.
    except ImportError:
        return loaded


def _parse(path: Path) -> Mapping[str, object]:
    text = path.read_text(encoding="utf-8-sig")
    try:
        loaded = importlib.import_module("yaml").safe_load(text)
    except ImportError:
        loaded = (
            importlib.import_module("ruamel.yaml").YAML(typ="safe").load(text)
        )  # Newer Hermes has this one.
    if not isinstance(loaded or {}, Mapping):
        raise ValueError("it must be a mapping of names to values")
    return loaded or {}
