"""Let write_file replace a file that the model has read.

Hermes refuses to overwrite a file of the host's until it has been read whole, but counts only the reads of
its local back end.
"""

import json
from collections.abc import Mapping
from contextlib import suppress

from . import needs

_MASK = "«redacted"


def note(args: Mapping[str, object], result: object, task_id: str) -> None:
    """Call it with the result of a read_file that ran in the sandbox."""
    if _tells_all(args, result):
        count_as_read(args, task_id)


def count_as_read(args: Mapping[str, object], task_id: str) -> None:
    know, record = needs.KNOWS_WHOLE_FILE.find(), needs.RECORD_READ.find()
    if know and record:
        task = task_id or "default"
        path = str(needs.RESOLVE_PATH(str(args.get("path")), task))
        know(path, task)
        record(task, path, partial=False)


def _tells_all(args: Mapping[str, object], result: object) -> bool:
    with suppress(ValueError, TypeError):
        read = json.loads(str(result))
        if error := read.get("error"):  # The host may still have a file whose deletion is held.
            return str(error).startswith("File not found")
        is_cut = read.get("truncated") or read.get("truncated_lines") or int(str(args.get("offset") or 1)) > 1
        return "content" in read and not is_cut and _MASK not in read["content"]
    return False
