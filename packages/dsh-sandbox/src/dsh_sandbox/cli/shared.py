"""What the commands start from, and how they talk about files."""

from argparse import Namespace
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TextIO

from .. import settings
from .._common import console
from ..confine.preview.changes import Change, summarise
from ..confine.request import Machine
from ..host import hermes, session
from ..streams import Sink


class Answer(NamedTuple):
    """The result of a command that `/sandbox` has too."""

    fields: Mapping[str, object]
    """For --json."""
    text: str


def printing(command: Callable[[Namespace], Answer]) -> Callable[[Namespace], int]:
    def run(args: Namespace) -> int:
        answer = command(args)
        if args.json:
            console.print_json(answer.fields)
        else:
            console.say(answer.text)
        return 0

    return run


def load() -> tuple[settings.Settings, Machine]:
    chosen = settings.load(hermes.config(), hermes.config_slips(settings.PLUGIN, settings.NAMES))
    return chosen, Machine.current(session.homes())


def sink(stream: TextIO) -> Sink:
    def write(data: bytes) -> None:
        stream.buffer.write(data)
        stream.buffer.flush()

    return write


def escaped(text: str) -> str:
    """A command chooses file names. Unlike `console.printable`, this shows what was there, on one line."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def tell(text: str) -> None:
    console.remark(f"dsh-sandbox: {escaped(text)}")


def warn_about(protected: Sequence[str]) -> None:
    for path in protected:
        tell(f"the command changed or made {path}, which the host may later execute or obey. Review it.")


def counted(made: Sequence[Change]) -> str:
    return ", ".join(f"{len(paths)} {how}" for how, paths in summarise(made).items())
