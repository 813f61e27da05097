"""Run a PyTorch module from TensorFlow's graphs, with its own gradients, and look into it while it runs."""

from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from atari_saliency.agents.importers.feed import (
    NEARLY_WHOLE,
    Feed,
    Heads,
    Operations,
    Signature,
    centred_logits,
    named_outputs,
)
from atari_saliency.agents.importers.live_model import as_tensors, state_by_state
from atari_saliency.agents.network import FeatureMap
from atari_saliency.core.runtime import Tensor, tf


class _Watcher(TorchFunctionMode):
    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor):
            self.see(getattr(function, "__name__", ""), [item for item in args if torch.is_tensor(item)], result)
        return result

    def see(self, name: str, inputs: list[Any], result: Any) -> None:
        raise NotImplementedError


class FirstWeights(TorchDispatchMode):
    """`seen` is what reaches the first convolution or linear layer. It looks below Python, and so into TorchScript."""

    seen: Any = None

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = function.overloadpacket.__name__
        if self.seen is None and name in ("convolution", "_convolution", "conv2d", "conv3d", "linear", "mm", "addmm"):
            self.seen = args[name == "addmm"].clone()
        return function(*args, **(kwargs or {}))


class Softmaxes(_Watcher):
    """`inputs` has all that was normalised, in running order."""

    def __init__(self) -> None:
        super().__init__()
        self.inputs: list[Any] = []

    def see(self, name: str, inputs: list[Any], result: Any) -> None:
        if name in ("softmax", "log_softmax", "logsumexp") and inputs:
            self.inputs.append(inputs[0])

    def place_of_logits(self, probabilities: Any) -> int | None:
        """Find the last input whose softmax these are, and that is not yet normalised itself."""
        for place, candidate in reversed(list(enumerate(self.inputs))):
            if candidate.numel() == probabilities.numel():
                logits = candidate.reshape(probabilities.shape)
                is_raw = logits.logsumexp(-1).abs().max() > 1e-4
                if is_raw and torch.allclose(logits.softmax(-1), probabilities, 1e-3, 1e-5):
                    return place
        return None


class ImageSides(_Watcher):
    """`sides` are the height and width of the last stack of images that was computed."""

    sides: tuple[int, ...] = ()

    def see(self, name: str, inputs: list[Any], result: Any) -> None:
        if result.ndim == 4 and min(result.shape[2:]) > 1:
            self.sides = tuple(result.shape[2:])


class Convolutions(_Watcher):
    """Follows each convolution's output through all that keeps its shape: normalisation, sums and activations."""

    def __init__(self) -> None:
        super().__init__()
        self._features: list[Any] = []

    def see(self, name: str, inputs: list[Any], result: Any) -> None:
        if name == "conv2d":
            self._features.append(result)
        elif result.requires_grad:
            for place, feature in enumerate(self._features):
                if feature.shape == result.shape and any(feature is item for item in inputs):
                    self._features[place] = result

    @property
    def features(self) -> list[Any]:
        """Those of more than one place, each once, in running order."""
        spatial = [item for item in self._features if item.shape[2] * item.shape[3] > 1]
        return list({id(item): item for item in reversed(spatial)}.values())[::-1]


def _snapped(x: Any) -> Any:
    gap = (x.round() - x).detach()
    return x + gap * (gap.abs() < NEARLY_WHOLE)


TORCH = Operations(
    torch.tensor,
    torch.reshape,
    lambda x, axes: x.permute(*axes).contiguous(),
    lambda x, axis: x.flip(axis),
    torch.clamp,
    torch.log,
    lambda x: x.long(),
    _snapped,
)


def returned_by(module: Any, signature: Signature, inputs: list[Any], nest: Any = None) -> dict[str, Any]:
    """`nest` is the structure of the memories that the module returns, if it takes them so."""
    observation, *memories = inputs
    if signature.packing == "apart":
        returned = module(observation, *memories)
    elif signature.packing == "together":
        returned = module(observation, tuple(memories))
    elif signature.packing == "as_returned":
        returned = module(observation, pytree.tree_unflatten(memories, nest))
    else:
        returned = module((observation, tuple(memories) if len(memories) > 1 else memories[0]))
    return {name: output for name, output in named_outputs(returned).items() if torch.is_tensor(output)}


def nest_of(module: Any, signature: Signature, observation: Any) -> Any:
    """Return the structure in which the module gives its hidden states, if it wants them back in that form."""
    return pytree.tree_structure(module(observation, None)[-1]) if signature.packing == "as_returned" else None


class TorchCall:
    """Calls a PyTorch module from TensorFlow, with its gradients."""

    def __init__(self, module: Any, signature: Signature, feed: Feed) -> None:
        self.module = module
        self._signature = signature
        self._feed = feed
        trial = feed.trial
        rows = slice(-1 if signature.one_at_a_time else 0, None)
        self._example = trial.x[rows], trial.memories(sum(signature.memories))[rows]
        x, carried = map(torch.tensor, self._example)
        inputs = feed.inputs(signature, x, *feed.split(signature, carried), TORCH)
        self._logits_place = None
        with torch.no_grad():
            self._nest = nest_of(module, signature, inputs[0])
            if signature.probabilities:
                with Softmaxes() as softmaxes:
                    policy = self._heads(inputs).scores
                self._logits_place = softmaxes.place_of_logits(
                    policy.exp() if signature.probabilities == "log" else policy
                )

    def _heads(self, inputs: list[Any]) -> Heads:
        outputs = returned_by(self.module, self._signature, inputs, self._nest)
        return self._feed.rows(self._signature, list(outputs.values()), TORCH)

    def heads(self, x: Any, memories: Any, vectors: Any, using: Operations = TORCH) -> Heads:
        """Run the module from and to our own forms, with logits for a policy's probabilities."""
        signature = self._signature
        softmaxes = Softmaxes()
        with nullcontext() if self._logits_place is None else softmaxes:
            heads = self._heads(self._feed.inputs(signature, x, memories, vectors, using))
        if self._logits_place is not None:
            return heads._replace(scores=softmaxes.inputs[self._logits_place].reshape(heads.scores.shape))
        return (
            heads._replace(scores=centred_logits(signature, heads.scores, using)) if signature.probabilities else heads
        )

    def _outputs(self, x: Any, carried: np.ndarray) -> tuple[Any, Any, Any]:
        memories, vectors = self._feed.split(self._signature, torch.tensor(carried))
        scores, value, new = self.heads(x, memories, vectors)
        value = scores.amax(-1) if value is None else value
        return scores.float(), value.float(), torch.cat([*new, vectors], -1).float()

    def _as_played(self, function: Any) -> Any:
        return state_by_state(function) if self._signature.one_at_a_time else function

    def _forward(self, x: np.ndarray, carried: np.ndarray) -> list[np.ndarray]:
        with torch.no_grad():
            return [output.numpy() for output in self._outputs(torch.tensor(x), carried)]

    def _backward(self, x: np.ndarray, carried: np.ndarray, *above: np.ndarray) -> list[np.ndarray]:
        """It runs the module again, so that nothing has to be kept between two of TensorFlow's operations."""
        with torch.enable_grad():
            frames = torch.tensor(x, requires_grad=True)
            scores, value, _ = self._outputs(frames, carried)
            total = (scores * torch.tensor(above[0])).sum() + (value * torch.tensor(above[1])).sum()
            return [torch.autograd.grad(total, frames)[0].numpy()]

    @property
    def has_gradients(self) -> bool:
        """Not so if `forward` leaves PyTorch, or turns gradients off."""
        x, carried = self._example
        above = np.ones((len(x), len(self._feed.game.action_names)), np.float32), np.zeros(len(x), np.float32)
        try:
            self._backward(x, carried, *above)
        except RuntimeError:
            return False
        return True

    def __call__(self, x: Tensor, memories: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x = tf.convert_to_tensor(x)
        memories = tf.stop_gradient(memories)

        @tf.custom_gradient
        def differentiable(frames: Tensor) -> tuple[Any, Any]:
            def backward(to_scores: Tensor, to_value: Tensor, _: Tensor) -> Tensor:
                given = [frames, memories, *map(tf.convert_to_tensor, (to_scores, to_value))]
                gradient = tf.numpy_function(self._as_played(self._backward), given, [tf.float32], stateful=False)
                return tf.ensure_shape(tf.nest.flatten(gradient)[0], frames.shape)

            return as_tensors(self._as_played(self._forward), self._feed, frames, memories), backward

        return differentiable(x)

    def _features(
        self, last_only: bool, of_value: bool, x: np.ndarray, carried: np.ndarray, weights: np.ndarray
    ) -> list[np.ndarray]:
        """Return each feature map's activations and then its gradients, with channels last."""
        with torch.enable_grad():
            with Convolutions() as watcher:
                scores, value, _ = self._outputs(torch.tensor(x, requires_grad=True), carried)
            total = ((value[:, None] if of_value else scores) * torch.tensor(weights)).sum()
            features = [item for item in watcher.features if item.requires_grad and len(item) == len(x)]
            gradients = torch.autograd.grad(total, features, allow_unused=True) if features else []
        # A convolution that only feeds another head has no gradient.
        pairs = [pair for pair in zip(features, gradients, strict=True) if pair[1] is not None]
        kept = pairs[-1:] if last_only else pairs
        return [item.detach().permute(0, 2, 3, 1).float().numpy() for pair in kept for item in pair]

    def feature_maps(
        self, x: Tensor, memories: Tensor, weights: Tensor, last_only: bool, of_value: bool = False
    ) -> list[FeatureMap]:
        """Return the module's convolutional activations and their gradients, as `Agent.feature_maps` does."""
        run = self._as_played(partial(self._features, last_only, of_value))
        examples = run(*self._example, np.ones((len(self._example[0]), weights.shape[1]), np.float32))
        if not examples:
            return []
        arrays = tf.numpy_function(run, [x, memories, weights], [tf.float32] * len(examples), stateful=False)
        shaped = [tf.ensure_shape(item, [None, *like.shape[1:]]) for item, like in zip(arrays, examples, strict=True)]
        return list(map(FeatureMap, shaped[::2], shaped[1::2]))
