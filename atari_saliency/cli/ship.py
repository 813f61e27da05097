"""`atari-saliency ship` puts a training's best checkpoint, or an agent's states, among the study's shipped files."""

from argparse import ArgumentParser, Namespace

from atari_saliency.pipeline import paths
from atari_saliency.pipeline.agents import ship, ship_evaluation_states
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.released_trainings import adopt_released_training


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("agent")
    about = "put its states, and what the tests prepare, into models/assessments instead"
    parser.add_argument("--assessment", action="store_true", help=about)


def run(arguments: Namespace) -> None:
    """Carry out the command."""
    if arguments.assessment:
        folder = ship_evaluation_states(Params.load(), arguments.agent)
        print(f"Shipped the states on which {arguments.agent} is assessed to {folder}")
        return
    params = Params.load()
    if params.agent(arguments.agent).is_trained_here:
        adopt_released_training(params, arguments.agent)
    card = ship(params, arguments.agent)
    print(
        f"Shipped step {card['step']:,}, with return {card['score']['mean']}, to {paths.PRETRAINED / arguments.agent}"
    )
