"""Hermes' own safety nets cover the sandbox: deny rules, write rules, checkpoints and verification."""

import os
from types import SimpleNamespace

import pytest

from .helpers import git, repository

MODES = ["ro", "rw-workspace", "preview"]


@pytest.mark.parametrize("mode", MODES)
def test_a_deny_rule_holds_in_every_mode(world, mode):
    world.config["approvals"] = {"deny": ["*conf.txt*"]}
    world.hermes["DENY_RULE"] = lambda command: "*conf.txt*" if "conf.txt" in command else None
    for args in ({"cmd": "wc conf.txt"}, {"cmd": "sh", "stdin": "wc conf.txt"}):
        result = world.call(mode=mode, **args)
        assert (result["code"], "'*conf.txt*'" in result["error"]) == ("SANDBOX_DENIED", True)
    assert world.guarded == []


def test_escapes_are_removed_before_secrets_are_masked(world):
    assert world.output(r"printf 'sk-\033[31mfake\033[m-0123456789'") == "sk-***"


def test_no_part_of_a_secret_shows_at_the_cut_of_a_text_that_was_mostly_escapes(world):
    world.settings["max_output_chars"] = 1000
    script = r"yes ''$(printf '\033[m%.0s' $(seq 20))sk-fake-0123456789 | head -c 900000"
    for shift in range(0, 80, 8):
        assert "0123" not in world.output(f"printf %{shift}s; {script}; echo")[:-30]


@pytest.fixture
def asked(world):
    """Hermes' newer write rules. Returns the files that the user was asked about, and says no to each."""
    asked = []

    def is_instructions(path, task_id):
        return path.lower().endswith(("agents.md", ".rules")) or "/.hermes/" in path

    def ask(paths, task_id):
        asked.extend(wanted := [os.path.basename(path) for path in paths if is_instructions(path, task_id)])
        return "The user said no." if wanted else None

    world.hermes |= {
        "NEWER_WRITE_RULES": True,
        "INSTRUCTION_NAMES": {"agents.md"},
        "INSTRUCTION_SETTINGS": lambda: (True, ["*.rules"]),
        "IS_INSTRUCTIONS": is_instructions,
        "ASK_FOR_INSTRUCTIONS": ask,
        **dict.fromkeys(("IS_SSH_CONFIG", "ASK_FOR_SSH_CONFIG"), lambda *_: None),
    }
    return asked


@pytest.mark.parametrize("name", ["AGENTS.md", "web/Agents.MD", "team.rules", ".hermes/config.yaml"])
def test_instructions_change_only_through_a_preview_that_the_user_is_asked_about(world, asked, name):
    file = world.write(name, "kept")
    for command in (f"echo x > {name}", f"rm {name}"):
        assert f"keeps {file} read-only, because the user must agree" in world.rw(command)["hint"]
    preview = world.run(f"echo x > {name}; touch other", mode="preview")["preview"]
    assert world.call(action="apply", preview=preview)["error"] == "The user said no."
    assert (asked, file.read_text(), (world.workspace / "other").exists()) == ([file.name], "kept", False)
    world.hermes["ASK_FOR_INSTRUCTIONS"] = lambda *_: None
    assert world.call(action="apply", preview=preview)["applied"] == preview
    assert file.read_text() == "x\n"


def test_new_instructions_are_named_and_those_of_a_dependency_are_left_alone(world, asked):
    world.write("node_modules/x/AGENTS.md")
    assert world.rw("touch AGENTS.md && rm -r node_modules/x")["new_protected"] == ["AGENTS.md"]
    world.hermes["INSTRUCTION_SETTINGS"] = lambda: (False, [])
    assert "hint" not in world.rw("echo x > AGENTS.md")
    assert (world.workspace / "AGENTS.md").read_text() == "x\n"


def test_tracked_instructions_follow_the_users_branches_and_nothing_else(world, asked):
    file = world.write("AGENTS.md", "one")
    git(repository(world.workspace), "add", "-A")
    git(world.workspace, "commit", "-m", "one")
    git(world.workspace, "switch", "-c", "next")
    file.write_text("two")
    git(world.workspace, "commit", "-am", "two")
    assert world.rw("git switch -q -") == {"exit_code": 0, "stdout": "", "stderr": ""}
    assert ("undid the change" in world.rw("echo x > AGENTS.md")["hint"], file.read_text()) == (True, "one")


def test_a_folder_that_hermes_may_not_write_is_no_writable_workspace(world):
    world.hermes["WRITE_DENIED"] = lambda path: "Outside HERMES_WRITE_SAFE_ROOT."
    preview = world.run("touch made", mode="preview")["preview"]
    for result in (world.rw("touch made"), world.call(action="apply", preview=preview)):
        assert result == {"error": "Outside HERMES_WRITE_SAFE_ROOT.", "code": "SANDBOX_DENIED"}
    assert os.listdir(world.workspace) == []


def test_a_checkpoint_comes_before_each_write_to_the_host(world):
    saved, recorded = [], []
    manager = SimpleNamespace(
        enabled=True,
        get_working_dir_for_path=str,
        ensure_checkpoint=lambda folder, reason: saved.append(sorted(os.listdir(folder))),
        record_agent_write=lambda path: os.path.exists(path) and recorded.append(os.path.basename(path)),
    )
    world.hermes["ACTIVE_AGENT"] = lambda: SimpleNamespace(_checkpoint_mgr=manager)
    world.run("ls")
    world.rw("touch a")
    preview = world.run("mv a b", mode="preview")["preview"]
    assert saved == [[]]
    world.call(action="apply", preview=preview)
    assert (saved, recorded) == ([[], ["a"]], ["a", "b"])


def test_only_a_finished_run_on_the_hosts_files_counts_as_verification(world):
    seen = []
    world.hermes["RECORD_VERIFICATION"] = lambda **told: seen.append((told["command"], told["exit_code"]))
    for mode in MODES:
        world.run(f"exit {len(mode)}", mode=mode)
    world.run("sleep 300", timeout=0.1)
    assert seen == [("exit 2", 2), ("exit 12", 12)]
    world.hermes["RECORD_VERIFICATION"] = lambda **_: 1 / 0
    assert world.output("echo kept") == "kept\n"


def test_hermes_hears_from_a_silent_command(world):
    beats = []
    world.hermes["ACTIVITY"] = lambda state, label: beats.append(label)
    world.interrupted = lambda: len(beats) > 10
    assert world.run("sleep 300")["code"] == "SANDBOX_INTERRUPTED"


def test_what_the_user_sent_is_readable_and_the_rest_of_hermes_cache_is_not(world):
    sent, other = (world.write(f"~/hermes/cache/{name}/a.sh", "echo ran") for name in ("documents", "other"))
    assert world.output(f"sh {sent}") == world.output("sh a.sh", workspace=str(sent.parent)) == "ran\n"
    assert world.run(f"sh {other}")["exit_code"] != 0
    assert world.rw("touch a", workspace=str(sent.parent))["code"] == "SANDBOX_DENIED"
