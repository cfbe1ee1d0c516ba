"""Work out the steps that bring a running sandbox's mounts in line with a policy."""

import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from ...policy import Policy
from ...policy.paths import upwards
from .. import remount
from ..mounts import Kind, Mount

_OVER_THE_HOSTS = {
    Kind.READ_ONLY_BIND: remount.LOCK,
    Kind.PLACEHOLDER: remount.TEXT,
    Kind.NULL_DEVICE: remount.DENY,
    Kind.READ_ONLY_TMPFS: remount.EMPTY,
}
_IN_A_PRIVATE_FOLDER = {
    Kind.READ_ONLY_BIND: remount.SHOW,
    Kind.FILE: remount.TEXT,
    Kind.SYMLINK: remount.SYMLINK,
}
_COVERS_WHAT_IS_BELOW = (remount.EMPTY, remount.SHOW, remount.SHARE)


class Step(NamedTuple):
    action: str
    path: str
    text: str = ""
    may_create: bool = False


class Wanted(NamedTuple):
    step: Step
    inode: int = 0
    """Of the host's file that a mount shows. It goes on showing that one after the host has replaced it."""

    @property
    def protects(self) -> bool:
        return not self.step.may_create and self.step.action != remount.SHARE


def wanted_mounts(policy: Policy, mounts: Sequence[Mount]) -> dict[str, Wanted]:
    """Those that can be made in a running sandbox. The others are fixed when it starts."""
    by_path = {"/": Mount(Kind.READ_ONLY_BIND, "/")} | {mount.path: mount for mount in mounts}
    wanted = {}
    for mount in mounts:
        around = next(by_path[each] for each in upwards(os.path.dirname(mount.path)) if each in by_path)
        if action := _action(policy, mount, around):
            shows = action in (remount.LOCK, remount.SHOW)
            step = Step(action, mount.path, mount.text, may_create=not around.shows_the_host)
            wanted[mount.path] = Wanted(step, inode(mount.path) if shows else 0)
    for copy in policy.config_copies:
        wanted[copy.path] = Wanted(Step(remount.SYMLINK, copy.path, copy.link))
    return wanted


def _action(policy: Policy, mount: Mount, around: Mount) -> str | None:
    if mount.kind is Kind.BIND:
        if mount.path in policy.outputs:
            return remount.SHARE
        return remount.PIN if around.kind is Kind.BIND and mount.path not in policy.writable else None
    if around.kind is Kind.CACHE and not around.shows_the_host:
        return None  # Nothing is made in a folder that lasts.
    action = (_OVER_THE_HOSTS if around.shows_the_host else _IN_A_PRIVATE_FOLDER).get(mount.kind)
    return remount.PROGRAM if action == remount.TEXT and mount.executable else action


def inode(path: str) -> int:
    with suppress(OSError):
        return os.lstat(path).st_ino
    return 0


def lost(applied: Mapping[str, Wanted], mounted: Collection[str]) -> list[str]:
    """The protections whose mounts went when the host replaced, moved or removed what they stood on."""
    return [path for path, each in applied.items() if each.protects and path not in mounted]


def steps(
    applied: Mapping[str, Wanted], wanted: Mapping[str, Wanted], mounted: Collection[str]
) -> list[Step]:
    stale = {path for path in wanted if applied.get(path) != wanted[path]}.union(lost(wanted, mounted))
    # A pin stays. Taken away, it would live on for a job that stands in it, with no mount of ours to follow.
    stale -= {path for path in stale if wanted[path].step.action == remount.PIN and path in mounted}
    gone = {path for path in applied if path not in wanted and applied[path].step.action != remount.PIN}
    cleared = gone.union(stale.intersection(mounted))
    covered = cleared.union(path for path in stale if wanted[path].step.action in _COVERS_WHAT_IS_BELOW)
    stale.update(path for path in wanted if not covered.isdisjoint(upwards(path)))
    chosen = []
    for path in sorted(gone):
        step = applied[path].step
        is_ours = step.may_create and step.action not in _COVERS_WHAT_IS_BELOW
        chosen.append(Step(remount.DELETE if is_ours else remount.UNMOUNT, path))
    # Pins come last, so that each folder has its protections both under the pin and on it.
    for path in sorted(stale, key=lambda path: (wanted[path].step.action == remount.PIN, path)):
        chosen += [Step(remount.UNMOUNT, path)] * (path in cleared) + [wanted[path].step]
    return chosen


def on_an_overlay(chosen: Sequence[Step], root: str) -> list[Step]:
    """A mount must stand on the host's file as it is now, not on one that the overlay remembers."""
    refreshed, remembers = [], True
    for step in chosen:
        if step.action in (remount.UNMOUNT, remount.DELETE):
            remembers = True
        elif remembers:
            refreshed.append(Step(remount.REFRESH, root))
            remembers = False
        refreshed.append(step)
    return refreshed
