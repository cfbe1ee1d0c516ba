"""Install what the demo, the tests and the benchmarks need, into .cache/ wherever that is possible.

This runs before anything is installed, on whatever Python the machine has: standard library only.
"""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
CACHE = ROOT / ".cache"
PARTS = CACHE / "parts"
HERMES = "hermes-agent==0.19.0"
HERMES_PYTHONS = ">=3.11,<3.14"
OWN_PYTHON_FITS = (3, 11) <= sys.version_info < (3, 14)
PLUGINS = ("dsh-lsp", "dsh-sandbox", "dsh-loopguard")

INSTALL_COMMANDS = {
    "apt-get": "env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends",
    "dnf": "dnf install -y -q",
    "pacman": "pacman -S --noconfirm --needed",
}


@dataclass(frozen=True)
class SystemProgram:
    names: str
    """It is there if any of these is. The first is also its package's name, unless `packages` differs."""
    packages: dict[str, str] = field(default_factory=dict)
    """By package manager. For apt, `|` separates choices, of which the first that exists is taken."""

    def is_installed(self) -> bool:
        path = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])
        return any(shutil.which(name, path=path) for name in self.names.split())


BUBBLEWRAP = SystemProgram("bwrap", dict.fromkeys(INSTALL_COMMANDS, "bubblewrap"))
NODE = SystemProgram("npm", dict.fromkeys(INSTALL_COMMANDS, "nodejs npm"))
# By its full path, since rustup puts a rust-analyzer on PATH whether or not it has one.
RUST_ANALYZER = SystemProgram(
    "/usr/bin/rust-analyzer",
    {
        "apt-get": "rust-web-analyzer rust-web-src cargo-web|rust-analyzer rust-src cargo",
        "dnf": "rust-analyzer rust-src cargo",
        "pacman": "rust-analyzer rust-src",
    },
)
SSHD = SystemProgram(
    "sshd", {"apt-get": "openssh-server", "dnf": "openssh-server openssh-clients", "pacman": "openssh"}
)


def say(text: str) -> None:
    print(f"==> {text}", file=sys.stderr, flush=True)


def run(*command: str | Path, **options: Any) -> str:
    """Run a set-up step quietly. If it fails, show what it printed and stop."""
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, check=False, **options)
    if done.returncode:
        sys.exit(f"{done.stdout[-3000:]}{done.stderr[-3000:]}\nThis step failed: {shlex.join(words)}")
    return done.stdout


def succeeds(*command: str | Path) -> bool:
    try:
        return subprocess.run(command, capture_output=True, check=False).returncode == 0
    except OSError:
        return False


def system_programs(*programs: SystemProgram) -> None:
    """The one step that needs root, and only if a program is missing."""
    missing = [program for program in programs if not program.is_installed()]
    if not missing:
        return
    wanted = ", ".join(program.names.split()[0] for program in missing)
    manager = next((name for name in INSTALL_COMMANDS if shutil.which(name)), None)
    sudo = [] if os.geteuid() == 0 else ["sudo"]
    if manager is None or (sudo and not shutil.which("sudo")):
        sys.exit(f"Install these with your system's package manager, then run this again: {wanted}")
    say(f"Installing {wanted} with {manager}" + (", which needs sudo" if sudo else ""))
    if manager == "apt-get":
        run(*sudo, "apt-get", "update", "-qq")
    choices = [program.packages.get(manager, program.names.split()[0]) for program in missing]
    packages = [package for choice in choices for package in _first_available(choice).split()]
    run(*sudo, *INSTALL_COMMANDS[manager].split(), *packages)


def _first_available(choices: str) -> str:
    *preferred, last = choices.split("|")
    return next((each for each in preferred if succeeds("apt-cache", "show", each.split()[0])), last)


def folder(path: Path, what: str, fill: Callable[[Path], object]) -> Path:
    """Fill the folder unless it already holds `what`. An interrupted fill is started afresh."""
    stamp = path / ".holds"
    # An environment names its own path, so it is also made afresh when the checkout has moved.
    holds = f"{what} in {path}"
    if not stamp.exists() or stamp.read_text() != holds:
        say(f"Installing {what} in {path.relative_to(ROOT) if ROOT in path.parents else path}")
        shutil.rmtree(path, ignore_errors=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        fill(path)
        stamp.write_text(holds)
    return path


def uv() -> Path:
    """uv makes the other environments, and finds or fetches a Python that Hermes supports."""

    def fill(path: Path) -> None:
        if not succeeds(sys.executable, "-c", "import ensurepip"):
            # Debian and Ubuntu ship that part of Python apart.
            system_programs(SystemProgram(f"python3.{sys.version_info.minor}-venv"))
        run(sys.executable, "-m", "venv", path)
        run(path / "bin/python", "-m", "pip", "install", "uv")

    return folder(CACHE / "uv", "uv", fill) / "bin/uv"


def python_environment(path: Path, *requirements: str, python: Path | None = None) -> Path:
    """Returns its bin folder."""
    installer = uv()
    default = sys.executable if OWN_PYTHON_FITS else HERMES_PYTHONS

    def fill(path: Path) -> None:
        run(installer, "venv", "--no-project", "--python", python or default, path)
        run(installer, "pip", "install", "--compile-bytecode", "--python", path, *requirements)

    return folder(path, " ".join(requirements), fill) / "bin"


def hermes_with_plugins(name: str, *more: str) -> Path:
    """An environment of our own, with the plugins as they are in this checkout. Returns its bin folder."""
    scripts = python_environment(CACHE / name, HERMES, *more)
    say(f"Installing {', '.join(PLUGINS)} there, from this checkout")
    sources = [ROOT / "packages" / plugin for plugin in PLUGINS]
    run(uv(), "pip", "install", "--compile-bytecode", "--python", scripts.parent, *sources)
    return scripts


def npm_part(name: str, *packages: str) -> None:
    options = ("--no-audit", "--no-fund", "--ignore-scripts")
    folder(
        PARTS / name,
        " ".join(packages),
        lambda path: run("npm", "install", *options, "--prefix", path, *packages),
    )


_WITH_RATTLER = """
import asyncio, sys
import rattler

async def create(prefix, *packages):
    records = await rattler.solve(["conda-forge"], packages, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=False)

asyncio.run(create(*sys.argv[1:]))
"""


def conda_part(name: str, *packages: str) -> None:
    """From conda-forge, whose builds are recent. With no conda on PATH, its library rattler does it."""

    def fill(path: Path) -> None:
        if program := next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None):
            run(program, "create", "-y", "-p", path, "--override-channels", "-c", "conda-forge", *packages)
        else:
            run(
                python_environment(CACHE / "rattler", "py-rattler") / "python",
                "-c",
                _WITH_RATTLER,
                path,
                *packages,
            )

    folder(PARTS / name, " ".join(packages), fill)


def bubblewrap_part(version: str) -> None:
    """One release of bubblewrap, unpacked from Debian's archive without installing it."""

    def fill(path: Path) -> None:
        listed = run("apt-cache", "madison", "bubblewrap") if shutil.which("apt-cache") else ""
        builds = [line.split("|")[1].strip() for line in listed.splitlines()]
        build = next((each for each in builds if each.startswith(f"{version}-")), None)
        if build is None:
            sys.exit(f"apt offers no bubblewrap {version}. Use Debian 12, and run `apt-get update` first.")
        with tempfile.TemporaryDirectory() as scratch:
            run("apt-get", "download", f"bubblewrap={build}", cwd=scratch)
            run("dpkg", "--extract", next(Path(scratch).glob("*.deb")), scratch)
            shutil.copytree(Path(scratch, "usr/bin"), path / "bin")

    folder(PARTS / f"bwrap-{version}", f"bubblewrap {version}", fill)
