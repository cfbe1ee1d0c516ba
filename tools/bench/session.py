"""Measure every figure, and write the page that holds them. Run it on an idle machine."""

import argparse
import importlib
import inspect
import json
import os
import platform
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import page
from figures import Figure, Setup

HERE = Path(__file__).resolve().parent
TOPICS = (
    "lsp",
    "lsp_serena",
    "lsp_cost",
    "rename",
    "rename_growth",
    "sandbox",
    "confined_terminal",
    "preview",
    "hold",
    "remote",
    "guard",
    "loops",
    "skill_environments",
    "footprint",
    "regex_growth",
)
RESULTS = HERE / "results.json"


def measure(topic: str, setup: Setup) -> dict[str, Any]:
    with TemporaryDirectory() as hermes_home:
        os.environ["HERMES_HOME"] = hermes_home
        module = importlib.import_module(topic)
        results = module.measure(setup)
    return {
        "title": module.TITLE,
        "method": inspect.getdoc(module),
        "machine": machine(),
        "figures": [asdict(each) for each in results if isinstance(each, Figure)],
        "tables": [asdict(each) for each in results if not isinstance(each, Figure)],
    }


def machine() -> str:
    cpu = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    system = platform.freedesktop_os_release()["PRETTY_NAME"]
    processor = cpu[1] if cpu else platform.machine()
    return f"{os.cpu_count()} cores ({processor}), {system}, Python {platform.python_version()}"


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/bench/run", description=__doc__)
    parser.add_argument("topics", nargs="*", metavar="TOPIC", help=f"{', '.join(TOPICS)} (default: all)")
    parser.add_argument("--trajectories", type=Path, metavar="PATH", help="recorded runs, for the guard")
    parser.add_argument(
        "--other-hermes",
        type=Path,
        action="append",
        default=[],
        metavar="PYTHON",
        help="the Python of another Hermes, whose guard is scored too, and whose terminal is confined",
    )
    parser.add_argument("--write", action="store_true", help="also update the page and its chart")
    options = parser.parse_intermixed_args()
    if unknown := set(options.topics) - set(TOPICS):
        parser.error(f"{unknown.pop()} is not a topic. Choose from {', '.join(TOPICS)}.")
    if options.trajectories and not options.trajectories.exists():
        parser.error(f"{options.trajectories} does not exist.")
    topics = options.topics or TOPICS
    if options.write and "guard" in topics and not options.trajectories:
        parser.error("the page's guard figures need --trajectories. Give it, or name the other topics.")
    trajectories = options.trajectories and options.trajectories.resolve()
    setup = Setup(HERE.parents[1] / ".cache/bench", trajectories, options.other_hermes)
    setup.cache.mkdir(parents=True, exist_ok=True)
    missed = False
    for topic in topics:
        print(f"==> Measuring {topic}", file=sys.stderr, flush=True)
        # A process for each, so that one topic's imports and memory don't count against the next.
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            result = process.submit(measure, topic, setup).result()
        print(page.section(result), flush=True)
        missed |= any(figure["met"] is False for figure in result["figures"])
        if options.write:
            write({topic: result})
    return int(missed)


def write(fresh: dict[str, Any]) -> None:
    stored = (json.loads(RESULTS.read_text()) if RESULTS.exists() else {}) | fresh
    results = {topic: stored[topic] for topic in TOPICS if topic in stored}
    RESULTS.write_text(json.dumps(results, indent=1, ensure_ascii=False) + "\n")
    (HERE / "README.md").write_text(page.markdown(list(results.values())))
    (HERE / "chart.svg").write_text(page.chart(list(results.values())))


if __name__ == "__main__":
    sys.exit(main())
