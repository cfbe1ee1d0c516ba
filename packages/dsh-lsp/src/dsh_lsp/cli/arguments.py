"""The command line's grammar. Hermes builds it at every start, so it imports nothing heavy."""

import argparse

from .. import __version__
from .._common.console import add_json_flag

_HELP = {
    "definitions": "where a symbol is defined",
    "references": "every use of a symbol",
    "implementations": "what implements an interface or overrides a method",
    "type_definitions": "where the type of a symbol is defined",
    "callers": "the calls of a function",
    "callees": "the functions that a function calls",
    "hover": "a symbol's type and documentation",
    "rename": "preview or apply a rename",
    "symbols": "the outline of a file",
    "diagnostics": "the errors and warnings in a file",
    "search": "the symbols whose names hold a text",
    "servers": "the known servers, and how to install them",
    "doctor": "try a real query, and print the command that fixes what is missing",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--version", action="version", version=f"dsh-lsp {__version__}")
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    for name, summary in _HELP.items():
        action = actions.add_parser(name, help=summary, description=summary)
        add_json_flag(action)
        if name not in ("servers", "doctor"):
            _add_query_arguments(action, name)


def _add_query_arguments(action: argparse.ArgumentParser, name: str) -> None:
    is_whole_file = name in ("symbols", "diagnostics")
    action.add_argument("--file", required=is_whole_file, help="a source file")
    if not is_whole_file:
        action.add_argument("--symbol", required=name == "search", help="a name, such as load or Store.load")
    if not is_whole_file and name != "search":
        action.add_argument("--line", type=int, help="from 1")
        action.add_argument("--col", type=int, help="from 1, in characters")
    if name == "references":
        action.add_argument("--include-declaration", action="store_true", help="list the definition too")
    if name == "rename":
        action.add_argument("--new-name", required=True)
        action.add_argument("--apply", action="store_true", help="write the files; without it, only preview")
    if name != "hover":
        action.add_argument("--limit", type=int, help="print at most this many (default: all)")
        action.add_argument("--offset", type=int, help="skip this many")
