"""Rewrite Python's imports for a module or a package that moves. Servers do so only within one folder."""

import keyword
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from ..answers import Span, Spot
from ..client.requests import Client
from ..errors import LspError
from ..project.paths import is_inside
from ..project.syntax import Syntax
from .changes import Change
from .draft import Create, Draft
from .steps import Move, relocated

_PACKAGE_FILE = "__init__.py"
_GAP = r"(?:[ \t]|\\\n)*+"
_STATEMENT = re.compile(
    rf"(?m)(?:^|[;:])[ \t\f]*"
    rf"(?P<all>(?:from\b{_GAP}(?P<dots>\.*+){_GAP}(?P<module>[\w.]*){_GAP})?"
    rf"\bimport\b{_GAP}(?P<names>\([^()]*\)|(?:\\\n|[^\n;])*))"
)
_NAME = re.compile(r"([\w.]+|\*)(?:[\s\\]+as[\s\\]+(\w+))?")


class _Edit(NamedTuple):
    start: int
    end: int
    new: str


class PythonMove:
    """Modules are handled as paths without a suffix, so that files and packages are alike."""

    def __init__(self, client: Client, move: Move) -> None:
        self._client, self._move = client, move
        is_package = os.path.isdir(move.path)
        if os.path.basename(move.path).startswith("__init__."):
            raise LspError("LSP_BAD_ARGS", f"{_PACKAGE_FILE} is its package. Move the folder instead.")
        self._old, self._new = (path if is_package else os.path.splitext(path)[0] for path in move)
        if not is_package and os.path.basename(self._new) == "__init__":
            self._new = os.path.dirname(self._new)
        self._old_root = self._import_root(self._old)
        self._new_root = self._import_root(self._new)
        self.old_name = _dotted(self._old, self._old_root)
        self.new_name = _dotted(self._new, self._new_root)
        self.former_neighbours: set[str] = set()
        """The files in which the draft turns an import from their own folder into one from the root."""

    def draft(self) -> Draft:
        code, (path, to) = self._client.code, self._move
        importers = {spot.path for spot in code.matches(os.path.basename(self._old))}
        moved = {each for each in code.searched_files if is_inside(each, path)}
        draft = Draft(operations=[self._move])
        if path.endswith(".py") and os.path.isfile(f"{path}i"):
            draft.operations.append(Move(f"{path}i", f"{os.path.splitext(to)[0]}.pyi"))
            moved.add(f"{path}i")
        for each in filter(code.is_served, sorted(importers | moved)):
            syntax = code.syntax(each)
            edits = sorted(
                set(self._edits(each, relocated(each, [self._move]) if each != f"{path}i" else to, syntax))
            )
            draft.changes[each] = [
                Change(*syntax.spot(start)[1:], *syntax.spot(end)[1:], new)
                for start, end, new in edits
                if syntax.text[start:end] != new
            ]
            if draft.changes[each] and self._was_neighbour(each):
                self.former_neighbours.add(each)
        draft.operations += [Create(f"{folder}/{_PACKAGE_FILE}", "") for folder in self._new_packages()]
        return draft

    def _was_neighbour(self, importer: str) -> bool:
        folder, leaf = os.path.split(self._old)
        if os.path.dirname(importer) != folder or _is_package(folder) or is_inside(self._new, folder):
            return False
        bare = (spot for spot in self._client.code.matches(leaf) if spot.path == importer)
        return any(self._client.code.preceded_by(spot, r"^\s*(from|import)\s+") for spot in bare)

    def _import_root(self, module: str) -> str:
        """Above the outermost package; without one, the nearest `src` or project."""
        root, folders = self._client.root, []
        while (module := os.path.dirname(module)) != os.path.dirname(root) and is_inside(module, root):
            folders.append(module)
        for folder in folders:
            marks = (os.path.exists(f"{folder}/{name}") for name in self._client.language.markers)
            if not _is_package(folder) and (
                os.path.basename(folder) == "src" or any(marks) or folder == root
            ):
                below = folders[: folders.index(folder)]
                packages = list(filter(_is_package, below))
                is_namespace = packages and self._is_imported_from(packages[-1], folder)
                return os.path.dirname(packages[-1]) if packages and not is_namespace else folder
        return os.path.dirname(root)

    def _is_imported_from(self, package: str, root: str) -> bool:
        """Whether imports name the plain folders between a root and a package."""
        name, code = _dotted(package, root), self._client.code
        return any(code.preceded_by(spot, r"\b(from|import)\s+") for spot in code.matches(name))

    def _new_packages(self) -> Iterator[str]:
        """Folders that do not exist yet get a package file, where the project uses those."""
        folder, missing = os.path.dirname(self._new), []
        while not os.path.isdir(folder):
            missing += [folder] * (folder != self._new_root)
            folder = os.path.dirname(folder)
        if _is_package(folder) or folder == self._new_root:
            yield from reversed(missing)

    def _edits(self, path: str, to: str, syntax: Syntax) -> Iterator[_Edit]:
        statements = list(_STATEMENT.finditer(syntax.code))
        for statement in statements:
            if statement["dots"] is not None:
                yield from self._from_import(path, to, syntax, statement)
                continue
            for name in _NAME.finditer(syntax.code, *statement.span("names")):
                if root := self._root_of(name[1], path, syntax.spot(name.end(1) - 1)):
                    new = self._absolute(self._moved(f"{root}/{name[1].replace('.', '/')}"), root, to)
                    yield _Edit(*name.span(1), new)
                    if not name[2] and self._is_top_still_used(syntax, statements, name[1], new, root):
                        yield _before(syntax, statement, f"import {name[1].partition('.')[0]}")
        yield from self._attribute_chains(syntax, [each.span() for each in statements])

    def _is_top_still_used(
        self, syntax: Syntax, statements: list[re.Match[str]], old: str, new: str, root: str
    ) -> bool:
        """`import a.b` also gave the file `a`, which the new import may not."""
        top, moved = old.partition(".")[0], _dotted(self._old, root)
        if top in (moved, new.partition(".")[0]):
            return False
        staying = rf"(?<![\w.])(?!{re.escape(moved)}\b){top}\b"
        plain = (each["names"] for each in statements if each["dots"] is None)
        if any(re.match(staying, name[1]) and not name[2] for each in plain for name in _NAME.finditer(each)):
            return False
        spans = [each.span() for each in statements]
        return any(not _within(use.start(), spans) for use in re.finditer(staying, syntax.code))

    def _root_of(self, dotted: str, importer: str, spot: Spot) -> str | None:
        """The folder from which an absolute import leads to what moves, if it does."""
        parts = dotted.split(".")
        for count in range(1, len(parts) + 1):
            root = self._old.removesuffix("/" + "/".join(parts[:count]))
            if root != self._old and not _is_package(root):
                spans = self._client.definitions(spot)
                is_ours = any(self._holds(span.start.path) for span in spans)
                is_sibling = root == os.path.dirname(importer)
                if is_ours or (not spans and (is_sibling or root == self._old_root)):
                    return root
        return None

    def _holds(self, path: str) -> bool:
        return is_inside(path, self._old) or os.path.splitext(path)[0] == self._old

    def _moved(self, module: str) -> str:
        return relocated(module, [(self._old, self._new)])

    def _absolute(self, module: str, root: str, importer: str) -> str:
        """A script that imported its neighbour goes on doing so, if they stay neighbours."""
        if not is_inside(module, self._new):
            return _dotted(module, self._import_root(f"{module}/{_PACKAGE_FILE}"))
        if os.path.dirname(self._new) == root or (
            root == os.path.dirname(importer) and is_inside(module, root)
        ):
            return _checked(_dotted(module, root))
        return _checked(_dotted(module, self._new_root))

    def _from_import(self, path: str, to: str, syntax: Syntax, statement: re.Match[str]) -> Iterator[_Edit]:
        dots, dotted, leaf = statement["dots"], statement["module"], os.path.basename(self._old)
        names = list(_NAME.finditer(syntax.code, *statement.span("names")))
        itself = next((name for name in names if name[1] == leaf), None)
        if dots:
            root: str | None = os.path.normpath(os.path.join(path, *[".."] * len(dots)))
        else:
            root = self._root_of(dotted, path, syntax.spot(statement.end("module") - 1))
            root = root or (itself and self._root_of(f"{dotted}.{leaf}", path, syntax.spot(itself.start())))
        if not root:
            return
        source = os.path.normpath(f"{root}/{dotted.replace('.', '/')}")
        where = statement.start("dots"), statement.end("module") if dotted else statement.end("dots")

        def spelled(module: str) -> str:
            relative = dots and self._relative(module, to)
            return relative or self._absolute(module, "" if dots else root, to)

        if not itself or f"{source}/{leaf}" != self._old or self._is_attribute(syntax.spot(itself.start())):
            if is_inside(source, self._old) or (dots and path != to):
                yield _Edit(*where, spelled(self._moved(source)))
            return
        parent, new_leaf = os.path.split(self._new)
        uses = None if itself[2] or new_leaf == leaf else self._bound_uses(syntax, itself, new_leaf)
        bound = itself[2] or (new_leaf if uses is not None else leaf)
        item = _checked(new_leaf) + (
            f" as {bound}" if bound != new_leaf or itself[2] == leaf == new_leaf else ""
        )
        yield from uses or ()
        is_top = parent == self._new_root
        home = (
            ""
            if is_top
            else (dots and self._relative(parent, to)) or _checked(_dotted(parent, self._new_root))
        )
        if parent == source:
            yield _Edit(*itself.span(), item)
        elif len(names) == 1 and not is_top:
            yield from (_Edit(*where, home), _Edit(*itself.span(), item))
        else:
            own = f"import {item}" if is_top else f"from {home} import {item}"
            yield from _split_off(syntax, statement, names, itself, own)

    def _is_attribute(self, spot: Spot) -> bool:
        """Whether `from package import name` means something in the package that hides its module."""
        code, leaf = self._client.code, os.path.basename(self._old)
        named = [code.name_in(span, leaf) for span in self._client.definitions(spot)]
        # In a package's own file, `from .name import thing` binds the module too.
        return bool(named) and all(each and not code.preceded_by(each, r"\bfrom\s+[\w.]*") for each in named)

    def _relative(self, module: str, importer: str) -> str:
        """Empty where the two are not in one package."""
        folder = os.path.dirname(importer)
        common = os.path.commonpath([module, folder])
        root = self._new_root if self._holds_new(importer) or is_inside(module, self._new) else self._old_root
        if common == root or not is_inside(common, root):
            return ""
        dots = "." * (folder[len(common) :].count("/") + 1)
        return dots + (_checked(_dotted(module, common)) if module != common else "")

    def _holds_new(self, path: str) -> bool:
        return is_inside(path, self._new) or os.path.splitext(path)[0] == self._new

    def _bound_uses(self, syntax: Syntax, binding: re.Match[str], new: str) -> list[_Edit] | None:
        """The edits that rename what an import binds. None where an alias is safer."""
        old = binding[1]
        if re.search(rf"""(?<![\w.]){new}\b""", syntax.code) or re.search(
            rf"""['"]{old}['".]""", syntax.text
        ):
            return None
        inside = [each.span() for each in _STATEMENT.finditer(syntax.code)]
        words = [
            each
            for each in re.finditer(rf"(?<![\w.]){old}\b", syntax.text)
            if not _within(each.start(), inside)
        ]
        return [_Edit(*word.span(), new) for word in self._meaning_the_module(syntax, words)]

    def _attribute_chains(self, syntax: Syntax, statements: list[tuple[int, int]]) -> Iterator[_Edit]:
        """After `import a.b`, the module is used as `a.b`."""
        plain = [
            name[1]
            for statement in _STATEMENT.finditer(syntax.code)
            if statement["dots"] is None
            for name in _NAME.finditer(statement["names"])
            if not name[2]
        ]
        path = syntax.spot(0).path
        for root in dict.fromkeys([self._old_root, os.path.dirname(self._old), self._client.root]):
            old = _dotted(self._old, root)
            if any(name.partition(".")[0] == old.partition(".")[0] for name in plain):
                found = re.finditer(rf"(?<![\w.]){re.escape(old)}\b", syntax.text)
                chains = [each for each in found if not _within(each.start(), statements)]
                for chain in self._meaning_the_module(syntax, chains):
                    yield _Edit(*chain.span(), self._absolute(self._new, root, relocated(path, [self._move])))

    def _meaning_the_module(self, syntax: Syntax, words: list[re.Match[str]]) -> list[re.Match[str]]:
        client, leaf = self._client, os.path.basename(self._old)
        ends = {syntax.spot(word.end() - len(leaf)): word for word in words}

        def is_module(spot: Spot, spans: list[Span]) -> bool:
            if not spans:
                return syntax.is_code(syntax.offset(spot)) and client.code.followed_by(spot, leaf, r"\.")
            named = [each for span in spans if (each := client.code.name_in(span, leaf))]
            is_file = not named and any(self._holds(span.start.path) for span in spans)
            return is_file or any(map(client.code.in_import, named))

        return [
            ends[spot]
            for spot, spans in client.definitions_of_each(list(ends)).items()
            if is_module(spot, spans)
        ]


def _split_off(
    syntax: Syntax, statement: re.Match[str], names: list[re.Match[str]], name: re.Match[str], own: str
) -> Iterator[_Edit]:
    """Take one name out of an import, and put its own statement before that one."""
    start = statement.start("all")
    if len(names) == 1:
        yield _Edit(start, start + len(statement["all"].rstrip()), own)
        return
    yield _before(syntax, statement, own)
    index = names.index(name)
    if index + 1 < len(names):
        yield _Edit(name.start(), names[index + 1].start(), "")
    else:
        yield _Edit(names[index - 1].end(), name.end(), "")


def _before(syntax: Syntax, statement: re.Match[str], other: str) -> _Edit:
    start = statement.start("all")
    indent = syntax.text[start - syntax.spot(start).col : start]
    return _Edit(start, start, f"{other}; " if indent.strip() else f"{other}\n{indent}")


def _within(offset: int, spans: list[tuple[int, int]]) -> bool:
    return any(start <= offset < end for start, end in spans)


def _is_package(folder: str) -> bool:
    return os.path.isfile(f"{folder}/{_PACKAGE_FILE}")


def _dotted(module: str, root: str) -> str:
    return os.path.relpath(module, root).replace("/", ".")


def _checked(dotted: str) -> str:
    if not all(part.isidentifier() and not keyword.iskeyword(part) for part in dotted.split(".")):
        raise LspError(
            "LSP_BAD_ARGS", f"Other files import it, and `{dotted}` is no name that Python can import."
        )
    return dotted
