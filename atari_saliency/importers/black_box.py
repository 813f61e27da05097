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
from atari_saliency.importers.feed import NUMPY, Feed, centred_logits
from atari_saliency.importers.live_model import Inputs, LiveModel
from atari_saliency.importers.signature import Signature, named_outputs


def as_tensors(answer: Callable[..., Any], feed: Feed, x: Tensor, carried: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The scores, value and new memories that `answer` gives for arrays."""
    outputs = tf.numpy_function(answer, [x, carried], [tf.float32] * 3, stateful=False)
    shapes = [None, len(feed.game.action_names)], [None], carried.shape
    scores, value, new = map(tf.ensure_shape, outputs, shapes)
    return scores, value, new


class BlackBox(LiveModel):
    level = Level.OUTPUTS

    def call(self, signature: Signature, feed: Feed) -> Call:
        def answer(x: np.ndarray, carried: np.ndarray) -> list[np.ndarray]:
            outputs = list(self.run(signature, feed, x, carried).values())
            scores, value, memories = feed.rows(signature, outputs, NUMPY)
            scores = centred_logits(signature, scores, NUMPY) if signature.probabilities else scores
            new = np.hstack([*memories, feed.split(signature, carried)[1]])
            return [each.astype(np.float32) for each in (scores, scores.max(-1) if value is None else value, new)]

        return lambda x, carried: as_tensors(answer, feed, x, carried)


class CallableModel(BlackBox):
    kind = "callable"

    def __init__(self, function: Callable[..., Any], entry: str | None) -> None:
        self._function = function
        self._entry = entry
        self.own_code = getattr(function if isroutine(function) else type(function).__call__, "__code__", None)

    def inputs(self, feed: Feed, signature: Signature) -> Inputs:
        return Inputs(signature)

    def outputs(self, signature: Signature, inputs: list[Any]) -> dict[str, np.ndarray]:
        outputs = named_outputs(self._function(*inputs))
        # A PyTorch tensor turns into an array only once it is cut from its gradients.
        return {name: np.asarray(item.detach() if hasattr(item, "detach") else item) for name, item in outputs.items()}

    def store(self, folder: Path) -> Json:
        return {"entry": self._entry}
