"""What each plugin asks of Hermes: its profile, its settings and its health. The same in each dsh package."""

import re
from collections.abc import Collection, Iterator, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._common import profile
from . import needs
from .need import Need

if TYPE_CHECKING:
    from .._common.doctor import Check
    from .._common.validation import Problem

NEWEST_TESTED = (0, 22)


def is_installed() -> bool:
    return any(map(find_spec, ("hermes_cli", "hermes_agent")))


def home() -> Path:
    """The active profile's folder."""
    return Path(needs.HOME()) if is_installed() else profile.homes()[0]


def config() -> Mapping[str, Any]:
    """The active profile's config.yaml. Hermes shares this object, so it must not be changed."""
    loaded: Mapping[str, Any] = needs.CONFIG() if is_installed() else profile.read_config(config_file())
    return loaded


def config_file() -> Path:
    return home() / "config.yaml"


def config_slips(plugin: str, names: Collection[str], sections: Collection[str] = ()) -> list["Problem"]:
    """What keeps `config()` from holding what the operator wrote. See `find_slips`."""
    from .._common.slips import find_slips
    from .._common.validation import Problem

    slips = list(find_slips(config_file(), plugin, names, sections))
    config()  # Hermes notices a broken file only when it loads it.
    if (
        all(slip.key for slip in slips)
        and needs.CONFIG_FAILURE.applies
        and (failure := needs.CONFIG_FAILURE())
    ):
        # Hermes' own message quotes the file, which may hold secrets.
        line = "".join(f", line {number}" for number in re.findall(r"line (\d+), column", failure)[-1:])
        message = f"{config_file()}{line}: Hermes can't read this. If a key is repeated, merge the two."
        slips.append(Problem("", message))
    return slips


def checks(plugin: str) -> Iterator["Check"]:
    """For `doctor`: this Hermes, and each row of the table that it does not meet."""
    from .._common.doctor import Check

    if not is_installed():
        fix = f"To check the plugin inside Hermes, run `hermes {plugin} doctor`."
        yield Check("hermes", True, "not in this Python, so only the command line works", fix)
        return
    rows = [row for row in vars(needs).values() if isinstance(row, Need)]
    faults = [(row, fault) for row in rows if (fault := _fault(row))]
    for row, fault in faults:
        if row.fallback:
            yield Check("hermes", True, f"{fault}; so {row.fallback}")
        else:
            yield Check("hermes", False, fault, f"Update {plugin}, or use a Hermes that it was tested with.")
    if all(row.fallback for row, _ in faults):
        yield _standing(plugin)


def _fault(row: Need) -> str | None:
    try:
        if not row.applies:
            return None
        found = row.get()
        if row.probe is None or row.probe(found):
            return None
    except Exception as error:  # noqa: BLE001 - reporting it is the job
        return str(error) if isinstance(error, ImportError) else f"{row.purpose} fails here: {error!r:.200}"
    return f"{row.places[0].replace(':', '.')} does not behave as it must for {row.purpose}"


def _standing(plugin: str) -> "Check":
    from .._common.doctor import Check

    version = str(needs.VERSION.find() or "0.0.0")
    release = tuple(map(int, re.findall(r"\d+", version)[:2]))
    # A checkout that Hermes' installer has not stamped calls itself 0.0.0.
    untested = release > NEWEST_TESTED or not any(release)
    note = f", which is newer than any that {plugin} was tested with" if untested else ""
    lists = config().get("plugins")
    enabled, disabled = (
        lists.get(key) if isinstance(lists, Mapping) else () for key in ("enabled", "disabled")
    )
    if isinstance(enabled, list) and plugin in enabled and plugin not in (disabled or ()):
        return Check("hermes", True, f"enabled in Hermes {version}{note}")
    return Check(
        "hermes",
        False,
        f"{plugin} is not enabled in Hermes {version}{note}",
        f"hermes plugins enable {plugin}",
    )
