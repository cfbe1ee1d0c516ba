"""Install and uninstall by the route that lasts on this Hermes. README.md has the table of routes."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from provision import PLUGINS, ROOT, say

from . import directory, launchers
from .hermes import Hermes
from .placed import Placed


@dataclass(frozen=True)
class Outcome:
    programs: dict[str, Path]
    """The command of each plugin that is installed in the active profile."""
    failures: list[str]


def install(hermes: Hermes, plugins: list[str], *, enable: bool, yes: bool) -> Outcome:
    for profile in [hermes, *hermes.other_profiles()]:
        Placed(profile.home)  # A record that can't be read stops us before anything changes.
    route = _into_profiles if hermes.runtime.is_managed else _into_environment
    return route(hermes, plugins, enable=enable, yes=yes)


def uninstall(hermes: Hermes, plugins: list[str]) -> None:
    placed, unused = Placed(hermes.home), []
    say(f"Uninstalling {', '.join(plugins)}. Their settings and data stay in {hermes.home}")
    for plugin in plugins:
        users = [
            other.profile
            for other in hermes.other_profiles()
            if Placed(other.home).holds(plugin) or plugin in other.enabled()
        ]
        hermes.disable(plugin)
        directory.remove(hermes, plugin)
        placed.remove_skills(plugin)
        if users:
            say(f"Kept the command and the libraries of {plugin} for these profiles: {', '.join(users)}")
        else:
            placed.remove_commands(plugin)
            launchers.remove(hermes, plugin)
            unused.append(plugin)
        placed.forget(plugin)
    if unused and not hermes.runtime.is_managed:
        # The metapackage would be left with a requirement that is gone.
        hermes.pip("uninstall", "dsh-tools", *unused)


def _into_environment(hermes: Hermes, plugins: list[str], *, enable: bool, yes: bool) -> Outcome:
    say(f"Installing {', '.join(plugins)} with {hermes.runtime.python}")
    hermes.pip("install", *(ROOT / "packages" / plugin for plugin in plugins))
    outcome = Outcome({}, [])
    for plugin in plugins:
        program = hermes.scripts / plugin
        if not _needs_standby_copy(hermes):
            directory.remove(hermes, plugin)  # An earlier copy there could be loaded in place of this one.
        elif not directory.install(hermes, plugin, enable=False, yes=yes):
            outcome.failures.append(f"{plugin} is installed, but will not outlast an update of Hermes.")
        elif hermes.scripts != hermes.launcher.parent:
            program = launchers.write(hermes, plugin)
        if enable:
            say(f"Enabling {plugin}")
            hermes.enable(plugin)
        _place(hermes, plugin, program)
        outcome.programs[plugin] = program
    return outcome


def _needs_standby_copy(hermes: Hermes) -> bool:
    """uv replaces a tool's environment, and a git checkout becomes a managed Hermes when it is updated."""
    is_replaced = (hermes.prefix / "uv-receipt.toml").exists() or (hermes.source / ".git").exists()
    return is_replaced and not hermes.has_package_manager and directory.can_be_cloned()


def _into_profiles(hermes: Hermes, plugins: list[str], *, enable: bool, yes: bool) -> Outcome:
    if not directory.can_be_cloned():
        sys.exit(f"This Hermes installs plugins with git, and {ROOT} is no git checkout. Use `git clone`.")
    # The first rebuild drops all that pip installed, from every profile, whichever plugin was asked for.
    steps = [
        (profile, plugin)
        for profile in [hermes, *hermes.other_profiles()]
        for plugin in profile.enabled()
        if plugin in PLUGINS and not directory.is_installed(profile, plugin)
    ]
    for profile, plugin in steps:
        say(f"The profile {profile.profile} enables {plugin} but has no copy of it, so it gets one")
    steps += [(hermes, plugin) for plugin in plugins if (hermes, plugin) not in steps]
    outcome = Outcome({}, [])
    for profile, plugin in steps:
        enabled = enable or plugin in profile.enabled()
        if not directory.install(profile, plugin, enable=enabled, yes=yes):
            advice = "" if yes else " Answer Hermes' questions on a terminal, or accept them with --yes."
            outcome.failures.append(f"{plugin} was not set up in the profile {profile.profile}.{advice}")
            continue
        if enabled:
            launchers.remove_spare_libraries(hermes, plugin)
        else:
            launchers.add_spare_libraries(hermes, plugin)
        program = launchers.write(hermes, plugin)
        _place(profile, plugin, program)
        if profile == hermes:
            outcome.programs[plugin] = program
    return outcome


def _place(hermes: Hermes, plugin: str, program: Path) -> None:
    """Put the command on PATH, the tools in the next chat, and each skill in the catalog once."""
    hermes.forget_toolsets()
    placed = Placed(hermes.home)
    beside_hermes = os.access(hermes.launcher.parent, os.W_OK)
    link = (hermes.launcher.parent if beside_hermes else Path.home() / ".local/bin") / plugin
    placed.add_command(plugin, program, link, [Placed(other.home) for other in hermes.other_profiles()])
    if hermes.lists_plugin_skills and plugin in hermes.enabled():
        placed.remove_skills(plugin)
    else:
        for skill in sorted(directory.source_of(plugin).glob("skills/*/SKILL.md")):
            placed.add_skill(plugin, skill.parent)
