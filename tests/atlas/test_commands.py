"""`earwire atlas`, its files, and the queue."""

import json
import shutil
import zipfile

import numpy as np
import pytest

import earwire
from earwire.atlas import store
from earwire.atlas.playing import playable_examples
from earwire.cli import main
from earwire.errors import EarwireError
from earwire.model.loading import load_model
from earwire.runs.jobs import queue
from earwire.runs.jobs.atlases import atlas_jobs
from earwire.runs.jobs.tracking import Cancelled
from support.audio import write_wav
from support.spoken import PITCHES, write_corpus

SHIPPED = ["facebook/wav2vec2-base-960h", "openai/whisper-tiny"]


@pytest.fixture(autouse=True)
def empty_home(new_home):
    return new_home()


def printed(capsys, *words):
    assert main([*map(str, words), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_a_users_textgrids_give_an_atlas_that_answers(corpus, speller, capsys):
    with pytest.raises(
        EarwireError, match=r"earwire atlas --build DATA --model .* about \d+ minutes"
    ):
        earwire.atlas("m0.n0", model=speller)
    built = printed(capsys, "atlas", "--build", corpus, "--model", speller)
    assert built["speakers"] == 4 and 0.5 < built["minutes"] < 1 and built["unaligned"] == 0
    assert built["described"] == pytest.approx(sum(built["described_by"].values()))
    best = printed(capsys, "atlas", "--phone", "SH", "--model", speller)
    assert best["phone"] == "ʃ" and best["neurons"][0]["auc"] > 0.7
    entry = earwire.atlas(best["neurons"][0]["name"].upper(), model=speller)
    assert set(entry.phones) == set(PITCHES) and max(entry.phones, key=entry.phones.get) == "ʃ"
    assert all(one.path == str(corpus / one.clip) for one in entry.examples)
    assert "model-labelled" in entry.as_text()
    assert 0 <= earwire.atlas("a1.h2", model=speller).looks["far"] <= 1


@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_atlas_holds_figures_and_credits_its_corpus(name):
    atlas = store.find_atlas(name)
    assert "LibriSpeech" in atlas.facts.credit and atlas.facts.root is None
    assert atlas.facts.speakers == 24 and len(atlas.inventory.phones) == 39
    assert all(depth.random_blocks for depth in atlas.by_depth())
    assert all(earwire.atlas(phone=phone, model=name).neurons for phone in atlas.inventory.phones)


def test_the_shipped_atlases_take_at_most_8_mb():
    assert sum(file.stat().st_size for file in store.shipped_folder().iterdir()) <= 8e6


@pytest.mark.parametrize(
    ("typed", "symbol"),
    [
        ("S", "s"),
        ("sh", "ʃ"),
        ("/ʃ/", "ʃ"),
        ("IY1", "i"),
        ("iː", "i"),
        ("j", "j"),
        ("r", "ɹ"),
        ("ə", "ʌ"),
    ],
)
def test_a_phone_is_typed_in_arpabet_or_ipa(typed, symbol):
    assert earwire.atlas(phone=typed).phone == symbol


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"part": "m12.n0"}, "m0.n0 to m11.n3071"),
        ({"part": "m3"}, "has no m3"),
        ({"part": "fricatives"}, "Neurons are named like"),
        ({"phone": "ʕ"}, r"no phone 'ʕ'.* SH \(ʃ\)"),
        ({"part": "m0.n0", "phone": "S"}, "only one"),
        ({"tier": "phones"}, "for building"),
        ({"use": "mine"}, "no atlas 'mine'"),
        ({"build": "sentences-that-are-not-there"}, "no folder or table"),
        ({"build": "x" * 300}, "too long|no folder or table"),
    ],
)
def test_a_mistake_is_named(asked, cause):
    with pytest.raises(EarwireError, match=cause):
        earwire.atlas(**asked)


def test_a_text_model_has_no_atlas(tiny_decoder, corpus):
    for asked in ({"build": corpus}, {"part": "m0.n0"}):
        with pytest.raises(EarwireError, match="reads text"):
            earwire.atlas(**asked, model=tiny_decoder)


def test_examples_are_synthetic_until_the_corpus_is_there(empty_home):
    atlas = store.find_atlas(SHIPPED[0])
    playable = playable_examples(atlas, "m9.n2784")
    assert playable and all(one.is_synthetic and one.samples.std() > 0.001 for one in playable)
    first = atlas.examples("m9.n2784")[0]
    file = empty_home / "datasets" / "librispeech" / "LibriSpeech" / first.clip
    file.parent.mkdir(parents=True)
    write_wav(file, np.full(round(16_000 * (first.time + 0.2)), 0.25))
    heard = playable_examples(atlas, "m9.n2784")
    assert {one.example.clip for one in heard} == {first.clip}
    assert len(heard[0].samples) / 16_000 == pytest.approx(heard[0].peak + 0.2, abs=1e-3)


def test_an_atlas_follows_the_weights_and_no_build_replaces_another(corpus, speller, tmp_path):
    first = earwire.atlas(build=corpus, model=speller)
    copy = shutil.copytree(speller, tmp_path / "copy")
    assert earwire.atlas(model=copy).path == first.path
    assert store.atlas_of(load_model(speller, blocks=2)) is not None
    assert store.atlas_of(load_model(speller, randomised="blocks")) is None
    second = earwire.atlas(build=write_corpus(tmp_path / corpus.name, 2, 1), model=speller)
    assert earwire.atlas(model=speller).path == second.path != first.path
    earwire.atlas(use=second.others[0])
    assert earwire.atlas(model=speller).path == first.path


def test_a_saved_atlas_opens_as_it_was_and_a_damaged_or_newer_one_is_named(atlas, tmp_path):
    path = tmp_path / "a.atlas"
    store.save(atlas, path)
    again = store.load(path)
    assert (again.facts, again.inventory, again.pieces) == (
        atlas.facts,
        atlas.inventory,
        atlas.pieces,
    )
    assert all(np.array_equal(x, getattr(again.arrays, n)) for n, x in vars(atlas.arrays).items())
    (tmp_path / "cut.atlas").write_bytes(path.read_bytes()[:-99])
    with pytest.raises(EarwireError, match="damaged"):
        store.load(tmp_path / "cut.atlas")
    with zipfile.ZipFile(tmp_path / "new.atlas", "w") as archive:
        archive.writestr("facts.json", json.dumps({"format_version": store.FORMAT_VERSION + 1}))
    with pytest.raises(EarwireError, match="newer earwire"):
        store.load(tmp_path / "new.atlas")


def test_a_corpuss_labels_stay_text_in_a_notebook(speller, tmp_path):
    folder = write_corpus(tmp_path / "<i>talk", 2, 1)
    for grid in folder.rglob("*.TextGrid"):
        grid.write_text(grid.read_text("utf-8").replace('"m"', '"<b>"'), "utf-8")
    pages = [earwire.atlas(build=folder, model=speller), earwire.atlas("m0.n0", model=speller)]
    for html in (page._repr_html_() for page in pages):
        assert "&lt;i&gt;talk" in html and "<b>" not in html and "<i>" not in html
    assert "&lt;b&gt;" in html


@pytest.mark.slow
def test_the_queue_builds_an_atlas_and_a_cancelled_one_can_be_queued_again(
    corpus, speller, monkeypatch
):
    monkeypatch.setattr(queue, "start_worker", lambda: None)
    earwire.atlas(build=corpus, model=speller, queue=True)
    (job,) = queue.waiting()
    with pytest.raises(EarwireError, match="under way"):
        earwire.atlas(build=corpus, model=speller, queue=True)
    job.cancel()
    assert not queue.waiting()
    with pytest.raises(Cancelled):
        job.execute()
    assert job.activity.state == "cancelled"
    queue.submit(job)
    queue.work()
    assert not atlas_jobs() and store.find_atlas(speller).facts.speakers == 4
