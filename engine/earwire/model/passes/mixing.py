"""Readers' streams from gated sources, in memory linear in frames.

Nothing is kept for the backward pass but the sources themselves: streams are recomputed there,
and every reader adds its share to one gradient for each source.
"""

from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from earwire.model import native
from earwire.model.blocks import Blocks
from earwire.model.placing import picked
from earwire.shapes import Float, Int

# Stream values that the PyTorch path works on at once: a CPU's last cache, or enough for a GPU.
CHUNK = {"cpu": 2**20, "other": 2**24}


@dataclass
class Group:
    """The outputs of one sublayer's nodes (-1: the input), and the gate column of each."""

    sublayer: int
    columns: list[int]
    values: Float[Tensor, "node frame width"]
    learns: bool
    # Whether every reader has it at a gate of 1, which needs no gradient.
    is_shared: bool
    gradient: Float[Tensor, "node frame width"] | None = None


@dataclass
class _Plan:
    """One read: the groups that each sublayer adds, from where the streams start until `stop`."""

    blocks: Blocks
    # Which set of gates each frame uses.
    sets: Int[Tensor, " frame"]
    stop: int
    steps: dict[int, list[Group]]
    # Whether a gate that is 0 may go without its gradient.
    lazy: bool
    # Of the sources and the streams. They are added up in the precision of the norms.
    precision: torch.dtype

    @property
    def frames(self) -> int:
        return len(self.sets)

    @property
    def start(self) -> Float[Tensor, " width"]:
        return self.blocks.empty_streams[max(0, min(self.steps, default=self.stop))]

    @property
    def groups(self) -> list[Group]:
        return [group for step in self.steps.values() for group in step]

    @property
    def is_native(self) -> bool:
        return native.serves(self.start) and not self.blocks.has_adapters

    @cached_property
    def native_arguments(self) -> dict[str, native.Argument]:
        """`PLAN` in mixing.c. Its steps each end in a norm, so a pre-LN model has only one."""
        shape = self.blocks.shape
        norms = [step for step in self.steps if step >= 0] if shape.post_norm else [self.stop]
        identity = torch.eye(2, 1).expand(1, 2, shape.width)
        addresses: list[int] = []
        strides = []
        sublayers = []
        shared = []
        for group in self.groups:
            addresses += _addresses(group.values)
            strides += [group.values.stride(1)] * len(group.columns)
            sublayers += [group.sublayer] * len(group.columns)
            shared += [group.is_shared] * len(group.columns)
        return {
            "sources": torch.tensor(addresses, dtype=torch.long),
            "strides": torch.tensor(strides, dtype=torch.long),
            "bounds": torch.tensor([0, *(bisect_right(sublayers, step) for step in norms or [0])]),
            "shared": torch.tensor(shared, dtype=torch.float32),
            "norms": torch.cat([identity, self.blocks.norms[norms] if norms else identity]),
            "start": self.start,
            "steps": max(1, len(norms)),
            "width": shape.width,
            "normed": bool(norms),
            "centred": not shape.rms,
            "eps": float(shape.eps),
            "rounded": self.precision == torch.bfloat16,
        }

    def call(self, kernel: str, gates: Tensor, **more: native.Argument) -> None:
        sizes = {"readers": gates.shape[1], "frames": self.frames}
        native.call(kernel, **self.native_arguments, gates=gates, sets=self.sets, **sizes, **more)

    def chunks(self, readers: int) -> list[slice]:
        budget = CHUNK.get(self.start.device.type, CHUNK["other"])
        size = max(1, budget // (readers * self.blocks.shape.width))
        return [slice(a, b) for a, b in pairwise([*range(0, self.frames, size), self.frames])]


def _addresses(values: Float[Tensor, "node frame width"]) -> list[int]:
    step = values.stride(0) * values.element_size()
    return [values.data_ptr() + node * step for node in range(len(values))]


def _after(plan: _Plan, sublayer: int, x: Float[Tensor, "... width"]) -> Float[Tensor, "... width"]:
    """LayerNorm's slope at zero is 1/sqrt(eps). Norms with no shift, as in an untrained model, keep
    an empty stream empty, and the product of their slopes would overflow. So before a stream's
    last norm they get the slope that they have at unit variance. Values are unchanged."""
    blocks = plan.blocks
    normed = blocks.after(sublayer, x)
    if not (blocks.shape.post_norm and blocks.shiftless[sublayer] and sublayer < plan.stop - 1):
        return normed
    centred = x - x.mean(-1, keepdim=True)
    return torch.where(x.any(-1, keepdim=True), normed, centred * blocks.norms[sublayer, 0])


def _mix(
    plan: _Plan, gates: Float[Tensor, "frame reader source"], values: list[Tensor]
) -> Float[Tensor, "reader frame width"]:
    x = plan.start.expand(*gates.shape[:2], -1)
    parts = zip(gates.split([len(value) for value in values], 2), values, strict=True)
    for sublayer, groups in plan.steps.items():
        for _ in groups:
            gate, value = next(parts)
            x = torch.baddbmm(x, gate, value.transpose(0, 1).to(x.dtype))
        if sublayer >= 0:
            x = _after(plan, sublayer, x)
    return plan.blocks.before(plan.stop, x).transpose(0, 1)


class _Read(torch.autograd.Function):
    """`token` chains the reads, so that a source's gradient is whole before it is passed on."""

    @staticmethod
    def forward(
        ctx: Any, plan: _Plan, new: list[Group], gates: Tensor, token: Tensor, *outputs: Tensor
    ) -> tuple[Tensor, Tensor]:
        ctx.plan = plan
        ctx.new = new
        ctx.save_for_backward(gates)
        readers = gates.shape[1]
        streams = gates.new_empty(
            readers, plan.frames, plan.blocks.shape.width, dtype=plan.precision
        )
        if plan.is_native:
            plan.call("mix_forward", gates, streams=streams)
        else:
            for chunk in plan.chunks(readers):
                values = [group.values[:, chunk] for group in plan.groups]
                streams[:, chunk] = _mix(plan, gates[plan.sets[chunk]], values)
        return streams, token.clone()

    @staticmethod
    def backward(ctx: Any, d_streams: Tensor, d_token: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        (gates,) = ctx.saved_tensors
        for group in ctx.plan.groups:
            if group.learns and group.gradient is None:
                group.gradient = torch.zeros_like(group.values, dtype=gates.dtype)
        backward = _native_backward if ctx.plan.is_native else _chunked_backward
        d_gates = backward(ctx.plan, gates, d_streams.contiguous())
        gradients = [group.gradient for group in ctx.new]
        for group in ctx.new:
            group.gradient = None
        return None, None, d_gates, d_token, *gradients


def _native_backward(plan: _Plan, gates: Tensor, d_streams: Tensor) -> Tensor:
    addresses = []
    for group in plan.groups:
        unwanted = [0] * len(group.columns)
        addresses += unwanted if group.gradient is None else _addresses(group.gradient)
    d_gates = gates.new_empty(plan.frames, *gates.shape[1:])
    d_sources = torch.tensor(addresses, dtype=torch.long)
    plan.call(
        "mix_backward",
        gates,
        d_streams=d_streams,
        d_sources=d_sources,
        d_gates=d_gates,
        lazy=plan.lazy,
    )
    return torch.zeros_like(gates).index_add_(0, plan.sets, d_gates)


@torch.enable_grad()
def _chunked_backward(plan: _Plan, gates: Tensor, d_streams: Tensor) -> Tensor:
    total = torch.zeros_like(gates)
    gates = gates.detach().requires_grad_()
    for chunk in plan.chunks(gates.shape[1]) if plan.groups else []:
        values = [group.values[:, chunk].requires_grad_() for group in plan.groups]
        streams = _mix(plan, gates[plan.sets[chunk]], values)
        d_gates, *d_values = torch.autograd.grad(streams, [gates, *values], d_streams[:, chunk])
        total += d_gates
        for group, d_value in zip(plan.groups, d_values, strict=True):
            if group.gradient is not None:
                group.gradient[:, chunk] += d_value
    return total


class Streams:
    """The sources computed so far in one forward pass, and the reading of them."""

    def __init__(
        self, blocks: Blocks, sets: Int[Tensor, " frame"], lazy: bool, precision: torch.dtype
    ) -> None:
        self._precision = precision
        self._blocks = blocks
        self._sets = sets
        self._lazy = lazy
        self._groups: list[Group] = []
        # The outputs of the last groups, which autograd has yet to be told of.
        self._unread: list[Tensor] = []
        self._token = blocks.norms.new_zeros(())

    def write(
        self,
        sublayer: int,
        columns: list[int],
        values: Float[Tensor, "node #frame width"],
        is_shared: bool = False,
    ) -> None:
        """Add sources. One with a single frame stands for all frames."""
        stored = values.detach().to(self._precision).contiguous().expand(-1, len(self._sets), -1)
        self._groups.append(Group(sublayer, columns, stored, values.requires_grad, is_shared))
        self._unread.append(values)

    def read(
        self, gates: Float[Tensor, "set reader column"], first: int, stop: int
    ) -> Float[Tensor, "reader frame width"]:
        """What readers at sublayer `stop` read, from the sources of sublayer `first` on."""
        steps = {s: [g for g in self._groups if g.sublayer == s] for s in range(first, stop)}
        plan = _Plan(self._blocks, self._sets, stop, steps, self._lazy, self._precision)
        columns = [column for group in plan.groups for column in group.columns]
        used = picked(gates, columns, 2)
        inverse = None
        is_fixed = used.is_cpu and not used.requires_grad
        if self._blocks.shape.post_norm and is_fixed and used[0, 1:].numel():
            # Readers with equal gates have equal streams, as most of a complement's readers do.
            distinct, places = used.unique(dim=1, return_inverse=True)
            if distinct.shape != used.shape:
                used = distinct.contiguous()
                inverse = places
        new = self._groups[len(self._groups) - len(self._unread) :]
        streams, self._token = _Read.apply(plan, new, used, self._token, *self._unread)
        self._unread = []
        return streams if inverse is None else streams.index_select(0, inverse)
