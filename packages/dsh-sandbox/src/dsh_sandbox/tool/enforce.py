"""The setting `enforce`: block Hermes' tools that would run the model's code unconfined."""

from ..host import access, commands, deferral, hermes


def before_tool_call(tool_name: str = "", task_id: str = "", session_id: str = "", **_: object) -> object:
    if tool_name not in commands.UNCONFINED_TOOLS:
        return None
    try:
        message = _why_blocked(tool_name, task_id, session_id)
    except Exception as error:  # noqa: BLE001 - Hermes 0.19 would log it, and run the tool
        message = (
            f"dsh-sandbox could not tell whether its setting enforce allows {tool_name} ({error!s:.300}). "
            "The operator can run `dsh-sandbox doctor`."
        )
    return message and {"action": "block", "message": message}


def _why_blocked(tool: str, task_id: str, session_id: str) -> str | None:
    from .. import settings

    chosen, problems = settings.read(hermes.config(), hermes.config_slips(settings.PLUGIN, settings.NAMES))
    # An `enforce` that is garbled, misplaced or in an unreadable file was most likely meant to be on.
    for problem in problems:
        if problem.key == "enforce" or (not problem.key and b"enforce" in hermes.config_file().read_bytes()):
            return f"{tool} is off until the dsh-sandbox setting enforce is corrected. {problem.message}"
    if access.is_confined(task_id):
        if tool not in commands.NEVER_CONFINED_TOOLS or (
            tool in chosen.allow_unconfined and not chosen.enforce
        ):
            return None
        return (
            f"{tool} would run outside the sandbox, so it is off while the terminal is confined. "
            f"The operator can list it in {settings.WHERE}.allow_unconfined."
        )
    if not chosen.enforce:
        return None
    call = deferral.how_to_call("sandbox", {"cmd": "...", "session": True})
    message = (
        f"The operator has turned {tool} off (the dsh-sandbox setting enforce). Use the sandbox tool: "
        f"{call}. That is bash, in which the directory, variables and background jobs last."
    )
    if access.platform_of(task_id, session_id) == commands.EDITOR_PLATFORM:
        message += (
            " Hermes may offer an editor (ACP) session no plugin tool. If you lack it, no command can run "
            "here: tell the user to use `hermes chat`, or to turn enforce off."
        )
    return message
