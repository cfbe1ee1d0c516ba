"""Which Hermes and which models to test, from the environment or a `.env` file."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from io import StringIO
from pathlib import Path

from dotenv.parser import parse_stream

from .backends import Backend, Docker, Local, Ssh
from .endpoint import Model
from .models import BoastingModel, LiveModel, ScriptedModel

PROVIDER_URLS = {
    "ollama": "http://localhost:11434/v1",
    "openrouter": "https://openrouter.ai/api/v1",
    "anthropic": "https://api.anthropic.com/v1",
}
KEY = "HERMES_API_KEY"
NAMES = (
    "HERMES_BACKEND",
    "HERMES_BIN",
    "HERMES_CONTAINER",
    "HERMES_MODEL",
    "HERMES_MODELS",
    "HERMES_PROVIDER",
    "HERMES_SSH_HOST",
    "HERMES_SSH_OPTIONS",
    "HERMES_TEST_TIMEOUT",
    "HERMES_WRITE_SAFE_ROOT",
)


class SettingsError(Exception):
    """A wrong setting, and its cure."""


@dataclass(frozen=True, slots=True)
class Settings:
    backend: Backend
    models: Mapping[str, Model]
    """By the label that they have in the report."""
    is_matrix: bool
    timeout: float
    write_root: Path | None
    bin_folder: str

    @property
    def is_default(self) -> bool:
        """Our own Hermes and the scripted model, which is what the tests that are not cases need."""
        return self.backend == Local() and list(self.models) == ["scripted"] and not self.bin_folder


def load(environment: Mapping[str, str], env_file: Path) -> Settings:
    values = _read_file(env_file) | {name: environment[name] for name in NAMES if name in environment}
    values = {name: value.strip() for name, value in values.items() if value.strip()}
    timeout = values.get("HERMES_TEST_TIMEOUT", "120")
    if not re.fullmatch(r"\d+(\.\d+)?", timeout) or not float(timeout):
        raise SettingsError(f"HERMES_TEST_TIMEOUT must be a number of seconds, such as 120, not {timeout!r}.")
    for name in ("HERMES_WRITE_SAFE_ROOT", "HERMES_BIN"):
        if not values.get(name, "/").startswith("/"):
            raise SettingsError(f"{name} must be an absolute path where Hermes runs, not {values[name]!r}.")
    root = values.get("HERMES_WRITE_SAFE_ROOT")
    return Settings(
        _backend(values),
        _models(values, environment.get(KEY, "").strip()),
        "HERMES_MODELS" in values,
        float(timeout),
        Path(root) if root else None,
        values.get("HERMES_BIN", ""),
    )


def _read_file(path: Path) -> dict[str, str]:
    if not path.is_file():
        return {}
    raw = path.read_bytes()
    try:
        text = raw.decode("utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeError:
        raise SettingsError(f"{path} is not UTF-8. Save it as UTF-8.") from None
    values = {}
    # A line is never quoted in an error, since it could hold a key.
    for line in parse_stream(StringIO(text, newline=None)):
        name = (line.key or "").upper()
        if line.error or (name and line.value is None):
            raise SettingsError(f"{path}, line {line.original.line}: write it as NAME=value.")
        if name == KEY and line.value:
            raise SettingsError(
                f"Take {KEY} out of {path}, and export it: it is read from the environment only."
            )
        if name.startswith("HERMES_") and name not in (*NAMES, KEY):
            close = get_close_matches(name, NAMES, n=1, cutoff=0)[0]
            raise SettingsError(f"{path}: {name} is not a setting. Did you mean {close}?")
        if name in NAMES:
            values[name] = line.value or ""
    return values


def _backend(values: Mapping[str, str]) -> Backend:
    kind = values.get("HERMES_BACKEND", "local").lower()
    needs = {"local": None, "baremetal-ssh": "HERMES_SSH_HOST", "docker": "HERMES_CONTAINER"}
    if kind not in needs:
        raise SettingsError(f"HERMES_BACKEND must be local, baremetal-ssh or docker, not {kind!r}.")
    if kind == "local":
        return Local()
    if needs[kind] not in values:
        raise SettingsError(f"HERMES_BACKEND={kind} needs {needs[kind]}.")
    docker = Docker(values["HERMES_CONTAINER"]) if kind == "docker" else None
    if docker and "HERMES_SSH_HOST" not in values:
        return docker
    try:
        return Ssh(
            values["HERMES_SSH_HOST"], tuple(shlex.split(values.get("HERMES_SSH_OPTIONS", ""))), docker
        )
    except ValueError as failure:
        raise SettingsError(f"HERMES_SSH_OPTIONS must be quoted as for a shell: {failure}.") from None


def _models(values: Mapping[str, str], key: str) -> dict[str, Model]:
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
    if not (key.isascii() and key.isprintable()):
        raise SettingsError(f"{KEY} holds a character that can't be sent. Export it again.")
    models = {label: _model(label, url, key) for label in labels}
    if not models:
        raise SettingsError("HERMES_MODELS names no model. Write provider/model, separated by commas.")
    if len({model.url for model in models.values() if isinstance(model, LiveModel) and model.key}) > 1:
        raise SettingsError(f"One {KEY} would go to several providers. Test them in separate runs.")
    return models


def _model(label: str, custom_url: str, key: str) -> Model:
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
    if provider in ("openrouter", "anthropic") and not key:
        raise SettingsError(f"{provider} needs a key. Export {KEY}.")
    return LiveModel(name, url.rstrip("/"), "" if provider == "ollama" else key)
