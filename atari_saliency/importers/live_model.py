"""What every importer gives: a model that runs in its own library, and may be rewritten as a Graph."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from types import CodeType
from typing import Any, ClassVar, NamedTuple

import numpy as np

from atari_saliency.agents.agent import Call
from atari_saliency.agents.spec import Graph, Level
from atari_saliency.core.errors import InputError
from atari_saliency.core.settings import Json
from atari_saliency.importers.signature import Signature

Shape = tuple[int, int, int]
"""An observation's height, width and frames."""
MOST_FRAMES = 16
COLOUR_SCREEN = (210, 160, 3)


class UnknownLayerError(Exception):
    """A layer or setting that a Graph cannot express. The message completes "..., but"."""


class Inputs(NamedTuple):
    signature: Signature
    """With every input but the frames among its `memories`, and nothing known of the outputs."""
    names: tuple[str, ...] = ()
    """Of those inputs, where they have any."""


class LiveModel(ABC):
    kind: ClassVar[str]
    level: ClassVar[Level]
    own_code: CodeType | None = None
    """Of the user's function, if the model is one."""

    def declared_view(self) -> Json:
        """The `size` and `stack` that the model itself states."""
        return {}

    def likely_view(self) -> Json:
        """Those that its layers suggest."""
        return {}

    @abstractmethod
    def inputs(self, shape: Shape) -> Inputs: ...

    @abstractmethod
    def run(self, signature: Signature, inputs: list[np.ndarray]) -> dict[str, np.ndarray]:
        """All of its outputs, by name."""

    @abstractmethod
    def call(self, signature: Signature, shape: Shape) -> Call: ...

    def divides_by_255(self, signature: Signature, shape: Shape) -> bool:
        """Whether it can be seen to scale grey levels down by itself."""
        return False

    def drop_softmax(self, signature: Signature) -> Signature:
        return signature.but(probabilities=True)

    def as_graph(self, signature: Signature, shape: Shape) -> Graph:
        raise UnknownLayerError("this agent is a black box that gives only its outputs")

    @abstractmethod
    def store(self, folder: Path) -> Json:
        """Write what it needs into an agent folder. Returns the keys by which it is opened again."""


def frame_layout(shape: Sequence[Any], source: object) -> tuple[Json, bool]:
    """The `size` and `stack`, and whether frames come first, from a model's input shape without its batch axis."""
    if len(shape) == 3 and all(isinstance(side, int) for side in shape):
        frames_first = shape[0] < shape[2]
        height, width, stack = (*shape[1:], shape[0]) if frames_first else shape
        if stack <= MOST_FRAMES and stack < min(height, width) and (height, width, stack) != COLOUR_SCREEN:
            return {"size": height if height == width else (height, width), "stack": stack}, frames_first
    raise InputError(
        f"{source} takes {tuple(shape)}; an agent must take a stack of grey frames of a fixed size, such as (84, 84, 4)"
    )


def frames_place(shapes: Sequence[Sequence[Any]], source: object) -> int:
    """Which of a model's inputs holds the frames. All others must be vectors."""
    place = max(range(len(shapes)), key=lambda index: len(shapes[index]))
    for index, shape in enumerate(shapes):
        if index != place and (len(shape) != 2 or not isinstance(shape[1], int)):
            raise InputError(
                f"{source} has a further input of shape {tuple(shape)}; memories and action masks must be (batch, n), "
                "so save it that way, or wrap it in a callable"
            )
    return place
