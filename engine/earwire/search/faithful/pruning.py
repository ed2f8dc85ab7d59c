"""Edge Pruning (Bhaskar et al. 2024): hard-concrete gates on the edges that attribution favours.

Gates are drawn for each pair, at a temperature of 2/3. The published schedule is 3,000 steps of 32
pairs. Ours is far shorter, and departs from it in these ways, which were chosen on validation
pairs:

- The candidates are attribution's best tenth, by the margin and by the loss, and start in its
  order. So the search begins near a good circuit, and never computes most gates.
- The Lagrange multiplier for the size is solved at each step. The target is then met after 45% of
  the steps, with no rate to tune.
- Gates that hover at a half make a circuit that differs from the one that trained. So for speech
  the noise fades to nothing, and for prompts the logits grow once the target is met.
- The margin's squared error is added to the KL, and a second multiplier holds its mean at zero. KL
  hardly feels an answer that the model finds unlikely: alone, it gave f = 1.30 on IOI. For
  speech that multiplier waits until the target is met. An untrained circuit's margin is far too low
  there, and what the multiplier gathered from that would drive the final one too high.
- The least-used heads are dropped. A circuit in fewer heads is easier to read and faster to train.
- A short last phase thins the circuit further, to order its own edges for smaller sizes.
- The other edges follow by attribution, so that those left out help as much as they hinder. By size
  alone, the many small edges that help are lost together.
"""

from dataclasses import dataclass
from functools import partial, reduce

import torch
from torch import Tensor

from earwire.model.packed import Frames, Packed
from earwire.model.placing import picked
from earwire.question.divergence import Departure
from earwire.question.network import Network
from earwire.question.objective import Merits
from earwire.search import gates
from earwire.search.batch import Batch, Part
from earwire.search.curves import Point
from earwire.search.faithful.attribution import Scores, best_edges, circuit_of
from earwire.search.inputs import SearchInputs
from earwire.search.phase import Phase, Tensors
from earwire.search.schedule import Schedule
from earwire.shapes import Bool, Float

_HIGHEST_FIRST_LOGIT = 6.0
_LOGIT_BOUND = 8.0
# The logit of a dropped head's edges.
_DROPPED = -30.0
# Unless the noise fades, logits grow by this many times themselves over the length of the phase.
_HARDENING = 3.5
# A circuit keeps a third of the heads, or one for so many edges, or so many: whichever is most.
_EDGES_A_HEAD = 11
_FEW_HEADS = 24
# A squared error alone shrinks the margin, so a Lagrange multiplier holds its mean error at zero.
# That is its rate, the share that it forgets in a step, and its name in checkpoints.
_MULTIPLIER_RATE = 0.16
_MULTIPLIER_LEAK = 0.02
_MULTIPLIER = "debt"

Logits = Float[Tensor, " candidate"]


def hard_concrete(logits: Tensor, noise: Tensor, temperature: float) -> Tensor:
    """A gate between 0 and 1 that often is exactly one of the two."""
    low = -0.1
    high = 1.1
    return (low + (high - low) * torch.sigmoid((logits + noise) / temperature)).clamp(0, 1)


@dataclass
class _Gradients:
    of_logits: Logits
    # How much each node's outgoing edges matter to each clip, summed over the clips.
    node_use: Float[Tensor, " node"]
    # The mean of the circuit's margin less the full model's.
    margin_error: Float[Tensor, " 1"]

    def plus(self, other: "_Gradients") -> "_Gradients":
        return _Gradients(
            of_logits=self.of_logits + other.of_logits,
            node_use=self.node_use + other.node_use,
            margin_error=self.margin_error + other.margin_error,
        )


class PruningPhase(Phase):
    """Thins the best candidates by a `prior` to the schedule's density, and drops the heads that
    they use least. Its result scores each edge: the longer it lived, the higher."""

    name = "pruning"
    title = "Learning which edges to keep"
    # The share of the phase in which it gets to its target.
    thinning_share = 0.45

    def __init__(
        self, inputs: SearchInputs, schedule: Schedule, network: Network, prior: Scores
    ) -> None:
        super().__init__(inputs, schedule)
        self.network = network
        self._noise_fades = schedule.sampling.noise_floor < 1
        topology = network.topology
        device = network.blocks.device
        self.keep = max(1, gates.count_within(schedule.density, topology.total))
        candidates = circuit_of(topology, prior, schedule.departures.candidate_share)
        if not candidates.any():
            candidates = best_edges(topology, prior, self.keep)
        self.layout = gates.Layout(candidates)
        self._nodes = topology.connected(candidates).any(0)
        readers, sources = candidates.nonzero().T
        # The nodes at the two ends of each candidate.
        self._sources = sources.to(device)
        self._targets = topology.owners[readers].to(device)
        self._is_head = torch.tensor(
            [node.kind == "head" for node in topology.nodes], device=device
        )

        ranks = prior.abs()[candidates].argsort(descending=True).argsort() + 1.0
        logits = self._first_logits(ranks).to(device)
        self.state["logits"] = logits
        self.state["lifetimes"] = torch.zeros_like(logits)
        self.state["use"] = torch.zeros(len(topology.nodes), device=device)
        self.state[_MULTIPLIER] = torch.zeros(1, device=device)
        self.start_moments(logits)
        self.first_open = max(self.keep, logits.sigmoid().sum().item())
        self.first_heads = int(self._open_heads(logits).sum())
        a_third = topology.blocks * topology.heads // 3
        self.keep_heads = max(a_third, self.keep // _EDGES_A_HEAD, _FEW_HEADS)

    def _first_logits(self, ranks: Float[Tensor, " candidate"]) -> Logits:
        logits = self.schedule.sampling.first_logit + (self.keep / ranks).log()
        return logits.clamp(max=_HIGHEST_FIRST_LOGIT)

    def _open_heads(self, logits: Logits) -> Bool[Tensor, " node"]:
        edge_counts = logits.new_zeros(len(self._is_head))
        edge_counts.index_add_(0, self._sources, (logits > _DROPPED).float())
        return self._is_head & (edge_counts > 0)

    def frames(self, drawn: Float[Tensor, "clip candidate"], batch: Packed) -> Frames:
        """A CPU skips the nodes that this draw leaves out. To learn which, a GPU would wait."""
        matrix = self.layout.matrix(drawn)
        nodes = self._nodes
        if matrix.is_cpu:
            nodes = self.network.topology.connected((matrix > 0).any(0)).any(0)
        return self.network.gated(matrix, batch, nodes, lazy=True)

    def _gradients(self, batch: Batch) -> _Gradients:
        every_clip = self.state["logits"].expand(len(batch.clips), -1)
        noise = gates.noise_like(every_clip, self.noise_key(batch.step))
        noise *= self.schedule.noise_at(batch.step)
        return reduce(_Gradients.plus, batch.each(partial(self._share, batch, noise)))

    def _share(
        self, batch: Batch, noise: Float[Tensor, "clip candidate"], part: Part
    ) -> _Gradients:
        """Of one part of a step's clips."""
        logits = self.state["logits"].detach().requires_grad_()
        temperature = self.schedule.sampling.temperature
        drawn = hard_concrete(logits, picked(noise, part.rows), temperature)
        departure = Departure.of(self.pool(partial(self.frames, drawn), part.batch))
        pooled = departure.shifted(self.state[_MULTIPLIER]).pooled
        # The last term gives a gradient of zero to a draw that leaves no path.
        loss = batch.fidelity(pooled, part, self.inputs.readout) + 0 * drawn.sum()
        of_logits, of_gates = torch.autograd.grad(loss, (logits, drawn))
        by_node = drawn.new_zeros(len(drawn), len(self._is_head))
        by_node.index_add_(1, self._sources, of_gates * drawn.detach())
        return _Gradients(
            of_logits=of_logits,
            node_use=by_node.abs().sum(0),
            margin_error=departure.margin_error.detach().sum(0, keepdim=True) / len(batch.clips),
        )

    def _descend(self, gradient: Logits, step: int, updates: int, rate_scale: float) -> Logits:
        before = self.state["logits"]
        is_alive = before > _DROPPED
        mean, square = self.adam(gradient / gradient.norm().clamp(min=1e-30), updates)
        # Gates with tiny gradients are damped, or Adam would move them as fast as any other.
        sizes = square.sqrt()
        median = sizes.masked_fill(~is_alive, torch.nan).nanquantile(0.5, interpolation="lower")
        move = mean / (sizes + median.nan_to_num() + 1e-12)
        hardens = self.may_stop(step) and not self._noise_fades
        growth = 1 + _HARDENING / self.schedule.steps if hardens else 1.0
        logits = growth * before - rate_scale * self.schedule.rate_at(step) * move
        return logits.clamp(-_LOGIT_BOUND, _LOGIT_BOUND).where(is_alive, before)

    def _drop_heads(self, logits: Logits, keep: int) -> Logits:
        is_open = self._open_heads(logits)
        by_use = self.state["use"].masked_fill(~is_open, -1).argsort(descending=True, stable=True)
        is_dropped = is_open.index_fill_(0, by_use[:keep], False)
        return logits.masked_fill(is_dropped[self._sources] | is_dropped[self._targets], _DROPPED)

    def _thin(self, logits: Logits, count: float) -> Logits:
        """Step down the gradient of the expected count of open gates, until it is `count`.

        The step's size is the Lagrange multiplier, found by Newton's method. Saturated gates have
        no such gradient, so what four turns leave over is taken from all gates alike.
        """
        is_alive = logits > _DROPPED
        for turn in range(12):
            chances = logits.sigmoid()
            slopes = chances * (1 - chances) * is_alive
            direction = 4 * slopes if turn < 4 else is_alive
            size = (chances.sum() - count) / (direction * slopes).sum().clamp(min=1e-6)
            logits = logits - size.clamp(-1, 1) * direction
        return logits

    def step(self, step: int, updates: int, rate_scale: float) -> Point:
        state = self.state
        gradients, point = self.with_batch(step, self._gradients)
        if self.may_stop(step + 1) or not self._noise_fades:
            remembered = state[_MULTIPLIER] * (1 - _MULTIPLIER_LEAK)
            state[_MULTIPLIER] = remembered + _MULTIPLIER_RATE * gradients.margin_error
        state["use"].lerp_(gradients.node_use / gradients.node_use.norm().clamp(min=1e-30), 0.1)

        progress = min(1, (step + 1) / (self.thinning_share * self.schedule.steps))
        heads = round(self.first_heads + progress * (self.keep_heads - self.first_heads))
        open_gates = self.first_open * (self.keep / self.first_open) ** progress
        logits = self._descend(gradients.of_logits, step, updates, rate_scale)
        state["logits"] = self._thin(self._drop_heads(logits, heads), open_gates)
        state["lifetimes"] += state["logits"].sigmoid() / self.schedule.steps

        edges = self.layout.matrix(state["logits"] > 0)
        if self.takes_snapshot(step):
            point["open"] = edges
        return point | {"density": edges.sum() / self.network.topology.total}

    def validate(self, result: Tensors) -> Merits:
        """For the curve alone: a few pairs' skill is too noisy to go back to earlier gates for."""
        merits = super().validate(result)
        return Merits(score=merits.score, skill=0.0, loss=merits.loss)

    def may_stop(self, step: int) -> bool:
        return step >= self.thinning_share * self.schedule.steps

    def result(self, final: bool) -> Tensors:
        """Those that are kept score above 1, and the others nothing."""
        logits = self.state["logits"].cpu()
        is_kept = torch.zeros_like(logits, dtype=torch.bool)
        is_kept[logits.argsort(descending=True, stable=True)[: self.keep]] = True
        is_kept &= logits > _DROPPED
        return {"scores": self.layout.matrix(is_kept * (1 + self.state["lifetimes"].cpu()))}

    def network_under(self, result: Tensors) -> Network:
        return self.network.with_edges(self.network.topology.connected(result["scores"] > 0))


class RankingPhase(PruningPhase):
    """Thins a finished circuit further, only to learn the order in which its edges go."""

    name = "ranking"
    title = "Ranking the circuit's edges"
    thinning_share = 1.0

    def _first_logits(self, ranks: Float[Tensor, " candidate"]) -> Logits:
        lead = (len(ranks) / ranks).log().clamp(max=_HIGHEST_FIRST_LOGIT - 2)
        return self.schedule.sampling.first_logit + lead

    def _drop_heads(self, logits: Logits, keep: int) -> Logits:
        return logits

    def takes_snapshot(self, step: int) -> bool:
        return False

    def may_stop(self, step: int) -> bool:
        return False

    def result(self, final: bool) -> Tensors:
        return {"scores": self.layout.matrix(self.state["lifetimes"].cpu())}
