"""A whole training as one block, so that the store keeps it and independent ones run side by side."""

import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from atari_saliency.experiments.interface import Block, Plan, result_of
from atari_saliency.results.agent_files import TRAININGS, AgentFiles
from atari_saliency.training.run import Training


@dataclass(frozen=True)
class TrainAgent(Block[AgentFiles]):
    training: Training = field(compare=False)
    fingerprint: str
    """The training's own key, of its params, its start and its code."""

    returns = AgentFiles
    cache_folder = TRAININGS
    urgent = True
    may_run_torch = False

    @classmethod
    def of(cls, training: Training) -> "TrainAgent":
        return cls(training, training.folder.name)

    @property
    def seconds(self) -> float:
        return 3600 * self.training.recipe.hours(self.training.recipe.steps - self.training.first_step)

    @property
    def memory(self) -> int:
        return self.training.recipe.memory(self.training.game)

    def run(self) -> AgentFiles:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, "agent")
            self.training.run(folder)
            return AgentFiles.of(folder)


def train_agent(training: Training) -> Plan[AgentFiles]:
    files = yield from result_of(TrainAgent.of(training))
    # Only now does the store hold the result.
    training.discard_checkpoint()
    return files
