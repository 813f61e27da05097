"""Where scored episodes begin, and the two ends of the scale of returns: the agent's own and a random policy's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from atari_saliency.agents.player import play
from atari_saliency.agents.references import AgentJob, AgentRef
from atari_saliency.agents.spec import AgentSpec
from atari_saliency.core.errors import InputError
from atari_saliency.core.files import read_arrays, rounded, write_arrays
from atari_saliency.core.records import Array
from atari_saliency.core.seeds import draws
from atari_saliency.environments.gym.spec import GymSpec
from atari_saliency.environments.interface import UNREPEATABLE
from atari_saliency.environments.rollout import (
    LOCKSTEP,
    RANDOM_POLICY,
    Decision,
    Intervention,
    Trajectory,
    Turn,
    rollout,
)
from atari_saliency.environments.rules import Rules
from atari_saliency.environments.states import Inputs
from atari_saliency.evaluation.closed_loop.protocol import Protocol
from atari_saliency.evaluation.closed_loop.records import CHANCE, RANDOM_WHOLE, UNDELETED, Baselines, PlayedEpisode
from atari_saliency.jobs.job import Workflow, in_groups, results_of
from atari_saliency.methods.fills import Fill, fill_for

FORMAT = 1
Starts = dict[int, dict[str, Array]]
"""Each episode's snapshot by its seed, with the agent's `memory` at that moment. It is empty without a lead-in."""
RANDOM_EPISODE_STEPS = 300
"""About how long the random policy lasts."""


def write_starts(path: Path, starts: Starts) -> None:
    """Write the snapshots from which episodes start."""
    write_arrays(path, FORMAT, {f"{seed}.{key}": part for seed, start in starts.items() for key, part in start.items()})


def read_starts(path: Path) -> Starts:
    """Read what `write_starts` wrote."""
    starts: Starts = {}
    for name, part in read_arrays(path, FORMAT, "run `dvc repro record_episode`").items():
        seed, key = name.split(".")
        starts.setdefault(int(seed), {})[key] = part
    return starts


@dataclass
class _Snapshots(Intervention):
    """Takes each episode's snapshot at its chosen step."""

    chosen: Mapping[int, int]
    starts: Starts = field(default_factory=dict)

    needs_screens = True

    def observe(self, turn: Turn, true: Inputs, decision: Decision) -> None:
        for environment, memory in zip(turn.environments, true.memories, strict=True):
            if environment.steps == self.chosen[environment.seed]:
                self.starts[environment.seed] = {**environment.snapshot(), "memory": memory}


@dataclass(frozen=True)
class LeadIns(AgentJob[Starts]):
    """Plays once to learn how long each episode runs, and again to stop at a seeded step before its end."""

    rules: Rules
    seeds: tuple[int, ...]

    urgent = True

    @property
    def seconds(self) -> float:
        return 1.5 * len(self.seeds) * self.rules.lead_in * self.agent.speed.step

    def run(self) -> Starts:
        agent = self.agent.load()
        whole = play(agent, self.rules.up_to(self.rules.lead_in + 1), self.seeds)
        snapshots = _Snapshots({each.seed: int(draws(each.seed, "lead in").integers(len(each))) for each in whole})
        play(agent, self.rules.up_to(max(snapshots.chosen.values()) + 1), self.seeds, snapshots)
        return starts_of(snapshots.starts, self.seeds)


def starts_of(starts: Starts, seeds: Sequence[int]) -> Starts:
    """Return the starts of these episodes alone, so that a job's key depends on no others."""
    return {seed: starts[seed] for seed in seeds} if starts else {}


def find_starts(agent: AgentRef, rules: Rules, seeds: Sequence[int]) -> Workflow[Starts]:
    """Play each episode's lead-in, and return the snapshots at their ends."""
    if not rules.lead_in:
        return {}
    # How long the scored stretch is has no bearing on where it begins.
    rules = rules.up_to(1)
    found = yield from results_of(LeadIns(agent, rules, block) for block in in_groups(seeds, LOCKSTEP))
    return {seed: start for starts in found for seed, start in starts.items()}


@dataclass
class _OffBackground(Intervention):
    """Counts the steps at which the background is no longer the fill."""

    spec: AgentSpec
    fill: Fill
    steps: int = 0

    def observe(self, turn: Turn, true: Inputs, decision: Decision) -> None:
        self.steps += int(self.fill.paints(self.spec, turn.observations).sum())


@dataclass(frozen=True)
class BaselineEpisodes(AgentJob[tuple[list[Trajectory], int]]):
    """Plays the agent's own episodes, or without a fill a random policy's. It also counts steps off the background."""

    rules: Rules
    seeds: tuple[int, ...]
    starts: Starts
    fill: Fill | None = None

    urgent = True

    @property
    def seconds(self) -> float:
        steps = self.rules.step_limit if self.fill else min(self.rules.step_limit, RANDOM_EPISODE_STEPS)
        return len(self.seeds) * steps * self.agent.speed.step

    def run(self) -> tuple[list[Trajectory], int]:
        spec = self.agent.spec
        if not self.fill:
            return rollout(RANDOM_POLICY, spec.game, self.rules, self.seeds, starts=self.starts), 0
        playing = partial(play, self.agent.load(), self.rules, self.seeds, starts=self.starts)
        off_background = _OffBackground(spec, self.fill)
        trajectories = playing(off_background)
        # Every row is paired with these episodes by its seeds, so they must come out the same again.
        for first, second in zip(trajectories, playing() if isinstance(spec.game, GymSpec) else (), strict=False):
            if (first.digest, first.episode_return) != (second.digest, second.episode_return):
                raise InputError(f"closed-loop deletion plays an episode more than once, but {UNREPEATABLE}")
        return trajectories, off_background.steps


def play_baselines(agent: AgentRef, protocol: Protocol, starts: Starts, random_games: int) -> Workflow[Baselines]:
    """Play both baselines under the protocol, and `random_games` whole episodes for the random policy's histogram."""
    fill = yield from fill_for(agent, protocol.fill)
    jobs = [
        (test, BaselineEpisodes(agent, protocol.rules, seeds, starts_of(starts, seeds), own_fill))
        for test, own_fill in ((UNDELETED, fill), (CHANCE, None))
        for seeds in in_groups(protocol.seeds, LOCKSTEP)
    ]
    for seeds in in_groups(range(random_games), LOCKSTEP):
        jobs.append((RANDOM_WHOLE, BaselineEpisodes(agent, Rules(), seeds, {})))
    played = yield from results_of(job for _, job in jobs)
    episodes = [
        PlayedEpisode.of(test, each) for (test, _), (some, _) in zip(jobs, played, strict=True) for each in some
    ]
    steps = sum(episode.steps for episode in episodes if episode.test == UNDELETED)
    return Baselines(
        agent=agent.identity,
        environment=agent.spec.game.name,
        off_background=rounded(sum(off_background for _, off_background in played) / steps),
        clips_rewards=bool(agent.spec.game.console),
        games=episodes,
    )
