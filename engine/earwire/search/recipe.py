"""The presets: each phase's schedule, for a setup and its data.

`paper` is the schedule of the authors' code, but keeps the completeness term in the edge phase,
where their example turns it off. Only `standard` on speech ends with a refit. Without it a third of
the kept weights would lie in heads that were removed, and the rest would suit a wiring that is
gone. A short weight phase shortens the edge phase too.
"""

import math
from dataclasses import dataclass, replace

from earwire.model.blocks import Shape
from earwire.model.topology import edge_count
from earwire.search.schedule import Adam, Complement, Departures, Sampling, Schedule, Validation
from earwire.search.settings import Settings


@dataclass(frozen=True, kw_only=True)
class Size:
    """How many of a model's weights, or edges, a circuit keeps unless a density is asked for."""

    share: float
    # A small model keeps a larger share, so as to keep this many, up to `most_share`.
    least_count: float
    most_share: float

    def density(self, total: int) -> float:
        return max(self.share, min(self.most_share, round(self.least_count / total, 3)))


@dataclass(frozen=True, kw_only=True)
class Preset:
    weights: Size
    edges: Size
    # The weight phase makes so many passes over the training clips, within these steps.
    passes: int
    least_steps: int
    most_steps: int
    edge_steps: int
    frames_in_a_step: int
    # Of a faithful search. Its curves are taken on `curve_frames` of the test pairs.
    attribution_steps: int
    pruning_steps: int
    curve_frames: int

    def weight_steps(self, passes: int, train: int, clips: int) -> int:
        return min(self.most_steps, max(self.least_steps, passes * train // clips))


QUICK = Preset(
    weights=Size(share=0.09, least_count=1.9e6, most_share=0.3),
    edges=Size(share=0.09, least_count=145, most_share=0.5),
    passes=12,
    least_steps=100,
    most_steps=160,
    edge_steps=60,
    frames_in_a_step=400,
    attribution_steps=4,
    pruning_steps=60,
    curve_frames=600,
)
STANDARD = Preset(
    weights=Size(share=0.027, least_count=2.25e6, most_share=0.3),
    edges=Size(share=0.016, least_count=500, most_share=0.5),
    passes=16,
    least_steps=200,
    most_steps=1600,
    edge_steps=120,
    frames_in_a_step=560,
    attribution_steps=6,
    pruning_steps=110,
    curve_frames=1500,
)
_PRESETS = {"quick": QUICK, "standard": STANDARD}
_BASE_MODEL = Shape(blocks=12, heads=12, width=768, hidden=3072, post_norm=True)
_CANDIDATES_FOR_EACH_KEPT = 5
_REFIT_PASSES = 8
_LEAST_PRUNED_DENSITY = 0.2
_FRAMES_IN_A_TUNING_STEP = 800
_FRAMES_IN_A_FAITHFUL_STEP = 300
_FASTEST_RATE = 0.8
_KEEPS_THE_BEST = Validation(keeps="least loss", stops_early=True)


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The schedules of a search's phases, in their order. One that is None is not run."""

    tuning: Schedule | None = None
    weights: Schedule | None = None
    heads: Schedule | None = None
    edges: Schedule | None = None
    refit: Schedule | None = None
    attribution: Schedule | None = None
    pruning: Schedule | None = None
    ranking: Schedule | None = None
    curve_frames: int = 0

    @property
    def phases(self) -> dict[str, Schedule]:
        return {name: value for name, value in vars(self).items() if isinstance(value, Schedule)}

    @property
    def weight_density(self) -> float:
        """The target; 1 if there is none."""
        return self.weights.density if self.weights else 1.0

    @property
    def edge_density(self) -> float:
        """The target; 1 if there is none."""
        schedule = self.edges or self.attribution
        return schedule.density if schedule else 1.0

    def with_edge_density(self, density: float) -> "Recipe":
        """With another target, and the faithful phases' candidates to suit it."""
        for_pruning = Departures(candidate_share=min(1, max(0.1, 3.3 * density)))
        for_ranking = Departures(candidate_share=density)
        return replace(
            self,
            edges=self.edges and replace(self.edges, density=density),
            attribution=self.attribution and replace(self.attribution, density=density),
            pruning=self.pruning and replace(self.pruning, density=density, departures=for_pruning),
            ranking=self.ranking
            and replace(self.ranking, density=min(density, 0.001), departures=for_ranking),
        )

    def clips_seen(self) -> int:
        """By the longest phase."""
        return max((phase.steps * phase.clips for phase in self.phases.values()), default=0)

    def frames_seen(self, typical_frames: int) -> int:
        """Roughly how many frames DiscoGP's searches for masks pass through the model."""
        phases = filter(None, (self.weights, self.edges, self.refit))
        return sum(phase.steps * phase.frames_in_a_step(typical_frames) for phase in phases)


def recipe_for(
    settings: Settings,
    train: int,
    typical_frames: int,
    can_thin: bool = True,
    shape: Shape = _BASE_MODEL,
    has_shallow_front_end: bool = False,
) -> Recipe:
    """The phases of a setup under its preset.

    Args:
        settings: the user's choices.
        train: how many training clips there are.
        typical_frames: their median length.
        can_thin: whether a step may leave out some of a clip's frames.
        shape: of the blocks that are searched.
        has_shallow_front_end: whether nearly all that the model knows lies in its blocks.
    """
    plan = settings.plan
    is_as_published = settings.preset == "paper"
    if plan.paired:
        return _faithful(settings, train, typical_frames, shape)
    if is_as_published:
        weights = _published_weights(settings, train)
        edges = _published_edges(weights)
    else:
        weights = _weights(settings, train, typical_frames, can_thin, shape)
        edges = _edges(settings, weights, shape)
    if plan.head == "tuned":
        steps = 20 * math.ceil(train / 16) if is_as_published else weights.steps
        return Recipe(tuning=_tuning(settings.steps or steps, train, typical_frames))

    ends_pruned = has_shallow_front_end and settings.preset == "standard" and can_thin
    ends_pruned &= weights.density >= _LEAST_PRUNED_DENSITY

    def last(phase: Schedule) -> Schedule:
        return _from_the_pruned_model(phase, typical_frames) if ends_pruned else phase

    if not plan.edges:
        return Recipe(weights=last(weights) if plan.weights else None)
    recipe = Recipe(weights=weights if plan.weights else None)
    asked_steps = settings.edge_steps if plan.weights else settings.edge_steps or settings.steps
    if asked_steps:
        to_the_end = replace(edges.validation, stops_early=False)
        edges = replace(edges, steps=asked_steps, validation=to_the_end)
    if is_as_published:
        return replace(recipe, edges=edges)
    heads = _heads(edges)
    if settings.preset == "standard" and plan.weights and can_thin:
        # Short phases find the wiring, and the steps go to the weights that then lie in it.
        return Recipe(
            weights=_before_a_refit(weights, settings.steps, most_steps=100),
            heads=_before_a_refit(heads, settings.edge_steps, most_steps=50),
            edges=_before_a_refit(edges, settings.edge_steps, most_steps=70),
            refit=last(_refit(settings, weights, train)),
        )
    return replace(recipe, heads=heads, edges=edges)


def _published_weights(settings: Settings, train: int) -> Schedule:
    return Schedule(
        steps=settings.steps or 500 * math.ceil(train / 64),
        clips=min(64, train),
        penalty={0: 1, 1: 1000},
        adam=Adam(rate=0.1, weight_decay=0.01),
        sampling=Sampling(temperature=0.01),
        complement=Complement(weight=1.0, clips=64),
    )


def _published_edges(weights: Schedule) -> Schedule:
    return replace(
        weights,
        steps=max(1, weights.steps // 5),
        penalty={0: 1, 0.2: 100, 0.4: 0.01},
        sampling=Sampling(temperature=1.0),
        validation=Validation(keeps="sparsest", stops_early=True),
    )


def _weights(
    settings: Settings, train: int, typical_frames: int, can_thin: bool, shape: Shape
) -> Schedule:
    preset = _PRESETS[settings.preset]
    density = settings.weight_density or preset.weights.density(shape.size)
    frames = None
    if can_thin:
        frames = min(typical_frames, max(1, round(1.45 * typical_frames**0.5)), 24)
    clips = min(train, max(24, min(64, preset.frames_in_a_step // (frames or typical_frames))))
    is_costly = preset is STANDARD or not can_thin
    candidate_share = _CANDIDATES_FOR_EACH_KEPT * density
    return Schedule(
        steps=settings.steps or preset.weight_steps(preset.passes, train, clips),
        clips=clips,
        frames=frames,
        density=density,
        adam=Adam(rate=0.4, betas=(0.9, 0.98), warm_up_steps=10, cool_down_share=0.5),
        sampling=Sampling(first_logit=-2.5, noise=0.5, noise_floor=0.0),
        complement=Complement(weight=0.1, clips=4, every=4 if is_costly else 2, gradient_cap=0.1),
        departures=Departures(
            candidate_share=candidate_share if is_costly and candidate_share < 0.5 else 1.0,
            favours_large_weights=True,
            label_smoothing=0.1,
            standardises_scores=True,
            centring_share=0.5,
            evens_gradients=True,
            flattens_gradients=True,
        ),
    )


def _edges(settings: Settings, weights: Schedule, shape: Shape) -> Schedule:
    preset = _PRESETS[settings.preset]
    return Schedule(
        steps=max(10, min(weights.steps, preset.edge_steps)),
        clips=min(weights.clips, 24),
        frames=weights.frames,
        density=settings.edge_share or preset.edges.density(edge_count(shape.blocks, shape.heads)),
        adam=Adam(rate=0.5, betas=(0.8, 0.98), cool_down_share=0.3),
        sampling=Sampling(noise_floor=0.3),
        complement=Complement(weight=0.1, clips=2, every=4, gradient_cap=0.1),
        validation=_KEEPS_THE_BEST,
        departures=Departures(
            label_smoothing=0.1, standardises_scores=True, evens_gradients=True, gates_by_clip=True
        ),
    )


def _heads(edges: Schedule) -> Schedule:
    steps = max(10, edges.steps * 2 // 3)
    return replace(edges, steps=steps, adam=replace(edges.adam, rate=0.3), complement=Complement())


def _before_a_refit(phase: Schedule, asked_steps: int | None, most_steps: int) -> Schedule:
    steps = phase.steps if asked_steps else min(phase.steps, most_steps)
    return replace(phase, steps=steps, validation=replace(phase.validation, times=3))


def _refit(settings: Settings, weights: Schedule, train: int) -> Schedule:
    steps = STANDARD.weight_steps(_REFIT_PASSES, train, weights.clips)
    return replace(
        weights,
        steps=min(steps, 4 * (settings.steps or steps)),
        complement=Complement(),
        validation=Validation(times=5),
        departures=replace(weights.departures, centring_share=0.1, voice_shift=0.9),
    )


def _from_the_pruned_model(weights: Schedule, typical_frames: int) -> Schedule:
    return replace(
        weights,
        clips=min(weights.clips, 24),
        frames=min(typical_frames, 50),
        adam=replace(weights.adam, rate=0.08),
        sampling=replace(weights.sampling, noise=0.1),
        departures=replace(weights.departures, starts_pruned=True, voice_shift=0.0),
    )


def _tuning(steps: int, train: int, typical_frames: int) -> Schedule:
    return Schedule(
        steps=steps,
        clips=min(train, 32, max(4, _FRAMES_IN_A_TUNING_STEP // typical_frames)),
        adam=Adam(rate=2e-4, warm_up_steps=10, cool_down_share=0.7),
        validation=_KEEPS_THE_BEST,
    )


def _pruning_rate(steps: int) -> float:
    """At a high one, the noise of a few pairs decides which edges stay. A short phase needs it."""
    return min(_FASTEST_RATE, max(0.3, 33 / steps))


def _faithful(settings: Settings, train: int, typical_frames: int, shape: Shape) -> Recipe:
    preset = _PRESETS[settings.preset]
    asked_steps = settings.edge_steps or settings.steps
    clips = min(train, max(1, min(24, _FRAMES_IN_A_FAITHFUL_STEP // typical_frames)))
    # A batch of one pair gets twice the steps, but no pair is scored twice.
    steps = max(preset.attribution_steps, 2 * preset.attribution_steps // clips)
    steps = min(steps, math.ceil(train / clips))
    attribution = Schedule(steps=steps, clips=clips, validation=Validation(guards=False))
    if settings.method == "eap-ig":
        recipe = Recipe(attribution=replace(attribution, steps=asked_steps or steps))
    else:
        pruning_steps = asked_steps or preset.pruning_steps
        pruning = replace(
            attribution,
            steps=pruning_steps,
            adam=Adam(rate=_pruning_rate(pruning_steps), betas=(0.8, 0.98), cool_down_share=0.3),
            sampling=Sampling(
                temperature=2 / 3, noise_floor=0.0 if shape.medium.is_speech else 1.0
            ),
        )
        ranking = replace(
            pruning,
            steps=max(1, pruning.steps // 4),
            adam=replace(pruning.adam, rate=_FASTEST_RATE, cool_down_share=0.0),
            sampling=replace(pruning.sampling, first_logit=1.5, noise_floor=1.0),
        )
        attribution = replace(attribution, steps=min(steps, asked_steps or steps))
        recipe = Recipe(attribution=attribution, pruning=pruning, ranking=ranking)
    # 3% of the edges or, in a small graph, 200 of them, up to a fifth.
    density = max(0.03, min(0.2, 200 / edge_count(shape.blocks, shape.heads)))
    recipe = replace(recipe, curve_frames=preset.curve_frames)
    return recipe.with_edge_density(settings.edge_share or density)
