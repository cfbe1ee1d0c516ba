"""The user's providers.json, laid over the built-in servers."""

import json
import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Annotated, Any, NamedTuple

from .._common.validation import Expect, Flag, Texts, as_list, check_fields, whole_number
from ..errors import LspError
from ..project.languages import LANGUAGES, Language
from ..project.listing.tree import suffix
from ..project.text import Unreadable, read_text, shebang
from .launch_options import merged
from .servers import SERVERS, Server

_VERSION = 1


class Catalog(NamedTuple):
    path: str
    custom: tuple[Server, ...] = ()
    built_in: tuple[Server, ...] = SERVERS
    disabled: tuple[Server, ...] = ()

    @property
    def servers(self) -> tuple[Server, ...]:
        return self.custom + self.built_in

    def serving(self, path: str) -> tuple[Server, ...]:
        """The candidates for a file, in order. The user's choice is never replaced by a built-in server."""
        extension = suffix(path)
        first_line = "" if extension else shebang(path)
        for group in (self.custom, self.built_in):
            found = tuple(
                server
                for server in group
                if extension in server.language.ids
                or (first_line and re.search(server.language.interpreters, first_line))
            )
            if found:
                return found
        return ()


def load_catalog(hermes_home: str) -> Catalog:
    path = os.path.join(hermes_home, "plugins", "dsh_tools", "providers.json")
    if not os.path.lexists(path):
        return Catalog(path)
    try:
        return parse_catalog(read_text(path).served, path)
    except Unreadable as error:
        raise LspError(
            "LSP_ERROR", f"{str(error).removesuffix(' Check `file`.')} Fix or remove it."
        ) from None


class _Mistake(Exception):
    def __init__(self, message: str, *keys: str) -> None:
        super().__init__(message)
        self.keys = keys
        """The keys that lead to it, in the order in which they stand in the file."""


@lru_cache(maxsize=8)
def parse_catalog(text: str, path: str) -> Catalog:
    try:
        entries = _entries(json.loads(text if text.strip() else "{}", object_pairs_hook=_without_repeats))
        servers = {name: _server(name, fields) for name, fields in entries.items()}
    except json.JSONDecodeError as error:
        line, problem = error.lineno, f"{error.msg} at column {error.colno}. It must be plain JSON."
    except RecursionError:
        line, problem = 1, "It is nested too deeply."
    except _Mistake as mistake:
        line, problem = _line_of(text, mistake.keys), str(mistake)
    else:
        enabled = tuple(server for server, disabled in servers.values() if not disabled)
        untouched = tuple(server for server in SERVERS if server.name not in servers)
        return Catalog(path, enabled, untouched, tuple(s for s, disabled in servers.values() if disabled))
    raise LspError("LSP_ERROR", f"{path}, line {line}: {problem} Fix the file and ask again.")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise _Mistake(f'"{key}" is given twice.', key, key)
        found[key] = value
    return found


def _line_of(text: str, keys: tuple[str, ...]) -> int:
    offset = 0
    for key in keys:
        if found := re.compile(re.escape(json.dumps(key, ensure_ascii=False)) + r"\s*:").search(text, offset):
            offset = found.start() + 1
    return text.count("\n", 0, offset) + 1


def _split(command: object) -> object:
    return shlex.split(command) if isinstance(command, str) else command


def _dotted(extensions: object) -> object:
    listed = as_list(extensions)
    if not isinstance(listed, list):
        return listed
    return ["." + each.strip().lstrip("*.").lower() if isinstance(each, str) else each for each in listed]


def _digits(value: object) -> object:
    return str(value) if type(value) is int else value


_Object = Annotated[dict[str, Any], Expect("an object")]
_Word = Annotated[str, Expect("a text", pattern=r"^[^\x00]+$")]
_Extension = Annotated[str, Expect("an extension", pattern=r"^\.[\w+-]+$")]
_Name = Annotated[str, Expect("a name", pattern=r"^[^=\x00]+$")]
_Value = Annotated[str, Expect("a text", before=_digits, pattern=r"^[^\x00]*$")]


@dataclass(frozen=True, slots=True)
class _File:
    servers: _Object = field(default_factory=dict)
    version: Annotated[int, whole_number(1, _VERSION)] = _VERSION


@dataclass(frozen=True, slots=True)
class _Entry:
    command: Annotated[
        tuple[_Word, ...], Expect('a list such as ["zls", "--stdio"]', before=_split, min_length=1)
    ] = ()
    extensions: Annotated[
        tuple[_Extension, ...],
        Expect('a list such as [".zig"], with one dot in each', before=_dotted, min_length=1),
    ] = ()
    language_id: Annotated[str, Expect("a text", strip_whitespace=True, min_length=1)] = ""
    root_markers: Texts = ()
    initialization_options: _Object = field(default_factory=dict)
    settings: _Object = field(default_factory=dict)
    env: Annotated[dict[_Name, _Value], Expect("an object of names and texts")] = field(default_factory=dict)
    disabled: Flag = False


def _read(kind: type, raw: object, *keys: str) -> dict[str, Any]:
    """The fields that were given."""
    values, problems = check_fields(kind, raw, ".".join(keys) or "providers")
    if problems:
        written = [key for key in raw if key not in values] if isinstance(raw, Mapping) else []
        raise _Mistake(problems[0].message, *keys, *written[:1])
    return values


def _entries(document: object) -> dict[str, object]:
    if isinstance(document, dict):
        document.pop("$schema", None)
        if isinstance(version := document.get("version"), int) and version > _VERSION:
            raise _Mistake(f"Version {version} needs a newer dsh-lsp; this one reads {_VERSION}.", "version")
    return _File(**_read(_File, document)).servers


def _server(name: str, raw: object) -> tuple[Server, bool]:
    """The server, and whether it is disabled."""
    fields = _read(_Entry, raw, "servers", name)
    base = next((server for server in SERVERS if server.name == name), None)
    if not base:
        if missing := [key for key in ("command", "extensions") if key not in fields]:
            raise _Mistake(f"{name} is not built in, so it needs {' and '.join(missing)}.", "servers", name)
        known = next((each for each in LANGUAGES if fields["extensions"][0] in each.ids), None)
        base = Server(name, known or Language(name, {}), (), f"put {fields['command'][0]} on PATH")
    language = base.language
    ids = {
        extension: fields.get("language_id") or language.ids.get(extension, extension[1:])
        for extension in fields.get("extensions", language.ids)
    }
    language = language._replace(ids=ids)
    if "root_markers" in fields:
        language = language._replace(markers=fields["root_markers"], manifest="", monorepo_marks=())
    server = replace(
        base,
        language=language,
        command=fields.get("command", base.command),
        version=None if "command" in fields else base.version,
        newer_flags=() if "command" in fields else base.newer_flags,
        other_names="" if "command" in fields else base.other_names,
        initialization_options=merged(base.initialization_options, fields.get("initialization_options", {})),
        settings=merged(base.settings, fields.get("settings", {})),
        env={**base.env, **fields.get("env", {})},
    )
    return server, fields.get("disabled", False)
