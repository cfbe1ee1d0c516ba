"""The questions that a server can be asked, with typed answers. One `Client` serves one attempt."""

import os
import time
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from ..answers import Span, Spot
from ..caller import Caller
from ..deadline import Deadline
from ..errors import LspError
from ..project.code import Code
from ..project.listing.stamps import stamp
from ..project.paths import is_inside, shown, to_path, to_uri
from ..project.sources import Sources
from ..wire.connection import METHOD_NOT_FOUND, Refused, ServerGone
from ..wire.framing import Json
from . import replies
from .documents import Documents
from .lifecycle.session import Session
from .lifecycle.supervisor import MAX_OPEN, Supervisor
from .outlines import Outlines
from .replies import HierarchyCall, Location, Symbol, WorkspaceEdit

_RESOLVED_KEPT = 20_000
_OTHER_WAYS = {
    "implementation": "Use `references` on the base class or interface, or `search` for the method's name.",
    "typeDefinition": "Use `hover` to see the type, then `definitions` with its name.",
    "outgoingCalls": "Read the function, and use `definitions` on the calls in it.",
    "rename": "Use `references` and edit each place.",
    "documentSymbol": "Read the file, and address symbols by `line` and `col`.",
}


class Callee(NamedTuple):
    name: str
    definitions: list[Span]
    sites: list[Span]


class Client:
    def __init__(
        self,
        supervisor: Supervisor,
        session: Session,
        caller: Caller,
        deadline: Deadline,
        sources: Sources | None = None,
    ) -> None:
        self.supervisor = supervisor
        self.session = session
        """Only for this folder: it speaks JSON."""
        self.server = session.server
        self.caller = caller
        self.deadline = deadline
        self.language = supervisor.language
        self.root = supervisor.workspace.root
        self.doubts: dict[str, None] = {}
        self.ignores_conditions = False
        """The server is being shown the code that `cfg` switches off."""
        self.sources = sources or Sources(caller.read_refusal, deadline)
        self.code = Code(
            self.root, self.language, self.sources, lambda: supervisor.listing, supervisor.is_served
        )
        self.documents = Documents(supervisor, session, self.sources, deadline, self.doubt)
        offered = session.offers("documentSymbolProvider")
        self.outlines = Outlines(self._begin_outline, self.documents, self.code, offered=offered)
        self._located: dict[tuple[str, Spot], list[Span]] = {}
        self._resolved: dict[Spot, list[Span]] = {}

    def doubt(self, reason: str) -> None:
        """Mark the answer as incomplete."""
        self.doubts[reason] = None

    def shown(self, path: str) -> str:
        return shown(path, self.root)

    @property
    def reads_closed_files(self) -> bool:
        return self.session.reads_closed_files

    def definitions(self, spot: Spot) -> list[Span]:
        return self._locate("textDocument/definition", spot) or self._itself(spot)

    def _itself(self, spot: Spot) -> list[Span]:
        symbol = self.server.silent_at_declarations and self.outlines.declared_at(spot)
        return [Span(spot, spot._replace(col=spot.col + len(symbol.word)))] if symbol else []

    def declarations(self, spot: Spot) -> list[Span]:
        return self._locate("textDocument/declaration", spot)

    @property
    def finds_declarations(self) -> bool:
        return self.session.offers("declarationProvider")

    @property
    def finds_implementations(self) -> bool:
        return self.session.offers("implementationProvider")

    @property
    def finds_type_definitions(self) -> bool:
        return self.session.offers("typeDefinitionProvider")

    def type_definitions(self, spot: Spot) -> list[Span]:
        return self._locate("textDocument/typeDefinition", spot)

    def implementations(self, spot: Spot) -> list[Span]:
        return self._own(self._locate("textDocument/implementation", spot))

    def hover(self, spot: Spot) -> str:
        return replies.hover_text(self.request("textDocument/hover", self.documents.position(spot)))

    def begin_references(self, spot: Spot) -> Callable[[], list[Span]]:
        """Ask now, declarations included, and return the function that waits for the answer."""
        everything = {**self.documents.position(spot), "context": {"includeDeclaration": True}}
        reply = self._begin("textDocument/references", everything)
        return lambda: self._own(self.documents.spans(replies.locations(reply())))

    def rename(self, spot: Spot, new_name: str) -> WorkspaceEdit:
        self.documents.open(spot.path)
        try:
            reply = self.request(
                "textDocument/rename", {**self.documents.position(spot), "newName": new_name}
            )
        except Refused as refusal:
            raise LspError("LSP_REFUSED", f"{str(refusal).rstrip('.')}. No file was changed.") from None
        return replies.workspace_edit(reply, self.session.encoding)

    def edits_for_move(self, path: str, to: str) -> WorkspaceEdit | None:
        """What must change for a file or a folder to be moved. None if the server cannot tell."""
        operations = (self.session.capabilities.get("workspace") or {}).get("fileOperations") or {}
        if "willRename" not in operations:
            return None
        files = [{"oldUri": to_uri(path), "newUri": to_uri(to)}]
        reply = self.request("workspace/willRenameFiles", {"files": files})
        return reply and replies.workspace_edit(reply, self.session.encoding)

    def incoming_calls(self, spot: Spot) -> list[Span]:
        """Where the function is called. Empty if the server has no call hierarchy."""
        calls = self._hierarchy(spot, "callHierarchy/incomingCalls")
        sites = (Location(call.other.uri, each) for call in calls for each in call.sites)
        return self._own(self.documents.spans(sites))

    def outgoing_calls(self, spot: Spot) -> list[Callee]:
        """What the function calls. Empty if the server has no call hierarchy."""
        documents = self.documents
        return [
            Callee(
                call.name,
                documents.spans([call.other]),
                [span for each in call.sites if (span := documents.span(spot.path, each))],
            )
            for call in self._hierarchy(spot, "callHierarchy/outgoingCalls")
        ]

    def definitions_of_each(self, spots: Sequence[Spot]) -> dict[Spot, list[Span]]:
        """All are asked for at once. Those for which time runs short are left out."""
        self._resolved |= self._resolve([spot for spot in spots if spot not in self._resolved])
        return {spot: self._resolved[spot] for spot in spots if spot in self._resolved}

    @property
    def conclusions(self) -> dict[Hashable, Any]:
        """Kept until the server is told of any change, if it would answer the same again until then."""
        return self.session.conclusions if self.server.answers_are_final else {}

    def known_definitions(self, spot: Spot) -> list[Span]:
        """What `definitions_of_each` has found for the spot, if anything. It asks nothing."""
        return self._resolved.get(spot, [])

    def _resolve(self, spots: Sequence[Spot]) -> dict[Spot, list[Span]]:
        began, session = time.time_ns(), self.session
        known = {spot: session.resolved[spot] for spot in spots if spot in session.resolved}
        found = self._locate_each([spot for spot in spots if spot not in known])
        # ty unpacks a stub when it is first needed, and gives nothing to a request that needs it meanwhile.
        if len(found) > 1 and self._has_new_file(found, began):
            found |= self._locate_each(list(found))
        # Other servers go on loading in the background, and may know better when asked again.
        if self.server.answers_are_final and len(session.resolved) < _RESOLVED_KEPT:
            session.resolved |= found
        known |= found
        found = {spot: known[spot] for spot in spots if spot in known}
        spans = {key: self.documents.spans(key) for key in dict.fromkeys(found.values())}
        return {spot: spans[key] or self._itself(spot) for spot, key in found.items()}

    def load_projects_that_mention(self, word: str) -> None:
        """Open the files that hold the word, if the server would otherwise not know of them."""
        if self.server.loads_projects_on_open:
            paths = dict.fromkeys(spot.path for spot in self.code.matches(word))
            served = list(filter(self.code.is_served, paths))
            # One file of each folder comes first, so that the limit leaves out no whole package.
            spread = {os.path.dirname(path): path for path in served}
            for path in list(dict.fromkeys([*spread.values(), *served]))[:MAX_OPEN]:
                self.documents.open(path)

    def lacks(self, method: str) -> LspError:
        other_way = _OTHER_WAYS.get(method.rpartition("/")[2], "Use `search`, or a text search.")
        return LspError("LSP_ERROR", f"{self.server.name} does not offer {method} (-32601). {other_way}")

    def request(self, method: str, params: Json) -> Json:
        """Only for this folder: it speaks JSON."""
        return self._begin(method, params)()

    def _begin(self, method: str, params: Json) -> Callable[[], Json]:
        """Send a request now, and return the function that waits for its result."""
        [request] = self.session.connection.send(method, [params])

        def result() -> Json:
            try:
                return self.session.result(request, method, params, self.deadline)
            except Refused as refusal:
                if refusal.rpc_code == METHOD_NOT_FOUND:
                    raise self.lacks(method) from None
                raise

        return result

    def _own(self, spans: list[Span]) -> list[Span]:
        """Servers also read a worktree or a clone that lies inside the project."""
        listing = self.supervisor.listing
        return [each for each in spans if not listing.in_other_checkout(each.start.path)]

    def _begin_outline(self, path: str) -> Callable[[], list[Symbol]]:
        reply = self._begin("textDocument/documentSymbol", self.documents.identifier(path))
        return lambda: replies.outline(reply(), self.language.member_block)

    def _locate(self, method: str, spot: Spot) -> list[Span]:
        if (method, spot) not in self._located:
            reply = self.request(method, self.documents.position(spot))
            self._located[method, spot] = self.documents.spans(replies.locations(reply))
        return self._located[method, spot]

    def _locate_each(self, spots: Sequence[Spot]) -> dict[Spot, tuple[Location, ...]]:
        positions = list(map(self.documents.position, spots))
        request_each, patience = self.session.request_each, self.deadline.share(0.8)
        answers = request_each("textDocument/definition", positions, patience)
        if self.server.guesses_definitions:
            parsed = request_each("textDocument/documentHighlight", positions, patience)
            answers = (reply if is_parsed else None for reply, is_parsed in zip(answers, parsed, strict=True))
        found = {}
        try:
            for spot, reply in zip(spots, answers, strict=True):
                found[spot] = replies.locations(reply)
        except LspError as error:
            if error.code != "LSP_TIMEOUT":
                raise
            self.session.connection.cancel_pending()
            self.doubt("time ran out while text matches were being checked")
        return found

    def _has_new_file(self, found: dict[Spot, tuple[Location, ...]], since: int) -> bool:
        paths = filter(None, map(to_path, {each.uri for locations in found.values() for each in locations}))
        stamps = (stamp(path) for path in paths if not is_inside(path, self.root))
        return any(each and each.is_recent(since) for each in stamps)

    def _hierarchy(self, spot: Spot, method: str) -> list[HierarchyCall]:
        if not self.session.offers("callHierarchyProvider") or method in self.supervisor.fatal_methods:
            return []
        request, deadline = self.session.request, self.deadline
        try:
            items = request("textDocument/prepareCallHierarchy", self.documents.position(spot), deadline)
            return [
                call
                for item in replies.hierarchy_items(items)
                for call in replies.calls(request(method, {"item": item}, deadline))
            ]
        except Refused:
            return []
        except ServerGone:
            # gopls 0.20 panics on some calls. The next attempt goes by the text and `definition` alone.
            self.supervisor.fatal_methods.add(method)
            raise
