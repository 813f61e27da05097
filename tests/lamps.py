"""Small environments and policies whose dependence is known by construction."""

from dataclasses import dataclass
from types import SimpleNamespace

import gymnasium
import numpy as np
from gymnasium import spaces

LAMPS = 6
HEIGHT, WIDTH = 16, 24
KINDS = ("always", "early", "late", "rare", "copies", "corner", "vector", "follower", "leader", "stream")
REGIONS = {f"lamp {lamp}": (0, 4 * lamp, 4, 4 * lamp + 4) for lamp in range(LAMPS)}
THINGS = {"ball": ["ball"], "opponent": ["opponent.x"], "flake": ["flake"]}


@dataclass(frozen=True)
class Task:
    """Lamps in the top rows, and three objects below. The right action is 0 or 1, and `kind` says what tells it."""

    kind: str
    length: int
    lamps: tuple[int, ...]
    """Those that the policy reads, if it reads any."""
    pays_at_the_end: bool = False

    @classmethod
    def drawn(cls, seed):
        random = np.random.default_rng(seed)
        kind = KINDS[seed % len(KINDS)]
        length = int({"late": random.integers(420, 480), "rare": 200}.get(kind, random.integers(12, 40)))
        count = {"copies": 3, "corner": 4}.get(kind, 1)
        return cls(kind, length, tuple(random.permutation(LAMPS)[:count].tolist()), bool(random.integers(2)))

    @property
    def things(self):
        return THINGS if self.kind in ("vector", "follower", "leader", "stream") else {}

    @property
    def read_parts(self):
        by_kind = {
            "vector": {"ball", "state", "state[0]"},
            "follower": {"opponent", "image"},
            "leader": {"ball", "image"},
        }
        return by_kind.get(self.kind, {"image", *(f"lamp {lamp}" for lamp in self.lamps)})

    def policy(self, observation):
        image = observation["image"][..., 0]
        if self.kind == "vector":
            side = observation["state"][:, 0] >= WIDTH // 2
        elif self.kind in ("follower", "leader"):
            side = image[:, 10 if self.kind == "follower" else 8].argmax(-1) >= WIDTH // 2
        else:
            lit = np.stack([image[:, 0, 4 * lamp] > 0 for lamp in self.lamps], -1)
            # The flag in the last row says whether this step counts.
            side = (lit.mean(-1) > 0.5) & (image[:, -1, 0] > 0)
        return np.eye(2, dtype=np.float32)[side.astype(int)]


class Lamps(gymnasium.Env):
    action_space = spaces.Discrete(2)
    observation_space = spaces.Dict(
        image=spaces.Box(0, 255, (HEIGHT, WIDTH, 1), np.uint8), state=spaces.Box(0, WIDTH, (2,), np.float32)
    )

    def __init__(self, task):
        self.task = task

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.time = self.earned = 0
        self.flake = 0
        self.opponent = SimpleNamespace(x=0)
        self._advance()
        return self._observation(), {}

    def _counts(self):
        task = self.task
        by_kind = {"early": self.time == 0, "late": self.time >= task.length - 15, "rare": self.luck < 0.005}
        return by_kind.get(task.kind, True)

    def _advance(self):
        random = self.np_random
        self.flake += 5
        if self.flake >= WIDTH:
            self.flake = int(random.integers(5))
        self.luck = random.random()
        self.ball = int(random.integers(WIDTH))
        self.opponent.x = self.ball
        self.lit = random.integers(2, size=LAMPS)
        self.lit[list(self.task.lamps)] = self.lit[self.task.lamps[0]]

    def _observation(self):
        image = np.zeros((HEIGHT, WIDTH, 1), np.uint8)
        image[:4, :, 0] = 255 * self.lit.repeat(4)
        image[8, self.ball] = image[10, self.opponent.x] = image[12, self.flake] = 255
        image[-1] = 255 * self._counts()
        return {"image": image, "state": np.float32([self.ball, self.time % 7])}

    def step(self, action):
        is_of_objects = self.task.kind in ("vector", "follower", "leader")
        right = self.ball >= WIDTH // 2 if is_of_objects else self.lit[self.task.lamps[0]]
        reward = float(self._counts() and action == right)
        self.earned += reward
        self.time += 1
        self._advance()
        is_over = self.time >= self.task.length
        return self._observation(), self.earned * is_over if self.task.pays_at_the_end else reward, is_over, False, {}


class CostFree(gymnasium.Env):
    """Twenty lamps sway a choice whose two sides pay the same on average. One more lamp earns the return."""

    observation_space = spaces.Box(0, 255, (8, 21, 1), np.uint8)
    action_space = spaces.Discrete(4)
    LUCK = (
        lambda random: random.normal(0, 0.5, 2),
        lambda random: random.integers(2, size=2),
        lambda random: random.exponential(0.5, 2),
        lambda random: 3.0 * (random.random(2) < 0.05),
    )

    def __init__(self, luck):
        self.draw_luck = self.LUCK[luck % len(self.LUCK)]

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self._observation(), {}

    def _observation(self):
        self.lit = self.np_random.integers(2, size=21)
        self.luck = self.draw_luck(self.np_random)
        return np.tile((255 * self.lit).astype(np.uint8)[None, :, None], (8, 1, 1))

    def step(self, action):
        reward = float(action // 2 == self.lit[20]) + self.luck[action % 2]
        self.time += 1
        return self._observation(), reward, self.time >= 8, False, {}

    @staticmethod
    def policy(images):
        lit = images[:, 0, :, 0] > 0
        return np.eye(4, dtype=np.float32)[2 * lit[:, 20] + lit[:, :20].sum(1) % 2]
