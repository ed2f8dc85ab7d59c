"""What the benchmarks of single commands share: a clip, the command's time, and a plain pass's."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import torch
from identify import RATE, plain_passes

from earwire.datasets.store import shipped_datasets
from earwire.model import native
from earwire.speech.audio import read_audio, wav_bytes


def repeated_word(word: str, seconds: float, folder: Path) -> Path:
    """Write a shipped synthetic clip, repeated to this length."""
    samples = read_audio(shipped_datasets()["demo-words"] / word / f"{word}_f2.flac")
    path = folder / f"{word}.wav"
    path.write_bytes(wav_bytes(np.resize(samples, round(seconds * RATE)), RATE))
    return path


def command_seconds(*arguments: object) -> float:
    """Of `earwire` in a new process, as a user runs it once the C kernels are compiled."""
    native.library()
    command = [sys.executable, "-m", "earwire", *map(str, arguments), "--device", "cpu"]
    began = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - began


def print_times(model: str, clip: Path, times: dict[str, float]) -> None:
    """Each of the `times`, also as a number of Hugging Face's forward passes over the `clip`."""
    plain = plain_passes(model)
    samples = read_audio(clip)
    one_pass = float(np.median([plain([samples]) for _ in range(3)]))
    print(f"{len(samples) / RATE:g} s of audio, {torch.get_num_threads()} threads")
    print(f"a plain pass: {one_pass:.2f} s")
    for name, seconds in times.items():
        print(f"{name}: {seconds:.1f} s, or {seconds / one_pass:.1f} plain passes")
