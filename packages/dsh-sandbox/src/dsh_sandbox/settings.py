"""The operator's settings, typed and checked."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from typing import Annotated

from ._common.settings import check_settings, place_of, refusal, warn_once
from ._common.validation import INTERNAL, Expect, Flag, Problem, Texts, whole_number
from .domains import Domains
from .errors import SandboxError

PLUGIN = "dsh-sandbox"
WHERE = place_of(PLUGIN)

# YAML reads `~/a, ~/b`, and a list without its dashes, as one text.
_SEVERAL_PATHS = re.compile(r"[,;:\s][~/]|,\s")
_BRACES = re.compile(r"[^{]*\{[^,]*,.*\}")
_ONE_PER_LINE = "a list with each {} on a line of its own, after a dash"


def _paths(texts: tuple[str, ...]) -> tuple[str, ...]:
    paths = tuple(os.path.expanduser(text.strip()) for text in texts)
    if not all(os.path.isabs(path) and "*" not in path and "\0" not in path for path in paths):
        raise ValueError("a list of paths that start with / or ~/, without wildcards")
    return _one_each(paths)


def _one_each(paths: tuple[str, ...]) -> tuple[str, ...]:
    if any((_SEVERAL_PATHS.search(path) or path[-1] in ",;") and not os.path.lexists(path) for path in paths):
        raise ValueError(_ONE_PER_LINE.format("path"))
    return paths


def _paths_below_root(texts: tuple[str, ...]) -> tuple[str, ...]:
    if "/" in map(os.path.realpath, paths := _paths(texts)):
        raise ValueError("a list of paths other than / itself")
    return paths


def _patterns(texts: tuple[str, ...]) -> tuple[str, ...]:
    paths = tuple(os.path.expanduser(text.strip()) for text in texts)
    # Each of these would match nothing, and the operator would believe that a secret is hidden.
    if any(not path or path[0] in "~$%!" or "\0" in path or _BRACES.match(path) for path in paths):
        raise ValueError("a list of paths or globs, without variables, braces or !")
    if any(os.path.isabs(path) and os.path.realpath(path.partition("*")[0]) == "/" for path in paths):
        raise ValueError("a list of paths other than / itself")
    return _one_each(paths)


def _names(texts: tuple[str, ...]) -> tuple[str, ...]:
    if any(re.search(r"[,\s]", text) for text in texts):
        raise ValueError(_ONE_PER_LINE.format("name"))
    return texts


Names = Annotated[Texts, Expect("a list of names", after=_names)]
Paths = Annotated[Texts, Expect("a list of paths", after=_paths)]
PathsBelowRoot = Annotated[Texts, Expect("a list of paths", after=_paths_below_root)]
Patterns = Annotated[Texts, Expect("a list of paths", after=_patterns)]
Megabytes = Annotated[int, whole_number(0, 2**30)]


@dataclass(frozen=True, slots=True)
class Settings:
    platforms: Names = ()
    allow_host: Flag = False
    enforce: Flag = False
    allow_network: Flag = True
    allowed_domains: Domains | None = None
    writable_roots: Paths | None = None
    hide: Patterns = ()
    expose: Patterns = ()
    env_passthrough: Names = ()
    max_memory_mb: Megabytes = 16384
    max_processes: Annotated[int, whole_number(0, 2**22)] = 4096
    max_file_mb: Megabytes = 16384
    max_tmpfs_mb: Megabytes = 4096
    max_output_chars: Annotated[int, whole_number(200, 1_000_000)] = 100_000
    preview_ttl_hours: Annotated[int, whole_number(1, 24 * 365)] = 72
    writable: PathsBelowRoot = ()
    caches: Flag = True
    max_cache_mb: Megabytes = 10240
    cache_ttl_days: Annotated[int, whole_number(1, 3650)] = 30
    allow_unconfined: Names = ()
    enforce_files: Flag = False
    hold: Flag = False
    credentials_in: tuple[str, ...] = field(default=(), metadata=INTERNAL)
    """Folders whose credential files are hidden even without a network. It is not the operator's to set."""


NAMES = tuple(each.name for each in fields(Settings) if each.metadata != INTERNAL)
_SAFETY_KEYS = frozenset(NAMES) - {"max_output_chars", "preview_ttl_hours", "cache_ttl_days"}


def read(hermes_config: object, slips: Iterable[Problem] = ()) -> tuple[Settings, list[Problem]]:
    """The valid settings, and what is wrong with the others. `slips` are those found in the file itself."""
    values, problems = check_settings(Settings, hermes_config, PLUGIN)
    return Settings(**values), [*slips, *problems]


def load(hermes_config: object, slips: Iterable[Problem] = (), code: str = "SANDBOX_BAD_CONFIG") -> Settings:
    """The settings to run with. A wrong or misplaced safety setting refuses; any other warns."""
    settings, problems = read(hermes_config, slips)
    if cause := refusal(problems, _SAFETY_KEYS):
        raise SandboxError(code, f"{cause:.2000} Nothing runs until config.yaml is corrected.")
    for problem in problems:
        warn_once(problem.message)
    return settings


def ssh_control_folder() -> str:
    """Holds the shared SSH connections. It is short, because a socket's path has about 100 bytes."""
    return f"/tmp/dsh-ssh-{os.getuid()}"
