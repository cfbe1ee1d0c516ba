"""Installing into a Hermes whose package manager rebuilds its environment. See `managed` in conftest.py."""

import json
import os
import re
import shlex
import shutil
import sys
import tokenize
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from harness import call

from .commands import FOLDERS, PLUGINS, SKILLS, run, url_of, uv, with_skills, working_plugins
from .snapshot import restore

slow = pytest.mark.slow
# Gives a command a terminal, and answers each of its questions with the first argument.
ON_A_TERMINAL = """
import os, pty, sys
def read(terminal):
    shown = os.read(terminal, 65536)
    if b"[y/N]" in shown:
        os.write(terminal, sys.argv[1].encode() + b"\\n")
    return shown
os.dup2(os.pipe()[0], 0)
sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[2:], read)))
"""


def succeeding(runner, *argv):
    done = runner.command(*map(str, argv))
    assert done.exit_code == 0, done.output + done.stderr
    return done.output


def installer(clone, *arguments):
    return [sys.executable, str(clone / "tools/install"), *arguments]


def environment_of(runner):
    [packages] = re.findall(
        r"'(.*)/lib/[^/]*/site-packages',", succeeding(runner, "hermes", "--run-module", "site")
    )
    return Path(packages)


def rebuild(runner):
    """Enable someone else's plugin that needs a library, and delete the environment that this replaces."""
    before, other = environment_of(runner), runner.hermes_home / "plugins/other"
    runner.write(other / "plugin.yaml", "name: other\nversion: '1'\npython_dependencies: ['iniconfig<9']\n")
    runner.write(other / "__init__.py", "def register(ctx):\n    pass\n")
    succeeding(runner, "hermes", "plugins", "enable", "other")
    assert environment_of(runner) != before
    shutil.rmtree(before)


def second_profile(runner):
    """With the settings that the runner has given the first."""
    return runner.write(runner.hermes_home / "profiles/work/config.yaml", json.dumps(runner.config)).parent


def catalog_entries(request, skill):
    return re.findall(rf"^\s*- (?:[\w-]+:)?{skill}\b:? ?(.*)", request.system, re.MULTILINE)


def uses_of(name, folder):
    """By Python's own tokenizer, for a name that only one function has."""
    found = set()
    for path in folder.rglob("*.py"):
        if name.encode() in path.read_bytes():
            with path.open("rb") as file:
                words = [token for token in tokenize.tokenize(file.readline) if token.string == name]
            lines = [word.start[0] for word in words if f"def {name}(" not in word.line]
            found |= {(str(path.relative_to(folder)), line) for line in lines}
    return found


def test_a_new_user_installs_and_the_model_navigates_is_confined_and_is_reminded(clone, managed):
    assert "lsp" not in managed.chat("Hello.").requests[0].offered
    succeeding(managed, *installer(clone, "--yes"))
    source, name = managed.hermes_home / "hermes-agent", "get_read_block_error"
    for path in [source / "pyproject.toml", *source.rglob("*.py")]:
        copy = managed.workspace / path.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
    done = managed.chat(
        "Find the callers, then wait for the build.",
        [
            call("lsp", action="references", file="agent/file_safety.py", symbol=name),
            call("sandbox", cmd="ls agent/file_safety.py; touch escaped"),
            *[call("terminal", command="echo building")] * 9,
        ],
    )

    references, confined, *repeated = done.results
    found = {(file["f"], place["l"]) for file in references.json["files"] for place in file["at"]}
    assert found == uses_of(name, managed.workspace)
    assert len({file for file, _ in found}) > 5
    assert (confined.json["stdout"], confined.json["exit_code"]) == ("agent/file_safety.py\n", 1)
    assert not (managed.workspace / "escaped").exists()
    assert [at for at, result in enumerate(repeated, 1) if "loop_guard" in result.text] == [3, 5, 8]
    for plugin, skills in SKILLS.items():
        assert succeeding(managed, plugin, "--version").startswith(plugin)
        for skill in skills:
            [description] = catalog_entries(done.requests[0], skill)
            assert len(description) > 20, skill


@slow
def test_confine_sets_the_switch_and_uninstalling_says_that_it_stays(clone, managed):
    assert "terminal: confined" in succeeding(managed, *installer(clone, "--yes", "--confine"))
    managed.write("a.py", "def load(): ...\n\nload()\n")
    script = [
        call("terminal", command="touch inside ~/outside"),
        call("lsp", action="references", symbol="load"),
    ]
    result, references = managed.chat("Make files.", script).results
    assert references.json["total"] == 1
    assert "Read-only file system" in result.text
    assert ((managed.workspace / "inside").exists(), (managed.home / "outside").exists()) == (True, False)
    removed = managed.command(*installer(clone, "--uninstall", "dsh-sandbox"))
    assert "terminal.backend local" in removed.output + removed.stderr


@slow
@pytest.mark.parametrize("already_dropped", [False, True])
def test_an_install_by_pip_is_moved_over_in_every_profile_and_outlasts_a_rebuild(
    clone, managed, already_dropped
):
    home, commands = managed.hermes_home, Path(shutil.which("hermes", path=managed.env["PATH"])).parent
    stored = json.loads((Path(__file__).parent / "released/0.1.0/installer.json").read_text(encoding="utf-8"))
    moved = json.dumps(stored).replace("home/.hermes", ".hermes").replace("$ROOT/bin", str(commands))
    restore(home.parent, json.loads(moved.replace('"bin/', f'"{commands}/')))
    uv("pip", "install", "--python", environment_of(managed), clone / "packages/dsh-sandbox")
    managed.configure(plugins={"enabled": ["dsh-sandbox"]})
    managed.settings("dsh-sandbox", enforce=True)
    work = second_profile(managed)
    if already_dropped:
        rebuild(managed)

    succeeding(managed, *installer(clone, "--yes", "dsh-lsp"))
    if not already_dropped:
        rebuild(managed)
    for profile in (work, home):
        managed.env["HERMES_HOME"] = str(profile)
        script = [call("terminal", command="touch unconfined"), call("sandbox", cmd="echo confined")]
        blocked, confined = managed.chat("Make a file.", script).results
        assert ("enforce" in blocked.text, confined.json["stdout"]) == (True, "confined\n")
        assert not (managed.workspace / "unconfined").exists()
    assert len(catalog_entries(managed.runs[-1].requests[0], "lsp-code-navigation")) == 1
    succeeding(managed, "dsh-lsp", "doctor")

    succeeding(managed, *installer(clone, "--uninstall"))
    assert YAML().load(home / "config.yaml")["plugins"]["entries"]["dsh-sandbox"]["settings"]["enforce"]
    assert [path.name for path in home.glob("plugins/dsh-*")] == []
    assert [path.name for path in commands.glob("dsh-*")] == ["dsh-sandbox"]
    managed.env["HERMES_HOME"] = str(work)
    assert succeeding(managed, "dsh-sandbox", "run", "--", "echo confined") == "confined\n"


@slow
@pytest.mark.parametrize("folder", FOLDERS)
def test_hermes_installs_each_by_its_url_and_again_in_a_second_profile(clone, managed, folder):
    work = second_profile(managed)
    for profile, source in ((managed.hermes_home, folder), (work, FOLDERS[0])):
        managed.env["HERMES_HOME"] = str(profile)
        for plugin in PLUGINS:
            url = url_of(clone, plugin, source)
            succeeding(managed, "hermes", "plugins", "install", url, "--enable", "--yes-deps", "--force")
    managed.env["HERMES_HOME"] = str(managed.hermes_home)
    rebuild(managed)
    for profile in (work, managed.hermes_home):
        managed.env["HERMES_HOME"] = str(profile)
        assert working_plugins(managed) == with_skills(*PLUGINS)

    succeeding(managed, *installer(clone, "--yes", "dsh-lsp"))
    assert not (managed.hermes_home / "plugins/dsh-lsp/pyproject.toml").exists()


@slow
def test_the_questions_of_hermes_reach_the_user_also_at_an_update(clone, managed, tmp_path):
    checkout = tmp_path / "checkout"
    run("git", "clone", "-q", clone, checkout)
    command, installed = installer(checkout, "dsh-sandbox"), managed.hermes_home / "plugins/dsh-sandbox"

    def answering(answer):
        return managed.command(sys.executable, "-c", ON_A_TERMINAL, answer, *command)

    unattended = managed.command(*command)
    assert (unattended.exit_code, "--yes" in unattended.output, installed.exists()) == (1, True, False)
    accepted = answering("y")
    assert (accepted.exit_code, accepted.output.count("[y/N]")) == (0, 2), accepted.output
    assert "up to date" in managed.command(*command).stderr

    (checkout / "packages/dsh-sandbox/src/dsh_sandbox/news.txt").write_text("New.")
    for words in ("add -A", "-c user.name=Test -c user.email=test@example.com commit -qm News"):
        run("git", *words.split(), cwd=checkout)
    declined = answering("n")
    assert (declined.exit_code, "caution" in declined.output) == (1, True)
    assert not (installed / "news.txt").exists()
    assert answering("y").exit_code == 0
    assert (installed / "news.txt").exists()


@slow
def test_the_users_own_repository_of_a_plugin_is_enabled_and_never_replaced(clone, managed):
    own = managed.hermes_home / "plugins/dsh-loopguard"
    shutil.copytree(clone / "packages/dsh-loopguard/src/dsh_loopguard", own)
    run("git", "init", "-q", own)
    work = managed.write(own / "notes.txt", "Mine.")
    assert "dsh-loopguard  enabled" in succeeding(managed, *installer(clone, "--yes", "dsh-loopguard"))
    assert (work.read_text(), (own / ".git").is_dir()) == ("Mine.", True)


@slow
def test_manual_only_gives_commands_that_work_and_leave_the_users_python_alone(clone, managed):
    # The installer's uv must reach this machine's package index, which Hermes may not.
    own = [f"{key}={value}" for key, value in os.environ.items() if key.startswith(("UV_", "SSL_", "HOME"))]
    program = managed.write("uv", f'#!/bin/sh\nexec env -i {shlex.join([*own, sys.executable])} -m uv "$@"\n')
    program.chmod(0o755)
    managed.env["PATH"] = f"{program.parent}:{managed.env['PATH']}"
    succeeding(managed, *installer(clone, "--manual-only", "--yes"))
    assert working_plugins(managed) == (set(), set())
    assert len(catalog_entries(managed.runs[-1].requests[0], "lsp-code-navigation")) == 1
    assert "cart.py" in succeeding(
        managed, "dsh-lsp", "references", "--file", "pricing.py", "--symbol", "price"
    )
    managed.write("seen.yaml", "goal: Look.\nchecks: ['echo \"$PATH|$PYTHONPATH\" > seen']\n")
    succeeding(managed, "dsh-loopguard", "loop", "pass", "seen.yaml")
    path, _, python_path = (managed.workspace / "seen").read_text().strip().partition("|")
    assert (path.startswith(managed.env["PATH"]), python_path) == (True, "")


@slow
def test_a_hermes_inside_an_environment_does_not_lead_to_an_install_by_pip(clone, managed, tmp_path):
    current, old = environment_of(managed), tmp_path / "old"
    refused = managed.command(*installer(clone, "--hermes", str(current / "bin/hermes")))
    assert (refused.exit_code, "next rebuild" in refused.stderr) == (1, True)

    uv("venv", "--python", current / "bin/python", old)
    [packages] = old.glob("lib/*/site-packages")
    libraries = [managed.hermes_home / "hermes-agent", *current.glob("lib/*/site-packages")]
    (packages / "hermes.pth").write_text("".join(f"{each}\n" for each in libraries))
    script = f"#!{old}/bin/python\nfrom hermes_cli.main import main\nmain()\n"
    managed.write(old / "bin/hermes", script).chmod(0o755)
    succeeding(managed, *installer(clone, "--hermes", str(old / "bin/hermes"), "--yes", "dsh-lsp"))
    assert (managed.hermes_home / "plugins/dsh-lsp/plugin.yaml").exists()
    assert not list(packages.glob("dsh*"))
