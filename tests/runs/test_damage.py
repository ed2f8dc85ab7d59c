"""A damaged cache is made again. Any other damaged file is named, and harms only its own run."""

import shutil
import subprocess
import sys

import numpy as np
import pytest

import earwire
from earwire import EarwireError
from earwire.datasets import measured
from earwire.datasets.archives import unzip
from earwire.model import native
from earwire.present.export import exported
from earwire.runs.folder.registry import find
from earwire.runs.jobs.execute import execute
from earwire.search.discovery import run_phase
from support.audio import tone, write_tones, write_wav, zip_of

pytestmark = pytest.mark.slow


@pytest.fixture
def small(tmp_path, quick, new_home, monkeypatch):
    monkeypatch.setattr(measured, "SETTLED_SECONDS", -1)
    return (
        new_home(),
        write_tones(tmp_path / "data", {"lo": 300, "hi": 3000}, speakers=4),
        quick | {"steps": 4, "edge_steps": 2, "blocks": 1},
    )


def cut(file, rng):
    whole = file.read_bytes()
    file.write_bytes(whole[: rng.integers(len(whole))])
    return whole


def masks(run):
    return (find(run["path"]).path / "circuit.safetensors").read_bytes()


def stopped(data, out, choices, monkeypatch):
    def interrupt(phase, *rest):
        if phase.name == "edges":
            raise KeyboardInterrupt
        return run_phase(phase, *rest)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("earwire.search.discovery.run_phase", interrupt)
        earwire.discover(data, out, **choices)


def test_each_cut_file_of_the_cache_and_a_checkpoint_is_made_again(
    small, tmp_path, monkeypatch, caplog
):
    (home, data, choices), rng = small, np.random.default_rng(0)
    expected = masks(earwire.discover(data, **choices))
    for kind in ("clips", "frames", "pooled", "weight-masks"):
        files = [f for f in (home / "cache" / kind).rglob("*.*") if f.suffix != ".lock"]
        assert files
        for file in files:
            cut(file, rng)
            assert masks(earwire.discover(data, **choices)) == expected and file.name in caplog.text
    shutil.rmtree(home / "cache" / "weight-masks")
    stopped(data, tmp_path / "run", choices, monkeypatch)
    cut(tmp_path / "run/checkpoints/weights.safetensors", rng)
    assert masks(earwire.discover(data, tmp_path / "run", **choices)) == expected


def test_a_cut_kernel_is_compiled_again(tmp_path, monkeypatch):
    if native.library() is None:
        pytest.skip("needs a C compiler")
    monkeypatch.setenv("EARWIRE_HOME", str(tmp_path))
    monkeypatch.setattr(native, "_FLAGS", [*native._FLAGS, "-O0"])  # to optimise takes seconds
    native._library.__wrapped__("cc")
    (file,) = tmp_path.glob("cache/kernels/*.safetensors")
    whole = cut(file, np.random.default_rng(0))
    assert not native._library.__wrapped__("cc").scratch_failures()
    assert file.stat().st_size == len(whole)


def test_each_cut_file_of_a_run_is_named_and_never_exported(small, finished, tmp_path):
    (home, data, _), rng = small, np.random.default_rng(0)
    good, bad = (shutil.copytree(finished["path"], home / "runs" / name) for name in "ab")
    calls = [earwire.show, earwire.evaluate, lambda run: earwire.predict(run, data / "0.wav")]
    expected = [call(bad) for call in calls]
    for file in (file for file in sorted(bad.iterdir()) if file.stat().st_size):
        whole = cut(file, rng)
        for call, answer in zip(calls, expected, strict=True):
            try:
                assert call(bad) == answer
            except EarwireError as error:
                assert file.name in str(error)
        if file.name != "activity.json":
            with pytest.raises(EarwireError, match=file.name):
                earwire.export(bad, "zip", tmp_path / "b.zip")
        assert earwire.show("a")["path"] == str(good) and len(earwire.list_runs()) > 2
        file.write_bytes(whole)


def test_a_cut_link_harms_no_other_run(finished, new_home):
    home = new_home()
    shutil.copytree(finished["path"], home / "runs" / "other")
    (home / "runs" / "lost.link").write_text('"/some')
    assert {row["name"]: row["status"] for row in earwire.list_runs()}["lost"] == "unreadable"
    assert earwire.show("other")["accuracy"] == finished["accuracy"]
    with pytest.raises(EarwireError, match=r"lost\.link is damaged"):
        earwire.show("lost")


@pytest.mark.skipif(sys.platform != "linux", reason="the limit is Linux's")
def test_a_write_past_a_size_limit_fails_and_leaves_nothing(tmp_path):
    program = """
import resource, sys, numpy, pathlib
from earwire import storage
resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))
for write, x in ((storage.write_tensors, {"x": numpy.ones(200)}), (storage.write_json, "x" * 900)):
    try:
        write(pathlib.Path(sys.argv[1], "file"), x)
    except OSError as error:
        print(error)
"""
    done = subprocess.run([sys.executable, "-c", program, tmp_path], capture_output=True, text=True)
    assert done.stdout.count("file could not be written") == 2 and not list(tmp_path.iterdir())


def test_an_import_takes_only_one_whole_run_and_a_colleague_can_open_it(
    finished, new_home, tmp_path, caplog
):
    files, _ = unzip(exported(find(finished["path"]), "zip"), ""), new_home()
    top = next(iter(files)).partition("/")[0]
    control = {name.replace(top, f"{top}/controls/seed-1"): x for name, x in files.items()}
    faults = {
        "importance": {name: x for name, x in files.items() if "importance" not in name},
        "seed-1.*circuit.safetensors": files
        | control
        | {f"{top}/controls/seed-1/circuit.safetensors": b"x"},
        "several runs": files | {f"other/{name}": x for name, x in files.items()},
    }
    for cause, content in faults.items():
        (tmp_path / "run.zip").write_bytes(zip_of(content))
        with pytest.raises(EarwireError, match=cause):
            earwire.import_run(tmp_path / "run.zip")
    (tmp_path / "run.zip").write_bytes(zip_of(files | control))
    _, second = (find(earwire.import_run(tmp_path / "run.zip")["path"]).path for _ in "ab")
    assert f"in use, so this is {top}-2" in caplog.text
    (tmp_path / "new").mkdir()
    (tmp_path / "usual").touch()
    assert second.stat().st_mode == (tmp_path / "new").stat().st_mode
    for run in (second, find(finished["path"]).path):
        assert (run / "circuit.safetensors").stat().st_mode == (tmp_path / "usual").stat().st_mode


def test_a_resumed_run_follows_its_data_and_says_how_it_has_changed(small, tmp_path, monkeypatch):
    _, data, choices = small
    stopped(data, tmp_path / "run", choices, monkeypatch)
    moved, whole = tmp_path / "moved", (data / "0.wav").read_bytes()
    write_wav(data / "0.wav", tone(300, np.random.default_rng(9)))
    for resume in (
        lambda: earwire.discover(data, tmp_path / "run", **choices),
        lambda: execute(find(tmp_path / "run")),
    ):
        with pytest.raises(EarwireError, match=r"1 clip changed \(data/0\.wav\)"):
            resume()
    (data / "0.wav").write_bytes(whole)
    run = earwire.discover(data.rename(moved), tmp_path / "run", **choices)
    assert run["data"]["source"] == str(moved) and find(run["path"]).clips[0].path.parent == moved
