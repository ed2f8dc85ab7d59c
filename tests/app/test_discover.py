"""Discover: bringing data, the queue, atlases and tidying up."""

import html
import re
import shutil
from dataclasses import replace
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect

import earwire
from earwire.atlas import store
from earwire.datasets.dataset import DataOptions
from earwire.datasets.loading import load_dataset
from earwire.datasets.store import known_datasets, save_files
from earwire.datasets.transcribed import synthetic_sentences
from earwire.progress import Progress, silent
from earwire.question.network import Network
from earwire.runs.folder import registry
from earwire.runs.folder.registry import find
from earwire.runs.jobs import queue
from earwire.runs.jobs.atlases import atlas_jobs
from earwire.runs.jobs.tracking import tracking
from earwire.runs.view import View
from earwire.search.announcing import announcement
from earwire.search.settings import Settings
from support.audio import tone, write_tones, write_wav, zip_of
from support.builders import put, textgrid
from support.pages import bodies, figures, notices, opened, press, said, traces, upload
from support.pictures import drawn
from support.serving import draws

UPLOAD = {"from": "An upload"}


def test_bring_a_contrast_and_get_its_circuit(tab, colleague, tiny_model, tmp_path):
    rng, files = np.random.default_rng(0), {"__MACOSX/._x.wav": b"", "sounds/.DS_Store": b""}
    for number in range(48):
        label, pitch = [("lo", 300), ("ʃ", 3000)][number % 2]
        clip = write_wav(tmp_path / "clip.wav", tone(pitch, rng))
        files[f"sounds/{label}/s{number // 4}_nohash_{number}.WAV"] = clip.read_bytes()
    (tmp_path / "sounds.zip").write_bytes(zip_of(files))
    page = tab.go(
        "Discover", **{"from": "An upload"}, model=tiny_model, steps=40, weights=20, edges=20
    )
    tab.upload(tmp_path / "sounds.zip")
    grid = page.get_by_test_id("data-grid-canvas")
    grid.dblclick(position={"x": grid.bounding_box()["width"] - 30, "y": 52}, force=True)
    page.locator("#portal textarea").fill("corrected")
    page.keyboard.press("Enter")
    expect(page.get_by_test_id("glide-cell-2-0")).to_have_text("corrected")
    tab.shows({"Speakers": "13"})
    tab.idle()
    tab.press("Keep these clips")
    expect(page).to_have_url(re.compile("dataset=sounds"))
    tab.idle()
    tab.shows({"Clips": "48", "Speakers": "13"})
    expect(tab.figure("Estimated time")).to_have_text(re.compile(r"\d+ (s|min)"))
    tab.press("Discover")
    expect(page.get_by_text("You may close this tab")).to_be_visible()
    link = parse_qs(urlsplit(page.url).query)
    tab.rest()

    colleague.go("Discover", **link, top=5000)
    # A graph is drawn before the circuit is tested, and its figures only at the end.
    colleague.figure("Circuit").wait_for(timeout=300_000)
    summary = earwire.show("sounds-quick")
    assert summary["labels"] == ["lo", "ʃ"] and summary["accuracy"]["circuit"] > 0.8
    colleague.shows({"Circuit": f"{summary['accuracy']['circuit']:.1%}"})
    draws(colleague.page, summary["edges"]["live"])
    assert colleague.plot("density")[0]["y"] == [
        layer["weight_density"] for layer in summary["layers"]
    ]
    colleague.plots("curve-loss", lambda trace: trace["x"], list(range(1, 41)))


def type_in_cell(tab, row, column, words):
    """The grid is a canvas, so its cells are reached by the keyboard."""
    page = tab.page
    page.get_by_test_id("stDataFrame").click(position={"x": 60, "y": 52})
    for key in ["ArrowDown"] * row + ["ArrowRight"] * column + ["Enter"]:
        page.wait_for_timeout(100)
        page.keyboard.press(key)
    page.locator("#portal textarea").fill(words)
    page.keyboard.press("Enter")


def test_what_is_typed_outlasts_more_files_and_is_kept_with_the_dataset(tab, tmp_path):
    rng = np.random.default_rng(0)
    names = [f"{word}_{who}_1.wav" for word in ("ba", "da", "pa") for who in ("al", "bo", "cy")]
    clips = [write_wav(tmp_path / name, tone(300, rng)) for name in names]
    (tmp_path / "broken.zip").write_bytes(b"not a zip")
    page = tab.go("Discover", **{"from": "An upload"}, groups="voiced = ba, da; voiceless = pa")
    tab.upload(clips)
    tab.shows({"Speakers": "3"})
    page.get_by_label("Name of the dataset").fill("stops")
    page.keyboard.press("Enter")
    tab.idle()
    type_in_cell(tab, 1, 2, "di")
    tab.shows({"Speakers": "4"})

    tab.upload(tmp_path / "broken.zip")
    expect(page.get_by_role("alert")).to_contain_text("cannot be unpacked")
    page.get_by_role("button", name="Remove broken.zip").click()
    tab.upload(write_wav(tmp_path / "ba_al_0.wav", tone(300, rng)))
    tab.shows({"Clips": "10", "Speakers": "4"})
    tab.press("Keep these clips")
    expect(page.get_by_text("2. Check them")).to_be_visible()
    speakers = {c.path.name: c.speaker for c in load_dataset(known_datasets()["stops"]).clips}
    assert speakers["ba_bo_1.wav"] == "di"

    tab.go("Discover", dataset="stops")
    tab.plots("classes", lambda trace: trace["x"], ["voiced", "voiceless"])
    expect(classes := page.get_by_role("textbox", name="Classes")).to_have_value(
        "voiced = ba, da; voiceless = pa"
    )
    classes.fill("")
    page.keyboard.press("Enter")
    tab.plots("classes", lambda trace: trace["x"], ["ba", "da", "pa"])


def test_a_kept_upload_keeps_its_splits_and_can_stop_leaving_out(
    lab, new_home, tiny_model, tmp_path
):
    def tested(dataset):
        return {clip.speaker for clip in dataset.clips if clip.split == "test"}

    run = shutil.copytree(lab / "runs" / "tones", new_home() / "runs" / "first")
    theirs = tested(find("first"))
    rng = np.random.default_rng(5)
    rows = [(f"{who}{n}.wav", "ab"[n % 2], who) for who in (*theirs, *"uvwxyz") for n in range(4)]
    files = [write_wav(tmp_path / name, tone(300, rng)) for name, _, _ in rows]
    files[-1].write_text("<html>")
    table = "\n".join(["path,label,speaker", *map(",".join, rows)])
    files.append(put(tmp_path / "t.csv", table))
    app = opened("Discover", **UPLOAD, splits="first", bad="leave out", model=tiny_model)
    press(upload(app, files), "Keep these clips")
    shutil.rmtree(run)
    kept = known_datasets()["my-clips"]
    assert (
        tested(load_dataset(kept))
        == theirs
        != tested(load_dataset(kept, DataOptions(splits_from="")))
    )

    app = opened("Discover", dataset="my-clips", model=tiny_model)
    assert app.selectbox(key="url-splits").value == "as it was kept"
    assert "The splits are another run's." in said(app) and not notices(app, "error")
    assert "another run's" not in said(app.selectbox(key="url-splits").select("its own").run())
    app.button_group(key="url-bad").set_value("stop").run()
    assert files[-2].name in notices(app, "error")[0]


def test_a_refused_table_is_told_before_keeping_and_replaced_alone(tmp_path):
    rows = "".join(f"clips/{n}.wav,{'éo'[n % 2]}\n" for n in range(12))
    clips = [
        write_wav(tmp_path / f"{n}.wav", tone(300, np.random.default_rng(n))) for n in range(12)
    ]
    (tmp_path / "t.csv").write_text(f"path,label\n{rows}", "cp1252")
    (tmp_path / "new.csv").write_text(f"take,vowel\n{rows}", "utf-8")
    before = earwire.list_uploads()
    app = upload(opened("Discover", **UPLOAD), [*clips, tmp_path / "t.csv"])
    assert notices(app, "error")[0].startswith("t.csv, line 2: not UTF-8") and not app.button
    upload(app, [tmp_path / "new.csv"], 1)
    assert "“Name the columns” names" in notices(app, "error")[0]
    app.selectbox(key="url-column-path").select("take").run()
    assert figures(app)["Clips"] == "12" and earwire.list_uploads() == before


def test_an_uploaded_pair_table_gives_a_faithful_run_that_every_page_shows(
    pairs, tiny_ctc, tmp_path, work_on
):
    files = (file for file in pairs.parent.rglob("*") if file.is_file())
    (tmp_path / "pitch.zip").write_bytes(
        zip_of({str(f.relative_to(pairs.parent)): f.read_bytes() for f in files})
    )
    app = opened("Discover", **UPLOAD, model=tiny_ctc, steps="20", edges="20")
    press(upload(app, [tmp_path / "pitch.zip"]), "Keep these pairs")
    assert figures(app)["Pairs"] == "60"
    assert "Labels are" not in [each.label for each in app.get("button_group")]
    app.toggle[0].set_value(True).run()
    answers = re.findall(r"<tr><td>[^<]*</td><td>(\w+)</td><td>(\w+)</td>", bodies(app))
    right = sum(correct == answer for correct, answer in answers)
    assert (
        figures(app)["The model itself is right in"] == f"{right} of {len(answers)} training pairs"
    )
    press(app, "Discover")
    work_on(*queue.waiting())
    summary = earwire.show(name := "pitch-quick-faithful")
    watched = opened("Discover", watch=name)
    assert figures(watched)["Faithfulness, f"] == f"{summary['faithfulness']['value']:.2f}"
    for (title, tab), shown in {
        ("Circuit", "Overview"): "of the circuit's effect",
        ("Listen", ""): "Margin, clip A",
        ("Circuit", "Cut"): "Edges cut",
        ("Trends", "By layer"): "aria-label='Slopes'",
        ("Trends", "Compare"): "Overlap",
        ("Circuit", "Export"): "aria-label='Manifest'",
    }.items():
        app = opened(title, run=name, tab=tab)
        assert shown in html.unescape(bodies(app)), title
        assert not [error for error in notices(app, "error") if summary["verdict"] not in error]
    curve = traces(opened("Circuit", run=name, tab="Against size"), "size-value")[1]["y"]
    assert curve == [point["value"] for point in summary["faithfulness"]["curve"]]


def test_clips_are_paired_by_name_and_marked_by_textgrid_or_by_dragging(tab, tiny_ctc, tmp_path):
    rng, files = np.random.default_rng(0), []
    for number in range(6):
        for word, pitch in (("hi", 3100), ("lo", 300)):
            files.append(write_wav(tmp_path / f"{word}_s{number}_1.wav", tone(pitch, rng, 0.4)))
            grid = textgrid({"words": ["a", word, ""]}, step=0.125)
            files.append(put(files[-1].with_suffix(".TextGrid"), grid))
    page = tab.go("Discover", **{"from": "New pairs"}, model=tiny_ctc)
    tab.upload(files)
    tab.shows({"Pairs": "6", "Clips marked": "12 of 12"})
    expect(page.locator("audio")).to_have_count(2)
    box = page.locator(".st-key-marking-A .nsewdrag").bounding_box()
    page.mouse.move(box["x"] + box["width"] * 0.5, middle := box["y"] + box["height"] / 2)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.9, middle, steps=5)
    page.mouse.up()
    expect(page.locator(".st-key-stretch-A")).not_to_contain_text("0.25")
    tab.press("Keep these pairs")
    expect(page.get_by_text("Which parts does the model itself use for it?")).to_be_visible()
    marks = {c.path.name[5:]: c.scored for c in load_dataset(known_datasets()["my-pairs"]).clips}
    assert marks.pop("hi_s0_1.wav") == pytest.approx((0.2, 0.37), abs=0.03)
    assert set(marks.values()) == {(0.125, 0.25)}


def test_a_target_is_spliced_after_two_contexts(tiny_ctc, tmp_path):
    rng = np.random.default_rng(0)
    app = opened("Discover", **{"from": "New pairs"}, pairing="By splicing", model=tiny_ctc)
    for place, (word, pitch, count) in enumerate((("lo", 300, 3), ("hi", 3100, 3), ("x", 900, 1))):
        clips = [
            write_wav(tmp_path / f"{word}{n}.wav", tone(pitch, rng, 0.2)) for n in range(count)
        ]
        upload(app, clips, place)
    for key, words in {"answer-A": "lo", "answer-B": "hi", "dataset-name": "spliced"}.items():
        app.text_input(key=key).input(words).run()
    assert figures(app) == {"Pairs": "3", "Clips marked": "6 of 6"}
    assert figures(press(app, "Keep these pairs")).items() >= {"Pairs": "6", "Test": "2"}.items()
    assert {clip.scored for clip in load_dataset(known_datasets()["spliced"]).clips} == {(0.2, 0.4)}


def asked(key):
    """With the dialog of this button open. Without a browser, it must be pressed for each run."""
    app = opened("Discover", tab="Tidy up").button(key=key).click().run()
    app.button(key=key).click()
    return app


def test_an_atlas_is_queued_watched_built_and_removed(new_home, tiny_model, work_on):
    new_home()
    files = sorted(synthetic_sentences().glob("*/*-[12].*"))
    app = opened("Discover", tab="Build an atlas", model=tiny_model)
    assert figures(upload(app, files))["With a TextGrid"] == str(len(files) // 2)
    press(app, "Build the atlas")
    (job,) = queue.waiting()
    assert job.request.confined and Path(job.request.data) == known_datasets()["recordings"]
    with job.working():
        job.tell("running", stage="Listening", done=2, total=6)
        for watching in (app.run(), opened("Discover", tab="Tidy up")):
            assert [bar.proto.text for bar in watching.get("progress")] == ["Listening: 2 of 6"]
    assert "This atlas was interrupted" in notices(app.run(), "warning")[0]
    press(app, "Resume")
    work_on(job)
    assert notices(app.run(), "good") == ["The atlas is ready."] and not atlas_jobs()
    atlas = store.find_atlas(tiny_model)
    assert atlas.by_depth()[0].random_blocks is not None

    app = asked(f"remove-Atlases-{atlas.path.stem}")
    assert "It cannot be undone" in said(app) and atlas.path.exists()
    press(app, "Remove it")
    assert store.find_atlas(tiny_model) is None


def test_runs_and_uploads_are_renamed_and_removed_after_asking(lab, new_home):
    run = shutil.copytree(lab / "runs" / "tones", new_home() / "runs" / "spare")
    kept = save_files("spare", {"a/1.wav": b"x" * 300_000})
    shown = said(opened("Discover", tab="Tidy up"))
    assert (
        "0.3 MB · used by no run" in shown and "MB · finished" in shown and "voicing" not in shown
    )
    for kind, path in (("Runs", run), ("Uploads", kept)):
        app = asked(f"rename-{kind}-spare")
        app.text_input[0].input("gone")
        press(app, "Rename it")
        app = asked(f"remove-{kind}-gone")
        assert "It cannot be undone" in said(app)
        assert path.with_name("gone").exists() and not path.exists()
        assert f"remove-{kind}-gone" not in [b.key for b in press(app, "Remove it").button]
        assert not path.with_name("gone").exists()


def test_discover_asks_which_question_and_offers_only_what_applies(tiny_model):
    def labels(app):
        return {widget.label for widget in (*app.number_input, *app.selectbox, *app.text_input)}

    of_discogp = {"Weights to keep, %", "Edge window", "Edge steps"}
    app = opened("Discover", model=tiny_model)
    assert of_discogp <= labels(app)
    app.radio[0].set_value("Which parts does the model itself use for it?").run()
    assert any("Counterfactuals were chosen for" in note for note in notices(app, "info"))
    assert "faithful" in app.query_params["setup"] and not of_discogp & labels(app)


def test_prompts_are_previewed_and_priced(prompts, tiny_decoder, tiny_model):
    folder = {"from": "A folder", "folder": str(prompts)}
    shown = bodies(opened("Discover", **folder, model=tiny_decoder))
    assert "<dt>Prompts</dt><dd>192</dd>" in shown and "Estimated memory" in shown
    assert "Labels are" not in [
        each.label for each in opened("Discover", **folder, model=tiny_decoder).get("button_group")
    ]
    assert "holds prompts" in notices(opened("Discover", **folder, model=tiny_model), "error")[0]


def test_textgrids_are_previewed_by_tier_and_class(tmp_path, tiny_model):
    from praatio import textgrid

    rng = np.random.default_rng(0)
    for name in "abcd":
        write_wav(tmp_path / f"{name}.wav", 0.1 * rng.normal(size=32000))
        grid, spans = textgrid.Textgrid(), [(n / 4, n / 4 + 0.2, "bdpt"[n % 4]) for n in range(8)]
        grid.addTier(textgrid.IntervalTier("phones", spans, 0, 2))
        grid.addTier(textgrid.IntervalTier("words", [(0, 1, "word")], 0, 2))
        grid.save(str(tmp_path / f"{name}.TextGrid"), "long_textgrid", True)
    app = opened(
        "Discover",
        **{"from": "A folder"},
        folder=str(tmp_path),
        groups="voiced = b, d; voiceless = p",
        model=tiny_model,
    )
    assert app.selectbox(key="url-tier").options == ["phones", "words"] and not notices(
        app, "error"
    )
    assert any("<dt>Clips</dt><dd>24</dd>" in element.proto.body for element in app.get("html"))


def test_a_hint_names_the_apps_own_control(tmp_path):
    (write_tones(tmp_path, speakers=3) / "0.wav").write_text("<html>")
    (error,) = notices(opened("Discover", **{"from": "A folder"}, folder=str(tmp_path)), "error")
    assert "“Leave out” goes on" in error and "--" not in error


def test_more_seeds_are_queued_beside_one_that_waits(new_home, tiny_model, work_on, tmp_path):
    new_home()
    tones = write_tones(tmp_path / "tones", speakers=5)
    data = {"from": "A folder", "folder": str(tones), "model": tiny_model}
    for seeds in "13":
        app = opened("Discover", **data, seeds=seeds)
        next(button for button in app.button if button.label == "Discover").click().run()
    assert [run.settings.seed for run in queue.waiting()] == [0, 1, 2]
    shown = bodies(opened("Discover", watch="tones-quick"))
    assert shown.count(">tones-quick<") == shown.count(">tones-quick-seed1<") == 1


def test_a_resumed_search_keeps_its_listed_place(new_home, quick, work_on, tmp_path):
    new_home()
    dataset = load_dataset(write_tones(tmp_path, speakers=5))
    settings = Settings(**quick)
    first, second = (
        registry.prepare(dataset, DataOptions(), replace(settings, seed=n)) for n in (0, 1)
    )
    for act in (lambda: queue.submit(first), lambda: queue.submit(second), first.cancel):
        act()
    queue.submit(first)
    work_on(first)  # as if its process had been started before it was cancelled
    assert queue.waiting() == [second, first]


def test_watch_shows_a_finished_runs_checks(lab, new_home):
    run = registry.find(shutil.copytree(lab / "runs" / "tones", new_home() / "runs" / "t"))
    with run.working():
        run.tell("running", stage="seed-1 (5 of 6)", done=1, total=2)
        assert "seed-1 (5 of 6)" in opened("Discover", watch="t").get("progress")[0].proto.text


def test_watch_draws_a_circuit_whose_card_is_still_being_made(lab, new_home):
    run = registry.find(shutil.copytree(lab / "runs" / "tones", new_home() / "runs" / "t"))
    view = View.of(run)
    (run.path / "result.json").unlink()
    network = Network(None, view.stored.graph, view.stored.gates)
    with tracking(run, silent) as tracker:
        tracker(announcement(network, view.stored.edge_logits))
        tracker(Progress("Testing the circuit", 1, 9))
        app = opened("Discover", watch="t")
    assert f"Edges: {len(view.wiring)}." in notices(app, "info")[0]
    assert all(node.name in drawn(app)["svg"] for node in view.graph.parts)
