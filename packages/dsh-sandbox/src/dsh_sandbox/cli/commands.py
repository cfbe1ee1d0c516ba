"""`dsh-sandbox run` and `dsh-sandbox preview`. The person who types them needs no approval."""

import argparse
import json
import os
import re
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TextIO

from .. import domains, profile, settings
from ..errors import SandboxError
from ..streams import Sink, Stop
from . import places, policy, run
from .launch import Streams
from .preview import actions, changes, diff
from .preview.changes import Change
from .preview.store import Store
from .request import Machine, Mode, Request

_OWNER = "command line"
_TIMED_OUT = 124
_FLAGS = (
    (r'mode "([a-z-]+)"', r"--mode \1"),
    (r'"domains"(: \[\.\.\.\])?', "--domain"),
    (r'"(network|workspace)"(: true)?', r"--\1"),
)


def run_command(args: argparse.Namespace) -> int:
    chosen, machine = settings.load(profile.load_config()), Machine.current(profile.hermes_homes())
    plan = policy.make_plan(_request(args), machine, chosen)
    with _piped_stdin() as stdin:
        streams = Streams(_sink(sys.stdout), _sink(sys.stderr), stdin=stdin)
        if plan.request.mode is Mode.PREVIEW:
            store = Store(machine.hermes_homes[0], chosen.preview_ttl_hours)
            preview_id, outcome, made = actions.start(store, _OWNER, plan, streams)
            _tell(f"preview {preview_id}: {_counted(made)}. See `dsh-sandbox preview diff {preview_id}`.")
        else:
            outcome = run.run(plan, streams)
    if outcome.hint:
        _tell(_in_flags(outcome.hint))
    _warn_about(outcome.new_protected)
    if outcome.stop is Stop.TIMEOUT:
        _tell(f"killed after {args.timeout:g} s")
        return _TIMED_OUT
    return outcome.exit_code


def _in_flags(hint: str) -> str:
    """A hint names the tool's arguments, for which a person needs the flags."""
    for argument, flag in _FLAGS:
        hint = re.sub(argument, flag, hint)
    return hint


def _request(args: argparse.Namespace) -> Request:
    try:
        names = domains.parse_list(args.domain)
    except ValueError:
        raise SandboxError(
            "SANDBOX_BAD_ARGS", "--domain takes names like example.com or *.example.com."
        ) from None
    here, workspace = os.getcwd(), os.path.realpath(args.workspace)
    cwd = here if places.within(here, workspace) else workspace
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


def _sink(stream: TextIO) -> Sink:
    def write(data: bytes) -> None:
        stream.buffer.write(data)
        stream.buffer.flush()

    return write


def _printable(text: str) -> str:
    """A command chooses file names, and must not choose what the terminal does with them."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def _tell(text: str) -> None:
    print(f"dsh-sandbox: {_printable(text)}", file=sys.stderr)


def _warn_about(protected: Sequence[str]) -> None:
    for path in protected:
        _tell(f"the command made {path}, which the host may later execute. Review it.")


def _counted(made: Sequence[Change]) -> str:
    return ", ".join(f"{len(paths)} {how}" for how, paths in changes.summarise(made).items())


def preview_command(args: argparse.Namespace) -> int:
    chosen, machine = settings.load(profile.load_config()), Machine.current(profile.hermes_homes())
    store = Store(machine.hermes_homes[0], chosen.preview_ttl_hours)
    if args.preview_action == "list":
        _list(store, as_json=args.json)
        return 0
    with store.open(args.id) as preview:
        if args.preview_action == "diff":
            for part in diff.unified(preview, changes.read(preview)):
                if sys.stdout.isatty():
                    part = "\n".join(_printable(line.expandtabs()) for line in part.split("\n"))
                _sink(sys.stdout)(part.encode(errors="surrogateescape"))
        elif args.preview_action == "apply":
            made, protected = actions.keep(preview, machine, chosen, lambda scripts: None, lambda: False)
            print(f"Applied {preview.id} to {_printable(preview.record.workspace)}: {_counted(made)}.")
            _warn_about(protected)
        else:
            preview.remove()
            print(f"Discarded {preview.id}.")
    return 0


def _list(store: Store, *, as_json: bool) -> None:
    rows = []
    for preview_id in store.ids():
        try:
            with store.open(preview_id) as preview:
                record, made = preview.record, changes.read(preview)
        except SandboxError as error:
            _tell(str(error))
            continue
        rows.append(
            {
                "id": preview_id,
                "workspace": record.workspace,
                "conversation": record.owner,
                "commands": record.scripts,
                "changes": changes.summarise(made),
                "half_applied": record.applying,
            }
        )
        if not as_json:
            state = "half applied" if record.applying else _counted(made)
            print(_printable(f"{preview_id}  {record.workspace}  {state}  ({record.owner})"))
            print(*(f"    {_printable(script):.200}" for script in record.scripts), sep="\n")
    if as_json:
        print(json.dumps({"previews": rows}))
    elif not rows:
        print("No previews.")
