"""`atari-saliency play` plays whole episodes and prints their returns."""

import json
import sys
from argparse import ArgumentParser, Namespace

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.player import play
from atari_saliency.cli.agent_arguments import add_agent, add_random_actions, load_named_agent, whole
from atari_saliency.core.files import prints_to_stderr
from atari_saliency.environments.rollout import LOCKSTEP, StepCounter, Trajectory, distinct_episodes
from atari_saliency.environments.rules import STEP_LIMIT, Rules, usual_rules
from atari_saliency.jobs.job import in_groups
from atari_saliency.jobs.progress import step_counter


def add_episodes(parser: ArgumentParser, usual: int, most: int) -> None:
    """Add the flags that say how many episodes are played, and how."""
    parser.add_argument("--games", type=whole(1, most), default=usual, help=f"episodes to play (default: {usual})")
    parser.add_argument("--steps", type=whole(1, 1_000_000), default=STEP_LIMIT, help="cut an episode after so many")
    add_random_actions(parser, default=True)


def whole_episodes_of(agent: Agent, rules: Rules, seeds: range) -> list[Trajectory]:
    with step_counter("Playing") as counter:
        return [
            each
            for some in in_groups(seeds, LOCKSTEP)
            for each in play(agent, rules, some, StepCounter(counter.update))
        ]


def mean_return(games: list[Trajectory]) -> float:
    return float(np.mean([game.episode_return for game in games]))


def mention_random_actions(arguments: Namespace) -> None:
    if arguments.random_actions:
        rules = Rules()
        print(
            f"{100 * rules.random_share:g} % of the actions in each game's first {rules.random_steps} steps were "
            "random, so that games differ; --no-random-actions turns that off.",
            file=sys.stderr,
        )


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    add_agent(parser)
    add_episodes(parser, usual=10, most=10_000)
    parser.add_argument("--seed", type=whole(0, 2**62), default=0, help="the first game's seed; the others count up")
    parser.add_argument("--json", action="store_true")


def run(arguments: Namespace) -> None:
    """Carry out the command."""
    seeds = range(arguments.seed, arguments.seed + arguments.games)
    with prints_to_stderr():
        agent = load_named_agent(arguments)
        games = whole_episodes_of(agent, usual_rules(agent.spec.game, arguments.steps, arguments.random_actions), seeds)
    if arguments.json:
        columns = {"scores": [game.episode_return for game in games], "ends": [game.end for game in games]}
        print(json.dumps({**columns, "steps": list(map(len, games)), "distinct_games": distinct_episodes(games)}))
        return
    for game in games:
        ending = {"over": "", "idle": ", ended as idle", "limit": ", cut by --steps"}[game.end]
        print(f"seed {game.seed}: {game.episode_return:g} points in {len(game)} steps{ending}")
    print(f"mean {mean_return(games):.1f} over {len(games)} games, {distinct_episodes(games)} of them distinct")
    mention_random_actions(arguments)
