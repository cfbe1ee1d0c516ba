"""One attempt of `loop run`: start a fresh Hermes, show how it gets on, and cut it off at a limit."""

import math
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from ...errors import LoopguardError
from ...host import database
from ...host.terminal import hermes_command
from ..checks import run_program, tail

_ATTEMPT_SECONDS = 3_600
_PROMPT_BYTES = 120_000
_TELL_SECONDS = 15
_SESSION_ID = re.compile(r"^session_id: (\S+)$", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Budget:
    """What is left for the rest of the run."""

    seconds: float = math.inf
    tokens: float = math.inf


@dataclass(frozen=True, slots=True)
class Report:
    handoff: str
    conversation: str | None
    tokens: int | None


def fresh_hermes(
    prompt: str,
    mark: str,
    model: str,
    budget: Budget,
    tell: Callable[[str], None],
    variables: Mapping[str, str],
) -> Report:
    """`mark` is a part of the prompt by which its conversation can be found in Hermes' store."""
    if len(prompt.encode(errors="replace")) > _PROMPT_BYTES:
        raise LoopguardError(
            "LOOPGUARD_BAD_FILE", "The brief is too long for a command line. Shorten the loop."
        )
    argv = [*hermes_command(), "chat", "-Q", f"--query={prompt}", *([f"--model={model}"] if model else [])]
    watcher = _Watcher(mark, budget.tokens, tell)
    outcome = run_program(
        argv, min(_ATTEMPT_SECONDS, budget.seconds), variables=variables, must_stop=watcher.look
    )
    watcher.look()
    # Hermes 0.22 also exits 1 when a turn runs out of steps, and that attempt has been made.
    ended_early = outcome.exit_code == 1 and database.tools_called(watcher.conversation or "")
    if outcome.exit_code and not ended_early:
        printed = tail(f"{outcome.output}\n{outcome.errors}".strip(), 1_000)
        raise LoopguardError(
            "LOOPGUARD_HERMES",
            f"Hermes exited {outcome.exit_code}. Fix the cause and run again; the attempt is not "
            f"lost.\n{printed}",
        )
    if ended_early:
        tell("  Hermes ended this attempt early.")
    # Compression gives a conversation a new id, and the last is the one to resume.
    conversation = [watcher.conversation, *_SESSION_ID.findall(outcome.errors)][-1]
    tokens = database.tokens_used(watcher.conversation or conversation or "", with_children=True)
    if outcome.exit_code is None:
        return Report("The attempt was cut off at a limit.", conversation, tokens)
    # Hermes 0.19 also prints the diff of each edit, even when told to be quiet.
    return Report(database.final_answer(conversation or "") or outcome.output, conversation, tokens)


@dataclass(slots=True)
class _Watcher:
    mark: str
    most_tokens: float
    tell: Callable[[str], None]
    conversation: str | None = None
    started: float = field(default_factory=time.time)
    told_at: float = field(default_factory=time.monotonic)

    def look(self) -> bool:
        """Whether the tokens are used up."""
        if not self.conversation:
            self.conversation = database.conversation_with(self.mark, self.started)
            if not self.conversation:
                return False
            self.tell(f"  Conversation {self.conversation}")
        tokens = database.tokens_used(self.conversation, with_children=True) or 0
        if time.monotonic() - self.told_at >= _TELL_SECONDS:
            self.told_at, tools = time.monotonic(), database.tools_called(self.conversation)
            latest = f", the last of {tools[-1]}" if tools else ""
            self.tell(
                f"  {time.time() - self.started:.0f} s, {tokens:,} tokens, {len(tools)} call(s){latest}"
            )
        return tokens >= self.most_tokens
