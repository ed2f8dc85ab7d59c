"""A table of clips: `path,label[,speaker,split,start,end]`."""

import csv
import io
import json
import os
import re
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path, PureWindowsPath

from earwire.data import workbooks
from earwire.data.dataset import Clip, DataOptions, Listing
from earwire.data.files import Folder, read_text, tidy
from earwire.data.names import SPLIT_NAMES, with_named_speakers
from earwire.data.numbers import parse_numbers
from earwire.data.wording import refuse, some
from earwire.errors import EarwireError, NoSuchChoice

SUFFIXES = (".csv", ".tsv", ".txt", *workbooks.SUFFIXES)
_SEPARATORS = ",;\t|"
_TITLE_LINES = 20
_ALIASES = {
    **dict.fromkeys(("file", "filename", "file_name", "filepath", "file_path"), "path"),
    **dict.fromkeys(("speaker_id", "talker"), "speaker"),
}


@dataclass(frozen=True)
class _Header:
    line: int
    separator: str
    columns: list[str]


def read(folder: Folder, options: DataOptions) -> Listing | None:
    """A folder that holds its table. One with no label column may be about something else."""
    wanted = {"label", _column(options.task or "label")}
    tables = [path for path, header in tables_in(folder).items() if wanted & set(header.columns)]
    if len(tables) > 1:
        raise EarwireError(
            f"{folder.path} holds several tables: {some(p.name for p in tables)}. Choose one."
        )
    return read_table(tables[0], options, folder.path) if tables else None


def tables_in(folder: Folder) -> dict[Path, _Header]:
    """The tables with a path column in the folder, or in the one folder that it wraps."""
    root = folder.path
    tops = {path.parts[len(root.parts)] for path in folder.files}
    places = {root, root / tops.pop()} if len(tops) == 1 else {root}
    texts = [p for p in folder.files if p.suffix.lower() in SUFFIXES and p.parent in places]
    return {path: found for path in texts if (found := _header(_text(path, "replace")))}


def read_table(table: Path, options: DataOptions, root: Path | None = None) -> Listing:
    """`root` is the dataset's folder, if that is not the table's own."""
    within = (root or table.parent) if options.confined else None
    target = _column(options.task or "label")
    rows = _rows(table, target)
    numbers = {
        column: parse_numbers({where: row.get(column, "") for where, row in rows.items()}, column)
        for column in ("start", "end", *([target] if options.numeric else []))
    }
    has_splits = any(row.get("split") for row in rows.values())
    clips, problems, moved = [], [], False
    for where, row in rows.items():
        path = _locate(table.parent, row["path"], within)
        split = SPLIT_NAMES.get(row.get("split", "").lower())
        start, end = numbers["start"].get(where), numbers["end"].get(where)
        if not row["path"] or not row[target]:
            problems.append(f"{where}: no {target if row['path'] else 'path'}")
        elif path is None:
            place = " in this dataset" if within else ""
            problems.append(f"{where}: no such file{place}: {row['path']}")
        elif has_splits and not split:
            problems.append(f"{where}: the split {row['split']!r} is not train, validation or test")
        elif (start or 0) < 0 or (end is not None and end <= (start or 0)):
            problems.append(f"{where}: start must be 0 or more, and less than end")
        else:
            label = repr(numbers[target][where]) if options.numeric else tidy(row[target])
            clips.append(Clip(path, label, tidy(row.get("speaker", "")) or None, split, start, end))
            moved |= bool(PureWindowsPath(row["path"]).anchor) and path != Path(row["path"])
    if not (options.skip_bad and clips):
        refuse(f"{table} has rows that cannot be used:", problems)
    notes = [f"Left out rows that cannot be used: {some(problems, 20, '; ')}."] if problems else []
    if moved:
        notes.append("Some full paths do not exist here; those files were found beside the table.")
    if "speaker" not in next(iter(rows.values())):
        named, said = with_named_speakers(clips)
        clips, notes = list(named), [*notes, *said]
    listing = Listing("table", tuple(clips), target, options.numeric, notes=tuple(notes))
    return _with_about(listing, table.parent / "about.json")


def _text(table: Path, errors: str = "strict") -> str:
    if table.suffix.lower() not in workbooks.SUFFIXES:
        return read_text(table, errors)
    sheets = {n: text for n, text in workbooks.sheets_as_text(table).items() if _header(text)}
    if len(sheets) > 1:
        raise EarwireError(f"{table} lists clips on several sheets: {some(sheets)}. Keep one.")
    return next(iter(sheets.values()), "")


def _column(name: str) -> str:
    return re.sub(r"[\s-]+", "_", tidy(name).lower())


def _header(text: str) -> _Header | None:
    """The first row with a path column. Splitting it shows the separator, too."""
    for number, line in enumerate(islice(io.StringIO(text, newline=None), _TITLE_LINES), 1):
        for separator in _SEPARATORS:
            columns = [_column(cell.strip().strip("\"'")) for cell in line.split(separator)]
            columns = _with_standard_names(columns)
            if "path" in columns and len(set(columns) - {""}) > 1:
                return _Header(number, separator, columns)
    return None


def _with_standard_names(columns: list[str]) -> list[str]:
    for alias, standard in _ALIASES.items():
        if standard not in columns:
            columns = [standard if column == alias else column for column in columns]
    return columns


def _rows(table: Path, target: str) -> dict[str, dict[str, str]]:
    """Each row's cells by column, under the words that locate the row in a message."""
    text = _text(table)
    header = _header(text)
    if header is None:
        raise EarwireError(f"{table} has no header row with the columns path and label.")
    lines = list(io.StringIO(text, newline=None))[header.line - 1 :]
    reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True, strict=True)
    rows = {}
    line = header.line  # where the row being read starts
    try:
        columns = _with_standard_names([_column(cell) for cell in next(reader)])
        _check_columns(columns, target, f"{table}, line {header.line}")
        line += 1
        for cells in reader:
            where = f"{table.name}, line {line}"
            line = header.line + reader.line_num
            cells = [cell.strip() for cell in cells]
            if any(cells[len(columns) :]):
                raise EarwireError(
                    f"{where}: more cells than columns. Quote cells with {header.separator!r}."
                )
            if any(cells):
                rows[where] = dict(zip(columns, cells + [""] * len(columns), strict=False))
    except csv.Error as error:
        raise EarwireError(f"{table}, line {line}: misplaced quotation marks ({error}).") from error
    if not rows:
        raise EarwireError(f"{table} lists no clips.")
    return rows


def _label_first(column: str) -> tuple[bool, bool, str]:
    return column != "label", column == "speaker", column


def _check_columns(columns: list[str], target: str, where: str) -> None:
    for name in ("path", target):
        if name not in columns:
            raise NoSuchChoice(
                f"{where}: no column {name!r} among {some(filter(None, columns), 12)}. "
                "--task chooses the label column.",
                sorted(set(columns) - {"", "path", "split", "start", "end"}, key=_label_first),
            )
    for name in ("path", target, "speaker", "split", "start", "end"):
        if columns.count(name) > 1:
            raise EarwireError(f"{where}: the column {name!r} appears twice.")


def _locate(folder: Path, typed: str, within: Path | None) -> Path | None:
    """A full path from another computer is matched, by its longest ending, beside the table."""
    windows = PureWindowsPath(typed)
    candidates = [folder / typed, folder / typed.replace("\\", "/")]
    if windows.anchor:
        candidates += [folder.joinpath(*windows.parts[i:]) for i in range(1, len(windows.parts))]
    if within is not None:
        plain = (Path(os.path.normpath(path)) for path in candidates)
        candidates = [path for path in plain if path.is_relative_to(within)]
    try:
        return next((path for path in candidates if path.is_file()), None)
    except OSError:  # a name too long, or a folder that may not be read
        return None


def _with_about(listing: Listing, path: Path) -> Listing:
    if not path.is_file():
        return listing
    try:
        about = json.loads(read_text(path))
        synthetic, credit = about.get("synthetic") is True, about.get("credit")
    except (ValueError, AttributeError) as error:
        raise EarwireError(f"{path} must hold a JSON object.") from error
    return replace(listing, synthetic=synthetic, credit=str(credit) if credit else None)
