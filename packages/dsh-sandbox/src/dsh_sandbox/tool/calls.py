"""What every tool call goes through: the operator's consent, Hermes' guards, and one JSON object back."""

import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from . import host, output, settings
from .errors import SandboxError
from .host import access

# Hermes' limit for the smallest context window that it accepts.
_SMALLEST_RESULT_LIMIT = 39_321
# Left free for what hooks add to a result.
_HOOK_MARGIN = 1500

Result = Mapping[str, object]


@dataclass(frozen=True, slots=True)
class Call:
    prefix: str
    """Starts the error codes: SANDBOX or REMOTE."""
    session_id: str
    task_id: str
    settings: settings.Settings
    max_json: int
    redact: Callable[[str], str]

    def capture(self) -> output.Capture:
        return output.Capture(min(self.settings.max_output_chars, self.max_json))

    def admit(self, *, allow_host: bool) -> None:
        """Refuse where the operator has withheld the terminal."""
        if reason := access.refusal(
            "terminal",
            session_id=self.session_id,
            task_id=self.task_id,
            platforms=self.settings.platforms,
            allow_host=allow_host,
            where=settings.WHERE,
        ):
            raise SandboxError(f"{self.prefix}_DENIED", reason)

    def approve(self, commands: Iterable[str], backend: str) -> None:
        """Put each command to Hermes' dangerous-command guard, which may ask the user."""
        for command in commands:
            try:
                objection = host.command_objection(command, backend)
            except Exception as error:  # noqa: BLE001 - whatever went wrong, the command is not approved
                objection = (
                    f"The guard could not be consulted ({type(error).__name__}: {error}). "
                    "Check that this plugin supports the installed Hermes."
                )
            if objection:
                message = f"Hermes' dangerous-command guard did not approve this. {objection:.2000}"
                raise SandboxError(f"{self.prefix}_DENIED", message)


def serve(prefix: str, work: Callable[[Call], Result], command: str, context: Mapping[str, object]) -> str:
    """Do a tool's work and render its result or its error. `command` tells how to redact the output."""
    try:
        call = Call(
            prefix,
            session_id=str(context.get("session_id") or ""),
            task_id=str(context.get("task_id") or ""),
            settings=settings.load(host.config()),
            max_json=(host.result_limit() or _SMALLEST_RESULT_LIMIT) - _HOOK_MARGIN,
            redact=host.redactor(command),  # Loaded first: without it, nothing may run.
        )
        try:
            result = work(call)
        except SandboxError as error:
            result = {**error.as_result(), "error": call.redact(str(error))}
        return output.render(result, call.redact, call.settings.max_output_chars, call.max_json)
    except SandboxError as error:
        return output.dumps({"error": str(error), "code": error.code.replace("SANDBOX", prefix)})
    except Exception as error:
        logging.getLogger(__name__).exception("A tool call failed")
        message = f"{type(error).__name__}: {error!s:.500}. Run `dsh-sandbox doctor`; Hermes' log has more."
        return output.dumps({"error": message, "code": f"{prefix}_ERROR"})
