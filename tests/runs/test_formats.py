"""`formats/N` is a run as version N wrote it, from a tiny random model on synthetic data, and
`modules/N.safetensors` is one circuit as version N of the module format holds it.

Those files are never changed: every later release must open them.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import earwire
from earwire import storage
from earwire.present.export.module import MODULE_VERSION
from earwire.runs.folder.manifest import FORMAT_VERSION
from earwire.runs.folder.notes import read_notes
from earwire.runs.folder.registry import find
from earwire.runs.folder.run import Run
from earwire.runs.view import View
from earwire.search.settings import Settings
from support.audio import write_wav

FORMATS = Path(__file__).parent / "formats"
seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)


def opened(path):
    run = Run(path)
    run.require_whole()
    view = View.of(run)
    return view, view.replay(), read_notes(run)


def contents(path):
    return {file.name: file.read_bytes() for file in path.iterdir()}


def test_every_version_has_its_fixture():
    assert sorted(int(path.name) for path in FORMATS.iterdir()) == list(
        range(1, FORMAT_VERSION + 1)
    )


def test_version_1_opens_whole():
    summary, (view, replay, notes) = earwire.show(FORMATS / "1"), opened(FORMATS / "1")
    assert summary["labels"] == ["*a*", "<b>", "=1+1", "ʃ"]
    assert (summary["accuracy"]["circuit"], len(view.wiring), len(replay)) == (0.95, 51, 77)
    assert (view.stored.predictions() == view.stored.targets).sum() == 38
    assert view.stored.weight_mask().double().mean().item() == pytest.approx(0.1609236)
    assert view.graph.edge_table()[0] == {
        "source": "input",
        "target": "m1",
        "kind": "mlp",
        "effect": pytest.approx(2.124528),
        "measured": True,
    }
    assert notes["logits"]["group"] == "=readout"


def test_a_run_of_earlier_presets_is_neither_resumed_nor_searched_again(tmp_path, tones):
    copy = shutil.copytree(FORMATS / "1", tmp_path / "run")
    with pytest.raises(earwire.EarwireError, match=r"earlier release.*earwire discover tones"):
        earwire.check(copy)
    (copy / "result.json").unlink()
    before = contents(copy)
    with pytest.raises(earwire.EarwireError, match="cannot be resumed"):
        earwire.discover(tones, copy)
    assert contents(copy) == before


def test_version_2_opens_whole():
    summary, (view, replay, _) = earwire.show(FORMATS / "2"), opened(FORMATS / "2")
    assert summary["labels"] == ["barks", "moos", "purrs"] and summary["data"]["text"]
    assert (summary["accuracy"]["circuit"], len(view.wiring), len(replay)) == (38 / 38, 33, 77)
    clip, (example, _) = view.run.clips[0], view.examples
    assert (clip.prompt, clip.label, clip.wrong, clip.line) == (
        "<b> cat <b>",
        "purrs",
        "barks",
        164,
    )
    assert (example.clip, example.margin) == ("the small cow old", pytest.approx(2.724541))
    assert view.importance.means.shape[1] == 2


def test_version_3_opens_whole():
    summary, (view, replay, _) = earwire.show(FORMATS / "3"), opened(FORMATS / "3")
    assert (summary["settings"]["edge_steps"], len(replay)) == (12, 33)
    assert (view.measured.sum(), len(view.wiring)) == (10, summary["edges"]["live"])


def test_version_4_opens_whole():
    summary, (view, replay, _) = earwire.show(FORMATS / "4"), opened(FORMATS / "4")
    clip = view.clips[0]
    assert (clip.scored, clip.counterfactual.label) == ((0.04, 0.18), clip.wrong)
    assert view.stored.scores[view.stored.edges].min() >= 1 and len(replay) == 13
    assert len(summary["faithfulness"]["curve"]) == 10
    assert set(summary["heads"]) < set(view.summary.roles)
    assert earwire.summarise(FORMATS / "4")["kept"] == view.summary.kept


def test_version_5_opens_whole():
    summary, (view, replay, _) = earwire.show(FORMATS / "5"), opened(FORMATS / "5")
    assert summary["scored"] == {"train": 30, "validation": 6}
    assert summary["intervals"]["circuit"][0] < summary["accuracy"]["circuit"]
    assert "refit" in view.run.read("curves.json") and len(replay) > 0
    assert view.stored.weight_mask().double().mean().item() == pytest.approx(0.1581907)


def test_version_6_opens_whole():
    summary, (view, replay, _) = earwire.show(FORMATS / "6"), opened(FORMATS / "6")
    assert summary["out_of_date"] is None and summary["settings"]["language"] is None
    assert "agreement" in summary["evidence"]["errors"]["details"] and len(replay) > 0
    assert [row["effect"] for row in view.graph.node_table()[:-1]] == [
        pytest.approx(np.mean(falls)) for falls in view.summary.cuts.falls.values()
    ]


def test_version_7_opens_whole_and_stores_r_squared_as_a_score():
    summary, (view, replay, _) = earwire.show(FORMATS / "7"), opened(FORMATS / "7")
    stored = view.run.read("result.json")
    assert stored["metric"] == "r2" and not [key for key in stored if "accuracy" in key]
    errors = view.stored.predictions() - view.stored.targets
    r_squared = 1 - errors.square().mean() / view.stored.targets.var(correction=0)
    assert summary["accuracy"]["circuit"] == pytest.approx(r_squared.item(), abs=1e-5)
    assert summary["accuracy"] == stored["scores"] and len(replay) > 0
    assert summary["evidence"]["repeatable"]["ran"] and summary["notes"]


def test_version_8_opens_whole_and_has_intervals_on_its_curve():
    summary, (view, replay, _) = earwire.show(FORMATS / "8"), opened(FORMATS / "8")
    assert view.measured.sum() == len(view.wiring) == summary["edges"]["live"] and len(replay) > 0
    for point in summary["faithfulness"]["curve"][:-1]:
        assert point["interval"][0] <= point["value"] <= point["interval"][1]
        assert point["kl_interval"][0] <= point["kl"] <= point["kl_interval"][1]


@pytest.mark.slow
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_run_travels_and_is_removed_whole_beside_a_users_file_of_the_other_name(
    version, tmp_path, new_home
):
    new_home()
    copy = shutil.copytree(FORMATS / str(version), tmp_path / "run")
    ours, theirs = "importance.safetensors", "atlas.safetensors"
    if version < 8:
        ours, theirs = theirs, ours
    (copy / theirs).write_text("mine")
    before = contents(copy)
    earwire.export(copy, "zip", tmp_path / "run.zip")
    imported = Path(earwire.import_run(tmp_path / "run.zip")["path"])
    assert contents(imported)[ours] == before[ours] and theirs not in contents(imported)
    assert opened(imported)[0].effects.any() and contents(copy) == before
    assert earwire.remove(imported) == {"path": str(imported)} and not imported.exists()
    assert earwire.remove(copy)["kept"] == [theirs]


@pytest.mark.parametrize("version", range(1, 7))
def test_an_earlier_format_is_shown_in_its_stored_words_and_figures(version):
    path = FORMATS / str(version)
    before = contents(path)
    stored = json.loads(before["result.json"])
    summary = earwire.show(path)
    for name, check in stored.pop("evidence").items():
        assert summary["evidence"][name]["sentence"].startswith(check.pop("sentence"))
        assert check.items() <= summary["evidence"][name].items()
    notes = stored.pop("notes")
    assert summary["notes"][-len(notes) :] == notes
    assert stored.items() <= summary.items() and contents(path) == before


def test_settings_that_would_now_be_refused_open_as_they_were_stored(tmp_path):
    copy = shutil.copytree(FORMATS / "5", tmp_path / "run")
    manifest = json.loads((copy / "run.json").read_text())
    manifest["settings"] |= {"setup": "qkv", "window": "qkv", "method": "eap-ig"}
    (copy / "run.json").write_text(json.dumps(manifest))
    assert earwire.show(copy)["settings"] == manifest["settings"]
    assert opened(copy)[0].run.settings.variant == "qkv"


def test_a_newer_result_in_an_older_run_is_refused(tmp_path):
    copy = shutil.copytree(FORMATS / "6", tmp_path / "run")
    (copy / "checks.json").write_text(json.dumps({"format_version": FORMAT_VERSION + 1}))
    with pytest.raises(earwire.EarwireError, match="Upgrade earwire"):
        earwire.show(copy)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_every_version_lists_its_live_heads(version):
    nodes = View.of(Run(FORMATS / str(version))).graph.node_table()
    heads = [row["node"] for row in nodes if row["kind"] == "head"]
    assert earwire.show(FORMATS / str(version))["heads"] == heads


@pytest.mark.slow
@pytest.mark.parametrize("version", range(1, MODULE_VERSION + 1))
def test_a_module_of_each_version_predicts_as_it_did(version, tmp_path, monkeypatch):
    clip = write_wav(
        tmp_path / "tone.wav", 0.3 * np.sin(2 * np.pi * 1000 * np.arange(4000) / 16000)
    )
    monkeypatch.chdir(FORMATS.parent / "modules")  # where the model that it names lies
    (answer,) = earwire.predict(f"{version}.safetensors", clip)
    assert answer["probabilities"] == pytest.approx(
        {"high": 0.03909, "low": 0.00255, "mid": 0.95836}, abs=1e-4
    )


@pytest.mark.slow
@seeded
@given(st.sampled_from(sorted(contents(FORMATS / "1"))), st.floats(0, 0.999))
def test_a_cut_off_file_is_named_and_left_as_it_is(tmp_path_factory, name, share):
    copy = shutil.copytree(FORMATS / "1", tmp_path_factory.mktemp("cut") / "run")
    whole = (copy / name).read_bytes()
    (copy / name).write_bytes(whole[: int(share * len(whole))])
    before = contents(copy)
    with pytest.raises(earwire.EarwireError, match=name):
        opened(copy)
    assert contents(copy) == before


def test_a_newer_run_is_refused_and_left_as_it_is(tmp_path, tones):
    copy = shutil.copytree(FORMATS / "1", tmp_path / "run")
    (copy / "run.json").write_text(json.dumps({"format_version": FORMAT_VERSION + 1}))
    before = contents(copy)
    for call in (earwire.show, earwire.check, lambda run: earwire.predict(run, tones / "0.wav")):
        with pytest.raises(earwire.EarwireError, match="Upgrade earwire"):
            call(copy)
    assert contents(copy) == before


@seeded
@given(st.lists(st.booleans(), max_size=200))
def test_masks_come_back_as_they_were_stored(bits):
    mask = np.array(bits, bool)
    assert storage.unpack_bits(storage.pack_bits(mask), len(mask)).tolist() == bits
    assert storage.bits_from_text(storage.bits_as_text(mask), len(mask)).tolist() == bits
    with pytest.raises(ValueError, match="bits"):
        storage.unpack_bits(storage.pack_bits(mask), len(mask) + 8)


@pytest.mark.parametrize(
    ("choices", "has_changed"),
    [
        ({}, False),
        ({"setup": "faithful"}, True),
        ({"model": "openai/whisper-tiny"}, False),
        ({"model": "openai/whisper-tiny", "preset": "standard"}, True),
    ],
)
def test_a_run_that_states_no_edition_is_outdated_only_by_its_own_presets(
    finished, tmp_path, choices, has_changed
):
    manifest = find(finished["path"]).manifest.replaced(settings=Settings(**choices).choices)
    for edition, expected in ((manifest.edition, False), (None, has_changed)):
        (tmp_path / "run.json").write_text(json.dumps(manifest.replaced(edition=edition)))
        assert Run(tmp_path).has_earlier_presets == expected


@pytest.mark.parametrize(
    ("choices", "has_changed"),
    [
        ({"model": "openai/whisper-tiny", "preset": "standard"}, False),
        ({"setup": "faithful"}, True),
        ({"setup": "faithful", "method": "eap-ig"}, False),
    ],
)
def test_of_the_fifth_edition_only_pruning_is_outdated(finished, tmp_path, choices, has_changed):
    manifest = find(finished["path"]).manifest
    manifest = manifest.replaced(settings=Settings(**choices).choices, edition=5)
    (tmp_path / "run.json").write_text(json.dumps(manifest))
    assert Run(tmp_path).has_earlier_presets == has_changed
