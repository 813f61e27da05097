"""LRP's rules for any operation, with those for attention of Achtibat et al. (AttnLRP, 2024).

Behind the first layer with weights, a tensor's relevance is its value times its gradient under these rules. An
activation passes relevance on unchanged, a product of two inputs gives half to each, and a normalisation's scale is a
constant. A softmax and a sum keep their gradient. Before that layer, the gradient is the relevance itself.
"""

from typing import Any

import torch
from torch.utils.weak import WeakIdKeyDictionary

from atari_saliency.agents.engines.interface import Engine
from atari_saliency.agents.engines.torch_engine import with_backward
from atari_saliency.agents.operations.mode import (
    ELEMENTWISE,
    PRODUCTS,
    REARRANGEMENTS,
    WEIGHTED,
    Operation,
    OperationMode,
    depends,
)
from atari_saliency.core.runtime import Tensor
from atari_saliency.methods.rules.first_layer import FirstLayer, WeightedLayer, stabilised
from atari_saliency.methods.rules.normalisation import Normalisation

SCALES = {"sqrt", "rsqrt", "std", "var", "norm", "linalg_norm", "linalg_vector_norm"}
"""A normalisation that is written by hand divides by one of these."""
SCALINGS = {"add", "sub", "rsub", "mul", "div", "clamp", "clip", "batch_norm"}


def _times(result: Tensor, source: Tensor, factor: Tensor | float) -> Tensor:
    """Return `result`, whose gradient goes to `source` times this factor."""
    return with_backward([result.clone()], [source], lambda above: [above * factor])[0]


def _with_constant_scale(result: Tensor, x: Tensor, normalisation: Normalisation) -> Tensor:
    scale = normalisation.scale(normalisation.centred(x.detach()))

    def backward(above: Tensor) -> list[Tensor]:
        return [(normalisation.centred(above * normalisation.weight) * scale).reshape(x.shape)]

    return with_backward([result], [x], backward)[0]


class Relevance(OperationMode):
    """Under it, the gradient of `leaving(scores)` to `x` is each pixel's relevance."""

    def __init__(self, engine: Engine, x: Tensor, rule: FirstLayer, epsilon: float) -> None:
        super().__init__()
        self._engine = engine
        self._rule = rule
        self._epsilon = epsilon
        self._pixels = WeakIdKeyDictionary({x: True})
        """The tensors that hold the pixels, only scaled and rearranged."""

    def leaving(self, x: Tensor) -> Tensor:
        """Return a tensor for an operation behind the pixels. Its gradient reaches them as relevance."""
        return _times(x, x, x.detach().clone()) if x in self._pixels else x

    def run(self, operation: Operation) -> Any:
        if operation.name in ("get", "size", "dim", "len", "setitem", "copy") or not operation.inputs:
            return operation.as_given()
        if all(each in self._pixels for each in operation.inputs):
            if operation.name in REARRANGEMENTS:
                return self._as_pixels(operation.as_given())
            if operation.name in SCALINGS and len(operation.inputs) == 1:
                result = operation.on(*operation.inputs)
                if result.shape == operation.inputs[0].shape:
                    return self._as_pixels(operation.giving(_times(result, operation.inputs[0], 1.0)))
            if operation.name in WEIGHTED:
                return self._first_layer(operation)
        if operation.name in REARRANGEMENTS and not any(each in self._pixels for each in operation.inputs):
            return operation.as_given()
        result = operation.giving(self._behind_pixels(operation, list(map(self.leaving, operation.inputs))))
        if operation.is_in_place:
            self._pixels.pop(result, None)
        return result

    def _as_pixels(self, returned: Any) -> Any:
        for each in filter(depends, returned if isinstance(returned, tuple | list) else [returned]):
            self._pixels[each] = True
        return returned

    def _passed_on(self, result: Tensor, source: Tensor) -> Tensor:
        """Return `result`, whose relevance goes to `source` unchanged."""
        return _times(result, source, result.detach() / stabilised(self._engine, source.detach(), self._epsilon))

    def _behind_pixels(self, operation: Operation, inputs: list[Tensor]) -> Any:
        name = operation.name
        if normalisation := Normalisation.of(operation):
            return _with_constant_scale(operation.on(inputs[0].detach()), inputs[0], normalisation)
        result = operation.on(*inputs)
        if not depends(result):
            return result
        if name in SCALES:
            return result.detach()
        if name in PRODUCTS | WEIGHTED and len(inputs) > 1:
            return _times(result, result, 1 / len(inputs))
        if name in ELEMENTWISE | {"batch_norm"} and len(inputs) == 1 and result.shape == inputs[0].shape:
            return self._passed_on(result, inputs[0])
        if name not in WEIGHTED:
            return result
        bias = operation.argument(2, "bias")
        if name == "linear" or bias is None:
            return self._passed_on(result, result)
        return self._passed_on(result, result - bias.reshape(-1, *[1] * (result.ndim - 2)))

    def _first_layer(self, operation: Operation) -> Tensor:
        a = operation.args[0].detach().float()
        result = operation.on(operation.args[0].detach())
        outputs = result.float().clone()

        def apply(inputs: Tensor, kernel: Tensor) -> Tensor:
            further = {key: value for key, value in operation.kwargs.items() if key not in ("weight", "bias")}
            return operation.function(inputs, kernel, None, *operation.args[3:], **further)

        def back(shares: Tensor, kernel: Tensor) -> Tensor:
            with torch.enable_grad():
                inputs = torch.zeros_like(a).requires_grad_()
                return torch.autograd.grad(apply(inputs, kernel), inputs, shares)[0]

        bias = operation.argument(2, "bias") if operation.name == "linear" else None
        layer = WeightedLayer(self._engine, a, operation.argument(1, "weight").float(), bias, apply, back)
        return with_backward(
            [result], operation.inputs, lambda above: [layer.share_out(above * outputs, self._rule, self._epsilon)]
        )[0]
