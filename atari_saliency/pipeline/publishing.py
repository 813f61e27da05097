"""Published runs: docs/results/<run>/ holds a run's params and rows, for others to rebuild and to borrow."""

import shutil
from dataclasses import replace
from pathlib import Path

from atari_saliency.errors import InputError
from atari_saliency.evaluation.trials.rows import Row
from atari_saliency.evaluation.verdict import Study, Verdict, judge
from atari_saliency.files import read_json, replacing, write_json
from atari_saliency.pipeline import paths, results
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.yaml_files import read_yaml
from atari_saliency.report.figures import write_figures
from atari_saliency.report.page import write_page
from atari_saliency.report.viewer import Clip

AGREEMENT = "agreement.json"


def _same_protocol(first: dict[str, object], second: dict[str, object]) -> bool:
    """A shorter list of seeds is the start of a longer one, so the number of games may differ."""
    return {**first, "games": None} == {**second, "games": None}


def published_rows(run: Path) -> Study:
    """The rows that the run's params list, as far as they have been published."""
    study: Study = {}
    for agent, method in Params(read_yaml(run / paths.PARAMS)).rows():
        if (file := paths.row(agent, method, run / "games")).exists():
            study.setdefault(agent, {})[method] = Row.read(file)
    return study


def with_borrowed_rows(params: Params, study: Study) -> Study:
    """Add the published rows that were not run here, where the agent's checksum and the protocol match."""
    checksums = {agent: Row.read(paths.baselines(agent)).about["agent_checksum"] for agent in params.agents}
    merged, matched = {agent: dict(rows) for agent, rows in study.items()}, False
    for file in sorted(paths.PUBLISHED.glob(f"*/{paths.PARAMS}")):
        for name, row in (item for rows in published_rows(file.parent).values() for item in rows.items()):
            for agent in (agent for agent, checksum in checksums.items() if checksum == row.about["agent_checksum"]):
                if _same_protocol(row.about["protocol"], params.protocol.plain()):
                    merged.setdefault(agent, {}).setdefault(name, replace(row, about={**row.about, "borrowed": True}))
                    matched = True
    if not matched:
        print(f"Nothing borrowed: no row in {paths.PUBLISHED} has both one of these agents and this protocol.")
    return merged


def _copy(source: Path, target: Path) -> None:
    with replacing(target) as scratch:
        shutil.copyfile(source, scratch)


def publish(params: Params, run: Path) -> list[tuple[str, str]]:
    """Copy the finished, current rows into `run`. Its params.yaml, once there, fixes what belongs to it."""
    fixed = Params(read_yaml(run / paths.PARAMS)) if (run / paths.PARAMS).exists() else params
    done = []
    for agent, method in fixed.rows():
        try:
            results.local_row(fixed, agent, method)
        except InputError:
            continue
        _copy(paths.row(agent, method), paths.row(agent, method, run / "games"))
        _copy(paths.baselines(agent), run / "baselines" / f"{agent}.json")
        done.append((agent, method))
    if not done:
        raise InputError(
            f"no finished row here fits the params of {run}; run `dvc repro`, or publish under another name"
        )
    if fixed is params:
        _copy(paths.PARAMS, run / paths.PARAMS)
    return done


def publish_maps(params: Params, run: Path) -> dict[str, Clip]:
    """Store the methods' agreement, which needs their maps, and return the clips that those maps give."""
    agreement, clips = _agreement(run), {}
    for agent, rows in published_rows(run).items():
        try:
            if all(results.local_row(params, agent, method) == row for method, row in rows.items()):
                clips[agent], agreement[agent] = results.clip_and_agreement(agent, list(rows))
        except InputError:
            continue
    write_json(run / AGREEMENT, agreement)
    return clips


def _agreement(run: Path) -> dict[str, object]:
    return read_json(run / AGREEMENT, "publish the run again") if (run / AGREEMENT).exists() else {}


def rebuild(run: Path, clips: dict[str, Clip]) -> Verdict:
    """The run's verdict, tables, charts and report, from its rows alone."""
    if not (study := published_rows(run)):
        raise InputError(f"{run} holds no rows; run `atari-saliency publish {run.name}` first")
    verdict = judge(study, _agreement(run))
    scores = {agent: results.random_scores(Row.read(run / "baselines" / f"{agent}.json")) for agent in study}
    write_json(run / paths.VERDICT.name, verdict)
    write_figures(run / paths.FIGURES.name, verdict, study, scores, clips)
    write_page(run / paths.REPORT.name, verdict, study, scores, clips)
    return verdict
