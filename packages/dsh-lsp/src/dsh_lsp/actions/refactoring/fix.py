"""List the server's quick fixes for a file or a line, and preview or apply one."""

import re

from ...analysis.address import in_file
from ...answers import Fixes, Places
from ...client.fixes import Fix, edit_of, fixes
from ...client.requests import Client
from ...client.router import Router
from ...editing.draft import draft_edit
from ...editing.judge import NOT_YET, judge, judge_later, users_of
from ...editing.pipeline import Proposal, carry_out
from ...editing.plan import make_plan
from ...errors import LspError
from ..query import Query

_ADDS_IMPORT = re.compile(r"(?i)(add |update )?(all missing )?(import|#?include)")


def run(query: Query, router: Router) -> Fixes | Places:
    if not query.choice and not query.apply:
        offered = in_file(router, query.file, lambda client, path: _offered(client, path, query.line))
        return Fixes([(fix.action.title, fix.problem) for fix in offered])

    def propose(client: Client, path: str) -> Proposal:
        fix = _chosen(_offered(client, path, query.line), query.choice)
        title = fix.action.title
        draft = draft_edit(client, edit_of(client, fix))
        plan = make_plan(client, draft, f"fix “{title}”")
        if not plan.record.steps:
            raise LspError(
                "LSP_ERROR", f"The fix “{title}” is no edit, but a command, and those are never run."
            )
        users = [path, *users_of(client, plan.texts)]
        if draft.operations:
            return Proposal(
                plan, NOT_YET, title=title, judge_written=judge_later(router, client, plan, users)
            )
        return Proposal(plan, judge(client, plan.texts, users), title=title)

    return carry_out(
        router, lambda: in_file(router, query.file, propose), apply=query.apply, force=query.force
    )


def _offered(client: Client, path: str, line: int | None) -> list[Fix]:
    """Missing imports first, and each of those once, however many lines need it."""
    if line and line > len(client.sources.text(path).lines):
        raise LspError("LSP_BAD_ARGS", f"`line` is {line}, which is past the end of {client.shown(path)}.")
    imports: dict[object, Fix] = {}
    others: dict[object, Fix] = {}
    for fix in fixes(client, path, line and line - 1):
        if _ADDS_IMPORT.match(fix.action.title):
            imports.setdefault((fix.action.title, fix.problem.message.partition("\n")[0]), fix)
        else:
            others.setdefault((fix.action.title, fix.problem.span.start), fix)
    return [*imports.values(), *others.values()]


def _chosen(offered: list[Fix], choice: int | None) -> Fix:
    if not offered:
        raise LspError("LSP_BAD_ARGS", "The server offers no fix here. Use `diagnostics`, and edit by hand.")
    if (choice or len(offered)) == 1 or (choice and choice <= len(offered)):
        return offered[(choice or 1) - 1]
    titles = "; ".join(f"{number}. {fix.action.title:.100}" for number, fix in enumerate(offered[:20], 1))
    raise LspError("LSP_BAD_ARGS", f"Give `choice`, from 1 to {len(offered)}: {titles}.")
