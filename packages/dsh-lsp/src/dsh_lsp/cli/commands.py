"""Run one command, and print its answer. Results go to stdout, and remarks on them to stderr."""

import argparse
import dataclasses
import os
import sys
from collections.abc import Sequence

from .. import render
from .._common import console, profile
from .._common.console import remark, say
from .._common.doctor import report
from ..actions.query import Query, parse_query
from ..answers import (
    Answer,
    Diagnostic,
    Diagnostics,
    Fixes,
    FolderMap,
    Hover,
    Inventory,
    Outline,
    Place,
    Places,
    Renaming,
    Spot,
)
from ..errors import LspError
from ..host.rules import person_caller
from ..navigator import navigate
from ..project.paths import shown
from . import doctor
from .arguments import add_arguments

_INCOMPLETE = 3
_SEVERITY_WORDS = {"e": "error", "w": "warning", "i": "information", "h": "hint"}
_EVERYTHING = sys.maxsize // 2
_UNCONFIRMED_SHOWN = 100


def main(argv: Sequence[str] | None = None) -> int:
    parser = console.Parser(prog="dsh-lsp", description="Navigate code with language servers.")
    add_arguments(parser)
    arguments = parser.parse_args(argv)

    def work() -> int:
        profile.activate()
        return _run(arguments)

    return console.run("dsh-lsp", work, as_json=arguments.json)


def run(arguments: argparse.Namespace) -> int:
    """As `hermes dsh-lsp`, where Hermes has already chosen the profile."""
    return console.run("dsh-lsp", lambda: _run(arguments), as_json=arguments.json)


def _run(arguments: argparse.Namespace) -> int:
    if arguments.action == "doctor":
        return report(doctor.checks(), as_json=arguments.json)
    caller = person_caller()
    if caller.settings.refusal:
        raise LspError("LSP_DENIED", caller.settings.refusal)
    for problem in caller.settings.problems:
        remark(f"warning: {problem.message}")
    query = parse_query(
        {each.name: getattr(arguments, each.name, None) for each in dataclasses.fields(Query)}
    )
    try:
        with console.progress("Waiting for the language server"):
            answer = navigate(dataclasses.replace(query, limit=query.limit or _EVERYTHING), caller)
    except LspError as error:
        raise error if arguments.json else _with_candidates(error, caller.cwd) from None
    if arguments.json:
        console.print_json(render.page(answer, query, query.limit or _EVERYTHING))
    else:
        _print(answer, query, caller.cwd)
    return _INCOMPLETE if answer.doubts else 0


def _with_candidates(error: LspError, cwd: str) -> LspError:
    lines, candidates = [str(error)], error.details.get("candidates")
    for each in candidates if isinstance(candidates, list) else ():
        path = os.path.join(str(error.details["root"]), each["f"])
        lines.append(f"{shown(path, cwd)}:{each['l']}:{each['c']}: {each['n']}")
    return LspError(error.code, "\n".join(lines))


def _where(spot: Spot, cwd: str) -> str:
    return f"{shown(spot.path, cwd)}:{spot.line + 1}:{spot.col + 1}:"


def _problem(item: Diagnostic, cwd: str) -> str:
    rule = f" [{item.code}]" if item.code else ""
    return f"{_where(item.span.start, cwd)} {_SEVERITY_WORDS[item.severity]}: {item.message}{rule}"


def _print(answer: Answer, query: Query, cwd: str) -> None:
    window = slice(query.offset, query.offset + (query.limit or _EVERYTHING))
    for note in answer.recovered:
        remark(note)
    match answer.body:
        case Places() as body:
            _print_places(body, window, cwd)
        case Hover(text):
            say(text)
        case Outline(symbols):
            for symbol in symbols[window]:
                say(f"{_where(symbol.spot, cwd)} {symbol.kind} {symbol.name}")
        case FolderMap(_, files):
            for file in files[window]:
                for symbol in file.signatures:
                    say(f"{_where(symbol.spot, cwd)} {render.signature(symbol)}")
                if file.more or not file.signatures:
                    say(shown(file.path, cwd) + f": {file.more} more" * bool(file.more))
        case Diagnostics(items):
            for item in items[window]:
                say(_problem(item, cwd))
            if not items and not answer.doubts:
                remark("No diagnostics.")
        case Fixes(fixes):
            for number, (title, problem) in list(enumerate(fixes, 1))[window]:
                say(f"{_where(problem.span.start, cwd)} {number}. {title}")
            remark("Add --choice NUMBER to preview one." if fixes else "No fixes are offered.")
        case Inventory(servers):
            for each in servers:
                fix = f"  ({each.install})" if each.state == "missing" else ""
                say(f"{each.name:28} {each.state:10} {' '.join(each.extensions)}{fix}")
    for doubt in answer.doubts:
        remark(f"incomplete: {doubt}")


def _print_places(body: Places, window: slice, cwd: str) -> None:
    def line(place: Place) -> str:
        labels = (place.name, place.why, place.depth > 1 and f"depth {place.depth}", place.is_test and "test")
        text = f"\n{place.body[1]}" if place.body else f" {render.excerpt(place)}"
        return _where(place.spot, cwd) + text + "".join(f"  [{each}]" for each in labels if each)

    found = body.found[window]
    for place in found:
        say(line(place))
    if len(found) < len(body.found) or not (found or body.renaming):
        remark(f"{len(found)} of {len(body.found)} shown." if body.found else "None found.")
    if body.unconfirmed:
        listed = body.unconfirmed[window][:_UNCONFIRMED_SHOWN]
        part = f", {len(listed)} shown (--json has all)" if len(listed) < len(body.unconfirmed) else ""
        remark(f"{len(body.unconfirmed)} unconfirmed{part}:")
        for place in listed:
            remark(line(place))
        if len(listed) < len(body.unconfirmed):
            remark(
                "In all: "
                + ", ".join(f"{row['count']} {row['why']}" for row in render.summary(body.unconfirmed))
            )
    if body.renaming:
        _print_edit(body.renaming, cwd)


def _print_edit(edit: Renaming, cwd: str) -> None:
    for old, new in edit.moves:
        say(f"{shown(old, cwd)} -> {shown(new, cwd)}")
    for word, paths in (("created", edit.created), ("deleted", edit.deleted)):
        for path in paths:
            say(f"{word} {shown(path, cwd)}")
    for item in edit.new_diagnostics or ():
        remark(f"new: {_problem(item, cwd)}")
    notes = {
        "change": edit.title,
        "inferred": edit.inferred,
        "warning": edit.warning,
        "unjudged": edit.unjudged,
    }
    for label, text in notes.items():
        if text:
            remark(f"{label}: {text}")
    remark("The files were changed." if edit.applied else "A preview: add --apply to change the files.")
