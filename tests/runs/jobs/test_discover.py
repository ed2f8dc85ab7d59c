"""Whole discoveries on a tiny model: setups, seeds, resuming and further checks."""

import json
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch

import earwire
from earwire import home
from earwire.datasets.dataset import DataOptions
from earwire.datasets.loading import load_dataset
from earwire.model import features
from earwire.question.targets import task_of
from earwire.runs.folder import outdated, registry
from earwire.runs.folder.run import Run
from earwire.runs.folder.tensors import Stored
from earwire.runs.jobs.execute import execute
from earwire.search import loop as search
from earwire.search.settings import VARIANTS, Settings, applicable
from support.audio import tone, write_table, write_tones, write_wav
from support.formats import as_of_format

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def few_tones(tmp_path_factory):
    """For searches whose answers are not the point."""
    return write_tones(tmp_path_factory.mktemp("few"), {"lo": 300, "hi": 3000}, speakers=5)


def stored(summary):
    return Stored.load(Run(Path(summary["path"])))


def same_masks(a, b):
    a, b = stored(a), stored(b)
    return torch.equal(a.weight_mask(), b.weight_mask()) and torch.equal(a.edges, b.edges)


def test_the_same_seed_gives_the_same_masks_however_often_it_is_resumed(
    finished, tones, quick, new_home, monkeypatch
):
    new_home()
    monkeypatch.setattr(search, "CHECKPOINT_SECONDS", 0)
    run = registry.prepare(load_dataset(tones), DataOptions(), Settings(**quick))
    stops = {"Learning weight masks": 23, "Gating whole heads": 12, "Learning edge masks": 33}
    steps = {stage: [] for stage in stops}

    def follow(progress):
        if progress.stage in stops:
            seen = steps[progress.stage]
            seen.append(progress.done)
            if progress.done == stops[progress.stage] and seen.count(progress.done) == 1:
                raise KeyboardInterrupt

    for _ in stops:
        with pytest.raises(KeyboardInterrupt):
            execute(run, report=follow)
        assert earwire.list_runs()[0]["status"] == "interrupted"
    with pytest.raises(earwire.EarwireError, match="other choices of: seed"):
        earwire.discover(tones, run.path, **quick, seed=5)

    monkeypatch.setattr(earwire.progress, "silent", follow)
    resumed = earwire.discover(tones, **quick)
    assert resumed["path"] == str(run.path) and same_masks(resumed, finished)
    assert resumed["evidence"] == finished["evidence"]
    for stage, stop in stops.items():
        assert steps[stage][steps[stage].index(stop) + 1] == stop - stop % 5 + 1
    assert not (run.path / "checkpoints").exists()


UNPAIRED = [name for name in VARIANTS if name != "faithful"]


@pytest.fixture(scope="module")
def setups(finished, tones, quick):
    """A run of each. Those under one head share the weight phase of `finished`."""
    runs = {"discogp": finished}
    for name in (name for name in UNPAIRED if name not in runs):
        choices = quick | {"setup": name, "k": 1}
        if name != "edges-only":
            choices["edge_steps"] = 12
        runs[name] = earwire.discover(tones, **applicable(choices))
    return runs


@pytest.mark.parametrize("name", UNPAIRED)
def test_each_setup_has_its_masks_and_reloads_to_its_own_figures(setups, name, tmp_path):
    summary = setups[name]
    plan = Run(Path(summary["path"])).settings.plan
    assert (summary["weight_density"] <= 0.2, summary["edge_density"] <= 0.2) == (
        plan.weights,
        plan.edges,
    )
    assert (summary["accuracy"]["complement"] is None) == (name in ("frozen", "finetuned"))
    assert summary["accuracy"]["circuit"] > 0.6
    test = [clip for clip in Run(Path(summary["path"])).clips if clip.split == "test"]
    (tmp_path / "test.csv").write_text(
        "path,label\n" + "".join(f"{c.path},{c.label}\n" for c in test)
    )
    assert (
        earwire.evaluate(summary["path"], tmp_path / "test.csv")["accuracy"] == summary["accuracy"]
    )
    (answer,) = earwire.predict(summary["path"], test[0].path)
    logits = stored(summary).outputs["circuit"][0] / stored(summary).temperature
    assert list(answer["probabilities"].values()) == pytest.approx(
        logits.softmax(0).tolist(), abs=1e-3
    )


def test_setups_that_share_a_weight_phase_compute_it_once(setups, finished):
    for name in ("weights-only", "qk", "qkv", "qkv-mlp"):
        assert torch.equal(stored(setups[name]).weight_mask(), stored(finished).weight_mask())
        assert not {"Learning weight masks", "Running the full model"} & set(
            setups[name]["seconds"]
        )
    assert "Learning weight masks" in setups["random-head"]["seconds"]


def test_windows_keep_only_their_own_edges(setups):
    for name in ("qk", "qkv", "qkv-mlp"):
        circuit, edges = stored(setups[name]), setups[name]["edges"]
        assert not (circuit.edges & ~circuit.graph.edges).any()
        assert edges["searched"] < edges["total"] == setups["discogp"]["edges"]["total"]


def test_heads_are_fitted_random_or_tuned(setups):
    heads = {name: stored(summary).readout.weight for name, summary in setups.items()}
    assert torch.equal(heads["frozen"], heads["discogp"])
    assert torch.equal(heads["random-head"], heads["random-baseline"])
    assert not torch.equal(heads["frozen"], heads["finetuned"])
    tuned = stored(setups["finetuned"])
    assert len(tuned.tuned) == tuned.shape.size * 2 // 3


def test_quick_says_when_it_leaves_blocks_out(few_tones, tmp_path):
    from support.models import save_tiny_model

    model = save_tiny_model(tmp_path, family="hubert", pre_norm=True, num_hidden_layers=4)
    quick, standard = (
        earwire.discover(few_tones, model=model, preset=p, setup="frozen")
        for p in ("quick", "standard")
    )
    assert (len(quick["layers"]), len(standard["layers"])) == (3, 4)
    assert any("first 3 of the model's 4 blocks" in note for note in quick["notes"])


def test_the_paper_preset_runs(tones, tiny_model):
    summary = earwire.discover(tones, model=tiny_model, preset="paper", steps=25)
    assert list(summary["phases"]) == ["weights", "edges"]
    curve = Run(Path(summary["path"])).read("curves.json")["weights"]
    assert [curve[n]["sparsity"] for n in (0, 24)] == pytest.approx([1, 1 + 999 * 24 / 25])
    assert curve[0]["density"] == 1 and summary["weight_density"] < 0.5
    assert curve[4]["validation"] > 0.6, "the dense start keeps the model until the penalty bites"


def test_with_no_speakers_the_result_says_so(tmp_path, tiny_model):
    rng = np.random.default_rng(0)
    for number in range(60):
        write_wav(
            tmp_path / "ab"[number % 2] / f"{number}.wav", tone(300 + 2000 * (number % 2), rng)
        )
    summary = earwire.discover(tmp_path, model=tiny_model, setup="frozen")
    assert "not tested on new speakers" in summary["verdict"]


def test_rare_labels_are_weighted_unless_asked_not_to_be(tmp_path):
    rng = np.random.default_rng(0)
    clips = [(tone(300, rng), "rare" if n % 5 == 0 else "common", f"s{n // 5}") for n in range(50)]
    dataset = load_dataset(write_table(tmp_path, clips))
    assert task_of(dataset).weights.tolist() == [0.625, 2.5]
    assert task_of(dataset, weighted=False).weights.tolist() == [1, 1]


def test_a_numeric_label_is_regressed(tmp_path, quick):
    rng = np.random.default_rng(0)
    clips = [
        (tone(pitch, rng), pitch, f"s{n // 5}")
        for n, pitch in enumerate(rng.uniform(200, 900, 400))
    ]
    summary = earwire.discover(write_table(tmp_path, clips), **quick | {"steps": 200}, numeric=True)
    scores = summary["accuracy"]
    assert summary["metric"] == "r2" and scores["circuit"] > 0.6
    assert max(scores["majority"], scores["complement"]) < 0.2
    circuit = earwire.load(summary["path"])
    pitches = np.linspace(200, 900, 50)
    values = [circuit.predict(tone(pitch, rng), rate=16000)["value"] for pitch in pitches]
    errors = values - pitches
    assert abs(errors.mean()) < 50 and np.mean(errors**2) < 0.4 * pitches.var()
    assert earwire.evaluate(summary["path"], tmp_path)["accuracy"]["circuit"] > 0.6


def test_check_completes_an_earlier_formats_card_and_leaves_the_result_alone(
    setups, tmp_path, quick, monkeypatch
):
    quick = quick | {"blocks": 2, "steps": 10, "edge_steps": 6}
    tones = write_tones(tmp_path / "tones", speakers=10)
    copy = as_of_format(6, Path(earwire.discover(tones, tmp_path / "copy", **quick)["path"]))
    result = (copy / "result.json").read_bytes()
    other = earwire.discover(
        write_tones(tmp_path / "other", {"a": 500, "b": 2500}, 4), **quick | {"steps": 5}
    )
    card = earwire.check(copy, against=other["path"])["evidence"]
    assert all(check["ran"] for name, check in card.items() if name not in ("errors", "neurons"))
    assert "earwire atlas --build" in card["neurons"]["sentence"], "the tiny model has no atlas"
    assert "agreement" in card["errors"]["details"], "it has no value if the model makes no error"
    assert card["pretraining"]["warning"], "the tiny model was never trained"
    assert card["pretraining"]["details"]["shuffled-labels"]["value"] < 0.9
    assert other["name"] in card["repeatable"]["sentence"] and card["repeatable"]["value"] < 1
    twin, ours = earwire.load(copy / "controls" / "faithful-twin"), earwire.load(copy)
    shared = set(twin.view.wiring.names) & set(ours.view.wiring.names)
    assert twin.question.is_paired and card["twin"]["details"]["shared"] == len(shared) > 0
    assert (copy / "result.json").read_bytes() == result
    assert earwire.show(copy)["evidence"] == card
    with pytest.raises(earwire.EarwireError, match="no masks"):
        earwire.check(setups["frozen"]["path"])
    with pytest.raises(earwire.EarwireError, match="same data"):
        earwire.check(copy, against=copy / "controls" / "seed-1")

    # Scored again, it keeps the checks that came from other searches.
    unscored = {key: value for key, value in json.loads(result).items() if key != "scoring"}
    (copy / "result.json").write_text(json.dumps(unscored))
    monkeypatch.setattr(outdated, "were_resampled", lambda clips: True)
    rescored = earwire.show(copy)
    assert (copy / "rescored" / "checks.json").exists() and rescored["evidence"] == card


def test_the_edge_phase_is_as_long_as_is_asked(few_tones, tiny_model):
    alone = earwire.discover(few_tones, model=tiny_model, setup="edges-only", steps=65, blocks=1)
    after = earwire.discover(few_tones, model=tiny_model, steps=5, edge_steps=7, blocks=1)
    assert alone["phases"]["edges"]["steps"] == 65
    assert [after["phases"][name]["steps"] for name in ("weights", "edges")] == [5, 7]


@pytest.mark.parametrize(
    ("choices", "flag"),
    [
        ({"setup": "edges-only", "weight_density": 0.1}, "--weight-density"),
        ({"setup": "edges-only", "steps": 9, "edge_steps": 9}, "--steps"),
        ({"setup": "weights-only", "edge_steps": 9}, "--edge-steps"),
        ({"setup": "frozen", "steps": 9}, "--steps"),
    ],
)
def test_an_option_that_cannot_act_is_refused(tones, tiny_model, choices, flag):
    with pytest.raises(earwire.EarwireError, match=f"Leave out {flag}"):
        earwire.discover(tones, model=tiny_model, **choices)


def test_numpy_numbers_paths_and_tildes_are_choices_too(
    few_tones, tiny_model, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "tones").symlink_to(few_tones), (tmp_path / "model").symlink_to(tiny_model)
    numbers = {"seed": np.int64(3), "steps": np.uint8(5), "weight_density": np.float32(0.25)}
    options = {"model": Path("~/model"), "weighted": np.False_, "fold": np.int32(1), "blocks": 1}
    summary = earwire.discover("~/tones", Path("~/run"), **numbers, **options)
    assert summary["path"] == str(tmp_path / "run")
    assert [summary["settings"][name] for name in numbers] == [3, 5, 0.25]
    earwire.export("~/run", "zip", "~/r.zip"), earwire.export("~/run", "module", "~/m")
    assert earwire.import_run("~/r.zip")["accuracy"] == summary["accuracy"]
    ours, module = (earwire.predict(run, "~/tones/0.wav")[0] for run in ("~/run", "~/m"))
    assert ours["probabilities"] == pytest.approx(module["probabilities"], abs=1e-4)
    (tmp_path / "s.toml").write_text("")
    with pytest.raises(earwire.EarwireError, match="has no task"):
        earwire.study("~/s.toml")
    with pytest.raises(earwire.EarwireError, match="'steps'"):
        earwire.discover(few_tones, steps=np.float64(2.5))


def test_a_run_does_not_inherit_an_earlier_peak_of_memory(few_tones, tiny_model):
    ballast = np.ones(2**26)
    high = psutil.Process().memory_info().rss
    del ballast
    summary = earwire.discover(few_tones, model=tiny_model, setup="frozen")
    assert high / 10 < summary["peak_memory_bytes"] < high - 2**28


def test_weight_masks_are_shared_only_if_they_would_be_the_same(
    few_tones, quick, new_home, monkeypatch
):
    new_home()
    choices = applicable(quick | {"setup": "weights-only", "steps": 5, "blocks": 1})

    def learns_them():
        return "Learning weight masks" in earwire.discover(few_tones, **choices)["seconds"]

    assert learns_them() and not learns_them()
    with monkeypatch.context() as patch:
        code = home.code_key
        patch.setattr(home, "code_key", lambda of: b"" if of == "search" else code(of))
        assert learns_them()
    monkeypatch.setitem(features.BATCH_FRAMES, "cpu", 100)
    assert learns_them()
