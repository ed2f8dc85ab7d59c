"""Faithful searches from end to end, and their figures against a slow count."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import earwire
from earwire import EarwireError
from earwire.cli import main
from earwire.datasets.counterfactuals import with_counterfactuals
from earwire.explain import tracing as paths
from earwire.explain.response import Response
from earwire.model.passes.oracle import oracle_forward
from earwire.present import terminal
from earwire.runs.folder.registry import find
from earwire.runs.folder.tensors import Stored
from earwire.runs.untested import graph_of
from earwire.search import loop
from earwire.search.circuits import find_circuit
from earwire.search.faithful.attribution import circuit_of
from earwire.search.faithful.pruning import RankingPhase
from earwire.search.settings import Settings
from support.audio import tone, write_table, write_wav
from support.pairs import save_speaking_whisper, write_pairs, write_rows
from support.planted import EDGES, edge_names, planted_problem
from support.text import ANSWERS, FILLERS, write_prompts

pytestmark = pytest.mark.slow


def held_out(summary):
    return [clip for clip in find(summary["path"]).clips if clip.split == "test"]


@pytest.mark.parametrize("post_norm", [True, False])
@pytest.mark.parametrize("method", ["learned", "eap-ig"])
def test_both_methods_find_a_planted_circuit(method, post_norm, tmp_path):
    dataset, model, _ = planted_problem(post_norm, f"paired-{post_norm}", trace=0)
    dataset = with_counterfactuals(dataset, lambda clip: clip.seconds)
    settings = Settings(setup="faithful", method=method, edge_density=7.5 / 110)
    network = find_circuit(dataset, model, settings, tmp_path).circuit.network
    assert network.topology.total == 110
    assert edge_names(network.topology, network.edges) >= EDGES and network.edges.sum() <= 7


def test_the_figures_are_the_oracles(faithful):
    circuit, margins, kls = earwire.load(faithful["path"]), [], []
    blocks, edges = circuit.model.blocks, circuit.network.gates
    ones, every = torch.ones(blocks.shape.size), circuit.network.topology.edges
    for clip in held_out(faithful):
        batch = Response(circuit, circuit.model.utterance_of(clip)).batch
        fill = circuit.network.ablation.fill(batch)
        passes = [
            oracle_forward(blocks, ones, gates.float(), frames, fill)
            for gates, frames in ((every, batch.frames), (edges, batch.frames), (every, fill[0]))
        ]
        sign = 1 if clip.label == circuit.labels[0] else -1
        margins.append(
            [-sign * circuit.question.readout.scores(x, batch).diff().item() for x in passes]
        )
        full, ours, _ = (circuit.model.head(x)[2:9].log_softmax(1) for x in passes)
        kls.append((full.exp() * (full - ours)).sum(1).mean().item())
    full, ours, empty = np.mean(margins, 0)
    assert faithful["margin"] == pytest.approx(
        {"full": full, "circuit": ours, "empty": empty}, 1e-3
    )
    own = faithful["faithfulness"]
    assert own["value"] == pytest.approx((ours - empty) / (full - empty), 1e-3)
    assert own["kl"] == pytest.approx(np.mean(kls), 1e-2)
    assert faithful["weight_density"] == 1
    sizes, values = np.array([(p["edge_density"], p["value"]) for p in own["curve"]]).T
    assert (sizes[0], values[0], sizes[-1], values[-1]) == (0.001, 0, 1, 1)
    assert own["cmd"] == pytest.approx(np.trapezoid(abs(1 - values), sizes))
    assert faithful["heads"] == circuit.nodes.query("kind == 'head'").node.tolist()


def test_the_circuit_has_the_models_margin_on_new_pairs(faithful, tmp_path):
    """The run's own test split is so small that its f has an interval of 0.4 to 2."""
    found = earwire.evaluate(faithful["path"], write_pairs(tmp_path, speakers=45), unseen=True)
    assert found["clips"] > 120 and 0.8 < found["faithfulness"]["value"] < 1.2


def test_the_card_and_the_stored_scores(faithful):
    card, stored = faithful["evidence"], Stored.load(find(faithful["path"]))
    assert card["needed"]["value"] < 0.3 and card["heads"]["ran"] and not card["luck"]["warning"]
    assert list(card["luck"]["details"]["sizes"]) == ["eap-ig", "learned", "random"]
    assert faithful["faithfulness"]["kl"] < card["luck"]["details"]["eap_ig"]["kl"]
    assert any("The model itself gives the right answer in" in note for note in faithful["notes"])
    assert circuit_of(stored.graph, stored.scores, 0.2).equal(stored.edges)


def test_evaluate_repeats_the_runs_figures_and_scores_new_words(faithful, tmp_path):
    rows = [
        [c.path, c.counterfactual.path, c.label, c.wrong, *c.scored, ""] for c in held_out(faithful)
    ]
    again = earwire.evaluate(faithful["path"], write_rows(tmp_path / "test.csv", rows))
    assert again["margin"] == pytest.approx(faithful["margin"], 1e-4)
    assert again["faithfulness"]["kl"] == pytest.approx(faithful["faithfulness"]["kl"], 1e-3)
    assert again["accuracy"]["circuit"] == faithful["accuracy"]["circuit"]
    renamed = [[*row[:2], row[2][0], row[3][0], *row[4:]] for row in rows]
    letters = earwire.evaluate(faithful["path"], write_rows(tmp_path / "letters.csv", renamed))
    assert letters["margin"]["full"] > 0 > letters["margin"]["empty"]


def test_a_clip_has_its_own_counterfactual_or_one_that_is_given_or_one_of_the_runs(
    faithful, tmp_path
):
    circuit, clip = earwire.load(faithful["path"]), held_out(faithful)[0]
    other = clip.counterfactual
    own = circuit.predict(shutil.copy(clip.path, tmp_path))
    given = circuit.predict(clip.path, counterfactual=other.path, scored=clip.scored)
    stored = circuit.view.stored.outputs["circuit"][0].softmax(0).tolist()
    for answer in (own, given):
        assert list(answer["probabilities"].values()) == pytest.approx(stored, abs=1e-4)
    assert own["counterfactual"] == other.name and "warning" not in own
    alone = circuit.predict(np.sin(np.arange(4000) * 0.118), rate=16000)
    chosen = next(c for c in circuit.view.clips if c.name == alone["counterfactual"])
    assert (alone["label"], chosen.label) == ("lo", "hi") and "warning" not in alone
    named = circuit.predict(np.sin(np.arange(4000) * 0.118), rate=16000, counterfactual=chosen.path)
    assert named["probabilities"] == alone["probabilities"]
    full = circuit.respond(np.sin(np.arange(4000) * 0.118), 16000).full_answer
    assert abs(np.log(full["probabilities"]["hi"] / alone["probabilities"]["hi"])) > 0.1
    heard = Response(circuit, circuit.model.utterance_of(clip)).batch.swapped()
    empty = circuit.question.readout.scores(circuit.network.with_edges(None)(heard), heard)[
        0
    ].softmax(0)
    deaf = circuit.ablate(clip.path, "input")["probabilities"]
    assert list(deaf.values()) == pytest.approx(empty.tolist(), abs=1e-4)

    traced = circuit.trace(clip.path, contrast=(clip.label, clip.wrong))
    edge = traced["edges"][0]
    cut = circuit.ablate(clip.path, f"{edge['source']}->{edge['target']}")["probabilities"]
    margin = np.log(cut[clip.label] / cut[clip.wrong])
    assert traced["margin"] - edge["effect"] == pytest.approx(margin, abs=1e-3)
    with pytest.raises(EarwireError, match="before the scored stretch"):
        circuit.predict(clip.path, scored=(5, 6))


def test_it_exports_and_opens_elsewhere_but_is_no_module(faithful, pairs, tmp_path, new_home):
    for format in ("zip", "eap-json", "graphml", "html", "csv"):
        earwire.export(faithful["path"], format, tmp_path / f"run.{format}")
    with pytest.raises(EarwireError, match="makes no module"):
        earwire.export(faithful["path"], "module", tmp_path / "module")
    edges = json.loads((tmp_path / "run.eap-json").read_text())["edges"].values()
    assert all(edge["in_graph"] <= (edge["search_score"] >= 1) for edge in edges)
    new_home()
    imported = earwire.import_run(tmp_path / "run.zip")
    assert imported["faithfulness"] == faithful["faithfulness"]
    with pytest.raises(EarwireError, match=r"has none here.*--counterfactual"):
        earwire.predict(imported["path"], pairs.parent / "lo/0.wav")
    assert str(pairs.parent) not in (Path(imported["path"]) / "clips.json").read_text()


def test_a_search_that_is_interrupted_in_each_phase_ends_as_an_unbroken_one(
    faithful, pairs, faithfully, tmp_path, monkeypatch
):
    due = ["attribution", "pruning", "ranking"]

    def interrupting(path, *more, write=loop.write_tensors):
        write(path, *more)
        if path.stem in due:
            due.remove(path.stem)
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(loop, "write_tensors", interrupting)
    while due:
        with pytest.raises(KeyboardInterrupt):
            earwire.discover(pairs, tmp_path / "run", **faithfully)
    again = earwire.discover(pairs, tmp_path / "run", **faithfully)
    ours, theirs = (Stored.load(find(run["path"])).scores for run in (again, faithful))
    assert ours.equal(theirs)


def test_a_model_that_shows_no_contrast_stops_the_search(faithfully, tmp_path):
    reversed_answers = write_pairs(tmp_path / "pairs", ("hi", "lo"))
    with pytest.raises(EarwireError, match=r"of 40 training pairs.*margin is -.*no contrast"):
        earwire.discover(reversed_answers, tmp_path / "run", **faithfully)
    fitted = earwire.discover(
        reversed_answers, tmp_path / "fitted", **faithfully | {"steps": 6}, readout="fitted"
    )
    assert fitted["accuracy"]["circuit"] > 0.9


def test_any_labelled_set_gets_pairs_and_a_headless_encoder_a_fitted_head(
    tones, tiny_model, tmp_path, capsys
):
    options = ["--model", tiny_model, "--setup", "faithful", "--method", "eap-ig"]
    assert main(["discover", str(tones), *options, "--edge-density", "0.5"]) == 0
    said = capsys.readouterr()
    assert "A head that was fitted to other recordings gives" in said.err and "CMD" in said.out
    clips = find("tones-quick-faithful").clips
    assert all(c.wrong == c.counterfactual.label != c.label for c in clips)
    assert all(
        (c.speaker, c.split) == (c.counterfactual.speaker, c.counterfactual.split) for c in clips
    )
    again = earwire.evaluate("tones-quick-faithful", tones)
    assert again["faithfulness"]["value"] > 0.7


def test_whisper_and_a_text_model_are_searched_with_their_own_heads(tiny_decoder, tmp_path):
    whisper = str(save_speaking_whisper(tmp_path / "whisper"))
    sides = [write_pairs(tmp_path / "tones").parent / word / "0.wav" for word in ("lo", "hi")]
    a, b = earwire.lens(sides, model=whisper, tokens=list(ANSWERS))
    odds = np.log(a["blocks"][-1]["probabilities"][0]) - np.log(b["blocks"][-1]["probabilities"][0])
    answers = [list(ANSWERS)[place] for place in (odds.argmax(), odds.argmin())]
    spoken = write_pairs(tmp_path / "tones", answers, speakers=8)

    prompts = [f"the {a} {b} {c}" for a in FILLERS for b in FILLERS for c in ("cat", "dog")]
    seen = earwire.lens(prompts, model=tiny_decoder, tokens=["purrs", "barks"])
    odds = -np.diff(np.log([one["blocks"][-1]["probabilities"][-1] for one in seen]))[:, 0]
    pairs = [sorted(two, key=lambda n: -odds[n]) for two in np.arange(len(prompts)).reshape(-1, 2)]
    rows = [[prompts[a], "purrs", "barks", prompts[b]] for a, b in pairs]
    header = ("prompt", "correct", "wrong", "counterfactual")
    typed = write_prompts(tmp_path / "prompts.csv", rows, header)

    for data, model in ((spoken, whisper), (typed, tiny_decoder)):
        run = earwire.discover(data, model=model, setup="faithful", steps=8, edge_density=0.4)
        assert 0.6 < run["faithfulness"]["value"] < 1.4
        assert Stored.load(find(run["path"])).readout is None
        assert earwire.evaluate(run["path"], data)["faithfulness"]["value"] > 0.6


def test_checks_add_seeds_and_a_study_runs_the_method(pairs, tiny_ctc, tmp_path):
    lines = ['setups = ["faithful"]', 'method = "eap-ig"', "edge_density = 0.3", "steps = 2"]
    lines += ["[models]"]
    lines += [f"tiny = '{tiny_ctc}'", "[tasks.tones]", f"data = '{pairs}'"]
    (tmp_path / "study.toml").write_text("\n".join(lines))
    (row,) = earwire.study(tmp_path / "study.toml", tmp_path / "out")
    (manifest,) = (tmp_path / "out").rglob("run.json")
    checked = earwire.check(manifest.parent)
    assert row["setup"] == "faithful" and list(checked["phases"]) == ["attribution"]
    assert checked["evidence"]["repeatable"]["value"] > 0.5
    assert sorted(path.name for path in manifest.parent.glob("controls/*")) == ["seed-1", "seed-2"]


def test_options_that_cannot_apply_are_refused(pairs, tones, tiny_ctc):
    for data, choices, cause in (
        (pairs, {}, "only a faithful search reads"),
        (tones, {"method": "eap-ig"}, "no use for"),
        (pairs, {"setup": "faithful", "window": "qk"}, "no window"),
        (tones, {"setup": "faithful", "readout": "own"}, "no head of its own"),
    ):
        with pytest.raises(EarwireError, match=cause):
            earwire.discover(data, model=tiny_ctc, **choices)


def test_numbers_make_no_pairs():
    dataset, _, _ = planted_problem(True)
    with pytest.raises(EarwireError, match="numbers"):
        with_counterfactuals(replace(dataset, numeric=True), len)


def test_a_fitted_head_is_judged_on_recordings_that_it_never_saw(tiny_model, tmp_path):
    """Twenty-one training clips in 32 dimensions can be given any labels."""
    rng = np.random.default_rng(0)
    clips = [(tone(rng.uniform(200, 900), rng), rng.choice(["a", "b"]), "") for _ in range(30)]
    with pytest.raises(earwire.EarwireError, match=r"fitted to other recordings.*no contrast"):
        earwire.discover(write_table(tmp_path, clips), model=tiny_model, setup="faithful", steps=2)


def test_there_is_no_f_where_the_model_does_no_better_than_no_edge(faithful, tmp_path):
    found = earwire.evaluate(faithful["path"], write_pairs(tmp_path, ("hi", "lo"), speakers=2))
    assert found["margin"]["full"] < found["margin"]["empty"]
    assert found["faithfulness"]["value"] is None and "f = undefined" in terminal.evaluation(found)


def test_a_long_pair_is_traced_with_no_gradient_and_to_the_same_effects(
    faithful, pairs, monkeypatch
):
    def effects():
        circuit = earwire.load(faithful["path"])
        response = circuit.respond(pairs.parent / "lo/0.wav")
        tracer = response.tracer(circuit.question.contrast(*circuit.labels[:2]))
        tracer.advance()
        return tracer.effects

    usual = effects()
    monkeypatch.setattr(paths, "_MOST_GUESSED_VALUES", 0)
    monkeypatch.setattr("earwire.question.gate_gradients._at_open_gates", None)
    assert effects() == pytest.approx(usual, abs=1e-5)


def test_a_stretch_must_lie_in_both_sides(faithful, pairs, tmp_path):
    brief = write_wav(tmp_path / "brief.wav", tone(3100, np.random.default_rng(0), 0.08))
    for scored in ((0.1, 0.18), (0.04, 0.18)):
        with pytest.raises(earwire.EarwireError, match=r"brief\.wav ends at 0\.08 s"):
            earwire.predict(
                faithful["path"], pairs.parent / "lo/0.wav", counterfactual=brief, scored=scored
            )


def test_each_speaker_has_the_f_of_their_own_pairs(faithful, tmp_path):
    clips = held_out(faithful)
    rows = [[c.path, c.counterfactual.path, c.label, c.wrong, *c.scored, c.speaker] for c in clips]
    every = earwire.evaluate(faithful["path"], write_rows(tmp_path / "all.csv", rows), by="speaker")
    last = every.rows[-1]
    own = [row for row in rows if row[-1] == last.speaker]
    alone = earwire.evaluate(faithful["path"], write_rows(tmp_path / "one.csv", own)).faithfulness
    assert len(own) < len(rows)
    assert (last.f, last.kl) == pytest.approx((alone.value, alone.kl), rel=1e-3)


def test_a_circuit_is_told_before_it_is_ranked_and_tested(tmp_path):
    dataset, model, _ = planted_problem(True, "paired-True", trace=0)
    dataset = with_counterfactuals(dataset, lambda clip: clip.seconds)
    settings = Settings(setup="faithful", edge_density=7.5 / 110, steps=20)
    told = []
    circuit = find_circuit(dataset, model, settings, tmp_path, told.append).circuit
    (place,) = [place for place, progress in enumerate(told) if progress.circuit]
    assert told[place + 1].stage == RankingPhase.title != told[place - 1].stage
    assert [edge.name for edge in graph_of(told[place].circuit).edges] == circuit.wiring.names
