"""The GPU's path against the CPU's."""

from dataclasses import replace

import pytest
import torch

import earwire
from earwire.circuit.features import Features
from earwire.circuit.gated import gated_forward
from earwire.circuit.matrices import MaskedWeights
from earwire.circuit.packed import Packed
from earwire.circuit.probe import random_head
from earwire.circuit.task import Classification
from earwire.discovery.problem import Problem
from earwire.discovery.recipe import recipe_for
from earwire.discovery.settings import Settings
from earwire.discovery.weights import WeightPhase
from earwire.models.devices import choose_device
from support.models import assert_close, random_blocks, random_clips, random_masks

GPU = choose_device()
pytestmark = pytest.mark.skipif(GPU.type == "cpu", reason="needs a GPU (CUDA or MPS)")


@pytest.mark.parametrize("post_norm", [True, False])
def test_gated_values_and_gradients(post_norm):
    blocks, found = random_blocks(post_norm), []
    graph, mask, edges = random_masks(blocks, edges=0.8)
    for device in (GPU, torch.device("cpu")):
        gates, batch = edges.float().to(device).requires_grad_(), Packed.of(random_clips(blocks))
        pooled = gated_forward(
            MaskedWeights(blocks.to(device), mask), graph, gates, batch.to(device)
        )
        found.append((pooled, *torch.autograd.grad(pooled[:, 0].sum(), gates)))
    for ours, theirs in zip(*found, strict=True):
        assert_close(ours, theirs, 1e-3)


def test_a_weight_step():
    blocks, phases = random_blocks(), []
    task = Classification(torch.tensor([0, 1, 2, 1]), torch.ones(3))
    schedule = replace(recipe_for(Settings(), 4, 20).weights, start=-1.0)
    for device in (GPU, torch.device("cpu")):
        features = Features(random_clips(blocks, [20] * 4), device)
        problem = Problem(
            features, task, random_head(3, blocks.shape.width, 0), [0, 1, 2, 3], [0], 0
        )
        phases.append(WeightPhase(problem, schedule, blocks.to(device)))
        phases[-1].step(0, 0, 1.0)
    assert torch.equal(phases[0].sampled.mask.cpu(), phases[1].sampled.mask)
    assert_close(phases[0].state["mean"], phases[1].state["mean"], 1e-2)


@pytest.mark.parametrize("setup", ["discogp", "finetuned"])
def test_a_whole_run_reads_the_same_on_the_cpu(tones, quick, setup):
    summary = earwire.discover(tones, **quick, setup=setup, device=GPU.type)
    assert summary["device"].startswith(GPU.type) and summary["accuracy"]["circuit"] > 0.9
    ours, theirs = (
        earwire.predict(summary["path"], tones / "0.wav", device=d) for d in (GPU.type, "cpu")
    )
    assert ours[0]["probabilities"] == pytest.approx(theirs[0]["probabilities"], abs=1e-3)
