"""Synthesise the recordings in `assets/continua`, and make its two continua from them.

    python assets/make_continua.py record SCRATCH     # with piper-tts, as for make_homophones.py
    python assets/make_continua.py morph SCRATCH      # with earwire and pyworld

Three Piper voices say "It is a ..." with no randomness. The times below were read off spectrograms
of that speech. The continua are stored in Opus, to keep them small.
"""

import csv
import json
import sys
from pathlib import Path

from audio_files import RATE, write

FOLDER = Path(__file__).parent / "continua"
STEPS = 7
# Where "lay" and "ray" begin, a little into their first sounds as in a cluster, and where the
# first sounds of "tay", "say" and "vay" end.
CUTS = {
    "john": {"lay": 0.39, "ray": 0.355, "tay": 0.40, "say": 0.435, "vay": 0.385},
    "cori": {"lay": 0.39, "ray": 0.365, "tay": 0.43, "say": 0.475, "vay": 0.385},
    "ljspeech": {"lay": 0.44, "ray": 0.405, "tay": 0.455, "say": 0.49, "vay": 0.435},
}
LIQUID = (0, 0.12)
# From the closure of the stop into its vowel, in "bay" and in "pay".
STOPS = {
    "john": [(0.34, 0.50), (0.34, 0.53)],
    "cori": [(0.30, 0.46), (0.30, 0.54)],
    "ljspeech": [(0.34, 0.55), (0.33, 0.56)],
}
WORD_SECONDS = 0.45
ABOUT = {
    "synthetic": True,
    "credit": "Synthesised with Piper's voices john, cori and ljspeech, and the WORLD vocoder",
}


def write_about(folder: Path) -> None:
    (folder / "about.json").write_text(json.dumps(ABOUT) + "\n")


def record(scratch: Path) -> None:
    from piper import SynthesisConfig
    from voices import PIPER, resampled, voice_at

    for name in CUTS:
        voice = voice_at(PIPER[name])
        recordings = FOLDER / "recordings" / name
        for word in (*CUTS[name], "bay", "pay"):
            config = SynthesisConfig(noise_scale=0, noise_w_scale=0)
            (said,) = voice.synthesize(f"It is a {word}.", config)
            samples = 0.5 * resampled(said.audio_float_array, said.sample_rate)
            cut = round(CUTS[name].get(word, 0) * RATE)
            if word in ("bay", "pay"):
                write(scratch / name / f"{word}.flac", samples)
            elif word in ("lay", "ray"):
                write(recordings / f"{word}.opus", samples[cut:][: round(WORD_SECONDS * RATE)])
            else:
                write(recordings / f"{word[0]}.opus", samples[:cut])
        write_about(recordings)


def morph(scratch: Path) -> None:
    import earwire
    from earwire.speech.audio import read_audio

    tables: dict[str, list[dict[str, object]]] = {"lr": [], "bp": []}
    for name in CUTS:
        said = FOLDER / "recordings" / name
        liquids = {"stretch": LIQUID, "contexts": [said / f"{sound}.opus" for sound in "tsv"]}
        stops = dict(zip(("stretch", "stretch_b"), STOPS[name], strict=True))
        for kind, ends, options in (
            ("lr", [said / "lay.opus", said / "ray.opus"], liquids),
            ("bp", [scratch / name / "bay.flac", scratch / name / "pay.flac"], stops),
        ):
            out = scratch / kind / name
            for row in earwire.continuum(*ends, out=out, steps=STEPS, speaker=name, **options).rows:
                path = f"{name}/{Path(row['path']).stem}.opus"
                write(FOLDER / kind / path, read_audio(out / row["path"], RATE))
                tables[kind].append(row | {"path": path})
    for kind, rows in tables.items():
        with (FOLDER / kind / "stimuli.csv").open("w", newline="") as file:
            table = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
            table.writeheader()
            table.writerows(rows)
        write_about(FOLDER / kind)


if __name__ == "__main__":
    {"record": record, "morph": morph}[sys.argv[1]](Path(sys.argv[2]))
