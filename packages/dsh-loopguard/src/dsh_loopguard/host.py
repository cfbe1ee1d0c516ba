"""What the plugin needs from Hermes: one small function for each thing, imported on first use."""

import os
from collections.abc import Mapping
from pathlib import Path

from .errors import LoopguardError


def hermes_home() -> Path:
    """The active profile's folder."""
    try:
        from hermes_constants import get_hermes_home
    except ImportError:
        return Path(os.environ.get("HERMES_HOME", "").strip() or Path.home() / ".hermes")
    return Path(get_hermes_home())


def load_config() -> Mapping[str, object]:
    """The active profile's config.yaml. Hermes shares this object: never change it."""
    try:
        from hermes_cli.config import load_config_readonly
    except ImportError:
        return _read_config(hermes_home() / "config.yaml")
    config: Mapping[str, object] = load_config_readonly()
    return config


def _read_config(path: Path) -> Mapping[str, object]:
    from .yamlfile import read_yaml

    if not path.exists():
        return {}
    config = read_yaml(path)
    if config is not None and not isinstance(config, Mapping):
        raise LoopguardError("LOOPGUARD_BAD_FILE", f"{path} must be a mapping of names to values.")
    return config or {}
