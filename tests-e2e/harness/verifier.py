"""Proves that a tool ran, from its side effect or from what it returned. The model's prose never counts."""

import secrets
from pathlib import Path
from shlex import quote

from .runner import HermesRunner
from .transcript import Run, ToolResult


class Verifier:
    """Looks on the machine where Hermes runs. Relative paths are in the workspace."""

    def __init__(self, runner: HermesRunner) -> None:
        self._runner = runner

    @staticmethod
    def token() -> str:
        """A random word, also a valid identifier, that no model can guess."""
        return f"w{secrets.token_hex(6)}"

    def exists(self, path: str | Path) -> bool:
        target = quote(str(self._runner.workspace / path))
        return self._runner.sh(f"test -e {target} -o -L {target} && echo yes || echo no").endswith("yes\n")

    def peek(self, path: str | Path) -> str | None:
        """The file's text, or None without one. For polling, since a file that is replaced may be away."""
        # The marks set the file apart from what a login script may print before it.
        mark, target = self.token(), quote(str(self._runner.workspace / path))
        printed = self._runner.sh(f"printf {mark}; cat {target} 2>/dev/null && printf {mark}; true")
        return printed.split(mark)[1] if printed.count(mark) == 2 else None

    def read(self, path: str | Path) -> str:
        content = self.peek(path)
        assert content is not None, f"{path} does not exist or can't be read"
        return content

    def file_holds(self, path: str | Path, text: str) -> None:
        content = self.read(path)
        assert text in content, f"{path} does not hold {text!r}: {content[:500]!r}"

    def no_file(self, path: str | Path) -> None:
        assert not self.exists(path), f"{path} exists"

    def received(self, run: Run, tool: str, *texts: str) -> ToolResult:
        """The first result of `tool` that reached the model with all of `texts` in it."""
        for result in run.results_of(tool):
            if all(text in result.text for text in texts):
                return result
        seen = "\n".join(f"  {result.tool}: {result.text[:300]}" for result in run.results)
        raise AssertionError(f"No result of {tool} held {texts}. The model received:\n{seen or '  nothing'}")
