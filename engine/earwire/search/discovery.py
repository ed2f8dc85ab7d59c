"""What both kinds of search share: their start, their checkpoints, and the choice of a size."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from torch import Tensor

from earwire.model.topology import Topology
from earwire.progress import Progress
from earwire.question.masked_model import MaskedModel
from earwire.question.network import Network
from earwire.question.objective import TrueLabels
from earwire.question.question import Question
from earwire.search.announcing import announcement
from earwire.search.examples import Examples
from earwire.search.inputs import SearchInputs
from earwire.search.loop import run_phase
from earwire.search.phase import Phase
from earwire.search.recipe import Recipe
from earwire.search.result import DiscoveryResult, Kept
from earwire.search.sizing import smallest


class Discovery(ABC):
    """A search for the masks under which a model still answers a question.

    Args:
        question: what the circuit must answer, and by which readout.
        examples: the model, and the clips of which it is asked.
        recipe: each phase's schedule.
        checkpoints: a folder for the phases' progress. A search resumes from what is there.
    """

    def __init__(
        self, question: Question, examples: Examples, recipe: Recipe, checkpoints: Path
    ) -> None:
        self.question = question
        self.examples = examples
        self.recipe = recipe
        self.checkpoints = checkpoints
        self.settings = examples.settings
        self.report = examples.report

    @abstractmethod
    def run(self) -> DiscoveryResult: ...

    @abstractmethod
    def restored(self, kept: Kept) -> DiscoveryResult:
        """A finished search's result, to be scored again."""

    @abstractmethod
    def _shortfall(self, start: DiscoveryResult) -> Callable[[Network], float]:
        """How far a circuit falls short of the full model on validation data. Up to 1 will do."""

    def _start(self) -> DiscoveryResult:
        """With nothing masked."""
        examples = self.examples
        blocks = examples.model.blocks
        settings = self.settings
        topology = Topology(blocks.shape.blocks, blocks.shape.heads, settings.window, settings.k)
        network = Network.whole(blocks, topology)
        inputs = SearchInputs(
            features=examples.features,
            readout=self.question.readout,
            objective=TrueLabels(examples.task),
            train=examples.train,
            validation=examples.validation,
            seed=settings.seed,
        )
        return DiscoveryResult(
            circuit=MaskedModel(examples.model, network, self.question),
            dataset=examples.dataset,
            inputs=inputs,
            recipe=self.recipe,
            front_end_readout=examples.front_end_readout(),
            own_readout=examples.uses_own_head,
        )

    def _learn(self, found: DiscoveryResult, phase: Phase) -> dict[str, Tensor]:
        """Run a phase, add its history to `found`, and give its result."""
        self.checkpoints.mkdir(parents=True, exist_ok=True)
        learned = run_phase(phase, self.checkpoints / f"{phase.name}.safetensors", self.report)
        found.histories[phase.name] = learned.history
        return learned.tensors

    def _announce(self, network: Network, favour: Tensor) -> None:
        """Under `auto`, each size that is tried is announced in turn."""
        self.report(announcement(network, favour))

    def _with_edges(
        self, start: DiscoveryResult, learn_edges: Callable[[DiscoveryResult], None]
    ) -> DiscoveryResult:
        """Let `learn_edges` go on from `start`: at the recipe's density or, for `auto`, several."""
        if self.settings.edge_density != "auto":
            learn_edges(start)
            return start
        root = self.checkpoints
        shortfall = self._shortfall(start)

        def search_at(density: float) -> DiscoveryResult:
            self.checkpoints = root / f"edges-{density:.6f}"
            self.report(Progress(f"Trying {density:.2%} of the edges.", 1, 1, is_remark=True))
            recipe = self.recipe.with_edge_density(density)
            found = replace(
                start, recipe=recipe, histories=dict(start.histories), scores=dict(start.scores)
            )
            learn_edges(found)
            return found

        usual = self.recipe.edge_density
        found, trials = smallest(usual, search_at, lambda found: shortfall(found.circuit.network))
        found.findings.densities = trials
        return found
