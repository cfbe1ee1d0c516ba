"""Find the members that may have to keep step with a renamed one, from the errors that the rename causes."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from ...answers import Diagnostic, Spot
from ...client.requests import Client
from .family import is_field

_MAX_BASES = 3


def blamed(client: Client, name: str, errors: Sequence[Diagnostic]) -> Iterator[Spot]:
    """Those whose class or object an error names."""
    words = {word for each in errors for word in re.findall(r"[\w$]+", f"{each.message} {each.source}")}
    # An error may name a subclass of the class that has the member.
    headers = [re.findall(r"[\w$]+", line) for line in client.code.lines(client.code.matches("extends"))]
    for _ in range(_MAX_BASES):
        for header in headers:
            if "class" in header[:-1] and header[header.index("class") + 1] in words:
                words.update(header)
    paths = dict.fromkeys(spot.path for spot in client.code.matches(name))
    for path in filter(client.code.is_served, paths):
        for spot, symbol in client.outlines.named(path, name).items():
            if any(outer.word in words for outer in symbol.lineage[1:]):
                yield spot


def suspects(client: Client, name: str, errors: Sequence[Diagnostic]) -> list[Spot]:
    """Every field of that name, and the name as a string on an error's line. The nearest come first."""
    code, places = client.code, [each.span.start for each in errors]

    def distance(spot: Spot) -> float:
        return min(abs(spot.line - each.line) if each.path == spot.path else float("inf") for each in places)

    matches = [spot for spot in code.matches(name) if re.search(client.language.checked, spot.path)]
    keys = [spot for spot in matches if is_key(client, spot, name) and not distance(spot)]
    fields = (spot for spot in matches if is_field(client, spot, name))
    own = [spot for spot in fields if spot in code.names_in(client.definitions(spot), name)]
    return sorted([*keys, *own], key=distance)


def loosely_tied(client: Client, name: str, renamed: Collection[Spot], left: Iterable[Spot]) -> list[Spot]:
    """The fields that are left, and could have met a renamed one. An optional field fits without an error."""
    code = client.code
    is_any_optional = any(code.followed_by(each, name, r"\?:") for each in renamed)
    fields = (spot for spot in left if is_field(client, spot, name))
    return [spot for spot in fields if is_any_optional or code.followed_by(spot, name, r"\?")]


def may_be_data(client: Client, spot: Spot, name: str) -> bool:
    """A key that is a string at run time too, or a field of a type that a value is only said to have."""
    code, syntax = client.code, client.code.syntax(spot.path)
    if is_key(client, spot, name):
        return not code.preceded_by(spot, r"(\w<[^()]*|\b[A-Z]\w*\[)['\"]")
    opening = syntax.opening(syntax.offset(spot))
    if opening is not None and re.search(r"\bas\s*$", syntax.code[max(0, opening - 20) : opening]):
        return True
    return any(
        code.preceded_by(each, r"\bas\s+")
        or code.followed_by(each, owner.word, r"(\[\])?>+\(|.*(JSON\.parse|\.json)\(")
        for owner in client.outlines.enclosing(spot)
        if owner.word != name
        for each in code.matches(owner.word)
    )


def is_key(client: Client, spot: Spot, name: str) -> bool:
    """As in `Pick<Options, "level">`."""
    return client.code.preceded_by(spot, "['\"]") and client.code.followed_by(spot, name, "['\"]")
