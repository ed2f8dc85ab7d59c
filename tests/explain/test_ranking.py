"""The search for neurons to cut, where its cut harms other words."""

from dataclasses import dataclass

import pytest
import torch

from earwire.explain.cuts import Cutter
from earwire.explain.passes import ModelPasses
from earwire.explain.ranking import MENDING_ROUNDS, ROUNDS, NeuronSearch
from earwire.model.passes.matrices import MaskedWeights
from earwire.question.decision import Decision
from support.models import assert_close, random_blocks, random_clips

WINDOW = slice(2, 10)


@dataclass(frozen=True, eq=False, kw_only=True)
class Neighbours(Decision):
    """The margin is one value of the output. The other words are lost if another falls too far."""

    uncut: torch.Tensor
    bearable: float

    def margin(self, final):
        return final[WINDOW, 0].sum()

    def answer_from(self, final):
        return self.answer

    def elsewhere(self, final):
        return 0.2 * (self.uncut - final)[WINDOW, :2].sum()

    def keeps_other_words(self, final):
        return bool(self.elsewhere(final) <= self.bearable)


def searched(bearable, count=30):
    blocks = random_blocks()
    (frames,) = random_clips(blocks, [12])
    means = {}

    def keep(sublayer, values):
        means[sublayer] = values.mean(0)
        return values

    cutter = Cutter(ModelPasses(MaskedWeights(blocks), frames, keep), means)
    words = {"answer": "a", "rival": "b", "written": "a", "instead": "b", "start": 0, "end": 1}
    decision = Neighbours(**words, uncut=cutter.passes.final, bearable=bearable)
    search = NeuronSearch(cutter, decision, cutter.slopes(WINDOW, decision.margin), count)
    rounds = len(list(search.rounds()))
    assert_close(search.final, cutter.run(cutter.at_means(search.best))[0])
    return search, decision, rounds


@pytest.fixture(scope="module")
def unmended():
    search, decision, rounds = searched(bearable=torch.inf)
    assert rounds == ROUNDS
    return search.best, decision.elsewhere(search.final).item()


def test_a_cut_that_harms_other_words_is_mended(unmended):
    cut, harm = unmended
    assert harm > 0
    search, decision, rounds = searched(bearable=harm / 2)
    assert rounds > ROUNDS and set(search.best) != set(cut)
    assert decision.keeps_other_words(search.final)
    assert decision.margin(search.final) < decision.margin(decision.uncut)


def test_a_cut_that_cannot_be_mended_stays(unmended):
    search, _, rounds = searched(bearable=-torch.inf)
    assert rounds == ROUNDS + MENDING_ROUNDS
    assert search.best == unmended[0]


def test_a_small_cut_spares_no_neuron_for_mending():
    _, _, rounds = searched(bearable=-torch.inf, count=5)
    assert rounds == ROUNDS
