"""Adam on plain variables, through TensorFlow's fused kernel, and the precision to train in."""

from typing import Any

import numpy as np

# NumPy's public list names groups of instructions, and none of those tells whether bfloat16 is among them.
from numpy._core._multiarray_umath import __cpu_features__

from atari_saliency.core.runtime import Tensor, tf


def compute_type(bfloat16: bool) -> Any:
    """Return bfloat16 if it is asked for and the processor has its instructions. Without them it would be slower."""
    return tf.bfloat16 if bfloat16 and __cpu_features__.get("AVX512BF16") else tf.float32


class Adam:
    """Adam over named weights, with TensorFlow's fused update."""

    def __init__(self, weights: dict[str, np.ndarray], epsilon: float) -> None:
        self.epsilon = epsilon
        self.weights = {key: tf.Variable(array, dtype=tf.float32) for key, array in weights.items()}
        self._means = {key: tf.Variable(tf.zeros(array.shape)) for key, array in weights.items()}
        self._squares = {key: tf.Variable(tf.zeros(array.shape)) for key, array in weights.items()}
        self._count = tf.Variable(0.0, dtype=tf.float64)

    def apply(self, gradients: dict[str, Tensor], rate: Tensor) -> None:
        """Take one step with this learning rate."""
        count = tf.cast(self._count.assign_add(1.0), tf.float32)
        for key, weight in self.weights.items():
            tf.raw_ops.ResourceApplyAdam(
                var=weight.handle, m=self._means[key].handle, v=self._squares[key].handle,
                beta1_power=0.9**count, beta2_power=0.999**count, beta1=0.9, beta2=0.999,
                lr=rate, epsilon=self.epsilon, grad=tf.cast(gradients[key], tf.float32),
            )  # fmt: skip

    def arrays(self) -> dict[str, np.ndarray]:
        """Return the current weights."""
        return {key: weight.numpy() for key, weight in self.weights.items()}

    def variables(self) -> dict[str, Tensor]:
        """Return every variable that a resumed run needs, by name."""
        groups = {"weight": self.weights, "mean": self._means, "square": self._squares}
        named = {f"{group}.{key}": item for group, items in groups.items() for key, item in items.items()}
        return {**named, "count": self._count}
