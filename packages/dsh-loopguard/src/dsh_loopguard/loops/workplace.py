"""Where a loop or a graph runs its commands and reads the project: on the host, or in a sandbox.

With a confined terminal, our state stays outside, and all that the agent can influence happens inside.
"""

import os
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import LoopguardError
from ..host import sandbox
from .checks import CHECK_SECONDS, KEPT_BYTES, Command, Outcome, local_shell, run_for_bytes, shell_words, tail
from .definitions import find_definition, read_definition
from .files import FILES_COMPARED, NOT_WORK, Files

_NOT_RUN, _NO_FILE = 125, 3
_LOGGED_CHARS = 2_000
_MOST_BYTES = 64 * 2**20
_FIND = f"find . -mindepth 1 -regextype posix-extended -type d -regex '.*/({NOT_WORK.pattern})' -prune -o"
_ORDINARY_FILES = """xargs -0r sh -c 'for f; do test -f "$f" && printf "%s\\0" "$f"; done' sh"""


@dataclass(slots=True)
class Workplace(Files):
    """The host."""

    folder: str = field(default_factory=os.getcwd)

    def shell(self, command: Command) -> Outcome:
        return local_shell(command)

    def find_definition(self, word: str, library: Path) -> Path:
        return find_definition(word, library)

    def read_definition(self, path: Path, library: Path) -> object:
        return read_definition(path)

    def hand_over(self) -> dict[str, str]:
        """Before another Hermes works here. Returns the variables to start it with."""
        return {}

    def close(self) -> str:
        """Returns what the user should know."""
        return ""


@dataclass(slots=True, kw_only=True)
class Confined(Workplace):
    """A lasting sandbox. What it prints is only ever data."""

    entry: Callable[[], Sequence[str]]
    """The first words of a `dsh-sandbox exec` there."""

    def shell(self, command: Command) -> Outcome:
        words, given = shell_words(command)
        variables = [f"--env={name}={value}" for name, value in command.variables.items()]
        return Outcome.of(
            *self._exec([*variables, f"--log={command.text[:_LOGGED_CHARS]}"], self.folder, words, given)
        )

    def keep_open(self, purpose: str, shown: Iterable[Path], writable: Iterable[Path]) -> None:
        """Open these folders of ours there, in place of those that were last opened for this purpose."""
        flags = [*(f"--show={each}" for each in shown), *(f"--write={each}" for each in writable)]
        self._exec([f"--keep={purpose}", *flags], "/", ["/bin/sh", "-c", ":"])

    def shows(self, folder: Path) -> bool:
        return self._exec((), "/", ["/bin/sh", "-c", 'test -d "$0"', str(folder)])[0] == 0

    def lend(self, path: Path, content: bytes | None) -> None:
        """Make a new folder there for this file, and the file if it has content."""
        write = "" if content is None else f" && cat > {shlex.quote(str(path))}"
        self._ask("/", f"mkdir {shlex.quote(str(path.parent))}{write}", content or b"")

    def take_back(self, path: Path, original: Path, most_bytes: int) -> bytes | None:
        """The content of a file that was lent, if it is an ordinary one.

        Its folder becomes a link to `original`, since a variable or the shell's directory may still name it.
        """
        script = (
            'test -d "$1" || exit; trap \'command -p rm -rf "$1" && command -p ln -s "$2" "$1"\' EXIT; '
            f'test -f "$0" && ! test -h "$0" || exit {_NO_FILE}; command -p head -c {most_bytes} <"$0"'
        )
        words = ["/bin/sh", "-c", script, str(path), str(path.parent), str(original)]
        exit_code, content, _ = self._exec((), "/", words, kept=most_bytes)
        if exit_code not in (0, _NO_FILE):
            raise LoopguardError(
                "LOOPGUARD_UNAVAILABLE", "Its draft was lost in the sandbox. Write it again."
            )
        return content if exit_code == 0 else None

    def walk(self, folder: Path, home: Path) -> Iterator[str]:
        return iter(self._records(folder, rf"{_FIND} ! -xtype d -printf '%P\0'"))

    def digests(self, folder: Path, names: Iterable[str]) -> dict[str, str]:
        digests = dict.fromkeys(names, "")
        given = b"".join(os.fsencode(f"./{name}\0") for name in digests)
        records = self._records(folder, f"{_ORDINARY_FILES} | xargs -0r sha256sum -z", given)
        found = {record.partition("  ./")[2]: record[:32] for record in records}
        return {name: found.get(name, "") for name in digests}

    def fingerprint(self, folder: Path, home: Path) -> object:
        if len(list(self.walk(folder, home))) > FILES_COMPARED:
            return None
        small = r"-type f -size -257k -printf '%p %m\0' -exec sha256sum -z {} +"
        return set(self._records(folder, rf"{_FIND} {small} -o ! -type d -printf '%p %m %s %T@\0'"))

    def _records(self, folder: Path, script: str, given: bytes = b"") -> list[str]:
        """A file that can't be read there is left out, but a program that fails is an error."""
        needed = "find / -maxdepth 0 -xtype d >/dev/null && sha256sum -z </dev/null >/dev/null"
        return os.fsdecode(self._ask(str(folder), f"{needed} || exit; {script}; :", given)).split("\0")[:-1]

    def _ask(self, folder: str, script: str, given: bytes = b"") -> bytes:
        words = ["/bin/sh", "-c", f"PATH=/usr/bin:/bin:$PATH; {script}"]
        exit_code, output, errors = self._exec((), folder, words, given, kept=_MOST_BYTES)
        if exit_code != 0 or len(output) == _MOST_BYTES:
            cause = tail(errors.decode(errors="replace").strip(), 300) or "it is too large"
            raise LoopguardError("LOOPGUARD_UNAVAILABLE", f"Cannot read {folder} in the sandbox: {cause}")
        return output

    def _exec(
        self,
        flags: Sequence[str],
        folder: str,
        words: Sequence[str],
        given: bytes = b"",
        kept: int = KEPT_BYTES,
    ) -> tuple[int | None, bytes, bytes]:
        argv = [*self.entry(), f"--cwd={folder}", *flags, "--", *words]
        exit_code, _, errors = ending = run_for_bytes(argv, CHECK_SECONDS, given=given, kept=kept)
        _, named, cause = errors.decode(errors="replace").rpartition("dsh-sandbox: ")
        if exit_code == _NOT_RUN and named:
            raise sandbox.unavailable(cause.strip())
        return ending


@dataclass(slots=True, kw_only=True)
class UsersSandbox(Confined):
    """For a person's command, which has no conversation: one that lasts while the command needs it."""

    conversation: str
    opened: dict[str, tuple[list[Path], list[Path]]] = field(default_factory=dict)
    """What has yet to be opened, since most commands need no sandbox at all."""
    is_started: bool = False

    @classmethod
    def named(cls, conversation: str) -> "UsersSandbox":
        def entry() -> list[str]:
            words, place.is_started = sandbox.entry(conversation), True
            return words

        place = cls(entry=entry, conversation=conversation)
        return place

    def keep_open(self, purpose: str, shown: Iterable[Path], writable: Iterable[Path]) -> None:
        self.opened[purpose] = list(shown), list(writable)

    def shell(self, command: Command) -> Outcome:
        while self.opened:
            purpose, folders = self.opened.popitem()
            Confined.keep_open(self, purpose, *folders)
        return Confined.shell(self, command)

    def hand_over(self) -> dict[str, str]:
        if (fixed := sandbox.fixed_folder()) not in (None, self.folder):
            cause = f"terminal.cwd would make each attempt work in {fixed}, and not where the checks run."
            raise LoopguardError(
                "LOOPGUARD_BAD_ARGS", f"{cause} Run the loop there, or set terminal.cwd to `.`."
            )
        self.close()  # Only one sandbox at a time can hold a conversation's changes.
        return {sandbox.CONVERSATION_VARIABLE: self.conversation}

    def close(self) -> str:
        was_started, self.is_started = self.is_started, False
        return sandbox.close(self.conversation) if was_started else ""


@dataclass(slots=True, kw_only=True)
class AgentsSandbox(Confined):
    """For a command that the agent typed. It can name only what it can see, and the user's definitions."""

    works_for: Sequence[str] = ()
    """The inboxes of the graphs in which the agent is a node."""

    def move_to(self, folder: str, start: str) -> None:
        """State belongs to a folder, so the agent may not name another project's."""
        found = self._ask(os.path.join(self.folder, folder), "pwd -P; if test -w .; then echo; fi")
        self.folder = os.fsdecode(found).rstrip("\n")
        if not found.endswith(b"\n\n") and self.folder != os.path.realpath(start):
            message = f"{self.folder} is outside the project. Run this in {start}."
            raise LoopguardError("LOOPGUARD_DENIED", message)

    def find_definition(self, word: str, library: Path) -> Path:
        def is_file(path: Path) -> bool:
            words = ["/bin/sh", "-c", 'test -f "$0"', str(path)]
            return path.is_file() if path.parent == library else self._exec((), "/", words)[0] == 0

        return find_definition(word, library, self.folder, is_file)

    def read_definition(self, path: Path, library: Path) -> object:
        if path.parent == library:
            return read_definition(path)
        words = ["/bin/sh", "-c", f'command -p head -c {_MOST_BYTES} <"$0"', str(path)]
        exit_code, data, _ = self._exec((), "/", words, kept=_MOST_BYTES)
        if exit_code != 0:
            raise LoopguardError("LOOPGUARD_BAD_FILE", f"Cannot read {path} in the sandbox.")
        return read_definition(path, data)
