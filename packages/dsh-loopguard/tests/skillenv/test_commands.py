import json
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dsh_loopguard.cli import main
from dsh_loopguard.errors import LoopguardError
from dsh_loopguard.host import skills
from dsh_loopguard.skillenv.middleware import filter_request
from dsh_loopguard.skillenv.parser import FORMS
from dsh_loopguard.skillenv.slash import slash

from .samples import EVERYTHING, offered, prompt_for


def test_a_policy_of_off_records_a_skill_without_showing_it(hev, ops):
    hev("skill add sonnet ops --policy off")
    assert hev("skill list").text == "deploy: auto\nsonnet: off"
    assert offered("chat") == {"deploy"}
    hev("skill add sonnet ops --policy=AUTO")
    assert offered("chat") == {"deploy", "sonnet"}
    assert hev("skill list --global").text == "deploy (in ops)\nrollback\nsonnet (in ops)"


def test_renaming_keeps_the_id_the_choice_and_the_prompt(hev, ops):
    before, identifier = prompt_for("chat"), hev("env status").data["id"]
    assert hev(f"env rename {identifier} “Équipe ops”").data == {
        "environment": "Équipe ops",
        "id": identifier,
    }
    assert prompt_for("chat") == before
    assert hev("env list").text == f"Équipe ops ({identifier}): 1 skill, in use here"
    assert hev("skill list 'e\u0301quipe OPS'").text == "deploy: auto"


def test_deleting_returns_its_conversations_and_a_namesake_does_not_take_them(hev, ops):
    hev("env use ops", "other")
    assert hev("env delete ops").text == "Deleted ops. 2 conversations returned to the full catalog."
    hev("env create ops")
    assert offered("chat") == EVERYTHING
    assert "was deleted" in hev("env status").text


def test_status_counts_what_is_saved(hev, ops):
    data = hev("env status").data
    assert (data["skills_shown"], data["skills_saved"]) == (1, 2)
    assert data["tokens_saved"] == (len(prompt_for("other")) - len(prompt_for("chat"))) // 4 > 0
    hev("env quit")
    assert hev("env status").data == {"environment": None}


def test_an_uninstalled_skill_is_marked_and_can_be_removed(hev, ops, monkeypatch):
    monkeypatch.setattr(skills, "installed", list)
    assert hev("skill list ops").text == "deploy: auto (not installed)"
    hev("skill remove deploy ops")
    assert hev("skill list ops").text == "ops has no skills."


@pytest.mark.parametrize("alias", ["Deploy", "/deploy", "deploy-dir", "ops/deploy-dir", "ops:deploy-dir"])
def test_any_alias_names_the_same_skill(hev, alias):
    hev("env create a")
    assert hev(f"skill add {alias} a —policy off").data["skill"] == "deploy"
    hev(f"skill remove {alias} a")
    assert hev("skill list a").data["skills"] == []


@pytest.mark.parametrize(
    ("line", "code", "says"),
    [
        ("env use opps", "HEV_UNKNOWN_ENVIRONMENT", "Did you mean ops?"),
        ("skill add sonet ops", "HEV_UNKNOWN_SKILL", "Did you mean sonnet?"),
        ("skill add sonnet ops missing", "HEV_UNKNOWN_ENVIRONMENT", "'missing'"),
        ("skill remove deploy ops empty", "HEV_UNKNOWN_SKILL", "not in empty"),
        ("skill remove deplyo ops", "HEV_UNKNOWN_SKILL", "Did you mean deploy?"),
        ("env create OPS", "HEV_EXISTS", "already"),
        ("env rename empty Ops", "HEV_EXISTS", "already"),
        ("env create env-0123abcd", "HEV_BAD_ARGS", "look like an id"),
        ("env create ''", "HEV_BAD_ARGS", "1 to 64"),
        ("env create " + "x" * 65, "HEV_BAD_ARGS", "1 to 64"),
        ("env create two words", "HEV_BAD_ARGS", "quote"),
        ("env create it's", "HEV_BAD_ARGS", "double quotes"),
        ("env craete x", "HEV_BAD_ARGS", "Did you mean env create"),
        ("skill add sonnet ops --policy", "HEV_BAD_ARGS", "auto or off"),
        ("skill add sonnet ops --force", "HEV_BAD_ARGS", "Use: /hev skill add"),
        ("skill add sonnet", "HEV_BAD_ARGS", "Use: /hev skill add"),
        pytest.param("x" * 10_001, "HEV_BAD_ARGS", "Shorten", id="long"),
    ],
)
def test_a_refused_command_says_why_and_changes_nothing(hev, ops, home, line, code, says):
    hev("env create empty")
    store = home / "state/skill-envs/environments.json"
    before = store.read_bytes()
    with pytest.raises(LoopguardError) as refusal:
        hev(line)
    assert (refusal.value.code, store.read_bytes()) == (code, before)
    assert says in str(refusal.value)


@pytest.mark.parametrize("line", ["env use ops", "env quit", "env status"])
def test_no_conversation_is_guessed(ops, monkeypatch, line):
    monkeypatch.setenv("HERMES_SESSION_ID", "chat")
    assert "none can be identified" in slash(line)
    assert main(["hev", *line.split()]) == 1
    assert offered("chat") == {"deploy"}


def test_the_shell_takes_the_same_words(capsys):
    assert main(["hev", "env", "create", "my ops"]) == 0
    assert main(["hev", "skill", "add", "deploy", "my ops", "--policy", "off"]) == 0
    capsys.readouterr()
    assert main(["hev", "skill", "list", "my ops", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["skills"] == [
        {"name": "deploy", "policy": "off", "installed": True}
    ]
    assert main(["hev", "--json", "skill", "list"]) == 2
    assert json.loads(capsys.readouterr().out)["code"] == "HEV_BAD_ARGS"


def test_looking_writes_nothing(hev, home):
    for line in ("", "env list", "env status", "skill list --global"):
        assert hev(line).text
    assert offered("chat") == EVERYTHING
    assert list(home.iterdir()) == []


def test_one_of_our_skills_is_found_again_once_only_its_plugin_has_it(hev, ops, monkeypatch):
    monkeypatch.setattr(skills, "installed", lambda: [skills.Skill("dsh-sandbox:deploy", None)])
    assert hev("skill list ops").text == "deploy: auto"
    rows = "  plugin:\n    - dsh-sandbox:deploy: x\n    - other:deploy: y\n"
    catalog = f"<available_skills>\n{rows}</available_skills>"
    narrowed = filter_request({"system": catalog}, "chat")["system"]
    assert ("dsh-sandbox:deploy" in narrowed, "other:deploy" in narrowed) == (True, False)


@pytest.mark.parametrize(
    ("word", "added"),
    [
        ("ops", ["deploy", "rollback"]),
        ("OPS/", ["deploy", "rollback"]),
        ("ops/*", ["deploy", "rollback"]),
        ("s*", ["sonnet"]),
        ("*", ["deploy", "rollback", "sonnet"]),
    ],
)
def test_many_skills_are_added_by_category_or_wildcard(hev, word, added):
    hev("env create work")
    assert all(name in hev(f"skill add {word} work").text for name in added)
    assert [row["name"] for row in hev("skill list work").data["skills"]] == added
    with pytest.raises(LoopguardError, match="There is no skill"):
        hev("skill add z* work")


def test_environments_may_be_given_with_a_flag(hev, ops):
    hev("env create poems")
    hev("skill add sonnet --env ops --env=poems --policy off")
    assert [hev(f"skill list {name}").text for name in ("ops", "poems")] == [
        "deploy: auto\nsonnet: off",
        "sonnet: off",
    ]


@settings(derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from(list(FORMS)),
    st.lists(
        st.sampled_from(["ops", "deploy", "--policy", "--env", "=", "off", "\ud800", *"   '\"“—*[\\\0"]),
        max_size=8,
    ),
)
def test_any_line_is_answered_and_leaves_the_store_readable(hev, ops, command, pieces):
    with suppress(LoopguardError):
        hev(f"{command} {''.join(pieces)}")
    assert hev("env list").text
