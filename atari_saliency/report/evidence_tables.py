"""The report's tables of further evidence from the closed-loop rows."""

from atari_saliency.analysis.checks import CHECKS
from atari_saliency.analysis.verdict import Table
from atari_saliency.report.deletion_sentences import TEST_NAMES
from atari_saliency.report.tables import Cells, cells_of, shown


def _percent(share: float | None) -> str:
    return shown(share and 100 * share, ".1f", " %")


def checks_cells(table: Table) -> Cells:
    rows = table.values()
    columns = {
        "offline drop in output": [row["offline_drop"] for row in rows],
        "offline actions changed": [row["offline_actions_changed"] for row in rows],
    }
    for test in CHECKS:
        name = TEST_NAMES[test]
        columns[f"{name}: auc"] = [row["checks"][test]["auc"] for row in rows]
        columns[f"{name}: offline actions changed"] = [row["checks"][test]["offline_actions_changed"] for row in rows]
    columns["left after randomising"] = [row["randomisation"] for row in rows]
    columns["left after noise"] = [row["stability"] for row in rows]
    figures = {heading: list(map(shown, values)) for heading, values in columns.items()}
    return cells_of({"method": list(table), **figures}, list(table))


def pointing_cells(table: Table) -> Cells:
    """Each kind of object's heading has its share of the screen."""
    columns = {"method": list(table), "focus": [_percent(row["focus"]["mean"]) for row in table.values()]}
    fullest = min(table.values(), key=lambda row: row["empty"] or 0, default=None)
    for kind, share in fullest["objects"].items() if fullest else ():
        heading = f"{kind.replace('_', ' ')} ({_percent(share['screen'])} of the screen)"
        columns[heading] = [_percent(row["objects"][kind]["mean"]) for row in table.values()]
    return cells_of(columns, list(table))
