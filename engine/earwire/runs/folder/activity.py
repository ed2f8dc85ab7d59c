"""Work in progress on a run: its lock, what watchers are told, and cancelling."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from earwire.errors import EarwireError
from earwire.progress import FoundCircuit
from earwire.records import Record
from earwire.storage import UNREADABLE, read_json, write_watched_json
from earwire.windows import remove


class Activity(Record):
    """A run's `activity.json`."""

    # idle, queued, running, interrupted, cancelled or failed.
    state: str
    # When that was told, in seconds since 1970.
    at: float
    error: str | None = None
    # The rest are told while it runs.
    stage: str | None = None
    done: int | None = None
    total: int | None = None
    seconds_left: float | None = None
    elapsed: float | None = None
    remark: str | None = None
    curves: dict[str, Any] | None = None
    circuit: FoundCircuit | None = None

    @property
    def is_active(self) -> bool:
        return self.state in ("queued", "running")


class Watchable:
    """The part of a `Run` through which processes follow and stop each other's work."""

    path: Path

    @contextmanager
    def working(self, wait: float = 2) -> Iterator[None]:
        """Held by whichever process works on the run. The system frees it if that one dies."""
        lock = FileLock(self.path / ".lock")
        try:
            lock.acquire(timeout=wait)
        except Timeout:
            raise EarwireError(f"Another process is working on the run {self.path.name}.") from None
        try:
            yield
        finally:
            lock.release()

    def tell(self, state: str, **facts: Any) -> None:
        """Record what is being done to the run. The `facts` are fields of `Activity`."""
        activity = Activity(state=state, at=time.time(), **facts)
        try:
            write_watched_json(self.path / "activity.json", activity)
        except PermissionError:
            if state != "running":  # work does not end for a report that another will follow
                raise

    @property
    def activity(self) -> Activity:
        """The last thing told or, if the process that told it has died, `interrupted`."""
        file = self.path / "activity.json"
        try:
            activity = Activity.from_json(read_json(file))
            if activity.state == "running":
                with self.working(wait=0):
                    activity = Activity.from_json(read_json(file))  # it may have just ended
                    if activity.state == "running":
                        activity.state = "interrupted"
        except EarwireError:
            pass  # someone holds the lock, so it is indeed running
        except UNREADABLE:
            return Activity(state="idle", at=0)
        return activity

    @property
    def is_active(self) -> bool:
        return self.activity.is_active

    def cancel(self) -> None:
        (self.path / "cancel").touch()
        if self.activity.state == "queued":
            self.tell("cancelled")

    @property
    def is_cancelled(self) -> bool:
        return (self.path / "cancel").exists()

    def uncancel(self) -> None:
        remove(self.path / "cancel")
