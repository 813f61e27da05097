"""Models that give outputs only. A Python callable is the plainest of them."""

from collections.abc import Callable
from inspect import isroutine
from pathlib import Path
from typing import Any

import numpy as np

from atari_saliency.agents.agent import Call
from atari_saliency.agents.spec import Level
from atari_saliency.core.runtime import Tensor, tf
from atari_saliency.core.settings import Json
from atari_saliency.importers.inspection import trial_inputs
from atari_saliency.importers.live_model import Inputs, LiveModel, Shape
from atari_saliency.importers.options import ImportOptions
from atari_saliency.importers.signature import Signature, as_call, named_outputs


class BlackBox(LiveModel):
    level = Level.OUTPUTS

    def call(self, signature: Signature, shape: Shape) -> Call:
        def run(*inputs: np.ndarray) -> list[np.ndarray]:
            return [output.astype(np.float32) for output in self.run(signature, list(inputs)).values()]

        examples = run(*trial_inputs(signature, np.zeros((2, *shape), np.uint8)))

        def model(inputs: list[Tensor]) -> list[Tensor]:
            outputs = tf.nest.flatten(tf.numpy_function(run, inputs, [tf.float32] * len(examples)))
            for output, example in zip(outputs, examples, strict=True):
                output.set_shape([None, *example.shape[1:]] if example.ndim else [])
            return outputs

        return as_call(model, signature)


class CallableModel(BlackBox):
    kind = "callable"

    def __init__(self, function: Callable[..., Any], options: ImportOptions, entry: str | None) -> None:
        self._function = function
        self._options = options
        self._entry = entry
        self.own_code = getattr(function if isroutine(function) else type(function).__call__, "__code__", None)

    def inputs(self, shape: Shape) -> Inputs:
        memories = (self._options.memory,) if self._options.memory else ()
        return Inputs(Signature(frames_first=bool(self._options.frames_first), memories=memories))

    def run(self, signature: Signature, inputs: list[np.ndarray]) -> dict[str, np.ndarray]:
        outputs = named_outputs(self._function(*inputs))
        # A PyTorch tensor turns into an array only once it is cut from its gradients.
        return {name: np.asarray(item.detach() if hasattr(item, "detach") else item) for name, item in outputs.items()}

    def store(self, folder: Path) -> Json:
        return {"entry": self._entry}
