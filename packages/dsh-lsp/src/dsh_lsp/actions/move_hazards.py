"""Find what depends on where a file lies, or on its name, and is no import. It asks no server."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from ..analysis.matches.export_lists import is_export
from ..answers import Spot
from ..client.requests import Client
from ..editing.draft import Draft
from ..editing.renaming import is_changed
from ..editing.steps import Move, relocated
from ..project.languages import PYTHON
from ..project.paths import is_inside, shown

_BUILD_FILES = re.compile(
    r"(?i)(makefile.*|cmakelists\.txt|meson\.build|dockerfile|.*\.(json|toml|mk|cmake))"
)
_RELATIVE_PATH = re.compile(r"""(?<=['"`])\.\.?/[^'"`\n$*{]*(?=['"`])""")
_OWN_LOCATION = re.compile(r"\b(__file__|__package__|__dirname|__filename|import\.meta\.(url|dirname))\b")
_PICKED_BY_NAME = re.compile(
    r"^test_|^(?:conftest|__main__)\.|[._](?:test|spec)\."
    r"|_(?:linux|darwin|windows|[a-z]+bsd|js|wasm|amd64|arm64|arm|386)(?=(?:_[a-z\d]+){0,2}\.go$)"
)


class Spelling(NamedTuple):
    """How text outside imports names a file, and how it would after the move."""

    old: str
    new: str


def mentions(client: Client, draft: Draft, move: Move, spellings: list[Spelling]) -> dict[Spot, Spelling]:
    """Strings, settings and build files that the draft leaves naming the wrong place."""
    relative = dict(_relative_paths(client, move))
    # `./a.ts` holds `a.ts`, and is one mention.
    covered = {
        spot._replace(col=spot.col + n) for spot, each in relative.items() for n in range(len(each.old))
    }
    found = {spot: each for spot, each in _from_the_root(client, spellings) if spot not in covered} | relative
    return {
        spot: each
        for spot, each in sorted(found.items())
        if each.old != each.new
        and not is_changed(draft, spot, len(each.old))
        and not client.code.in_comment(spot)
    }


def _from_the_root(client: Client, spellings: list[Spelling]) -> Iterator[tuple[Spot, Spelling]]:
    code = client.code
    builds = [
        entry.path
        for entry in os.scandir(client.root)
        if _BUILD_FILES.fullmatch(entry.name) and entry.is_file()
    ]
    for spelling in spellings:
        is_word = spelling.old.isidentifier()
        for spot in client.sources.search(dict.fromkeys([*code.searched_files, *builds]), spelling.old):
            is_quoted = code.preceded_by(spot, r"""['"](\./)?""") and code.followed_by(
                spot, spelling.old, r"""[\w./:]*['"]"""
            )
            if not code.preceded_by(spot, r"\w[./-]") and (
                is_quoted or (not is_word and _may_be_run(client, spot))
            ):
                yield spot, spelling


def _may_be_run(client: Client, spot: Spot) -> bool:
    """In a file that no server reads, or in a string such as a command line or a script."""
    if not client.code.is_served(spot.path):
        return True
    syntax = client.code.syntax(spot.path)
    literal = syntax.literal_at(syntax.offset(spot))
    return bool(literal and not syntax.is_prose(literal))


def _relative_paths(client: Client, move: Move) -> Iterator[tuple[Spot, Spelling]]:
    """Such as `mock("./store")`, to what moves or from it."""
    name = os.path.basename(move.path)
    naming = (spot.path for spot in client.code.matches(name.partition(".")[0] or name))
    for path in dict.fromkeys([*naming, *_moved(client, move)]):
        for number, line in enumerate(client.sources.text(path).lines):
            for found in _RELATIVE_PATH.finditer(line):
                if new := _respelled(found[0], path, move):
                    yield Spot(path, number, found.start()), Spelling(found[0], new)


def _respelled(written: str, holder: str, move: Move) -> str:
    """Empty if it leads to no file. A module may be written without its extension, or with another."""
    target = os.path.normpath(f"{os.path.dirname(holder)}/{written}")
    old, new = (os.path.splitext(each)[0] for each in move)
    if is_inside(target, move.path):
        later = relocated(target, [move])
    elif os.path.isfile(move.path) and (
        extension := re.fullmatch(rf"{re.escape(old)}(\.[cm]?jsx?)?", target)
    ):
        later = new + (extension[1] or "")
    elif os.path.exists(target) or os.path.exists(target + os.path.splitext(holder)[1]):
        later = target
    else:
        return ""
    folder = os.path.dirname(relocated(holder, [move]))
    if os.path.normpath(f"{folder}/{written}") == later:
        return written
    path = os.path.relpath(later, folder) + "/" * written.endswith("/")
    return path if path.startswith("..") else f"./{path}"


def cautions(client: Client, move: Move) -> Iterator[tuple[str, list[Spot]]]:
    """Causes for which no new text can be worked out, each with its places."""
    itself = [Spot(move.path, 0, 0)] if os.path.isfile(move.path) else []
    old, new = (_PICKED_BY_NAME.findall(os.path.basename(each)) for each in move)
    if old != new:
        yield f"A test runner or the build treats the name {os.path.basename(move.to)} differently", itself
    if os.path.dirname(move.path) != os.path.dirname(move.to):
        yield "It finds things from where it lies", list(_own_locations(client, move))
        if client.language.folder_is_module:
            yield f"It joins the package in {shown(os.path.dirname(move.to), client.root)}", itself
    if client.language.name == PYTHON.name:
        yield "Its package may load it by name", list(_named_in_package(client, move))


def _moved(client: Client, move: Move) -> list[str]:
    return [path for path in client.code.searched_files if is_inside(path, move.path)]


def _own_locations(client: Client, move: Move) -> Iterator[Spot]:
    for path in filter(client.code.is_served, _moved(client, move)):
        syntax = client.code.syntax(path)
        yield from (syntax.spot(found.start()) for found in _OWN_LOCATION.finditer(syntax.code))


def _named_in_package(client: Client, move: Move) -> Iterator[Spot]:
    """In `import_module(".store", __package__)`, or in an `__all__` that has `*` import the module."""
    code, (folder, file) = client.code, os.path.split(move.path)
    name, package = file.partition(".")[0], f"{folder}/{client.language.package_file}"
    is_bound = any(
        code.in_import(spot) and not code.followed_by(spot, name, r"\.|\s+(import|as)\b")
        for spot in code.matches(name)
        if spot.path == package
    )
    for spot in code.matches(name):
        is_relative = code.preceded_by(spot, r"""['"]\.[\w.]*(?<=\.)""") and code.is_served(spot.path)
        if (is_relative and "import_module" in client.sources.text(spot.path).served) or (
            spot.path == package and not is_bound and is_export(client, spot, name)
        ):
            yield spot
