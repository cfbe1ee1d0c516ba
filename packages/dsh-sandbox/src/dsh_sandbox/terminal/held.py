"""Where a conversation's held changes are, and what the user is told of them."""

import time
from dataclasses import replace
from itertools import filterfalse

from ..confine.policy import Overlay, Policy
from ..confine.preview import held
from ..confine.preview.git import refs
from ..confine.preview.held import Hold
from ..confine.preview.store import Store
from ..confine.preview.tree import Tree
from ..errors import SandboxError
from .boundary import Boundary

_PATIENCE_SECONDS = 20


def open_hold(boundary: Boundary) -> Hold:
    """It waits, since the user may be applying some of the changes."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            return Hold.open(_store(boundary), boundary.conversation, boundary.place.project)
        except SandboxError as error:
            if error.code != "SANDBOX_BUSY" or time.monotonic() > deadline:
                raise
            time.sleep(0.1)


def uncovers(before: Overlay | None, now: Overlay) -> bool:
    """Whether files of the host's have come into sight, which a policy may have to hide."""
    return before is not now and not (before and before.replaced <= now.replaced)


def users_branch(boundary: Boundary) -> str | None:
    """What the host has checked out, if changes are held."""
    if not boundary.holds:
        return None
    head = (Tree(boundary.place.project).read(".git/HEAD") or b"").decode(errors="replace").strip()
    return (f"commit {head[:7]}" if refs.is_id(head) else refs.short(head)[:200]) if head else None


def outside_the_overlay(policy: Policy) -> Policy:
    """The part of a policy where writes reach the host, which is all that the guard must watch."""
    if not policy.overlay:
        return policy
    project, is_held = policy.workspace, policy.files.holds
    roots = tuple(each for each in policy.writable if each != project)
    return replace(
        policy,
        writable=roots,
        search=replace(policy.search, roots=roots, skip=policy.search.skip | {project}),
        protected=frozenset(filterfalse(is_held, policy.protected)),
        noted=frozenset(filterfalse(is_held, policy.noted)),
        repositories=tuple(each for each in policy.repositories if not is_held(each.folder)),
    )


def summary(boundary: Boundary) -> str | None:
    """One line for the user, if anything is held."""
    line = "Held for your review: {0}. Type `/sandbox diff`, or run `dsh-sandbox preview diff {0.id}`."
    return " ".join(map(line.format, held.count(_store(boundary), boundary.conversation))) or None


def _store(boundary: Boundary) -> Store:
    return Store(boundary.machine.hermes_homes[0], boundary.settings.preview_ttl_hours)
