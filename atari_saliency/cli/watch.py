"""`atari-saliency watch` shows one episode with maps, as a page or a film."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from atari_saliency import api
from atari_saliency.cli.agent_arguments import (
    add_agent,
    add_methods,
    add_random_actions,
    agent_inputs,
    chosen_methods,
    load_named_agent,
    whole,
)
from atari_saliency.core.errors import InputError
from atari_saliency.core.files import refuse_bad_output, refuse_foreign_files
from atari_saliency.methods.registry import watched_by_default
from atari_saliency.reports.episode.watched import SUFFIXES, WhatIfPlan

DEFAULT_OUT = Path("game.html")


def _changes(arguments: Namespace) -> list[WhatIfPlan]:
    changes = [{"delete": (percent,)} for percent in arguments.delete] + [{"action": name} for name in arguments.action]
    if bool(changes) != (arguments.what_if is not None):
        raise InputError(
            "a what-if needs a step and a change, as in --what-if 800 --delete 2, or --what-if 800 --action LEFT"
        )
    shared = {
        "step": arguments.what_if,
        "hold": arguments.hold,
        "steps": arguments.play_on,
        "fill": arguments.delete_to,
    }
    return [WhatIfPlan.parse({**shared, **change}, "") for change in changes]


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    add = parser.add_argument
    step = whole(0, 1_000_000)
    count = whole(1, 1_000_000)
    add_agent(parser)
    add_methods(parser, "a quick, good one")
    add_random_actions(parser, default=False)
    add("--seed", type=whole(0, 2**62), default=0, help="of the episode, or its number in the recordings")
    add("--out", type=Path, help=".html, .gif, .mp4 or .webm (default: game.html)")
    add("--steps", type=step, nargs=2, metavar=("FROM", "TO"), help="explain only these steps, without the last")
    add("--before-lost-lives", type=count, metavar="N", help="explain only N steps around each last chance")
    add = parser.add_argument_group("what if").add_argument
    add("--what-if", type=step, metavar="STEP", help="play on from this step, once for each change below")
    add("--delete", type=float, action="append", default=[], metavar="PERCENT", help="the top of each method's map")
    add("--delete-to", default="usual", metavar="FILL", help="`usual` (the default), `donor`, `grey` or `blur`")
    add("--action", action="append", default=[], help="play this instead, as in LEFT, or --action=-1,0,0")
    add("--hold", type=count, metavar="N", help="steps that a change lasts (default: all for --delete, 1 for --action)")
    add("--play-on", type=count, default=200, metavar="N", help="steps to compare (default: 200)")


def run(arguments: Namespace) -> None:
    """Carry out the command."""
    out = arguments.out or DEFAULT_OUT
    refuse_bad_output(out, SUFFIXES, agent_inputs(arguments))
    if not arguments.out:
        refuse_foreign_files(out)
    changes = _changes(arguments)
    agent = load_named_agent(arguments)
    for change in changes:
        change.refuse_misfit(agent.spec.game)
    episode = api.watch(
        agent,
        chosen_methods(arguments, watched_by_default(agent.access)),
        seed=arguments.seed,
        steps=arguments.steps,
        before_lost_lives=arguments.before_lost_lives,
        random_actions=arguments.random_actions,
        name=Path(arguments.agent).stem,
    )
    deletable = [row for row, entry in episode.viewing.entries.items() if entry == agent.spec.game.form.name]
    try:
        for change in changes:
            for method in deletable if change.delete else [None]:
                percent = change.delete[0] if change.delete else None
                episode.what_if(change.step, percent, change.action, method, change.hold, change.steps, change.fill)
    finally:
        # The episode and its maps may have taken long, so a what-if that fails must not lose them.
        episode.save(out)
        print(f"Wrote {out}\n\n{episode!r}")
