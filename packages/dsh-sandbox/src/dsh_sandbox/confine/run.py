"""Run one request, and gather what the result has to say. The tool and the command line both come here."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, nullcontext
from dataclasses import dataclass, replace

from ..errors import NoOverlay
from ..output import Capture
from ..settings import Settings
from ..streams import Sink, Stop, stopper
from . import head_start, hints, obstacles
from .backend import Backend, Blueprint, Command, Ending, Process, Sandbox, Streams
from .caches import CacheStore
from .guard import Guard, Report, recall
from .linux import LinuxBackend, features
from .obstacles import Hint
from .policy import (
    Caches,
    GuardedFiles,
    Overlay,
    Plan,
    Policy,
    make_policy,
    project_of,
    why_not_writable,
)
from .policy.paths import relative
from .request import Machine, Mode, Request

_HINT_CHARS = 8000

_Attempt = tuple[Policy, Ending, Hint | None, Report]


@dataclass(frozen=True, slots=True)
class Outcome:
    exit_code: int
    stop: Stop | None
    hint: str | None
    """`obstacles` in the words of the tool's arguments."""
    new_protected: Sequence[str] = ()
    """Files that the command made or changed, and that the host would execute or obey."""
    obstacles: Sequence[Hint] = ()
    """How the sandbox got in the command's way, if it looks as if it did."""
    hidden: Sequence[str] = ()
    """The project's credentials, which were hidden because the network was on."""
    contacted: Sequence[str] = ()
    refused: Sequence[str] = ()
    """The hosts that the proxy connected to, and those that it would not."""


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
    writes = request.mode is Mode.WRITE and not why_not_writable(request.workspace, machine, settings)
    store, project = CacheStore(machine, settings), project_of(request.workspace, machine)
    caches = None
    with ExitStack() as cleanup:
        guard = cleanup.enter_context(closing(Guard(machine))) if writes else None
        if settings.caches:
            cleanup.enter_context(store.using(project, create=writes))
            caches = Caches(
                store.folder(project), writes, bool(overlay or request.network or request.domains)
            )

        def run_with(caches: Caches | None) -> _Attempt:
            memory = guard.memory() if guard else recall(machine) if overlay else None

            def make() -> Blueprint:
                policy = make_policy(
                    request.scope,
                    machine,
                    settings,
                    overlay=overlay,
                    guarded=guarded,
                    caches=caches,
                    memory=memory,
                )
                return backend.blueprint(policy)

            def attempt(blueprint: Blueprint, confirm: Callable[[], None] = lambda: None) -> _Attempt:
                policy = blueprint.policy
                around = guard.around(policy) if guard else nullcontext(Report())
                with around as report, closing(blueprint.start(confirm)) as sandbox:
                    ending, hint = _run_in(sandbox, policy, request, settings, streams)
                return policy, ending, hint, report

            # With nothing to write or reach, a sandbox that was set up in vain has no effect.
            if request.mode is Mode.READ_ONLY and not request.network and not request.domains:
                return head_start.run((backend, request.workspace, caches), make, attempt)
            return attempt(make())

        try:
            policy, ending, hint, report = run_with(caches)
        except NoOverlay:
            policy, ending, hint, report = run_with(caches and replace(caches, layered=False))
    found = [*hints.of_report(report, request.workspace), *filter(None, [hint])]
    if caches and writes and store.tidy(project):
        found.append(Hint(obstacles.Obstacle.CACHE_SIZE, settings.max_cache_mb))
    return Outcome(
        ending.exit_code,
        ending.stop,
        obstacles.text(found, obstacles.TOOL_WORDS),
        relative(report.to_review, request.workspace),
        tuple(found),
        tuple(relative(policy.hidden_credentials, request.workspace)),
        ending.contacted_hosts,
        tuple(ending.refused_hosts),
    )


def _run_in(
    sandbox: Sandbox, policy: Policy, request: Request, settings: Settings, streams: Streams
) -> tuple[Ending, Hint | None]:
    stdin = request.stdin if streams.stdin is None else streams.stdin
    command = Command(request.argv, request.cwd, request.env, stdin)
    process = sandbox.spawn(command, stopper(request.timeout, streams.interrupted))
    return wait_and_explain(process, policy, settings, command, streams.stdout, streams.stderr)


def wait_and_explain(
    process: Process, policy: Policy, settings: Settings, command: Command, stdout: Sink, stderr: Sink
) -> tuple[Ending, Hint | None]:
    out, err = Capture(_HINT_CHARS), Capture(_HINT_CHARS)
    ending = process.wait(_both(stdout, out), _both(stderr, err))
    return ending, hints.find(policy, settings, command, ending, out.last(_HINT_CHARS), err.last(_HINT_CHARS))


def _both(sink: Sink, capture: Capture) -> Sink:
    def write(data: bytes) -> None:
        capture.write(data)
        sink(data)

    return write
