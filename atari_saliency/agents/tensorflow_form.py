"""An agent that runs in PyTorch, as a function of TensorFlow's tensors, for users' methods in those."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from atari_saliency.agents.engines.tensorflow_engine import TENSORFLOW
from atari_saliency.agents.network import FeatureMap
from atari_saliency.core.runtime import Tensor, tf

OnArrays = Callable[..., list[np.ndarray]]


@dataclass(frozen=True)
class ThroughArrays:
    """Each field is a function of arrays, which runs in the other engine."""

    outputs: OnArrays
    gradient: Callable[..., np.ndarray]
    """It takes the observations, the memories, and the gradients to the scores and to the value."""
    features: Callable[[bool], OnArrays]
    """For `last_only`, it gives the function for each feature map's activations and then its gradients."""
    actions: int

    def __call__(self, x: Tensor, memories: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        memories = tf.stop_gradient(memories)

        @tf.custom_gradient
        def differentiable(frames: Tensor) -> tuple[Tensor, Callable[..., Tensor]]:
            def backward(to_scores: Tensor, to_value: Tensor, _: Tensor) -> Tensor:
                given = [frames, memories, *map(tf.convert_to_tensor, (to_scores, to_value))]
                return TENSORFLOW.through_arrays(self.gradient, given, [frames.shape])[0]

            shapes = [None, self.actions], [None], memories.shape
            return TENSORFLOW.through_arrays(self.outputs, [frames, memories], shapes), backward

        return differentiable(tf.convert_to_tensor(x))

    def feature_maps(self, x: Tensor, memories: Tensor, weights: Tensor, last_only: bool) -> list[FeatureMap]:
        """Return the feature maps, as `Agent.feature_maps` does."""
        run = self.features(last_only)
        examples = run(*(np.zeros((1, *each.shape[1:]), np.float32) for each in (x, memories, weights)))
        shapes = [[None, *example.shape[1:]] for example in examples]
        tensors = TENSORFLOW.through_arrays(run, [x, memories, weights], shapes)
        return list(map(FeatureMap, tensors[::2], tensors[1::2]))
