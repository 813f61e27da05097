"""The parts of what an agent gets, and how each is changed."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, product
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.auditing.plan import AuditPlan, Box
from atari_saliency.core.errors import InputError
from atari_saliency.environments.gym.spec import GymSpec
from atari_saliency.environments.interface import EnvironmentSpec, Thing

Kind = Literal["thing", "region", "frame", "memory", "input"]
MEMORY_LENGTHS = (0, 1, 2, 4, 8, 16)
OWN_THING = 0.25
"""The share of a frame that a user's thing may change."""
THIRDS = (("top", "middle", "bottom"), ("left", "centre", "right"))


class Given(NamedTuple):
    """What the agent gets in some states."""

    observations: np.ndarray
    memories: np.ndarray


class Situation(NamedTuple):
    """Some states, and all that a part may put in their place."""

    true: Given
    donors: Given
    moved: np.ndarray
    """The observations with the part's thing elsewhere."""
    earlier: Sequence[Sequence[Given]]
    """For each state, what the agent got at the steps before it, oldest first, since it last forgot."""


@dataclass(frozen=True)
class Part(ABC):
    name: str
    kind: ClassVar[Kind]

    @property
    @abstractmethod
    def change(self) -> str:
        """In words."""

    @abstractmethod
    def changed(self, agent: Agent, situation: Situation) -> Given: ...


@dataclass(frozen=True)
class ThingPart(Part):
    thing: Thing
    kind = "thing"

    @property
    def change(self) -> str:
        return "drawn as at another moment"

    def changed(self, agent: Agent, situation: Situation) -> Given:
        return situation.true._replace(observations=situation.moved)


@dataclass(frozen=True)
class RegionPart(Part):
    box: Box
    kind = "region"

    @property
    def change(self) -> str:
        return "swapped with that of another game"

    def changed(self, agent: Agent, situation: Situation) -> Given:
        top, left, bottom, right = self.box
        observations = situation.true.observations.copy()
        observations[:, top:bottom, left:right] = situation.donors.observations[:, top:bottom, left:right]
        return situation.true._replace(observations=observations)


@dataclass(frozen=True)
class FramePart(Part):
    age: int
    """0 for the newest."""
    kind = "frame"

    @property
    def change(self) -> str:
        return f"replaced by the frame {'after' if self.age else 'before'} it"

    def changed(self, agent: Agent, situation: Situation) -> Given:
        layout = agent.spec.game.layout
        order = np.arange(layout.shape[2]).reshape(layout.frames, -1)[::-1]
        order[self.age] = order[self.age - 1 if self.age else 1]
        return situation.true._replace(observations=situation.true.observations[..., order[::-1].ravel()])


@dataclass(frozen=True)
class MemoryPart(Part):
    length: int
    kind = "memory"

    @classmethod
    def of(cls, length: int) -> "MemoryPart":
        return cls(f"memory beyond {length}", length)

    @property
    def change(self) -> str:
        return f"rebuilt from the last {self.length} step{'s' * (self.length != 1)}" if self.length else "kept blank"

    def changed(self, agent: Agent, situation: Situation) -> Given:
        own = slice(agent.spec.memory)
        memories = situation.true.memories.copy()
        memories[:, own] = 0
        for age in range(self.length, 0, -1):
            if rows := [row for row, steps in enumerate(situation.earlier) if len(steps) >= age]:
                observations, carried = map(np.stack, zip(*(situation.earlier[row][-age] for row in rows), strict=True))
                carried[:, own] = memories[rows, own]
                memories[rows, own] = agent.outputs(observations, carried).memories[:, own]
        return situation.true._replace(memories=memories)


@dataclass(frozen=True)
class InputPart(Part):
    start: int
    end: int
    """Its place among the vectors. Both are 0 for the picture."""
    kind = "input"

    @property
    def change(self) -> str:
        return "swapped with that of another game"

    def changed(self, agent: Agent, situation: Situation) -> Given:
        true, donors = situation.true, situation.donors
        if not self.end:
            return true._replace(observations=donors.observations)
        memories = true.memories.copy()
        memories[:, agent.spec.memory :][:, self.start : self.end] = donors.memories[:, self.start : self.end]
        return true._replace(memories=memories)


def _grid(shape: tuple[int, int], cells: int) -> dict[str, Box]:
    lines, columns = (np.linspace(0, side, cells + 1).round().astype(int).tolist() for side in shape)
    boxes = {}
    for down, across in product(range(cells), repeat=2):
        name = f"{THIRDS[0][down]} {THIRDS[1][across]}" if cells == 3 else f"line {down + 1}, column {across + 1}"
        boxes[name] = lines[down], columns[across], lines[down + 1], columns[across + 1]
    return boxes


def _regions(shape: tuple[int, int], plan: AuditPlan) -> list[Part]:
    for name, (top, left, bottom, right) in plan.regions.items():
        if not (top < bottom <= shape[0] and left < right <= shape[1]):
            raise InputError(
                f"the region {name} is {top},{left},{bottom},{right}; give its top, left, bottom and right within the "
                f"agent's own frame, which has {shape[0]} lines of {shape[1]} pixels"
            )
    return [RegionPart(name, box) for name, box in (plan.regions or _grid(shape, plan.grid)).items()]


def _inputs(game: EnvironmentSpec) -> list[Part]:
    if not isinstance(game, GymSpec) or not (vectors := game.observation.vectors):
        return []
    ends = accumulate(vector.length for vector in vectors)
    own = [InputPart(vector.key, end - vector.length, end) for vector, end in zip(vectors, ends, strict=True)]
    return [InputPart(str(game.observation.key), 0, 0), *own]


def parts_of(game: EnvironmentSpec, has_memory: bool, plan: AuditPlan) -> list[Part]:
    """It refuses what does not fit the agent."""
    game.refuse_unrepeatable("an audit")
    if plan.things:
        game.refuse_unknown_places([place for places in plan.things.values() for place in places])
    things = {**game.things, **{name: Thing((places,), OWN_THING) for name, places in plan.things.items()}}
    ages = range(game.layout.frames)[::-1] if game.layout.frames > 1 else ()
    parts = [
        *(ThingPart(name, thing) for name, thing in things.items()),
        *_regions(game.layout.frame_shape, plan),
        *(FramePart(f"frame t-{age}" if age else "frame t", age) for age in ages),
        *(map(MemoryPart.of, MEMORY_LENGTHS) if has_memory else ()),
        *_inputs(game),
    ]
    names = [part.name for part in parts]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"two parts would be called {twice[0]}; give your region or thing another name")
    if not parts:
        raise InputError("this leaves nothing to audit; set `grid`, or name some `regions`")
    return parts
