import csv
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from earwire.datasets.dataset import Clip, read_clip
from earwire.datasets.measured import measure
from earwire.errors import EarwireError
from earwire.speech import audio
from earwire.speech.audio import is_silent, read_audio
from earwire.speech.resampling import resample
from support.builders import encode, noise, put, tone, wav

FORMATS = [
    ("wav", "pcm_u8", 8_000),
    ("wav", "pcm_s24le", 48_000),
    ("wav", "pcm_f64le", 16_000),
    ("wav", "pcm_s16le", 44_101),
    ("flac", "flac", 22_050),
    ("mp3", "libmp3lame", 44_100),
    ("ogg", "libopus", 48_000),
    ("webm", "libopus", 48_000),
    ("mp4", "aac", 44_100),
    ("adts", "aac", 44_100),
    ("aiff", "pcm_s16be", 16_000),
]


def sphere(samples):
    fields = f"channel_count -i 1\nsample_count -i {len(samples)}\nsample_rate -i 16000\n"
    head = f"NIST_1A\n   1024\n{fields}sample_n_bytes -i 2\nsample_byte_format -s2 01\nend_head\n"
    return head.ljust(1024).encode() + wav(samples)[44:]


@pytest.mark.parametrize(("container", "codec", "rate"), FORMATS)
def test_every_format_keeps_pitch_level_and_length(container, codec, rate):
    samples = read_audio(encode(tone(rate=rate), rate, container, codec))
    assert samples.dtype == np.float32
    assert len(samples) == pytest.approx(16_000, rel=0.06)
    spectrum = np.abs(np.fft.rfft(samples))
    assert spectrum.argmax() * 16_000 / len(samples) == pytest.approx(440, abs=2)
    assert samples.std() == pytest.approx(tone().std(), rel=0.1)


def test_sphere_is_read_exactly():
    assert np.array_equal(read_audio(sphere(tone())), read_audio(wav(tone())))


@pytest.mark.parametrize("channels", [2, 6, 12])
def test_channels_are_averaged(channels):
    samples = np.zeros((16_000, channels))
    samples[:, -1] = tone()
    assert read_audio(wav(samples)) == pytest.approx(tone() / channels, abs=1e-4)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"<html>Not found</html>", "not audio"),
        (wav(np.zeros(0)), "no samples"),
        (wav(tone()[:399]), "too short"),
        (wav(tone())[:9_000], "cut off"),
        (sphere(tone())[:9_000], "cut off"),
        (encode(np.full(800, np.nan), 16_000, "wav", "pcm_f32le"), "NaN"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_audio_is_named_with_its_cause(data, cause):
    with pytest.raises(EarwireError, match=rf"^take\.wav: .*{cause}"):
        read_audio(data, name="take.wav")


@pytest.mark.parametrize(
    ("container", "codec"),
    [("mp3", "libmp3lame"), ("flac", "flac"), ("webm", "libopus"), ("aiff", "pcm_s16be")],
)
def test_half_a_file_is_not_read_in_silence(container, codec):
    data = encode(noise("x", 3), 16_000, container, codec)
    with pytest.raises(EarwireError, match=r"cut off|damaged"):
        read_audio(data[: len(data) // 2])


def test_harmless_flaws_of_writers_are_no_damage():
    mp3, pcm = encode(tone(), 16_000, "mp3", "libmp3lame"), wav(tone())
    assert np.array_equal(read_audio(mp3 + bytes(128))[:16_000], read_audio(mp3))
    overstated = pcm[:40] + len(pcm).to_bytes(4, "little") + pcm[44:]
    assert np.array_equal(read_audio(overstated), read_audio(pcm))


def test_one_frame_is_long_enough():
    assert len(read_audio(wav(tone()[:400]))) == 400


def test_a_playlist_opens_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    put(tmp_path / "real.wav", wav(tone()))
    playlist = put(tmp_path / "list.wav", "ffconcat version 1.0\nfile real.wav\n")
    with pytest.raises(EarwireError, match="not audio"):
        read_audio(playlist)


def test_the_length_limit_is_on_the_stretch(tmp_path, monkeypatch):
    monkeypatch.setenv("EARWIRE_MAX_CLIP_SECONDS", "0.5")
    path = put(tmp_path / "long.wav", wav(tone(2)))
    assert len(read_audio(path, start=1, end=1.5)) == 8_000
    for stretch in ({}, {"start": 1}, {"start": 0, "end": 0.6}):
        with pytest.raises(EarwireError, match="EARWIRE_MAX_CLIP_SECONDS"):
            read_audio(path, **stretch)
    with pytest.raises(EarwireError, match=r"ends at 2\.00 s"):
        read_audio(path, start=1.9, end=2.2)


def test_a_recording_is_decoded_once_until_it_changes(tmp_path, monkeypatch):
    path = put(tmp_path / "long.wav", wav(noise("a", 2)))
    whole = read_audio(path)
    calls, decode = [], audio.decode
    monkeypatch.setattr(audio, "decode", lambda *args: calls.append(args) or decode(*args))
    for i in [*range(10), 0]:
        stretch = read_clip(Clip(path, "a", start=i / 10, end=(i + 1) / 10))
        assert np.array_equal(stretch, whole[i * 1600 : (i + 1) * 1600])
        stretch[:] = 0
    assert len(calls) == 1
    put(path, wav(np.zeros(16_000)))
    assert is_silent(read_clip(Clip(path, "a", start=0, end=0.1)))


def test_shortcut_cues_match_worked_values(tmp_path):
    samples = np.concatenate([np.zeros(3_200), tone(0.5), np.zeros(4_800)]).astype("f4")
    clip = measure(Clip(tmp_path, "a"), samples, 16_000)
    cues = (clip.seconds, clip.leading_silence, clip.trailing_silence, clip.silence)
    assert cues == pytest.approx((1, 0.2, 0.3, 0.5))
    assert clip.loudness == pytest.approx(20 * np.log10(0.25), abs=0.01)


INTACT = [wav(tone(0.1)), sphere(tone(0.1)), encode(tone(0.1), 16_000, "flac", "flac")]


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(INTACT), st.integers(0, 120), st.binary(min_size=1, max_size=4))
@pytest.mark.slow
def test_a_damaged_header_gives_samples_or_a_message(intact, at, damage):
    data = intact[:at] + damage + intact[at + len(damage) :]
    try:
        samples, _ = audio.read_native(data, "take")
    except EarwireError as error:
        assert str(error).startswith("take: ")
    else:
        assert samples.ndim == 1 and np.isfinite(samples).all()


@pytest.mark.slow
def test_real_variants_give_their_expected_outcomes(samples):
    root = samples / "audio_variants"
    reference = read_audio(root / "reference.wav")
    with (root / "expected.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    for row in rows:
        path = root / row["file"]
        if row["outcome"] == "refused":
            with pytest.raises(EarwireError, match=path.name):
                read_audio(path)
        elif row["outcome"] == "warned":
            assert is_silent(read_audio(path))
        else:
            read = read_audio(path)
            assert len(read) == pytest.approx(len(reference), rel=0.01), path
            spectra = [np.abs(np.fft.rfft(x, 16_384)) for x in (read, reference)]  # codecs delay
            assert np.corrcoef(spectra)[0, 1] > 0.9, path


def test_imports_are_light_and_loading_needs_no_torch():
    script = (
        "import sys, earwire.speech.audio, earwire.datasets.loading as data\n"
        "assert not {'av', 'pooch', 'pandas'} & set(sys.modules)\n"
        "data.load_dataset('demo')\n"
        "print('torch' in sys.modules)"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout == "False\n", result.stderr


def level_after_resampling(pitch, rate):
    """In decibels, of a tone whose own level is 0."""
    samples = audio.from_array(np.sin(2 * np.pi * pitch * np.arange(rate) / rate), rate, 16_000)
    return 10 * np.log10(2 * np.square(samples[2000:-2000]).mean())


@pytest.mark.parametrize("rate", [22_050, 44_100, 44_101, 48_000, 96_000])
def test_resampling_keeps_the_speech_band_and_folds_nothing_into_it(rate):
    assert all(abs(level_after_resampling(pitch, rate)) < 0.1 for pitch in (100, 3000, 7000))
    assert all(level_after_resampling(pitch, rate) < -80 for pitch in (8010, 8300, 9000, 11_000))


@pytest.mark.parametrize(("old", "new"), [(48_000, 16_000), (44_100, 16_000), (8000, 22_050)])
def test_resampling_is_its_formula_summed_sample_by_sample(old, new):
    samples = np.random.default_rng(0).uniform(-1, 1, 501).astype(np.float32)
    band = 0.95 * min(1, new / old)
    expected = []
    for time in np.arange(0, len(samples), old / new):
        distance = band * (np.arange(len(samples)) - time)
        near = np.abs(distance) < 64
        window = np.i0(9.5 * np.sqrt(1 - (distance[near] / 64) ** 2)) / np.i0(9.5)
        expected.append(band * (samples[near] * np.sinc(distance[near]) * window).sum())
    np.testing.assert_allclose(resample(samples, old, new), expected, atol=2e-6)


def test_a_broken_torchaudio_does_no_harm(monkeypatch):
    monkeypatch.setitem(sys.modules, "torchaudio", None)
    clip = audio.wav_bytes(np.sin(np.arange(4800) / 10), 48_000)
    assert len(audio.read_audio(clip)) == 1600


def test_upsampling_adds_no_image():
    samples = audio.from_array(np.sin(2 * np.pi * 3000 * np.arange(16_000) / 8000), 8000, 16_000)
    spectrum = np.abs(np.fft.rfft(samples[8000:24_000]))
    assert spectrum[5000] < 1e-4 * spectrum[3000]


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: x.tolist(),
        lambda x: x.astype(np.float32),
        lambda x: x.astype(np.int32),
        lambda x: x.astype(np.int64),
        lambda x: x.astype(np.int32) << 8,
        lambda x: x.astype(np.int32) << 16,
        lambda x: x + 0.25,
        lambda x: x / 32768,
        lambda x: np.stack([x, x]).astype(float),
        lambda x: np.stack([x, x], 1).tolist(),
        lambda x: (x // 256 + 128).tolist(),
    ],
)
def test_an_array_on_any_usual_scale_is_the_same_sound(convert):
    whole = (9000 * np.sin(np.arange(4000) / 7)).astype(np.int16)
    assert np.allclose(audio.from_array(convert(whole), 16_000, 16_000), whole / 32768, atol=0.008)
