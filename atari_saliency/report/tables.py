"""The ranking as a table: as cells for a page, and for a spreadsheet."""

from pathlib import Path
from typing import Any, NamedTuple

from atari_saliency.analysis.deletion_verdict import DeletionVerdict
from atari_saliency.analysis.overall import Overall
from atari_saliency.analysis.verdict import AgentVerdict, Summary, Verdict
from atari_saliency.core.files import write_csv
from atari_saliency.core.settings import Json
from atari_saliency.report.phrases import game_title
from atari_saliency.results.assessment import PLANTS

CSV_COLUMNS = (
    "agent", "name", "rank", "auc", "auc_low", "auc_high", "indicative", "recommended", "control", "borrowed",
    "half_score_percent", "consistent", "threshold_percent", "rating", "chance_above_threshold", "games", "samples",
    "passes", "cut", "effective", "offline_drop", "offline_actions_changed", "randomisation", "stability",
    "trust", "trust_low", "trust_high", "decisions", "decisions_low", "decisions_high", "twins", "twins_low",
    "twins_high", "twins_narrow", "twins_wide", "could_be_best", "assessed_games", "fitting_passes",
)  # fmt: skip
LEGEND = (
    "auc: the relative score's mean over log percent; lower is better. Halved at: the first percentage that halves "
    "the lead over chance. Threshold and rating: ours, by the thesis's rule; a dash means never reached, or too "
    "coarse a grid. Samples and network passes: per map. Cut: games ended by the step limit. "
    "Effective: chosen pixels that the fill really changed."
)
TRUST_LEGEND = (
    "Trust: 1 is best, and a map that ignores the agent gets 0. Decisions: the chance that deleting the map's top "
    "pixels changes the action. Twins: how far the map points at a planted cause and not at its decoy, followed by "
    "each plant's score. Passes: through the network, per map."
)


class Cells(NamedTuple):
    headings: list[str]
    rows: dict[str, list[str]]
    """By the rows' names."""
    has_borrowed_rows: bool = False


def shown(value: Any, form: str = "z.2f", unit: str = "") -> str:
    return "-" if value is None else f"{value:{form}}{unit}"


def label(name: str, row: Summary, with_recommended: bool = True) -> str:
    marks = [mark for mark in ("control", *["recommended"] * with_recommended, "borrowed") if row.get(mark)]
    return f"{name} ({', '.join(marks)})" if marks else name


def interval(low: float | None, high: float | None, value: float | None) -> str:
    return "-" if value is None else "indicative" if low is None else f"{low:z.2f} to {high:z.2f}"


def percent(share: float | None) -> str:
    return shown(share and 100 * share, ".0f", " %")


def cells_of(columns: dict[str, list[str]], names: list[str], has_borrowed_rows: bool = False) -> Cells:
    """Without the columns that hold nothing."""
    kept = {heading: cells for heading, cells in columns.items() if set(cells) != {"-"}}
    rows = {name: [cells[index] for cells in kept.values()] for index, name in enumerate(names)}
    return Cells(list(kept), rows, has_borrowed_rows)


def deletion_cells(agent: AgentVerdict) -> Cells:
    names = list(agent.deletion.table) if agent.deletion else []
    rows = [agent.table[name] for name in names]
    meaningful = [not row["chance_above_threshold"] for row in rows]
    columns = {
        "method": [label(name, agent.table[name], with_recommended=not agent.has_trust) for name in names],
        "auc": [shown(row["auc"]) for row in rows],
        "95 % interval": [interval(row["auc_low"], row["auc_high"], row["auc"]) for row in rows],
        "halved at": [shown(row["half_score_percent"], "g", " %") for row in rows],
        "threshold": [
            shown(row["threshold_percent"] if shows else None, "g", " %")
            for row, shows in zip(rows, meaningful, strict=True)
        ],
        "rating": [row["rating"] or "-" for row in rows],
        "games": [str(row["games"]) for row in rows],
        "samples": [shown(row["samples"], "d") for row in rows],
        "passes": [shown(row["passes"], ".0f") for row in rows],
        "cut": [percent(row["cut"]) for row in rows],
        "effective": [percent(row["effective"]) for row in rows],
    }
    return cells_of(columns, names, any(row["borrowed"] for row in rows))


def trust_cells(agent: AgentVerdict) -> Cells:
    names = [name for name, row in agent.table.items() if row["assessed_games"]]
    rows = [agent.table[name] for name in names]
    columns = {
        "method": [label(name, agent.table[name], with_recommended=False) for name in names],
        "trust": [shown(row["trust"]) for row in rows],
        "95 % interval": [interval(row["trust_low"], row["trust_high"], row["trust"]) for row in rows],
        "decisions": [shown(row["decisions"]) for row in rows],
        "twins": [shown(row["twins"]) for row in rows],
        **{str(plant): [shown(row["plants"].get(plant)) for row in rows] for plant in PLANTS},
        "auc": [shown(row["auc"] if row["rank"] else None) for row in rows],
        "passes": [shown(row["passes"], ".0f") for row in rows],
        "passes to fit": [shown(row["fitting_passes"], ",") for row in rows],
    }
    return cells_of(columns, names, any(row["borrowed"] for row in rows))


def overall_cells(overall: Overall) -> Cells:
    rows = overall.table.values()
    columns = {
        "method": [name + " (control)" * row["control"] for name, row in overall.table.items()],
        "trust": [shown(row["trust"]) for row in rows],
        "95 % interval": [interval(row["trust_low"], row["trust_high"], row["trust"]) for row in rows],
        "decisions": [shown(row["decisions"]) for row in rows],
        "twins": [shown(row["twins"]) for row in rows],
        **{game_title(game): [shown(row["by_game"][game]) for row in rows] for game in overall.games},
        "worst game": [game_title(row["worst_game"]) if row["trust"] else "-" for row in rows],
        "passes": [shown(row["passes"], ".0f") for row in rows],
    }
    return cells_of(columns, list(overall.table))


def baselines_text(played: DeletionVerdict) -> str:
    return (
        f"Undeleted, the agent's clipped score is {played.undeleted['clipped']:.1f} (game score "
        f"{played.undeleted['score']:.1f}; {played.distinct_games} of {played.games} games distinct). "
        f"Chance is {played.chance['clipped']:.1f}."
    )


def fullest_first(verdict: Verdict) -> list[str]:
    """The agents, by how many rows they have, and then by their games."""
    return sorted(verdict, key=lambda name: (-len(verdict[name].table), verdict[name].game))


def flat_rows(verdict: Verdict) -> list[Json]:
    return [{**row, "agent": agent, "name": name} for agent in verdict for name, row in verdict[agent].table.items()]


def write_table(path: Path, verdict: Verdict) -> None:
    write_csv(path, CSV_COLUMNS, flat_rows(verdict))
