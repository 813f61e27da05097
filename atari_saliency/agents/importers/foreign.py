"""What the importers share: the user's options, and the calling convention of foreign models.

A foreign model takes the observations and then any memories. It returns the action scores, then
optionally a state value, then the new memories in the order in which it took them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import Field

from atari_saliency.agents.agent import Call
from atari_saliency.agents.spec import Graph
from atari_saliency.core.errors import InputError
from atari_saliency.core.runtime import Tensor, tf
from atari_saliency.core.settings import Settings, Whole


class ImportOptions(Settings):
    """What a file does not say about its agent. Whatever is left out follows the file's library."""

    action_rule: Literal["greedy", "sampled"] | None = None
    input_max: Literal[1, 255] | None = None
    """The value that the model expects for a white pixel."""
    fill: Annotated[int, Field(ge=0, le=255)] | None = None
    frames_first: bool = False
    """A callable takes (N, frames, H, W). Files say so themselves."""
    memory: Whole = 0
    """The length of a callable's memory."""


class Signature(Settings):
    """How to call a foreign model."""

    frames_first: bool = False
    input_max: Literal[1, 255] = 1
    memories: tuple[int, ...] = ()


@dataclass
class Found:
    """What an importer read from a file. With a `graph`, the agent no longer needs the file."""

    kind: str
    size: int | None = None
    stack: int | None = None
    graph: Graph | None = None
    signature: Signature = field(default_factory=Signature)
    game: dict[str, Any] | None = None
    """The library's own preprocessing, as GameSpec keys."""
    action_rule: Literal["greedy", "sampled"] = "greedy"
    limit: str = ""
    """Why there is no graph."""


def frame_layout(shape: Sequence[Any], source: object) -> tuple[int, int, bool]:
    """Size, stack and whether frames come first, from a model's input shape without its batch axis."""
    if len(shape) == 3 and all(isinstance(side, int) for side in shape):
        if shape[0] == shape[1] > shape[2]:
            return shape[0], shape[2], False
        if shape[2] == shape[1] > shape[0]:
            return shape[1], shape[0], True
    raise InputError(f"{source} takes {tuple(shape)}; an agent must take square grey frames, such as (84, 84, 4)")


def split_outputs(outputs: Sequence[Any], memories: int) -> tuple[Any, Any, Sequence[Any]]:
    """Scores, the value or None, and the new memories."""
    heads = len(outputs) - memories
    if heads not in (1, 2):
        raise InputError(
            f"the model returns {len(outputs)} outputs for {memories} memories; "
            "it must return the action scores, then optionally a value, then its new memories"
        )
    return outputs[0], outputs[1] if heads == 2 else None, outputs[heads:]


def as_call(model: Callable[[list[Tensor]], Sequence[Tensor]], signature: Signature) -> Call:
    def call(x: Tensor, memories: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x = x * signature.input_max
        inputs = [tf.transpose(x, [0, 3, 1, 2]) if signature.frames_first else x]
        inputs += tf.split(memories, list(signature.memories), -1) if signature.memories else []
        scores, value, new = split_outputs(model(inputs), len(signature.memories))
        value = tf.reduce_max(scores, -1) if value is None else tf.reshape(value, [-1])
        return scores, value, tf.concat(list(new), -1) if new else memories

    return call
