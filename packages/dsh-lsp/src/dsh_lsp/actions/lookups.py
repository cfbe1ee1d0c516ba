"""The actions that change nothing and need no more than a few requests."""

import re
from collections.abc import Sequence

from ..analysis.targets import MAX_OUTLINES, Target, may_declare, name_parts, original, unresolved
from ..analysis.uses import find_uses
from ..answers import Hover, Outline, Place, Places
from ..client import replies as translate
from ..client.replies import VALUE_KINDS
from ..client.requests import View
from ..project.search import Spot
from .query import Query


def definitions(view: View, target: Target, query: Query) -> Places:
    spans = view.locate("definition", target.spot)
    # From a function's body, clangd leads to its prototype.
    if view.session.server.splits_declarations and spans:
        prototypes = view.locate("declaration", target.spot)
        if spans == prototypes and view.line(spans[0].start).rstrip().endswith(";"):
            spans = view.locate("definition", spans[0].start) or spans
    if not spans:
        unresolved(view, target)
    elif all(view.name_in(span, target.name) and view.in_import(span.start) for span in spans):
        view.doubt(f"{view.session.server.name} could not follow the import of `{target.name}`")
    named = sorted({view.narrowed(span, target.name) for span in spans})
    return Places(view.root, [Place(start, view.line(start), end) for start, end in named])


def type_definitions(view: View, target: Target, query: Query) -> Places:
    spans = view.locate("typeDefinition", target.spot)
    if not spans:
        _explain_nothing(view, target, "no declared type is known for it; try `hover`")
    return Places(view.root, [Place(start, view.line(start), end) for start, end in sorted(spans)])


def hover(view: View, target: Target, query: Query) -> Hover:
    text = translate.hover_text(view.ask("textDocument/hover", view.position(target.spot)))
    if not text:
        _explain_nothing(view, target, "the server has nothing to show for it; try `definitions`")
    return Hover(text)


def _explain_nothing(view: View, target: Target, reason: str) -> None:
    if view.locate("definition", target.spot):
        view.doubt(reason)
    else:
        unresolved(view, target)


def references(view: View, target: Target, query: Query) -> Places:
    uses = find_uses(view, original(view, target))
    spots = uses.confirmed | uses.declarations if query.include_declaration else uses.confirmed
    return Places(view.root, list(map(view.place, sorted(spots))), uses.doubtful(view), len(uses.unchecked))


def symbols(view: View, path: str) -> Outline:
    wanted = [each for each in view.outline(path) if not (each.is_local and each.kind in VALUE_KINDS)]
    return Outline(sorted(filter(None, (view.symbol_place(path, each) for each in wanted))))


def search(view: View, matches: Sequence[Spot], symbol: str) -> list[Place]:
    """The symbols whose names hold the text, in any case.

    Outlines are used because `workspace/symbol` is fuzzy, absent or silently capped, depending on the server.
    """
    *owners, part = (each.lower() for each in name_parts(symbol))
    paths: dict[str, None] = {}
    for spot in matches:
        if spot.path not in paths:
            line = view.line(spot)
            start = spot.col - len(re.split(r"\W", line[max(0, spot.col - 200) : spot.col])[-1])
            word = re.compile(r"\w*").match(line, start)
            if word and may_declare(view.language, line, start, word[0]):
                paths[spot.path] = None
    most = len(paths) if view.session.reads_closed_files else MAX_OUTLINES
    found = []
    spare_time = view.deadline.share(0.7)
    for count, path in enumerate(paths):
        if count >= most or spare_time.passed():
            view.doubt(
                f"only {count} of the {len(paths)} files that may declare it were read; give more of the name"
            )
            break
        for each in view.outline(path):
            is_wanted = part in each.word.lower() and each.kind != "impl" and not each.is_local
            if is_wanted and all(owner in f"{path}/{each.qualified}".lower() for owner in owners):
                place = view.symbol_place(path, each)
                if place and not (each.kind in VALUE_KINDS and view.in_import(place.spot)):
                    found.append(place._replace(end=None))
        view.forget_outline(path)
    return found
