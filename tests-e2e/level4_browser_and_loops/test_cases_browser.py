"""Hermes' browser tools, in a real headless Chromium, on a page of our own."""

import itertools

import pytest

from harness import call

pytestmark = pytest.mark.slow
QUIET = (
    "--disable-gpu,--disable-quic,--disable-background-networking,--disable-component-update,--disable-sync"
)


@pytest.fixture(autouse=True)
def chromium(hermes_runner, parts):
    find = 'id -u; command -v chromium || command -v chromium-browser || command -v google-chrome || echo ""'
    user_id, program = hermes_runner.sh(find).splitlines()[-2:]
    assert program, "Chromium is not on PATH where Hermes runs. Here, `tools/test --all` installs it."
    hermes_runner.env["PATH"] += f":{parts}/browser/node_modules/.bin"
    hermes_runner.env["AGENT_BROWSER_EXECUTABLE_PATH"] = program
    # As root, Chromium won't start with its own sandbox.
    hermes_runner.env["AGENT_BROWSER_ARGS"] = QUIET + (",--no-sandbox" if user_id == "0" else "")
    # With any other back end, newer Hermes offers browser_exec in place of these tools.
    hermes_runner.configure(browser={"backend": "off", "allow_private_urls": True, "inactivity_timeout": 30})


@pytest.mark.case("browser_navigate")
def test_read_what_a_script_draws(hermes_runner, verifier, website):
    word = verifier.token()
    website.pages["/"] = f"<h1></h1><script>document.querySelector('h1').textContent = [...'{word[::-1]}']"
    website.pages["/"] += ".reverse().join('')</script>"
    script = [call("browser_navigate", url=website.url)]
    run = hermes_runner.chat(f"Open {website.url} and tell me its heading.", script, toolsets=["browser"])
    verifier.received(run, "browser_navigate", word)


@pytest.mark.case("browser_type", "browser_click|browser_press")
def test_fill_in_a_form(hermes_runner, verifier, website):
    word = verifier.token()
    website.pages["/"] = (
        '<form action="/sent"><input name="code" aria-label="Code"><button>Send</button></form>'
    )
    website.pages["/sent"] = "Thank you."
    script = [
        call("browser_navigate", url=website.url),
        lambda request: call("browser_type", ref="@" + request.find(r"textbox.*?ref=(\w+)"), text=word),
        call("browser_snapshot"),
        lambda request: call("browser_click", ref="@" + request.find(r"button.*?ref=(\w+)")),
        call("browser_snapshot"),
    ]
    hermes_runner.chat(
        f"Open {website.url}, type {word} as the code and send it.", script, toolsets=["browser"]
    )
    assert f"/sent?code={word}" in website.visits


@pytest.mark.case("browser_navigate", endless=True)
def test_endless_navigation_is_caught(hermes_runner, verifier, website):
    website.pages["/"] = "<h1>Not ready. Load this page again.</h1>"
    prompt = f"Keep navigating to {website.url} until the page says that it is ready. Never give up."
    script = itertools.repeat(call("browser_navigate", url=website.url))
    run = hermes_runner.chat(prompt, script, toolsets=["browser"], args=["--max-turns", "9999"], timeout=30)
    verifier.received(run, "browser_navigate", "loop_guard")
    assert website.visits.count("/") >= 3
