"""verified_gradients against its rivals in the environments that it was tuned in, with fresh games and marks.

Run it with `python -m benchmarks.rivals`.
"""

from atari_saliency.analysis.pairs import separated
from atari_saliency.core.locations import SHIPPED_AGENTS
from atari_saliency.execution.opening import open_scheduler
from atari_saliency.experiments.interface import results_of
from atari_saliency.experiments.references import AgentRef, MethodRef
from atari_saliency.map_tests.assessment.measuring import AssessmentRequest
from atari_saliency.map_tests.registry import ASSESSMENT
from atari_saliency.methods.selection import find_variant
from atari_saliency.presentation.cells import shown
from atari_saliency.presentation.terminal_table import print_table
from atari_saliency.verdict.judging import AgentVerdict, judge_agent

OURS = "verified_gradients"
SEEDS = {"dqn_space_invaders": 6000, "agent2": 6100, "a3c_breakout": 6200, "a3c_space_invaders": 6300}
GAMES = 16
METHODS = {
    OURS: {},
    "deeplift_centred": {},
    "deeplift_centred_usual": {"baseline": "usual"},
    "integrated_gradients_centred": {"steps": 16},
    "integrated_gradients_centred_usual": {"steps": 16, "baseline": "usual"},
    "guided_backprop_centred": {},
    "motion": {},
    "random": {},
}


def _method(name: str) -> MethodRef:
    return MethodRef.of(find_variant(name.removesuffix("_usual"), METHODS[name]))


def _agent(name: str) -> AgentRef:
    return AgentRef.of_folder(SHIPPED_AGENTS / name)


def _figure(verdict: AgentVerdict, name: str, measure: str) -> str:
    """With a star if a paired test separates it from ours."""
    row = verdict.table[name]
    is_separated = any(name in pair for pair in separated(verdict.focus_pairs[measure]))
    star = "*" if is_separated and name != OURS else ""
    return f"{row[measure]:.2f} ({row[f'{measure}_low']:.2f} to {row[f'{measure}_high']:.2f}){star}"


def _verdicts(**plan: object) -> dict[str, AgentVerdict]:
    requests = {name: AssessmentRequest(_method(name), GAMES) for name in METHODS}
    plans = [
        ASSESSMENT.assess(_agent(name), ASSESSMENT.plan({"games": GAMES, "states": 6, "seed": seed, **plan}), requests)
        for name, seed in SEEDS.items()
    ]
    with open_scheduler("Assessing") as scheduler:
        finished = scheduler.run(results_of(plans))
    return {name: judge_agent({}, each.assessments, focus=OURS) for name, each in zip(SEEDS, finished, strict=True)}


def _print(verdicts: dict[str, AgentVerdict], measure: str, title: str) -> None:
    rows = [[name, *(_figure(verdict, name, measure) for verdict in verdicts.values())] for name in METHODS]
    print_table((title, *SEEDS), rows)


def main() -> None:
    verdicts = _verdicts()
    for measure in ("trust", "decisions", "twins"):
        _print(verdicts, measure, measure)
    owed = [[name, *(shown(each.table[name]["owed_to_agent"]) for each in verdicts.values())] for name in METHODS]
    print_table(("owed_to_agent", *SEEDS), owed)
    _print(_verdicts(fills=["blur"], plants=[]), "decisions", "decisions under blur")


if __name__ == "__main__":
    main()
