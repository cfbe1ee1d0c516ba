"""The tool is asked the same questions as under "Code navigation", and so is Serena 2.1.0. Serena runs as an
MCP server, once with pyright and once with ty; "at its best" takes the quicker of the two for each symbol,
with its caches warm. The clock for the first answer starts before the whole process does, so ours includes
starting Python and loading Hermes. Our figures are medians. Serena, being slow, is started once.
"""

import statistics
import tempfile
import time
from contextlib import closing
from functools import partial
from pathlib import Path

from figures import Figure, Setup, Table
from lsp import FIRST, SYMBOLS, Timings, by_symbol, ours_and_bare_ty, project, timed, total
from lsp_contenders import Serena, install_serena

TITLE = "Code navigation beside Serena"


def measure(setup: Setup) -> list[Figure | Table]:
    programs = install_serena(setup.cache)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        root = project(folder / "hermes", copies=1)
        ours, _ = ours_and_bare_ty(root)
        serenas = {f"Serena + {each}": _serena(programs, each, root, folder) for each in ("pyright", "ty")}
    best = sum(
        min(min(each.again[symbol] + each.new[symbol]) for each in serenas.values()) for symbol in SYMBOLS
    )
    launches = {name: each.from_launch[0] for name, each in serenas.items()}
    new = {name: total(each.new) for name, each in serenas.items()}
    sizes = {name: each.first_bytes for name, each in serenas.items()}
    return [
        Figure("First answer, with the process's start", "s", statistics.median(ours.from_launch), launches),
        Figure("Later answers, new symbols", "s", total(ours.new), new),
        Figure(
            "Later answers, asked again",
            "s",
            total(ours.again),
            {"Serena at its best": best},
            "at most a tenth of Serena",
            total(ours.again) <= best / 10,
            chart=True,
        ),
        Figure(
            f"Result for `{FIRST.name}`",
            "bytes",
            ours.first_bytes,
            sizes,
            "at most a third of Serena + pyright",
            ours.first_bytes <= sizes["Serena + pyright"] / 3,
        ),
        by_symbol({"ours": ours} | serenas),
    ]


def _serena(programs: Path, backend: str, root: Path, folder: Path) -> Timings:
    timings, start = Timings(), time.perf_counter()
    with closing(Serena(programs, backend, root, folder / f"serena-{backend}")) as serena:
        serena.references(FIRST)
        timings.from_launch.append(time.perf_counter() - start)
        for turn in range(2):
            for symbol in SYMBOLS:
                (timings.again if turn else timings.new)[symbol].append(
                    timed(partial(serena.references, symbol))
                )
        timings.first_bytes = len(serena.references(FIRST).encode())
    return timings
