"""Call a PyTorch module from TensorFlow's graphs, with PyTorch's own gradients."""

from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np
import torch

from atari_saliency.agents.features import FeatureMap
from atari_saliency.core.runtime import Tensor, tf
from atari_saliency.importers.live_model import Shape
from atari_saliency.importers.signature import Heads, Signature, named_outputs
from atari_saliency.importers.torch_watching import Convolutions, Softmaxes


def all_outputs(module: Any, signature: Signature, inputs: list[Any]) -> dict[str, Any]:
    """`inputs` are the frames as the module takes them, and each memory as (N, length)."""
    frames, *flat = inputs
    memories = [
        memory.reshape(len(memory), layers, -1).transpose(0, 1).contiguous() if layers else memory
        for memory, layers in zip(flat, signature.memory_layers, strict=True)
    ]
    if signature.packing == "apart":
        returned = module(frames, *memories)
    elif signature.packing == "together":
        returned = module(frames, tuple(memories))
    else:
        returned = module((frames, tuple(memories) if len(memories) > 1 else memories[0]))
    return {name: output for name, output in named_outputs(returned).items() if torch.is_tensor(output)}


def heads_of(module: Any, signature: Signature, x: Any, memories: Any) -> Heads:
    """From and to our own forms: `x` is (N, H, W, frames) in [0, 1], and every output has one row a state."""
    frames = x.permute(0, 3, 1, 2).contiguous() if signature.frames_first else x
    inputs = [frames * signature.input_max, *(memories.split(signature.memories, -1) if signature.memories else ())]
    scores, value, new = signature.heads(list(all_outputs(module, signature, inputs).values()))
    new = [item.transpose(0, 1) if layers else item for item, layers in zip(new, signature.memory_layers, strict=True)]
    return Heads(scores, value, [item.reshape(len(x), -1) for item in new])


class TorchCall:
    def __init__(self, module: Any, signature: Signature, shape: Shape) -> None:
        self._module = module
        self._signature = signature
        self._blank = np.zeros((2, *shape), np.float32), np.zeros((2, sum(signature.memories)), np.float32)
        self._actions = self._forward(*self._blank)[0].shape[1]

    def _outputs(self, x: Any, memories: np.ndarray) -> tuple[Any, Any, Any]:
        softmaxes = Softmaxes()
        with softmaxes if self._signature.probabilities else nullcontext():
            heads = heads_of(self._module, self._signature, x, torch.tensor(memories))
        scores = softmaxes.logits_of(heads.scores) if self._signature.probabilities else heads.scores
        scores = scores.reshape(len(x), -1).float()
        value = scores.amax(-1) if heads.value is None else heads.value.reshape(len(x)).float()
        return scores, value, torch.cat(heads.memories, -1) if heads.memories else torch.tensor(memories)

    def _forward(self, x: np.ndarray, memories: np.ndarray) -> list[np.ndarray]:
        with torch.no_grad():
            return [output.numpy() for output in self._outputs(torch.tensor(x), memories)]

    def _backward(self, x: np.ndarray, memories: np.ndarray, to_scores: np.ndarray, to_value: np.ndarray) -> np.ndarray:
        """It runs the module again, so that nothing has to be kept between two of TensorFlow's operations."""
        with torch.enable_grad():
            frames = torch.tensor(x, requires_grad=True)
            scores, value, _ = self._outputs(frames, memories)
            total = (scores * torch.tensor(to_scores)).sum() + (value * torch.tensor(to_value)).sum()
            return torch.autograd.grad(total, frames)[0].numpy()

    @property
    def has_gradients(self) -> bool:
        """Not so if `forward` leaves PyTorch, or turns gradients off."""
        try:
            self._backward(*self._blank, np.ones((2, self._actions), np.float32), np.zeros(2, np.float32))
        except RuntimeError:
            return False
        return True

    def __call__(self, x: Tensor, memories: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x = tf.convert_to_tensor(x)
        memories = tf.stop_gradient(memories)

        @tf.custom_gradient
        def differentiable(frames: Tensor) -> tuple[Any, Any]:
            def backward(to_scores: Tensor, to_value: Tensor, _: Tensor) -> Tensor:
                above = [tf.convert_to_tensor(item) for item in (to_scores, to_value)]
                gradient = tf.numpy_function(self._backward, [frames, memories, *above], tf.float32, stateful=False)
                return tf.ensure_shape(gradient, frames.shape)

            outputs = tf.numpy_function(self._forward, [frames, memories], [tf.float32] * 3, stateful=False)
            shapes = [None, self._actions], [None], memories.shape
            return tuple(map(tf.ensure_shape, outputs, shapes)), backward

        return differentiable(x)

    def _features(
        self, last_only: bool, of_value: bool, x: np.ndarray, memories: np.ndarray, weights: np.ndarray
    ) -> list[np.ndarray]:
        """Each feature map's activations and then its gradients, channels last."""
        with torch.enable_grad():
            with Convolutions() as watcher:
                scores, value, _ = self._outputs(torch.tensor(x, requires_grad=True), memories)
            total = ((value[:, None] if of_value else scores) * torch.tensor(weights)).sum()
            features = [item for item in watcher.features if item.requires_grad]
            gradients = torch.autograd.grad(total, features, allow_unused=True) if features else []
        # A convolution that only feeds another head has no gradient.
        pairs = [pair for pair in zip(features, gradients, strict=True) if pair[1] is not None]
        kept = pairs[-1:] if last_only else pairs
        return [item.detach().permute(0, 2, 3, 1).float().numpy() for pair in kept for item in pair]

    def feature_maps(
        self, x: Tensor, memories: Tensor, weights: Tensor, last_only: bool, of_value: bool = False
    ) -> list[FeatureMap]:
        run = partial(self._features, last_only, of_value)
        examples = run(*self._blank, np.ones((2, weights.shape[1]), np.float32))
        if not examples:
            return []
        arrays = tf.numpy_function(run, [x, memories, weights], [tf.float32] * len(examples), stateful=False)
        shaped = [tf.ensure_shape(item, [None, *like.shape[1:]]) for item, like in zip(arrays, examples, strict=True)]
        return list(map(FeatureMap, shaped[::2], shaped[1::2]))
