"""Copy a finished run into the gallery, with example paths, no path of this machine.

    python assets/add_to_gallery.py RUN NAME [DATA]

The examples are test clips of different labels. DATA is where they lie, if they have moved.
Only synthetic audio is copied: the test and validation clips, unless earwire ships them already.
To save room, its other seeds and controls go without their list of clips and their replay.
"""

import json
import shutil
import sys
from itertools import chain
from pathlib import Path

from earwire.circuit import Circuit
from earwire.datasets.dataset import Clip
from earwire.datasets.loading import load_dataset
from earwire.datasets.store import shipped_datasets
from earwire.explain.response import Response
from earwire.present.report.command import OWN_PAIRS
from earwire.question.targets import rivals_in
from earwire.runs.folder.archive import portable_files
from earwire.runs.folder.examples import FILE, Example
from earwire.runs.folder.registry import find
from earwire.runs.folder.run import Run
from earwire.spreadsheet import to_csv
from earwire.storage import write_json

EXAMPLES = 2


def traced(circuit: Circuit, clip: Clip) -> Example:
    response = Response(circuit, circuit.model.utterance_of(clip))
    contrast = rivals_in(response.answer, response.answer)
    if clip.wrong:
        contrast = (clip.label, clip.wrong)
    tracer = response.tracer(circuit.question.contrast(*contrast))
    tracer.advance()
    effects = tracer.effects.round(5).tolist()
    return Example(clip.name, clip.label, list(contrast), tracer.margin, effects)


def without_replay(curves: bytes) -> bytes:
    phases = json.loads(curves)
    for point in chain.from_iterable(phases.values()):
        point.pop("open", None)
    return json.dumps(phases).encode()


def write_pairs(run: Run) -> None:
    """A table of the pairs that come with a gallery run, to search on. Those that were for
    validation are for training."""
    rows = [
        {
            "path": clip.path.relative_to(run.path).as_posix(),
            "counterfactual": other.path.relative_to(run.path).as_posix(),
            "correct": clip.label,
            "wrong": clip.wrong,
            "start": clip.scored and clip.scored[0],
            "end": clip.scored and clip.scored[1],
            "counterfactual_start": other.scored and other.scored[0],
            "counterfactual_end": other.scored and other.scored[1],
            "speaker": clip.speaker,
            "split": "test" if clip.split == "test" else "train",
        }
        for clip in run.clips
        if clip.split != "train" and (other := clip.counterfactual)
    ]
    (run.path / OWN_PAIRS).write_bytes(to_csv(rows))
    write_json(run.path / "about.json", {"synthetic": True, "credit": run.manifest.data.credit})


if __name__ == "__main__":
    run = find(sys.argv[1])
    target = Path(__file__).parent / "gallery" / sys.argv[2]
    files = portable_files(run)
    circuit = Circuit.of(run)
    test = [clip for clip in run.clips if clip.split == "test"]
    if sys.argv[3:]:
        here = {clip.digest: clip for clip in load_dataset(sys.argv[3], split=False).clips}
        test = [here[clip.digest] for clip in test if clip.digest in here]
    one_of_each = list({clip.label: clip for clip in test}.values())
    examples = [traced(circuit, clip) for clip in one_of_each[-EXAMPLES:]]
    shutil.rmtree(target, ignore_errors=True)
    for file, content in files.items():
        if Path(file).match("controls/*/curves.json"):
            content = without_replay(content)
        if file != "notes.json" and not Path(file).match("controls/*/clips.json"):
            (target / file).parent.mkdir(parents=True, exist_ok=True)
            (target / file).write_bytes(content)
    is_shipped = run.source in shipped_datasets().values()
    if run.manifest["data"]["synthetic"] and run.medium.is_speech and not is_shipped:
        for clip in (clip for clip in run.clips if clip.split != "train"):
            copy = target / clip.path.relative_to(run.source)
            copy.parent.mkdir(exist_ok=True)
            shutil.copy(clip.path, copy)
        if run.settings.plan.paired:
            write_pairs(Run(target))
    write_json(target / FILE, [vars(example) for example in examples])
