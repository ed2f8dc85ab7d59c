"""Copy a finished run into the gallery, with example paths, no path of this machine and no audio.

    python assets/add_to_gallery.py RUN NAME [DATA]

The examples are test clips of different labels. DATA is where they lie, if they have moved.
"""

import shutil
import sys
from pathlib import Path

from earwire.data import Clip, load_dataset, read_clip
from earwire.runs.archive import portable_files
from earwire.runs.examples import Example, write_examples
from earwire.runs.folder import Run
from earwire.runs.listening import Prompt, Sound
from earwire.runs.loaded import Loaded
from earwire.runs.registry import find

EXAMPLES = 2


def traced(loaded: Loaded, clip: Clip) -> Example:
    if clip.prompt:
        heard = Prompt(loaded, clip.name)
    else:
        heard = Sound(loaded, clip.name, read_clip(clip, loaded.encoder.rate))
    contrast = (clip.label, clip.wrong) if clip.wrong else loaded.circuit.rivals(heard.answer)
    tracer = heard.tracer(loaded.circuit.contrast(*contrast))
    tracer.advance()
    return Example(
        clip.name, clip.label, [*contrast], tracer.margin, tracer.effects.round(5).tolist()
    )


if __name__ == "__main__":
    run, target = find(sys.argv[1]), Path(__file__).parent / "gallery" / sys.argv[2]
    files, loaded = portable_files(run), Loaded.of(run)
    test = [clip for clip in run.clips if clip.split == "test"]
    if sys.argv[3:]:
        here = {clip.digest: clip for clip in load_dataset(sys.argv[3], split=False).clips}
        test = [here[clip.digest] for clip in test if clip.digest in here]
    examples = [traced(loaded, c) for c in list({c.label: c for c in test}.values())[-EXAMPLES:]]
    shutil.rmtree(target, ignore_errors=True)
    for file, content in files.items():
        if file != "notes.json":
            (target / file).parent.mkdir(parents=True, exist_ok=True)
            (target / file).write_bytes(content)
    write_examples(Run(target), examples)
