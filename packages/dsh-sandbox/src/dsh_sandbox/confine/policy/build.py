"""Make a policy from what is asked, the machine and the operator's settings, or refuse."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ... import domains
from ...errors import BadArguments, Denied
from ...settings import Settings
from ..request import Lasting, Machine, Mode, Request, Scope
from . import environment, hiding, known_paths, project_secrets, protected_files, removal, repositories
from .caching import Caches
from .git import config, repository
from .git.config import UserConfig
from .git.repository import Repository
from .git.whole import keep_git_whole
from .links import genuine, holds_a_home, in_dot_entry
from .model import Limits, Network, Overlay, Policy
from .paths import is_system, require_linux, upwards, within, within_any
from .patterns import expand
from .protected_files import Found, GuardedFiles, Search
from .repositories import Memory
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


class _Boundary(NamedTuple):
    """All but what takes a search of the workspace."""

    network: Network
    files: Draft
    writable: tuple[str, ...]
    settings: Settings
    """With the globs expanded."""
    checkouts: tuple[Repository, ...]
    """Those that hold the workspace, the innermost first."""
    user: UserConfig


def make_plan(request: Request, machine: Machine, settings: Settings) -> Plan:
    """Refuse a request that can't be allowed, without the cost of searching its workspace."""
    boundary = _boundary(request.scope, machine, settings)
    return Plan(request, machine, settings, boundary.network, Rules(boundary.files), boundary.writable)


def make_policy(
    scope: Scope,
    machine: Machine,
    settings: Settings,
    *,
    overlay: Overlay | None = None,
    guarded: GuardedFiles | None = None,
    caches: Caches | None = None,
    memory: Memory | None = None,
    skip: frozenset[str] = frozenset(),
) -> Policy:
    """Settle all that a command may see and change. `overlay` goes with the mode preview.

    Give a `memory` with `copies` only if a guard will stand around each command. The folders to `skip` are
    not searched for protected files, so no command may run under such a policy.
    """
    if (scope.mode is Mode.PREVIEW) != (overlay is not None):
        raise BadArguments(
            "The mode preview needs an overlay to hold its changes, and no other mode has one."
        )
    boundary, workspace = _boundary(scope, machine, settings, caches), scope.workspace
    files, writable, network = boundary.files, boundary.writable, boundary.network
    project, home = project_of(workspace, machine), next(iter(machine.homes), None)
    search = _search(writable, files, machine, guarded)
    search = replace(search, skip=search.skip | skip)
    found = _find(search, machine, boundary.checkouts if writable else (), overlay, workspace)
    lasting = scope.lasting
    copies = memory and memory.copies
    if memory and copies and lasting:
        memory = replace(memory, watches_tracked=lasting.runs_git)
        files.put(Intent.CACHE, repositories.COPIES, copies)  # A repository can appear later.
    watched, fixed = repositories.protect(files, found, writable, memory, project)
    if lasting:
        found.secrets -= lasting.own_credentials
    hides = network.on or settings.credentials_in
    is_own = bool(lasting or (overlay and overlay.read_only))
    credentials = _hide_credentials(boundary, found, machine, workspace, own=is_own) if hides else []

    checkouts = [*found.repositories, *boundary.checkouts]
    hidden = [path for top in {project, *writable} for path in files.hidden_below(top)]
    untracked = project_secrets.mask_for_git(files, {*hidden, *credentials}, checkouts)
    if home:
        ignored = repositories.left_behind(memory, writable, checkouts)
        project_secrets.user_config_file(files, boundary.user, home, untracked, ignored, checkouts)
    repositories.pin(files, found.anchors, writable)
    config_copies = repositories.copy_configs(files, found, copies) if copies else ()
    variables = dict(environment.variables(workspace, machine, settings, shared_network=network.shared))
    if overlay and project != workspace:
        variables["GIT_DISCOVERY_ACROSS_FILESYSTEM"] = "1"  # The overlay counts as one.
    own = next((each for each in boundary.checkouts[:1] if files.can_write(each.folder)), None)
    staying = removal.unremovable(files, writable, watched)
    if own:
        keep_git_whole(files, machine, own, workspace, watched, checkouts, boundary.user, staying)
    removal.keep_rm_whole(files, machine, staying)
    if lasting or any(within(rule.path, known_paths.OWN_PROGRAMS) for rule in files):
        variables["PATH"] = f"{known_paths.OWN_PROGRAMS}:{variables['PATH']}"
    return Policy(
        workspace,
        home=home,
        files=Rules(files),
        writable=() if overlay and overlay.read_only else writable,
        overlay=overlay,
        network=network,
        variables=tuple(variables.items()),
        limits=Limits(
            settings.max_memory_mb, settings.max_processes, settings.max_file_mb, settings.max_tmpfs_mb
        ),
        search=search,
        protected=frozenset(found.protected | found.unlisted),
        guarded=frozenset(map(os.path.realpath, found.guarded)),
        noted=frozenset(found.noted),
        repositories=tuple(found.repositories),
        watched=tuple(each for each in watched if files.can_write(each.path)),
        config_copies=config_copies,
        hidden_credentials=tuple(sorted(credentials)),
        outputs=frozenset(filter(files.can_write, lasting.outputs if lasting else ())),
        fixed=fixed,
        logins=hiding.login_paths(machine),
    )


def project_of(workspace: str, machine: Machine) -> str:
    """The top of the checkout that holds the workspace, or else the workspace."""
    return next(iter(_tops(workspace, machine)), workspace)


def _tops(workspace: str, machine: Machine) -> list[str]:
    """Of each checkout that holds the workspace, the innermost first. HOME is no project."""
    tops = []
    for folder in upwards(workspace):
        if holds_a_home(folder, machine) or folder in known_paths.SYSTEM_FOLDERS:
            break
        tops += [folder] * os.path.lexists(f"{folder}/.git")
    return tops


def _expanded(settings: Settings, workspace: str, machine: Machine) -> Settings:
    """A command can make its folder a checkout, so a relative path counts from each that holds it."""
    if not settings.hide and not settings.expose:
        return settings
    bases = list(dict.fromkeys([*_tops(workspace, machine), workspace]))
    return replace(settings, hide=expand(settings.hide, bases), expose=expand(settings.expose, bases))


def _boundary(scope: Scope, machine: Machine, settings: Settings, caches: Caches | None = None) -> _Boundary:
    require_linux()
    network, workspace = _network(scope, machine, settings), scope.workspace
    if not os.path.isdir(workspace):
        raise BadArguments(f"workspace must be a folder, and {workspace:.300} is not one.")
    reason = scope.mode is not Mode.READ_ONLY and why_not_writable(workspace, machine, settings)
    settings = _expanded(settings, workspace, machine)
    user = config.user_config(machine, repository.of_checkout(project_of(scope.cwd or workspace, machine)))
    files = hiding.base_rules(scope, machine, settings, user.files, caches)
    if _is_hidden(workspace, files, machine):
        raise Denied(
            f"The workspace {workspace} is hidden from the sandbox. Name another workspace, "
            "or ask the operator to list it in the setting expose."
        )
    if reason:
        raise Denied(f"The workspace {workspace} cannot be writable: {reason}, or use mode ro.")
    writable = [] if scope.mode is Mode.READ_ONLY else [workspace]
    if writable:
        files.put(Intent.WRITE if scope.mode is Mode.WRITE else Intent.HOLD, workspace)
    elif not files.shows(workspace) and workspace not in machine.homes:
        files.show(workspace)

    tops = [top for top in _tops(workspace, machine) if not _is_hidden(top, files, machine)]
    for top in tops[:1]:
        # Git would take the files that it can't see for deleted.
        if not files.shows(top):
            files.show(top)
        own = repository.own_git_folder(top)
        if own and not within(own, workspace) and not _is_hidden(own, files, machine):
            if scope.mode is Mode.WRITE and not _why_off_limits(own, machine, settings):
                files.put(Intent.WRITE, own)
                writable.append(own)
            else:
                files.show(own)
    holds = scope.mode is Mode.PREVIEW and scope.lasting is not None
    for folder in _more_writable(machine, settings) if scope.mode is Mode.WRITE or holds else ():
        if holds and within(os.path.realpath(folder), workspace):
            continue  # Its own mount would lead past the overlay.
        files.show(folder)
        if not within_any(real := os.path.realpath(folder), writable):
            writable.append(real)
        files.put(Intent.WRITE, real)
    # With a rule of its own, a folder above the project can't be renamed, and take the project along.
    for folder in filter(files.can_write, upwards(os.path.dirname(workspace))) if holds else ():
        files.put(Intent.WRITE, folder)
    if scope.lasting:
        _add_for_plugins(files, scope.lasting, machine, settings)
        network = replace(network, ports=scope.lasting.ports)
    # The resolver's file is often a link into /run, which is private.
    if network.shared and os.path.islink(resolver := known_paths.RESOLVER):
        files.show(os.path.join(os.path.dirname(resolver), os.readlink(resolver)))
    checkouts = tuple(filter(None, map(repository.of_checkout, tops)))
    return _Boundary(network, files, tuple(writable), settings, checkouts, user)


def _add_for_plugins(files: Draft, lasting: Lasting, machine: Machine, settings: Settings) -> None:
    """These may lie in Hermes' folder, but open no whole home and nothing that is hidden by name."""
    for path in genuine(sorted(lasting.shown | lasting.outputs), machine, settings.writable):
        real = os.path.realpath(path)
        if holds_a_home(real, machine) or real in known_paths.PRIVATE_FOLDERS or files.can_write(real):
            continue
        if not hiding.is_secret(real, machine, settings, but_for_hermes=True):
            if not files.shows(real) or not files.shows(path):
                files.show(path)
            if path in lasting.outputs and path == real and not is_system(real):
                files.put(Intent.WRITE, real)


def _more_writable(machine: Machine, settings: Settings) -> list[str]:
    """The folders of the setting `writable` that exist."""
    folders = list(filter(os.path.isdir, genuine(settings.writable, machine, settings.writable)))
    for folder in map(os.path.realpath, folders):
        if reason := why_never_writable(folder, machine, settings):
            raise Denied(
                f"The setting writable names {folder}, which {reason}. Ask the operator to correct it."
            )
    return folders


def why_never_writable(folder: str, machine: Machine, settings: Settings) -> str | None:
    """Why not even a person may open this resolved folder."""
    if holds_a_home(folder, machine) or (is_system(folder) and not within_any(folder, machine.homes)):
        return "is a system folder, or holds HOME or Hermes' folder"
    if hiding.is_secret(folder, machine, settings):
        return "is hidden"
    return "holds files that the host executes" if protected_files.is_guarded_folder(folder) else None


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
    return _why_off_limits(workspace, machine, _expanded(replace(settings, hide=()), workspace, machine))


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


def _search(
    roots: Sequence[str], files: Rules, machine: Machine, guarded: GuardedFiles | None = None
) -> Search:
    if not roots:
        return Search()
    elsewhere = {*known_paths.KERNEL_TREES, *known_paths.PRIVATE_FOLDERS, *known_paths.SYSTEM_TREES}
    for home in machine.homes:
        elsewhere.update(f"{home}/{name}" for name in (*known_paths.SCRATCH, *known_paths.TOOLCHAINS))
    hidden = (path for root in roots for path in files.hidden_below(root))
    return Search(tuple(roots), frozenset({*elsewhere, *hidden}.difference(roots)), guarded)


def _find(
    search: Search, machine: Machine, around: Sequence[Repository], overlay: Overlay | None, workspace: str
) -> Found:
    """A rule can hold only for what the overlay still has, which can include new secrets."""
    found = protected_files.find(search, machine, around)
    if not overlay:
        return found

    def still_there(paths: Collection[str]) -> set[str]:
        return {path for path in paths if overlay.replaced.isdisjoint(upwards(path))}

    held = project_secrets.credentials(protected_files.find(Search((overlay.upper,))), ())
    return replace(
        found,
        protected=still_there(found.protected),
        secrets=still_there(found.secrets),
        unlisted=still_there(found.unlisted),
        held_secrets={
            workspace + path.removeprefix(overlay.upper)
            for path in held
            if within(path, overlay.upper) and os.path.isfile(path)
        },
    )


def _hide_credentials(
    boundary: _Boundary, found: Found, machine: Machine, workspace: str, *, own: bool
) -> list[str]:
    """In the whole checkout. `found` is what the writable folders have.

    With `own`, those that only an overlay has are the sandbox's own work, and stay.
    """
    files, checkouts = boundary.files, boundary.checkouts
    outermost = next((each.top for each in reversed(checkouts) if each.top), workspace)
    git_folders = {each.common for each in checkouts if not within(each.common, outermost)}
    wanted = dict.fromkeys([outermost, *git_folders, *boundary.settings.credentials_in])
    roots = [root for root in wanted if root not in boundary.writable]
    search = _search(roots, files, machine)
    rest = protected_files.find(replace(search, skip=search.skip.union(boundary.writable)), around=checkouts)
    everything = Found(
        secrets=found.secrets | {path for path in rest.secrets if files.shows(path)},
        held_secrets=set() if own else found.held_secrets,
        unlisted=found.unlisted | rest.unlisted,
        repositories=list({each.folder: each for each in (*rest.repositories, *found.repositories)}.values()),
    )
    # A command could point a link that a glob matches at any other file.
    exposed = {
        os.path.realpath(path)
        for path in hiding.exposed(machine, boundary.settings)
        if not os.path.islink(path)
    }
    return project_secrets.hide_credentials(
        files, project_secrets.credentials(everything, exposed), everything, exposed
    )
