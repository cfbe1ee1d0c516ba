"""Network by domain."""

import base64
import contextlib
import ipaddress
import socket

import h11
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsh_sandbox import domains
from dsh_sandbox.confine.network import clients, heads, proxy, routes
from dsh_sandbox.confine.network.refusals import Refusals

from .helpers import git, leftovers, python, repository, wait_until
from .internet import PUBLIC, pretend, serving
from .jobs import JOBS
from .registries import pip_wheel, publish_npm, publish_python


@pytest.fixture
def internet(world, monkeypatch):
    with pretend(world, monkeypatch) as internet:
        yield internet


@pytest.fixture
def upstream(internet, monkeypatch):
    """The user's own proxy, which alone knows the way. Returns the requests that it got."""
    seen = []
    read_head = proxy.read_head

    def recording(client):
        seen.append(client.socket.recv(65536, socket.MSG_PEEK).decode("latin-1"))
        return read_head(client)

    monkeypatch.setattr(proxy, "read_head", recording)
    router = routes.Router(["files.test", "inner.test"], [], {}, resolve=lambda host: [PUBLIC])
    with proxy.Proxy([listener := socket.create_server(("127.0.0.1", 0))], router, Refusals()):
        internet.ports[3128] = listener.getsockname()[1]
        for name in ("http_proxy", "HTTPS_PROXY"):
            monkeypatch.setenv(name, "http://me:p%40ss@corporate.test:3128")
        yield lambda: [head for head in seen if base64.b64encode(b"me:p@ss").decode() in head]


CLIENTS = {
    "curl": ("curl -fsS http://files.test/hello https://FILES.test/hello", "hello\nhello\n"),
    "git": ("git clone -q https://files.test/repo/.git r && git -C r log --format=%s", "first\n"),
    "npm": ("npm i -s --no-audit --prefix . --registry https://files.test tiny && ls node_modules", "tiny\n"),
    "pip": ("pip download -q --isolated -i https://files.test/simple -d got tiny && ls got", "tiny-1.0"),
}


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize("behind_a_proxy", [False, True])
def test_clients_work_unchanged(world, internet, request, client, behind_a_proxy):
    logins = request.getfixturevalue("upstream") if behind_a_proxy else list
    publish_python(internet.folder)
    publish_npm(internet.folder)
    git(repository(internet.folder / "repo"), "update-server-info")
    cmd, expected = CLIENTS[client]
    if client == "pip":  # Not every environment has pip, but every Python brings its wheel.
        cmd = cmd.replace("pip", f"python {pip_wheel()}/pip", 1)
    assert world.output(cmd, mode="rw-workspace", domains=["files.test"]).startswith(expected)
    assert bool(logins()) == behind_a_proxy
    assert not any("Proxy-Authorization" in headers for _, headers in internet.plain.seen)


def test_behind_a_proxy(world, internet, upstream, monkeypatch):
    assert world.output("curl -fsS http://inner.test/hello; env", domains=["inner.test"]).count("ss@") == 0
    assert "502" in world.run("curl -fsS https://other.test/", domains=["other.test"])["stderr"]
    assert "not public" in world.run("curl -s http://local.test/", domains=["local.test"])["hint"]
    assert len(upstream()) == 2
    monkeypatch.setenv("no_proxy", ".test")
    assert world.output("curl -fsS http://files.test/hello", domains=["files.test"]) == "hello\n"
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("http_proxy", "socks5://corporate.test")
    assert "must be an http:// one" in world.output("curl -s http://files.test/", domains=["files.test"])
    assert len(upstream()) == 2


@pytest.mark.parametrize(
    ("operator", "args", "reached"),
    [
        (None, {"domains": ["files.test"]}, ["files.test"]),
        (None, {"domains": ["*.FILES.test."], "network": True}, ["a.files.test"]),
        (["*.files.test", "other.test"], {"network": True}, ["a.files.test", "other.test"]),
        (["*.files.test", "other.test"], {"domains": ["a.files.test"]}, ["a.files.test"]),
    ],
)
def test_only_the_chosen_names_are_reached(world, internet, operator, args, reached):
    world.settings["allowed_domains"] = operator
    names = ["files.test", "a.files.test", "other.test"]
    result = world.run(
        f"for n in {' '.join(names)}; do curl -fso /dev/null http://$n/hello && echo $n; done", **args
    )
    assert result["stdout"].split() == internet.looked_up == reached
    assert all((f" {name} (not listed)" in result["hint"]) == (name not in reached) for name in names)


@pytest.mark.parametrize("asked", ["other.test", "files.test", "*.test", "evilfiles.test", "127.0.0.1"])
def test_a_domain_that_is_not_the_operators_is_denied(world, asked):
    world.settings["allowed_domains"] = ["*.files.test"]
    result = world.run("true", domains=["a.files.test", asked])
    assert (result["code"], f"include {asked}." in result["error"]) == ("SANDBOX_DENIED", True)


def test_a_name_that_resolves_to_loopback_needs_its_address_listed(world, internet):
    curl = "curl -fsS http://local.test/hello"
    assert "local.test (resolves to 127.0.0.1" in world.run(curl, domains=["local.test"])["hint"]
    assert internet.dialled == []
    assert (
        world.output(f"{curl} http://127.0.0.1/hello", domains=["local.test", "127.0.0.1"]) == "hello\n" * 2
    )
    world.settings["allowed_domains"] = ["local.test", "127.0.0.1"]
    assert world.output(curl, domains=["local.test"]) == "hello\n"


def test_the_real_resolver_and_connector_on_loopback(world):
    with serving(world.write("~/site/hello", "hello").parent) as server:
        curl = f"curl -fsS http://localhost:{server.server_port}/hello"
        assert world.output(curl, domains=["localhost", "127.0.0.1"]) == "hello"
        assert world.run(f"{curl} --noproxy '*'", domains=["localhost", "127.0.0.1"])["exit_code"] == 7
        assert len(server.seen) == 1


@pytest.mark.parametrize(
    "address",
    [
        *(
            "127.0.0.1",
            "10.0.0.1",
            "172.16.0.1",
            "192.168.1.1",
            "169.254.1.1",
            "100.64.0.1",
            "0.0.0.0",
            "224.0.0.1",
        ),
        *(
            "::1",
            "::",
            "fe80::1",
            "fd00::1",
            "fec0::1",
            "::ffff:10.0.0.1",
            "64:ff9b::a00:1",
            "2002:a00:1::",
            "::a00:1",
        ),
    ],
)
def test_addresses_that_are_not_public_need_listing(address):
    parsed = domains.as_address(address)
    assert not domains.may_connect(parsed, ["files.test"])
    assert domains.may_connect(parsed, domains.parse_list([address]))


def test_of_several_addresses_only_the_public_ones_are_dialled():
    dialled = []

    def connect(host, port):
        dialled.append(host)
        raise ConnectionRefusedError

    router = routes.Router(
        ["a.test"], [], {}, lambda host: ["10.0.0.1", PUBLIC, "fe80::1%eth0", "2606:2800::1"], connect
    )
    with pytest.raises(ConnectionRefusedError):
        router.open("https", "a.test", 443)
    assert dialled == [PUBLIC, "2606:2800::1"]


@settings(derandomize=True, deadline=None)
@given(st.text("abX019.-*:/[]@ éｘ\n", max_size=12) | st.ip_addresses().map(str))
def test_a_host_has_one_spelling_that_no_resolver_takes_for_another_address(text):
    if (host := domains.canonical(text)) is not None:
        assert domains.canonical(host) == host
        with contextlib.suppress(OSError):
            assert host == str(ipaddress.ip_address(socket.inet_aton(host)))


def exchange(world, request):
    code = (
        "import socket, sys; s = socket.create_connection(('127.0.0.1', 61080))\n"
        "s.sendall(sys.stdin.buffer.read()); sys.stdout.buffer.write(s.makefile('rb').read())"
    )
    return world.output(python(code), stdin=request, domains=["files.test", "down.test"])


@pytest.mark.parametrize(
    "body", ["Content-Length: 4\r\n\r\nbody", "Transfer-Encoding: chunked\r\n\r\n4;x\r\nbody\r\n0\r\n\r\n"]
)
def test_one_connection_carries_one_request_to_the_host_in_its_url(world, internet, body):
    smuggled = "GET http://other.test/hello HTTP/1.1\r\n\r\n"
    reply = exchange(world, f"POST http://files.test/?q HTTP/1.1\r\nHost: other.test\r\n{body}{smuggled}")
    assert (reply.count("HTTP/1.1 200"), "body" in reply) == (1, True)
    assert [(line, headers["Host"]) for line, headers in internet.plain.seen] == [
        ("POST /?q HTTP/1.1", "files.test")
    ]


@pytest.mark.parametrize(
    ("request_text", "status"),
    [
        ("nonsense\r\n\r\n", 400),
        ("\x16\x03\x01", 400),
        ("GET http://files.test/ HTTP/2.0\r\n\r\n", 400),
        *(
            pytest.param(
                f"GET http://files.test/ HTTP/1.0\r\nX:{run}\rx\r\n\r\n", 400, id=f"run of {len(run)}"
            )
            for run in (" " * 1500, " \t" * 30_000, "\r\n " * 20_000)
        ),
        ("GET /hello HTTP/1.1\r\nHost: x\r\n\r\n", 400),
        ("GET http://files.test:x/ HTTP/1.1\r\nHost: x\r\n\r\n", 400),
        ("GET http://files.test/ HTTP/1.1\r\n folded\r\n\r\n", 400),
        ("POST http://files.test/ HTTP/1.0\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", 400),
        ("GET http://files.test@other.test/ HTTP/1.1\r\nHost: x\r\n\r\n", 403),
        ("CONNECT other.test:443 HTTP/1.1\r\nHost: x\r\n\r\n", 403),
        ("CONNECT down.test:443 HTTP/1.1\r\nHost: x\r\n\r\n", 502),
        ("CONNECT files.test:81 HTTP/1.1\r\nHost: x\r\n\r\n", 502),
    ],
)
def test_bad_requests_are_answered(world, internet, request_text, status):
    assert exchange(world, request_text).startswith(f"HTTP/1.1 {status}")
    assert internet.plain.seen == []


def test_a_long_run_of_white_space_never_reaches_the_parser():
    ours, theirs = socket.socketpair()
    with ours, theirs:
        theirs.sendall(b"GET http://files.test/ HTTP/1.0\r\nX:" + b" " * 60_000 + b"\rx\r\n\r\n")
        with pytest.raises(ValueError, match="white space"):
            heads.read_head(peer := heads.Peer(ours, h11.SERVER))
        assert len(peer.unparsed) <= 2048


def test_open_connections_end_with_the_command(world, internet):
    code = (
        "import socket; held = [socket.create_connection(('127.0.0.1', 61080)) for _ in range(200)]\n"
        "held[0].sendall(b'CONNECT files.test:80 HTTP/1.0\\r\\n\\r\\n'); print(held[0].recv(12))"
    )
    before = leftovers()
    assert "200" in world.output(python(code), domains=["files.test"])
    wait_until(lambda: leftovers() == before)


def test_a_connection_past_the_limit_is_answered_and_explained(world, internet):
    code = (
        "import socket; held = [socket.create_connection(('127.0.0.1', 61080)) for _ in range(140)]\n"
        "print(held[-1].recv(12).decode())"
    )
    result = world.run(python(code), domains=["files.test"])
    assert (result["stdout"], "at most 128 connections" in result["hint"]) == ("HTTP/1.1 503\n", True)


@pytest.mark.parametrize(
    ("listed", "entry", "covered"),
    [
        ("Files.test:443", "files.test:443", True),
        ("files.test:443", "files.test:80", False),
        ("files.test:443", "files.test", False),
        ("files.test", "files.test:8443", True),
        ("*.files.test:443", "a.files.test:443", True),
        ("*.files.test:443", "*.files.test", False),
        ("[::1]:8000", "[0::1]:8000", True),
        ("::1", "[::1]:8000", True),
        ("2001:db8::1:80", "[2001:db8::1]:80", False),
        ("localhost", "127.0.0.1:8000", True),
        ("localhost:8000", "127.0.0.1:22", False),
        ("localhost", "127.0.0.2", False),
    ],
)
def test_an_entry_may_name_a_port(listed, entry, covered):
    assert domains.covers(domains.parse_list([listed]), *domains.parse_list([entry])) == covered


@pytest.mark.parametrize(
    "entry", ["a.test:0", "a.test:65536", "a.test:", ":80", "a.test:x", "http://a.test:80"]
)
def test_a_bad_port_is_refused(world, entry):
    assert "with no scheme or path" in world.run("true", domains=[entry])["error"]


def test_only_the_listed_port_is_reached(world, internet):
    urls = "https://files.test/hello http://files.test:8080/hello"
    result = world.run(f"curl -fs {urls}", domains=["files.test:443"])
    assert (result["stdout"], "files.test:8080 (not listed)" in result["hint"]) == ("hello\n", True)


@pytest.mark.parametrize("name", ["localhost", "127.0.0.1"])
def test_localhost_alone_leads_to_the_hosts_loopback(world, monkeypatch, name):
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:1")
    with serving(world.write("~/site/hello", "hello").parent) as server:
        curl = f"curl -fsS http://{name}:{server.server_port}/hello"
        assert world.output(curl, domains=["localhost"]) == "hello"


def test_a_listed_loopback_port_opens_inside_and_the_rest_of_loopback_stays_private(world):
    site = world.write("~/site/hello", "hello").parent
    world.write("job.py", next(job for job in JOBS if "loopback" in job.name).files["job.py"])
    with serving(site) as listed, serving(site) as other:
        get = "curl -fs --noproxy '*' http://127.0.0.1:{}/hello".format
        through_proxy = f"curl -fs --noproxy '' http://localhost:{other.server_port}/hello"
        cmd = f"{get(listed.server_port)}; {get(other.server_port)}; {through_proxy}; python job.py"
        before = leftovers()
        assert world.output(cmd, domains=[f"localhost:{listed.server_port}"]) == "hellostatus 200\n"
        assert (len(listed.seen), other.seen) == (1, [])
        wait_until(lambda: leftovers() == before)


@pytest.mark.parametrize(
    ("listed", "own"),
    [
        (["files.test"], "localhost,127.0.0.1,::1"),
        (["localhost:8000", "127.0.0.1:8000"], "localhost,127.0.0.1,::1"),
        (["localhost:80"], ""),
        (["127.0.0.1"], "localhost,::1"),
    ],
)
def test_which_loopback_names_bypass_the_proxy(listed, own):
    assert clients.variables(listed, {})["no_proxy"] == own


def test_the_callers_java_options_are_kept_and_win():
    options = clients.variables(["a.test"], {"JAVA_TOOL_OPTIONS": "-Xmx1g"})["JAVA_TOOL_OPTIONS"].split()
    assert ("-Dhttps.proxyPort=61080" in options, options[-1]) == (True, "-Xmx1g")


@pytest.mark.parametrize(
    ("no_proxy", "host", "direct"),
    [
        ("10.0.0.0/8", "10.1.2.3", True),
        ("other.test, 10.0.0.0/8", "192.168.0.1", False),
        ("fd00::/8", "fd00::1", True),
        ("files.test:443", "files.test", True),
        ("files.test:80", "files.test", False),
        ("10.1.2.3:443", "10.1.2.3", True),
        ("*.test", "files.test", True),
        ("a.test,*", "files.test", True),
        ("iles.test", "files.test", False),
        ("", "files.test", False),
    ],
)
def test_the_users_no_proxy(no_proxy, host, direct):
    environ = {"https_proxy": "http://corporate.test:3128", "no_proxy": no_proxy}
    router = routes.Router([host], [], environ, lambda host: [PUBLIC], lambda host, port: port)
    assert router.open("https", host, 443).connection == (443 if direct else 3128)
