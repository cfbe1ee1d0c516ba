"""Find the user's Hermes, however it was installed, and change its environment."""

from __future__ import annotations

import json
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from provision import run, succeeds, uv

from .runtime import find_runtime


@dataclass(frozen=True)
class Hermes:
    launcher: Path
    python: Path
    scripts: Path
    home: Path

    @property
    def env(self) -> dict[str, str]:
        """Our own commands don't read Hermes' active profile, so they are told its home."""
        return os.environ | {"HERMES_HOME": str(self.home)}

    def pip(self, verb: str, *targets: str | Path) -> None:
        """Neither installer upgrades what is there already, so Hermes' exact pins stay."""
        if succeeds(self.python, "-m", "pip", "--version"):
            run(self.python, "-m", "pip", verb, *(["--yes"] if verb == "uninstall" else []), *targets)
        else:
            program = shutil.which("uv", path=f"{os.environ['PATH']}{os.pathsep}{self.home / 'bin'}") or uv()
            run(program, "pip", verb, "--python", self.python, *targets)

    def enable(self, plugin: str) -> None:
        run(self.launcher, "plugins", "enable", plugin, "--no-allow-tool-override")

    def disable(self, plugin: str) -> None:
        if self.plugin_states().get(plugin) == "enabled":
            run(self.launcher, "plugins", "disable", plugin)

    def plugin_states(self) -> dict[str, str]:
        listed = run(self.launcher, "plugins", "list", "--json", "--no-bundled")
        rows = json.loads(listed) if listed.lstrip().startswith("[") else []
        return {row["name"]: row["status"] for row in rows}


def find_hermes(given: Path | None) -> Hermes:
    default_home = Path(os.environ.get("HERMES_HOME") or Path.home() / ".hermes")
    usual = [
        shutil.which("hermes"),
        Path.home() / ".local/bin/hermes",
        default_home / "hermes-agent/venv/bin/hermes",
    ]
    launcher = next(
        (Path(each) for each in ([given] if given else usual) if each and Path(each).is_file()), None
    )
    if launcher is None:
        sys.exit(
            f"Found no {given or 'hermes on PATH'}. Install Hermes first, or name it with --hermes PATH."
        )
    launcher = launcher.absolute()
    python = find_runtime(launcher).python
    scripts = run(python, "-c", _SCRIPTS_FOLDER).strip()
    config = run(launcher, "config", "path").splitlines()[-1]
    return Hermes(launcher, python, Path(scripts), Path(config).parent)


# Where pip puts commands: the user's own folder if the environment is not writable.
_SCRIPTS_FOLDER = """
import os, sysconfig
shared = not os.access(sysconfig.get_path("purelib"), os.W_OK)
print(sysconfig.get_path("scripts", sysconfig.get_preferred_scheme("user" if shared else "prefix")))
"""
