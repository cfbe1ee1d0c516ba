"""Starts the real Hermes in a temporary home of its own."""

import json
import os
import re
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from shlex import join, quote
from typing import Any

from .backends import Backend, BackendError, Local, run_script
from .endpoint import Endpoint, Model
from .models import ScriptedModel
from .script import Reply, Script
from .transcript import Request, Run

PLUGINS = ("dsh-lsp", "dsh-sandbox", "dsh-loopguard")

# With its defaults Hermes reaches for the network, and makes model calls that no test asked for.
QUIET_CONFIG = {
    "security": {"tirith_enabled": False, "allow_lazy_installs": False},
    "model_catalog": {"enabled": False},
    "compression": {"enabled": False},
    "lsp": {"enabled": False},
    # The probe runs pip at each start, and what it says of the machine depends on the load.
    "agent": {"verify_on_stop": False, "environment_probe": False},
    "auxiliary": {"title_generation": {"enabled": False}},
    "memory": {"nudge_interval": 0},
    "skills": {"creation_nudge_interval": 0},
    "curator": {"enabled": False},
}


class HermesRunner:
    """One Hermes home and one workspace. Their paths are those of the machine where Hermes runs."""

    def __init__(
        self,
        backend: Backend | None = None,
        model: Model | None = None,
        *,
        parent: Path | None = None,
        bin_folder: str = "",
        plugins: Sequence[str] = PLUGINS,
        timeout: float = 120,
    ) -> None:
        self.backend = backend or Local()
        self.timeout = timeout
        folder = quote(str(parent)) if parent else '"${TMPDIR:-/tmp}"'
        # Hermes' installer puts it in ~/.local/bin, which a command over SSH does not have on its PATH.
        *_, root, search_path = self.sh(
            f'mkdir -p {folder} && cd "$(mktemp -d {folder}/hermes-e2e-XXXXXX)" && '
            'mkdir -p home/hermes workspace && echo && pwd -P && echo "$PATH:$HOME/.local/bin"'
        ).splitlines()
        self.root = Path(root)
        self.home = self.root / "home"
        # Not ~/.hermes: under pytest, newer Hermes takes that for the user's real one and won't open it.
        self.hermes_home = self.home / "hermes"
        self.workspace = self.root / "workspace"
        self.endpoint = Endpoint(model or ScriptedModel())
        self._ports: list[int] = []
        self.checks_ending = True
        self.runs: list[Run] = []
        url = self.expose(self.endpoint.port)
        self.env = {
            "PATH": f"{bin_folder}:{search_path}".removeprefix(":"),
            "HOME": str(self.home),
            "HERMES_HOME": str(self.hermes_home),
            "LANG": "C.UTF-8",
            **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), url),
            **dict.fromkeys(("NO_PROXY", "no_proxy"), "127.0.0.1,localhost,::1"),
        }
        """The whole environment of Hermes: nothing else is inherited."""
        # Coverage inside Hermes slows every start, so only `tools/test --all` asks for it.
        if isinstance(self.backend, Local) and os.environ.get("DSH_COVER_HERMES"):
            self.env |= {name: value for name, value in os.environ.items() if name.startswith("COVERAGE_")}
        self.config: dict[str, Any] = {}
        model_config = {"provider": "custom", "default": self.endpoint.model.name, "api_key": "none"}
        self.configure(
            **QUIET_CONFIG,
            # 64K is the smallest context that Hermes accepts, so its results are cut soonest.
            model=model_config | {"base_url": f"{url}/v1", "context_length": 65536},
            plugins={"enabled": list(plugins)},
        )

    def __enter__(self) -> "HermesRunner":
        return self

    def __exit__(self, *exception: object) -> None:
        self.endpoint.close()
        self.sh(f"chmod -R u+rwX {quote(str(self.root))}; rm -rf {quote(str(self.root))}")

    def expose(self, port: int) -> str:
        """Let Hermes reach a loopback port of ours. Returns the URL that it must use."""
        self._ports.append(port)
        return f"http://127.0.0.1:{self.backend.port_there(port)}"

    def sh(self, script: str) -> str:
        return run_script(self.backend, script)

    def write(self, path: str | Path, text: str) -> Path:
        """Write a file, by default in the workspace."""
        target = self.workspace / path
        self.sh(f"mkdir -p {quote(str(target.parent))} && printf %s {quote(text)} > {quote(str(target))}")
        return target

    def configure(self, **sections: Any) -> None:
        """Merge these top-level sections into Hermes' config.yaml."""
        self.config = _merged(self.config, sections)
        self.write(self.hermes_home / "config.yaml", json.dumps(self.config, indent=2, ensure_ascii=False))

    def settings(self, plugin: str, **values: Any) -> None:
        self.configure(plugins={"entries": {plugin: {"settings": values}}})

    def play(
        self,
        cue: str,
        script: Script,
        others: Mapping[str, Script] | None = None,
        side: Callable[[Request], Reply] | None = None,
    ) -> None:
        """Give the model a script for the conversation whose user message holds `cue`.

        `others` are more of those, for subagents and workers; they win where both cues match.
        """
        for each_cue, each_script in [(cue, script), *(others or {}).items()]:
            self.endpoint.scripts.add(each_cue, each_script)
        if side:
            self.endpoint.scripts.side = side

    def chat(
        self,
        prompt: str,
        script: Script = (),
        *,
        toolsets: Sequence[str] = (),
        others: Mapping[str, Script] | None = None,
        side: Callable[[Request], Reply] | None = None,
        args: Sequence[str] = (),
        timeout: float | None = None,
        check: bool = True,
    ) -> Run:
        """`hermes chat -q PROMPT`. With `check`, Hermes must end well and in time."""
        self.play(prompt, script, others, side)
        chosen = ["-t", ",".join(toolsets)] if toolsets else []
        run = self.command("hermes", "chat", "-Q", f"--query={prompt}", *chosen, *args, timeout=timeout)
        if check and self.checks_ending:
            assert not run.timed_out, f"Hermes did not finish in time:\n{run.output}{run.stderr}"
            assert run.exit_code == 0, f"Hermes ended with {run.exit_code}:\n{run.output}{run.stderr}"
        return run

    def command(self, *argv: str, timeout: float | None = None) -> Run:
        """Run any command as Hermes' user would: in the workspace, with Hermes' environment."""
        first = len(self.endpoint.requests)
        pid_file = quote(str(self.root / f"pid-{os.urandom(4).hex()}"))
        variables = [f"{name}={value}" for name, value in self.env.items()]
        script = (
            f"cd {quote(str(self.workspace))} && echo $$ > {pid_file} && "
            f"exec env -i {join([*variables, *argv])} </dev/null\n"
        )
        pipe = subprocess.PIPE
        with subprocess.Popen(
            self.backend.shell(self._ports), stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
        ) as process:
            timed_out = False
            try:
                stdout, stderr = process.communicate(script.encode(), timeout or self.timeout)
            except subprocess.TimeoutExpired:
                timed_out = True
                stdout, stderr = self._stop(process, pid_file)
            except BaseException:
                self._stop(process, pid_file)
                raise
        errors = stderr.decode(errors="replace")
        session = re.search(r"^session_id: (\S+)", errors, re.MULTILINE)
        run = replace(
            self.run_since(first, stdout.decode(errors="replace")),
            stderr=errors,
            exit_code=process.returncode,
            timed_out=timed_out,
            session_id=session[1] if session else "",
        )
        self.runs.append(run)
        return run

    def work_on_card(self, card: str) -> str:
        """Dispatch a Kanban card, and return its status once its worker has ended.

        A worker goes on writing in the home after it has completed its card.
        """
        show = ("hermes", "kanban", "show", card, "--json")
        self.command("hermes", "kanban", "dispatch")
        events = json.loads(self.command(*show).output)["events"]
        [pid] = [each["payload"]["pid"] for each in events if each["kind"] == "spawned"]
        self.sh(f"while grep -qs '^State:.[^Z]' /proc/{pid}/status; do sleep 0.1; done")
        return str(json.loads(self.command(*show).output)["task"]["status"])

    def run_since(self, first: int, output: str) -> Run:
        """What reached the model from request number `first` on."""
        if self.endpoint.failures:
            raise self.endpoint.failures.pop(0)
        requests = self.endpoint.requests[first:]
        return Run([r for r in requests if r.tools], [r for r in requests if not r.tools], output)

    def _stop(self, process: subprocess.Popen[bytes], pid_file: str) -> tuple[bytes, bytes]:
        # The process here may be only ssh or docker, so the signal is sent where Hermes runs.
        # TERM comes first, to let Hermes close its browser and its shells.
        for signal in ("TERM", "KILL"):
            self.sh(f'kill -{signal} "$(cat {pid_file})" 2>/dev/null; true')
            try:
                return process.communicate(timeout=20)
            except subprocess.TimeoutExpired:
                continue
        process.kill()
        raise BackendError("A process that Hermes started outlived it and holds its output open.")


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        both_mappings = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = _merged(base[key], value) if both_mappings else value
    return merged
