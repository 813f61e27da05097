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
    """Play the episodes of these seeds, while a bar counts the steps."""
    with step_counter("Playing") as counter:
        return [
            each
            for some in in_groups(seeds, LOCKSTEP)
            for each in play(agent, rules, some, StepCounter(counter.update))
        ]


def mean_return(episodes: list[Trajectory]) -> float:
    """Return the mean of the episodes' returns."""
    return float(np.mean([episode.episode_return for episode in episodes]))


def mention_random_actions(arguments: Namespace) -> None:
    """Tell the user if some actions were random."""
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
        episodes = whole_episodes_of(
            agent, usual_rules(agent.spec.game, arguments.steps, arguments.random_actions), seeds
        )
    if arguments.json:
        columns = {
            "scores": [episode.episode_return for episode in episodes],
            "ends": [episode.end for episode in episodes],
        }
        print(json.dumps({**columns, "steps": list(map(len, episodes)), "distinct_games": distinct_episodes(episodes)}))
        return
    for episode in episodes:
        ending = {"over": "", "idle": ", ended as idle", "limit": ", cut by --steps"}[episode.end]
        print(f"seed {episode.seed}: {episode.episode_return:g} points in {len(episode)} steps{ending}")
    print(
        f"mean {mean_return(episodes):.1f} over {len(episodes)} games, {distinct_episodes(episodes)} of them distinct"
    )
    mention_random_actions(arguments)
