"""What a GPU needs of us, checked with none."""

import json
import logging
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch.nn import functional as F

import earwire
from earwire.model import devices
from earwire.model.products import rounding_allowed
from earwire.question.readouts.ctc import word_score
from earwire.search import gates
from support.audio import write_tones
from support.models import assert_close, save_tiny_model
from support.pairs import save_tiny_ctc, write_pairs

HERE = Path(__file__).parent
SMALL = {"num_hidden_layers": 2, "num_attention_heads": 2}


@pytest.mark.slow
def test_whole_searches_stay_on_their_device_and_no_step_waits(tmp_path):
    tones = write_tones(tmp_path / "tones", speakers=3)
    wavlm = save_tiny_model(tmp_path / "wavlm", family="wavlm", **SMALL)
    standard = {"model": wavlm, "preset": "standard", "steps": 3, "edge_steps": 4}
    pairs = write_pairs(tmp_path / "pairs", speakers=5)
    faithful = {"model": save_tiny_ctc(tmp_path / "ctc", **SMALL), "setup": "faithful", "steps": 12}
    runs = [
        (tones, tones / "0.wav", standard | {"edge_density": 0.2}),
        (pairs, pairs.parent / "hi/0.wav", faithful | {"edge_density": 0.2}),
    ]
    command = [sys.executable, HERE / "on_a_device.py", json.dumps(runs, default=str)]
    paths = os.pathsep.join([str(HERE.parent), os.environ.get("PYTHONPATH", "")])
    variables = os.environ | {"PYTHONPATH": paths}
    done = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert not done.returncode, done.stderr[-3000:]

    phases = [{"weights", "heads", "edges", "refit"}, {"pruning", "ranking"}]
    for run, names in zip(map(json.loads, done.stdout.splitlines()), phases, strict=True):
        assert run["device"] == "away:0" and set(run["steps"]) >= names
        assert run["margins"][0] == pytest.approx(run["margins"][1], abs=1e-3)
        for phase in run["steps"].values():
            # The step's clips, frames and shifts, and two for each pass over the weight logits.
            assert not phase["waits"] and phase["uploads"] <= 7


@pytest.mark.parametrize("word", [[1], [1, 1, 2], [3, 2, 3, 3]])
def test_the_devices_ctc_equals_pytorchs(word):
    logits = (5 * torch.randn(30, 4, generator=torch.Generator().manual_seed(0))).requires_grad_()
    ours = word_score(logits.log_softmax(1), word, 0, None)
    theirs = -F.ctc_loss(
        logits.log_softmax(1)[:, None], torch.tensor([word]), [30], [len(word)], 0, "sum"
    )
    assert_close(ours, theirs)
    assert_close(*(torch.autograd.grad(each, logits)[0] for each in (ours, theirs)), 1e-3)


def test_a_failed_compilation_is_said_once_and_changes_nothing(monkeypatch, caplog):
    def broken(*arguments):
        raise RuntimeError("Python.h: No such file or directory")

    def sampled():
        mask = torch.zeros(1000, dtype=torch.bool)
        gates.fused(gates.shrink_and_sample, [torch.zeros(1000), mask], 7, gates.Draw(1.0, 0.0))
        return mask

    monkeypatch.setenv("CC", "no-such-compiler")
    expected = sampled()
    monkeypatch.setattr(torch, "compile", lambda *given, **named: broken)
    monkeypatch.setattr(gates, "COMPILES_ON", ("cpu",))
    with caplog.at_level(logging.WARNING):
        assert torch.equal(sampled(), expected) and torch.equal(sampled(), expected)
    gates._compiled.cache_clear()
    assert caplog.text.count("Python.h") == 1 and "uncompiled" in caplog.text


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine whose CUDA fails")
def test_a_card_with_no_kernels_gives_way_to_the_cpu_unless_it_was_asked_for(monkeypatch, caplog):
    monkeypatch.setattr(devices, "_counts", lambda: {"cuda": 1, "cpu": 1})
    devices._or_the_cpu.cache_clear()
    assert devices.choose_device() == torch.device("cpu") and "cannot use cuda" in caplog.text
    with pytest.raises(earwire.EarwireError, match="cannot use cuda"):
        devices.choose_device("cuda")


@pytest.mark.slow
@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no CUDA")
def test_every_command_refuses_a_device_that_is_not_there(finished, tones, tiny_ctc):
    run, clip = finished["path"], tones / "0.wav"
    calls = [(earwire.discover, tones), (earwire.lens, clip), (earwire.evaluate, run, tones)]
    calls += [
        (call, run) for call in (earwire.evaluate, earwire.summarise, earwire.check, earwire.load)
    ]
    calls += [(earwire.predict, run, clip), (earwire.trace, run, clip), (earwire.trace, run, tones)]
    for call, *given in calls:
        with pytest.raises(earwire.EarwireError, match="no device 'cuda'"):
            call(*given, device="cuda")


def test_tf32_is_allowed_only_within_a_step():
    before = torch.backends.cuda.matmul.fp32_precision
    with rounding_allowed(torch.device("cuda")):
        assert torch.backends.cuda.matmul.fp32_precision == "tf32"
    assert torch.backends.cuda.matmul.fp32_precision == before != "tf32"
