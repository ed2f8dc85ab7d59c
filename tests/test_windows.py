"""What Windows does otherwise. On other systems, its rule about open files is imitated."""

import ast
import errno
import io
import json
import os
import shutil
import stat
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

import earwire
from earwire import EarwireError, cache, cli, outputs, sharing, storage, windows
from earwire.cli.serve import serve
from earwire.datasets import store
from earwire.home import folder
from earwire.progress import Progress, silent
from earwire.runs.folder import archive, registry
from earwire.runs.folder.run import Run
from earwire.runs.jobs import queue
from earwire.runs.jobs.tracking import tracking

ROOT = Path(__file__).resolve().parents[1]


def refusing_open_files(action):
    def act(*paths, **options):
        held = [Path(file.path) for file in psutil.Process().open_files()]
        if any(file.is_relative_to(path) for file in held for path in paths):
            raise PermissionError(errno.EACCES, "Access is denied", str(paths[0]))
        return action(*paths, **options)

    return act


@pytest.fixture(autouse=True)
def on_windows(monkeypatch, tmp_path):
    monkeypatch.setenv("EARWIRE_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(windows, "PATIENCE_SECONDS", 0.05)
    if not windows.IS_WINDOWS:
        monkeypatch.setattr(windows, "IS_WINDOWS", True)
        for name in ("replace", "rename", "unlink"):
            monkeypatch.setattr(os, name, refusing_open_files(getattr(os, name)))


@pytest.fixture
def run():
    return Run(shutil.copytree(ROOT / "assets/gallery/voicing", folder("runs") / "mine"))


@pytest.fixture
def open_for_a_moment(monkeypatch):
    monkeypatch.setattr(windows, "PATIENCE_SECONDS", 30)
    return lambda path: threading.Timer(0.05, path.open("rb").close).start()


@pytest.fixture
def started(monkeypatch):
    """The processes that would have been started. Waiting for one first meets a Ctrl-C."""
    calls = []
    ends = [3, KeyboardInterrupt()]

    def wait():
        if isinstance(end := ends.pop(), BaseException):
            raise end
        return end

    def start(command, **options):
        calls.append(SimpleNamespace(command=command, **options))
        return SimpleNamespace(wait=wait)

    monkeypatch.setattr(subprocess, "Popen", start)
    return calls


def test_work_goes_on_and_is_followed_while_its_activity_is_held_open(run):
    run.tell("queued", remark="longer than what follows " * 20)
    with (run.path / "activity.json").open("rb"):
        with tracking(run, silent) as report:
            report(Progress("Pruning", 3, 10))
            assert (run.activity.state, run.activity.done) == ("running", 3)
        assert run.activity.state == "idle" and run.activity.at
    assert not list(run.path.glob(".*.tmp"))


def test_a_file_is_replaced_once_its_reader_lets_go(tmp_path, open_for_a_moment):
    storage.write_json(tmp_path / "a.json", 1)
    open_for_a_moment(tmp_path / "a.json")
    storage.write_json(tmp_path / "a.json", 2)
    assert storage.read_json(tmp_path / "a.json") == 2


def test_a_file_that_is_being_replaced_is_not_taken_for_damaged(tmp_path, monkeypatch):
    path = tmp_path / "a.json"
    storage.write_json(path, 1)
    refusals = [PermissionError()]
    read_text = Path.read_text

    def read(path, encoding):
        if refusals:
            raise refusals.pop()
        return read_text(path, encoding)

    monkeypatch.setattr(Path, "read_text", read)
    monkeypatch.setattr(windows, "PATIENCE_SECONDS", 30)
    assert storage.read_json(path) == 1
    refusals.append(PermissionError())
    assert storage.spare(path, lambda path: path.read_text("utf-8")) is None and path.exists()


def test_a_table_that_is_open_in_excel_is_named_and_nothing_is_lost(tmp_path):
    report = tmp_path / "report"
    outputs.write_folder(report, {"a.csv": b"old", "b.csv": b"old"})
    outputs.write_file(tmp_path / "c.csv", b"old")
    with (report / "b.csv").open("rb"), pytest.raises(OSError, match=r"another program.*b\.csv"):
        outputs.write_folder(report, {"a.csv": b"new", "b.csv": b"new"})
    with (tmp_path / "c.csv").open("rb"), pytest.raises(OSError, match=r"c\.csv.*another program"):
        outputs.write_file(tmp_path / "c.csv", b"new")
    assert [file.read_bytes() for file in tmp_path.rglob("*.csv")] == [b"old"] * 3


def test_a_run_is_renamed_and_removed(run, open_for_a_moment):
    open_for_a_moment(run.path / "result.json")
    moved = Path(earwire.rename("mine", "ours").path)
    open_for_a_moment(moved / "result.json")
    earwire.remove("ours")
    assert moved.name == "ours" and not moved.exists() and not run.path.exists()


def test_an_upload_is_renamed_and_removed(open_for_a_moment):
    open_for_a_moment(store.save_files("mine", {"a/1.wav": b"1"}) / "a/1.wav")
    moved = Path(earwire.rename("mine", "ours", upload=True).path)
    open_for_a_moment(moved / "a/1.wav")
    earwire.remove("ours", upload=True)
    assert not list(folder("datasets").iterdir())


def test_the_cache_makes_room_around_a_file_in_use(monkeypatch):
    old, new = (folder("cache", "pooled") / f"{digit * 32}.safetensors" for digit in "01")
    for age, file in enumerate((old, new)):
        file.write_bytes(bytes(1000))
        os.utime(file, (age, age))
    monkeypatch.setattr(cache, "limit", lambda name: 2e-6)
    with old.open("rb"):
        assert cache.make_room(500) == pytest.approx(1000)
    assert old.exists() and not new.exists()


def test_copies_of_the_kernels_do_not_pile_up(tmp_path):
    from earwire.model import native

    for name in ("tmp-old", "tmp-new"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "kernels.so").touch()
    os.utime(tmp_path / "tmp-old" / "kernels.so", (1, 1))
    native._remove_copies(tmp_path)
    assert [path.name for path in tmp_path.glob("tmp-*")] == ["tmp-new"]


def test_the_app_starts_from_a_path_with_a_space_and_is_waited_for(started, monkeypatch):
    monkeypatch.delattr(os, "execv")
    monkeypatch.setattr(sys, "executable", r"C:\Users\Jo Doe\python.exe")
    with pytest.raises(SystemExit) as end:
        serve()
    assert started[0].command[:3] == [sys.executable, "-m", "streamlit"] and end.value.code == 3


def test_the_worker_leaves_the_apps_console_and_logs_in_utf8(started):
    queue.start_worker()
    (worker,) = started
    for flag in (windows.NEW_PROCESS_GROUP, windows.NO_WINDOW, windows.BREAKAWAY_FROM_JOB):
        assert worker.creationflags & flag
    assert worker.command[1:3] == ["-X", "utf8"]


def test_ipa_survives_a_pipe(monkeypatch, run):
    earwire.rename("mine", "ʃ-ʒ")
    piped = io.TextIOWrapper(io.BytesIO(), "cp1252")
    monkeypatch.delenv("PYTHONIOENCODING", raising=False)
    monkeypatch.setattr(sys, "stdout", piped)
    assert cli.main(["runs"]) == 0
    assert "ʃ-ʒ" in piped.buffer.getvalue().decode("utf-8")


def test_no_text_file_is_opened_in_the_systems_code_page():
    where_the_encoding_goes = {"read_text": 0, "write_text": 1, "open": 2}
    found = []
    for file in [*ROOT.glob("*.py"), *ROOT.glob("engine/**/*.py"), *ROOT.glob("pages/**/*.py")]:
        source = file.read_text("utf-8")
        if not any(f".{name}(" in source for name in where_the_encoding_goes):
            continue
        for call in ast.walk(ast.parse(source)):
            name = getattr(getattr(call, "func", None), "attr", None)
            if name not in where_the_encoding_goes:
                continue
            text = ast.unparse(call)
            if text.startswith(("av.", "os.", "wave.", "tarfile.", "archive.", "limit.")):
                continue  # these are binary, but for Linux's memory limit
            is_binary = name == "open" and any("b" in ast.unparse(mode) for mode in call.args[:1])
            has_encoding = "encoding=" in text or len(call.args) > where_the_encoding_goes[name]
            found.append((is_binary or has_encoding, file.name, text))
    assert len(found) > 10 and not [one for one in found if not one[0]]


@pytest.mark.parametrize(
    "name", ["aux/1.wav", "a/CON.wav", "long i:/1.wav", "?a/1.wav", "a./1.wav"]
)
def test_a_name_that_windows_would_change_is_refused(name, tmp_path):
    with pytest.raises(EarwireError, match="Windows"):
        store.save_files("mine", {"fine/1.wav": b"1", name: b"2"})
    with pytest.raises(EarwireError, match="Windows"):
        outputs.write_folder(tmp_path / "out", {name: b"2"})
    assert "mine" not in store.known_datasets() and not (tmp_path / "out").exists()


def test_no_run_or_upload_is_named_for_a_device(run):
    assert registry.slug("Con") == "Con-run" and registry.slug("control") == "control"
    assert store.save_files("aux.v2", {"a/1.wav": b"1"}).name == "upload-aux.v2"
    with pytest.raises(EarwireError, match="device"):
        earwire.rename("mine", "nul")


def test_labels_that_differ_in_case_are_not_merged(monkeypatch):
    if sys.platform == "linux":
        assert len(list(store.save_files("a", {"s/1.wav": b"", "S/2.wav": b""}).glob("?/*"))) == 2
        monkeypatch.setattr(store, "_are_one_file", lambda first, second: True)
    for second in ("S/2.wav", "s/A.wav"):
        with pytest.raises(EarwireError, match="letter case"):
            store.save_files("b", {"s/a.wav": b"1", second: b"2"})
    assert store.save_files("c", {"s/a.wav": b"1", "s/b.wav": b"2"}).is_dir()


def test_what_lies_behind_a_junction_is_not_earwires_to_delete(monkeypatch):
    corpus = folder("datasets", "linked")
    (corpus / "a.wav").touch()
    junction = SimpleNamespace(st_mode=stat.S_IFDIR, st_reparse_tag=0xA0000003)
    monkeypatch.setattr(Path, "lstat", lambda path: junction if path == corpus else os.lstat(path))
    assert store.written_files(corpus) == [corpus]


@pytest.mark.parametrize("source", [r"C:\Users\jo\data", "/home/jo/data"])
def test_a_zip_has_forward_slashes_whichever_system_made_the_run(run, source):
    slash = source[-5]
    manifest = run.read("run.json")
    manifest["data"]["source"] = source
    storage.write_json(run.path / "run.json", manifest)
    storage.write_json(run.path / "clips.json", [{"path": slash.join([source, "ba", "1.wav"])}])
    files = archive._without_paths(run)
    assert files["clips.json"] == [{"path": "ba/1.wav"}] and "jo" not in json.dumps(files)


def test_a_shown_command_can_be_typed_into_either_shell():
    words = ["earwire", r"C:\My data\a.wav", r"C:\b.wav", "--against", "|", ""]
    assert windows.as_typed(words) == r'earwire "C:\My data\a.wav" C:\b.wav --against "|" ""'


def test_a_visitor_cannot_name_another_drive_or_host(monkeypatch):
    monkeypatch.setenv("EARWIRE_SHARE", "demo")
    monkeypatch.setenv("EARWIRE_DATA_ROOTS", "")
    with pytest.raises(EarwireError, match="only inside"):
        sharing.server_model(r"Q:\models\mine")
    monkeypatch.delattr(Path, "resolve")  # so that no host is looked for
    with pytest.raises(EarwireError, match="only inside"):
        sharing.server_model(r"\\host.invalid\share")


def test_the_aligner_is_given_its_models_path_as_utf8(monkeypatch):
    from earwire.speech import alignment

    locales = ["before"]

    def setlocale(category, name=None):
        locales.append(name or locales[-1])
        return locales[-1]

    monkeypatch.setattr("locale.setlocale", setlocale)
    monkeypatch.setattr("pocketsphinx.Decoder", lambda mmap, **others: (locales[-1], mmap))
    monkeypatch.setattr(alignment, "_threads", threading.local())
    assert alignment._decoder() == (".UTF8", False) and locales[-1] == "before"
