"""Hold a lasting sandbox to `max_cache_mb`. Its caches are mounted, so they are emptied only when it ends."""

from collections.abc import Callable

from ..confine.caches import CacheStore
from ..confine.obstacles import Hint, Obstacle
from ..settings import Settings

_RETRY_SECONDS = 3600


class CacheLimit:
    def __init__(
        self, store: CacheStore, project: str, settings: Settings, notify: Callable[[Hint], None]
    ) -> None:
        self._store, self._project, self._notify = store, project, notify
        self._emptied = Hint(Obstacle.CACHE_SIZE, settings.max_cache_mb)
        self.is_passed = False

    def measure(self) -> None:
        self.is_passed = self.is_passed or self._store.is_too_large(self._project)

    def close(self) -> None:
        if self._store.tidy(self._project):
            self._notify(self._emptied)
        elif self.is_passed:  # Another sandbox uses them. Ending this one again and again would not help.
            self._store.measure_after(self._project, _RETRY_SECONDS)
