"""What cutting one node does, with intervals: on all clips, and on those of each label."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from earwire.evaluate.intervals import Estimate
from earwire.evaluate.metrics import NumberScorer
from earwire.runs.view import View
from earwire.student import student

# A label is singled out only if it and the others each have so many clips.
_LEAST_CLIPS = 3


@dataclass(frozen=True)
class LabelEffect:
    label: str
    clips: int
    effect: float


def effect_of(view: View, node: str) -> Estimate | None:
    """The mean fall in the right answer's margin. None: the node was not cut on enough clips."""
    part = view.graph.named[node]
    trial = view.node_trial
    if trial is None or trial.clips < 2 or part.effect is None or part.standard_error is None:
        return None
    if view.summary is not None and view.summary.cuts is not None:
        falls = np.array(view.summary.cuts.falls[node])
        clips = [view.clips[place] for place in view.summary.cuts.clips]
        return NumberScorer(falls, clips).mean(falls)
    margin = student(trial.clips - 1) * part.standard_error
    return Estimate(part.effect, part.effect - margin, part.effect + margin)


def _falls_by_label(view: View, node: str) -> dict[str, list[float]]:
    """Empty for a number, which has no labels, and up to run format 5, which kept only means."""
    falls: dict[str, list[float]] = {}
    cuts = view.summary.cuts if view.summary else None
    if cuts is not None and not view.stored.target.is_numeric:
        for place, fall in zip(cuts.clips, cuts.falls[node], strict=True):
            falls.setdefault(view.clips[place].label, []).append(fall)
    return falls


def effects_by_label(view: View, node: str) -> list[LabelEffect]:
    """The largest first."""
    effects = [
        LabelEffect(label, len(falls), float(np.mean(falls)))
        for label, falls in sorted(_falls_by_label(view, node).items())
    ]
    return sorted(effects, key=lambda label: -label.effect)


def favoured_label(view: View, node: str) -> LabelEffect | None:
    """The label that the node helps most, if it clearly helps that one more than the others."""
    effects = effects_by_label(view, node)
    if len(effects) < 2:
        return None
    falls = _falls_by_label(view, node)
    its = np.array(falls.pop(effects[0].label))
    others = np.concatenate(list(falls.values()))
    fewer = min(len(its), len(others))
    if fewer < _LEAST_CLIPS:
        return None
    error = (its.var(ddof=1) / len(its) + others.var(ddof=1) / len(others)) ** 0.5
    # The best of many labels lies above the rest by chance alone, so it needs a wider interval.
    normal = NormalDist()
    widening = normal.inv_cdf(1 - 0.05 / len(effects)) / normal.inv_cdf(0.975)
    is_clear = its.mean() - others.mean() > student(fewer - 1) * widening * error
    return effects[0] if is_clear else None
