"""Fit lines of a remote file or log into one result."""

from collections.abc import Callable

from ... import output
from ..._common.errors import to_json
from ..calls import Result


def fullest(
    lines: int,
    whole: Callable[[int], Result],
    cut: Callable[[int], Result],
    *,
    key: str,
    room: int,
    max_json: int,
) -> Result:
    """The page of as many `whole` lines as fit, or else of one line that is `cut` to a length.

    Its text is under `key`, and has at most `room` characters.
    """

    def fits(page: Result) -> bool:
        return len(str(page[key])) <= room and len(to_json(page)) <= max_json

    count = output.largest_fit(lines, lambda count: fits(whole(count)))
    if count or not lines:
        return whole(count)
    return cut(output.largest_fit(room, lambda length: fits(cut(length))))
