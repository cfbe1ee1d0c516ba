"""Turn the way a model names a symbol into one position, or into the candidates if there are several."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from ..actions.query import Query
from ..answers import Place
from ..client.replies import VALUE_KINDS, dotted
from ..client.requests import View
from ..errors import LspError
from ..project.languages import Language
from ..project.paths import shown
from ..project.search import Spot
from ..project.sources import whole_word

MAX_OUTLINES = 200
_MAX_RESOLVED = 200
_MAX_CANDIDATES = 30
_PACKAGE_FILE = re.compile(r"(__init__|index)\..*|(mod|lib)\.rs")


class Target(NamedTuple):
    spot: Spot
    name: str


def name_parts(symbol: str) -> list[str]:
    """`Store.load`, `Store::load`, `def load` and `pkg.mod:load()` as lists of names."""
    parts = re.split(r"[./:]", dotted(symbol.strip("`'\"")))
    return [part.split()[-1].lstrip("#$@") or part for part in parts if part.strip()] or [symbol]


def module_name(path: str) -> str:
    """What other files import this one as."""
    folder, name = os.path.split(path)
    if _PACKAGE_FILE.fullmatch(name):
        return os.path.basename(re.sub("/(src|dist|build)$", "", folder))
    return name.partition(".")[0]


def may_declare(language: Language, line: str, col: int, word: str) -> bool:
    marked = (
        line[max(0, col - 200) : col].replace("@", " ") + "@" + line[col + len(word) : col + len(word) + 200]
    )
    return bool(re.search(language.declares, marked)) and not line.lstrip().startswith(language.comment)


def locate_in_file(view: View, path: str, query: Query) -> Target:
    return as_written(view, _locate(view, path, query))


def as_written(view: View, target: Target) -> Target:
    """The whole word at the target, with any `$` that the search for it left off."""
    word = view.word_at(target.spot)
    if word and target.name in word[0]:
        return Target(target.spot._replace(col=word.start()), word[0])
    if target.name not in view.line(target.spot):
        raise LspError("LSP_ERROR", f"{view.shown(target.spot.path)} changed during the query. Ask again.")
    return target


def _locate(view: View, path: str, query: Query) -> Target:
    parts = name_parts(query.symbol) if query.symbol else []
    if query.line is None:
        matches = view.sources.search([path], parts[-1])
        found = declarations(view, matches, parts)
        exact = [each for each in found if each.name == ".".join(parts)]
        return the_one(
            exact or found or resolved(view, matches, parts), query.symbol, view.root, view.shown(path)
        )
    lines = view.sources.text(path).lines
    if query.line > len(lines):
        count = len(lines) - (not lines[-1])
        raise LspError("LSP_BAD_ARGS", f"`line` is {query.line}, but {view.shown(path)} has {count} lines.")
    spot = Spot(path, query.line - 1, (query.col or 1) - 1)
    word = view.word_at(spot) if query.col else None
    if word and (not parts or word[0].lstrip("$") == parts[-1]):
        return Target(spot._replace(col=word.start()), word[0])
    if parts:
        return _on_line(view, spot, parts, query.symbol)
    if not query.col:
        declared = [
            view.symbol_place(path, each) for each in view.outline(path) if each.selection.line == spot.line
        ]
        if declared and declared[0] and (word := view.word_at(declared[0].spot)):
            return Target(declared[0].spot, word[0])
    raise no_symbol(view, spot, "Nothing is declared at" if not query.col else "There is no symbol at")


def no_symbol(view: View, spot: Spot, opening: str = "There is no symbol at") -> LspError:
    return LspError("LSP_BAD_ARGS", f"{opening} {describe(view, spot)} Give `symbol`, or the right `col`.")


def describe(view: View, spot: Spot) -> str:
    line = view.line(spot)
    words = [
        word for word in re.finditer(view.language.word, line[:400]) if word[0] not in view.language.keywords
    ]
    names = ", ".join(
        f"{word[0]} (col {word.start() + 1})" for word in words[:12] if not word[0][0].isdigit()
    )
    where = f"{view.shown(spot.path)}:{spot.line + 1}:{spot.col + 1}."
    if not line.strip():
        return f"{where} That line is blank."
    # A cut may not fall inside a word: half a secret would escape redaction.
    excerpt = line.strip() if len(line) <= 400 else line[:400].rpartition(" ")[0].strip() + " …"
    return f"{where} That line is `{excerpt}`" + (f", with {names}." if names and len(line) <= 400 else ".")


def _on_line(view: View, spot: Spot, parts: list[str], symbol: str) -> Target:
    name, line = parts[-1], view.line(spot)
    spots = [spot._replace(col=match.start()) for match in whole_word(name).finditer(line)]
    if not spots:
        elsewhere = sorted(
            view.sources.search([spot.path], name), key=lambda each: abs(each.line - spot.line)
        )
        hint = f" The nearest `{name}` is on line {elsewhere[0].line + 1}." if elsewhere else ""
        raise LspError("LSP_BAD_ARGS", f"`{name}` is not at {describe(view, spot)}{hint}")
    spots = [each for each in spots if _is_written_with(line, each, parts)] or spots
    if len(spots) > 1:
        meanings = {
            tuple(spans): each for each, spans in reversed(list(view.resolve_each(spots[:50]))) if spans
        }
        spots = sorted(meanings.values()) or spots[:1]
    return the_one([Place(each, line, name=name) for each in spots], symbol, view.root, "")


def _is_written_with(line: str, spot: Spot, parts: Sequence[str]) -> bool:
    return len(parts) > 1 and bool(re.search(rf"\b{re.escape(parts[-2])}(\.|::|->)$", line[: spot.col]))


def declarations(view: View, matches: Sequence[Spot], parts: Sequence[str]) -> list[Place]:
    """The distinct symbols of this name that the outlines of the matching files declare."""
    likely = [spot for spot in matches if may_declare(view.language, view.line(spot), spot.col, parts[-1])]
    paths = list(filter(view.supervisor.is_served, dict.fromkeys(spot.path for spot in likely)))
    if len(paths) > MAX_OUTLINES:
        view.doubt(f"only {MAX_OUTLINES} of {len(paths)} files were searched for other symbols of this name")
    found: dict[bool, list[Place]] = {False: [], True: []}
    for path in paths[:MAX_OUTLINES] if view.session.offers("documentSymbolProvider") else ():
        for symbol in view.outline(path):
            if symbol.kind != "impl" and symbol.word.lstrip("#$") == parts[-1]:
                place = view.symbol_place(path, symbol)
                if place and _fits(parts, path, place.name) and not view.in_import(place.spot):
                    # `{ load }` in an object literal only passes on a symbol that is declared elsewhere.
                    is_shorthand = (
                        symbol.whole == symbol.selection
                        and symbol.parent
                        and symbol.parent.kind in VALUE_KINDS
                    )
                    found[symbol.is_local or bool(is_shorthand)].append(place)
    places = found[False] or found[True]
    # A constructor that bears its class's name is asked for as `Store.Store`.
    names = {(place.spot.path, place.name) for place in places}
    places = [
        place
        for place in places
        if (place.spot.path, place.name.removesuffix(f".{parts[-1]}")) not in names or "." not in place.name
    ]
    return _distinct(view, sorted(places), parts[-1])


def _fits(parts: Sequence[str], path: str, qualified: str) -> bool:
    """Whether `parts` is the end of the symbol's full name, of which the module's path is the start."""
    names = [name.lstrip("#$") for name in qualified.split(".")]
    if len(parts) <= len(names):
        return names[-len(parts) :] == list(parts)
    folders = [*os.path.splitext(path)[0].replace("-", "_").split("/"), "crate", "py"]
    return list(parts[-len(names) :]) == names and all(
        part.replace("-", "_") in folders for part in parts[: -len(names)]
    )


def _distinct(view: View, places: list[Place], name: str) -> list[Place]:
    """Overloads, reassignments, and a prototype with its body are declarations of one symbol."""
    if not 1 < len(places) <= _MAX_RESOLVED or len({place.name for place in places}) == len(places):
        return places
    definitions = dict(view.resolve_each([place.spot for place in places]))
    kept, seen = [], set[tuple[str, Spot]]()
    for place in places:
        spots = [
            place.spot,
            *(view.name_in(span, name) or span.start for span in definitions.get(place.spot, ())),
        ]
        if not view.language.overloads:
            spots.append(Spot(place.spot.path, -1, -1))
        identity = {(place.name, spot) for spot in spots}
        if seen.isdisjoint(identity):
            kept.append(place)
        seen |= identity
    return kept


def resolved(view: View, matches: Sequence[Spot], parts: Sequence[str]) -> list[Place]:
    """For what no outline lists, such as a parameter or a library's function: one use of each meaning."""
    code = [spot for spot in matches if view.supervisor.is_served(spot.path) and not view.in_comment(spot)]
    code.sort(key=lambda spot: not _is_written_with(view.line(spot), spot, parts))
    if len(code) > _MAX_RESOLVED:
        view.doubt(f"only {_MAX_RESOLVED} of {len(code)} matches were checked for other symbols of this name")
    found, seen = [], set[Spot]()
    for spot, spans in view.resolve_each(code[:_MAX_RESOLVED]):
        starts = {span.start for span in spans}
        if not starts or not seen.isdisjoint(starts):
            continue
        definition = spans[0].start
        owners = [each.word for each in view.enclosing(definition)] if len(parts) > 1 else []
        if len(parts) == 1 or parts[-2] in owners or _is_written_with(view.line(spot), spot, parts):
            seen |= starts
            found.append(Place(spot, view.line(spot), name=".".join(parts)))
    return sorted(found)


def the_one(places: Sequence[Place], symbol: str, root: str, scope: str) -> Target:
    if len(places) == 1:
        return Target(places[0].spot, name_parts(symbol)[-1])
    if not places:
        raise LspError(
            "LSP_BAD_ARGS",
            f"No symbol `{symbol}` was found in {scope}. Use `search` with a part of the name, "
            "or give the `file` and `line` of a use.",
        )
    candidates = [
        {"f": shown(each.spot.path, root), "l": each.spot.line + 1, "c": each.spot.col + 1, "n": each.name}
        | ({"k": each.kind} if each.kind else {})
        for each in places[:_MAX_CANDIDATES]
    ]
    raise LspError(
        "LSP_BAD_ARGS",
        f"`{symbol}` is ambiguous: {len(places)} symbols have that name. Ask again with a fuller name, "
        "or with the `file`, `line` and `col` of one.",
        root=root,
        total=len(places),
        candidates=candidates,
    )


def unresolved(view: View, target: Target) -> None:
    """The server made nothing of the target: a mistake if it is no name at all, else a gap in its sight."""
    if target.name in view.language.keywords or target.name[0].isdigit() or view.in_comment(target.spot):
        raise no_symbol(view, target.spot)
    where = describe(view, target.spot).rstrip(".")
    view.doubt(f"{view.session.server.name} could not resolve `{target.name}` at {where}")


def original(view: View, target: Target) -> Target:
    """What the target stands for, if it is an alias made by an import."""
    definitions = view.locate("definition", target.spot)
    if definitions and not any(view.name_in(span, target.name) for span in definitions):
        start, end = definitions[0]
        word = view.word_at(start)
        is_exact = word and word.span() == (start.col, end.col) and word[0] not in view.language.keywords
        if word and is_exact and not re.fullmatch(view.language.implicit, word[0]):
            return Target(start, word[0])
    return target
