"""verified_gradients and its rivals under what it was not tuned on: deletion to blur, and marks of another family.

Run it with `python -m benchmarks.robustness`.
"""

from unittest import mock

import numpy as np

import atari_saliency
from atari_saliency.analysis.statistics import log_weights
from atari_saliency.execution.scheduler import Scheduler
from atari_saliency.execution.workers import Workers
from atari_saliency.experiments.references import AgentRef, MethodRef
from atari_saliency.experiments.states import sample_states
from atari_saliency.experiments.treatments import Treatment
from atari_saliency.map_tests.assessment.measuring import AssessmentRequest
from atari_saliency.map_tests.decisions.measuring import policy_change
from atari_saliency.map_tests.registry import ASSESSMENT
from atari_saliency.map_tests.twins import marks
from atari_saliency.methods.fills import BlurFill
from atari_saliency.methods.selection import find_variant
from atari_saliency.presentation.terminal_table import print_table
from atari_saliency.verdict.judging import judge_agent

AGENTS = ("agent1", "agent2", "a3c_breakout", "a3c_space_invaders")
METHODS = {
    "verified_gradients": {},
    "integrated_gradients_centred": {"steps": 25},
    "deeplift_centred": {},
    "sarfa": {},
    "motion": {},
    "random": {},
}
PLAN = ASSESSMENT.plan_type(games=16, seed=8100, states=4, plants=("plain", "weak", "saturated", "redundant"))
OTHER_SHAPES = {
    "diamond": lambda y, x: abs(y) + abs(x),
    "waves": lambda y, x: np.sin(5 * x + 3 * y),
    "speckles": lambda y, x: 0 * x,
}
OTHER_SIDES = (4, 10)


def under_blur(name: str) -> list[float]:
    agent = atari_saliency.load_agent(name)
    states = sample_states(agent, PLAN.seeds, PLAN.steps, PLAN.states).batch
    clean = agent.scores(states.observations, states.memories)
    figures = []
    for method, settings in METHODS.items():
        maps = find_variant(method, settings)(agent, states)
        changed = []
        for percent in PLAN.percentages:
            seen = Treatment(BlurFill())(states, maps, percent)
            changed.append(policy_change(agent, clean, agent.scores(seen.observations, states.memories)).mean())
        figures.append(float(log_weights(PLAN.percentages) @ changed))
    return figures


def with_other_marks(side: int) -> list[float]:
    agent = AgentRef.of_loaded(atari_saliency.load_agent("agent2"))
    requests = {
        row: AssessmentRequest(MethodRef.of(find_variant(row, own)), PLAN.games) for row, own in METHODS.items()
    }
    # In this process and without the store, which knows nothing of the swap.
    with mock.patch.multiple(marks, SHAPES=OTHER_SHAPES, SIDES=(side,)):
        finished = Scheduler(Workers()).run(ASSESSMENT.assess(agent, PLAN.plain(), requests))
    table = judge_agent(finished.assessments).table
    return [table[method]["twins"] for method in METHODS]


def main() -> None:
    columns = {f"blur: {name}": under_blur(name) for name in AGENTS}
    columns |= {f"twins, {side} x {side}": with_other_marks(side) for side in OTHER_SIDES}
    rows = [[method, *(f"{column[row]:.2f}" for column in columns.values())] for row, method in enumerate(METHODS)]
    print_table(("method", *columns), rows)


if __name__ == "__main__":
    main()
