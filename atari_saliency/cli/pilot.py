"""`atari-saliency pilot` finds how many steps closed-loop deletion needs on an agent."""

from argparse import ArgumentParser, Namespace

from atari_saliency.cli.agent_arguments import add_agent, agent_for_workers, whole
from atari_saliency.environments.rules import Rules
from atari_saliency.evaluation.closed_loop.pilot import ENOUGH_ERRORS, SEEDS, pilot
from atari_saliency.jobs.scheduler import open_scheduler
from atari_saliency.reports.tables import table_text, terminal_answer


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    add_agent(parser)
    parser.add_argument("--games", type=whole(5, 10_000), default=10, help="the fewest that a method will play")
    parser.add_argument("--lead-in", type=whole(0, 1_000_000), default=0, help="as protocol.lead_in")


def run(arguments: Namespace) -> None:
    """Carry out the command."""
    with agent_for_workers(arguments.agent, arguments) as agent, open_scheduler("Playing") as scheduler:
        stretches = scheduler.run(pilot(agent, Rules(lead_in=arguments.lead_in), arguments.games))
    rows = [
        [str(each.steps), *(f"{value:.1f}" for value in (each.undeleted, each.chance, each.errors))]
        for each in stretches
    ]
    rewards = "the mean return, with each reward as +1 or -1" if agent.spec.game.console else "the mean return"
    legend = {
        "steps": "the length of the stretch that counts",
        "agent": f"{rewards}, in {len(SEEDS)} episodes",
        "random": "the same for a random policy",
        "lead": f"their difference, in standard errors of {arguments.games} episodes",
    }
    enough = next((each.steps for each in stretches if each.errors >= ENOUGH_ERRORS), None)
    advice = f"Set step_limit to {enough}." if enough else "No stretch is long enough; play more episodes."
    sentences = [advice, f"A lead of {ENOUGH_ERRORS} standard errors is wanted."]
    print(terminal_answer(table_text(list(legend), rows, left=0), legend, sentences))
