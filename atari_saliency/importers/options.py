"""What a user can tell us about an agent that its file does not say."""

import math
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from atari_saliency.core.settings import Count, Settings


def _as_shapes(memory: Any) -> Any:
    """A length, one shape, or a list of shapes."""
    if not isinstance(memory, list | tuple):
        return ((memory,),) if memory else ()
    is_one_shape = bool(memory) and not isinstance(memory[0], list | tuple)
    return tuple(map(tuple, [memory] if is_one_shape else memory)) if memory != ((0,),) else ()


class ImportOptions(Settings):
    """Whatever is left out is read from the model, or follows its library."""

    action_rule: Literal["greedy", "sampled"] | None = None
    input_max: Literal[1, 255] | None = None
    """The value that the model expects for a white pixel."""
    fill: Annotated[int, Field(ge=0, le=255)] | None = None
    frames_first: bool | None = None
    """A callable or a module takes (N, frames, H, W). Files say so themselves."""
    memory: Annotated[tuple[tuple[Count, ...], ...], BeforeValidator(_as_shapes)] = ()
    """For one state, the shape of each memory of a callable, or of a module whose layers do not tell."""
    forget_at_lost_life: bool | None = None
    checkpoint: str | None = None
    """A state dict to load into a PyTorch module."""
    trusted: bool = False
    """A Keras file or a Stable-Baselines3 zip may run the code that it holds."""

    @property
    def memory_length(self) -> int:
        return sum(map(math.prod, self.memory))
