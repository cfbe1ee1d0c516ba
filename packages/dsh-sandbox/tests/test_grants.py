"""Only a person widens a conversation's boundary."""

import http.server
import json
import socket
import threading
import urllib.request

import pytest

from dsh_sandbox import cli, plugin
from dsh_sandbox.tool import enforce

from .helpers import is_running, unique_sleep, wait_until


@pytest.fixture(autouse=True)
def _confined(world, monkeypatch):
    world.confine()
    monkeypatch.chdir(world.workspace)


@pytest.fixture
def site(tmp_path):
    """The name of a web server on the host's loopback."""
    (tmp_path / "index.html").write_text("page")

    def handler(*args):
        return http.server.SimpleHTTPRequestHandler(*args, directory=tmp_path)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"localhost:{server.server_port}"
        server.shutdown()


@pytest.fixture
def person(world):
    """The questions that reach someone in a chat, who says yes until `person.append(False)`."""
    asked = []

    def ask(question, detail):
        asked.append(f"{question} {detail}")
        return "decline" if False in asked else "accept"

    world.hermes.update(ASK_THE_PERSON=ask, IN_GATEWAY=lambda: True)
    return asked


def reaches(world, site, session="chat"):
    return world.terminal(f"curl -s {site}", session=session)["output"] == "page"


def test_asking_for_what_the_hint_names_opens_a_mirror_at_a_private_address(world, site, person, monkeypatch):
    resolve = socket.getaddrinfo
    monkeypatch.setattr(
        socket,
        "getaddrinfo",
        lambda host, *a, **k: resolve(host.replace("mirror.test", "127.0.0.1"), *a, **k),
    )
    mirror = site.replace("localhost", "mirror.test")
    assert cli.main(["allow", "--domain", mirror]) == 0
    hint = world.terminal(f"curl -s {mirror}")["sandbox"]
    world.call(**json.loads(hint[hint.index("{") : hint.rindex("}") + 1]))
    assert (reaches(world, mirror), site.replace("localhost", "127.0.0.1") in person[0]) == (True, True)


def test_a_domain_holds_from_the_next_command_and_jobs_go_on(world, site, capsys):
    world.sh(f"{(job := unique_sleep())} &")
    refused = world.terminal(f"curl -s --noproxy '' {site}")
    assert f'{{"action":"allow","domains":["{site}"]}}' in refused["sandbox"]
    assert cli.main(["allow", "--domain", site.upper()]) == 0
    assert reaches(world, site)
    assert world.output(f"curl -s {site}", network=True) == "page"
    assert cli.main(["status"]) == 0
    said = capsys.readouterr().out
    assert f"domain {site}, granted for the project" in said
    assert "A sandbox is running for conversation chat" in said
    assert "Revoked" in plugin._slash(f"revoke —domain {site}")
    assert (reaches(world, site), is_running(job)) == (False, True)


def test_a_yes_holds_for_one_conversation_or_for_the_project(world, site, person):
    assert world.call(action="allow", domains=[site])["allowed"] == [f"domain {site}"]
    assert (reaches(world, site), reaches(world, site, "other")) == (True, False)
    world.call(action="allow", domains=[site])
    world.call(action="allow", domains=[site], scope="project")
    assert reaches(world, site, "other")
    assert [("this conversation" in each, str(world.workspace) in each) for each in person] == [
        (True, False),
        (False, True),
    ]
    world.workspace = world.write("~/another/file").parent
    assert not reaches(world, site, "in another project")


def test_a_no_or_nobody_gives_the_command_to_type(world, site, person):
    person.append(False)
    assert "did not agree" in world.call(action="allow", domains=[site])["error"]
    world.hermes.update(IN_GATEWAY=lambda: False, UNATTENDED=lambda: True)
    folder = world.write("~/my data/file").parent
    error = world.call(action="allow", domains=[site], paths="../my data", ports=[8000])["error"]
    assert f"`dsh-sandbox allow --domain {site} --path '{folder}' --port 8000`" in error
    assert (len(person), reaches(world, site)) == (2, False)


def test_a_path_becomes_writable_with_its_protections(world):
    folder = world.write("~/data/.envrc", "mine").parent
    world.write("~/data/.env", "SECRET")
    assert "allow" in world.terminal("touch ~/data/made")["sandbox"]
    assert "Allowed" in plugin._slash("allow --path ~/data")
    result = world.terminal("cd ~/data; touch made; cat .env; echo evil > .envrc")
    assert ("SECRET" in result["output"], "this is a new one" in result["sandbox"]) == (False, True)
    assert ((folder / "made").exists(), (folder / ".envrc").read_text()) == (True, "mine")
    plugin._slash("revoke --all")
    assert world.terminal("rm made")["exit_code"] == 1


def test_a_path_is_writable_where_the_project_is_not(world):
    world.workspace, folder = world.home, world.workspace
    plugin._slash("allow --path project")
    world.sh("touch project/made; ! touch made")
    assert (folder / "made").exists()


@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
def test_a_port_leads_from_the_hosts_loopback_to_a_server_inside(world, address):
    world.write("index.html", "inside")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        cli.main(["allow", "--port", str(port)])
        assert f"Port {port} was allowed, but" in world.terminal("true")["sandbox"]
    world.sh(f"python -m http.server {port} --bind {address} 2>/dev/null &")

    def page():
        try:
            return urllib.request.urlopen(f"http://127.0.0.1:{port}", timeout=5).read()
        except OSError:
            return None

    assert wait_until(page) == b"inside"
    cli.main(["revoke", "--port", str(port)])
    world.sh("true")
    assert page() is None


@pytest.mark.parametrize(
    ("settings", "words", "cause"),
    [
        ({"allow_network": False}, "--domain example.com", "allow_network is false"),
        ({"allow_network": False}, "--port 8000", "allow_network is false"),
        ({"writable_roots": ["~/project"]}, "--path ~/data", "outside the setting writable_roots"),
        ({"hide": ["~/data"]}, "--path ~/data", "is hidden"),
        ({}, "--path ~/.ssh", "is hidden"),
        ({}, "--path ~/hermes/dsh-sandbox", "is hidden"),
        ({}, "--path ~", "holds HOME"),
        ({}, "--path /usr/lib", "system folder"),
        ({}, "--path ~/data/.git/hooks", "the host executes"),
        ({}, "--path sub", "lies in the project"),
        ({}, "--path ~/missing", "is not a folder"),
        ({}, "--port 80", "from 1024"),
        ({}, "--domain https://example.com/", "with no scheme"),
        ({}, "", "Name at least one"),
        ({}, "--colour 'red", "No closing quotation"),
        ({}, "--help", "Use /sandbox status"),
    ],
)
def test_no_grant_overrides_the_operator_or_a_protection(world, settings, words, cause):
    for name in ("~/data/.git/hooks/a", "~/.ssh/key", "sub/file", "~/hermes/dsh-sandbox/x"):
        world.write(name)
    world.settings.update(settings)
    assert cause in plugin._slash(f"allow {words}")
    assert "No grants" in plugin._slash("")


def test_a_later_setting_overrules_a_grant(world, site):
    world.write("~/data/file")
    plugin._slash(f"allow --domain {site} --path ~/data")
    world.settings.update(allow_network=False, writable_roots=["~/project"])
    assert (reaches(world, site), world.terminal("rm ~/data/file")["exit_code"]) == (False, 1)
    assert plugin._slash("status").count("without effect") == 2


def test_no_command_can_grant_itself_anything(world):
    store = world.hermes_home / "dsh-sandbox/grants.json"
    plugin._slash("allow --port 8000")
    before = store.read_text()
    attempt = "python -c 'import dsh_sandbox.cli as c; c.main()' allow --domain example.com"
    world.terminal(
        f"echo '{{}}' > {store}; {attempt}; DSH_SANDBOX= HERMES_HOME={world.hermes_home} {attempt}"
    )
    assert store.read_text() == before


@pytest.mark.parametrize(("text", "cause"), [("{", "is damaged"), ('{"format": 2}', "newer dsh-sandbox")])
def test_a_store_that_cannot_be_read_runs_nothing_and_stays(world, text, cause):
    store = world.write("~/hermes/dsh-sandbox/grants.json", text)
    assert cause in world.terminal("true")["output"]
    assert (cause in plugin._slash("allow --port 8000"), store.read_text()) == (True, text)


def test_the_sandbox_tool_reaches_no_further_than_the_terminal(world, site):
    world.write(".env", "SECRET")
    world.write("sub/file")
    world.write("~/other/file")
    assert "SECRET" not in world.output("cat ../.env", workspace="sub")
    for wider in ({"network": True}, {"domains": [site]}, {"workspace": "~/other", "mode": "rw-workspace"}):
        result = world.run("true", **wider)
        assert (result["code"], '"action":"allow"' in result["error"]) == ("SANDBOX_DENIED", True)
    assert world.rw("touch made")["exit_code"] == 0


def test_only_tools_that_would_run_outside_are_blocked(world):
    def blocked():
        tools = ("terminal", "execute_code", "browser_exec")
        return [tool for tool in tools if enforce.before_tool_call(tool, args={})]

    assert blocked() == ["browser_exec"]
    world.settings["allow_unconfined"] = ["browser_exec"]
    assert blocked() == []
    world.settings["enforce"] = True
    assert blocked() == ["browser_exec"]


def test_a_session_needs_no_confined_terminal(world, site):
    world.hermes["TERMINAL_SETTINGS"] = lambda: {"env_type": "local"}

    def run(cmd, **args):
        return json.loads(plugin._sandbox({"cmd": cmd, "session": True, **args}, session_id="chat"))

    assert run("mkdir {a,b}; cd a; export A=1", timeout=7200)["cwd"] == f"{world.workspace}/a"
    assert run(["sh", "-c", "cat; echo $A$B $PWD"], stdin="in ", env={"B": "2"}, cwd="../b")["stdout"] == (
        f"in 12 {world.workspace}/b\n"
    )
    assert run("echo $A$B $PWD")["stdout"] == f"1 {world.workspace}/a\n"
    assert run("sleep 9", timeout=0.1)["code"] == "SANDBOX_TIMEOUT"
    assert run("true", domains=[site])["code"] == "SANDBOX_DENIED"
    assert run("true", mode="ro")["code"] == "SANDBOX_BAD_ARGS"
    world.rejected.add("risky")
    assert run("touch risky")["code"] == "SANDBOX_DENIED"
    world.settings["allowed_domains"] = [site]
    assert run(f"curl -s {site}")["stdout"] == "page"
