"""Dense matrix products, by whichever of PyTorch's libraries is faster.

PyTorch gives float32 products to MKL, which leaves AVX-512 unused on AMD's processors. oneDNN uses
it on all, and is then twice as fast. Where a processor has bfloat16, rounding the factors to it
doubles the speed again. That keeps under three digits, so it is done only where it is allowed.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional as F

from earwire.shapes import Float

# Below so many multiplications, preparing oneDNN for a new shape takes longer than it saves.
_LARGE = 10_000_000

# Each length of clip is a new shape, and by default the code for 1,024 shapes is kept: 1 GB.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "96")
os.environ.setdefault("LRU_CACHE_CAPACITY", "96")

# Writing the code for a new shape can take as long as thirty products, so frames are filled up to
# a multiple of this.
_FRAME_STEP = 32

_may_round = ContextVar("may_round", default=False)


@cache
def _has_onednn() -> bool:
    has_avx512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return has_avx512 and hasattr(torch.ops.mkldnn, "_linear_pointwise")


@cache
def has_bfloat16() -> bool:
    """Whether this processor multiplies it natively. Otherwise it is slower than float32."""
    return _has_onednn() and torch.cpu._is_avx512_bf16_supported()


def _onednn_takes(x: Tensor) -> bool:
    return x.is_cpu and x.dtype in (torch.float32, torch.bfloat16)


def has_onednn_convolutions(x: Tensor) -> bool:
    """For this input. Its convolutions are the fastest on any recent x86 processor."""
    is_x86 = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    return _onednn_takes(x) and is_x86 and hasattr(torch.ops.mkldnn, "_convolution_pointwise")


@contextmanager
def rounding_allowed(device: torch.device, allowed: bool = True) -> Iterator[None]:
    """Large products may round their factors: to TF32 on CUDA, and to bfloat16 on a CPU with it.

    It is for a search's steps and choices. Its test figures are computed in full precision.
    If it is not `allowed`, nothing changes.
    """
    if not allowed:
        yield
        return
    on_cuda = torch.backends.cuda.matmul
    before = on_cuda.fp32_precision
    if device.type == "cuda":
        on_cuda.fp32_precision = "tf32"
    token = _may_round.set(device.type == "cpu")
    try:
        yield
    finally:
        _may_round.reset(token)
        if device.type == "cuda":
            on_cuda.fp32_precision = before


def is_rounding() -> bool:
    """Whether large products on the CPU are in bfloat16 just now."""
    return _may_round.get() and has_bfloat16()


def suits_onednn(x: Float[Tensor, "... column"], rows: int) -> bool:
    """Whether it is faster for `x` times a matrix of so many `rows`."""
    return _onednn_takes(x) and x.numel() * rows >= _LARGE and _has_onednn()


def rounds(x: Float[Tensor, "... column"], rows: int) -> bool:
    """Whether that product is in bfloat16."""
    return is_rounding() and suits_onednn(x, rows)


def product(
    x: Float[Tensor, "*matrix frame column"],
    matrix: Float[Tensor, "*matrix row column"],
    bias: Float[Tensor, "*matrix row"] | None = None,
) -> Float[Tensor, "*matrix frame row"]:
    """`x` times the transposed `matrix`. It is not for tensors that need a gradient.

    If the product `rounds`, its factors may be in bfloat16 already.
    """
    rows = matrix.shape[-2]
    if rounds(x, rows):
        y = _rounded_product(x, matrix).float()
        return y if bias is None else y.add_(bias.unsqueeze(-2))
    matrix = matrix.to(x.dtype)
    if not suits_onednn(x, rows):
        y = x @ matrix.mT
        return y if bias is None else y.add_(bias.unsqueeze(-2))
    if x.ndim == 2:
        return _by_onednn(x, matrix, bias)
    parts = list(map(_by_onednn, x, matrix, [None] * len(x) if bias is None else bias))
    return parts[0][None] if len(parts) == 1 else torch.stack(parts)


def write_product(
    out: Float[Tensor, "frame row"],
    x: Float[Tensor, "frame column"],
    matrix: Float[Tensor, "row column"],
    accumulates: bool = False,
) -> None:
    """Put the `product` in `out` or, if it `accumulates`, add it to that."""
    if not suits_onednn(x, len(matrix)):
        out.addmm_(x, matrix.T.to(x.dtype), beta=int(accumulates))
        return
    y = _rounded_product(x, matrix) if is_rounding() else product(x, matrix)
    if accumulates:
        out += y
    else:
        out.copy_(y)


def _rounded_product(x: Tensor, matrix: Tensor) -> Tensor:
    return x.to(torch.bfloat16, memory_format=torch.contiguous_format) @ matrix.bfloat16().mT


def _by_onednn(x: Tensor, matrix: Tensor, bias: Tensor | None) -> Tensor:
    """It is very slow on a matrix that is contiguous neither by rows nor by columns."""
    matrix = matrix if matrix.T.is_contiguous() else matrix.contiguous()
    return onednn_product(x, matrix, None if bias is None else bias.contiguous())


def onednn_product(x: Tensor, matrix: Tensor, bias: Tensor | None = None) -> Tensor:
    """Of a matrix that is contiguous, by rows or by columns, or that oneDNN has laid out."""
    return torch.ops.mkldnn._linear_pointwise(x.contiguous(), matrix, bias, "none", [], "")


class RoundedMatrix:
    """A matrix that is used again and again, in bfloat16 and laid out as oneDNN reads it."""

    def __init__(self, matrix: Float[Tensor, "row column"]) -> None:
        rounded = matrix.to(torch.bfloat16, memory_format=torch.contiguous_format)
        self._laid_out = torch.ops.mkldnn._reorder_linear_weight(rounded, None)

    def __call__(
        self, x: Float[Tensor, "frame column"], bias: Float[Tensor, " row"] | None = None
    ) -> Float[Tensor, "frame row"]:
        """The `product`, in bfloat16."""
        frames = len(x)
        x = x.bfloat16()
        if missing := -frames % _FRAME_STEP:
            x = F.pad(x, (0, 0, 0, missing))
        return onednn_product(x, self._laid_out, None if bias is None else bias.bfloat16())[:frames]
