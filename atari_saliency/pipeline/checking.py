"""The first stage: find every mistake that can be found before long work starts, and note what each stage reads."""

from atari_saliency.core.errors import InputError
from atari_saliency.core.files import replacing, write_bytes
from atari_saliency.experiments.interface import Plan, results_of
from atari_saliency.map_tests.registry import TRACKS
from atari_saliency.pipeline import audit_stage
from atari_saliency.pipeline.dag import refuse_stale_dag
from atari_saliency.pipeline.stage_graph import describe, has_methods, stage_params
from atari_saliency.study import paths
from atari_saliency.study.agents import inspect_agent
from atari_saliency.study.released_trainings import adopt_released_training
from atari_saliency.study.stages import Running


def check(running: Running) -> Plan[None]:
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
