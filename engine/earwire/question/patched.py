"""The counterfactual as a network with every edge on gives it, kept so as to be computed once."""

import torch

from earwire.model.packed import Fill, Packed
from earwire.model.passes.forward import precision_for
from earwire.model.passes.matrices import MaskedWeights
from earwire.model.passes.recording import Recording
from earwire.model.workers import worker_number
from earwire.question.ablations.counterfactual import Counterfactual

# A second of speech takes 5.6 MB in a base model, and half of that when it is rounded.
_ONE_CLIP_BYTES = 2**28
_SEARCH_BYTES = 2**30


class Patched(Counterfactual):
    def __init__(self, weights: MaskedWeights) -> None:
        super().__init__()
        self.weights = weights
        # By worker. Many circuits may meet one batch in turn.
        self._latest: dict[int | None, tuple[Packed, Recording]] = {}

    def recording(self, batch: Packed) -> Recording:
        """Of the other side of each pair."""
        worker = worker_number()
        latest = self._latest.get(worker)
        precision = precision_for(self.weights, batch.frames)
        if latest and latest[0] is batch and latest[1].added.itemsize >= precision.itemsize:
            return latest[1].to(precision)
        del latest  # so that the old one is freed before the new one is made
        self._latest.pop(worker, None)
        recording = Recording.of(self.weights, batch.swapped())
        if len(batch.lengths) > 1 or recording.size < _ONE_CLIP_BYTES:
            self._latest[worker] = batch, recording
        return recording

    def fill(self, batch: Packed) -> Fill:
        shape = self.weights.blocks.shape
        every_node = range(1 + shape.blocks * (shape.heads + 1))
        return self.recording(batch).outputs(self.weights, every_node)


def _has_room(place: int | None, recording: Recording) -> bool:
    """The first pairs of a dataset have, so that it does not depend on which is met first."""
    return place is not None and (place + 1) * recording.size <= _SEARCH_BYTES


class Remembered(Patched):
    """For a search's steps, which meet the pairs of one dataset again and again."""

    def __init__(self, weights: MaskedWeights) -> None:
        super().__init__(weights)
        # By the pair's place in the dataset, and the precision.
        self._known: dict[tuple[int | None, torch.dtype], Recording] = {}

    def recording(self, batch: Packed) -> Recording:
        precision = precision_for(self.weights, batch.frames)
        keys = [(cue.place, precision) for cue in batch.cues]
        clips = dict(zip(keys, batch.swapped().frames.split(batch.lengths), strict=True))
        new = {}
        if missing := [key for key in clips if key not in self._known]:
            unmet = Packed.of([clips[key] for key in missing])
            recording = Recording.of(self.weights, unmet)
            new = dict(zip(missing, recording.split(unmet.lengths), strict=True))
            for key, one in new.items():
                if _has_room(key[0], one):
                    self._known[key] = Recording.joined([one])  # a copy, which frees the others
        return Recording.joined([new.get(key) or self._known[key] for key in keys])
