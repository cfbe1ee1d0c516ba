"""The projects that are renamed in: where each comes from, and the command that shows whether it works."""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
import provision

PARTS = Path(os.environ.get("DSH_TEST_PARTS") or provision.PARTS)
PYTEST = ("python", "-B", "-m", "pytest", "-x", "-q", "-p", "no:cacheprovider")
_CARGO_CHECK = ("cargo", "check", "--offline", "--tests")
_PFLAG = "golang-github-spf13-pflag-dev=1.0.6~git20210604-d5e0c0615ace-1"
_TSCONFIG = {
    "compilerOptions": {"strict": True, "noEmit": True, "skipLibCheck": True, "lib": ["es2020"], "types": []}
    | {"target": "es2020", "module": "esnext", "moduleResolution": "bundler"},
    "include": ["src"],
}


@dataclass(frozen=True, slots=True)
class Project:
    name: str
    sources: str
    """A glob for the files that symbols are drawn from. Those with `test` in their path are left out."""
    check: Sequence[str]
    fetch: Callable[[Path], Path]
    """Downloads into an empty folder, and returns the project's own folder."""


def _run(*command: str | Path, cwd: Path) -> str:
    env = os.environ | {"PATH": _path()}
    return subprocess.run(command, cwd=cwd, env=env, check=True, stdout=subprocess.PIPE, text=True).stdout


def _unpacked(folder: Path, pattern: str) -> Path:
    with tarfile.open(next(folder.glob(pattern))) as archive:
        archive.extractall(folder / "unpacked", filter="data")
    return next((folder / "unpacked").iterdir())


def from_pypi(name: str, version: str) -> Callable[[Path], Path]:
    def fetch(folder: Path) -> Path:
        _run("uv", "venv", "-q", "--seed", "-p", sys.executable, "env", cwd=folder)
        _run(
            "env/bin/pip",
            "download",
            "-q",
            "--no-deps",
            "--no-binary",
            name,
            f"{name}=={version}",
            cwd=folder,
        )
        return _unpacked(folder, "*.tar.gz")

    return fetch


def from_npm(name: str, version: str) -> Callable[[Path], Path]:
    """A package that ships its TypeScript source, but not the settings to compile it."""

    def fetch(folder: Path) -> Path:
        _run("npm", "pack", "--silent", f"{name}@{version}", cwd=folder)
        package = _unpacked(folder, "*.tgz")
        for entry in package.iterdir():
            if entry.is_dir() and entry.name != "src":
                shutil.rmtree(entry)
        (package / "tsconfig.json").write_text(json.dumps(_TSCONFIG))
        (package / "src/host.d.ts").write_text("declare const process: any;\ndeclare const console: any;\n")
        return package

    return fetch


def from_debian(package: str, manifest: str) -> Callable[[Path], Path]:
    """Debian ships Go's and Rust's libraries as source, with their tests."""

    def fetch(folder: Path) -> Path:
        _run("apt-get", "download", "-qq", package, cwd=folder)
        _run("dpkg-deb", "-x", next(folder.glob("*.deb")), "unpacked", cwd=folder)
        file = min(folder.rglob(manifest), key=lambda path: len(path.parts))
        # Without its optional dependencies, a crate builds with no registry.
        file.write_text(
            re.sub(r"\[dependencies\.\w+\]\n(.+\n)*?optional = true\n(.+\n)*", "", file.read_text())
        )
        return file.parent

    return fetch


PROJECTS = (
    Project("sqlparse 0.5.3", "sqlparse/**/*.py", PYTEST, from_pypi("sqlparse", "0.5.3")),
    Project("voluptuous 0.15.2", "voluptuous/*.py", PYTEST, from_pypi("voluptuous", "0.15.2")),
    Project("immer 10.1.1", "src/**/*.ts", ("tsc", "-p", "."), from_npm("immer", "10.1.1")),
    Project("pflag 1.0.6", "*.go", ("go", "test", "-vet=off", "./..."), from_debian(_PFLAG, "go.mod")),
    Project(
        "semver 1.0.14", "src/*.rs", _CARGO_CHECK, from_debian("librust-semver-dev=1.0.14-1", "Cargo.toml")
    ),
)


def fetched(project: Project, cache: Path) -> Path:
    folder = cache / "rename" / project.name.replace(" ", "-")
    if not folder.exists():
        with tempfile.TemporaryDirectory() as name:
            (work := Path(name, "work")).mkdir()
            shutil.copytree(project.fetch(work), folder, copy_function=shutil.copyfile)
    return folder


def install_tools() -> None:
    if not (PARTS / "ts5").exists() or not (PARTS / "go").exists():
        provision.npm_part("ts5", "typescript-language-server", "typescript@5")
        provision.conda_part("go", "gopls", "go-nocgo")
    provision.system_programs(provision.RUST_ANALYZER)


def _path() -> str:
    folders = [PARTS / "ts5/node_modules/.bin", PARTS / "go/bin", Path(sys.executable).parent, "/usr/bin"]
    return os.pathsep.join([*map(str, folders), os.environ["PATH"]])


def environment(cache: Path) -> dict[str, str]:
    """For servers and checks alike. Python's has pytest and nothing else."""
    python = cache / "rename/python"
    if not (python / "bin/pytest").exists():
        python.parent.mkdir(parents=True, exist_ok=True)
        _run("uv", "venv", "-q", "--clear", "-p", sys.executable, python, cwd=cache)
        _run("uv", "pip", "install", "-q", "-p", python / "bin/python", "pytest==8.3.4", cwd=cache)
    return os.environ | {
        "PATH": f"{python}/bin{os.pathsep}{_path()}",
        "VIRTUAL_ENV": str(python),
        "PYTHONPATH": "src",
        "GOCACHE": str(PARTS / "go-cache"),
        "CGO_ENABLED": "0",
        # Or rust-analyzer would take rustup's toolchain, whose standard library it may not be able to read.
        "CARGO_HOME": str(cache / "rename/cargo"),
        "CARGO_TARGET_DIR": str(cache / "rename/target"),
    }
