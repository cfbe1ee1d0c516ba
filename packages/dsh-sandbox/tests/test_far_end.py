"""The program that runs on the remote host, driven directly, to have faults that ssh cannot give it."""

import ast
import json
import resource
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsh_sandbox.remote import far_end
from dsh_sandbox.remote.session import Replies

from .helpers import is_running, unique_sleep, wait_until

SOURCES = sorted(Path(far_end.__file__).parent.glob("*.py"))
SERVE = """
from dsh_sandbox.remote.far_end import commands, files, jobs, protocol, trees
protocol.serve(commands.JOBS | files.JOBS | jobs.JOBS | trees.JOBS)
"""


def perform(folder, *, hang_up=False, before=None, payload=b"", **job):
    """The answer and the output. The input stays open unless `hang_up`, as it does when a network is cut."""
    job = {"workdir": str(folder), "roots": [str(folder)], "cwd": None, "seconds": 60, **job}
    output = bytearray()
    replies = Replies("MARK", dict.fromkeys(("stdout", "stderr", "data"), output.extend))
    command, pipe = [sys.executable, "-c", SERVE, "MARK"], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, preexec_fn=before) as process:
        process.stdin.write(json.dumps(job).encode() + b"\n" + payload)
        process.stdin.flush()
        if hang_up:
            process.stdin.close()
        replies.write(process.stdout.read())
    return replies.answer, bytes(output)


def test_each_job(world):
    folder = world.workspace
    for content in ("first", "echo é\nexit 3\n"):
        assert perform(folder, do="write", path="f", content=content)[0]["bytes"] == len(content.encode())
    read = {"do": "read", "offset": 2, "limit": 5, "max_bytes": 4}
    assert perform(folder, path="f", **read)[0] == {"path": f"{folder}/f", "lines": ["exit"], "total": 2}
    assert perform(folder, path="..", **read)[0]["code"] == "REMOTE_DENIED"
    assert perform(folder, do="run", command="sh f") == ({"exit_code": 3}, "é\n".encode())


@pytest.mark.parametrize(
    ("how", "code"), [({"seconds": 1}, "REMOTE_TIMEOUT"), ({"hang_up": True}, "REMOTE_INTERRUPTED")]
)
def test_a_command_dies_when_its_caller_is_gone(world, how, code):
    sleep = unique_sleep()
    assert perform(world.workspace, do="run", command=f"{sleep} & {sleep}", **how)[0]["code"] == code
    wait_until(lambda: not is_running(sleep))


def test_a_write_that_fails_halfway_leaves_the_old_file(world):
    def small_files_only():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    world.write("f", "old")
    answer, _ = perform(
        world.workspace, before=small_files_only, do="write", path="f", content="x" * (2 << 20)
    )
    assert answer["code"] == "REMOTE_FILE"
    assert {path.name: path.read_text() for path in world.workspace.iterdir()} == {"f": "old"}


def test_a_job_is_started_read_and_killed(world):
    job = perform(world.workspace, do="start", command="seq 3; sleep 60", prints_settings=False)[0]["job"]
    look = {"do": "look", "job": job, "wait": 0, "offset": 2, "bytes": 2, "margin": 1}
    wait_until(lambda: perform(world.workspace, kill=False, **look)[1] == b"\n2\n3")
    assert perform(world.workspace, kill=True, **look)[0]["state"] == "killed"
    assert [each["job"] for each in perform(world.workspace, do="list_jobs")[0]["jobs"]] == [job]


@pytest.fixture
def packed(world):
    """The entries and the contents of a folder."""
    for name in ("from/a", "from/new/b"):
        world.write(name, "new")
    limits = {"max_bytes": 99, "max_entries": 99}
    entries = perform(world.workspace, do="list_tree", path="from", exclude=[], **limits)[0]["entries"]
    return entries, perform(world.workspace, do="pack", path="from", entries=entries)[1]


def test_a_file_that_changes_after_it_was_listed_is_not_packed(world, packed):
    world.write("from/a", "longer")
    answer, data = perform(world.workspace, do="pack", path="from", entries=packed[0])
    assert (answer["code"], data) == ("REMOTE_CHANGED", b"")


def test_a_copy_that_fails_while_it_is_moved_into_place_is_undone(world, packed):
    (entries, payload), target = packed, world.write("to/a", "old").parent
    unpack = {"do": "unpack", "path": "to", "overwrite": True, "payload": payload}
    too_long = ["x" * 300, "file", 0o644, 0, ""]
    assert perform(world.workspace, entries=[*entries, too_long], **unpack)[0]["code"] == "REMOTE_FILE"
    assert {path.name: path.read_text() for path in target.iterdir()} == {"a": "old"}
    assert perform(world.workspace, entries=entries, **unpack)[0]["replaced"] == 1
    assert [(target / name).read_text() for name in ("a", "new/b")] == ["new", "new"]


@settings(derandomize=True, deadline=None)
@given(st.binary(), st.integers(1, 40))
def test_replies_are_found_in_any_noise_and_any_pieces(noise, piece):
    output = bytearray()
    replies = Replies("MARK", {"stdout": output.extend})
    stream = (
        noise
        + noise.join(b"\nMARK %s\n" % line for line in (b"hello ", b"stdout aGk=", b"answer {}"))
        + noise
    )
    for start in range(0, len(stream), piece):
        replies.write(stream[start : start + piece])
    assert (replies.greeted, output, replies.answer) == (True, b"hi", {})


@pytest.mark.parametrize("source", SOURCES, ids=lambda path: path.stem)
def test_it_has_the_syntax_of_python_3_8(source):
    assert ast.parse(source.read_text(), feature_version=(3, 8)).body


def test_it_imports_no_private_module():
    imports = [
        n for path in SOURCES for n in ast.walk(ast.parse(path.read_text())) if isinstance(n, ast.Import)
    ]
    names = {alias.name for node in imports for alias in node.names}
    assert "json" in names
    assert not [name for name in names if name.startswith("_")]
