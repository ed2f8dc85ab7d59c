"""Figures against independent implementations and worked values."""

import numpy as np
import pytest
import torch
from scipy import interpolate, optimize, stats
from sklearn import linear_model
from sklearn import metrics as reference

from earwire.evaluate import controls
from earwire.evaluate.metrics import LabelScorer, balanced_accuracy, equal_error_rate, r_squared
from earwire.evaluate.overlap import edge_overlap, overlap
from earwire.model.topology import Topology
from earwire.present.card import finding
from earwire.present.check_sentences import Terms
from earwire.question import probe
from earwire.question.task import Classification, Regression
from earwire.speech.medium import SPEECH
from support.audio import spoken_by


def test_eer_worked_value():
    positive = np.array([True] * 4 + [False] * 4)
    scores = np.array([0.9, 0.8, 0.7, 0.2, 0.6, 0.3, 0.1, 0.0])
    assert equal_error_rate(np.ones((1, 8)), positive, scores)[0] == 0.25
    assert equal_error_rate(np.ones((1, 8)), positive, np.zeros(8))[0] == 0.5
    assert equal_error_rate(np.ones((1, 8)), positive, positive * 1.0)[0] == 0


@pytest.mark.parametrize("seed", range(5))
def test_weighted_scores_equal_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    counts, positive = rng.integers(0, 4, (1, 200)), rng.random(200) < 0.2
    scores, weight = (positive + rng.normal(size=200)).round(1), {"sample_weight": counts[0]}
    alarms, hits, _ = reference.roc_curve(positive, scores, **weight)
    eer = optimize.brentq(lambda x: 1 - x - interpolate.interp1d(alarms, hits)(x), 0, 1)
    assert equal_error_rate(counts, positive, scores)[0] == pytest.approx(eer)
    expected = reference.balanced_accuracy_score(positive, scores > 0.5, **weight)
    assert balanced_accuracy(counts, positive, scores > 0.5)[0] == pytest.approx(expected)
    noisy = scores + rng.normal(size=200)
    assert r_squared(counts, scores, noisy)[0] == pytest.approx(
        reference.r2_score(scores, noisy, **weight)
    )


def test_intervals_over_speakers_are_students_over_speakers():
    rng, targets = np.random.default_rng(0), np.arange(600) % 2
    right = rng.random((30, 20)) < rng.uniform(0.3, 1, (30, 1))
    other = right & (rng.random((30, 20)) < 0.9)
    ours, theirs = (np.where(x.ravel(), targets, 1 - targets) for x in (right, other))
    scorer = LabelScorer(targets, spoken_by(np.repeat(np.arange(30), 20).astype(str).tolist()))
    pairs = [
        (scorer.score(ours), right.mean(1)),
        (scorer.gap(ours, theirs), (right ^ other).mean(1)),
    ]
    for estimate, by_speaker in pairs:
        expected = stats.ttest_1samp(by_speaker, 0).confidence_interval()
        assert estimate.value == pytest.approx(by_speaker.mean())
        assert (estimate.low, estimate.high) == pytest.approx(
            expected, abs=0.08 * (expected[1] - expected[0])
        )
    assert scorer.unit == "speakers"


def test_with_under_five_speakers_clips_are_the_units():
    targets = np.arange(400) % 2
    scorer = LabelScorer(targets, spoken_by(["a", "b", "c", "d"] * 100))
    estimate = scorer.score(np.where(np.arange(400) < 320, targets, 1 - targets))
    assert scorer.unit == "clips"
    assert (estimate.low, estimate.high) == pytest.approx(
        stats.binomtest(320, 400).proportion_ci(method="wilson"), abs=0.006
    )


def test_always_saying_spoof_scores_as_chance():
    scorer = LabelScorer((np.arange(100) >= 10) * 1, spoken_by([None] * 100))
    assert (scorer.measure, scorer.score(np.ones(100)).value) == ("balanced accuracy", 0.5)
    assert scorer.plain(np.ones(100)).value == pytest.approx(0.9)


@pytest.mark.parametrize(("clips", "conclusive"), [(29, False), (30, True)])
def test_a_check_on_too_few_clips_is_not_conclusive(clips, conclusive):
    targets = np.arange(clips) % 2
    scorer = LabelScorer(targets, spoken_by([None] * clips))
    check = scorer.check(scorer.score(targets))
    assert (check.clips, check.conclusive, check.caveat is None) == (clips, conclusive, conclusive)


def test_overlap_worked_value():
    a, b = torch.arange(10) < 4, (torch.arange(10) >= 2) & (torch.arange(10) < 7)
    full = torch.ones(3, dtype=torch.bool)
    found = overlap([(a, b), (full, full)])
    assert (found.shared, found.jaccard, found.chance) == (5, 5 / 10, (4 * 5 / 10 + 3) / 10)


def test_chance_overlap_equals_that_of_real_shuffles_within_block_and_kind():
    graph, rng = Topology(3, 4), np.random.default_rng(0)
    share = torch.tensor([0.7 if reader.kind == "v" else 0.1 for reader in graph.readers])[:, None]
    share = share * torch.tensor([0.3 if name.kind == "head" else 1.4 for name in graph.sources])
    a, b = (graph.edges & (torch.tensor(rng.random(graph.edges.shape)) < share) for _ in "ab")
    a[-1] = b[-1] = True  # so every edge is live
    kinds = np.array([[f"{r.block}{r.kind}{s.kind}" for s in graph.sources] for r in graph.readers])
    kinds = kinds[graph.edges]
    x, y, drawn = a[graph.edges].numpy(), b[graph.edges].numpy(), []
    found = edge_overlap(graph, a, b)
    assert found.jaccard == pytest.approx(reference.jaccard_score(x, y))
    for _ in range(600):
        for kind in np.unique(kinds):
            y[kinds == kind] = rng.permutation(y[kinds == kind])
        drawn.append((x & y).sum() / (x | y).sum())
    expected = [np.mean(drawn), *np.quantile(drawn, [0.025, 0.975])]
    assert [found.chance, found.chance_low, found.chance_high] == pytest.approx(expected, abs=0.015)


def said(depth):
    return finding("depth", depth, Terms("accuracy", SPEECH)).sentence


def test_the_depth_slope_has_students_interval():
    layers = [[0.09, 0.06, 0.02], [0.08, 0.06, 0.04], [0.09, 0.05, 0.03]]
    seeds = [controls.Outcome(None, 1, each, torch.ones(1), None) for each in layers]
    check = controls.depth(seeds, controls.Outcome(None, 1, [0.05] * 3, None, None))
    slopes = [stats.linregress(range(3), each).slope for each in layers]
    assert check.interval == pytest.approx(
        stats.ttest_1samp(slopes, 0).confidence_interval(), abs=1e-5
    )
    assert "falls" in said(check) and check.warning is None


def test_seeds_whose_slopes_disagree_show_no_trend():
    layers = [[0.09, 0.06, 0.02], [0.02, 0.06, 0.09], [0.05, 0.05, 0.04]]
    seeds = [controls.Outcome(None, 1, each, torch.ones(1), None) for each in layers]
    assert "shows no clear trend" in said(controls.depth(seeds, seeds[0]))


def test_heads_equal_scikit_learns(monkeypatch):
    monkeypatch.setattr(probe, "_INVERSE_PENALTIES", (10.0,))
    rng = np.random.default_rng(0)
    x = rng.normal(size=(150, 6))
    x = (x - x.mean(0)) / np.sqrt(x.var(0).sum())
    y = x @ rng.normal(size=(6, 3)) + 0.3 * rng.normal(size=(150, 3)) + [0.5, 0, 0]
    labels, features, clips = y.argmax(1), torch.tensor(7 * x + 3).float(), range(150)
    task = Classification(torch.tensor(labels), torch.tensor(50 / np.bincount(labels)).float())
    ours = probe.fit_readout(task, clips, features, clips, features)(features).softmax(1)
    theirs = linear_model.LogisticRegression(C=10, class_weight="balanced", tol=1e-8).fit(x, labels)
    assert ours.numpy() == pytest.approx(theirs.predict_proba(x), abs=5e-3)
    task = Regression(torch.tensor(y[:, 0]).float())
    ours = probe.fit_readout(task, clips, features, clips, features)(features)[:, 0]
    assert ours.numpy() == pytest.approx(
        linear_model.Ridge(0.1).fit(x, y[:, 0]).predict(x), abs=1e-3
    )
