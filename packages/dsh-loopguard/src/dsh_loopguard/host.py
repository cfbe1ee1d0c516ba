"""What the plugin needs from Hermes: one small function for each thing, imported on first use."""

import os
import sys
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


def redact(text: str) -> str:
    """Hermes' masking of secrets, even where the user has turned it off for tool output."""
    try:
        from agent.redact import redact_sensitive_text
    except ImportError:
        return text
    return str(redact_sensitive_text(text, force=True))


def hard_stop_compares_results_of(tool: str) -> bool:
    """Whether a change to this tool's result would put off Hermes' hard stop."""
    try:
        from agent.tool_guardrails import ToolCallGuardrailConfig
    except ImportError:
        return False
    guardrails = ToolCallGuardrailConfig.from_mapping(load_config().get("tool_loop_guardrails"))
    return bool(guardrails.hard_stop_enabled and tool in guardrails.idempotent_tools)


def in_background_review() -> bool:
    # Asked on every call, so it must not search for a module. Hermes loads this one at each turn.
    provenance = sys.modules.get("tools.skill_provenance")
    return bool(provenance and provenance.is_background_review())


def hermes_version() -> str | None:
    try:
        from hermes_cli import __version__
    except ImportError:
        return None
    return str(__version__)
