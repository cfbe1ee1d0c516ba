"""With a confined terminal, copy the whole of a result that Hermes cut to where the agent can read it."""

import logging
import os
import shlex
from pathlib import Path

from ...host.provider import Order
from .. import terminal

_FOLDER = "/tmp/hermes-output"
# Only 20 are kept, since the sandbox's /tmp is memory. A link in the folder's place must not lead rm astray.
_MAKE_ROOM = (
    f'mkdir -p {_FOLDER} && cd -P {_FOLDER} && [ "$PWD" = {_FOLDER} ] && '
    "ls -t | tail -n +20 | xargs -rd '\\n' rm -f --"
)
_SECONDS = 30


def with_copies_inside(result: str, paths: list[str]) -> str:
    """The result, naming the copies. The tool has run, so this never raises."""
    try:
        for path in paths:
            copy = f"{_FOLDER}/{os.path.basename(path)}"
            script = f"{_MAKE_ROOM} && cat > {shlex.quote(copy)}"
            text = Path(path).read_text(encoding="utf-8", errors="replace")
            if terminal.execute(Order(script, None, _SECONDS, text, False, False)).exit_code == 0:
                result = result.replace(path, copy)
    except OSError:
        logging.getLogger(__name__).exception("A long result could not be copied into the sandbox")
    return result
