"""A model split in two: a front end that is run once for each clip, and the blocks to mask."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from earwire.models.blocks import Blocks
from earwire.models.tokens import TokenFrontEnd
from earwire.shapes import Float

# From a clip's samples, or from a prompt.
FrontEnd = Callable[[Any], Float[Tensor, "frame width"]]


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
    # A fine-tuned classifier's own head: for each label its weights, and then its bias.
    classifier: dict[str, Float[Tensor, " width+1"]] = field(default_factory=dict)

    @property
    def device(self) -> torch.device:
        return self.blocks.device

    @property
    def reads_text(self) -> bool:
        return self.blocks.shape.causal

    @property
    def text(self) -> TokenFrontEnd:
        assert isinstance(self.front_end, TokenFrontEnd)
        return self.front_end

    def own_head(self, labels: list[str]) -> Float[Tensor, "label width+1"]:
        """The rows of the model's own output layer for these answers or labels."""
        if self.reads_text:
            return self.text.output_rows(labels)
        return torch.stack([self.classifier[label] for label in labels])
