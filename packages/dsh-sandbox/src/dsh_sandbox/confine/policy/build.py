"""Turn a request and the operator's settings into a plan, or refuse."""

import os
from collections.abc import Iterable
from dataclasses import dataclass

from .. import domains
from ..errors import SandboxError
from ..settings import Settings
from . import git, hiding, places, toolkit
from .request import Machine, Mode, Request
from .survey import Survey, is_guarded_folder, survey
from .view import Kind, View

_RESOLVER = "/etc/resolv.conf"
_KERNEL_TREES = ("/proc", "/sys", "/dev", "/run")


@dataclass(frozen=True, slots=True)
class Network:
    shared: bool = False
    """The host's own network."""
    domains: tuple[str, ...] = ()
    """Reached through the proxy."""

    @property
    def on(self) -> bool:
        return self.shared or bool(self.domains)


@dataclass(frozen=True, slots=True)
class Plan:
    request: Request
    machine: Machine
    settings: Settings
    network: Network
    view: View
    writable: tuple[str, ...]
    """The host folders that the command, or the applying of its preview, can change."""


def _denied(message: str) -> SandboxError:
    return SandboxError("SANDBOX_DENIED", message)


def choose_network(request: Request, settings: Settings) -> Network:
    if not request.network and not request.domains:
        return Network()
    if not settings.allow_network or settings.allowed_domains == ():
        setting = "allowed_domains is empty" if settings.allow_network else "allow_network is false"
        raise _denied(f"The operator allows no network ({setting}). Run without network and domains.")
    if settings.allowed_domains is None:
        return Network(shared=not request.domains, domains=request.domains)
    if extra := [name for name in request.domains if not domains.covers(settings.allowed_domains, name)]:
        raise _denied(
            f"The operator's allowed_domains do not include {', '.join(extra):.300}. "
            f"Choose from: {', '.join(settings.allowed_domains):.1000}."
        )
    return Network(domains=request.domains or settings.allowed_domains)


def make_plan(request: Request, machine: Machine, settings: Settings) -> Plan:
    """Settle what the command may see and change. Its paths must be resolved already."""
    toolkit.require_linux()
    network = choose_network(request, settings)
    workspace = request.workspace
    if not os.path.isdir(workspace):
        raise SandboxError(
            "SANDBOX_BAD_ARGS", f"workspace must be a folder, and {workspace:.300} is not one."
        )
    view = hiding.base_view(machine, settings, git.identity(machine, request.cwd))
    if _is_hidden(workspace, view, machine):
        raise _denied(
            f"The workspace {workspace} is hidden from the sandbox. Name another workspace, "
            "or ask the operator to list it in the setting expose."
        )
    writable = [] if request.mode is Mode.READ_ONLY else [workspace]
    if writable and (reason := why_not_writable(workspace, machine, settings)):
        raise _denied(f"The workspace {workspace} cannot be writable: {reason}, or use mode ro.")
    if writable:
        view.put(Kind.WRITE if request.mode is Mode.WRITE else Kind.OVERLAY, workspace)
    elif not view.shows(workspace) and workspace not in machine.homes:
        view.show(workspace)

    main = git.main_repository(workspace)
    if main and not places.within(main, workspace) and not _is_hidden(main, view, machine):
        if request.mode is Mode.WRITE and not _why_off_limits(main, machine, settings):
            view.put(Kind.WRITE, main)
            writable.append(main)
        else:
            view.show(main)
    if network.shared:
        _show_resolver(view)
    return Plan(request, machine, settings, network, view, tuple(writable))


def _is_hidden(path: str, view: View, machine: Machine) -> bool:
    if places.within_any(path, _KERNEL_TREES) and places.is_system(path):
        return True
    return view.hides(path) or (not view.shows(path) and hiding.in_dot_entry(path, machine))


def why_not_writable(workspace: str, machine: Machine, settings: Settings) -> str | None:
    if is_guarded_folder(workspace):
        return "it holds files that the host executes. Name the project's own folder"
    return _why_off_limits(workspace, machine, settings)


def _why_off_limits(folder: str, machine: Machine, settings: Settings) -> str | None:
    if any(places.within(home, folder) for home in machine.homes):
        return "it is HOME or holds HOME. Name a project's folder"
    opened = (*hiding.kanban_workspace(machine), *map(os.path.realpath, hiding.exposed(machine, settings)))
    # A service account's home can lie in a system tree, as /var/lib/hermes does.
    homes = [home for home in machine.homes if home not in (*places.SYSTEM_TREES, "/", "/usr/sbin")]
    if places.is_system(folder) and not places.within_any(
        folder, (*homes, *hiding.kanban_workspace(machine))
    ):
        return "it is a system folder. Name a project's folder"
    private = hiding.in_dot_entry(folder, machine) or places.within_any(folder, machine.hermes_homes)
    if private and not places.within_any(folder, opened):
        return "it belongs to a toolchain or to Hermes. Ask the operator to list it in the setting expose"
    roots = settings.writable_roots
    if roots is not None and not places.within_any(folder, map(os.path.realpath, roots)):
        return f"it is outside the operator's writable_roots ({', '.join(roots) or 'none'}). Work there"
    return None


def _show_resolver(view: View) -> None:
    """The resolver's file is often a link into /run, which is private."""
    if os.path.islink(_RESOLVER):
        view.show(os.path.join(os.path.dirname(_RESOLVER), os.readlink(_RESOLVER)))


def survey_plan(plan: Plan) -> list[Survey]:
    """Search the folders in which something may have to be protected or hidden."""
    roots = plan.writable or ((plan.request.workspace,) if plan.network.on else ())
    elsewhere = {*_KERNEL_TREES, *places.PRIVATE_FOLDERS, *places.SYSTEM_TREES}
    for home in plan.machine.homes:
        elsewhere.update(f"{home}/{name}" for name in (*places.SCRATCH, *places.TOOLCHAINS))
    return [survey(root, {*elsewhere, *plan.view.hidden_below(root)} - {root}) for root in roots]


def hide_from_network(plan: Plan, path: str) -> None:
    if path not in map(os.path.realpath, plan.settings.expose):
        plan.view.put(Kind.HIDE, path)


def protect(plan: Plan, surveys: Iterable[Survey]) -> None:
    """Add to the plan's view what the surveys found."""
    view = plan.view

    def can_change(path: str) -> bool:
        return view.can_write(path) and path not in plan.writable

    # Otherwise one command could move a secret's folder, and the next read it under its new name.
    anchors = {
        folder
        for root in plan.writable
        for path in view.hidden_below(root)
        for folder in places.upwards(os.path.dirname(path))
    }
    for found in surveys:
        anchors |= found.anchors
        # Where .git is a symlink, the folder that it leads to is protected like any other repository.
        linked = {path for path in found.protected if path.endswith("/.git") and os.path.isdir(path)}
        for path in sorted(map(os.path.realpath, (found.protected - linked) | found.unlisted)):
            if can_change(path) and os.path.exists(path):
                view.put(Kind.READ, path)
        if plan.network.on:
            for path in {*map(os.path.realpath, filter(os.path.isfile, found.env_files)), *found.unlisted}:
                hide_from_network(plan, path)
    # A mount point cannot be renamed. On an overlay, no folder of the host can.
    if plan.request.mode is Mode.WRITE:
        for folder in filter(can_change, anchors):
            view.put(Kind.WRITE, folder)
