"""The card's checks that need new searches. Each search is a run inside the run's folder."""

import logging
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from earwire.datasets.counterfactuals import NoPairs
from earwire.datasets.dataset import Dataset
from earwire.errors import EarwireError
from earwire.evaluate import controls
from earwire.evaluate.card import Check
from earwire.evaluate.metrics import SCORERS
from earwire.evaluate.neurons import own_neurons
from earwire.evaluate.sharing import Searches
from earwire.model.checkpoint import Checkpoint
from earwire.progress import Progress, Report, silent
from earwire.runs.folder.files import remove_own_files
from earwire.runs.folder.registry import prepare
from earwire.runs.folder.result import write_checks
from earwire.runs.folder.run import Run
from earwire.runs.folder.tensors import Stored
from earwire.runs.jobs.execute import dataset_of, execute
from earwire.runs.jobs.tracking import tracking
from earwire.runs.loading import LoadedRun
from earwire.runs.responses import atlas_for
from earwire.search.compatibility import has_own_readout, readable
from earwire.search.settings import CONTROLS, OTHER_SEEDS, TWIN, Settings
from earwire.storage import write_json


def _control_settings(run: Run) -> dict[str, Settings]:
    """Of its controls and other seeds, by name."""
    settings = run.settings
    if settings.edge_density == "auto" and settings.plan.edges:
        recipe = run.result.recipe
        phase = next(name for name in ("pruning", "edges", "attribution") if recipe.get(name))
        settings = replace(settings, edge_density=recipe[phase]["density"])
    searches = {}
    if not settings.plan.paired:
        searches = {name: replace(settings, control=name) for name in CONTROLS}
    for number, name in enumerate(OTHER_SEEDS, 1):
        searches[name] = replace(settings, seed=settings.seed + number)
    return searches


def _twin_settings(run: Run, dataset: Dataset) -> Settings:
    """The faithful search of the same blocks, size and kind of head."""
    settings = run.settings
    result = run.result
    classes = Checkpoint(settings.model, settings.revision).classes
    return Settings(
        model=settings.model,
        revision=settings.revision,
        language=settings.language,
        setup="faithful",
        preset="standard" if settings.preset == "paper" else settings.preset,
        readout="own" if has_own_readout(dataset, settings, classes) else "fitted",
        seed=settings.seed,
        blocks=result.blocks.used,
        edge_density=min(0.99, max(result.edges.live, 1) / result.edges.total),
        steps=settings.edge_steps or settings.steps,
    )


def _can_be_searched(run: Run) -> bool:
    are_done = all(run.control(name).is_finished for name in _control_settings(run))
    return are_done or not run.has_earlier_presets


def _earlier_presets(run: Run) -> EarwireError:
    return EarwireError(
        f"{run.name} was searched under an earlier release's presets, so new searches would "
        "not be like it.",
        f"Search again, and check that run: {run.command}",
    )


def _lacks_its_neurons(run: Run) -> bool:
    """Whether that check, which needs neither a search nor the run's data, is still to be made."""
    if not run.has_neurons_to_check or run.result.evidence["neurons"].value is not None:
        return False
    return atlas_for(run, Stored.load(run)) is not None


def add_neurons(run: Run, device: str | None = None, report: Report = silent) -> None:
    """Put that check on the card, beside the search on shuffled labels if that has been made."""
    circuit = LoadedRun.of(run, device)
    shuffled = run.control("shuffled-labels")
    control = LoadedRun.of(shuffled, device).network if shuffled.is_finished else None
    neurons = own_neurons(circuit.model, circuit.network, control, report)
    write_checks(run.file("checks.json").parent, run.further_checks | {"neurons": neurons})


def require_checkable(run: Run, against: Run | None = None) -> None:
    """`against` is a run of another task, whose circuit is to be compared with this one's."""
    run.require_finished()
    plan = run.settings.plan
    if not (plan.weights or plan.edges):
        raise EarwireError(f"The run {run.name} has no masks, so there is no search to repeat.")
    if plan.randomised or run.manifest.is_control:
        cause = f"The run {run.name} is itself a control."
        raise EarwireError(cause, "Check a pretrained model's run.")
    if run.is_shipped:
        raise EarwireError(f"{run.name} belongs to the gallery, which cannot be changed.")
    if not _can_be_searched(run) and not _lacks_its_neurons(run):
        raise _earlier_presets(run)
    if against is None:
        return
    if _kind_of_circuit(run) != _kind_of_circuit(against):
        raise EarwireError(
            f"{against.name} and {run.name} differ in model, blocks, window or kind of mask, "
            "so their circuits cannot be compared."
        )
    if against.manifest.data.fingerprint == run.manifest.data.fingerprint:
        raise EarwireError(f"{against.name} has the same data.", "Name a run of another task.")


def _kind_of_circuit(run: Run) -> tuple[object, ...]:
    stored = Stored.load(run)
    plan = run.settings.plan
    return run.model_identity, stored.shape, stored.graph, plan.weights, plan.edges, plan.paired


def checks_are_due(run: Run) -> bool:
    with suppress(EarwireError):
        require_checkable(run)
        last = "repeatable" if run.settings.plan.paired else "twin"
        return last not in run.further_checks and not run.has_earlier_presets
    return False


def _outcome(run: Run) -> controls.Outcome:
    stored = Stored.load(run)
    result = run.result
    return controls.Outcome(
        predictions=stored.predictions().numpy(),
        train_score=result.train_score,
        layer_densities=[layer.weight_density for layer in result.layers],
        weights=stored.weight_mask(),
        edges=stored.edges,
    )


def _family(run: Run) -> Searches[controls.Outcome]:
    seeds = [_outcome(seed) for seed in (run, *map(run.control, OTHER_SEEDS))]
    shuffled = run.control("shuffled-labels")
    return Searches(seeds, _outcome(shuffled) if shuffled.exists else None)


def weigh(run: Run, against: Run | None = None) -> dict[str, Check]:
    """The answers that its finished controls and seeds give."""
    stored = Stored.load(run)
    family = _family(run)
    other = None if against is None else (against.name, _outcome(against))
    checks = {"repeatable": controls.repeatable(stored.shape, stored.graph, family, other)}
    if not stored.is_faithful:
        outcomes = {name: _outcome(run.control(name)) for name in CONTROLS}
        scorer = SCORERS[stored.target.metric](stored.targets.numpy(), run.test_clips)
        checks["pretraining"] = controls.pretraining(scorer, family.seeds[0], outcomes)
        checks["depth"] = controls.depth(family.seeds, outcomes["random-baseline"])
    return checks


@dataclass(frozen=True)
class _Searcher:
    """Makes a run's further searches. It reads the data only if one is still missing."""

    run: Run
    data: str | None
    device: str | None
    report: Report

    @cached_property
    def dataset(self) -> Dataset:
        return dataset_of(self.run, self.report, self.data)

    def search(self, control: Run, settings: Settings, title: str) -> None:
        def report(progress: Progress) -> None:
            self.report(replace(progress, stage=f"{title}: {progress.stage}"))

        options = self.run.data_options
        dataset = readable(self.dataset, settings, options.skip_bad)
        prepare(dataset, options, settings, self.device, control.path, control=True)
        write_json(control.path / "model.json", self.run.read("model.json"))
        execute(control, dataset, self.device or self.run.manifest.device, report)

    def twin(self) -> Check:
        stored = Stored.load(self.run)
        twin = self.run.control(TWIN)
        if stored.edges is None or stored.target.is_numeric:
            return Check.not_run("needs_edges_and_labels")
        if not twin.is_finished:
            if self.run.has_earlier_presets:
                return Check.not_run("earlier_presets")
            try:
                self.search(twin, _twin_settings(self.run, self.dataset), TWIN)
            except NoPairs as error:
                remove_own_files(twin.path)
                return Check.not_run("twin_refused", refusal=error.cause)
        f = twin.result["faithfulness"].value
        return controls.twin(stored.shape, _family(self.run), _outcome(twin), f)


def check(
    run: Run,
    against: Run | None = None,
    data: str | None = None,
    device: str | None = None,
    report: Report = silent,
) -> None:
    """Run whichever searches are still missing, and add their answers to the card.

    Args:
        run: a finished run.
        against: a run of another task, to compare its circuit with.
        data: where the run's data is, if it has moved.
        device: by default, the run's own.
        report: told of the progress.
    """
    with tracking(run, report) as tracker:
        require_checkable(run, against)
        if _lacks_its_neurons(run):
            add_neurons(run, device, tracker)
        if not _can_be_searched(run):
            logging.getLogger("earwire").warning("%s", _earlier_presets(run))
            return
        searcher = _Searcher(run, data, device, tracker)
        searches = _control_settings(run)
        for number, (name, settings) in enumerate(searches.items(), 1):
            control = run.control(name)
            if not control.is_finished:
                searcher.search(control, settings, f"{name} ({number} of {len(searches)})")
        checks = weigh(run, against)
        if not run.settings.plan.paired:
            checks["twin"] = searcher.twin()
        write_checks(run.file("checks.json").parent, run.further_checks | checks)
        neurons = run.result.evidence.get("neurons")
        if neurons and neurons.value is not None and "shuffled_search" not in neurons.details:
            add_neurons(run, device, tracker)
