"""Build a preview's next layer from a list of changes. The one in use stays whole, in case of a crash."""

import os
import stat
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ...folders import remove
from .. import disk
from ..base import UNKNOWN
from ..changes import Change, ordered
from ..store import Preview
from ..tree import ROOT, Layer, State, is_folder, lineage, parent
from . import journal

_FIRST_LAYER = ("upper", "work", "git", "base.jsonl")


def build(preview: Preview, changes: Iterable[Change], sources: Mapping[str, Layer]) -> Preview:
    """A file comes from the layer in use, unless `sources` has another for it. The result is not saved."""
    record = replace(preview.record, layer=f"layer-{os.urandom(4).hex()}")
    built = Preview(preview.folder, record, preview.base)
    built.make_layer()
    upper, states, wiped = built.upper, dict(built.base.states), []
    folders = {ROOT: states[ROOT]}
    ends: set[str] = set()
    held = ordered(changes)
    twins = _unchanged_twins(preview, held, sources)
    sources = {**sources, **twins}
    for change in [*held, *(Change(path, *[layer.state(path)] * 2) for path, layer in twins.items())]:
        path, before, after = change.path, change.before, change.after
        if ends.isdisjoint(lineage(path)):
            for above in reversed([each for each in lineage(parent(path)) if each not in folders]):
                known = (preview.host.state(above), preview.base.states.get(above))
                states[above] = folders[above] = next(filter(is_folder, known), State("folder", 0o755))
                upper.make_folder(above, 0o700)
            if not is_folder(after):
                upper.link(path, sources.get(path, preview.upper)) if after else upper.mark_deleted(path)
                ends.add(path)
                wiped += [path] * is_folder(before)
            elif path != ROOT:
                upper.make_folder(path, 0o700)
                upper.set_opaque(path, before not in (None, UNKNOWN) and not is_folder(before))
            folders |= {path: after} if is_folder(after) else {}
        if before or states.get(parent(path)):
            states[path] = before
    disk.sync_all(
        [built.layer, *(Path(upper.root, path) for path in folders if path != ROOT), Path(upper.root)]
    )
    for path, state in reversed(folders.items()):
        if state:
            upper.chmod(path, state.mode)
    built.base.update(states=states, wiped=wiped, repositories=preview.base.repositories)
    built.base.save()
    return built


def hard_links(layer: Layer) -> list[list[str]]:
    """The names of each file that has several in this layer."""
    names = defaultdict(list)
    for path, status in layer.below(ROOT):
        if stat.S_ISREG(status.st_mode) and status.st_nlink > 1:
            names[status.st_ino].append(path)
    return [paths for paths in names.values() if len(paths) > 1]


def _unchanged_twins(preview: Preview, held: list[Change], sources: Mapping[str, Layer]) -> dict[str, Layer]:
    """Files that are no change themselves, but to which a held hard link must lead when it is applied."""
    origins = {change.path: sources.get(change.path, preview.upper) for change in held}
    return {
        path: layer
        for layer in {each.root: each for each in origins.values()}.values()
        for paths in hard_links(layer)
        if any(origins[each].root == layer.root for each in paths if each in origins)
        for path in paths
        if path not in origins and preview.host.state(path) == layer.state(path)
    }


def switch(preview: Preview, built: Preview) -> None:
    """The one step that makes the new layer, and the record that goes with it, the preview's."""
    built.save()
    preview.record, preview.base = built.record, built.base
    sweep(preview)


def sweep(preview: Preview) -> None:
    """Remove the layers, journals and copies that the record no longer leads to."""
    record = preview.record
    needed = {record.layer, "record.json", "log.jsonl"}
    for name in filter(None, [*record.history, record.pending]):
        entry = journal.load(preview, name)
        needed |= {name, entry.layer, entry.copies}
    for path in preview.folder.iterdir():
        if path.name not in needed and not ("." in needed and path.name in _FIRST_LAYER):
            if path.is_symlink() or not path.is_dir():  # In format 1, `lower` leads to the workspace.
                path.unlink()
            else:
                _unlock_folders(Layer(str(path)))
                remove(path)


def _unlock_folders(old: Layer) -> None:
    """Or `remove` would change the modes of the files too, and the next layer has links to them."""
    with suppress(OSError):
        old.chmod(ROOT, stat.S_IRWXU)
        for path, status in old.below(ROOT):
            if stat.S_ISDIR(status.st_mode) and ~status.st_mode & stat.S_IRWXU:
                old.chmod(path, stat.S_IRWXU)
