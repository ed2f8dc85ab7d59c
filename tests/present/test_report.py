"""What a paper takes from a report: its figures, its methods and its command."""

import csv
import shlex
import subprocess
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import pytest

import earwire
from earwire.cli import main
from earwire.errors import ModelUnavailable
from earwire.model.checkpoint import Checkpoint
from earwire.present.report import files_of
from earwire.present.report.command import command_file
from earwire.runs.folder.registry import find, gallery
from earwire.runs.jobs import execute
from support.audio import write_tones
from support.pictures import smallest_points, words

FORMATS = Path(__file__).parents[1] / "runs" / "formats"
pytestmark = pytest.mark.slow


@cache
def report_of(name):
    return {file: content.decode("utf-8-sig") for file, content in files_of(find(name)).items()}


def table(name, file):
    return list(csv.DictReader(report_of(name)[f"tables/{file}.csv"].splitlines()))


@pytest.mark.parametrize("name", ["keywords", "see-sea", "ioi-faithful"])
def test_every_figure_fits_a_column_at_8_points_and_has_a_caption_with_intervals(name):
    files = report_of(name)
    figures = [file for file in files if file.endswith(".svg")]
    assert len(figures) >= 5
    for file in figures:
        root = ElementTree.fromstring(files[file])
        assert root.get("width") in ("226pt", "226.0pt") and float(root.get("height")[:-2]) <= 650
        assert smallest_points(files[file]) >= 8
        caption = files[file.replace(".svg", ".txt")]
        assert "interval" in caption or "no error" in caption


@pytest.mark.parametrize("version", [1, 2, 4, 7, 8])
def test_so_does_that_of_a_run_of_any_format_or_kind(version):
    for file, content in files_of(find(FORMATS / str(version))).items():
        assert not file.endswith(".svg") or smallest_points(content) >= 8


def test_the_faithfulness_figure_has_f_and_kl_for_the_circuit_and_for_random_edges():
    drawn = words(report_of("see-sea")["figures/faithfulness.svg"])
    assert {"Faithfulness, f", "KL divergence, nats", "Random edges", "The circuit"} <= set(drawn)
    rows = table("see-sea", "faithfulness")
    own = [float(row["kl"]) for row in rows if row["ranking"] == "learned"]
    assert own == [point.kl for point in earwire.show("see-sea").faithfulness.curve]
    half = next(r for r in rows if (r["ranking"], r["edge_density"]) == ("random", "0.5"))
    assert float(half["low"]) < float(half["value"]) < float(half["high"]) < 1


def test_the_commonest_errors_are_those_of_the_confusion_matrix():
    matrix = {row.pop("label"): row for row in table("keywords", "confusion")}
    errors = table("keywords", "errors")
    for error in errors:
        counts = {answer: int(count) for answer, count in matrix[error["label"]].items()}
        share = counts[f"as {error['answer']}"] / sum(counts.values())
        assert float(error["low"]) < float(error["share"]) == pytest.approx(share)
    wrong = 1 - earwire.show("keywords").accuracy["circuit"]
    assert sum(int(error["times"]) for error in errors) == round(878 * wrong)


def test_the_methods_say_how_pairs_were_made_what_f_and_kl_are_and_whom_to_cite():
    files = report_of("see-sea")
    methods = files["methods.txt"]
    assert "spliced" in methods and "In 360 of the 360 pairs both sides had the same" in methods
    assert "(circuit - empty) / (full - empty)" in methods and "Kullback-Leibler" in methods
    for author in ("Mueller", "Kullback", "Hanna", "Bhaskar"):
        assert author in methods and author in files["citations.bib"]
    for name in ("see-sea", "keywords", "ioi-faithful"):
        assert not {"preset", "setup"} & set(report_of(name)["methods.txt"].split())


def arguments_in(script):
    """As a shell gives them to earwire."""
    shell = f'earwire() {{ printf "%s\\0" "$@"; }}\n{script}'
    return subprocess.check_output(["sh", "-ec", shell], text=True).split("\0")[:-1]


@pytest.mark.parametrize("name", gallery())
def test_a_gallery_runs_command_reads_its_data_and_starts_its_search(name, tmp_path, monkeypatch):
    run = gallery()[name]
    try:
        Checkpoint(run.settings.model)
    except ModelUnavailable:
        pytest.skip("needs the run's model")
    started = []

    def start(begun, *_):
        started.append(begun)
        raise earwire.EarwireError("That is far enough.")

    monkeypatch.setattr(execute, "execute", start)
    monkeypatch.chdir(tmp_path)
    script = command_file(run)
    main([*arguments_in(script), "--out", "again"])
    (begun,) = started
    assert begun.settings.differences(run.settings) == set()
    is_the_same_data = begun.manifest.data.fingerprint == run.manifest.data.fingerprint
    assert is_the_same_data == (name in ("voicing", "ioi", "ioi-faithful"))
    assert is_the_same_data or f"#   {run.command}" in script


def test_the_command_of_a_run_whose_data_has_gone_still_runs(tiny_model, tmp_path):
    data = write_tones(tmp_path / "it's mine", speakers=5)
    choices = {"model": tiny_model, "setup": "frozen", "groups": {"a\nb": ["low"], "c": ["high"]}}
    run = find(earwire.discover(data, tmp_path / "run", **choices)["path"])
    assert arguments_in(command_file(run)) == shlex.split(run.command)[1:]
    data.rename(tmp_path / "moved")
    assert main([*arguments_in(command_file(run)), "--out", str(tmp_path / "again")]) == 0
    assert earwire.show(tmp_path / "again").data.synthetic
