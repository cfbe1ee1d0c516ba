"""tools/install and tools/demo, run from a clone as a new user would run them."""

import os
import sys
from pathlib import Path

import pytest

from harness import call

from .commands import HERMES, PLUGINS, SKILLS, run, runner_for, uv, with_skills, working_plugins

pytestmark = pytest.mark.hermes("==0.19.*")  # They install that Hermes on this Python.
slow = pytest.mark.slow
SOUL = "\ufeffBe kind.\r\nSay “café”.".encode()


def install(clone, runner, *arguments, check=True):
    """With the runner's Hermes and home, but with this machine's own way to its package index."""
    env = {name: runner.env[name] for name in ("PATH", "HERMES_HOME")}
    env["PATH"] += os.pathsep + str(Path(sys.executable).parent)
    return run(
        sys.executable, clone / "tools/install", *arguments, env=env, cwd=runner.workspace, check=check
    )


def installed_skills(runner):
    return {
        path.parent.name: path.parent.parent.name for path in runner.hermes_home.glob("skills/*/*/SKILL.md")
    }


@slow
def test_install_repeat_and_uninstall(clone, fresh_hermes):
    with runner_for(fresh_hermes) as runner:
        soul = runner.hermes_home / "SOUL.md"
        soul.write_bytes(SOUL)
        ending = install(clone, runner).splitlines()[-5:]
        assert [line.split() for line in ending[:3]] == [[plugin, "enabled"] for plugin in PLUGINS]
        assert ending[-1].startswith("Restart Hermes")
        every_skill = {name: category for skills in SKILLS.values() for name, category in skills.items()}
        assert (installed_skills(runner), soul.read_bytes()) == (every_skill, SOUL)
        assert working_plugins(runner) == with_skills(*PLUGINS)
        assert all(f"- {name}:" in runner.runs[-1].requests[0].system for name in every_skill)

        edited = runner.hermes_home / "skills/devops/sandboxed-execution/SKILL.md"
        edited.write_text("Mine now.")
        for _ in range(2):
            install(clone, runner, "dsh-sandbox", "dsh-loopguard", "--with-preflight")
        assert soul.read_bytes().startswith(SOUL)
        assert soul.read_bytes().count(b"preflight: begin") == 1
        policy = (clone / "packages/dsh-loopguard/src/dsh_loopguard/loops/preflight.md").read_text()
        assert policy.strip().splitlines()[-1] in runner.chat("Hello.").requests[0].system

        assert "settings.enforce_files true" in install(
            clone, runner, "dsh-sandbox", "--confine", check=False
        )
        assert runner.command("dsh-sandbox", "doctor").exit_code == 0

        runner.command("dsh-sandbox", "run", "--mode", "preview", "--", "touch held")
        removal = runner.command(sys.executable, str(clone / "tools/install"), "--uninstall")
        assert removal.exit_code == 0, removal.stderr
        assert f"Changes to {runner.workspace} are not applied" in removal.stderr
        assert (edited.read_text(), soul.read_bytes()) == ("Mine now.", SOUL)
        assert installed_skills(runner) == {"sandboxed-execution": "devops"}
        assert working_plugins(runner) == (set(), set())
        run(fresh_hermes / "python", "-m", "pip", "check")


@slow
def test_an_old_plugin_is_named_while_it_is_enabled(clone, fresh_hermes):
    with runner_for(fresh_hermes) as runner:
        for name in ("dsh_tools", "remote-hosts"):
            runner.write(runner.hermes_home / f"plugins/{name}/plugin.yaml", f"name: {name}")
            runner.write(runner.hermes_home / f"plugins/{name}/__init__.py", "def register(ctx): ...")
        runner.configure(plugins={"enabled": ["dsh_tools", "remote-hosts"]})
        printed = install(clone, runner, "dsh-loopguard")
        assert ("plugins disable dsh_tools" in printed, "remote-hosts" in printed) == (True, False)
        assert runner.command("hermes", "plugins", "disable", "dsh_tools").exit_code == 0
        assert "dsh_tools" not in install(clone, runner, "dsh-loopguard")


def by_hermes_installer(folder):
    """The layout that Hermes' own installer leaves: a uv environment without pip, behind a wrapper."""
    uv("venv", "--python", sys.executable, folder / "venv")
    uv("pip", "install", "--python", folder / "venv", HERMES)
    (folder / "bin").mkdir()
    wrapper = folder / "bin/hermes"
    wrapper.write_text(f'#!/usr/bin/env bash\nunset PYTHONPATH\nexec "{folder}/venv/bin/hermes" "$@"\n')
    wrapper.chmod(0o755)


def by_uv_tool(folder, *options):
    env = {"UV_TOOL_DIR": str(folder / "tools"), "UV_TOOL_BIN_DIR": str(folder / "bin")}
    uv("tool", "install", *options, "--python", sys.executable, HERMES, env=env)


def by_pipx(folder):
    env = {
        "PIPX_HOME": str(folder / "pipx"),
        "PIPX_BIN_DIR": str(folder / "bin"),
        "PIPX_MAN_DIR": str(folder),
    }
    run(sys.executable, "-m", "pipx", "install", HERMES, env=env)


@pytest.mark.parametrize(
    "install_hermes",
    [by_hermes_installer, pytest.param(by_uv_tool, marks=slow), pytest.param(by_pipx, marks=slow)],
)
def test_it_finds_hermes_however_that_was_installed(clone, tmp_path, install_hermes):
    install_hermes(tmp_path)
    with runner_for(tmp_path / "bin") as runner:
        install(clone, runner, "dsh-lsp")
        assert working_plugins(runner) == with_skills("dsh-lsp")
        assert runner.command("dsh-lsp", "doctor").exit_code == 0
        install(clone, runner, "--uninstall", "dsh-lsp")
        assert not os.path.lexists(tmp_path / "bin/dsh-lsp")
        assert installed_skills(runner) == {}


@slow
def test_it_outlasts_the_replacing_of_a_uv_tool(clone, tmp_path):
    by_uv_tool(tmp_path)
    with runner_for(tmp_path / "bin") as runner:
        runner.settings("dsh-sandbox", enforce=True)
        install(clone, runner, "dsh-sandbox")
        by_uv_tool(tmp_path, "--force")
        assert not list(tmp_path.glob("tools/*/lib/*/site-packages/dsh_*"))
        runner.chat("Make a file.", [call("terminal", command="touch unconfined")])
        assert "enforce" in runner.runs[-1].results[0].text
        assert not (runner.workspace / "unconfined").exists()
        assert runner.command("dsh-sandbox", "--version").exit_code == 0


@slow
def test_uninstalling_from_one_profile_leaves_the_other_working(clone, tmp_path):
    by_hermes_installer(tmp_path)
    with runner_for(tmp_path / "bin") as runner:
        work = runner.hermes_home / "profiles/work"
        runner.write(work / "config.yaml", (runner.hermes_home / "config.yaml").read_text())
        install(clone, runner, "dsh-lsp")
        runner.write(runner.hermes_home / "active_profile", "work")
        install(clone, runner, "dsh-lsp")
        (runner.hermes_home / "active_profile").unlink()
        install(clone, runner, "--uninstall")
        assert (installed_skills(runner), working_plugins(runner)) == ({}, (set(), set()))
        runner.env["HERMES_HOME"] = str(work)
        assert working_plugins(runner) == with_skills("dsh-lsp")
        assert runner.command("dsh-lsp", "doctor").exit_code == 0
        install(clone, runner, "--uninstall")
        assert not os.path.lexists(tmp_path / "bin/dsh-lsp")


@slow
def test_manual_only_enables_nothing(clone, fresh_hermes):
    with runner_for(fresh_hermes) as runner:
        config = (runner.hermes_home / "config.yaml").read_bytes()
        install(clone, runner, "--manual-only", "dsh-loopguard")
        assert (runner.hermes_home / "config.yaml").read_bytes() == config
        assert installed_skills(runner) == SKILLS["dsh-loopguard"]
        assert runner.command("dsh-loopguard", "hev", "env", "create", "mine").exit_code == 0
        assert working_plugins(runner) == (set(), set())


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["dsh-lps"], "Choose from"),
        (["--hermes", "missing"], "Install Hermes first"),
        (["--confine", "dsh-lsp"], "needs dsh-sandbox"),
        (["--confine", "--manual-only"], "neither"),
        (["--hermes", "/bin/sh"], "which Python"),
    ],
)
def test_wrong_arguments_name_the_cure(clone, arguments, says):
    assert says in run(sys.executable, clone / "tools/install", *arguments, check=False)


@slow
def test_the_demo_and_what_the_readme_shows_of_it(clone, tmp_path):
    own_hermes = {"HERMES_HOME": str(tmp_path / "own")}
    shown = run(sys.executable, clone / "tools/demo", env=own_hermes, cwd=tmp_path)
    excerpt = (clone / "README.md").read_text().partition("```text\n")[2].partition("```")[0]
    assert shown.count("\nok: ") == 12
    assert excerpt.count("\n") > 5
    assert [
        part for line in excerpt.splitlines() for part in line.split("…") if part.strip() not in shown
    ] == []

    project = tmp_path / "my project"
    project.mkdir()
    (project / "a.py").write_text("def load_all():\n    pass\n")
    (project / "b.py").write_text("import a\n\na.load_all()\n")
    assert "b.py:3:3: a.load_all()" in run(sys.executable, clone / "tools/demo", project, env=own_hermes)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a.py", "b.py", "my project"]
