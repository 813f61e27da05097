"""Gather a study's rows and clips, and write the verdict's files."""

from collections import Counter
from pathlib import Path
from typing import Any

from atari_saliency.agents import storage
from atari_saliency.errors import InputError
from atari_saliency.evaluation.agreement import agreements
from atari_saliency.evaluation.trials.protocol import MAIN
from atari_saliency.evaluation.trials.rows import CURVE_COLUMNS, Row
from atari_saliency.evaluation.verdict import Study, Verdict, agents_of
from atari_saliency.files import read_json, replacing, write_csv, write_json
from atari_saliency.games.emulator import action_names
from atari_saliency.pipeline import paths
from atari_saliency.pipeline.inputs import read_maps, read_recording
from atari_saliency.pipeline.params import Params
from atari_saliency.report.tables import flat_rows
from atari_saliency.report.viewer import Clip


def local_row(params: Params, agent: str, method: str) -> Row:
    row, baselines = Row.read(paths.row(agent, method)), Row.read(paths.baselines(agent))
    made_with = [row.about[key] for key in ("protocol", "settings", "plan", "agent_checksum")]
    wanted = [
        params.protocol.plain(),
        params.method(method).plain,
        params.plan(method, agent).plain(),
        baselines.about["agent_checksum"],
    ]
    if made_with != wanted:
        raise InputError(f"{paths.row(agent, method)} was made with other params or another agent; run `dvc repro`")
    return row


def local_study(params: Params) -> Study:
    """The rows that params list. DVC leaves the files of removed stages behind, so never a glob."""
    study: Study = {}
    for agent, method in params.rows():
        study.setdefault(agent, {})[method] = local_row(params, agent, method)
    return study


def random_scores(baselines: Row) -> list[float]:
    return [game["score"] for game in baselines.of("random_whole")]


def clip_and_agreement(agent: str, methods: list[str]) -> tuple[Clip, list[dict[str, Any]]]:
    spec, recording = storage.read_description(paths.agent(agent))[0], read_recording(agent)
    maps, batch = {method: read_maps(agent, method) for method in methods}, recording.batch(recording.clip)
    clip = Clip(
        observations=batch.observations,
        screens=recording.colour[recording.clip],
        steps=recording.steps[recording.clip],
        seeds=batch.seeds,
        actions=[action_names(spec.game.rom)[action] for action in batch.actions],
        fill=spec.fill,
        maps={method: stored.at(recording.clip) for method, stored in maps.items()},
    )
    return clip, agreements({method: stored.at(recording.spread) for method, stored in maps.items()})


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


def write_overviews(verdict: Verdict, study: Study, scores: dict[str, list[float]]) -> None:
    """The long tables behind `dvc plots`."""
    rows = [
        ({"agent": agent, "method": name}, study[agent][name])
        for agent in agents_of(verdict)
        for name in verdict[agent]
    ]
    ranking = [{**row, "method": row["name"]} for row in flat_rows(verdict)]
    curves = [{**names, **point} for names, row in rows for point in row.curve()]
    offline = [{**names, **point} for names, row in rows for point in row.about["offline"]["curves"][MAIN]]
    counts = [
        {"agent": agent, "score": score, "games": games}
        for agent, values in scores.items()
        for score, games in sorted(Counter(values).items())
    ]
    write_csv(paths.OVERVIEWS["ranking"], ("agent", "method", "auc", "auc_low", "auc_high", "games"), ranking)
    write_csv(paths.OVERVIEWS["curves"], ("agent", "method", *CURVE_COLUMNS[:6]), curves)
    write_csv(paths.OVERVIEWS["offline"], ("agent", "method", "percent", "drop", "actions_changed"), offline)
    write_csv(paths.OVERVIEWS["random_player"], ("agent", "score", "games"), counts)
