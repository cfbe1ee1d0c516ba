"""Take an action's proposal to a preview, or through the refusals, the lock and the journal to the disk."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ..answers import Diagnostic, Place, Places, Renaming
from ..caller import Caller
from ..client.router import Router
from ..errors import LspError
from .journal import Journal, Record, locked
from .judge import Verdict
from .plan import Plan, files_in
from .steps import Folder, Move, Write, opposite, relocated
from .wording import NAMED, listed


@dataclass(frozen=True, slots=True)
class Proposal:
    plan: Plan
    verdict: Verdict
    left: Sequence[Place] = ()
    """What may be a use and is not changed, the likeliest first."""
    unchecked: int = 0
    warning: str = ""
    title: str = ""
    judge_written: Callable[[], Verdict] | None = None
    """For an edit that moves files, which a server can judge only once they have moved."""
    inferred: str = ""


def journal_of(caller: Caller) -> Journal:
    return Journal(caller.journal_home or caller.hermes_home)


def carry_out(router: Router, propose: Callable[[], Proposal], *, apply: bool, force: bool) -> Places:
    journal = journal_of(router.caller)
    seen = journal.state()
    proposal = propose()
    if not apply:
        return _answer(proposal, applied=False)
    with locked(proposal.plan.record.project, router.deadline):
        if journal.state() != seen:
            # Another write came between, and may have changed what this one has to do.
            journal.repair(proposal.plan.record.project)
            proposal = propose()
        record = proposal.plan.record
        if router.doubts:
            raise LspError(
                "LSP_ERROR",
                f"No file was changed, because the edit may be incomplete: {'; '.join(router.doubts)}. "
                "Ask again with `file`, or preview it and edit by hand.",
            )
        _refuse_errors(proposal, force=force)
        write(journal, record, router.caller)
        if proposal.judge_written:
            try:
                proposal = replace(proposal, verdict=proposal.judge_written())
                _refuse_errors(proposal, force=force)
            except BaseException:
                write(journal, undoing(record), router.caller)
                raise
    return _answer(proposal, applied=True)


def write(journal: Journal, record: Record, caller: Caller) -> None:
    """Under the caller's rules, with the project locked."""
    touched: list[str] = []
    removed: list[str] = []
    for step in record.steps:
        if isinstance(step, Move):
            inside = [step.path, *files_in(step.path)]
            touched += [*inside, *(relocated(path, [step]) for path in inside)]
            removed += inside
        elif not isinstance(step, Folder):
            touched.append(step.path)
            removed += [step.path] * (step.after is None)
    for path in (touched := list(dict.fromkeys(touched))):
        if refusal := caller.write_refusal(path):
            raise LspError("LSP_DENIED", f"{refusal} No file was changed.")
    with caller.writing(touched, list(dict.fromkeys(removed))):
        journal.write(record)


def undoing(record: Record) -> Record:
    title = f"undo of the {record.title}"
    return Record(record.project, record.root, title, opposite(record.steps), undoes=record.name)


def recover(router: Router, path: str) -> list[str]:
    """Wait for a write that is under way near the path, and finish or take back one that was killed."""
    journal, notes = journal_of(router.caller), []
    for project in journal.interrupted(path):
        try:
            with locked(project, router.deadline):
                notes += journal.repair(project)
        except FileNotFoundError:
            notes += journal.repair(project)
    return notes


def effects(record: Record) -> Renaming:
    writes = [step for step in record.steps if isinstance(step, Write)]
    return Renaming(
        moves=[(step.path, step.to) for step in record.steps if isinstance(step, Move)],
        created=[each.path for each in writes if each.before is None],
        deleted=[each.path for each in writes if each.after is None],
    )


def _refuse_errors(proposal: Proposal, *, force: bool) -> None:
    if (errors := proposal.verdict.errors) and not force:
        record = proposal.plan.record

        def described(error: Diagnostic) -> str:
            return f"{listed([error.span.start], record.root)}: {error.message.partition(chr(10))[0][:200]}"

        count = f"{len(errors)} new error{'s' * (len(errors) > 1)}"
        named = "; ".join(map(described, errors[:NAMED])).rstrip(".")
        sentences = (
            f"No file was changed, because the {record.title} causes {count}: {named}.",
            proposal.warning,
            "To write it anyway and mend these yourself, add `force: true`.",
        )
        raise LspError("LSP_REFUSED", " ".join(filter(None, sentences)))


def _answer(proposal: Proposal, *, applied: bool) -> Places:
    plan = proposal.plan
    renaming = replace(
        effects(plan.record),
        applied=applied,
        warning=proposal.warning,
        new_diagnostics=proposal.verdict.new,
        unjudged=proposal.verdict.unjudged,
        title=proposal.title,
        inferred=proposal.inferred,
    )
    left = list(map(plan.after, proposal.left)) if applied else proposal.left
    changed = list(map(plan.relocated, plan.changed)) if applied and plan.moves else plan.changed
    return Places(plan.record.root, changed, left, proposal.unchecked, renaming)
