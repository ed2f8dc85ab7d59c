"""The shipped runs: whole, free of this machine, and true to their masks."""

import numpy as np
import pytest
import torch

from earwire.circuit import Circuit
from earwire.datasets.checks import require_unchanged
from earwire.errors import ModelUnavailable
from earwire.evaluate.overlap import edge_overlap
from earwire.home import app_root
from earwire.model.features import Features
from earwire.present.shown import shown
from earwire.runs.answers import Answers
from earwire.runs.comparing import controls_of, seeds_of
from earwire.runs.folder.registry import gallery
from earwire.runs.folder.tensors import Stored
from earwire.runs.jobs.estimate import peak_bytes
from earwire.runs.studies.file import read_study
from earwire.runs.summarising import share_on_stand_ins
from earwire.runs.view import View
from earwire.search.settings import CONTROLS
from earwire.speech.medium import TEXT

pytestmark = pytest.mark.slow
FAITHFUL = ("ioi-faithful", "see-sea", "no-go", "no-go-whisper")
SEARCHES = dict(gallery())
for name in ("keywords", *FAITHFUL):
    SEARCHES |= controls_of(name, gallery()[name])


@pytest.mark.parametrize("name", SEARCHES)
def test_a_gallery_run_opens_and_its_figures_follow_from_its_tensors(name):
    run = SEARCHES[name]
    if name in gallery():  # its controls do without a copy of the list of clips
        run.require_whole()
    view, summary = View.of(run), shown(run)
    mask = view.stored.weight_mask()
    kept = 1 if mask is None else int(mask.count_nonzero()) / view.stored.shape.size
    assert kept == summary["weight_density"]
    assert len(view.wiring) == summary["edges"]["live"]
    assert (view.node_trial is not None) == (name in gallery())
    right = view.stored.predictions() == view.stored.targets
    assert right.double().mean().item() == summary["accuracy"]["circuit"]
    assert len(run.test_clips) == len(right)
    assert summary["data"]["credit"] or summary["data"]["synthetic"]
    assert not any(b'"/' in file.read_bytes() for file in run.path.glob("clips.json"))
    assert (view.summary is not None) == (name in gallery())


@pytest.mark.parametrize("name", gallery())
def test_the_memory_estimate_is_within_30_percent_of_a_real_runs_peak(name):
    run = gallery()[name]
    frames = [len(c.prompt.split()) + 2 if c.prompt else round(50 * c.seconds) for c in run.clips]
    frames = [1500] * len(frames) if "whisper" in name else frames
    expected = peak_bytes(
        View.of(run).stored.shape, run.settings, frames, 50_257 * (run.medium is TEXT)
    )
    assert expected == pytest.approx(run.result.peak_memory_bytes, rel=0.3)


@pytest.mark.parametrize("name", gallery())
def test_a_gallery_run_has_example_paths_and_a_study_file_with_its_settings(name):
    run = gallery()[name]
    assert len({example.label for example in View.of(run).examples}) == 2
    (settings,) = read_study(app_root() / "assets/studies" / f"gallery-{name}.toml").setups.values()
    assert settings.choices == run.settings.choices | {"model": settings.model}


@pytest.mark.parametrize(
    ("name", "size"),
    [("ioi-faithful", 0.03), ("see-sea", 0.03), ("no-go", 0.03), ("no-go-whisper", 0.2)],
)
def test_a_faithful_run_is_small_and_beats_attribution(name, size):
    summary = shown(gallery()[name])
    own, rival = summary["faithfulness"], summary["evidence"]["luck"]["details"]["eap_ig"]
    assert summary["edge_density"] <= size and own["kl"] < rival["kl"]


@pytest.mark.parametrize("name", FAITHFUL)
def test_a_faithful_runs_summary_keeps_most_of_its_effect(name):
    assert View.of(gallery()[name]).summary.kept >= 0.8


@pytest.mark.parametrize("name", FAITHFUL)
def test_a_faithful_run_has_the_models_margin_under_every_seed(name):
    for run in seeds_of(gallery()[name], {}):
        assert 0.9 <= run.result.faithfulness.value <= 1.1


@pytest.mark.parametrize("name", FAITHFUL)
def test_a_faithful_run_was_searched_as_it_would_be_today(name):
    assert not gallery()[name].has_earlier_presets


def test_see_sea_holds_on_each_new_voice_under_every_seed():
    clips = gallery()["see-sea"].test_clips
    speakers = np.array([clip.speaker for clip in clips])
    for run in seeds_of(gallery()["see-sea"], {}):
        stored = Stored.load(run)
        answers = Answers(clips, stored.target, stored.outputs)
        for voice in set(speakers):
            # Every pair is there both ways round, so the empty graph's margin is the reverse.
            ours, full = (answers.margins(n)[speakers == voice].sum() for n in ("circuit", "full"))
            assert 0.85 <= (ours + full) / (2 * full) <= 1.15


def test_ioi_holds_against_three_other_names_as_well_as_edge_prunings_circuit():
    for run in seeds_of(gallery()["ioi-faithful"], {}):
        assert run.manifest.data.name == "ioi-abc"
        assert run.result.faithfulness.kl <= 0.25 and run.result.edge_density <= 0.034


@pytest.mark.parametrize("name", ["keywords", *FAITHFUL])
def test_a_circuit_comes_with_the_seeds_that_its_study_file_names(name):
    runs = seeds_of(gallery()[name], {})
    (task,) = read_study(app_root() / f"assets/studies/gallery-{name}.toml").tasks
    assert sorted(run.settings.seed for run in runs) == [each.seed for each in task.repeats]
    assert len({run.manifest["data"]["fingerprint"] for run in runs}) == 1


def test_seeds_overlap_beyond_chance_and_circuits_of_unrelated_models_do_not():
    ours, seed, text = (Stored.load(SEARCHES[n]) for n in ("keywords", "keywords: seed-1", "ioi"))
    related, unrelated = (edge_overlap(ours.graph, ours.edges, o.edges) for o in (seed, text))
    assert related.jaccard > related.chance_high
    assert unrelated.jaccard <= unrelated.chance_high


def test_the_stored_masks_still_give_the_stored_outputs():
    try:
        circuit = Circuit.of(gallery()["voicing"], "cpu")
    except ModelUnavailable:
        pytest.skip("needs the default model")
    clips = [clip for clip in circuit.view.run.clips if clip.split == "test"][::6]
    pooled = Features.cached(circuit.model, clips).map(
        circuit.question.readout.over(circuit.network), range(len(clips))
    )
    assert torch.allclose(
        circuit.question.readout(pooled), circuit.view.stored.outputs["circuit"][::6], atol=5e-3
    )


def test_the_keyword_card_is_whole_and_its_controls_figures_are_their_runs():
    evidence = shown(gallery()["keywords"]).evidence
    assert all(check["ran"] for check in evidence.values())
    for name in CONTROLS:
        own = SEARCHES[f"keywords: {name}"].result.scores["circuit"]
        assert evidence["pretraining"]["details"][name]["value"] == pytest.approx(own)


def test_the_assets_stay_under_40_mb():
    files = [path for path in (app_root() / "assets").rglob("*") if path.is_file()]
    # The atlases have a limit of their own.
    assert sum(path.stat().st_size for path in files if path.suffix != ".atlas") < 40e6


@pytest.mark.parametrize("name", gallery())
def test_a_gallery_run_is_up_to_date_and_has_each_nodes_cut_by_clip(name):
    assert gallery()[name].out_of_date is None
    assert View.of(gallery()[name]).summary.cuts is not None


def test_see_sea_comes_with_every_clip_that_its_pages_play_or_run():
    view = View.of(gallery()["see-sea"])
    for place in (*view.summary.tested, *view.summary.cuts.clips):
        for side in view.clips[place].sides:
            require_unchanged(side)
    assert all(clip.is_at_hand for clip in view.clips if clip.split == "test")


def test_a_gallery_run_without_its_clips_is_measured_on_synthetic_ones():
    try:
        circuit = Circuit.of(gallery()["vowels"], "cpu")
    except ModelUnavailable:
        pytest.skip("needs the default model")
    every = np.ones(len(circuit.view.wiring), bool)
    assert share_on_stand_ins(circuit, every) == (pytest.approx(1, abs=1e-4), 24)
    assert share_on_stand_ins(circuit, ~every) == (pytest.approx(0, abs=1e-4), 24)
