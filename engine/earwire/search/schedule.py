"""The numbers that steer one phase of a search. The defaults are the paper's method.

`quick` and `standard` depart from that method in these ways, which were chosen without test clips.
`recipe.py` gives their values, and `benchmarks/recipes.py` compares variants.

- `density`, in place of `penalty`: a target is met by one global step down the sparsity gradient.
  There is no penalty to tune, and no layer has a quota. Once it is met, edges with no path to
  `logits` fade, since they have no gradient and would keep places that live edges need.
- `sampling`, `favours_large_weights`: a sparse start, with noise that anneals to zero. Short
  schedules from a dense start collapse, or end far worse.
- `starts_pruned`: Whisper's front end is two convolutions, so its blocks cannot learn a task anew
  from a few clips. Where a fifth of its weights are kept, the last weight phase of `standard`
  starts from the pruned model, and changes it slowly, on nearly whole clips. Edges cannot be
  learned under such a mask, which fails as soon as some are cut.
- `candidate_share`: in `standard` and on text, only the largest weights of each row can be chosen,
  five for each one kept. A step then never touches the others. On validation clips this matched a
  search among all weights.
- `voice_shift`: in the refit, a clip's frames are shifted by the difference between two clips of
  one label. It is like hearing the word in another voice and room and, unlike a change of speed or
  pitch, cannot alter a label such as a formant. A copy of each clip with an augmented waveform
  doubles the front end's time and gains nothing.
- `frames`: a step takes some of a clip's frames, spread evenly, since a frame's position is already
  in its front-end output. Validation and test use whole clips, and prompts are always whole.
- `centring_share`, `standardises_scores`, `label_smoothing`: a sparse model's outputs are offset by
  far more than they vary, which saturates the loss. A temperature is fitted on validation clips
  afterwards.
- `flattens_gradients`: without it all masks flip for one reason, and 12 blocks fall to chance.
  Below a width of 128 the strongest directions are the task's own, and are left alone.
- `complement`: it meets a few clips, at every second or fourth step, with its gradient capped. It
  is nearly dense, so it is costly and its gradients swamp the circuit's.
- `gates_by_clip`, `evens_gradients`: LayerNorm ignores scale, so a reader's only edge has almost no
  gradient while it is on, and a huge one while it is off.
- Whole heads are gated first, down to 2.5 times the edges wanted, at the cost of a plain pass.
  Leaving more heads does worse.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from earwire.question.objective import Easing

# Standardised label scores vary between clips by this much.
_SPREAD = 2.0


@dataclass(frozen=True, kw_only=True)
class Adam:
    rate: float = 0.1
    betas: tuple[float, float] = (0.9, 0.999)
    weight_decay: float = 0.0
    # The rate rises from zero over the first steps, and falls to zero over the last share of them.
    warm_up_steps: int = 0
    cool_down_share: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """How a mask is drawn from its logits."""

    first_logit: float = 1.0
    # The paper's tau.
    temperature: float = 1.0
    # The scale of the Gumbel noise. From 20% to 90% of the phase it falls toward zero, but never
    # below a share of itself, the `noise_floor`.
    noise: float = 1.0
    noise_floor: float = 1.0


@dataclass(frozen=True, kw_only=True)
class Complement:
    """The completeness term."""

    # The paper's lambda_c.
    weight: float = 0.0
    # The complement meets this many of a step's clips, at every so many steps.
    clips: int = 0
    every: int = 1
    # Its gradient is at most this many times as large as the circuit's.
    gradient_cap: float | None = None


@dataclass(frozen=True, kw_only=True)
class Validation:
    times: int = 10
    # Which validated result is kept. The last gives way to an earlier one only after a setback.
    keeps: Literal["last", "least loss", "sparsest"] = "last"
    stops_early: bool = False
    # Whether a collapse is rolled back, and results are validated that may not be kept yet.
    guards: bool = True


@dataclass(frozen=True, kw_only=True)
class Departures:
    """From the paper. The top of this file gives the reason for each."""

    # The share of the weights of each row, or of the edges, among which the mask chooses.
    candidate_share: float = 1.0
    # Whether large weights start nearer to being on.
    favours_large_weights: bool = False
    # Whether the first mask is the model as pruned by its weights' and their inputs' sizes.
    starts_pruned: bool = False
    label_smoothing: float = 0.0
    # Whether label scores are scaled to a fixed spread, and for what share of the phase centred.
    standardises_scores: bool = False
    centring_share: float = 0.0
    # Whether gradients are rescaled, so that no step, clip or gate outweighs the others.
    evens_gradients: bool = False
    # Whether each layer's strongest directions are flattened, in the gradient.
    flattens_gradients: bool = False
    # Whether each clip of a step draws its own gates.
    gates_by_clip: bool = False
    # Each clip's frames are shifted by this share of the difference between two voices.
    voice_shift: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Schedule:
    steps: int
    # Clips in a step, and frames drawn from each (None: all).
    clips: int
    frames: int | None = None
    # Masks thin out to a target `density`, or else under the paper's lambda_s. `penalty` has its
    # values at some shares of the phase, and it runs straight between them.
    density: float = 1.0
    penalty: dict[float, float] | None = None
    adam: Adam = Adam()
    sampling: Sampling = Sampling()
    complement: Complement = Complement()
    validation: Validation = Validation()
    departures: Departures = Departures()

    @property
    def has_target(self) -> bool:
        return self.density < 1

    def rate_at(self, step: int) -> float:
        rate = self.adam.rate
        if self.adam.warm_up_steps:
            rate *= min(1, (step + 1) / self.adam.warm_up_steps)
        if self.adam.cool_down_share:
            rate *= min(1, (1 - step / self.steps) / self.adam.cool_down_share)
        return rate

    def noise_at(self, step: int) -> float:
        share_left = (0.9 - step / self.steps) / 0.7
        return self.sampling.noise * min(1, max(self.sampling.noise_floor, share_left))

    def penalty_at(self, step: int) -> float:
        """The paper's lambda_s."""
        if self.penalty is None:
            return 0.0
        return float(np.interp(step / self.steps, list(self.penalty), list(self.penalty.values())))

    def easing_at(self, step: int) -> Easing:
        departures = self.departures
        centring = 0.0
        if departures.centring_share:
            centring = max(0, 1 - step / self.steps / departures.centring_share)
        return Easing(departures.label_smoothing, departures.standardises_scores, centring, _SPREAD)

    def frames_in_a_step(self, typical_frames: int) -> int:
        return self.clips * (self.frames or typical_frames)
