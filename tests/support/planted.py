"""A model with a known circuit, on a task that nothing else in it can solve.

A clip holds three signs a, b and d, and its label is their product. The MLP m0 computes a * b,
the head a0.h1 carries d, and m1 multiplies the two. All other weights read and write only noise.
"""

from pathlib import Path

import numpy as np
import torch

from earwire.data import Clip, Dataset
from earwire.home import folder
from earwire.models.blocks import Blocks, Shape
from earwire.models.encoder import Encoder

EDGES = {"input->m0", "input->a0.h1<v>", "m0->m1", "a0.h1->m1", "m1->logits"}
WIDTH, NOISE = 32, 12
A, B, D, PRODUCT, CARRIED, ANSWER = range(6)


def direction(signal):
    """Its mean is zero, so LayerNorm only scales it."""
    vector = torch.zeros(WIDTH)
    vector[2 * signal], vector[2 * signal + 1] = 1, -1
    return vector


def planted_blocks(post_norm):
    """The blocks, and the mask of the planted weights."""
    shape = Shape(2, 4, WIDTH, 64, post_norm, activation="relu")
    planted, noise = torch.zeros(shape.size), torch.zeros(shape.size)
    for block, x, y, to in ((0, A, B, PRODUCT), (1, PRODUCT, CARRIED, ANSWER)):
        up, down = (shape.slots[block, name].matrix(planted) for name in ("up", "down"))
        for unit, (p, q) in enumerate([(1, 1), (-1, -1), (1, -1), (-1, 1)]):
            up[unit] = 0.5 * (p * direction(x) + q * direction(y))
            down[:, unit] = 0.5 * p * q * direction(to)
    shape.slots[0, "qkv"].matrix(planted)[2 * WIDTH + 8] = 0.5 * direction(D)
    shape.slots[0, "out"].matrix(planted)[:, 8] = direction(CARRIED)
    rng = torch.Generator().manual_seed(0)
    for slot in shape.slots.values():
        part = slot.matrix(noise)[NOISE:, NOISE:]
        part += 0.03 * torch.randn(part.shape, generator=rng)
    shape.slots[0, "qkv"].matrix(noise)[2 * WIDTH + 8] = 0
    norms = torch.zeros(4 + (not post_norm), 2, WIDTH)
    norms[:, 0] = 1
    return Blocks(shape, planted + noise, norms), planted != 0


def planted_problem(post_norm, label=lambda a, b, d: a * b * d, name="parity"):
    """A dataset, and an encoder whose front-end outputs for it are already in the cache."""
    blocks, mask = planted_blocks(post_norm)
    rng, clips = np.random.default_rng(0), []
    for number in range(320):
        a, b, d = (1 - 2 * (number >> bit & 1) for bit in range(3))
        frames = rng.normal(size=(6, WIDTH)) * np.where(np.arange(WIDTH) < NOISE, 0.1, 0.7)
        frames += (a * direction(A) + b * direction(B) + d * direction(D)).numpy()
        np.save(folder("cache", "frames", name) / f"{number}.npy", frames.astype(np.float32))
        speaker = number // 8
        clips.append(
            Clip(
                Path(f"{number}.wav"),
                str(label(a, b, d)),
                f"s{speaker}",
                "train" if speaker < 24 else "validation" if speaker < 30 else "test",
                digest=str(number),
                seconds=rng.uniform(0.5, 1),
                loudness=rng.uniform(-30, -20),
            )
        )
    dataset = Dataset(name, Path(name), "planted", tuple(clips), ("-1", "1"), unseen_speakers=True)
    return dataset, Encoder(name, name, None, name, 16000, blocks, 2), mask


def edge_names(graph, edges):
    return {f"{graph.sources[s]}->{graph.readers[r].name}" for r, s in edges.nonzero().tolist()}
