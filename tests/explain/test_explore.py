"""Tracing, cutting and exports, against the literal oracle."""

import csv
import io
import json
import zipfile
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import torch

import earwire
from earwire.circuit import Circuit
from earwire.errors import EarwireError
from earwire.evaluate.importance import survey
from earwire.evaluate.roles import cut_nodes
from earwire.evaluate.sample import Sample
from earwire.explain import leading
from earwire.explain.differences import switch_point
from earwire.model.features import Features
from earwire.model.passes.oracle import oracle_forward
from earwire.present import terminal
from earwire.progress import silent
from earwire.runs.cutting import Cutting
from earwire.runs.folder.notes import annotate, read_notes
from earwire.runs.folder.registry import find
from earwire.search.circuits import find_circuit
from earwire.search.settings import Settings
from earwire.speech.audio import read_audio
from earwire.speech.spectrogram import spectrogram
from earwire.storage import read_tensors, write_tensors
from support.audio import zip_of
from support.models import assert_close
from support.planted import planted_problem


@pytest.fixture(scope="module")
def circuit(finished):
    return Circuit.of(find(finished["path"]))


def means(circuit):
    return torch.from_numpy(circuit.view.importance.means)


def literal_logits(circuit, frames, cut=(), fill=None):
    """A pruned edge carries nothing. With a `fill`, an edge that the user cuts carries that."""
    network, wiring = circuit.network, circuit.view.wiring
    gates, where = network.edges.float(), (wiring.rows[list(cut)], wiring.sources[list(cut)])
    gates[where] = 0
    filled = torch.zeros_like(network.edges)
    filled[where] = True
    whole = None
    if fill is not None:
        whole = torch.zeros(len(network.topology.sources), *fill.shape[1:])
        whole[wiring.nodes] = fill
    pooled = oracle_forward(
        network.blocks, network.weights.mask.float(), gates, frames, whole, filled
    )
    return (
        circuit.question.readout(pooled.mean(0, keepdim=True))[0] / circuit.view.stored.temperature
    )


@pytest.mark.parametrize("cut", ["zero", "mean"])
def test_a_traced_effect_is_what_cutting_the_edge_does(circuit, tones, cut):
    answer = earwire.trace(circuit.view.run.path, tones / "0.wav", cut=cut)
    frames = circuit.model.front_end(read_audio(tones / "0.wav"))
    logits, names = literal_logits(circuit, frames), circuit.view.wiring.names
    best, second = logits.argsort(descending=True)[:2]
    assert (answer["label"], answer["margin"]) == (
        "low",
        pytest.approx((logits[best] - logits[second]).item(), abs=1e-3),
    )
    assert len(answer["edges"]) == len(names) and all(edge["measured"] for edge in answer["edges"])
    for edge in answer["edges"][::4]:
        place = names.index(f"{edge['source']}->{edge['target']}")
        without = literal_logits(
            circuit, frames, [place], means(circuit) if cut == "mean" else None
        )
        assert edge["effect"] == pytest.approx(
            answer["margin"] - (without[best] - without[second]).item(), abs=2e-3
        )
    assert (answer["strongest_path"][0], answer["strongest_path"][-1]) == ("input", "logits")


def test_a_costly_trace_cuts_its_leading_edges_and_marks_the_others(circuit, tones, monkeypatch):
    def named(answer):
        return {(edge["source"], edge["target"]): edge for edge in answer["edges"]}

    clip = tones / "0.wav"
    exact = named(circuit.trace(clip))
    monkeypatch.setattr(leading, "_MOST_WORK", 0)
    monkeypatch.setattr(leading, "_CUT", 3)
    answer = circuit.trace(clip)
    assert all(edge["measured"] for edge in answer["edges"][:3])
    assert not all(edge["measured"] for edge in answer["edges"])
    for (source, target), edge in named(answer).items():
        if edge["measured"] or target == "logits":
            assert edge["effect"] == pytest.approx(exact[source, target]["effect"], abs=1e-4)
    measured = {(s, t.partition("<")[0]) for (s, t), e in named(answer).items() if e["measured"]}
    assert set(pairwise(answer["strongest_path"])) <= measured
    assert f"--top {len(exact)} cuts all" in terminal.trace(answer)
    assert named(earwire.trace(circuit.view.run.path, clip, top=len(exact))) == exact
    assert not any(edge["measured"] for edge in circuit.trace(clip, top=0)["edges"])
    with pytest.raises(EarwireError, match="cannot be -1"):
        circuit.trace(clip, top=-1)


def test_estimates_are_marked_and_stretches_of_time_add_up(circuit, tones):
    heard = circuit.respond(tones / "0.wav")
    tracer = heard.tracer(circuit.question.contrast("low", "high"))
    tracer.advance(0)
    assert tracer.measured.sum() == 1
    tracer.advance()
    assert tracer.within(0, 0.4) + tracer.within(0.4, 1) == pytest.approx(tracer.effects, abs=1e-5)
    heard = heard.utterance
    silenced = heard.silenced(0.05, 0.1).content
    assert not silenced[800:1600].any() and np.array_equal(silenced[1700:], heard.content[1700:])
    assert spectrogram(heard.content, heard.rate).mean(1).argmax() == pytest.approx(
        300 / 62.5, abs=1
    )
    assert switch_point([3, 1, -3]) == 2.25 and switch_point([1, 2]) is None


@pytest.mark.parametrize("kind", ["zero", "mean", "resample"])
def test_an_ablation_equals_the_oracle(circuit, kind):
    clips = [c for c in circuit.view.run.clips if c.seconds == 0.25][::6]
    ablation = Cutting(circuit, clips, ["input"], kind)
    ablation.advance()
    frames = Features.cached(circuit.model, ablation.clips)
    for place, answer in enumerate(ablation.answers()):
        other = circuit.network.sources(frames.batch([place - 1]))[circuit.view.wiring.nodes]
        fill = {"zero": None, "mean": means(circuit), "resample": other}[kind]
        logits = literal_logits(circuit, frames[place], np.flatnonzero(ablation.cut), fill)
        assert answer["after"] == circuit.labels[logits.argmax()]
        assert_close(ablation._scores[place][1], logits)
    before, after = ablation.scores()
    assert after == np.trace(ablation.confusion()) / len(clips) < before


@pytest.mark.parametrize("copies", [1, 2])
def test_a_resample_cut_needs_a_clip_that_differs(circuit, copies):
    with pytest.raises(earwire.EarwireError, match="no other clip"):
        Cutting(circuit, circuit.view.run.clips[:1] * copies, ["input"], "resample").advance()


def test_a_clip_that_has_changed_is_not_used(circuit):
    first, second = circuit.view.run.clips[:2]
    with pytest.raises(earwire.EarwireError, match="has changed since"):
        Cutting(circuit, [replace(first, path=second.path)], [], "zero").advance()


@pytest.mark.slow
def test_cuts_find_the_planted_nodes_and_edges(tmp_path):
    dataset, model, _ = planted_problem(False)
    found = find_circuit(dataset, model, Settings(setup="frozen"), tmp_path)
    whole = found.circuit
    importance = survey(whole, found.inputs)
    wiring = whole.wiring
    places = dataset.indices("validation")
    clips = [dataset.clips[place] for place in places]
    falls = cut_nodes(Sample(whole, clips), places, silent).falls
    assert set(sorted(falls, key=lambda node: -np.mean(falls[node]))[:3]) == {
        "input",
        "m0",
        "a0.h1",
    }
    assert {wiring.names[e] for e in np.argsort(-importance.edge_effects)[:2]} <= {
        "input->m0",
        "m0->logits",
        "a0.h1->logits",
        "input->a0.h1<v>",
        "input->a0.h1<k>",
    }


def exported(circuit, tmp_path, format):
    return Path(earwire.export(circuit.view.run.path, format, tmp_path / "new" / format)["path"])


def test_the_graph_formats_hold_the_same_edges(circuit, finished, tmp_path):
    live = dict(zip(circuit.view.wiring.names, circuit.view.effects, strict=True))
    eap = json.loads(exported(circuit, tmp_path, "eap-json").read_text())
    assert {n: e["score"] for n, e in eap["edges"].items() if e["in_graph"]} == live
    assert len(eap["edges"]) == finished["edges"]["total"] and eap["cfg"]["n_heads"] == 4
    graph = nx.read_graphml(exported(circuit, tmp_path, "graphml"), force_multigraph=True)
    assert {key: effect for _, _, key, effect in graph.edges(keys=True, data="effect")} == live
    assert json.loads(graph.graph["labels"]) == finished["labels"]
    rows = csv.DictReader(io.StringIO(exported(circuit, tmp_path, "csv").read_text("utf-8-sig")))
    assert {f"{r['source']}->{r['target']}": float(r["effect"]) for r in rows} == live
    with pytest.raises(earwire.EarwireError, match="part of a run"):
        earwire.export(circuit.view.run.path, "csv", circuit.view.run.path / "result.json")


def test_a_module_holds_only_live_weights_and_matches_the_masked_model(
    circuit, finished, tones, tmp_path
):
    module = exported(circuit, tmp_path, "module")
    tensors, facts = read_tensors(module)
    stored = sum(len(array) for name, array in tensors.items() if name.endswith(".values"))
    assert 0 < stored <= finished["live_weight_density"] * circuit.view.stored.shape.size
    (answer,) = earwire.predict(module, tones / "70.wav")
    logits = literal_logits(circuit, circuit.model.front_end(read_audio(tones / "70.wav")))
    assert list(answer["probabilities"].values()) == pytest.approx(
        logits.softmax(0).tolist(), abs=1e-4
    )
    name = next(name for name, array in tensors.items() if name.endswith(".index") and len(array))
    write_tensors(module, tensors | {name: tensors[name] + 1000}, facts)
    with pytest.raises(earwire.EarwireError, match="not a whole earwire module"):
        earwire.predict(module, tones / "70.wav")


def test_a_zip_opens_on_another_machine_with_its_notes(
    circuit, finished, tones, tmp_path, new_home
):
    archive = exported(circuit, tmp_path, "zip")
    new_home()
    first = earwire.import_run(archive)
    annotate(find(first["name"]), "m0", pinned=True, note="</script>ʃ")
    archive = earwire.export(first["name"], "zip", tmp_path / "with-notes.zip")["path"]
    assert (
        "</script>ʃ"
        not in Path(earwire.export(first["name"], "html", tmp_path / "a.html")["path"]).read_text()
    )
    second = earwire.import_run(archive)
    assert (first["name"], second["name"]) == ("tones-run", "tones-run-2")
    assert read_notes(find("tones-run-2")) == {
        "m0": {"pinned": True, "group": "", "note": "</script>ʃ"}
    }
    assert second["evidence"] == finished["evidence"]
    assert earwire.predict("tones-run-2", tones / "0.wav") == earwire.predict(
        finished["path"], tones / "0.wav"
    )
    with zipfile.ZipFile(archive) as file:
        assert not any(str(tones).encode() in file.read(name) for name in file.namelist())


@pytest.mark.parametrize(
    "file",
    [
        "run.json",
        "clips.json",
        "model.json",
        "result.json",
        "curves.json",
        "notes.json",
        "circuit.safetensors",
        "importance.safetensors",
    ],
)
@pytest.mark.parametrize("content", [b"", b"[1]"])
def test_a_damaged_zip_is_refused_and_leaves_nothing(circuit, tmp_path, new_home, file, content):
    with zipfile.ZipFile(exported(circuit, tmp_path, "zip")) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    (tmp_path / "bad.zip").write_bytes(zip_of(files | {f"tones-run/{file}": content}))
    home = new_home()
    with pytest.raises(earwire.EarwireError, match=r"bad\.zip cannot be imported"):
        earwire.import_run(tmp_path / "bad.zip")
    assert not list(home.glob("**/*.json"))
