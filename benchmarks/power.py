"""How many pairs of methods the decisions test and closed-loop deletion separate for the same processor time.

Run it with `python -m benchmarks.power`. Both times include the playing of the undeleted games.
"""

import time
from typing import TypeVar

from atari_saliency.analysis.deletion import compare_rows
from atari_saliency.analysis.pairs import separated
from atari_saliency.analysis.trust_verdict import compare
from atari_saliency.core.locations import SHIPPED_AGENTS
from atari_saliency.execution.scheduler import Scheduler
from atari_saliency.execution.workers import Workers
from atari_saliency.experiments.interface import Plan
from atari_saliency.experiments.references import AgentRef, MethodRef
from atari_saliency.methods.selection import find_variant
from atari_saliency.report.terminal_table import print_table
from atari_saliency.results.assessment import AssessmentPlan
from atari_saliency.results.protocol import DeletionPlan, Protocol, RecordingPlan
from atari_saliency.results.rows import Row
from atari_saliency.study import AssessmentRequest, RowRequest, assess_agent, measure_agent

AGENTS = ("agent1", "agent2", "a3c_breakout", "a3c_space_invaders")
METHODS = ("vanilla_gradients", "gradcam", "lrp", "guided_backprop_centred", "deeplift_centred", "motion", "random")
ASSESSMENT = AssessmentPlan(games=24, seed=8000, plants=())
PROTOCOL = Protocol(games=10, seed=8000)
RECORDING = RecordingPlan(games=1, steps=10, spread=1, clip=1, random_games=1)
Result = TypeVar("Result")


def _timed(plan: Plan[Result]) -> tuple[Result, float]:
    start = time.process_time()
    return Scheduler(Workers()).run(plan), time.process_time() - start


def _pairs_in_first_games(rows: dict[str, Row], games: int) -> int:
    seeds = PROTOCOL.seeds[:games]
    cut = {
        name: row.model_copy(update={"games": [g for g in row.games if g.seed in seeds]}) for name, row in rows.items()
    }
    return len(separated(compare_rows(cut))) if games else 0


def _compared(name: str) -> list[object]:
    agent = AgentRef.of_folder(SHIPPED_AGENTS / name)
    methods = {method: MethodRef.of(find_variant(method, {})) for method in METHODS}
    to_assess = {row: AssessmentRequest(method, ASSESSMENT.games) for row, method in methods.items()}
    assessed, assessing = _timed(assess_agent(agent, ASSESSMENT, to_assess))
    to_play = {row: RowRequest(method, DeletionPlan(games=PROTOCOL.games)) for row, method in methods.items()}
    played, playing = _timed(measure_agent(agent, PROTOCOL, RECORDING, to_play))
    rows = {row: each.row for row, each in played.items()}
    affordable = min(PROTOCOL.games, round(PROTOCOL.games * assessing / playing))
    by_decisions = len(separated(compare(assessed.assessments, "decisions").pairs))
    in_closed_loop = [_pairs_in_first_games(rows, games) for games in (affordable, PROTOCOL.games)]
    return [name, round(assessing), by_decisions, affordable, in_closed_loop[0], round(playing), in_closed_loop[1]]


def main() -> None:
    headings = ("agent", "decisions: s", "pairs", "closed loop in that time: games", "pairs", "ten games: s", "pairs")
    print_table(headings, [list(map(str, _compared(name))) for name in AGENTS])


if __name__ == "__main__":
    main()
