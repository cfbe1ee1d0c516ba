"""Run the suite or the demo on a Hermes that the user names, without changing that Hermes.

A new environment on its Python sees its packages through a .pth file. Our plugins and the test tools are
installed there, at the versions that it pins.
"""

from __future__ import annotations

import hashlib
import sys
from pathlib import Path

from installer.runtime import Runtime, find_runtime
from provision import CACHE, PLUGINS, ROOT, folder, run, uv

_PINS = """
from importlib.metadata import distributions
for each in distributions():
    if not each.name.lower().startswith(("dsh", "hermes")):
        print(f"{each.name}=={each.version}")
"""
# A managed Hermes would otherwise build an environment of its own in each temporary home.
_LAUNCHER = """import os, sys
os.environ["HERMES_DISABLE_LAZY_INSTALLS"] = "1"
from hermes_cli.main import main
sys.exit(main())
"""


def environment(hermes: Path, *groups: str) -> Path:
    """The bin folder of that environment. `groups` are dependency groups of the root project."""
    if not hermes.is_file():
        sys.exit(f"{hermes} is not a file. Give --hermes the path of a `hermes` program.")
    runtime = find_runtime(hermes.absolute())
    projects = [ROOT, *(ROOT / "packages" / plugin for plugin in PLUGINS)]
    inputs = [*((each / "pyproject.toml").read_text() for each in projects), _stamp(runtime), *groups]
    path = CACHE / "hermes" / _digest(str(hermes.absolute()), *groups)
    what = f"the plugins for {hermes} ({_digest(*inputs)})"
    return folder(path, what, lambda path: _fill(path, runtime, groups)) / "bin"


def _fill(path: Path, runtime: Runtime, groups: tuple[str, ...]) -> None:
    run(uv(), "venv", "--no-project", "--python", runtime.python, path)
    python = path / "bin/python"
    [packages] = path.glob("lib/python*/site-packages")
    # Named to be read last, so that this checkout wins over plugins that are installed in that Hermes.
    (packages / "zz-hermes.pth").write_text(
        "".join(f"import site; site.addsitedir({str(each)!a})\n" for each in runtime.libraries)
    )
    (path / "pins.txt").write_text(run(python, "-I", "-c", _PINS))
    wanted = [f"--editable=packages/{plugin}" for plugin in PLUGINS] + [f"--group={each}" for each in groups]
    pins = (path / "pins.txt").relative_to(ROOT)  # uv splits this argument at spaces.
    run(uv(), "pip", "install", "--compile-bytecode", "--python", python, "-c", pins, *wanted, cwd=ROOT)
    launcher = path / "bin/hermes"
    # The first lines of an installed command start this Python, whatever its path holds.
    head = (path / "bin" / PLUGINS[0]).read_text().partition("import ")[0]
    launcher.write_text(head + _LAUNCHER)
    launcher.chmod(0o755)


def _stamp(runtime: Runtime) -> str:
    """Changes when that Hermes is updated."""
    installed = sorted(str(each) for library in runtime.libraries for each in library.glob("*.dist-info"))
    return repr((runtime.python, installed))


def _digest(*texts: str) -> str:
    return hashlib.sha256(repr(texts).encode()).hexdigest()[:8]
