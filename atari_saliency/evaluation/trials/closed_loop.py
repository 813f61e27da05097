"""Closed-loop deletion: at every step, explain the clean observation, delete, and act on what is left."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.evaluation.trials.protocol import MAIN, DeletionPlan, Protocol
from atari_saliency.evaluation.trials.recording import state_seed
from atari_saliency.evaluation.trials.starts import Starts, play_from, starting_player
from atari_saliency.evaluation.trials.treatments import TREATMENTS
from atari_saliency.games.play import Turn, random_policy
from atari_saliency.games.spec import Rules
from atari_saliency.methods.interface import Batch, Method

EXAMPLE_STEPS = (10, 20, 40, 80)
Record = dict[str, Any]


@dataclass(frozen=True)
class Block:
    """Games that run in lockstep. Their results depend on nothing outside the block."""

    test: str
    percents: tuple[float, ...]
    seeds: tuple[int, ...]


def plan_blocks(protocol: Protocol, plan: DeletionPlan, test: str) -> list[Block]:
    seeds = protocol.seeds[: plan.games]
    percents = sorted({*protocol.percentages, *(plan.extra_percentages if test == MAIN else ())})
    if plan.stop_at_threshold:
        games = [(percent, seed) for percent in percents for seed in seeds]
    else:
        # Mixing the percentages gives every block its share of short and long games.
        games = [(percent, seed) for seed in seeds for percent in percents]
    parts = [games[start : start + plan.block] for start in range(0, len(games), plan.block)]
    return [Block(test, *zip(*part, strict=True)) for part in parts]


def play_block(
    agent: Agent, method: Method, rules: Rules, block: Block, starts: Starts, shown_seed: int = -1
) -> Record:
    """Every game's result, and examples of what the agent saw in the games of `shown_seed`."""
    player, percents = starting_player(agent, block.seeds, starts), np.array(block.percents)
    effective, examples, step = np.zeros(len(percents)), [], 0

    def policy(turn: Turn) -> np.ndarray:
        nonlocal step
        memories = player.memories[turn.slots]
        seeds = np.array([state_seed(game.seed, game.steps) for game in turn.games])
        actions = agent.outputs(turn.observations, memories).scores.argmax(-1)
        maps = method(agent, Batch(turn.observations, turn.previous, memories, actions, seeds))
        treated = TREATMENTS[block.test](turn.observations, maps, percents[turn.slots], seeds, agent.spec.fill)
        effective[turn.slots] += treated.effective
        for row, slot in enumerate(turn.slots):
            if block.seeds[slot] == shown_seed and (step in EXAMPLE_STEPS or step == 0):
                frames = {"clean": turn.observations[row, ..., -1], "seen": treated.observations[row, ..., -1]}
                texts = {key: frame.tobytes().hex() for key, frame in frames.items()}
                chosen = np.flatnonzero(treated.chosen[row]).tolist()
                examples.append({"percent": block.percents[slot], "step": step, "chosen": chosen, **texts})
        step += 1
        return player.act(turn, agent.outputs(treated.observations, memories))

    results = play_from(agent, rules, block.seeds, starts, policy)
    games = [
        {"test": block.test, "percent": percent, **asdict(result), "effective": float(total / result.steps)}
        for percent, result, total in zip(block.percents, results, effective, strict=True)
    ]
    return {"games": games, "examples": examples}


def play_baseline(agent: Agent, rules: Rules, test: str, seeds: Sequence[int], starts: Starts) -> list[Record]:
    """The agent's own games if `test` is `undeleted`, else the random player's."""
    policy = starting_player(agent, seeds, starts) if test == "undeleted" else random_policy
    return [{"test": test, **asdict(result)} for result in play_from(agent, rules, seeds, starts, policy)]
