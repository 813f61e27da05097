"""What the networks of Stable-Baselines3 and CleanRL share: a Graph built from a state dict's names alone."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np

from atari_saliency.agents.spec import INPUT, Graph
from atari_saliency.core.errors import InputError
from atari_saliency.core.settings import Json
from atari_saliency.environments.gym.spec import GymSpec
from atari_saliency.importers.inspection import unlike_game
from atari_saliency.importers.live_model import GIVE_ENV
from atari_saliency.importers.state_dicts import StateDict

NATURE_CNN = ((0, 8, 4), (2, 4, 2), (4, 3, 1))
"""Each convolution's number in its Sequential, its side and its stride."""
OWN_CLASS = (
    "write its network as a PyTorch class, and name a module:function that builds it, with this file's weights as its "
    "checkpoint (docs/own-agents.md)"
)


@dataclass(frozen=True)
class PublishedNetwork:
    kind: str
    """Its library."""
    graph: Graph
    view: Json
    """Its `size` and `stack`."""
    preprocess: str
    input_max: Literal[1, 255]

    @property
    def actions(self) -> int:
        weighted = [layer for layer in self.graph.behind(self.graph.scores) if layer.kind == "dense"][-1]
        atoms = self.graph.weights.get(f"{self.graph.scores}/atoms", [None])
        return len(self.graph.weights[f"{weighted.name}/bias"]) // len(atoms)

    def refuse_unlike(self, environment: GymSpec, source: str) -> None:
        """Its script divides by 255 itself, so the environment must give whole levels."""
        form = environment.observation
        size = self.view["size"]
        wanted = (size, size, self.view["stack"])
        if environment.layout.shape != wanted or form.levels != (0, 255) or environment.is_normalised or form.key:
            raise InputError(
                f"{source} takes {wanted[2]} channels of {size} by {size} pixels from 0 to 255, but the environment "
                f"gives {form.shape} from {form.levels[0]:g} to {form.levels[1]:g}; {GIVE_ENV}"
            )
        if form.newest_first:
            raise InputError(f"{source} takes its oldest frame first, but the environment gives it last; {GIVE_ENV}")
        if environment.is_continuous or self.actions != len(environment.action_names):
            raise unlike_game(self.actions, environment)


class GraphBuilder:
    """Hands out a state dict's layers, and remembers which are left over."""

    def __init__(self, state: StateDict, source: object, input_max: int, advice: str = OWN_CLASS) -> None:
        self._advice = advice
        self.left = {key: tensor.detach().float().numpy() for key, tensor in state.items()}
        self.graph = Graph()
        self._source = source
        self._frames = INPUT
        if input_max != 1:
            self._frames = self.graph.add("affine", "to_255", weights={"scale": [input_max], "offset": [0]})

    def has(self, prefix: str) -> bool:
        return any(key.startswith(prefix) for key in self.left)

    def take(self, key: str) -> np.ndarray:
        if key not in self.left:
            raise self.unusual(f"has no {key}")
        return self.left.pop(key)

    def numbered(self, prefix: str) -> list[str]:
        matches = [re.fullmatch(rf"{re.escape(prefix)}\.(\d+)\.weight", key) for key in self.left]
        return [f"{prefix}.{number}" for number in sorted(int(match[1]) for match in matches if match)]

    def dense(self, name: str, source: str, then: str | None = None) -> str:
        kernel = self.take(f"{name}.weight").T
        top = self.graph.linear("dense", name, kernel, self.take(f"{name}.bias"), inputs=[source])
        slope = 0.01 if then == "leaky_relu" else None
        return self.graph.add("activation", f"{name}_{then}", function=then, alpha=slope) if then else top

    def dense_stack(self, names: list[str], source: str, activation: str) -> str:
        for name in names:
            source = self.dense(name, source, activation)
        return source

    def nature_cnn(self, convolutions: str, hidden: str) -> str:
        source = self._frames
        for number, side, stride in NATURE_CNN:
            name = f"{convolutions}.{number}"
            kernel = self.take(f"{name}.weight")
            if kernel.shape[2:] != (side, side):
                raise self.unusual(f"has an unusual layer {name}")
            options = {"strides": (stride, stride), "inputs": [source]}
            bias = self.take(f"{name}.bias")
            source = self.graph.linear("conv", name, kernel.transpose(2, 3, 1, 0), bias, "relu", **options)
        return self.dense(hidden, self.graph.add("flatten", f"{hidden}_flatten", channels_first=True), "relu")

    def lstm(self, name: str, source: str) -> str:
        layer = 0
        while f"{name}.weight_ih_l{layer}" in self.left:
            weights = {
                "kernel": self.take(f"{name}.weight_ih_l{layer}").T,
                "recurrent": self.take(f"{name}.weight_hh_l{layer}").T,
                "bias": self.take(f"{name}.bias_ih_l{layer}") + self.take(f"{name}.bias_hh_l{layer}"),
            }
            source = self.graph.add("lstm", f"{name}_{layer}" if layer else name, source, weights=weights)
            layer += 1
        return source

    @property
    def stack(self) -> int:
        first = next(layer for layer in self.graph.layers if layer.kind == "conv")
        return self.graph.weights[f"{first.name}/kernel"].shape[2]

    def refuse_leftovers(self, copies: tuple[str, ...] = ()) -> None:
        if extra := [key for key in self.left if not key.startswith(copies)]:
            raise self.unusual(f"has an unknown layer {extra[0]}")

    def unusual(self, problem: str) -> InputError:
        return InputError(f"{self._source} {problem}, so it is not the library's own Atari network; {self._advice}")
