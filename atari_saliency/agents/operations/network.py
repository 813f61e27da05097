"""A network that runs in PyTorch as it is, and shows its feature maps and its attention."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch.utils import _pytree as pytree

from atari_saliency.agents.engines.torch_engine import TorchEngine
from atari_saliency.agents.network import FeatureMap
from atari_saliency.agents.operations.mode import RECTIFIERS
from atari_saliency.agents.operations.watchers import AttentionWatcher, FeatureWatcher, FoundLogits, Inventory, KeysOnly
from atari_saliency.agents.spec import LOW_PRECISION
from atari_saliency.agents.tokens import Attention, AttentionLayer, TokenGrid, grid_of
from atari_saliency.core.runtime import Tensor
from atari_saliency.core.seeds import draws
from atari_saliency.environments.states import at_a_time

CELLS = {"lstm", "lstm_cell", "gru", "gru_cell", "rnn_tanh", "rnn_relu", "rnn_tanh_cell", "rnn_relu_cell"}


def _in_parts(function: Callable[..., Any], size: int, *tensors: Tensor) -> Any:
    """Call `function` on so many rows at a time, and join the nests of tensors that it returns."""
    if len(tensors[0]) <= size:
        return function(*tensors)
    parts = [function(*rows) for rows in zip(*(tensor.split(size) for tensor in tensors), strict=True)]
    return pytree.tree_map(lambda *rows: None if rows[0] is None else torch.cat(rows), *parts)


class TorchNetwork(ABC):
    """`example` is an image of noise with its memories, as arrays of one row."""

    def __init__(self, engine: TorchEngine, example: tuple[np.ndarray, np.ndarray], one_at_a_time: bool) -> None:
        self.engine = engine
        self._example = example
        self._one_at_a_time = one_at_a_time

    @abstractmethod
    def _outputs(self, x: Tensor, memories: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the scores, the values and the new memories of one batch."""

    def __call__(self, x: Tensor, memories: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        scores, value, new = _in_parts(self._outputs, 1 if self._one_at_a_time else len(x), x, memories)
        if x.requires_grad and not scores.requires_grad and self.has_gradients:
            # Its gradient is then 0, and not none.
            zero = 0 * x.flatten(1).sum(-1)
            return scores + zero[:, None], value + zero, new
        return scores, value, new

    def _explained(self, x: Tensor, memories: Tensor, of_value: bool = False) -> Tensor:
        scores, value, _ = self._outputs(x, memories)
        return value[:, None] if of_value else scores

    def _example_tensors(self, count: int = 1) -> tuple[Tensor, Tensor]:
        x, memories = (self.engine.tensor(np.repeat(each, count, 0)) for each in self._example)
        return x.requires_grad_(), memories

    @cached_property
    def has_gradients(self) -> bool:
        """Not so if `forward` leaves PyTorch, or turns gradients off. One that never reads `x` has gradients of 0."""
        with self.engine.running(), torch.enable_grad():
            x, memories = self._example_tensors()
            try:
                torch.autograd.grad(self._explained(x, memories).sum(), x)
            except RuntimeError:
                return self._answers_alike(x.detach(), memories)
        return True

    def _answers_alike(self, x: Tensor, memories: Tensor) -> bool:
        """Say whether the answer is the same for any `x`. NaN spreads through arithmetic; the rest is compared."""
        try:
            first, *others = (self._explained(x + shift, memories) for shift in (0, torch.nan, 1e6, -1e6))
        except (RuntimeError, IndexError, ValueError):
            return False
        return all(torch.equal(first, other) for other in others)

    @cached_property
    def kinds(self) -> frozenset[str]:
        """What methods look for in it, in the words of `Access.layers`."""
        with self.engine.running(), torch.enable_grad():
            x, memories = self._example_tensors()
            with Inventory() as inventory:
                scores = self._explained(x, memories)
            found = {
                "relu": inventory.names & RECTIFIERS,
                "cell": inventory.names & CELLS,
                "conv": scores.requires_grad
                and self.feature_maps(x, memories, torch.ones_like(scores), last_only=True),
                "attention": self._tokens,
                LOW_PRECISION: inventory.types & {torch.bfloat16, torch.float16},
            }
        return frozenset(kind for kind in found if found[kind])

    def feature_maps(
        self, x: Tensor, memories: Tensor, weights: Tensor, last_only: bool, of_value: bool = False
    ) -> list[FeatureMap]:
        """Return the activations of convolutions and of tokens with their gradients, as `Agent.feature_maps` does."""
        # With as many states as tokens, their two axes could not be told apart.
        is_ambiguous = bool(self._tokens and self._tokens.grid.count == len(x))
        size = 1 if self._one_at_a_time else len(x) - is_ambiguous
        return _in_parts(partial(self._feature_maps, last_only, of_value), size, x, memories, weights)

    def _feature_maps(
        self, last_only: bool, of_value: bool, x: Tensor, memories: Tensor, weights: Tensor
    ) -> list[FeatureMap]:
        with torch.enable_grad(), FeatureWatcher() as watcher:
            outputs = self._explained(x.detach().requires_grad_(), memories, of_value)
        features = [each for each in watcher.features if self._as_images(each.detach(), len(x)) is not None]
        found: list[FeatureMap] = []
        while features and not found:
            wanted = [features.pop() for _ in range(1 if last_only else len(features))][::-1]
            gradients = torch.autograd.grad(outputs, wanted, weights, retain_graph=True, allow_unused=True)
            # A layer that only feeds another head has no gradient.
            pairs = [pair for pair in zip(wanted, gradients, strict=True) if pair[1] is not None]
            found = [FeatureMap(*(self._as_images(each.detach().float(), len(x)) for each in pair)) for pair in pairs]
        return found

    def _as_images(self, feature: Tensor, states: int) -> Tensor | None:
        """Return a feature map or a sequence of tokens as (N, height, width, channels), if it is of our images."""
        if feature.ndim == 4:
            return feature.permute(0, 2, 3, 1) if len(feature) == states else None
        if self._tokens is None or sorted(feature.shape[:2]) != sorted((states, self._tokens.grid.count)):
            return None
        by_state = feature if len(feature) == states else feature.transpose(0, 1)
        return by_state[:, self.engine.tensor(self._tokens.grid.tokens)].flatten(3)

    def attention(self, x: Tensor, memories: Tensor, weights: Tensor | None, of_value: bool = False) -> Attention:
        """Return the attention over the image's tokens, as `Agent.attention` does."""
        assert self._tokens is not None
        run = partial(self._attention_layers, self._tokens.grid.count, of_value)
        tensors = (x, memories) if weights is None else (x, memories, weights)
        return self._tokens._replace(layers=_in_parts(run, 1 if self._one_at_a_time else len(x), *tensors))

    def _attention_layers(
        self, keys: int, of_value: bool, x: Tensor, memories: Tensor, weights: Tensor | None = None
    ) -> list[AttentionLayer]:
        def by_state(tensor: Tensor | None) -> Tensor | None:
            return None if tensor is None else tensor.detach().float().reshape(len(x), -1, *tensor.shape[-2:])

        with torch.enable_grad(), AttentionWatcher() as watcher:
            outputs = self._explained(x.detach().requires_grad_(), memories, of_value)
        found = [each for each in watcher.weights if each.shape[-1] == keys]
        if weights is None:
            return [AttentionLayer(by_state(found[place]), None) for place in self._places_behind_scores]
        gradients = torch.autograd.grad(outputs, found, weights, allow_unused=True)
        pairs = zip(found, gradients, strict=True)
        return [AttentionLayer(*map(by_state, pair)) for pair in pairs if pair[1] is not None]

    @cached_property
    def _tokens(self) -> Attention | None:
        """The grid and the queries that are read, if the model attends to places of its image."""
        with self.engine.running(), torch.enable_grad():
            with AttentionWatcher() as watcher:
                scores = self._explained(*self._example_tensors())
            if not watcher.weights or not scores.requires_grad:
                return None
            keys = watcher.weights[0].shape[-1]
            found = [each for each in watcher.weights if each.shape[-1] == keys]
            gradients = torch.autograd.grad(scores, found, self._mixture(scores), allow_unused=True)
            self._places_behind_scores = [place for place, each in enumerate(gradients) if each is not None]
            grid = self._grid(keys, watcher.softmaxes_before_first)
            if grid is None or not self._places_behind_scores:
                return None
            last = self.engine.array(gradients[self._places_behind_scores[-1]])
        return Attention([], grid, np.count_nonzero(last.reshape(-1, *last.shape[-2:]), (0, 2)) > 0)

    def _mixture(self, like: Tensor) -> Tensor:
        """Return random weights, since the gradients of a plain sum may cancel."""
        return self.engine.tensor(draws(0, "mixture").standard_normal(like.shape, np.float32)).to(like.dtype)

    def _footprints(self, tokens: np.ndarray, softmaxes: int, heads: slice = slice(None)) -> np.ndarray:
        """Return how strongly the key of each of these tokens depends on each pixel, (tokens, H, W)."""
        x, memories = self._example_tensors(len(tokens))
        try:
            with KeysOnly(softmaxes):
                self._outputs(x, memories)
        except FoundLogits as found:
            (logits,) = found.args
        by_state = logits.reshape(len(tokens), -1, *logits.shape[-2:])
        own = by_state[self.engine.tensor(np.arange(len(tokens))), heads, :, self.engine.tensor(tokens)]
        (gradients,) = torch.autograd.grad(own, x, self._mixture(own), materialize_grads=True)
        return self.engine.array(gradients.abs().sum(-1))

    def _grid(self, keys: int, softmaxes: int) -> TokenGrid | None:
        size = 1 if self._one_at_a_time else at_a_time(self._example[0].shape[1:])
        parts = np.array_split(np.arange(keys), -(-keys // size))
        footprints = np.concatenate([self._footprints(tokens, softmaxes) for tokens in parts])
        # Attention within windows has their axis beside that of its heads, and a token's number then names no place.
        widest = np.count_nonzero(footprints, axis=(1, 2)).argmax()
        of_first_head = self._footprints(np.array([widest]), softmaxes, slice(1))
        is_windowed = np.count_nonzero(footprints[widest]) >= 2 * np.count_nonzero(of_first_head)
        return None if is_windowed else grid_of(footprints)
