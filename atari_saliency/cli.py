"""The arguments of the `atari-saliency` command."""

import argparse
import re
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from atari_saliency import __version__
from atari_saliency.core.errors import InputError, exit_on_bad_input
from atari_saliency.core.processes import keep_to_one_thread

AGENT_HELP = "the name of a shipped agent or of this study's, an agent folder, a model file, or module:function"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see `{self.prog} --help`")


def _whole(least: int, most: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"must be from {least:,} to {most:,}")
        return int(text)

    return whole_number


def _one_or_two(text: str) -> int | tuple[int, int]:
    if not (match := re.fullmatch(r"(\d+)(?:[-x,](\d+))?", text.strip())):
        raise argparse.ArgumentTypeError("must be a whole number, or two as in 2-4 or 105x80")
    return (int(match[1]), int(match[2])) if match[2] else int(match[1])


def _shape(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"\d+(x\d+)*", text.strip()):
        raise argparse.ArgumentTypeError("must be a whole number, or several as in 32x5x5")
    return tuple(map(int, text.split("x")))


def _add_preprocessing(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("for a model file or a callable; the defaults follow its library").add_argument
    add(
        "--env",
        help="a Gymnasium id, or a module:function that builds the wrapped environment; nothing is then assumed",
    )
    add("--game", help="instead, an Atari environment, such as breakout or SpaceInvaders")
    add(
        "--preprocess",
        metavar="HOW",
        help="sb3, cleanrl, cleanrl_legacy, or a module:function from an RGB screen to a uint8 frame",
    )
    add(
        "--crop",
        nargs="*",
        type=int,
        metavar="LINE",
        help="the first line kept and the first dropped; none for the whole screen",
    )
    add("--resize", choices=("nearest", "area"))
    add("--max-pool", action=argparse.BooleanOptionalAction, help="take the maximum of a step's last two screens")
    add("--frames-per-step", type=_one_or_two, metavar="N", help="one number, or a range such as 2-4")
    add("--all-actions", action=argparse.BooleanOptionalAction, help="the joystick's 18 (default: as the model has)")
    add("--sticky", type=float, metavar="P", help="the chance that a frame repeats the previous action")
    add("--serve", metavar="ACTION", help="forced at the start and after a lost life: FIRE, or none")
    add("--input-max", type=int, choices=(1, 255), help="the value that the model expects for white")
    add("--action-rule", choices=("greedy", "sampled"))
    add("--fill", type=int, metavar="GREY", help="the background's grey level (default: the commonest)")
    add("--size", type=_one_or_two, metavar="N", help="a frame's side (default 84), or a size such as 105x80")
    add("--stack", type=int, metavar="N", help="a callable's frames per observation (default 4)")
    add("--memory", type=_shape, nargs="+", metavar="N", help="each memory's length, or its shape as in 32x5x5")
    add("--frames-first", action=argparse.BooleanOptionalAction, help="the model takes (N, frames, H, W)")
    add("--forget-at-lost-life", action=argparse.BooleanOptionalAction, help="clear the memory when a life is lost")
    add("--checkpoint", metavar="FILE", help="a state dict for the PyTorch module that module:function builds")
    add("--trusted", action="store_true", default=None, help="let a file of Keras or Stable-Baselines3 run its code")


def _add_watch_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    step = _whole(0, 1_000_000)
    count = _whole(1, 1_000_000)
    add("agent", metavar="AGENT", help=AGENT_HELP)
    add("--seed", type=_whole(0, 2**62), default=0)
    add(
        "--method",
        action="append",
        default=[],
        help="a built-in method or module:function (default: a quick, good one)",
    )
    add("--set", action="append", default=[], metavar="METHOD.KEY=VALUE", help="a setting of a method")
    add("--out", type=Path, help=".html, .gif, .mp4 or .webm (default: game.html)")
    add("--steps", type=step, nargs=2, metavar=("FROM", "TO"), help="explain only these steps, without the last")
    add("--before-lost-lives", type=count, metavar="N", help="explain only N steps around each last chance")
    add = parser.add_argument_group("what if").add_argument
    add("--what-if", type=step, metavar="STEP", help="play on from this step, once for each change below")
    add("--delete", type=float, action="append", default=[], metavar="PERCENT", help="the top of each method's map")
    add("--delete-to", default="usual", metavar="FILL", help="usual (the default), donor, grey or blur")
    add("--action", action="append", default=[], help="play this instead, as in LEFT, or --action=-1,0,0")
    add("--hold", type=count, metavar="N", help="steps that a change lasts (default: all for --delete, 1 for --action)")
    add("--play-on", type=count, default=200, metavar="N", help="steps to compare (default: 200)")


def _add_audit_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("agents", metavar="AGENT", nargs="+", help=AGENT_HELP)
    add("--region", action="append", default=[], metavar="NAME=T,L,B,R", help="in pixels of the agent's own frame")
    add("--grid", type=int, metavar="N", help="without --region, so many regions along each side (default: 3)")
    add("--thing", action="append", default=[], metavar="NAME=PLACE,...", help="its addresses, or attributes of --env")
    add("--only", action="append", default=[], metavar="PART", help="audit this part alone, in all episodes; repeat it")
    add("--games", type=int, help="episodes (default: 32, and down to 12 if they are long)")
    add("--steps", type=int, help="cut an episode that has not ended after so many (default: 10,000)")
    add("--states", type=int, help="sampled from each episode for `changes` (default: 16)")
    add("--seed", type=int, help="of the first episode (default: 0)")
    add("--json", action="store_true", help="print all figures")
    add("--out", type=Path, action="append", default=[], metavar="FILE", help="the page (.html), or the audit (.json)")
    add = parser.add_argument_group("for continuous integration; the exit status is 3 if one fails").add_argument
    add("--require", action="append", default=[], metavar="RULE", help="as in 'opponent.changes<0.05' or 'return>15'")
    add("--against", type=Path, metavar="AUDIT.json", help="fail where the agent is shown to be worse than in this one")


def _add_assessment_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the other keys of `assessment` in docs/params.md").add_argument
    add("--steps", type=int, help="the states come from so many first steps of each episode (default: 1,200)")
    add("--states", type=int, help="from each episode (default: 8)")
    add("--percentages", type=float, nargs="+", metavar="PERCENT", help="of the pixels, to delete")
    add("--fills", nargs="+", metavar="FILL", help="any of usual, donor, grey and blur (default: usual donor)")
    add("--merge-actions", action=argparse.BooleanOptionalAction, help="count actions that do the same as one")
    add("--plants", nargs="*", metavar="PLANT", help="the kinds of planted trigger; none leaves out the twin test")
    add("--twin-states", type=int, metavar="N", help="from each episode, for each planted trigger (default: 1)")
    add("--reference-games", type=int, metavar="N", help="episodes that give the fills and the return (default: 8)")
    add("--reference-steps", type=int, metavar="N", help="the most steps in each of those (default: 1,500)")


def _add_figure_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--verdict", type=Path, default=Path("metrics/verdict.json"), help="default: metrics/verdict.json")
    add("--agent", help="default: the only one, or the mean over all")
    add("--measure", help="a figure in the verdict's rows (default: the one that orders them)")
    add("--row", action="append", default=[], metavar="NAME[=PRINTED]", help="default: the best eight, and a control")
    add("--highlight", metavar="NAME")
    add(
        "--out",
        type=Path,
        default=Path("ranking"),
        help="one .svg, .pdf or .tex file, or a name that gets all three (default: ranking)",
    )


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="atari-saliency", description="Find out what an agent depends on, and which saliency maps of it are true."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, handler: str, summary: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary)
        added.set_defaults(handler=handler)
        return added

    explain = command("explain", "agents.explain", "write the raw maps of given states")
    explain.add_argument("agent", metavar="AGENT", help=AGENT_HELP)
    explain.add_argument("--method", required=True, help="a built-in method, or module:function")
    explain.add_argument("--states", required=True, type=Path, help=".npy or .npz with uint8 (N, H, W, frames)")
    explain.add_argument("--out", required=True, type=Path, help=".npy for float32 (N, H, W)")
    explain.add_argument("--per-frame", action="store_true", help="a map of each stacked frame, (N, H, W, frames)")
    explain.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="a setting of the method")

    play = command("play", "agents.play_agent", "play whole games and print their scores")
    play.add_argument("agent", metavar="AGENT", help=AGENT_HELP)
    play.add_argument("--games", type=_whole(1, 10_000), default=10)
    play.add_argument("--seed", type=_whole(0, 2**62), default=0, help="the first game's seed; the others count up")
    play.add_argument("--json", action="store_true")

    importer = command("import", "agents.import_agent", "turn an agent that was trained elsewhere into an agent folder")
    importer.add_argument(
        "file", metavar="FILE", help="Keras, Stable-Baselines3, CleanRL or ONNX file, or module:function"
    )
    importer.add_argument("--out", type=Path, help="the new folder (default: agents/<the file's name>)")
    importer.add_argument("--games", type=_whole(1, 200), default=3, help="games played to check the import")

    assess = command("assess", "assess.assess", "rank methods on one agent by trust, without a study")
    assess.add_argument("agent", metavar="AGENT", help=AGENT_HELP)
    assess.add_argument(
        "--method", action="append", default=[], help="a built-in method or module:function (default: the cheap ones)"
    )
    assess.add_argument("--set", action="append", default=[], metavar="METHOD.KEY=VALUE", help="a setting of a method")
    assess.add_argument("--games", type=_whole(1, 10_000), default=24)
    assess.add_argument(
        "--seed", type=_whole(0, 2**62), default=0, help="of the first game, and of all that the tests draw"
    )
    _add_assessment_arguments(assess)
    assess.add_argument("--json", action="store_true", help="print the verdict as verdict.json has it")
    assess.add_argument("--out", type=Path, metavar="REPORT.html", help="also write the report")

    audit = command("audit", "audit.audit", "find out what an agent depends on, or how several differ")
    _add_audit_arguments(audit)
    watch = command("watch", "watch.watch", "play one game, and show it with maps")
    _add_watch_arguments(watch)
    pilot = command("pilot", "pilot.size_stretch", "find how many steps closed-loop deletion needs on an agent")
    pilot.add_argument("agent", metavar="AGENT", help=AGENT_HELP)
    pilot.add_argument("--games", type=_whole(5, 10_000), default=10, help="the fewest that a method will play")
    pilot.add_argument("--lead-in", type=_whole(0, 1_000_000), default=0, help="as protocol.lead_in")
    for takes_agent in (explain, play, importer, assess, audit, watch, pilot):
        _add_preprocessing(takes_agent)
    for plays in (play, importer):
        plays.add_argument("--steps", type=_whole(1, 1_000_000), default=27_000, help="cut an episode after so many")
    for plays, default in ((play, True), (importer, True), (watch, False)):
        plays.add_argument(
            "--random-actions",
            action=argparse.BooleanOptionalAction,
            default=default,
            help=f"10 %% random actions in the first 300 steps (default: {'yes' if default else 'no'})",
        )
    _add_figure_arguments(command("figure", "figure.figure", "write chosen rows as a chart and a table for a paper"))

    command("init", "study.init", "create a study in an empty folder").add_argument("folder", metavar="DIR", type=Path)
    command("run", "study.run", "measure the whole study on all cores, and record it in DVC")
    store = command("store", "study.store", "show or clear the store of finished games, maps and trainings")
    store.add_argument("--clear", action="store_true", help="remove all games and maps")
    store.add_argument("--clear-all", action="store_true", help="also remove finished and unfinished trainings")
    command("dag", "study.dag", "write dvc.yaml from the names in params.yaml")
    command("preset", "study.preset", "write a preset into params.yaml").add_argument(
        "name", help="a file in presets/, such as full"
    )
    compare = command("compare", "results.compare", "show which results changed by more than their noise")
    compare.add_argument("before", metavar="REV", help="a git revision, a DVC experiment, or `workspace`")
    compare.add_argument("after", metavar="REV", nargs="?", default="workspace")
    ship = command("ship", "study.ship", "put a training's best checkpoint into models/pretrained")
    ship.add_argument("agent")
    ship.add_argument(
        "--assessment",
        action="store_true",
        help="put its states, and what the tests prepare, into models/assessments instead",
    )
    command("publish", "results.publish", "copy the finished results to docs/results/NAME").add_argument(
        "name", metavar="NAME"
    )
    report = command("report", "results.report", "rebuild published runs' tables and reports from their games")
    report.add_argument("runs", metavar="RUN", type=Path, nargs="*", help="default: every run in docs/results")
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    keep_to_one_thread()
    with exit_on_bad_input():
        arguments = _parser().parse_args(argv)
        module, _, function = arguments.handler.partition(".")
        command = getattr(import_module(f"atari_saliency.commands.{module}"), function)
        # This loads NumPy, which must come after the threads are set.
        from atari_saliency.jobs.store import with_restarts

        with_restarts(partial(command, arguments))
