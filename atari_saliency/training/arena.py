"""The games that a trainer learns from: they run in lockstep and restart by themselves."""

import numpy as np

from atari_saliency.core.seeds import derived_seed
from atari_saliency.environments.atari.spec import AtariSpec

IDLE_LIMIT = 1_000


class Arena:
    def __init__(self, spec: AtariSpec, count: int, wait_frames: int, seed: int) -> None:
        self.games = [spec.open(wait_frames) for _ in range(count)]
        for index, game in enumerate(self.games):
            game.reset(derived_seed(seed, "training", index))
        self.scores, self.idle = np.zeros(count), np.zeros(count, np.int64)
        self.finished: list[float] = []
        """The scores of the last 100 games."""

    def frames(self) -> np.ndarray:
        """uint8 (games, stack, H, W)."""
        return np.array([game.frames[1:] for game in self.games])

    def step(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Clipped rewards, which games lost a life, and which ended and were restarted."""
        steps = [game.step(action) for game, action in zip(self.games, actions.tolist(), strict=True)]
        rewards = np.array([step.reward for step in steps], np.float32)
        self.scores += rewards
        self.idle = np.where(rewards != 0, 0, self.idle + 1)
        ended = np.array([step.over for step in steps]) | (self.idle >= IDLE_LIMIT)
        for index in np.flatnonzero(ended):
            self.finished = [*self.finished[-99:], float(self.scores[index])]
            self.scores[index] = self.idle[index] = 0
            self.games[index].reset(derived_seed(self.games[index].seed, "next game"))
        return np.sign(rewards), np.array([step.life_lost for step in steps]), ended

    def state(self) -> dict[str, np.ndarray]:
        games = {f"game{i}.{key}": part for i, game in enumerate(self.games) for key, part in game.snapshot().items()}
        return {**games, "scores": self.scores, "idle": self.idle, "finished": np.array(self.finished)}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        for i, game in enumerate(self.games):
            game.restore({key.partition(".")[2]: part for key, part in state.items() if key.startswith(f"game{i}.")})
        self.scores, self.idle, self.finished = state["scores"], state["idle"], state["finished"].tolist()
