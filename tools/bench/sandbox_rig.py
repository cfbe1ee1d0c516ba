"""What the sandbox's benchmarks share: a process with a HOME of its own, and a fair timer."""

import json
import multiprocessing
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
PLAIN_BWRAP = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--unshare-all", "true"]


def in_fresh_home(cache: Path, work: Callable[..., T], *args: object) -> T:
    """Call `work(home, *args)` in a new process. The home is not under /tmp, which sandboxes treat apart."""
    cache.mkdir(parents=True, exist_ok=True)
    home = Path(tempfile.mkdtemp(prefix="home-", dir=cache)).resolve()
    try:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(_enter, home, work, args).result()
    finally:
        subprocess.run(["chmod", "-R", "u+rwX", home], check=False)
        subprocess.run(["rm", "-rf", home], check=True)


def _enter(home: Path, work: Callable[..., T], args: tuple[object, ...]) -> T:
    kept = {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "CARGO_HOME": os.environ.get("CARGO_HOME", str(Path.home() / ".cargo")),
        "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup")),
    }
    os.environ.clear()
    os.environ.update(kept, HOME=str(home), HERMES_HOME=str(home / ".hermes"), LANG="C.UTF-8")
    os.chdir(home)
    configure(home)
    return work(home, *args)


def configure(home: Path, **sections: object) -> None:
    (home / ".hermes").mkdir(exist_ok=True)
    config = {"security": {"tirith_enabled": False}, **sections}
    (home / ".hermes/config.yaml").write_text(json.dumps(config))


def tool(**args: object) -> dict[str, Any]:
    """One call of the sandbox tool's handler, with all of Hermes' checks."""
    from dsh_sandbox.confine.tool import handle

    result: dict[str, Any] = json.loads(handle(args, {"session_id": "bench", "task_id": "bench"}))
    if "error" in result:
        raise RuntimeError(result["error"])
    return result


def medians(contenders: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Milliseconds. Each round has a new order, and the first round is not counted."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    order = random.Random(0)
    for _ in range(rounds + 1):
        for name, contender in order.sample(list(contenders.items()), len(contenders)):
            start = time.perf_counter()
            contender()
            times[name].append((time.perf_counter() - start) * 1000)
    return {name: statistics.median(samples[1:]) for name, samples in times.items()}


def fill(workspace: Path, files: int) -> Path:
    """Ten files to a folder, as in a typical source tree."""
    for number in range(files):
        folder = workspace / f"package{number // 1000}/module{number // 10 % 100}"
        if number % 10 == 0:
            folder.mkdir(parents=True)
        (folder / f"file{number % 10}.txt").write_text("text\n")
    os.sync()
    time.sleep(2)  # A folder that has just changed is listed again on every call.
    return workspace
