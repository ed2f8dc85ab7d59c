"""What faithful runs and their other seeds have stored: f, the KL, and f for each test voice.

    python benchmarks/faithful.py [RUN ...]

It runs no model. A voice's f is given where the test has at most five, and every pair is there both
ways round at one length: the empty graph's mean margin is then the full model's, reversed. For any
other pairs, use `earwire evaluate RUN PAIRS --by speaker`.
"""

import sys

import numpy as np

from earwire.runs.answers import Answers
from earwire.runs.comparing import seeds_of
from earwire.runs.folder.registry import find
from earwire.runs.folder.run import Run
from earwire.runs.folder.tensors import Stored

GALLERY = ("see-sea", "no-go", "no-go-whisper", "ioi-faithful")


def by_voice(run: Run) -> dict[str, float]:
    stored = Stored.load(run)
    answers = Answers(run.test_clips, stored.target, stored.outputs)
    speakers = np.array([str(clip.speaker) for clip in answers.clips])
    margin = run.result.margin
    is_mirrored = abs(margin["full"] + margin["empty"]) < 1e-3
    if not is_mirrored or len(set(speakers)) > 5:
        return {}
    ours = answers.margins("circuit")
    full = answers.margins("full")
    shares = {
        voice: ours[speakers == voice].sum() / full[speakers == voice].sum() for voice in speakers
    }
    return {str(voice): float(1 + share) / 2 for voice, share in sorted(shares.items())}


if __name__ == "__main__":
    print("| run | seed | edges | heads | f | KL | of that with no edge | f by voice |")
    print("|---|---|---|---|---|---|---|---|")
    for name in sys.argv[1:] or GALLERY:
        for run in seeds_of(find(name), {}):
            result = run.result
            kl = result.faithfulness.kl
            empty_kl = result.evidence["faithful"].details["empty_kl"]["value"]
            voices = ", ".join(f"{voice} {f:.2f}" for voice, f in by_voice(run).items())
            size = f"{result.edge_density:.1%} | {len(result.heads)}"
            figures = f"{result.faithfulness.value:.2f} | {kl:.2f} | {kl / empty_kl:.0%}"
            print(f"| {name} | {run.settings.seed} | {size} | {figures} | {voices} |")
