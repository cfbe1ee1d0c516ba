"""`remote_read_file`, `remote_write_file` and `remote_patch`: one text file on a host."""

import base64
from typing import NamedTuple

from ...errors import SandboxError
from ...host import commands
from ...remote import masks, patching, session
from ...remote.hosts import Host
from ..calls import Call, Result
from . import pages, permissions
from .arguments import PatchCall, ReadCall, WriteCall

MAX_BYTES = 2_000_000
_INEXACT = "Secrets, escapes or bytes that are not UTF-8 were masked. Change this file with remote_patch."


class _File(NamedTuple):
    path: str
    data: bytes | None
    """None if it is too large."""
    digest: str


def masking_of(*paths: str) -> masks.Masking:
    """Give the path that was named and the resolved one, since `.env` can be a link."""
    return masks.Masking(commands.file_redactor(*paths), commands.MASK)


def read(call: Call, given: ReadCall, remote: Host) -> Result:
    job = permissions.to_read(remote, given.path)
    offset, room = given.offset, min(call.settings.max_output_chars, call.max_json)
    # So many bytes that a line cut there cannot fit, and so is never mistaken for a whole one.
    job |= {
        "do": "read",
        "offset": offset,
        "limit": given.limit,
        "max_bytes": 4 * room + 16_384,
        "margin": masks.MARGIN_BYTES,
    }
    answer = session.perform(remote, job, remote.command_timeout, interrupted=call.interrupted)
    lines, total = answer["lines"], answer["total"]
    masking = masking_of(given.path, answer["path"])
    masked = masks.lines_as_shown(answer["before"], lines, answer["after"], masking)

    def page(content: str, count: int, **notes: str) -> Result:
        more = {"next_offset": offset + count} if offset + count <= total else {}
        return {"path": answer["path"], "total_lines": total, **more, **notes, "content": content}

    def whole_lines(count: int) -> Result:
        text = "".join(lines[:count])
        shown = "".join(masked[:count])
        return (
            page(shown, count)
            if shown == text and "\ufffd" not in text
            else page(shown, count, warning=_INEXACT)
        )

    def cut_line(length: int) -> Result:
        note = f"Line {offset} is too long, and was cut. Read the rest with remote_terminal."
        return page(masked[0][:length], 1, truncated=note)

    return pages.fullest(len(lines), whole_lines, cut_line, key="content", room=room, max_json=call.max_json)


def _fetch(call: Call, remote: Host, place: dict[str, object]) -> _File | None:
    data, job = bytearray(), place | {"do": "fetch", "max_bytes": MAX_BYTES}
    sinks = {"data": data.extend}
    answer = session.perform(remote, job, remote.command_timeout, interrupted=call.interrupted, sinks=sinks)
    if answer["size"] is None:
        return None
    return _File(answer["path"], bytes(data) if answer["size"] <= MAX_BYTES else None, answer["digest"])


def refuse_masks(path: str, old: bytes | None, new: str) -> None:
    """Refuse a whole new text that would put a mask in a secret's place. `old` is None if it is too large."""
    # The model may have seen the file through a link, or in the output of any command.
    strictest = masks.Masking(commands.redactor(commands.PRINTS_SETTINGS), commands.MASK)
    if old is None:
        cause = f"the text has what looks like a mask, and {path} is too large to be checked for secrets"
        fix = "Remove the file first, if it holds none."
    elif line := masks.mask_written_back(old.decode(errors="replace"), new, strictest):
        cause = f"{path} holds a secret, and line {line} of the new text looks like its mask"
        fix = "Edit it in place, as remote_patch does, which leaves secrets as they are."
    else:
        return
    raise SandboxError("REMOTE_MASKED", f"Nothing was written, because {cause}. {fix}")


def write(call: Call, given: WriteCall, remote: Host) -> Result:
    place = permissions.to_write(remote, given.path)
    permissions.get_consent(call, remote, [given.path])
    if commands.MASK.search(given.content) and (old := _fetch(call, remote, place)):
        refuse_masks(old.path, old.data, given.content)
    job = place | {"do": "write", "content": given.content}
    return session.perform(remote, job, remote.command_timeout, interrupted=call.interrupted)


def patch(call: Call, given: PatchCall, remote: Host) -> Result:
    # Whether a text matches tells what the file holds.
    place = permissions.to_write(remote, given.path) | permissions.to_read(remote, given.path)
    if given.old_string == given.new_string:
        raise SandboxError("REMOTE_BAD_ARGS", "old_string and new_string are the same. Change new_string.")
    if not (old := _fetch(call, remote, place)):
        message = f"{remote.alias} has no file {given.path:.500}. Make it with remote_write_file."
        raise SandboxError("REMOTE_FILE", message)
    if old.data is None:
        message = f"{old.path} has more than {MAX_BYTES:,} bytes. Change it with remote_terminal."
        raise SandboxError("REMOTE_TOO_LARGE", message)
    if b"\0" in old.data[:8192]:
        raise SandboxError(
            "REMOTE_FILE", f"{old.path} is binary, not UTF-8 text. Change it with remote_terminal."
        )
    texts = given.old_string, given.new_string
    new = patching.patch(
        old.data, *texts, masking_of(given.path, old.path), everywhere=given.replace_all, max_bytes=MAX_BYTES
    )
    permissions.get_consent(call, remote, [given.path])
    job = place | {"do": "write", "base64": base64.b64encode(new.data).decode(), "digest": old.digest}
    answer = session.perform(remote, job, remote.command_timeout, interrupted=call.interrupted)
    return {**answer, "replacements": new.replacements}
