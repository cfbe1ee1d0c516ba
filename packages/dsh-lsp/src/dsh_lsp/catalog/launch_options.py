"""Fit a server to one project, so that it sees all of it and writes nothing into it."""

import glob
import json
import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from ..project.listing.stamps import names_in, stamp, until_changed
from ..project.listing.tree import Listing, suffix
from ..project.manifests import values_at
from ..project.paths import is_inside
from ..project.text import peek
from ..project.workspace import Workspace

_CRATE_ROOT = re.compile(r"/((tests|examples|benches|src/bin)/[^/]+|main|src/lib)\.rs$")


class Project(NamedTuple):
    workspace: Workspace
    listing: Listing
    env: Mapping[str, str]
    scratch: str
    """A private folder that is emptied at each start of the server."""
    cache: str
    """A private folder that outlasts restarts."""

    @property
    def files(self) -> Sequence[str]:
        return self.listing.files

    def named(self, *names: str) -> list[str]:
        endings = tuple(f"/{name}" for name in names)
        return self.listing.derived(endings, lambda: [path for path in self.files if path.endswith(endings)])


@dataclass(frozen=True, slots=True)
class LaunchOptions:
    """Worked out for every query. When it differs from the last one, the server is restarted."""

    arguments: tuple[str, ...] = ()
    """Like `env`, these may not depend on the listing, which is made after the process has started."""
    env: Mapping[str, str] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    initialization_options: Mapping[str, Any] = field(default_factory=dict)
    files: Mapping[str, str | Path] = field(default_factory=dict, compare=False)
    """What to create before the start: a text to write, or a path to link to."""
    stamps: tuple[object, ...] = ()
    """Stamps of what the server reads outside the source, such as installed packages."""
    interpreter: str = ""
    """In whose packages the server looks for imports, in words."""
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
    records = ("@types", ".package-lock.json", ".modules.yaml", ".yarn-integrity")
    return LaunchOptions(
        stamps=(
            *(installed_in(f"{folder}/node_modules") for folder in folders),
            *(stamp(f"{folder}/node_modules/{record}") for folder in folders for record in records),
        )
    )


@until_changed
def installed_in(folder: str) -> tuple[object, ...]:
    """Changes when a package is installed or removed, but not when a tool puts its cache beside them."""
    names = (name for name in names_in(folder) if not name.startswith(".") and name != "__pycache__")
    return tuple(
        (name, name.endswith((".dist-info", ".pth")) and stamp(f"{folder}/{name}")) for name in names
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
    database = Path(found[0]) if found else project.listing.derived("cc", lambda: _guessed_commands(project))
    return LaunchOptions(
        arguments=(f"--compile-commands-dir={project.cache}",),
        env={"XDG_CACHE_HOME": project.cache},
        files={f"{project.cache}/compile_commands.json": database},
        stamps=(*map(stamp, found), project.listing.derived("headers", lambda: _headers(project))),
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


def _headers(project: Project) -> list[str]:
    """A new one can change what any `#include` means."""
    return [path for path in project.files if suffix(path) in (".h", ".hh", ".hpp", ".hxx")]


def _guessed_commands(project: Project) -> str:
    root = project.workspace.root
    compilers = {".c": "cc", ".m": "cc", ".cc": "c++", ".cpp": "c++", ".cxx": "c++"}
    headers = _headers(project)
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
    # Offline, the standard library's own manifest cannot be resolved, and its prelude and macros are lost.
    # Shown the crates without that manifest, the server links them up by itself.
    library = f"{project.scratch}/library"
    crates = _rust_library(project.workspace.root, tuple(project.env.items()))
    return LaunchOptions(
        env={"CARGO_TARGET_DIR": f"{project.cache}/target"} | ({"RUST_SRC_PATH": library} if crates else {}),
        files={f"{library}/{crate.name}": crate for crate in crates},
        settings={"rust-analyzer": options},
        initialization_options=options,
        # Cargo takes each of these for a crate, and the server reloads for one without saying so at once.
        stamps=project.listing.derived("crates", lambda: tuple(filter(_CRATE_ROOT.search, project.files))),
        leftovers=tuple(lock for lock in locks if not stamp(lock)),
    )


@lru_cache(maxsize=16)
def _rust_library(root: str, variables: tuple[tuple[str, str], ...]) -> list[Path]:
    """The folders of the standard library's source, for the toolchain that the project uses."""
    env = dict(variables) | {"RUSTUP_AUTO_INSTALL": "0"}
    try:
        sysroot = subprocess.check_output(
            ["rustc", "--print", "sysroot"],
            cwd=root,
            env=env,
            stderr=subprocess.DEVNULL,
            text=True,
            timeout=10,
        )
        library = Path(env.get("RUST_SRC_PATH") or f"{sysroot.strip()}/lib/rustlib/src/rust/library")
        return sorted(each.resolve() for each in library.iterdir() if each.is_dir())
    except (OSError, subprocess.SubprocessError):
        return []


def for_kotlin(project: Project) -> LaunchOptions:
    """Without a folder for its database, the server refuses to start."""
    return LaunchOptions(initialization_options={"storagePath": project.scratch})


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
            "project": {"sourcePaths": project.listing.derived("java", lambda: _java_source_roots(project))},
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
        package = re.search(r"(?m)^[ \t]*package\s+([\w.]+)", peek(path))
        root = folder.removesuffix("/" + package[1].replace(".", "/")) if package else folder
        if is_inside(root, project.workspace.root):
            roots.add(os.path.relpath(root, project.workspace.root))
    return sorted(roots)
