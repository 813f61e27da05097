"""How the order of the benchmark's rows in the decisions test depends on the fill that the test deletes to.

Run it with `python -m benchmarks.fills`. It takes a share of the benchmark's states, on one agent of each kind in each
environment with discrete actions, where all rows have a meaning.
"""

import numpy as np

from atari_saliency.agents.references import AgentRef
from atari_saliency.core.files import SHIPPED_AGENTS
from atari_saliency.evaluation.assessment import AssessmentRequest, FinishedAssessments, assess_agent
from atari_saliency.evaluation.metrics import order_agreement
from atari_saliency.evaluation.results import AssessmentPlan
from atari_saliency.evaluation.verdict import judge_agent
from atari_saliency.jobs.job import Workflow, results_of
from atari_saliency.jobs.scheduler import open_scheduler
from atari_saliency.methods.registry import CONTROLS
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.paths import PARAMS, PUBLISHED
from atari_saliency.pipeline.planning import assessment_of
from atari_saliency.pipeline.yaml_files import read_yaml
from atari_saliency.reports.tables import print_table

OURS = "verified_gradients"
FILLS = ["usual", "donor", "grey", "blur"]
AGENTS = [
    "agent2",
    "a3c_breakout",
    "dqn_space_invaders",
    "a3c_space_invaders",
    "dqn_pong",
    "dqn_seaquest",
    "dqn_ms_pacman",
    "dqn_qbert",
    "dqn_road_runner",
    "ppo_door_key",
]
GAMES = 24
STATES = 2


def _assess(params: Params, agent: str) -> Workflow[FinishedAssessments]:
    plan = AssessmentPlan.parse(assessment_of(params, agent).plain() | {"fills": FILLS, "plants": []}, "")
    requests = {name: AssessmentRequest(params.method_ref(name), GAMES, STATES) for name in params.methods}
    return assess_agent(AgentRef.of_folder(SHIPPED_AGENTS / agent), plan, requests)


def _decisions(params: Params) -> np.ndarray:
    """(fills, rows, agents)."""
    with open_scheduler("Assessing") as scheduler:
        finished = scheduler.run(results_of(_assess(params, agent) for agent in AGENTS))
    tables = [judge_agent(each.assessments).table for each in finished]
    return np.array([[[table[name]["fills"][fill] for table in tables] for name in params.methods] for fill in FILLS])


def main() -> None:
    params = Params(read_yaml(PUBLISHED / "benchmark" / PARAMS))
    names = list(params.methods)
    decisions = _decisions(params)
    means = decisions.mean(-1)
    real = means[:2].mean(0)
    print_table(
        ("row", *FILLS), [[names[row], *(f"{each:.2f}" for each in means[:, row])] for row in np.argsort(-real)]
    )

    is_method = ~np.isin(names, CONTROLS)
    ours = names.index(OURS)
    summary = []
    for fill, by_agent, mean in zip(FILLS, decisions, means, strict=True):
        correlation, _ = order_agreement(mean[is_method], real[is_method])
        place = (mean > mean[ours]).sum() + 1
        first_on = (by_agent.argmax(0) == ours).sum()
        summary.append([fill, f"{correlation:.2f}", names[mean.argmax()], str(place), str(first_on)])
    print_table(("fill", "correlation with real fills", "first", "our place", "agents on which ours is first"), summary)


if __name__ == "__main__":
    main()
