"""verified_gradients against its rivals on the four agents that it was tuned on, with fresh games and marks.

Run it with `python -m benchmarks.rivals`. The rivals have the best settings that benchmarks/tuning.py found.
"""

import numpy as np

from atari_saliency.analysis.pairs import separated
from atari_saliency.core.locations import SHIPPED_AGENTS
from atari_saliency.execution.opening import open_scheduler
from atari_saliency.experiments.interface import results_of
from atari_saliency.experiments.references import AgentRef, MethodRef
from atari_saliency.map_tests.assessment.measuring import AssessmentRequest
from atari_saliency.map_tests.closed_loop.measuring import measure_agent
from atari_saliency.map_tests.closed_loop.protocol import Protocol
from atari_saliency.map_tests.registry import ASSESSMENT
from atari_saliency.methods.selection import find_variant
from atari_saliency.presentation.terminal_table import print_table
from atari_saliency.verdict.judging import AgentVerdict, judge_agent

OURS = "verified_gradients"
SEEDS = {"agent1": 6000, "agent2": 6100, "a3c_breakout": 6200, "a3c_space_invaders": 6300}
GAMES = 16
METHODS = {
    OURS: {},
    "integrated_gradients_centred": {"steps": 50},
    "deeplift": {},
    "deeplift_centred": {},
    "layercam": {},
    "layercam_centred": {},
    "hsic_centred": {"samples": 384},
    "object_shapley_centred": {},
    "extremal_perturbation": {},
    "learned_mask": {},
    "sarfa": {},
    "sarfa_tuned": {"radius": 2.5, "sigma": 8.0},
    "motion": {},
    "random": {},
}
CLOSED_LOOP = Protocol(percentages=(0.1, 0.3, 2.0), games=24, seed=6400, step_limit=300)


def _method(name: str) -> MethodRef:
    return MethodRef.of(find_variant(name.removesuffix("_tuned"), METHODS[name]))


def _agent(name: str) -> AgentRef:
    return AgentRef.of_folder(SHIPPED_AGENTS / name)


def _figure(verdict: AgentVerdict, name: str, measure: str) -> str:
    """With a star if a paired test separates it from ours."""
    row = verdict.table[name]
    is_separated = any(name in pair for pair in separated(verdict.focus_pairs[measure]))
    star = "*" if is_separated and name != OURS else ""
    return f"{row[measure]:.2f} ({row[f'{measure}_low']:.2f} to {row[f'{measure}_high']:.2f}){star}"


def compare_trust() -> None:
    requests = {name: AssessmentRequest(_method(name), GAMES) for name in METHODS}
    plans = [
        ASSESSMENT.assess(_agent(name), ASSESSMENT.plan({"games": GAMES, "seed": seed}), requests)
        for name, seed in SEEDS.items()
    ]
    with open_scheduler("Assessing") as scheduler:
        finished = scheduler.run(results_of(plans))
    verdicts = {name: judge_agent({}, each.assessments, focus=OURS) for name, each in zip(SEEDS, finished, strict=True)}
    rows = []
    for name in METHODS:
        mean = np.mean([verdict.table[name]["trust"] for verdict in verdicts.values()])
        rows.append([name, *(_figure(verdict, name, "trust") for verdict in verdicts.values()), f"{mean:.2f}"])
    print_table(("trust", *SEEDS, "mean"), rows)
    plants = {name: verdict.table[OURS]["plants"] for name, verdict in verdicts.items()}
    by_agent = [[name, *(f"{score:.2f}" for score in scores.values())] for name, scores in plants.items()]
    print_table((OURS, *plants["agent2"]), by_agent)


def compare_in_closed_loop() -> None:
    requests = {name: _method(name) for name in (OURS, "motion")}
    with open_scheduler("Playing") as scheduler:
        finished = scheduler.run(measure_agent(_agent("agent2"), CLOSED_LOOP, requests))
    verdict = judge_agent(finished, focus=OURS)
    print_table(("agent2", "auc"), [[name, _figure(verdict, name, "auc")] for name in requests])


if __name__ == "__main__":
    compare_trust()
    compare_in_closed_loop()
