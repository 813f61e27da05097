"""The search over the settings of verified_gradients' closest rivals, on the states that it was tuned on.

Run it with `python -m benchmarks.tuning`. No published run uses these seeds.
"""

import numpy as np

from atari_saliency.agents.references import AgentRef
from atari_saliency.core.files import SHIPPED_AGENTS
from atari_saliency.core.settings import Json
from atari_saliency.evaluation.assessment import AssessmentRequest, assess_agent
from atari_saliency.evaluation.results import AssessmentPlan
from atari_saliency.evaluation.verdict import judge_agent
from atari_saliency.jobs.job import results_of
from atari_saliency.jobs.scheduler import open_scheduler
from atari_saliency.methods.references import MethodRef
from atari_saliency.methods.registry import find_method
from atari_saliency.reports.tables import print_table

SEEDS = {"agent2": 9000, "a3c_breakout": 9100, "a3c_space_invaders": 9200, "agent1": 9300}
GAMES = 8
CANDIDATES: dict[str, list[Json]] = {
    "verified_gradients": [{}],
    "integrated_gradients": [
        {"output": "centred", "steps": steps, "absolute": absolute}
        for steps, absolute in ((8, False), (16, False), (50, False), (16, True))
    ],
    "deeplift": [{"output": "centred"}],
    "object_shapley": [{"output": "centred"}],
    "hsic": [{"output": "centred", "samples": 384}],
    "sarfa": [
        {"stride": stride, "radius": radius, "sigma": sigma}
        for stride, radius, sigma in ((5, 5.0, 3.0), (5, 2.5, 3.0), (5, 2.5, 8.0), (3, 1.5, 8.0))
    ],
    "extremal_perturbation": [
        {"variant": variant, "step": step, "areas": areas, "rate": rate, "iterations": iterations}
        for variant, step, areas, rate, iterations in (
            ("preserve", 3, [0.005], 0.3, 20),
            ("delete", 3, [0.005], 0.3, 20),
            ("dual", 2, [0.005], 0.3, 20),
            ("dual", 3, [0.005], 0.3, 20),
            ("dual", 4, [0.005], 0.3, 20),
            ("dual", 3, [0.002], 0.3, 20),
            ("dual", 3, [0.005], 0.05, 20),
            ("dual", 3, [0.002, 0.01], 0.1, 30),
        )
    ],
}


def main() -> None:
    requests = {
        f"{name} {settings}": AssessmentRequest(MethodRef.of(find_method(name, settings)), GAMES)
        for name, candidates in CANDIDATES.items()
        for settings in candidates
    }
    plans = [
        assess_agent(AgentRef.of_folder(SHIPPED_AGENTS / agent), AssessmentPlan(games=GAMES, seed=seed), requests)
        for agent, seed in SEEDS.items()
    ]
    with open_scheduler("Searching") as scheduler:
        finished = scheduler.run(results_of(plans))
    rows = []
    for name in requests:
        figures = [judge_agent({name: each.assessments[name]}).table[name]["trust"] or 0.0 for each in finished]
        rows.append([name, *(f"{figure:.2f}" for figure in figures), f"{np.mean(figures):.3f}"])
    print_table(("candidate", *SEEDS, "mean trust"), rows)


if __name__ == "__main__":
    main()
