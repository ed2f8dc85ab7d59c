"""Fitting a linear head to pooled features."""

import math

import torch
from torch import Tensor

from earwire.circuit.task import Clips, Head, Regression, Task
from earwire.shapes import Float

# Inverse strengths of the L2 penalty, for features scaled to a total variance of 1.
_INVERSE_PENALTIES = (1.0, 10.0, 100.0, 1000.0)


def _fit(x: Float[Tensor, "clip width"], task: Task, clips: Clips, c: float, start: Head) -> Head:
    if isinstance(task, Regression):
        targets = task.targets[list(clips)].to(x)
        ridge = x.T @ x + torch.eye(x.shape[1], dtype=x.dtype) / c
        return Head(torch.linalg.solve(ridge, x.T @ targets)[None], targets.mean()[None])
    head = Head(start.weight.clone().requires_grad_(), start.bias.clone().requires_grad_())
    optimiser = torch.optim.LBFGS(
        [head.weight, head.bias], max_iter=80, history_size=10, line_search_fn="strong_wolfe"
    )

    def closure() -> Tensor:
        optimiser.zero_grad()
        loss = task.fidelity(head(x), clips) + head.weight.square().sum() / (2 * c * len(x))
        loss.backward()
        return loss

    optimiser.step(closure)
    return Head(head.weight.detach(), head.bias.detach())


def fit_head(
    task: Task,
    train: Clips,
    train_features: Float[Tensor, "train width"],
    validation: Clips,
    validation_features: Float[Tensor, "validation width"],
) -> Head:
    """Logistic or ridge regression, with the penalty that has the least validation loss."""
    mean = train_features.mean(0)
    # Features that barely vary are rounding noise, which must not be blown up into a signal.
    scale = (train_features - mean).square().sum(1).mean().sqrt().clamp(min=1e-3)
    x, held_out = (train_features - mean) / scale, (validation_features - mean) / scale
    head = Head(x.new_zeros(task.outputs, x.shape[1]), x.new_zeros(task.outputs))
    heads = [head := _fit(x, task, train, c, head) for c in _INVERSE_PENALTIES]
    best = min(heads, key=lambda head: task.fidelity(head(held_out), validation).item())
    return Head(best.weight / scale, best.bias - best.weight @ mean / scale)


def random_head(outputs: int, width: int, seed: int) -> Head:
    """A head as PyTorch would initialise it, never fitted."""
    drawn = torch.rand(outputs, width + 1, generator=torch.Generator().manual_seed(seed))
    drawn = (2 * drawn - 1) / math.sqrt(width)
    return Head(drawn[:, :-1].contiguous(), drawn[:, -1].contiguous())


def fit_temperature(task: Task, outputs: Float[Tensor, "clip output"], clips: Clips) -> float:
    """The divisor of logits that makes probabilities honest on these clips. It changes no label."""
    if isinstance(task, Regression):
        return 1.0
    # A little smoothing keeps the answer finite when every clip is right.
    choices = torch.logspace(-2, 3, 101).tolist()
    return min(
        choices, key=lambda t: task.fidelity(outputs / t, clips, 1 / (len(clips) + 1)).item()
    )
