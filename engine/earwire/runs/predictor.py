"""From audio to a label or a number."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from earwire.circuit.packed import Packed
from earwire.circuit.task import Head
from earwire.data import is_silent, read_audio
from earwire.errors import EarwireError
from earwire.evidence.paths import Contrast
from earwire.models.encoder import FrontEnd


@dataclass(frozen=True)
class Predictor:
    front_end: FrontEnd
    rate: int
    pooling: Callable[[Packed], Float[Tensor, "clip width"]]
    head: Head
    labels: list[str]
    temperature: float
    # A numeric target's training mean and standard deviation.
    scale: tuple[float, float] | None

    def frames(self, samples: Float[np.ndarray, " sample"]) -> Float[Tensor, "frame width"]:
        return self.front_end(samples)

    @torch.no_grad()
    def answer(self, frames: Float[Tensor, "frame width"]) -> dict[str, Any]:
        outputs = self.head(self.pooling(Packed.of([frames])))[0].cpu()
        if self.scale is not None:
            value = self.scale[0] + self.scale[1] * outputs.item()
            return {"label": f"{value:.6g}", "value": value, "probabilities": {}}
        probabilities = (outputs.double() / self.temperature).softmax(0)
        return {
            "label": self.labels[int(outputs.argmax())],
            "probabilities": dict(zip(self.labels, probabilities.tolist(), strict=True)),
        }

    def predict(self, clip: str | Path) -> dict[str, Any]:
        samples = read_audio(Path(clip), self.rate)
        warning = {"warning": f"{clip} is silent."} if is_silent(samples) else {}
        return {"clip": str(clip), **self.answer(self.frames(samples)), **warning}

    def contrast(self, a: str, b: str) -> Contrast:
        """The log odds of one label against another; for a numeric target, the number itself."""
        weight, bias = self.head.weight, self.head.bias
        if self.scale is not None:
            mean, deviation = self.scale
            return Contrast(self.labels[0], deviation * weight[0], mean + deviation * bias.item())
        if a == b or not {a, b} <= set(self.labels):
            raise EarwireError(f"Contrast two different labels of: {', '.join(self.labels)}.")
        first, second = self.labels.index(a), self.labels.index(b)
        offset = (bias[first] - bias[second]).item() / self.temperature
        direction = (weight[first] - weight[second]) / self.temperature
        return Contrast(f"{a} against {b}", direction, offset)

    def rivals(self, *answers: dict[str, Any]) -> tuple[str, str]:
        """The labels to contrast: the first answer's against the last's or else its runner-up."""
        first = answers[0]
        ranked = sorted(first["probabilities"], key=first["probabilities"].get, reverse=True)
        others = (label for label in (answers[-1]["label"], *ranked) if label != first["label"])
        return first["label"], next(others, "")
