"""`earwire trace` on a pair: the whole command, and its work once the model is loaded.

python benchmarks/tracing.py [RUN] [--seconds 3] [--pair CLIP CLIP] [--check]

--check also cuts every edge, which takes minutes, and says how far the estimates were from that.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from commands import command_seconds, print_times, repeated_word

import earwire
from earwire.circuit import Trace


def print_errors(usual: Trace, all_cut: Trace) -> None:
    ours = {(edge["source"], edge["target"]): edge for edge in usual.edges}
    in_order = [ours[edge["source"], edge["target"]] for edge in all_cut.edges]
    was_cut = np.array([edge["measured"] for edge in in_order])
    effects = np.array([edge["effect"] for edge in all_cut.edges])
    errors = np.abs(effects - [edge["effect"] for edge in in_order])[~was_cut]
    print(f"of the 10 and the 20 largest, {was_cut[:10].sum()} and {was_cut[:20].sum()} were cut")
    if len(errors):
        print(
            f"estimates erred by {np.median(errors):.3f} in the median, {errors.max():.2f} at most"
        )
    print(f"the largest effect is {effects[0]:.2f}, and the 20th {effects[:20][-1]:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", nargs="?", default="no-go")
    parser.add_argument("--seconds", type=float, default=3)
    parser.add_argument("--pair", nargs=2, type=Path, help="by default, two shipped clips")
    parser.add_argument("--check", action="store_true")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        words = (repeated_word(word, given.seconds, Path(scratch)) for word in ("no", "go"))
        clip, other = given.pair or words
        times = {
            "the whole command": command_seconds(
                "trace", given.run, clip, "--counterfactual", other
            )
        }
        circuit = earwire.load(given.run, device="cpu")
        began = time.perf_counter()
        traced = circuit.trace(clip, counterfactual=other)
        times["its work after loading"] = time.perf_counter() - began
        count = len(traced.edges)
        print(f"{sum(edge['measured'] for edge in traced.edges)} of {count} edges were cut")
        if given.check:
            began = time.perf_counter()
            all_cut = circuit.trace(clip, counterfactual=other, top=count)
            times["cutting every edge"] = time.perf_counter() - began
            print_errors(traced, all_cut)
        print_times(circuit.model.name, clip, times)
