"""Every install route ends in a real Hermes that runs the plugins."""

import email
import json
import zipfile

import pytest

from harness import call, say

from .commands import FOLDERS, PLUGINS, SKILLS, run, runner_for, url_of, uv, with_skills, working_plugins

pytestmark = pytest.mark.hermes("==0.19.*")  # They install that Hermes on this Python.
slow = pytest.mark.slow


def wheel_of(dist, name):
    [wheel] = dist.glob(f"{name.replace('-', '_')}-*.whl")
    return wheel


def contents(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name.partition("dist-info/")[2] or name: archive.read(name) for name in archive.namelist()}


def install_and_try(scripts, targets, plugins):
    run(scripts / "python", "-m", "pip", "install", *targets, cwd=scripts.parent)
    run(scripts / "python", "-m", "pip", "check")
    with runner_for(scripts) as runner:
        for plugin in plugins:
            assert runner.command("hermes", "plugins", "enable", plugin).exit_code == 0
        assert working_plugins(runner) == with_skills(*plugins)
        for plugin in plugins:
            doctor = runner.command("hermes", plugin, "doctor")
            assert doctor.exit_code == 0, doctor.output


def test_four_complete_wheels_of_one_version(dist):
    wheels = {name: contents(wheel_of(dist, name)) for name in ["dsh-tools", *PLUGINS]}
    assert len(list(dist.glob("*.whl"))) == len(list(dist.glob("*.tar.gz"))) == 4
    metadata = {name: email.message_from_bytes(files["METADATA"]) for name, files in wheels.items()}
    [version] = {each["Version"] for each in metadata.values()}
    assert metadata["dsh-tools"].get_all("Requires-Dist") == [
        f"{name}=={version}" for name in sorted(PLUGINS)
    ]
    assert not [name for name in wheels["dsh-tools"] if name.endswith(".py") or name == "entry_points.txt"]
    for name, fields in metadata.items():
        assert all(fields[key] for key in ("Summary", "License-Expression", "Requires-Python", "Classifier"))
        assert "licenses/LICENSE" in wheels[name]
        assert not [
            each for each in fields.get_all("Requires-Dist", []) if "file:" in each or "hermes" in each
        ]
    for name in PLUGINS:
        module, files = name.replace("-", "_"), wheels[name]
        entry_points = files["entry_points.txt"].decode()
        assert entry_points.partition("[hermes_agent.plugins]\n")[2].strip() == f"{name} = {module}"
        assert f"{module}/py.typed" in files
        assert {path.split("/")[2] for path in files if path.endswith("/SKILL.md")} == set(SKILLS[name])
        assert f"version: {version}\n" in files[f"{module}/plugin.yaml"].decode()


def test_the_wheels_together(dist, fresh_hermes):
    install_and_try(fresh_hermes, dist.glob("*.whl"), PLUGINS)


@slow
@pytest.mark.parametrize("plugin", PLUGINS)
def test_each_wheel_alone(dist, fresh_hermes, plugin):
    install_and_try(fresh_hermes, [wheel_of(dist, plugin)], [plugin])


@slow
def test_wheels_built_from_sdists_are_the_same(dist, tmp_path):
    for sdist in dist.glob("*.tar.gz"):
        uv("build", "--wheel", "--out-dir", tmp_path, sdist, cwd=tmp_path)
    for name in ["dsh-tools", *PLUGINS]:
        assert contents(wheel_of(tmp_path, name)) == contents(wheel_of(dist, name))


@slow
@pytest.mark.parametrize(
    ("target", "plugins"),
    [
        ("{path}", PLUGINS),
        ("{path}/packages/dsh-lsp", ["dsh-lsp"]),
        ("git+{url}", PLUGINS),
        ("git+{url}#subdirectory=packages/dsh-sandbox", ["dsh-sandbox"]),
    ],
)
def test_from_source(clone, fresh_hermes, target, plugins):
    install_and_try(fresh_hermes, [target.format(path=clone, url=clone.as_uri())], plugins)


@slow
@pytest.mark.parametrize("folder", FOLDERS)
def test_directory_plugins_lack_only_their_libraries_and_doctor_says_so(clone, fresh_hermes, folder):
    """This Hermes installs no libraries for a plugin."""
    with runner_for(fresh_hermes) as runner:
        for plugin in PLUGINS:
            url = url_of(clone, plugin, folder)
            assert runner.command("hermes", "plugins", "install", url, "--enable").exit_code == 0
        doctor = runner.command("hermes", "dsh-lsp", "doctor", "--json")
        fixes = [check["fix"] for check in json.loads(doctor.output)["checks"] if not check["ok"]]
        assert (doctor.exit_code, "install" in " ".join(fixes)) == (1, True)
        for plugin in PLUGINS:
            project = clone / "packages" / plugin
            uv("pip", "install", "--python", fresh_hermes.parent, "-r", "pyproject.toml", cwd=project)
        assert working_plugins(runner) == with_skills(*PLUGINS)
        assert [runner.command("hermes", plugin, "doctor").exit_code for plugin in PLUGINS] == [0, 0, 0]


@slow
def test_the_workflows_pass_actionlint(clone, parts):
    assert run(parts / "lint/bin/actionlint", cwd=clone) == ""


@slow
def test_on_a_hermes_too_old_for_them_the_tools_refuse_and_a_loop_carries_on(dist, fresh_hermes):
    uv("pip", "install", "--python", fresh_hermes.parent, "hermes-agent==0.17.0", *dist.glob("*.whl"))
    with runner_for(fresh_hermes) as runner:
        runner.configure(plugins={"enabled": PLUGINS})
        runner.settings("dsh-loopguard", loops={"auto": True})
        script = [
            say("Finished."),
            call("sandbox", cmd="touch ran", mode="rw-workspace"),
            call("lsp", action="symbols", file=str(runner.write("a.py", "x = 1\n"))),
            call("terminal", command="touch ok"),
        ]
        done = runner.chat(
            "Improve this until `test -f ok && cd /` passes, but stop after three attempts.", script
        )
        gate, sandbox, lsp, _ = (result.json for result in done.results)
        assert "Attempt 1 of 3 did not pass" in gate["loop_gate"]
        assert ("error" in sandbox, "error" in lsp, (runner.workspace / "ran").exists()) == (
            True,
            True,
            False,
        )
        assert "no goal API" in done.output
        assert "The checks pass, on attempt 2 of 3" in done.output
        assert [runner.command(plugin, "doctor").exit_code for plugin in PLUGINS] == [1, 1, 1]
        # Graphs need more of Hermes than the guard and a loop do, and doctor tells them apart.
        checks = json.loads(runner.command("dsh-loopguard", "doctor", "--json").output)["checks"]
        assert {"guard", "checks", "automatic shape"} <= {check["name"] for check in checks if check["ok"]}
        assert any("waiting for subagents" in check["detail"] for check in checks if not check["ok"])
