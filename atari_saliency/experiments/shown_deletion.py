"""For a page: a few states as the agent gets them after deletion, and what it then does."""

from dataclasses import dataclass

import numpy as np

from atari_saliency.environments.pictures import backdrop
from atari_saliency.experiments.agent_blocks import AgentBlock
from atari_saliency.experiments.treatments import Treatment
from atari_saliency.methods.batch import Batch
from atari_saliency.methods.fills import Fill
from atari_saliency.results.report_data import Deleted

MOST_PERCENTAGES = 3


@dataclass(frozen=True)
class ShowDeletion(AgentBlock[Deleted]):
    batch: Batch
    maps: np.ndarray
    fill: Fill
    percents: tuple[float, ...]

    returns = Deleted
    cache_folder = "maps"

    @property
    def seconds(self) -> float:
        return MOST_PERCENTAGES * len(self.batch) * self.agent.speed.network_pass

    def run(self) -> Deleted:
        agent = self.agent.load()
        environment = agent.spec.game
        places = np.unique(np.linspace(0, len(self.percents) - 1, MOST_PERCENTAGES).round().astype(int))
        percents = tuple(self.percents[place] for place in places)
        treated = [Treatment(self.fill)(self.batch, self.maps, percent) for percent in percents]
        best = [agent.best_actions(each.observations, self.batch.memories) for each in treated]
        return Deleted(
            percents,
            np.array([each.chosen for each in treated]),
            np.array([list(map(backdrop, environment.layout.shown(each.observations))) for each in treated]),
            [list(map(environment.action_text, actions)) for actions in best],
        )
