"""One discovery from clips to masks: head, weight phase, edge phase."""

import hashlib
import statistics
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from earwire import __version__
from earwire.circuit.features import Features
from earwire.circuit.forward import run_blocks
from earwire.circuit.graph import Graph
from earwire.circuit.network import Network
from earwire.circuit.probe import fit_head, random_head
from earwire.circuit.task import Head, Task, task_of
from earwire.data import Dataset
from earwire.discovery import finetune
from earwire.discovery.edges import EdgePhase, HeadPhase, heads_needed
from earwire.discovery.phase import Phase
from earwire.discovery.problem import Problem
from earwire.discovery.recipe import Recipe, recipe_for
from earwire.discovery.search import History, Learned, search
from earwire.discovery.settings import Settings
from earwire.discovery.weights import WeightPhase
from earwire.home import folder
from earwire.models.encoder import Encoder
from earwire.progress import Report, silent, waiting_for
from earwire.shapes import Float
from earwire.storage import pack_bits, read_tensors, unpack_bits, write_tensors


@dataclass
class Found:
    problem: Problem
    recipe: Recipe
    network: Network
    head: Head
    front_end_head: Head
    # What the head reads for every clip in the unmasked model, if a head was fitted to that.
    dense: Float[Tensor, "clip width"] | None
    edge_logits: Float[Tensor, "reader source"] | None = None
    tuned: Float[Tensor, " weight"] | None = None
    histories: dict[str, History] = field(default_factory=dict)
    reused_weights: bool = False
    # Whether the head is the model's own output layer.
    own_head: bool = False

    @property
    def features(self) -> Features:
        return self.problem.features

    @property
    def task(self) -> Task:
        return self.problem.task


def _key(*facts: object) -> str:
    return hashlib.sha256(repr((__version__, *facts)).encode()).hexdigest()[:32]


def has_own_head(dataset: Dataset, settings: Settings, classes: Iterable[str]) -> bool:
    """Whether a model that was fine-tuned for these classes, or a text model, needs no new head."""
    knows = settings.edition > 1 and not dataset.numeric and set(dataset.labels) <= set(classes)
    return dataset.is_text or knows


def _shuffled(task: Task, dataset: Dataset, seed: int) -> Task:
    """Labels dealt out again within the training and validation splits; test labels stay true."""
    rng = np.random.default_rng(seed)
    return task.shuffled(dataset.indices("train"), rng).shuffled(dataset.indices("validation"), rng)


class Discovery:
    """Work that other setups can share is kept in the home's cache, under a hash of its inputs."""

    def __init__(
        self,
        dataset: Dataset,
        encoder: Encoder,
        settings: Settings,
        checkpoints: Path,
        report: Report = silent,
    ) -> None:
        self.dataset, self.encoder, self.settings = dataset, encoder, settings
        self.checkpoints, self.report = checkpoints, report
        self.train, self.validation = dataset.indices("train"), dataset.indices("validation")
        plan, shape = settings.plan, encoder.blocks.shape
        drawn = (plan.randomised, settings.seed) if plan.randomised else None
        self.model_key = _key(encoder.front_end_key, shape, drawn, encoder.device.type)

    def run(self, revise: Callable[[Recipe], Recipe] = lambda recipe: recipe) -> Found:
        settings, plan, shape = self.settings, self.settings.plan, self.encoder.blocks.shape
        features = Features.cached(self.encoder, self.dataset.clips, self.report)
        task = task_of(self.dataset, settings.weighted)
        task = _shuffled(task, self.dataset, settings.seed) if plan.shuffled else task
        typical = statistics.median_low(features.lengths[index] for index in self.train)
        recipe = revise(recipe_for(settings, len(self.train), typical, self.dataset.is_text))
        graph = Graph(shape.blocks, shape.heads, settings.window, settings.k)
        network = replace(Network.whole(self.encoder.blocks), graph=graph)

        own = self._own_head()
        if self.dataset.is_text and own is not None:
            front_end_head = own
        else:
            everything = range(len(self.dataset.clips))
            front_end_head = self._fit(task, features.map(network.front_end_alone, everything))
        dense = None
        if plan.head == "random":
            head, own = random_head(task.outputs, shape.width, settings.seed), None
        elif own is not None:
            head = own
        else:
            dense = self._dense(features, network)
            head = self._fit(task, dense)
        problem = Problem(features, task, head, self.train, self.validation, settings.seed)
        found = Found(problem, recipe, network, head, front_end_head, dense, own_head=bool(own))
        if plan.head == "tuned":
            self._tune(found, problem, typical)
        if plan.weights:
            self._mask_weights(found, problem)
        if plan.edges:
            self._mask_edges(found, problem)
        return found

    def _own_head(self) -> Head | None:
        encoder = self.encoder
        whole = encoder.blocks.shape.blocks == encoder.depth and not self.settings.plan.randomised
        classes = encoder.classifier if whole else ()
        if not has_own_head(self.dataset, self.settings, classes):
            return None
        rows = encoder.own_head(list(self.dataset.labels))
        return Head(rows[:, :-1].contiguous(), rows[:, -1].contiguous())

    def _fit(self, task: Task, pooled: Float[Tensor, "clip width"]) -> Head:
        return fit_head(
            task, self.train, pooled[self.train], self.validation, pooled[self.validation]
        )

    def _dense(self, features: Features, network: Network) -> Float[Tensor, "clip width"]:
        digests = [clip.digest for clip in self.dataset.clips]
        path = folder("cache", "pooled") / f"{_key(self.model_key, digests)}.safetensors"
        if not path.exists():
            pooled = features.map(
                network, range(len(digests)), self.report, "Running the full model"
            )
            write_tensors(path, {"pooled": pooled})
        return torch.from_numpy(read_tensors(path)[0]["pooled"])

    def _search(self, found: Found, phase: Phase) -> Learned:
        self.checkpoints.mkdir(parents=True, exist_ok=True)
        learned = search(phase, self.checkpoints / f"{phase.name}.safetensors", self.report)
        found.histories[phase.name] = learned.history
        return learned

    def _tune(self, found: Found, problem: Problem, typical: int) -> None:
        blocks, whole = self.encoder.blocks, found.network.weights
        lower = range(finetune.first_tuned(blocks))
        features = found.features.derived(
            self.model_key, self.dataset.clips, lambda b: run_blocks(whole, b, lower), self.report
        )
        schedule = finetune.tuning_schedule(found.recipe.tuning_steps, len(self.train), typical)
        phase = finetune.TuningPhase(replace(problem, features=features), schedule, blocks)
        found.tuned, found.head = phase.unpack(self._search(found, phase).tensors)
        found.problem = replace(problem, head=found.head)
        found.network, found.dense = Network.whole(finetune.with_top(blocks, found.tuned)), None

    def _mask_weights(self, found: Found, problem: Problem) -> None:
        settings, plan, blocks = self.settings, self.settings.plan, self.encoder.blocks
        clips = [(clip.digest, clip.label, clip.split) for clip in self.dataset.clips]
        inputs = (self.dataset.numeric, plan.head, plan.shuffled, settings.weighted, settings.seed)
        key = _key(self.model_key, clips, found.recipe.weights, inputs, found.own_head)
        path = folder("cache", "weight-masks") / f"{key}.safetensors"
        with waiting_for(path.with_suffix(".lock"), "the same weight phase", self.report):
            own = self.checkpoints / "weights.safetensors"
            found.reused_weights = path.exists() and not own.exists()
            if not path.exists():
                learned = self._search(found, WeightPhase(problem, found.recipe.weights, blocks))
                packed = pack_bits(learned.tensors["mask"].numpy())
                write_tensors(path, {"mask": packed}, vars(learned.history))
        arrays, history = read_tensors(path)
        found.histories["weights"] = History(**history)
        mask = torch.from_numpy(unpack_bits(arrays["mask"], blocks.shape.size))
        found.network = found.network.with_weights(mask)

    def _mask_edges(self, found: Found, problem: Problem) -> None:
        recipe, graph = found.recipe, found.network.graph
        nodes = torch.ones(len(graph.sources), dtype=torch.bool)
        if recipe.heads is not None and recipe.edges.density is not None:
            keep = heads_needed(graph, recipe.spare_edges * recipe.edges.density * graph.total)
            if keep < graph.blocks * graph.heads:
                heads = HeadPhase(problem, recipe.heads, found.network, keep)
                nodes = heads.nodes(self._search(found, heads).tensors["mask"])
        phase = EdgePhase(problem, recipe.edges, found.network, nodes)
        learned = self._search(found, phase).tensors
        found.edge_logits = phase.matrix(learned["logits"])
        found.network = found.network.with_edges(phase.matrix(learned["mask"]))
