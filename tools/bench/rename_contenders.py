"""The three that rename: the lsp tool, its language server with nothing around it, and Serena.

Each returns the files that it changed, and leaves its copy of the project as it found it.
"""

import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from lsp_contenders import Serena

from dsh_lsp import Caller, LspError, Pool, Settings, Spot, navigate, parse_query
from dsh_lsp.answers import Answer
from dsh_lsp.catalog.providers import load_catalog
from dsh_lsp.client.requests import Client
from dsh_lsp.client.router import Router
from dsh_lsp.deadline import Deadline
from dsh_lsp.editing.changes import apply_changes
from dsh_lsp.editing.draft import draft_edit

Files = Mapping[str, bytes | None]
"""By relative path. None is a file that is gone."""


class Symbol(NamedTuple):
    file: str
    line: int
    col: int
    name: str
    """Qualified within the file."""
    kind: str

    @property
    def word(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def new_name(self) -> str:
        if self.word.isupper():
            return f"{self.word}_RENAMED"
        return self.word + ("_renamed" if self.word.islower() else "Renamed")


class Attempt(NamedTuple):
    files: Files
    """Empty if it refused."""
    remark: str = ""
    """Its warning, or why it refused."""


def contents(root: Path) -> dict[str, bytes]:
    paths = (path for path in root.rglob("*") if path.is_file() and ".serena" not in path.parts)
    return {str(path.relative_to(root)): path.read_bytes() for path in paths}


def differences(old: Files, new: Files) -> Files:
    return {name: new.get(name) for name in sorted({*old, *new}) if old.get(name) != new.get(name)}


def put(root: Path, files: Files) -> None:
    for name, data in files.items():
        if data is None:
            (root / name).unlink()
        else:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(data)


class Tool:
    """Ours and the bare server share one running server, so that both see the same project."""

    def __init__(self, root: Path, env: Mapping[str, str]) -> None:
        self._root, self._pool = root, Pool()
        self._caller = Caller(str(root), str(root.with_name("hermes")), Settings(timeout=600), env)

    def close(self) -> None:
        self._pool.close()

    def ask(self, **arguments: object) -> Answer:
        return navigate(parse_query(arguments), self._caller, self._pool)

    def ours(self, symbol: Symbol, include: Sequence[str] = ()) -> Attempt:
        before = contents(self._root)
        address = {"file": symbol.file, "line": symbol.line, "col": symbol.col, "include": list(include)}
        try:
            edit = self.ask(action="rename", **address, new_name=symbol.new_name, apply=True).body.renaming
        except LspError as error:
            attempt = Attempt({}, str(error))
        else:
            remarks = [edit.warning, *(each.message for each in edit.new_diagnostics or ())]
            attempt = Attempt(differences(before, contents(self._root)), " ".join(remarks).strip())
            self.ask(action="undo")
        if left := differences(before, contents(self._root)):
            raise RuntimeError(f"{', '.join(left)} changed, after a refusal or an undo of {symbol.name}")
        return attempt

    def bare(self, symbol: Symbol) -> Attempt:
        spot = Spot(str(self._root / symbol.file), symbol.line - 1, symbol.col - 1)

        def rename(client: Client) -> Files:
            draft = draft_edit(client, client.rename(spot, symbol.new_name))
            texts = {path: client.sources.text(path) for path in draft.changes}
            files: dict[str, bytes | None] = {
                client.shown(path): text.encode(apply_changes(text.original, draft.changes[path]))
                for path, text in texts.items()
            }
            for path, to in draft.operations:
                moved = files.get(client.shown(path)) or Path(path).read_bytes()
                files |= {client.shown(path): None, client.shown(to): moved}
            # An edit of a dependency is not made, and counts as a refusal.
            return {} if any(map(os.path.isabs, files)) else files

        router = Router(
            self._caller, self._pool, load_catalog(self._caller.hermes_home), Deadline.after(600, bool)
        )
        try:
            return Attempt(router.ask(spot.path, rename))
        except LspError as error:
            return Attempt({}, str(error))


class SerenaRenamer:
    def __init__(self, programs: Path, root: Path) -> None:
        self._programs, self._root = programs, root
        self._serena: Serena | None = None

    def close(self) -> None:
        if self._serena:
            self._serena.close()
            self._serena = None

    def rename(self, symbol: Symbol) -> Attempt:
        before = contents(self._root)
        text = self._call(symbol.file, symbol.name, symbol.new_name)
        files = differences(before, contents(self._root))
        if files:
            self._call(symbol.file, symbol.name.removesuffix(symbol.word) + symbol.new_name, symbol.word)
        # If it did not put the files back itself, it is restarted, so that it remembers no other text.
        if left := differences(contents(self._root), before):
            self.close()
            put(self._root, left)
        return Attempt(files, "" if files else text)

    def _call(self, file: str, name: str, new_name: str) -> str:
        if not self._serena:
            shutil.rmtree(home := self._root.with_name("serena-home"), ignore_errors=True)
            self._serena = Serena(self._programs, "pyright", self._root, home)
        arguments = {"name_path": "/" + name.replace(".", "/"), "relative_path": file, "new_name": new_name}
        return self._serena._request("tools/call", name="rename_symbol", arguments=arguments)["content"][0][
            "text"
        ]
