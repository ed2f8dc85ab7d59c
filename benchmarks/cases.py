"""What is timed of earwire: single steps, the method as the paper states it, and a whole search."""

import time
from collections.abc import Collection, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from measuring import Case

from earwire.datasets.counterfactuals import with_counterfactuals
from earwire.datasets.dataset import Clip, Dataset
from earwire.evaluate.importance import survey
from earwire.evaluate.report import evaluate_search
from earwire.home import folder
from earwire.model.blocks import Blocks, Shape
from earwire.model.features import Features
from earwire.model.loading import load_model, model_of
from earwire.model.model import Model
from earwire.model.passes.oracle import oracle_forward
from earwire.model.products import rounding_allowed
from earwire.model.shards import name_of, write_shard
from earwire.model.topology import Topology
from earwire.question.network import Network
from earwire.question.objective import TrueLabels
from earwire.question.probe import random_readout
from earwire.question.task import Classification
from earwire.search.circuits import find_circuit
from earwire.search.discogp.edges import EdgePhase
from earwire.search.discogp.reference import binary_mask, gumbel_noise, sparsity
from earwire.search.discogp.weights import WeightPhase
from earwire.search.inputs import SearchInputs
from earwire.search.phase import Phase
from earwire.search.recipe import recipe_for
from earwire.search.schedule import Schedule
from earwire.search.settings import Settings

SPEECH = Shape(12, 12, 768, 3072, post_norm=True)
LARGE = Shape(24, 16, 1024, 4096, post_norm=False)
GPT2 = Shape(12, 12, 768, 3072, post_norm=False, activation="gelu_new", causal=True)
RATE = 16_000
SECOND = 49


@dataclass(frozen=True)
class Work:
    """One step's model and batch. `real` weights are there only for `SPEECH` and `GPT2`."""

    shape: Shape
    clips: int
    frames: int
    device: str
    real: bool = False
    window: str | None = None
    preset: str = "paper"

    @property
    def graph(self) -> Topology:
        return Topology(self.shape.blocks, self.shape.heads, self.window)

    def operations(self, phase: str) -> float:
        """Of the method's dense products, for a circuit and its complement, forward and back."""
        per_weight = 3 if phase == "weight" else 2
        mixing = 3 * int(self.graph.edges.sum()) * self.shape.width * (phase == "edge")
        return 2 * 2 * self.clips * self.frames * (per_weight * self.shape.size + mixing)

    def blocks(self) -> Blocks:
        shape = self.shape
        if self.real and shape in (SPEECH, GPT2):
            return load_model(shape.medium.default_model, self.device).blocks
        torch.manual_seed(0)
        norms = torch.zeros(2 * shape.blocks + (not shape.post_norm), 2, shape.width)
        norms[:, 0] = 1
        weights = torch.empty(shape.size, device=self.device).normal_(std=0.02)
        return Blocks(shape, weights, norms.to(self.device))

    def inputs(self) -> SearchInputs:
        frames = torch.randn(self.clips, self.frames, self.shape.width)
        clips = range(self.clips)
        features = Features(list(frames), self.device, self.shape.causal)
        task = Classification(torch.arange(self.clips) % 2, torch.ones(2))
        readout = random_readout(2, self.shape, 0)
        return SearchInputs(features, readout, TrueLabels(task), [*clips], [*clips], 0)

    def schedule(self, phase: str) -> Schedule:
        recipe = recipe_for(
            Settings(preset=self.preset), self.clips, self.frames, not self.shape.causal
        )
        return recipe.phases[phase]


def speech_model(device: str, real: bool) -> Model:
    if real:
        return load_model(Settings().model, device)
    from transformers import Wav2Vec2Config, Wav2Vec2FeatureExtractor, Wav2Vec2Model

    torch.manual_seed(0)
    network = Wav2Vec2Model(Wav2Vec2Config())
    model = model_of(network, Wav2Vec2FeatureExtractor(), "random", "random")
    model.front_end.to(device)
    return replace(model, blocks=model.blocks.to(device))


def noise() -> np.ndarray:
    return np.random.default_rng(0).normal(size=RATE).astype(np.float32)


def _take(steps: Iterable[int], phase: Phase) -> None:
    for step in steps:
        with rounding_allowed(phase.inputs.features.device):
            phase.step(step, step, 1.0)


def weight_steps(work: Work, steps: Iterable[int]) -> None:
    _take(steps, WeightPhase(work.inputs(), work.schedule("weights"), work.blocks()))


def edge_steps(work: Work, steps: Iterable[int]) -> None:
    """With every edge of the graph in play, over unmasked weights."""
    network = Network.whole(work.blocks(), work.graph)
    every = torch.ones(len(work.graph.sources), dtype=torch.bool)
    _take(steps, EdgePhase(work.inputs(), work.schedule("edges"), network, every))


def without(lacks: Collection[str], case: Case, steps: Iterable[int]) -> None:
    """As on a machine that `lacks` the C `kernels`, `bfloat16`, or `onednn` and so that too."""
    with ExitStack() as patches:
        if "bfloat16" in lacks:
            patches.enter_context(patch("earwire.model.products.has_bfloat16", lambda: False))
        if "kernels" in lacks:
            patches.enter_context(patch("earwire.model.native.library", lambda: None))
        if "onednn" in lacks:
            patches.enter_context(patch("earwire.model.products._has_onednn", lambda: False))
        case(steps)


def products(work: Work, steps: Iterable[int]) -> None:
    """Only the three products of each layer in a dense weight step, into standing buffers."""
    blocks = work.blocks()
    rows = 2 * work.clips * work.frames
    sizes = {(slot.rows, slot.columns) for slot in work.shape.slots.values()}
    buffers = {
        (n, m): [torch.randn(s, device=work.device) for s in ((rows, m), (rows, n)) * 2 + ((n, m),)]
        for n, m in sizes
    }
    for _ in steps:
        for slot in work.shape.slots.values():
            x, dy, dx, y, gradient = buffers[slot.rows, slot.columns]
            torch.mm(x, slot.matrix(blocks.weights).T, out=y)
            torch.mm(dy, slot.matrix(blocks.weights), out=dx)
            torch.mm(dy.T, x, out=gradient)


def literal_steps(work: Work, phase: str, steps: Iterable[int]) -> None:
    """The oracle under autograd and AdamW, with the front end run at every step."""
    model = speech_model(work.device, work.real)
    inputs = work.inputs()
    blocks = model.blocks
    edges = work.graph.edges.float().to(work.device)
    logits = torch.ones_like(blocks.weights if phase == "weight" else edges, requires_grad=True)
    optimiser = torch.optim.AdamW([logits], lr=0.1)
    on = blocks.weights.new_ones(())
    for _ in steps:
        mask = binary_mask(logits, gumbel_noise(logits), 1.0)
        drawn = mask.detach().requires_grad_()
        for clip in range(work.clips):
            frames = model.front_end(noise())
            for term in (inputs.task.fidelity, inputs.task.completeness):
                own = drawn if term == inputs.task.fidelity else 1 - drawn
                masks = (own, edges) if phase == "weight" else (on, own * edges)
                outputs = inputs.readout(oracle_forward(blocks, *masks, frames).mean(0)[None])
                (term(outputs, [clip]) / work.clips).backward()
        torch.autograd.backward([mask, sparsity(logits)], [drawn.grad, None])
        optimiser.step()
        optimiser.zero_grad()


def whole_search(device: str, real: bool, setup: str) -> dict[str, Any]:
    """`standard` on synthetic chords, with the keyword sample's counts of clips and labels."""
    began = time.perf_counter()
    rng = np.random.default_rng(0)
    clips = []
    frames = {}
    model = speech_model(device, real)
    seconds = np.arange(RATE) / RATE
    for number, split in enumerate(["train"] * 922 + ["validation"] * 133 + ["test"] * 265):
        pitch = 200 * 1.25 ** (number % 11) * rng.uniform(0.95, 1.05)
        samples = np.sin(2 * np.pi * pitch * seconds) + rng.normal(size=RATE)
        clips.append(Clip(Path(), f"{number % 11:02}", None, split, digest=str(number), seconds=1))
        heard = model.front_end(samples.astype(np.float32))
        frames[name_of(clips[-1])] = heard.half().cpu().numpy()
    write_shard(model.front_end_key, frames)
    labels = tuple(sorted({clip.label for clip in clips}))
    dataset = Dataset("", Path(), "", tuple(clips), labels)
    settings = Settings(preset="standard", setup=setup)
    if settings.plan.paired:
        dataset = with_counterfactuals(dataset, lambda clip: clip.seconds)
    found = find_circuit(dataset, model, settings, folder("checkpoints", setup))
    evaluation, _ = evaluate_search(found)
    survey(evaluation.circuit, found.inputs)
    steps = {name: history.step for name, history in found.histories.items()}
    return {"seconds": time.perf_counter() - began, "steps": steps}
