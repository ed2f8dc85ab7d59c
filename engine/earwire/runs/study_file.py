"""Reading a study's TOML file. `docs/studies.md` describes it."""

import difflib
import re
import tomllib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn

from earwire.data import DataOptions, shipped_datasets
from earwire.data.dataset import FOLDS
from earwire.discovery.settings import Settings
from earwire.errors import EarwireError

_SHARED: dict[str, Any] = {
    "preset": str,
    "blocks": int,
    "weight_density": float,
    "edge_density": float,
    "steps": int,
    "weighted": bool,
    "k": int,
}
_TOP = _SHARED | {"name": str, "setups": [str], "seeds": [int], "models": dict, "tasks": dict}
_DATA: dict[str, Any] = {
    "task": str,
    "numeric": bool,
    "tier": str,
    "groups": dict,
    "skip_bad": bool,
}
_TASK = _DATA | {"data": str, "folds": [int], "paper": str}
_KINDS = {
    str: "text",
    int: "a whole number",
    float: "a decimal",
    bool: "true or false",
    dict: "a table",
}


@dataclass(frozen=True)
class StudyTask:
    name: str
    data: str
    # One entry for each repeat of a cell: how to read the data, and the search's seed.
    repeats: list[tuple[DataOptions, int]]
    # The paper's task to stand beside, if any.
    paper: str | None


@dataclass(frozen=True)
class Study:
    name: str
    tasks: list[StudyTask]
    # Empty: the default model for each kind of task.
    models: dict[str, str]
    setups: dict[str, Settings]


class _File:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self.text = path.read_text("utf-8-sig")
            self.values = tomllib.loads(self.text)
        except OSError as error:
            raise EarwireError(f"Cannot read {path}: {error.strerror}.") from None
        except UnicodeDecodeError:
            raise EarwireError(f"{path} is not UTF-8, as TOML must be. Save it as UTF-8.") from None
        except tomllib.TOMLDecodeError as error:
            raise EarwireError(f"{path} is not valid TOML: {error}.") from None

    def line(self, keys: tuple[str, ...]) -> int:
        """tomllib keeps no positions, so each key is looked for after the one that holds it."""
        code, place = re.sub(r"(?m)^\s*?#.*", lambda m: "\n" * m[0].count("\n"), self.text), 0
        for key in keys:
            if found := re.compile(rf"(?<![\w-]){re.escape(key)}[\"']?\s*[=.\]]").search(
                code, place
            ):
                place = found.start()
        return code.count("\n", 0, place) + 1

    def refuse(self, keys: tuple[str, ...], problem: str) -> NoReturn:
        raise EarwireError(f"{self.path}, line {self.line(keys)}: {problem}")

    def check(self, at: tuple[str, ...], table: dict[str, Any], kinds: dict[str, Any]) -> None:
        for key, value in table.items():
            if key not in kinds:
                close = difflib.get_close_matches(key.lower(), kinds, 1)
                hint = (
                    f"Did you mean '{close[0]}'?" if close else f"The keys are: {', '.join(kinds)}."
                )
                if at and key in _TOP:
                    hint = "It belongs at the top of the file, before any [table]."
                self.refuse((*at, key), f"unknown key '{key}'. {hint}")
            kind = kinds[key]
            if isinstance(kind, list):
                if (
                    type(value) is not list
                    or not value
                    or any(type(v) is not kind[0] for v in value)
                ):
                    self.refuse((*at, key), f"'{key}' must be a list, each item {_KINDS[kind[0]]}.")
                if len(set(value)) < len(value):
                    self.refuse((*at, key), f"'{key}' lists something twice.")
            elif type(value) is not kind:
                self.refuse((*at, key), f"'{key}' must be {_KINDS[kind]}.")

    def settings(self, base: Settings, key: str, **changes: Any) -> Settings:
        try:
            return replace(base, **changes)
        except EarwireError as error:
            self.refuse((key,), str(error))

    def beside(self, path: str) -> Path:
        return self.path.resolve().parent / Path(path).expanduser()


def _task(file: _File, name: str, table: dict[str, Any], seeds: list[int]) -> StudyTask:
    from earwire.runs.paper import paper_tasks

    at = ("tasks", name)
    file.check(at, table, _TASK)
    groups = table.get("groups", {})
    file.check((*at, "groups"), groups, {group: [str] for group in groups})
    if "data" not in table:
        file.refuse(at, f"the task '{name}' needs 'data', the path of its clips.")
    if "paper" in table and table["paper"] not in paper_tasks():
        file.refuse((*at, "paper"), f"the paper's tasks are: {', '.join(paper_tasks())}.")
    if not set(table.get("folds", [])) <= set(range(FOLDS)):
        file.refuse((*at, "folds"), f"folds are numbered from 0 to {FOLDS - 1}.")
    options = DataOptions(**{key: table[key] for key in _DATA if key in table})
    repeats = [(replace(options, fold=fold), seeds[0]) for fold in table.get("folds", [])]
    data = file.beside(table["data"])
    return StudyTask(
        name,
        table["data"] if table["data"] in shipped_datasets() and not data.exists() else str(data),
        repeats or [(options, seed) for seed in seeds],
        table.get("paper", name if name in paper_tasks() else None),
    )


def read_study(path: Path) -> Study:
    file = _File(path)
    values = file.values
    file.check((), values, _TOP)
    base = Settings()
    for key in (key for key in _SHARED if key in values):
        base = file.settings(base, key, **{key: values[key]})
    seeds = [file.settings(base, "seeds", seed=seed).seed for seed in values.get("seeds", [0])]
    setups = {s: file.settings(base, "setups", setup=s) for s in values.get("setups", ["discogp"])}
    models = values.get("models", {})
    file.check(("models",), models, {name: str for name in models if name not in _TOP})
    models = {n: str(file.beside(m)) if file.beside(m).is_dir() else m for n, m in models.items()}
    tables = values.get("tasks", {})
    if not tables:
        raise EarwireError(f"{path} has no task. Add a [tasks.NAME] table with a 'data' path.")
    file.check(("tasks",), tables, dict.fromkeys(tables, dict))
    tasks = [_task(file, name, table, seeds) for name, table in tables.items()]
    return Study(values.get("name", path.stem), tasks, models, setups)
