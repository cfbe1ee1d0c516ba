"""Fit a server to one project, so that it sees all of it and writes nothing into it."""

import glob
import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..project.manifests import values_at
from ..project.paths import is_inside
from ..project.stamps import stamp
from ..project.text import peek
from ..project.tree import suffix
from ..project.workspace import Workspace


@dataclass(frozen=True, slots=True)
class Project:
    workspace: Workspace
    files: Sequence[str]
    env: Mapping[str, str]
    scratch: str
    """A private folder that is emptied at each start of the server."""
    cache: str
    """A private folder that outlasts restarts."""

    def named(self, *names: str) -> list[str]:
        endings = tuple(f"/{name}" for name in names)
        return [path for path in self.files if path.endswith(endings)]


@dataclass(frozen=True, slots=True)
class LaunchOptions:
    """Worked out for every query. When it differs from the last one, the server is restarted."""

    arguments: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    initialization_options: Mapping[str, Any] = field(default_factory=dict)
    files: Mapping[str, str | Path] = field(default_factory=dict)
    """What to create before the start: a text to write, or a path to link to."""
    stamps: tuple[object, ...] = ()
    """Stamps of what the server reads outside the source, such as installed packages."""
    leftovers: tuple[str, ...] = field(default=(), compare=False)
    """Absent now, but made by the server as it loads, whatever it is told. Only empty folders go."""


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(base)
    for key, value in changes.items():
        both_mappings = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        result[key] = merged(base[key], value) if both_mappings else value
    return result


def for_node(project: Project) -> LaunchOptions:
    folders = [project.workspace.repository, *map(os.path.dirname, project.named("package.json"))]
    records = ("", "/@types", "/.package-lock.json", "/.modules.yaml", "/.yarn-integrity")
    return LaunchOptions(
        stamps=tuple(stamp(f"{folder}/node_modules{record}") for folder in folders for record in records)
    )


def for_clangd(project: Project) -> LaunchOptions:
    """clangd indexes only what a compilation database lists, and keeps its index beside that database."""
    root = project.workspace.root
    places = ("", "build*/", "build/*/", "out/", "out/build/*/", "cmake-build-*/")
    found = [
        path
        for place in places
        for path in sorted(glob.glob(f"{glob.escape(root)}/{place}compile_commands.json"))
        if _lists_commands(path)
    ]
    return LaunchOptions(
        arguments=(f"--compile-commands-dir={project.cache}",),
        env={"XDG_CACHE_HOME": project.cache},
        files={
            f"{project.cache}/compile_commands.json": Path(found[0]) if found else _guessed_commands(project)
        },
        stamps=tuple(map(stamp, found)),
    )


def _lists_commands(path: str) -> bool:
    """With an empty or cut-off database, clangd would never report that it has finished indexing."""
    try:
        with open(path, "rb") as file:
            start = file.read(200)
            file.seek(max(0, os.path.getsize(path) - 200))
            return bool(re.match(rb"\s*\[\s*\{", start) and re.search(rb"\}\s*\]\s*$", file.read()))
    except OSError:
        return False


def _guessed_commands(project: Project) -> str:
    root = project.workspace.root
    compilers = {".c": "cc", ".m": "cc", ".cc": "c++", ".cpp": "c++", ".cxx": "c++"}
    headers = [path for path in project.files if suffix(path) in (".h", ".hh", ".hpp", ".hxx")]
    units = [path for path in project.files if suffix(path) in compilers]
    public = {path[: path.rindex("/include/") + 8] for path in headers if "/include/" in path[len(root) :]}
    flags = [line.strip() for line in peek(f"{root}/compile_flags.txt").splitlines() if line.strip()]
    flags += [f"-I{folder}" for folder in (root, f"{root}/src", *sorted(public))]
    # -iquote cannot shadow a system header.
    flags += [f"-iquote{folder}" for folder in sorted(set(map(os.path.dirname, headers)))[:100]]
    return json.dumps(
        [
            {"directory": root, "file": path, "arguments": [compilers.get(suffix(path), "c++"), *flags, path]}
            for path in units or headers
        ]
    )


def for_rust_analyzer(project: Project) -> LaunchOptions:
    tops: list[str] = []
    for manifest in sorted(project.named("Cargo.toml"), key=len):
        is_member = any(
            is_inside(manifest, os.path.dirname(top)) and values_at(top, "workspace") for top in tops
        )
        if not is_member or values_at(manifest, "workspace"):
            tops.append(manifest)
    options = {
        "linkedProjects": project.named("rust-project.json") or tops,
        "checkOnSave": False,
        "cachePriming": {"enable": False},
    }
    locks = [f"{os.path.dirname(top)}/Cargo.lock" for top in tops]
    if all(map(stamp, locks)):
        options["cargo"] = {"extraArgs": ["--locked"]}
    return LaunchOptions(
        env={"CARGO_TARGET_DIR": f"{project.cache}/target"},
        settings={"rust-analyzer": options},
        initialization_options=options,
        leftovers=tuple(lock for lock in locks if not stamp(lock)),
    )


def for_jdtls(project: Project) -> LaunchOptions:
    modules = map(os.path.dirname, project.named("pom.xml"))
    outputs = [f"{module}/target{part}" for module in modules for part in ("/classes", "/test-classes", "")]
    settings = {
        "java": {
            "autobuild": {"enabled": False},
            "import": {
                "maven": {"offline": {"enabled": True}},
                "gradle": {"offline": {"enabled": True}, "wrapper": {"enabled": False}},
            },
            "project": {"sourcePaths": _java_source_roots(project)},
        }
    }
    return LaunchOptions(
        arguments=(
            *("-data", f"{project.scratch}/data"),
            "--jvm-arg=-Djava.import.generatesMetadataFilesAtProjectRoot=false",
            f"--jvm-arg=-Djdt.core.sharedIndexLocation={project.cache}/jdk-index",
        ),
        settings=settings,
        initialization_options={"settings": settings},
        leftovers=tuple(path for path in outputs if not stamp(path)),
    )


def _java_source_roots(project: Project) -> list[str]:
    """For a project with no build file, where jdtls would otherwise load only one of its source folders."""
    roots = set()
    for folder, path in {
        os.path.dirname(path): path for path in project.files if path.endswith(".java")
    }.items():
        package = re.search(r"(?m)^\s*package\s+([\w.]+)", peek(path))
        root = folder.removesuffix("/" + package[1].replace(".", "/")) if package else folder
        if is_inside(root, project.workspace.root):
            roots.add(os.path.relpath(root, project.workspace.root))
    return sorted(roots)
