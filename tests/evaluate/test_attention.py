import numpy as np
import pytest
import torch

from earwire.evaluate.attention import AttentionTally, Timeline
from earwire.speech.medium import SPEECH

PLACES = np.arange(40)
ROWS = np.ones((40, 1))


def verdict(weights):
    """Of the last ten queries, in a clip whose first four frames are silent."""
    tally = AttentionTally(1, SPEECH)
    attention = torch.tensor(weights / weights.sum(1, keepdims=True)).float()
    tally.add(attention, (PLACES >= 30) / 10, Timeline(PLACES / 50, PLACES < 4, 40))
    return tally.verdict()


@pytest.mark.parametrize(
    ("looks", "weights"),
    [
        ("itself", np.eye(40)),
        ("silence", ROWS * (PLACES < 4)),
        ("context", ROWS * (abs(PLACES - 12) < 4)),
        ("everywhere", np.ones((40, 40))),
    ],
)
def test_a_heads_attention_is_named_by_where_it_goes(looks, weights):
    assert verdict(weights).looks == looks


def test_a_head_that_looks_back_says_how_far_and_what_it_reads():
    attention = verdict(np.roll(np.eye(40), -4, 1))
    assert (attention.looks, attention.offset, attention.share) == ("offset", -4, 1)
    assert attention.reads == [28 / 50, 33 / 50]
