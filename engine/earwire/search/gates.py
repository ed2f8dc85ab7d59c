"""Mask logits: Gumbel-sigmoid samples, straight-through gradients and their Adam update.

With 85 million logits, memory traffic is the cost, so sampling and updating are one pass each: a
C kernel on the CPU, and on CUDA the functions below, compiled. Noise is a hash of a key and the
place. So the update can redraw it, every device draws the same, and no random state is saved.
"""

import logging
import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from earwire.model import native
from earwire.model.placing import resident, upload
from earwire.shapes import Bool, Float, Int

Flat = Float[Tensor, " gate"]
# Uncompiled, the functions below run on this many gates at a time, to bound their temporaries.
_CHUNK = {"cpu": 2**17, "other": 2**24}


def _signed(value: int) -> int:
    return (value + 2**31) % 2**32 - 2**31


def _shifted(h: Int[Tensor, " gate"], bits: int) -> Int[Tensor, " gate"]:
    """To the right, as if unsigned: an int32's own shift would carry its sign."""
    return (h >> bits).bitwise_and_(2 ** (32 - bits) - 1)


def logistic_noise(places: Int[Tensor, " gate"], key: int | Tensor) -> Flat:
    """The difference of two Gumbel draws."""
    h = places * _signed(0x9E3779B1)
    h += key
    h ^= _shifted(h, 16)
    h *= 0x21F0AAAD
    h ^= _shifted(h, 15)
    h *= 0x735A2D97
    h ^= _shifted(h, 15)
    uniform = _shifted(h, 9).float().add_(0.5).mul_(2.0**-23)
    return uniform.div_(1 - uniform).log_()


def _places(like: Tensor) -> Int[Tensor, " gate"]:
    return torch.arange(like.numel(), dtype=torch.int32, device=like.device).view(like.shape)


def noise_like(like: Tensor, key: int) -> Tensor:
    return logistic_noise(_places(like), _signed(key))


def sigmoid_slope(x: Tensor) -> Tensor:
    """It is not for tensors that need a gradient."""
    e = x.abs().clamp_(max=40).neg_().exp_()
    return e.div_((1 + e).square_())


def _noisy(logits: Flat, noise: Tensor, key: Tensor) -> Flat:
    return logistic_noise(_places(logits), key).mul_(noise).add_(logits)


class Draw(NamedTuple):
    """The numbers of `shrink_and_sample`, in its C kernel's order."""

    noise: float | Tensor
    # The size of the step down the sparsity term's gradient.
    shrink: float | Tensor


def shrink_and_sample(
    logits: Flat, mask: Bool[Tensor, " gate"], key: Tensor, numbers: Float[Tensor, " 2"]
) -> None:
    """Step down the sparsity term's gradient, then draw a hard mask."""
    noise, shrink = numbers.unbind()
    logits -= sigmoid_slope(logits).mul_(shrink)
    mask.copy_(_noisy(logits, noise, key) > 0)


class Update(NamedTuple):
    """The numbers of `adam_update`, in its C kernel's order."""

    noise: float
    temperature: float
    # The factors of the given gradient, of the sparsity term's, and of the logits themselves.
    scale: float | Tensor
    penalty: float
    decay: float
    # Adam's, with the correction of its bias in `rate` and `eps`.
    rate: float
    beta1: float
    beta2: float
    eps: float


def adam_update(
    logits: Flat,
    mean: Flat,
    square: Flat,
    gradient: Flat,
    weights: Flat,
    key: Tensor,
    numbers: Float[Tensor, " 9"],
) -> None:
    """`gradient` is that of the masked weights; times the `weights` it is the mask's, and times
    the continuous score's slope, the logits'."""
    noise, temperature, scale, penalty, decay, rate, beta1, beta2, eps = numbers.unbind()
    g = sigmoid_slope(_noisy(logits, noise, key).div_(temperature))
    g.mul_(gradient).mul_(weights).mul_(scale / temperature)
    g += sigmoid_slope(logits).mul_(penalty)
    mean.lerp_(g, 1 - beta1)
    square.lerp_(g.square_(), 1 - beta2)
    logits *= decay
    logits.addcdiv_(mean * -rate, square.sqrt().add_(eps))


class _Compiled:
    """Triton fuses a function into one kernel, if it finds a compiler and Python's headers."""

    def __init__(self, function: Callable[..., None]) -> None:
        self._function = torch.compile(function, dynamic=False)
        self.works = True

    def __call__(self, *arguments: Tensor) -> bool:
        try:
            self._function(*arguments)
        except torch.OutOfMemoryError:
            raise
        except Exception as error:  # each tool in the chain has errors of its own
            self.works = False
            cause = str(error).strip().partition("\n")[0][:200]
            message = "torch.compile failed (%s): going on uncompiled, which is slower."
            logging.getLogger("earwire").warning(message, cause)
        return self.works


_compiled = cache(_Compiled)
COMPILES_ON = ("cuda",)


def fused(
    function: Callable[..., None], tensors: list[Tensor], key: int, numbers: Draw | Update
) -> None:
    """Run `shrink_and_sample` or `adam_update` in the fastest way that the device has."""
    count = len(tensors[0])
    device = tensors[0].device
    if native.serves(tensors[0]):
        native.call(function.__name__, *tensors, count, key, *map(float, numbers))
        return
    # Numbers that are tensors are on the device already, and reading them would wait for it.
    from_host = torch.tensor([0.0 if isinstance(x, Tensor) else x for x in numbers])
    from_host = upload(from_host.float(), device)
    stacked = torch.stack(
        [x if isinstance(x, Tensor) else from_host[i] for i, x in enumerate(numbers)]
    )
    size = _CHUNK.get(device.type, _CHUNK["other"])
    starts = range(0, count, size)
    shifted_keys = [_signed(key + start * 0x9E3779B1) for start in starts]
    keys = upload(torch.tensor(shifted_keys, dtype=torch.int32), device)
    compiled = _compiled(function) if device.type in COMPILES_ON else None
    if compiled and compiled.works and compiled(*tensors, keys[0], stacked):
        return
    for start, chunks_key in zip(starts, keys, strict=True):
        function(*(x[start : start + size] for x in tensors), chunks_key, stacked)


def odd_stride(count: int, beyond: int) -> int:
    """For a sample of a long vector. An even one would meet only some columns of its matrices."""
    return 1 + 2 * (count // beyond)


def sample_of(values: Flat) -> Flat:
    return values[:: odd_stride(len(values), 1_000_000)]


def count_within(density: float, total: int) -> int:
    """The most gates that a density allows, whatever its rounding."""
    return int(density * total + 1e-6)


def sparsity_step(logits: Flat, density: float) -> Float[Tensor, ""]:
    """The density controller: the size of a step down the sparsity term's gradient that leaves
    this share of logits above zero. It is one number for all layers, so none has a quota."""
    sample = sample_of(logits)
    dropped = len(sample) - math.floor(density * len(sample))
    if dropped < 1:
        return logits.new_zeros(())
    if sample.is_cpu:  # NumPy finds it several times as fast as `kthvalue`
        threshold = torch.from_numpy(np.partition(sample.numpy(), dropped - 1))[dropped - 1]
    else:
        threshold = sample.sort().values[dropped - 1]
    # A longer step would throw the logits near zero out of reach: the rest waits for the next.
    threshold = threshold.clamp(0, 1)
    return threshold / sigmoid_slope(threshold)


class Layout:
    """Where some gates lie among all edges, so that a step can lay them out without waiting."""

    def __init__(self, chosen: Bool[Tensor, "reader source"]) -> None:
        self.shape = chosen.shape
        self._places = chosen.flatten().nonzero()[:, 0]

    def matrix(self, values: Tensor) -> Tensor:
        """One value for each gate, as readers x sources with zero elsewhere."""
        laid_out = values.new_zeros(*values.shape[:-1], self.shape.numel())
        places = resident(self._places, values.device)
        return laid_out.index_copy(-1, places, values).unflatten(-1, self.shape)

    def values(self, matrix: Tensor) -> Tensor:
        return matrix.flatten()[resident(self._places, matrix.device)]


def harden(logits: Flat, density: float) -> Bool[Tensor, " gate"]:
    """The hard mask, logit > 0, less the lowest logits if it would exceed the density."""
    mask = logits > 0
    extra = int(torch.count_nonzero(mask)) - count_within(density, len(logits))
    if extra > 0:
        on = mask.nonzero()[:, 0]
        mask[on[logits[on].topk(extra, largest=False, sorted=False).indices]] = False
    return mask
