"""What an assessment will cost, before it starts."""

from collections.abc import Mapping

from atari_saliency.agents.references import AgentRef
from atari_saliency.core.settings import Json
from atari_saliency.evaluation.assessment.measuring import AssessmentRequest
from atari_saliency.evaluation.assessment.records import AssessmentPlan
from atari_saliency.jobs.progress import Cost

MAPS_A_STATE = 3.4
"""Beside its own map, a state has its share of those of the randomised network and of the twins."""
DELETIONS = 14
DETECTOR_SECONDS = 6 / (84 * 84)
"""For each pixel of a frame, to train the detector of one planted trigger."""


def assessment_cost(agent: AgentRef, plan: Json, requests: Mapping[str, AssessmentRequest]) -> Cost:
    own = AssessmentPlan.within(plan)
    speed = agent.speed
    longest = speed.episode_length or own.reference_steps + own.steps
    for_states = own.games * min(own.steps, longest)
    # A random policy plays the reference episodes too.
    for_reference = 2 * own.reference_games * min(own.reference_steps, longest)
    passes_a_state = sum(MAPS_A_STATE * each.method.rough_passes(agent.spec) + DELETIONS for each in requests.values())
    passes = own.games * own.states * passes_a_state
    detectors = len(plan.get("plants", ())) * DETECTOR_SECONDS * agent.spec.game.layout.pixels
    work = (
        f"up to {for_states:,} steps for the states, up to {for_reference:,} for the reference episodes "
        f"(`reference_games` and `reference_steps`), and about {float(f'{passes:.2g}'):,.0f} network passes"
    )
    return Cost((for_states + for_reference) * speed.step + passes * speed.network_pass + detectors, work)
