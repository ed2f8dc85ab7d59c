"""From audio or a prompt to a label or a number."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from earwire.circuit.packed import Packed
from earwire.circuit.task import Head
from earwire.data import is_silent, read_audio
from earwire.data.files import tidy_prompt
from earwire.errors import EarwireError
from earwire.evidence.paths import Contrast
from earwire.limits import limit, past
from earwire.models.encoder import FrontEnd
from earwire.models.tokens import TokenFrontEnd
from earwire.shapes import Float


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
    # Whether the search only ever weighed a prompt's right answer against one wrong one.
    pairs: bool = False

    def frames(self, given: Float[np.ndarray, " sample"] | str) -> Float[Tensor, "frame width"]:
        if not isinstance(given, str):
            return self.front_end(given)
        if len(given) > limit("PROMPT_CHARACTERS"):
            raise past("PROMPT_CHARACTERS", f"The prompt has {len(given):,} characters")
        try:
            return self.front_end(tidy_prompt(given))
        except EarwireError as error:
            raise EarwireError(f"{str(error).capitalize()}.") from None

    def _offered(self, given: object) -> list[int]:
        """Every label; but where a prompt names two or more answers of a task of pairs, those."""
        words = set(re.findall(r"\w+", given)) if self.pairs and isinstance(given, str) else ()
        named = [place for place, label in enumerate(self.labels) if label in words]
        return named if len(named) > 1 else list(range(len(self.labels)))

    @torch.no_grad()
    def answer(self, frames: Float[Tensor, "frame width"], given: object = None) -> dict[str, Any]:
        outputs = self.head(self.pooling(Packed.of([frames])))[0].cpu()
        if self.scale is not None:
            value = self.scale[0] + self.scale[1] * outputs.item()
            return {"label": f"{value:.6g}", "value": value, "probabilities": {}}
        offered = self._offered(given)
        probabilities = (outputs[offered].double() / self.temperature).softmax(0)
        labels = [self.labels[place] for place in offered]
        return {
            "label": labels[int(probabilities.argmax())],
            "probabilities": dict(zip(labels, probabilities.tolist(), strict=True)),
        }

    def predict(self, clip: str | Path) -> dict[str, Any]:
        if isinstance(self.front_end, TokenFrontEnd):
            return {"clip": str(clip), **self.answer(self.frames(str(clip)), str(clip))}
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
