"""The time and memory of an edge step under each window, on random weights.

    python benchmarks/windows.py [--device D] [--blocks N]

Each measurement is a process of its own, so that its peak memory is its own.
"""

import argparse
import multiprocessing
import resource
import statistics
import time
from collections.abc import Callable
from dataclasses import replace

import psutil
import torch

from earwire.circuit.features import Features
from earwire.circuit.graph import WINDOWS, Graph
from earwire.circuit.network import Network
from earwire.circuit.probe import random_head
from earwire.circuit.task import Classification
from earwire.discovery.edges import EdgePhase
from earwire.discovery.problem import Problem
from earwire.discovery.recipe import recipe_for
from earwire.discovery.settings import Settings
from earwire.models.blocks import Blocks, Shape

CLIPS, FRAMES, DENSITY, REPEATS = 2, 49, 0.045, 3


def stepper(depth: int, window: str | None, device: str) -> Callable[[], object]:
    """All three loss terms, on whole clips, with every edge of the graph in play."""
    torch.manual_seed(0)
    shape, norms = Shape(depth, 12, 768, 3072, True), torch.zeros(2 * depth, 2, 768)
    norms[:, 0] = 1
    blocks = Blocks(shape, torch.empty(shape.size).normal_(std=0.03), norms).to(device)
    clips, task = list(range(CLIPS)), Classification(torch.arange(CLIPS) % 2, torch.ones(2))
    features = Features(list(torch.randn(CLIPS, FRAMES, shape.width)), device)
    problem = Problem(features, task, random_head(2, shape.width, 0), clips, clips, 0)
    recipe, graph = recipe_for(Settings(preset="paper"), CLIPS, FRAMES), Graph(depth, 12, window)
    mask = torch.empty(shape.size, dtype=torch.bool).bernoulli_(DENSITY).to(device)
    network = replace(Network.whole(blocks).with_weights(mask), graph=graph)
    for block in range(depth):
        network.weights.by_head(block)
    edges = EdgePhase(problem, recipe.edges, network, torch.ones(len(graph.sources)).bool())
    return lambda: edges.step(0, 0, 1.0)


def measure(depth: int, window: str | None, device: str) -> tuple[list[float], float]:
    """Seconds for each step, and the peak bytes above those held before the first."""
    step, times, on_gpu = stepper(depth, window, device), [], device.startswith("cuda")
    before = torch.cuda.memory_allocated() if on_gpu else psutil.Process().memory_info().rss
    for _ in range(REPEATS + 1):
        began = time.perf_counter()
        step()
        if on_gpu:
            torch.cuda.synchronize()
        times.append(time.perf_counter() - began)
    peak = (
        torch.cuda.max_memory_allocated()
        if on_gpu
        else 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    )
    return times[1:], peak - before


def table(cases: dict[str, tuple[int, str | None, str]]) -> None:
    """Ratios are to the first case."""
    first = None
    for title, case in cases.items():
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            times, memory = pool.apply(measure, case)
        middle = statistics.median(times)
        first = first or (middle, memory)
        print(
            f"| {title} | {middle:.2f} s ({min(times):.2f} to {max(times):.2f}) "
            f"| {middle / first[0]:.2f} | {memory / 2**20:,.0f} MiB | {memory / first[1]:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--blocks", type=int, default=12)
    options = parser.parse_args()
    print("| step | median (range) | ratio | memory | ratio |\n|---|---|---|---|---|")
    table({w or "none": (options.blocks, w, options.device) for w in (None, *WINDOWS)})
