"""Take each confined node's handoff from that node alone.

Subagents share one sandbox, where a folder that one could write all could. So the handoffs are read-only
there, and this writes them from outside, for the tool calls of the agent whose own they are.
"""

import json
import re
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from secrets import token_hex

from ..errors import LoopguardError
from ..host import sandbox
from ..host.results import parse_object
from ..storage import write_atomically
from .graph.briefs import HOW_TO_HAND_OFF
from .graph.offers import Offers
from .graph.progress import MAX_OUTPUT_BYTES, read_handoff
from .handoff_paths import folders_named, redirect
from .workplace import Confined

Arguments = Mapping[str, object]

_MOST_SUBAGENTS = 4096
_NAMING_ARGUMENTS = {
    "write_file": ("path",),
    "patch": ("path", "patch"),
    "terminal": ("command",),
    "execute_code": ("code",),
}
_FILE_IN_A_PATCH = re.compile(r"^\*\*\*.*", re.MULTILINE)
_NOT_YOURS = (
    "{path} is not your handoff, or is not open now. Write only the file that your own brief names. "
    "`graph advance` opens the handoffs of the nodes that are ready."
)


class Handoffs:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._parents: dict[str, str] = {}
        """Of the subagents that have yet to ask their model."""
        self._nodes: OrderedDict[str, dict[Path, str]] = OrderedDict()
        """For each subagent, its node in each graph that it works for, by the graph's inbox."""

    def note_subagent(self, task: str, parent: str) -> None:
        with self._lock:
            self._parents[task], self._nodes[task] = parent, {}
            if len(self._nodes) > _MOST_SUBAGENTS:
                self._parents.pop(self._nodes.popitem(last=False)[0], None)

    def note_request(self, task: str, request: object) -> None:
        """Only the first holds nothing but the brief. A node can't make its own subagent another node."""
        with self._lock:
            if (parent := self._parents.pop(task, None)) is not None:
                briefed = next((each for text in _texts(request) for each in folders_named(text)), None)
                own = {briefed.parent: briefed.name} if briefed else {}
                self._nodes[task] = own | self._nodes.get(parent, {})

    def inboxes_of(self, task: str) -> list[str]:
        """Of the graphs in which this subagent is a node."""
        return list(map(str, self._nodes.get(task, ())))

    def answer(
        self, tool: str, args: Arguments, run: Callable[[Arguments], object], session: str, task: str
    ) -> object:
        """The result of a tool call. `run` gives a call to the tool itself."""
        texts = [text for key in _NAMING_ARGUMENTS.get(tool, ()) if isinstance(text := args.get(key), str)]
        if not (folders := [each for text in texts for each in folders_named(text)]):
            return _with_advice(run(args)) if texts and self._nodes.get(task) else run(args)
        if tool == "terminal" and args.get("background"):
            return _advised(run(args))
        place = Confined("/", entry=partial(sandbox.entry, session))
        try:
            handoff = next(filter(None, (self._own_handoff(each, task, place) for each in folders)), None)
            if tool == "write_file":
                return _write(handoff, texts[0], args.get("content"))
        except (LoopguardError, OSError) as error:
            return _as_error(error)
        return _through_a_draft(handoff, tool, args, run, place) if handoff else _with_advice(run(args))

    def _own_handoff(self, folder: Path, task: str, place: Confined) -> Path | None:
        inbox, node = folder.parent, folder.name
        offers = Offers.read(inbox)
        own = offers.node_of_own_card() or self._nodes.get(task, {}).get(inbox)
        is_own = node == own if own else node in offers.for_parent
        # Any agent can write a brief, but only a conversation that has advanced the graph sees its inbox.
        return folder / offers.files[node] if is_own and node in offers.files and place.shows(inbox) else None


def _write(handoff: Path | None, path: str, content: object) -> str:
    if not handoff or Path(redirect(path, handoff.parent, handoff.parent)) != handoff:
        raise LoopguardError("LOOPGUARD_DENIED", _NOT_YOURS.format(path=path[:500]))
    if not isinstance(content, str):
        raise LoopguardError("LOOPGUARD_BAD_ARGS", "`content` must be text.")
    write_atomically(handoff, content)
    return json.dumps({"bytes_written": handoff.stat().st_size})


def _through_a_draft(
    handoff: Path, tool: str, args: Arguments, run: Callable[[Arguments], object], place: Confined
) -> object:
    """Run the call on a copy in the sandbox's /tmp, and keep what it made of that."""
    draft = Path(f"/tmp/dsh-draft-{token_hex(8)}", handoff.name)
    to_draft = partial(redirect, folder=handoff.parent, target=draft.parent)
    redirected = {
        # The other lines of a patch are some file's content.
        key: _FILE_IN_A_PATCH.sub(lambda line: to_draft(line[0]), text) if key == "patch" else to_draft(text)
        for key in _NAMING_ARGUMENTS[tool]
        if isinstance(text := args.get(key), str)
    }
    try:
        handoff.parent.mkdir(parents=True, exist_ok=True)
        place.lend(draft, before := read_handoff(handoff))
    except (LoopguardError, OSError) as error:
        return _as_error(error)
    result = run({**args, **redirected})
    try:
        if (after := place.take_back(draft, handoff.parent, MAX_OUTPUT_BYTES + 1)) != before:
            if after is None:
                handoff.unlink(missing_ok=True)
            else:
                write_atomically(handoff, after.replace(bytes(draft.parent), bytes(handoff.parent)))
    except (LoopguardError, OSError) as error:
        return _as_error(error, "The call ran, but the handoff is as it was before. ")
    as_json = json.dumps(str(handoff.parent), ensure_ascii=False)[1:-1]
    return result.replace(str(draft.parent), as_json) if isinstance(result, str) else result


def _with_advice(result: object) -> object:
    """The sandbox's own advice is to ask the user for the folder, which would not help."""
    return _advised(result) if "Read-only file system" in str(result) else result


def _advised(result: object) -> object:
    if not (fields := parse_object(str(result))):
        return result
    advice = f"If this was meant for your handoff, no grant opens that. {HOW_TO_HAND_OFF}"
    return json.dumps(fields | {"handoff": advice}, ensure_ascii=False)


def _as_error(error: Exception, lead: str = "") -> str:
    code = error.code if isinstance(error, LoopguardError) else "LOOPGUARD_BAD_STATE"
    return json.dumps({"error": f"{lead}{error}", "code": code}, ensure_ascii=False)


def _texts(value: object) -> Iterator[str]:
    """Each of Hermes' wire formats keeps the system prompt somewhere else."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(each)
