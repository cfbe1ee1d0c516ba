"""Five tasks are done in click 8.1.8, Flask 3.1.0 and sqlparse 0.5.3, once with the tool and once with `git
grep -n` and reads of numbered lines. The figures are the bytes that the model receives, summed over the
projects. Grep's and read's text is counted as a JSON string, without the keys that Hermes puts around it.
Their user makes no wrong search, and knows where each function ends.

- To outline a package, grep lists every `def` and `class`. The map names every file, and gives only the most
  used symbols.
- To read a function, grep finds its `def`, and exactly its lines are read.
- The common methods are the three whose names are matched most often. Grep lists every match. The tool is
  paged until it has given all the confirmed uses; the unconfirmed ones past that page are only counted.
- To find the tests, `callers` has a depth of 2 and is paged in the same way. Grep, with `-p` to name the
  enclosing function, searches for the function, and then for each function that calls it outside the tests.
- An edit either renames a function and none of its uses, or takes the default from a parameter. Grep lists
  the name's matches, and for a parameter the calls that span several lines are read. `diagnostics` with `new`
  is paged to its end. It does not see a call on an untyped value, which grep lists.

Five functions of each project, and five edits of each kind, are drawn with a fixed seed from those that the
project calls.
"""

import ast
import json
import random
import re
import shutil
import subprocess
import tempfile
import venv
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from figures import Figure, Setup, Table
from lsp_contenders import Ours
from rename_projects import Project, fetched, from_pypi

TITLE = "Navigation beside grep and read"
PACKAGES = {
    ("click", "8.1.8"): "src/click",
    ("flask", "3.1.0"): "src/flask",
    ("sqlparse", "0.5.3"): "sqlparse",
}
OUTLINE = "Outline a package"
DRAWN, COMMON = 5, 3

Results = list[str]
"""One for each call."""


class Function(NamedTuple):
    file: str
    owner: str
    node: ast.FunctionDef

    @property
    def address(self) -> dict[str, str]:
        return {"file": self.file, "symbol": f"{self.owner}.{self.node.name}".lstrip(".")}


def measure(setup: Setup) -> list[Figure | Table]:
    rows, totals = [], Counter[tuple[str, str]]()
    for (name, version), package in PACKAGES.items():
        source = fetched(Project(f"{name} {version}", "", (), from_pypi(name, version)), setup.cache)
        with tempfile.TemporaryDirectory() as folder:
            root = _checkout(source, Path(folder, name).resolve())
            with closing(Ours(root)) as tool:
                for task, pairs in Tasks(root, package, tool).all().items():
                    row = [task, name]
                    for who, each in zip(("ours", "grep"), zip(*pairs, strict=True), strict=True):
                        results = [result for calls in each for result in calls]
                        totals[task, who] += (size := len("".join(results).encode()))
                        row += [str(len(results)), f"{size:,}"]
                    rows.append(row)
    header = ["Task", "Project", "Our calls", "Our bytes", "Grep's and read's calls", "Their bytes"]
    tasks = dict.fromkeys(task for task, _ in totals)
    return [
        *(_figure(task, totals[task, "ours"], totals[task, "grep"]) for task in tasks),
        Table("By project", header, [row for task in tasks for row in rows if row[0] == task]),
    ]


def _figure(task: str, ours: int, theirs: int) -> Figure:
    target, limit = ("under half", theirs / 2) if task == OUTLINE else ("fewer", theirs)
    return Figure(task, "bytes", ours, {"grep and read": theirs}, target, ours < limit)


def _checkout(source: Path, root: Path) -> Path:
    shutil.copytree(source, root)
    commit = "-c user.name=Bench -c user.email=bench@example.com commit -m All"
    for command in ("init", "add .", commit):
        subprocess.run(["git", "-C", root, *command.split()], check=True, capture_output=True)
    (root / ".git/info/attributes").write_text("*.py diff=python\n")
    venv.create(root / ".venv", symlinks=True)
    return root


class Tasks:
    def __init__(self, root: Path, package: str, tool: Ours) -> None:
        self._root, self._package, self._tool = root, package, tool
        files = subprocess.check_output(["git", "ls-files", "*.py"], cwd=root, text=True).split()
        self._trees = {file: ast.parse((root / file).read_text()) for file in files}
        self._functions = [each for file in files for each in _functions(file, self._trees[file])]
        self._calls = defaultdict[str, list[tuple[str, ast.Call]]](list)
        for file, tree in self._trees.items():
            for node in ast.walk(tree):
                if isinstance(node, ast.Call):
                    self._calls[ast.unparse(node.func).rpartition(".")[2]].append((file, node))

    def all(self) -> dict[str, list[tuple[Results, Results]]]:
        own = [each for each in self._functions if each.file.startswith(self._package)]
        called = [each for each in own if each.node.name[:2] != "__" and self._calls[each.node.name]]
        words = Counter(re.findall(r"\w+", "".join((self._root / file).read_text() for file in self._trees)))
        methods = {each.node.name: each for each in reversed(called) if each.owner}
        common = [methods[name] for name in sorted(methods, key=lambda name: -words[name])[:COMMON]]
        draw = random.Random(0).sample
        drawn, with_default = draw(called, DRAWN), draw([f for f in called if f.node.args.defaults], DRAWN)
        definitions = self._grep("-E", r"^\s*(async )?(def|class) ", self._package)
        return {
            OUTLINE: [(self._pages(action="symbols", file=self._package), [definitions])],
            "Read a function": list(map(self._read_function, drawn)),
            "Find a common method's uses": [
                (self._pages(action="references", **each.address), [self._grep("-w", each.node.name)])
                for each in common
            ],
            "Find the tests for a function": list(map(self._find_tests, drawn)),
            "See what an edit broke": [*map(self._rename, drawn), *map(self._drop_default, with_default)],
        }

    def _read_function(self, function: Function) -> tuple[Results, Results]:
        node = function.node
        first = min(each.lineno for each in (node, *node.decorator_list))
        theirs = [self._grep("-w", f"def {node.name}"), self._read(function.file, first, node.end_lineno)]
        return self._pages(action="definitions", body=True, **function.address), theirs

    def _find_tests(self, function: Function) -> tuple[Results, Results]:
        name = function.node.name
        callers = [
            each.owner if each.node.name.startswith("__") else each.node.name
            for file, call in self._calls[name]
            for each in self._functions
            if each.file == file and not file.startswith("tests/")
            if each.node.lineno <= call.lineno <= each.node.end_lineno
        ]
        theirs = [self._grep("-pw", each) for each in dict.fromkeys([name, *filter(None, callers)])]
        return self._pages(action="callers", depth=2, **function.address), theirs

    def _rename(self, function: Function) -> tuple[Results, Results]:
        node = function.node
        at = (node.lineno, node.col_offset + len("def "))
        return self._after_edit(function.file, at, at, "new_"), [self._grep("-w", node.name)]

    def _drop_default(self, function: Function) -> tuple[Results, Results]:
        name, arguments = function.node.name, function.node.args
        parameter = [*arguments.posonlyargs, *arguments.args][-len(arguments.defaults)]
        start, end = ((each.end_lineno, each.end_col_offset) for each in (parameter, arguments.defaults[0]))
        long_calls = [(file, call) for file, call in self._calls[name] if call.end_lineno > call.lineno]
        reads = [self._read(file, call.lineno, call.end_lineno) for file, call in long_calls]
        return self._after_edit(function.file, start, end, ""), [self._grep("-w", name), *reads]

    def _after_edit(self, file: str, start: tuple[int, int], end: tuple[int, int], text: str) -> Results:
        path = self._root / file
        lines = (before := path.read_bytes()).splitlines(keepends=True)
        left, right = (len(b"".join(lines[: line - 1])) + col for line, col in (start, end))
        path.write_bytes(before[:left] + text.encode() + before[right:])
        try:
            return self._pages(action="diagnostics", new=True)
        finally:
            path.write_bytes(before)

    def _pages(self, **arguments: Any) -> Results:
        results = [self._tool.result(**arguments)]
        while (page := json.loads(results[-1])).get("next_offset", 0) in range(1, page.get("total", 0)):
            results.append(self._tool.result(**arguments, offset=page["next_offset"]))
        if "error" in page:
            raise RuntimeError(results[-1])
        return results

    def _grep(self, flags: str, pattern: str, folder: str = ".") -> str:
        command = ["git", "grep", "-n", flags, "-e", pattern, "--", f"{folder}/*.py"]
        return json.dumps(subprocess.check_output(command, cwd=self._root, text=True), ensure_ascii=False)

    def _read(self, file: str, first: int, last: int) -> str:
        lines = list(enumerate((self._root / file).read_text().split("\n"), 1))[first - 1 : last]
        return json.dumps("\n".join(f"{number}|{line}" for number, line in lines), ensure_ascii=False)


def _functions(file: str, tree: ast.Module) -> Iterator[Function]:
    """Of several with one name in one scope, such as overloads, the last."""
    scopes: Sequence[Any] = [tree, *(each for each in tree.body if isinstance(each, ast.ClassDef))]
    for scope in scopes:
        named = {each.name: each for each in scope.body if isinstance(each, ast.FunctionDef)}
        yield from (Function(file, getattr(scope, "name", ""), each) for each in named.values())
