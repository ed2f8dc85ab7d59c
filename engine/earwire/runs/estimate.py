"""What a search will cost, from a few steps of one random block timed on this machine.

The factors below are rough fits to real runs; `docs/performance.md` says how close they come.
"""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import psutil
import torch

from earwire.circuit.features import HELD_BYTES, Features
from earwire.circuit.network import Network
from earwire.circuit.probe import random_head
from earwire.circuit.task import Classification
from earwire.data import Dataset
from earwire.discovery.finetune import TUNED_BLOCKS, tuning_schedule
from earwire.discovery.problem import Problem
from earwire.discovery.recipe import Schedule, blocks_for, recipe_for
from earwire.discovery.settings import Settings
from earwire.discovery.weights import WeightPhase
from earwire.models.blocks import Blocks, Shape
from earwire.models.devices import choose_device
from earwire.models.loading import model_shape

_FRAMES_A_SECOND = 50
_TIMED_CLIPS, _TIMED_FRAMES = 24, 10
# In passes of one frame through one dense block.
_HEAD_STEP, _EDGE_STEP, _TUNING_STEP, _SPARSE_PASS = 1.3, 3.0, 3.6, 0.45
# The front end costs as much, for each frame, as a pass through this many weights.
_FRONT_END_WEIGHTS = 65e6
_START_SECONDS, _EVIDENCE_SHARE = 15, 0.25
# For the libraries, each weight under a search and without one, and the longest clip's frames.
_BASE_BYTES, _SEARCHED_BYTES, _PLAIN_BYTES, _FRAME_BYTES = 0.95e9, 34, 28, 1.2e6


@dataclass(frozen=True)
class Estimate:
    seconds: float
    # For one more seed, which finds the front end's and the full model's outputs in the cache.
    repeat_seconds: float
    bytes: float
    free_bytes: int


def _timed(work: Callable[[], object], device: torch.device) -> float:
    """The best of several tries: on the app's machine, the browser is busy at just this moment."""
    times = []
    for _ in range(6):
        began = time.perf_counter()
        work()
        if device.type != "cpu":
            torch.accelerator.synchronize(device)
        times.append(time.perf_counter() - began)
    return min(times)


@cache
def _rates(shape: Shape, device: torch.device) -> tuple[float, float]:
    """Seconds for a frame's pass through one dense block, and for that block's weight step."""
    rng, norms = torch.Generator().manual_seed(0), torch.ones(3, 2, shape.width)
    blocks = Blocks(shape, 0.03 * torch.randn(shape.size, generator=rng), norms).to(device)
    frames = torch.randn(_TIMED_CLIPS, _TIMED_FRAMES, shape.width, generator=rng)
    features, clips = Features(list(frames), device), list(range(_TIMED_CLIPS))
    task = Classification(torch.arange(_TIMED_CLIPS) % 2, torch.ones(2))
    problem = Problem(features, task, random_head(2, shape.width, 0), clips, clips, 0)
    phase = WeightPhase(problem, recipe_for(Settings(), _TIMED_CLIPS, 49).weights, blocks)
    dense = _timed(lambda: features.map(Network.whole(blocks), clips), device)
    return dense / (_TIMED_CLIPS * _TIMED_FRAMES), _timed(lambda: phase.step(6, 6, 1.0), device)


def peak_bytes(shape: Shape, settings: Settings, frames: list[int], on_cpu: bool = True) -> float:
    searched = settings.plan.weights
    model = shape.size * (_SEARCHED_BYTES if searched else _PLAIN_BYTES) + _FRAME_BYTES * max(
        frames
    )
    return model + on_cpu * (_BASE_BYTES + min(HELD_BYTES, 4 * shape.width * sum(frames)))


def estimate(dataset: Dataset, settings: Settings, device: str | None = None) -> Estimate:
    where, shape, plan = choose_device(device), model_shape(settings.model), settings.plan
    shape = replace(shape, blocks=min(shape.blocks, blocks_for(settings) or shape.blocks))
    one = replace(shape, blocks=1)
    unit, weight_step = _rates(one, where)
    frames = [max(1, round(clip.seconds * _FRAMES_A_SECOND)) for clip in dataset.clips]
    train, typical = len(dataset.indices("train")), statistics.median_low(frames)
    recipe, dense = recipe_for(settings, train, typical), unit * shape.blocks
    validation = min(8000, sum(frames[index] for index in dataset.indices("validation")))

    def seen(schedule: Schedule) -> int:
        return schedule.clips * (schedule.frames or typical)

    checks, search = 10 * validation * _SPARSE_PASS * dense, 0.0
    if plan.weights:
        # A step's cost is partly for each weight and partly for each frame.
        extra = 1.7 * dense * (seen(recipe.weights) - _TIMED_CLIPS * _TIMED_FRAMES)
        search += recipe.weights.steps * (weight_step * shape.blocks + max(0, extra)) + checks
    if plan.edges:
        search += recipe.edges.steps * seen(recipe.edges) * _EDGE_STEP * dense + checks
        if recipe.heads is not None:
            search += recipe.heads.steps * seen(recipe.heads) * _HEAD_STEP * dense + checks
    if plan.head == "tuned":
        tuning = tuning_schedule(recipe.tuning_steps, train, typical)
        search += (
            tuning.steps * seen(tuning) * _TUNING_STEP * TUNED_BLOCKS * unit + sum(frames) * dense
        )
    again = _START_SECONDS + search * (1 + _EVIDENCE_SHARE)
    once = sum(frames) * (unit * min(_FRONT_END_WEIGHTS / one.size, 12) + dense)
    free = (
        torch.cuda.mem_get_info(where)[0]
        if where.type == "cuda"
        else psutil.virtual_memory().available
    )
    return Estimate(
        once + again, again, peak_bytes(shape, settings, frames, where.type != "cuda"), free
    )
