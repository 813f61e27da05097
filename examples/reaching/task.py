"""A hand on a table must reach the block that an instruction names. It has two cameras, and knows its own joints."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

COLOURS = {"red": (230, 50, 50), "blue": (60, 110, 240)}
HAND = (255, 255, 255)
TABLE = (40, 40, 40)
STEPS = 24
SPEED = 0.06
"""How far the hand moves in one step at full speed. The table's side is 1."""
NEAR = 0.05
BLOCK = 0.06
WRIST_REACH = 0.2
"""The wrist camera sees so far to each side of the hand."""

Observation = dict[str, Any]


def _camera(centre: np.ndarray, reach: float, side: int, things: list[tuple[np.ndarray, Any]]) -> np.ndarray:
    """Draw the square around `centre` from above, with each thing as a block of its colour."""
    offsets = np.linspace(-reach, reach, side)
    x, y = np.meshgrid(centre[0] + offsets, centre[1] + offsets)
    image = np.full((side, side, 3), TABLE, np.uint8)
    for place, colour in things:
        image[(abs(x - place[0]) < BLOCK) & (abs(y - place[1]) < BLOCK)] = colour
    return image


class Reaching(gymnasium.Env):
    """The reward is the way that the hand has gained towards the named block, as a share of the whole way."""

    observation_space = spaces.Dict(
        [
            ("overview", spaces.Box(0, 255, (32, 32, 3), np.uint8)),
            ("wrist", spaces.Box(0, 255, (16, 16, 3), np.uint8)),
            ("joints", spaces.Box(0, 1, (2,))),
            ("instruction", spaces.Text(32, charset="abcdefghijklmnopqrstuvwxyz ")),
        ]
    )
    action_space = spaces.Box(-1, 1, (2,))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        random = self.np_random
        across = random.permutation([random.uniform(0.1, 0.4), random.uniform(0.6, 0.9)])
        self.blocks = {name: np.array([x, random.uniform(0.1, 0.4)]) for name, x in zip(COLOURS, across, strict=True)}
        self.named = str(random.choice(list(COLOURS)))
        self.hand = np.array([random.uniform(0.2, 0.8), random.uniform(0.75, 0.95)])
        self.steps = 0
        self.whole_way = self.distance()
        return self.observation(), {}

    def distance(self) -> float:
        """Return how far the hand is from the named block."""
        return float(np.linalg.norm(self.blocks[self.named] - self.hand))

    def step(self, action: np.ndarray) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        before = self.distance()
        self.hand = (self.hand + SPEED * np.clip(action, -1, 1)).clip(0, 1)
        self.steps += 1
        reward = (before - self.distance()) / self.whole_way
        return self.observation(), reward, self.distance() < NEAR, self.steps >= STEPS, {}

    def observation(self) -> Observation:
        """Return what the policy gets."""
        blocks = [(self.blocks[name], colour) for name, colour in COLOURS.items()]
        return {
            "overview": _camera(np.array([0.5, 0.5]), 0.5, 32, [(self.hand, HAND), *blocks]),
            "wrist": _camera(self.hand, WRIST_REACH, 16, blocks),
            "joints": self.hand.astype(np.float32),
            "instruction": f"reach the {self.named} block",
        }
