"""What a search will cost, from a few steps of one random block timed on this machine.

The factors below are rough fits to real runs; `docs/results.md` says how close they come.
"""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import torch

from earwire.datasets.dataset import Dataset
from earwire.model.blocks import Blocks, Shape
from earwire.model.checkpoint import Checkpoint
from earwire.model.devices import choose_device
from earwire.model.features import BATCH_FRAMES, HELD_BYTES, Features
from earwire.model.memory import free_bytes
from earwire.model.products import rounding_allowed
from earwire.model.workers import worker_count
from earwire.question.network import Network
from earwire.question.objective import TrueLabels
from earwire.question.probe import random_readout
from earwire.question.task import Classification
from earwire.search.compatibility import blocks_used, needs_padding, uses_transcripts
from earwire.search.discogp.weights import WeightPhase
from earwire.search.finetune import TUNED_BLOCKS
from earwire.search.inputs import VALIDATION_FRAMES, SearchInputs
from earwire.search.portion import FRAMES_A_SECOND, portion
from earwire.search.recipe import recipe_for
from earwire.search.schedule import Schedule
from earwire.search.settings import Settings

_TIMED_CLIPS = 24
_TIMED_FRAMES = 10
# What each frame of a phase's step costs, in passes through the dense model that may round.
_PASSES = {"heads": 1.3, "edges": 3.0, "attribution": 40, "pruning": 5, "ranking": 3}
_PASSES_FOR_UNMASKED_HEADS = 2.9
_PASSES_FOR_A_TUNED_BLOCK = 3.6
_PASSES_TO_VALIDATE = 0.45
# The front end costs as much, for each frame, as a pass through this many weights.
_FRONT_END_WEIGHTS = 65e6
_START_SECONDS = 15
_EVIDENCE_SHARE = 0.25
_AUTO_TRIALS = 3

_LIBRARY_BYTES = 0.85e9
# For each weight: with no mask, under one, and as a candidate.
_PLAIN_BYTES = 9
_MASKED_BYTES = 18
_CANDIDATE_BYTES = 25
# For each value of the stream, in each block, of the frames that go through at once.
_STREAM_BYTES = 130
# In a faithful search: for each value that a head writes, and for each of its attention weights.
_PAIR_BYTES = 30
_ATTENTION_BYTES = 44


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


def _random_problem(block: Shape, device: torch.device) -> tuple[Blocks, SearchInputs]:
    rng = torch.Generator().manual_seed(0)
    weights = 0.03 * torch.randn(block.size, generator=rng)
    frames = torch.randn(_TIMED_CLIPS, _TIMED_FRAMES, block.width, generator=rng)
    objective = TrueLabels(Classification(torch.arange(_TIMED_CLIPS) % 2, torch.ones(2)))
    clips = list(range(_TIMED_CLIPS))
    features = Features(list(frames), device)
    inputs = SearchInputs(features, random_readout(2, block, 0), objective, clips, clips, 0)
    return Blocks(block, weights, torch.ones(3, 2, block.width)).to(device), inputs


@cache
def _pass_seconds(block: Shape, device: torch.device, may_round: bool = False) -> float:
    """For one frame through one dense block."""
    blocks, inputs = _random_problem(block, device)
    pool = inputs.readout.over(Network.whole(blocks))
    with rounding_allowed(device, may_round):
        seconds = _timed(lambda: inputs.features.map(pool, inputs.train), device)
    return seconds / (_TIMED_CLIPS * _TIMED_FRAMES)


@cache
def _weight_step_seconds(block: Shape, candidate_share: float, device: torch.device) -> float:
    blocks, inputs = _random_problem(block, device)
    schedule = recipe_for(Settings(), _TIMED_CLIPS, typical_frames=49).phases["weights"]
    departures = replace(schedule.departures, candidate_share=candidate_share)
    phase = WeightPhase(inputs, replace(schedule, departures=departures), blocks)
    with rounding_allowed(device):
        return _timed(lambda: phase.step(6, 6, 1.0), device)


def peak_bytes(
    shape: Shape, settings: Settings, frames: list[int], words: int = 0, on_cpu: bool = True
) -> float:
    """`frames` has each clip's length, and `words` is the size of a text model's vocabulary."""
    batch_frames = BATCH_FRAMES["cpu" if on_cpu else "other"]
    if on_cpu:  # each worker takes half a batch
        batch_frames = batch_frames * max(2, worker_count(torch.device("cpu"))) // 2
    if settings.plan.paired:
        # Beside a step's passes lie the sources' changes, and the counterfactuals that it has met.
        each_head = _PAIR_BYTES * shape.width * max(*frames, batch_frames)
        each_head += _ATTENTION_BYTES * max(frames) ** 2
        needed: float = _MASKED_BYTES * shape.size + shape.blocks * shape.heads * each_head
        held = 8 * shape.width * sum(frames)
    else:
        recipe = recipe_for(settings, len(frames), max(frames), shape.medium.is_speech, shape)
        each_weight: float = _MASKED_BYTES if recipe.phases else _PLAIN_BYTES
        if recipe.weights:
            each_weight += _CANDIDATE_BYTES * recipe.weights.departures.candidate_share
        if settings.preset == "paper":
            batch_frames *= 2
        elif on_cpu:
            batch_frames = 0  # such small steps are within the figures for each weight
        at_once = max(*frames, min(batch_frames, sum(frames)))
        needed = shape.size * each_weight + _STREAM_BYTES * shape.width * shape.blocks * at_once
        held = 2 * shape.width * sum(frames)
    needed += 8 * shape.width * words
    return needed + _LIBRARY_BYTES + min(HELD_BYTES, held) if on_cpu else needed


def _frame_counts(dataset: Dataset, settings: Settings, checkpoint: Checkpoint) -> list[int]:
    if not dataset.medium.is_speech:
        vocabulary = checkpoint.vocabulary
        return [len(vocabulary.prompt(clip.name)) for clip in dataset.clips]
    padded = checkpoint.padding
    if padded and (uses_transcripts(dataset, settings) or needs_padding(dataset, settings)):
        return [padded] * len(dataset.clips)
    return [max(1, round(clip.seconds * FRAMES_A_SECOND)) for clip in dataset.clips]


def _search_seconds(
    dataset: Dataset,
    settings: Settings,
    shape: Shape,
    frames: list[int],
    device: torch.device,
    is_whisper: bool,
) -> float:
    """With its card."""
    typical = statistics.median_low(frames)
    train = len(dataset.indices("train"))
    recipe = recipe_for(settings, train, typical, dataset.medium.is_speech, shape, is_whisper)
    block = replace(shape, blocks=1)
    dense_pass = _pass_seconds(block, device) * shape.blocks
    rounded_pass = _pass_seconds(block, device, may_round=True) * shape.blocks

    def frames_of(split: str) -> int:
        return sum(frames[index] for index in dataset.indices(split))

    def step_seconds(name: str, schedule: Schedule) -> float:
        step_frames = schedule.frames_in_a_step(typical)
        if name in ("weights", "refit"):
            # The cost is partly for each weight, and partly for each frame beyond those timed.
            share = schedule.departures.candidate_share
            beyond = max(0, step_frames - _TIMED_CLIPS * _TIMED_FRAMES)
            timed = _weight_step_seconds(block, share, device) * shape.blocks
            return timed + (1.7 if share == 1 else 0.7) * beyond * rounded_pass
        if name == "tuning":
            passes = _PASSES_FOR_A_TUNED_BLOCK * TUNED_BLOCKS / shape.blocks
        elif name == "heads" and not recipe.weights:
            passes = _PASSES_FOR_UNMASKED_HEADS
        else:
            passes = _PASSES[name]
        is_rounded = settings.plan.paired or not (recipe.weights or recipe.tuning)
        return passes * step_frames * (rounded_pass if is_rounded else dense_pass)

    steps = sum(phase.steps * step_seconds(name, phase) for name, phase in recipe.phases.items())
    if settings.plan.paired:
        curves = min(frames_of("test"), max(recipe.curve_frames, 8 * typical))
        card = (8 * frames_of("test") + 30 * curves + 400 * typical + 30_000) * dense_pass
        # With many frames, attention costs as much again as the weights do.
        return (steps + card) * (1 + typical / (6 * shape.width))
    if recipe.tuning:
        other_passes: float = sum(frames)
    else:
        validations = sum(phase.validation.times for phase in recipe.phases.values())
        validated = min(VALIDATION_FRAMES, frames_of("validation"))
        other_passes = _PASSES_TO_VALIDATE * validations * validated
    return (steps + other_passes * dense_pass) * (1 + _EVIDENCE_SHARE)


def estimate(dataset: Dataset, settings: Settings, device: str | None = None) -> Estimate:
    """Of a search of the `readable` dataset, on the device of this name or the default one."""
    where = choose_device(device)
    checkpoint = Checkpoint(settings.model)
    shape = checkpoint.shape
    shape = replace(shape, blocks=min(shape.blocks, blocks_used(dataset, settings) or shape.blocks))
    dataset = portion(dataset, settings, shape)
    frames = _frame_counts(dataset, settings, checkpoint)
    trials = _AUTO_TRIALS if settings.edge_density == "auto" else 1
    search = _search_seconds(
        dataset, settings, shape, frames, where, checkpoint.family == "whisper"
    )
    repeat = _START_SECONDS + trials * search
    if dataset.medium.is_speech:
        block = replace(shape, blocks=1)
        front_end_blocks = min(_FRONT_END_WEIGHTS / block.size, 12)
        # A fifth of the clips, those of the test, are never rounded.
        each = 0.2 * _pass_seconds(block, where) + 0.8 * _pass_seconds(block, where, may_round=True)
        cached = sum(frames) * (front_end_blocks + shape.blocks) * each
        words = 0
    else:
        cached = 0
        words = len(checkpoint.vocabulary.tokenizer)
    peak = peak_bytes(shape, settings, frames, words, on_cpu=where.type != "cuda")
    return Estimate(cached + repeat, repeat, peak, free_bytes(where))
