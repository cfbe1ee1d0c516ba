"""Move a graph forward: accept or reject its handoffs, run its reducers, and say what is ready."""

import hashlib
import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, astuple, dataclass, field
from pathlib import Path

from ...errors import LoopguardError
from ...storage import locked, read_state, write_state
from ..checks import Shell, failure_of, failures_of
from .briefs import Layout
from .definition import Graph, Node
from .schema import schema_problems

_MAX_OUTPUT_BYTES = 64 * 2**20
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


@dataclass(frozen=True, slots=True)
class Progress:
    finished: Sequence[str]
    ready: Sequence[Node]
    """For agents to do, or to do again."""
    rejected: Mapping[str, Sequence[str]]
    restored: Sequence[str]
    """Finished nodes whose output had been changed."""
    done: bool


def _beside(layout: Layout, suffix: str) -> Path:
    """Our own files are outside the outputs' folder, so that no output can collide with them."""
    return layout.folder.with_name(f".{layout.graph.name}{suffix}")


@contextmanager
def ledger_of(layout: Layout) -> Iterator[Ledger]:
    path = _beside(layout, ".json")
    with locked(path):
        ledger = read_state(path, Ledger, _RESET) or Ledger()
        for node in layout.graph.in_order():
            if node.id in ledger.finished and ledger.finished[node.id][0] != _definition_digest(node):
                raise LoopguardError(
                    "LOOPGUARD_BAD_STATE",
                    f"The node {node.id} of {layout.graph.name} finished under another definition. {_RESET}",
                )
        yield ledger


def reset(layout: Layout) -> Path | None:
    """Start again. Returns where the old outputs were moved, if there were any."""
    path = _beside(layout, ".json")
    with locked(path):
        try:
            run = (read_state(path, Ledger, _RESET) or Ledger()).run
        except LoopguardError:
            run = 1
        while (archive := layout.folder.with_name(f"{layout.graph.name}@{run}")).exists():
            run += 1
        # The ledger goes first: after a crash here, old outputs are checked again, not restored.
        write_state(path, asdict(Ledger(run + 1)))
        shutil.rmtree(_beside(layout, ".accepted"), ignore_errors=True)
        return layout.folder.rename(archive) if layout.folder.exists() else None


def make_folders(layout: Layout) -> None:
    inside = layout.folder.resolve()
    for folder in {Path(layout.output(node)).parent for node in layout.graph.in_order()}:
        if not folder.resolve().is_relative_to(inside):
            raise LoopguardError(
                "LOOPGUARD_BAD_STATE", f"{folder} leads outside the graph's state folder. Remove the link."
            )
        folder.mkdir(parents=True, exist_ok=True)


def advance(layout: Layout, shell: Shell, only: str | None = None) -> Progress:
    """With `only`, just that node and those it depends on are judged: other workers may be mid-write."""
    with ledger_of(layout) as ledger:
        make_folders(layout)
        # With `only`, the node's own worker is there to mend its file.
        return _Advance(layout, ledger, shell).through(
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
    restored: list[str] = field(default_factory=list)

    def through(self, judged: set[str], *, fresh_workers: bool) -> Progress:
        graph, ledger = self.layout.graph, self.ledger
        for name in judged & ledger.reasons.keys():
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
        ready = [node for node in waiting if node.kind != "reduce"]
        for node in ready if fresh_workers else ():
            if node.id in rejected and (kept := self._set_aside(node)):
                rejected[node.id] = [*rejected[node.id], f"The rejected file was moved to {kept}."]
        self._save()
        return Progress(
            finished=[node.id for node in graph.in_order() if node.id in ledger.finished],
            ready=ready,
            rejected=rejected,
            restored=self.restored,
            done=all(name in ledger.finished for name in graph.nodes),
        )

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
        return _beside(self.layout, ".rejected") / str(self.ledger.run) / name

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
        if node.kind == "reduce":
            path.unlink(missing_ok=True)
            failure = failure_of(self.layout.reducer(node), self.shell)
            reasons = [failure] if failure else self._problems(node, path)
        elif self._write_time(node) in (0, self.ledger.released[node.id]):
            return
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
        if not 0 < path.stat().st_size <= _MAX_OUTPUT_BYTES:
            return [f"{path} must not be empty, or over {_MAX_OUTPUT_BYTES // 2**20} MiB."]
        problems = schema_problems(node.output_schema, path.read_bytes()) if node.output_schema else []
        return problems or failures_of(self.layout.checks(node), self.shell)

    def _accept(self, node: Node, path: Path) -> None:
        digest = _file_digest(path)
        self._copy(digest).parent.mkdir(exist_ok=True)
        shutil.copyfile(path, self._copy(digest))
        self.ledger.finished[node.id] = _definition_digest(node), digest
        self.ledger.reasons.pop(node.id, None)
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
        return _beside(self.layout, ".accepted") / digest

    def _save(self) -> None:
        write_state(
            _beside(self.layout, ".json"), {name: getattr(self.ledger, name) for name in Ledger.__slots__}
        )


def _definition_digest(node: Node) -> str:
    """Stored ledgers hold this, so a field that is added to Node may count only where it is set."""
    return hashlib.sha256(json.dumps(astuple(node)).encode()).hexdigest()[:16]


def _file_digest(path: Path) -> str:
    if path.is_symlink() or not path.is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
