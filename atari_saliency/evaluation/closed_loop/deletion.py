"""Closed-loop deletion: at every step, explain the clean observation, delete, and act on what is left."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np

from atari_saliency.agents.player import play
from atari_saliency.agents.references import AgentRef
from atari_saliency.core.files import rounded
from atari_saliency.core.records import Array, read_record, write_record
from atari_saliency.environments.rollout import Turn
from atari_saliency.environments.rules import Rules
from atari_saliency.evaluation.closed_loop.baselines import Starts, starts_of
from atari_saliency.evaluation.closed_loop.protocol import MAIN, DeletionPlan, Protocol, threshold_score, treatment
from atari_saliency.evaluation.closed_loop.records import BASELINES, Baselines, PlayedEpisode
from atari_saliency.jobs.job import Workflow, in_groups, results_of
from atari_saliency.methods.deletion import Deleted, DeleteMarked, Treated
from atari_saliency.methods.fills import Fill
from atari_saliency.methods.references import MethodJob, MethodRef

EXAMPLE_STEPS = (0, 10, 20, 40, 80)


@dataclass(frozen=True)
class Example:
    """The newest frame of a stack, before and after deletion."""

    percent: float
    step: int
    clean: Array
    seen: Array
    chosen: Array
    """A mask of the pixels that the map picked."""


@dataclass(frozen=True)
class Shown:
    """The frames of one method's deletion that a page shows."""

    examples: list[Example]
    clip: Deleted | None = None

    def write(self, path: Path) -> None:
        """Write the frames to a file."""
        write_record(path, Shown, self)

    @classmethod
    def read(cls, path: Path) -> "Shown":
        """Read what `write` wrote."""
        return read_record(path, cls, "run `dvc repro`")


@dataclass(frozen=True)
class Played:
    """Episodes under deletion, and examples of what the agent saw in them."""

    games: list[PlayedEpisode]
    examples: list[Example]

    @classmethod
    def joined(cls, parts: Iterable["Played"]) -> "Played":
        """Return the episodes of all parts, in a fixed order."""
        whole = cls([], [])
        for part in parts:
            whole.games.extend(part.games)
            whole.examples.extend(part.examples)
        whole.games.sort(key=lambda episode: (episode.test, episode.percent, episode.seed))
        return whole

    def up_to(self, percent: float) -> "Played":
        """Return the episodes with at most this percentage."""
        episodes = [episode for episode in self.games if episode.percent is not None and episode.percent <= percent]
        return Played(episodes, [example for example in self.examples if example.percent <= percent])


@dataclass(frozen=True)
class DeletedEpisodes(MethodJob[Played]):
    """Plays episodes in lockstep, one for each pair of `percents` and `seeds`."""

    rules: Rules
    fill: Fill
    test: str
    percents: tuple[float, ...]
    seeds: tuple[int, ...]
    starts: Starts
    shown_seed: int | None = None
    """The episodes of this seed give the examples."""

    @property
    def seconds(self) -> float:
        return len(self.seeds) * self.rules.step_limit * (1.5 * self.agent.speed.step + self.map_seconds)

    def run(self) -> Played:
        agent = self.agent.load()
        effective = np.zeros(len(self.seeds))
        examples = []
        steps = count()

        def note(turn: Turn, treated: Treated) -> None:
            effective[turn.slots] += treated.effective
            step = next(steps)
            for row, slot in enumerate(turn.slots):
                if self.seeds[slot] == self.shown_seed and step in EXAMPLE_STEPS:
                    both = turn.spec.layout.shown(np.stack([turn.observations[row], treated.observations[row]]))
                    clean, seen = both[:, :, :, -1]
                    examples.append(Example(self.percents[slot], step, clean, seen, treated.chosen[row]))

        deleting = DeleteMarked(
            agent, self.method.load(), treatment(self.test, self.fill), np.array(self.percents), note
        )
        trajectories = play(agent, self.rules, self.seeds, deleting, starts=self.starts)
        episodes = [
            PlayedEpisode.of(self.test, trajectory, percent=percent, effective=rounded(total / len(trajectory)))
            for percent, trajectory, total in zip(self.percents, trajectories, effective, strict=True)
        ]
        return Played(episodes, examples)


@dataclass(frozen=True)
class Deletion:
    """One method's closed-loop episodes on one agent."""

    agent: AgentRef
    method: MethodRef
    protocol: Protocol
    fill: Fill
    plan: DeletionPlan
    starts: Starts

    @property
    def seeds(self) -> list[int]:
        """The seeds of the method's episodes."""
        return self.protocol.seeds[: self.plan.games]

    def percents(self, test: str = MAIN) -> list[float]:
        """Return the percentages of one test."""
        return sorted({*self.protocol.percentages, *(self.plan.extra_percentages if test == MAIN else ())})

    def blocks(self, test: str = MAIN) -> list[DeletedEpisodes]:
        """Return the jobs that play one test, the lowest percentages first."""
        if self.plan.stop_at_threshold:
            episodes = [(percent, seed) for percent in self.percents(test) for seed in self.seeds]
        else:
            # Mixing the percentages gives every job its share of short and long episodes.
            episodes = [(percent, seed) for seed in self.seeds for percent in self.percents(test)]
        blocks = []
        for part in in_groups(episodes, self.plan.block):
            percents, seeds = zip(*part, strict=True)
            shown_seed = self.protocol.seed if test == MAIN and self.protocol.seed in seeds else None
            starts = starts_of(self.starts, seeds)
            blocks.append(
                DeletedEpisodes(
                    self.agent, self.method, self.protocol.rules, self.fill, test, percents, seeds, starts, shown_seed
                )
            )
        return blocks

    def play(self, baselines: Baselines, at_once: int = 1) -> Workflow[Played]:
        """Play all tests.

        A method that stops at the threshold asks for `at_once` jobs at a time, which changes no result.
        """
        checks = [block for test in dict.fromkeys(self.plan.closed_loop_checks) for block in self.blocks(test)]
        main = [self._until_threshold(baselines, at_once)] if self.plan.stop_at_threshold else self.blocks()
        return Played.joined((yield [*main, *checks]))

    def _until_threshold(self, baselines: Baselines, at_once: int) -> Workflow[Played]:
        threshold = threshold_score(*(baselines.scores(test, self.seeds).mean() for test in BASELINES))
        played = Played([], [])
        for blocks in in_groups(self.blocks(), at_once):
            played = Played.joined([played, *(yield from results_of(blocks))])
            for percent in self.percents():
                scores = [episode.clipped for episode in played.games if episode.percent == percent]
                if len(scores) == len(self.seeds) and threshold is not None and np.mean(scores) <= threshold:
                    return played.up_to(percent)
        return played
