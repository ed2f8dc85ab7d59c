"""Independent pieces of work on a CPU, side by side, each on its own share of the threads.

A pass is thousands of small operations. If all threads share each one, they mostly wait for each
other and for Python. What a piece gives does not depend on which worker takes it, or when, so it
must not draw from a shared generator.
"""

import ctypes
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import TypeVar

import torch

Piece = TypeVar("Piece")
Result = TypeVar("Result")

# Each worker holds a batch of its own in memory.
_MOST_WORKERS = 4
# The name of an option of glibc's `malloc`.
_M_ARENA_MAX = -8

_this_thread = threading.local()
_may_share = ContextVar("may_share", default=True)
# It is set once the caller has stopped waiting, as after Ctrl-C.
_abandoned: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)


def worker_number() -> int | None:
    """That of the worker that asks. None: it is no worker."""
    return getattr(_this_thread, "number", None)


def worker_count(device: torch.device) -> int:
    """How many pieces would be worked on at once."""
    if device.type != "cpu" or not _may_share.get():
        return 1
    threads = torch.get_num_threads()
    # Of the counts that leave the fewest threads idle, the greatest.
    counts = range(min(threads, _MOST_WORKERS), 1, -1)
    return min(counts, key=lambda count: threads % count, default=1)


@contextmanager
def one_at_a_time() -> Iterator[None]:
    """For pieces that must be done in their order."""
    token = _may_share.set(False)
    try:
        yield
    finally:
        _may_share.reset(token)


def while_wanted(steps: Iterable[Result]) -> Iterator[Result]:
    """The steps of a long piece, which a worker gives up if nobody waits for it any more."""
    abandoned = _abandoned.get()
    for step in steps:
        if abandoned and abandoned.is_set():
            raise CancelledError
        yield step


@cache
def _pool(workers: int, threads: int, process: int) -> ThreadPoolExecutor:
    """Workers last as long as their `process`, since each keeps the code that oneDNN writes."""
    if sys.platform == "linux":
        # Otherwise each thread has a heap of its own, and what one frees no other can use.
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    all_have_begun = threading.Barrier(workers)

    def begin(number: int) -> None:
        _this_thread.number = number
        torch.get_num_threads()  # a thread's first such call would undo the next
        torch.set_num_threads(threads // workers)
        all_have_begun.wait()

    pool = ThreadPoolExecutor(workers, "earwire-worker")
    list(pool.map(begin, range(workers)))
    # The number that was set last is also what any new thread starts with.
    torch.set_num_threads(threads)
    return pool


def side_by_side(
    work: Callable[[Piece], Result],
    pieces: Iterable[Piece],
    device: torch.device,
    is_small: Callable[[Piece], bool] = lambda piece: True,
) -> Iterator[Result]:
    """The result for each piece, in their order, as under the caller's rounding and gradients.

    Args:
        work: is given one piece.
        pieces: are drawn in the caller's thread, a few ahead.
        device: where the work is done. A GPU is given one piece at a time.
        is_small: whether memory allows others beside a piece. If not, it gets all the threads.
    """
    workers = worker_count(device)
    if workers == 1:
        yield from map(work, pieces)
        return
    pool = _pool(workers, torch.get_num_threads(), os.getpid())
    has_gradients = torch.is_grad_enabled()
    abandoned = threading.Event()

    def in_a_worker(piece: Piece) -> Result:
        _abandoned.set(abandoned)
        with one_at_a_time(), torch.set_grad_enabled(has_gradients):
            return work(piece)

    begun: deque[Future[Result]] = deque()

    def results(leaving: int) -> Iterator[Result]:
        while len(begun) > leaving:
            result = begun[0].result()
            begun.popleft()
            yield result

    try:
        for piece in pieces:
            if is_small(piece):
                begun.append(pool.submit(copy_context().run, in_a_worker, piece))
                yield from results(leaving=2 * workers)
            else:
                yield from results(leaving=0)
                yield work(piece)
        yield from results(leaving=0)
    finally:
        abandoned.set()
        wait([future for future in begun if not future.cancel()])
        begun.clear()  # a failed piece's error holds its tensors
