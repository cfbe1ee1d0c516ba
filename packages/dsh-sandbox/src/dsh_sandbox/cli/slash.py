"""`/sandbox` in a chat: the command line's words, for the project that Hermes works in."""

import argparse
import logging
import re
import shlex
from collections.abc import Callable
from typing import NoReturn

from ..confine.policy.paths import within
from ..confine.preview import review, store
from ..errors import BadArguments, SandboxError
from ..host import commands, provider
from ..terminal import boundary
from . import Command, add_grant_commands, add_preview_commands, grant_commands, preview_command
from .shared import Answer, escaped, load

_USAGE = (
    "Use /sandbox status; /sandbox allow or revoke with --domain NAME, --path DIR or --port N; "
    "/sandbox list; /sandbox diff, apply or discard [ID] [PATH…]; or /sandbox log or undo [ID]."
)
_MAX_CHARS = 12_000
_HANDLERS: dict[Command, Callable[[argparse.Namespace], Answer]] = {
    Command.STATUS: grant_commands.status,
    Command.ALLOW: grant_commands.allow,
    Command.REVOKE: grant_commands.revoke,
    Command.LIST: preview_command.show_list,
    Command.DIFF: preview_command.diff_answer,
    Command.LOG: preview_command.show_log,
    Command.APPLY: preview_command.apply,
    Command.DISCARD: preview_command.discard,
    Command.UNDO: preview_command.undo,
}


class _Parser(argparse.ArgumentParser):
    """It prints nothing, and does not exit."""

    def error(self, message: str) -> NoReturn:
        raise BadArguments(f"{message}. {_USAGE}")

    def print_help(self, file: object = None) -> NoReturn:
        raise BadArguments(_USAGE)


def handle(line: str) -> str:
    parser = _Parser(prog="/sandbox")
    add_grant_commands(choices := parser.add_subparsers(required=True, metavar="COMMAND"))
    add_preview_commands(choices, needs_id=False)
    try:
        words = _words(line) or ["status"]
        args = parser.parse_args(words[1:] if words[0] == "preview" else words)
        args.here = provider.starting_folder()
        if "id" in args:
            _choose_preview(args)
        return _for_a_chat(_HANDLERS[args.sandbox_command](args), args)
    except SandboxError as error:
        return str(error)
    except Exception as error:
        logging.getLogger(__name__).exception("/sandbox failed")
        return f"/sandbox failed ({type(error).__name__}: {error}). Run `dsh-sandbox doctor`."


def _choose_preview(args: argparse.Namespace) -> None:
    """Without an id, it is the one that this project has. Among several, nothing is guessed."""
    if args.id and "paths" in args and not store.ID.fullmatch(args.id):
        args.id, args.paths = None, [args.id, *args.paths]
    if args.id:
        return
    (chosen, machine), previews = load(), preview_command.open_store()
    project = boundary.place_of(args.here, machine, chosen).project
    records = {name: its for name, its in previews.records().items() if within(its.workspace, project)}
    holding = [
        name for name, its in records.items() if its.applying or review.of(previews.look(name), quick=True)
    ]
    applied = [name for name, its in records.items() if its.history or its.applying]
    usual = {Command.UNDO: applied, Command.LOG: holding or [*records][-1:]}
    match usual.get(args.sandbox_command, holding):
        case [only]:
            args.id = only
        case []:
            state = "applied" if args.sandbox_command is Command.UNDO else "held"
            raise SandboxError("SANDBOX_UNKNOWN_PREVIEW", f"Nothing is {state} in {escaped(project)}.")
        case several:
            word = args.sandbox_command.name.lower()
            raise BadArguments(
                f"This project has several previews: {', '.join(several)}. Name one, as in "
                f"`/sandbox {word} {several[-1]}`. `/sandbox list` describes them."
            )


def _for_a_chat(answer: Answer, args: argparse.Namespace) -> str:
    """A chat may be on another company's servers, and takes only so much."""
    text = "\n".join([answer.text, *map(escaped, answer.remarks)])
    if "id" not in args:
        return text
    text, word = commands.redactor("")(text[: 2 * _MAX_CHARS]), args.sandbox_command.name.lower()
    shown, note = text.rstrip(), ""
    if len(text) > _MAX_CHARS:
        shown = text[:_MAX_CHARS].rpartition("\n")[0]
        note = f"\nThis is cut short. `dsh-sandbox preview {word} {args.id}` shows all of it."
    if args.sandbox_command in (Command.DIFF, Command.LOG):  # Or a chat would read it as Markdown.
        fence = "`" * max(3, 1 + max(map(len, re.findall("`+", shown)), default=0))
        shown = f"{fence}{'diff' * (word == 'diff')}\n{shown}\n{fence}"
    return shown + note


def _words(line: str) -> list[str]:
    try:
        # A phone turns two hyphens into a dash.
        return ["--" + word[1:] if word.startswith(("—", "–")) else word for word in shlex.split(line)]
    except ValueError as error:
        raise BadArguments(f"{error}. {_USAGE}") from None
