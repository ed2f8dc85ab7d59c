"""Which stored figures came from scoring that has since been found wrong. It loads no PyTorch."""

import math
from collections.abc import Sequence

from earwire.datasets.dataset import Clip
from earwire.errors import EarwireError
from earwire.runs.folder.reading import RunFiles, is_whisper
from earwire.runs.folder.result import Result
from earwire.speech.audio import read_native

# The `scoring` of a result that is up to date. Results of formats 1 to 5 state none.
SCORING = 2
_RATE = 16_000
# So many recordings are opened to learn their sample rate.
_OPENED = 24


def cause(run: RunFiles, result: Result) -> str | None:
    """The fault that touched a run's figures, if any did."""
    if result.scoring == SCORING or not run.medium.is_speech:
        return None
    if run.scores_by_spelling:
        return "its labels were not scored as the model writes them"
    has_own_classifier = any(note.kind == "own_classifier" for note in result.notes)
    if has_own_classifier and is_whisper(run.settings.model):
        return "Whisper's classifier was given clips without their padding"
    if run.settings.plan.paired and not has_own_classifier:
        return "its contrast was judged on the clips that its head was fitted to"
    if (run.path / "clips.json").exists() and were_resampled(run.clips):
        return "its clips were resampled with a filter that let aliases through"
    return None


def were_resampled(clips: Sequence[Clip]) -> bool:
    """A run does not record sample rates. But a clip at 16 kHz lasts a whole number of its samples,
    and a file that is still here can be asked."""
    lengths = (clip.seconds * _RATE for clip in clips)
    if any(abs(samples - round(samples)) > 1e-6 for samples in lengths):
        return True
    by_file = list({clip.path: clip for clip in clips}.values())
    for clip in by_file[:: math.ceil(len(by_file) / _OPENED)]:
        try:
            if read_native(clip.path, clip.name, clip.start, clip.end)[1] != _RATE:
                return True
        except EarwireError:
            continue
    return False
