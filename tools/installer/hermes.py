"""Find the user's Hermes, however it was installed, and run its commands in one profile."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from provision import run, succeeds, uv

from .runtime import Runtime, find_runtime

_FOLDERS = """
import importlib.util, sysconfig
# pip puts commands in the user's own folder if the environment is not writable.
shared = not os.access(sysconfig.get_path("purelib"), os.W_OK)
scripts = sysconfig.get_path("scripts", sysconfig.get_preferred_scheme("user" if shared else "prefix"))
source = os.path.dirname(importlib.util.find_spec("hermes_cli").submodule_search_locations[0])
print(json.dumps([sys.prefix, scripts, source]))
"""
_HAS_BUILT_AN_ENVIRONMENT = """
from pathlib import Path
from pm.environments import committed_venv
sys.exit(committed_venv(Path(sys.argv[1])) is None)
"""
_CONFIG = """
from ruamel.yaml import YAML
yaml = YAML(typ="safe", pure=True)
yaml.allow_duplicate_keys = True
with open(sys.argv[1], encoding="utf-8-sig") as file:
    config = yaml.load(file) or {}
"""
_ENABLED = """
lists = config.get("plugins") or {}
print(json.dumps([name for name in lists.get("enabled") or () if name not in (lists.get("disabled") or ())]))
"""
_BACKEND = """
print(json.dumps((config.get("terminal") or {}).get("backend")))
"""


@dataclass(frozen=True)
class Hermes:
    launcher: Path
    runtime: Runtime
    prefix: Path
    scripts: Path
    source: Path
    """The folder that holds its own modules: a checkout, or site-packages."""
    home: Path
    """The folder of the profile that this acts on."""

    @property
    def root(self) -> Path:
        """The default profile's folder, which holds the others."""
        return self.home.parent.parent if self.home.parent.name == "profiles" else self.home

    @property
    def profile(self) -> str:
        return "default" if self.home == self.root else self.home.name

    def other_profiles(self) -> list[Hermes]:
        homes = [self.root, *sorted(path.parent for path in self.root.glob("profiles/*/config.yaml"))]
        return [replace(self, home=home) for home in homes if home != self.home]

    @property
    def env(self) -> dict[str, str]:
        return os.environ | {"HERMES_HOME": str(self.home)}

    @property
    def has_package_manager(self) -> bool:
        return (self.source / "pm/__init__.py").is_file()

    @property
    def takes_terminal_backends(self) -> bool:
        return any(
            (self.source / root / "agent/terminal_env_registry.py").is_file() for root in ("", "hermes_agent")
        )

    @property
    def lists_plugin_skills(self) -> bool:
        """Whether the skills of an enabled plugin are in the catalog that the model is sent."""
        builder = self.source / "agent/prompt_builder.py"
        return self.has_package_manager or (builder.is_file() and b"plugin_skill" in builder.read_bytes())

    def command(self, *arguments: str | Path) -> list[str | Path]:
        # Given the default profile's folder, Hermes would go on to the profile that is active there.
        is_ambiguous = (self.home / "active_profile").exists()
        return [self.launcher, *(["--profile", self.profile] if is_ambiguous else []), *arguments]

    def interact(self, *arguments: str) -> bool:
        """Run a command on the user's terminal, where Hermes can ask its questions."""
        return subprocess.run(self.command(*arguments), env=self.env, check=False).returncode == 0

    def pip(self, verb: str, *targets: str | Path) -> None:
        """Neither installer upgrades what is there already, so Hermes' exact pins stay."""
        python = self.runtime.python
        if succeeds(python, "-m", "pip", "--version"):
            run(python, "-m", "pip", verb, *(["--yes"] if verb == "uninstall" else []), *targets)
        else:
            program = shutil.which("uv", path=f"{os.environ['PATH']}{os.pathsep}{self.root / 'bin'}") or uv()
            run(program, "pip", verb, "--python", python, *targets)

    def enabled(self) -> list[str]:
        """What config.yaml enables. `hermes plugins list` leaves out a plugin that is no longer installed."""
        return self._read_config(_ENABLED, "list of plugins") or []

    def terminal_backend(self) -> str:
        return self._read_config(_BACKEND, "terminal's back end") or "local"

    def _read_config(self, code: str, subject: str) -> Any:
        config = self.home / "config.yaml"
        if not config.exists():
            return None
        done = subprocess.run(_python(self.runtime, _CONFIG + code, config), capture_output=True, check=False)
        if done.returncode:
            sys.exit(f"Can't read the {subject} in {config}. Correct that file, and run this again.")
        return json.loads(done.stdout)

    def configure(self, key: str, value: str) -> None:
        run(*self.command("config", "set", key, value), env=self.env)

    def enable(self, plugin: str) -> None:
        run(*self.command("plugins", "enable", plugin, "--no-allow-tool-override"), env=self.env)

    def disable(self, plugin: str) -> None:
        if self.plugin_states().get(plugin) == "enabled":
            run(*self.command("plugins", "disable", plugin), env=self.env)

    def forget_toolsets(self) -> None:
        """A chat starts with the toolsets of the last one, so the first would lack the new plugins' tools."""
        (self.home / "cache/plugin_toolset_keys.json").unlink(missing_ok=True)

    def unapplied_previews(self) -> list[str]:
        """The workspace of each. It is empty if dsh-sandbox can't tell, as when it is not enabled."""
        command = self.command("dsh-sandbox", "preview", "list", "--json")
        printed = subprocess.run(command, env=self.env, capture_output=True, check=False).stdout
        try:
            return [each["workspace"] for each in json.loads(printed)["previews"]]
        except (ValueError, LookupError, TypeError):
            return []

    def plugin_states(self) -> dict[str, str]:
        listed = run(*self.command("plugins", "list", "--json", "--no-bundled"), env=self.env)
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
    runtime = find_runtime(launcher)
    prefix, scripts, source = map(Path, json.loads(run(*_python(runtime, _FOLDERS))))
    config = run(launcher, "config", "path").splitlines()[-1]
    # A checkout that has become managed still starts from its old environment, but no longer loads from it.
    if not runtime.is_managed and succeeds(*_python(runtime, _HAS_BUILT_AN_ENVIRONMENT, source)):
        runtime = replace(runtime, is_managed=True)
    hermes = Hermes(launcher, runtime, prefix, scripts, source, Path(config).parent)
    if (hermes.root / "installs").resolve() in prefix.resolve().parents:
        sys.exit(
            f"Hermes will delete {launcher} at its next rebuild. Name the hermes that you start instead."
        )
    return hermes


def _python(runtime: Runtime, code: str, *arguments: Path) -> list[str | Path]:
    """The command that runs this code with Hermes' libraries, which a managed Hermes' Python lacks."""
    libraries = [str(each) for each in runtime.libraries]
    return [runtime.python, "-P", "-c", f"import json, os, sys; sys.path += {libraries!a}{code}", *arguments]
