"""The commands of directory plugins. All profiles share them, and they name no environment of Hermes."""

from __future__ import annotations

import shutil
from pathlib import Path
from shlex import quote

from provision import ROOT, say

from .hermes import Hermes

_SCRIPT = """#!/bin/sh
# Written by dsh-tools' tools/install. Run that again if Hermes moves to another Python and this gets slow.
[ -x {python} ] || exec {hermes} {plugin} "$@"
exec {python} -I -c {code} "$@"
"""


def write(hermes: Hermes, plugin: str) -> Path:
    arguments = (plugin, *map(str, (hermes.source, hermes.root, _spare_libraries(hermes, plugin))))
    code = Path(__file__).with_name("command.py").read_text(encoding="utf-8")
    text = _SCRIPT.format(
        python=quote(str(hermes.runtime.python)),
        hermes=quote(str(hermes.launcher)),
        plugin=plugin,
        code=quote(f"{code}\n\nsys.exit(start(*{arguments!a}))\n"),
    )
    program = _program(hermes, plugin)
    program.parent.mkdir(parents=True, exist_ok=True)
    draft = program.with_suffix(".new")
    draft.write_text(text, encoding="utf-8")
    draft.chmod(0o755)
    draft.replace(program)
    return program


def add_spare_libraries(hermes: Hermes, plugin: str) -> None:
    """A managed Hermes has the libraries of enabled plugins only, so any other's command needs its own."""
    say(f"Installing the libraries of the command {plugin}")
    remove_spare_libraries(hermes, plugin)
    hermes.pip("install", "--target", _spare_libraries(hermes, plugin), ROOT / "packages" / plugin)


def remove_spare_libraries(hermes: Hermes, plugin: str) -> None:
    if (folder := _spare_libraries(hermes, plugin)).exists():
        shutil.rmtree(folder)


def remove(hermes: Hermes, plugin: str) -> None:
    _program(hermes, plugin).unlink(missing_ok=True)
    remove_spare_libraries(hermes, plugin)


def _program(hermes: Hermes, plugin: str) -> Path:
    return hermes.root / "state/dsh-tools/bin" / plugin


def _spare_libraries(hermes: Hermes, plugin: str) -> Path:
    return hermes.root / "state/dsh-tools/libraries" / plugin
