"""Keep the settings that passed their checks, for as long as config.yaml stays as it is.

Loading Hermes, a YAML parser and pydantic takes longer than all the rest of `dsh-sandbox run`.
"""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from .. import settings
from .._common import profile
from .._common.settings import plugin_section
from ..confine.request import Machine
from ..host import hermes, session
from ..settings import Settings

_FORMAT = 1


def load(machine: Machine) -> Settings:
    record, source = Path(machine.state_folder, "checked-settings.json"), _source()
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        kept = json.loads(record.read_bytes())
        if source and (kept["format"], kept["source"]) == (_FORMAT, source):
            return Settings(**{name: _frozen(value) for name, value in kept["settings"].items()})
    config, slips = hermes.config(), hermes.config_slips(settings.PLUGIN, settings.NAMES)
    chosen = settings.load(config, slips)
    # A warning must come each time, and a variable can have another value next time.
    written = plugin_section(profile.read_config(hermes.config_file()), settings.PLUGIN)
    if source and not settings.read(config, slips)[1] and "${" not in repr(written) and source == _source():
        with suppress(OSError):
            record.parent.mkdir(mode=0o700, exist_ok=True)
            record.write_text(json.dumps({"format": _FORMAT, "source": source, "settings": asdict(chosen)}))
    return chosen


def _source() -> str | None:
    """A digest of all that the settings come from. None if that is not only config.yaml."""
    if session.has_managed_config():
        return None
    try:
        config = hermes.config_file().read_bytes()
    except OSError:
        return None
    reader = (os.stat(settings.__file__).st_ctime_ns, hermes.is_installed())  # An upgrade changes this.
    return hashlib.sha256(ascii((reader, os.path.expanduser("~"), config)).encode()).hexdigest()


def _frozen(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value
