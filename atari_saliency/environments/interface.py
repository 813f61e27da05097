"""What an environment is. Nothing above this package needs to know more of one."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from atari_saliency.core.errors import InputError
from atari_saliency.core.settings import Settings
from atari_saliency.environments.edits import Counterfactual, EditedStacks, Move, Place
from atari_saliency.environments.states import Inputs

Snapshot = dict[str, np.ndarray]
FrameShape = tuple[int, int]
Masks = dict[str, np.ndarray]
Action = int | np.ndarray
"""A discrete action's number, or one float for each dimension of a continuous one."""
Colour = int | tuple[int, ...]
ACTION_MASK = "<action mask>"
"""The name of the entry that has a 1 for each action which is allowed."""
LARGE_OBSERVATION = 1 << 18
UNREPEATABLE = (
    "this environment does not repeat itself by seed; draw its randomness from `self.np_random`. Until then explain, "
    "assess, play and watch work, but give other figures each time; rank, audit, setbacks and what-ifs do not"
)


@dataclass(frozen=True)
class Layout:
    """An observation is uint8 (height, width, channels). Its channels hold each frame's colours, oldest frame first."""

    height: int
    width: int
    frames: int
    colours: int = 1

    @property
    def frame_shape(self) -> FrameShape:
        """A frame's height and width."""
        return self.height, self.width

    @property
    def shape(self) -> tuple[int, int, int]:
        """The shape of one observation, (H, W, channels)."""
        return self.height, self.width, self.frames * self.colours

    @property
    def pixels(self) -> int:
        """The number of pixels in a frame."""
        return self.height * self.width

    @property
    def is_large(self) -> bool:
        """So large that fewer observations are kept, and shown."""
        return self.pixels * self.frames * self.colours > LARGE_OBSERVATION

    def frame(self, observations: np.ndarray, index: int = -1) -> np.ndarray:
        """Return one frame of an observation, or of each of many. A grey frame has no axis for its colours."""
        by_frame = observations.reshape(*observations.shape[:-1], -1, self.colours)[..., index, :]
        return by_frame[..., 0] if self.colours == 1 else by_frame

    def in_colour(self, frame: np.ndarray) -> np.ndarray:
        """Return a frame as RGB, for a person. Channels that are no three colours show as the brightest of them."""
        if self.colours == 3:
            return frame
        return np.stack([frame if self.colours == 1 else frame.max(-1)] * 3, -1)

    def shown(self, observations: np.ndarray) -> np.ndarray:
        """Return observations for drawing. Colour gets an axis of its own, as (H, W, 1, 3) for the newest frame."""
        return observations if self.colours == 1 else self.in_colour(self.frame(observations))[..., None, :]

    def split(self, observations: np.ndarray) -> list[np.ndarray]:
        """Return all frames of the observations, the oldest first."""
        return [self.frame(observations, index) for index in range(self.frames)]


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
    """All that the observation holds beside its image, and then any action mask."""
    frames: list[np.ndarray]
    """Oldest first, and one more than the agent sees, so that even a one-frame agent has a previous frame."""
    screen: np.ndarray
    """In colour, as a person would see the newest frame. It may be empty unless `keep_screen` was asked for."""
    moves: Mapping[Hashable, Move] = {}
    """Set them before a reset or a step, and ask for each one's `counterfactual` after it."""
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
        """The name of each action, or of each dimension of a continuous one."""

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
    def is_continuous(self) -> bool:
        """Whether an action is a vector of numbers."""
        return self.action_bounds is not None

    @property
    def image_name(self) -> str:
        """The name of the observation's image."""
        return "image"

    @property
    def vector_lengths(self) -> dict[str, int]:
        """The observation's other entries by name, in the order in which they follow the hidden state in `memories`."""
        return {}

    @property
    def vector_length(self) -> int:
        """The length of all those entries together."""
        return sum(self.vector_lengths.values())

    def entries(self, inputs: Inputs) -> dict[str, np.ndarray]:
        """Return the entries of these observations by name. They are views, so writing to one changes the inputs."""
        entries = {self.image_name: inputs.observations}
        start = inputs.memories.shape[-1] - self.vector_length
        for name, length in self.vector_lengths.items():
            entries[name] = inputs.memories[..., start : start + length]
            start += length
        return entries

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
        """Read an action from its name, or a continuous one from numbers, which may be a text with commas."""
        names = self.action_names
        if (bounds := self.action_bounds) is None:
            known = [name.upper() for name in names]
            if str(given).upper() not in known:
                raise InputError(f"{self.name} has no action {given}; use one of: {', '.join(names)}")
            return known.index(str(given).upper())
        try:
            action = np.array(given.split(",") if isinstance(given, str) else given, np.float32)
        except ValueError:
            action = np.zeros(0, np.float32)
        if action.shape != (len(names),) or not ((bounds[0] <= action) & (action <= bounds[1])).all():
            ranges = [f"{name} from {low:g} to {high:g}" for name, low, high in zip(names, *bounds, strict=True)]
            raise InputError(f"{self.name} has no action {given}; give a number for each of: {', '.join(ranges)}")
        return action

    def action_text(self, action: Action) -> str:
        """Return an action as a person reads it."""
        if not self.is_continuous:
            return self.action_names[action]
        dimensions = zip(self.action_names, np.ravel(action), strict=True)
        return ", ".join(f"{name} {value:z.2f}" for name, value in dimensions)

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
