"""Skill environments on each of Hermes' surfaces, judged by the requests that reach the model."""

import re
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Barrier, Event

import pytest

import dsh_loopguard
from harness import call, say
from harness.installed import matches
from harness.surfaces import gateway, terminal, tui

SKILLS = {
    "deploy": "ops/deploy",
    "rollback": "ops/undo",
    "sonnet": "poetry/sonnet",
    "inner": "ops/deploy/inner",
}
OURS = {f"dsh-loopguard:{name}" for name in dsh_loopguard.SKILLS}
EVERYTHING = set(SKILLS) | (OURS if matches(">=0.22") else set())
OPS, VERSE = {"deploy", "hev-guide"}, {"sonnet", "hev-guide"}


@pytest.fixture
def hermes(hermes_runner):
    """Four skills, and the environments `ops` and `verse`, made from a shell."""
    hermes_runner.configure(plugins={"enabled": ["dsh-loopguard"]})
    for name, path in SKILLS.items():
        folder = hermes_runner.hermes_home / "skills" / path
        front = f"name: {name}\ndescription: All about the art of {name}\nrelated_skills: [rollback]"
        hermes_runner.write(
            folder / "SKILL.md", f"---\n{front}\n---\nBody of {name}. !`touch $HOME/ran-{name}`\n"
        )
        hermes_runner.write(folder / "references/more.md", f"More of {name}.")
    for words in ("env create ops", "env create verse", "skill add deploy ops", "skill add sonnet verse"):
        done = hermes_runner.command("dsh-loopguard", "hev", *words.split())
        assert done.exit_code == 0, done.stderr
    return hermes_runner


def offered(run, index=-1):
    block = re.search(r"<available_skills>(.*)</available_skills>", run.requests[index].system, re.DOTALL)
    return set(re.findall(r"^    - ([\w:-]+): \S", block[1], re.MULTILINE))


def test_one_shot_runs_see_only_the_environment_under_every_alias(hermes, verifier):
    hermes.configure(skills={"inline_shell": True})
    hermes.env["DSH_SKILL_ENV"] = "ops"
    hidden = [
        "rollback",
        "undo",
        "ops/undo",
        "ops:undo",
        "./ops/undo/",
        "ops/undo/SKILL",
        "dsh-loopguard:agent-loop-guard",
    ]
    refused = [
        *(call("skill_view", name=alias) for alias in hidden),
        call("skill_view", name="ops/undo", file_path="references/more.md"),
        call("skill_view", name="deploy", file_path="inner/SKILL.md"),
    ]
    allowed = [
        call("skills_list"),
        call("skill_view", name="ops/deploy"),
        call("skill_view", name="deploy", file_path="references/more.md"),
        call("skill_view", name="hev-guide"),
    ]
    run = hermes.chat("Look around.", [*allowed, *refused])

    assert offered(run) == OPS
    assert len({request.system for request in run.requests}) == 1
    listing, skill, file, guide, *refusals = (result.json for result in run.results)
    assert {each["name"] for each in listing["skills"]} == OPS
    assert listing["count"] == 2
    assert ("Body of deploy." in skill["content"], skill["related_skills"]) == (True, [])
    assert file["content"] == "More of deploy."
    assert "/hev skill add" in guide["content"]
    assert [refusal["code"] for refusal in refusals] == ["HEV_DENIED"] * len(refused)
    assert "/hev skill add rollback ops" in refusals[0]["error"]
    assert verifier.exists(hermes.home / "ran-deploy")
    verifier.no_file(hermes.home / "ran-rollback")

    del hermes.env["DSH_SKILL_ENV"]
    shutil.rmtree(hermes.hermes_home / "skills/ops/deploy")
    resumed = hermes.chat("And now?", [call("skill_view", name="deploy")], args=["--resume", run.session_id])
    assert "sonnet" not in offered(resumed)
    assert "no longer installed" in resumed.results[-1].text


@pytest.mark.slow
def test_other_conversations_requests_are_those_of_a_hermes_without_the_plugin(hermes):
    hermes.configure(skills={"disabled": sorted(OURS)})
    script = [call("skills_list")]
    hermes.command("env", "DSH_SKILL_ENV=ops", "hermes", "chat", "-Q", "-q", "Choose ops.")
    with_plugin = hermes.chat("Hello.", script, toolsets=["skills"])
    hermes.configure(plugins={"enabled": []})
    without = hermes.chat("Hello.", script, toolsets=["skills"])
    assert offered(hermes.runs[-3]) == OPS
    assert with_plugin.requests[0].raw == without.requests[0].raw
    assert with_plugin.results == without.results


@pytest.mark.slow
def test_two_interleaved_chats_in_one_gateway_each_get_their_own_catalog(hermes):
    with gateway(hermes) as chats:
        assert "now uses ops" in chats.send("a", "/hev env use ops").output
        assert offered(chats.send("b", "Before choosing.")) == EVERYTHING
        chats.send("b", "/hev env use verse")
        both_waiting, seen = Barrier(2, timeout=60), {"a": [], "b": []}

        def talk(chat):
            def step(request):
                both_waiting.wait()
                seen[chat].append(request)
                return call("skills_list") if len(seen[chat]) < 3 else say("Done.")

            chats.send(chat, f"Chat {chat} speaking.", [step] * 3)

        with ThreadPoolExecutor() as pool:
            list(pool.map(talk, "ab"))
        for chat, mine, other in (("a", "deploy", "sonnet"), ("b", "sonnet", "deploy")):
            [system] = {request.system for request in seen[chat]}
            assert (f"- {mine}:" in system, f"- {other}:" in system) == (True, False)
            assert [skill["name"] for skill in seen[chat][-1].result.json["skills"]] == [mine, "hev-guide"]

        assert re.search(
            rf"saving {len(EVERYTHING) - 1} skills and about \d+ tokens",
            chats.send("a", "/hev env status").output,
        )
        view = call("skill_view", name="poetry/sonnet", file_path="references/more.md")
        hermes.play("about rain", [view])
        chats.post("a", "/sonnet about rain")
        chats.wait_until(
            lambda: any(r.results and "More of sonnet." in r.result.text for r in hermes.endpoint.requests)
        )

    with gateway(hermes) as chats:
        assert offered(chats.send("b", "After a restart.")) == VERSE
        chats.send("b", "/branch")
        assert offered(chats.send("b", "On a branch.")) == VERSE
        chats.send("b", "/new")
        assert offered(chats.send("b", "Afresh.")) == EVERYTHING
        assert "1 conversation returned" in chats.send("b", "/hev env delete ops").output
        assert offered(chats.send("a", "After the deletion.")) == EVERYTHING


@pytest.mark.slow
def test_the_interactive_cli(hermes):
    with terminal(hermes) as cli:
        cli.send("/hev env use ops", until="now uses ops")
        assert offered(cli.send("First turn.")) == OPS
        cli.send("/branch", until="Branched")
        assert offered(cli.send("On a branch.")) == OPS
        cli.send("/hev env quit", until="full catalog")
        assert offered(cli.send("After quitting.")) == EVERYTHING
        cli.send("/hev env use verse", until="now uses verse")
        cli.send("/new", until="New session")
        assert offered(cli.send("Afresh.")) == EVERYTHING


@pytest.mark.slow
def test_two_sessions_of_the_tui(hermes):
    with tui(hermes) as backend:
        first, second = backend.new_session(), backend.new_session()
        backend.wait_for_command("hev")
        assert "now uses ops" in backend.send(first, "/hev env use ops").output
        assert offered(backend.send(second, "Second session.")) == EVERYTHING
        assert offered(backend.send(first, "First session.")) == OPS
        branch = backend.rpc("session.branch", session_id=first)["session_id"]
        assert offered(backend.send(branch, "On a branch.")) == OPS


@pytest.mark.parametrize("in_place", [True, False])
@pytest.mark.slow
def test_the_choice_survives_compression(hermes, in_place):
    hermes.configure(
        compression={"enabled": True, "in_place": in_place, "protect_last_n": 2, "protect_first_n": 1}
    )
    with gateway(hermes) as chats:
        chats.send("a", "/hev env use ops")
        for turn in range(6):
            chats.send("a", f"Turn {turn}. " + "words " * 2000)
        chats.send("a", "/compress", side=lambda request: say("A summary."))
        run = chats.send("a", "After compression.", [call("skills_list")])
    with closing(sqlite3.connect(hermes.hermes_home / "state.db")) as store:
        assert len(store.execute("SELECT id FROM sessions").fetchall()) == (1 if in_place else 2)
    assert b"A summary." in run.requests[0].raw
    # After /compress in a gateway, Hermes' system prompt has no catalog, with or without the plugin.
    assert "sonnet" not in run.requests[0].system
    assert {skill["name"] for skill in run.results[-1].json["skills"]} == OPS


def test_subagents_inherit_and_the_agents_tools_cannot_get_out(hermes):
    hermes.settings("dsh-loopguard", skill_envs={"agent_tools": True})
    hermes.env["DSH_SKILL_ENV"] = "ops"
    child_done, childs = Event(), []

    def finish(request):
        childs.append(request)
        child_done.set()
        return say("Done.")

    def await_child(request):
        assert child_done.wait(100)  # Subagents run in the background, and end with `chat -q`.
        return say("Done.")

    child = [call("skill_view", name="sonnet"), call("hev_env", action="quit"), finish]
    script = [
        call("hev_env", action="use", name="verse"),
        call("delegate_task", goal="An errand"),
        await_child,
    ]
    run = hermes.chat("Delegate.", script, others={"An errand": child})
    results = [result.json for result in run.results if result.tool != "delegate_task"]
    assert [result["code"] for result in results] == ["HEV_DENIED"] * 3
    assert ("- deploy:" in childs[0].system, "- sonnet:" in childs[0].system) == (True, False)

    del hermes.env["DSH_SKILL_ENV"]
    script = [call("hev_env", action="use", name="verse"), call("hev_skill", action="list")]
    run = hermes.chat("Choose for yourself.", script)
    assert (offered(run, 0), offered(run)) == (EVERYTHING, VERSE)
    assert ("hev_env manages skill environments" in run.requests[0].system) == matches(">=0.22")
    assert run.results[1].json["skills"][0]["name"] == "sonnet"


@pytest.mark.slow
def test_a_damaged_store_hides_the_catalog_and_says_why(hermes):
    hermes.env["DSH_SKILL_ENV"] = "ops"
    hermes.write(hermes.hermes_home / "state/skill-envs/environments.json", "{")
    run = hermes.chat("Hello.", [call("skill_view", name="deploy")])
    assert offered(run) == set()
    assert "environments.json is damaged" in run.requests[0].system
    assert run.results[0].json["code"] == "HEV_STORE"


@pytest.mark.slow
def test_a_session_of_another_profile_uses_that_profiles_environments(hermes):
    hermes.command("hermes", "profile", "create", "work", "--clone", "--no-alias")
    with tui(hermes) as backend:
        session = backend.rpc("session.create", profile="work")["session_id"]
        backend.wait_for_command("hev")
        for words in ("env create ops", "skill add sonnet ops", "env use ops"):
            backend.send(session, f"/hev {words}")
        assert offered(backend.send(session, "At work.")) == VERSE
    assert hermes.command("dsh-loopguard", "hev", "skill", "list", "ops").output == "deploy: auto\n"
