"""How many pairs of methods the decisions test and closed-loop deletion separate for the same processor time.

Run it with `python -m benchmarks.power`. Both times include the playing of the undeleted games.
"""

import time
from typing import TypeVar

from atari_saliency.agents.references import AgentRef
from atari_saliency.core.files import SHIPPED_AGENTS
from atari_saliency.evaluation.assessment import AssessmentRequest, assess_agent
from atari_saliency.evaluation.closed_loop.curves import compare_results
from atari_saliency.evaluation.closed_loop.measuring import measure_agent
from atari_saliency.evaluation.closed_loop.protocol import Protocol
from atari_saliency.evaluation.closed_loop.records import ClosedLoopResult
from atari_saliency.evaluation.metrics import separated
from atari_saliency.evaluation.results import AssessmentPlan
from atari_saliency.evaluation.verdict import judge_agent
from atari_saliency.jobs.job import Workflow
from atari_saliency.jobs.scheduler import Scheduler
from atari_saliency.jobs.workers import Workers
from atari_saliency.methods.references import MethodRef
from atari_saliency.methods.registry import find_variant
from atari_saliency.reports.tables import print_table

AGENTS = ("agent1", "agent2", "a3c_breakout", "a3c_space_invaders")
METHODS = ("vanilla_gradients", "gradcam", "lrp", "guided_backprop_centred", "deeplift_centred", "motion", "random")
PLAN = AssessmentPlan(games=24, seed=8000, plants=())
PROTOCOL = Protocol(games=10, seed=8000)
Result = TypeVar("Result")


def _timed(plan: Workflow[Result]) -> tuple[Result, float]:
    start = time.process_time()
    return Scheduler(Workers()).run(plan), time.process_time() - start


def _pairs_in_first_games(rows: dict[str, ClosedLoopResult], games: int) -> int:
    seeds = PROTOCOL.seeds[:games]
    cut = {name: row.on_seeds(seeds) for name, row in rows.items()}
    return len(separated(compare_results(cut))) if games else 0


def _compared(name: str) -> list[object]:
    agent = AgentRef.of_folder(SHIPPED_AGENTS / name)
    methods = {method: MethodRef.of(find_variant(method, {})) for method in METHODS}
    to_assess = {row: AssessmentRequest(method) for row, method in methods.items()}
    assessed, assessing = _timed(assess_agent(agent, PLAN, to_assess))
    rows, playing = _timed(measure_agent(agent, PROTOCOL, methods))
    affordable = min(PROTOCOL.games, round(PROTOCOL.games * assessing / playing))
    by_decisions = len(separated(judge_agent(assessed.assessments).comparisons["decisions"].pairs))
    in_closed_loop = [_pairs_in_first_games(rows, games) for games in (affordable, PROTOCOL.games)]
    return [name, round(assessing), by_decisions, affordable, in_closed_loop[0], round(playing), in_closed_loop[1]]


def main() -> None:
    headings = ("agent", "decisions: s", "pairs", "closed loop in that time: games", "pairs", "ten games: s", "pairs")
    print_table(headings, [list(map(str, _compared(name))) for name in AGENTS])


if __name__ == "__main__":
    main()
