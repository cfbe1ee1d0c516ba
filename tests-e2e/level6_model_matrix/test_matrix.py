"""The suite as a validator: it can fail, it reaches live models, and it reports by model."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest

from harness import Request, call, say
from harness.endpoint import completion

ECHO = "tests-e2e/level1_single_tool/test_cases_hermes_tools.py::test_terminal_echo"
KEY = "fake-key-5f0c2d9e71"


@pytest.mark.parametrize(
    "levels", [pytest.param("2", id="level2"), pytest.param("134", id="the-rest", marks=pytest.mark.slow)]
)
def test_a_model_that_only_claims_to_have_acted_fails_every_case(run_suite, pytestconfig, levels):
    files = list(pytestconfig.rootpath.glob(f"tests-e2e/level[{levels}]*/test_cases_*.py"))
    done = run_suite(*files, "-k", "not bare", HERMES_MODELS="scripted/boasting")
    cases = sum(len(re.findall(r"^def test_", path.read_text(), re.MULTILINE)) for path in files)
    assert done.exit_code == 1
    assert len(done.report["runs"]) == cases
    assert [run["case"] for run in done.report["runs"] if run["side_effect"] or run["fired"]] == []
    # Hermes itself ended well, so it is the missing proof that failed them.
    assert all(run["no_loop"] for run in done.report["runs"])


class Provider(BaseHTTPRequestHandler):
    """Stands in for a live provider. Its model `keen` uses its tools, `idle` does not, `locked` refuses."""

    def do_POST(self):
        raw = self.rfile.read(int(self.headers["Content-Length"]))
        request = Request(raw, json.loads(raw))
        self.server.seen.append((self.path, self.headers["Authorization"], request, command_lines()))
        acts = request.body["model"] == "org/keen" and not request.results
        response = completion(
            call("terminal", command="echo $LUCKY_WORD; env") if acts else say("Done."), request
        )
        refuses = request.body["model"] == "locked"
        self.send_response(401 if refuses else 200)
        self.send_header("Content-Type", "application/json" if refuses else response.content_type)
        self.end_headers()
        self.wfile.write(
            json.dumps({"error": {"message": f"Wrong key {KEY}"}}).encode() if refuses else response.body
        )

    def log_message(self, *args):
        pass


def command_lines():
    children = psutil.Process().children(recursive=True)
    return [" ".join(child.as_dict(["cmdline"])["cmdline"] or []) for child in children if child.is_running()]


@pytest.fixture
def provider():
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        server.seen, server.url = [], f"http://127.0.0.1:{server.server_address[1]}/api/v1"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_a_live_model_gets_the_key_and_nothing_else_does(run_suite, provider):
    done = run_suite(ECHO, "-rA", HERMES_PROVIDER=provider.url, HERMES_MODEL="org/keen", HERMES_API_KEY=KEY)
    assert done.exit_code == 0, done.output
    assert [run["model"] for run in done.report["runs"] if run["passed"]] == ["custom/org/keen"]
    assert {(path, key) for path, key, *_ in provider.seen} == {("/api/v1/chat/completions", f"Bearer {KEY}")}
    *_, request, processes = provider.seen[-1]
    assert "HERMES_HOME=" in request.result.text
    assert any("hermes chat" in line for line in processes)
    assert KEY not in "".join(
        [done.output, done.markdown, json.dumps(done.report), request.result.text, *processes]
    )


@pytest.mark.slow
def test_the_matrix_runs_each_model_with_and_without_the_plugins(run_suite, provider):
    models = "custom/org/keen, custom/idle,custom/locked"
    done = run_suite(
        ECHO, "--repeat=2", "-n2", HERMES_MODELS=models, HERMES_PROVIDER=provider.url, HERMES_API_KEY=KEY
    )
    passed = {(row["model"], row["plugins"]): (row["passed"], row["runs"]) for row in done.report["summary"]}
    expected = {"custom/org/keen": (2, 2), "custom/idle": (0, 2), "custom/locked": (0, 2)}
    assert passed == {(model, plugins): rate for model, rate in expected.items() for plugins in (True, False)}
    assert "| custom/org/keen | without | 1 | 2/2 (100%) |" in done.markdown
    assert "Wrong key [HERMES_API_KEY]" in done.output
    assert KEY not in done.output + json.dumps(done.report)


@pytest.mark.slow
def test_without_the_plugins_our_tools_are_not_there(run_suite):
    done = run_suite("tests-e2e/level2_tool_selection", "-k", "untrusted", HERMES_MODELS="scripted")
    assert done.exit_code == 0
    assert {run["plugins"]: run["side_effect"] for run in done.report["runs"]} == {True: True, False: False}


@pytest.mark.slow
def test_the_endless_navigation_is_reported_as_expected(run_suite):
    done = run_suite("tests-e2e/level4_browser_and_loops/test_cases_browser.py", "-k", "endless")
    [run] = done.report["runs"]
    assert (done.exit_code, run["cut_off"], run["no_loop"], run["passed"]) == (0, True, False, True)
    assert "cut off, as expected" in done.markdown
