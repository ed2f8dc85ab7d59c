"""A finished circuit and its rivals on the clips of another dataset."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from earwire.datasets.dataset import Dataset
from earwire.errors import EarwireError
from earwire.evaluate.rivals import Rivals
from earwire.progress import Report
from earwire.question.question import question_kind
from earwire.question.readouts import own_readout
from earwire.runs.answers import Answers, Evaluated, GroupRow
from earwire.runs.folder.run import Run
from earwire.runs.folder.tensors import Stored
from earwire.runs.loading import LoadedRun


def require_same_target(run: Run, dataset: Dataset) -> None:
    """Labels for a run that predicts labels, and numbers for one that predicts a number."""
    is_numeric = run.manifest.data.numeric
    if is_numeric != dataset.numeric:
        wanted = "numbers" if is_numeric else "labels"
        raise EarwireError(f"The run {run.name} predicts {wanted}, which {dataset.name} lacks.")


def require_known_labels(run: Run, dataset: Dataset) -> None:
    """A head that was fitted to some labels can score no others."""
    learned = run.manifest.data.labels
    unknown = [label for label in dataset.labels if label not in learned]
    if unknown and dataset.has_classes and Stored.load(run).readout is not None:
        raise EarwireError(
            f"{dataset.name} has labels that the run {run.name} never learned: "
            f"{', '.join(unknown[:8])}. Its labels are: {', '.join(learned)}."
        )


def evaluate(
    circuit: LoadedRun, dataset: Dataset, by: str | None, contrast: Sequence[str], report: Report
) -> Evaluated:
    """
    Args:
        circuit: the run with its model.
        dataset: all of its clips are scored.
        by: what to give a row for, if anything.
        contrast: the only two answers that are allowed, or none for all.
        report: told of the progress.
    """
    circuit = circuit.with_answers(dataset.labels)
    question = circuit.question
    every_clip = range(len(dataset.clips))
    # Pairs may be given to any circuit, also to one that was not found on pairs.
    as_given = question_kind(dataset.paired)(question.target, question.readout)
    features = as_given.features(circuit.model, dataset.clips, report)
    task = question.target.task(dataset.clips)

    front_end = circuit.view.stored.front_end_readout
    if not question.readout.can_refit:
        front_end = own_readout(circuit.model, question.labels)
    training = [clip for clip in circuit.view.clips if clip.split == "train"]
    majority = question.target.task(training).constant(range(len(training)))
    rivals = Rivals(circuit, features, task, report)
    tested = rivals.main(every_clip, front_end or question.readout, majority)
    answers = Answers(dataset.clips, question.target, tested.outputs, question.temperature)
    evaluated = answers.between(contrast).figures(by)
    if not dataset.paired:
        return evaluated

    responses = tested.responses
    if responses is None:  # its pruned edges carried zero, and now carry the counterfactual
        patched = replace(circuit, network=circuit.network.patched())
        edges = {"circuit": circuit.network.gates}
        responses = Rivals(patched, features, task, report).responses(edges, every_clip)
    evaluated.faithfulness = responses.faithfulness("circuit")
    evaluated.margin = responses.margins
    for row in evaluated.rows or ():
        if by == "speaker" and isinstance(row, GroupRow):
            pairs = np.array([clip.speaker == row.speaker for clip in dataset.clips])
            own = responses.among(pairs).faithfulness("circuit")
            row.f = own.value
            row.kl = own.kl
    return evaluated
