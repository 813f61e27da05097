"""All stages of a study in running order, and the first of them, which finds mistakes before long work starts."""

import json
from collections.abc import Mapping
from pathlib import Path

from atari_saliency.agents.sources import SHIPPED
from atari_saliency.core.errors import InputError
from atari_saliency.core.files import LIBRARY, replacing, write_text
from atari_saliency.jobs.job import Workflow, results_of
from atari_saliency.pipeline import agent_stages, audit_stage, evaluation_stages, paths, verdict_stage
from atari_saliency.pipeline.agents import Inspected, inspect_agent
from atari_saliency.pipeline.dag import refuse_stale_dag
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.planning import planned
from atari_saliency.pipeline.released_trainings import adopt_released_training
from atari_saliency.pipeline.stages import Running, Stage, StageOutput, Work
from atari_saliency.reports.verdict import companion


def _check_stage(params: Params) -> Stage:
    """DVC cannot see an installed library change, nor what the user's code imports. Then it always runs."""
    is_checkout = Path(LIBRARY.name, "__init__.py").is_file()
    library = [folder for folder in (Path(LIBRARY.name), SHIPPED, companion.PACKAGE) if is_checkout and folder.is_dir()]
    has_own_code = agent_stages.own_methods(params) or any(map(params.agent_entries, params.agents))
    always = bool(has_own_code) or not is_checkout
    return Stage("check", ("check",), [paths.PARAMS, *library], [StageOutput(paths.CHECKED)], always_changed=always)


def has_methods(params: Params) -> bool:
    """Say whether the study tests any method, and so has a verdict."""
    return bool(planned(params) or params.agents_of("assessment"))


def describe(params: Params, inspected: Mapping[str, Inspected] = {}) -> list[Stage]:
    """Return all stages. Their keys can be asked for only if the `inspected` agents are given."""
    audit = audit_stage.describe(params)
    verdict = [verdict_stage.describe(params)] if has_methods(params) or not audit else []
    making = agent_stages.describe(params, inspected)
    return [_check_stage(params), *making, *evaluation_stages.describe(params), *audit, *verdict]


def check(running: Running) -> Workflow[None]:
    """Refuse every mistake that can be found before long work starts, and write each stage's key."""
    params = running.params
    inspected: dict[str, Inspected] = {}
    stages = describe(params, inspected)
    if not has_methods(params) and not params.agents_of("audit"):
        raise InputError("no method lists an agent; add one, as in `methods.lrp.agents: [agent2]`")
    if params.verdict.borrow and not paths.published_runs():
        raise InputError(f"verdict.borrow is true, but there is no run in {paths.PUBLISHED}; set it to false")
    found = yield from results_of(inspect_agent(params, name) for name in params.agents)
    inspected.update(zip(params.agents, found, strict=True))
    evaluation_stages.check(params, inspected)
    audit_stage.check(params, inspected)
    for name, entry in params.agents.items():
        if entry.is_trained_here:
            adopt_released_training(params, name)
    refuse_stale_dag(stages)
    with replacing(paths.CHECKED) as folder:
        for stage in (member for group in stages for member in group.members()):
            if stage.key:
                write_text(folder / paths.key(stage.name).name, json.dumps(stage.key(), sort_keys=True, default=str))


WORKS: dict[str, Work] = {
    "check": check,
    "train": agent_stages.train,
    "probe": agent_stages.probe,
    "record": evaluation_stages.record,
    "saliency": evaluation_stages.saliency,
    "deletion": evaluation_stages.deletion,
    "assess": evaluation_stages.assess,
    "audit": audit_stage.audit,
    "verdict": verdict_stage.verdict,
}
"""The work behind each script in stages/."""
