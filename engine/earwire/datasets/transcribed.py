"""Recordings of which it is known what is said: by a TextGrid, or by a transcript."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from earwire.datasets import tables
from earwire.datasets.cells import Finder, Times, time_columns, typed_cells
from earwire.datasets.dataset import Clip, DataOptions, Listing
from earwire.datasets.names import SPLIT_NAMES, speaker_in
from earwire.datasets.readers import librispeech
from earwire.datasets.store import dataset_path, known_datasets
from earwire.errors import EarwireError
from earwire.files import Folder, by_stem, is_audio, read_text, recording_of, tidy
from earwire.home import app_root
from earwire.speech.textgrid import is_textgrid
from earwire.wording import Notes, some

_TEXT_COLUMNS = ("transcript", "transcription", "text", "sentence", "words")
_SEX_COLUMNS = ("sex", "gender")
_TEXT_SUFFIXES = (".lab", ".txt")
_EXPECTED = (
    "Give recordings that each have a TextGrid, or a .txt or .lab transcript, of the same name; "
    "a table with the columns path and transcript; or LibriSpeech."
)


@dataclass(frozen=True)
class Transcribed:
    """One recording, or the stretch of one from `start` to `end` seconds. It has a `grid`, a
    `text`, or both."""

    path: Path
    # Its path within the corpus.
    name: str
    speaker: str | None = None
    sex: str | None = None  # female or male
    text: str | None = None
    grid: Path | None = None
    start: float | None = None
    end: float | None = None
    # Its row of a table, as typed.
    cells: Mapping[str, str] = field(default_factory=dict, repr=False, compare=False)


@dataclass(frozen=True)
class Corpus:
    name: str
    # The folder from which its recordings' names start.
    root: Path
    recordings: list[Transcribed]
    notes: list[str]
    credit: str | None = None
    synthetic: bool = False

    @property
    def fingerprint(self) -> str:
        """It changes when any file or cell does."""
        digest = hashlib.sha256()
        for recording in self.recordings:
            files = (file.stat() for file in (recording.path, recording.grid) if file)
            versions = [(status.st_size, status.st_mtime_ns) for status in files]
            digest.update(repr((recording, versions)).encode())
        return digest.hexdigest()


def synthetic_sentences() -> Path:
    """The folder of those that come with earwire, each with its TextGrid."""
    return app_root() / "assets" / "sentences"


def read_transcribed(source: str | Path, options: DataOptions | None = None) -> Corpus:
    """List a corpus. No audio is decoded.

    Args:
        source: a folder, a table, one recording or TextGrid, or the name of a kept dataset.
        options: its `columns`, `skip_bad` and `confined` apply to a table.
    """
    options = options or DataOptions()
    path = dataset_path(source, {"sentences": synthetic_sentences()} | known_datasets())
    folder = Folder(path if path.is_dir() else path.parent)
    notes = Notes()
    is_a_table = path.is_file() and not (is_audio(path.name) or is_textgrid(path))
    table = path if is_a_table else _table_in(folder, options)
    recordings = _listed(table, folder, options, notes) if table else _annotated(folder, notes)
    if path.is_file() and not is_a_table:
        recordings = [one for one in recordings if path in (one.path, one.grid)]
        notes.clear()
    if not recordings:
        raise EarwireError(f"{path} has no recording with a TextGrid or a transcript.", _EXPECTED)
    about = tables.with_about(Listing("", [], read=(table or folder.path / "about.json",)))
    is_librispeech = all(librispeech.speaker_of(one.path) for one in recordings)
    return Corpus(
        name=path.name if path.is_dir() else path.stem,
        root=folder.path,
        recordings=_with_speakers(recordings, folder, notes),
        notes=list(notes),
        credit=about.credit or (librispeech.CREDIT if is_librispeech else None),
        synthetic=about.synthetic,
    )


def _table_in(folder: Folder, options: DataOptions) -> Path | None:
    headers = tables.tables_in(folder, "path", options)
    wanted = {*_TEXT_COLUMNS, *_SEX_COLUMNS, "speaker"}
    useful = [path for path, header in headers.items() if wanted & set(header.columns)]
    return tables.only_table(folder, useful) if useful else None


def _name(path: Path, folder: Folder) -> str:
    return "/".join(folder.parts_of(path)) if path.is_relative_to(folder.path) else str(path)


def _annotated(folder: Folder, notes: Notes) -> list[Transcribed]:
    """Each recording with the files that share its name, or with LibriSpeech's line for it."""
    recordings = by_stem(folder.audio)
    grids: dict[Path, Path] = {}
    texts: dict[Path, Path] = {}
    strays = []
    for file in folder.others:
        if is_textgrid(file):
            audio = recording_of(file, recordings)
            if audio is None:
                strays.append(file.name)
            elif audio not in grids or "phon" in file.stem.removeprefix(audio.stem).lower():
                grids[audio] = file
        elif file.suffix.lower() in _TEXT_SUFFIXES:
            audio = recording_of(file, recordings)
            if audio and tidy(audio.stem) == tidy(file.stem):
                texts.setdefault(audio, file)
    lines = librispeech.transcripts(folder)

    annotated = []
    bare = []
    for audio in folder.audio:
        text = (
            " ".join(read_text(texts[audio]).split()) if audio in texts else lines.get(audio.stem)
        )
        if text is None and audio not in grids:
            bare.append(audio.name)
        else:
            annotated.append(
                Transcribed(audio, _name(audio, folder), text=text, grid=grids.get(audio))
            )
    notes.left_out(strays, "TextGrid", "with no recording of the same name")
    notes.left_out(bare, "recording", "with no TextGrid or transcript")
    stems = set(folder.stems)
    notes.left_out([name for name in lines if name not in stems], "transcript", "with no recording")
    return annotated


def _listed(path: Path, folder: Folder, options: DataOptions, notes: Notes) -> list[Transcribed]:
    """A table's rows. With no column of transcripts, it only says who speaks."""
    table = tables.Table(path, "path", options)
    text_column = next((name for name in _TEXT_COLUMNS if name in table.columns), "")
    sex_column = next((name for name in _SEX_COLUMNS if name in table.columns), "")
    timed = time_columns(table, text_column) if text_column else []
    table.use(("path", "speaker", *filter(None, (text_column, sex_column)), *timed), notes)
    finder = Finder(path.parent, folder.path if options.confined else None)
    times = Times(table, timed)
    beside = {} if text_column else {one.path: one for one in _annotated(folder, Notes())}
    if not (text_column or beside):
        raise EarwireError(table.lacks("transcript"), f"Call it one of: {some(_TEXT_COLUMNS)}.")
    typed = typed_cells(table)
    recordings = []

    def read_row(line: int) -> Clip:
        row = table.rows[line]
        audio = finder.file(row["path"])
        if text_column:
            start, end = times.of_clip(line)
            name = _name(audio, folder)
            recording = Transcribed(audio, name, text=row[text_column], start=start, end=end)
        elif audio in beside:
            recording = beside[audio]
        else:
            raise tables.BadRow(f"{row['path']} has no TextGrid or transcript")
        speaker = tidy(row.get("speaker", "")) or None
        sex = _sex(row[sex_column]) if sex_column else None
        recordings.append(replace(recording, speaker=speaker, sex=sex, cells=typed[line]))
        return Clip(audio, "")

    table.clips(read_row, notes)
    finder.note_guesses(notes)
    return recordings


def _sex(cell: str) -> str | None:
    typed = cell.strip().lower()
    if typed in ("f", "w", "woman") or typed.startswith("female"):
        return "female"
    return "male" if typed in ("m", "man") or typed.startswith("male") else None


def _with_speakers(
    recordings: list[Transcribed], folder: Folder, notes: Notes
) -> list[Transcribed]:
    """From the table, else from file names, else from folders as aligners lay them out."""
    if any(one.speaker for one in recordings):
        return recordings
    speakers = [librispeech.speaker_of(one.path) or speaker_in(one.path.stem) for one in recordings]
    folders = {one.path.parent.name for one in recordings}
    are_splits = all(name.lower() in SPLIT_NAMES for name in folders)
    if not any(speakers) and len(folders) > 1 and not are_splits:
        notes.on("Each folder is taken to be one speaker", sorted(folders), 3)
        speakers = [tidy(one.path.parent.name) for one in recordings]
    sexes = librispeech.sexes(folder)
    return [
        replace(one, speaker=speaker, sex=one.sex or sexes.get(speaker or ""))
        for one, speaker in zip(recordings, speakers, strict=True)
    ]
