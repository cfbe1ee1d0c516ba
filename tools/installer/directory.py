"""Directory plugins: Hermes clones one into a profile, where no change of its environment reaches it."""

from __future__ import annotations

import json
import shutil
import subprocess
import sys
from pathlib import Path

from provision import ROOT, run, say, succeeds

from .hermes import Hermes


def source_of(plugin: str) -> Path:
    """Not the package's own folder: with a pyproject.toml there, only one profile could enable it."""
    return ROOT / "packages" / plugin / "src" / plugin.replace("-", "_")


def can_be_cloned() -> bool:
    return (ROOT / ".git").exists() and succeeds("git", "-C", ROOT, "rev-parse", "HEAD")


def install(hermes: Hermes, plugin: str, *, enable: bool, yes: bool) -> bool:
    """Install this checkout's last commit. False if Hermes failed, or the user declined."""
    if _is_the_users(folder := _folder(hermes, plugin)):
        say(f"Kept {folder}, which you put there. Move it away to get this checkout's {plugin}")
        if enable and plugin not in hermes.enabled():
            hermes.interact("plugins", "enable", plugin, "--no-allow-tool-override")
        return not enable or plugin in hermes.enabled()
    source = source_of(plugin)
    url = f"{ROOT.as_uri()}#{source.relative_to(ROOT).as_posix()}"
    if run("git", "-C", ROOT, "status", "--porcelain", "--", source):
        say(f"Hermes installs the last commit, so your uncommitted changes to {plugin} are left out")
    exists = folder.exists()
    if exists and _is_current(hermes, plugin, url) and (not enable or plugin in hermes.enabled()):
        say(f"{plugin} is up to date in the profile {hermes.profile}")
        return True
    say(f"Installing {plugin} in the profile {hermes.profile}, from {url}")
    # Replacing takes --force, which also answers the scanner's question. So we ask it in Hermes' place.
    if exists and not yes and hermes.has_package_manager and not _accepts_scan(hermes, plugin):
        return False
    options = ["--enable" if enable else "--no-enable"]
    options += ["--force"] if exists or yes else []
    options += ["--yes-deps"] if yes and hermes.has_package_manager else []
    # Hermes also ends well where it was not allowed to install the libraries, and then enables nothing.
    return hermes.interact("plugins", "install", url, *options) and (not enable or plugin in hermes.enabled())


def remove(hermes: Hermes, plugin: str) -> None:
    """Not by `hermes plugins remove`, which also deletes the plugin's settings."""
    folder = _folder(hermes, plugin)
    if _is_the_users(folder):
        say(f"Kept {folder}, which you put there")
    elif folder.exists():
        say(f"Removing {folder}")
        shutil.rmtree(folder)


def is_installed(hermes: Hermes, plugin: str) -> bool:
    return (_folder(hermes, plugin) / "plugin.yaml").exists()


def _folder(hermes: Hermes, plugin: str) -> Path:
    return hermes.home / "plugins" / plugin


def _is_the_users(folder: Path) -> bool:
    """Hermes makes neither a link nor a repository of our plugins, and deletes what it replaces."""
    return folder.is_symlink() or (folder / ".git").exists()


def _is_current(hermes: Hermes, plugin: str, url: str) -> bool:
    try:
        record = json.loads((hermes.home / "plugins/.install-metadata.json").read_bytes())[plugin]
        installed = record["source"], record["revision"]
    except (OSError, ValueError, LookupError, TypeError):
        return False
    return installed == (url, run("git", "-C", ROOT, "rev-parse", "HEAD").strip())


def _accepts_scan(hermes: Hermes, plugin: str) -> bool:
    command = hermes.command("plugins", "validate", "--json", source_of(plugin))
    printed = subprocess.run(command, env=hermes.env, capture_output=True, text=True, check=False).stdout
    try:
        report = json.loads(printed)
        [verdict] = [check["detail"] for check in report["checks"] if check["name"] == "security scan"]
        findings = [warning for warning in report["warnings"] if warning.startswith("security scan")]
    except (ValueError, LookupError, TypeError):
        verdict, findings = "unknown", []
    if verdict == "safe":
        return True
    print(f"The verdict of Hermes' scanner on {plugin} is: {verdict}", *findings, sep="\n", flush=True)
    return sys.stdin.isatty() and input("Install anyway? [y/N]: ").strip().lower() in ("y", "yes")
