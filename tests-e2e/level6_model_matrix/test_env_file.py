"""A `.env` of hermes-tool-test-suite works, and none lets a live model out of the container that it names."""

import os
import socket
import threading
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.backends import Docker, Local, Ssh
from harness.models import LiveModel
from harness.settings import SettingsError, load

LIVE = {"HERMES_MODELS": "scripted,ollama/small"}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("env") / ".env"

    def read(text, **environment):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load(environment, path)

    return read


def test_every_setting_of_the_old_suite_is_used_or_warned_of(read):
    chosen = read(
        "HERMES_SSH_HOST=me@lab   # the spare one\nHERMES_SSH_PORT=2200\nHERMES_SSH_KEY_PATH=~/keys/my lab\n"
        "HERMES_CONTAINER=older\nHERMES_CONTAINER_NAME=box\nHERMES_DOCKER_BIN=/usr/bin/podman\n"
        "ROOT=/srv\nHERMES_BINARY=${ROOT}/bin/hermes\nHERMES_PROVIDER=openrouter\nHERMES_MODEL=a/b\n"
        "HERMES_LOG_LEVEL=fake\nHERMES_VERIFY_SSH_HOST=me@lab\nDEEPEVAL_API_KEY=fake\n",
        OPENROUTER_API_KEY="fake",
    )
    options = ("-p", "2200", "-i", os.path.expanduser("~/keys/my lab"))
    assert chosen.backend == Ssh("me@lab", options, Docker("box", "/usr/bin/podman"))
    assert chosen.bin_folder == "/srv/bin"
    assert list(chosen.models.values()) == [LiveModel("a/b", "https://openrouter.ai/api/v1", "fake")]
    assert [warning.split()[1] for warning in chosen.warnings] == [
        "HERMES_LOG_LEVEL",
        "HERMES_VERIFY_SSH_HOST",
    ]
    assert "fake" not in repr(chosen)


@pytest.mark.parametrize(
    ("text", "environment", "backend"),
    [
        ("HERMES_SSH_HOST=lab\nHERMES_CONTAINER=box", {}, Ssh("lab", then=Docker("box"))),
        ("HERMES_SSH_HOST=lab", {}, Ssh("lab", then=Docker("hermes-sandbox"))),
        ("hermes_container_name=box\nHERMES_BACKEND=", {}, Docker("box")),
        ("HERMES_CONTAINER_NAME=box", {"HERMES_CONTAINER": "other"}, Docker("other")),
        ("HERMES_BACKEND=baremetal-ssh\nHERMES_SSH_HOST=lab\nHERMES_CONTAINER=box", {}, Ssh("lab")),
        ("HERMES_CONTAINER=box", {"HERMES_BACKEND": "local", "HERMES_CONTAINER": ""}, Local()),
        ("HERMES_BACKEND=local\nHERMES_DOCKER_BIN=docker\nHERMES_CONTAINER=", {}, Local()),
        ("HERMES_LOG_LEVEL=INFO\nSSH_AUTH_SOCK=/s", {"HERMES_DOCKER_BINARY": "podman"}, Local()),
    ],
)
def test_where_a_live_model_runs(read, text, environment, backend):
    assert read(text, **LIVE, **environment).backend == backend


@pytest.mark.parametrize(
    ("text", "environment", "says"),
    [
        ("HERMES_BACKEND=local\nHERMES_CONTAINER=box", {}, "HERMES_CONTAINER names a container"),
        ("HERMES_CONTAINER_NAME=box", {"HERMES_BACKEND": "local"}, "run here, remove HERMES_CONTAINER_NAME"),
        ("HERMES_BACKEND=local", {"HERMES_CONTAINER": "box"}, "HERMES_CONTAINER names"),
        ("HERMES_BACKEND=local\nHERMES_CONTAINER=box", {"HERMES_CONTAINER": ""}, "HERMES_CONTAINER names"),
        ("HERMES_BACKEND=local\nDOCKER_CONTAINER=box", {}, "DOCKER_CONTAINER names"),
        ("HERMES_BACKEND=local\nTERMINAL_ENV=docker", {}, "TERMINAL_ENV names"),
        ("HERMES_BACKEND=docker\nHERMES_BACKEND=local\nHERMES_CONTAINER=box", {}, "names a container"),
        *(
            (f"HERMES_BACKEND=baremetal-ssh\nHERMES_SSH_HOST={host}\nHERMES_CONTAINER=box", {}, "names a")
            for host in ("me@localhost", "127.0.0.1", "ssh://[::1]:22", socket.gethostname())
        ),
        ("HERMES_CONTAINER=box", {"HERMES_CONTAINER": ""}, "HERMES_CONTAINER suggests"),
        ("HERMES_CONTAINER=box\nHERMES_CONTAINER=", {}, "HERMES_CONTAINER suggests"),
        ("HERMES_CONTAINER=${UNSET}", {}, "HERMES_CONTAINER suggests"),
        ("HEMRES_CONTAINER=box", {}, "HEMRES_CONTAINER suggests"),
        ("A=1\n\ufeffHERMES_CONTAINER=box", {}, "HERMES_CONTAINER suggests"),
        ("HERMES_DOCKER_NAME=box", {}, "HERMES_DOCKER_NAME"),
        ("HERMES_SSH_PORT=22", {}, "HERMES_SSH_PORT suggests"),
        ("", {"hermes_container": "box"}, "hermes_container suggests"),
        ("HERMES_CONTANER=box", {}, "Did you mean HERMES_CONTAINER?"),
        ("HERMES_BACKEND=docker-ssh\nHERMES_CONTAINER=box", {}, "must be local, baremetal-ssh or docker"),
        ("HERMES_CONTAINER: box", {}, "line 1"),
        ("A='open\nHERMES_CONTAINER=box\n# Hermes'", {}, "quote is left open"),
        ("HERMES_CONTAINER=box".encode("utf-16-le"), {}, "not UTF-8"),
        ("HERMES_SSH_HOST=lab\nHERMES_SSH_PORT=ssh", {}, "from 1 to 65535"),
        ("HERMES_BINARY=bin/hermes", {}, "absolute path"),
        ("A=xx\n" + "A=${A}${A}\n" * 60, {}, "over 64 KiB"),
        ("A=" + "${" * 3_000, {}, "a line of over 4,096"),
        ("#" * 70_000, {}, "over 64 KiB"),
    ],
    ids=lambda value: ascii(value)[:50],
)
def test_what_stops_the_run(read, text, environment, says):
    with pytest.raises(SettingsError) as wrong:
        read(text, **LIVE, **environment)
    assert says in str(wrong.value)


def test_a_pipe_is_read_a_folder_is_not_and_a_dead_link_stops_the_run(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=["HERMES_CONTAINER=box"], daemon=True).start()
    assert load(LIVE, pipe).backend == Docker("box")
    assert load(LIVE, tmp_path).backend == Local()
    (tmp_path / "link").symlink_to("gone")
    with pytest.raises(SettingsError, match="Cannot read"):
        load(LIVE, tmp_path / "link")


PIECES = ["HERMES_BACKEND=", "HERMES_CONTAINER=", "local", "A=", "export ", "${A}", *"\n\n\r'\"# =\\\ufeff"]
NOISE = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    NOISE,
    st.sampled_from(["HERMES_CONTAINER", "export hermes_container_name", "CONTAINER", "HERMES-CONTIANER"]),
    NOISE,
)
def test_no_other_line_undoes_a_container(read, before, name, after):
    with suppress(SettingsError):
        assert isinstance(read(f"{before}\n{name}=box\n{after}", **LIVE).backend, Docker)
