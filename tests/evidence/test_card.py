"""The card must be able to say no."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import earwire
from earwire.circuit.graph import Graph
from earwire.circuit.matrices import MaskedWeights
from earwire.circuit.network import Network
from earwire.circuit.probe import fit_head
from earwire.discovery.pipeline import Discovery
from earwire.discovery.settings import Settings
from earwire.evidence import baselines, controls
from earwire.evidence.card import QUESTIONS
from earwire.evidence.metrics import Scorer
from earwire.runs.judging import judge
from support.audio import PITCHES, spoken_by, tone, write_table
from support.models import random_blocks, random_masks
from support.planted import EDGES, edge_names, planted_problem


def warned(summary):
    return {name for name, check in summary["evidence"].items() if check["warning"]}


def test_every_question_is_answered_or_says_that_it_was_not(finished):
    assert list(finished["evidence"]) == list(QUESTIONS)
    for check in finished["evidence"].values():
        assert check["ran"] == (check["value"] is not None) == (check["interval"] is not None)
        assert check["ran"] != check["sentence"].startswith("Not run")


def test_tones_need_no_blocks(finished):
    assert "blocks" in warned(finished) and not warned(finished) & {"works", "shortcut"}
    assert finished["verdict"].startswith("Works on new speakers, but")
    assert "the front end alone does as well" in finished["verdict"]


def test_shuffled_labels_do_not_work(tmp_path, quick):
    rng, names = np.random.default_rng(0), list(PITCHES)
    clips = [
        (tone(rng.uniform(300, 3000), rng), rng.choice(names), f"s{n // 4}") for n in range(120)
    ]
    summary = earwire.discover(write_table(tmp_path / "data", clips), tmp_path / "run", **quick)
    assert "works" in warned(summary)
    assert not summary["verdict"].startswith("Works")


def test_labels_that_only_duration_separates_are_a_shortcut(tmp_path, quick):
    rng, lengths = np.random.default_rng(0), {"short": 0.06, "long": 0.5}
    takes = [(label, f"s{n // 2}") for n in range(60) for label in lengths]
    clips = [
        (tone(500, rng, lengths[label] * rng.uniform(0.9, 1.1)), label, who) for label, who in takes
    ]
    summary = earwire.discover(write_table(tmp_path / "data", clips), tmp_path / "run", **quick)
    assert summary["evidence"]["shortcut"]["value"] == 1
    assert "duration, loudness and silence alone do as well" in summary["verdict"]
    assert summary["evidence"]["works"]["details"]["eer"]["value"] < 0.3


def test_a_circuit_no_better_than_random_is_called_so(tmp_path):
    """The label can be read from the input, so it survives almost any mask."""
    dataset, encoder, _ = planted_problem(False, "plain", trace=2.0)
    found = Discovery(dataset, encoder, Settings(setup="frozen"), tmp_path).run()
    drawn = torch.rand(encoder.blocks.shape.size, generator=torch.Generator().manual_seed(0)) < 0.05
    network, train = found.network.with_weights(drawn), dataset.indices("train")
    pooled = found.features.map(network, train)
    head = fit_head(found.task, train, pooled, train, pooled)
    _, result = judge(replace(found, network=network, head=head), dataset, Settings())
    assert result["accuracy"]["circuit"] == 1
    assert warned(result) == {"luck", "blocks", "needed"}


def test_masks_that_fit_nothing_are_never_a_success(tmp_path, tones, quick):
    summary = earwire.discover(
        tones,
        tmp_path / "run",
        **quick | {"edge_density": 0.001, "weight_density": 1e-5, "steps": 1},
    )
    assert summary["status"] == "collapsed" and "collapsed" in summary["verdict"]


def test_controls_that_do_as_well_are_called_so():
    targets = np.arange(100) % 2
    good, poor = (controls.Outcome(p, 1.0, [], None, None) for p in (targets, np.zeros(100)))
    scorer = Scorer(targets, spoken_by([None] * 100), False)
    base = {
        "random-head": good,
        "random-baseline": poor,
        "random-blocks": poor,
        "shuffled-labels": poor,
    }
    assert controls.pretraining(scorer, good, base).warning is None
    assert (
        "random encoder"
        in controls.pretraining(scorer, good, base | {"random-baseline": good}).warning
    )
    assert (
        "random blocks"
        in controls.pretraining(scorer, good, base | {"random-blocks": good}).warning
    )


def test_seeds_that_share_only_chance_are_called_so():
    blocks = random_blocks(heads=6)
    graph = Graph(3, 6)
    a, b, c = (
        controls.Outcome(None, 1, [], None, random_masks(blocks, seed=s)[2]) for s in range(3)
    )
    assert "chance" in controls.repeatable(blocks.shape, graph, [a, b, c], None).warning
    assert controls.repeatable(blocks.shape, graph, [a, a, a], ("other", b)).warning is None
    assert (
        "another task" in controls.repeatable(blocks.shape, graph, [a, a, a], ("other", a)).warning
    )


@pytest.mark.parametrize("window", [None, "qkv-mlp"])
def test_random_circuits_are_connected_and_of_the_same_size(window):
    blocks = random_blocks(blocks=4, heads=6)
    graph, mask, edges = random_masks(blocks, edges=0.15, window=window)
    like = Network(MaskedWeights(blocks, mask), graph, edges)
    drawn = baselines.random_circuit(like, np.random.default_rng(0))
    assert drawn.edges.sum() == graph.live_edges(drawn.edges).sum() == graph.live_edges(edges).sum()
    assert (graph.fed_nodes(drawn.edges) | ~drawn.live_nodes).all()
    assert drawn.weights.mask.sum() == mask.sum() > 3 * (drawn.weights.mask & mask).sum()


def test_eap_ig_is_complete_and_finds_the_planted_edges(tmp_path):
    dataset, encoder, _ = planted_problem(False)
    found = Discovery(dataset, encoder, Settings(setup="frozen"), tmp_path).run()
    network, clips = found.network, range(32)
    batch = found.features.batch(clips)
    fill = network.sources(batch).mean(1, keepdim=True)
    scores = baselines.eap_ig(network, found.head, found.task, batch, clips, fill, steps=50)
    empty = network.with_edges(torch.zeros_like(network.gates))
    losses = [found.task.fidelity(found.head(n(batch, fill)), clips) for n in (empty, network)]
    assert scores.sum().item() == pytest.approx((losses[0] - losses[1]).item(), rel=0.05)
    chosen = edge_names(network.graph, baselines.greedy_edges(network.graph, scores, 5))
    # The key saturates the softmax while the value is still near zero, so it gets little credit.
    assert chosen >= EDGES - {"input->a0.h1<k>"}
