"""The presets: every number that steers a search. `docs/method.md` gives the reasons."""

import math
from dataclasses import dataclass, replace

import numpy as np

from earwire.discovery.settings import Settings, Setup

QUICK_BLOCKS = 3
# Target shares of weights and of edges.
DENSITIES = {"quick": (0.09, 0.09), "standard": (0.027, 0.016)}
_FIRST_STANDARD = (0.045, 0.025)
# Passes over the training clips, least and most weight steps, edge steps, and frames in a step.
_BUDGETS = {"quick": (12, 100, 160, 60, 400), "standard": (16, 200, 1600, 120, 560)}
# How many weights are candidates for each one that is kept.
_CHOICE = 5


@dataclass(frozen=True)
class Schedule:
    """One phase. With a `density` it is earwire's recipe; without one, the authors'."""

    steps: int
    # Clips in a step, and frames drawn from each (None: all).
    clips: int
    frames: int | None
    start: float
    rate: float
    completeness: float
    # The complement meets this many clips, every so many steps.
    complement_clips: int
    complement_every: int = 1
    temperature: float = 1.0
    noise: float = 1.0
    betas: tuple[float, float] = (0.9, 0.999)
    density: float | None = None
    # The authors' recipe: (share of the phase, sparsity weight) pairs, and AdamW's decay.
    ramp: tuple[tuple[float, float], ...] = ()
    decay: float = 0.0
    # earwire's recipe.
    # The share of each row's weights, the largest, among which the mask chooses.
    candidates: float = 1.0
    least_noise: float = 0.0
    magnitude: float = 0.0
    centring: float = 0.0
    spread: float = 2.0
    smoothing: float = 0.0
    complement_cap: float | None = None
    whiten: tuple[int, int] = (0, 0)
    warm_up: int = 0
    cool_down: float = 0.0

    def rate_at(self, step: int) -> float:
        rising = min(1, (step + 1) / self.warm_up) if self.warm_up else 1
        falling = min(1, (1 - step / self.steps) / self.cool_down) if self.cool_down else 1
        return self.rate * rising * falling

    def noise_at(self, step: int) -> float:
        if self.density is None:
            return self.noise
        return self.noise * min(1, max(self.least_noise, (0.9 - step / self.steps) / 0.7))

    def centring_at(self, step: int) -> float:
        return max(0, 1 - step / self.steps / self.centring) if self.centring else 0

    def sparsity_at(self, step: int) -> float:
        """The paper's lambda_s; the density controller takes its place in earwire's recipe."""
        return float(np.interp(step / self.steps, *np.transpose(self.ramp))) if self.ramp else 0.0


@dataclass(frozen=True)
class Recipe:
    weights: Schedule
    edges: Schedule
    # Gates whole heads before the edge phase, until this many edges are left for each to keep.
    heads: Schedule | None
    spare_edges: float
    tuning_steps: int

    def frames_seen(self, setup: Setup, typical_frames: int) -> int:
        """Roughly how many frames a setup's searches pass through the model."""
        phases = [self.weights] * setup.weights + [self.edges] * setup.edges
        return sum(s.steps * s.clips * (s.frames or typical_frames) for s in phases)


def blocks_for(settings: Settings, own_head: bool = False) -> int | None:
    """At most how many of the model's first blocks to use. None: all, as its own head needs."""
    return settings.blocks or (
        QUICK_BLOCKS if settings.preset == "quick" and not own_head else None
    )


def _paper(clips: int, steps: int | None) -> Recipe:
    epoch = math.ceil(clips / 64)
    weights = Schedule(
        steps=steps or 500 * epoch,
        clips=min(64, clips),
        frames=None,
        start=1.0,
        rate=0.1,
        completeness=1.0,
        complement_clips=64,
        temperature=0.01,
        ramp=((0, 1), (1, 1000)),
        decay=0.01,
    )
    ramp = ((0, 1), (0.2, 100), (0.4, 0.01))
    edges = replace(weights, steps=max(1, weights.steps // 5), temperature=1.0, ramp=ramp)
    return Recipe(weights, edges, None, 0.0, steps or 20 * math.ceil(clips / 16))


def recipe_for(
    settings: Settings, train_clips: int, typical_frames: int, text: bool = False
) -> Recipe:
    if settings.preset == "paper":
        return _paper(train_clips, settings.steps)
    epochs, least, most, edge_steps, budget = _BUDGETS[settings.preset]
    first = settings.preset == "standard" and settings.edition == 1
    weight_density, edge_density = _FIRST_STANDARD if first else DENSITIES[settings.preset]
    frames = None if text else min(typical_frames, max(1, round(1.45 * typical_frames**0.5)), 24)
    clips = min(train_clips, max(24, min(64, budget // (frames or typical_frames))))
    steps = settings.steps or min(most, max(least, epochs * train_clips // clips))
    weights = Schedule(
        steps=steps,
        clips=clips,
        frames=frames,
        start=-2.5,
        rate=0.4,
        completeness=0.1,
        complement_clips=4,
        complement_every=2,
        noise=0.5,
        betas=(0.9, 0.98),
        density=settings.weight_density or weight_density,
        magnitude=1.0,
        centring=0.5,
        smoothing=0.1,
        complement_cap=0.1,
        whiten=(32, 16),
        warm_up=10,
        cool_down=0.5,
    )
    if text or (settings.preset == "standard" and not first):
        share = min(1.0, _CHOICE * (weights.density or 1))
        weights = replace(weights, candidates=share if share < 0.5 else 1.0, complement_every=4)
    edges = Schedule(
        steps=max(10, min(steps, edge_steps)),
        clips=min(clips, 24),
        frames=frames,
        start=1.0,
        rate=0.5,
        completeness=0.1,
        complement_clips=2,
        complement_every=4,
        betas=(0.8, 0.98),
        density=settings.edge_density or edge_density,
        least_noise=0.3,
        smoothing=0.1,
        complement_cap=0.1,
        cool_down=0.3,
    )
    heads = replace(edges, steps=max(10, edges.steps * 2 // 3), rate=0.3, completeness=0.0)
    return Recipe(weights, edges, heads, 2.5, steps)
