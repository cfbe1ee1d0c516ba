"""The profile that a command works in: the one that `hermes` would choose in its place."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .errors import ToolError


def homes(environ: Mapping[str, str] = os.environ) -> tuple[Path, Path]:
    """The active profile's folder, and the folder that holds every profile. They may be the same."""
    named = os.path.expandvars(environ.get("HERMES_HOME", "").strip())
    home = Path(named or "~/.hermes").expanduser()
    if home.parent.name == "profiles":
        return home, home.parent.parent
    choice = home / "active_profile"
    # A command that an agent runs stays in that agent's profile.
    if (named and environ.get("HERMES_SESSION_ID")) or not choice.is_file():
        return home, home
    name = choice.read_text(encoding="utf-8-sig", errors="replace").strip().lower()
    return (home if name in ("", "default") else home / "profiles" / name), home


def activate() -> None:
    """Point this process, and the Hermes code that it loads, at the active profile."""
    home, root = homes()
    if home != root and not home.is_dir():
        raise ToolError(
            "BAD_PROFILE", f"The profile {home.name} does not exist. Run `hermes profile use default`."
        )
    os.environ["HERMES_HOME"] = str(home)


def yaml_reader() -> Any:
    from ruamel.yaml import YAML

    yaml = YAML(typ="safe", pure=True)
    yaml.allow_duplicate_keys = True
    return yaml


def read_config(file: Path) -> Mapping[str, object]:
    """config.yaml where there is no Hermes to load it. `find_slips` reports a file that can't be read."""
    yaml = yaml_reader()
    try:
        loaded = yaml.load(file.read_text(encoding="utf-8-sig"))
    except Exception:  # noqa: BLE001 - ruamel lets errors of every kind out
        return {}
    return loaded if isinstance(loaded, Mapping) else {}
