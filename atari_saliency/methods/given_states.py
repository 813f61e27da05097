"""Turn the states that a user gives, with whatever they know of each, into a Batch."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.spec import AgentSpec
from atari_saliency.core.errors import InputError, one_line
from atari_saliency.core.files import DAMAGED_ARCHIVE, refuse_oversized
from atari_saliency.environments.layout import Layout
from atari_saliency.environments.states import Batch, Inputs
from atari_saliency.methods.interface import Method

MOST_STATES = 200_000
PIECE = 256
STATE_KEYS = ("states", "observations")
ENTRY = "observations/"
"""In an .npz file, it stands before the key of each entry of a dict observation."""
DEFAULT_SEED = 0


def read_states(path: Path) -> tuple[Any, dict[str, np.ndarray]]:
    """Read the states in an .npy or .npz file, and any `memories`, `previous` frames and `played` actions in it."""
    refuse_oversized(path)
    try:
        # Mapping the file makes a header that promises more than is there fail at once.
        stored = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(stored, np.ndarray):
            return stored, {}
        with stored:
            names = stored.files if len(stored.files) == 1 else [key for key in STATE_KEYS if key in stored]
            further = {key: stored[key] for key in ("memories", "previous", "played") if key in stored}
            entries = {key.removeprefix(ENTRY): stored[key] for key in stored.files if key.startswith(ENTRY)}
            if entries:
                return entries, further
            if len(names) != 1:
                raise InputError(f"{path} holds the arrays {stored.files}; name the one to explain `states`")
            return stored[names[0]], further
    except InputError:
        raise
    except MemoryError:
        raise InputError(
            f"{path} does not fit in memory; split it, or save it as .npy, which is read in pieces"
        ) from None
    except DAMAGED_ARCHIVE as error:
        reason = one_line(error).partition(". ")[0]
        raise InputError(f"{path} is cut or no plain NumPy file ({reason}); save it again with numpy.save") from None


def as_states(states: Any, layout: Layout) -> np.ndarray:
    """Return a user's array as observations in this layout, or say why it is none."""
    arranged = _frames_last(np.asarray(states), layout.shape)
    if not 0 < len(arranged) <= MOST_STATES:
        raise InputError(f"there are {len(arranged):,} states; give between 1 and {MOST_STATES:,} at a time")
    if not layout.holds_floats:
        return _grey_levels(arranged)
    if not np.isfinite(arranged).all():
        raise InputError("the states contain NaN or infinite values; remove those states")
    return np.array(arranged, np.float32)


def _frames_last(states: np.ndarray, shape: tuple[int, int, int]) -> np.ndarray:
    height, width, stack = shape
    if stack == 1 and states.ndim in (2, 3) and states.shape[-2:] == (height, width):
        states = states[..., None]
    many = states[None] if states.ndim == 3 else states
    last, first = many.shape[1:] == shape, many.shape[1:] == (stack, height, width)
    if last and first and height > 1:
        raise InputError(f"in shape {states.shape} the frames could be first or last; use a stack unlike the size")
    if not (last or first):
        raise InputError(
            f"the states have shape {states.shape}, but the agent takes (N, {height}, {width}, {stack}) "
            f"or (N, {stack}, {height}, {width}); preprocess them as the agent does"
        )
    return many if last else np.moveaxis(many, 1, -1)


def _grey_levels(states: np.ndarray) -> np.ndarray:
    if states.dtype == np.uint8:
        return np.ascontiguousarray(states)
    if states.dtype.kind not in "iuf":
        raise InputError(f"the states are of type {states.dtype}; save them as uint8 grey levels")
    low, high = float(states.min()), float(states.max())
    if not np.isfinite([low, high]).all():
        raise InputError("the states contain NaN or infinite values; remove those states")
    if low < 0 or high > 255.001:
        raise InputError(f"the states run from {low:g} to {high:g}; give grey levels from 0 to 255, or 0 to 1")
    # Piece by piece, since a temporary copy of all the states as floats may not fit in memory.
    pieces = [slice(start, start + PIECE) for start in range(0, len(states), PIECE)]
    scale = 1
    if states.dtype.kind == "f" and high > 0:
        whole = all(np.array_equal(states[piece], np.rint(states[piece])) for piece in pieces)
        if (high == 1 and whole) or (1.001 < high < 8 and not whole):
            raise InputError(f"the states' floats, up to {high:g}, could mean 0 to 1 or 0 to 255; save them as uint8")
        scale = 255 if high <= 1.001 else 1
    levels = np.empty(states.shape, np.uint8)
    for piece in pieces:
        levels[piece] = np.rint(states[piece].astype(np.float32) * scale)
    return levels


def _memories(agent: Agent, count: int, memories: Any, vectors: np.ndarray | None) -> np.ndarray:
    spec = agent.spec
    if memories is None:
        if vectors is None and spec.game.vector_length:
            raise InputError("this agent reads several entries; give whole observations of its environment, as dicts")
        if spec.memory:
            print("no `memories` were given, so each state is explained as the first of an episode", file=sys.stderr)
        memories = agent.blank_memories(count, 0 if vectors is None else vectors)
    if np.shape(memories) != (count, spec.memories_length) or not np.isfinite(memories).all():
        raise InputError(
            f"`memories` must be finite and of shape {(count, spec.memories_length)}; record them with this agent"
        )
    return np.array(memories, np.float32)


def previous_frames(layout: Layout, method: Method, observations: np.ndarray, previous: Any) -> np.ndarray:
    """Return the frame before each observation's newest: the given one, or else the one in its own stack."""
    if previous is None:
        if layout.frames == 1 and "motion" in (part.name for part in method.with_parts):
            raise InputError("motion needs the frame before each state; add it to an .npz file as `previous`")
        return layout.frame(observations, max(0, layout.frames - 2))
    frames = layout.frame(as_states(previous, replace(layout, frames=1)))
    if len(frames) != len(observations):
        raise InputError(f"there are {len(frames)} previous frames for {len(observations)} states; give one for each")
    return frames


def _played(spec: AgentSpec, count: int, played: Any) -> np.ndarray:
    if choices := spec.game.action_choices:
        if np.shape(played) != (count, len(choices)) or np.any(np.floor(played) % choices != played):
            raise InputError(f"`played` must hold for each state one choice in each of {len(choices)} dimensions")
        return np.asarray(played, int)
    if spec.game.is_continuous:
        if np.size(played) != count * spec.actions or len(played) != count:
            raise InputError(f"`played` must hold one action of {spec.actions} numbers for each state")
        return np.reshape(played, (count, -1)).astype(np.float32)
    if np.shape(played) != (count,) or not np.isin(played, range(spec.actions)).all():
        raise InputError(f"`played` must hold one action for each state, from 0 to {spec.actions - 1}")
    return np.asarray(played, int)


def as_inputs_of(agent: Agent, states: Any) -> Inputs:
    """Return a user's states for drawing, which needs no hidden state, and no entry that was left out."""
    if isinstance(states, Batch):
        return Inputs(states.observations, states.memories)
    pictures, vectors = agent.spec.game.images_and_vectors(states)
    observations = as_states(pictures, agent.spec.game.layout)
    return Inputs(observations, agent.blank_memories(len(observations), 0 if vectors is None else vectors))


def as_batch(
    agent: Agent, method: Method, states: Any, memories: Any = None, previous: Any = None, played: Any = None
) -> Batch:
    """Check what a user has given, and return it as the Batch that the method explains."""
    layout = agent.spec.game.layout
    pictures, vectors = agent.spec.game.images_and_vectors(states)
    observations = as_states(pictures, layout)
    count = len(observations)
    memories = _memories(agent, count, memories, vectors)
    return Batch(
        observations=observations,
        previous=previous_frames(layout, method, observations, previous),
        memories=memories,
        actions=agent.best_actions(observations, memories),
        seeds=np.full(count, DEFAULT_SEED),
        played=None if played is None else _played(agent.spec, count, played),
    )
