"""A Gymnasium action space in a form that can be stored."""

import ast
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from atari_saliency.core.errors import InputError, one_line
from atari_saliency.core.settings import Settings, only_if_set

SPACES = ("Discrete", "Box", "MultiDiscrete", "MultiBinary")


class ActionForm(Settings):
    """The actions of an environment, and how a policy gives them."""

    names: tuple[str, ...]
    """Those of the discrete actions, or of the dimensions of any other."""
    first: int = 0
    """The environment's own number of the first discrete action."""
    shape: tuple[int, ...] | None = None
    """The shape of a continuous action."""
    low: tuple[float | None, ...] = ()
    high: tuple[float | None, ...] = ()
    """None where it has no bound."""
    spans: tuple[float, ...] = only_if_set(())
    """Where there are no bounds, how far each dimension reaches in the recorded actions."""
    is_masked: bool = only_if_set(False)
    """The agent may play only what the environment's `action_masks()` allows."""
    choices: tuple[int, ...] = only_if_set(())
    """The number of choices in each dimension of a MultiDiscrete or a MultiBinary."""
    is_binary: bool = only_if_set(False)
    chunk: int = only_if_set(1)
    """The policy gives the continuous actions of so many steps at once."""
    chunk_steps: int = only_if_set(1)
    """So many of those are played before it is asked again."""
    draws_noise: bool = only_if_set(False)
    """The policy draws noise by design, so each observation comes with the seed for it."""

    @property
    def bounds(self) -> np.ndarray | None:
        """The lowest and the highest continuous action, (2, all dimensions of a chunk), or None for discrete ones."""
        if self.shape is None:
            return None
        low, high = np.array([self.low * self.chunk, self.high * self.chunk], np.float32)
        return np.stack([np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)])

    @property
    def score_names(self) -> tuple[str, ...]:
        """A name for each of the policy's scores."""
        if self.chunk > 1:
            return tuple(f"{name}@{step}" for step in range(self.chunk) for name in self.names)
        if self.choices and not self.is_binary:
            dimensions = zip(self.names, self.choices, strict=True)
            return tuple(f"{name}={choice}" for name, count in dimensions for choice in range(count))
        return self.names


def space_of(text: str) -> Any:
    """Return the space that a text such as `Discrete(4)` or `Box(-1, 1, (2,))` describes."""
    from gymnasium import spaces

    try:
        match = re.fullmatch(rf"\s*({'|'.join(SPACES)})\s*\((.+)\)\s*", text)
        assert match
        arguments = ast.literal_eval(f"[{match[2].replace('inf', '1e999')}]")
        if match[1] == "Box":
            arguments[:2] = [np.array(each, np.float32) if isinstance(each, list) else each for each in arguments[:2]]
        return getattr(spaces, match[1])(*arguments)
    except (AssertionError, SyntaxError, TypeError, ValueError):
        raise InputError(
            f"cannot read the action space {text}; write it like 'Discrete(4)', 'Box(-1, 1, (2,))', "
            "'MultiDiscrete([3, 2])' or 'MultiBinary(4)'"
        ) from None


def action_form(space: Any, stated_names: Sequence[str] = ()) -> ActionForm:
    """Return the form of a space. The stated names are taken unless a wrapper has changed their number."""
    from gymnasium import spaces

    def names(count: int, kind: str = "ACTION") -> tuple[str, ...]:
        stated = tuple(str(name).upper() for name in stated_names)
        return stated if len(set(stated)) == len(stated) == count else tuple(f"{kind}_{each}" for each in range(count))

    if isinstance(space, spaces.Discrete) and space.n > 1:
        return ActionForm(names=names(int(space.n)), first=int(space.start))
    if isinstance(space, spaces.MultiDiscrete) and space.nvec.min() > 1:
        return ActionForm(names=names(space.nvec.size), choices=tuple(space.nvec.ravel().tolist()))
    if isinstance(space, spaces.MultiBinary):
        count = int(np.prod(space.shape))
        return ActionForm(names=names(count, "BUTTON"), choices=(2,) * count, is_binary=True)
    if not isinstance(space, spaces.Box) or space.dtype.kind != "f":
        raise InputError(
            f"the actions are {one_line(ValueError(space))[:80]}, and we have only a Box of floats, a MultiBinary, and "
            "a Discrete or MultiDiscrete of two or more choices; wrap the environment so that it takes one of those"
        )
    low, high = (
        tuple(float(end) if np.isfinite(end) else None for end in ends.flat) for ends in (space.low, space.high)
    )
    return ActionForm(names=names(len(low)), shape=space.shape, low=low, high=high)
