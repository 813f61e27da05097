"""Try interventions on one agent: first along its recorded episodes, and then in play where an action changes."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from atari_saliency.agents.head import ActionHead
from atari_saliency.agents.references import AgentRef
from atari_saliency.auditing.parts import Part
from atari_saliency.auditing.perturbations import Perturbation
from atari_saliency.auditing.playing import ChangedEpisode, ChangedEpisodes, ChangesBy, Replay
from atari_saliency.auditing.pool import ResamplingPool
from atari_saliency.auditing.records import PHASES, Example, PartInEpisode
from atari_saliency.auditing.sampling import Sampled
from atari_saliency.auditing.screening import Screened
from atari_saliency.core.files import rounded
from atari_saliency.core.seeds import draws
from atari_saliency.environments.interface import EnvironmentSpec
from atari_saliency.environments.rollout import Trajectory
from atari_saliency.environments.rules import Rules
from atari_saliency.jobs.job import Item, Workflow, in_groups, result_of, results_of

JOB_EPISODES = 8
MOST_SIDE_BY_SIDE = 24
FEWEST_SIDE_BY_SIDE = 4
STATES = 8
ORDERS = 64
"""Over all of those states together."""


@dataclass(frozen=True)
class Setting:
    """All that the trials on one agent share."""

    agent: AgentRef
    rules: Rules
    pool: ResamplingPool
    head: ActionHead
    undisturbed: Sequence[Trajectory]
    for_states: Sequence[Trajectory]
    """For each seed, the episode that gives the sampled states. Agents that share a view give them in turn."""
    states: int


@dataclass
class Trial:
    """One intervention, as far as it has been measured."""

    perturbation: Perturbation
    screened: list[Screened]
    sampled: list[Sampled]
    example: Example | None = None
    played: dict[int, ChangedEpisode] = field(default_factory=dict)
    """The changed episodes, by their places among the seeds."""
    episodes: int = 0
    """The first so many episodes have a return."""
    alpha_share: float = 1.0

    @property
    def altered(self) -> list[int]:
        """The episodes in which it changes some action."""
        return [index for index, screened in enumerate(self.screened) if screened.first_change is not None]

    def _failures(self, index: int) -> Counter[str]:
        in_play = self.played.get(index, self.screened[index])
        return Counter(in_play.failures) + Counter(self.sampled[index].failures)

    @property
    def failure(self) -> str | None:
        """The commonest reason why an edit has failed, if any has."""
        failures = sum(map(self._failures, range(len(self.screened))), Counter[str]())
        return next((reason for reason, _ in failures.most_common() if reason), None)

    def record(self, index: int, undisturbed: Trajectory, environment: EnvironmentSpec) -> PartInEpisode:
        """Return what is stored about the perturbation in one episode."""
        screened, sampled, played = self.screened[index], self.sampled[index], self.played.get(index)
        failures = self._failures(index)
        is_edited = bool(self.perturbation.things)
        phases = len(PHASES) if environment.recorded_episodes else 0
        dimensions = len(environment.action_dimensions) if len(environment.action_dimensions) > 1 else 0
        return PartInEpisode(
            by_phase=tuple(rounded(sampled.by_phase.get(phase, 0.0)) for phase in range(phases)) or None,
            by_dimension=tuple(rounded(sampled.by_dimension.get(each, 0.0)) for each in range(dimensions)) or None,
            changed=rounded(sampled.changed),
            differing=sampled.differing,
            score=rounded((played or undisturbed).clipped_return) if index < self.episodes else None,
            first_change=screened.first_change,
            unchanged_steps=screened.differing_steps if screened.first_change is None else None,
            is_cut=True if played and played.end == "limit" else None,
            edits=failures.total() if is_edited else None,
            failed_edits=failures.total() - failures[""] if is_edited else None,
        )


def begin_trials(
    setting: Setting, perturbations: Sequence[Perturbation]
) -> Workflow[tuple[list[Trial], dict[str, np.ndarray]]]:
    """Screen every episode, and sample its states. Also return one state to draw on, by entry."""

    def replays(
        screened: Sequence[Perturbation], sampled: Sequence[Perturbation], episodes: Sequence[Trajectory]
    ) -> Workflow:
        common = setting.states, setting.pool, setting.head
        return results_of(
            Replay(setting.agent, tuple(screened), tuple(sampled), setting.rules, some, *common)
            for some in in_groups(episodes, min(JOB_EPISODES, math.ceil(len(episodes) / 2)))
        )

    if setting.for_states == setting.undisturbed:
        screenings = samplings = yield from replays(perturbations, perturbations, setting.undisturbed)
    else:
        both = replays(perturbations, (), setting.undisturbed), replays((), perturbations, setting.for_states)
        screenings, samplings = yield from results_of(both)
    trials = []
    for index, perturbation in enumerate(perturbations):
        screened = [each for part in screenings for each in part.screened[index]]
        sampled = [each for part in samplings for each in part.sampled[index]]
        examples = [part.examples[index] for part in samplings if index in part.examples]
        trials.append(Trial(perturbation, screened, sampled, max(examples, key=lambda each: each.moved, default=None)))
    return trials, samplings[0].frames


def _in_shrinking_groups(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    """Yield ever smaller groups. Large ones give large batches, and small ones at the end leave no core idle."""
    while items:
        size = min(max(len(items) // 3, FEWEST_SIDE_BY_SIDE), MOST_SIDE_BY_SIDE)
        yield items[:size]
        items = items[size:]


def play_trials(setting: Setting, trials: Sequence[Trial], episodes: int, alpha_share: float = 1.0) -> Workflow[None]:
    """Get the returns of the first so many episodes. Only those in which an action changes are played."""
    missing = [(trial, index) for trial in trials for index in trial.altered if trial.episodes <= index < episodes]
    parts = yield from results_of(
        ChangedEpisodes(
            setting.agent,
            tuple(trial.perturbation for trial, _ in some),
            tuple(setting.undisturbed[index] for _, index in some),
            setting.rules,
            setting.pool,
        )
        for some in _in_shrinking_groups(missing)
    )
    for (trial, index), episode in zip(missing, (episode for part in parts for episode in part), strict=True):
        trial.played[index] = episode
    for trial in trials:
        trial.episodes = episodes
        trial.alpha_share = alpha_share


def _tipping(setting: Setting, trial: Trial, episode: int, orders: int) -> Workflow[set[int]]:
    parts = trial.perturbation.parts
    trajectory = setting.undisturbed[episode]
    random = draws(trajectory.seed, "audit orders")
    shuffled = [random.permutation(len(parts)).tolist() for _ in range(orders)]
    chains = [[frozenset(order[:length]) for length in range(len(parts) + 1)] for order in shuffled]
    subsets = list(dict.fromkeys(subset for chain in chains for subset in chain[1:]))
    perturbations = [
        replace(trial.perturbation, parts=tuple(parts[index] for index in sorted(each))) for each in subsets
    ]
    step = trial.screened[episode].first_change
    assert step is not None
    changes = yield from result_of(
        ChangesBy(setting.agent, tuple(perturbations), setting.rules, trajectory, step, setting.pool)
    )
    is_changed = {frozenset[int](): False, **dict(zip(subsets, changes, strict=True))}
    steps = (step for chain in chains for step in pairwise(chain))
    return {index for fewer, more in steps if is_changed[fewer] != is_changed[more] for index in more - fewer}


def suspects(setting: Setting, trial: Trial) -> Workflow[list[Part]]:
    """Return the parts of a group that tip an action when they are changed after others."""
    episodes = trial.altered[:STATES]
    found = yield from results_of(_tipping(setting, trial, episode, ORDERS // len(episodes)) for episode in episodes)
    return [part for index, part in enumerate(trial.perturbation.parts) if any(index in tipping for tipping in found)]
