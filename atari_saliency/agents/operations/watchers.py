"""Modes that only watch a model: for the operations that it uses, its feature maps and its attention."""

from typing import Any

import torch

from atari_saliency.agents.operations.mode import (
    FUSED_ATTENTION,
    MATRIX_PRODUCTS,
    PRODUCTS,
    Operation,
    OperationMode,
    depends,
)
from atari_saliency.core.runtime import Tensor

MOST_STEPS_TO_PRODUCT = 8
"""So many casts, views and dropouts may lie between a softmax and the product that makes it attention."""


class Inventory(OperationMode):
    """Notes the names of all operations, and the types of their floats."""

    opens_attention = False

    def __init__(self) -> None:
        super().__init__()
        self.names: set[str] = set()
        self.types = {torch.float32}

    def run(self, operation: Operation) -> Any:
        result = operation.as_given()
        self.names.add(operation.name)
        if torch.is_tensor(result) and result.is_floating_point():
            self.types.add(result.dtype)
        return result


def _comes_from(tensor: Tensor, source: Tensor) -> bool:
    """Say whether a tensor was made from the source alone, in a few steps."""
    step = tensor.grad_fn
    for _ in range(MOST_STEPS_TO_PRODUCT):
        if step is None or step is source.grad_fn:
            return step is not None
        earlier = [each for each, _ in step.next_functions if each is not None]
        step = earlier[0] if len(earlier) == 1 else None
    return False


class AttentionWatcher(OperationMode):
    """Finds attention, however it is written: a softmax whose result then weighs values from the observation."""

    def __init__(self) -> None:
        super().__init__()
        self.weights: list[Tensor] = []
        """Each attention's weights in running order, with the queries and then the keys as their last two axes."""
        self.softmaxes_before_first = 0
        self._softmax: Tensor | None = None

    def run(self, operation: Operation) -> Any:
        if operation.name in PRODUCTS and self._softmax is not None and len(operation.inputs) > 1:
            self._see_product(operation)
        result = operation.as_given()
        if operation.name == "softmax" and depends(result):
            self.softmaxes_before_first += not self.weights
            is_over_keys = result.ndim > 2 and operation.argument(1, "dim") in (-1, result.ndim - 1)
            self._softmax = result if is_over_keys else None
        return result

    def _see_product(self, operation: Operation) -> None:
        if any(_comes_from(each, self._softmax) for each in operation.inputs):
            self.weights.append(self._softmax)
            self._softmax = None
            self.see_attention()

    def see_attention(self) -> None:
        """React to an attention that has just been found."""


class FeatureWatcher(AttentionWatcher):
    """Keeps each convolution's output, and the tokens that enter each attention.

    A convolution's output is followed through all that keeps its shape: normalisation, sums and activations.
    """

    opens_attention = False

    def __init__(self) -> None:
        super().__init__()
        self._features: list[Tensor] = []
        self._projected: Tensor | None = None

    def run(self, operation: Operation) -> Any:
        result = super().run(operation)
        if not depends(result):
            return result
        if operation.name == "conv2d":
            self._features.append(result)
        elif operation.name == "linear" and operation.args[0].ndim == 3:
            self._projected = operation.args[0]
        elif operation.name == FUSED_ATTENTION:
            self.see_attention()
        elif result.ndim == 4:
            for place, feature in enumerate(self._features):
                if feature.shape == result.shape and any(feature is each for each in operation.inputs):
                    self._features[place] = result
        return result

    def see_attention(self) -> None:
        if self._projected is not None:
            self._features.append(self._projected)
            self._projected = None

    @property
    def features(self) -> list[Tensor]:
        """Each once, in running order. Images have four axes and more than one place, and tokens have three axes."""
        kept = [each for each in self._features if each.ndim == 3 or each.shape[2] * each.shape[3] > 1]
        return list({id(each): each for each in reversed(kept)}.values())[::-1]


class FoundLogits(Exception):
    """Ends a pass at its first attention, whose logits it carries."""


class KeysOnly(OperationMode):
    """Runs a model up to a softmax, and lets gradients reach the observation only through the keys before it."""

    def __init__(self, softmaxes: int) -> None:
        super().__init__()
        self._left = softmaxes

    def run(self, operation: Operation) -> Any:
        if operation.name == "softmax" and operation.inputs:
            self._left -= 1
            if not self._left:
                raise FoundLogits(operation.inputs[0])
        if operation.name in MATRIX_PRODUCTS and len(operation.inputs) == 2:
            queries, keys = operation.inputs
            return operation.giving(operation.on(queries.detach(), keys))
        return operation.as_given()
