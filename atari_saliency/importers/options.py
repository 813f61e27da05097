"""What a user can tell us about an agent that its file does not say."""

from typing import Annotated, Literal

from pydantic import Field

from atari_saliency.core.settings import Settings, Whole


class ImportOptions(Settings):
    """Whatever is left out is read from the model, or follows its library."""

    action_rule: Literal["greedy", "sampled"] | None = None
    input_max: Literal[1, 255] | None = None
    """The value that the model expects for a white pixel."""
    fill: Annotated[int, Field(ge=0, le=255)] | None = None
    frames_first: bool | None = None
    """A callable or a module takes (N, frames, H, W). Files say so themselves."""
    memory: Whole = 0
    """The length of a callable's memory, or of a module's that no recurrent layer explains."""
    forget_at_lost_life: bool | None = None
    checkpoint: str | None = None
    """A state dict to load into a PyTorch module."""
    trusted: bool = False
    """A Keras file may run the code of its Lambda layers."""
