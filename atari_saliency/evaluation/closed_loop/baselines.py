"""Where scored episodes begin, and the two ends of the scale of returns: the agent's own and a random policy's."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.player import Player, play_games
from atari_saliency.agents.references import AgentJob, AgentRef
from atari_saliency.core.errors import InputError
from atari_saliency.core.files import read_arrays, rounded, write_arrays
from atari_saliency.core.records import Array
from atari_saliency.core.seeds import draws
from atari_saliency.environments.gym.spec import GymSpec
from atari_saliency.environments.interface import UNREPEATABLE
from atari_saliency.environments.play import LOCKSTEP, Policy, Result, Turn, Watcher, play, random_policy
from atari_saliency.environments.rules import Rules
from atari_saliency.evaluation.closed_loop.protocol import Protocol
from atari_saliency.evaluation.closed_loop.records import BASELINES, RANDOM_WHOLE, UNDELETED, Baselines, PlayedGame
from atari_saliency.jobs.job import Workflow, in_groups, results_of
from atari_saliency.methods.fills import Fill, fill_for

FORMAT = 1
Starts = dict[int, dict[str, Array]]
"""By seed: the game's snapshot, with the agent's `memory` at that moment. Empty without a lead-in."""
RANDOM_GAME_STEPS = 300
"""About how long the random player lasts."""


def starts_of(starts: Starts, seeds: Sequence[int]) -> Starts:
    return {seed: starts[seed] for seed in seeds} if starts else {}


def write_starts(path: Path, starts: Starts) -> None:
    write_arrays(path, FORMAT, {f"{seed}.{key}": part for seed, start in starts.items() for key, part in start.items()})


def read_starts(path: Path) -> Starts:
    starts: Starts = {}
    for name, part in read_arrays(path, FORMAT, "run `dvc repro record_episode`").items():
        seed, key = name.split(".")
        starts.setdefault(int(seed), {})[key] = part
    return starts


@dataclass(frozen=True)
class LeadIns(AgentJob[Starts]):
    rules: Rules
    seeds: tuple[int, ...]

    returns = Starts
    cache_folder = "games"
    urgent = True

    @property
    def seconds(self) -> float:
        return 1.5 * len(self.seeds) * self.rules.lead_in * self.agent.speed.step

    def run(self) -> Starts:
        """Play once to learn how long each game runs, then again to stop at a seeded step before its end."""
        agent = self.agent.load()
        whole = play_games(agent, self._up_to(self.rules.lead_in), self.seeds)
        chosen = {game.seed: int(draws(game.seed, "lead in").integers(game.steps)) for game in whole}
        player = Player(agent, agent.blank_memories(len(self.seeds)))
        starts: Starts = {}

        def policy(turn: Turn) -> np.ndarray:
            for memory, game in zip(player.recall(turn), turn.games, strict=True):
                if game.steps == chosen[game.seed]:
                    starts[game.seed] = {**game.snapshot(), "memory": memory}
            return player(turn)

        play(agent.spec.game, self._up_to(max(chosen.values())), self.seeds, policy, keep_screen=True)
        return {seed: starts[seed] for seed in self.seeds}

    def _up_to(self, last_step: int) -> Rules:
        return self.rules.model_copy(update={"step_limit": last_step + 1})


def find_starts(agent: AgentRef, rules: Rules, seeds: Sequence[int]) -> Workflow[Starts]:
    if not rules.lead_in:
        return {}
    # How long the scored stretch is has no bearing on where it begins.
    rules = rules.model_copy(update={"step_limit": 1})
    found = yield from results_of(LeadIns(agent, rules, block) for block in in_groups(seeds, LOCKSTEP))
    return {seed: start for starts in found for seed, start in starts.items()}


def starting_player(agent: Agent, seeds: Sequence[int], starts: Starts) -> Player:
    memories = np.stack([starts[seed]["memory"] for seed in seeds]) if starts else agent.blank_memories(len(seeds))
    return Player(agent, memories)


def play_from(
    agent: Agent, rules: Rules, seeds: Sequence[int], starts: Starts, policy: Policy, watch: Watcher | None = None
) -> list[Result]:
    """Play the agent's game. Only a watcher gets colour frames."""
    snapshots = [starts[seed] for seed in seeds] if starts else None
    return play(agent.spec.game, rules, seeds, policy, snapshots, watch, keep_screen=watch is not None)


@dataclass(frozen=True)
class PlayedBaseline:
    games: list[PlayedGame]
    off_background: int
    """Steps of the agent's own games at which the background is no longer the fill."""


@dataclass(frozen=True)
class BaselineGames(AgentJob[PlayedBaseline]):
    test: str
    rules: Rules
    seeds: tuple[int, ...]
    starts: Starts
    fill: Fill | None = None
    """For the agent's own games, which tell whether it erases."""

    returns = PlayedBaseline
    cache_folder = "games"
    urgent = True

    @property
    def seconds(self) -> float:
        steps = self.rules.step_limit if self.test == UNDELETED else min(self.rules.step_limit, RANDOM_GAME_STEPS)
        return len(self.seeds) * steps * self.agent.speed.step

    def run(self) -> PlayedBaseline:
        agent = self.agent.load()
        player = starting_player(agent, self.seeds, self.starts)
        off = 0

        def own_policy(turn: Turn) -> np.ndarray:
            nonlocal off
            off += int(self.fill.paints(agent.spec, turn.observations).sum()) if self.fill else 0
            return player(turn)

        policy = own_policy if self.test == UNDELETED else random_policy
        results = play_from(agent, self.rules, self.seeds, self.starts, policy)
        if self.test == UNDELETED and isinstance(agent.spec.game, GymSpec):
            # Every row is paired with these episodes by its seeds, so they must come out the same again.
            again = play_from(
                agent, self.rules, self.seeds, self.starts, starting_player(agent, self.seeds, self.starts)
            )
            if again != results:
                raise InputError(f"closed-loop deletion plays an episode more than once, but {UNREPEATABLE}")
        return PlayedBaseline([PlayedGame(test=self.test, **asdict(result)) for result in results], off)


def play_baselines(agent: AgentRef, protocol: Protocol, starts: Starts, random_games: int) -> Workflow[Baselines]:
    """Both baselines under the protocol, and `random_games` whole games for the random player's histogram."""
    fill = yield from fill_for(agent, protocol.fill)
    blocks = [
        BaselineGames(agent, test, protocol.rules, seeds, starts_of(starts, seeds), fill if test == UNDELETED else None)
        for test in BASELINES
        for seeds in in_groups(protocol.seeds, LOCKSTEP)
    ]
    for seeds in in_groups(range(random_games), LOCKSTEP):
        blocks.append(BaselineGames(agent, RANDOM_WHOLE, Rules(), seeds, {}))
    played = yield from results_of(blocks)
    games = [game for block in played for game in block.games]
    steps = sum(game.steps for game in games if game.test == UNDELETED)
    off = rounded(sum(block.off_background for block in played) / steps)
    game = agent.spec.game
    return Baselines(
        agent=agent.identity, environment=game.name, off_background=off, clips_rewards=bool(game.console), games=games
    )
