"""Intercept each operation of a PyTorch model, whether a layer calls it or the model's own `forward`.

Our copy of a model has frozen weights. So a tensor depends on the observation exactly if it requires a gradient.
"""

import math
import types
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import Any

import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree

from atari_saliency.core.runtime import Tensor

FUSED_ATTENTION = "scaled_dot_product_attention"
IN_PLACE_OPERATORS = {"iadd": "add", "isub": "sub", "imul": "mul", "idiv": "div", "itruediv": "div", "ipow": "pow"}
OTHER_NAMES = {**IN_PLACE_OPERATORS, "radd": "add", "rmul": "mul", "truediv": "div"}
REARRANGEMENTS = {
    "get", "getitem", "setitem", "size", "dim", "len", "view", "view_as", "reshape", "reshape_as", "flatten",
    "unflatten", "permute", "transpose", "swapaxes", "movedim", "t", "squeeze", "unsqueeze", "expand", "expand_as",
    "repeat", "repeat_interleave", "tile", "flip", "roll", "split", "chunk", "unbind", "narrow", "select",
    "index_select", "unfold", "pixel_shuffle", "pixel_unshuffle", "cat", "concat", "concatenate", "stack", "pad",
    "contiguous", "clone", "copy", "detach", "to", "type", "type_as", "float", "half", "bfloat16", "double",
    "dropout", "dropout2d", "broadcast_tensors",
}  # fmt: skip
"""These only move, copy or describe values."""
WEIGHTED = {"linear", "conv1d", "conv2d", "conv3d", "conv_transpose2d"}
MATRIX_PRODUCTS = {"matmul", "rmatmul", "mm", "bmm", "einsum", "addmm", "baddbmm"}
PRODUCTS = {"mul", "multiply", *MATRIX_PRODUCTS}
RECTIFIERS = {
    "relu", "relu6", "leaky_relu", "prelu", "elu", "selu", "celu", "gelu", "silu", "mish", "hardswish", "softplus",
}  # fmt: skip
ELEMENTWISE = {
    *RECTIFIERS, "tanh", "sigmoid", "hardtanh", "hardsigmoid", "logsigmoid", "softsign", "threshold", "clamp", "clip",
    "abs", "exp", "expm1", "log", "log1p", "sqrt", "rsqrt", "square", "pow", "reciprocal", "sin", "cos", "erf",
}  # fmt: skip


def depends(value: object) -> bool:
    """Say whether a value is a tensor that depends on the observation."""
    return torch.is_tensor(value) and value.requires_grad  # type: ignore[attr-defined]


class Operation:
    """One call of one of PyTorch's functions."""

    def __init__(self, function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> None:
        self.function = function
        self.args = args
        self.kwargs = kwargs
        self._spelling = getattr(function, "__name__", "")
        bare = self._spelling.strip("_")
        self.name = OTHER_NAMES.get(bare, bare)

    @property
    def is_in_place(self) -> bool:
        """Whether it writes its result into its first argument."""
        has_mark = self._spelling.endswith("_") and not self._spelling.endswith("__")
        return has_mark or self._spelling.strip("_") in IN_PLACE_OPERATORS or bool(self.kwargs.get("inplace"))

    @cached_property
    def _flattened(self) -> tuple[list[Any], Any]:
        return pytree.tree_flatten((self.args, self.kwargs))

    @cached_property
    def inputs(self) -> list[Tensor]:
        """The arguments that depend on the observation."""
        return list(filter(depends, self._flattened[0]))

    def argument(self, place: int, name: str, default: Any = None) -> Any:
        """Return an argument, whether it was given by its place or by its name."""
        return self.args[place] if place < len(self.args) else self.kwargs.get(name, default)

    def as_given(self) -> Any:
        """Run it as the model does."""
        return self.function(*self.args, **self.kwargs)

    def on(self, *inputs: Tensor) -> Any:
        """Run it on other `inputs`, and leave all of its arguments unchanged."""
        leaves, nest = self._flattened
        given = iter(inputs)
        args, kwargs = pytree.tree_unflatten([next(given) if depends(leaf) else leaf for leaf in leaves], nest)
        if self.is_in_place:
            args = (args[0].clone(), *args[1:])
        return self.function(*args, **kwargs)

    def giving(self, result: Any) -> Any:
        """Hand the model this result in place of the operation's own."""
        return self.args[0].copy_(result) if self.is_in_place else result


def plain_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """Compute what `scaled_dot_product_attention` does, in steps that show its weights. Its arguments are the same."""
    if enable_gqa:
        key, value = (each.repeat_interleave(query.shape[-3] // each.shape[-3], -3) for each in (key, value))
    logits = query * (1 / math.sqrt(query.shape[-1]) if scale is None else scale) @ key.transpose(-2, -1)
    if is_causal:
        attn_mask = logits.new_ones(logits.shape[-2:], dtype=torch.bool).tril()
    if attn_mask is not None:
        logits = logits.masked_fill(~attn_mask, -math.inf) if attn_mask.dtype == torch.bool else logits + attn_mask
    return functional.dropout(logits.softmax(-1), dropout_p) @ value


def _never(*_: object) -> bool:
    return False


@cache
def _body_of(function: Any) -> Callable[..., Any]:
    """Return a Python function of PyTorch's without its first step, which would hand it straight back to the mode."""
    names = {**function.__globals__, **dict.fromkeys(("has_torch_function", "has_torch_function_variadic"), _never)}
    return types.FunctionType(function.__code__, names, function.__name__, function.__defaults__, function.__closure__)


class OperationMode(TorchFunctionMode):
    """While it is entered, `run` gets each operation. PyTorch's transformer layers then leave their fused path."""

    opens_attention = True
    """Whether fused attention is computed in plain steps, which is slower."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        operation = Operation(function, args, kwargs or {})
        if function in (functional.multi_head_attention_forward, functional.normalize):
            with self:
                return _body_of(function)(*args, **operation.kwargs)
        if operation.name == FUSED_ATTENTION and self.opens_attention:
            with self:
                return plain_attention(*args, **operation.kwargs)
        return self.run(operation)

    def run(self, operation: Operation) -> Any:
        """Carry out an operation, and return its result."""
        raise NotImplementedError
