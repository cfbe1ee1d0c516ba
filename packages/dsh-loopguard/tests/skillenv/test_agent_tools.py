import json
from types import SimpleNamespace

import pytest

from dsh_loopguard.host import database
from dsh_loopguard.skillenv import tool

from .samples import EVERYTHING, offered


@pytest.fixture
def agent():
    handlers = {}
    tool.register(
        SimpleNamespace(register_tool=lambda name, toolset, schema, run: handlers.update({name: run}))
    )
    return lambda tool, session="chat", /, **args: json.loads(
        handlers[f"hev_{tool}"](args, session_id=session)
    )


def test_the_agent_manages_an_environment_of_its_own(agent):
    agent("env", action="create", name="draft")
    agent("env", action="rename", name="draft", new_name="mine")
    agent("env", action="use", name="mine")
    for skill in ("sonnet", "deploy"):
        agent("skill", action="add", skill=skill, environments=["mine"])
    agent("skill", action="remove", skill="deploy", environments=["mine"])
    assert offered("chat") == {"sonnet"}
    assert agent("env", action="status")["chosen_by"] == "agent"
    agent("env", action="quit")
    assert offered("chat") == EVERYTHING
    agent("env", action="delete", name="mine")
    assert agent("env", action="list") == {"environments": []}


@pytest.mark.parametrize("session", ["chat", "subagent"])
@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("env", {"action": "quit"}),
        ("env", {"action": "use", "name": "wide"}),
        ("env", {"action": "delete", "name": "ops"}),
        ("env", {"action": "rename", "name": "ops", "new_name": "x"}),
        ("skill", {"action": "add", "skill": "rollback", "environments": ["wide", "ops"]}),
        ("skill", {"action": "add", "skill": "sonnet", "environments": ["ops"]}),
    ],
)
def test_it_cannot_leave_or_widen_the_users(agent, hev, ops, session, name, args):
    hev("env create wide")
    hev("skill add sonnet ops --policy off")
    database.note_subagent("subagent", "chat")
    assert "error" in agent(name, session, **args)
    assert offered(session) == {"deploy"}


def test_nor_from_another_conversation(agent, ops):
    assert agent("skill", "other", action="add", skill="sonnet", environments=["ops"])["code"] == "HEV_DENIED"
    assert agent("env", "other", action="delete", name="ops")["code"] == "HEV_DENIED"
    assert offered("chat") == {"deploy"}


def test_it_sees_no_further_than_the_users_environment(agent, hev, ops):
    hev("skill add sonnet ops --policy off")
    answers = [
        agent("skill", action="list"),
        agent("skill", action="list_global"),
        agent("skill", action="add", skill="sonet", environments=["ops"]),
    ]
    assert [[skill["name"] for skill in answer["skills"]] for answer in answers[:2]] == [
        ["deploy"],
        ["deploy"],
    ]
    assert "sonnet" not in json.dumps(answers)


@pytest.mark.parametrize(
    ("name", "args", "named"),
    [
        ("env", {"action": "quit", "session_id": "other"}, "session_id"),
        ("env", {"action": "jump"}, "action"),
        ("env", {"action": "create"}, "name"),
        ("skill", {"action": "add", "skill": "deploy"}, "environments"),
        ("skill", {"action": "add", "skill": "deploy", "environments": [1]}, "environments"),
    ],
)
def test_wrong_arguments_are_named(agent, name, args, named):
    answer = agent(name, **args)
    assert answer["code"] == "HEV_BAD_ARGS"
    assert named in answer["error"]


def test_a_call_without_a_conversation_is_refused(agent):
    assert agent("env", "", action="list")["code"] == "HEV_NO_CONVERSATION"
