import json
import signal
import subprocess
import sys

import pytest

from dsh_loopguard.cli import main
from dsh_loopguard.errors import LoopguardError
from dsh_loopguard.skillenv.middleware import filter_tool, open_choices

from .samples import EVERYTHING, offered, prompt_for

CREATE = """
import sys
from dsh_loopguard.skillenv.slash import open_commands
for number in range(int(sys.argv[2])):
    open_commands(None).create(f"{sys.argv[1]}{number}")
    print(flush=True)
"""


def creating(prefix, count):
    return subprocess.Popen([sys.executable, "-c", CREATE, prefix, str(count)], stdout=subprocess.PIPE)


def test_processes_at_once_lose_nothing():
    for process in [creating(prefix, 15) for prefix in "abc"]:
        process.communicate()
    assert len(open_choices().store.environments()) == 45


def test_a_killed_writer_leaves_the_store_whole_and_unlocked(hev):
    with creating("a", 100_000) as process:
        for _ in range(20):
            process.stdout.readline()
        process.send_signal(signal.SIGKILL)
    hev("env create after")
    assert {"a19", "after"} <= {each.name for each in open_choices().store.environments()}


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (b"", "is damaged"),
        (b'{"version": 1, "environments": [', "line 1"),
        (b"\xff\xfe\xfd", "is damaged"),
        (b"[]", "must be a JSON object"),
        (b'{"version": 1}', "environments is required"),
        (
            b'{"version": 1, "environments": [{"id": "a", "name": "b", "skills": {"c": "on"}}]}',
            "'auto' or 'off'",
        ),
        (b'{"version": 2}', "newer"),
    ],
)
def test_a_damaged_store_is_reported_hides_skills_and_is_left_alone(hev, ops, home, capsys, content, says):
    path = home / "state/skill-envs/environments.json"
    path.write_bytes(content)
    with pytest.raises(LoopguardError, match=says):
        hev("env create new")
    assert (offered("chat"), offered("other")) == (set(), EVERYTHING)
    assert says in prompt_for("chat")
    assert json.loads(filter_tool("skills_list", {}, None, "chat"))["code"] == "HEV_STORE"
    assert main(["doctor"]) == 1
    assert says in capsys.readouterr().out
    hev("env quit")
    assert (offered("chat"), path.read_bytes()) == (EVERYTHING, content)


def test_a_damaged_record_affects_only_its_conversation(hev, ops, home):
    [path] = (home / "state/skill-envs/conversations").iterdir()
    path.write_text("{")
    hev("env use ops", "other")
    with pytest.raises(LoopguardError, match="is damaged"):
        hev("env quit")
    assert (offered("chat"), offered("other"), path.read_text()) == (set(), {"deploy"}, "{")


def test_format_1_opens_also_from_a_windows_editor(home):
    folder = home / "state/skill-envs"
    (folder / "conversations").mkdir(parents=True)
    (folder / "environments.json").write_bytes(
        b'\xef\xbb\xbf{"version": 1,\r\n"environments": [{"id": "env-0123abcd", "name": "ops", '
        b'"skills": {"deploy": "auto", "sonnet": "off"}}]}\r\n'
    )
    (folder / "conversations/31e06f7d89feb99a0e6c0affe198748c.json").write_text(
        '{"version": 1, "session": "chat", "invoked": ["rollback"], '
        '"choices": [{"at": 5.5, "environment": "env-0123abcd", "by": "user", "pending": false}]}'
    )
    assert offered("chat") == {"deploy"}
    assert open_choices().selection("chat").invoked == {"rollback"}


def test_a_session_id_is_no_path(hev, ops, home):
    hev("env use ops", "../../../x")
    assert offered("../../../x") == {"deploy"}
    assert [path.name for path in home.iterdir()] == ["state"]
