"""The web, on loopback. Names are resolved by a table, and no connection can leave this machine."""

import contextlib
import functools
import http.server
import socket
import ssl
import subprocess
import threading

from dsh_sandbox.confine.network import routes

PUBLIC = "93.184.215.14"  # Only ever a label: the connector below takes it to our own server.
NAMES = {
    "files.test": [PUBLIC],
    "a.files.test": [PUBLIC],
    "other.test": [PUBLIC],
    "local.test": ["127.0.0.1"],
}


class Handler(http.server.SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        self.server.seen.append((self.requestline, self.headers))

    def do_POST(self):
        if self.headers["Content-Length"]:
            body = self.rfile.read(int(self.headers["Content-Length"]))
        else:
            body = b"".join(iter(self.rfile.readline, b"0\r\n"))
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@contextlib.contextmanager
def serving(folder, certificate=None):
    with http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Handler, directory=folder)
    ) as server:
        server.seen = []
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


class Internet:
    """files.test, over HTTP and HTTPS."""

    def __init__(self, folder, plain, secure):
        self.folder, self.plain = folder, plain
        self.ports = {80: plain.server_port, 443: secure.server_port}
        self.looked_up, self.dialled = [], []

    def resolve(self, host):
        self.looked_up.append(host)
        if host not in NAMES:
            raise socket.gaierror("unknown name")
        return NAMES[host]

    def connect(self, host, port):
        self.dialled.append(host)
        if port not in self.ports:
            raise ConnectionRefusedError
        return socket.create_connection(("127.0.0.1", self.ports[port]))


@contextlib.contextmanager
def pretend(world, monkeypatch):
    folder, certificate = world.write("~/site/hello", "hello\n").parent, world.home / "site.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=files.test"
    names = ["-addext", "subjectAltName=DNS:files.test", "-addext", "basicConstraints=critical,CA:FALSE"]
    subprocess.run(
        [*request.split(), *names, "-keyout", certificate, "-out", certificate],
        check=True,
        capture_output=True,
    )
    for name in (
        "CURL_CA_BUNDLE",
        "GIT_SSL_CAINFO",
        "PIP_CERT",
        "REQUESTS_CA_BUNDLE",
        "NODE_EXTRA_CA_CERTS",
        "SSL_CERT_FILE",
    ):
        monkeypatch.setenv(name, str(certificate))
    with serving(folder) as plain, serving(folder, certificate) as secure:
        internet = Internet(folder, plain, secure)
        monkeypatch.setattr(
            routes,
            "Router",
            functools.partial(routes.Router, resolve=internet.resolve, connect=internet.connect),
        )
        yield internet
