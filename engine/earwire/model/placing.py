"""Getting small tensors onto a device once, and without making it wait."""

from collections.abc import Iterable
from functools import lru_cache

import torch
from torch import Tensor
from torch.utils.weak import WeakTensorKeyDictionary

from earwire.shapes import Int

_copies = WeakTensorKeyDictionary()


def upload(tensor: Tensor, device: torch.device) -> Tensor:
    """A plain copy would first wait for all the work that the device has been given."""
    if not tensor.is_cpu or device.type in ("cpu", "mps"):
        return tensor.to(device)
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


def resident(constant: Tensor, device: torch.device) -> Tensor:
    """A tensor that never changes is uploaded once."""
    if constant.device == device or constant.requires_grad:
        return constant.to(device)
    copies = _copies.setdefault(constant, {})
    if device not in copies:
        copies[device] = upload(constant, device)
    return copies[device]


@lru_cache(maxsize=2048)
def _indices(values: tuple[int, ...], device: torch.device) -> Tensor:
    return upload(torch.tensor(values, dtype=torch.long), device)


def indices(values: Iterable[int], device: torch.device) -> Int[Tensor, " index"]:
    """Indexing with a list would upload it at every use."""
    return _indices(tuple(values), device)


def picked(x: Tensor, places: Iterable[int], dim: int = 0) -> Tensor:
    return x.index_select(dim, indices(places, x.device))
