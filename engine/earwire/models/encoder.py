"""A model split in two: a front end that is run once for each clip, and the blocks to mask."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor

from earwire.models.blocks import Blocks

FrontEnd = Callable[[Float[Tensor, " sample"]], Float[Tensor, "frame width"]]


@dataclass(frozen=True)
class Encoder:
    name: str
    # The hub's commit, or a hash of a folder's weights and settings.
    revision: str
    front_end: FrontEnd
    # Names what `front_end` computes, for caching its outputs.
    front_end_key: str
    rate: int
    blocks: Blocks
    # How many blocks the checkpoint has; `blocks` may hold only the first ones.
    depth: int

    @property
    def device(self) -> torch.device:
        return self.blocks.device
