"""A model with a known circuit, on a task that nothing else in it can solve.

Two cues, a and b, are each strong or absent in a clip, and their sign changes from frame to frame,
so the mean frame holds only a trace of them. The MLP m0 rectifies a. The head a0.h1 turns b into
one number for the clip: its queries look for b's peaks. The label is the pair of cues. All other
weights read and write only noise.
"""

from pathlib import Path

import numpy as np
import torch

from earwire.datasets.dataset import Clip, Dataset
from earwire.model.blocks import Blocks, Shape
from earwire.model.front_end import FrontEnd
from earwire.model.model import Model
from earwire.model.shards import name_of, write_shard

EDGES = {"input->m0", "m0->logits", "input->a0.h1<k>", "input->a0.h1<v>", "a0.h1->logits"}
WIDTH, NOISE, FRAMES = 32, 8, 6
A, B, RECTIFIED, PEAK = range(4)


def direction(signal):
    """Its mean is zero, so LayerNorm only scales it."""
    vector = torch.zeros(WIDTH)
    vector[2 * signal], vector[2 * signal + 1] = 1, -1
    return vector


def planted_blocks(post_norm):
    """The blocks, and the mask of the planted weights."""
    shape = Shape(2, 4, WIDTH, 64, post_norm)
    planted, noise = torch.zeros(shape.size), torch.zeros(shape.size)
    qkv, out, up, down = (shape.slots[0, name] for name in ("qkv", "out", "up", "down"))
    up.matrix(planted)[0] = direction(A)
    down.matrix(planted)[:, 0] = direction(RECTIFIED)
    qkv.bias(planted)[8] = 3
    qkv.matrix(planted)[WIDTH + 8] = qkv.matrix(planted)[2 * WIDTH + 8] = direction(B)
    out.matrix(planted)[:, 8] = 0.5 * direction(PEAK)
    rng = torch.Generator().manual_seed(0)
    for slot in shape.slots.values():
        part = slot.matrix(noise)[NOISE:, NOISE:]
        part += 0.03 * torch.randn(part.shape, generator=rng)
    qkv.matrix(noise)[8::WIDTH] = 0
    norms = torch.zeros(4 + (not post_norm), 2, WIDTH)
    norms[:, 0] = 1
    return Blocks(shape, planted + noise, norms), planted != 0


def planted_problem(post_norm, name="planted", trace=0.05):
    """A dataset, and an encoder whose front-end outputs for it are already in the cache."""
    blocks, mask = planted_blocks(post_norm)
    rng, clips, cached = np.random.default_rng(0), [], {}
    for number in range(320):
        a, b = number & 1, number >> 1 & 1
        frames = rng.normal(size=(FRAMES, WIDTH)) * np.where(np.arange(WIDTH) < NOISE, 0.1, 0.7)
        for cue, on in ((A, a), (B, b)):
            signs = rng.permutation(np.resize([1, -1], FRAMES))
            frames += np.outer(on * (1.5 * signs + trace), direction(cue).numpy())

        speaker = number // 8
        clips.append(
            Clip(
                Path(f"{number}.wav"),
                f"{a}{b}",
                f"s{speaker}",
                "train" if speaker < 24 else "validation" if speaker < 30 else "test",
                digest=str(number),
                seconds=rng.uniform(0.5, 1),
                loudness=rng.uniform(-30, -20),
            )
        )
        cached[name_of(clips[-1])] = frames.astype(np.float32)
    write_shard(name, cached)
    labels = ("00", "01", "10", "11")
    dataset = Dataset(name, Path(name), "planted", tuple(clips), labels, unseen_speakers=True)
    return dataset, Model(name, name, FrontEnd(), name, 16000, blocks, 2), mask


def edge_names(graph, edges):
    return {str(graph.edge(*place)) for place in edges.nonzero().tolist()}
