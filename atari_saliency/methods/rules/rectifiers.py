"""The rule of guided backpropagation and of the deconvnet."""

from typing import Any

from atari_saliency.agents.engines.torch_engine import with_backward
from atari_saliency.agents.operations.mode import RECTIFIERS, Operation, OperationMode


class PassingPositive(OperationMode):
    """Each rectifier passes back only positive gradients. If `guided`, it also multiplies them by its own slope."""

    opens_attention = False

    def __init__(self, guided: bool) -> None:
        super().__init__()
        self._guided = guided

    def run(self, operation: Operation) -> Any:
        if operation.name not in RECTIFIERS or len(operation.inputs) != 1:
            return operation.as_given()
        result = operation.on(*operation.inputs)
        reached = [result] if self._guided else operation.inputs
        # The rectifier's own gradient reads its result, which the model may go on to overwrite.
        handed = result.clone() if self._guided and operation.is_in_place else result
        return operation.giving(with_backward([handed], reached, lambda above: [above.relu()])[0])
