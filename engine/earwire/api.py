"""The Python interface. Each function imports what it needs, as PyTorch takes seconds to load."""

from collections.abc import Iterable
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from earwire.errors import EarwireError
from earwire.progress import Progress, Report, bars

if TYPE_CHECKING:
    from earwire.data import DataOptions, Dataset

Where = str | Path


def _take(choices: dict[str, Any], kind: Any) -> Any:
    names = [field.name for field in fields(kind)]
    return kind(**{name: choices.pop(name) for name in names if name in choices})


def _data_options(choices: dict[str, Any]) -> "DataOptions":
    """Takes the last choices that a call may have."""
    from earwire.data import DataOptions

    if "confined" in choices:  # the app's own
        raise TypeError("unexpected keyword argument 'confined'")
    options = _take(choices, DataOptions)
    if choices:
        raise TypeError(f"unexpected keyword argument {next(iter(choices))!r}")
    return options


def _read(data: Where, options: "DataOptions", report: Report, split: bool = True) -> "Dataset":
    from earwire.data import load_dataset

    def progress(done: int, total: int) -> None:
        report(Progress("Checking the clips", done, total))

    return load_dataset(data, options, split=split, progress=progress)


def describe(data: Where, *, progress: bool = False, **data_options: Any) -> dict[str, Any]:
    """Check a dataset, and count its clips, labels, speakers and splits."""
    with bars(progress) as report:
        return _read(data, _data_options(data_options), report).summary()


def discover(
    data: Where,
    out: Where | None = None,
    *,
    device: str | None = None,
    progress: bool = False,
    **choices: Any,
) -> dict[str, Any]:
    """Find a circuit, or resume the search for it, and return what `show` would.

    `choices` are the command's options: `model`, `preset`, `setup`, `window`, `k`, `seed`,
    `blocks`, `weight_density`, `edge_density`, `steps`, `weighted`, and those of the data.
    """
    from earwire.discovery.settings import Settings, default_model
    from earwire.runs import registry

    if "edition" in choices:  # a run's own
        raise TypeError("unexpected keyword argument 'edition'")
    if named := "model" in choices:
        choices["model"] = str(choices["model"])
    settings, options = _take(choices, Settings), _data_options(choices)
    if out is not None:
        registry.destination(out)
    from earwire.data import list_clips

    default = default_model(list_clips(data, options).is_text)
    from earwire.runs.execute import execute, vetted
    from earwire.runs.pairing import paired

    settings = vetted(settings if named else replace(settings, model=default), device)
    with bars(progress) as report:
        dataset = paired(_read(data, options, report), settings.model, options.skip_bad)
        run = registry.prepare(dataset, options, settings, device, out)
        run.uncancel()
        execute(run, dataset, device, report)
    return run.summary()


def show(run: Where) -> dict[str, Any]:
    """A finished run's figures, evidence card and verdict. `run` is a folder or a listed name."""
    from earwire.runs.registry import find

    return find(run).summary()


def evaluate(
    run: Where,
    data: Where,
    *,
    device: str | None = None,
    progress: bool = False,
    **data_options: Any,
) -> dict[str, Any]:
    """Score a run's circuit and its rivals on every clip of a dataset."""
    from earwire.runs.registry import find

    found = find(run)
    found.require_finished()
    data_options.setdefault("numeric", found.manifest["data"]["numeric"])
    with bars(progress) as report:
        options = _data_options(data_options)
        dataset = _read(data, options, report, split=False)
        from earwire.runs.loaded import Loaded, require_same_labels
        from earwire.runs.pairing import paired

        dataset = paired(dataset, found.settings.model, options.skip_bad)
        require_same_labels(found, dataset)
        return Loaded.of(found, device).with_answers(dataset.labels).evaluate(dataset, report)


def predict(
    run: Where, clips: Where | Iterable[Where], *, device: str | None = None
) -> list[dict[str, Any]]:
    """The circuit's label and probabilities for each clip or, on a text model, for each prompt.

    `run` may be an exported module.
    """
    from earwire.data import read_audio
    from earwire.runs.registry import find

    found = None if Path(run).is_file() else find(run)
    if found is not None:
        found.require_finished()
    paths = [clips] if isinstance(clips, str | Path) else list(clips)
    for path in paths if found is not None and not found.is_text else ():
        read_audio(Path(path))  # a bad clip is named before the model loads
    from earwire.runs.loaded import Loaded
    from earwire.runs.module import load_module

    circuit = load_module(Path(run), device) if found is None else Loaded.of(found, device).circuit
    return [circuit.predict(path) for path in paths]


def trace(
    run: Where,
    clip: Where,
    *,
    cut: str = "zero",
    contrast: tuple[str, str] | None = None,
    device: str | None = None,
    progress: bool = False,
) -> dict[str, Any]:
    """Each live edge's effect on the margin of one clip, or prompt, strongest first.

    A cut edge carries `"zero"` or its source's `"mean"`. `contrast` names the margin's two labels;
    by default they are the predicted one and its runner-up.
    """
    from earwire.data import read_audio
    from earwire.runs.registry import find

    if cut not in ("zero", "mean"):
        raise EarwireError(f"A cut is zero or mean, not {cut!r}.")
    found = find(run)
    found.require_finished()
    if not found.is_text:
        read_audio(Path(clip))
    from earwire.runs import listening
    from earwire.runs.loaded import Loaded

    loaded = Loaded.of(found, device).with_answers(contrast or ())
    heard: listening.Heard = listening.Prompt(loaded, str(clip))
    if not found.is_text:
        heard = listening.Sound(loaded, str(clip), read_audio(Path(clip), loaded.encoder.rate))
    labels = contrast or loaded.circuit.rivals(heard.answer)
    tracer = heard.tracer(loaded.circuit.contrast(*labels), cut)
    with bars(progress) as report:
        while tracer.done < tracer.total:
            tracer.advance(0.5)
            report(Progress("Cutting each edge", tracer.done, tracer.total))
    return listening.trace(heard, tracer)


def export(run: Where, format: str, out: Where) -> dict[str, Any]:
    """Write a run as `eap-json`, `graphml`, `html`, `csv`, `zip` or `module`."""
    from earwire.runs.formats import FORMATS
    from earwire.runs.registry import find
    from earwire.storage import replacing

    if format not in FORMATS:
        raise EarwireError(f"There is no format {format!r}. Choose from: {', '.join(FORMATS)}.")
    found, path = find(run), Path(out).expanduser().resolve()
    found.require_finished()
    if path.is_dir() or (path.exists() and (path.parent / "run.json").exists()):
        raise EarwireError(f"{path} is a folder or a part of a run. Name another file.")
    from earwire.runs.export import EXPORTERS

    content = EXPORTERS[format](found)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft:
        draft.write_bytes(content)
    return {"path": str(path), "format": format, "bytes": len(content)}


def import_run(file: Where) -> dict[str, Any]:
    """Add a run that was exported as a zip to the listed ones, and return what `show` would."""
    from earwire.runs import archive

    if not Path(file).is_file():
        raise EarwireError(f"There is no file {file}.")
    return show(archive.import_run(Path(file).read_bytes(), Path(file).name))


def list_runs() -> list[dict[str, Any]]:
    """Each listed run's name, status and folder, newest first."""
    from earwire.runs.registry import listed

    rows = []
    for name, run in listed().items():
        try:
            status = run.manifest and run.status
        except EarwireError:
            status = "unreadable"
        rows.append({"name": name, "status": status, "path": str(run.path)})
    return rows


def check(
    run: Where,
    *,
    against: Where | None = None,
    data: Where | None = None,
    device: str | None = None,
    progress: bool = False,
) -> dict[str, Any]:
    """Run the card's checks that need new searches, and return what `show` would.

    `against` is a run of another task to compare with; `data` is the run's data, if it has moved.
    """
    from earwire.runs.registry import find

    found, other = find(run), None if against is None else find(against)
    from earwire.runs import checks

    checks.require_checkable(found, other)
    found.uncancel()
    with bars(progress) as report:
        checks.check(found, other, None if data is None else str(data), device, report)
    return found.summary()


def study(
    file: Where,
    out: Where | None = None,
    *,
    device: str | None = None,
    ray: str | None = None,
    progress: bool = False,
) -> list[dict[str, Any]]:
    """Run or resume a study, write its table into the folder `out`, and return the rows.

    With `ray`, the address of a Ray cluster, the runs are spread over it.
    """
    from earwire.runs.study_file import read_study

    plan = read_study(Path(file))
    from earwire.runs.study import run_study

    with bars(progress) as report:
        return run_study(plan, out, device, report, ray)
