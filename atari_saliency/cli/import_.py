"""`atari-saliency import` turns an agent that was trained elsewhere into an agent folder."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from atari_saliency import loading
from atari_saliency.agents.engines.choice import asked_placement
from atari_saliency.agents.spec import Level
from atari_saliency.cli.agent_arguments import add_agent, agent_settings
from atari_saliency.cli.play import add_episodes, mean_return, returns_text, whole_episodes_of
from atari_saliency.core.errors import InputError
from atari_saliency.core.files import refuse_unwritable, replacing
from atari_saliency.environments.rollout import RANDOM_POLICY, rollout
from atari_saliency.environments.rules import usual_rules


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    add_agent(parser, "file", metavar="FILE", help="Keras, Stable-Baselines3, CleanRL or ONNX file, or module:function")
    parser.add_argument("--out", type=Path, help="the new folder (default: agents/<the file's name>)")
    add_episodes(parser, usual=3, most=200)


def run(arguments: Namespace) -> None:
    """Carry out the command."""
    out = arguments.out or Path("agents", Path(arguments.file.partition(":")[0]).stem)
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} exists already; remove it, or name another folder with --out")
    refuse_unwritable(out)
    placement = asked_placement(arguments.device, arguments.precision)
    imported = loading.import_agent(arguments.file, arguments.game, agent_settings(arguments))
    if imported.spec.game.recorded_episodes:
        with replacing(out) as folder:
            imported.save(folder)
        print(f"Wrote {out}\nIt has only recordings, so no episode was played. `audit` sets it against their actions.")
        return
    seeds = range(arguments.games)
    print(f"playing {len(seeds)} whole episodes to check the import", file=sys.stderr)
    rules = usual_rules(imported.spec.game, arguments.steps, arguments.random_actions)
    episodes = whole_episodes_of(imported.agent.placed(placement), rules, seeds)
    score = mean_return(episodes)
    chance = mean_return(rollout(RANDOM_POLICY, imported.spec.game, rules, seeds))
    with replacing(out) as folder:
        imported.save(
            folder, score={"mean": round(score, 1), "scores": [episode.episode_return for episode in episodes]}
        )
    print(f"Wrote {out}")
    if imported.agent.level < Level.OPERATIONS:
        print(f"Some methods will refuse it: {imported.agent.limit}.")
    sentences = [
        f"A random policy gets {chance:.1f}.",
        "If you know a far higher return, check the preprocessing: `atari-saliency import --help`.",
    ]
    print(f"\n{returns_text(episodes, arguments, sentences)}")
