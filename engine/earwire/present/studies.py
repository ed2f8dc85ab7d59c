"""A study's table, written again as each of its runs ends."""

import hashlib
import logging
import re
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from earwire.errors import EarwireError
from earwire.home import app_root, folder
from earwire.present.shown import shown
from earwire.present.study_table import Row, as_files
from earwire.progress import Report
from earwire.records import Record
from earwire.runs.folder.command import typed_options
from earwire.runs.folder.registry import name_of, slug
from earwire.runs.studies.file import Study
from earwire.runs.studies.paper import PaperRow, paper_row
from earwire.storage import UNREADABLE, read_json, spare, write_bytes, write_json
from earwire.windows import remove

if TYPE_CHECKING:
    from earwire.runs.studies.cells import Cell

_ROWS_FILE = "table.json"


class StudyRow(Record):
    task: str
    model: str
    checkpoint: str
    setup: str
    # The study's options, as they would be typed.
    settings: str
    metric: str | None
    # The names of the finished runs.
    runs: list[str]
    planned: int
    collapsed: int
    # Means over the runs, and standard deviations. For a number, R² stands for the accuracy.
    train_accuracy: float | None
    train_accuracy_sd: float | None
    test_accuracy: float | None
    test_accuracy_sd: float | None
    weight_density: float | None
    weight_density_sd: float | None
    edge_density: float | None
    edge_density_sd: float | None
    paper: PaperRow | None
    verdicts: list[str]
    problems: list[str]


def _row(study: Study, cell: "Cell") -> StudyRow:
    """Collapsed runs stay in the mean: leaving them out would flatter it."""
    runs = list(map(shown, cell.finished))
    figures = {}
    for name, values in {
        "train_accuracy": [run["train_accuracy"] for run in runs],
        "test_accuracy": [run["accuracy"]["circuit"] for run in runs],
        "weight_density": [run["weight_density"] for run in runs],
        "edge_density": [run["edge_density"] for run in runs],
    }.items():
        figures[name] = statistics.mean(values) if values else None
        figures[f"{name}_sd"] = statistics.stdev(values) if len(values) > 1 else None
    return StudyRow(
        task=cell.task.name,
        model=cell.model,
        checkpoint=cell.settings.model,
        setup=cell.settings.variant,
        settings=f"--preset {cell.settings.preset} {typed_options(study.options)}".strip(),
        metric=runs[0].metric if runs else None,
        runs=list(map(name_of, cell.finished)),
        planned=len(cell.task.repeats),
        collapsed=sum(run.collapsed for run in runs),
        paper=paper_row(cell.task.paper, cell.family or cell.model, cell.settings.variant),
        verdicts=[run.verdict for run in runs],
        problems=cell.problems,
        **figures,
    )


def run_study(
    study: Study, out: str | Path | None, device: str | None, report: Report, ray: str | None = None
) -> list[StudyRow]:
    """Run or resume a study. One that is stopped leaves the table of what it has.

    Args:
        study: as its file states it.
        out: the folder for its runs and tables. None is one in the home.
        device: for its searches. None is the best that there is.
        report: is told of their progress.
        ray: the address of a Ray cluster to spread them over.
    """
    # These load PyTorch, which a page that shows a table does without.
    from earwire.runs.studies.cells import fill_cells, plan_cells
    from earwire.runs.studies.cluster import connect

    root = folder("studies", slug(study.name)) if out is None else Path(out).expanduser().resolve()
    _require_own_tables(root)
    root.mkdir(parents=True, exist_ok=True)
    if ray is not None:
        connect(ray, device)
    # A cluster's devices need not be on the machine that starts the study.
    cells = plan_cells(study, root / "runs", None if ray else device, report)
    rows = {cell: _row(study, cell) for cell in cells}
    write_tables(root, study.name, list(rows.values()))
    for cell in fill_cells(cells, device, report, on_a_cluster=ray is not None):
        rows[cell] = _row(study, cell)
        write_tables(root, study.name, list(rows.values()))
    log = logging.getLogger("earwire")
    log.info("The table is in %s as table.csv, table.md and table.tex.", root)
    return list(rows.values())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _is_as_written(path: Path) -> bool:
    """By the `table.json` beside it."""
    try:
        stored = read_json(path.with_name(_ROWS_FILE))
        files = as_files(stored["rows"])
        if path.name == _ROWS_FILE:
            return True
        if "digests" in stored:
            return bool(_digest(path.read_bytes()) == stored["digests"][path.name])
        # Earlier releases kept no digests, did not align the columns, and always wrote a
        # byte-order mark.
        padding = re.compile(rb"^\xef\xbb\xbf| |-{3,}")
        return padding.sub(b"", path.read_bytes()) == padding.sub(b"", files[path.name])
    except UNREADABLE:
        return False


def _require_own_tables(root: Path) -> None:
    for name in (*as_files([]), _ROWS_FILE):
        path = root / name
        if path.exists() and not _is_as_written(path):
            raise EarwireError(
                f"{path} is there already. earwire did not write it, or it has been changed since, "
                "so it is not replaced.",
                "Move it away, or choose another folder with {}.",
                "out",
            )


def write_tables(root: Path, name: str, rows: Sequence[Row]) -> None:
    """The others are removed first and `table.json` is written next, so that after a kill no table
    is left that differs from it."""
    _require_own_tables(root)
    files = as_files(rows)
    for file in files:
        remove(root / file)
    stored = [{key: value for key, value in row.items() if key != "verdicts"} for row in rows]
    digests = {file: _digest(content) for file, content in files.items()}
    write_json(root / _ROWS_FILE, {"name": name, "rows": stored, "digests": digests})
    for file, content in files.items():
        write_bytes(root / file, content)
    if root.parent != folder("studies"):
        write_json(folder("studies") / f"{root.name}.link", str(root))


def shipped_tables() -> dict[str, list[Row]]:
    files = sorted((app_root() / "assets" / "studies").glob("*.json"))
    return {f"{file.stem} (gallery)": read_json(file)["rows"] for file in files}


def finished_tables() -> dict[str, list[Row]]:
    """The rows of every study that has been started here, by its folder's name."""
    tables = {}
    for entry in sorted(folder("studies").iterdir()):
        root = Path(spare(entry, read_json) or entry) if entry.suffix == ".link" else entry
        table = spare(root / _ROWS_FILE, read_json) if root.is_dir() else None
        if table:
            tables[root.name] = table["rows"]
    return tables
