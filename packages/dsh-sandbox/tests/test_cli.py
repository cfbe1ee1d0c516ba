import json
import subprocess
import sys

import pytest

from dsh_sandbox import cli, host, profile
from dsh_sandbox.errors import SandboxError


def command(world, *words, **options):
    options = options or {"stdin": subprocess.DEVNULL}
    return subprocess.run(
        ["dsh-sandbox", *words], cwd=world.workspace, capture_output=True, text=True, **options
    )


@pytest.fixture
def main(world, monkeypatch, capfd):
    """The command line, in this process."""
    monkeypatch.chdir(world.workspace)
    monkeypatch.setattr(profile, "load_config", lambda: world.config)
    monkeypatch.setattr(host, "missing_parts", lambda: None)
    return lambda *words: (cli.main(words), *capfd.readouterr())


def test_run_streams_both_ways_and_returns_the_exit_code(world):
    words = ["dsh-sandbox", "run", "--", "sh", "-c", "echo name?; read name; echo hello $name; exit 7"]
    pipe = subprocess.PIPE
    with subprocess.Popen(words, cwd=world.workspace, stdin=pipe, stdout=pipe, text=True) as process:
        assert process.stdout.readline() == "name?\n"
        assert process.communicate("you\n")[0] == "hello you\n"
    assert process.returncode == 7


def test_a_file_given_as_input_cannot_be_written_through_its_descriptor(world):
    with world.write("~/input", "kept\n").open() as file:
        done = command(world, "run", "--", "sh", "-c", "cat; echo x > /proc/self/fd/0", stdin=file)
    assert done.stdout == (world.home / "input").read_text() == "kept\n"


def test_a_reader_that_leaves_ends_the_command_quietly(world):
    done = subprocess.run(
        "dsh-sandbox run -- yes < /dev/null | head -1", shell=True, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == ("y\n", "")


@pytest.mark.parametrize(
    ("words", "exit_code", "told"),
    [
        (["--", "touch", "made"], 1, "--mode rw-workspace"),
        (["--mode", "rw-workspace", "--", "touch", ".envrc"], 0, "made .envrc"),
        (["--", "echo quoted >&2; exit 4"], 4, "quoted"),
        (["--timeout", "0.1", "--", "sleep", "300"], 124, "killed after 0.1 s"),
        (["--mode", "rw-workspace", "--workspace", "/", "--", "true"], 125, "cannot be writable"),
        (["--domain", "a/b", "--", "true"], 2, "--domain takes"),
    ],
)
def test_run(main, words, exit_code, told):
    code, _, stderr = main("run", *words)
    assert (code, told in stderr) == (exit_code, True)


@pytest.mark.parametrize(
    "words", [[], ["run"], ["run", "--timeout", "0", "true"], ["preview"], ["preview", "apply"]]
)
def test_usage_errors(main, words):
    with pytest.raises(SystemExit, match="2"):
        main(*words)


def test_a_person_manages_every_conversations_previews(world, main):
    assert main("preview", "list")[1] == "No previews.\n"
    theirs = world.run("echo hello > a; touch $(printf 'b\\033')/.envrc .envrc", mode="preview")["preview"]
    assert "1 added" in main("run", "--mode", "preview", "--", "touch", "b")[2]
    first, mine = json.loads(main("preview", "list", "--json")[1])["previews"]
    assert (first["id"], first["conversation"], mine["commands"]) == (theirs, "chat", ["touch b"])
    assert f"{theirs}  {world.workspace}  2 added, 0 modified, 0 deleted" in main("preview", "list")[1]
    assert "+hello\n" in main("preview", "diff", theirs)[1]
    assert "made .envrc" in main("preview", "apply", theirs)[2]
    assert main("preview", "discard", mine["id"])[0] == 0
    assert sorted(path.name for path in world.workspace.iterdir()) == [".envrc", "a"]
    assert main("preview", "diff", theirs)[0] == 1


def test_doctor(world, main, monkeypatch):
    code, stdout, _ = main("doctor", "--json")
    report = json.loads(stdout)
    assert (code, report["ok"]) == (0, True)
    assert [check["name"] for check in report["checks"]] == [
        "settings",
        "sandbox",
        "previews",
        "hermes",
        "skill",
    ]
    assert list(world.hermes_home.iterdir()) == []

    world.settings["enfroce"] = True
    monkeypatch.setenv("PATH", "/nowhere")
    monkeypatch.setattr(host, "missing_parts", lambda: ["tools.approval.check_all_command_guards"])
    monkeypatch.setattr("dsh_sandbox.doctor._skill_path", lambda: world.home / "dangling")
    code, stdout, _ = main("doctor")
    assert (code, stdout.count("FAIL")) == (1, 4)
    for cure in (
        "Did you mean enforce?",
        "apt install bubblewrap",
        "lacks tools.approval",
        "pip install ./packages",
    ):
        assert cure in stdout


def test_a_config_that_cannot_be_read_stops_the_command(world):
    world.write("~/hermes/config.yaml", "plugins: [unclosed")
    done = command(world, "run", "--mode", "rw-workspace", "--", "touch", "made")
    assert (done.returncode, "config.yaml cannot be read" in done.stderr) == (125, True)
    assert json.loads(command(world, "doctor", "--json").stdout)["checks"][0]["ok"] is False


def test_a_config_is_not_ignored_for_want_of_a_yaml_reader(world, monkeypatch):
    world.write("~/hermes/config.yaml", "plugins: {}")
    for module in ("yaml", "ruamel.yaml"):
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(SandboxError, match="from Hermes' environment"):
        profile.load_config()


def test_profiles_are_followed(world, monkeypatch):
    root, work = str(world.hermes_home), str(world.hermes_home / "profiles/work")
    assert profile.hermes_homes() == (root,)
    world.write("~/hermes/active_profile", "work\n")
    assert profile.hermes_homes() == (work, root)
    monkeypatch.setenv("HERMES_HOME", f"{root}/profiles/other")
    assert profile.hermes_homes() == (f"{root}/profiles/other", root)
