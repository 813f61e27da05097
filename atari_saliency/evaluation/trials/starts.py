"""Where scored games begin: at the start, or after a lead-in that the agent plays undeleted."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from atari_saliency.agents.agent import Agent, Player, play_games
from atari_saliency.files import read_arrays, write_arrays
from atari_saliency.games.play import Policy, Result, Snapshot, Turn, Watcher, play
from atari_saliency.games.seeds import draws
from atari_saliency.games.spec import Rules

FORMAT = 1
Starts = dict[int, Snapshot]
"""By seed: the game's snapshot, with the agent's `memory` at that moment. Empty without a lead-in."""


def find_starts(agent: Agent, rules: Rules, seeds: Sequence[int]) -> Starts:
    """Play once to learn how long each game runs, then again to stop at a seeded step before its end."""
    if not rules.lead_in:
        return {}
    lengths = [
        game.steps for game in play_games(agent, rules.model_copy(update={"step_limit": rules.lead_in + 1}), seeds)
    ]
    chosen = {seed: int(draws(seed, "lead in").integers(length)) for seed, length in zip(seeds, lengths, strict=True)}
    player, starts = Player(agent, agent.blank_memories(len(seeds))), {}

    def policy(turn: Turn) -> np.ndarray:
        for slot, game in zip(turn.slots, turn.games, strict=True):
            if game.steps == chosen[game.seed]:
                starts[game.seed] = {**game.snapshot(), "memory": player.memories[slot].copy()}
        return player(turn)

    play(
        agent.spec.game,
        rules.model_copy(update={"step_limit": max(chosen.values()) + 1}),
        seeds,
        policy,
        keep_colour=True,
    )
    return {seed: starts[seed] for seed in seeds}


def starting_player(agent: Agent, seeds: Sequence[int], starts: Starts) -> Player:
    memories = np.stack([starts[seed]["memory"] for seed in seeds]) if starts else agent.blank_memories(len(seeds))
    return Player(agent, memories)


def play_from(
    agent: Agent, rules: Rules, seeds: Sequence[int], starts: Starts, policy: Policy, watch: Watcher | None = None
) -> list[Result]:
    """Play the agent's game. Only a watcher gets colour frames."""
    snapshots = [starts[seed] for seed in seeds] if starts else None
    return play(agent.spec.game, rules, seeds, policy, snapshots, watch, keep_colour=watch is not None)


def only(starts: Starts, seeds: Sequence[int]) -> Starts:
    return {seed: starts[seed] for seed in seeds} if starts else {}


def write_starts(path: Path, starts: Starts) -> None:
    write_arrays(path, FORMAT, {f"{seed}.{key}": part for seed, start in starts.items() for key, part in start.items()})


def read_starts(path: Path) -> Starts:
    starts: Starts = {}
    for name, part in read_arrays(path, FORMAT, "run `dvc repro record_episode`").items():
        seed, key = name.split(".")
        starts.setdefault(int(seed), {})[key] = part
    return starts
