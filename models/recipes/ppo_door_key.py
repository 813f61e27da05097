"""Train the shipped agent ppo_door_key with Stable-Baselines3's PPO.

It sees the colour pixels of the 7 by 7 tiles before it, and must fetch a key, open a door and reach the goal.
Run it as `python models/recipes/ppo_door_key.py OUT`. It needs stable-baselines3 and minigrid.
"""

import sys
from functools import partial
from pathlib import Path

import gymnasium
import torch
from shipping import core_hours, ship
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

from atari_saliency.environments.gym.shipped import door_key

FEATURES = 128
STAGES = {5: 60_000, 6: 140_000}
"""Steps by the room's size. In the larger one, a random player hardly ever reaches the goal."""


class TileReader(BaseFeaturesExtractor):
    def __init__(self, space: gymnasium.Space) -> None:
        super().__init__(space, FEATURES)
        self.layers = nn.Sequential(
            *(nn.Conv2d(3, 16, 4, 4), nn.ReLU()),
            *(nn.Conv2d(16, 32, 2, 2), nn.ReLU()),
            *(nn.Conv2d(32, 32, 2), nn.ReLU()),
            *(nn.Flatten(), nn.Linear(32 * 6 * 6, FEATURES), nn.ReLU()),
        )

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        # Most of every picture is the same dark grey, which would drown the key.
        return self.layers(4 * (pictures - 0.3))


def train() -> PPO:
    rooms = {size: make_vec_env(partial(door_key, size), 16, seed=0) for size in STAGES}
    model = PPO(
        "CnnPolicy",
        rooms[min(STAGES)],
        n_steps=128,
        batch_size=256,
        n_epochs=4,
        learning_rate=3e-4,
        ent_coef=0.02,
        normalize_advantage=True,
        policy_kwargs={"features_extractor_class": TileReader},
        seed=0,
        verbose=1,
    )
    for size, steps in STAGES.items():
        model.set_env(rooms[size])
        model.learn(steps, log_interval=5)
    return model


ENVIRONMENT = "atari_saliency.environments.gym.shipped:door_key"
ABOUT = "Stable-Baselines3's PPO, trained for 60,000 steps on DoorKey-5x5 and then for 140,000 on DoorKey-6x6."

if __name__ == "__main__":
    torch.set_num_threads(1)
    model = train()
    ship(
        model,
        {"env": ENVIRONMENT},
        Path(sys.argv[1]),
        about=ABOUT,
        recipe="models/recipes/ppo_door_key.py",
        core_hours=core_hours(),
    )
