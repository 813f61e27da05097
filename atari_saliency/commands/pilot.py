"""`atari-saliency pilot`: how long a closed-loop stretch must be for an agent."""

from argparse import Namespace

from atari_saliency.commands.assess import agent_for_workers
from atari_saliency.environments.rules import Rules
from atari_saliency.evaluation.closed_loop.pilot import ENOUGH_ERRORS, SEEDS, pilot
from atari_saliency.jobs.scheduler import open_scheduler
from atari_saliency.reports.tables import print_table


def size_stretch(arguments: Namespace) -> None:
    with agent_for_workers(arguments.agent, arguments) as agent, open_scheduler("Playing") as scheduler:
        stretches = scheduler.run(pilot(agent, Rules(lead_in=arguments.lead_in), arguments.games))
    rows = [
        [str(each.steps), *(f"{value:.1f}" for value in (each.undeleted, each.chance, each.errors))]
        for each in stretches
    ]
    print_table(("steps", "undeleted", "chance", f"lead in standard errors of {arguments.games} games"), rows, left=0)
    enough = next((each.steps for each in stretches if each.errors >= ENOUGH_ERRORS), None)
    advice = f"Set step_limit to {enough}." if enough else "No stretch is long enough; play more games."
    scores = "Clipped scores" if agent.spec.game.console else "Scores"
    print(f"\n{scores} over {len(SEEDS)} games. A lead of {ENOUGH_ERRORS} standard errors is wanted. {advice}")
