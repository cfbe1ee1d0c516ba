"""The parts of a result that the `sandbox` tool and `dsh-sandbox --json` have in common."""

from collections.abc import Mapping, Sequence

from .. import output
from .._common.errors import to_json
from ..confine.preview.changes import Change, summarise

_MAX_LISTED = 100
_MAX_LISTED_CHARS = 4000


def changes(made: Sequence[Change]) -> Mapping[str, object]:
    summary = summarise(made)
    return {
        "changes": {how: _capped(paths) for how, paths in summary.items()},
        "counts": {how: len(paths) for how, paths in summary.items()},
    }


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
