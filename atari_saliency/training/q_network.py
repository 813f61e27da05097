"""The thesis's Q-network in the variables that it is trained in, and the exact way back.

Training may see frame differences and use a linear dueling head. Both are linear changes of
variables, so `fold` turns the trained weights into the plain network.
"""

from typing import Any

import numpy as np

from atari_saliency.agents.spec import Graph
from atari_saliency.core.runtime import Tensor, tf
from atari_saliency.environments.atari.spec import AtariSpec
from atari_saliency.training.recipes import DoubleDqnRecipe

TILE = 4
"""The first convolution's stride. On 4x4 tiles it becomes a 2x2 convolution, and frames stack by cheap copies."""
DIFFERENCE_GAIN = 4
STRIDES = {"conv1": TILE, "conv2": 2, "conv3": 1}
Arrays = dict[str, np.ndarray]


class QNetwork:
    """The Q-network in the form that trains fastest, which folds into a plain Graph."""

    def __init__(self, environment: AtariSpec, actions: int, recipe: DoubleDqnRecipe) -> None:
        self.size, self.stack, self.actions = environment.layout.shape[0], environment.stack, actions
        self.differences, self.dueling = recipe.frame_differences, recipe.dueling
        self.gains = np.ones(self.stack)
        mix = np.eye(self.stack)
        if self.differences:
            self.gains[:-1] = DIFFERENCE_GAIN
            mix[:-1] = np.diff(mix, axis=0)
        self.mix = self.gains[:, None] * mix
        """Trained input channel i is the sum over j of mix[i, j] times frame j."""
        self.head = np.eye(actions)
        """Q-values are the last layer's outputs times this."""
        if self.dueling:
            self.head = np.vstack([self.head - 1 / actions, np.ones(actions)])

    def initial_weights(self, random: np.random.Generator) -> Arrays:
        """Draw the weights of an untrained network."""
        side = ((self.size - 8) // 4 + 1 - 4) // 2 + 1 - 2
        shapes = {
            "conv1": (8, 8, self.stack, 32),
            "conv2": (4, 4, 32, 64),
            "conv3": (3, 3, 64, 64),
            "hidden": (side * side * 64, 512),
            "scores": (512, len(self.head)),
        }
        weights = {}
        for name, shape in shapes.items():
            limit = np.sqrt(3 / np.prod(shape[:-1])) * (0.1 if name == "scores" else 1)
            weights[f"{name}/kernel"] = random.uniform(-limit, limit, shape)
            weights[f"{name}/bias"] = np.zeros(shape[-1])
        return weights

    def fold(self, weights: Arrays) -> Graph:
        """Return the plain network that computes the same as these weights."""
        plain = self._changed(weights, self.mix, self.head)
        graph = Graph(scores="scores")
        for name, stride in STRIDES.items():
            graph.linear("conv", name, plain[f"{name}/kernel"], plain[f"{name}/bias"], "relu", strides=(stride, stride))
        graph.add("flatten", "flatten")
        graph.linear("dense", "hidden", plain["hidden/kernel"], plain["hidden/bias"], "relu")
        graph.linear("dense", "scores", plain["scores/kernel"], plain["scores/bias"])
        return graph

    def unfold(self, graph: Graph) -> Arrays:
        """Return the weights for training from a plain network."""
        return self._changed(graph.weights, np.linalg.inv(self.mix), np.linalg.pinv(self.head))

    @staticmethod
    def _changed(weights: Arrays, mix: np.ndarray, head: np.ndarray) -> Arrays:
        return {
            **weights,
            "conv1/kernel": np.einsum("hwio,ij->hwjo", weights["conv1/kernel"], mix),
            "scores/kernel": weights["scores/kernel"] @ head,
            "scores/bias": weights["scores/bias"] @ head,
        }

    def tiled(self, frames: np.ndarray) -> np.ndarray:
        """Return frames (..., H, W) as (..., pixels), tile by tile."""
        tiles = self.size // TILE
        rows = frames.view(f"V{TILE}").reshape(*frames.shape[:-2], tiles, TILE, tiles)
        return np.ascontiguousarray(rows.swapaxes(-1, -2)).view(np.uint8).reshape(*frames.shape[:-2], -1)

    def inputs(self, tiled: np.ndarray) -> np.ndarray:
        """Return (N, stack, pixels) as the first convolution takes them.

        Frames are subtracted here, where it is exact. In bfloat16 a mixed kernel would lose the ball in the rounding of
        the static screen.
        """
        channels = tiled.astype(np.int16)
        if self.differences:
            channels[:, :-1] = channels[:, 1:] - channels[:, :-1]
        by_tile = np.ascontiguousarray(channels.view(f"V{2 * TILE * TILE}").swapaxes(1, 2))
        return by_tile.view(np.int16).reshape(len(tiled), self.size // TILE, self.size // TILE, -1)

    def prepared(self, weights: dict[str, Tensor], dtype: Any) -> dict[str, Tensor]:
        """Return the weights for `q_values`.

        The last layer stays float32, since the best Q-values lie close together.
        """
        kernel = weights["conv1/kernel"] * (self.gains[:, None] / 255).astype(np.float32)
        kernel = tf.transpose(tf.reshape(kernel, [2, TILE, 2, TILE, self.stack, -1]), [0, 2, 4, 1, 3, 5])
        tiled = {**weights, "conv1/kernel": tf.reshape(kernel, [2, 2, self.stack * TILE * TILE, -1])}
        return {key: tf.cast(item, tf.float32 if "scores" in key else dtype) for key, item in tiled.items()}

    def q_values(self, weights: dict[str, Tensor], x: Tensor) -> Tensor:
        """Return the action values for prepared weights and inputs."""
        x = tf.cast(x, weights["conv1/kernel"].dtype)
        for name, stride in (STRIDES | {"conv1": 1}).items():
            x = tf.nn.conv2d(x, weights[f"{name}/kernel"], stride, "VALID")
            x = tf.nn.relu(tf.nn.bias_add(x, weights[f"{name}/bias"]))
        x = tf.reshape(x, [-1, weights["hidden/kernel"].shape[0]])
        x = tf.nn.relu(tf.nn.bias_add(x @ weights["hidden/kernel"], weights["hidden/bias"]))
        return (tf.cast(x, tf.float32) @ weights["scores/kernel"] + weights["scores/bias"]) @ self.head.astype("f")
