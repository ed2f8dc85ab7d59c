"""How long work tells whoever waits for it what it is doing."""

import math
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from earwire.records import Record


class FoundCircuit(Record):
    """A circuit's live edges as its search has left them, before it is tested."""

    # Of the model.
    blocks: int
    heads: int
    # For each edge: its reader's and its source's places, and how much the search favoured it.
    readers: list[int]
    sources: list[int]
    favour: list[float]


@dataclass(frozen=True)
class Progress:
    """`done` of `total` units of a stage. A search also passes its curve so far."""

    stage: str
    done: int
    total: int
    curve: list[dict[str, Any]] | None = None
    # If so, `stage` is a sentence that should stay in sight.
    is_remark: bool = False
    # Told once, with a remark, as soon as there is one.
    circuit: FoundCircuit | None = None


Report = Callable[[Progress], None]


def silent(progress: Progress) -> None:
    """A `Report` for callers who do not want one."""


def counting(report: Report, stage: str) -> Callable[[int, int], None]:
    """For work that tells only how much of how much it has done."""
    return lambda done, total: report(Progress(stage, done, total))


class Gradual(ABC):
    """Work in `total` steps, which a page can do a few at a time and draw as it goes."""

    done = 0
    total: int

    @abstractmethod
    def step(self, number: int) -> None:
        """Do one step. Doing it twice, as two reruns of a page may, must do no harm."""

    def advance(self, seconds: float = math.inf) -> None:
        """Do steps for about this long, and at least one."""
        stop = time.monotonic() + seconds
        for number in range(self.done, self.total):
            self.step(number)
            self.done = max(self.done, number + 1)
            if time.monotonic() >= stop:
                break


@contextmanager
def waiting_for(path: Path, what: str, report: Report) -> Iterator[None]:
    """Hold a lock between processes, and say so for as long as another has it."""
    from filelock import FileLock, Timeout  # not among the core's requirements

    lock = FileLock(path)
    while not lock.is_locked:
        try:
            lock.acquire(timeout=0.5)
        except Timeout:
            report(Progress(f"Waiting for {what}", 0, 1))
    try:
        yield
    finally:
        lock.release()


@contextmanager
def bars(shown: bool = True) -> Iterator[Report]:
    """A `Report` that draws a bar for each stage, with the time left, on standard error."""
    if not shown:
        yield silent
        return
    from tqdm import tqdm

    bar: Any = None

    def draw(progress: Progress) -> None:
        nonlocal bar
        if progress.is_remark:
            return tqdm.write(progress.stage, sys.stderr)
        if bar is None or bar.desc != progress.stage:
            if bar is not None:
                bar.close()
            bar = tqdm(
                desc=progress.stage,
                total=progress.total,
                initial=progress.done,
                mininterval=0.2 if sys.stderr.isatty() else 15,
                smoothing=0.05,
                bar_format="{desc:<26} {bar:24} {n}/{total} {elapsed}, {remaining} left{postfix}",
            )
        bar.total = progress.total
        if progress.curve:
            shown = {k: v for k, v in progress.curve[-1].items() if k in ("loss", "density")}
            bar.set_postfix(shown, refresh=False)
        bar.update(progress.done - bar.n)

    try:
        yield draw
    finally:
        if bar is not None:
            bar.close()
