"""The setting `hold`: the agent works on an overlay, and the user goes on working beneath it."""

import json
import socket
import threading
from functools import partial

import pytest

from dsh_sandbox import plugin
from dsh_sandbox.cli import main
from dsh_sandbox.host import tool_calls
from dsh_sandbox.terminal import sessions
from dsh_sandbox.terminal.shell import Script
from dsh_sandbox.tool import enforce, terminal

from .helpers import git, is_running, repository, tree, unique_sleep, wait_until
from .previewing import on_host


@pytest.fixture(autouse=True)
def _holding(world):
    world.confine()
    world.settings["hold"] = True
    world.hermes["PROVIDERS"] = object()
    world.write("~/.gitconfig", "[user]\nname = Me\nemail = me@example.com\n")
    world.hermes["ALWAYS_BLOCKED"] = lambda command, sudo_guard: "reboot" in command


@pytest.fixture
def checkout(world):
    for name in ("a", "b", "build/out"):
        world.write(name, f"{name}\n")
    git(repository(world.workspace), "add", ".")
    git(world.workspace, "commit", "-qm", "files")
    return world.workspace


def save(world, name, text):
    """As an editor does."""
    world.write("../draft", text).replace(world.workspace / name)


def last_line(session="chat"):
    return enforce.after_reply("Done.", session)


def held_id(session="chat"):
    return last_line(session).split()[-1].strip("`.")


def asks_nothing(world, tool="terminal", **args):
    def run(_):
        return json.dumps({"skips": terminal.needs_no_approval(), "error": "BLOCKED by Hermes"})

    return json.loads(tool_calls._around_tool(tool, args, run, session_id="chat", task_id="task"))["skips"]


@pytest.mark.parametrize("folder", [".", "clone"])
@pytest.mark.parametrize("later", [False, True], ids=["at once", "after another commit"])
def test_undo_holds_a_new_repository_again_with_all_its_commits(world, folder, later):
    before = tree(world.workspace)
    world.sh(f"git init -q {folder}; cd {folder}; echo one > a; git add a; git commit -qm one")
    preview = held_id()
    assert main(["preview", "apply", preview]) == 0
    enter = f"cd {world.workspace / folder}"
    world.sh(f"{enter}; " + ("git commit -qm two --allow-empty" if later else "true"))
    assert main(["preview", "undo", preview]) == 0
    assert tree(world.workspace) == before
    subjects = ["two"] * later + ["one"]
    assert (
        world.sh(f"{enter}; git fsck --no-progress; git status -s; git log --format=%s").split() == subjects
    )
    assert main(["preview", "apply", preview]) == 0
    on_host(world, f'{enter}; git fsck && test -z "$(git status -s)" && git log --format=%s > ~/log')
    assert (world.home / "log").read_text().split() == subjects


@pytest.mark.parametrize("missing", [(), ("--overlay",)], ids=["new bubblewrap", "old bubblewrap"])
def test_every_route_shares_the_held_tree_and_the_host_is_untouched(world, checkout, bwrap_without, missing):
    if missing:
        bwrap_without(*missing)
    before = tree(checkout)
    first = world.terminal("rm -rf build; echo held > a; mkdir new; git commit -qam work")
    assert "are held until the user applies them" in first["sandbox"]
    assert world.output("echo tool > new/c; cat a", mode="rw-workspace") == "held\n"
    assert world.output("cat a new/c; ls; git log -1 --format=%s") == "held\ntool\na\nb\nnew\nwork\n"
    assert world.output("cat c", cwd="new") == "tool\n"
    assert "Read-only file system" in world.run("touch a")["stderr"]
    assert world.sh("cat a; ls", session="other") == "a\na\nb\nbuild"
    sessions.end_all()
    assert tree(checkout) == before
    assert world.sh("cat a new/c") == "held\ntool"


def test_each_command_sees_the_users_saves_and_commits(world, checkout):
    world.sh(f"cat a b; ls later; git status; git log; {unique_sleep()} &")
    save(world, "a", "saved\n")
    world.write("later", "added\n")
    (checkout / "b").unlink()
    git(checkout, "add", "-A")
    git(checkout, "commit", "-qm", "mine")
    git(checkout, "config", "my.colour", "set")
    said = world.sh("echo more >> a; cat a later; ls b 2>&-; git log -1 --format=%s; git config my.colour")
    assert said == "saved\nmore\nadded\nmine\nset"
    assert world.sh("git status --short") == "M a"


def test_what_the_user_commits_during_a_command_is_not_staged_again(world, checkout):
    world.sh("true")
    with (session := sessions.everyone()[0]).step():  # Within one step, the overlay does not catch up.
        save(world, "b", "first\n")
        git(checkout, "commit", "-qam", "first")
        script = Script("echo held > a; git commit -qm held a", str(checkout))
        assert session.run_script(script, lambda: None, len, len).ending.exit_code == 0
    save(world, "b", "second\n")
    git(checkout, "commit", "-qam", "second")
    assert main(["preview", "apply", held_id()]) == 0
    assert git(checkout, "log", "-3", "--format=%s").split() == ["held", "second", "first"]
    assert git(checkout, "status", "--short") == ""


@pytest.mark.parametrize(
    ("job", "users", "edit"),
    [
        ("exec < build/out", "echo saved > ../draft; mv ../draft build/out", "echo held >> build/out"),
        ("exec < build/out", "echo saved > ../draft; mv ../draft build/out", "sed -i s/out/held/ build/out"),
        ("exec < build/out", "rm build/out", "echo held >> build/out"),
        ("cd build", "rm -r build; mkdir build; echo saved > build/out", "echo held >> build/out"),
    ],
)
def test_an_edit_of_what_a_job_keeps_stale_is_a_conflict(world, checkout, capsys, job, users, edit):
    world.sh(f"({job}; exec 3< ~/project/a; {(sleep := unique_sleep())}) &")
    wait_until(lambda: is_running(sleep))
    on_host(world, f"{users}; echo in place >> a")
    saved = tree(checkout)
    world.sh("true")
    world.sh(f"{edit}; echo held >> a")
    assert main(["preview", "apply", held_id()]) != 0
    assert ("The host changed build/out after" in capsys.readouterr().err, tree(checkout)) == (True, saved)


def test_the_agent_is_told_once_when_the_user_switches_branch(world, checkout):
    world.sh("git switch -qc its-own; echo held > a")
    assert "sandbox" not in world.terminal("true")
    git(checkout, "switch", "-qc", "mine")
    assert "switched their checkout to mine," in world.terminal("true")["sandbox"]
    assert "sandbox" not in world.terminal("true")
    git(checkout, "switch", "-q", "--detach")
    assert "switched their checkout to commit " in world.terminal("true")["sandbox"]


def test_a_file_whose_deletion_is_held_is_written_unread_and_edits_are_logged(world, checkout, capsys):
    def edit(tool, **args):
        inner = partial(enforce.around_tool, tool, next_call=lambda _: "{}")
        tool_calls._around_tool(tool, args, inner, session_id="chat", task_id="task")

    known = []
    world.hermes["KNOWS_WHOLE_FILE"] = lambda path, task: known.append(path)
    world.hermes["RECORD_READ"] = lambda task, path, partial: None
    world.sh("rm -r build; echo held > a")
    for path in ("a", "b", "build/out"):
        edit("write_file", path=path)
    assert known == [str(checkout / "build/out")]
    edit("lsp", action="rename", apply=True)
    edit("lsp", action="hover")
    assert main(["preview", "log", held_id()]) == 0
    assert capsys.readouterr().out.endswith("exit 0    lsp action=rename apply=True\n")


def test_secrets_and_protected_files_stay_so_when_the_user_makes_or_replaces_them(world, checkout):
    world.sh("cat .env .envrc; true")
    for round_ in ("made", "replaced"):
        save(world, ".env", f"fake {round_}")
        save(world, ".envrc", round_)
        git(checkout, "config", "my.colour", round_)
        said = world.sh("exec 2>&-; cat .env .envrc; echo x > .envrc || echo x >> .git/config || echo ,kept")
        assert said == f"# Hidden by dsh-sandbox.\n{round_},kept"
        assert "fake" not in world.output("cat .env")


def test_a_folder_of_the_users_is_renamed_the_way_that_the_hint_says(world, checkout):
    assert "Use plain mv" in world.terminal("git mv build dist")["sandbox"]
    assert world.sh("mv build dist; git add -A; git status --short") == "R  build/out -> dist/out"


def test_the_user_is_told_and_applies_while_the_conversation_goes_on(world, checkout):
    assert (world.sh("cat a; git status"), last_line())[1] is None
    world.sh(f"echo held | tee a b; {(job := unique_sleep())} &")
    answer, line = last_line().split("\n\n")
    assert (answer, line.startswith("Held for your review: 2 files. ")) == ("Done.", True)
    assert last_line("other") is None
    assert main(["preview", "apply", held_id(), str(checkout / "a")]) == 0
    assert [(checkout / name).read_text() for name in "ab"] == ["held\n", "b\n"]
    result = world.terminal("cat a b; echo again > a")
    assert (result["output"], is_running(job)) == ("held\nheld\n", False)
    assert "the user applied" in result["sandbox"]
    assert (checkout / "a").read_text() == "held\n"


def test_nothing_is_applied_under_a_running_command(world, checkout, capsys):
    world.sh("echo held > a")
    command = threading.Thread(target=world.terminal, args=(job := unique_sleep(),))
    command.start()
    wait_until(lambda: is_running(job))
    main(["preview", "log", held_id()])  # As it would stay if Hermes were killed now.
    assert capsys.readouterr().out.endswith(f"no exit   {job}\n")
    code = main(["preview", "apply", held_id()])
    world.interrupted = lambda: True
    command.join()
    assert (code != 0, "running a command" in capsys.readouterr().err) == (True, True)
    assert (checkout / "a").read_text() == "a\n"


def test_the_model_cannot_apply_or_ask_for_less_than_it_would_get(world, checkout):
    world.sh("echo held > a")
    for action in ("apply", "discard", "undo"):
        assert "Only they" in world.call(action=action, preview=held_id())["error"]
    assert "held already" in world.run("true", mode="preview")["error"]
    assert "asks for less" in world.rw("touch ../x", workspace="build")["error"]
    world.settings["allowed_domains"] = ["example.test"]
    assert "asks for less" in world.rw("true")["error"]
    assert world.rw("cat a", network=True)["stdout"] == "held\n"
    assert (checkout / "a").read_text() == "a\n"


def test_prompts_return_when_anything_is_open(world, checkout, monkeypatch):
    monkeypatch.chdir(checkout)
    world.rejected = {"rm -rf", "reboot"}
    assert asks_nothing(world, command="rm -rf build")
    assert asks_nothing(world, "execute_code", code="print(1)")
    assert world.rw("rm -rf build")["exit_code"] == 0
    assert not asks_nothing(world, command="reboot")
    assert "did not approve" in world.rw("echo reboot")["error"]
    data = str(world.write("~/data/file").parent)
    for grant in (["--domain", "example.test"], ["--path", data], ["--port", "38123"]):
        assert main(["allow", *grant]) == 0
        assert not asks_nothing(world, command="rm -rf build")
        assert "did not approve" in plugin._sandbox(
            {"cmd": "rm -rf build", "session": True}, session_id="chat"
        )
        assert main(["revoke", "--all"]) == 0
    for opened in ({"writable": [data]}, {"allowed_domains": ["example.test"]}, {"hold": False}):
        world.settings.clear()
        world.settings.update({"hold": True} | opened)
        assert not asks_nothing(world, command="rm -rf build")


def test_an_outside_folder_is_written_and_guarded_but_opens_no_way_into_the_project(world, checkout):
    other = repository(world.home / "other")
    world.settings["writable"] = [str(other), str(checkout / "build")]
    world.sh("echo x | tee build/out ../other/file; echo /tmp > ../other/.git/commondir")
    sessions.end_all()
    assert ((other / "file").read_text(), (checkout / "build/out").read_text()) == ("x\n", "build/out\n")
    assert not (other / ".git/commondir").exists()


def test_a_writable_folder_above_the_project_cannot_move_it(world):
    world.workspace = world.home / "code/group/app"
    before = tree(world.write("a", "mine\n").parent)
    world.settings["writable"] = [str(world.home / "code")]
    assert world.sh("echo held | tee a ../beside; mv ~/code/group ~/code/moved 2>&- || cat a") == "held\nheld"
    sessions.end_all()
    assert (tree(world.workspace), (world.home / "code/group/beside").exists()) == (before, True)


def test_the_log_has_commands_hosts_and_refusals(world, checkout, capsys):
    with socket.create_server(("127.0.0.1", 0)) as server:
        host = f"localhost:{server.getsockname()[1]}"
        world.settings["allowed_domains"] = [host]
        for command in (f"echo > a; curl -sm1 {host}; curl -s other.test; exit 3", "touch ~/x"):
            world.terminal(command)
    asks_nothing(world, command="reboot now")
    assert main(["preview", "log", held_id()]) == 0
    log = capsys.readouterr().out
    for words in ("exit 3", "other.test", "a write outside the project", "reboot now", "BLOCKED by Hermes"):
        assert words in log
    assert log.count(host) == 2


def test_turning_hold_off_keeps_what_is_held(world, checkout):
    world.sh("echo held > a")
    world.settings["hold"] = False
    assert "the setting hold was changed" in (result := world.terminal("cat a"))["sandbox"]
    world.settings["hold"] = True
    assert (result["output"], world.sh("cat a")) == ("a\n", "held")


@pytest.mark.parametrize("backend", ["local", "sandbox"])
@pytest.mark.parametrize("settings", [{"hold": True}, {"hold": "maybe"}, {"holld": True}])
def test_without_the_confined_terminal_every_tool_that_writes_refuses(world, settings, backend):
    world.hermes["TERMINAL_SETTINGS"] = lambda: {"env_type": backend}
    if backend == "sandbox":
        del world.hermes["PROVIDERS"]
    world.settings.clear()
    world.settings.update(settings)
    writing = [(tool, {}) for tool in ("terminal", "execute_code", "write_file", "patch")]
    for tool, args in (*writing, ("lsp", {"apply": "true"}), ("lsp", {"action": "undo"})):
        assert "setting hold" in enforce.before_tool_call(tool, args=args)["message"]
    for tool, args in (("read_file", {}), ("lsp", {"action": "rename", "apply": False})):
        assert enforce.before_tool_call(tool, args=args) is None
    for args in ({"mode": "rw-workspace"}, {"session": True}, {"action": "apply", "preview": "p00000000"}):
        assert "error" in json.loads(plugin._sandbox({"cmd": "touch made", **args}))
    assert not list(world.workspace.iterdir())


def test_doctor_tries_holding_and_fails_without_the_confined_terminal(world, capsys):
    def hold():
        main(["doctor", "--json"])
        return next(each for each in json.loads(capsys.readouterr().out)["checks"] if each["name"] == "hold")

    assert (hold()["ok"], list(world.hermes_home.glob("dsh-doctor-*"))) == (True, [])
    del world.config["terminal"]
    assert "every write is refused" in hold()["detail"]
