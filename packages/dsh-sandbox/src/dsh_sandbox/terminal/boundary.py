"""Where a conversation works, and how far it may reach: the settings, widened only by grants."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from .. import domains
from ..confine.network.clients import PROXY_PORT
from ..confine.policy import GuardedFiles, make_plan, project_of, why_never_writable, why_not_writable
from ..confine.policy.paths import within, within_any
from ..confine.policy.patterns import expand
from ..confine.request import Machine, Mode, Request
from ..errors import BadArguments, Denied
from ..settings import Settings
from .grants import Grant, Grants, Kind

_PORTS = range(1024, 65536)


@dataclass(frozen=True, slots=True)
class Place:
    start: str
    """Where the user was, and commands start."""
    project: str


@dataclass(frozen=True, slots=True)
class Boundary:
    place: Place
    conversation: str
    machine: Machine
    settings: Settings
    """The operator's, with the grants added, and with no network or writing left open by default."""
    ports: tuple[int, ...]
    why_read_only: str | None
    """If the project may not be written."""
    guarded: GuardedFiles | None = None

    @property
    def workspace(self) -> str:
        """If the project is read-only, another writable folder stands in for it."""
        others = self.settings.writable if self.why_read_only else ()
        return next(filter(self._may_write, map(os.path.realpath, others)), self.place.project)

    @property
    def holds(self) -> bool:
        """Whether the changes to the project go to an overlay."""
        return self.settings.hold and not self.why_read_only

    @property
    def is_sealed(self) -> bool:
        """Whether every effect of a command is held."""
        open_folders = [
            each
            for each in map(os.path.realpath, self.settings.writable)
            if not (self.holds and within(each, self.place.project))
        ]
        return self.settings.hold and not (self.settings.allowed_domains or self.ports or open_folders)

    @property
    def mode(self) -> Mode:
        if self.holds:
            return Mode.PREVIEW
        return Mode.READ_ONLY if self.why_read_only and self.workspace == self.place.project else Mode.WRITE

    def _may_write(self, folder: str) -> bool:
        return os.path.isdir(folder) and not why_not_writable(folder, self.machine, self.settings)


def place_of(folder: str, machine: Machine, settings: Settings) -> Place:
    start = os.path.realpath(folder)
    try:
        make_plan(Request((), start, start), machine, settings)
    except (Denied, BadArguments):  # A service may start in Hermes' own folder, which is hidden.
        start = next(iter(machine.homes), "/")
    return Place(start, project_of(start, machine))


def boundary_of(place: Place, conversation: str, machine: Machine, settings: Settings) -> Boundary:
    project = place.project
    # The settings may have changed since a grant was given.
    grants = [
        grant
        for grant in Grants(machine).in_force(project, conversation)
        if not why_overruled(grant, machine, settings)
    ]
    names, paths, ports = ([each.value for each in grants if each.kind is kind] for kind in Kind)
    writable = tuple(dict.fromkeys([*settings.writable, *paths]))
    why_read_only = why_not_writable(project, machine, settings)
    others = list(map(os.path.realpath, writable))
    roots = [
        *[project] * (not why_read_only),
        *(each for each in others if _in_writable_roots(each, settings)),
    ]
    # HOME is no project, and too large to search at every turn.
    is_a_project = not why_not_writable(project, machine, replace(settings, writable_roots=None))
    listed = dict.fromkeys([*(settings.allowed_domains or ()), *names]) if settings.allow_network else ()
    bounded = replace(
        settings,
        allowed_domains=tuple(listed),
        writable=writable,
        writable_roots=tuple(roots),
        credentials_in=(*[project] * is_a_project, *filter(os.path.isdir, others)),
    )
    return Boundary(place, conversation, machine, bounded, tuple(sorted(set(map(int, ports)))), why_read_only)


def _in_writable_roots(folder: str, settings: Settings) -> bool:
    roots = settings.writable_roots
    return roots is None or within_any(folder, map(os.path.realpath, roots))


def requested(
    project: str,
    here: str,
    *,
    names: Iterable[str] = (),
    paths: Iterable[str] = (),
    ports: Sequence[int] = (),
) -> list[Grant]:
    """Grants for the whole project, each in its one spelling. Relative paths start `here`."""
    try:
        listed = domains.parse_list(names)
    except ValueError:
        message = "A domain is a name like example.com, *.example.com or localhost:8000, with no scheme."
        raise BadArguments(message) from None
    if wrong := [port for port in ports if port not in _PORTS or port == PROXY_PORT]:
        raise BadArguments(
            f"{wrong[0]} can't be forwarded. Use a port from 1024 to 65535, except {PROXY_PORT}."
        )
    folders = (os.path.realpath(os.path.join(here, os.path.expanduser(path))) for path in paths)
    values = {Kind.DOMAIN: listed, Kind.PATH: folders, Kind.PORT: map(str, ports)}
    return list(dict.fromkeys(Grant(kind, value, project) for kind in Kind for value in values[kind]))


def why_overruled(grant: Grant, machine: Machine, settings: Settings) -> str | None:
    """What keeps a grant from having effect, in words that follow its value."""
    if grant.kind is not Kind.PATH:
        return None if settings.allow_network else "needs a network, and the setting allow_network is false"
    folder = grant.value
    if os.path.realpath(folder) != folder or not os.path.isdir(folder):
        return "is not a folder. Name one that exists"
    if not _in_writable_roots(folder, settings):
        return "lies outside the setting writable_roots"
    if within(folder, grant.project) and not why_not_writable(grant.project, machine, settings):
        return "lies in the project, where all is writable but what is hidden or protected"
    hide = expand(settings.hide, [grant.project, folder])
    return why_never_writable(folder, machine, replace(settings, hide=hide))


def check(grants: Sequence[Grant], machine: Machine, settings: Settings) -> None:
    """Refuse to give a grant that would have no effect."""
    if not grants:
        raise BadArguments("Name at least one domain, path or port.")
    for grant in grants:
        if reason := why_overruled(grant, machine, settings):
            raise Denied(f"Nothing was allowed, because the {grant.kind} {grant.value:.300} {reason}.")
