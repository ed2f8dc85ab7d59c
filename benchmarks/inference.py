"""A run's compact circuit against its dense blocks, on a one-second clip.

python benchmarks/inference.py [RUN]
"""

import statistics
import sys
import time

import numpy as np
import torch

from earwire.circuit.packed import Packed
from earwire.runs.loaded import Loaded
from earwire.runs.module import compact_tensors
from earwire.runs.registry import find

if __name__ == "__main__":
    torch.set_grad_enabled(False)
    loaded = Loaded.of(find(sys.argv[1] if sys.argv[1:] else "keywords"), "cpu")
    samples = np.random.default_rng(0).normal(size=loaded.encoder.rate).astype(np.float32)
    batch, compact = Packed.of([loaded.circuit.frames(samples)]), loaded.network.compact
    work = {
        "front end": lambda: loaded.circuit.frames(samples),
        "dense blocks": lambda: loaded.full.pooling(batch),
        "compact circuit": lambda: compact(batch),
    }
    times: dict[str, list[float]] = {name: [] for name in work}
    for _ in range(21):
        for name, function in work.items():
            began = time.perf_counter()
            function()
            times[name].append(1000 * (time.perf_counter() - began))
    for name, own in times.items():
        print(f"{name}: {statistics.median(own):.1f} ms ({min(own[1:]):.1f} to {max(own[1:]):.1f})")
    front, dense, ours = map(statistics.median, times.values())
    size, whole = (
        sum(t.nbytes for t in compact_tensors(compact).values()),
        loaded.network.blocks.weights.nbytes,
    )
    print(f"blocks {dense / ours:.1f}x faster; whole clip {(front + dense) / (front + ours):.1f}x")
    print(f"{size / 1e6:.1f} MB against {whole / 1e6:.0f} MB: {whole / size:.1f}x smaller")
