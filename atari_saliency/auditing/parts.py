"""The settings of an audit, the parts of what an agent gets, and how each part is changed."""

import math
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, product
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field

from atari_saliency.agents.agent import Agent
from atari_saliency.core.errors import InputError, unknown
from atari_saliency.core.settings import Seed, Settings, Whole
from atari_saliency.core.statistics import FEWEST_EPISODES_FOR_INTERVAL
from atari_saliency.environments.edits import Place
from atari_saliency.environments.entries import EntryForm
from atari_saliency.environments.interface import EnvironmentSpec, SceneObject
from atari_saliency.environments.states import Inputs

MOST_EPISODES = 32
FEWEST_EPISODES = 12
LONG_EPISODE = 1_000
"""Where episodes last more steps than this on average, an audit plays fewer of them by default."""
STEP_LIMIT = 10_000
STEPS_AN_EPISODE = 500
Box = tuple[Whole, Whole, Whole, Whole]
"""Top, left, bottom and right, in pixels of the agent's own frame. The last two lie just outside it."""
Kind = Literal["input", "thing", "region", "feature", "frame", "memory"]
MOST_FEATURES = 400
"""The features of a longer vector are parts only where `only` names them."""
MEMORY_LENGTHS = (0, 1, 2, 4, 8, 16)
USERS_OBJECT = 0.25
"""The share of an Atari frame that a user's object may change. Elsewhere its side effects can be seen directly."""
SWAPPED = "swapped with that of another episode"
THIRDS = (("top", "middle", "bottom"), ("left", "centre", "right"))


def _as_tuples(values: Any) -> Any:
    """One address or attribute may stand alone."""
    if not isinstance(values, dict):
        return values
    return {
        name: tuple(np.asarray(numbers, object).tolist())
        if hasattr(numbers, "__iter__") and not isinstance(numbers, str)
        else (numbers,)
        for name, numbers in values.items()
    }


def _printable(name: str) -> str:
    if not name.isprintable():
        raise ValueError(f"the name {name!r} holds a line break or a control character; remove it")
    return name


Name = Annotated[str, Field(min_length=1, max_length=64), AfterValidator(_printable)]


def _as_names(names: Any) -> Any:
    return (names,) if isinstance(names, str) else names


class AuditPlan(Settings):
    """The settings of an audit."""

    games: Annotated[int, Field(ge=FEWEST_EPISODES_FOR_INTERVAL, le=1_000)] | None = None
    """The number of episodes. By default it depends on their length."""
    seed: Seed = 0
    steps: Annotated[int, Field(ge=1, le=1_000_000)] = STEP_LIMIT
    """An episode that has not ended after so many steps is cut."""
    states: Annotated[int, Field(ge=1, le=200)] = 16
    """From each episode, for `changes`."""
    grid: Annotated[int, Field(ge=0, le=8)] = 3
    """Regions along each side, unless `regions` names some."""
    regions: Annotated[dict[Name, Box], BeforeValidator(_as_tuples), Field(max_length=64)] = {}
    things: Annotated[
        dict[Name, Annotated[tuple[int | str, ...], Field(min_length=1)]], BeforeValidator(_as_tuples)
    ] = {}
    """The user's own, each with its addresses or attributes."""
    only: Annotated[tuple[Name, ...], BeforeValidator(_as_names)] = ()
    """The parts to audit. By default, all."""

    def seeds(self, mean_length: float, recorded_episodes: int = 0) -> list[int]:
        """Return the episodes' seeds. Unless `games` is set, there are fewer where episodes are long to play."""
        if recorded_episodes:
            count = min(self.games or MOST_EPISODES, recorded_episodes)
            return [seed % recorded_episodes for seed in range(self.seed, self.seed + count)]
        fitting = 4 * round(MOST_EPISODES * LONG_EPISODE / mean_length / 4)
        episodes = self.games or min(max(fitting, FEWEST_EPISODES), MOST_EPISODES)
        return list(range(self.seed, self.seed + episodes))


def episodes_at_first(episodes: int, mean_length: float) -> int:
    """How many of an audit's episodes every part is played in: all of them, unless they are long."""
    return min(episodes, max(FEWEST_EPISODES_FOR_INTERVAL, round(episodes * STEPS_AN_EPISODE / mean_length)))


class Situation(NamedTuple):
    """Some states, and all that a part may put in their place."""

    given: Inputs
    """The inputs, with the changes to other parts that have been made so far."""
    pool: Inputs
    """States of other episodes. Their `memories` hold only the observations' vectors."""
    earlier: Sequence[Sequence[Inputs]]
    """For each state, what the agent got at the steps before it, oldest first, since its hidden state was cleared."""
    parts: Sequence["Part"]
    """All that are changed together."""


@dataclass(frozen=True)
class Part(ABC):
    """A part of what an agent gets, and the way in which an audit changes it."""

    name: str
    kind: ClassVar[Kind]

    @property
    @abstractmethod
    def change(self) -> str:
        """What is done to the part, in words."""

    @abstractmethod
    def changed(self, agent: Agent, situation: Situation) -> Inputs:
        """Return the inputs with this part changed."""


@dataclass(frozen=True)
class ObjectPart(Part):
    """An object, which the environment draws elsewhere."""

    thing: SceneObject
    others: tuple[Place, ...]
    """The places of all other objects."""
    kind = "thing"

    @property
    def change(self) -> str:
        return "moving as in another episode"

    def changed(self, agent: Agent, situation: Situation) -> Inputs:
        """The environment has drawn it elsewhere already."""
        return situation.given


@lru_cache(maxsize=8)
def _places(form: EntryForm) -> np.ndarray:
    """Return where each value of an entry lies among its flat ones, (H, W, channels)."""
    return form.in_our_order(np.arange(math.prod(form.shape)))[0]


@dataclass(frozen=True)
class SwappedPart(Part):
    """Some of one entry of the observation, which is taken from another state."""

    entry: str

    @property
    def change(self) -> str:
        return SWAPPED

    @property
    def pixels(self) -> tuple[slice, slice] | None:
        """Its lines and columns in the entry's own Layout, or None for all of the entry."""
        return None

    def changed(self, agent: Agent, situation: Situation) -> Inputs:
        environment = agent.spec.game
        given = situation.given
        where: Any = self.pixels or (...,)
        if self.entry == environment.form.name:
            changed = given._replace(observations=given.observations.copy())
        else:
            changed = given._replace(memories=given.memories.copy())
            where = (_places(environment.form.forms[self.entry])[where],) if self.pixels else where
        environment.entries(changed)[self.entry][:, *where] = environment.entries(situation.pool)[self.entry][:, *where]
        return changed


@dataclass(frozen=True)
class InputPart(SwappedPart):
    """A whole entry of a dict observation: an image, a vector or a text."""

    kind = "input"


@dataclass(frozen=True)
class RegionPart(SwappedPart):
    """A rectangle of an image."""

    box: Box
    kind = "region"

    @property
    def pixels(self) -> tuple[slice, slice]:
        top, left, bottom, right = self.box
        return slice(top, bottom), slice(left, right)


@dataclass(frozen=True)
class FeaturePart(SwappedPart):
    """One feature of a vector."""

    index: int
    kind = "feature"

    @property
    def pixels(self) -> tuple[slice, slice]:
        return slice(None), slice(self.index, self.index + 1)


@dataclass(frozen=True)
class FramePart(Part):
    """One frame of the stack."""

    age: int
    """0 for the newest."""
    kind = "frame"

    @property
    def change(self) -> str:
        return f"replaced by the frame {'after' if self.age else 'before'} it"

    def changed(self, agent: Agent, situation: Situation) -> Inputs:
        """Replace it by the nearest frame that is not changed too, or by another state's if there is none."""
        layout = agent.spec.game.layout
        channels = [slice(end - layout.colours, end) for end in range(layout.shape[2], 0, -layout.colours)]
        changed_ages = {part.age for part in situation.parts if isinstance(part, FramePart)}
        kept_ages = [age for age in range(layout.frames) if age not in changed_ages]
        source = situation.given if kept_ages else situation.pool
        nearest = min(kept_ages, key=lambda age: abs(age - self.age), default=self.age)
        observations = situation.given.observations.copy()
        observations[..., channels[self.age]] = source.observations[..., channels[nearest]]
        return situation.given._replace(observations=observations)


@dataclass(frozen=True)
class MemoryPart(Part):
    """The hidden state, which is cut to what the last few steps would have left."""

    length: int
    kind = "memory"

    @classmethod
    def of(cls, length: int) -> "MemoryPart":
        return cls(f"memory beyond {length}", length)

    @property
    def change(self) -> str:
        if not self.length:
            return "kept blank"
        return f"rebuilt from the last {self.length} {'step' if self.length == 1 else 'steps'}"

    def changed(self, agent: Agent, situation: Situation) -> Inputs:
        if any(isinstance(part, MemoryPart) and part.length < self.length for part in situation.parts):
            return situation.given
        hidden = slice(agent.spec.memory)
        memories = situation.given.memories.copy()
        memories[:, hidden] = 0
        for age in range(self.length, 0, -1):
            if rows := [row for row, steps in enumerate(situation.earlier) if len(steps) >= age]:
                observations, carried = map(np.stack, zip(*(situation.earlier[row][-age] for row in rows), strict=True))
                carried[:, hidden] = memories[rows, hidden]
                memories[rows, hidden] = agent.outputs(observations, carried).memories[:, hidden]
        return situation.given._replace(memories=memories)


def _grid(shape: tuple[int, int], cells: int) -> dict[str, Box]:
    lines, columns = (np.linspace(0, side, cells + 1).round().astype(int).tolist() for side in shape)
    boxes = {}
    for down, across in product(range(cells), repeat=2):
        name = f"{THIRDS[0][down]} {THIRDS[1][across]}" if cells == 3 else f"line {down + 1}, column {across + 1}"
        boxes[name] = lines[down], columns[across], lines[down + 1], columns[across + 1]
    return boxes


def _regions(environment: EnvironmentSpec, plan: AuditPlan) -> list[Part]:
    """Among several images, a region's name begins with its own. The user's lie in the first unless they say so."""
    images = {name: form.layout.frame_shape for name, form in environment.form.images.items()}
    if plan.regions and not images:
        raise InputError("`regions` need an image, and this agent's observation has none; leave them out")
    parts: list[Part] = []
    for name, (top, left, bottom, right) in plan.regions.items():
        entry = next((entry for entry in images if name.startswith(f"{entry}:")), next(iter(images)))
        height, width = images[entry]
        if not (top < bottom <= height and left < right <= width):
            raise InputError(
                f"the region {name} is {top},{left},{bottom},{right}; give its top, left, bottom and right within the "
                f"agent's own frame, which has {height} lines of {width} pixels"
            )
        parts.append(RegionPart(name, entry, plan.regions[name]))
    for entry, shape in () if plan.regions else images.items():
        prefix = f"{entry}: " if len(images) > 1 else ""
        parts += [RegionPart(prefix + name, entry, box) for name, box in _grid(shape, plan.grid).items()]
    return parts


def _inputs(environment: EnvironmentSpec) -> list[Part]:
    form = environment.form
    return [InputPart(name, name) for name in (form.name, *(each.key for each in form.vectors))] if form.vectors else []


def _features(environment: EnvironmentSpec, plan: AuditPlan) -> list[Part]:
    """A name that stands twice gets its entry's before it. An entry of one feature is a part already."""
    form = environment.form
    vectors = {entry: each.features for entry, each in form.forms.items() if len(each.features) > bool(form.vectors)}
    uses = Counter([*form.forms, *chain(*vectors.values())])
    return [
        FeaturePart(f"{entry}[{name}]" if uses[name] > 1 else name, entry, index)
        for entry, names in vectors.items()
        for index, name in enumerate(names)
        if len(names) <= MOST_FEATURES or plan.only
    ]


def _things(environment: EnvironmentSpec, plan: AuditPlan) -> list[Part]:
    if plan.things:
        environment.refuse_recordings("moving an object")
        environment.refuse_unknown_places([place for places in plan.things.values() for place in places])
    largest = USERS_OBJECT if environment.console else 1.0
    things = {**environment.things, **{name: SceneObject((places,), largest) for name, places in plan.things.items()}}
    places = dict.fromkeys(place for thing in things.values() for place in thing.places)
    return [
        ObjectPart(name, thing, tuple(place for place in places if place not in thing.places))
        for name, thing in things.items()
    ]


def _chosen(parts: list[Part], only: Sequence[str], has_memory: bool) -> list[Part]:
    """A hidden state may be cut to any length, and not only to those that are tried by default."""
    by_name = {part.name: part for part in parts}
    for name in only:
        if has_memory and (length := re.fullmatch(r"memory beyond (0|[1-9]\d{0,2})", name)):
            by_name[name] = MemoryPart.of(int(length[1]))
        elif name not in by_name:
            raise unknown("part", name, by_name)
    return [part for name, part in by_name.items() if name in only]


def parts_of(environment: EnvironmentSpec, has_memory: bool, plan: AuditPlan) -> list[Part]:
    """Return the parts to audit, and refuse settings that do not fit the agent."""
    environment.refuse_unrepeatable("an audit")
    ages = range(environment.layout.frames)[::-1] if environment.layout.frames > 1 else ()
    prefix = f"{environment.form.name}: " if len(environment.form.images) > 1 else ""
    parts = [
        *_inputs(environment),
        *_things(environment, plan),
        *_regions(environment, plan),
        *_features(environment, plan),
        *(FramePart(f"{prefix}frame t-{age}" if age else f"{prefix}frame t", age) for age in ages),
        *(map(MemoryPart.of, MEMORY_LENGTHS) if has_memory else ()),
    ]
    if twice := [name for name, uses in Counter(part.name for part in parts).items() if uses > 1]:
        raise InputError(f"two parts would be called {twice[0]}; give your region, object or feature another name")
    if not parts:
        raise InputError("this leaves nothing to audit; set `grid`, or name some `regions`, or some features in `only`")
    return _chosen(parts, plan.only, has_memory) if plan.only else parts
