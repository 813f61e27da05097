"""A small colour environment with a red target and a green decoy, and an agent that is built to follow the red."""

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from torch import nn

SIDE = 40
RED, GREEN, GROUND = (220, 40, 40), (40, 220, 40), (20, 20, 60)
MOVES = np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])


class Chase(gymnasium.Env):
    """The player is always in the middle, so a move shifts both squares."""

    def __init__(self, continuous=False, steps=40):
        self.observation_space = spaces.Box(0, 255, (SIDE, SIDE, 3), np.uint8)
        self.action_space = spaces.Box(-2, 2, (2,), np.float32) if continuous else spaces.Discrete(4)
        self.limit = steps

    def _place(self):
        return self.np_random.uniform(3, SIDE - 4, 2)

    def _image(self):
        picture = np.full((SIDE, SIDE, 3), GROUND, np.uint8)
        for place, colour in ((self.decoy, GREEN), (self.target, RED)):
            top, left = place.round().astype(int) - 1
            picture[top : top + 3, left : left + 3] = colour
        return picture

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.target, self.decoy, self.steps = self._place(), self._place(), 0
        return self._image(), {}

    def step(self, action):
        move = 2 * MOVES[action] if isinstance(self.action_space, spaces.Discrete) else np.clip(action, -2, 2)
        self.target, self.decoy = ((place - move).clip(1, SIDE - 2) for place in (self.target, self.decoy))
        is_caught = abs(self.target - SIDE / 2).max() < 3
        if is_caught:
            self.target, self.decoy = self._place(), self._place()
        self.steps += 1
        return self._image(), 0.25 * is_caught, False, self.steps >= self.limit, {}


class WithVectors(gymnasium.ObservationWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.observation_space = spaces.Dict(view=env.observation_space, clock=spaces.Box(0, 1, (2,), np.float32))

    def observation(self, picture):
        share = self.unwrapped.steps / self.unwrapped.limit
        return {"view": picture, "clock": np.array([share, 1 - share], np.float32)}


class Follower(nn.Module):
    def __init__(self, continuous=False):
        super().__init__()
        self.redness = nn.Conv2d(3, 1, 1)
        self.redness.weight.data[:] = torch.tensor([1.0, -1, 0]).reshape(1, 3, 1, 1)
        self.redness.bias.data[:] = -0.1
        ways = (np.indices((SIDE, SIDE)).reshape(2, -1) - SIDE / 2) / 40
        self.head = nn.Linear(SIDE * SIDE, 2 if continuous else 4, bias=False)
        self.head.weight.data[:] = torch.tensor(ways if continuous else MOVES @ ways)

    def forward(self, pictures):
        return self.head(self.redness(pictures.permute(0, 3, 1, 2).float() / 255).relu().flatten(1))


def discrete():
    return Chase()


def continuous():
    return Chase(continuous=True)


def steering():
    return Follower(continuous=True)


def spaces_only(high=255, dtype=np.uint8, actions=4, shape=(4, 84, 84)):
    env = gymnasium.Env()
    env.observation_space = gymnasium.spaces.Box(0, high, shape, dtype)
    env.action_space = gymnasium.spaces.Discrete(actions)
    return env
