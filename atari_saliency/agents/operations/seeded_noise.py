"""Replace the normal and uniform noise that a PyTorch model draws by noise from one seed for each state."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from atari_saliency.core.seeds import draws

NORMAL = ("randn", "randn_like", "normal", "normal_")
UNIFORM = ("rand", "rand_like", "uniform_")
PARAMETERS = {"normal": ("mean", "std"), "normal_": ("self", "mean", "std"), "uniform_": ("self", "from", "to")}


class SeededNoise(TorchFunctionMode):
    """The noise is drawn on the host, so it is also the same on every device."""

    def __init__(self, seeds: Sequence[int]) -> None:
        super().__init__()
        distinct, self._rows = np.unique(seeds, return_inverse=True)
        self._generators = [draws(seed, "policy noise") for seed in distinct]

    def _drawn(self, like: torch.Tensor, is_normal: bool) -> torch.Tensor:
        """Noise whose first axis is not the batch's comes from the first state's seed."""
        rows = self._rows if like.ndim and not len(like) % len(self._rows) else self._rows[:1]
        size = like.numel() // len(rows)
        draw = np.random.Generator.standard_normal if is_normal else np.random.Generator.random
        noise = np.stack([draw(random, size, np.float32) for random in self._generators])  # type: ignore[operator]
        return torch.from_numpy(noise[rows]).reshape(like.shape).to(like)

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(function, "__name__", ""), kwargs or {}
        if name not in NORMAL + UNIFORM:
            return function(*args, **kwargs)
        # The function still gives the shape and the type, and the user's own random stream stays where it was.
        with torch.random.fork_rng([]):
            result = function(*args, **kwargs)
        given = {**dict(zip(PARAMETERS.get(name, ()), args, strict=False)), **kwargs}
        start = given.get("mean", given.get("from", 0))
        scale = given.get("std", given.get("to", 1) - given.get("from", 0))
        noise = start + scale * self._drawn(result, name in NORMAL)
        return result.copy_(noise) if name.endswith("_") else noise
