"""What the commands start from, and how they talk about files."""

from argparse import Namespace
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TextIO

from .. import settings
from .._common import console
from ..confine.request import Machine
from ..host import hermes, session
from ..streams import Sink
from ..tool import results


class Answer(NamedTuple):
    """The result of a command that `/sandbox` has too."""

    fields: Mapping[str, object]
    """For --json."""
    text: str
    remarks: Sequence[str] = ()
    """For stderr."""


def printing(command: Callable[[Namespace], Answer]) -> Callable[[Namespace], int]:
    def run(args: Namespace) -> int:
        answer = command(args)
        if args.json:
            console.print_json(answer.fields)
        else:
            console.say(answer.text)
        for remark in answer.remarks:
            tell(remark)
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
        tell(results.review_it(path))
