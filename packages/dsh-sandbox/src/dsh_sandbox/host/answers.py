"""Add a note for the user to a turn's answer. The same in each dsh package that does so."""

from contextvars import ContextVar

from . import needs

HOOK = "transform_llm_output"

_adding = ContextVar("adding_a_note", default=False)


def is_adding() -> bool:
    """Whether the hook is being called again by `with_note`, and must leave the answer alone."""
    return _adding.get()


def with_note(answer: str, note: str, event: dict[str, object]) -> str:
    """Hermes keeps only the first hook's change, so the other plugins' hooks get to change ours."""
    text, invoke = f"{answer}\n\n{note}", needs.INVOKE_HOOK.find()
    token = _adding.set(True)
    try:
        # Hermes skips a hook that is still running for the same turn.
        again = event | {"response_text": text, "turn_id": f"{event.get('turn_id')}+"}
        results = invoke(HOOK, **again) if invoke else ()
    finally:
        _adding.reset(token)
    return next((each for each in results if each and isinstance(each, str)), text)
