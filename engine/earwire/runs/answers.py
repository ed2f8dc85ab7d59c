"""A circuit's and its rivals' answers to some clips, and the tables that a paper makes of them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch

from earwire.datasets.dataset import Clip
from earwire.errors import EarwireError
from earwire.evaluate.agreement import Agreement
from earwire.evaluate.figures import RIVAL_NAMES, Faithfulness
from earwire.evaluate.metrics import SCORERS, Scorer, Values
from earwire.question.readouts import RULED_OUT, Outputs
from earwire.question.targets import Number, Target
from earwire.question.task import Task
from earwire.records import Record
from earwire.runs.folder.run import Run
from earwire.runs.folder.tensors import Stored
from earwire.wording import some

GROUPINGS = ("clip", "speaker", "label")
# With more labels, as a text task may have, there is no confusion matrix.
_MOST_LABELS = 100


class Gap(Record):
    """The circuit's score less the full model's."""

    value: float
    interval: list[float]
    measure: str


class SameAnswers(Record):
    """The share of clips that get one label from both the circuit and the full model."""

    value: float
    interval: list[float]
    model_errors: int
    repeated: int
    own_errors: int


class Confusion(Record):
    labels: list[str]
    # A row for each true label, and a column for each of the circuit's answers.
    counts: list[list[int]]


class ClipRow(Record):
    """`earwire.evaluate` adds the columns of the clip's table as further keys."""

    clip: str
    speaker: str | None
    label: str
    circuit: str | float
    full: str | float
    right: bool | None = None
    error: float | None = None
    # The log odds of its label, in the circuit and in the full model.
    margin: float | None = None
    full_margin: float | None = None


class GroupRow(Record):
    """One speaker's or one label's accuracy or, for a number, mean absolute error."""

    speaker: str | None = None
    label: str | None = None
    clips: int
    speakers: int
    right: int | None = None
    accuracy: float | None = None
    error: float | None = None
    low: float | None = None
    high: float | None = None
    full: float
    # A speaker's own f and KL, where the clips are pairs.
    f: float | None = None
    kl: float | None = None


class Evaluated(Record):
    clips: int
    speakers: int
    metric: str
    # Of the circuit and of each rival, in the `metric`.
    accuracy: dict[str, float | None]
    intervals: dict[str, list[float]]
    gap: Gap
    agreement: SameAnswers | None
    confusion: Confusion | None
    text: bool
    notes: list[str]
    rows: list[ClipRow | GroupRow] | None = None
    # Only on pairs.
    faithfulness: Faithfulness | None = None
    margin: dict[str, float] | None = None
    # Where the rows were written.
    table: str | None = None


@dataclass(frozen=True)
class Answers:
    clips: Sequence[Clip]
    target: Target
    # By who answered: `circuit`, `full`, and any other rival.
    outputs: dict[str, Outputs]
    # Divides the `circuit`'s outputs to make them log odds, as `predict` and `trace` give them.
    temperature: float = 1.0

    @classmethod
    def stored(cls, run: Run) -> "Answers":
        """To its own test clips. It needs neither those nor the model."""
        stored = Stored.load(run)
        return cls(run.test_clips, stored.target, stored.outputs, stored.temperature)

    def among(self, places: Sequence[int]) -> "Answers":
        """To the clips at these places."""
        outputs = {name: scores[list(places)] for name, scores in self.outputs.items()}
        return replace(self, clips=[self.clips[place] for place in places], outputs=outputs)

    def between(self, contrast: Sequence[str]) -> "Answers":
        """With no answer allowed but these two. An empty `contrast` allows all."""
        labels = self.target.labels
        for label in contrast:
            if label not in labels:
                raise EarwireError(f"{label!r} is none of its labels: {some(labels, 12)}.")
        others = torch.tensor([bool(contrast) and label not in contrast for label in labels])
        outputs = {name: x.masked_fill(others, RULED_OUT) for name, x in self.outputs.items()}
        return replace(self, outputs=outputs)

    @cached_property
    def task(self) -> Task:
        return self.target.task(self.clips)

    @cached_property
    def scorer(self) -> Scorer:
        return SCORERS[self.target.metric](self.task.targets.numpy(), self.clips)

    @property
    def _every_clip(self) -> range:
        return range(len(self.clips))

    def predictions(self, name: str) -> Values:
        return self.task.predictions(self.outputs[name], self._every_clip).numpy()

    def margins(self, name: str) -> Values:
        scores = self.outputs[name] / (self.temperature if name == "circuit" else 1)
        return self.task.margin(scores, self._every_clip).numpy()

    def figures(self, by: str | None = None) -> Evaluated:
        """With `rows`, if `by` is one of the `GROUPINGS`."""
        accuracy: dict[str, float | None] = dict.fromkeys(RIVAL_NAMES)
        intervals = {}
        for name, scores in self.outputs.items():
            accuracy[name] = self.task.score(scores, self._every_clip)
            estimate = self.scorer.plain(self.predictions(name))
            intervals[name] = [estimate.low, estimate.high]
        gap = self.scorer.gap(self.predictions("circuit"), self.predictions("full"))
        has_labels = not self.target.is_numeric
        return Evaluated(
            **self.scorer.basis,
            metric=self.target.metric,
            accuracy=accuracy,
            intervals=intervals,
            gap=Gap(value=gap.value, interval=[gap.low, gap.high], measure=self.scorer.measure),
            agreement=self._agreement() if has_labels else None,
            confusion=self._confusion() if has_labels else None,
            text=not self.clips[0].medium.is_speech,
            notes=[],
            rows=self.rows(by) if by else None,
        )

    def _agreement(self) -> SameAnswers:
        agreement = Agreement.of(
            self.clips, self.scorer.targets, self.predictions("circuit"), self.predictions("full")
        )
        return SameAnswers(**agreement.json())

    def _confusion(self) -> Confusion | None:
        targets = self.task.targets.numpy()
        answers = self.predictions("circuit")
        used = np.union1d(targets, answers)
        if len(used) > _MOST_LABELS:
            return None
        counts = np.zeros((len(used), len(used)), int)
        np.add.at(counts, (np.searchsorted(used, targets), np.searchsorted(used, answers)), 1)
        labels = [self.target.labels[place] for place in used]
        return Confusion(labels=labels, counts=counts.tolist())

    def rows(self, by: str) -> list[ClipRow | GroupRow]:
        """One for each `clip`, `speaker` or `label`."""
        if by == "clip":
            return self._clip_rows()
        if by == "label" and self.target.is_numeric:
            raise EarwireError("These labels are numbers.", "Give {} clip or speaker.", "by")
        groups = defaultdict(list)
        for place, clip in enumerate(self.clips):
            groups[getattr(clip, by)].append(place)
        if list(groups) == [None]:
            raise EarwireError("No speakers are known.", "Give {} clip or label.", "by")
        return [self.among(groups[name])._group_row(by) for name in sorted(groups, key=str)]

    def _said(self, name: str) -> list[Any]:
        return self.target.said(self.task.narrowed(self.outputs[name], self._every_clip))

    def _clip_rows(self) -> list[ClipRow | GroupRow]:
        rows: list[ClipRow | GroupRow] = []
        said = zip(self._said("circuit"), self._said("full"), strict=True)
        margins = zip(self.margins("circuit").tolist(), self.margins("full").tolist(), strict=True)
        for clip, (circuit, full), (ours, theirs) in zip(self.clips, said, margins, strict=True):
            row = ClipRow(
                clip=clip.name, speaker=clip.speaker, label=clip.label, circuit=circuit, full=full
            )
            if self.target.is_numeric:
                row = row.replaced(error=circuit - float(clip.label))
            else:
                row = row.replaced(right=circuit == clip.label, margin=ours, full_margin=theirs)
            rows.append(row)
        return rows

    def _group_row(self, by: str) -> GroupRow:
        scorer = self.scorer
        circuit = self.predictions("circuit")
        full = self.predictions("full")
        group = {by: getattr(self.clips[0], by)}
        if isinstance(self.target, Number):
            # R squared within one speaker would mostly show how little that speaker varies.
            error = scorer.mean(self.target.deviation * abs(circuit - scorer.targets))
            has_interval = len(self.clips) > 1
            row = GroupRow(
                **group | scorer.basis,
                error=error.value,
                low=max(0, error.low) if has_interval else None,
                high=error.high if has_interval else None,
                full=float(np.mean(self.target.deviation * abs(full - scorer.targets))),
            )
        else:
            accuracy = scorer.plain(circuit)
            row = GroupRow(
                **group | scorer.basis,
                right=int((circuit == scorer.targets).sum()),
                accuracy=accuracy.value,
                low=accuracy.low,
                high=accuracy.high,
                full=scorer.plain(full).value,
            )
        row.update(group)  # clips of no known speaker have the key too
        return row
