"""The parts of a result that the `sandbox` tool and `dsh-sandbox --json` have in common.

The code of previews is imported on first use, since a plain `dsh-sandbox run` needs none of it.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from .. import output
from .._common.errors import to_json

if TYPE_CHECKING:
    from ..confine.preview.apply.decisions import Done
    from ..confine.preview.review import Review

_MAX_LISTED = 100
_MAX_LISTED_CHARS = 4000


def reviewed(seen: "Review", *, capped: bool = True) -> dict[str, object]:
    """The lists leave out the folded trees, and the counts include them."""
    from ..confine.preview.changes import summarise

    listed = summarise(seen.shown, made := seen.changes)
    return {
        "changes": {how: _capped(paths) if capped else paths for how, paths in listed.items()},
        "counts": {how: len(paths) for how, paths in summarise(made).items()},
        **beside_the_files(seen),
    }


def beside_the_files(seen: "Review") -> dict[str, object]:
    from ..confine.preview.review import summary

    lines = {"folded": [*summary.folded(seen)], "commits": [*summary.commits(seen)]}
    return {key: _capped(its) for key, its in lines.items() if its}


def done(outcome: "Done") -> dict[str, object]:
    notes = {"hint": " ".join(outcome.notes)} if outcome.notes else {}
    return {**warning(outcome.protected), **notes, **reviewed(outcome.review)}


def review_it(path: str) -> str:
    return f"the command changed or made {path}, which the host may later execute or obey. Review it."


def warning(protected: Sequence[str]) -> Mapping[str, object]:
    if not protected:
        return {}
    text = (
        f"The host may later execute or obey these changed files ({len(protected)}). Review them; tell the"
        " user."
    )
    return {"new_protected": _capped(protected), "warning": text}


def hidden(credentials: Sequence[str]) -> Mapping[str, object]:
    return {"hidden": _capped(credentials)} if credentials else {}


def _capped(paths: Sequence[str]) -> list[str]:
    most = min(len(paths), _MAX_LISTED)
    return list(paths[: output.largest_fit(most, lambda n: len(to_json(paths[:n])) <= _MAX_LISTED_CHARS)])
