"""Where an agent's states come from: from playing its environment, or from files that were made beforehand."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import numpy as np

from atari_saliency.agents.head import ActionHead
from atari_saliency.agents.player import play
from atari_saliency.agents.reference_episodes import EPISODES, Reference, play_reference_episodes
from atari_saliency.agents.references import AgentJob, AgentRef
from atari_saliency.core.files import TEMPLATE, fingerprint
from atari_saliency.core.records import read_record
from atari_saliency.environments.actions import action_classes, common_classes
from atari_saliency.environments.rollout import StateSampler
from atari_saliency.environments.rules import usual_rules
from atari_saliency.environments.states import States
from atari_saliency.jobs.job import Result, Workflow, in_groups, result_of, results_of

SHIPPED = Path("models/assessments")
SHIPPED_REFERENCE = "practice.npz"


@dataclass(frozen=True)
class SampleStates(AgentJob[States]):
    """Plays undisturbed episodes, and keeps some states of each."""

    seeds: tuple[int, ...]
    steps: int
    per_episode: int

    urgent = True

    @property
    def seconds(self) -> float:
        return len(self.seeds) * self.steps * self.agent.speed.step

    def run(self) -> States:
        sampler = StateSampler(self.seeds, self.per_episode)
        environment = self.agent.spec.game
        rules = usual_rules(environment, environment.steps_for(self.steps, self.per_episode))
        play(self.agent.load(), rules, self.seeds, sampler)
        return sampler.states


@dataclass(frozen=True)
class AlikeActions(AgentJob[list[int]]):
    """Finds for each action the first one that does the same, all along these episodes."""

    seeds: tuple[int, ...]
    steps: int

    urgent = True

    @property
    def seconds(self) -> float:
        return 3 * len(self.seeds) * self.steps * self.agent.speed.step

    def run(self) -> list[int]:
        environment = self.agent.spec.game
        trajectories = play(self.agent.load(), usual_rules(environment, self.steps), self.seeds)
        return action_classes(environment, trajectories).tolist()


@dataclass(frozen=True)
class StateSource:
    """Gives the states on which an agent is tested. This base class plays the agent's environment for them."""

    agent: AgentRef

    def states(self, seeds: tuple[int, ...], steps: int, per_episode: int) -> Workflow[States]:
        """Return `per_episode` states from the first `steps` steps of each of these episodes."""
        return result_of(SampleStates(self.agent, seeds, steps, per_episode))

    def training_states(self) -> Workflow[States]:
        """Return states of other episodes than the tested ones, for whatever has to learn."""
        states, _ = yield from play_reference_episodes(self.agent)
        return states

    def reference(self) -> Workflow[Reference]:
        """Return what those other episodes have shown of the observations, the actions and the return."""
        _, reference = yield from play_reference_episodes(self.agent)
        return reference

    def head(self, seeds: Sequence[int], steps: int) -> Workflow[ActionHead]:
        """Return the agent's head, calibrated. Two actions stay merged only if they are alike in these episodes too."""
        reference = yield from self.reference()
        classes = reference.action_classes
        if not self.agent.spec.game.console and len(set(classes)) < len(classes):
            found = yield from results_of(AlikeActions(self.agent, some, steps) for some in in_groups(seeds, EPISODES))
            classes = reduce(common_classes, map(np.array, found), classes)
        return self.agent.spec.head.calibrated(classes, reference.action_spread)


class ShippedStates(StateSource):
    """Takes what comes with a shipped agent from its files, and plays for the rest.

    That saves a first run their making. It also gives every machine the same states, which episodes that are played
    on different processors would not.
    """

    def states(self, seeds: tuple[int, ...], steps: int, per_episode: int) -> Workflow[States]:
        name = shipped_name("states", [list(seeds), steps, per_episode])
        return self.shipped_or(name, States, super().states(seeds, steps, per_episode))

    def reference(self) -> Workflow[Reference]:
        playing = super().reference()
        return playing if self.agent.reference_episodes else self.shipped_or(SHIPPED_REFERENCE, Reference, playing)

    @property
    def folder(self) -> Path:
        """The folder of the agent's files, inside a study or the library's template."""
        return SHIPPED / self.agent.identity.checksum[:12]

    def shipped_or(self, name: str, kind: type[Result], making: Workflow[Result]) -> Workflow[Result]:
        """Return the record of this name from the current study or from the library, or else make it now."""
        for root in (Path(), TEMPLATE):
            if (file := root / self.folder / name).exists():
                return read_record(file, kind, "restore it from git, or install atari-saliency again")
        return (yield from making)


def shipped_name(kind: str, made_with: Iterable[object]) -> str:
    """Return the name of the file that holds a record of this kind, made with these settings."""
    return f"{kind}-{fingerprint(list(made_with))}.npz"
