"""The time and memory of a search's steps and of a finished circuit, as Markdown tables.

    python benchmarks/search.py [TABLE ...] [--device D] [--real] [--peer PATH]

Without --real it needs no model and no network. `docs/results.md` has the figures.

Each case runs in its own process, and times are medians with their range. "Added" memory is the
peak less what was held before the first step. A "share" is the method's dense operations a second,
over the rate of one large `torch.mm`. The table `speech` needs 21 GiB.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "engine"))
from earwire.home import ask_for_large_pages

ask_for_large_pages()  # for the baselines too

import cases  # noqa: E402
from cases import GPT2, LARGE, SECOND, SPEECH, Work  # noqa: E402
from inference import inference_times  # noqa: E402
from measuring import Measured, apart, gib, matmul_rate, measure  # noqa: E402
from peer import peer_steps  # noqa: E402

from earwire.model.devices import choose_device  # noqa: E402
from earwire.model.topology import WINDOWS  # noqa: E402

OURS = {"weight": cases.weight_steps, "edge": cases.edge_steps}
Rivals = Iterator[tuple[str, Measured]]
LESSER_MACHINES = {
    "no bfloat16": ("bfloat16",),
    "no compiler": ("kernels",),
    "no compiler and no AVX-512 products": ("kernels", "onednn"),
}


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def table(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    row(*columns)
    row(*["---"] * len(columns))


class Benchmark:
    def __init__(self, device: str, real: bool, peer: str | None) -> None:
        self.device = device
        self.real = real
        self.checkout = peer
        self.rate = apart(matmul_rate, device)
        self.work = partial(Work, device=device, real=real)
        print(f"{device}, {'real' if real else 'random'} weights: {self.rate / 1e9:,.0f} GFLOP/s")

    def _steps(self, title: str, work: Work, rivals: Callable[[str], Rivals]) -> None:
        """`rivals` measures them for one phase, in turn, so that each row is printed at once."""
        columns = ("time", "share of the matmul rate", "memory above the weights", "whole peak")
        table(title, "step", "code", *columns, "time over ours", "memory over ours")
        for phase, steps in OURS.items():
            ours = measure(partial(steps, work), self.device, 5)
            for name, found in chain([("earwire", ours)], rivals(phase)):
                share = work.operations(phase) / found.median / self.rate
                memory = (gib(found.added), gib(found.peak))
                ratios = (found.median / ours.median, found.added / ours.added)
                row(phase, name, found.time, f"{share:.0%}", *memory, *(f"{r:.2f}" for r in ratios))

    def peer(self) -> None:
        work = self.work(GPT2, 16, 16)

        def rivals(phase: str) -> Rivals:
            if self.checkout:
                case = partial(peer_steps, self.checkout, work, phase)
                yield "the authors'", measure(case, self.device)
            for name, lacks in LESSER_MACHINES.items() if self.device == "cpu" else ():
                case = partial(cases.without, lacks, partial(OURS[phase], work))
                yield f"earwire, {name}", measure(case, self.device, 2)

        self._steps("GPT-2 small, 16 prompts of 16 tokens", work, rivals)

    def speech(self) -> None:
        work = self.work(SPEECH, 1, SECOND)

        def rivals(phase: str) -> Rivals:
            yield "literal", measure(partial(cases.literal_steps, work, phase), self.device, 3, 0)

        self._steps("wav2vec 2.0 base, one clip of one second", work, rivals)

    def products(self) -> None:
        table("A weight step on one-second clips", "step", "time", "its dense products", "ratio")
        work = self.work(SPEECH, 16, SECOND)
        ours, bare = (
            measure(partial(f, work), self.device) for f in (OURS["weight"], cases.products)
        )
        row("`paper`, 16 clips", ours.time, bare.time, f"{ours.median / bare.median:.2f}")
        work = replace(work, clips=64, preset="standard")
        schedule = work.schedule("weights")
        flipped = schedule.complement.clips // schedule.complement.every
        # `products` takes each frame twice, as the paper's complement does.
        dense = replace(
            work, clips=schedule.clips + flipped, frames=(schedule.frames or SECOND) // 2
        )
        ours = measure(partial(OURS["weight"], work), self.device, 8, 5)
        bare = measure(partial(cases.products, dense), self.device)
        name = f"`standard`, {schedule.clips} clips of {schedule.frames} frames"
        row(name, ours.time, bare.time, f"{ours.median / bare.median:.2f}")

    def scaling(self) -> None:
        base = self.work(SPEECH, 1, SECOND, real=False)
        sizes = {
            "12 blocks, 12 heads, 49 frames": base,
            "490 frames": replace(base, frames=10 * SECOND),
            "6 blocks": replace(base, shape=replace(SPEECH, blocks=6)),
            "24 blocks": replace(base, shape=replace(SPEECH, blocks=24)),
            "6 heads": replace(base, shape=replace(SPEECH, heads=6)),
            "24 heads": replace(base, shape=replace(SPEECH, heads=24)),
        }
        windows = (None, *WINDOWS)
        table("An edge step on one clip, by window", "size", *(w or "none" for w in windows))
        for name, work in sizes.items():
            steps = (partial(OURS["edge"], replace(work, window=window)) for window in windows)
            found = (measure(case, self.device) for case in steps)
            row(name, *(f"{each.time}, {each.added / 2**20:,.0f} MiB" for each in found))

    def large(self) -> None:
        table("24 blocks of 16 heads, 16 clips of one second", "step", "time", "whole peak")
        for phase, steps in OURS.items():
            found = measure(partial(steps, self.work(LARGE, 16, SECOND)), self.device, 2, 0)
            row(phase, found.time, gib(found.peak))

    def inference(self) -> None:
        times, (whole, size), about = apart(inference_times, self.device, self.real)
        table(f"One clip of one second: {about}", "", "dense", "compact", "ratio")
        for name, (dense, compact) in times.items():
            row(name, dense.time, compact.time, f"{dense.median / compact.median:.1f}")
        row("size", f"{whole / 1e6:.0f} MB", f"{size / 1e6:.1f} MB", f"{whole / size:.1f}")

    def standard(self) -> None:
        table("`standard` on 1,320 synthetic clips, with its card", "setup", "time", "steps")
        for setup in ("discogp", "faithful"):
            found = apart(cases.whole_search, self.device, self.real, setup)
            steps = ", ".join(f"{name} {count}" for name, count in found["steps"].items())
            row(setup, f"{found['seconds']:.0f} s", steps)


def main(tables: Iterable[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(tables))
    parser.add_argument("--device")
    parser.add_argument("--real", action="store_true", help="the default checkpoints' weights")
    parser.add_argument("--peer", metavar="PATH", help="a checkout of the authors' disco_gp")
    options = parser.parse_args()
    unknown = set(options.tables) - set(tables)
    if unknown:
        parser.error(f"there is no table {min(unknown)}")
    with tempfile.TemporaryDirectory() as home:
        os.environ["EARWIRE_HOME"] = home
        benchmark = Benchmark(str(choose_device(options.device)), options.real, options.peer)
        for name in options.tables or tables:
            getattr(benchmark, name)()


if __name__ == "__main__":
    main(("peer", "products", "large", "inference", "standard", "scaling", "speech"))
