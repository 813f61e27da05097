"""What an environment is. Nothing above this package needs to know more of one."""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import scipy

from atari_saliency.core.errors import InputError
from atari_saliency.core.seeds import derived_seed
from atari_saliency.core.settings import Settings
from atari_saliency.environments.edits import Counterfactual, EditedStacks, Move, Place
from atari_saliency.environments.entries import ObservationForm
from atari_saliency.environments.layout import Layout
from atari_saliency.environments.states import Inputs

Snapshot = dict[str, np.ndarray]
Masks = dict[str, np.ndarray]
Action = int | np.ndarray
"""A discrete action's number, or one number for each dimension of any other."""
Colour = int | tuple[int, ...] | tuple[float, ...]
ACTION_MASK = "<action mask>"
"""The name of the entry that has a 1 for each action which is allowed."""
NOISE_SEED = "<noise seed>"
"""The name of the entry from which a policy that draws noise gets it."""
UNREPEATABLE = (
    "this environment does not repeat itself by seed; draw its randomness from `self.np_random`. Until then explain, "
    "assess, play and watch work, but give other figures each time; rank, audit, setbacks and what-ifs do not"
)


@dataclass(frozen=True)
class SceneObject:
    """An object in an environment, by the places that say where it is. Each of its `copies` has its own places."""

    copies: tuple[tuple[Place, ...], ...]
    largest: float = 0.03
    """The share of a frame that moving it may change. More would mean that something else has happened."""
    has_position: bool = True
    """Its numbers are coordinates, which a small edit shifts."""

    @property
    def places(self) -> tuple[Place, ...]:
        """The places of all of its copies."""
        return tuple(place for copy in self.copies for place in copy)


@dataclass(frozen=True)
class Step:
    """What one action brought."""

    reward: float
    life_lost: bool
    over: bool


class Environment(ABC):
    """An environment plays one episode at a time."""

    seed: int
    steps: int
    lives: int
    life_lost: bool
    """Whether the last step cost a life."""
    restarted: bool = False
    """Whether the user's wrappers ended an episode in the last step, although play goes on. An agent then forgets."""
    last_action: Action
    """The one that the last step really played."""
    vectors: np.ndarray = np.zeros(0, np.float32)
    """The entries of the observation that have no maps, then the seed of any noise, and then any action mask."""
    frames: list[np.ndarray]
    """Oldest first, and one more than the agent sees, so that even a one-frame agent has a previous frame."""
    screen: np.ndarray
    """In colour, as a person would see the newest frame. It may be empty unless `keep_screen` was asked for."""
    moves: Mapping[Hashable, Move] = {}
    """Set them before a reset or a step, and ask for each one's `counterfactual` after it."""
    step_limit: int | None = None
    """The most steps that will be played. Set it before a reset, so that a recording can spread them out."""
    _edited: EditedStacks

    @abstractmethod
    def reset(self, seed: int) -> None:
        """Start the episode of this seed."""

    @abstractmethod
    def step(self, action: Action) -> Step:
        """Play one action."""

    @abstractmethod
    def snapshot(self) -> Snapshot:
        """Return all that `restore` needs to come back to this step."""

    @abstractmethod
    def restore(self, snapshot: Snapshot) -> None:
        """Come back to the step of a snapshot."""

    def editable(self) -> np.ndarray:
        """Return the numbers behind the image, by address. Most environments show none."""
        return np.zeros(0, np.uint8)

    def read(self, place: Place) -> np.ndarray:
        """Return the value at one place of an object."""
        return np.array(self.editable()[int(place)])

    def counterfactual(self, key: Hashable) -> Counterfactual:
        """Return the current observation under the moves that were asked for with this key."""
        return self._edited.counterfactual(key, self.frames[1:], self.vectors)

    def close(self) -> None:  # noqa: B027
        """Free whatever the environment holds."""
        pass

    @property
    def observation(self) -> np.ndarray:
        """The current stack of frames, (H, W, channels)."""
        return np.dstack(self.frames[1:])


class EnvironmentSpec(Settings):
    """An environment and the way in which an agent sees it, as plain data that an agent's folder can hold."""

    @property
    @abstractmethod
    def name(self) -> str:
        """The name by which results know the environment."""

    @property
    @abstractmethod
    def layout(self) -> Layout:
        """The size of an observation."""

    @property
    @abstractmethod
    def action_names(self) -> tuple[str, ...]:
        """The name of each of a policy's scores: an action, a continuous dimension, a button or a choice."""

    @abstractmethod
    def open(self, wait_frames: int = 0, keep_screen: bool = False) -> Environment:
        """Build an environment of this description."""

    @property
    def own_entries(self) -> list[str]:
        """The user's `module:function` entries that it runs."""
        return []

    @property
    def is_identified(self) -> bool:
        """Whether its fields say all that it does."""
        return not self.own_entries

    @property
    def console(self) -> "EnvironmentSpec | None":
        """The same game in our own emulator, with the same actions if it has them, or None outside Atari."""
        return None

    @property
    def action_bounds(self) -> np.ndarray | None:
        """The lowest and the highest continuous action, (2, dimensions). They may be infinite."""
        return None

    @property
    def action_spans(self) -> tuple[float, ...]:
        """How far each dimension of one step's continuous action reaches, if that is known apart from its bounds."""
        return ()

    @property
    def is_continuous(self) -> bool:
        """Whether an action is a vector of numbers."""
        return self.action_bounds is not None

    @property
    def action_dimensions(self) -> tuple[str, ...]:
        """The names of the dimensions of one step's action, unless that is a single discrete one."""
        return ()

    @property
    def action_choices(self) -> tuple[int, ...]:
        """The number of choices in each dimension of an action that has several discrete ones."""
        return ()

    @property
    def form(self) -> ObservationForm:
        """The entries of an observation, as the policy gets them."""
        return ObservationForm.of_layout(self.layout)

    @property
    def vector_lengths(self) -> dict[str, int]:
        """The observation's other entries by name, in the order in which they follow the hidden state in `memories`."""
        return {}

    @property
    def vector_length(self) -> int:
        """The length of all those entries together."""
        return sum(self.vector_lengths.values())

    @property
    def state_bytes(self) -> int:
        """The size of one observation with all of its entries."""
        return math.prod(self.layout.shape) * (4 if self.layout.holds_floats else 1) + 4 * self.vector_length

    def entries(self, inputs: Inputs) -> dict[str, np.ndarray]:
        """Return the entries of these observations by name. They are views, so writing to one changes the inputs."""
        entries = {self.form.name: inputs.observations}
        start = inputs.memories.shape[-1] - self.vector_length
        for name, length in self.vector_lengths.items():
            entries[name] = inputs.memories[..., start : start + length]
            start += length
        return entries

    def held(self, inputs: Inputs, entry: str) -> np.ndarray:
        """Return one entry of these observations in its own Layout, (N, H, W, channels)."""
        if entry == self.form.name:
            return inputs.observations
        return self.form.forms[entry].held(self.entries(inputs)[entry])

    @property
    def has_action_masks(self) -> bool:
        """If so, the last of an observation's vectors has a 1 for each action that is allowed."""
        return False

    def allowed(self, vectors: np.ndarray) -> np.ndarray:
        """Say for each action whether it may be played. The vectors may follow a hidden state, as in `memories`."""
        count = len(self.action_names)
        return vectors[..., -count:] > 0 if self.has_action_masks else np.ones((*vectors.shape[:-1], count), bool)

    def clipped(self, rewards: np.ndarray) -> np.ndarray:
        """Return rewards as they count in a comparison. Atari's count as +1 or -1, and all others as they are."""
        return np.sign(rewards) if self.console else rewards

    def random_actions(self, random: np.random.Generator, count: int) -> np.ndarray:
        """Draw so many actions of a random policy."""
        if self.action_choices:
            return random.integers(self.action_choices, size=(count, len(self.action_choices)))
        if (bounds := self.action_bounds) is None:
            return random.integers(len(self.action_names), size=count)
        # As Gymnasium samples them: evenly between two bounds, exponentially from one, and normally without any.
        shares = random.random((count, bounds.shape[1]))
        (low, high), (has_low, has_high) = np.nan_to_num(bounds, posinf=0, neginf=0), np.isfinite(bounds)
        beyond = -np.log1p(-shares)
        choices = [low + (high - low) * shares, low + beyond, high - beyond]
        drawn = np.select([has_low & has_high, has_low, has_high], choices, scipy.special.ndtri(shares.clip(1e-9)))
        return drawn.clip(*bounds).astype(np.float32)

    def action_of(self, given: str | Sequence[float]) -> Action:
        """Read an action from its name, or from numbers, which may be a text with commas.

        The numbers of one step stand for a chunk that repeats them.
        """
        if not (dimensions := self.action_dimensions):
            known = [name.upper() for name in self.action_names]
            if str(given).upper() not in known:
                raise InputError(f"{self.name} has no action {given}; use one of: {', '.join(self.action_names)}")
            return known.index(str(given).upper())
        highest = np.array(self.action_choices) - 1
        bounds = np.stack([0 * highest, highest]) if self.action_bounds is None else self.action_bounds
        try:
            action = np.array(given.split(",") if isinstance(given, str) else given, np.float32).ravel()
        except ValueError:
            action = np.zeros(0, np.float32)
        action = np.resize(action, bounds.shape[1]) if len(action) == len(dimensions) else action
        is_within = action.shape == bounds[0].shape and ((bounds[0] <= action) & (action <= bounds[1])).all()
        if not is_within or (self.action_choices and (action % 1).any()):
            ranges = [f"{name} from {low:g} to {high:g}" for name, low, high in zip(dimensions, *bounds, strict=False)]
            raise InputError(f"{self.name} has no action {given}; give a number for each of: {', '.join(ranges)}")
        return action.astype(int) if self.action_choices else action

    def action_text(self, action: Action) -> str:
        """Return an action as a person reads it. Of a chunk, that is its first step."""
        if not self.action_dimensions:
            return self.action_names[action]
        digits = 2 if self.is_continuous else 0
        dimensions = zip(self.action_dimensions, np.ravel(action), strict=False)
        return ", ".join(f"{name} {value:z.{digits}f}" for name, value in dimensions)

    @property
    def recorded_episodes(self) -> int:
        """How many episodes there are, if they are recordings. A simulator, which has any number, gives 0."""
        return 0

    @property
    def recorded_as(self) -> Literal["episodes", "segments"] | None:
        """What `recorded_episodes` counts, if there are recordings."""
        return None

    @property
    def has_recorded_actions(self) -> bool:
        """Whether there are recordings that say what was done in them."""
        return False

    @property
    def has_normaliser(self) -> bool:
        """Whether a wrapper's normalisation has become the agent's first step."""
        return False

    def refuse_recordings(self, needed_for: str) -> None:
        """Refuse work that needs the policy's actions to have effects."""
        if self.recorded_episodes:
            raise InputError(f"{needed_for} needs a simulator, and this agent has only recordings; give its `env`")

    def refuse_changed_files(self) -> None:
        """Refuse recordings that are no longer those which the agent was imported with."""

    def other_seeds(self, purpose: str, count: int) -> list[int]:
        """Return the seeds of episodes that give fills and donors. Tests count their own seeds up from a small one."""
        return [derived_seed(0, purpose, index) for index in range(count)]

    def steps_for(self, step_limit: int, states: int) -> int:
        """Return the step limit for an episode of which only so many states are wanted."""
        return step_limit

    def place_of(self, seed: int, step: int, step_limit: int) -> tuple[int, int]:
        """Return the episode and the step by which a user finds a state again."""
        return seed, step

    @property
    def repeats_itself(self) -> bool:
        """Whether the same seed and actions give the same episode."""
        return True

    @property
    def restores_by_replay(self) -> bool:
        """Whether going back to a snapshot costs as much as playing up to it."""
        return False

    def refuse_unrepeatable(self, needed_for: str) -> None:
        """Refuse work that plays an episode more than once, if the environment does not repeat itself."""
        if not self.repeats_itself:
            raise InputError(f"{needed_for} plays an episode more than once, but {UNREPEATABLE}")

    def images_and_vectors(self, states: Any) -> tuple[Any, np.ndarray | None]:
        """Convert states from the environment's own form. Those in ours pass as they are."""
        return states, None

    @property
    def things(self) -> Mapping[str, SceneObject]:
        """Those that we know."""
        return {}

    @property
    def why_nothing_moves(self) -> str:
        """Why no object can be drawn elsewhere in this environment, or nothing if one can."""
        return ""

    def refuse_unknown_places(self, places: Sequence[Place]) -> None:
        """Refuse places at which this environment has nothing to move."""
        raise InputError("nothing can be moved in this environment; leave `things` out")

    def seen_lines(self, screen_height: int) -> tuple[int, int] | None:
        """Return the screen's first line in the agent's frame and the first one below it, or None if unknown."""
        return None

    def object_masks(self, screens: np.ndarray, editables: np.ndarray) -> Masks:
        """Return a mask of each known kind of object in the agent's frame, over the steps of one observation."""
        return {}
