"""`atari-saliency play` plays whole episodes and prints their returns."""

import json
from argparse import ArgumentParser, Namespace

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.player import play
from atari_saliency.cli.agent_arguments import add_agent, add_random_actions, load_named_agent, whole
from atari_saliency.core.files import prints_to_stderr
from atari_saliency.core.phrases import counted
from atari_saliency.environments.rollout import LOCKSTEP, StepCounter, Trajectory, distinct_episodes
from atari_saliency.environments.rules import STEP_LIMIT, Rules, usual_rules
from atari_saliency.jobs.job import in_groups
from atari_saliency.jobs.progress import step_counter
from atari_saliency.reports.tables import table_text, terminal_answer

ENDS = {"over": "by itself", "idle": "as idle", "limit": "by --steps"}
LEGEND = {
    "seed": "it decides all that is random in the episode",
    "return": "the sum of its rewards",
    "steps": "the actions that were played",
    "ended": "an idle episode has long gone without a reward",
}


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


def returns_text(episodes: list[Trajectory], arguments: Namespace, sentences: list[str]) -> str:
    """Return the episodes as a table for the terminal. `sentences` follow their mean return."""
    rows = [[str(each.seed), f"{each.episode_return:g}", str(len(each)), ENDS[each.end]] for each in episodes]
    count = counted(len(episodes), "episode")
    distinct = distinct_episodes(episodes)
    said = [f"The mean return is {mean_return(episodes):.1f} over {count}, {distinct} of them distinct.", *sentences]
    if arguments.random_actions:
        rules = Rules()
        said.append(
            f"{100 * rules.random_share:g} % of the actions in the first {rules.random_steps} steps were random, so "
            "that episodes differ; --no-random-actions turns that off."
        )
    return terminal_answer(table_text(list(LEGEND), rows, left=0), LEGEND, said)


def mean_return(episodes: list[Trajectory]) -> float:
    """Return the mean of the episodes' returns."""
    return float(np.mean([episode.episode_return for episode in episodes]))


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    add_agent(parser)
    add_episodes(parser, usual=10, most=10_000)
    parser.add_argument("--seed", type=whole(0, 2**62), default=0, help="the first episode's seed; the others count up")
    parser.add_argument("--json", action="store_true")


def run(arguments: Namespace) -> None:
    """Carry out the command."""
    seeds = range(arguments.seed, arguments.seed + arguments.games)
    with prints_to_stderr():
        agent = load_named_agent(arguments)
        agent.spec.game.refuse_recordings("playing")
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
    print(returns_text(episodes, arguments, []))
