"""Synthesise pairs in which one recording is "see" after one context and "sea" after another.

    pip install piper-tts onnx huggingface_hub
    python assets/make_homophones.py KOKORO_VOICES FOLDER

The training sentences are spoken by Kokoro's 28 English voices, of which four are kept for
validation, and by two Piper voices. Three more Piper voices speak the test sentences, which are
others. Pace and length vary from pair to pair.

KOKORO_VOICES is the folder `voices` of the model, with files such as `af_bella.bin`.

If `assets/demo-pairs` is missing, it is made too: a few test sentences, all of one length.
"""

import argparse
import csv
import json
import random
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime
from audio_files import RATE, write
from voices import Voice, kokoro_voices, piper_voice

CONTEXTS = {
    "see": "I want to, you will, we could not, they came to, did you, let me, he went to, can you, "
    "she did not, now I, I hope to, we shall, as you can, he could, they never, come and, "
    "I long to, you must, do you not, we wish to, it is hard to, I cannot, she would, nobody can, "
    "wait and, you ought to, he turned to, I am glad to, they may, let us, all could, try to, "
    "I begin to, go and, we often, he failed to, I should like to, you shall, they could not, "
    "she ran to, would you, we can all, let him, I did not, it is easy to, they will, "
    "he seemed to, could she",
    "sea": "out on the, the deep blue, down by the, over the, the open, a calm, across the, "
    "under the, a stormy, into the, the salt, ships on the, near the, a rough, the red, "
    "beyond the, waves of the, the north, sail the, a frozen, fish in the, the wide, "
    "toward the, by land and, the dead, a shallow, sank in the, the cold grey, above the, "
    "an angry, wind from the, the black, swim in the, a boundless, shore of the, the inland, "
    "beside the, the bright blue, a heavy, boats on the, the dark, upon the, the southern, "
    "fell into the, a smooth, beneath the, the raging, far from the",
}
TRAINING_SENTENCES = 36
TRAINING_VOICES = ("kristin", "norman")
VALIDATION_VOICES = ("af_kore", "am_liam", "bf_emma", "bm_fable")
TEST_VOICES = ("john", "cori", "ljspeech")
# wav2vec 2.0 writes the S up to 0.1 s before the splice.
SCORED_BEFORE = 0.12
COLUMNS = "path counterfactual correct wrong start counterfactual_start speaker split"
CREDIT = "Synthesised from earwire's own sentences with voices of Kokoro and Piper"


@dataclass(frozen=True)
class Lengths:
    """In seconds, before and after the splice."""

    context: float
    word: float


def write_pair(
    folder: Path,
    voice: Voice,
    contexts: dict[str, str],
    number: int,
    chance: random.Random,
    lengths: Lengths | None = None,
) -> list[list[object]]:
    """Gives its two rows, without their split."""
    pace = chance.uniform(0.8, 1.2)
    said = {word: voice.split_in_s(f"{words} {word}.", pace) for word, words in contexts.items()}
    if lengths is None:
        longest = max(len(context) for context, _ in said.values()) / RATE
        context_frames = round(50 * (longest + chance.uniform(0.02, 0.3)))
        lengths = Lengths(context=context_frames / 50, word=chance.uniform(0.36, 0.48))
    before = round(lengths.context * RATE)
    after = round(lengths.word * RATE)
    _, recording = said[chance.choice(list(said))]
    recording = np.pad(recording, (0, after))[:after]

    files = {}
    for word, (context, _) in said.items():
        files[word] = f"{word}/{voice.name}_{number}_{contexts[word].replace(' ', '-')}.flac"
        padded = np.pad(context, (before, 0))[-before:]
        write(folder / files[word], np.concatenate([padded, recording]))
    start = round(lengths.context - SCORED_BEFORE, 2)
    return [
        [files[word], files[other], word, other, start, start, voice.name]
        for word, other in (("see", "sea"), ("sea", "see"))
    ]


def contexts_for(split: str, count: int, chance: random.Random) -> list[dict[str, str]]:
    """None recurs until all of the split's have been used."""
    own = slice(TRAINING_SENTENCES, None) if split == "test" else slice(TRAINING_SENTENCES)
    drawn = []
    for text in CONTEXTS.values():
        every = text.split(", ")[own]
        drawn.append(
            [one for _ in range(count) for one in chance.sample(every, len(every))][:count]
        )
    return [dict(zip(CONTEXTS, both, strict=True)) for both in zip(*drawn, strict=True)]


def write_table(folder: Path, rows: list[list[object]]) -> None:
    with (folder / "pairs.csv").open("w", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerows([COLUMNS.split()[: len(rows[0])], *rows])
    (folder / "about.json").write_text(json.dumps({"synthetic": True, "credit": CREDIT}) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kokoro_voices", type=Path)
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    chance = random.Random(0)
    onnxruntime.set_seed(0)
    test_voices = [piper_voice(name) for name in TEST_VOICES]
    # With the pairs for each voice. Every pair is listed both ways round.
    groups = [
        ("train", kokoro_voices(options.kokoro_voices), 4),
        ("train", [piper_voice(name) for name in TRAINING_VOICES], 10),
        ("test", test_voices, 16),
    ]
    rows = []
    for split, voices, count in groups:
        sentences = iter(contexts_for(split, count * len(voices), chance))
        for voice in voices:
            own_split = "validation" if voice.name in VALIDATION_VOICES else split
            for number in range(count):
                both = write_pair(options.folder, voice, next(sentences), number, chance)
                rows += [[*row, own_split] for row in both]
    write_table(options.folder, rows)

    demo = Path(__file__).parent / "demo-pairs"
    if not demo.exists():
        rows = []
        for contexts in contexts_for("test", 4, chance):
            rows += write_pair(demo, test_voices[-1], contexts, 0, chance, Lengths(0.96, 0.44))
        write_table(demo, rows)


if __name__ == "__main__":
    main()
