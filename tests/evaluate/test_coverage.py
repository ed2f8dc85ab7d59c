"""Each interval's coverage, and each test's false alarms, by simulation."""

import numpy as np
import pytest
from scipy import special, stats

from earwire.evaluate import sharing
from earwire.evaluate.intervals import Estimate, student
from earwire.evaluate.metrics import LabelScorer, NumberScorer, equal_error_rate
from support.audio import spoken_by

TRIALS = 400
# Three standard errors of the simulation below 95%.
LEAST = 0.95 - 3 * np.sqrt(0.95 * 0.05 / TRIALS)
# Speakers, their mean number of clips, and how far they differ. With one, clips are independent.
DESIGNS = [(5, 12, 0.7), (12, 6, 0.7), (48, 18, 1.0), (1, 48, 0.0)]


def speakers_of_clips(speakers, each, rng):
    return np.repeat(np.arange(speakers), rng.integers(each // 2, 3 * each // 2, speakers))


def trials(speakers, each, spread, rare=0.5):
    rng = np.random.default_rng(0)
    who = speakers_of_clips(speakers, each, rng)
    targets = (np.arange(len(who)) % round(1 / rare) == 0) * 1
    scorer = LabelScorer(targets, spoken_by([f"s{n}" for n in who]))
    for _ in range(TRIALS):
        yield rng, scorer, lambda: spread * rng.normal(size=speakers)[who]


def covers(estimates, truth):
    return np.mean([each.low <= truth <= each.high for each in estimates])


def answers(rng, scorer, odds):
    right = rng.random(len(odds)) < special.expit(odds)
    return np.where(right, scorer.targets, 1 - scorer.targets)


def accuracy_at(odds, spread):
    return special.expit(odds + spread * stats.norm.ppf(np.arange(0.5, 2000) / 2000)).mean()


def test_students_percentile():
    assert [student(n) for n in range(1, 300)] == pytest.approx(
        stats.t.ppf(0.975, range(1, 300)), abs=2e-3
    )


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize(("odds", "rare"), [(0.5, 0.5), (2.5, 0.5), (4.5, 0.5), (2.0, 0.2)])
def test_accuracy_and_balanced_accuracy(design, odds, rare):
    found = [s.score(answers(rng, s, odds + voice())) for rng, s, voice in trials(*design, rare)]
    assert covers(found, accuracy_at(odds, design[2])) >= LEAST


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize(("ours", "theirs"), [(1.5, 1.5), (4.0, 4.0), (1.5, 3.5)])
def test_a_paired_gap(design, ours, theirs):
    found = []
    for rng, scorer, voice in trials(*design):
        shared = voice()
        found.append(scorer.gap(*(answers(rng, scorer, odds + shared) for odds in (ours, theirs))))
    assert covers(found, accuracy_at(ours, design[2]) - accuracy_at(theirs, design[2])) >= LEAST
    assert np.mean([each.high - each.low for each in found]) < 5 / np.sqrt(len(shared))


@pytest.mark.parametrize("design", DESIGNS)
def test_effects_faithfulness_kl_and_r_squared(design):
    found, spread = {name: [] for name in ("effect", "f", "kl", "r2")}, design[2]
    who = speakers_of_clips(*design[:2], np.random.default_rng(0))
    clips = spoken_by([f"s{n}" for n in who])
    for rng, scorer, voice in trials(*design):
        a, b, c = (voice() + rng.normal(size=len(scorer.targets)) for _ in range(3))
        found["effect"].append(scorer.mean(1 + a))
        found["f"].append(Estimate.of(scorer.means(4 + a) / scorer.means(5 + a / 2 + b / 2)))
        found["kl"].append(Estimate.positive(scorer.means(np.exp(c / 2))))
        numbers = NumberScorer(rng.normal(size=len(a)), clips)
        found["r2"].append(numbers.plain(numbers.targets + a / 3))
    variance = 1 + spread**2
    truths = {"effect": 1, "f": 0.8, "kl": np.exp(variance / 8), "r2": 1 - variance / 9}
    assert all(covers(found[name], truth) >= LEAST for name, truth in truths.items()), {
        n: covers(found[n], t) for n, t in truths.items()
    }


@pytest.mark.parametrize("design", DESIGNS[:2])
def test_the_equal_error_rate(design):
    found = []
    for rng, scorer, voice in trials(*design):
        scores = 3 * scorer.targets + voice() + rng.normal(size=len(scorer.targets))
        found.append(
            scorer.share(equal_error_rate(scorer.counts, scorer.targets == 1, scores), True)
        )
    assert covers(found, stats.norm.sf(1.5 / np.hypot(1, design[2]))) >= LEAST


def test_no_mistake_is_no_certainty():
    targets = np.arange(48) % 2
    found = LabelScorer(targets, spoken_by([None] * 48)).score(targets)
    expected = stats.binomtest(48, 48).proportion_ci(method="wilson")
    assert (found.low, found.high) == pytest.approx(expected)


@pytest.mark.parametrize("test", ["among_seeds", "with_one", "between"])
@pytest.mark.parametrize("own_luck", [0, 0.005, 0.02])
@pytest.mark.slow
def test_sharing_is_seldom_claimed_without_cause_and_mostly_found_with_it(test, own_luck):
    rng = np.random.default_rng(0)

    def claimed(lead):
        ours, theirs = (
            sharing.Searches([(rng.normal(), 1) for _ in range(3)], (rng.normal(), 0)) for _ in "ab"
        )
        others = {"among_seeds": (), "with_one": (theirs.seeds[0],), "between": (theirs,)}[test]

        def overlap(a, b):
            return 0.2 + own_luck * (a[0] + b[0]) + 0.01 * rng.normal() + lead * a[1] * b[1]

        return getattr(sharing, test)(ours, *others, overlap).is_shown

    assert np.mean([claimed(0) for _ in range(1000)]) <= 0.05
    assert np.mean([claimed(0.15) for _ in range(200)]) > 0.6
