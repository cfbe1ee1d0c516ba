"""A symbol's own text: its signature, or the whole of it."""

import re

from ...answers import Place, Spot
from ...client.replies import Symbol
from ...client.requests import Client
from ...project.code import HEADER_LINES

_SIGNATURE_LINES = 40


def signature(client: Client, place: Place, symbol: Symbol) -> str:
    """The declaration up to its body, on one line."""
    path, first, _ = place.spot
    last = min(symbol.whole.end_line, first + _SIGNATURE_LINES)
    text = "\n".join(client.sources.text(path).lines[first : max(first, last) + 1])
    text = re.sub(client.language.literals, lambda each: "" if each["comment"] else each[0], text)
    depth, end = 0, len(text)
    for mark in re.finditer(rf"{client.language.literals}|[()\[\]{{}}\n]", text):
        if depth <= 0 and (mark[0] == "\n" or (mark[0] == "{" and mark.start() > place.spot.col)):
            end = mark.start()
            break
        depth += (mark[0] in ("(", "[", "{")) - (mark[0] in (")", "]", "}"))
    lines = filter(None, map(str.strip, text[:end].split("\n")))
    joined = re.sub(r"(?<=[(\[])\n|,?\n(?=[)\]])", "", "\n".join(lines))
    return " ".join(joined.split()).rstrip(":=; ")


def whole_source(client: Client, name: Spot) -> tuple[int, str]:
    """The number of the declaration's first line, and its text, with its decorators."""
    lines = client.sources.text(name.path).lines
    symbol = client.outlines.declared_at(name)
    first = min(name.line, symbol.whole.line) if symbol else name.line
    # A range may stop at the start of the next line.
    last = symbol.whole.end_line - (not symbol.whole.end_unit) if symbol else name.line
    if not symbol or symbol.whole == symbol.selection or last <= name.line:
        last = _end_of_statement(client, name)
    while name.line - first < HEADER_LINES and first and re.match(r"\s*(@|#\[)\w", lines[first - 1]):
        first -= 1
    return first, "\n".join(lines[first : last + 1])


def _end_of_statement(client: Client, name: Spot) -> int:
    """For a symbol whose extent the server does not give: the first line with no new bracket left open."""
    syntax, lines = client.code.syntax(name.path), client.sources.text(name.path).lines
    start = syntax.offset(name)
    for number in range(name.line, len(lines)):
        end = syntax.offset(Spot(name.path, number, len(lines[number])))
        opening, literal = syntax.opening(end), syntax.literal_at(end)
        if (opening is None or opening < start) and not literal:
            return number
    return name.line
