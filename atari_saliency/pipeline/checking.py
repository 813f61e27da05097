"""Find every mistake in params.yaml that can be found before long work starts."""

from atari_saliency.agents.spec import Level
from atari_saliency.errors import InputError
from atari_saliency.evaluation.workers import worker_count
from atari_saliency.pipeline import paths
from atari_saliency.pipeline.agent_sources import inspect
from atari_saliency.pipeline.dag import refuse_stale_dag
from atari_saliency.pipeline.params import Params


def check_study(params: Params) -> None:
    worker_count()
    methods = {name: params.method(name) for name in params.methods}
    for name in params.methods:
        params.plan(name, None)
    if not params.rows():
        raise InputError("no method lists an agent; add one, as in `methods.lrp.agents: [agent2]`")
    if params.verdict.borrow and not paths.published_runs():
        raise InputError(f"verdict.borrow is true, but there is no run in {paths.PUBLISHED}; set it to false")
    levels = {name: inspect(params, name) for name in params.agents}
    for agent, name in params.rows():
        level, limit = levels[agent]
        try:
            methods[name].refuse_misfit(level, limit)
        except InputError as error:
            raise InputError(f"methods.{name}.agents lists {agent}: {error}") from None
        if "randomisation" in params.plan(name, agent).offline_checks and level < Level.LAYERS:
            raise InputError(
                f"methods.{name}: the randomisation check needs the layers of {agent}, but {limit}; leave it out"
            )
    refuse_stale_dag(params)
