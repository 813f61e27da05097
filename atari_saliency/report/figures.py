"""Everything for a paper, in one folder: SVG charts, tables and side-by-side pictures."""

from pathlib import Path

from atari_saliency.analysis.overall import over_agents
from atari_saliency.analysis.verdict import AgentVerdict, Table
from atari_saliency.report import paper, pictures, print_charts, tables
from atari_saliency.report.charts import Figures
from atari_saliency.report.contents import Contents
from atari_saliency.report.phrases import agent_and_game, agents_and_games
from atari_saliency.report.twin_pictures import methods_on_plant
from atari_saliency.results.twin_examples import AssessmentExamples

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


def _write_ranking(folder: Path, subject: str, table: Figures) -> None:
    if excerpt := paper.usual_excerpt(subject, table):
        paper.write_latex(folder / "ranking.tex", excerpt)
        print_charts.save_excerpt([folder / "ranking.svg"], excerpt)


def _write_twins(path: Path, name: str, agent: AgentVerdict, examples: AssessmentExamples) -> None:
    """The first plant under the best method, the middle one and the best control, and under the focus."""
    example = next(iter(examples.twins.values()))
    drawn = [row for row in agent.table if row in example.maps]
    methods = [row for row in drawn if row in agent.methods]
    controls = [row for row in drawn if row not in methods]
    chosen = {*methods[:1], *methods[len(methods) // 2 :][:1], *controls[:1], agent.focus}
    title = f"Two copies of {agent_and_game(name, agent.game)} see the same picture, and act on different marks"
    pictures.save_picture(path, methods_on_plant(title, example, [row for row in drawn if row in chosen]))


def write_figures(folder: Path, contents: Contents) -> None:
    verdict = contents.verdict
    tables.write_table(folder / "ranking.csv", verdict)
    if overall := over_agents(verdict):
        _write_ranking(folder, agents_and_games(overall.games), overall.table)
    for name, agent in verdict.items():
        _write_ranking(folder / name, agent_and_game(name, agent.game), agent.table)
        if agent.deletion:
            print_charts.save_charts(folder / name, agent.played, agent.rows, contents.random_scores.get(name, []))
        if (examples := contents.examples.get(name)) and examples.twins:
            _write_twins(folder / name / "twins.png", name, agent, examples)
        if clip := contents.clips.get(name):
            drawn = {method: row for method, row in agent.played.items() if method in clip.maps}
            for group, methods in picture_groups(drawn).items():
                maps = {method: clip.maps[method] for method in methods}
                pictures.save_maps(folder / name / group, name, clip.observations, clip.screens, clip.steps, maps)
