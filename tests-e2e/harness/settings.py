"""Which Hermes and which models to test, from the environment or a `.env` file."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from .backends import Backend, Local
from .endpoint import Model
from .envfile import SettingsError, assignments, expanded
from .models import BoastingModel, LiveModel, ScriptedModel
from .placement import backend_for, guard_live_model

__all__ = ["Settings", "SettingsError", "load"]

PROVIDER_URLS = {
    "ollama": "http://localhost:11434/v1",
    "openrouter": "https://openrouter.ai/api/v1",
    "anthropic": "https://api.anthropic.com/v1",
}
KEY = "HERMES_API_KEY"
NAMES = (
    "HERMES_BACKEND",
    "HERMES_BIN",
    "HERMES_BINARY",
    "HERMES_CONTAINER",
    "HERMES_CONTAINER_NAME",
    "HERMES_DOCKER_BIN",
    "HERMES_MODEL",
    "HERMES_MODELS",
    "HERMES_PROVIDER",
    "HERMES_SSH_HOST",
    "HERMES_SSH_KEY_PATH",
    "HERMES_SSH_OPTIONS",
    "HERMES_SSH_PORT",
    "HERMES_TEST_TIMEOUT",
    "HERMES_WRITE_SAFE_ROOT",
)
_SYNONYMS = (("HERMES_CONTAINER", "HERMES_CONTAINER_NAME"), ("HERMES_BIN", "HERMES_BINARY"))


@dataclass(frozen=True, slots=True)
class Settings:
    backend: Backend
    models: Mapping[str, Model]
    """By the label that they have in the report."""
    is_matrix: bool
    timeout: float
    write_root: Path | None
    bin_folder: str
    warnings: tuple[str, ...] = ()

    @property
    def is_default(self) -> bool:
        """Our own Hermes and the scripted model, which is what the tests that are not cases need."""
        return self.backend == Local() and list(self.models) == ["scripted"] and not self.bin_folder


def load(environment: Mapping[str, str], env_file: Path) -> Settings:
    written = assignments(env_file)
    in_file = expanded(written, environment)
    warnings = list(_unused(in_file, env_file))
    values = _merged(in_file, environment)
    timeout = values.get("HERMES_TEST_TIMEOUT", "120")
    if not re.fullmatch(r"\d+(\.\d+)?", timeout) or not float(timeout):
        raise SettingsError(f"HERMES_TEST_TIMEOUT must be a number of seconds, such as 120, not {timeout!r}.")
    for name in ("HERMES_WRITE_SAFE_ROOT", "HERMES_BIN"):
        if not values.get(name, "/").startswith("/"):
            raise SettingsError(f"{name} must be an absolute path where Hermes runs, not {values[name]!r}.")
    root = values.get("HERMES_WRITE_SAFE_ROOT")
    backend, models = backend_for(values), _models(values, environment)
    if any(isinstance(model, LiveModel) for model in models.values()):
        warnings += guard_live_model(backend, "HERMES_BACKEND" in values, written, environment)
    return Settings(
        backend,
        models,
        "HERMES_MODELS" in values,
        float(timeout),
        Path(root) if root else None,
        values.get("HERMES_BIN") or _folder_of(values.get("HERMES_BINARY", "hermes")),
        tuple(warnings),
    )


def _unused(in_file: Mapping[str, str], path: Path) -> Iterator[str]:
    """A warning for each setting that we have no use for. A misspelt one of ours is an error."""
    if in_file.get(KEY):
        raise SettingsError(f"Take {KEY} out of {path}, and export it: it is read from the environment only.")
    ours = [name.removeprefix("HERMES_") for name in NAMES]
    for name in in_file:
        if name.startswith("HERMES_") and name not in (*NAMES, KEY):
            if close := get_close_matches(name.removeprefix("HERMES_"), ours, n=1, cutoff=0.8):
                raise SettingsError(f"{path}: {name} is not a setting. Did you mean HERMES_{close[0]}?")
            yield f"{path}: {name} is not a setting of this suite, and is ignored."


def _merged(in_file: Mapping[str, str], environment: Mapping[str, str]) -> dict[str, str]:
    """The environment wins, also over the file's other name for a setting."""
    overridden = [name for names in _SYNONYMS if any(map(environment.get, names)) for name in names]
    values = {name: value for name, value in in_file.items() if name not in overridden} | dict(environment)
    return {name: values[name].strip() for name in NAMES if values.get(name, "").strip()}


def _folder_of(program: str) -> str:
    if program == "hermes":
        return ""
    if not (program.startswith("/") and program.endswith("/hermes")):
        raise SettingsError(f"HERMES_BINARY must be an absolute path that ends in /hermes, not {program!r}.")
    return str(Path(program).parent)


def _models(values: Mapping[str, str], environment: Mapping[str, str]) -> dict[str, Model]:
    provider = values.get("HERMES_PROVIDER", "")
    url = provider if provider.lower().startswith(("http://", "https://")) else ""
    if "HERMES_MODELS" in values:
        labels = [label.strip() for label in values["HERMES_MODELS"].split(",") if label.strip()]
    elif provider and "HERMES_MODEL" in values:
        labels = [f"{'custom' if url else provider}/{values['HERMES_MODEL']}"]
    elif provider or "HERMES_MODEL" in values:
        raise SettingsError("Set both HERMES_PROVIDER and HERMES_MODEL, or neither for the scripted model.")
    else:
        labels = ["scripted"]
    models = {label: _model(label, url, environment) for label in labels}
    if not models:
        raise SettingsError("HERMES_MODELS names no model. Write provider/model, separated by commas.")
    if len({model.url for model in models.values() if isinstance(model, LiveModel) and model.key}) > 1:
        raise SettingsError(f"One {KEY} would go to several providers. Test them in separate runs.")
    return models


def _model(label: str, custom_url: str, environment: Mapping[str, str]) -> Model:
    if label in ("scripted", "scripted/boasting"):
        return ScriptedModel() if label == "scripted" else BoastingModel()
    provider, _, name = label.partition("/")
    provider = provider.lower()
    url = custom_url if provider == "custom" else PROVIDER_URLS.get(provider)
    if not url or not name:
        raise SettingsError(
            f"{label!r} is not provider/model. The providers are {', '.join(PROVIDER_URLS)}, and custom "
            "for the URL in HERMES_PROVIDER."
        )
    key = environment.get(KEY, "").strip()
    if provider == "openrouter":
        key = key or environment.get("OPENROUTER_API_KEY", "").strip()
    if not (key.isascii() and key.isprintable()):
        raise SettingsError(f"The key for {provider} holds a character that can't be sent. Export it again.")
    if provider in ("openrouter", "anthropic") and not key:
        raise SettingsError(f"{provider} needs a key. Export {KEY}.")
    return LiveModel(name, url.rstrip("/"), "" if provider == "ollama" else key)
