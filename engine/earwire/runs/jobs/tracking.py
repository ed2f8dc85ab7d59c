"""While a run is worked on: its lock, what watchers are told, time left, and cancelling."""

import _thread
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, Protocol

from earwire.errors import EarwireError
from earwire.progress import FoundCircuit, Progress, Report

_TELL_SECONDS = 0.5

# Not SIGINT, which a process that was started in the background ignores.
_CANCEL = getattr(signal, "SIGUSR1", signal.SIGINT)


class Watched(Protocol):
    """A run, or another job with a folder of its own."""

    @property
    def name(self) -> str: ...

    @property
    def is_cancelled(self) -> bool: ...

    def working(self) -> AbstractContextManager[None]: ...

    def tell(self, state: str, **facts: Any) -> None: ...

    def uncancel(self) -> None: ...


class Cancelled(EarwireError):
    @classmethod
    def of(cls, run: Watched) -> "Cancelled":
        return cls(f"The work on {run.name} was cancelled.")


class Tracker:
    """A `Report` that keeps the run's `activity.json` current and times each stage."""

    def __init__(self, run: Watched, report: Report) -> None:
        self._run = run
        self._report = report
        self._began = self._last_report = time.monotonic()
        self._last_told = 0.0
        # The current stage's first report, and its time: the pace is measured from there.
        self._first: Progress | None = None
        self._first_at = 0.0
        self._curves: dict[str, list[dict[str, Any]]] = {}
        self._remark = ""
        self._circuit: FoundCircuit | None = None
        self.seconds: dict[str, float] = {}

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._began

    def __call__(self, progress: Progress) -> None:
        if progress.is_remark:
            self._remark = progress.stage
            self._circuit = progress.circuit
        else:
            self._follow(progress, time.monotonic())
        self._report(progress)

    def _follow(self, progress: Progress, now: float) -> None:
        stage = progress.stage
        self.seconds[stage] = self.seconds.get(stage, 0) + now - self._last_report
        self._last_report = now
        if self._first is None or self._first.stage != stage or progress.done < self._first.done:
            self._first = progress
            self._first_at = now
            self._last_told = 0.0
        if progress.curve:
            self._curves[progress.curve[0]["phase"]] = progress.curve
        if now - self._last_told < _TELL_SECONDS:
            return
        if self._run.is_cancelled:
            raise Cancelled.of(self._run)
        seconds_left = None
        if progress.done > self._first.done:
            pace = (now - self._first_at) / (progress.done - self._first.done)
            seconds_left = (progress.total - progress.done) * pace
        self._run.tell(
            "running",
            stage=stage,
            done=progress.done,
            total=progress.total,
            seconds_left=seconds_left,
            elapsed=self.elapsed,
            remark=self._remark,
            curves=self._curves,
            circuit=self._circuit,
        )
        self._last_told = now


@contextmanager
def _watching_for_cancel(run: Watched) -> Iterator[None]:
    """Reports can be far apart, so a cancel also interrupts the main thread, as Ctrl-C would."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    over = threading.Event()
    before = signal.signal(_CANCEL, signal.default_int_handler)

    def watch() -> None:
        while not over.wait(_TELL_SECONDS):
            if run.is_cancelled:
                return _thread.interrupt_main(_CANCEL)

    watcher = threading.Thread(target=watch, daemon=True)
    try:
        try:
            watcher.start()
            yield
        finally:
            over.set()
            watcher.join()
    except KeyboardInterrupt:
        if run.is_cancelled:
            raise Cancelled.of(run) from None
        raise
    finally:
        signal.signal(_CANCEL, before)


@contextmanager
def tracking(run: Watched, report: Report) -> Iterator[Tracker]:
    with run.working():
        run.tell("running", stage="Starting", done=0, total=1)
        ending: dict[str, Any] = {"state": "interrupted"}
        try:
            with _watching_for_cancel(run):
                yield Tracker(run, report)
            ending = {"state": "idle"}
        except Cancelled:
            ending = {"state": "cancelled"}
            raise
        except OSError as error:
            ending["error"] = str(error)
            raise
        except Exception as error:
            is_ours = isinstance(error, EarwireError)
            cause = str(error) if is_ours else f"{type(error).__name__}: {error}"
            ending = {"state": "failed", "error": cause}
            raise
        finally:
            with suppress(OSError):  # a full disk must not hide the error that it caused
                run.uncancel()
                run.tell(**ending)
