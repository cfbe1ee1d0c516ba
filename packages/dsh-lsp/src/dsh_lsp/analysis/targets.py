"""Turn the way a model names a symbol into one position, or into the candidates if there are several."""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from ..answers import Place, Span, Spot
from ..caller import Caller
from ..client.imports import check_imports
from ..client.replies import FUNCTION_KINDS, TYPE_KINDS, VALUE_KINDS, Symbol, dotted
from ..client.requests import Client
from ..deadline import Deadline
from ..errors import LspError
from ..project.code import SUFFIX_REACH
from ..project.languages import Language
from ..project.paths import shown
from ..project.vocabulary import closest, words_by_file
from .related.family import with_counterparts
from .related.inherited import inherited, member_names

MAX_OUTLINES = 200
_MAX_RESOLVED = 200
_MAX_CANDIDATES = 30
_SUGGESTION_SECONDS = 2


class Target(NamedTuple):
    spot: Spot
    name: str


def name_parts(symbol: str) -> list[str]:
    """`Store.load`, `Store::load`, `def load` and `pkg.mod:load()` as lists of names."""
    parts = re.split(r"[./:]", dotted(symbol.strip("`'\"")))
    return [part.split()[-1].lstrip("#$@") or part for part in parts if part.strip()] or [symbol]


def as_written(client: Client, target: Target) -> Target:
    """The whole word at the target, with any `$` that the search for it left off."""
    word = client.code.word_at(target.spot)
    if word and target.name in word[0]:
        return Target(target.spot._replace(col=word.start()), word[0])
    if target.name not in client.code.line(target.spot):
        raise LspError("LSP_ERROR", f"{client.shown(target.spot.path)} changed during the query. Ask again.")
    return target


def locate(client: Client, path: str, symbol: str, line: int | None, col: int | None) -> Target:
    parts = name_parts(symbol) if symbol else []
    if line is None:
        matches = client.sources.search([path], parts[-1])
        found = declarations(client, matches, parts)
        exact = [each for each in found if each.name == ".".join(parts) and not _is_hashed(symbol)]
        owners = [] if found or len(parts) < 2 else _owners(client, path, parts[:-1])
        places = exact or found or inherited_by(client, owners, parts[-1]) or resolved(client, matches, parts)
        if not places:
            scope = client.shown(path) + "".join(f" ({doubt})" for doubt in client.doubts)
            members = member_names(client, owners[0]) if owners else ()
            raise not_found(symbol, scope, members, [path], client.caller, client.deadline)
        return the_one(places, symbol, client.root)
    lines = client.sources.text(path).lines
    if parts and line == len(lines) + 1:
        line -= 1
    if line > len(lines):
        count = len(lines) - (not lines[-1])
        raise LspError("LSP_BAD_ARGS", f"`line` is {line}, but {client.shown(path)} has {count} lines.")
    spot = Spot(path, line - 1, (col or 1) - 1)
    word = client.code.word_at(spot) if col else None
    if word and (not parts or word[0].lstrip(client.language.sigils) == parts[-1]):
        return Target(spot._replace(col=word.start()), word[0])
    if parts:
        return _on_line(client, spot, parts, symbol)
    if not col:
        declared = [
            client.outlines.place(path, each)
            for each in client.outlines.of(path)
            if each.selection.line == spot.line
        ]
        if declared and declared[0] and (word := client.code.word_at(declared[0].spot)):
            return Target(declared[0].spot, word[0])
    raise no_symbol(client, spot, "Nothing is declared at" if not col else "There is no symbol at")


def _owners(client: Client, path: str, parts: Sequence[str]) -> list[Spot]:
    """The class that the file declares under this name, or else imports."""
    matches = client.sources.search([path], parts[-1])
    if declared := declarations(client, matches, parts):
        return [each.spot for each in declared]
    imports = [spot for spot in matches if client.code.in_import(spot)][:1]
    spans = [span for spot in imports for span in client.definitions(spot)]
    return sorted(filter(None, (client.code.name_in(span, parts[-1]) for span in spans)))


def inherited_by(client: Client, owners: Sequence[Spot], name: str) -> list[Place]:
    return list(dict.fromkeys(place for owner in owners for place in inherited(client, owner, name)))


def no_symbol(client: Client, spot: Spot, opening: str = "There is no symbol at") -> LspError:
    return LspError("LSP_BAD_ARGS", f"{opening} {describe(client, spot)} Give `symbol`, or the right `col`.")


def describe(client: Client, spot: Spot) -> str:
    line = client.code.line(spot)
    words = [
        word
        for word in re.finditer(client.language.word, line[:400])
        if word[0] not in client.language.keywords
    ]
    names = ", ".join(
        f"{word[0]} (col {word.start() + 1})" for word in words[:12] if not word[0][0].isdigit()
    )
    where = f"{client.shown(spot.path)}:{spot.line + 1}:{spot.col + 1}."
    if not line.strip():
        return f"{where} That line is blank."
    # A cut may not fall inside a word: half a secret would escape redaction.
    excerpt = line.strip() if len(line) <= 400 else line[:400].rpartition(" ")[0].strip() + " …"
    return f"{where} That line is `{excerpt}`" + (f", with {names}." if names and len(line) <= 400 else ".")


def _on_line(client: Client, spot: Spot, parts: list[str], symbol: str) -> Target:
    """Or on the line before or after it, as models count from 0 or name a decorator's line."""
    name = parts[-1]
    matches = sorted(client.sources.search([spot.path], name), key=lambda each: abs(each.line - spot.line))
    spots = [each for each in matches if each.line == spot.line] or [
        each for each in matches if abs(each.line - spot.line) == 1 and not client.code.in_comment(each)
    ]
    if not spots:
        hint = f" The nearest `{name}` is on line {matches[0].line + 1}." if matches else ""
        raise LspError("LSP_BAD_ARGS", f"`{name}` is not at {describe(client, spot)}{hint}")
    spots = [each for each in spots if _is_written_with(client, each, parts)] or spots
    if len(spots) > 1:
        resolutions = client.definitions_of_each(spots[:50])
        meanings = {tuple(spans): each for each, spans in reversed(resolutions.items()) if spans}
        spots = sorted(meanings.values()) or spots[:1]
    return the_one([client.code.place(each)._replace(name=name) for each in spots], symbol, client.root)


def _is_written_with(client: Client, spot: Spot, parts: Sequence[str]) -> bool:
    access = client.language.member_access
    return len(parts) > 1 and client.code.preceded_by(spot, rf"\b{re.escape(parts[-2])}(?:{access})")


def declarations(client: Client, matches: Sequence[Spot], parts: Sequence[str]) -> list[Place]:
    """The distinct symbols of this name that the outlines of the matching files declare."""
    likely = [spot for spot in matches if client.code.may_declare(spot, parts[-1])]
    paths = list(filter(client.code.is_served, dict.fromkeys(spot.path for spot in likely)))
    if len(paths) > MAX_OUTLINES:
        client.doubt(
            f"only {MAX_OUTLINES} of {len(paths)} files were searched for other symbols of this name"
        )
    found: dict[bool, list[Place]] = {False: [], True: []}
    for path in paths[:MAX_OUTLINES] if client.outlines.offered else ():
        for symbol in client.outlines.of(path):
            if symbol.kind != "impl" and symbol.word.lstrip(client.language.sigils) == parts[-1]:
                place = client.outlines.place(path, symbol)
                if (
                    place
                    and _fits(client.language, parts, path, place.name)
                    and not client.code.in_import(place.spot)
                ):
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
        if (place.spot.path, place.name.removesuffix(f".{parts[-1]}")) not in names
        or "." not in place.name
        or _is_hashed(place.name)
    ]
    return _distinct(client, sorted(places), parts[-1])


def _fits(language: Language, parts: Sequence[str], path: str, qualified: str) -> bool:
    """Whether `parts` is the end of the symbol's full name, of which the module's path is the start."""
    names = [name.lstrip(language.sigils) for name in qualified.split(".")]
    if len(parts) <= len(names):
        return names[-len(parts) :] == list(parts)
    folders = [*os.path.splitext(path)[0].replace("-", "_").split("/"), *language.path_words]
    return list(parts[-len(names) :]) == names and all(
        part.replace("-", "_") in folders for part in parts[: -len(names)]
    )


def _distinct(client: Client, places: list[Place], name: str) -> list[Place]:
    """Overloads, reassignments, and a prototype with its body are declarations of one symbol."""
    if not 1 < len(places) <= _MAX_RESOLVED or len({place.name for place in places}) == len(places):
        return places
    definitions = client.definitions_of_each([place.spot for place in places])
    kept, seen = [], set[tuple[str, Spot]]()
    for place in places:
        spots = [
            place.spot,
            *(client.code.name_in(span, name) or span.start for span in definitions.get(place.spot, ())),
        ]
        if not client.language.overloads:
            spots.append(Spot(place.spot.path, -1, -1))
        identity = {(place.name, spot) for spot in spots}
        if seen.isdisjoint(identity):
            kept.append(place)
        seen |= identity
    return kept


def resolved(client: Client, matches: Sequence[Spot], parts: Sequence[str]) -> list[Place]:
    """For what no outline lists, such as a parameter or a library's function: one use of each meaning."""
    code = [spot for spot in matches if client.code.is_served(spot.path) and not client.code.in_comment(spot)]
    code.sort(key=lambda spot: not _is_written_with(client, spot, parts))
    if len(code) > _MAX_RESOLVED:
        client.doubt(
            f"only {_MAX_RESOLVED} of {len(code)} matches were checked for other symbols of this name"
        )
    found, seen = [], set[Spot]()
    for spot, spans in client.definitions_of_each(code[:_MAX_RESOLVED]).items():
        starts = {span.start for span in spans}
        if not starts or not seen.isdisjoint(starts):
            continue
        definition = spans[0].start
        owners = [each.word for each in client.outlines.enclosing(definition)] if len(parts) > 1 else []
        if len(parts) == 1 or parts[-2] in owners or _is_written_with(client, spot, parts):
            seen |= starts
            found.append(Place(spot, client.code.line(spot), name=".".join(parts)))
    if code and not found:
        check_imports(client, code[0].path)
    return sorted(found)


def not_found(
    symbol: str,
    scope: str,
    members: Collection[str],
    paths: Iterable[str],
    caller: Caller,
    deadline: Deadline,
) -> LspError:
    """It suggests the nearest of the owner's members, or else of the words in these files."""
    parts = name_parts(symbol)
    if members:
        meant = [*parts[:-1], closest(parts[-1], members) or parts[-1]]
    else:
        files = words_by_file(paths, caller.read_refusal, deadline.within(_SUGGESTION_SECONDS))
        words = {word.decode(errors="replace") for word in {word for _, each in files for word in each}}
        meant = [part if part in words else closest(part, words) or part for part in parts]
    guess = f" Did you mean `{'.'.join(meant)}`?" if meant != parts else ""
    return LspError(
        "LSP_BAD_ARGS",
        f"No symbol `{symbol}` was found in {scope}.{guess} Use `search` with a part of the name, "
        "or give the `file` and `line` of a use.",
    )


def _is_hashed(name: str) -> bool:
    """A JavaScript class often has both `#size` and `size`."""
    return name.strip("`'\"").rpartition(".")[2].startswith("#")


def the_one(places: Sequence[Place], symbol: str, root: str) -> Target:
    places = [each for each in places if _is_hashed(each.name) == _is_hashed(symbol)] or places
    if len(places) == 1:
        return Target(places[0].spot, name_parts(symbol)[-1])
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


def unresolved(client: Client, target: Target) -> None:
    """The server made nothing of the target: a mistake if it is no name at all, else a gap in its sight."""
    if (
        target.name in client.language.keywords
        or target.name[0].isdigit()
        or client.code.in_comment(target.spot)
    ):
        raise no_symbol(client, target.spot)
    where = describe(client, target.spot).rstrip(".")
    client.doubt(f"{client.server.name} could not resolve `{target.name}` at {where}")
    check_imports(client, target.spot.path)


def original(client: Client, target: Target) -> Target:
    """What the target stands for, if it is an alias made by an import."""
    definitions = client.definitions(target.spot)
    if definitions and not any(client.code.name_in(span, target.name) for span in definitions):
        start, end = definitions[0]
        word = client.code.word_at(start)
        is_exact = word and word.span() == (start.col, end.col) and word[0] not in client.language.keywords
        if word and is_exact and not re.fullmatch(client.language.implicit, word[0]):
            return Target(start, word[0])
    return target


def explain_nothing(client: Client, target: Target, reason: str) -> None:
    """Say why an answer is empty: for this reason, or because the target is not known at all."""
    if client.definitions(target.spot):
        client.doubt(reason)
    else:
        unresolved(client, target)


def definitions(client: Client, target: Target) -> list[Span]:
    """Each narrowed to the name."""
    spans = client.definitions(target.spot)
    # From a function's body, clangd leads to its prototype.
    if client.server.splits_declarations and spans:
        prototypes = client.declarations(target.spot)
        if spans == prototypes and re.search(client.language.prototype, client.code.line(spans[0].start)):
            spans = client.definitions(spans[0].start) or spans
    if not spans:
        unresolved(client, target)
    elif all(client.code.name_in(span, target.name) and client.code.in_import(span.start) for span in spans):
        client.doubt(f"{client.server.name} could not follow the import of `{target.name}`")
        check_imports(client, spans[0].start.path)
    found = {client.code.narrowed(span, target.name) for span in spans}
    # A call leads to the overloads that fit it, and not to the body that runs.
    overloads = [span.start for span in found if client.code.is_overload(span.start)]
    for spot in with_counterparts(client, overloads, target.name):
        if not client.code.is_overload(spot):
            found.add(Span(spot, spot._replace(col=spot.col + len(target.name))))
    return sorted(found)


def is_function(client: Client, path: str, symbol: Symbol) -> bool:
    """To a server, `const run = () => …` is a variable."""
    if symbol.kind in FUNCTION_KINDS or symbol.kind in TYPE_KINDS:
        return symbol.kind in FUNCTION_KINDS
    if not (place := client.outlines.place(path, symbol)):
        return False
    value, col = re.compile(client.language.function_value), place.spot.col
    return bool(value.search(place.source, col, col + SUFFIX_REACH))
