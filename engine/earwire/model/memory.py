"""Running out of memory, on any device: smaller batches while there are any, then a message.

The frames that go through at once are halved, and a step keeps the same clips. Its loss and
gradient are the same, but the flattening and the complement's cap work part by part, so the masks
differ from those of a larger machine.
"""

import gc
import heapq
import logging
import math
import re
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import torch

from earwire.errors import EarwireError
from earwire.model.workers import side_by_side, worker_count

T = TypeVar("T")
# The CPU's allocator and MPS's raise a plain RuntimeError.
_SIGNS = "can't allocate memory|not enough memory|out of memory|bad_alloc|ALLOC_FAILED"
# With fewer frames than this for each, workers would mostly read the weights.
_LEAST_SHARE = 32
_ADVICE = (
    "Use shorter clips, fewer blocks (--blocks), a smaller model or another device (--device), or "
    "close other programs."
)


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, MemoryError | torch.OutOfMemoryError):
        return True
    return isinstance(error, RuntimeError) and bool(re.search(_SIGNS, str(error)))


@contextmanager
def must_fit(what: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        raise EarwireError(f"{what} does not fit in memory.", _ADVICE) from None


def _even_groups(lengths: Sequence[int], budget: int, workers: int) -> list[list[int]]:
    """Places in `lengths`, in groups of about equal frames: equally many for each worker."""
    count = min(len(lengths), workers * math.ceil(sum(lengths) / (workers * budget)))
    groups: list[list[int]] = [[] for _ in range(count)]
    emptiest = [(0, number) for number in range(count)]
    for place in sorted(range(len(lengths)), key=lambda place: -lengths[place]):
        frames, number = emptiest[0]
        groups[number].append(place)
        heapq.heapreplace(emptiest, (frames + lengths[place], number))
    return groups


class FrameLimit:
    """How many frames may go through the model at once: any number, until memory runs out."""

    def __init__(self) -> None:
        self.frames = math.inf
        self._last: Sequence[int] = ()
        # Whether the work in hand has had several batches in memory at once.
        self._was_shared = False

    @property
    def is_short(self) -> bool:
        return self.frames < math.inf

    def groups(self, lengths: Sequence[int], budget: int) -> Iterator[list[int]]:
        """Places in `lengths`, shortest first, in groups that fit. A longer clip goes alone."""
        groups: list[list[int]] = []
        most = min(budget, self.frames)
        frames = 0
        for place in sorted(range(len(lengths)), key=lengths.__getitem__):
            if not groups or frames + lengths[place] > most:
                groups.append([])
                frames = 0
            groups[-1].append(place)
            frames += lengths[place]
        for group in groups:
            self._last = [lengths[place] for place in group]
            yield group

    def each(
        self,
        work: Callable[[list[int]], T],
        lengths: Sequence[int],
        budget: int,
        device: torch.device,
    ) -> Iterator[T]:
        """What `work` gives for each of some groups, of which workers may take several at once."""
        workers = worker_count(device)
        is_small = max(lengths, default=0) <= budget and sum(lengths) >= workers * _LEAST_SHARE
        if self.is_short or not is_small or not 1 < workers <= len(lengths):
            return map(work, self.groups(lengths, budget))
        self._was_shared = True
        groups = _even_groups(lengths, budget // 2, workers)  # so that two need no more memory
        self._last = [lengths[place] for place in groups[0]]
        return side_by_side(work, groups, device)

    def fitting(self, work: Callable[[], T]) -> T:
        """Do work that takes its batches from `groups`; again with half of one that failed."""
        while True:
            self._was_shared = False
            try:
                return work()
            except (MemoryError, RuntimeError) as error:
                if not is_out_of_memory(error):
                    raise
            gc.collect()  # out here, where the error no longer holds the failed batch's tensors
            if len(self._last) <= 1 and not self._was_shared:
                cause = f"Even one clip of {sum(self._last):,} frames does not fit in memory."
                raise EarwireError(cause, _ADVICE)
            self.frames = math.ceil(sum(self._last) / 2)
            warning = f"Out of memory: going on with {self.frames} frames at a time."
            logging.getLogger("earwire").warning(warning)


def free_bytes(device: torch.device, swap: bool = False) -> int:
    """Within the container's limit, if there is one."""
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    import psutil

    free = psutil.virtual_memory().available
    if swap:
        free += psutil.swap_memory().free
    limit = Path("/sys/fs/cgroup/memory.max")
    if limit.exists() and limit.read_text().strip().isdigit():
        stated = dict(map(str.split, limit.with_name("memory.stat").read_text().splitlines()))
        return min(free, int(limit.read_text()) - int(stated["anon"]))
    return free


@contextmanager
def watching_peak(device: torch.device) -> Iterator[Callable[[], int]]:
    """The most bytes held since this began. The system's own peak is that of a whole process."""
    gc.collect()
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        yield lambda: torch.cuda.max_memory_allocated(device)
        return
    import psutil

    process = psutil.Process()
    peak = process.memory_info().rss
    over = threading.Event()

    def watch() -> None:
        nonlocal peak
        while not over.wait(0.02):
            peak = max(peak, process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield lambda: peak
    finally:
        over.set()


@contextmanager
def failing_in_time(device: torch.device) -> Iterator[None]:
    """Linux grants more memory than it has, and kills the process that then uses it. Under this
    limit the request fails instead, which `FrameLimit` can answer."""
    if sys.platform != "linux" or device.type != "cpu":
        yield
        return
    import resource

    import psutil

    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    ours = psutil.Process().memory_info().data + free_bytes(device, swap=True)
    if soft == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_DATA, (ours, hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))
