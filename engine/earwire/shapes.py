"""Annotations with shapes, in jaxtyping's notation: `Float[Tensor, "clip width"]`.

They are for readers, and cost no dependency: a GPU host may have little beyond PyTorch.
"""

from typing import Annotated as Bool
from typing import Annotated as Float
from typing import Annotated as Int
from typing import Annotated as UInt8

__all__ = ["Bool", "Float", "Int", "UInt8"]
