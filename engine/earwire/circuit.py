"""What `earwire.load` gives a notebook, and what the app's pages work with."""

import html
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from earwire.explain.response import Prediction
from earwire.graph.graph import EDGE_COLUMNS
from earwire.model.wiring import Part
from earwire.present.page import page
from earwire.present.part_descriptions import PartDescriptions
from earwire.progress import bars
from earwire.question.targets import Answer, rivals_in, two_labels
from earwire.runs.loading import LoadedRun
from earwire.speech.utterance import Stretch

if TYPE_CHECKING:
    from pandas import DataFrame


class Trace(Prediction):
    contrast: str
    margin: float
    # The nodes from `input` to `logits` whose weakest edge has the largest effect.
    strongest_path: list[str]
    edges: list[dict[str, Any]]


class Ablated(Prediction):
    before: Answer
    edges_cut: int


class Circuit(LoadedRun):
    """A finished run with its model. Its public members are those of this file."""

    @property
    def labels(self) -> list[str]:
        return self.question.labels

    @property
    def edges(self) -> "DataFrame":
        """Each live edge with its importance, strongest first."""
        from pandas import DataFrame

        return DataFrame(self.view.graph.edge_table(), columns=EDGE_COLUMNS)

    @property
    def nodes(self) -> "DataFrame":
        """Each live node with its importance and description, from `input` to `logits`."""
        from pandas import DataFrame

        return DataFrame(PartDescriptions(self.view).node_table()).astype({"head": "Int64"})

    def predict(
        self,
        clip: Any,
        *,
        rate: float | None = None,
        counterfactual: Any = None,
        scored: Stretch = None,
    ) -> Prediction:
        """The circuit's label and probabilities.

        Args:
            clip: a path, an array of samples, or a prompt.
            rate: the sample rate of arrays, in Hz.
            counterfactual: what a faithful circuit's pruned edges carry, given as `clip` is. By
                default it is one of the run's own clips.
            scored: the start and the end, in seconds, of where the answer is read from.
        """
        response = self.respond(clip, rate, counterfactual, scored)
        return Prediction.of(response.utterance, response.answer)

    def trace(
        self,
        clip: Any,
        *,
        rate: float | None = None,
        cut: str | None = None,
        counterfactual: Any = None,
        scored: Stretch = None,
        contrast: Iterable[str] | None = None,
        top: int | None = None,
        progress: bool = False,
    ) -> Trace:
        """Each live edge's effect on the margin between two labels, strongest first.

        Args:
            clip, rate, counterfactual, scored: as for `predict`.
            cut: what a cut edge carries: `zero`, `mean` or `counterfactual`. By default it is what
                a pruned edge does.
            contrast: the two labels. By default they are the answer and its runner-up.
            top: how many edges are cut, at least. The others' effects are estimates, and are not
                `measured`. By default all are cut where that takes seconds, and otherwise 40.
            progress: whether to draw a progress bar.
        """
        labels = two_labels(contrast)
        circuit = self.with_answers(labels)
        response = circuit.respond(clip, rate, counterfactual, scored)
        a, b = labels or rivals_in(response.answer, response.answer)
        between = circuit.question.contrast(a, b)
        with bars(progress) as report:
            traced = response.traced(self.view.graph, between, cut, top, report)
        return Trace(
            **Prediction.of(response.utterance, response.answer),
            contrast=between.name,
            margin=response.margin(between),
            strongest_path=traced.strongest_path(),
            edges=traced.edge_table(),
        )

    def ablate(
        self,
        clip: Any,
        parts: Part | Iterable[Part],
        *,
        rate: float | None = None,
        cut: str | None = None,
        counterfactual: Any = None,
        scored: Stretch = None,
        other: Any = None,
    ) -> Ablated:
        """The answer with some parts cut, and the answer `before`.

        Args:
            clip, rate, counterfactual, scored: as for `predict`.
            parts: one or more names of edges, nodes or blocks, such as `m3` or `block0`.
            cut: as for `trace`, or `resample`.
            other: the clip that a `resample` cut carries, given as `clip` is.
        """
        edges = self.view.wiring.edges_of([parts] if isinstance(parts, Part) else parts)
        response = self.respond(clip, rate, counterfactual, scored)
        carried = None if other is None else self.model.utterance(other, rate)
        return Ablated(
            **Prediction.of(response.utterance, response.without(edges, cut, carried)),
            before=response.answer,
            edges_cut=int(edges.sum()),
        )

    def activations(
        self, clip: Any, *, rate: float | None = None, counterfactual: Any = None
    ) -> dict[str, np.ndarray]:
        """Each live node's output, and what `logits` reads, as frames x width.

        Args:
            clip, rate, counterfactual: as for `predict`.
        """
        activations = self.respond(clip, rate, counterfactual).uncut.activations
        outputs = [*activations.sources, activations.final]
        names = self.view.graph.named
        return {name: output.numpy(force=True) for name, output in zip(names, outputs, strict=True)}

    def __repr__(self) -> str:
        return f"<Circuit {self.view.run.name}: {len(self.view.wiring):,} live edges>"

    def _repr_html_(self) -> str:
        frame = 'sandbox="allow-scripts" style="width: 100%; height: 800px; border: 0"'
        return f'<iframe {frame} srcdoc="{html.escape(page(self.view))}"></iframe>'
