"""Everything for a paper, in one folder: SVG charts, tables and side-by-side pictures."""

from pathlib import Path

from atari_saliency.evaluation.verdict import Study, Verdict, agents_of
from atari_saliency.report import pictures, print_charts, tables
from atari_saliency.report.viewer import Clip

YAN_METHODS = ("greydanus", "iyer", "sarfa", "advantage")


def write_figures(
    folder: Path, verdict: Verdict, study: Study, random_scores: dict[str, list[float]], clips: dict[str, Clip]
) -> None:
    tables.write_table(folder / "ranking.csv", verdict)
    for agent in agents_of(verdict):
        tables.write_latex(folder / agent / "ranking.tex", verdict, agent)
        print_charts.save_charts(folder / agent, verdict[agent], study[agent], random_scores.get(agent, []))
        if clip := clips.get(agent):
            groups = {"methods": [name for name in verdict[agent] if name in clip.maps]}
            if set(YAN_METHODS) <= clip.maps.keys():
                groups["yan"] = list(YAN_METHODS)
            for group, names in groups.items():
                maps = {name: clip.maps[name] for name in names}
                pictures.save_maps(folder / agent / group, agent, clip.observations, clip.screens, clip.steps, maps)
