"""Find the Python and the libraries behind a `hermes` program, however it was installed."""

from __future__ import annotations

import ast
import json
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from provision import run, succeeds


@dataclass(frozen=True)
class Runtime:
    python: Path
    libraries: tuple[Path, ...]
    """Where it imports from, apart from the standard library."""
    is_managed: bool
    """Hermes' own package manager builds its environment, and drops what anything else puts there."""


def find_runtime(launcher: Path) -> Runtime:
    for python in _interpreters(launcher):
        if succeeds(python, "-P", "-c", "import hermes_cli"):
            return Runtime(python, _libraries(python, run(python, "-P", "-m", "site")), is_managed=False)
    if succeeds(launcher, "--print-runtime-command"):
        python = Path(json.loads(run(launcher, "--print-runtime-command"))[0])
        return Runtime(python, _libraries(python, run(launcher, "--run-module", "site")), is_managed=True)
    sys.exit(
        f"Can't tell which Python runs {launcher}. Name the hermes in its environment's bin/ with --hermes."
    )


def _libraries(python: Path, site_report: str) -> tuple[Path, ...]:
    standard = _search_path(run(python, "-I", "-S", "-m", "site"))
    return tuple(each for each in _search_path(site_report) if each not in standard and each.is_dir())


def _search_path(site_report: str) -> list[Path]:
    """From what `python -m site` prints."""
    listed = site_report.partition("sys.path = ")[2].partition("\n]")[0]
    return list(map(Path, ast.literal_eval(listed + "]")))


def _interpreters(launcher: Path) -> Iterator[Path]:
    """pip, pipx and uv name the Python in the script's first lines; Hermes' installer wraps that script."""
    script = launcher.resolve()
    with script.open(errors="replace") as file:
        head = file.read(2000)
    named = re.findall(r"""^(?:#!|'''exec' |exec )(?:"([^"\n]+)"|'([^'\n]+)'|(\S+))""", head, re.MULTILINE)
    for path in (Path("".join(groups)) for groups in named):
        if path.name.startswith("python"):
            yield path
        elif path.name == "pyenv":
            yield Path(run(path, "which", "hermes").strip()).with_name("python")
        elif path.name == "hermes":
            yield path.with_name("python")
    yield script.with_name("python")
