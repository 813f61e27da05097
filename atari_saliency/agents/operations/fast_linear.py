"""Run a transformer's linear layers through oneDNN on the processor.

PyTorch gives them to a library that uses half of an AMD processor's width. For frozen weights and tokens that are not
contiguous it even multiplies token by token. Together that takes a third of a gradient's time.
"""

from typing import Any

import torch

from atari_saliency.agents.operations.mode import Operation, OperationMode
from atari_saliency.core.runtime import Tensor

FEWEST_PRODUCTS = 1 << 22
"""A smaller layer is over before oneDNN has been set up."""


def _product(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x.contiguous(), weight, bias, "none", [], "")


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.weight = weight
        # What oneDNN returns is a view, into which the model could not write.
        return _product(x, weight, bias).detach()

    @staticmethod
    def backward(context: Any, above: Tensor) -> tuple[Tensor, None, None]:
        return _product(above, context.weight.T.contiguous(), None), None, None


class FastLinear(OperationMode):
    """It lies below all other modes, so that these still see each linear layer as such."""

    opens_attention = False

    def run(self, operation: Operation) -> Any:
        if operation.name != "linear" or torch.is_autocast_enabled("cpu"):
            return operation.as_given()
        x, weight, bias = (operation.argument(*each) for each in enumerate(("input", "weight", "bias")))
        is_plain = x.dtype == weight.dtype == torch.float32 and weight.ndim == 2 and x.ndim > 1
        is_frozen = not weight.requires_grad and not (bias is not None and bias.requires_grad)
        if is_plain and is_frozen and x.numel() * len(weight) >= FEWEST_PRODUCTS:
            return _Linear.apply(x, weight, bias)
        return operation.as_given()
