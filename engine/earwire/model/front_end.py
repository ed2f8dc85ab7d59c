"""All of a model that lies before its first block."""

from collections.abc import Sequence

from torch import Tensor, nn

from earwire.model.placing import picked
from earwire.shapes import Float

Frames = Float[Tensor, "frame width"]


class FrontEnd(nn.Module):
    """Is called with one clip's samples, or with a prompt, and gives what block 0 reads."""

    # Samples from one frame to the next.
    hop: int = 1
    # Whether every clip is padded to the longest that the model reads.
    pads: bool = False
    # Whether it does so little that nearly all that the model knows lies in its blocks.
    is_shallow: bool = False
    # The most frames that it can make of one clip. None: any number.
    most_frames: int | None = None

    def rearranged(self, frames: Frames, rows: Sequence[int]) -> Frames:
        """These rows of its output, as if they had come in this order."""
        return picked(frames, rows)
