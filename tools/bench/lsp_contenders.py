"""The three that answer "who refers to this?": the lsp tool, ty with nothing around it, and Serena."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SERENA = ("serena-agent==2.1.0", "pyright==1.1.414", "ty==1.5.0")


@dataclass(frozen=True, slots=True)
class Symbol:
    file: str
    name: str
    """Qualified within the file."""

    @property
    def word(self) -> str:
        return self.name.rpartition(".")[2]

    def position(self, root: Path) -> dict[str, int]:
        text = (root / self.file).read_text()
        owner = text.find(f"class {self.name.partition('.')[0]}") if "." in self.name else 0
        offset = re.compile(rf"(?:def|class) ({self.word})\b").search(text, owner).start(1)
        return {"line": text.count("\n", 0, offset), "character": offset - text.rfind("\n", 0, offset) - 1}


class Contender:
    def __init__(self, argv: list[Any], root: Path, env: dict[str, str] | None = None) -> None:
        pipe = subprocess.PIPE
        self.root = root
        self.process = subprocess.Popen(
            argv,
            cwd=root,
            env=env,
            stdin=pipe,
            stdout=pipe,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def write(self, data: bytes) -> None:
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def close(self) -> None:
        self.process.stdin.close()
        try:
            self.process.wait(10)
        except subprocess.TimeoutExpired:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
        self.process.stdout.close()


class Ours(Contender):
    def __init__(self, root: Path) -> None:
        super().__init__([sys.executable, Path(__file__).with_name("lsp_worker.py")], root)
        self.megabytes = 0.0
        self.processor_seconds = 0.0
        """What the last call took in our own process."""
        self.process.stdout.readline()

    def result(self, **arguments: Any) -> str:
        self.write(json.dumps(arguments).encode() + b"\n")
        result, self.megabytes, self.processor_seconds = json.loads(self.process.stdout.readline())
        return result

    def call(self, **arguments: Any) -> str:
        """Only a complete answer will do."""
        result = self.result(**arguments)
        if result.startswith(('{"error"', '{"incomplete"')):
            raise RuntimeError(result[:500])
        return result

    def references(self, symbol: Symbol, **paging: int) -> str:
        return self.call(action="references", file=symbol.file, symbol=symbol.name, **paging)


class BareTy(Contender):
    """Set up to see the same code as ours, and given positions that were worked out beforehand."""

    def __init__(self, root: Path, positions: dict[Symbol, dict[str, int]]) -> None:
        super().__init__([Path(sysconfig.get_path("scripts"), "ty"), "server"], root)
        self._positions = positions
        self._id = 0
        folders = [{"uri": root.as_uri(), "name": root.name}]
        environment = {"python-platform": "all", "python": str(root / ".venv")}
        options = {"configuration": {"environment": environment}}
        self._request("initialize", capabilities={}, workspaceFolders=folders, initializationOptions=options)
        self._send(method="initialized", params={})

    def references(self, symbol: Symbol) -> list[Any]:
        return self._request(
            "textDocument/references",
            textDocument={"uri": (self.root / symbol.file).as_uri()},
            position=self._positions[symbol],
            context={"includeDeclaration": True},
        )

    def _send(self, **message: Any) -> None:
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))

    def _request(self, method: str, **params: Any) -> Any:
        self._id += 1
        self._send(id=self._id, method=method, params=params)
        while True:
            length = int(self.process.stdout.readline().split(b":")[1])
            while self.process.stdout.readline().strip():
                pass
            message = json.loads(self.process.stdout.read(length))
            if "method" not in message:
                return message["result"]


def install_serena(cache: Path) -> Path:
    """In an environment of its own. It is under the GPL, so it is run and never imported."""
    folder = cache / "serena-2.1.0"
    if not (folder / "bin/serena").exists():
        subprocess.run(["uv", "venv", "-q", "--clear", "-p", sys.executable, folder], check=True)
        subprocess.run(["uv", "pip", "install", "-q", "-p", folder / "bin/python", *SERENA], check=True)
    return folder / "bin"


class Serena(Contender):
    def __init__(self, programs: Path, backend: str, root: Path, home: Path) -> None:
        language, program = {"pyright": ("python", "pyright-langserver"), "ty": ("python_ty", "ty")}[backend]
        home.mkdir()
        config = {
            "web_dashboard": False,
            "agent_interface": "tools",
            "token_count_estimator": "CHAR_COUNT",
            "ls_specific_settings": {language: {"ls_path": str(programs / program)}},
            "default_max_tool_answer_chars": 10_000_000,
            "tool_timeout": 900,
            "projects": [],
        }
        (home / "serena_config.yml").write_text(json.dumps(config))
        shutil.rmtree(root / ".serena", ignore_errors=True)
        (root / ".serena").mkdir()
        (root / ".serena/project.yml").write_text(
            json.dumps({"project_name": "h", "language_servers": [language]})
        )
        env = os.environ | {"SERENA_HOME": str(home), "SERENA_USAGE_REPORTING": "false"}
        env["PYRIGHT_PYTHON_IGNORE_WARNINGS"] = "1"  # Or it looks up the newest version online.
        super().__init__(
            [programs / "serena", "start-mcp-server", "--project", root, "--context", "ide"], root, env
        )
        self._id = 0
        client = {"name": "bench", "version": "1"}
        self._request("initialize", protocolVersion="2024-11-05", capabilities={}, clientInfo=client)
        self.write(b'{"jsonrpc": "2.0", "method": "notifications/initialized"}\n')

    def references(self, symbol: Symbol) -> str:
        arguments = {"name_path": "/" + symbol.name.replace(".", "/"), "relative_path": symbol.file}
        result = self._request("tools/call", name="find_referencing_symbols", arguments=arguments)
        text = result["content"][0]["text"]
        if result.get("isError") or text.startswith("Error"):
            raise RuntimeError(text[:500])
        return text

    def _request(self, method: str, **params: Any) -> Any:
        self._id += 1
        self.write(
            json.dumps({"jsonrpc": "2.0", "id": self._id, "method": method, "params": params}).encode()
            + b"\n"
        )
        while (message := json.loads(self.process.stdout.readline())).get("id") != self._id:
            pass
        return message["result"]
