"""DeepLIFT's rule for any operation: its gradient becomes its mean slope from the baseline's pass to the state's.

A first pass on the baseline records each nonlinear operation. In the state's pass, an elementwise function gets its
secant, and a softmax, a normalisation, a quotient, a choice and a maximum get exact rules. Any other operation gets
its Jacobian averaged along the line between its two inputs, by Gauss quadrature, which is exact for a product.
"""

from collections import deque
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils import _pytree as pytree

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
from atari_saliency.methods.rules.normalisation import Normalisation

Backward = Callable[..., Sequence[Tensor]]
LINEAR = {
    *REARRANGEMENTS, "add", "sub", "rsub", "neg", "sum", "mean", "cumsum", "interpolate", "masked_fill", "gather",
    "avg_pool1d", "avg_pool2d", "avg_pool3d", "adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_avg_pool3d",
}  # fmt: skip
MAXIMA = {"max", "amax", "max_pool1d", "max_pool2d", "max_pool3d", "adaptive_max_pool2d"}
QUADRATURE_POINTS = 4
ROUNDING_STEPS = 1000
"""A difference of fewer steps of float32 would give a secant that is mostly rounding, so the gradient is used."""
COARSEST_SECANT = 0.02


class _Recorded(NamedTuple):
    name: str
    inputs: list[Tensor]
    result: Tensor
    """The first one, if there are several."""


def _is_linear(operation: Operation) -> bool:
    if operation.name in LINEAR or not operation.inputs:
        return True
    if operation.name == "batch_norm":
        return not operation.argument(5, "training")
    if operation.name == "div":
        return not depends(operation.argument(1, "other"))
    return operation.name in PRODUCTS | WEIGHTED and len(operation.inputs) == 1


def _results(returned: Any) -> list[Tensor]:
    return list(filter(depends, pytree.tree_leaves(returned)))


def _smallest_change(x: Tensor) -> float:
    return min(COARSEST_SECANT, ROUNDING_STEPS * torch.finfo(x.dtype).eps)


def _secant(x: Tensor, result: Tensor, before: _Recorded) -> Backward:
    (gradient,) = torch.autograd.grad(result, x, torch.ones_like(result))
    change = x.detach() - before.inputs[0]
    rise = result.detach() - before.result
    smallest = _smallest_change(x)
    is_rounding = (change.abs() < smallest) & (rise.abs() <= smallest * before.result.abs())
    slope = torch.where(is_rounding, gradient, rise / change)
    return lambda above: [above * slope]


def _of_softmax(result: Tensor, before: _Recorded, axis: int) -> Backward:
    """The softmax's Jacobian, with the logarithmic mean of each pair of probabilities in their place, is exact."""
    now = result.detach().float()
    earlier = before.result.float()
    means = (now - earlier).div_((now / earlier).log_())
    # A mean lies between its two numbers, which settles it where they are nearly equal.
    means.nan_to_num_(0).clamp_(torch.minimum(now, earlier), torch.maximum(now, earlier))
    totals = means.sum(axis, keepdim=True).clamp_(min=1e-30)

    def backward(above: Tensor) -> list[Tensor]:
        weighted = above * means
        return [weighted.addcmul_(means, weighted.sum(axis, keepdim=True) / totals, value=-1)]

    return backward


def _of_matrix_product(operation: Operation, before: _Recorded) -> Backward:
    """This is what `_along_line` gives, without computing the product again."""
    left, right = (
        torch.lerp(now.detach(), earlier, 0.5) for now, earlier in zip(operation.inputs, before.inputs, strict=True)
    )

    def backward(above: Tensor) -> list[Tensor]:
        return [
            (above @ right.mT.to(above)).sum_to_size(left.shape),
            (left.mT.to(above) @ above).sum_to_size(right.shape),
        ]

    return backward


def _is_choice(operation: Operation) -> bool:
    if operation.name == "where":
        return len(operation.args) == 3
    return operation.name in ("max", "min", "maximum", "minimum") and sum(map(torch.is_tensor, operation.args)) == 2


def _of_choice(operation: Operation, result: Tensor, before: _Recorded) -> Backward:
    """Each of two alternatives counts for the share of the line on which it is chosen, as far as they meet on it."""
    alternatives = [each for each in operation.args if getattr(each, "dtype", None) != torch.bool]
    earlier = iter(before.inputs)
    first, second = (each.detach() - next(earlier) if depends(each) else 0.0 for each in alternatives)
    # Where both change alike, any share gives the same sum.
    share = ((result.detach() - before.result - second) / (first - second)).nan_to_num(0.5).clamp(0, 1)
    shares = [each for each, given in zip((share, 1 - share), alternatives, strict=True) if depends(given)]
    return lambda above: [(above * each).sum_to_size(x.shape) for each, x in zip(shares, before.inputs, strict=True)]


def _of_quotient(operation: Operation, before: _Recorded) -> Backward:
    """It is a product of the numerator and the reciprocal."""
    (top, bottom), (earlier_top, earlier_bottom) = (each.detach() for each in operation.inputs), before.inputs
    slopes = (1 / bottom + 1 / earlier_bottom) / 2, -(top + earlier_top) / (2 * bottom * earlier_bottom)
    return lambda above: [(above * slope).sum_to_size(x.shape) for slope, x in zip(slopes, before.inputs, strict=True)]


def _gradients(operation: Operation, inputs: Sequence[Tensor], above: Sequence[Tensor]) -> Sequence[Tensor]:
    """Return the operation's own gradients at other inputs."""
    with torch.enable_grad():
        watched = [each.detach().requires_grad_() for each in inputs]
        return torch.autograd.grad(_results(operation.on(*watched)), watched, above, materialize_grads=True)


def _of_maximum(operation: Operation, result: Tensor, before: _Recorded) -> Backward:
    """Credit a maximum that rose to its winner in the state, and one that fell to its winner in the baseline."""
    x = operation.inputs[0].detach().clone()
    change = result.detach() - before.result

    def backward(above: Tensor) -> list[Tensor]:
        (gradient,) = _gradients(operation, [x], [above])
        (risen,) = _gradients(operation, [x], [above * change.clamp(min=0)])
        (fallen,) = _gradients(operation, before.inputs, [above * change.clamp(max=0)])
        input_change = x - before.inputs[0]
        return [torch.where(input_change.abs() < 1e-6, gradient, (risen + fallen) / input_change)]

    return backward


@cache
def _gauss(points: int) -> list[tuple[float, float]]:
    """Return the shares of the way, and their weights."""
    nodes, weights = np.polynomial.legendre.leggauss(points)
    return list(zip(((nodes + 1) / 2).tolist(), (weights / 2).tolist(), strict=True))


def _along_line(operation: Operation, before: _Recorded) -> Backward:
    # With n factors, a product's Jacobian is a polynomial of degree n - 1 along the line.
    points = (len(before.inputs) + 1) // 2 if operation.name in PRODUCTS | WEIGHTED else QUADRATURE_POINTS
    changes = [now.detach() - earlier for now, earlier in zip(operation.inputs, before.inputs, strict=True)]

    def backward(*above: Tensor) -> list[Tensor]:
        parts = []
        for share, weight in _gauss(points):
            inputs = [
                torch.add(start, change, alpha=share) for start, change in zip(before.inputs, changes, strict=True)
            ]
            parts.append(_gradients(operation, inputs, above if weight == 1 else [weight * each for each in above]))
        return [sum(others, first) for first, *others in zip(*parts, strict=True)]

    return backward


class BaselinePass(OperationMode):
    """Records the nonlinear operations, in running order."""

    def __init__(self) -> None:
        super().__init__()
        self.recorded: deque[_Recorded] = deque()

    def run(self, operation: Operation) -> Any:
        if _is_linear(operation):
            return operation.as_given()
        inputs = [each.detach().clone() for each in operation.inputs]
        returned = operation.as_given()
        if results := _results(returned):
            self.recorded.append(_Recorded(operation.name, inputs, results[0].detach().clone()))
        return returned


class StatePass(OperationMode):
    """Replaces each nonlinear operation's gradient. Where the baseline took another branch, the gradient stays."""

    def __init__(self, baseline: BaselinePass) -> None:
        super().__init__()
        self._recorded = baseline.recorded.copy()

    def run(self, operation: Operation) -> Any:
        if _is_linear(operation):
            return operation.as_given()
        returned = operation.on(*operation.inputs)
        results = _results(returned)
        if results and (before := self._counterpart(operation)):
            replaced = iter(with_backward(results, operation.inputs, self._rule(operation, results[0], before)))
            returned = pytree.tree_map(lambda each: next(replaced) if depends(each) else each, returned)
        return operation.giving(returned)

    def _counterpart(self, operation: Operation) -> _Recorded | None:
        if not self._recorded:
            return None
        before = self._recorded.popleft()
        shapes = [[each.shape for each in inputs] for inputs in (before.inputs, operation.inputs)]
        return before if before.name == operation.name and shapes[0] == shapes[1] else None

    def _rule(self, operation: Operation, result: Tensor, before: _Recorded) -> Backward:
        x, *others = operation.inputs
        if operation.name in ELEMENTWISE and not others and x.shape == result.shape:
            return _secant(x, result, before)
        if operation.name == "softmax":
            return _of_softmax(result, before, operation.argument(1, "dim", -1))
        if normalisation := Normalisation.of(operation):
            return normalisation.along_line(before.inputs[0], x.detach())
        if operation.name == "div" and others and not operation.kwargs.get("rounding_mode"):
            return _of_quotient(operation, before)
        if operation.name in ("matmul", "bmm") and others and min(x.ndim, others[0].ndim) > 1:
            return _of_matrix_product(operation, before)
        if _is_choice(operation):
            return _of_choice(operation, result, before)
        return _of_maximum(operation, result, before) if operation.name in MAXIMA else _along_line(operation, before)
