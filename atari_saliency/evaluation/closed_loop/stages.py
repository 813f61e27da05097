"""The three stages of closed-loop deletion: what each depends on, and what it does."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from atari_saliency.agents import references
from atari_saliency.agents.references import AgentRef
from atari_saliency.core.files import checksum, write_json, write_text
from atari_saliency.evaluation.closed_loop import measuring, paths
from atari_saliency.evaluation.closed_loop.baselines import read_starts, write_starts
from atari_saliency.evaluation.closed_loop.deletion import Shown
from atari_saliency.evaluation.closed_loop.measuring import Shared
from atari_saliency.evaluation.closed_loop.params import methods_on, plan_of, protocol_of, recording_plan
from atari_saliency.evaluation.closed_loop.recording import Maps, Recording
from atari_saliency.evaluation.closed_loop.records import Baselines
from atari_saliency.jobs.job import Workflow
from atari_saliency.methods import references as map_making
from atari_saliency.pipeline import paths as study
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.stages import ITEM, Running, Stage, StageOutput, code_digest
from atari_saliency.reports.verdict import curves

MOST_DECLARING_RESULTS = 40
"""DVC parses params.yaml once for each stage that declares a param, which makes a large study's `dvc status` slow."""


def describe(params: Params) -> Iterator[Stage]:
    yield Stage(
        "record_episode",
        ("record", ITEM),
        deps=[study.stage_params("record", ITEM), study.stage_code("record"), study.agent(ITEM)],
        outs=[StageOutput(file(ITEM)) for file in (paths.recording, paths.starts, paths.baselines)],
        params=params.present("protocol", "recording"),
        code={study.stage_code("record"): code_digest(measuring.__name__)},
        agents=list(params.agents),
    )
    declares = sum(len(entry.agents) for entry in params.methods.values()) <= MOST_DECLARING_RESULTS
    for name in params.methods:
        yield from _method_stages(params, name, declares)


def _method_stages(params: Params, name: str, declares: bool) -> Iterator[Stage]:
    key = f"methods.{name}"
    shared = [study.agent(ITEM), paths.recording(ITEM)]
    if params.method(name).own_parts:
        shared.append(study.probe(ITEM, name))

    def stage(kind: str, modules: list[str], keys: list[str], deps: list[Path], outs: list[Path]) -> Stage:
        return Stage(
            f"{kind}_{name}",
            (kind, name, ITEM),
            deps=[study.stage_params(kind, name), study.stage_code(kind, name), *shared, *deps],
            own_files=params.method_sources(name),
            outs=list(map(StageOutput, outs)),
            params=params.present(*(f"{key}.{each}" for each in ("method", "settings", *keys))) if declares else [],
            code={study.stage_code(kind, name): code_digest(*modules, versions=params.method_code(name))},
            agents=params.methods[name].agents,
            agents_param=f"{key}.agents" if "agents" in params.methods[name].model_fields_set else None,
        )

    maps = paths.maps(ITEM, name)
    yield stage("saliency", [references.__name__, map_making.__name__], [], [], [maps])
    played_from = [study.stage_params("record", ITEM), paths.starts(ITEM), paths.baselines(ITEM), maps]
    outs = [paths.result(ITEM, name), paths.examples(ITEM, name)]
    yield stage("deletion", [measuring.__name__], ["deletion"], played_from, outs)


def read_recording(agent: str) -> Recording:
    return Recording.read(paths.recording(agent), AgentRef.of_folder(study.agent(agent)))


def read_maps(agent: str, method: str) -> Maps:
    return Maps.read(paths.maps(agent, method), checksum(paths.recording(agent)))


@lru_cache(maxsize=16)
def _shared(params: Params, agent: str) -> Shared:
    """Read once for all of an agent's stages in one run."""
    stored = read_starts(paths.starts(agent)), read_recording(agent), Baselines.read(paths.baselines(agent))
    return Shared.of(params.agent_ref(agent), measuring.Preparation(*stored))


def record(running: Running, agent: str) -> Workflow[str | None]:
    """Record an agent's games, and play both baselines once for all methods."""
    params = running.params
    if not methods_on(params, agent):
        # The stage exists for every agent, so that a method's list can change without a new dvc.yaml.
        note = f"No method lists {agent} for closed-loop deletion, so nothing is recorded."
        for output in (paths.recording(agent), paths.starts(agent), paths.baselines(agent)):
            write_text(output, f"{note}\n")
        return note if running.is_alone else None
    reference = params.agent_ref(agent)
    laid = yield from measuring.prepare(reference, protocol_of(params, agent), recording_plan(params))
    laid.recording.write(paths.recording(agent), reference)
    write_starts(paths.starts(agent), laid.starts)
    laid.baselines.write(paths.baselines(agent))
    return None


def saliency(running: Running, method: str, agent: str) -> Workflow[None]:
    """One method's maps of one agent's recorded states."""
    params = running.params
    references = params.agent_ref(agent), params.method_ref(method)
    maps, seconds = yield from measuring.explain_recording(*references, _shared(params, agent))
    maps.write(paths.maps(agent, method), checksum(paths.recording(agent)))
    write_json(paths.seconds(agent, method), {"seconds_per_map": seconds})
    if running.is_alone:
        curves.draw_overlays(paths.OVERLAYS, agent, method, references[0].spec.game.layout, read_recording(agent), maps)


def deletion(running: Running, method: str, agent: str) -> Workflow[None]:
    """One method's closed-loop games on one agent, and its offline figures."""
    params = running.params
    plan = plan_of(params, agent, method)
    # Alone, a method that stops at the threshold fills idle cores with blocks that it may not need.
    at_once = running.cores() if running.cores and plan.stop_at_threshold else 1
    reference = params.agent_ref(agent)
    protocol = protocol_of(params, agent)
    shared = _shared(params, agent)
    maps = read_maps(agent, method)
    (result, examples), clip = yield [
        measuring.measure_method(reference, params.method_ref(method), protocol, plan, shared, maps, at_once),
        measuring.delete_in_clip(reference, protocol, shared, maps),
    ]
    result.write(paths.result(agent, method))
    Shown(examples, clip).write(paths.examples(agent, method))
    if running.is_alone:
        curves.draw_deleted(paths.DELETED, agent, method, examples)
        curves.write_curve(paths.CURVES, agent, method, result)
