import pytest

from harness import Request, Run, scoring
from harness.backends import Docker, Local, Ssh
from harness.models import LiveModel
from harness.settings import NAMES, SettingsError, load


@pytest.fixture
def settings(tmp_path):
    def read(file=b"", **environment):
        (tmp_path / ".env").write_bytes(file)
        return load(environment, tmp_path / ".env")

    return read


def test_the_example_file_changes_nothing_and_names_every_setting(settings, pytestconfig):
    example = (pytestconfig.rootpath / ".env.example").read_bytes()
    chosen = settings(example)
    assert (chosen.is_default, chosen.timeout) == (True, 120)
    assert [name for name in NAMES if name.encode() not in example] == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_from_any_editor_is_read_and_the_environment_wins(settings, encoding):
    text = 'export HERMES_BACKEND=Docker\r\nHERMES_CONTAINER = "café 1" # mine\r\nHERMES_TEST_TIMEOUT=5\r\n'
    chosen = settings(text.encode(encoding), HERMES_TEST_TIMEOUT="9")
    assert (chosen.backend, chosen.timeout) == (Docker("café 1"), 9)


@pytest.mark.parametrize(
    ("kind", "backend"),
    [("local", Local()), ("baremetal-ssh", Ssh("lab")), ("docker", Ssh("lab", then=Docker("box")))],
)
def test_backends(settings, kind, backend):
    assert settings(HERMES_BACKEND=kind, HERMES_SSH_HOST="lab", HERMES_CONTAINER="box").backend == backend


def test_a_key_goes_only_to_the_provider_that_needs_it(settings):
    chosen = settings(HERMES_MODELS="ollama/qwen:8b,OpenRouter/a/b", HERMES_API_KEY="fake")
    assert list(chosen.models.values()) == [
        LiveModel("qwen:8b", "http://localhost:11434/v1"),
        LiveModel("a/b", "https://openrouter.ai/api/v1", "fake"),
    ]
    assert "fake" not in repr(chosen)


@pytest.mark.parametrize(
    ("file", "environment", "says"),
    [
        (b"HERMES_API_KEY=fake", {}, "environment only"),
        (b"HERMES_MODLE=x", {}, "Did you mean HERMES_MODEL?"),
        (b"A=1\nfake", {}, "line 2"),
        (b"A=caf\xe9", {}, "UTF-8"),
        (b"", {"HERMES_BACKEND": "ssh"}, "baremetal-ssh"),
        (b"", {"HERMES_BACKEND": "docker"}, "HERMES_CONTAINER"),
        (b"", {"HERMES_TEST_TIMEOUT": "2m"}, "seconds"),
        (b"", {"HERMES_WRITE_SAFE_ROOT": "here"}, "absolute"),
        (b"", {"HERMES_MODEL": "x"}, "both"),
        (b"", {"HERMES_MODELS": "gpt"}, "provider/model"),
        (b"", {"HERMES_MODELS": "anthropic/x"}, "needs a key"),
        (b"", {"HERMES_MODELS": "anthropic/x,openrouter/y", "HERMES_API_KEY": "fake"}, "several providers"),
    ],
)
def test_wrong_settings_are_named_without_quoting_a_key(settings, file, environment, says):
    with pytest.raises(SettingsError) as wrong:
        settings(file, **environment)
    assert says in str(wrong.value)
    assert "fake" not in str(wrong.value)


def run_of(tools, **ending):
    def request(number, tool):
        calls = [{"id": "1", "function": {"name": tool, "arguments": "{}"}}]
        messages = [{"role": "assistant", "tool_calls": calls}, {"role": "tool", "tool_call_id": "1"}]
        return Request(bytes([number]), {"messages": messages})

    return Run([request(number, tool) for number, tool in enumerate(tools)], **ending)


@pytest.mark.parametrize(
    ("run", "wanted", "met"),
    [
        (run_of("ab"), ["a", "x|b"], {"fired", "right_tool", "no_loop"}),
        (run_of("aabaa"), ["a", "c"], {"fired", "no_loop"}),
        (run_of("aaa"), ["a"], {"fired", "right_tool"}),
        (run_of("a", timed_out=True), ["a"], {"fired", "right_tool", "cut_off"}),
        (run_of("", exit_code=1), ["a"], set()),
    ],
)
def test_metrics(run, wanted, met):
    assert {metric for metric, value in scoring.judge([run], wanted).items() if value} == met
