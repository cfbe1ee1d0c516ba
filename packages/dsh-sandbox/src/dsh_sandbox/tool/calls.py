"""What every tool call goes through: the operator's consent, Hermes' guards, and one JSON object back."""

import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial

from .. import output, settings
from .._common.errors import to_json
from ..confine.policy import GuardedFiles
from ..errors import SandboxError
from ..host import access, commands, hermes, session, writes
from ..host.need import UnmetNeed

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
    interrupted: Callable[[], bool]
    """Also Hermes' heartbeat, so ask it often during long work."""

    def capture(self) -> output.Capture:
        return output.Capture(min(self.settings.max_output_chars, self.max_json))

    def refuse_if(self, reason: str | None) -> None:
        if reason:
            raise SandboxError(f"{self.prefix}_DENIED", f"{reason:.2000}")

    def admit(self, *, allow_host: bool, toolset: str = "terminal") -> None:
        """Refuse where the operator has withheld this toolset of Hermes'."""
        self.refuse_if(
            access.refusal(
                toolset,
                session_id=self.session_id,
                task_id=self.task_id,
                platforms=self.settings.platforms,
                allow_host=allow_host,
                where=settings.WHERE,
            )
        )

    def obey_deny_rules(self, scripts: Iterable[str]) -> None:
        self._consult(commands.denial, scripts)

    def approve(self, scripts: Iterable[str], backend: str) -> None:
        """Put each command to Hermes' dangerous-command guard, which may ask the user."""
        self._consult(lambda script: commands.objection(script, backend), scripts)

    def _consult(self, guard: Callable[[str], str | None], scripts: Iterable[str]) -> None:
        for script in scripts:
            try:
                objection = guard(script)
            except Exception as error:  # noqa: BLE001 - whatever went wrong, the command is not approved
                objection = f"It could not be consulted ({error}). Run `dsh-sandbox doctor`."
            self.refuse_if(objection and f"Hermes' command guard did not approve this. {objection}")


def guarded_files(task_id: str) -> GuardedFiles | None:
    """The files whose change Hermes would ask the user about."""
    names = commands.instruction_names()
    applies = partial(writes.needs_consent, task_id=task_id)
    return GuardedFiles(names, commands.INSTRUCTION_FOLDERS, applies) if names else None


def serve(prefix: str, work: Callable[[Call], Result], command: str, context: Mapping[str, object]) -> str:
    """Do a tool's work and render its result or its error. `command` tells how to redact the output."""
    try:
        slips = hermes.config_slips(settings.PLUGIN, settings.NAMES)
        call = Call(
            prefix,
            session_id=str(context.get("session_id") or ""),
            task_id=str(context.get("task_id") or ""),
            settings=settings.load(hermes.config(), slips, f"{prefix}_BAD_CONFIG"),
            max_json=session.result_limit() - _HOOK_MARGIN,
            # Loaded first: without these, nothing may run.
            redact=commands.redactor(command),
            interrupted=access.heartbeat(f"{prefix.lower()} command running"),
        )
        try:
            result = work(call)
        except SandboxError as error:
            result = {**error.as_result(), "error": call.redact(str(error))}
        return output.render(result, call.redact, call.settings.max_output_chars, call.max_json)
    except SandboxError as error:
        return to_json(error.as_result())
    except UnmetNeed as error:
        message = f"The call was refused, because {error}. Run `dsh-sandbox doctor`."
        return to_json({"error": message, "code": f"{prefix}_DENIED"})
    except Exception as error:
        logging.getLogger(__name__).exception("A tool call failed")
        message = f"{type(error).__name__}: {error!s:.500}. Run `dsh-sandbox doctor`; Hermes' log has more."
        return to_json({"error": message, "code": f"{prefix}_ERROR"})
