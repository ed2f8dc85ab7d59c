"""A finished run joined to its model again, to meet new clips."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from earwire.circuit.features import Features
from earwire.circuit.matrices import MaskedWeights
from earwire.circuit.network import Network
from earwire.circuit.packed import Packed
from earwire.circuit.task import Classification, Regression, Task
from earwire.data import Clip, Dataset, is_silent, read_audio
from earwire.discovery.finetune import with_top
from earwire.errors import EarwireError
from earwire.evidence.report import outputs_of, pool_rivals, scores_of
from earwire.models.devices import choose_device
from earwire.models.encoder import Encoder
from earwire.models.loading import load_encoder
from earwire.progress import Report, silent
from earwire.runs.folder import Run
from earwire.runs.stored import Stored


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
    run: Run
    stored: Stored
    encoder: Encoder
    network: Network
    labels: list[str]

    @classmethod
    def of(cls, run: Run, device: str | None = None) -> "Loaded":
        settings, stored = run.settings, Stored.load(run)
        encoder = load_encoder(
            settings.model,
            choose_device(device),
            blocks=stored.shape.blocks,
            revision=run.read("model.json")["revision"],
            randomised=settings.plan.randomised,
            seed=settings.seed,
        )
        if stored.tuned is not None:
            encoder = replace(encoder, blocks=with_top(encoder.blocks, stored.tuned))
        weights = MaskedWeights(encoder.blocks, stored.weight_mask())
        network = Network(weights, stored.graph, stored.edges)
        return cls(run, stored, encoder, network, list(run.manifest["data"]["labels"]))

    def task(self, clips: Sequence[Clip]) -> Task:
        if self.stored.scale is not None:
            mean, deviation = self.stored.scale
            values = torch.tensor([(float(clip.label) - mean) / deviation for clip in clips])
            return Regression(values, mean, deviation)
        targets = torch.tensor([self.labels.index(clip.label) for clip in clips])
        return Classification(targets, torch.ones(len(self.labels)))

    def frames(self, samples: Float[np.ndarray, " sample"]) -> Float[Tensor, "frame width"]:
        return self.encoder.front_end(torch.tensor(samples))

    @torch.no_grad()
    def answer(self, frames: Float[Tensor, "frame width"], full: bool = False) -> dict[str, Any]:
        """The circuit's label and probabilities for one clip, or the full model's."""
        network = Network.whole(self.network.blocks) if full else self.network
        outputs = self.stored.head(network(Packed.of([frames])))[0].cpu()
        if self.stored.scale is not None:
            value = self.stored.scale[0] + self.stored.scale[1] * outputs.item()
            return {"label": f"{value:.6g}", "value": value, "probabilities": {}}
        probabilities = (outputs.double() / (1 if full else self.stored.temperature)).softmax(0)
        return {
            "label": self.labels[int(outputs.argmax())],
            "probabilities": dict(zip(self.labels, probabilities.tolist(), strict=True)),
        }

    def predict(self, clip: str | Path) -> dict[str, Any]:
        samples = read_audio(Path(clip), self.encoder.rate)
        warning = {"warning": f"{clip} is silent."} if is_silent(samples) else {}
        return {"clip": str(clip), **self.answer(self.frames(samples)), **warning}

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
