"""A dataset as one model reads it, and the question that it poses under a setup's readout."""

import statistics
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
import torch

from earwire.datasets.dataset import Dataset
from earwire.errors import EarwireError
from earwire.home import cache_key, folder
from earwire.model import native
from earwire.model.features import Features
from earwire.model.model import Model
from earwire.model.packed import Packed
from earwire.model.products import has_bfloat16, rounding_allowed
from earwire.progress import Progress, Report, silent
from earwire.question.network import Network
from earwire.question.probe import fit_readout, random_readout
from earwire.question.question import Question
from earwire.question.readouts import Pooled, Readout, own_readout
from earwire.question.readouts.linear import LinearReadout
from earwire.question.readouts.next_token import linear_kind
from earwire.question.targets import target_of, task_of
from earwire.question.task import Clips, Task
from earwire.search.compatibility import has_own_readout
from earwire.search.portion import fitted_clips
from earwire.search.recipe import Recipe, recipe_for
from earwire.search.settings import Settings
from earwire.storage import read_tensors, spare, write_tensors


class Examples:
    """Each clip's frames from the front end, and its right answer."""

    asks: type[Question] = Question

    def __init__(
        self, dataset: Dataset, model: Model, settings: Settings, report: Report = silent
    ) -> None:
        self.dataset = dataset
        self.model = model
        self.settings = settings
        self.report = report
        self.train = dataset.indices("train")
        self.validation = dataset.indices("validation")
        self.fitted = fitted_clips(dataset, settings)
        self.features = self._features()
        self.task = task_of(dataset, settings.weighted)
        if settings.plan.shuffled:
            rng = np.random.default_rng(settings.seed)
            self.task = self.task.shuffled(self.train, rng).shuffled(self.validation, rng)
        self._random_head = random_readout(self.task.outputs, model.blocks.shape, settings.seed)
        self._own_head = self._checkpoints_head()
        self.uses_own_head = self._own_head is not None and settings.plan.head != "random"
        self.fits_a_head = self._own_head is None and settings.plan.head != "random"

    def _features(self) -> Features:
        return Features.cached(self.model, self.dataset.clips, self.report)

    def _checkpoints_head(self) -> Readout | None:
        model = self.model
        plan = self.settings.plan
        is_intact = model.blocks.shape.blocks == model.depth and not plan.randomised
        classes = model.classifier if is_intact else ()
        if model.head is None and not has_own_readout(self.dataset, self.settings, classes):
            return None
        head = own_readout(model, self.dataset.labels)
        if head is None:
            cause = f"{model.name} has no head of its own that scores these labels."
            raise EarwireError(cause, "Use {} fitted.", "readout")
        # A random or a tuned readout is linear, and can only stand in for another such.
        return head if plan.head == "fitted" or isinstance(head, LinearReadout) else None

    def recipe(self) -> Recipe:
        typical_frames = statistics.median_low(self.features.lengths[clip] for clip in self.train)
        shape = self.model.blocks.shape
        can_thin = self.model.can_thin
        is_shallow = self.model.front_end.is_shallow
        train = len(self.train)
        return recipe_for(self.settings, train, typical_frames, can_thin, shape, is_shallow)

    def question(self, readout: Readout | None = None) -> Question:
        """Under this `readout`, or the setup's: a random head, the checkpoint's or a fitted one."""
        if readout is None and self.uses_own_head:
            readout = self._own_head
        if readout is None:
            readout = self._fit(self.pooled) if self.fits_a_head else self._random_head
        return self.asks(target_of(self.dataset), readout)

    def front_end_readout(self) -> Readout:
        """A head of the same kind that stands straight on the front end."""
        linear = self._random_head
        if not (self._own_head or linear).can_refit:
            head = own_readout(self.model, self.dataset.labels)
            if head is not None:
                return head
        no_blocks = partial(linear.without_blocks, self.model.blocks)
        return self._fit(self._rows(linear.over(no_blocks)))

    @cached_property
    def pooled(self) -> Pooled:
        """What a linear head reads in the full model: for the clips that it is `fitted` to, then
        for the validation clips, then for the test's."""
        clips = [(clip.digest, clip.split) for clip in self.dataset.clips]
        path = folder("cache", "pooled") / f"{self.cache_key(clips, self.fitted)}.safetensors"
        cached = spare(path, lambda path: read_tensors(path)[0]["pooled"])
        if cached is not None:
            return torch.from_numpy(cached)
        pooled = self._pool_the_full_model()
        if not self.features.frame_limit.is_short:  # smaller batches round differently
            write_tensors(path, {"pooled": pooled})
        return pooled

    def _pool_the_full_model(self) -> Pooled:
        whole = Network.whole(self.model.blocks)
        return self._rows(self._random_head.over(whole), "Running the full model")

    def _rows(self, pool: Callable[[Packed], Pooled], stage: str = "") -> Pooled:
        """In the order of `pooled`."""
        seen = self.fitted + self.validation
        test = self.dataset.indices("test")

        def rows_of(clips: list[int], before: int) -> Pooled:
            def report(progress: Progress) -> None:
                self.report(Progress(stage, before + progress.done, len(seen) + len(test)))

            return self.features.map(pool, clips, report if stage else silent)

        with rounding_allowed(self.model.device):
            rows = rows_of(seen, before=0)
        return torch.cat([rows, rows_of(test, before=len(seen))]) if test else rows

    def _fit(self, rows: Pooled) -> LinearReadout:
        return self._linear_head(self.task, rows, self.fitted, self.validation)

    def _linear_head(
        self, task: Task, rows: Pooled, train: Clips, validation: Clips
    ) -> LinearReadout:
        """`rows` begins with those of the `train` clips, and then of the `validation` clips."""
        held_out = rows[len(train) : len(train) + len(validation)]
        head = fit_readout(task, train, rows[: len(train)], validation, held_out)
        return linear_kind(self.model.blocks.shape)(head.weight, head.bias)

    def cache_key(self, *facts: object) -> str:
        """For work that other setups can share: a hash of the model, its rounding, and `facts`."""
        model = self.model
        randomised = self.settings.plan.randomised
        return cache_key(
            ("model", "question", "search"),
            (model.front_end_key, model.blocks.shape, self.settings.language),
            (randomised, self.settings.seed) if randomised else None,
            (model.device.type, torch.get_num_threads(), native.serves(model.blocks.weights)),
            has_bfloat16(),
            self.features.budget,
            *facts,
        )
