"""Everything for a paper, in one folder: SVG charts, tables and side-by-side pictures."""

from pathlib import Path

from atari_saliency.analysis.verdict import Table, Verdict
from atari_saliency.report import pictures, print_charts, tables
from atari_saliency.report.viewer import Clip

YAN_METHODS = ("greydanus", "iyer", "sarfa", "advantage")


def picture_groups(table: Table) -> dict[str, list[str]]:
    """The methods that stand side by side, by the name of their picture. `table` is in rank order."""
    groups = {"methods": list(table)}
    if set(YAN_METHODS) <= table.keys():
        groups["yan"] = list(YAN_METHODS)
    ranked = [name for name, row in table.items() if row["auc_low"] is not None and not row["control"]]
    if len(ranked) >= 4:
        groups["extremes"] = [*ranked[:2], *ranked[-2:]]
    return groups


def write_figures(
    folder: Path, verdict: Verdict, random_scores: dict[str, list[float]], clips: dict[str, Clip]
) -> None:
    tables.write_table(folder / "ranking.csv", verdict)
    for name, agent in verdict.items():
        tables.write_latex(folder / name / "ranking.tex", name, agent)
        if agent.deletion:
            print_charts.save_charts(folder / name, agent.played, agent.rows, random_scores.get(name, []))
        if clip := clips.get(name):
            drawn = {method: row for method, row in agent.played.items() if method in clip.maps}
            for group, methods in picture_groups(drawn).items():
                maps = {method: clip.maps[method] for method in methods}
                pictures.save_maps(folder / name / group, name, clip.observations, clip.screens, clip.steps, maps)
