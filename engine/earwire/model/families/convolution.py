"""One of a front end's convolutions, over frames that lie one to a row."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from earwire.model.products import has_onednn_convolutions, is_rounding
from earwire.shapes import Float

# A model as small as this gains nothing from oneDNN.
_LEAST_WEIGHTS = 100_000


class Convolution(nn.Module):
    """PyTorch's own turns the frames sideways and lays the weights out anew for every clip, which
    takes longer than the sums do.

    Args:
        conv: a `Conv1d`.
        steps: how many are computed at a time. oneDNN lays the weights out for one length of
            input, and at any other it is many times as slow.
    """

    def __init__(self, conv: Any, steps: int) -> None:
        super().__init__()
        self.conv = conv
        (self.stride,) = conv.stride
        (self.padding,) = conv.padding
        self.groups: int = conv.groups
        self._steps = steps
        if self.groups == 1:
            by_tap = conv.weight.detach().permute(2, 1, 0).contiguous()
            self.taps = nn.Parameter(by_tap, requires_grad=False)
        # The weights as oneDNN wants them, by precision.
        self._laid_out: dict[torch.dtype, Tensor] = {}

    @property
    def weight(self) -> Float[Tensor, "out into tap"]:
        return self.conv.weight

    @property
    def bias(self) -> Float[Tensor, " out"] | None:
        return self.conv.bias

    def forward(self, x: Float[Tensor, "time into"]) -> Float[Tensor, "step out"]:
        """Where rounding is allowed, the output may be in bfloat16."""
        if self.padding:
            x = F.pad(x, (0, 0, self.padding, self.padding))
        if self.weight.numel() >= _LEAST_WEIGHTS and has_onednn_convolutions(x):
            return self._by_onednn(x.bfloat16() if is_rounding() else x)
        x = x.to(self.weight.dtype)
        if self.groups > 1:
            return F.conv1d(x.T, self.weight, self.bias, self.stride, groups=self.groups).T
        return self._by_products(x)

    def _by_onednn(self, x: Tensor) -> Tensor:
        """It takes the frames as a picture that is one pixel high."""
        outputs, _, taps = self.weight.shape
        span = (self._steps - 1) * self.stride + taps
        geometry = ([0, 0], [1, self.stride], [1, 1], self.groups)
        if x.dtype not in self._laid_out:
            weight = self.weight.detach()[:, :, None].to(x.dtype)
            self._laid_out[x.dtype] = torch.ops.mkldnn._reorder_convolution_weight(
                weight, *geometry, [1, x.shape[1], 1, span]
            )
        bias = None if self.bias is None else self.bias.to(x.dtype)
        y = x.new_empty((len(x) - taps) // self.stride + 1, outputs)
        for number, out in enumerate(y.split(self._steps)):
            frames = x[number * self._steps * self.stride :][:span].contiguous()
            if len(frames) < span:
                frames = F.pad(frames, (0, 0, 0, span - len(frames)))
            picture = frames[None, None].permute(0, 3, 1, 2)
            made = torch.ops.mkldnn._convolution_pointwise(
                picture, self._laid_out[x.dtype], bias, *geometry, "none", [], ""
            )
            out.copy_(made[0, :, 0, : len(out)].T)
        return y

    def _by_products(self, x: Tensor) -> Tensor:
        """On views of the frames. Unlike `conv1d`, a GPU never rounds these to TF32 unasked."""
        windows = x.unfold(0, len(self.taps), self.stride)
        if x.shape[1] == 1:
            y = windows[:, 0] @ self.taps[:, 0]
        else:
            y = windows[:, :, 0] @ self.taps[0]
            for tap in range(1, len(self.taps)):
                y.addmm_(windows[:, :, tap], self.taps[tap])
        return y if self.bias is None else y.add_(self.bias)
