"""One package, `tiny`, published as plain files in each package manager's own layout."""

import ensurepip
import hashlib
import io
import json
import tarfile
import zipfile
from pathlib import Path

from .jobs import build_wheel


def pip_wheel():
    folders = (Path(ensurepip.__file__).with_name("_bundled"), Path("/usr/share/python-wheels"))
    return next(wheel for folder in folders for wheel in folder.glob("pip-*.whl"))


def put(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return path


def tarball(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


def publish_python(site):
    (site / "simple/tiny").mkdir(parents=True)
    build_wheel(site / "simple/tiny")


def publish_npm(site):
    manifest = {"name": "tiny", "version": "1.0.0"}
    files = {"package/package.json": json.dumps(manifest), "package/index.js": "console.log('tiny works')"}
    put(site / "tiny.tgz", packed := tarball(files))
    dist = {"tarball": "https://files.test/tiny.tgz", "shasum": hashlib.sha1(packed).hexdigest()}
    versions = {"1.0.0": {**manifest, "dist": dist}}
    put(site / "tiny", json.dumps({"name": "tiny", "dist-tags": {"latest": "1.0.0"}, "versions": versions}))


def publish_cargo(site):
    files = {
        "tiny-1.0.0/Cargo.toml": '[package]\nname = "tiny"\nversion = "1.0.0"\n',
        "tiny-1.0.0/src/lib.rs": 'pub fn say() { println!("tiny works"); }\n',
    }
    put(site / "crates/tiny/1.0.0/download", packed := tarball(files))
    put(site / "index/config.json", json.dumps({"dl": "https://files.test/crates"}))
    checksum = hashlib.sha256(packed).hexdigest()
    entry = {"name": "tiny", "vers": "1.0.0", "deps": [], "cksum": checksum, "features": {}, "yanked": False}
    put(site / "index/ti/ny/tiny", json.dumps(entry))


def publish_go(site):
    versions, module = site / "example.test/tiny/@v", "module example.test/tiny\n"
    put(versions / "v1.0.0.info", '{"Version": "v1.0.0"}')
    put(versions / "v1.0.0.mod", module)
    with zipfile.ZipFile(versions / "v1.0.0.zip", "w") as archive:
        archive.writestr("example.test/tiny@v1.0.0/go.mod", module)
        archive.writestr("example.test/tiny@v1.0.0/tiny.go", 'package tiny\nconst Words = "tiny works"\n')


def publish_maven(site):
    """A parent POM, which Maven fetches without any plugin."""
    pom = (
        "<project><modelVersion>4.0.0</modelVersion><groupId>test</groupId><artifactId>tiny</artifactId>"
        "<version>1</version><packaging>pom</packaging>"
        "<properties><words>tiny works</words></properties></project>"
    )
    put(site / "test/tiny/1/tiny-1.pom", pom)
    put(site / "test/tiny/1/tiny-1.pom.sha1", hashlib.sha1(pom.encode()).hexdigest())
