"""Choose where Hermes runs, and keep a live model off this machine if it was meant to run elsewhere."""

import os
import re
import shlex
import socket
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches

from .backends import Backend, Docker, Local, Ssh
from .envfile import SettingsError

_KINDS = ("local", "baremetal-ssh", "docker")
_USUAL_CONTAINER = "hermes-sandbox"  # hermes-tool-test-suite's.
_CONTAINER_WORDS = ("CONTAINER", "CONTAINERNAME", "HERMESCONTAINER")
_ENGINES = ("DOCKER", "PODMAN")
_REMOTE_WORDS = (*_ENGINES, "BACKEND", "SANDBOX", "SSH")
_LOOPBACK = re.compile(r"(?:ssh://)?(?:.*@)?\[?(?:localhost|127\.[\d.]+|::1|0\.0\.0\.0)\]?(?::\d+)?")


def backend_for(values: Mapping[str, str]) -> Backend:
    host = values.get("HERMES_SSH_HOST")
    container = values.get("HERMES_CONTAINER_NAME") or values.get("HERMES_CONTAINER")
    kind = values.get("HERMES_BACKEND", "docker" if host or container else "local").lower()
    if kind not in _KINDS:
        raise SettingsError(f"HERMES_BACKEND must be local, baremetal-ssh or docker, not {kind!r}.")
    if kind == "local":
        return Local()
    docker = Docker(container or _USUAL_CONTAINER, values.get("HERMES_DOCKER_BIN", "docker"))
    if host:
        return Ssh(host, _ssh_options(values), docker if kind == "docker" else None)
    if kind == "docker" and container:
        return docker
    needed = "HERMES_CONTAINER" if kind == "docker" else "HERMES_SSH_HOST"
    raise SettingsError(f"HERMES_BACKEND={kind} needs {needed}.")


def _ssh_options(values: Mapping[str, str]) -> tuple[str, ...]:
    try:
        options = shlex.split(values.get("HERMES_SSH_OPTIONS", ""))
    except ValueError as failure:
        raise SettingsError(f"HERMES_SSH_OPTIONS must be quoted as for a shell: {failure}.") from None
    if port := values.get("HERMES_SSH_PORT"):
        if not re.fullmatch(r"[0-9]{1,5}", port) or not 0 < int(port) < 65_536:
            raise SettingsError(f"HERMES_SSH_PORT must be a number from 1 to 65535, not {port!r}.")
        options += ["-p", port]
    if key := values.get("HERMES_SSH_KEY_PATH"):
        options += ["-i", os.path.expanduser(key)]
    return tuple(options)


def guard_live_model(
    backend: Backend, is_chosen: bool, written: Iterable[tuple[str, str]], environment: Mapping[str, str]
) -> list[str]:
    """Raises, or returns warnings. `is_chosen` tells that HERMES_BACKEND was set.

    It looks at every line, however its name is spelt, since what we did not understand is the danger.
    """
    if isinstance(backend, Docker) or (isinstance(backend, Ssh) and backend.then):
        return []
    # To blank a line from the environment counts only together with a choice of backend there.
    overridden = environment if environment.get("HERMES_BACKEND", "").strip() else {}
    lines = [(name, value) for name, value in written if name not in overridden]
    # Hermes' own variables, such as HERMES_DOCKER_BINARY, may be exported for other reasons.
    lines += [
        (name, value)
        for name, value in environment.items()
        if name.upper().startswith("HERMES") and _says(name, (*_CONTAINER_WORDS, "BACKEND"))
    ]
    given = [(name, value.strip().upper()) for name, value in lines if value.strip()]
    containers = [name for name, value in given if _names_a_container(name, value)]
    elsewhere = [name for name, _ in given if _says(name, ["HERMES"]) and _says(name, _REMOTE_WORDS)]
    if not is_chosen and (signs := containers + elsewhere):
        raise SettingsError(
            f"{signs[0]} suggests that Hermes is meant to run elsewhere, but the live model would run "
            f"commands on this machine. Name the container in HERMES_CONTAINER, or remove {signs[0]}."
        )
    if containers and _is_this_machine(backend):
        raise SettingsError(
            f"{containers[0]} names a container, but HERMES_BACKEND would let the live model run commands on "
            f"this machine. To use the container, set HERMES_BACKEND=docker. To run here, remove "
            f"{containers[0]} from .env and from the environment."
        )
    unused = containers + [name for name in elsewhere if backend == Local() and name == "HERMES_SSH_HOST"]
    return [f"{name} is ignored, because of HERMES_BACKEND." for name in dict.fromkeys(unused)]


def _names_a_container(name: str, value: str) -> bool:
    is_a_program = name.endswith(("_BIN", "_BINARY"))
    is_an_engine = value in _ENGINES and name != "HERMES_BACKEND"
    return not is_a_program and (is_an_engine or _says(name, _CONTAINER_WORDS))


def _says(name: str, words: Sequence[str]) -> bool:
    return any(get_close_matches(word, words, cutoff=0.8) for word in re.findall("[A-Z]+", name.upper()))


def _is_this_machine(backend: Backend) -> bool:
    if not isinstance(backend, Ssh):
        return True
    host = backend.host.lower()
    return bool(_LOOPBACK.fullmatch(host)) or host.rpartition("@")[2] == socket.gethostname().lower()
