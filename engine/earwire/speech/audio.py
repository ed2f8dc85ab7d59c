"""Reading a clip: its stretch, its limits and its sample rate."""

import io
import math
import tempfile
import threading
import wave
import weakref
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from earwire import limits
from earwire.errors import EarwireError
from earwire.speech.decoding import TooLong, decode, header_seconds, unit_scale
from earwire.speech.resampling import resample

MIN_SECONDS = 400 / 16_000  # one frame of a wav2vec 2.0 front end
SILENT_PEAK = 1e-4  # three steps of 16-bit audio
_MOST_CHANNELS = 8
# Floats run past 1 after a filter, or when they are scaled to unit variance; but never past this.
_LOUDEST_FLOAT = 64
OVERHANG_SECONDS = 0.05  # annotations round their last boundary, often upwards


def read_audio(
    source: Path | bytes,
    rate: int = 16_000,
    *,
    name: str | None = None,
    start: float | None = None,
    end: float | None = None,
) -> np.ndarray:
    """Mono float32 samples at `rate`, of a file or its bytes, from `start` to `end` seconds.

    Errors call the file `name`.
    """
    name = name or ("the audio" if isinstance(source, bytes) else str(source))
    samples, native_rate = read_native(source, name, start, end)
    if np.abs(samples).max() > _LOUDEST_FLOAT:  # a float WAV that was written from whole numbers
        samples = _from_whole_numbers(samples)
    return resample(samples, native_rate, rate)


def _from_whole_numbers(samples: np.ndarray) -> np.ndarray:
    """Between -1 and 1, from the narrowest usual bit depth that holds these samples."""
    peak = float(np.abs(samples).max())
    if samples.min() >= 0 and peak < 2**8 and samples.mean() > 2**6:
        return (samples / 2**7 - 1).astype(np.float32)  # 8-bit audio rests at 128
    bits = next((bits for bits in (16, 24, 32) if peak <= 2 ** (bits - 1)), 64)
    return (samples / 2 ** (bits - 1)).astype(np.float32)


def _on_unit_scale(raw: np.ndarray) -> np.ndarray:
    """A narrow type says what the scale is. A list, a wide type or floats may hold any."""
    samples = raw.astype(np.float32)
    if raw.dtype.kind != "f" and raw.dtype.itemsize <= 2:
        return unit_scale(samples, raw.dtype)
    peak = np.abs(samples).max()
    are_whole = raw.dtype.kind != "f" or (peak > 1 and np.array_equal(raw, raw.round()))
    return _from_whole_numbers(samples) if are_whole or peak > _LOUDEST_FLOAT else samples


def from_array(array: Any, own_rate: Any, rate: int) -> np.ndarray:
    """Samples as a library gives them: floats or whole numbers, with channels on either axis."""
    if own_rate is None or not 1000 <= own_rate <= 768_000:
        raise EarwireError("An array needs its sample rate in Hz.", "Give it as in rate=44100.")
    raw = np.asarray(array)
    channels = min(raw.shape) if raw.ndim == 2 else raw.ndim
    if raw.dtype.kind not in "fiu" or raw.ndim > 2 or not 1 <= channels <= _MOST_CHANNELS:
        raise EarwireError(f"An array of shape {raw.shape} and type {raw.dtype} is not one clip.")
    time_axis = int(np.argmax(raw.shape))
    _checked(raw.swapaxes(0, time_axis), own_rate, "the array")
    samples = _on_unit_scale(raw)
    mono = samples.mean(1 - time_axis) if raw.ndim == 2 else samples
    return resample(mono, round(own_rate), rate)


def is_silent(samples: np.ndarray) -> bool:
    return bool(np.ptp(samples) < 2 * SILENT_PEAK) if len(samples) else True


def read_native(
    source: Path | bytes, name: str, start: float | None = None, end: float | None = None
) -> tuple[np.ndarray, int]:
    """Checked samples at the file's own rate, and that rate."""
    if start is None and end is None:
        out = io.BytesIO()
        try:
            rate = _decode(source, name, limits.limit("CLIP_SECONDS"), out)
        except TooLong:
            _require_short(math.inf, name)
        samples = np.frombuffer(out.getbuffer(), np.float32)
    else:
        _require_short((end or 0) - (start or 0), name)
        samples, rate = _stretch(source, name, start or 0, end)
    return _checked(samples, rate, name), rate


def _require_short(seconds: float, name: str) -> None:
    limit = limits.limit("CLIP_SECONDS")
    if seconds > limit:
        hint = "Set EARWIRE_MAX_CLIP_SECONDS to raise it."
        raise EarwireError(f"{name}: longer than the limit of {limit:g} s", hint)


def _checked(samples: np.ndarray, rate: float, name: str) -> np.ndarray:
    seconds = len(samples) / rate
    _require_short(seconds, name)
    if seconds < MIN_SECONDS:
        needed = f"a clip needs {MIN_SECONDS * 1000:g} ms"
        raise EarwireError(f"{name}: too short ({seconds * 1000:.1f} ms; {needed})")
    if not np.isfinite(samples).all():
        raise EarwireError(f"{name}: holds NaN or infinite samples")
    return samples


class _Recording:
    """Decoded into a scratch file, since an hour at 48 kHz would take 0.7 GB of memory."""

    def __init__(self, source: Path | bytes, name: str, limit: float) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)
        try:
            self.rate = _decode(source, name, limit, self._file)
        except TooLong:
            cause = f"{name}: the recording is over {limit:g} s long"
            raise limits.past("RECORDING_SECONDS", cause) from None
        self.seconds = self._file.tell() // 4 / self.rate

    def between(self, start: float, end: float) -> np.ndarray:
        first, last = (round(min(at, self.seconds) * self.rate) for at in (start, end))
        with self._lock:
            self._file.seek(4 * first)
            return np.frombuffer(bytearray(self._file.read(4 * (last - first))), np.float32)


def _opened(source: Path | bytes, name: str) -> _Recording:
    limit = limits.limit("RECORDING_SECONDS")
    if isinstance(source, bytes) or not source.is_file():
        return _Recording(source, name, limit)
    status = source.stat()
    recording = _recording(source, (status.st_mtime_ns, status.st_size), limit)
    if isinstance(recording, str):
        raise EarwireError(recording)
    return recording


def recording_seconds(path: Path, expected: float) -> float | None:
    """None if it cannot be read. It is decoded only if its header disagrees with `expected`."""
    stated = header_seconds(path)
    if stated is not None and abs(stated - expected) <= OVERHANG_SECONDS:
        return stated
    try:
        return _opened(path, path.name).seconds
    except EarwireError:
        return None


def _stretch(
    source: Path | bytes, name: str, start: float, end: float | None
) -> tuple[np.ndarray, int]:
    if not 0 <= start < (math.inf if end is None else end):
        raise EarwireError(f"{name}: a stretch must start at 0 s or later, and before its end")
    recording = _opened(source, name)
    last = max(start, end or 0)
    if last > recording.seconds + OVERHANG_SECONDS:
        raise EarwireError(f"{name}: the recording {ends_before(last, recording.seconds)}")
    end = end or recording.seconds
    _require_short(end - start, name)
    return recording.between(start, end), recording.rate


def ends_before(time: float, seconds: float) -> str:
    """The words for a recording of so many `seconds` that does not reach a `time`."""
    may_be_milliseconds = 10 * seconds < time <= 1000 * (seconds + OVERHANG_SECONDS)
    doubt = "; the times may be milliseconds" if may_be_milliseconds else ""
    return f"ends at {seconds:.2f} s{doubt}"


@lru_cache(maxsize=2)
def _recording(path: Path, version: tuple[int, int], limit: float) -> _Recording | str:
    """A failure comes back as its message, so that it is cached too."""
    try:
        return _Recording(path, f"{path.parent.name}/{path.name}", limit)
    except EarwireError as error:
        return str(error)


def _decode(source: Path | bytes, name: str, limit: float, out: BinaryIO) -> int:
    if isinstance(source, bytes):
        return decode(io.BytesIO(source), name, limit, out)
    try:
        if not source.is_file():
            raise EarwireError(f"{name}: {'not a file' if source.exists() else 'no such file'}")
        with source.open("rb") as file:
            return decode(file, name, limit, out)
    except OSError as error:
        raise EarwireError(f"{name}: {error.strerror}") from error


def wav_bytes(samples: np.ndarray, rate: int) -> bytes:
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes((samples.clip(-1, 1) * 32_767).astype("<i2").tobytes())
    return buffer.getvalue()
