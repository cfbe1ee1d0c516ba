"""What a server says unasked, and the answers to what it asks of us. No I/O."""

import json
import re
import time
from typing import NamedTuple

from ...catalog.servers import Server
from ...project.paths import to_path
from ...wire.framing import Json

_ACKNOWLEDGED = re.compile(
    r"window/(workDoneProgress/create|showMessageRequest)|client/unregisterCapability|workspace/\w+/refresh"
)
# Offline, rust-analyzer cannot fetch what the standard library itself depends on, and does without.
_HARMLESS = re.compile("with dependencies for sysroot")
# An older gopls says the first, and pushes its diagnostics instead. Dart says the second, and has a watcher.
_UNKNOWN_OPTION = re.compile(
    r'Invalid settings: unexpected (gopls )?setting "pullDiagnostics"\s*'
    r"|Unknown method workspace/didChangeWatchedFiles"
)
_ERROR_MESSAGE = 1
_MAX_TASKS = 256


class Published(NamedTuple):
    version: int | None
    diagnostics: Json
    at: float


class Notifications:
    def __init__(self, server: Server, settings: Json, folders: Json) -> None:
        self.tasks: dict[str, str] = {}
        """The title of each piece of work in progress."""
        self.tasks_begun = 0
        self.pulls_diagnostics = False
        self.complaint = ""
        """The server's own word that it could not load the project."""
        self.last_error = ""
        """The last error that it wanted shown. Unlike a complaint, it never takes one back."""
        self.awaited_path = ""
        self.published: Published | None = None
        """The latest diagnostics pushed for `awaited_path`."""
        self._ready = server.ready
        self._minds_progress = not server.leaks_progress
        self._announced = server.ready is None
        self._quiescent = True
        self._settings = settings
        self._folders = folders

    @property
    def idle(self) -> bool:
        return self._announced and self._quiescent and not self.tasks

    def notified(self, method: str, params: Json) -> None:
        if not self._announced and self._ready and method == self._ready.method:
            self._announced = bool(re.search(self._ready.pattern, json.dumps(params)))
        if method == "$/progress" and self._minds_progress:
            self._progress(str(params["token"]), params["value"])
        elif method == "experimental/serverStatus":
            self._quiescent = bool(params.get("quiescent"))
            paragraphs = (
                str(params.get("message") or "").split("\n\n") if params.get("health") != "ok" else []
            )
            self.complaint = " ".join(each for each in paragraphs if not _HARMLESS.search(each)).strip()
        elif method == "window/showMessage" and params.get("type") == _ERROR_MESSAGE:
            if not _UNKNOWN_OPTION.fullmatch(message := str(params.get("message", ""))):
                self.last_error = message
        elif method == "textDocument/publishDiagnostics" and to_path(params["uri"]) == self.awaited_path:
            batch = Published(params.get("version"), params["diagnostics"], time.monotonic())
            # A server that checks texts in parallel may finish an older one last.
            if not (self.published and batch.version and batch.version < (self.published.version or 0)):
                self.published = batch

    def answer(self, method: str, params: Json) -> Json:
        if method == "workspace/configuration":
            return [self._section(item.get("section")) for item in params["items"]]
        if method == "workspace/workspaceFolders":
            return self._folders
        if method == "workspace/applyEdit":
            return {"applied": False, "failureReason": "This client applies only the edits it asked for."}
        if method == "client/registerCapability":
            methods = [registration["method"] for registration in params["registrations"]]
            self.pulls_diagnostics |= "textDocument/diagnostic" in methods
        elif not _ACKNOWLEDGED.fullmatch(method):
            raise NotImplementedError(method)
        return None

    def _progress(self, token: str, value: Json) -> None:
        kind = value.get("kind") if isinstance(value, dict) else None
        if kind == "begin" and len(self.tasks) < _MAX_TASKS:
            self.tasks[token] = str(value.get("title", ""))
            self.tasks_begun += 1
        elif kind == "end":
            self.tasks.pop(token, None)

    def _section(self, name: str | None) -> Json:
        if name in self._settings:
            return self._settings[name]
        if name and "." not in name:
            return {}  # An editor always has a server's own section, and some throw on null.
        value = self._settings
        for key in name.split(".") if name else ():
            value = value.get(key) if isinstance(value, dict) else None
        return value
