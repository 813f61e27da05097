"""All stages of a study in running order, and the first of them, which finds mistakes before long work starts."""

import json
from pathlib import Path

from atari_saliency.agents.sources import SHIPPED
from atari_saliency.core.errors import InputError
from atari_saliency.core.files import LIBRARY, replacing, write_bytes
from atari_saliency.evaluation.registry import ASSESSMENT, TRACKS
from atari_saliency.jobs.job import Workflow, results_of
from atari_saliency.pipeline import agent_stages, audit_stage, paths, verdict_stage
from atari_saliency.pipeline.agents import inspect_agent
from atari_saliency.pipeline.dag import refuse_stale_dag
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.released_trainings import adopt_released_training
from atari_saliency.pipeline.stages import Running, Stage, StageOutput, Work
from atari_saliency.reports.verdict import companion

WORKS: dict[str, Work] = {
    "train": agent_stages.train,
    "probe": agent_stages.probe,
    **{script: work for track in TRACKS for script, work in track.works.items()},
    "audit": audit_stage.audit,
    "verdict": verdict_stage.verdict,
}
"""Of all stages after `check`."""


def _check_stage(params: Params) -> Stage:
    """DVC cannot see an installed library change, nor what the user's code imports. Then it always runs."""
    is_checkout = Path(LIBRARY.name, "__init__.py").is_file()
    library = [folder for folder in (Path(LIBRARY.name), SHIPPED, companion.PACKAGE) if is_checkout and folder.is_dir()]
    has_own_code = agent_stages.own_methods(params) or any(map(params.agent_entries, params.agents))
    always = bool(has_own_code) or not is_checkout
    return Stage("check", ("check",), [paths.PARAMS, *library], [StageOutput(paths.CHECKED)], always_changed=always)


def has_methods(params: Params) -> bool:
    return any(track.planned(params) for track in TRACKS) or bool(ASSESSMENT.agents(params))


def describe(params: Params) -> list[Stage]:
    of_tracks = [stage for track in TRACKS for stage in track.stages(params)]
    audit = audit_stage.describe(params)
    verdict = [verdict_stage.describe(params)] if has_methods(params) or not audit else []
    return [_check_stage(params), *agent_stages.describe(params), *of_tracks, *audit, *verdict]


def stage_params(params: Params) -> dict[Path, bytes]:
    """The part of params.yaml that each stage reads, as a file that `check` writes and the stage depends on.

    DVC can only watch keys that exist, and an entry states only what differs from its defaults. Through these files
    a stage also notices a key that is added, as by `dvc exp run -S +methods.lrp.settings.output=centred`.
    They need no user's code, so any revision's can be worked out.
    """
    files = audit_stage.stage_params(params)
    for name in params.agents:
        written = params.raw["agents"][name]
        files[paths.stage_params("train", name)] = {k: v for k, v in written.items() if k in agent_stages.MAKING_KEYS}
    for_verdict: list[object] = [params.sections.verdict]
    for track in TRACKS:
        own, planned = track.stage_params(params)
        files |= own
        for_verdict.append(planned)
    files[paths.stage_params("verdict", "all")] = for_verdict
    return {path: json.dumps(values, sort_keys=True, default=str).encode() + b"\n" for path, values in files.items()}


def check(running: Running) -> Workflow[None]:
    params = running.params
    stages = describe(params)
    if not has_methods(params) and not audit_stage.agents(params):
        raise InputError("no method lists an agent; add one, as in `methods.lrp.agents: [agent2]`")
    if params.verdict.borrow and not paths.published_runs():
        raise InputError(f"verdict.borrow is true, but there is no run in {paths.PUBLISHED}; set it to false")
    found = yield from results_of(inspect_agent(params, name) for name in params.agents)
    agents = dict(zip(params.agents, found, strict=True))
    for track in TRACKS:
        track.check(params, agents)
    audit_stage.check(params, agents)
    for name, entry in params.agents.items():
        if entry.is_trained_here:
            adopt_released_training(params, name)
    refuse_stale_dag(stages)

    digests = {path: digest for stage in stages for path, digest in stage.code.items()}
    digests |= {paths.stage_code("own", name): agents[name].own_code for name in agents if params.agent_entries(name)}
    contents = stage_params(params) | {path: f"{digest}\n".encode() for path, digest in digests.items()}
    with replacing(paths.CHECKED) as folder:
        for path, written in contents.items():
            write_bytes(folder / path.relative_to(paths.CHECKED), written)
