"""Find where a TypeScript field meets an optional one. Two such types fit whatever each field is called."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ..answers import Spot
from ..client.diagnostics import NotChecked, diagnostics_of_each
from ..client.requests import Client
from ..client.unsaved import with_texts
from ..editing.changes import Change, apply_changes
from ..editing.judge import to_judge
from ..editing.plan import Plan
from ..errors import LspError
from ..project.syntax import Syntax
from ..project.text import Text

# It reads the same as a type and as a value, and fits next to nothing else.
_MISFIT = "{ _: null }"
_NOT_IN_SHAPE = r"#|\b(private|protected|static)\s+((abstract|accessor|async|get|override|readonly|set)\s+)*"
_CLASS_HEADER = re.compile(r"\bclass\b[^{};]*$")


def meetings(
    client: Client, plan: Plan, fields: Iterable[Spot], old: str, users: Sequence[str]
) -> list[Spot] | None:
    """The old name is put back beside each renamed field with a wrong type, and the compiler is asked.

    None if it did not check every file.
    """
    homes = [spot for spot in fields if spot.path in plan.texts and _is_in_shape(client, spot)]
    if not homes:
        return []
    texts = {**plan.texts, **dict(_with_misfits(client, plan, homes, old))}
    paths, _ = to_judge(client, texts, users)
    try:
        with with_texts(client, texts) as altered:
            problems = diagnostics_of_each(altered, paths).values()
    except LspError as error:
        # The rename itself has been judged, and does not fail for want of a warning.
        if not isinstance(error, NotChecked) and error.code != "LSP_TIMEOUT":
            raise
        return None
    if len(problems) < len(paths):
        return None
    clash = re.compile(rf"['.]{re.escape(old)}' are incompatible")
    return sorted(each.span.start for found in problems for each in found if clash.search(each.message))


def _is_in_shape(client: Client, field: Spot) -> bool:
    """Whether the compiler compares it with other types' fields, when it is given a value of its type."""
    code = client.code
    if not re.search(client.language.checked, field.path) or code.preceded_by(field, _NOT_IN_SHAPE):
        return False
    return all(each.kind != "enum" for each in client.outlines.enclosing(field))


def _with_misfits(client: Client, plan: Plan, fields: Sequence[Spot], old: str) -> Iterator[tuple[str, Text]]:
    for path in {spot.path for spot in fields}:
        text = plan.texts[path]
        syntax = Syntax(path, text, client.language)
        moved = (plan.previews[path].place_of(spot).spot for spot in fields if spot.path == path)
        changes = []
        for brace in sorted({each for spot in moved if (each := _brace_around(syntax, spot)) is not None}):
            end = ";" if _CLASS_HEADER.search(syntax.code, max(0, brace - 400), brace) else ","
            _, line, col = syntax.spot(brace)
            changes.append(Change(line, col + 1, line, col + 1, f"{old}: {_MISFIT}{end}"))
        yield path, replace(text, original=apply_changes(text.original, changes))


def _brace_around(syntax: Syntax, field: Spot) -> int | None:
    """A constructor's parameter can declare a field of its class."""
    offset = syntax.opening(syntax.offset(field))
    return syntax.opening(offset) if offset is not None and syntax.code[offset] == "(" else offset
