"""PyTorch's normalisations by a state's own statistics, in one form for DeepLIFT and LRP."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

from atari_saliency.agents.operations.mode import Operation
from atari_saliency.core.runtime import Tensor

SHORTEST_LINE = 1e-7


@dataclass(frozen=True)
class Normalisation:
    """It computes weight * centred * scale, plus a bias, within each group of values."""

    groups: tuple[int, ...]
    """The shape in which each group is the last axis."""
    weight: Tensor | float
    epsilon: float
    subtracts_mean: bool = True

    @classmethod
    def of(cls, operation: Operation) -> "Normalisation | None":
        """Describe a layer, RMS, group or instance normalisation, and return None for any other operation."""
        if operation.name not in ("layer_norm", "rms_norm", "group_norm", "instance_norm") or len(operation.inputs) > 1:
            return None
        x = operation.inputs[0]
        argument = operation.argument
        if operation.name == "instance_norm" and not argument(5, "use_input_stats", True):
            return None
        weight = argument(3 if operation.name == "instance_norm" else 2, "weight")
        if operation.name in ("layer_norm", "rms_norm"):
            groups = *x.shape[: -len(argument(1, "normalized_shape"))], -1
        else:
            groups = len(x), argument(1, "num_groups") if operation.name == "group_norm" else x.shape[1], -1
            weight = None if weight is None else weight.reshape(-1, *[1] * (x.ndim - 2))
        weight = 1.0 if weight is None else weight
        if operation.name == "rms_norm":
            return cls(groups, weight, argument(3, "eps") or torch.finfo(x.dtype).eps, subtracts_mean=False)
        return cls(groups, weight, argument(7 if operation.name == "instance_norm" else 4, "eps", 1e-5))

    def centred(self, x: Tensor) -> Tensor:
        """Return the values by group, less each group's mean where that is subtracted."""
        grouped = x.float().reshape(self.groups)
        return grouped - grouped.mean(-1, keepdim=True) if self.subtracts_mean else grouped

    def scale(self, centred: Tensor) -> Tensor:
        """Return the factor of each group."""
        return (centred.square().mean(-1, keepdim=True) + self.epsilon).rsqrt()

    def along_line(self, start: Tensor, end: Tensor) -> Callable[[Tensor], list[Tensor]]:
        """Return the backward pass of its Jacobian, averaged over the line between two inputs.

        Quadrature would miss the steep part near a flat baseline, so the integrals are in closed form. The centred
        values on the line are `nearest + w * direction`, and their scale is 1 / sqrt(height^2 + w^2).
        """

        def product(first: Tensor, second: Tensor) -> Tensor:
            return (first * second).mean(-1, keepdim=True)

        first = self.centred(start)
        change = self.centred(end) - first
        length = product(change, change).sqrt().clamp(min=SHORTEST_LINE)
        direction = change / length
        offset = product(first, direction)
        nearest = torch.addcmul(first, offset, direction, value=-1)

        # The integrals are differences of nearly equal numbers where the line is short.
        exact = torch.float32 if end.device.type == "mps" else torch.float64
        squared_height = (product(nearest, nearest) + self.epsilon).to(exact)
        w = torch.stack([offset.to(exact), offset.to(exact) + length.to(exact)])
        scales = (squared_height + w**2).rsqrt()
        of_scale = (w / squared_height.sqrt()).asinh()
        antiderivatives = of_scale, w * scales / squared_height, -scales, of_scale - w * scales
        mean_scale, *mean_cubes = (((each[1] - each[0]) / length).float() for each in antiderivatives)

        def backward(above: Tensor) -> list[Tensor]:
            weighted = (above * self.weight).float().reshape(self.groups)
            on_nearest, on_direction = product(weighted, nearest), product(weighted, direction)
            times_1, times_w, times_w_squared = mean_cubes
            to_centred = weighted * mean_scale
            to_centred.addcmul_(nearest, times_1 * on_nearest + times_w * on_direction, value=-1)
            to_centred.addcmul_(direction, times_w * on_nearest + times_w_squared * on_direction, value=-1)
            return [self.centred(to_centred).reshape(end.shape)]

        return backward
