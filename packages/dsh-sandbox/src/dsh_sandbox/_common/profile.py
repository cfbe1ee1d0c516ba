"""The profile that a command works in: the one that `hermes` would choose in its place."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .errors import ToolError

_MOST_REPEATED = 20_000
_ANCHOR_OR_ALIAS = re.compile(r"([&*])([^\s,\[\]{}]+)")


class TooManyAliases(ValueError):
    """A few lines of YAML can stand for billions of values, or for no end of them."""

    def __str__(self) -> str:
        return (
            f"an alias holds itself, or aliases repeat over {_MOST_REPEATED:,} values. "
            "Remove that alias, or use fewer."
        )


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
    _refuse_endless_aliases(home / "config.yaml")
    os.environ["HERMES_HOME"] = str(home)


def _refuse_endless_aliases(file: Path) -> None:
    """Hermes' loader would hang or crash on them, before `find_slips` could name the cause."""
    try:
        text = file.read_text(encoding="utf-8-sig")
        marks = set(_ANCHOR_OR_ALIAS.findall(text))
        # Parsing is slow, and few files have an alias.
        if any(mark == "*" and ("&", name) in marks for mark, name in marks):
            compose_config(text)
    except TooManyAliases as error:
        raise ToolError("BAD_PROFILE", f"{file}: {error}") from None
    except Exception:  # noqa: BLE001 - `find_slips` reports every other fault
        return


def compose_config(text: str) -> Any:
    """The nodes of a config.yaml, or None if it is empty. They can be walked with each alias followed."""
    root = _yaml().compose(text)
    waiting, seen, repeated = [root] if root else [], set(), 0
    while waiting:
        if (node := waiting.pop()).id == "scalar":
            continue
        below = node.value if node.id == "sequence" else [each for pair in node.value for each in pair]
        if node in seen and (repeated := repeated + len(below)) > _MOST_REPEATED:
            raise TooManyAliases
        seen.add(node)
        waiting += below
    return root


def construct_config(root: Any) -> object:
    """It changes the nodes, where they have a merge."""
    return _yaml().constructor.construct_document(root) if root else None


def _yaml() -> Any:
    from ruamel.yaml import YAML

    yaml = YAML(typ="safe", pure=True)
    yaml.allow_duplicate_keys = True
    return yaml


def read_config(file: Path) -> Mapping[str, object]:
    """config.yaml where there is no Hermes to load it. `find_slips` reports a file that can't be read."""
    try:
        loaded = construct_config(compose_config(file.read_text(encoding="utf-8-sig")))
    except Exception:  # noqa: BLE001 - ruamel lets errors of every kind out
        return {}
    return loaded if isinstance(loaded, Mapping) else {}
