"""With no settings, real package managers install in one call, over TLS, and use it in the next, offline."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from . import registries
from .internet import pretend

PARTS = Path(os.environ.get("DSH_TEST_PARTS") or Path(__file__).parents[3] / ".cache/parts")
INDEX = "https://files.test/simple"
PACKAGE_JSON = {"package.json": '{"name": "app", "dependencies": {"tiny": "1.0.0"}}'}
PYPROJECT = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.9"\ndependencies = ["tiny"]\n'
POM = """<project><modelVersion>4.0.0</modelVersion>
<parent><groupId>test</groupId><artifactId>tiny</artifactId><version>1</version><relativePath/></parent>
<artifactId>app</artifactId><packaging>pom</packaging><name>${words}</name>
<repositories><repository><id>central</id><url>https://files.test/</url></repository></repositories>
</project>"""


@dataclass(frozen=True)
class Manager:
    publish: object
    files: dict
    install: str
    use: str
    """Starts by removing what the project holds, so that it needs the cache, where there is one."""
    programs: str = ""


MANAGERS = {
    "pip": Manager(
        registries.publish_python,
        {},
        f"python -m venv v && v/bin/pip install -q -i {INDEX} tiny",
        "v/bin/python -m tiny",
    ),
    "uv": Manager(
        registries.publish_python,
        {"pyproject.toml": f'{PYPROJECT}[[tool.uv.index]]\nurl = "{INDEX}"\ndefault = true\n'},
        "uv sync",
        "rm -r .venv && uv run --offline python -m tiny",
        "poetry/bin",
    ),
    "poetry": Manager(
        registries.publish_python,
        {
            "pyproject.toml": f"{PYPROJECT}[tool.poetry]\npackage-mode = false\n"
            f'[[tool.poetry.source]]\nname = "own"\nurl = "{INDEX}"\n'
        },
        "poetry install",
        "poetry run python -m tiny",
        "poetry/bin",
    ),
    "npm": Manager(
        registries.publish_npm,
        PACKAGE_JSON,
        "npm install --no-audit --registry https://files.test",
        "rm -r node_modules && npm ci --offline --registry https://files.test && node -r tiny -e 0",
    ),
    "pnpm": Manager(
        registries.publish_npm,
        PACKAGE_JSON,
        "pnpm install --registry https://files.test",
        "rm -r node_modules && pnpm install --offline --registry https://files.test && node -r tiny -e 0",
        "pnpm/node_modules/.bin",
    ),
    "cargo": Manager(
        registries.publish_cargo,
        {
            "Cargo.toml": '[package]\nname = "app"\nversion = "1.0.0"\n'
            '[dependencies]\ntiny = { version = "1", registry = "own" }\n',
            ".cargo/config.toml": '[registries.own]\nindex = "sparse+https://files.test/index/"\n',
            "src/main.rs": "extern crate tiny;\nfn main() { tiny::say() }\n",
        },
        "cargo fetch",
        "cargo run --offline",
    ),
    "go": Manager(
        registries.publish_go,
        {
            "go.mod": "module app\ngo 1.20\n",
            "main.go": 'package main\nimport "example.test/tiny"\nfunc main() { println(tiny.Words) }\n',
        },
        "GOPROXY=https://files.test GONOSUMDB=example.test go get example.test/tiny@v1.0.0",
        "go run . 2>&1",
        "go/bin",
    ),
    "maven": Manager(
        registries.publish_maven, {"pom.xml": POM}, "mvn -B validate", "mvn -B -o validate", "maven/bin"
    ),
}
QUICK = ("npm",)

JAVA = """
public class Get {
    public static void main(String[] args) throws Exception {
        var address = java.net.URI.create(args[0]);
        System.out.print(new String(address.toURL().openStream().readAllBytes()));
        var request = java.net.http.HttpRequest.newBuilder(address).build();
        var asText = java.net.http.HttpResponse.BodyHandlers.ofString();
        System.out.print(java.net.http.HttpClient.newHttpClient().send(request, asText).body());
    }
}
"""


@pytest.fixture
def internet(world, monkeypatch):
    for name in list(os.environ):
        if name.startswith(("PIP_", "UV_", "GO", "JAVA_", "VIRTUAL_ENV")) or name.lower().startswith("npm_"):
            monkeypatch.delenv(name)
    with pretend(world, monkeypatch) as internet:
        yield internet


def put_first(monkeypatch, programs):
    assert (PARTS / programs).is_dir(), "tools/test --all installs it"
    monkeypatch.setenv("PATH", f"{PARTS / programs}:{os.environ['PATH']}")


def java_trust(world):
    """Java keeps certificates in a store of its own kind."""
    store, certificate = world.home / "trust.p12", world.home / "site.der"
    subprocess.run(
        ["openssl", "x509", "-in", world.home / "site.pem", "-outform", "der", "-out", certificate],
        check=True,
    )
    options = ["-importcert", "-noprompt", "-storepass", "secret", "-keystore", store, "-file", certificate]
    subprocess.run([PARTS / "maven/bin/keytool", *options], check=True, capture_output=True)
    return {
        "JAVA_TOOL_OPTIONS": f"-Djavax.net.ssl.trustStore={store} -Djavax.net.ssl.trustStorePassword=secret"
    }


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[] if name in QUICK else pytest.mark.slow) for name in MANAGERS]
)
def test_install_in_one_call_and_use_in_the_next(world, internet, monkeypatch, name):
    manager = MANAGERS[name]
    manager.publish(internet.folder)
    for path, text in manager.files.items():
        world.write(path, text)
    if manager.programs:
        put_first(monkeypatch, manager.programs)
    # A certificate file in npm's own configuration would win over NODE_EXTRA_CA_CERTS.
    env = java_trust(world) if name == "maven" else {"npm_config_cafile": str(world.home / "site.pem")}
    outside = set(world.home.iterdir())
    world.output(manager.install, mode="rw-workspace", domains=["files.test:443"], env=env, timeout=300)
    assert internet.dialled
    assert "tiny works" in world.output(manager.use, mode="rw-workspace", timeout=300)
    assert set(world.home.iterdir()) == outside


@pytest.mark.slow
def test_both_of_javas_clients_use_the_proxy(world, internet, monkeypatch):
    put_first(monkeypatch, "maven/bin")
    world.write("Get.java", JAVA)
    both = "java Get.java https://files.test/hello && java Get.java http://files.test/hello"
    assert world.output(both, domains=["files.test"], env=java_trust(world), timeout=300) == "hello\n" * 4
    assert "no network" in world.run("java Get.java http://files.test/hello", timeout=300)["hint"]


@pytest.mark.slow
def test_nodes_fetch_uses_the_proxy(world, internet, monkeypatch):
    put_first(monkeypatch, "node/bin")
    code = "for (const s of ['https', 'http']) console.log(await (await fetch(s + '://files.test/hello')).text())"
    assert (
        world.output(["node", "--input-type=module", "-e", code], domains=["files.test"]).split()
        == ["hello"] * 2
    )
