import json
import subprocess
import sys

import pytest

from dsh_sandbox import cli
from dsh_sandbox.confine.obstacles import FLAG_WORDS, Hint, Obstacle
from dsh_sandbox.host import hermes


def command(world, *words, **options):
    options = options or {"stdin": subprocess.DEVNULL}
    return subprocess.run(
        ["dsh-sandbox", *words], cwd=world.workspace, capture_output=True, text=True, **options
    )


@pytest.fixture
def main(world, monkeypatch, capfd):
    """The command line, in this process."""
    monkeypatch.chdir(world.workspace)
    monkeypatch.setattr(hermes, "is_installed", lambda: False)
    return lambda *words: (cli.main(words), *capfd.readouterr())


def test_run_streams_both_ways_and_returns_the_exit_code(world):
    words = ["dsh-sandbox", "run", "--", "sh", "-c", "echo name?; read name; echo hello $name; exit 7"]
    pipe = subprocess.PIPE
    with subprocess.Popen(words, cwd=world.workspace, stdin=pipe, stdout=pipe, text=True) as process:
        assert process.stdout.readline() == "name?\n"
        assert process.communicate("you\n")[0] == "hello you\n"
    assert process.returncode == 7


def test_a_plain_run_loads_only_what_it_needs(world):
    script = "import sys, dsh_sandbox.cli as cli; code = cli.main(); print(*sys.modules); sys.exit(code)"
    words = [sys.executable, "-c", script, "run", "--mode", "rw-workspace", "--", "true"]
    (world.hermes_home / "config.yaml").write_text("{}")
    for _ in range(2):  # The first run checks the settings.
        loaded = subprocess.check_output(words, cwd=world.workspace, input="", text=True).split()
    unneeded = ("dsh_sandbox.confine.preview", "dsh_sandbox.remote", "pydantic", "hermes_cli", "ruamel")
    assert [name for name in loaded if name.startswith(unneeded)] == []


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


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ([], ["enforce", "enforce_files"]),
        (["enforce"], ["enforce_files"]),
        (["enforce", "enforce_files"], []),
    ],
)
def test_without_the_switch_doctor_names_only_the_settings_that_are_off(world, main, given, named):
    world.settings.update(dict.fromkeys(given, True))
    world.write("~/hermes/config.yaml", json.dumps(world.config))
    [check] = [
        each for each in json.loads(main("doctor", "--json")[1])["checks"] if each["name"] == "terminal"
    ]
    commands = [f"hermes config set plugins.entries.dsh-sandbox.settings.{name} true" for name in named]
    assert (check.get("fix", ""), "blocked" in check["detail"]) == (" && ".join(commands), bool(given))


def test_doctor(world, main, monkeypatch):
    code, stdout, _ = main("doctor", "--json")
    report = json.loads(stdout)
    assert (code, report["ok"]) == (0, True)
    assert [check["name"] for check in report["checks"]] == [
        "settings",
        "sandbox",
        "previews",
        "terminal",
        "hermes",
        "skill",
    ]
    assert list(world.hermes_home.iterdir()) == []

    world.settings["enfroce"] = True
    world.write("~/hermes/config.yaml", json.dumps(world.config))
    monkeypatch.setenv("PATH", "/nowhere")
    monkeypatch.setattr("dsh_sandbox.cli.doctor.SKILL", world.home / "gone/SKILL.md")
    code, stdout, _ = main("doctor")
    assert (code, stdout.count("FAIL")) == (1, 3)
    for fix in (
        "Did you mean enforce?",
        "apt install bubblewrap",
        "tools/install",
    ):
        assert fix in stdout


def test_a_config_that_cannot_be_read_stops_the_command(world):
    world.write("~/hermes/config.yaml", "plugins: [unclosed")
    done = command(world, "run", "--mode", "rw-workspace", "--", "touch", "made")
    assert (done.returncode, "not valid YAML" in done.stderr) == (125, True)
    assert json.loads(command(world, "doctor", "--json").stdout)["checks"][0]["ok"] is False


def test_the_active_profile_is_followed(world, main):
    world.settings["allow_network"] = False
    world.write("~/hermes/active_profile", "work\n")
    assert main("run", "--", "true")[0] == 125
    world.write("~/hermes/profiles/work/config.yaml", json.dumps(world.config))
    assert "allow_network is false" in main("run", "--network", "--", "true")[2]
    assert main("run", "--", "cat", str(world.write("~/hermes/other", "x")))[0] == 1


def test_settings_are_read_again_only_when_they_can_have_changed(world, main, monkeypatch):
    reads, read = [], hermes.config
    monkeypatch.setattr(hermes, "config", lambda: reads.append(1) or read())
    secret = world.write("secret", "shown")

    def second_run(**settings):
        """Whether it saw the secret, and whether it read config.yaml."""
        world.settings.update(settings)
        world.write("~/hermes/config.yaml", json.dumps(world.config))
        first = main("run", "--", "cat", str(secret))[1]
        reads.clear()
        assert main("run", "--", "cat", str(secret))[1] == first
        return first == "shown", bool(reads)

    assert second_run(hide=["other"], allowed_domains=["a.test"]) == (True, False)
    assert second_run(hide=["secret"]) == (False, False)
    world.write("~/hermes/dsh-sandbox/checked-settings.json", '{"format": 1, "sou')
    assert second_run() == (False, False)
    assert second_run(cache_ttl_days="never") == (False, True)
    assert second_run(cache_ttl_days=1, env_passthrough=["${NAME}"]) == (False, True)
    monkeypatch.setenv("HERMES_MANAGED_DIR", str(world.home))
    assert second_run(env_passthrough=[]) == (False, True)


def test_results_and_errors_as_json(main):
    def answer(*words):
        code, stdout, _ = main(*words)
        return code, json.loads(stdout)

    code, refused = answer("run", "--json", "--", "echo hi; touch a")
    assert (code, refused["exit_code"], refused["stdout"], "--mode" in refused["hint"]) == (
        1,
        1,
        "hi\n",
        True,
    )
    kept, dropped = (
        answer("run", "--json", "--mode", "preview", "--", "echo x > a")[1]["preview"] for _ in "12"
    )
    assert "+x\n" in answer("preview", "diff", kept, "--json")[1]["diff"]
    assert answer("preview", "apply", kept, "--json")[1]["changes"]["added"] == ["a"]
    assert answer("preview", "discard", dropped, "--json") == (0, {"discarded": dropped})
    assert answer("preview", "diff", kept, "--json")[1]["code"] == "SANDBOX_UNKNOWN_PREVIEW"


@pytest.mark.parametrize("obstacle", Obstacle)
def test_every_hint_has_words_for_a_person_and_leaves_its_subject_alone(obstacle):
    text = Hint(obstacle, subject := '/a "network" {b}').text(FLAG_WORDS)
    assert (subject in text) == ("{subject}" in obstacle.value)
    assert '"' not in text.replace(subject, "")
