"""Where the numbers of a PyTorch tensor lie in a Graph's layer, however the tensor was reshaped on its way."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from atari_saliency.agents.importers.live_model import UnknownLayerError

BATCH = 2
"""States in the traced call."""


@dataclass(frozen=True, eq=False)
class View:
    """A PyTorch tensor, as an arrangement of the outputs of one of our layers."""

    layer: str
    shape: tuple[int, ...]
    """Of the layer's output for one state: (H, W, channels), or (features,)."""
    places: Any
    """A tensor shaped like PyTorch's, with each number's flat place in the layer's output for the whole batch.

    Reshaping and slicing are carried out on it, and on nothing else.
    """

    @classmethod
    def of(cls, layer: str, shape: tuple[int, ...]) -> "View":
        """Return a view in PyTorch's usual order, which has channels first."""
        places = torch.arange(BATCH * math.prod(shape)).reshape(BATCH, *shape)
        return cls(layer, shape, places.permute(0, 3, 1, 2).contiguous() if len(shape) == 3 else places)

    @property
    def size(self) -> int:
        """The number of values for one state."""
        return math.prod(self.shape)

    def moved_to(self, layer: str) -> "View":
        """Return the same arrangement of another layer's outputs."""
        return replace(self, layer=layer)

    @property
    def is_image(self) -> bool:
        """Whether the tensor is (channels, H, W) in PyTorch's usual order."""
        return len(self.shape) == 3 and torch.equal(self.places, View.of(self.layer, self.shape).places)

    def features(self) -> np.ndarray:
        """Return each column's place in a state's output, for a tensor with one row a state."""
        rows = self.places.reshape(-1, self.places.shape[-1]).numpy()
        if len(rows) != BATCH or not np.array_equal(rows[1] - rows[0], np.full(rows.shape[1], self.size)):
            raise UnknownLayerError("it treats a state as several rows")
        return rows[0]

    def spread(self, constant: Any, elsewhere: float) -> np.ndarray:
        """Return the least array that broadcasts in our layer as the constant would against the tensor."""
        try:
            values = torch.as_tensor(constant, dtype=torch.float32).broadcast_to(self.places.shape)
        except RuntimeError:
            raise UnknownLayerError("it widens a tensor with a constant") from None
        whole = np.full(BATCH * self.size, elsewhere, np.float32)
        whole[self.places.numpy()] = values.numpy()
        array = whole[: self.size].reshape(self.shape)
        by_channel = array.reshape(-1, self.shape[-1])
        if (array == array.flat[0]).all():
            return array.ravel()[:1]
        return by_channel[0] if (by_channel == by_channel[0]).all() else array
