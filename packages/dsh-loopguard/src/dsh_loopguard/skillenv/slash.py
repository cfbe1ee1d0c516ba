"""`/hev` in a conversation."""

from ..errors import LoopguardError
from ..host import conversation, skills
from . import parser
from .commands import Commands
from .middleware import open_choices


def open_commands(session_id: str | None) -> Commands:
    return Commands(open_choices(), skills.installed, skills.full_catalog, session_id)


def slash(raw_args: str) -> str:
    # The gateway would send a command whose handler raised to the model, as a prompt.
    try:
        here = conversation.current()
        with conversation.in_profile(here.profile_home if here else None):
            return parser.execute(open_commands(here.id if here else None), parser.split(raw_args)).text
    except LoopguardError as error:
        return str(error)
    except Exception as failure:  # noqa: BLE001
        return f"/hev failed ({type(failure).__name__}: {failure}). Run `hermes dsh-loopguard doctor`."
