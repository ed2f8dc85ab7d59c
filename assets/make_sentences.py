"""Synthesise the sentences that an atlas's examples are played from, and align them.

    python assets/make_sentences.py speak    # needs: pip install piper-tts onnx huggingface_hub
    python assets/make_sentences.py align

Between them they hold each of English's 39 phones at least twice.
"""

import json
import sys
from pathlib import Path

import av
import numpy as np

FOLDER = Path(__file__).parent / "sentences"
RATE = 16_000
CREDIT = "Synthesised from earwire's own sentences with Piper's voices john, cori and ljspeech"
VOICES = {
    "john": "en_US/john/medium",
    "cori": "en_GB/cori/high",
    "ljspeech": "en_US/ljspeech/medium",
}
SENTENCES = {
    "john": [
        "The boy put a big pear on the table.",
        "She thought the zoo would shut at five.",
        "Joe measured the long wooden bridge.",
        "How much cheese did your mother buy?",
        "A good cook makes thick soup for lunch.",
        "Very few birds sing in the cold rain.",
        "We found nine silver coins in the grass.",
        "Please hang these red shirts by the fire.",
    ],
    "cori": [
        "My father usually walks to the village.",
        "Both children enjoy fishing from the boat.",
        "Look at the yellow moon above the church.",
        "Put the sugar and the jam on the shelf.",
        "The dog ran down a narrow path.",
        "His voice was soft and rather lazy.",
        "Three young girls caught the early train.",
        "You should never wake a sleeping bear.",
    ],
    "ljspeech": [
        "The bat came back at night.",
        "It was a pleasure to watch them dance.",
        "George took the book out of his bag.",
        "Nothing grows on that dry mountain.",
        "Who left the oil in the kitchen?",
        "They saw a huge ship far from shore.",
        "Give me some warm milk and honey.",
        "Every visitor brought food and toys.",
    ],
}


def clips(voice: str) -> dict[Path, str]:
    return {
        FOLDER / voice / f"{voice}-{number}.mp3": text
        for number, text in enumerate(SENTENCES[voice], 1)
    }


def write_mp3(path: Path, samples: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    frame = av.AudioFrame.from_ndarray(
        samples.astype(np.float32)[None], format="fltp", layout="mono"
    )
    frame.sample_rate = RATE
    with av.open(path, "w") as container:
        stream = container.add_stream("libmp3lame", rate=RATE, layout="mono")
        stream.bit_rate = 40_000
        container.mux([*stream.encode(frame), *stream.encode(None)])


def speak() -> None:
    import onnxruntime
    from voices import resampled, voice_at

    onnxruntime.set_seed(0)
    for name, place in VOICES.items():
        voice = voice_at(place)
        for path, text in clips(name).items():
            (said,) = voice.synthesize(text)
            samples = 0.5 * resampled(said.audio_float_array, said.sample_rate)
            write_mp3(path, np.pad(samples, RATE // 8))
    (FOLDER / "about.json").write_text(json.dumps({"synthetic": True, "credit": CREDIT}) + "\n")


def align_all() -> None:
    from earwire.speech.alignment import align
    from earwire.speech.audio import read_audio
    from earwire.speech.textgrid import textgrid_text

    for name in VOICES:
        for path, text in clips(name).items():
            samples = read_audio(path, RATE)
            alignment = align(samples, RATE, text)
            grid = textgrid_text([alignment.words, alignment.sure_phones], len(samples) / RATE)
            path.with_suffix(".TextGrid").write_text(grid, "utf-8")


if __name__ == "__main__":
    {"speak": speak, "align": align_all}[sys.argv[1]]()
