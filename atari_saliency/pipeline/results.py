"""Gather a study's rows and clips, and write the verdict's files."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from atari_saliency.agents import storage
from atari_saliency.analysis.agreement import Agreement, agreements
from atari_saliency.analysis.deletion import CURVE_COLUMNS, curve
from atari_saliency.analysis.verdict import Verdict
from atari_saliency.core.files import read_json, replacing, write_csv, write_json
from atari_saliency.games.emulator import action_names
from atari_saliency.pipeline import paths
from atari_saliency.pipeline.inputs import read_maps, read_recording, read_row
from atari_saliency.pipeline.params import Params
from atari_saliency.report.tables import flat_rows
from atari_saliency.report.viewer import Clip
from atari_saliency.results.protocol import MAIN
from atari_saliency.results.rows import Study


def local_study(params: Params) -> Study:
    """The rows that params list."""
    study: Study = {}
    for agent, method in params.rows():
        study.setdefault(agent, {})[method] = read_row(params, agent, method)
    return study


@dataclass(frozen=True)
class ComparedMaps:
    clip: Clip
    agreement: list[Agreement]


def compare_maps(agent: str, methods: list[str]) -> ComparedMaps:
    spec, _ = storage.read_description(paths.agent(agent))
    recording = read_recording(agent)
    maps = {method: read_maps(agent, method) for method in methods}
    batch = recording.batch(recording.clip)
    clip = Clip(
        observations=batch.observations,
        screens=recording.colour[recording.clip],
        steps=recording.steps[recording.clip],
        seeds=batch.seeds,
        actions=[action_names(spec.game.rom)[action] for action in batch.actions],
        fill=spec.fill,
        maps={method: stored.at(recording.clip) for method, stored in maps.items()},
    )
    return ComparedMaps(clip, agreements({method: stored.at(recording.spread) for method, stored in maps.items()}))


def measured_seconds(params: Params) -> dict[tuple[str, str], float]:
    files = {row: paths.seconds(*row) for row in params.rows()}
    return {row: read_json(file, "delete it")["seconds_per_map"] for row, file in files.items() if file.exists()}


def write_aucs(folder: Path, verdict: Verdict) -> None:
    """One file per method, which makes `dvc metrics show` a table of methods by agents."""
    rows = flat_rows(verdict)
    with replacing(folder) as scratch:
        for name in dict.fromkeys(row["name"] for row in rows):
            aucs = {row["agent"]: row["auc"] and round(row["auc"], 3) for row in rows if row["name"] == name}
            write_json(scratch / f"{name}.json", aucs)


def write_games(folder: Path, study: Study) -> None:
    with replacing(folder) as scratch:
        for agent, rows in study.items():
            for method, row in rows.items():
                row.write(paths.row(agent, method, scratch))


def write_overviews(verdict: Verdict, scores: dict[str, list[float]]) -> None:
    """The long tables behind `dvc plots`."""
    rows = [
        ({"agent": name, "method": method}, agent.rows[method])
        for name, agent in verdict.items()
        for method in agent.table
    ]
    ranking = [{**row, "method": row["name"]} for row in flat_rows(verdict)]
    curves = [{**names, **point} for names, row in rows for point in curve(row)]
    offline = [{**names, **point.model_dump()} for names, row in rows for point in row.offline.curves[MAIN]]
    counts = [
        {"agent": agent, "score": score, "games": games}
        for agent in verdict
        for score, games in sorted(Counter(scores.get(agent, [])).items())
    ]
    write_csv(paths.OVERVIEWS["ranking"], ("agent", "method", "auc", "auc_low", "auc_high", "games"), ranking)
    write_csv(paths.OVERVIEWS["curves"], ("agent", "method", *CURVE_COLUMNS[:6]), curves)
    write_csv(paths.OVERVIEWS["offline"], ("agent", "method", "percent", "drop", "actions_changed"), offline)
    write_csv(paths.OVERVIEWS["random_player"], ("agent", "score", "games"), counts)
