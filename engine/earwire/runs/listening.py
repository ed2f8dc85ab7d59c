"""Clips heard by a circuit: its answers beside the full model's, and the paths that they take."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from earwire.circuit.packed import Packed
from earwire.data import is_silent
from earwire.data.files import tidy_prompt
from earwire.evidence.card import noun
from earwire.evidence.paths import Contrast, Tracer
from earwire.runs.loaded import Loaded
from earwire.shapes import Float

_FADE_SECONDS = 0.005
Effects = Float[np.ndarray, " edge"]


@dataclass(frozen=True, eq=False)
class Heard(ABC):
    """A clip or a prompt. Its `length` is in seconds or in tokens."""

    loaded: Loaded
    name: str

    @property
    @abstractmethod
    def length(self) -> float: ...

    @property
    @abstractmethod
    def given(self) -> Float[np.ndarray, " sample"] | str: ...

    @property
    def noun(self) -> str:
        return noun(isinstance(self.given, str))

    @property
    def is_silent(self) -> bool:
        return not isinstance(self.given, str) and is_silent(self.given)

    @cached_property
    def frames(self) -> Float[Tensor, "frame width"]:
        return self.loaded.circuit.frames(self.given)

    @cached_property
    def answer(self) -> dict[str, Any]:
        return self.loaded.circuit.answer(self.frames, self.given)

    @cached_property
    def full_answer(self) -> dict[str, Any]:
        return self.loaded.full.answer(self.frames, self.given)

    @torch.no_grad()
    def margin(self, contrast: Contrast) -> float:
        return contrast(self.loaded.network(Packed.of([self.frames]))).item()

    @cached_property
    @torch.no_grad()
    def _full_pooled(self) -> Float[Tensor, "1 width"]:
        return self.loaded.full.pooling(Packed.of([self.frames]))

    def full_margin(self, contrast: Contrast) -> float:
        """A contrast holds the circuit's temperature, and the full model has none."""
        return contrast(self._full_pooled).item() * self.loaded.stored.temperature

    def tracer(self, contrast: Contrast, cut: str = "zero") -> Tracer:
        fill = Packed.of([self.frames]).filled(self.loaded.means) if cut == "mean" else None
        return Tracer(self.loaded.network, self.frames, contrast, fill)

    def attention(self, tracer: Tracer, head: str) -> Float[np.ndarray, "query key"]:
        node = self.loaded.network.graph.sources.index(head)
        return tracer.compact.attention(tracer.uncut, node).cpu().numpy()


@dataclass(frozen=True, eq=False)
class Prompt(Heard):
    @property
    def given(self) -> str:
        return self.name

    @property
    def length(self) -> float:
        return len(self.frames)

    @cached_property
    def tokens(self) -> list[str]:
        vocabulary = self.loaded.encoder.text.vocabulary
        return vocabulary.pieces(vocabulary.prompt(tidy_prompt(self.name)))


@dataclass(frozen=True, eq=False)
class Sound(Heard):
    samples: Float[np.ndarray, " sample"]

    @property
    def given(self) -> Float[np.ndarray, " sample"]:
        return self.samples

    @property
    def rate(self) -> int:
        return self.loaded.encoder.rate

    @property
    def length(self) -> float:
        return len(self.samples) / self.rate

    def silenced(self, start: float, stop: float) -> "Sound":
        """The clip with a stretch faded out, which tells when a cue was spoken."""
        time = np.arange(len(self.samples)) / self.rate
        gain = np.clip(np.maximum(start - time, time - stop) / _FADE_SECONDS, 0, 1)
        return Sound(self.loaded, self.name, (self.samples * gain).astype(np.float32))

    def spectrogram(self, columns: int = 400) -> Float[np.ndarray, "frequency time"]:
        """Wide-band, as phoneticians read it, in decibels below the loudest cell."""
        from torchaudio.functional import spectrogram

        size, window = self.rate * 16 // 1000, self.rate * 8 // 1000
        hop = max(window // 4, len(self.samples) // columns)
        emphasised = torch.tensor(np.append(0, self.samples[1:] - 0.97 * self.samples[:-1]))
        hann = torch.hann_window(window, dtype=emphasised.dtype)
        power = spectrogram(emphasised, 0, hann, size, hop, window, 2.0, False).numpy() + 1e-12
        return np.maximum(10 * np.log10(power / max(power.max(), 1e-6)), -60)


def trace(heard: Heard, tracer: Tracer) -> dict[str, Any]:
    """All that `earwire trace` tells."""
    view = heard.loaded.view
    return {
        "clip": heard.name,
        **heard.answer,
        **({"warning": f"{heard.name} is silent."} if heard.is_silent else {}),
        **({"tokens": heard.tokens} if isinstance(heard, Prompt) else {}),
        "contrast": tracer.contrast.name,
        "margin": tracer.margin,
        "strongest_path": view.strongest_path(tracer.effects),
        "edges": view.edges(tracer.effects, measured=tracer.measured),
    }


def effects_of(
    clips: Sequence[Heard], tracers: Sequence[Tracer], seconds: tuple[float, float] | None
) -> tuple[list[Effects], Effects]:
    """Each clip's effects within a stretch of time, and the first's less the second's, if any."""
    each = [
        tracer.effects if seconds is None else tracer.within(*(t / clip.length for t in seconds))
        for clip, tracer in zip(clips, tracers, strict=True)
    ]
    return each, each[0] - sum(each[1:])


def effects_over_time(
    clips: Sequence[Heard], tracers: Sequence[Tracer], edges: list[int]
) -> tuple[Float[np.ndarray, " frame"], Float[np.ndarray, "edge frame"]]:
    """Frames' times and measured edges' effects in them; for a pair, A's less B's."""
    longest = max(clips, key=lambda clip: clip.length)
    count = len(longest.frames)
    effects = np.zeros((len(edges), count))
    for sign, clip, tracer in zip((1, -1), clips, tracers, strict=False):
        effects[:, : len(clip.frames)] += sign * np.array([tracer.by_frame[e] for e in edges])
    return (np.arange(count) + 0.5) * longest.length / count, effects


def switch_point(margins: list[float]) -> float | None:
    """Where in a series, counted from 1, the margin first crosses zero."""
    for place, (a, b) in enumerate(pairwise(margins), 1):
        if (a > 0) != (b > 0):
            return place + a / (a - b)
    return None


def changing_edges(tracers: list[Tracer], count: int) -> list[int]:
    """The edges whose effect ranges most widely over a series."""
    spread = np.ptp([tracer.effects for tracer in tracers], axis=0)
    return np.argsort(-spread, kind="stable")[:count].tolist()
