"""Record undeleted games step by step, and pick the states that get maps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from atari_saliency.environments.play import Turn
from atari_saliency.environments.rules import Rules
from atari_saliency.experiments.agent_blocks import AgentBlock
from atari_saliency.experiments.interface import Plan, result_of
from atari_saliency.experiments.references import AgentRef
from atari_saliency.experiments.states import spread_evenly
from atari_saliency.map_tests.closed_loop.lead_in import play_from, starting_player
from atari_saliency.map_tests.closed_loop.protocol import RecordingPlan
from atari_saliency.map_tests.closed_loop.recording import Recording, Steps
from atari_saliency.map_tests.closed_loop.starts import Starts, starts_of

CLIP_STRIDE = 2


@dataclass(frozen=True)
class RecordedGames(AgentBlock[Steps]):
    rules: Rules
    seeds: tuple[int, ...]
    starts: Starts

    returns = Steps
    cache_folder = "recordings"
    urgent = True

    @property
    def seconds(self) -> float:
        return 3 * len(self.seeds) * self.rules.step_limit * self.agent.speed.step

    def run(self) -> Steps:
        agent = self.agent.load()
        player = starting_player(agent, self.seeds, self.starts)
        games: list[list[dict[str, np.ndarray | int]]] = [[] for _ in self.seeds]

        def policy(turn: Turn) -> np.ndarray:
            memories = player.recall(turn)
            outputs = agent.outputs(turn.observations, memories)
            for index, (slot, game) in enumerate(zip(turn.slots, turn.games, strict=True)):
                games[slot].append(
                    {
                        "seeds": game.seed,
                        "steps": game.steps,
                        "observations": turn.observations[index],
                        "previous": game.frames[-2],
                        "memories": memories[index],
                        "scores": outputs.scores[index],
                        "values": outputs.value[index],
                        "colour": game.screen,
                        "ram": game.editable(),
                    }
                )
            return player.act(turn, outputs)

        def watch(turn: Turn, actions: np.ndarray, rewards: np.ndarray) -> None:
            for slot, action, reward in zip(turn.slots, actions, rewards, strict=True):
                games[slot][-1].update(actions=action, rewards=reward)

        play_from(agent, self.rules, self.seeds, self.starts, policy, watch)
        steps = [step for game in games for step in game]
        return Steps(**{key: np.stack([step[key] for step in steps]) for key in steps[0]})


def pick_states(steps: Steps, plan: RecordingPlan) -> Recording:
    spread = spread_evenly(plan.spread, len(steps.seeds))
    # The clip is the end of the longest game, where its play is furthest along.
    seeds, lengths = np.unique(steps.seeds, return_counts=True)
    longest = np.flatnonzero(steps.seeds == seeds[lengths.argmax()])[::CLIP_STRIDE]
    clip = longest[max(0, len(longest) - plan.clip) :]
    return Recording(**vars(steps), spread=spread, clip=clip)


def record(agent: AgentRef, rules: Rules, plan: RecordingPlan, seeds: Sequence[int], starts: Starts) -> Plan[Recording]:
    rules = rules.model_copy(update={"step_limit": plan.steps})
    steps = yield from result_of(RecordedGames(agent, rules, tuple(seeds), starts_of(starts, seeds)))
    return pick_states(steps, plan)
