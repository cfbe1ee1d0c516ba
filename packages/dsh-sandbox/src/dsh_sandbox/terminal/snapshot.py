"""A cheap look at all in a project that a policy or the guard depends on. It runs no program."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from ..confine.policy import Policy, protected_files
from ..confine.policy.listings import Stamp
from ..confine.policy.patterns import expand
from ..settings import Settings

# A change of these can change which files git tracks.
_GIT_FILES = ("HEAD", "index")


@dataclass(frozen=True, slots=True)
class Snapshot:
    protected: Mapping[str, Stamp]
    credentials: Mapping[str, Stamp]
    """By their names alone."""
    hidden: frozenset[str]
    """What the setting `hide` names, and exists."""
    logins: Mapping[str, int]
    """When each of the user's credentials last changed. Some lie in a toolchain's folder, which is shown."""
    policy: Policy = field(compare=False)
    found: protected_files.Found = field(compare=False)


def take_snapshot(policy: Policy, settings: Settings, last: Snapshot | None) -> Snapshot:
    if last and last.policy is policy and last.found.is_current():
        found = last.found
    else:
        found = protected_files.find(policy.search)
    of_git = (f"{each.folder}/{name}" for each in found.repositories for name in _GIT_FILES)
    watched = (each.path for each in policy.watched)
    return Snapshot(
        protected_files.stamps({*found.protected, *policy.protected, *found.noted, *of_git, *watched}),
        protected_files.stamps(found.secrets),
        frozenset(filter(os.path.lexists, expand(settings.hide, [policy.workspace]))),
        _times_of_change(policy.logins),
        policy,
        found,
    )


def _times_of_change(paths: Iterable[str]) -> dict[str, int]:
    changed = {}
    for path in paths:
        with suppress(OSError):
            changed[path] = os.lstat(path).st_ctime_ns
    return changed
