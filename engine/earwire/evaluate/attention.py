"""Where a head looks, from its attention on a few clips.

| it looks | if |
|---|---|
| everywhere | its entropy is 92% of the greatest, or more |
| at itself, or at a fixed offset | most goes there, give or take a frame |
| at silence | most goes to the clip's silent ends or padding; in a prompt, to the start token |
| at the context | most goes over 5 frames away, or to other tokens, and under half to one offset |
"""

import base64
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from earwire.shapes import Bool, Float
from earwire.speech.medium import SPEECH, TEXT, Medium

# The side of a head's picture, in cells.
_PICTURE = 24
# A head looks everywhere if its attention has this share of the greatest entropy.
_EVEN = 0.92


@dataclass(frozen=True)
class _Reach:
    # So many frames to either side count as one place, and so many are too near to be the context.
    blur: int
    near: int
    looks_only_back: bool


_REACHES = {
    SPEECH: _Reach(blur=1, near=5, looks_only_back=False),
    TEXT: _Reach(blur=0, near=0, looks_only_back=True),
}


@dataclass(frozen=True)
class Attention:
    # itself, offset, silence, context or everywhere; and the share of attention that goes there.
    looks: str
    share: float
    # Its favourite distance from the query, in frames or tokens.
    offset: int
    # The times between which the middle half of what it reads lies.
    reads: list[float]
    # The square roots of `mean_weights`, as bytes in base 64.
    picture: str

    def mean_weights(self) -> Float[np.ndarray, "query key"]:
        """Relative to the largest."""
        levels = np.frombuffer(base64.b64decode(self.picture), np.uint8)
        return (levels.reshape(_PICTURE, _PICTURE) / 255) ** 2


@dataclass(frozen=True)
class Timeline:
    """A clip's frames, or a prompt's tokens."""

    # In seconds, or as places.
    times: Float[np.ndarray, " frame"]
    # Silence at either end, or the start token.
    is_quiet: Bool[np.ndarray, " frame"]
    # How many are not padding.
    length: int


def middle_half(masses: list[tuple[float, float]]) -> list[float]:
    """Given times with their weights, the two between which the middle half of the weight lies."""
    times, weights = np.array(sorted(masses)).T
    ends = np.searchsorted(weights.cumsum(), weights.sum() * np.array([0.25, 0.75]))
    return times[ends.clip(max=len(times) - 1)].round(2).tolist()


class AttentionTally:
    """One head's attention, averaged over so many `clips`."""

    def __init__(self, clips: int, medium: Medium) -> None:
        self._clips = clips
        self._reach = _REACHES[medium]
        self._shares = {"everywhere": 0.0, "silence": 0.0, "context": 0.0}
        self._by_offset: dict[int, float] = defaultdict(float)
        self._keys: list[tuple[float, float]] = []
        self._picture = torch.zeros(_PICTURE, _PICTURE)

    def add(
        self,
        attention: Float[Tensor, "query key"],
        queries: Float[np.ndarray, " query"],
        timeline: Timeline,
    ) -> None:
        """One clip's. `queries` sum to 1, and say how much each query counts."""
        unpadded = attention[None, : timeline.length, : timeline.length]
        self._picture += F.adaptive_avg_pool2d(unpadded, _PICTURE)[0] * timeline.length
        weights = attention.numpy()
        self._keys += zip(timeline.times, queries @ weights * ~timeline.is_quiet, strict=True)

        places = np.arange(len(weights))
        offsets = places - places[:, None]
        mass = weights * queries[:, None]
        sounding = mass * ~timeline.is_quiet
        choices = np.maximum(places + 1 if self._reach.looks_only_back else len(places), 2)
        entropy = -(weights * np.log(weights + 1e-30)).sum(1) / np.log(choices)
        is_far = np.abs(offsets) > self._reach.near
        self._shares["everywhere"] += entropy @ queries / self._clips
        self._shares["silence"] += mass[:, timeline.is_quiet].sum() / self._clips
        self._shares["context"] += sounding[is_far].sum() / self._clips
        by_offset = np.bincount((offsets + len(places)).ravel(), sounding.ravel())
        for shifted in np.flatnonzero(by_offset > 1e-4).tolist():
            self._by_offset[shifted - len(places)] += by_offset[shifted] / self._clips

    def verdict(self) -> Attention:
        blur = self._reach.blur

        def around(offset: int) -> float:
            return sum(self._by_offset.get(offset + step, 0) for step in range(-blur, blur + 1))

        offsets = [offset for offset in self._by_offset if abs(offset) > blur]
        offset = max(offsets, key=lambda n: (around(n), self._by_offset[n]), default=blur + 1)
        shares = {"itself": around(0), "offset": around(offset), "silence": self._shares["silence"]}
        # The context holds the best offset too, and wins only if that is the lesser part of it.
        if self._shares["context"] > 2 * shares["offset"]:
            shares["context"] = self._shares["context"]
        if self._shares["everywhere"] >= _EVEN:
            shares = {"everywhere": self._shares["everywhere"]}
        looks = max(shares, key=shares.__getitem__)
        relative = self._picture / self._picture.max().clamp(min=1e-30)
        levels = relative.sqrt().mul(255).round().byte().numpy()
        return Attention(
            looks=looks,
            share=round(float(shares[looks]), 3),
            offset=offset,
            reads=middle_half(self._keys),
            picture=base64.b64encode(levels.tobytes()).decode(),
        )
