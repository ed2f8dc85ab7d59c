"""Carrying out a run: discovery, the test figures, the card, and saving them."""

import shutil
import statistics
import sys
from dataclasses import asdict, replace
from importlib.metadata import version
from typing import Any

import torch

from earwire import __version__
from earwire.circuit import native
from earwire.circuit.density import densities
from earwire.circuit.probe import fit_temperature
from earwire.circuit.task import Regression
from earwire.data import Dataset, load_dataset
from earwire.discovery.pipeline import Discovery, Found
from earwire.discovery.recipe import blocks_for
from earwire.discovery.settings import Settings
from earwire.errors import EarwireError
from earwire.evidence.report import fill_card, outputs_of, pool_rivals, scores_of
from earwire.evidence.trial import Trial
from earwire.models.devices import choose_device
from earwire.models.encoder import Encoder
from earwire.models.loading import canonical_name, load_encoder, model_shape
from earwire.progress import Progress, Report, silent
from earwire.runs.folder import Run
from earwire.runs.stored import Stored
from earwire.runs.tracking import Tracker, thin_curve, tracking
from earwire.storage import pack_bits, write_json

# Training and validation scores use at most about this many frames.
_SCORED_FRAMES = 60_000
# The card's costlier checks see one frame for this many that the search saw.
_EVIDENCE_SHARE = 20
_MOST_EVIDENCE_FRAMES = 60_000
# Masks with less skill than this on their own training clips have collapsed.
_LEAST_SKILL = 0.1


def vetted(settings: Settings, device: str | None) -> Settings:
    """Refuse a model or device that cannot be used, before any long work."""
    choose_device(device)
    settings = replace(settings, model=canonical_name(settings.model))
    depth = model_shape(settings.model).blocks
    if (settings.blocks or 0) > depth:
        raise EarwireError(f"{settings.model} has {depth} blocks, not {settings.blocks}.")
    return settings


def dataset_of(run: Run, report: Report = silent, source: str | None = None) -> Dataset:
    """The run's data, read again from where it lay or from `source`."""
    data = run.manifest["data"]
    dataset = load_dataset(
        source or data["source"],
        run.data_options,
        progress=lambda done, total: report(Progress("Checking the clips", done, total)),
    )
    if dataset.fingerprint != data["fingerprint"]:
        raise EarwireError(f"{dataset.source} is not the data that the run {run.name} began with.")
    return dataset


def execute(
    run: Run, dataset: Dataset | None = None, device: str | None = None, report: Report = silent
) -> None:
    """Finish a run, from its checkpoints if it has any."""
    with tracking(run, report) as tracker:
        if run.is_finished:
            raise EarwireError(f"{run.path} holds a finished run, which is never overwritten.")
        settings, checkpoints = run.settings, run.path / "checkpoints"
        dataset = dataset or dataset_of(run, tracker)
        tracker(Progress("Loading the model", 0, 1))
        encoder = _encoder(run, settings, device or run.manifest["device"])
        tracker(Progress("Loading the model", 1, 1))
        found = Discovery(dataset, encoder, settings, checkpoints, tracker).run()
        stored, result = _judge(found, dataset, settings, not run.manifest["is_control"], tracker)
        result |= _provenance(found, encoder, tracker)
        result["notes"] = _notes(found, dataset, encoder, settings)
        stored.save(run)
        curves = {name: thin_curve(history.curve) for name, history in found.histories.items()}
        write_json(run.path / "curves.json", curves)
        write_json(run.path / "result.json", result)
        shutil.rmtree(checkpoints, ignore_errors=True)


def _encoder(run: Run, settings: Settings, device: str | None) -> Encoder:
    """The model, at the revision that the run began with."""
    pin = run.path / "model.json"
    encoder = load_encoder(
        settings.model,
        choose_device(device),
        blocks=blocks_for(settings),
        revision=run.read(pin.name)["revision"] if pin.exists() else None,
        randomised=settings.plan.randomised,
        seed=settings.seed,
    )
    write_json(pin, {"revision": encoder.revision})
    return encoder


def _judge(
    found: Found, dataset: Dataset, settings: Settings, thorough: bool, report: Report
) -> tuple[Stored, dict[str, Any]]:
    task, network, features, head = found.task, found.network, found.features, found.head
    test, constant = dataset.indices("test"), task.constant(dataset.indices("train"))
    full = None if found.dense is None else found.dense[test]
    pooled = pool_rivals(network, features, test, full, report)
    outputs = outputs_of(pooled, head, found.front_end_head, constant)
    known = {name: dict(zip(test, rows, strict=True)) for name, rows in pooled.items()}

    seen = {}
    for split in ("train", "validation"):
        clips = features.sample(dataset.indices(split), _SCORED_FRAMES)
        if found.dense is not None and not network.is_masked:
            rows = found.dense[clips]
        else:
            rows = features.map(network, clips, report, f"Scoring the {split} split")
        known["circuit"].update(zip(clips, rows, strict=True))
        seen[split] = (head(rows), clips)
    temperature = fit_temperature(task, *seen["validation"]) if network.is_masked else 1.0

    searched = found.recipe.frames_seen(settings.plan, statistics.median_low(features.lengths))
    frames = min(searched // _EVIDENCE_SHARE, _MOST_EVIDENCE_FRAMES)
    trial = Trial(
        dataset, features, task, network, head, temperature, outputs, frames, settings.seed, known
    )
    result = {
        "metric": task.metric,
        "accuracy": scores_of(task, outputs, test),
        "intervals": {
            n: trial.scorer.plain(trial.predictions(n)).json()["interval"] for n in outputs
        },
        "train_accuracy": task.score(*seen["train"]),
        "validation_accuracy": task.score(*seen["validation"]),
        "collapsed": network.is_masked and task.skill(*seen["train"]) < _LEAST_SKILL,
        **densities(network),
        "evidence": fill_card(trial, thorough, report),
    }
    mask = network.weights.mask
    stored = Stored(
        shape=network.blocks.shape,
        graph=network.graph,
        head=head,
        front_end_head=found.front_end_head,
        temperature=temperature,
        scale=(task.mean, task.deviation) if isinstance(task, Regression) else None,
        targets=task.targets[test],
        outputs=outputs,
        packed_weights=None if mask is None else torch.tensor(pack_bits(mask.cpu().numpy())),
        edges=network.edges,
        edge_logits=found.edge_logits,
        tuned=found.tuned,
    )
    return stored, result


def _peak_memory(device: torch.device) -> int | None:
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device)
    if sys.platform == "win32":
        return None
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024


def _provenance(found: Found, encoder: Encoder, tracker: Tracker) -> dict[str, Any]:
    return {
        "model_revision": encoder.revision,
        "blocks": {"used": encoder.blocks.shape.blocks, "total": encoder.depth},
        "recipe": asdict(found.recipe),
        "phases": {
            name: {"steps": h.step, "kept_step": h.kept_step or h.step, "rollbacks": h.rollbacks}
            for name, h in found.histories.items()
        },
        "device": str(encoder.device),
        "threads": torch.get_num_threads(),
        "native_kernels": native.serves(encoder.blocks.weights),
        "seconds": {"total": tracker.elapsed, **tracker.seconds},
        "peak_memory_bytes": _peak_memory(encoder.device),
        "versions": {"earwire": __version__}
        | {name: version(name) for name in ("torch", "transformers", "numpy")},
    }


def _notes(found: Found, dataset: Dataset, encoder: Encoder, settings: Settings) -> list[str]:
    notes, used = list(dataset.notes), encoder.blocks.shape.blocks
    if used < encoder.depth:
        notes.append(
            f"Only the first {used} of the model's {encoder.depth} blocks are used: the full model "
            "and the densities refer to those."
        )
    if found.network.is_masked and settings.preset != "paper":
        notes.append("The densities were asked for, not discovered.")
    if settings.plan.head == "random":
        notes.append("The head is random and never fitted, so the full model is at chance with it.")
    if settings.window and used <= settings.k:
        notes.append(f"With {used} blocks, a window of {settings.k} removes no edge.")
    if found.reused_weights:
        notes.append("The weight masks are those of an earlier run with the same weight phase.")
    for name, history in found.histories.items():
        if history.rollbacks:
            notes.append(f"The {name} phase collapsed and was rolled back ({history.rollbacks}x).")
    return notes
