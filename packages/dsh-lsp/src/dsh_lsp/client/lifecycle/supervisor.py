"""Keep one workspace's server running, and its picture of the files equal to the disk."""

import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial

from ...caller import Caller
from ...catalog.launch_options import Project
from ...catalog.servers import Follows, Server
from ...deadline import Deadline
from ...project.listing.git_files import tracked_files
from ...project.listing.ignores import IGNORE_FILES
from ...project.listing.stamps import Changes, Snapshot, stamp
from ...project.listing.tree import Listing, View, release_trees, suffix, tree
from ...project.paths import is_utf8, to_uri
from ...project.text import Unreadable, read_text, shebang
from ...project.workspace import Workspace
from ...wire.connection import ServerGone
from .launch import launch
from .misread import MisreadSearch
from .session import Session

MAX_OPEN = 100
_MAX_OUTSIDERS = 500
# Past this many changes, as after a checkout, a fresh start is surer and no slower.
_MAX_CHANGES = 64
_PING_SECONDS = 3
# A smaller checkout is listed so quickly that a head start is not worth the risk of a second start.
_FILES_FOR_HEAD_START = 1_000
_CREATED, _CHANGED, _DELETED = 1, 2, 3


class FalseStart(Exception):
    """The server began before the files were listed, and the list shows that it must begin again."""


class Supervisor:
    """Not safe under threads: the pool lends it to one query at a time."""

    def __init__(self, candidates: Sequence[Server], workspace: Workspace) -> None:
        self.candidates = candidates
        self.workspace = workspace
        self.language = language = candidates[0].language
        self.session: Session | None = None
        self.misread: set[str] = set()
        """Files that a server would misread from disk. They are kept open."""
        self.fatal_methods: set[str] = set()
        """Requests that the server has died on, and that can be done without."""
        names = (*language.markers, *IGNORE_FILES[1:])
        patterns = (re.escape(name).replace(r"\*", ".*") for name in names)
        self._configuration = re.compile("|".join([language.configuration, *patterns]))
        self.suffixes = frozenset(
            {*language.ids, *language.related, *map(suffix, names), ".sum", ".lock", ""}
        )
        self._extensions = tuple(language.ids)
        self._listing = Listing()
        self._list_late: Callable[[], None] | None = None
        """Set while the server has a head start."""
        self._misread_search: MisreadSearch | None = None
        self._snapshot = Snapshot()
        self._outsiders: dict[str, None] = {}
        self._hard_linked: list[str] = []
        self._started_with: object = None
        self._overdue = False
        self._cache = ""

    @property
    def listing(self) -> Listing:
        """After a head start it is made at its first use, while the server works. Raises `FalseStart`."""
        if self._list_late:
            self._list_late()
        return self._listing

    @property
    def has_head_start(self) -> bool:
        return self._list_late is not None

    def is_served(self, path: str) -> bool:
        if not is_utf8(path):
            return False
        if path.endswith(self._extensions):
            return True
        if extension := suffix(path):
            return extension in self.language.ids
        return bool(re.search(self.language.interpreters, shebang(path)))

    def refresh(self, caller: Caller, deadline: Deadline) -> Session:
        """A server that knows the files as they are now."""
        try:
            if self.session and not self.has_head_start and self._catch_up(self.session, caller, deadline):
                return self.session
            return self._restart(caller, deadline)
        except BaseException:
            # The changes have been taken from the snapshot, so this server would never hear of them.
            self.stop()
            raise

    def disk_moved(self, deadline: Deadline) -> bool:
        """Whether files changed while a query ran."""
        listing = self._scan(deadline)
        return not self._is_quiet(listing) and bool(
            listing.files != self._listing.files or self._look(listing).changes_since(self._snapshot).paths
        )

    def watch(self, path: str) -> None:
        """Follow a file that came up in an answer, if it is not among the workspace's own."""
        if path not in self._snapshot:
            self._snapshot.add([path])
            self._outsiders[path] = None

    def newly_misread(self, caller: Caller, deadline: Deadline) -> list[str]:
        """The files that the server has misread since its start. Each is given only once."""
        if self._list_late:
            self._list_late()
        found = self._misread_search.take(deadline) if self._misread_search else []
        allowed = [path for path in found if stamp(path) and not caller.read_refusal(os.path.realpath(path))]
        self.misread.update(allowed)
        return allowed

    def end_query(self) -> None:
        if not self.session:
            return
        self._overdue = self.session.connection.cancel_pending()
        spare = [path for path in self.session.versions if path not in self.misread]
        for path in spare[:-MAX_OPEN]:
            self.session.close(path)
        if len(self._outsiders) > _MAX_OUTSIDERS:
            self.stop()

    def stop(self) -> None:
        session, self.session, self._list_late = self.session, None, None
        if self._misread_search:
            self._misread_search.cancel()
        if session:
            (session.connection.close if self._overdue else session.shut_down)()

    def close(self) -> None:
        self.stop()
        if self._cache:
            shutil.rmtree(self._cache, ignore_errors=True)
        release_trees(self.workspace.repository)

    def _catch_up(self, session: Session, caller: Caller, deadline: Deadline) -> bool:
        """Tell the server what has changed. False if that is more than it can follow."""
        changes, listing = Changes(), self._scan(deadline)
        if not self._is_quiet(listing):
            earlier = self._snapshot
            self._remember(listing)
            changes = self._snapshot.changes_since(earlier)
        byproducts = self._take_byproducts(changes) if changes.created else []
        if not self._can_continue(session, changes, caller, deadline):
            return False
        self._tell(session, changes, byproducts, caller)
        return not (changes.created or byproducts) or session.rescan(deadline)

    @property
    def _view(self) -> View:
        return tree(self.workspace.root, self.workspace.repository, self.suffixes)

    def _scan(self, deadline: Deadline) -> Listing:
        return self._view.scan(deadline)

    def _is_quiet(self, listing: Listing) -> bool:
        """Whether nothing has changed, told without a look at every file."""
        return listing is self._listing and self._snapshot.holds_for([*self._outsiders, *self._hard_linked])

    def _remember(self, listing: Listing) -> None:
        self._listing, self._snapshot = listing, self._look(listing)
        self._hard_linked = self._snapshot.hard_linked()

    def _look(self, listing: Listing) -> Snapshot:
        listed = listing.files + listing.ignored + listing.hidden
        return Snapshot([*filter(self._is_watched, listed), *self._outsiders])

    def _take_byproducts(self, changes: Changes) -> list[str]:
        """Take out the new files of an ignored cache or build folder, which are no reason to restart."""
        own = set(self._listing.files)
        ignored = [path for path in changes.created if path not in own]
        names = (*IGNORE_FILES[1:], self.language.manifest)
        taken = {path for path in ignored if os.path.basename(path) in names}
        if len(ignored) > _MAX_CHANGES:
            taken.update(path for path in ignored if not self._is_configuration(path))
        changes.created = [path for path in changes.created if path not in taken]
        return sorted(filter(self.is_served, taken))

    def _is_watched(self, path: str) -> bool:
        return self.is_served(path) or self._is_configuration(path)

    def _is_configuration(self, path: str) -> bool:
        return bool(self._configuration.fullmatch(path, path.rfind("/") + 1))

    def _project(self, caller: Caller) -> Project:
        if not os.path.isdir(self._cache):
            self._cache = os.path.realpath(tempfile.mkdtemp(prefix="dsh-lsp-"))
        return Project(self.workspace, self._listing, caller.env, f"{self._cache}/run", self._cache)

    def _conditions(self, caller: Caller) -> object:
        """What a running server cannot be told of. The root's stamp is not in it, only its identity."""
        root = stamp(self.workspace.root)
        return self.candidates, caller.settings.project_binaries, caller.hermes_home, root and root.inode

    def _can_continue(self, session: Session, changes: Changes, caller: Caller, deadline: Deadline) -> bool:
        beyond_it = {
            Follows.EVERYTHING: False,
            Follows.EDITS_AND_NEW_FILES: changes.deleted or changes.backdated,
            Follows.EDITS: changes.created or changes.deleted or changes.backdated,
            Follows.NEW_FILES: changes.edited or changes.deleted,
            Follows.NOTHING: changes.paths,
        }
        if (
            session.connection.failure
            or session.is_spoiled
            or beyond_it[session.server.follows]
            or (session.notifications.last_error and changes.paths)
            or len(changes.paths) > _MAX_CHANGES
            or any(map(self._is_configuration, changes.paths))
            or self._conditions(caller) != self._started_with
            or session.server.tailor(self._project(caller)) != session.options
        ):
            return False
        # After a timeout, a server that is only slow keeps what it has worked out so far.
        try:
            return not self._overdue or session.responds(deadline.share(0.3).within(_PING_SECONDS))
        except ServerGone:
            return False

    def _restart(self, caller: Caller, deadline: Deadline) -> Session:
        tracked: list[str] = []

        def look(server: Server) -> Listing:
            nonlocal tracked
            if tracked := self._files_for_head_start(server, deadline):
                return Listing(tracked)
            self._remember(self._scan(deadline))
            return self._listing

        self.stop()
        self._listing, self._snapshot, self._outsiders = Listing(), Snapshot(), {}
        self.misread, self._misread_search, self._overdue = set(), None, False
        self._started_with, began = self._conditions(caller), time.time_ns()
        self.session = session = launch(self.candidates, self._project(caller), look, caller, deadline)
        if tracked:
            self._list_late = partial(self._end_head_start, session, began, caller, deadline)
        else:
            self._search_misread()
        return session

    def _files_for_head_start(self, server: Server, deadline: Deadline) -> list[str]:
        """The tracked files, if the server should be set up by them and asked before the walk."""
        if not server.answers_are_final or self._view.tree.is_walked:
            return []
        tracked = tracked_files(self.workspace.root, self.workspace.repository, deadline)
        return tracked if len(tracked) >= _FILES_FOR_HEAD_START else []

    def _end_head_start(self, session: Session, began: int, caller: Caller, deadline: Deadline) -> None:
        """The server was set up by the tracked files alone, and may have read a file before we stamped it."""
        listing = self._scan(deadline)
        for path in listing.files:
            self._outsiders.pop(path, None)
        self._remember(listing)
        self._list_late = None
        is_untouched = self._view.tree.predates(began) and self._snapshot.predates(began)
        if not is_untouched or session.server.tailor(self._project(caller)) != session.options:
            session.connection.close()
            self.stop()
            raise FalseStart
        self._search_misread()

    def _search_misread(self) -> None:
        self._misread_search = MisreadSearch(filter(self.is_served, self._listing.files))

    def _tell(self, session: Session, changes: Changes, byproducts: list[str], caller: Caller) -> None:
        # ty remembers that a folder was missing until it is told of the folder itself.
        created = changes.new_folders + changes.created + byproducts
        kinds = {_CREATED: created, _CHANGED: changes.edited, _DELETED: changes.deleted}
        events = [{"uri": to_uri(path), "type": kind} for kind, paths in kinds.items() for path in paths]
        if not changes.paths and not byproducts:
            return
        session.forget_answers()
        for path in changes.deleted:
            session.close(path)
        self.misread.difference_update(changes.paths)
        session.connection.notify("workspace/didChangeWatchedFiles", {"changes": events})
        # Servers reread files at leisure and trust modification times. Text that we send counts at once.
        for path in changes.created + changes.edited:
            try:
                text = read_text(path)
            except Unreadable:
                session.close(path)
                continue
            if not caller.read_refusal(os.path.realpath(path)):
                session.overrule(path, text)
                if text.misread_from_disk:
                    self.misread.add(path)
