"""A finished run joined to its model again."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self
from weakref import WeakValueDictionary

import numpy as np
import torch

from earwire.datasets.dataset import Clip
from earwire.errors import EarwireError
from earwire.explain.response import Response
from earwire.model.checkpoint import Checkpoint
from earwire.model.devices import choose_device
from earwire.model.loading import load_model
from earwire.model.model import Model
from earwire.model.passes.matrices import MaskedWeights
from earwire.question.masked_model import MaskedModel
from earwire.question.network import Network
from earwire.question.question import question_kind
from earwire.question.readouts import own_readout
from earwire.question.targets import Labels, Target, named_in
from earwire.runs.folder.run import Run
from earwire.runs.view import View
from earwire.search.finetune import with_top
from earwire.speech.utterance import Stretch, Utterance
from earwire.wording import some

_in_use: WeakValueDictionary[str, Model] = WeakValueDictionary()
_loading = threading.Lock()


def shared_model(name: str, device: torch.device, **options: Any) -> Model:
    """As `load_model`, but all who use one model at the same time share its weights."""
    key = repr((name, device, sorted(options.items())))
    with _loading:
        model = _in_use.get(key) or load_model(name, device, **options)
        _in_use[key] = model
    return model


def speaking_model(
    name: str, revision: str | None = None, language: str | None = None
) -> Model | None:
    """All of a model with its own head, if it has one that writes."""
    checkpoint = Checkpoint(name, revision)
    if checkpoint.shape.medium.is_speech and checkpoint.speech_tokenizer is None:
        return None
    device = choose_device(None)
    return shared_model(name, device, revision=revision, language=language, with_head=True)


def _target_of(view: View) -> Target:
    target = view.stored.target
    if view.run.medium.is_speech or not isinstance(target, Labels):
        return target
    naming_both = sum(
        len(named_in(clip.name, [clip.label, clip.wrong or ""])) == 2 for clip in view.clips
    )
    return replace(target, are_in_the_prompt=naming_both > len(view.clips) / 2)


@dataclass(frozen=True, eq=False, repr=False)
class LoadedRun(MaskedModel):
    view: View

    @classmethod
    def of(cls, run: Run, device: str | None = None) -> Self:
        view = View.of(run)
        stored = view.stored
        revision, randomised, seed, language = run.model_identity
        model = shared_model(
            run.settings.model,
            choose_device(device),
            blocks=stored.shape.blocks,
            revision=revision,
            randomised=randomised,
            seed=seed,
            language=language,
            with_head=run.scores_by_spelling or run.pads,
        )
        with run.reading("circuit.safetensors"):
            readout = stored.readout or own_readout(model, stored.target.labels)
            if model.blocks.shape != stored.shape or readout is None:
                raise ValueError("it is for another model")
        if stored.tuned is not None:
            model = replace(model, blocks=with_top(model.blocks, stored.tuned))
        weights = MaskedWeights(model.blocks, stored.weight_mask())
        question = question_kind(stored.is_faithful)(_target_of(view), readout, stored.temperature)
        network = question.cutting(Network(weights, stored.graph, stored.edges))
        means = None
        if view.importance is not None:
            means = torch.from_numpy(view.importance.means).to(model.device)
        return cls(model, network, question, view, means=means)

    @cached_property
    def speaking(self) -> Model | None:
        """The whole checkpoint with its CTC head or decoder, if it has one."""
        if self.model.head is not None and self.model.blocks.shape.blocks == self.model.depth:
            return self.model
        settings = self.view.run.settings
        if settings.plan.randomised:
            return None
        return speaking_model(settings.model, settings.revision, settings.language)

    @cached_property
    def pairs_at_hand(self) -> list[Clip]:
        """Those of a faithful run's pairs that are on this machine."""
        if not self.question.is_paired:
            return []
        return [clip for clip in self.view.clips if clip.is_at_hand]

    def with_answers(self, answers: Iterable[str]) -> Self:
        """Also scoring these words, which the search never met, if its head has a vocabulary."""
        question = self.question
        new = [answer for answer in dict.fromkeys(answers) if answer not in question.labels]
        if not new or not question.readout.has_vocabulary:
            return self
        labels = question.labels + new
        readout = own_readout(self.model, labels)
        if readout is None and self.model.head is not None:
            raise EarwireError(f"{self.model.name} cannot spell all of: {some(new, 8)}.")
        settings = self.view.run.settings
        if readout is None or settings.plan.head != "fitted" or settings.readout == "fitted":
            raise EarwireError(f"This run's head is not the model's own, and lacks {new[0]!r}.")
        target = replace(question.target, labels=labels)
        return replace(self, question=replace(question, target=target, readout=readout))

    def recognised(self, utterance: Utterance) -> Utterance:
        """If it is one of the run's own pairs, with that pair's stretch and counterfactual."""
        for clip in self.pairs_at_hand:
            may_be = clip.prompt or abs(clip.seconds - utterance.length) < 1e-3
            if may_be and np.array_equal(self.model.content_of(clip), utterance.content):
                pair = self.model.utterance_of(clip)
                return replace(utterance, scored=pair.scored, counterfactual=pair.counterfactual)
        return utterance

    def respond(
        self,
        clip: Any,
        rate: float | None = None,
        counterfactual: Any = None,
        scored: Stretch = None,
    ) -> Response[Self]:
        """To what a user hands over.

        Args:
            clip: a path, an array of samples, or a prompt.
            rate: the sample rate of arrays, in Hz.
            counterfactual: given as `clip` is. A faithful circuit that gets none takes one from
                its run's own data.
            scored: the seconds of both that the answer is read from.
        """

        def utterance_of(item: Any) -> Utterance:
            return self.recognised(self.model.utterance(item, rate)).within(scored)

        response = Response(self, utterance_of(clip))
        if counterfactual is not None:
            return response.against(utterance_of(counterfactual))
        if self.question.lacks_counterfactual(response.utterance):
            return response.against(response.best_counterfactual(self.pairs_at_hand))
        return response
