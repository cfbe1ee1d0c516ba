"""Move a graph forward: accept or reject its handoffs, run its reducers, and say what is ready."""

import hashlib
import json
import os
import shutil
import stat
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, astuple, dataclass, field
from pathlib import Path

from ...errors import LoopguardError
from ...storage import locked, read_state, write_atomically, write_state
from ..checks import Shell, failure_of, failures_of
from . import placeholders
from .definition import Graph, Node
from .layout import Layout
from .offers import Offers
from .schema import schema_problems

MAX_OUTPUT_BYTES = 64 * 2**20
_RESET = "`graph reset` starts the graph afresh."


@dataclass(slots=True)
class Ledger:
    """What is stored about a graph. Each mapping is by node id."""

    run: int = 1
    finished: dict[str, tuple[str, str]] = field(default_factory=dict)
    """Digests of the node's definition and of its accepted output."""
    released: dict[str, int] = field(default_factory=dict)
    """Nodes whose inputs are accepted, with the write time of an output that does not count, or 0."""
    reasons: dict[str, list[str]] = field(default_factory=dict)
    """Why a handoff was rejected, or why a finished node's checks failed when they last ran."""

    def standing(self, node: Node) -> str:
        if node.id in self.reasons:
            return "rejected"
        if node.id in self.finished:
            return "finished"
        return "ready" if all(name in self.finished for name in node.depends_on) else "waiting"


@dataclass(frozen=True, slots=True)
class Progress:
    finished: Sequence[str]
    ready: Sequence[Node]
    """For agents to do, or to do again."""
    rejected: Mapping[str, Sequence[str]]
    restored: Sequence[str]
    """Finished nodes whose output had been changed."""
    done: bool


def read_ledger(layout: Layout) -> Ledger:
    ledger = read_state(layout.beside(".json"), Ledger, _RESET) or Ledger()
    for node in layout.graph.in_order():
        if node.id in ledger.finished and ledger.finished[node.id][0] != _definition_digest(node):
            raise LoopguardError(
                "LOOPGUARD_BAD_STATE",
                f"The node {node.id} of {layout.graph.name} finished under another definition. {_RESET}",
            )
    return ledger


@contextmanager
def ledger_of(layout: Layout) -> Iterator[Ledger]:
    with locked(layout.beside(".json")):
        yield read_ledger(layout)


def reset(layout: Layout) -> Path | None:
    """Start again. Returns where the old outputs were moved, if there were any."""
    path = layout.beside(".json")
    with locked(path):
        try:
            run = (read_state(path, Ledger, _RESET) or Ledger()).run
        except LoopguardError:
            run = 1
        while (archive := layout.folder.with_name(f"{layout.folder.name}@{run}")).exists():
            run += 1
        for node in layout.graph.in_order():
            _take_in(layout, node)
        # The ledger goes first: after a crash here, old outputs are checked again, not restored.
        write_state(path, asdict(Ledger(run + 1)))
        shutil.rmtree(layout.beside(".accepted"), ignore_errors=True)
        if not layout.folder.exists():
            return None
        if not layout.sandbox:
            return layout.folder.rename(archive)
        archive.mkdir()  # A sandbox would go on showing the folder under its new name.
        for each in list(layout.folder.iterdir()):
            each.rename(archive / each.name)
        return archive


def make_folders(layout: Layout) -> None:
    inside = layout.folder.resolve()
    for folder in {Path(layout.output(node)).parent for node in layout.graph.in_order()}:
        if not folder.resolve().is_relative_to(inside):
            raise LoopguardError(
                "LOOPGUARD_BAD_STATE", f"{folder} leads outside the graph's state folder. Remove the link."
            )
        folder.mkdir(parents=True, exist_ok=True)
    for node in layout.graph.in_order():
        if any("DSH_INPUTS_FILE" in command for command in node.checks):  # A worker may try its checks.
            _list_inputs(layout, node)


def open_to_workers(layout: Layout) -> None:
    if layout.sandbox:
        with ledger_of(layout) as ledger:
            _offer(layout, ledger)


def _offer(layout: Layout, ledger: Ledger, worker: str | None = None) -> None:
    if not (layout.sandbox and layout.inbox):
        return
    nodes = [node for node in layout.graph.in_order() if node.id not in ledger.finished and not node.command]
    ready = [node for node in nodes if all(name in ledger.finished for name in node.depends_on)]
    Offers(
        {node.id: os.path.basename(node.output) for node in ready},
        [node.id for node in ready if node.is_left_to_parent or node.id == worker],
        Offers.read(layout.inbox).cards,
    ).write(layout.inbox)
    layout.open(worker)


def _list_inputs(layout: Layout, node: Node) -> None:
    write_atomically(layout.input_list(node), "".join(f"{path}\n" for path in layout.inputs(node)))


def _take_in(layout: Layout, node: Node) -> None:
    """Move a handoff from the inbox to its place, and leave no empty folder behind."""
    handoff, output = Path(layout.handoff(node)), Path(layout.output(node))
    if layout.sandbox:
        _copy_in(handoff, output)
    elif layout.inbox and handoff.is_file() and not handoff.is_symlink():
        output.parent.mkdir(parents=True, exist_ok=True)
        output.unlink(missing_ok=True)
        shutil.move(handoff, output)
        with suppress(OSError):
            for folder in Path(node.output).parents:
                (layout.inbox / folder).rmdir()


def read_handoff(handoff: Path) -> bytes | None:
    """None unless it is an ordinary file. A reducer may have put a link or a pipe in its place."""
    try:
        descriptor = os.open(handoff, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError:
        return None
    try:
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            return None
        return os.read(descriptor, min(os.fstat(descriptor).st_size, MAX_OUTPUT_BYTES + 1))
    finally:
        os.close(descriptor)


def _clear(handoff: Path) -> None:
    """A reducer would write through a link that its last run left, or wait on a pipe."""
    if handoff.is_dir() and not handoff.is_symlink():
        shutil.rmtree(handoff, ignore_errors=True)
    else:
        handoff.unlink(missing_ok=True)


def _copy_in(handoff: Path, output: Path) -> None:
    if (data := read_handoff(handoff)) is None:
        return
    output.parent.mkdir(parents=True, exist_ok=True)
    output.unlink(missing_ok=True)
    output.write_bytes(data)
    handoff.unlink(missing_ok=True)


def advance(layout: Layout, shell: Shell, only: str | None = None) -> Progress:
    """With `only`, just that node and those it depends on are judged: other workers may be mid-write."""
    with ledger_of(layout) as ledger:
        make_folders(layout)
        # With `only`, the node's own worker is there to mend its file.
        return _Advance(layout, ledger, shell, only).through(
            _with_ancestors(layout.graph, only), fresh_workers=not only
        )


def _with_ancestors(graph: Graph, only: str | None) -> set[str]:
    if only is None:
        return set(graph.nodes)
    if only not in graph.nodes:
        raise LoopguardError(
            "LOOPGUARD_BAD_ARGS", f"{graph.name} has no node {only!r}. `graph plan` lists them."
        )
    wanted = {only}
    for node in reversed(list(graph.in_order())):
        if node.id in wanted:
            wanted.update(node.depends_on)
    return wanted


@dataclass(slots=True)
class _Advance:
    layout: Layout
    ledger: Ledger
    shell: Shell
    worker: str | None
    restored: list[str] = field(default_factory=list)
    just_checked: set[str] = field(default_factory=set)
    """The nodes accepted in this step, with no reducer run since."""

    def through(self, judged: set[str], *, fresh_workers: bool) -> Progress:
        graph, ledger = self.layout.graph, self.ledger
        for name in judged - ledger.finished.keys():
            _take_in(self.layout, graph.nodes[name])
            if name in ledger.reasons:
                self._bring_back(graph.nodes[name])
        self._restore([node for node in graph.in_order() if node.id in ledger.finished])
        waiting = []
        for node in graph.in_order():
            if node.id in ledger.finished or not all(name in ledger.finished for name in node.depends_on):
                continue
            self._release(node)
            if node.id in judged:
                self._judge(node)
                waiting += [] if node.id in ledger.finished else [node]
        rejected = {node.id: ledger.reasons[node.id] for node in waiting if node.id in ledger.reasons}
        if all_finished := graph.nodes.keys() <= ledger.finished.keys():
            rejected = ledger.reasons = self._failing_now()
        ready = [node for node in waiting if not node.command]
        for node in ready if fresh_workers else ():
            if node.id in rejected and (kept := self._set_aside(node)):
                rejected[node.id] = [*rejected[node.id], f"The rejected file was moved to {kept}."]
        self._save()
        _offer(self.layout, ledger, self.worker)
        return Progress(
            finished=[node.id for node in graph.in_order() if node.id in ledger.finished],
            ready=ready,
            rejected=rejected,
            restored=self.restored,
            done=all_finished and not rejected,
        )

    def _failing_now(self) -> dict[str, list[str]]:
        """The nodes whose checks no longer pass, as when a later worker broke them. Their outputs stay."""
        nodes = [
            node for node in self.layout.graph.in_order() if node.checks and node.id not in self.just_checked
        ]
        if nodes:
            self.layout.open(self.worker)
        for node in nodes:
            _list_inputs(self.layout, node)
        failures = {node.id: failures_of(self.layout.checks(node), self.shell) for node in nodes}
        return {name: found for name, found in failures.items() if found}

    def _set_aside(self, node: Node) -> Path | None:
        """Hermes lets no agent write over a file that it has not read, and the next worker has read none."""
        path = Path(self.layout.output(node))
        if path.is_symlink() or not path.is_file():
            return None
        is_void = self._write_time(node) == self.ledger.released[node.id]
        kept = self._rejected(f"{node.id}@void" if is_void else node.id)
        kept.parent.mkdir(parents=True, exist_ok=True)
        if is_void:
            self._rejected(node.id).unlink(missing_ok=True)
        return path.replace(kept)

    def _bring_back(self, node: Node) -> None:
        """Until a new output comes, the rejected one is judged again: the fault may have been the check's."""
        if not self._write_time(node) and self._rejected(node.id).is_file():
            self._rejected(node.id).replace(self.layout.output(node))

    def _rejected(self, name: str) -> Path:
        return self.layout.beside(".rejected") / str(self.ledger.run) / name

    def _release(self, node: Node) -> None:
        if node.id not in self.ledger.released:
            self.ledger.released[node.id] = 0
            if node.depends_on:
                self._void(node, "It was written before its inputs were accepted. Write it again from them.")

    def _void(self, node: Node, reason: str) -> None:
        """The node's present output, if it has one, will not count."""
        if written := self._write_time(node):
            self.ledger.released[node.id], self.ledger.reasons[node.id] = written, [reason]

    def _judge(self, node: Node) -> None:
        path = Path(self.layout.output(node))
        if not node.command and self._write_time(node) in (0, self.ledger.released[node.id]):
            return
        if node.checks or node.command:
            _list_inputs(self.layout, node)
            self.layout.open(self.worker, node)
        if node.command:
            self.just_checked.clear()
            path.unlink(missing_ok=True)
            if self.layout.sandbox:
                _clear(Path(self.layout.handoff(node)))
            failure = failure_of(self.layout.reducer(node), self.shell)
            placeholders.collect(str(path))
            _take_in(self.layout, node)
            reasons = [failure] if failure else self._problems(node, path)
        else:
            reasons = self._problems(node, path)
        if node.checks or node.command:
            changed = self._restore([self.layout.graph.nodes[name] for name in node.depends_on])
            reasons += [f"Its commands changed the input {name}, which is read-only." for name in changed]
        if reasons:
            self.ledger.reasons[node.id] = reasons
        else:
            self._accept(node, path)

    def _problems(self, node: Node, path: Path) -> list[str]:
        if path.is_symlink() or not path.is_file():
            return [f"{path} must be an ordinary file."]
        if not 0 < path.stat().st_size <= MAX_OUTPUT_BYTES:
            return [f"{path} must not be empty, or over {MAX_OUTPUT_BYTES // 2**20} MiB."]
        problems = schema_problems(node.output_schema, path.read_bytes()) if node.output_schema else []
        return problems or failures_of(self.layout.checks(node), self.shell)

    def _accept(self, node: Node, path: Path) -> None:
        digest = _file_digest(path)
        self._copy(digest).parent.mkdir(exist_ok=True)
        shutil.copyfile(path, self._copy(digest))
        self.ledger.finished[node.id] = _definition_digest(node), digest
        self.ledger.reasons.pop(node.id, None)
        self.just_checked.add(node.id)
        if node.checks or node.command:  # Only commands are too dear to repeat after a crash.
            self._save()
        path.chmod(path.stat().st_mode & 0o555)

    def _restore(self, finished: Sequence[Node]) -> list[str]:
        """Put back each output that has changed since it was accepted, and void what was built on it."""
        changed = []
        for node in finished:
            path, digest = Path(self.layout.output(node)), self.ledger.finished[node.id][1]
            if _file_digest(path) == digest:
                continue
            if _file_digest(self._copy(digest)) != digest:
                raise LoopguardError(
                    "LOOPGUARD_BAD_STATE", f"{path} was changed, and its copy is lost. {_RESET}"
                )
            changed.append(node.id)
            for reader in self.layout.graph.in_order():
                if node.id in reader.depends_on and reader.id not in self.ledger.finished:
                    self._void(
                        reader, f"Its read-only input {node.id} was changed, and is restored. Write it again."
                    )
            self._save()
            if path.is_symlink() or path.exists():
                shutil.move(path, self._copy(f"{digest}.changed-{path.lstat().st_ctime_ns}"))
            shutil.copyfile(self._copy(digest), path)
            path.chmod(0o444)
        self.restored += changed
        return changed

    def _write_time(self, node: Node) -> int:
        try:
            return Path(self.layout.output(node)).lstat().st_ctime_ns
        except FileNotFoundError:
            return 0

    def _copy(self, digest: str) -> Path:
        return self.layout.beside(".accepted") / digest

    def _save(self) -> None:
        write_state(
            self.layout.beside(".json"), {name: getattr(self.ledger, name) for name in Ledger.__slots__}
        )


def _definition_digest(node: Node) -> str:
    """Stored ledgers hold this, so a field that is added to Node may count only where it is set."""
    return hashlib.sha256(json.dumps(astuple(node)).encode()).hexdigest()[:16]


def _file_digest(path: Path) -> str:
    if path.is_symlink() or not path.is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
