"""A finished run joined to its model again, to meet new clips."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from weakref import WeakValueDictionary

import torch

from earwire.circuit.compact import LiveFill
from earwire.circuit.features import Features
from earwire.circuit.matrices import MaskedWeights
from earwire.circuit.network import Network
from earwire.circuit.task import Classification, Regression, Task
from earwire.data import Clip, Dataset
from earwire.discovery.finetune import with_top
from earwire.errors import EarwireError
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
        return cls(view, encoder, network, list(run.manifest["data"]["labels"]))

    @property
    def run(self) -> Run:
        return self.view.run

    @property
    def stored(self) -> Stored:
        return self.view.stored

    def task(self, clips: Sequence[Clip]) -> Task:
        if self.stored.scale is not None:
            mean, deviation = self.stored.scale
            values = torch.tensor([(float(clip.label) - mean) / deviation for clip in clips])
            return Regression(values, mean, deviation)
        targets = torch.tensor([self.labels.index(clip.label) for clip in clips])
        return Classification(targets, torch.ones(len(self.labels)))

    def knows(self, clips: Sequence[Clip]) -> bool:
        """Whether these clips' labels are of the kind that the circuit predicts."""
        if self.stored.scale is None:
            return {clip.label for clip in clips} <= set(self.labels)
        return {(c.digest, c.label) for c in clips} <= {(c.digest, c.label) for c in self.run.clips}

    @cached_property
    def circuit(self) -> Predictor:
        encoder, stored = self.encoder, self.stored
        reading = (stored.head, self.labels, stored.temperature, stored.scale)
        return Predictor(encoder.front_end, encoder.rate, self.network, *reading)

    @cached_property
    def full(self) -> Predictor:
        return replace(self.circuit, pooling=Network.whole(self.network.blocks), temperature=1.0)

    @cached_property
    def means(self) -> LiveFill:
        if self.view.atlas is None:
            raise EarwireError(f"The run {self.run.name} is a control, and holds no means.")
        return torch.from_numpy(self.view.atlas.means).to(self.encoder.device)

    def evaluate(self, dataset: Dataset, report: Report = silent) -> dict[str, Any]:
        stored, clips = self.stored, range(len(dataset.clips))
        features = Features.cached(self.encoder, dataset.clips, report)
        pooled = pool_rivals(self.network, features, clips, report=report)
        outputs = outputs_of(
            pooled, stored.head, stored.front_end_head, stored.outputs["majority"][0]
        )
        task, notes = self.task(dataset.clips), list(dataset.notes)
        used = {clip.digest for clip in self.run.clips if clip.split != "test"}
        if seen := sum(clip.digest in used for clip in dataset.clips):
            notes.append(
                f"{seen} of these clips were used in the search, which flatters the figures."
            )
        return {
            "clips": len(clips),
            "metric": task.metric,
            "accuracy": scores_of(task, outputs, clips),
            "notes": notes,
        }
