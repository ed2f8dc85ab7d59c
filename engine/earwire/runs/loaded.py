"""A finished run joined to its model again, to meet new clips."""

import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from weakref import WeakValueDictionary

import torch

from earwire.circuit.features import Features
from earwire.circuit.matrices import MaskedWeights
from earwire.circuit.network import Network
from earwire.circuit.packed import Means
from earwire.circuit.task import Head, Regression, Task, unweighted_task
from earwire.data import Clip, Dataset
from earwire.data.prompts import answers_of
from earwire.discovery.finetune import with_top
from earwire.errors import EarwireError
from earwire.evidence.card import noun
from earwire.evidence.report import outputs_of, pool_rivals, scores_of
from earwire.models.devices import choose_device
from earwire.models.encoder import Encoder
from earwire.models.loading import load_encoder
from earwire.progress import Report, silent
from earwire.runs.folder import Run
from earwire.runs.predictor import Predictor
from earwire.runs.stored import Stored
from earwire.runs.view import View

_in_use: WeakValueDictionary[str, Encoder] = WeakValueDictionary()
_loading = threading.Lock()


def _shared_encoder(*arguments: Any, **options: Any) -> Encoder:
    """Runs of one model that are open at the same time share its weights."""
    key = repr((arguments, options))
    with _loading:
        _in_use[key] = encoder = _in_use.get(key) or load_encoder(*arguments, **options)
    return encoder


def require_same_labels(run: Run, dataset: Dataset) -> None:
    data = run.manifest["data"]
    if dataset.is_text:
        return
    if data["numeric"] != dataset.numeric:
        wanted = "numbers" if data["numeric"] else "labels"
        raise EarwireError(f"The run {run.name} predicts {wanted}, which {dataset.name} lacks.")
    unknown = [label for label in dataset.labels if label not in data["labels"]]
    if unknown and not dataset.numeric:
        raise EarwireError(
            f"{dataset.name} has labels that the run {run.name} never learned: "
            f"{', '.join(unknown[:8])}. Its labels are: {', '.join(data['labels'])}."
        )


@dataclass(frozen=True)
class Loaded:
    view: View
    encoder: Encoder
    network: Network
    labels: list[str]
    head: Head

    @classmethod
    def of(cls, run: Run, device: str | None = None) -> "Loaded":
        view, settings = View.of(run), run.settings
        stored, drawn = view.stored, settings.plan.randomised
        encoder = _shared_encoder(
            settings.model,
            choose_device(device),
            blocks=stored.shape.blocks,
            revision=run.read("model.json")["revision"],
            randomised=drawn,
            seed=settings.seed if drawn else 0,
        )
        if encoder.blocks.shape != stored.shape:
            raise run.damaged("circuit.safetensors", "it is for another model")
        if stored.tuned is not None:
            encoder = replace(encoder, blocks=with_top(encoder.blocks, stored.tuned))
        weights = MaskedWeights(encoder.blocks, stored.weight_mask())
        network = Network(weights, stored.graph, stored.edges)
        return cls(view, encoder, network, list(run.manifest["data"]["labels"]), stored.head)

    @property
    def run(self) -> Run:
        return self.view.run

    @property
    def stored(self) -> Stored:
        return self.view.stored

    def with_answers(self, answers: Iterable[str]) -> "Loaded":
        """A text model's own output layer also scores words that the search never met."""
        new = [answer for answer in dict.fromkeys(answers) if answer not in self.labels]
        if not new or not self.encoder.reads_text:
            return self
        if self.run.settings.plan.head != "fitted":
            raise EarwireError(f"This run's head is not the model's own, and lacks {new[0]!r}.")
        try:
            rows = self.encoder.own_head(self.labels + new)
        except EarwireError as error:
            raise EarwireError(f"T{str(error)[1:]}.") from None
        return replace(self, labels=self.labels + new, head=Head(rows[:, :-1], rows[:, -1]))

    def task(self, clips: Sequence[Clip]) -> Task:
        if self.stored.scale is not None:
            mean, deviation = self.stored.scale
            values = torch.tensor([(float(clip.label) - mean) / deviation for clip in clips])
            return Regression(values, mean, deviation)
        return unweighted_task(clips, self.labels)

    def knows(self, clips: Sequence[Clip]) -> bool:
        """Whether these clips' labels are of the kind that the circuit predicts."""
        if self.stored.scale is None:
            return set(answers_of(clips)) <= set(self.labels)
        return {(c.digest, c.label) for c in clips} <= {(c.digest, c.label) for c in self.run.clips}

    @cached_property
    def circuit(self) -> Predictor:
        encoder, stored = self.encoder, self.stored
        reading = (self.head, self.labels, stored.temperature, stored.scale)
        pairs = encoder.reads_text and self.run.clips[0].wrong is not None
        return Predictor(encoder.front_end, encoder.rate, self.network, *reading, pairs)

    @cached_property
    def full(self) -> Predictor:
        return replace(self.circuit, pooling=Network.whole(self.network.blocks), temperature=1.0)

    @cached_property
    def means(self) -> Means:
        if self.view.atlas is None:
            raise EarwireError(f"The run {self.run.name} is a control, and holds no means.")
        return torch.from_numpy(self.view.atlas.means).to(self.encoder.device)

    def evaluate(self, dataset: Dataset, report: Report = silent) -> dict[str, Any]:
        stored, clips = self.stored, range(len(dataset.clips))
        features = Features.cached(self.encoder, dataset.clips, report)
        pooled = pool_rivals(self.network, features, clips, report=report)
        front_end_head, constant = stored.front_end_head, stored.outputs["majority"][0]
        if dataset.is_text:
            rows = self.encoder.own_head(self.labels)
            train = [clip for clip in self.run.clips if clip.split == "train"]
            front_end_head = Head(rows[:, :-1], rows[:, -1])
            constant = self.task(train).constant(range(len(train)))
        outputs = outputs_of(pooled, self.head, front_end_head, constant)
        task, notes = self.task(dataset.clips), list(dataset.notes)
        used = {clip.prompt or clip.digest for clip in self.run.clips if clip.split != "test"}
        if seen := sum((clip.prompt or clip.digest) in used for clip in dataset.clips):
            notes.append(
                f"{seen} of these {noun(dataset.is_text)}s were used in the search, which flatters "
                "the figures."
            )
        return {
            "clips": len(clips),
            "text": dataset.is_text,
            "metric": task.metric,
            "accuracy": scores_of(task, outputs, clips),
            "notes": notes,
        }
