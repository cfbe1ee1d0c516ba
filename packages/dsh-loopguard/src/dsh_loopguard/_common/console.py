"""How the three commands talk to people and scripts. Results go to stdout, and remarks on them to stderr."""

import argparse
import io
import os
import re
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn

from .errors import ToolError, to_json

FAILED, USAGE, INTERRUPTED, BROKEN_PIPE = 1, 2, 130, 141

# Control characters but tab and newline, and those that reorder a line.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class Parser(argparse.ArgumentParser):
    """Reports a wrong command line as JSON too, where it holds --json."""

    _as_json = False

    def parse_known_args(self, args: Sequence[str] | None = None, namespace: Any = None) -> Any:  # type: ignore[override]
        words = list(sys.argv[1:] if args is None else args)
        self._as_json = "--json" in (words[: words.index("--")] if "--" in words else words)
        return super().parse_known_args(words, namespace)

    def error(self, message: str) -> NoReturn:
        if not self._as_json:
            super().error(printable(message))
        print_json(ToolError("BAD_ARGS", f"{message}. Run `{self.prog} --help`.").as_result())
        self.exit(USAGE)


def add_json_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result, or the error, as JSON")


def printable(text: str) -> str:
    """A file's or a model's text must not drive the terminal."""
    return _UNPRINTABLE.sub(" ", text.replace("\r\n", "\n"))


def say(text: str = "") -> None:
    print(printable(text))


def remark(text: str) -> None:
    sys.stdout.flush()
    print(printable(text), file=sys.stderr)


def print_json(value: object) -> None:
    print(_UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", to_json(value)))


@contextmanager
def progress(label: str) -> Iterator[None]:
    """On a terminal, count the seconds that the work takes once it takes more than one."""
    done = threading.Event()

    def tick() -> None:
        seconds = 0
        while not done.wait(1):
            seconds += 1
            print(f"\r{label}, {seconds} s", end="", file=sys.stderr, flush=True)
        print("\r\x1b[K" * bool(seconds), end="", file=sys.stderr, flush=True)

    ticker = threading.Thread(target=tick if sys.stderr.isatty() else None, daemon=True)
    ticker.start()
    try:
        yield
    finally:
        done.set()
        ticker.join()


def usual_exit_code(error: ToolError) -> int:
    return USAGE if error.code.endswith(("BAD_ARGS", "BAD_FILE")) else FAILED


def run(
    program: str,
    work: Callable[[], int],
    *,
    as_json: bool,
    exit_code: Callable[[ToolError], int] = usual_exit_code,
) -> int:
    """Do a command's work, and turn whatever stops it into a message and an exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        try:
            status = _reporting(program, work)
        except ToolError as error:
            if as_json:
                print_json(error.as_result())
            else:
                remark(f"{program}: {error}")
            status = exit_code(error)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # As in `| head`. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BROKEN_PIPE
    return status


def _reporting(program: str, work: Callable[[], int]) -> int:
    code = f"{program.removeprefix('dsh-').upper()}_ERROR"
    try:
        return work()
    except (ToolError, BrokenPipeError):
        raise
    except OSError as error:
        raise ToolError(code, str(error)) from None
    except Exception as error:
        if os.environ.get("DSH_DEBUG"):
            raise
        raise ToolError(
            code,
            f"This is a fault in {program} ({type(error).__name__}: {error}). "
            f"Run `{program} doctor`; DSH_DEBUG=1 shows the traceback.",
        ) from None
