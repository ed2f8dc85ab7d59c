"""Changing a sound's sample rate, by band-limited interpolation with a Kaiser-windowed sinc.

The filter is flat up to 88% of the lower rate's highest frequency, and 95 dB down above that
frequency. A shorter one would fold an /s/ back into the speech band.
"""

import math
from fractions import Fraction
from functools import lru_cache

import numpy as np

from earwire.shapes import Float

# The sinc's zero crossings on each side of its peak.
ZERO_CROSSINGS = 64
# As a share of the lower rate's highest frequency.
CUTOFF = 0.95
KAISER_BETA = 9.5


@lru_cache(maxsize=8)
def _filters(ratio: Fraction) -> Float[np.ndarray, "phase tap"]:
    """The new samples fall among the old in a pattern that repeats after `ratio.numerator` of
    them. Each has a filter over the old samples of one repeat, and as many more on either side."""
    band = CUTOFF * min(1.0, float(ratio))
    reach = math.ceil(ZERO_CROSSINGS / band)
    old_times = np.arange(-reach, ratio.denominator + reach)
    new_times = np.arange(ratio.numerator) / float(ratio)
    distance = band * (old_times - new_times[:, None])
    inside = np.maximum(0, 1 - (distance / ZERO_CROSSINGS) ** 2)
    window = np.i0(KAISER_BETA * np.sqrt(inside)) / np.i0(KAISER_BETA) * (inside > 0)
    return (band * np.sinc(distance) * window).astype(np.float32)


def resample(samples: Float[np.ndarray, " old"], old: int, new: int) -> Float[np.ndarray, " new"]:
    """
    Args:
        samples: mono, in float32. Silence is assumed before and after them.
        old: their rate, in Hz.
        new: the rate that is wanted.
    """
    if old == new:
        return samples
    import torch

    # The filter bank's size is the product of the ratio's terms: gigabytes for a rate like 44,101.
    ratio = Fraction(new, old).limit_denominator(1000)
    filters = torch.from_numpy(_filters(ratio))
    repeat = ratio.denominator
    reach = (filters.shape[1] - repeat) // 2
    padded = torch.from_numpy(np.pad(samples, (reach, reach + repeat)))
    by_phase = torch.nn.functional.conv1d(padded[None], filters[:, None], stride=repeat)
    return by_phase.T.flatten()[: math.ceil(len(samples) * ratio)].numpy()
