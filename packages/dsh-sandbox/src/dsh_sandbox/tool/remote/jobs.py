"""`remote_job`: list a host's background jobs, or wait for one, read its output or kill it."""

from collections.abc import Mapping, Sequence
from typing import Any

from ... import output
from ..._common.errors import to_json
from ...errors import SandboxError
from ...host import commands
from ...remote import logs, masks, session
from ...remote.hosts import Host
from ..calls import Call, Result
from . import pages
from .arguments import JobCall
from .terminal import hint_for

_COMMAND_CHARS = 200
_TAIL_CHARS = 8000
_KILL_SECONDS = 5
_NOTES = {
    "lost": "The host restarted, or the process that kept the job was killed, so its end is not known.",
    "elsewhere": "It was started on another machine that shares this home folder. Ask there.",
}


def job(call: Call, given: JobCall, remote: Host) -> Result:
    if given.job is None:
        if given.kill or given.wait or given.offset:
            raise SandboxError("REMOTE_BAD_ARGS", "Name the job. With only host, this lists them.")
        return _list(call, remote)
    room = min(call.settings.max_output_chars, call.max_json)
    room = min(room, _TAIL_CHARS) if given.offset is None else room
    wait = min(given.wait, remote.command_timeout)
    request = {"do": "look", "job": given.job, "kill": given.kill, "wait": wait, "offset": given.offset}
    request |= {"bytes": room, "margin": masks.MARGIN_BYTES}
    window = bytearray()
    timeout = wait + _KILL_SECONDS + remote.command_timeout
    found = session.perform(
        remote, request, timeout, interrupted=call.interrupted, sinks={"data": window.extend}
    )
    redact = commands.redactor(commands.PRINTS_SETTINGS if found["prints_settings"] else "")
    masking = masks.Masking(redact, commands.MASK)
    lines = logs.lines_from(bytes(window), found["window_start"], found["offset"], masking)
    # Lines in the margin may be parts of a secret that ends beyond it.
    lines = [line for line in lines if line.start < found["offset"] + room]
    status = {**_status(found), **hint_for(found.get("exit_code"))}
    if note := _NOTES.get(found["state"]):
        status["hint"] = note
    return _page(status, lines, found["size"], given.offset, room, call.max_json)


def _status(found: Mapping[str, Any]) -> dict[str, object]:
    status = {key: found[key] for key in ("job", "state", "exit_code") if key in found}
    return status | ({"seconds": round(found["ended"] - found["started"])} if found["ended"] else {})


def _list(call: Call, remote: Host) -> Result:
    answer = session.perform(
        remote, {"do": "list_jobs"}, remote.command_timeout, interrupted=call.interrupted
    )
    jobs = [
        {
            **_status(each),
            "command": call.redact(each["command"])[:_COMMAND_CHARS],
            "workdir": each["workdir"],
        }
        for each in sorted(answer["jobs"], key=lambda each: each["state"] != "running")
    ]

    def listing(count: int) -> Result:
        cut = {"truncated": f"{len(jobs) - count} older jobs are left out."} if count < len(jobs) else {}
        return {"jobs": jobs[:count], **cut}

    return listing(output.largest_fit(len(jobs), lambda count: len(to_json(listing(count))) <= call.max_json))


def _page(
    status: Result, lines: Sequence[logs.Line], size: int, offset: int | None, room: int, max_json: int
) -> Result:
    """Whole lines from `offset` on. With no offset, the last ones."""

    def page(chosen: Sequence[logs.Line], text: str, *notes: str) -> Result:
        start, end = (chosen[0].start, chosen[-1].end) if chosen else (size, size)
        if offset is None and start:
            notes += ("This is the end of the output. Give offset 0 to read it from the start.",)
        elif offset is not None and start > offset:
            notes += (f"{start - offset:,} bytes before this are gone: only a long log's ends are kept.",)
        if end < size:
            notes += (f"{size - end:,} more bytes follow. Give next_offset as offset.",)
        cut = {"truncated": " ".join(notes)} if notes else {}
        return {**status, "next_offset": end, **cut, "output": text}

    def whole(count: int) -> Result:
        chosen = lines[len(lines) - count :] if offset is None else lines[:count]
        return page(chosen, "".join(line.shown for line in chosen))

    def cut(length: int) -> Result:
        line = lines[-1 if offset is None else 0]
        text = line.shown[max(0, len(line.shown) - length) :] if offset is None else line.shown[:length]
        note = f"{len(line.shown) - len(text):,} characters of a long line are left out."
        return page([line], text, note)

    return pages.fullest(len(lines), whole, cut, key="output", room=room, max_json=max_json)
