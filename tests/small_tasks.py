"""Tiny environments and policies with known answers, for every kind of observation and action."""

import gymnasium
import numpy as np
import torch
from gymnasium import spaces

FEATURES = ["speed", "noise", "angle", "clock"]
WEIGHTS = np.array([2.0, 0.0, -1.0, 0.0], np.float32)
COMMANDS = ("go left", "go right")


class Signs(gymnasium.Env):
    """Pays 1 for the action that says whether WEIGHTS @ observation is positive."""

    observation_space = spaces.Box(-np.inf, np.inf, (4,))
    action_space = spaces.Discrete(2)
    length = 20

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.draw(), {}

    def draw(self):
        self.state = self.np_random.normal(size=4).astype(np.float32)
        return self.state

    def reward(self, action):
        return float(action == (self.state @ WEIGHTS > 0))

    def step(self, action):
        reward = self.reward(action)
        self.steps += 1
        return self.draw(), reward, self.steps >= self.length, False, {}


def linear():
    layer = torch.nn.Linear(4, 2, bias=False)
    layer.weight.data = torch.tensor(np.stack([-WEIGHTS, WEIGHTS]))
    return layer


class Switches(Signs):
    """Each of two dimensions is paid for following the sign of one feature, `speed` and `angle`."""

    action_space = spaces.MultiDiscrete([3, 2])

    def reward(self, action):
        assert self.action_space.contains(action)
        return float(np.sum(action == (self.state[[0, 2]] > 0)))


def switching(x):
    return np.stack([-x[:, 0], x[:, 0], 0 * x[:, 0] - 9, -x[:, 2], x[:, 2]], -1)


class Buttons(Switches):
    action_space = spaces.MultiBinary(2)


def pressing(x):
    return 3 * x[:, [0, 2]]


class Cameras(Signs):
    """A spot in `front` and a command decide the action. `depth`, in metres, and `joints` say nothing."""

    observation_space = spaces.Dict(
        [
            ("front", spaces.Box(0, 255, (12, 12, 3), np.uint8)),
            ("depth", spaces.Box(0, np.inf, (9, 15))),
            ("joints", spaces.Box(-np.inf, np.inf, (3,))),
            ("command", spaces.Text(16, charset="abcdefghijklmnopqrstuvwxyz ")),
        ]
    )
    action_space = spaces.Box(-1, 1, (2,))
    length = 12

    def reset(self, *, seed=None, options=None):
        gymnasium.Env.reset(self, seed=seed)
        self.command = COMMANDS[self.np_random.integers(2)]
        self.spot = int(self.np_random.integers(256))
        self.steps = 0
        return self.draw(), {}

    def draw(self):
        front = self.np_random.integers(40, size=(12, 12, 3), dtype=np.uint8)
        front[:4, :4] = self.spot
        depth = self.np_random.uniform(0.3, 7.7, (9, 15)).astype(np.float32)
        joints = self.np_random.normal(size=3).astype(np.float32)
        return {"front": front, "depth": depth, "joints": joints, "command": self.command}

    def best(self):
        return np.array([self.spot / 127.5 - 1, 0.8 if self.command == COMMANDS[1] else -0.8], np.float32)

    def reward(self, action):
        assert np.shape(action) == (2,)
        return -float(abs(action - self.best()).sum())


class Steering(torch.nn.Module):
    """Gives chunks of three actions. With `noise`, it refines them from a random start, as a diffusion policy does."""

    def __init__(self, noise=0.0):
        super().__init__()
        self.noise = noise
        self.gain = torch.nn.Parameter(torch.ones(()))

    def forward(self, observation):
        spot = observation["front"][:, :4, :4].float().mean((1, 2, 3)) / 127.5 - 1
        side = spot.new_tensor([0.8 if text == COMMANDS[1] else -0.8 for text in observation["command"]])
        wanted = self.gain * torch.stack([spot, side], -1)[:, None].expand(-1, 3, -1)
        if not self.noise:
            return wanted
        chunk = torch.randn(wanted.shape)
        for _ in range(3):
            chunk = chunk + 0.7 * (wanted - chunk) + self.noise * torch.randn_like(chunk)
        return chunk


def diffusing():
    return Steering(noise=0.1)


def episodes_of(env, act, count):
    """Record episodes in the form that `data` takes."""
    episodes = []
    for seed in range(count):
        observation, _ = env.reset(seed=seed)
        observations, actions, is_over = [], [], False
        while not is_over:
            observations.append(observation)
            actions.append(act(env))
            observation, _, is_over, _, _ = env.step(actions[-1])
        if isinstance(observation, dict):
            observations = {key: np.array([each[key] for each in observations]) for key in observation}
        episodes.append({"observations": observations, "actions": np.array(actions)})
    return episodes


def right_sign(env):
    return int(env.state @ WEIGHTS > 0)


def top_left(images):
    """Chooses by the brightness of an image's corner."""
    light = images[:, :8, :8].mean((1, 2, 3)) - 128
    return np.stack([-light, light], -1)
