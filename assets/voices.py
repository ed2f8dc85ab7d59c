"""The synthesisers that speak earwire's clips. They need no earwire, and are installed apart."""

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from audio_files import RATE
from huggingface_hub import hf_hub_download
from piper import PiperVoice, SynthesisConfig
from piper.phonemize_espeak import EspeakPhonemizer

PIPER = {
    "john": "en_US/john/medium",
    "cori": "en_GB/cori/high",
    "ljspeech": "en_US/ljspeech/medium",
    "kristin": "en_US/kristin/medium",
    "norman": "en_US/norman/medium",
}
KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"
_KOKORO_RATE = 24_000
# Kokoro counts durations in steps of so many samples. Its sounds run ahead of their symbols, so
# that the count up to an /s/ reaches the end of the hiss. The cut is made a little earlier.
_STEP = 600
_STEPS_INTO_THE_HISS = 2
# Samples below this size are silence.
_SILENT = 0.003


def voice_at(place: str) -> PiperVoice:
    file = f"en/{place}/{place.replace('/', '-')}.onnx"
    model, config = (hf_hub_download("rhasspy/piper-voices", file + end) for end in ("", ".json"))
    return PiperVoice.load(model, config, include_alignments=True)


def resampled(samples: np.ndarray, rate: int) -> np.ndarray:
    count = round(len(samples) * RATE / rate)
    return np.fft.irfft(np.fft.rfft(samples), count) * count / len(samples)


def _last_s(symbols: list[str]) -> int:
    return max(place for place, symbol in enumerate(symbols) if symbol == "s")


@dataclass(frozen=True)
class Voice(ABC):
    name: str

    @abstractmethod
    def _say(self, text: str, pace: float) -> tuple[np.ndarray, int]:
        """The samples, and the place of one that lies late in the hiss of the last /s/."""

    def split_in_s(self, text: str, pace: float) -> tuple[np.ndarray, np.ndarray]:
        """The sound before and after that place, without leading silence. A `pace` of 2 is slow."""
        samples, cut = self._say(text, pace)
        onset = np.argmax(np.abs(samples) > _SILENT)
        return samples[onset:cut], samples[cut:]


@dataclass(frozen=True)
class _Piper(Voice):
    voice: PiperVoice

    def _say(self, text: str, pace: float) -> tuple[np.ndarray, int]:
        config = SynthesisConfig(length_scale=pace)
        (said,) = self.voice.synthesize(text, config, include_alignments=True)
        phones = said.phoneme_alignments
        last = _last_s([phone.phoneme for phone in phones])
        cut = sum(int(phone.num_samples) for phone in phones[:last]) * RATE // said.sample_rate
        return 0.5 * resampled(said.audio_float_array, said.sample_rate), cut


@dataclass(frozen=True)
class _Kokoro(Voice):
    session: onnxruntime.InferenceSession
    tokens: dict[str, int]
    # One for each length of sentence.
    styles: np.ndarray

    def _say(self, text: str, pace: float) -> tuple[np.ndarray, int]:
        accent = "en-us" if self.name.startswith("a") else "en"
        (symbols,) = EspeakPhonemizer().phonemize(accent, text)
        given = {
            "input_ids": np.array([[0, *(self.tokens[symbol] for symbol in symbols), 0]]),
            "style": self.styles[len(symbols)],
            "speed": np.array([1 / pace], np.float32),
        }
        (samples,), (durations,) = self.session.run(None, given)
        steps = int(durations[: 1 + _last_s(symbols)].sum()) - _STEPS_INTO_THE_HISS
        return resampled(samples, _KOKORO_RATE), steps * _STEP * RATE // _KOKORO_RATE


def piper_voice(name: str) -> Voice:
    return _Piper(name, voice_at(PIPER[name]))


def kokoro_voices(folder: Path) -> list[Voice]:
    """The American and British ones in this `folder`."""
    model = onnx.load(hf_hub_download(KOKORO, "onnx/model.onnx"))
    model.graph.output.append(onnx.helper.make_empty_tensor_value_info("/encoder/Clip_output_0"))
    session = onnxruntime.InferenceSession(model.SerializeToString())
    tokenizer = json.loads(Path(hf_hub_download(KOKORO, "tokenizer.json")).read_bytes())
    tokens = tokenizer["model"]["vocab"]
    return [
        _Kokoro(file.stem, session, tokens, np.fromfile(file, np.float32).reshape(-1, 1, 256))
        for file in sorted(folder.glob("[ab][fm]_*.bin"))
    ]
