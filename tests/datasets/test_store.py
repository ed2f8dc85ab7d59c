import pytest

from earwire.datasets.dataset import DataOptions
from earwire.datasets.loading import load_dataset
from earwire.datasets.names import guess_label_and_speaker
from earwire.datasets.store import known_datasets
from earwire.datasets.uploads import Row, Upload
from earwire.errors import EarwireError
from support.builders import noise, wav


def save_upload(name, clips):
    upload = Upload()
    upload.receive({file: data for file, data, *_ in clips})
    upload.rows(DataOptions())
    upload.correct([Row(file, label, who or "") for file, _, label, who in clips])
    return upload.keep(name, DataOptions())


def test_an_upload_comes_back_as_given_and_stays_in_its_folder(data_home):
    rows = [("a/take.wav", "01", "p"), ("b/take.wav", "../up", None), ("c/c.wav", 'a,"b"', "q;r")]
    clips = [(file, wav(noise(label)), label, speaker) for file, label, speaker in rows]
    path = save_upload("../my set", clips)
    assert path == data_home / "datasets/my-set"
    assert all(file.is_relative_to(path) for file in data_home.rglob("*") if file.is_file())
    read = load_dataset(path, split=False).clips
    assert [(c.path.read_bytes(), c.label, c.speaker) for c in read] == [c[1:] for c in clips]


def test_an_upload_overwrites_nothing():
    paths = [save_upload(n, [("a.wav", bytes([i]), "a", None)]) for i, n in enumerate("xx")]
    save_upload("demo", [("a.wav", b"", "a", None)])
    assert [(path / "a.wav").read_bytes() for path in paths] == [b"\0", b"\1"]
    assert list(known_datasets()) == [
        "demo",
        "demo-words",
        "demo-pairs",
        "ioi",
        "ioi-abc",
        "demo-2",
        "x",
        "x-2",
    ]


def test_an_unlabelled_upload_is_refused():
    with pytest.raises(EarwireError, match=r"a\.wav"):
        save_upload("x", [("a.wav", b"", " ", None)])
    assert list(known_datasets()) == ["demo", "demo-words", "demo-pairs", "ioi", "ioi-abc"]


@pytest.mark.parametrize(
    ("name", "guess"),
    [
        ("yes/0c54_nohash_0.wav", ("yes", "0c54")),
        ("0c54_nohash_0.wav", ("", "0c54")),
        ("bed_0c54_nohash_0.wav.wav", ("bed", "0c54")),
        ("ba_anna_1.wav", ("ba", "anna")),
        ("set\\ba\\ba_anna_1.wav", ("ba", "anna")),
        ("ba/anna-2.flac", ("ba", "anna")),
        ("ba (2).m4a", ("ba", None)),
        ("17.wav", ("", None)),
    ],
)
def test_guesses_from_file_names(name, guess):
    assert guess_label_and_speaker(name) == guess
