"""The tables of closed-loop deletion, and of the further evidence from its results."""

from atari_saliency.analysis.measures import Table
from atari_saliency.map_tests.closed_loop.checks import CHECKS
from atari_saliency.map_tests.closed_loop.curves import AUC
from atari_saliency.map_tests.closed_loop.findings import played_rows
from atari_saliency.map_tests.closed_loop.sentences import TEST_NAMES
from atari_saliency.map_tests.interface import AgentVerdict
from atari_saliency.presentation.cells import Cells, column, percent, shown, with_intervals

TERMS = {
    "halved at": "the least share of deleted pixels that halves the agent's lead over random play",
    "threshold": "the least share of deleted pixels that brings the score down to 5 %",
    "rating": "our threshold, in the words of Helmboldt's thesis",
    "games": "played for each share of deleted pixels",
    "samples": "masks, copies or steps for one map",
    "cut": "games that the step limit ended",
    "effective": "chosen pixels that deletion really changed; the others were background already",
    "focus": "the share of the pixels that holds half of a map",
}
LEGEND = (
    "auc: the relative score's mean over log percent; lower is better. Halved at: the first percentage that halves "
    "the lead over chance. Threshold and rating: ours, by the thesis's rule; a dash means never reached, or too "
    "coarse a grid. Samples and network passes: per map. Cut: games ended by the step limit. "
    "Effective: chosen pixels that the fill really changed."
)


def ranking_cells(agent: AgentVerdict) -> Cells:
    table = played_rows(agent)
    rows = table.values()
    thresholds = [None if row["chance_above_threshold"] else row["threshold_percent"] for row in rows]
    columns = {
        **with_intervals(table, AUC),
        "halved at": column(table, "half_score_percent", "g", " %"),
        "threshold": [shown(threshold, "g", " %") for threshold in thresholds],
        "rating": column(table, "rating", "s"),
        "games": column(table, "games", "d"),
        "samples": column(table, "samples", "d"),
        "passes": column(table, "passes", ".0f"),
        "cut": [percent(row["cut"]) for row in rows],
        "effective": [percent(row["effective"]) for row in rows],
    }
    return Cells.of(table, columns, ["control", *AUC.marks * (agent.lead is AUC), "borrowed"])


def checks_cells(table: Table) -> Cells:
    columns = {
        "offline drop in output": column(table, "offline_drop"),
        "offline actions changed": column(table, "offline_actions_changed"),
    }
    for test in CHECKS:
        of_check = {name: row["checks"][test] for name, row in table.items()}
        columns[f"{TEST_NAMES[test]}: auc"] = column(of_check, "auc")
        columns[f"{TEST_NAMES[test]}: offline actions changed"] = column(of_check, "offline_actions_changed")
    columns["left after randomising"] = column(table, "randomisation")
    columns["left after noise"] = column(table, "stability")
    return Cells.of(table, columns, marks=())


def pointing_cells(table: Table) -> Cells:
    """Each kind of object's heading has its share of the screen."""
    columns = {"focus": [percent(row["focus"]["mean"], ".1f") for row in table.values()]}
    fullest = min(table.values(), key=lambda row: row["empty"] or 0)
    for kind, share in fullest["objects"].items():
        heading = f"{kind.replace('_', ' ')} ({percent(share['screen'], '.1f')} of the screen)"
        columns[heading] = [percent(row["objects"][kind]["mean"], ".1f") for row in table.values()]
    return Cells.of(table, columns, marks=())
