import os

from dsh_loopguard.host import database
from dsh_loopguard.skillenv.middleware import filter_request, open_choices

from .samples import EVERYTHING, offered, prompt_for, request


def test_a_conversation_without_one_keeps_its_very_request(ops):
    original = request()
    assert filter_request(original, "other") is original


def test_a_branch_inherits_the_choice_of_the_moment_that_it_left(hev, stored_session):
    hev("env create ops")
    stored_session("early", parent="chat")
    hev("env use ops")
    stored_session("late", parent="chat")
    stored_session("later", parent="late")
    hev("env quit")
    stored_session("last", parent="chat")
    assert [offered(name) for name in ("early", "later", "late", "last")] == [
        EVERYTHING,
        set(),
        set(),
        EVERYTHING,
    ]


def test_a_subagent_inherits_leaves_no_record_and_invokes_nothing(ops):
    database.note_subagent("child", "chat")
    filter_request(request('[IMPORTANT: The user has invoked the "sonnet" skill, ok]'), "child")
    choices = open_choices()
    assert offered("child") == {"deploy"}
    assert choices.selection("child").invoked == set()
    assert set(choices.store.all_records()[0]) == {"chat"}


def test_the_variable_starts_only_new_conversations_and_the_choice_outlasts_it(
    hev, ops, stored_session, monkeypatch
):
    stored_session("old", answered=True)
    stored_session("new")
    monkeypatch.setenv("DSH_SKILL_ENV", "OPS")
    assert (offered("old"), offered("new")) == (EVERYTHING, {"deploy"})
    hev("env quit", "unsaved")
    assert offered("unsaved") == EVERYTHING
    monkeypatch.delenv("DSH_SKILL_ENV")
    hev("env rename ops other")
    assert offered("new") == {"deploy"}


def test_a_misspelt_variable_hides_everything_until_it_is_mended(hev, ops, monkeypatch):
    monkeypatch.setenv("DSH_SKILL_ENV", "opps")
    assert offered("new") == set()
    assert "Did you mean ops?" in prompt_for("new")
    assert "ops" in hev("env list", "new").text
    hev("env use ops", "new")
    assert offered("new") == {"deploy"}


def test_a_ring_of_parents_and_an_unreadable_session_store_mean_no_parent(ops, stored_session, home):
    stored_session("a", parent="b")
    stored_session("b", parent="a")
    assert offered("a") == EVERYTHING
    (home / "state.db").write_text("not a database" * 100)
    assert (offered("c"), offered("chat")) == (EVERYTHING, {"deploy"})


def test_only_old_records_of_conversations_that_hermes_dropped_are_reaped(hev, ops, stored_session, home):
    stored_session("chat")
    hev("env use ops", "dropped")
    for path in (home / "state/skill-envs").rglob("*"):
        os.utime(path, (0, 0))
    hev("env use ops", "not stored yet")
    assert set(open_choices().store.all_records()[0]) == {"chat", "not stored yet"}


def test_a_new_conversation_inherits_nothing_though_hermes_names_a_parent(hev, ops, stored_session):
    mark = '{"_reset_from": "chat"}'
    stored_session("new", "chat", details=mark)
    assert offered("new") == EVERYTHING
    hev("env use ops", "new")
    stored_session("compressed", "new", details=mark)
    assert offered("compressed") == {"deploy"}
