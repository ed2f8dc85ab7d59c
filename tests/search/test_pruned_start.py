"""Weight masks that start from the pruned model."""

from dataclasses import replace

import pytest
import torch

from earwire.model.blocks import Shape
from earwire.model.packed import Packed
from earwire.question.network import Network
from earwire.search.discogp.pruned_start import pruned_logits
from earwire.search.recipe import recipe_for
from earwire.search.settings import Settings
from support.models import random_blocks, random_clips

WHISPER_TINY = Shape(blocks=4, heads=6, width=384, hidden=1536, post_norm=False)


def test_it_is_nearer_to_the_model_than_as_many_of_the_largest_weights():
    blocks = random_blocks(post_norm=False)
    norms = blocks.norms.clone()
    norms[:, :, ::2] *= 0.02  # half of what each sublayer reads is then faint
    blocks = replace(blocks, norms=norms)
    batch = Packed.of(random_clips(blocks, (30, 30)))
    ours = pruned_logits(blocks, batch) > 0
    largest = torch.ones_like(ours)
    for slot in blocks.shape.slots.values():
        sizes = slot.matrix(blocks.weights).abs()
        slot.matrix(largest).copy_(sizes > sizes.quantile(1 - slot.matrix(ours).float().mean()))
    whole = Network.whole(blocks)
    errors = [(whole.with_weights(mask)(batch) - whole(batch)).norm() for mask in (ours, largest)]
    assert 0.25 < ours.float().mean() < 0.45
    assert errors[0] < 0.9 * errors[1]


@pytest.mark.parametrize(
    ("choices", "is_shallow", "phases"),
    [
        ({}, True, ["refit"]),
        ({"setup": "weights-only"}, True, ["weights"]),
        ({"preset": "quick"}, True, []),
        ({"weight_density": 0.05}, True, []),
        ({}, False, []),
    ],
)
def test_no_edges_are_learned_under_such_a_mask(choices, is_shallow, phases):
    settings = Settings(**{"preset": "standard"} | choices)
    recipe = recipe_for(settings, 900, 50, True, WHISPER_TINY, is_shallow)
    assert [name for name, each in recipe.phases.items() if each.departures.starts_pruned] == phases
