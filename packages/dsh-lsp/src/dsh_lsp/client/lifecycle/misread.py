"""Find the files that a server would misread from disk, while it loads and works on its first answer."""

import threading
from collections.abc import Iterable

from ...deadline import Deadline
from ...project.text import is_misread


class MisreadSearch:
    def __init__(self, paths: Iterable[str]) -> None:
        self._found: list[str] = []
        self._is_done = self._is_cancelled = False
        self._changed = threading.Condition()
        threading.Thread(target=self._run, args=(paths,), name="dsh-lsp encodings", daemon=True).start()

    def take(self, deadline: Deadline) -> list[str]:
        """Wait for the end. Each file is given only once."""
        with self._changed:
            if not deadline.wait(self._changed, lambda: self._is_done):
                raise deadline.timeout("The project's files could not be read")
        found, self._found = self._found, []
        return found

    def cancel(self) -> None:
        self._is_cancelled = True

    def _run(self, paths: Iterable[str]) -> None:
        try:
            self._found = [path for path in paths if not self._is_cancelled and is_misread(path)]
        finally:
            with self._changed:
                self._is_done = True
                self._changed.notify_all()
