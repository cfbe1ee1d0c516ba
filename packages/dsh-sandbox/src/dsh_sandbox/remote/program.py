"""Pack the modules of the far end that one job needs into the text of one Python program."""

from functools import cache
from pathlib import Path

from .far_end import commands, files, jobs, protocol, trees

# Each module that does jobs, after those that it imports.
_BUNDLES = ((protocol, commands), (protocol, commands, jobs), (protocol, files), (protocol, files, trees))
_LOADER = """
import sys
sys.modules["far_end"] = type(sys)("far_end")
for name, source in {sources!r}:
    module = sys.modules["far_end." + name] = type(sys)("far_end." + name)
    module.__package__ = "far_end"
    exec(compile(source, name, "exec"), vars(module))
sys.modules["far_end.protocol"].serve(module.JOBS)
"""


@cache
def program_for(kind: str) -> bytes:
    bundle = next(modules for modules in _BUNDLES if kind in modules[-1].JOBS)
    paths = [Path(str(module.__file__)) for module in bundle]
    return _LOADER.format(sources=[(path.stem, path.read_bytes()) for path in paths]).encode()
