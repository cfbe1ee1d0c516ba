"""Run one shell command in each sandbox, with a writable workspace and otherwise its defaults."""

import json
import os
import signal
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sandbox_rig import tool

OURS, CODEX, SRT = "dsh-sandbox", "Codex", "sandbox-runtime"
_SECONDS = 60  # A job that hangs has failed.
_PACKAGES = ("@anthropic-ai/sandbox-runtime@0.0.78", "@openai/codex@0.177.3")
_MOUNT_POINTS = [Path("/tmp", name) for name in (".git", ".codex", ".aws", ".agents")]

Runner = Callable[[str, Path], tuple[int, str]]
"""From a command and its workspace to the exit code and standard output."""


def install(cache: Path) -> Path:
    folder = cache / "sandbox-peers"
    if not (folder / "node_modules/.bin/codex").exists():
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(
            ["npm", "install", "--silent", "--no-audit", "--prefix", folder, *_PACKAGES], check=True
        )
    return folder / "node_modules"


@contextmanager
def tidying_up() -> Iterator[None]:
    """The peers leave empty mount points in /tmp, where a .git makes other tools see a checkout."""
    absent = [path for path in _MOUNT_POINTS if not path.exists()]
    try:
        yield
    finally:
        for path in absent:
            with suppress(OSError):
                path.rmdir()


def execute(argv: list[str | Path], workspace: Path) -> tuple[int, str]:
    pipe = subprocess.PIPE
    with subprocess.Popen(
        argv,
        cwd=workspace,
        stdin=subprocess.DEVNULL,
        stdout=pipe,
        stderr=pipe,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            stdout = process.communicate(timeout=_SECONDS)[0]
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            stdout = ""
    return process.returncode, stdout


def commands(home: Path, modules: Path) -> dict[str, list[str | Path]]:
    """For each sandbox, the words that go before a program and its arguments."""
    # Neither peer should report to its maker, or look for updates, from a benchmark.
    (home / ".codex").mkdir(exist_ok=True)
    (home / ".codex/config.toml").write_text(
        "check_for_update_on_startup = false\n[analytics]\nenabled = false\n"
    )
    srt_settings = home / "srt.json"
    filesystem = {"denyRead": [], "allowWrite": ["."], "denyWrite": []}
    srt_settings.write_text(
        json.dumps({"network": {"allowedDomains": [], "deniedDomains": []}, "filesystem": filesystem})
    )
    # What the `codex` command starts, after Node has started.
    native = next(modules.glob("@openai/codex-linux-*/vendor/*/bin/codex"))
    in_workspace = ["sandbox", "-P", ":workspace", "--"]
    return {
        OURS: [OURS, "run", "--mode", "rw-workspace", "--"],
        "Codex's native binary": [native, *in_workspace],
        CODEX: [modules / ".bin/codex", *in_workspace],
        SRT: [modules / ".bin/srt", "--settings", srt_settings, "--"],
    }


def call(command: str, workspace: Path) -> tuple[int, str]:
    """Our tool, in this process."""
    result = tool(cmd=command, mode="rw-workspace", workspace=str(workspace), timeout=_SECONDS)
    return result["exit_code"], result["stdout"]


def runners(home: Path, modules: Path) -> dict[str, Runner]:
    prefixes = commands(home, modules)

    def runner(name: str) -> Runner:
        return lambda command, workspace: execute([*prefixes[name], "sh", "-c", command], workspace)

    return {OURS: call, CODEX: runner(CODEX), SRT: runner(SRT)}
