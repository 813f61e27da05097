"""What the training loop needs of an algorithm, and the checkpoint that both algorithms share."""

import json
from abc import ABC, abstractmethod
from pathlib import Path

import numpy as np

from atari_saliency.agents.spec import AgentSpec, Graph
from atari_saliency.core.files import read_arrays, write_arrays
from atari_saliency.core.runtime import Tensor
from atari_saliency.core.settings import Json
from atari_saliency.training.arena import Arena

FORMAT = 1
CHECKPOINT = "checkpoint.npz"


def read_checkpoint(folder: Path) -> tuple[Json, dict[str, np.ndarray]]:
    arrays = read_arrays(folder / CHECKPOINT, FORMAT, f"delete {folder} to start again")
    return json.loads(str(arrays.pop("facts"))), arrays


class Learner(ABC):
    spec: AgentSpec
    arena: Arena
    step: int
    """Agent steps played so far, in all games together."""
    random: np.random.Generator
    loss: float = 0.0

    @abstractmethod
    def advance(self) -> None:
        """Play a few steps and learn from them."""

    @abstractmethod
    def graph(self) -> Graph:
        """The current weights, as the network that is saved and explained."""

    @abstractmethod
    def variables(self) -> dict[str, Tensor]:
        """Every TensorFlow variable that a resumed run needs."""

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
