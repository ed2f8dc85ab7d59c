"""The card must be able to say no."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import earwire
from earwire.evaluate import baselines, controls
from earwire.evaluate.card import CHECKS
from earwire.evaluate.metrics import LabelScorer
from earwire.evaluate.report import evaluate_search
from earwire.evaluate.rivals import Rivals
from earwire.evaluate.sharing import Searches
from earwire.model.passes.matrices import MaskedWeights
from earwire.model.topology import Topology
from earwire.present.card import finding, mark
from earwire.present.check_sentences import Terms
from earwire.question.network import Network
from earwire.question.probe import fit_readout
from earwire.search.circuits import find_circuit
from earwire.search.settings import Settings
from earwire.speech.medium import SPEECH
from support.audio import PITCHES, spoken_by, tone, write_table, write_tones
from support.models import Carrying, random_blocks, random_masks
from support.planted import EDGES, A, direction, edge_names, planted_problem

slow = pytest.mark.slow


def in_words(name, check):
    return finding(name, check, Terms("accuracy", SPEECH))


def warned(summary):
    return {name for name, check in summary["evidence"].items() if check.warning}


@slow
def test_every_question_is_answered_or_says_that_it_was_not(finished):
    assert list(finished["evidence"]) == [*CHECKS, "neurons"]
    for check in finished["evidence"].values():
        assert check["ran"] == (check["value"] is not None) == (check["interval"] is not None)
        assert check["ran"] != check["sentence"].startswith("Not run")


@slow
def test_tones_need_no_blocks(finished):
    assert "blocks" in warned(finished) and not warned(finished) & {"works", "shortcut"}
    assert finished["verdict"].startswith("Works on new speakers, but")
    assert "the front end alone does as well" in finished["verdict"]


@slow
def test_shuffled_labels_do_not_work(tmp_path, quick):
    rng, names = np.random.default_rng(0), list(PITCHES)
    clips = [
        (tone(rng.uniform(300, 3000), rng), rng.choice(names), f"s{n // 4}") for n in range(120)
    ]
    table = write_table(tmp_path / "data", clips)
    summary = earwire.discover(table, tmp_path / "run", **quick, blocks=1, edge_steps=5)
    assert "works" in warned(summary)
    assert not summary["verdict"].startswith("Works")


@slow
def test_labels_that_only_duration_separates_are_a_shortcut(tmp_path, tiny_model):
    rng, lengths = np.random.default_rng(0), {"short": 0.06, "long": 0.5}
    takes = [(label, f"s{n // 2}") for n in range(60) for label in lengths]
    clips = [
        (tone(500, rng, lengths[label] * rng.uniform(0.9, 1.1)), label, who) for label, who in takes
    ]
    summary = earwire.discover(
        write_table(tmp_path / "data", clips), tmp_path / "run", model=tiny_model, setup="frozen"
    )
    assert summary["evidence"]["shortcut"]["value"] == 1
    assert "duration, loudness and silence alone do as well" in summary["verdict"]
    assert summary["evidence"]["works"]["details"]["eer"]["value"] < 0.3


def with_network(found, network, refit=False):
    """As if the search had found this network and, if asked, a head for it."""
    readout = found.inputs.readout
    if refit:
        train = found.inputs.train
        pooled = found.inputs.features.map(readout.over(network), train)
        readout = fit_readout(found.inputs.task, train, pooled, train, pooled)
    question = replace(found.circuit.question, readout=readout)
    circuit = replace(found.circuit, network=network, question=question)
    return replace(found, circuit=circuit, inputs=replace(found.inputs, readout=readout))


@slow
def test_a_circuit_no_better_than_random_is_called_so(tmp_path):
    """The label can be read from the input, so it survives almost any mask."""
    dataset, model, _ = planted_problem(False, "plain", trace=2.0)
    found = find_circuit(dataset, model, Settings(setup="frozen"), tmp_path)
    drawn = torch.rand(model.blocks.shape.size, generator=torch.Generator().manual_seed(0)) < 0.05
    network = found.circuit.network.with_weights(drawn)
    _, measured = evaluate_search(with_network(found, network, refit=True))
    assert measured.scores["circuit"] == 1
    assert warned(measured) == {"luck", "blocks", "needed"}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """The planted model under a fitted head, with no masks."""
    dataset, model, _ = planted_problem(False)
    return find_circuit(dataset, model, Settings(setup="frozen"), tmp_path_factory.mktemp("c"))


def measured_with(whole, keep):
    """The figures of the edges whose names `keep` accepts."""
    graph = whole.circuit.network.topology
    edges = torch.zeros_like(graph.edges)
    for place in graph.edges.nonzero().tolist():
        edges[tuple(place)] = keep(str(graph.edge(*place)))
    return evaluate_search(with_network(whole, whole.circuit.network.with_edges(edges)))[1]


@slow
def test_a_circuit_that_lacks_only_idle_heads_is_faithful_under_every_cut(whole):
    card = measured_with(whole, lambda edge: not edge.startswith("a1.")).evidence
    for name in ("faithful", "ablation"):
        assert card[name].value > 0.95 and card[name].warning is None
    assert mark(in_words("gap", card["gap"])) == "good"


@slow
def test_edges_that_miss_both_cues_are_not_the_models_behaviour_and_no_cut_fails_them(whole):
    measured = measured_with(whole, lambda edge: edge in ("input->m1", "m1->logits"))
    assert {"faithful", "works", "blocks"} <= warned(measured)
    assert measured.evidence["faithful"].value < 0.5
    by_cut = measured.evidence["ablation"].details
    assert by_cut["mean"]["value"] >= by_cut["zero"]["value"] and not by_cut["mean"]["fails"]


@slow
def test_a_readout_that_counts_on_a_cut_edge_carrying_nothing_is_called_so(tmp_path):
    """Only the input reaches the logits, where m0's output would bury it."""
    dataset, model, _ = planted_problem(False, "plain", trace=2.0)
    model.blocks.shape.slots[0, "down"].bias(model.blocks.weights).copy_(50 * direction(A))
    found = find_circuit(dataset, model, Settings(setup="frozen"), tmp_path)
    edges = torch.zeros_like(found.circuit.network.gates)
    edges[-1, 0] = True
    network = found.circuit.network.with_edges(edges)
    check = evaluate_search(with_network(found, network, refit=True))[1].evidence["ablation"]
    assert check.details["zero"]["value"] == 1 and check.details["mean"]["value"] < 0.5
    assert in_words("ablation", check).warning.endswith("their source's mean or another clip")


@slow
def test_a_circuit_well_below_the_full_model_is_called_so(whole):
    one_cue = measured_with(whole, lambda edge: not edge.startswith("m0->"))
    gap = one_cue.evidence["gap"]
    assert gap.warning == "worse_than_model"
    assert gap.value == pytest.approx(one_cue.scores["circuit"] - one_cue.scores["full"])


@slow
def test_a_named_rival_meets_each_clip_once_and_answers_as_it_does_alone(whole):
    features = whole.inputs.features
    rivals = Rivals(whole.circuit, features, whole.inputs.task)
    met = []

    def network(batch):
        met.extend(batch.lengths)
        return whole.circuit.network(batch)

    rivals.pooled(network, [3, 1], "it")
    together = rivals.pooled(network, [0, 1, 2, 3], "it")
    assert len(met) == 4
    alone = [rivals.readout.over(network)(features.batch([place])) for place in range(4)]
    assert torch.allclose(together, torch.cat(alone), atol=1e-5)


@slow
def test_every_check_says_what_it_rests_on_and_too_little_earns_no_tick(
    finished, tmp_path, tiny_model
):
    for check in (check for check in finished["evidence"].values() if check["ran"]):
        assert f"{check['clips']} test clips of {check['speakers']} speakers" in check["sentence"]
    assert mark(finished["evidence"]["works"]) == "good"
    few = earwire.discover(write_tones(tmp_path, speakers=10), model=tiny_model, setup="frozen")
    assert "good" not in map(mark, few["evidence"].values()) and "only 2 tested" in few["verdict"]


@slow
def test_rivals_with_the_runs_own_head_are_not_said_to_be_refitted(finished):
    check = finished["evidence"]["luck"]
    refitted, own = check["sentence"].split("With the run's own head, ")
    assert "refitted" in refitted and "EAP-IG" not in refitted and "largest" not in refitted
    assert "EAP-IG" in own and "%" not in refitted.replace("95%", "")  # no second score of its own
    old = earwire.show(Path(__file__).parents[1] / "runs" / "formats" / "1")["evidence"]["luck"]
    assert "Only it and the random circuits had heads refitted" in old["sentence"]


@slow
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
    scorer = LabelScorer(targets, spoken_by([None] * 100))
    base = {
        "random-head": good,
        "random-baseline": poor,
        "random-blocks": poor,
        "shuffled-labels": poor,
    }
    assert controls.pretraining(scorer, good, base).warning is None
    for control, warning in {
        "random-baseline": "random_encoder_suffices",
        "random-blocks": "random_blocks_suffice",
    }.items():
        check = controls.pretraining(scorer, good, base | {control: good})
        assert check.warning == warning and in_words("pretraining", check).warning


def test_seeds_that_share_only_chance_are_called_so():
    blocks = random_blocks(heads=6)
    graph = Topology(3, 6)
    a, b, c = (
        controls.Outcome(None, 1, [], None, random_masks(blocks, seed=s)[2]) for s in range(3)
    )

    def checked(seeds, shuffled=None, other=None):
        check = controls.repeatable(blocks.shape, graph, Searches(seeds, shuffled), other)
        return in_words("repeatable", check)

    assert "chance" in checked([a, b, c]).warning
    assert checked([a, a, a], c, ("other", b)).warning is None
    assert "another task" in checked([a, a, a], c, ("other", a)).warning
    assert "shuffled labels" in checked([a, a, a], a).warning
    assert not checked([a, a, a]).conclusive and "cannot tell" in checked([a, a, a]).sentence


@pytest.mark.parametrize("window", [None, "qkv-mlp"])
def test_random_circuits_are_connected_and_of_the_same_size(window):
    blocks = random_blocks(blocks=4, heads=6)
    graph, mask, edges = random_masks(blocks, edges=0.15, window=window)
    like = Network(MaskedWeights(blocks, mask), graph, edges)
    drawn = baselines.random_circuit(like, np.random.default_rng(0))
    assert drawn.edges.sum() == graph.live_edges(drawn.edges).sum() == graph.live_edges(edges).sum()
    assert (graph.fed_nodes(drawn.edges) | ~drawn.live_nodes).all()
    assert drawn.weights.mask.sum() == mask.sum() > 3 * (drawn.weights.mask & mask).sum()


@slow
def test_eap_ig_is_complete_and_finds_the_planted_edges(whole):
    network = whole.circuit.network
    clips = range(32)
    batch = whole.inputs.features.batch(clips)
    network = network.under(Carrying(network.sources(batch).mean(1, keepdim=True)))
    scores = baselines.eap_ig(network, whole.inputs, batch, clips, steps=50)
    empty, readout = network.with_edges(torch.zeros_like(network.gates)), whole.inputs.readout
    losses = [
        whole.inputs.task.fidelity(readout.scores(n(batch), batch), clips) for n in (empty, network)
    ]
    assert scores.sum().item() == pytest.approx((losses[0] - losses[1]).item(), rel=0.05)
    chosen = edge_names(network.topology, baselines.greedy_edges(network.topology, scores, 5))
    # The key saturates the softmax while the value is still near zero, so it gets little credit.
    assert chosen >= EDGES - {"input->a0.h1<k>"}
