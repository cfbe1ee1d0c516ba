"""Calls in the shapes that Hermes gives them."""

import json

from dsh_loopguard.guard.turn import Turn
from dsh_loopguard.settings import GuardSettings

LONG = "a line of ordinary output that is long enough to be told from any other\n" * 3


def sh(command, output="", exit_code=0, **more):
    result = {"output": output, "exit_code": exit_code, "error": None}
    return "terminal", {"command": command, **more}, json.dumps(result)


def tool(name, result, /, **args):
    return name, args, result if isinstance(result, str) else json.dumps(result)


def read(path, content=None, **args):
    return tool("read_file", {"content": content or f"{path} {LONG}"}, path=path, **args)


def write(path, content):
    return tool("write_file", {"bytes_written": len(content)}, path=path, content=content)


def patch(path, old, new):
    result = {"success": True, "diff": f"-{old}\n+{new}"}
    return tool("patch", result, path=path, old_string=old, new_string=new)


def findings(steps, batches=None, **settings):
    """By call number, counted from 1."""
    turn = Turn(GuardSettings(**settings))
    found = [turn.observe(*step, batches[index] if batches else "") for index, step in enumerate(steps)]
    return {number: finding for number, finding in enumerate(found, start=1) if finding}
