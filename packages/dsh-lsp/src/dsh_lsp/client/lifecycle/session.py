"""One running server: the handshake, the documents that it has open, and requests that may need repeating."""

import contextlib
import itertools
import os
import re
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from ...answers import Spot
from ...catalog.launch_options import LaunchOptions, merged
from ...catalog.servers import Server
from ...deadline import Deadline
from ...errors import LspError
from ...project.listing.tree import suffix
from ...project.paths import to_uri
from ...project.text import Text
from ...wire.connection import Connection, Refused
from ...wire.framing import Json
from ...wire.process import ServerProcess
from ..replies import Location
from .notifications import Notifications

# Content modified, and cancelled by the server: both mean "ask again".
_TRANSIENT = (-32801, -32802, -32800)
_RETRY_SECONDS = 0.05
_SHUTDOWN_SECONDS = 2
_LINKS = {"linkSupport": True}
_CAPABILITIES = {
    "general": {"positionEncodings": ["utf-16"]},
    "window": {"workDoneProgress": True},
    "experimental": {"serverStatusNotification": True},
    "workspace": {
        "configuration": True,
        "workspaceFolders": True,
        "didChangeWatchedFiles": {"dynamicRegistration": True},
        "workspaceEdit": {"documentChanges": True, "resourceOperations": ["create", "rename", "delete"]},
        "fileOperations": {"willRename": True},
        "symbol": {},
    },
    "textDocument": {
        "synchronization": {},
        "definition": _LINKS,
        "declaration": _LINKS,
        "typeDefinition": _LINKS,
        "implementation": _LINKS,
        "references": {},
        "hover": {"contentFormat": ["markdown", "plaintext"]},
        "documentSymbol": {
            "hierarchicalDocumentSymbolSupport": True,
            "symbolKind": {"valueSet": [*range(1, 27)]},
        },
        "callHierarchy": {},
        "typeHierarchy": {},
        "rename": {},
        "codeAction": {
            "codeActionLiteralSupport": {"codeActionKind": {"valueSet": ["quickfix"]}},
            "dataSupport": True,
            "resolveSupport": {"properties": ["edit"]},
        },
        "publishDiagnostics": {"versionSupport": True},
        "diagnostic": {"dynamicRegistration": True},
    },
}


class Session:
    def __init__(
        self, server: Server, program: str, process: ServerProcess, root: str, options: LaunchOptions
    ) -> None:
        self.server = server
        self.program = program
        self.options = options
        self.capabilities: Json = {}
        self.was_ready = False
        self.is_spoiled = False
        """It may remember a text that is not on disk, so the next query needs a new server."""
        self.encoding = server.encoding
        self.reads_closed_files = server.reads_closed_files
        self.versions: dict[str, int] = {}
        """The open documents, least recently used first."""
        self.resolved: dict[Spot, tuple[Location, ...]] = {}
        """The definitions of text matches, until the server is told of any change."""
        self.conclusions: dict[Hashable, Any] = {}
        """What was worked out from such answers, for as long."""
        self._root = root
        self._leftovers = options.leftovers
        self._folders = [{"uri": to_uri(root), "name": os.path.basename(root)}]
        self._settings = merged(options.settings, server.settings)
        self._version_counter = itertools.count(1)
        self.notifications = Notifications(server, self._settings, self._folders)
        self.connection = Connection(server.name, process, self.notifications)

    def initialize(self, deadline: Deadline) -> None:
        initial = merged(self.options.initialization_options, self.server.initialization_options)
        params = {
            "processId": os.getpid(),
            "clientInfo": {"name": "dsh-lsp"},
            "rootPath": self._root,
            "rootUri": to_uri(self._root),
            "workspaceFolders": self._folders,
            "capabilities": _CAPABILITIES,
            "initializationOptions": initial,
        }
        reply = self.request("initialize", params, deadline)
        if isinstance(reply, dict) and isinstance(reply.get("capabilities"), dict):
            self.capabilities = reply["capabilities"]
        self.encoding = self.capabilities.get("positionEncoding") or self.encoding
        self.connection.notify("initialized", {})
        if self._settings:
            self.connection.notify("workspace/didChangeConfiguration", {"settings": self._settings})

    def rescan(self, deadline: Deadline) -> bool:
        """After new files. False if the server needs a command for that, and this version lacks it."""
        if not (command := self.server.rescan):
            return True
        # tsserver gives no reply to it, which its front reports as an error after passing it on.
        with contextlib.suppress(Refused):
            self.request("workspace/executeCommand", command, deadline)
        return self.offers_command(command["command"])

    def shut_down(self) -> None:
        """Give the server a moment to save its caches. Whatever is left of it then is killed."""
        patience = Deadline.after(_SHUTDOWN_SECONDS, lambda: False)
        try:
            with contextlib.suppress(LspError):
                self.request("shutdown", None, patience)
                self.connection.notify("exit", None)
                self.connection.wait(lambda: False, patience.share(0.25))
        finally:
            self.connection.close()

    def sweep(self) -> None:
        """Once only: later, such a file could be the user's own."""
        leftovers, self._leftovers = self._leftovers, ()
        for path in leftovers:
            with contextlib.suppress(OSError):
                (os.rmdir if os.path.isdir(path) else os.unlink)(path)

    def offers(self, capability: str) -> bool:
        return self.capabilities.get(capability) not in (None, False)

    def offers_command(self, command: str) -> bool:
        provider = self.capabilities.get("executeCommandProvider")
        return isinstance(provider, dict) and command in (provider.get("commands") or ())

    def request(self, method: str, params: Json, deadline: Deadline) -> Json:
        [request] = self.connection.send(method, [params])
        return self.result(request, method, params, deadline)

    def result(self, request: int, method: str, params: Json, deadline: Deadline) -> Json:
        while True:
            try:
                return self.connection.result(request, deadline)
            except Refused as refusal:
                if refusal.rpc_code not in _TRANSIENT:
                    raise
            self.connection.wait(lambda: False, deadline.within(_RETRY_SECONDS))
            if deadline.passed():
                raise deadline.timeout(f"{self.server.name} kept putting off {method}")
            [request] = self.connection.send(method, [params])

    def request_each(self, method: str, each_params: Sequence[Json], deadline: Deadline) -> Iterator[Json]:
        """Ask all at once and yield the results in order, with None for a refusal."""
        for request, params in zip(self.connection.send(method, each_params), each_params, strict=True):
            try:
                yield self.result(request, method, params, deadline)
            except Refused:
                yield None

    def responds(self, deadline: Deadline) -> bool:
        """Whether the server still reads and answers. A refusal is an answer."""
        with contextlib.suppress(Refused):
            [request] = self.connection.send("$/dshLspPing", [{}])
            if not self.connection.answered(request, deadline):
                return False
            self.connection.result(request, deadline)
        return True

    def forget_answers(self) -> None:
        self.resolved.clear()
        self.conclusions.clear()

    def open(self, path: str, text: Text) -> int:
        """Give the server this text for the file, in place of any before. Returns its version."""
        self.forget_answers()
        version = next(self._version_counter)
        if self.versions.pop(path, None):
            document: Json = {"uri": to_uri(path), "version": version}
            changes = [{"text": text.served}]
            self.connection.notify(
                "textDocument/didChange", {"textDocument": document, "contentChanges": changes}
            )
        else:
            ids, dialects = self.server.language.ids, self.server.language.dialects
            dialect = next((name for pattern, name in dialects if re.search(pattern, path)), None)
            language_id = dialect or ids.get(suffix(path)) or next(iter(ids.values()))
            document = {
                "uri": to_uri(path),
                "languageId": language_id,
                "version": version,
                "text": text.served,
            }
            self.connection.notify("textDocument/didOpen", {"textDocument": document})
        self.versions[path] = version
        return version

    def overrule(self, path: str, text: Text) -> None:
        """For a file that the server read from disk. Only a change makes pyright revisit its importers."""
        if path not in self.versions:
            self.open(path, text)
        self.open(path, text)

    def close(self, path: str) -> None:
        if self.versions.pop(path, None):
            self.forget_answers()
            self.connection.notify("textDocument/didClose", {"textDocument": {"uri": to_uri(path)}})
