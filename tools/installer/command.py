"""Start a directory plugin's command, without the seconds that `hermes dsh-lsp` takes.

launchers.py copies this text into each command. It runs on Hermes' Python, with no checkout at hand.
"""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
from contextlib import suppress
from pathlib import Path


def start(plugin: str, hermes_source: str, root: str, spare_libraries: str) -> int:
    _use_hermes_libraries(hermes_source)
    sys.path.append(spare_libraries)
    _add_programs_of_libraries()
    name = plugin.replace("-", "_")
    copies = (
        home / "plugins" / plugin / inside / "__init__.py"
        for home in _profiles(Path(root))
        for inside in (f"src/{name}", "")
    )
    if copy := next(filter(Path.is_file, copies), None):
        spec = importlib.util.spec_from_file_location(name, copy)
        assert spec
        assert spec.loader
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    elif importlib.util.find_spec(name) is None:
        sys.exit(f"{plugin} is in no profile of Hermes. Run tools/install in a checkout of dsh-tools.")
    sys.argv[0] = plugin
    return importlib.import_module(f"{name}.cli").main()


def _use_hermes_libraries(source: str) -> None:
    """A managed Hermes chooses its latest environment when this module is imported."""
    if not Path(source, "pm").is_dir():
        return
    before = dict(os.environ)
    sys.path.insert(0, source)
    importlib.import_module("hermes_bootstrap")
    # It also sets PATH and PYTHONPATH, and the user's checks and commands must not run on Hermes' Python.
    os.environ.clear()
    os.environ.update(before)


def _add_programs_of_libraries() -> None:
    """Such as ty. They come last, after the user's own."""
    libraries = [Path(each) for each in sys.path]
    folders = [each.parents[2] / "bin" for each in libraries if each.match("lib/*/site-packages")]
    folders.append(libraries[-1] / "bin")
    found = [str(folder) for folder in folders if folder.is_dir()]
    os.environ["PATH"] = os.pathsep.join([os.environ.get("PATH", os.defpath), *found])


def _profiles(root: Path) -> list[Path]:
    """The active one first, since profiles may hold different versions."""
    home = Path(os.environ.get("HERMES_HOME") or root).expanduser()
    active = []
    with suppress(OSError, ValueError):
        active = [home / "profiles" / (home / "active_profile").read_text(encoding="utf-8-sig").strip()]
    return [*active, home, root, *sorted(root.glob("profiles/*"))]
