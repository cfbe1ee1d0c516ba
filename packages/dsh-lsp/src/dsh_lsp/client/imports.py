"""Say which imports do not resolve and in which environment, as that is what makes an answer wrong."""

import re
from collections.abc import Iterable

from ..answers import Diagnostic
from .diagnostics import diagnostics
from .requests import Client

_NAMED = 5


def note_unresolved_imports(client: Client, problems: Iterable[Diagnostic]) -> None:
    """One doubt for them all."""
    pattern = re.compile(client.server.unresolved_import or "(?!)")
    modules = list(dict.fromkeys(found[1] for each in problems if (found := pattern.match(each.message))))
    if not modules:
        return
    names = ", ".join(f"`{each}`" for each in modules[:_NAMED])
    names += f" and {len(modules) - _NAMED} more" * (len(modules) > _NAMED)
    client.doubt(f"{names} could not be imported with {client.session.options.interpreter}")


def check_imports(client: Client, path: str) -> None:
    """The same for a file in which something could not be found."""
    if not client.server.unresolved_import:
        return
    doubts = dict(client.doubts)
    problems = diagnostics(client, path)
    client.doubts.clear()  # Those of the diagnostics are beside the point here.
    client.doubts |= doubts
    note_unresolved_imports(client, problems)
