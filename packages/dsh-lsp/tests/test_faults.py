"""A server that goes wrong gives a coded error or a doubt, and the next query works."""

import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import ty

from dsh_lsp.catalog.servers import SERVERS
from dsh_lsp.client.lifecycle.notifications import Notifications

from .helpers import FaultyProject, eventually, is_running, spots

HOVER = "textDocument/hover"
FINE = {"text": "fine"}


def progress(kind):
    return {"method": "$/progress", "params": {"token": 1, "value": {"kind": kind, "title": "Indexing"}}}


def where(line, character=0, end=4):
    return {"start": {"line": line, "character": character}, "end": {"line": line, "character": end}}


@pytest.mark.parametrize(
    ("faults", "code", "words", "starts"),
    [
        ({"initialize": "crash"}, "LSP_SPAWN", "out of cheese", 1),
        ({"initialize": "junk"}, "LSP_SPAWN", "Welcome to the server!", 1),
        ({"initialize": {"error": {"code": 1, "message": "no licence"}}}, "LSP_SPAWN", "no licence", 1),
        ({HOVER: "crash"}, "LSP_ERROR", "exited with 1. Its stderr ends: out of cheese", 2),
        ({HOVER: "junk"}, "LSP_ERROR", "not LSP to its stdout: b'Welcome", 2),
        ({HOVER: "flood"}, "LSP_ERROR", "flooded its stderr", 2),
        ({HOVER: {"send": [{"method": "$/progress"}]}}, "LSP_ERROR", "could not be handled", 2),
        ({HOVER: {"result": {"contents": 7}}}, "LSP_ERROR", "made no sense", 1),
        (
            {HOVER: {"error": {"code": -32603, "message": "oops"}}},
            "LSP_ERROR",
            "refused textDocument/hover: oops",
            1,
        ),
        ({HOVER: {"result": {"contents": {"value": 7}}}}, "LSP_ERROR", "made no sense", 1),
        ({HOVER: {"error": {"code": -32601}}}, "LSP_ERROR", "(-32601). Use `search`", 1),
    ],
)
def test_a_fault_gives_a_coded_error(tmp_path, faults, code, words, starts):
    with FaultyProject(tmp_path, faults) as project:
        result = project.hover()
        assert (result["code"], len(project.received("initialize"))) == (code, starts)
        assert words in result["error"]
        assert len(result["error"]) < 2500


def test_our_own_fault_is_logged_as_ours(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("dsh_lsp.actions.hover.Hover", lambda text: {}["slip"])
    with FaultyProject(tmp_path) as project:
        assert project.hover()["error"].startswith("This is a fault in dsh-lsp (KeyError('slip'))")
    assert "KeyError: 'slip'" in caplog.text


@pytest.mark.parametrize("fault", [["crash", {}], ["junk", {}], "chatter", {"busy": 3}])
def test_a_passing_fault_is_overcome(tmp_path, fault):
    with FaultyProject(tmp_path, {HOVER: fault}) as project:
        assert project.hover() == FINE


@pytest.mark.parametrize("faults", [{"initialize": ["freeze", {}]}, {HOVER: ["freeze", {}]}])
def test_a_frozen_server_times_out_and_is_replaced(tmp_path, faults):
    with FaultyProject(tmp_path, faults) as project:
        project.configure(timeout=3)
        assert project.hover()["code"] == "LSP_TIMEOUT"
        project.configure(timeout=60)
        assert project.hover() == FINE
        assert not is_running(project.received("initialize")[0]["pid"])


def test_a_server_that_stops_reading_cannot_block_a_large_write(tmp_path):
    with FaultyProject(tmp_path, {"initialized": "freeze"}) as project:
        project.write({"a.py": "name = 1\n" * 200_000}).configure(timeout=2)
        assert project.ask("diagnostics", file="a.py")["incomplete"].startswith(
            "ty sent no diagnostics in time"
        )


def test_an_interrupt_cancels_the_request_and_keeps_the_server(tmp_path):
    with FaultyProject(tmp_path, {HOVER: "ignore"}) as project:
        project.call_with(interrupted=lambda: bool(project.received(HOVER)))
        assert project.hover()["code"] == "LSP_INTERRUPTED"
        eventually(lambda: project.received("$/cancelRequest"))
        assert project.received("$/cancelRequest")[0]["params"] == {"id": project.received(HOVER)[0]["id"]}
        project.call_with(interrupted=lambda: False)
        assert project.ask("symbols", file="a.py") == {"symbols": []}
        assert len(project.received("initialize")) == 1


def test_a_server_that_never_finishes_loading_is_asked_and_doubted(tmp_path):
    with FaultyProject(tmp_path, {"initialize": {"send": [progress("begin")]}}, name="unknown") as project:
        project.configure(timeout=4)
        assert project.hover() == FINE | {
            "incomplete": "unknown was still loading the project (Indexing); ask again"
        }


def test_an_unknown_server_that_starts_indexing_late_is_asked_again(tmp_path):
    faults = {"textDocument/documentSymbol": {"send": [progress("begin")]}}
    with FaultyProject(tmp_path, faults, name="unknown") as project:
        project.configure(timeout=4)
        assert "Indexing" in project.ask("symbols", file="a.py")["incomplete"]
        assert len(project.received("textDocument/documentSymbol")) > 1


def test_the_servers_own_requests_are_answered(tmp_path):
    requests = {
        "workspace/configuration": {
            "items": [{"section": "a.b"}, {"section": "a.b.c.d"}, {"section": "x/y.z"}]
        },
        "workspace/workspaceFolders": None,
        "window/workDoneProgress/create": {"token": 1},
        "workspace/applyEdit": {"edit": {}},
        "custom/thing": {},
    }
    send = [{"id": method, "method": method, "params": params} for method, params in requests.items()]
    entry = {
        "settings": {"a": {"b": 1}, "x/y.z": 2},
        "initialization_options": {"fast": True},
        "language_id": "snake",
    }
    with FaultyProject(tmp_path, {"initialize": {"send": send}}, name="mine", **entry) as project:
        assert project.hover() == FINE
        replies = {reply["id"]: reply.get("result", reply.get("error")) for reply in project.received()}
        assert replies.pop("workspace/applyEdit")["applied"] is False
        assert replies.pop("custom/thing")["code"] == -32601
        assert replies == {
            "workspace/configuration": [1, None, 2],
            "workspace/workspaceFolders": [{"uri": project.root.as_uri(), "name": "project"}],
            "window/workDoneProgress/create": None,
        }
        assert project.received("initialize")[0]["params"]["initializationOptions"] == {"fast": True}
        assert project.received("textDocument/didOpen")[0]["params"]["textDocument"]["languageId"] == "snake"


@pytest.mark.parametrize(("encoding", "units"), [("utf-8", 9), ("utf-16", 7), ("utf-32", 6)])
def test_columns_are_sent_in_the_servers_encoding(tmp_path, encoding, units):
    with FaultyProject(
        tmp_path, {"initialize": {"result": {"capabilities": {"positionEncoding": encoding}}}}
    ) as project:
        project.write({"a.py": '"😀";  name\n'}).ask("hover", file="a.py", line=1, col=7)
        assert project.received(HOVER)[0]["params"]["position"] == {"line": 0, "character": units}


@pytest.mark.parametrize(
    ("uri", "line", "doubt"),
    [
        ("{root}/gone.py", 0, "not on disk"),
        ("{root}/a.py", 9, "not on disk"),
        ("jar:x", 0, "no file on disk"),
    ],
)
def test_a_place_that_is_not_on_disk_is_left_out_and_doubted(tmp_path, uri, line, doubt):
    root = (tmp_path.resolve() / "project").as_uri()
    reply = [{"uri": uri.format(root=root), "range": where(line)}, {"uri": f"{root}/a.py", "range": where(0)}]
    with FaultyProject(tmp_path, {"textDocument/definition": {"result": reply}}) as project:
        result = project.ask("definitions", file="a.py", line=1, col=1)
        assert spots(result) == [("a.py", 1, 1)]
        assert doubt in result["incomplete"]


@pytest.mark.parametrize(("version", "expected"), [(0, []), (1, ["new"]), (None, ["new"])])
def test_only_diagnostics_for_the_current_text_count(tmp_path, version, expected):
    def published(message):
        uri, found = (tmp_path.resolve() / "project/a.py").as_uri(), [{"range": where(0), "message": message}]
        return {"method": "textDocument/publishDiagnostics", "params": {"uri": uri, "diagnostics": found}}

    old, new = published("old"), published("new")
    if version is not None:
        old["params"]["version"], new["params"]["version"] = -1, version
    with FaultyProject(tmp_path, {"textDocument/didOpen": {"send": [old, new]}}) as project:
        project.configure(timeout=60 if expected else 3)
        result = project.ask("diagnostics", file="a.py")
        assert [each["msg"] for each in result["diagnostics"]] == expected
        assert ("incomplete" in result) == (not expected)


def test_a_real_server_killed_between_queries_is_replaced(project):
    project.providers({"ty": {"command": ["sh", "-c", "echo $$ > ../pid; exec ty server"]}})
    project.write({"a.py": "def save(): ...\n«save()\n"}).check_references(symbol="save")
    os.kill(int((project.base / "pid").read_text()), signal.SIGKILL)
    project.check_references(symbol="save")


def test_a_dead_program_is_passed_over(project):
    project.write(
        {"a.py": "def save(): ...\n«save()\n", "node_modules/.bin/ty": "#!/bin/sh\ntouch ../ran\nexit 1\n"}
    )
    (project.root / "node_modules/.bin/ty").chmod(0o755)
    project.call_with(env={**project.caller.env, "PATH": f"{project.root}/node_modules/.bin:/usr/bin:/bin"})
    project.configure(project_binaries=False)
    project.check_references(symbol="save")
    assert not (project.base / "ran").exists()
    project.configure(project_binaries=True)
    project.check_references(symbol="save")
    assert (project.base / "ran").exists()


@pytest.mark.parametrize(("kills", "is_kept"), [(1, True), (9, False)])
def test_a_program_that_is_killed_as_it_starts_is_tried_once_more(project, kills, is_kept):
    script = f"#!/bin/sh\necho >> ../starts\n[ $(wc -l < ../starts) -gt {kills} ] || kill -9 $$\n"
    script += f'touch ../served\nexec {shlex.quote(ty.find_ty_bin())} "$@"\n'
    project.write({"a.py": "def save(): ...\n«save()\n", "node_modules/.bin/ty": script})
    (project.root / "node_modules/.bin/ty").chmod(0o755)
    project.configure(project_binaries=True)
    project.check_references(symbol="save")
    assert len((project.base / "starts").read_text()) == 2
    assert (project.base / "served").exists() == is_kept


def test_no_server_outlives_a_killed_host(tmp_path):
    script = (
        "import sys, time; from tests.helpers import FaultyProject\n"
        "FaultyProject(sys.argv[1], {'initialize': 'fork', 'textDocument/hover': 'freeze'}).hover()"
    )
    (tmp_path / "tmp").mkdir()
    env = os.environ | {"TMPDIR": str(tmp_path / "tmp")}
    with subprocess.Popen(
        [sys.executable, "-c", script, tmp_path], cwd=Path(__file__).parents[1], env=env
    ) as host:
        try:
            eventually(
                lambda: (tmp_path / "log.jsonl").exists() and HOVER in (tmp_path / "log.jsonl").read_text()
            )
            pids = (tmp_path / "pids").read_text().split()
            assert all(map(is_running, pids))
            assert list((tmp_path / "tmp").iterdir())
        finally:
            host.kill()
    eventually(lambda: not any(map(is_running, pids)) and not list((tmp_path / "tmp").iterdir()))


@pytest.mark.parametrize(
    ("message", "casts_doubt"),
    [
        ('Invalid settings: unexpected gopls setting "pullDiagnostics"', False),
        ('Invalid settings: unexpected gopls setting "pullDiagnostics"; no go.mod', True),
    ],
)
def test_an_older_gopls_may_refuse_our_optional_setting(message, casts_doubt):
    notifications = Notifications(next(server for server in SERVERS if server.name == "gopls"), {}, [])
    notifications.notified("window/showMessage", {"type": 1, "message": message})
    assert bool(notifications.last_error) == casts_doubt
