"""Carry a plan out, and gather what the result has to say. The tool and the command line both come here."""

import os
import socket
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

from ..errors import SandboxError
from ..output import Capture
from ..settings import Settings
from ..streams import Sink, Stop
from . import hints, places, policy, toolkit
from .bwrap import Overlay
from .launch import Streams, launch
from .policy import Plan
from .request import Machine
from .survey import Survey

_HINT_CHARS = 8000


@dataclass(frozen=True, slots=True)
class Outcome:
    exit_code: int
    stop: Stop | None
    hint: str | None
    new_protected: Sequence[str] = ()
    """Files that the command created and the host would execute."""


def find_toolkit(workspace: str, machine: Machine, settings: Settings) -> toolkit.Toolkit:
    ever_writable = not policy.why_not_writable(workspace, machine, settings)
    return toolkit.find(machine.environ.get("PATH", os.defpath), workspace if ever_writable else None)


def run(plan: Plan, streams: Streams) -> Outcome:
    """Run in mode ro or rw-workspace."""
    before = policy.survey_plan(plan)
    policy.protect(plan, before)
    stamps = stamps_of(before) if plan.writable else {}
    outcome = execute(plan, streams)
    return replace(outcome, new_protected=newly_protected(plan, stamps)) if plan.writable else outcome


def stamps_of(surveys: Iterable[Survey]) -> dict[str, tuple[int, int]]:
    return {path: stamp for found in surveys for path, stamp in found.stamps().items()}


def newly_protected(plan: Plan, before: dict[str, tuple[int, int]]) -> list[str]:
    workspace = plan.request.workspace
    try:
        after = stamps_of(policy.survey_plan(plan))
    except SandboxError:
        return ["."]  # The workspace has grown too large to search, so they could be anywhere.
    return sorted(
        os.path.relpath(path, workspace) if places.within(path, workspace) else path
        for path, stamp in after.items()
        if before.get(path) != stamp and places.within_any(path, plan.writable)
    )


def execute(plan: Plan, streams: Streams, overlay: Overlay | None = None) -> Outcome:
    stdout, stderr = Capture(_HINT_CHARS), Capture(_HINT_CHARS)
    watched = replace(streams, stdout=_both(streams.stdout, stdout), stderr=_both(streams.stderr, stderr))
    refusals: dict[str, str] = {}
    with ExitStack() as cleanup:

        def serve_proxy(listener: socket.socket) -> None:
            from .proxy import Proxy
            from .routes import Router

            router = Router(plan.network.domains, plan.settings.allowed_domains or (), plan.machine.environ)
            cleanup.enter_context(Proxy(listener, router, refusals))

        found = find_toolkit(plan.request.workspace, plan.machine, plan.settings)
        ending = launch(plan, found, watched, overlay, serve_proxy)
    hint = hints.about_refusals(plan, refusals) or hints.hint(
        plan, ending, stdout.last(_HINT_CHARS), stderr.last(_HINT_CHARS)
    )
    return Outcome(ending.exit_code, ending.stop, hint)


def _both(sink: Sink, capture: Capture) -> Sink:
    def write(data: bytes) -> None:
        capture.write(data)
        sink(data)

    return write
