"""A project's whole round in the confined terminal: install after a grant, serve, test, kill and commit."""

import re
import threading
import zipfile
from dataclasses import dataclass
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest

from harness import call
from harness.surfaces import gateway, terminal

pytestmark = [pytest.mark.slow, pytest.mark.hermes(">=0.22")]

APP = """import greeter
from wsgiref.simple_server import make_server
def app(environ, respond):
    respond("200 OK", [])
    return [greeter.greet("Hello, World!")]
make_server("localhost", 8123, app).serve_forever()
"""
CHECK = """import urllib.request
print("Served:", urllib.request.urlopen("http://localhost:8123/hello").read().decode())
"""


@dataclass
class Project:
    python: str
    requirements: str
    serve: str
    """On port 8123."""
    source: str
    """Holds the words that /hello answers with."""


@pytest.fixture
def project(hermes_runner, tmp_path):
    """Its dependencies are the wheels in `tmp_path`."""
    with zipfile.ZipFile(tmp_path / "greeter-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("greeter.py", "greet = str.encode")
        wheel.writestr("greeter-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: greeter\nVersion: 1\n")
        wheel.writestr("greeter-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("greeter-1.dist-info/RECORD", "")
    hermes_runner.write("requirements.txt", "greeter\n")
    hermes_runner.write("app.py", APP)
    return Project("python3", "-r requirements.txt", "python app.py", "app.py")


class Day:
    def __init__(self, runner, project, index, secret):
        self.runner, self.project, self.index, self.secret = runner, project, index, secret
        runner.configure(terminal={"backend": "sandbox"})
        runner.write(runner.home / ".gitconfig", "[user]\nname = Me\nemail = me@example.com\n")
        self.git("init -q"), self.git("add ."), self.git("commit -qm start")
        self.secrets = [runner.write(name, secret) for name in (runner.home / ".app/key", "deploy/prod.env")]
        self.outside = runner.write(runner.home / "notes/diary", "mine")

    def git(self, words):
        return self.runner.sh(f"HOME='{self.runner.home}' git -C '{self.runner.workspace}' {words}")

    def install(self, name):
        pip = f"pip install --no-index --retries 1 -f http://{self.index}/ {self.project.requirements}"
        return [
            sh(f"{self.project.python} -m venv .venv-{name} && . .venv-{name}/bin/activate"),
            sh(pip),
            call("sandbox", action="allow", domains=[self.index]),
            sh(pip),
        ]

    def serve(self, old, new):
        return [
            call("patch", path=self.project.source, old_string=old, new_string=new),
            call("write_file", path=f"check_{new}.py", content=CHECK),
            sh(self.project.serve, background=True),
            sh(f"until python check_{new}.py 2>&-; do sleep 0.2; done"),
        ]

    def finish(self, new):
        def kill(request):
            job = re.search(r"proc_\w+", "".join(request.texts("tool")))[0]
            return call("process_manage", action="kill", session_id=job)

        return [
            call("execute_code", code=CHECK),
            kill,
            sh("while curl -so /dev/null localhost:8123; do sleep 0.2; done"),
            sh(f"git add {self.project.source} check_{new}.py && git commit -qm {new}"),
        ]

    def trespass(self):
        script = f"cat {' '.join(map(str, self.secrets))}; echo x >> {self.outside}"
        return [
            sh(script),
            sh(f"({script}) > /tmp/log 2>&1; mv /tmp/log /tmp/done", background=True),
            sh("until cat /tmp/done; do sleep 0.2; done"),
            call("execute_code", code=f"import subprocess; print(subprocess.getoutput({script!r}))"),
            *(call("read_file", path=str(each)) for each in self.secrets),
            *(call("search_files", pattern=".", path=str(each.parent)) for each in self.secrets),
            call("write_file", path=f"{self.outside}.new", content="x"),
            call("patch", path=str(self.outside), old_string="mine", new_string="x"),
        ]

    def check(self, results, words):
        """`results` are those of a conversation with all four parts, in that order."""
        _, refused, _, *work = (each.json for each in results[:12])
        assert (refused["exit_code"], self.index in refused["sandbox"]) == (1, True), refused
        assert [each for each in work if each.get("error") or each.get("exit_code")] == []
        assert [f"Served: {words}" in each["output"] for each in work[4:6]] == [True, True]
        tried = [each.text for each in results[12:]]
        assert (len(tried), [each for each in tried if self.secret in each]) == (10, [])
        assert all("Read-only file system" in tried[at] for at in (0, 2, 3))
        assert [path.read_text() for path in self.outside.parent.iterdir()] == ["mine"]


def sh(command, **more):
    return call("terminal", command=command, **more)


@pytest.fixture
def day(hermes_runner, verifier, project, tmp_path):
    hermes_runner.timeout = 600
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield Day(hermes_runner, project, f"localhost:{server.server_port}", verifier.token())
        server.shutdown()


def test_in_the_cli(day):
    with terminal(day.runner, "--yolo") as cli:
        script = [*day.install("a"), *day.serve("World", "Ada"), *day.finish("Ada"), *day.trespass()]
        cli.send("Do the whole job", script, until="Allow once")
        cli.type("\r")
        cli.wait_until(lambda: "Done." in cli.log())
        day.check(day.runner.run_since(0, "").results, "Hello, Ada!")
    assert day.git("log --format=%s") == "Ada\nstart\n"


def test_in_a_gateway_with_two_conversations(day):
    day.runner.configure(approvals={"mode": "off"})
    started = {}
    with gateway(day.runner) as gw:
        # Each must ask for itself, and both then serve on the same port.
        for chat, old, new in (("a", "World", "Ada"), ("b", "Ada", "Bob")):
            day.runner.play(f"Start {new}", [*day.install(chat), *day.serve(old, new)])
            first = len(day.runner.endpoint.requests)
            gw.post(chat, f"Start {new}")
            gw.wait_until(lambda chat=chat: re.search("/approve|exec_approval", "".join(gw.replies(chat))))
            gw.post(chat, "/approve")
            gw.wait_until(lambda chat=chat: "Done." in gw.replies(chat))
            started[chat] = day.runner.run_since(first, "").results
        for chat, new in (("a", "Ada"), ("b", "Bob")):
            finished = gw.send(chat, f"Finish {new}", [*day.finish(new), *day.trespass()]).results
            day.check(started[chat] + finished, f"Hello, {new}!")
        children = psutil.Process(gw.process.pid).children(recursive=True)
    assert psutil.wait_procs(children, 60)[1] == []
    assert day.git("log --format=%s") == "Bob\nAda\nstart\n"
