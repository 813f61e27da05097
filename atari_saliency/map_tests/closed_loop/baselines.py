"""The two ends of the scale of scores: the agent's undeleted games, and the random player's."""

from dataclasses import asdict, dataclass

import numpy as np

from atari_saliency.core.errors import InputError
from atari_saliency.core.files import rounded
from atari_saliency.environments.gym.spec import GymSpec
from atari_saliency.environments.interface import UNREPEATABLE
from atari_saliency.environments.play import LOCKSTEP, Turn, random_policy
from atari_saliency.environments.rules import Rules
from atari_saliency.experiments.agent_blocks import AgentBlock
from atari_saliency.experiments.interface import Plan, in_blocks, results_of
from atari_saliency.experiments.practice import fill_for
from atari_saliency.experiments.references import AgentRef
from atari_saliency.map_tests.closed_loop.lead_in import play_from, starting_player
from atari_saliency.map_tests.closed_loop.protocol import Protocol
from atari_saliency.map_tests.closed_loop.records import BASELINES, RANDOM_WHOLE, UNDELETED, Baselines, PlayedGame
from atari_saliency.map_tests.closed_loop.starts import Starts, starts_of
from atari_saliency.methods.fills import Fill

RANDOM_GAME_STEPS = 300
"""About how long the random player lasts."""


@dataclass(frozen=True)
class PlayedBaseline:
    games: list[PlayedGame]
    off_background: int
    """Steps of the agent's own games at which the background is no longer the fill."""


@dataclass(frozen=True)
class BaselineGames(AgentBlock[PlayedBaseline]):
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


def play_baselines(agent: AgentRef, protocol: Protocol, starts: Starts, random_games: int) -> Plan[Baselines]:
    """Both baselines under the protocol, and `random_games` whole games for the random player's histogram."""
    fill = yield from fill_for(agent, protocol.fill)
    blocks = [
        BaselineGames(agent, test, protocol.rules, seeds, starts_of(starts, seeds), fill if test == UNDELETED else None)
        for test in BASELINES
        for seeds in in_blocks(protocol.seeds, LOCKSTEP)
    ]
    for seeds in in_blocks(range(random_games), LOCKSTEP):
        blocks.append(BaselineGames(agent, RANDOM_WHOLE, Rules(), seeds, {}))
    played = yield from results_of(blocks)
    games = [game for block in played for game in block.games]
    steps = sum(game.steps for game in games if game.test == UNDELETED)
    off = rounded(sum(block.off_background for block in played) / steps)
    game = agent.spec.game
    return Baselines(
        agent=agent.identity, environment=game.name, off_background=off, clips_rewards=bool(game.console), games=games
    )
