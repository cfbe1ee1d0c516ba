"""Make a policy from what is asked, the machine and the operator's settings, or refuse."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ... import domains
from ...errors import BadArguments, Denied
from ...settings import Settings
from ..request import Machine, Mode, Request, Scope
from . import environment, git, hiding, known_paths, protected_files
from .caching import Caches
from .links import genuine, holds_a_home, in_dot_entry
from .model import Limits, Network, Overlay, Policy
from .paths import is_system, require_linux, upwards, within, within_any
from .protected_files import Found, GuardedFiles, Search
from .rules import Draft, Intent, Rules


@dataclass(frozen=True, slots=True)
class Plan:
    """A request that the settings allow. Its policy is made when it runs, from the files as they are then."""

    request: Request
    machine: Machine
    settings: Settings
    network: Network
    view: Rules
    """Without the protected files, which have not been looked for yet."""
    writable: tuple[str, ...]


def make_plan(request: Request, machine: Machine, settings: Settings) -> Plan:
    """Refuse a request that can't be allowed, without the cost of searching its workspace."""
    network, files, writable = _boundary(request.scope, machine, settings)
    return Plan(request, machine, settings, network, Rules(files), writable)


def make_policy(
    scope: Scope,
    machine: Machine,
    settings: Settings,
    *,
    overlay: Overlay | None = None,
    guarded: GuardedFiles | None = None,
    caches: Caches | None = None,
) -> Policy:
    """Settle all that a command may see and change. `overlay` goes with the mode preview."""
    if (scope.mode is Mode.PREVIEW) != (overlay is not None):
        raise BadArguments(
            "The mode preview needs an overlay to hold its changes, and no other mode has one."
        )
    network, files, writable = _boundary(scope, machine, settings, caches)
    roots = writable or ((scope.workspace,) if network.on else ())
    searches = tuple(Search(root, _not_searched(root, files, machine), guarded) for root in roots)
    found = [protected_files.find(search) for search in searches]
    if overlay:
        found = [_on_overlay(each, overlay, scope.workspace) for each in found]
    _protect(files, found, writable, pin_folders=not overlay)
    if network.on:
        _hide_from_network(files, found, settings)
    return Policy(
        scope.workspace,
        home=next(iter(machine.homes), None),
        files=Rules(files),
        writable=writable,
        overlay=overlay,
        network=network,
        variables=environment.variables(scope.workspace, machine, settings, shared_network=network.shared),
        limits=Limits(
            settings.max_memory_mb, settings.max_processes, settings.max_file_mb, settings.max_tmpfs_mb
        ),
        searches=searches,
        protected=frozenset(path for each in found for path in each.protected | each.unlisted),
        guarded=frozenset(os.path.realpath(path) for each in found for path in each.guarded),
    )


def project_of(workspace: str, machine: Machine) -> str:
    """The top of the checkout that holds the workspace, or else the workspace. HOME is no project."""
    for folder in upwards(workspace):
        if holds_a_home(folder, machine) or folder in known_paths.SYSTEM_FOLDERS:
            break
        if os.path.lexists(f"{folder}/.git"):
            return folder
    return workspace


def _boundary(
    scope: Scope, machine: Machine, settings: Settings, caches: Caches | None = None
) -> tuple[Network, Draft, tuple[str, ...]]:
    """The network, the rules for all but the workspace's own files, and the writable folders."""
    require_linux()
    network, workspace = _network(scope, machine, settings), scope.workspace
    if not os.path.isdir(workspace):
        raise BadArguments(f"workspace must be a folder, and {workspace:.300} is not one.")
    files = hiding.base_rules(
        workspace, machine, settings, git.identity(machine, scope.cwd or workspace), caches
    )
    if _is_hidden(workspace, files, machine):
        raise Denied(
            f"The workspace {workspace} is hidden from the sandbox. Name another workspace, "
            "or ask the operator to list it in the setting expose."
        )
    writable = [] if scope.mode is Mode.READ_ONLY else [workspace]
    if writable and (reason := why_not_writable(workspace, machine, settings)):
        raise Denied(f"The workspace {workspace} cannot be writable: {reason}, or use mode ro.")
    if writable:
        files.put(Intent.WRITE if scope.mode is Mode.WRITE else Intent.HOLD, workspace)
    elif not files.shows(workspace) and workspace not in machine.homes:
        files.show(workspace)

    main = git.main_repository(workspace)
    if main and not within(main, workspace) and not _is_hidden(main, files, machine):
        if scope.mode is Mode.WRITE and not _why_off_limits(main, machine, settings):
            files.put(Intent.WRITE, main)
            writable.append(main)
        else:
            files.show(main)
    for folder in _more_writable(machine, settings) if scope.mode is Mode.WRITE else ():
        files.show(folder)
        if not within_any(real := os.path.realpath(folder), writable):
            writable.append(real)
        files.put(Intent.WRITE, real)
    # The resolver's file is often a link into /run, which is private.
    if network.shared and os.path.islink(resolver := known_paths.RESOLVER):
        files.show(os.path.join(os.path.dirname(resolver), os.readlink(resolver)))
    return network, files, tuple(writable)


def _more_writable(machine: Machine, settings: Settings) -> list[str]:
    """The folders of the setting `writable` that exist."""
    folders = list(filter(os.path.isdir, genuine(settings.writable, machine, settings.writable)))
    for folder in map(os.path.realpath, folders):
        if holds_a_home(folder, machine) or (is_system(folder) and not within_any(folder, machine.homes)):
            reason = "is a system folder, or holds HOME or Hermes' folder"
        elif hiding.is_secret(folder, machine, settings):
            reason = "is hidden"
        elif protected_files.is_guarded_folder(folder):
            reason = "holds files that the host executes"
        else:
            continue
        raise Denied(f"The setting writable names {folder}, which {reason}. Ask the operator to correct it.")
    return folders


def _network(scope: Scope, machine: Machine, settings: Settings) -> Network:
    allowed = settings.allowed_domains
    if not scope.network and not scope.domains:
        return Network()
    if not settings.allow_network or allowed == ():
        setting = "allowed_domains is empty" if settings.allow_network else "allow_network is false"
        raise Denied(f"The operator allows no network ({setting}). Run without network and domains.")
    if allowed and (extra := [name for name in scope.domains if not domains.covers(allowed, name)]):
        raise Denied(
            f"The operator's allowed_domains do not include {', '.join(extra):.300}. "
            f"Choose from: {', '.join(allowed):.1000}."
        )
    if names := scope.domains or allowed:
        return Network(False, tuple(names), tuple(allowed or ()), environment.upstream_proxy(machine))
    return Network(shared=True)


def _is_hidden(path: str, files: Rules, machine: Machine) -> bool:
    if within_any(path, known_paths.KERNEL_TREES) and is_system(path):
        return True
    return files.hides(path) or (not files.shows(path) and in_dot_entry(path, machine))


def why_not_writable(workspace: str, machine: Machine, settings: Settings) -> str | None:
    if protected_files.is_guarded_folder(workspace):
        return "it holds files that the host executes. Name the project's own folder"
    return _why_off_limits(workspace, machine, settings)


def _why_off_limits(folder: str, machine: Machine, settings: Settings) -> str | None:
    if any(within(home, folder) for home in machine.homes):
        return "it is HOME or holds HOME. Name a project's folder"
    opened = (*hiding.kanban_workspace(machine), *map(os.path.realpath, hiding.exposed(machine, settings)))
    # A service account's home can lie in a system tree, as /var/lib/hermes does.
    homes = [home for home in machine.homes if home not in (*known_paths.SYSTEM_TREES, "/", "/usr/sbin")]
    if is_system(folder) and not within_any(folder, (*homes, *hiding.kanban_workspace(machine))):
        return "it is a system folder. Name a project's folder"
    private = in_dot_entry(folder, machine) or within_any(folder, machine.hermes_homes)
    if private and not within_any(folder, opened):
        return "it belongs to a toolchain or to Hermes. Ask the operator to list it in the setting expose"
    roots = settings.writable_roots
    if roots is not None and not within_any(folder, map(os.path.realpath, roots)):
        return f"it is outside the operator's writable_roots ({', '.join(roots) or 'none'}). Work there"
    return None


def _not_searched(root: str, files: Rules, machine: Machine) -> frozenset[str]:
    elsewhere = {*known_paths.KERNEL_TREES, *known_paths.PRIVATE_FOLDERS, *known_paths.SYSTEM_TREES}
    for home in machine.homes:
        elsewhere.update(f"{home}/{name}" for name in (*known_paths.SCRATCH, *known_paths.TOOLCHAINS))
    return frozenset({*elsewhere, *files.hidden_below(root)} - {root})


def _on_overlay(found: Found, overlay: Overlay, workspace: str) -> Found:
    """A rule can hold only for what the overlay still has, which can include new `.env` files."""

    def still_there(paths: Collection[str]) -> set[str]:
        return {path for path in paths if overlay.replaced.isdisjoint(upwards(path))}

    held = {
        workspace + path.removeprefix(overlay.upper)
        for path in protected_files.find(Search(overlay.upper)).env_files
        if os.path.isfile(path) and not os.path.islink(path)
    }
    return Found(
        protected=still_there(found.protected),
        guarded=found.guarded,
        env_files=still_there(found.env_files),
        unlisted=still_there(found.unlisted),
        held_env_files=held,
    )


def _protect(files: Draft, found: Sequence[Found], writable: Sequence[str], *, pin_folders: bool) -> None:
    def can_change(path: str) -> bool:
        return files.can_write(path) and path not in writable

    # Otherwise one command could move a secret's folder, and the next read it under its new name.
    anchors = {
        folder
        for root in writable
        for path in files.hidden_below(root)
        for folder in upwards(os.path.dirname(path))
    }
    for each in found:
        anchors |= each.anchors
        # Where .git is a symlink, the folder that it leads to is protected like any other repository.
        linked = {path for path in each.protected if path.endswith("/.git") and os.path.isdir(path)}
        for path in sorted(map(os.path.realpath, (each.protected - linked) | each.unlisted)):
            if can_change(path) and os.path.exists(path):
                files.put(Intent.READ, path)
    # On an overlay no folder of the host can be renamed anyway.
    for folder in filter(can_change, anchors) if pin_folders else ():
        files.put(Intent.WRITE, folder)


def _hide_from_network(files: Draft, found: Sequence[Found], settings: Settings) -> None:
    exposed = set(map(os.path.realpath, settings.expose))
    for each in found:
        env_files = map(os.path.realpath, filter(os.path.isfile, each.env_files))
        for path in {*env_files, *each.held_env_files, *each.unlisted} - exposed:
            files.put(Intent.HIDE, path)
