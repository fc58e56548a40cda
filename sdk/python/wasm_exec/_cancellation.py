from collections.abc import Callable


class Cancellation:
    """Stops the runs that are given it, from any thread. Each still returns its report."""

    def __init__(self) -> None:
        self._is_cancelled = False
        self._watchers: set[Callable[[], None]] = set()

    @property
    def cancelled(self) -> bool:
        return self._is_cancelled

    def cancel(self) -> None:
        self._is_cancelled = True
        for watcher in self._watchers.copy():
            watcher()

    def _watch(self, watcher: Callable[[], None]) -> None:
        self._watchers.add(watcher)
        if self._is_cancelled:
            watcher()

    def _unwatch(self, watcher: Callable[[], None]) -> None:
        self._watchers.discard(watcher)
