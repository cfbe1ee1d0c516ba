"""Five projects are fetched from their registries. From each, a seeded draw takes 20 symbols outside its
tests: 7 methods, 5 parameters, and 8 functions, types, fields or constants. Each symbol is given a suffix by
each contender in turn, in an unchanged copy. Then the project's own check runs: pytest for the two in
Python, `tsc` for immer, `go test` for pflag, and `cargo check --tests` for semver. The tool was tuned on
other projects, but the draw is not unseen: the kinds of failure in an earlier scoring of it, and the names of
the symbols that failed, were known during that tuning, and one failure in voluptuous was diagnosed there.

Ours is one `rename` call with `apply: true`, without `include` or `force`; `undo` must then restore every
byte. It has warned if its result has a `warning` or any `new_diagnostics`. If it broke the project with a
warning, it is tried again with every file that the warning names in `include`. The last table shows how that
ended, and no figure counts it.

The bare server is the same running server (ty, typescript-language-server, gopls or rust-analyzer), sent one
rename request at the declaration. Serena 2.1.0 runs with pyright, on the Python projects, and is given the
symbol's name path. Neither of those two has a way to warn.

Whoever changes no file has refused, whatever the reason. The draw does not leave out symbols that cannot be
renamed, such as an override of a library's method. A rename that passes the check may still have missed code
that the check does not reach, or that is untyped where the check is a compiler.

To try a project of your own, run `python tools/bench/rename.py FOLDER GLOB COMMAND...`.
"""

import argparse
import random
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

from figures import Figure, Setup, Table
from lsp_contenders import install_serena
from rename_contenders import Attempt, Files, SerenaRenamer, Symbol, Tool, contents, differences, put
from rename_projects import PROJECTS, Project, environment, fetched, install_tools

TITLE = "Renaming"
SEED = 4817
DRAW = {"method": 7, "parameter": 5, "other": 8}
OURS, BARE, SERENA = "ours", "the bare server", "Serena"
OUTCOMES = WORKING, REFUSED, WARNED, SILENT = (
    "working",
    "refused",
    "broken with a warning",
    "broken in silence",
)
_PARAMETER = {
    ".py": r"[(,]\s*(?!self\b|cls\b)([a-z]\w*)\s*(?=[,:=)])",
    ".go": r"[(,]\s*([a-z]\w*) (?=[\w*\[.])",
    ".ts": r"[(,]\s*(?!this\b)([a-z]\w*)\??:",
    ".rs": r"[(,]\s*(?:mut )?([a-z]\w*):(?!:)",
}


class Trial(NamedTuple):
    project: str
    contender: str
    symbol: Symbol
    outcome: str
    remark: str
    mended: bool | None = None
    """Whether a rename that broke with a warning works once the files that it names are included."""


def measure(setup: Setup) -> list[Figure | Table]:
    install_tools()
    env, serena = environment(setup.cache), install_serena(setup.cache)
    folders = {project: fetched(project, setup.cache) for project in PROJECTS}
    with ThreadPoolExecutor(len(PROJECTS)) as threads:
        runs = threads.map(lambda each: list(try_project(each, folders[each], env, serena)), PROJECTS)
        trials = [trial for run in runs for trial in run]
    return [*_figures(trials), _outcomes(trials), _failures(trials)]


def try_project(
    project: Project, source: Path, env: Mapping[str, str], serena: Path | None, seed: int = SEED
) -> Iterator[Trial]:
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:

        def copy(owner: str) -> Path:
            return Path(shutil.copytree(source, Path(name, owner, "project").resolve()))

        tool = stack.enter_context(closing(Tool(root := copy("tool"), env)))
        contenders = {OURS: tool.ours, BARE: tool.bare}
        if serena and project.sources.endswith(".py"):
            contenders[SERENA] = stack.enter_context(closing(SerenaRenamer(serena, copy("serena")))).rename
        check = _Check(copy("check"), project.check, env)
        if not check.passes({}):
            raise RuntimeError(f"{project.name} fails its own check:\n{check.output}")
        for symbol in _draw(tool, root, project.sources, seed):
            for contender, rename in contenders.items():
                attempt = rename(symbol)
                trial = Trial(project.name, contender, symbol, _outcome(attempt, check), attempt.remark)
                if trial.outcome == WARNED:
                    trial = trial._replace(mended=_works_when_included(tool, symbol, attempt, check))
                print(
                    *trial[:2], symbol.kind, symbol.name, *trial[3:], sep=" | ", file=sys.stderr, flush=True
                )
                yield trial


class _Check:
    """Contenders that make the same change share one run."""

    def __init__(self, root: Path, command: Sequence[str], env: Mapping[str, str]) -> None:
        self.output = ""
        self._root, self._command, self._env = root, command, env
        self._pristine = contents(root)
        self._verdicts: dict[object, bool] = {}

    def passes(self, files: Files) -> bool:
        if (key := frozenset(files.items())) not in self._verdicts:
            put(self._root, files)
            run = subprocess.run(
                self._command, cwd=self._root, env=self._env, capture_output=True, timeout=900
            )
            self._verdicts[key], self.output = run.returncode == 0, (run.stdout + run.stderr).decode()[-2000:]
            put(self._root, differences(contents(self._root), self._pristine))
        return self._verdicts[key]


def _outcome(attempt: Attempt, check: _Check) -> str:
    if not attempt.files:
        return REFUSED
    return WORKING if check.passes(attempt.files) else WARNED if attempt.remark else SILENT


def _works_when_included(tool: Tool, symbol: Symbol, attempt: Attempt, check: _Check) -> bool:
    named = re.match(r"Likely uses[^:]*: (.*?)\. Read them", attempt.remark)
    files = dict.fromkeys(re.findall(r"([^\s:]+):\d+", named[1] if named else ""))
    return bool(files) and _outcome(tool.ours(symbol, list(files)), check) == WORKING


def _draw(tool: Tool, root: Path, sources: str, seed: int) -> list[Symbol]:
    pools: dict[str, list[Symbol]] = {kind: [] for kind in DRAW}
    for path in sorted(root.glob(sources)):
        if "test" in (file := str(path.relative_to(root))) or file.endswith(".d.ts"):
            continue
        for place in tool.ask(action="symbols", file=file).body.symbols:
            line, col, word = place.spot.line + 1, place.spot.col + 1, place.name.rpartition(".")[2]
            is_plain = word.isidentifier() and place.source.startswith(word, col - 1)
            is_special = re.fullmatch(r"__\w+__|_|constructor", word)
            if is_plain and not is_special and place.kind not in ("impl", "module"):
                kind = "method" if place.kind == "method" else "other"
                pools[kind].append(Symbol(file, line, col, place.name, kind))
            if is_plain and place.kind in ("function", "method", "constructor"):
                header = place.source[: (place.source + ")").index(")", col) + 1]
                for found in re.compile(_PARAMETER[path.suffix]).finditer(header, col):
                    name = f"{place.name}.{found[1]}"
                    pools["parameter"].append(Symbol(file, line, found.start(1) + 1, name, "parameter"))
    chance = random.Random(seed)
    return [symbol for kind, count in DRAW.items() for symbol in chance.sample(pools[kind], count)]


def _figures(trials: Sequence[Trial]) -> list[Figure]:
    def count(contender: str, outcome: str, among: Sequence[Trial] = trials) -> int:
        return sum(each.contender == contender and each.outcome == outcome for each in among)

    def share(contender: str, among: Sequence[Trial]) -> float:
        return 100 * count(contender, WORKING, among) / sum(each.contender == contender for each in among)

    python = [each for each in trials if each.symbol.file.endswith(".py")]
    silent, working, in_python = count(OURS, SILENT), share(OURS, trials), share(OURS, python)
    peers = {peer: share(peer, python) for peer in (BARE, SERENA)}
    warned = 100 * count(OURS, WORKING, [each for each in trials if each.remark]) / count(OURS, WORKING)
    return [
        Figure(
            "Broken in silence",
            f"of {len(PROJECTS) * sum(DRAW.values())}",
            silent,
            {BARE: count(BARE, SILENT), "Serena, of the 40 in Python": count(SERENA, SILENT)},
            "0",
            silent == 0,
        ),
        Figure(
            "Applied and working",
            "%",
            working,
            {BARE: share(BARE, trials)},
            "at least 85, and more than each peer",
            working >= 85 and working > share(BARE, trials),
        ),
        Figure(
            "The same, in Python",
            "%",
            in_python,
            peers,
            "more than each peer",
            in_python > max(peers.values()),
        ),
        Figure("Working renames that warned", "%", warned, target="at most 25", met=warned <= 25),
    ]


def _outcomes(trials: Sequence[Trial]) -> Table:
    counts = Counter((each.project, each.contender, each.outcome) for each in trials)
    pairs = dict.fromkeys((each.project, each.contender) for each in trials)
    rows = [[*pair, *(str(counts[*pair, outcome]) for outcome in OUTCOMES)] for pair in pairs]
    return Table("Outcomes of 20 renames", ["Project", "Contender", *map(str.capitalize, OUTCOMES)], rows)


def _failures(trials: Sequence[Trial]) -> Table:
    bare = {(each.project, each.symbol): each.outcome for each in trials if each.contender == BARE}
    rows = [
        [
            each.project,
            f"`{each.symbol.name}`",
            each.outcome
            + (_cause(each.remark) if each.outcome == REFUSED else "")
            + {None: "", True: "; works with `include`", False: "; also with `include`"}[each.mended],
            bare[each.project, each.symbol],
        ]
        for each in trials
        if each.contender == OURS and each.outcome != WORKING
    ]
    return Table(
        "Our renames that did not end as working code", ["Project", "Symbol", "Ours", "The bare server"], rows
    )


def _cause(refusal: str) -> str:
    causes = {"must keep the name": ": a library fixes the name", "new error": ": it would cause new errors"}
    return next((cause for words, cause in causes.items() if words in refusal), "")


def main() -> None:
    parser = argparse.ArgumentParser(
        description="Rename 20 symbols in a copy of a project, and check it after each."
    )
    parser.add_argument("--seed", type=int, default=SEED)
    parser.add_argument("folder", type=Path)
    parser.add_argument("glob", help="the files to draw symbols from, such as 'src/**/*.py'")
    parser.add_argument("command", nargs=argparse.REMAINDER, help="what checks the project")
    options = parser.parse_args()
    project = Project(options.folder.name, options.glob, options.command, lambda _: options.folder)
    env = environment(Path(__file__).resolve().parents[2] / ".cache/bench")
    for row in _outcomes(list(try_project(project, options.folder, env, None, options.seed))).rows:
        print(
            row[1],
            *(f"{count} {outcome}" for count, outcome in zip(row[2:], OUTCOMES, strict=True)),
            sep=", ",
        )


if __name__ == "__main__":
    main()
