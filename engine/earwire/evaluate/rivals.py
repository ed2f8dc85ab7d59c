"""The networks that a circuit is compared with, by name, and what each has answered."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor

from earwire.evaluate.responses import Edges, Responses
from earwire.model.features import Features
from earwire.model.packed import Pass
from earwire.model.products import rounding_allowed
from earwire.progress import Report, silent
from earwire.question.masked_model import MaskedModel
from earwire.question.network import Network
from earwire.question.readouts import Outputs, Pooled, Readout
from earwire.question.task import Clips, Task
from earwire.shapes import Float

_EXACT = ("full", "circuit", "front_end")


@dataclass(frozen=True)
class Tested:
    # By the `RIVAL_NAMES`. A model with no masks has no complement.
    outputs: dict[str, Outputs]
    # Only of a question that is asked of pairs.
    responses: Responses | None


@dataclass(frozen=True)
class Rivals:
    """Any network can answer the `circuit`'s question. Clips are given by their places."""

    circuit: MaskedModel
    features: Features
    task: Task
    report: Report = silent
    # What has been pooled so far, by the rival's name and the clip.
    _known: dict[str, dict[int, Tensor]] = field(default_factory=dict, init=False)

    @property
    def readout(self) -> Readout:
        return self.circuit.question.readout

    def pooled(self, rival: Pass, clips: Clips, name: str | None = None, stage: str = "") -> Pooled:
        """What the readout needs of each clip. A rival that has a `name` meets no clip twice.

        Any but the `_EXACT` may be rounded.
        """
        known = self._known.setdefault(name, {}) if name else {}
        missing = [place for place in clips if place not in known]
        if missing:
            report = self.report if stage else silent
            with rounding_allowed(self.features.device, name not in _EXACT):
                rows = self.features.map(self.readout.over(rival), missing, report, stage)
            known.update(zip(missing, rows, strict=True))
        return torch.stack([known[place] for place in clips])

    def responses(
        self, circuits: Mapping[Any, Edges], clips: Clips, stage: str = "Testing the circuit"
    ) -> Responses:
        """To pairs: of these `circuits`, the full model and the empty graph.

        The three that make its own f are run in full precision, and the others may be rounded.
        """
        edge_sets = {"empty": torch.zeros_like(self.circuit.network.gates), **circuits}
        others = [place for place, name in enumerate(edge_sets) if name not in ("empty", "circuit")]
        compared = self.circuit.scores_with(
            self.features, clips, list(edge_sets.values()), self.report, stage, rounded=others
        )
        responses = Responses(outputs={}, by_pair={}, kls={})
        for name, (scores, kls) in zip(["full", *edge_sets], compared, strict=True):
            responses.outputs[name] = scores
            responses.by_pair[name] = self.task.margin(scores, clips).double().numpy()
            responses.kls[name] = kls.double().numpy()
        return responses

    def main(
        self,
        clips: Clips,
        front_end: Readout,
        constant: Float[Tensor, " output"],
        full: Pooled | None = None,
        circuits: Mapping[str, Edges] | None = None,
    ) -> Tested:
        """The circuit and the rivals that every run is scored beside.

        Args:
            clips: the places of the clips.
            front_end: the readout for the front end alone.
            constant: the outputs that ignore the clip.
            full: what is pooled of these clips in the full model, if that is known.
            circuits: for pairs, any others whose responses are wanted.
        """
        network = self.circuit.network
        responses = None
        if self.circuit.question.is_paired:
            main = {"circuit": network.gates, "complement": network.complement().gates}
            responses = self.responses({**main, **(circuits or {})}, clips)
            outputs = {name: responses.outputs[name] for name in ("full", *main)}
        else:
            outputs = self._unpaired_outputs(clips, full)
        no_blocks = partial(self.readout.without_blocks, network.blocks)
        outputs["front_end"] = front_end(self.pooled(no_blocks, clips, "front_end"))
        outputs["majority"] = constant.repeat(len(clips), 1)
        narrowed = {name: self.task.narrowed(scores, clips) for name, scores in outputs.items()}
        return Tested(narrowed, responses)

    def _unpaired_outputs(self, clips: Clips, full: Pooled | None) -> dict[str, Outputs]:
        network = self.circuit.network
        if full is None:
            whole = Network.whole(network.blocks)
            full = self.pooled(whole, clips, "full", "Testing the full model")
        pooled = {"full": full, "circuit": full}
        if network.is_masked:
            for name, rival in {"circuit": network, "complement": network.complement()}.items():
                pooled[name] = self.pooled(rival, clips, name, f"Testing the {name}")
        return {name: self.readout(rows) for name, rows in pooled.items()}
