"""`dsh-sandbox run`: one confined command, with its input and output passed through."""

import argparse
import json
import os
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from .. import domains, output
from .._common import console
from ..confine import obstacles
from ..confine.backend import Streams
from ..confine.policy import Plan, make_plan
from ..confine.policy.paths import within
from ..confine.request import Machine, Mode, Request
from ..confine.run import Outcome, execute
from ..errors import BadArguments
from ..host import session
from ..streams import Stop
from ..tool import results
from . import checked_settings
from .shared import sink, tell, warn_about

_OWNER = "command line"
_TIMED_OUT = 124


def run(args: argparse.Namespace) -> int:
    machine = Machine.current(session.homes())
    chosen, request = checked_settings.load(machine), _request(args)
    captures = {name: output.Capture(chosen.max_output_chars) for name in ("stdout", "stderr")}
    out, err = (
        [each.write for each in captures.values()] if args.json else map(sink, (sys.stdout, sys.stderr))
    )
    about_preview: Mapping[str, object] = {}
    with _piped_stdin() as stdin:
        streams = Streams(out, err, stdin=stdin)
        if request.mode is Mode.PREVIEW:
            outcome, about_preview = _preview(make_plan(request, machine, chosen), streams)
        else:
            outcome = execute(request, machine, chosen, streams)
    exit_code = _TIMED_OUT if outcome.stop is Stop.TIMEOUT else outcome.exit_code
    hint = obstacles.text(outcome.obstacles, obstacles.FLAG_WORDS)
    if args.json:
        notes = {
            **({"hint": hint} if hint else {}),
            **results.warning(outcome.new_protected),
            **results.hidden(outcome.hidden),
            **about_preview,
        }
        result = {"exit_code": exit_code, **notes, **captures}
        console.print_json(json.loads(output.render(result, str, chosen.max_output_chars, sys.maxsize)))
    else:
        if hint:
            tell(hint)
        if outcome.hidden:
            tell(f"hidden while the network is on: {', '.join(outcome.hidden):.1000}")
        warn_about(outcome.new_protected)
    if outcome.stop is Stop.TIMEOUT:
        tell(f"killed after {args.timeout:g} s")
    return exit_code


def _preview(plan: Plan, streams: Streams) -> tuple[Outcome, Mapping[str, object]]:
    # Imported only now, or every other run would wait for it too.
    from ..confine.preview import actions
    from ..confine.preview.review import summary
    from ..confine.preview.store import Store

    store = Store(plan.machine.hermes_homes[0], plan.settings.preview_ttl_hours)
    name, outcome, made = actions.start(store, _OWNER, plan, streams)
    tell(f"preview {name}: {summary.headline(made)}. See `dsh-sandbox preview diff {name}`.")
    return outcome, {"preview": name, **results.reviewed(made)}


def _request(args: argparse.Namespace) -> Request:
    try:
        names = domains.parse_list(args.domain)
    except ValueError:
        raise BadArguments("--domain takes names like example.com or *.example.com.") from None
    here, workspace = os.getcwd(), os.path.realpath(args.workspace)
    cwd = here if within(here, workspace) else workspace
    # One quoted word can only be meant for a shell, unless a program has that name.
    [first, *rest] = args.words
    command = first if not rest and " " in first and not os.path.isfile(first) else (first, *rest)
    return Request(command, workspace, cwd, Mode(args.mode), args.timeout, args.network, names)


@contextmanager
def _piped_stdin() -> Iterator[int]:
    """A copy of our input. Given the original, a command could reopen its file or terminal to write."""
    reader, writer = os.pipe()

    def copy() -> None:
        with suppress(OSError), open(writer, "wb") as pipe:
            # A job in the background would be stopped for reading its terminal.
            if not os.isatty(0) or os.tcgetpgrp(0) == os.getpgrp():
                while data := os.read(0, 1 << 16):
                    pipe.write(data)
                    pipe.flush()

    threading.Thread(target=copy, daemon=True).start()
    try:
        yield reader
    finally:
        os.close(reader)
