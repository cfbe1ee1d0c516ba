"""Run one request, and gather what the result has to say. The tool and the command line both come here."""

import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from ..errors import NoOverlay, SandboxError
from ..output import Capture
from ..settings import Settings
from ..streams import Sink, Stop, stopper
from . import hints
from .backend import Backend, Command, Streams
from .caches import CacheStore
from .hints import Hint
from .linux import LinuxBackend, features
from .policy import (
    Caches,
    GuardedFiles,
    Overlay,
    Plan,
    Policy,
    make_policy,
    project_of,
    protected_files,
    why_not_writable,
)
from .policy.paths import within, within_any
from .policy.protected_files import Stamp
from .request import Machine, Mode, Request

_HINT_CHARS = 8000


@dataclass(frozen=True, slots=True)
class Outcome:
    exit_code: int
    stop: Stop | None
    hint: str | None
    """`obstacle` in the words of the tool's arguments."""
    new_protected: Sequence[str] = ()
    """Files that the command created and the host would execute."""
    obstacle: Hint | None = None
    """How the sandbox got in the command's way, if it looks as if it did."""


def find_backend(workspace: str, machine: Machine, settings: Settings) -> Backend:
    """This machine's way to confine a command. Raises Unavailable if it has none."""
    ever_writable = not why_not_writable(workspace, machine, settings)
    search_path = machine.environ.get("PATH", os.defpath)
    untrusted = [*[workspace] * ever_writable, *map(os.path.realpath, settings.writable)]
    return LinuxBackend(features.find(search_path, untrusted))


def run(plan: Plan, streams: Streams) -> Outcome:
    """Run in mode ro or rw-workspace."""
    return execute(plan.request, plan.machine, plan.settings, streams)


def execute(
    request: Request,
    machine: Machine,
    settings: Settings,
    streams: Streams,
    *,
    overlay: Overlay | None = None,
    guarded: GuardedFiles | None = None,
) -> Outcome:
    """Make the policy from the machine as it is now, then start, spawn and close."""
    backend = find_backend(request.workspace, machine, settings)

    def run_with(caches: Caches | None) -> Outcome:
        policy = make_policy(
            request.scope, machine, settings, overlay=overlay, guarded=guarded, caches=caches
        )
        return _run_once(backend, policy, request, settings, streams)

    if not settings.caches:
        return run_with(None)
    store, project = CacheStore(machine, settings), project_of(request.workspace, machine)
    keep = request.mode is Mode.WRITE
    caches = Caches(store.folder(project), keep, bool(overlay or request.network or request.domains))
    with store.using(project, create=keep and not why_not_writable(request.workspace, machine, settings)):
        try:
            outcome = run_with(caches)
        except NoOverlay:
            outcome = run_with(replace(caches, layered=False))
    if keep and store.tidy(project) and not outcome.obstacle:
        hint = Hint(hints.Obstacle.CACHE_SIZE, settings.max_cache_mb)
        return replace(outcome, hint=hint.text(hints.TOOL_WORDS), obstacle=hint)
    return outcome


def _run_once(
    backend: Backend, policy: Policy, request: Request, settings: Settings, streams: Streams
) -> Outcome:
    changes_the_host = bool(policy.writable) and not policy.overlay
    before = protected_files.stamps(policy.protected if changes_the_host else ())
    stdin = request.stdin if streams.stdin is None else streams.stdin
    command = Command(request.argv, request.cwd, request.env, stdin)
    stdout, stderr = Capture(_HINT_CHARS), Capture(_HINT_CHARS)
    with closing(backend.start(policy)) as sandbox:
        process = sandbox.spawn(command, stopper(request.timeout, streams.interrupted))
        ending = process.wait(_both(streams.stdout, stdout), _both(streams.stderr, stderr))
    hint = hints.find(policy, settings, command, ending, stdout.last(_HINT_CHARS), stderr.last(_HINT_CHARS))
    outcome = Outcome(
        ending.exit_code, ending.stop, hint.text(hints.TOOL_WORDS) if hint else None, obstacle=hint
    )
    return replace(outcome, new_protected=newly_protected(policy, before)) if changes_the_host else outcome


def newly_protected(policy: Policy, before: Mapping[str, Stamp]) -> list[str]:
    try:
        found = [protected_files.find(search) for search in policy.searches]
    except SandboxError:
        return ["."]  # The workspace has grown too large to search, so they could be anywhere.
    after = protected_files.stamps(path for each in found for path in each.protected | each.unlisted)
    return sorted(
        os.path.relpath(path, policy.workspace) if within(path, policy.workspace) else path
        for path, stamp in after.items()
        if before.get(path) != stamp and within_any(path, policy.writable)
    )


def _both(sink: Sink, capture: Capture) -> Sink:
    def write(data: bytes) -> None:
        capture.write(data)
        sink(data)

    return write
