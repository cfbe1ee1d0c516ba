"""Each contender is asked for references in a copy of Hermes' own source, by file and name. Ours is the
whole tool as Hermes calls it: the access rules, the check for changed files, the text cross-check,
redaction and the first page of JSON. Bare ty is the same ty with the same settings, sent one request at a
known position.

For the first answer, the clock starts before the language server does, in a process that has loaded Hermes
and its model client, as an agent's has, but not the tool's own code. Later answers are summed over six
symbols, among them a method called `get`: once as each is asked for the first time, and once as they are
asked again, when every contender's caches help (while no file changes, ours remembers a name's text matches,
its cross-check of them and the names around them; it always asks ty for the references again). Ours and bare
ty take turns. Each figure is a median: of seven starts for the first answer, and of two for the later ones,
with each symbol asked again three times.

References are compared, position by position, with those that Python's `ast` finds, over all pages. That
covers the four functions and classes; for the two methods `ast` can only show that nothing else was
confirmed. A match that the server could not confirm is listed, but does not count as found. Memory is
what the tool adds to the peak of a process that has Hermes loaded, without the language server. The large
tree is ten copies of the source that share one `utils.py`, so it has ten times the references to
`atomic_json_write`.

The tree of many folders is a git checkout of the same source, filled up to 900 source files and 2,500
folders; each added folder holds one document. Our own share of an answer is the processor time of our
process, without the language server's. It is compared with that in the same tree with 25,000 folders.

Two things delay our first answer. Before ty can be asked, the tool's code is imported, and config.yaml is
parsed for misplaced safety settings: about 0.12 s on one core. The rest is done while ty works, but ty keeps
two cores nearly busy, so on two cores about half of that time is added as well. It is about 0.15 s of
processor time to search the text, check each file's encoding, apply Hermes' read rules and name what encloses
each place. The tree of many folders adds about 0.2 s, in which git lists the files, each folder is read and
watched, and Python collects garbage. Hermes' source is no git checkout, so its folders are walked before ty
is asked.
"""

import compileall
import importlib.metadata
import importlib.util
import json
import shutil
import statistics
import subprocess
import tempfile
import time
import venv
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import lsp_truth
from figures import Figure, Setup, Table
from lsp_contenders import BareTy, Ours, Symbol

TITLE = "Code navigation"
FIRST = Symbol("utils.py", "atomic_json_write")
SYMBOLS = [
    FIRST,
    Symbol("utils.py", "is_truthy_value"),
    Symbol("hermes_constants.py", "display_hermes_home"),
    Symbol("hermes_state.py", "SessionDB"),
    Symbol("tools/registry.py", "ToolRegistry.register"),
    Symbol("gateway/platform_registry.py", "PlatformRegistry.get"),
]
STARTS, FULL_STARTS, REPEATS = 7, 2, 3
"""Only a full start goes on to the later answers, which take many times as long as the first."""
OWN_SHARE_REPEATS = 40
SOURCE_FILES, FOLDERS = 900, 2_500


def measure(setup: Setup) -> list[Figure | Table]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        root, wide = project(folder / "hermes", copies=1), _with_folders(folder / "wide", FOLDERS)
        ours, bare = ours_and_bare_ty(root)
        return [
            *_beside_bare_ty("Hermes' source", ours, bare),
            *_beside_bare_ty("Many folders", *ours_and_bare_ty(wide)),
            _own_share(wide, _with_folders(folder / "wider", 10 * FOLDERS)),
            Figure("Our own memory", "MB", ours.megabytes, target="under 50", met=ours.megabytes < 50),
            *_accuracy(root),
            *_growth(root, project(folder / "large", copies=10)),
            by_symbol({"ours": ours, "bare ty": bare}),
        ]


class Timings:
    def __init__(self) -> None:
        self.first: list[float] = []
        self.from_launch: list[float] = []
        self.new: dict[Symbol, list[float]] = {symbol: [] for symbol in SYMBOLS}
        self.again: dict[Symbol, list[float]] = {symbol: [] for symbol in SYMBOLS}
        self.first_bytes = 0
        self.megabytes = 0.0


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def total(timings: dict[Symbol, list[float]]) -> float:
    return sum(map(statistics.median, timings.values()))


def project(root: Path, copies: int) -> Path:
    files = [each for each in importlib.metadata.files("hermes-agent") if each.parts[0] != ".."]
    for copy in range(copies):
        for file in files:
            # With one utils.py, every copy's references are to the same function.
            is_source = file.suffix != ".pyc" and not file.parts[0].endswith(".dist-info")
            if is_source and not (copy and str(file) == FIRST.file):
                target = root / (f"copy{copy}" if copy else "") / file
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file.locate(), target)
    (root / "pyproject.toml").write_text('[project]\nname = "hermes"\nversion = "0"\n')
    # Every contender finds this environment, so all see the same libraries: none.
    venv.create(root / ".venv", symlinks=True)
    return root


def _with_folders(root: Path, count: int) -> Path:
    project(root, copies=1)
    (root / ".gitignore").write_text(".venv/\n__pycache__/\n*.py[cod]\nbuild/\ndist/\n*.egg-info/\n")
    scripts = SOURCE_FILES - len(list(root.rglob("*.py")))
    for number in range(count - len(list(root.rglob("*/")))):
        # Each parent is made before its children, as 12 comes before 123.
        path = root.joinpath("guides", *str(number + 1))
        path.mkdir(parents=True)
        (path / "README.md").write_text(f"# Guide {number}\n")
        if number < scripts:
            (path / "example.py").write_text(f"def example():\n    return {number}\n")
    for command in (["init"], ["add", "."]):
        subprocess.run(["git", "-C", root, *command], check=True, capture_output=True)
    return root


def ours_and_bare_ty(root: Path) -> tuple[Timings, Timings]:
    # pip compiles a package as it installs it; an editable install would compile during the first answer.
    compileall.compile_dir(importlib.util.find_spec("dsh_lsp").submodule_search_locations[0], quiet=1)
    ours, bare = Timings(), Timings()
    positions = {symbol: symbol.position(root) for symbol in SYMBOLS}
    for number in range(STARTS):
        with ExitStack() as stack:
            start = time.perf_counter()
            tool = stack.enter_context(closing(Ours(root)))
            ours.first.append(timed(partial(tool.references, FIRST)))
            ours.from_launch.append(time.perf_counter() - start)
            start = time.perf_counter()
            ty = stack.enter_context(closing(BareTy(root, positions)))
            ty.references(FIRST)
            bare.first.append(time.perf_counter() - start)
            if number >= FULL_STARTS:
                continue
            for turn in range(1 + REPEATS):
                for symbol in SYMBOLS:
                    for contender, timings in ((tool, ours), (ty, bare)):
                        seconds = timed(partial(contender.references, symbol))
                        (timings.again if turn else timings.new)[symbol].append(seconds)
            ours.first_bytes, ours.megabytes = len(tool.references(FIRST).encode()), tool.megabytes
    return ours, bare


def _beside_bare_ty(tree: str, ours: Timings, bare: Timings) -> list[Figure]:
    pairs = {
        "first answer": (statistics.median(ours.first), statistics.median(bare.first)),
        "later answers, new symbols": (total(ours.new), total(bare.new)),
        "later answers, asked again": (total(ours.again), total(bare.again)),
    }
    return [
        Figure(f"{tree}: {what}", "s", own, {"bare ty": peer}, "at most 1.5 × bare ty", own <= 1.5 * peer)
        for what, (own, peer) in pairs.items()
    ]


def _own_share(wide: Path, wider: Path) -> Figure:
    with closing(Ours(wide)) as few, closing(Ours(wider)) as many:
        seconds: dict[Ours, list[float]] = {few: [], many: []}
        for _ in range(1 + OWN_SHARE_REPEATS):
            for tool, taken in seconds.items():
                tool.references(FIRST)
                taken.append(tool.processor_seconds)
    ratio = statistics.median(seconds[many][1:]) / statistics.median(seconds[few][1:])
    title = "Ten times the folders: our own share of a repeated answer"
    return Figure(title, "×", ratio, target="at most 1.5", met=ratio <= 1.5)


def _accuracy(root: Path) -> list[Figure]:
    expected = found = listed = wrong = 0
    with closing(Ours(root)) as tool:
        for symbol, truth in lsp_truth.uses(root, SYMBOLS).items():
            confirmed, unconfirmed = _all_pages(tool, symbol)
            wrong += len(confirmed - truth)
            if "." not in symbol.name:
                expected += len(truth)
                found += len(truth & confirmed)
                listed += len((truth - confirmed) & unconfirmed)
    return [
        Figure("References found", "references", found, {"ast": expected}, "all", found == expected),
        Figure("Listed only as unconfirmed", "references", listed),
        Figure(
            "Not listed at all",
            "references",
            expected - found - listed,
            target="none",
            met=found + listed == expected,
        ),
        Figure("Wrongly confirmed", "references", wrong, target="none", met=wrong == 0),
    ]


def _all_pages(tool: Ours, symbol: Symbol) -> tuple[set[lsp_truth.Spot], set[lsp_truth.Spot]]:
    found: dict[str, set[lsp_truth.Spot]] = {"files": set(), "unconfirmed": set()}
    offset = 0
    while offset is not None:
        page = json.loads(tool.references(symbol, offset=offset, limit=1000))
        for key, spots in found.items():
            spots |= {(file["f"], at["l"], at["c"]) for file in page.get(key, ()) for at in file["at"]}
        offset = page.get("next_offset")
        # Of a method only the confirmed uses are compared, and `get` has very many pages of others.
        if "." in symbol.name and len(found["files"]) == page["total"]:
            break
    return found["files"], found["unconfirmed"]


def _growth(small: Path, large: Path) -> list[Figure]:
    def cost(root: Path) -> dict[tuple[str, str], float]:
        costs = {}
        with closing(Ours(root)) as tool, closing(BareTy(root, {FIRST: FIRST.position(root)})) as ty:
            for name, contender in (("ours", tool), ("bare ty", ty)):
                ask = partial(contender.references, FIRST)
                costs["first answer", name] = timed(ask)
                costs["later answer", name] = statistics.median(timed(ask) for _ in range(REPEATS))
            return costs | {("our own memory", "ours"): tool.megabytes}

    turns = [(cost(small), cost(large)) for _ in range(3)]
    ratios = {key: statistics.median(grown[key] / base[key] for base, grown in turns) for key in turns[0][0]}
    return [
        Figure(
            f"Ten times the tree: {what}",
            "×",
            ratio,
            {"bare ty": ratios[what, "bare ty"]} if (what, "bare ty") in ratios else {},
            "at most 10",
            ratio <= 10,
        )
        for (what, who), ratio in ratios.items()
        if who == "ours"
    ]


def by_symbol(contenders: dict[str, Timings]) -> Table:
    rows = [
        [
            f"`{symbol.name}`",
            *(f"{statistics.median(each.again[symbol]) * 1000:,.0f}" for each in contenders.values()),
        ]
        for symbol in SYMBOLS
    ]
    return Table("Milliseconds for a symbol that is asked again", ["Symbol", *contenders], rows)
