"""The loop that runs a phase: validation, the guard against collapse, early stopping, resuming."""

import time
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch

from earwire.errors import EarwireError
from earwire.model.products import rounding_allowed
from earwire.progress import Progress, Report
from earwire.search.curves import Point, is_finite, plain, thinned
from earwire.search.phase import MOMENTS, Phase, Tensors
from earwire.storage import read_tensors, spare, write_tensors

CHECKPOINT_SECONDS = 20.0
# A phase has collapsed when its training skill had passed the first of these, and falls to the
# second times its best.
_LEARNED_SKILL = 0.3
_COLLAPSED_SHARE = 0.25
ROLLBACKS = 2
# A phase stops early after so many validations in a row with no better result.
_PATIENCE = 3
# The validation score that the paper's recipe may give up for a sparser mask.
_SCORE_TOLERANCE = 0.01
# The loss is blind to the logits' scale, so on an easy task the masks can drift until a constant
# swamps the signal. Weight masks that lose this much validation skill give way to earlier ones.
_SETBACK = 0.15
# A GPU's figures are read every so many steps, since reading waits for it.
_READ_EVERY = 20
_KEPT_PREFIX = "kept/"


@dataclass
class History:
    """Where a phase stands, apart from its tensors. Checkpoints hold it under these names."""

    step: int = 0
    # Steps since Adam's moments were cleared.
    updates: int = 0
    rollbacks: int = 0
    # The best training skill and the best validated merit, and the validations since that.
    best_skill: float = 0.0
    best: float | None = None
    stale: int = 0
    kept_step: int | None = None
    done: bool = False
    # Whether memory ran short, which changes the result a little.
    in_parts: bool = False
    curve: list[Point] = field(default_factory=list)


@dataclass(frozen=True)
class Learned:
    tensors: Tensors
    history: History


def run_phase(phase: Phase, checkpoint: Path, report: Report) -> Learned:
    """Run a phase to its end, from its checkpoint if there is one."""
    device = phase.inputs.features.device
    tensors, history = spare(checkpoint, _read_checkpoint) or ({}, History())
    kept = {}
    for name, tensor in tensors.items():
        if name.startswith(_KEPT_PREFIX):
            kept[name.removeprefix(_KEPT_PREFIX)] = tensor
        else:
            phase.state[name] = tensor.to(device)
    if history.done:
        return Learned(kept, history)

    steps = phase.schedule.steps
    validate_every = max(5, min(100, steps // phase.schedule.validation.times))
    healthy = _Snapshot(phase, history.step)
    saved_at = time.monotonic()
    unread = []
    while history.step < steps and history.stale < _PATIENCE:
        with rounding_allowed(device):
            point = phase.step(history.step, history.updates, 0.5**history.rollbacks)
        history.step += 1
        history.updates += 1
        history.in_parts |= phase.inputs.features.frame_limit.is_short
        unread.append({"phase": phase.name, "step": history.step, **point})
        is_due = history.step % validate_every == 0 or history.step == steps
        if not (is_due or device.type == "cpu" or len(unread) == _READ_EVERY):
            continue
        points = list(map(plain, unread))
        unread.clear()
        history.curve += points
        has_diverged = not all(map(is_finite, points))
        if is_due or has_diverged:
            recent = [point["skill"] for point in history.curve[-validate_every:]]
            skill = sum(recent) / len(recent)
            best = history.best_skill
            has_collapsed = best > _LEARNED_SKILL and skill < _COLLAPSED_SHARE * best
            if (has_collapsed or has_diverged) and history.rollbacks < ROLLBACKS:
                healthy.roll_back(phase, history)
                continue
            if has_diverged:
                raise EarwireError(f"The {phase.name} phase diverged: its numbers overflowed.")
            if phase.schedule.validation.guards:
                history.best_skill = max(best, skill)
            kept = _validate(phase, history) or kept
            wanted = (history.step, history.kept_step)
            history.curve = thinned(history.curve, steps, validate_every, wanted)
            healthy = _Snapshot(phase, history.step)
            # Only here, where the state is also the one that a rollback would return to.
            if time.monotonic() - saved_at >= CHECKPOINT_SECONDS:
                _write_checkpoint(checkpoint, phase.state, kept, history)
                saved_at = time.monotonic()
        report(Progress(phase.title, history.step, steps, history.curve))
    kept = kept or phase.result(final=True)
    history.done = True
    _write_checkpoint(checkpoint, {}, kept, history)
    report(Progress(phase.title, history.step, history.step, history.curve))
    return Learned({name: tensor.cpu() for name, tensor in kept.items()}, history)


def _read_checkpoint(path: Path) -> tuple[Tensors, History]:
    arrays, facts = read_tensors(path)
    return {name: torch.from_numpy(array) for name, array in arrays.items()}, History(**facts)


def _write_checkpoint(path: Path, state: Tensors, kept: Tensors, history: History) -> None:
    best = {_KEPT_PREFIX + name: tensor for name, tensor in kept.items()}
    write_tensors(path, state | best, asdict(history))


def _validate(phase: Phase, history: History) -> Tensors | None:
    """Score the hard masks. Returns them if they are the best that may be kept so far."""
    validation = phase.schedule.validation
    may_be_kept = phase.may_stop(history.step)
    if not (may_be_kept or validation.guards):
        return None
    result = phase.result(final=may_be_kept)
    with rounding_allowed(phase.inputs.features.device):
        merits = phase.validate(result)
    history.curve[-1]["validation"] = merits.score
    if not may_be_kept:
        return None
    merit, tolerance = {
        "last": (merits.skill, _SETBACK),
        "least loss": (-merits.loss, 0.0),
        "sparsest": (merits.score, _SCORE_TOLERANCE),
    }[validation.keeps]
    if history.best is not None and merit < history.best - tolerance:
        if validation.stops_early:
            history.stale += 1
        return None
    history.best = merit if history.best is None else max(merit, history.best)
    history.stale = 0
    if validation.keeps == "sparsest" and history.kept_step is not None:
        kept_point = next(point for point in history.curve if point["step"] == history.kept_step)
        if history.curve[-1]["density"] > kept_point["density"]:
            return None
    history.kept_step = history.step
    return result


class _Snapshot:
    """A phase's state, without Adam's moments."""

    def __init__(self, phase: Phase, step: int) -> None:
        self.step = step
        self.state = {name: x.clone() for name, x in phase.state.items() if name not in MOMENTS}

    def roll_back(self, phase: Phase, history: History) -> None:
        for name in list(phase.state):
            if name in MOMENTS:
                phase.state[name].zero_()
            elif name in self.state:
                phase.state[name] = self.state[name].clone()
            else:
                del phase.state[name]
        history.step = self.step
        history.updates = 0
        history.rollbacks += 1
        history.curve = [point for point in history.curve if point["step"] <= self.step]
