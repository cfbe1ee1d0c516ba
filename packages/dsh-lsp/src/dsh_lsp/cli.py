"""`dsh-lsp`: the tool's actions for people. Results go to stdout, and remarks on them to stderr."""

import argparse
import contextlib
import dataclasses
import os
import sys
import threading
from collections.abc import Iterator, Sequence

from . import doctor, host, render
from .answers import Answer, Diagnostics, Hover, Inventory, Outline, Place, Places
from .arguments import add_arguments
from .caller import Caller
from .errors import LspError
from .navigator import navigate
from .project.search import Spot
from .project.uris import shown
from .query import Query, parse_query
from .settings import read_settings

_FAILED, _USAGE, _INCOMPLETE, _INTERRUPTED = 1, 2, 3, 130
_SEVERITY_WORDS = {"e": "error", "w": "warning", "i": "information", "h": "hint"}
_EVERYTHING = sys.maxsize // 2
_UNCONFIRMED_SHOWN = 100


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="dsh-lsp", description="Navigate code with language servers.")
    add_arguments(parser)
    return run(parser.parse_args(argv))


def run(arguments: argparse.Namespace) -> int:
    try:
        status = _run(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        # Python flushes stdout again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        _remark(f"dsh-lsp: {error}")
        return _FAILED
    return status


def _run(arguments: argparse.Namespace) -> int:
    caller = _caller()
    if arguments.action == "doctor":
        return doctor.report(caller, as_json=arguments.json)
    try:
        if caller.settings.refusal:
            raise LspError("LSP_DENIED", caller.settings.refusal)
        for problem in caller.settings.problems:
            _remark(f"warning: {problem.message}")
        query = parse_query(
            {each.name: getattr(arguments, each.name, None) for each in dataclasses.fields(Query)}
        )
        with _progress():
            answer = navigate(query, caller)
    except LspError as error:
        _print_error(error, caller.cwd, as_json=arguments.json)
        return _USAGE if error.code == "LSP_BAD_ARGS" else _FAILED
    if arguments.json:
        print(render.to_json(render.page(answer, query, query.limit or _EVERYTHING)))
    else:
        _print(answer, query, caller.cwd)
    return _INCOMPLETE if answer.doubts else 0


def _caller() -> Caller:
    try:
        return Caller(os.getcwd(), host.hermes_home(), read_settings(host.config()), host.child_environment())
    except ImportError:
        return Caller(os.getcwd(), os.environ.get("HERMES_HOME") or os.path.expanduser("~/.hermes"))


@contextlib.contextmanager
def _progress() -> Iterator[None]:
    done = threading.Event()

    def tick() -> None:
        seconds = 0
        while not done.wait(1):
            seconds += 1
            print(f"\rWaiting for the language server, {seconds} s", end="", file=sys.stderr, flush=True)
        print("\r\x1b[K" * bool(seconds), end="", file=sys.stderr, flush=True)

    ticker = threading.Thread(target=tick if sys.stderr.isatty() else None, daemon=True)
    ticker.start()
    try:
        yield
    finally:
        done.set()
        ticker.join()


def _printable(text: str) -> str:
    """A project's text must not drive the terminal."""
    return "".join(each if each.isprintable() or each in "\t\n" else " " for each in text)


def _say(text: str) -> None:
    print(_printable(text))


def _remark(text: str) -> None:
    sys.stdout.flush()
    print(_printable(text), file=sys.stderr)


def _print_error(error: LspError, cwd: str, *, as_json: bool) -> None:
    if as_json:
        print(render.to_json(error.as_result()))
        return
    _remark(f"dsh-lsp: {error}")
    candidates = error.details.get("candidates")
    for each in candidates if isinstance(candidates, list) else ():
        path = os.path.join(str(error.details["root"]), each["f"])
        _remark(f"{shown(path, cwd)}:{each['l']}:{each['c']}: {each['n']}")


def _where(spot: Spot, cwd: str) -> str:
    return f"{shown(spot.path, cwd)}:{spot.line + 1}:{spot.col + 1}:"


def _print(answer: Answer, query: Query, cwd: str) -> None:
    window = slice(query.offset, query.offset + (query.limit or _EVERYTHING))
    match answer.body:
        case Places() as body:
            _print_places(body, window, cwd)
        case Hover(text):
            _say(text)
        case Outline(symbols):
            for symbol in symbols[window]:
                _say(f"{_where(symbol.spot, cwd)} {symbol.kind} {symbol.name}")
        case Diagnostics(items):
            for item in items[window]:
                _say(f"{_where(item.span.start, cwd)} {_SEVERITY_WORDS[item.severity]}: {item.message}")
            if not items and not answer.doubts:
                _remark("No diagnostics.")
        case Inventory(servers):
            for each in servers:
                cure = f"  ({each.install})" if each.state == "missing" else ""
                _say(f"{each.name:28} {each.state:10} {' '.join(each.extensions)}{cure}")
    for doubt in answer.doubts:
        _remark(f"incomplete: {doubt}")


def _print_places(body: Places, window: slice, cwd: str) -> None:
    def line(place: Place) -> str:
        name = f"  [{place.name}]" if place.name else ""
        return f"{_where(place.spot, cwd)} {render.excerpt(place)}{name}"

    found = body.found[window]
    for place in found:
        _say(line(place))
    if len(found) < len(body.found) or not found:
        _remark(f"{len(found)} of {len(body.found)} shown." if body.found else "None found.")
    if body.unconfirmed:
        listed = body.unconfirmed[window][:_UNCONFIRMED_SHOWN]
        part = f", {len(listed)} shown (--json has all)" if len(listed) < len(body.unconfirmed) else ""
        _remark(f"{len(body.unconfirmed)} unconfirmed{part}:")
        for place in listed:
            _remark(line(place))
    if renaming := body.renaming:
        for old, new in renaming.moves:
            _say(f"{shown(old, cwd)} -> {shown(new, cwd)}")
        if renaming.warning:
            _remark(f"warning: {renaming.warning}")
        _remark(
            "The files were changed." if renaming.applied else "A preview: add --apply to change the files."
        )
