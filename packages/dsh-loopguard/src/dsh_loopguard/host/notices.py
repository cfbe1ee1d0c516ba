"""Tell the user something, and tell the script that started Hermes."""

import atexit
import os
import sys
from collections.abc import Callable
from typing import Any

from . import answers, needs
from .conversation import in_background_review, interactive_cli

Source = Callable[[str], str]
"""Takes a conversation's id, and gives up what is to be added to its answer."""

_context: Any = None
_sources: list[Source] = []


def add_to_answers(ctx: Any, source: Source) -> None:
    """Hermes uses only the first hook that changes an answer, so our features share one."""
    global _context, _sources
    if _context is not ctx:
        _context, _sources = ctx, []
        ctx.register_hook(answers.HOOK, _hook_for(ctx, _sources))
    _sources.append(source)


def _hook_for(ctx: Any, sources: list[Source]) -> Callable[..., str | None]:
    def add_notes(response_text: str = "", session_id: str = "", **event: Any) -> str | None:
        if in_background_review() or answers.is_adding():
            return None
        if not (notes := [note for each in sources if (note := each(session_id))]):
            return None
        text = "\n".join(notes)
        if not needs.SHOWS_ADDITIONS.find():
            _show_after_stream(interactive_cli(ctx), text)
        return answers.with_note(response_text, text, event | {"session_id": session_id})

    return add_notes


def _show_after_stream(cli: Any, text: str) -> None:
    """An older CLI does not show what a hook adds to an answer that it has streamed."""
    if needs.STREAM_STARTED.of(cli) and needs.STREAM_SHOWN.of(cli) and (show := needs.STREAM_TEXT.of(cli)):
        show(f"\n\n{text}")
    elif cli is None and _is_hermes_command() and {"-Q", "-Qq", "--quiet"}.isdisjoint(sys.argv):
        print(f"\n{text}", file=sys.stderr, flush=True)  # Under `chat -q`, it gives plugins no CLI.


def show_at_once(ctx: Any, conversation: str, text: str) -> bool:
    """False unless this conversation is on the screen of the interactive CLI."""
    cli = interactive_cli(ctx)
    if not (needs.CLI_SCREEN.of(cli) and cli.session_id == conversation):
        return False
    print(text, flush=True)
    return True


def fail_single_query(ctx: Any, platform: object, exit_code: int) -> None:
    """Under `hermes chat -q`, end the process with this code. Hermes gives a plugin no say in its own."""
    if platform == "cli" and not needs.CLI_SCREEN.of(interactive_cli(ctx)) and _is_hermes_command():
        atexit.register(_exit_after_the_others, exit_code)


def _is_hermes_command() -> bool:
    """A program that embeds Hermes' agent keeps its own exit code."""
    return any(word.startswith(("-q", "--query", "-Qq")) for word in sys.argv[1:]) and "chat" in sys.argv


def _exit_after_the_others(exit_code: int) -> None:
    atexit.unregister(_exit_after_the_others)
    atexit._run_exitfuncs()
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(exit_code)
