"""What both algorithms share: the environments that they learn from, their interface and their checkpoint."""

import json
from abc import ABC, abstractmethod
from pathlib import Path

import numpy as np

from atari_saliency.agents.spec import AgentSpec, Graph
from atari_saliency.core.files import read_arrays, write_arrays
from atari_saliency.core.runtime import Tensor
from atari_saliency.core.seeds import derived_seed
from atari_saliency.core.settings import Json
from atari_saliency.environments.atari.spec import AtariSpec

IDLE_LIMIT = 1_000
FORMAT = 1
CHECKPOINT = "checkpoint.npz"


class Arena:
    """The environments that a training plays side by side."""

    def __init__(self, spec: AtariSpec, count: int, wait_frames: int, seed: int) -> None:
        self.games = [spec.open(wait_frames) for _ in range(count)]
        for index, env in enumerate(self.games):
            env.reset(derived_seed(seed, "training", index))
        self.scores, self.idle = np.zeros(count), np.zeros(count, np.int64)
        self.finished: list[float] = []
        """The returns of the last 100 episodes."""

    def frames(self) -> np.ndarray:
        """Return the observations as uint8 (environments, stack, H, W)."""
        return np.array([env.frames[1:] for env in self.games])

    def step(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Play an action in each, and return the clipped rewards, which lost a life, and which ended and restarted."""
        steps = [env.step(action) for env, action in zip(self.games, actions.tolist(), strict=True)]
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
        """Return all that `restore` needs."""
        games = {
            f"game{i}.{key}": part for i, episode in enumerate(self.games) for key, part in episode.snapshot().items()
        }
        return {**games, "scores": self.scores, "idle": self.idle, "finished": np.array(self.finished)}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        """Come back to a saved state."""
        for i, episode in enumerate(self.games):
            episode.restore({key.partition(".")[2]: part for key, part in state.items() if key.startswith(f"game{i}.")})
        self.scores, self.idle, self.finished = state["scores"], state["idle"], state["finished"].tolist()


def read_checkpoint(folder: Path) -> tuple[Json, dict[str, np.ndarray]]:
    """Return the facts and the arrays of an unfinished training."""
    arrays = read_arrays(folder / CHECKPOINT, FORMAT, f"delete {folder} to start again")
    return json.loads(str(arrays.pop("facts"))), arrays


class Learner(ABC):
    """A training algorithm that can be stopped, saved and resumed."""

    spec: AgentSpec
    arena: Arena
    step: int
    """The steps played so far, in all environments together."""
    random: np.random.Generator
    loss: float = 0.0

    @abstractmethod
    def advance(self) -> None:
        """Play a few steps and learn from them."""

    @abstractmethod
    def graph(self) -> Graph:
        """Return the current weights, as the network that is saved and explained."""

    @abstractmethod
    def variables(self) -> dict[str, Tensor]:
        """Return every TensorFlow variable that a resumed run needs."""

    def save(self, folder: Path, progress: Json, **more: np.ndarray) -> None:
        """Replace the checkpoint in one move, together with the loop's own `progress`."""
        facts = {"step": self.step, "loss": self.loss, "random": self.random.bit_generator.state, "progress": progress}
        variables = {f"variable.{key}": variable.numpy() for key, variable in self.variables().items()}
        arrays = {**variables, **self.arena.state(), **more, "facts": json.dumps(facts)}
        write_arrays(folder / CHECKPOINT, FORMAT, arrays)

    def resume(self, folder: Path) -> Json:
        """Restore the checkpoint and return the loop's `progress`."""
        facts, arrays = read_checkpoint(folder)
        self.step, self.loss, self.random.bit_generator.state = facts["step"], facts["loss"], facts["random"]
        for key, variable in self.variables().items():
            variable.assign(arrays[f"variable.{key}"])
        self.arena.restore(arrays)
        self._resume_more(folder, arrays)
        return facts["progress"]

    def _resume_more(self, folder: Path, arrays: dict[str, np.ndarray]) -> None:  # noqa: B027
        """Restore what a subclass passed to `save` as `more`."""
