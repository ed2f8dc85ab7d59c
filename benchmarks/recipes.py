"""Compare weight-phase recipes on validation clips. The test split is never read.

    python benchmarks/recipes.py DATA '{}' '{"rate": 0.2}' '{"whiten": [0, 0]}'

Each JSON object changes fields of the preset's `Schedule`.
"""

import argparse
import json
import statistics
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from earwire.data import load_dataset
from earwire.discovery.pipeline import Discovery
from earwire.discovery.recipe import blocks_for, recipe_for
from earwire.discovery.search import search
from earwire.discovery.settings import Settings
from earwire.discovery.weights import WeightPhase
from earwire.models.devices import choose_device
from earwire.models.loading import load_encoder
from earwire.progress import silent

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("changes", nargs="+", type=json.loads)
    parser.add_argument("--preset", default="quick")
    parser.add_argument("--model", default=Settings().model)
    options = parser.parse_args()
    settings = Settings(model=options.model, preset=options.preset, setup="frozen")
    encoder = load_encoder(settings.model, choose_device(), blocks=blocks_for(settings))
    with tempfile.TemporaryDirectory() as scratch:
        problem = (
            Discovery(load_dataset(options.data), encoder, settings, Path(scratch)).run().problem
        )
        typical = statistics.median_low(problem.features.lengths[i] for i in problem.train)
        preset = recipe_for(settings, len(problem.train), typical).weights
        for number, changes in enumerate(options.changes):
            phase, began = (
                WeightPhase(problem, replace(preset, **changes), encoder.blocks),
                time.monotonic(),
            )
            curve = search(phase, Path(scratch, str(number)), silent).history.curve
            scores = " ".join(
                f"{point['validation']:.2f}" for point in curve if "validation" in point
            )
            print(
                f"{json.dumps(changes)}: {time.monotonic() - began:.0f} s, density "
                f"{curve[-1]['density']:.1%}, validation {scores}"
            )
