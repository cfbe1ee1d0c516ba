"""What must be in sight for a program to run, where it is installed in a place that the sandbox hides."""

import os
from collections.abc import Collection, Iterator

from ..confine.policy import known_paths
from ..confine.policy.links import genuine
from ..confine.policy.paths import upwards, within_any
from .boundary import Boundary

_BESIDE_PROGRAMS = ("bin", "lib", "lib64", "libexec", "pyvenv.cfg")
_MODULES = "node_modules"


def of_programs(programs: Collection[str], boundary: Boundary) -> frozenset[str]:
    """A link that a command could have made is never followed."""
    writable = boundary.settings.writable_roots or ()
    found: set[str] = set()
    for program in programs:
        if within_any(program, writable):
            continue
        folder = os.path.dirname(program)
        if folder.endswith(f"/{_MODULES}/.bin"):
            found.add(os.path.dirname(folder))
        elif genuine([program], boundary.machine, writable):
            found.update([program, *_around(os.path.realpath(program), boundary)])
    return frozenset(found)


def _around(program: str, boundary: Boundary) -> Iterator[str]:
    if modules := [each for each in upwards(program) if os.path.basename(each) == _MODULES]:
        yield modules[-1]
        return
    folder = os.path.dirname(program)
    if os.path.basename(folder) == "bin":
        folder = os.path.dirname(folder)
        yield from (os.path.join(folder, name) for name in _BESIDE_PROGRAMS)
    yield program if _is_shared(folder, boundary) else folder


def _is_shared(folder: str, boundary: Boundary) -> bool:
    """Whether it may hold much besides one installation, as ~/.local and ~/.config/app do."""
    machine = boundary.machine
    homes = (*machine.homes, *machine.hermes_homes)
    standard = [f"{home}/{name}" for home in machine.homes for name in known_paths.MOVED_FOLDERS.values()]
    return (
        folder in (*homes, *standard)
        or os.path.dirname(folder) in homes
        or within_any(folder, [f"{home}/.config" for home in machine.homes])
    )
