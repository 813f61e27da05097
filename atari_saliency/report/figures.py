"""Everything for a paper, in one folder: SVG charts, tables and side-by-side pictures."""

from pathlib import Path

from atari_saliency.evaluation.verdict import Study, Verdict, agents_of
from atari_saliency.report import pictures, print_charts, tables
from atari_saliency.report.charts import Table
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
    folder: Path, verdict: Verdict, study: Study, random_scores: dict[str, list[float]], clips: dict[str, Clip]
) -> None:
    tables.write_table(folder / "ranking.csv", verdict)
    for agent in agents_of(verdict):
        tables.write_latex(folder / agent / "ranking.tex", verdict, agent)
        print_charts.save_charts(folder / agent, verdict[agent], study[agent], random_scores.get(agent, []))
        if clip := clips.get(agent):
            drawn = {name: row for name, row in verdict[agent].items() if name in clip.maps}
            for group, names in picture_groups(drawn).items():
                maps = {name: clip.maps[name] for name in names}
                pictures.save_maps(folder / agent / group, agent, clip.observations, clip.screens, clip.steps, maps)
