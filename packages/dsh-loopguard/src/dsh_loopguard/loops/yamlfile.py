"""Read YAML with its scalars kept as they were typed, and refuse what is built to exhaust the reader."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar

from ruamel.yaml import YAML, events
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import YAMLError
from ruamel.yaml.resolver import VersionedResolver

from ..errors import LoopguardError
from .definitions import Plain

MAX_BYTES = 8 * 2**20
MAX_DEPTH = 64
MAX_VALUES = 1_000_000
MAX_TEXT = 16 * 2**20
"""These two hold with every alias expanded."""

_FIXES = {
    "```": "Remove the Markdown fence.",
    "\t": "Indent with spaces, not tabs.",
    "\N{NO-BREAK SPACE}": "Replace the no-break space, on this line or the one before, with an ordinary one.",
}
_USUAL_FIX = "Check the indentation, and put quotes around a value that holds `: ` or starts with a symbol."


class _Yaml12(VersionedResolver):
    processing_version = (1, 2)  # The library works this out anew for each scalar, which is slow.


class _AsTyped(SafeConstructor):
    """Numbers, flags and dates stay text: the check `true` is a command."""

    yaml_constructors: ClassVar[dict[str | None, Any]] = {  # type: ignore[misc]
        None: lambda self, node: Plain(self.construct_scalar(node)),
        **{
            tag: construct
            for tag, construct in SafeConstructor.yaml_constructors.items()
            if str(tag).endswith((":null", ":str", ":seq", ":map"))
        },
    }

    def flatten_mapping(self, node: Any) -> None:
        # The library lets a key be repeated beside `<<`.
        seen = set()
        for key, _ in () if getattr(node, "merge", None) else node.value:
            if key.id != "scalar" or key.tag.endswith(":null"):
                raise _at(key, "a key must be text. Put quotes around it.")
            if key.value in seen:
                raise _at(key, f"duplicate id or key {key.value!r}. Rename or remove one.")
            seen.add(key.value)
        super().flatten_mapping(node)


def read_yaml(path: Path) -> object:
    """The file's one document as dicts, lists, None and text."""
    try:
        with path.open("rb") as file:
            return parse_yaml(file.read(MAX_BYTES + 1), path)
    except OSError as error:
        raise LoopguardError("LOOPGUARD_BAD_FILE", f"Cannot read {path}: {error.strerror}.") from None


def parse_yaml(data: bytes, source: object) -> object:
    try:
        if len(data) > MAX_BYTES:
            raise ValueError(f"the file is larger than {MAX_BYTES // 2**20} MiB. Split it.")
        _check_size(YAML(typ="safe").parse(data))
        yaml = YAML(typ="safe")
        yaml.Constructor, yaml.Resolver = _AsTyped, _Yaml12
        documents = [document for document in yaml.load_all(data) if document is not None]
        if len(documents) > 1:
            raise ValueError(
                "the file holds several YAML documents. Keep one, and remove the `---` between them."
            )
    # Without its C part, the library asserts on an unknown `%YAML` version, and overflows on `\UFFFFFFFF`.
    except (ValueError, YAMLError, AssertionError, OverflowError) as error:
        problem = _explained(error, data) if isinstance(error, YAMLError) else error
        raise LoopguardError("LOOPGUARD_BAD_FILE", f"{source}: {problem}") from None
    return documents[0] if documents else None


def _check_size(stream: Iterable[Any]) -> None:
    """Before loading, since the loader recurses and can't be stopped."""
    values = text = 0
    unfinished: list[tuple[str | None, int, int]] = []
    sizes: dict[str | None, tuple[int, int]] = {}
    for event in stream:
        if str(getattr(event, "tag", "")).startswith("!"):
            # YAML would drop it, and so turn the check `! grep …` into its opposite.
            raise _at(
                event, "YAML takes a leading `!` for a tag, and drops it. Put the whole value in quotes."
            )
        if isinstance(event, events.ScalarEvent):
            values, text = values + 1, text + len(event.value)
            sizes[event.anchor] = 1, len(event.value)
        elif isinstance(event, events.CollectionStartEvent):
            unfinished.append((event.anchor, values, text))
            sizes.pop(event.anchor, None)
            values += 1
        elif isinstance(event, events.CollectionEndEvent):
            anchor, values_before, text_before = unfinished.pop()
            sizes[anchor] = values - values_before, text - text_before
        elif isinstance(event, events.AliasEvent):
            if event.anchor not in sizes:
                raise _at(event, f"the alias *{event.anchor} names no finished anchor. Put a glob in quotes.")
            values, text = values + sizes[event.anchor][0], text + sizes[event.anchor][1]
        if text > MAX_TEXT:
            raise _at(event, f"more than {MAX_TEXT // 2**20} MiB of text with aliases expanded. Use fewer.")
        if len(unfinished) > MAX_DEPTH:
            raise _at(event, f"nested more than {MAX_DEPTH} levels deep. Flatten it.")
        if values > MAX_VALUES:
            raise _at(event, f"more than {MAX_VALUES:,} values with aliases expanded. Use fewer.")


def _at(place: Any, problem: str) -> ValueError:
    return ValueError(f"line {place.start_mark.line + 1}: {problem}")


def _explained(error: Any, data: bytes) -> str:
    if not (mark := getattr(error, "problem_mark", None)):
        line = data.count(b"\n", 0, getattr(error, "position", 0)) + 1
        return f"line {line} is not UTF-8, or holds a control character. Save the file as UTF-8 text."
    nearby = b"\n".join(data.splitlines()[max(0, mark.line - 1) : mark.line + 1])
    fix = next((fix for sign, fix in _FIXES.items() if sign.encode() in nearby), _USUAL_FIX)
    if "alias" in str(error.context):
        fix = "Put a glob in quotes."
    return f"line {mark.line + 1}: not valid YAML ({error.problem}). {fix}"
