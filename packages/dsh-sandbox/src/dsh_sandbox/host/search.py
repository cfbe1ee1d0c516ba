"""Hermes' own search_files, with its commands run by us. A search can't be judged by its path alone."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from . import commands, needs
from .provider import Order, Reply

_SECONDS = 60
_OLD_TARGETS = {"grep": "content", "find": "files"}


@dataclass(slots=True)
class _Environment:
    run: Callable[[Order], Reply]
    cwd: str

    def execute(
        self, command: str, cwd: str | None = None, timeout: int | None = None, **_: object
    ) -> dict[str, object]:
        reply = self.run(Order(command, cwd or self.cwd, timeout or _SECONDS, "", False, False))
        return {"output": reply.output, "returncode": 124 if reply.timed_out else reply.exit_code}


def search_files(args: Mapping[str, Any], run: Callable[[Order], Reply], cwd: str, task_id: str) -> str:
    found = needs.FILE_OPERATIONS(_Environment(run, cwd)).search(
        str(args.get("pattern") or ""),
        # Given ".", the grep of Hermes 0.19 skips it as a dot-folder.
        path=cwd if (path := str(args.get("path") or ".")) == "." else path,
        target=_OLD_TARGETS.get(target := args.get("target") or "content", target),
        **{
            name: args[name]
            for name in ("file_glob", "limit", "offset", "output_mode", "order")
            if args.get(name)
        },
        context=int(args.get("context") or 0),
    )
    needs.DROP_UNREADABLE(found, task_id or "default")
    redact = commands.redactor("")
    for match in found.matches:
        match.content = redact(match.content)
    return json.dumps(found.to_dict(densify=True), ensure_ascii=False)
