"""The stages that test the methods: the three of closed-loop deletion, and `assess`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from atari_saliency.agents import storage
from atari_saliency.agents.sources import SHIPPED
from atari_saliency.agents.spec import Access, Level
from atari_saliency.core.code import files_digest, measuring_digest
from atari_saliency.core.errors import InputError
from atari_saliency.core.files import TEMPLATE, replacing, write_json, write_text
from atari_saliency.core.settings import Json
from atari_saliency.evaluation.assessment import TESTS, AssessmentRequest, assess_agent, refuse_unfit_plan
from atari_saliency.evaluation.closed_loop import measuring
from atari_saliency.evaluation.closed_loop.baselines import read_starts, write_starts
from atari_saliency.evaluation.closed_loop.deletion import Shown
from atari_saliency.evaluation.closed_loop.protocol import refuse_unfit_environment
from atari_saliency.evaluation.closed_loop.recording import Maps, Recording
from atari_saliency.evaluation.closed_loop.records import Baselines, ClosedLoopResult
from atari_saliency.evaluation.examples import Clip, ReportData, agreements
from atari_saliency.evaluation.results import Assessment, AssessmentPlan, MethodResult, ResultName
from atari_saliency.jobs.job import Workflow
from atari_saliency.methods.deletion import refuse_empty_percentages
from atari_saliency.pipeline import paths
from atari_saliency.pipeline.agents import Inspected
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.planning import (
    assessed_share,
    assessment_of,
    deciding_params,
    deletion_plan,
    key_of,
    methods_on,
    planned,
    protocol_of,
    recording_plan,
    result_params,
)
from atari_saliency.pipeline.stages import ITEM, Running, Stage, StageOutput
from atari_saliency.reports.verdict.curves import draw_deleted, draw_overlays, write_curve

MOST_DECLARING_RESULTS = 40
"""DVC parses params.yaml once for each stage that declares a param, which makes a large study's `dvc status` slow."""


def describe(params: Params) -> Iterator[Stage]:
    """Yield the stages in running order."""

    def record_key(agent: str) -> object:
        is_used = methods_on(params, ClosedLoopResult, agent)
        return is_used and [
            deciding_params(params, agent, "protocol", "recording"),
            measuring_digest(measuring.__name__),
        ]

    outs = list(map(StageOutput, paths.recorded(ITEM)))
    declared = params.present("protocol", "recording")
    yield Stage(
        "record_episode",
        ("record", ITEM),
        [paths.agent(ITEM)],
        outs,
        record_key,
        params=declared,
        agents=list(params.agents),
    )
    declares = sum(len(entry.agents) for entry in params.methods.values()) <= MOST_DECLARING_RESULTS
    for name in params.methods:
        yield from _method_stages(params, name, declares)
    if params.agents_of("assessment"):
        yield _assess_stage(params)


def _method_code(params: Params, name: str) -> object:
    reference = params.method_ref(name)
    return reference.library_code, reference.identity.versions


def _probes(params: Params, *methods: str) -> list[Path]:
    return [paths.probe(ITEM, name) for name in methods if params.method(name).own_parts]


def _method_stages(params: Params, name: str, declares: bool) -> Iterator[Stage]:
    entry = params.methods[name]

    def stage(kind: str, key: Callable[[str], Json], deps: list[Path], outs: list[Path]) -> Stage:
        declared = params.present(*(f"methods.{name}.{each}" for each in ("method", "settings", kind)))
        return Stage(
            f"{kind}_{name}",
            (kind, name, ITEM),
            [paths.agent(ITEM), *_probes(params, name), *deps],
            list(map(StageOutput, outs)),
            key=lambda agent: [key(agent), measuring_digest(measuring.__name__), _method_code(params, name)],
            own_files=params.method_sources(name),
            params=declared if declares else [],
            agents=entry.agents,
            agents_param=f"methods.{name}.agents" if "agents" in entry.model_fields_set else None,
        )

    maps = paths.maps(ITEM, name)
    yield stage("saliency", lambda _: deciding_params(params, None, method=name), [paths.recorded(ITEM)[0]], [maps])
    outs = [paths.made(ResultName(ClosedLoopResult, ITEM, name)), paths.examples(ITEM, name)]
    yield stage(
        "deletion",
        lambda agent: result_params(params, ResultName(ClosedLoopResult, agent, name)),
        [*paths.recorded(ITEM), maps],
        outs,
    )


def _assess_stage(params: Params) -> Stage:
    def key(agent: str) -> object:
        names = [ResultName(Assessment, agent, method) for method in methods_on(params, Assessment, agent)]
        code = measuring_digest(assess_agent.__module__, *(test.__module__ for test in TESTS))
        methods = [(result_params(params, name), _method_code(params, name.method)) for name in names]
        return methods, code, files_digest([SHIPPED, TEMPLATE / SHIPPED])

    return Stage(
        "assess",
        ("assess", ITEM),
        [paths.agent(ITEM), *_probes(params, *params.methods)],
        [StageOutput(paths.MADE[Assessment.FOLDER] / ITEM)],
        key,
        own_files=list(dict.fromkeys(file for name in params.methods for file in params.method_sources(name))),
        params=params.present(*(f"assessment.{key}" for key in AssessmentPlan.model_fields)),
        agents=params.agents_of("assessment"),
        agents_param="assessment.agents",
    )


def _check_played(params: Params, name: ResultName, access: Access) -> None:
    _, agent, method = name
    try:
        refuse_unfit_environment(access.environment)
        params.method(method).refuse_misfit(access)
    except InputError as error:
        raise error.at(f"methods.{method}.agents lists {agent}") from None
    plan = deletion_plan(params, agent, method)
    if "randomisation" in plan.offline_checks and access.level < Level.LAYERS:
        raise InputError(
            f"methods.{method}: the randomisation check needs the layers of {agent}, but {access.limit}; leave it out"
        )
    pixels = access.environment.layout.pixels
    refuse_empty_percentages(protocol_of(params, agent).percentages, pixels, f"protocol.percentages, on {agent}")
    refuse_empty_percentages(plan.extra_percentages, pixels, f"methods.{method}.deletion.extra_percentages, on {agent}")


def _assessable(params: Params, agent: str, access: Access) -> tuple[list[str], str]:
    """Return the methods that fit the agent, and a sentence for each reason for which others are left out."""
    fitting = []
    by_reason: dict[str, list[str]] = {}
    for name in methods_on(params, Assessment, agent):
        if not (misfit := params.method(name).misfit(access)):
            fitting.append(name)
        elif params.method(name).level > access.level:
            by_reason.setdefault(access.limit, []).append(name)
        else:
            by_reason.setdefault(f"it {misfit.cause}", []).append(name)
    notes = [f"Left out on {agent}, since {reason}: {', '.join(names)}." for reason, names in by_reason.items()]
    return fitting, "\n".join(notes)


def check(params: Params, inspected: Mapping[str, Inspected]) -> None:
    """Refuse what cannot work on these agents."""
    for name in planned(params):
        if name.kind is ClosedLoopResult:
            _check_played(params, name, inspected[name.agent].access)
    unexplained = {}
    for agent in (assessed := params.agents_of("assessment")):
        access = inspected[agent].access
        refuse_unfit_plan(assessment_of(params, agent), access.environment, f"assessment, on {agent}: ")
        fitting, note = _assessable(params, agent, access)
        for method in fitting:
            try:
                params.method(method).refuse_misfit(access)
            except InputError as error:
                raise error.at(f"methods.{method}, assessed on {agent}") from None
        if not fitting:
            unexplained[agent] = note
    # Whoever enters a method takes the published agents as they are, and is ranked on those that it can explain.
    if unexplained and (not params.verdict.borrow or len(unexplained) == len(assessed)):
        agent, note = next(iter(unexplained.items()))
        raise InputError(
            f"assessment.agents lists {agent}, but no method under `methods` is assessed on it; "
            f"add one that it can run. {note}"
        )


def read_recording(params: Params, agent: str) -> Recording:
    """Read what `record_episode` has recorded of this agent."""
    return Recording.read(paths.recorded(agent)[0], params.agent_ref(agent))


def read_maps(params: Params, agent: str, method: str) -> Maps:
    """Read a method's maps, which must be of the present recording and settings."""
    return Maps.read(paths.maps(agent, method), paths.recorded(agent)[0], deciding_params(params, None, method=method))


@lru_cache(maxsize=16)
def _shared(params: Params, agent: str) -> measuring.Shared:
    """It is read once for all of an agent's stages in one run."""
    _, starts, baselines = paths.recorded(agent)
    stored = measuring.Preparation(read_starts(starts), read_recording(params, agent), Baselines.read(baselines))
    return measuring.Shared.of(params.agent_ref(agent), stored)


def _write(params: Params, name: ResultName, result: MethodResult, path: Path) -> None:
    result.write(path, key_of(params, result_params(params, name), name.agent, name.method))


def record(running: Running, agent: str) -> Workflow[str | None]:
    """Record an agent's episodes, and play both baselines once for all methods."""
    params = running.params
    recording, starts, baselines = paths.recorded(agent)
    if not methods_on(params, ClosedLoopResult, agent):
        # The stage exists for every agent, so that a method's list can change without a new dvc.yaml.
        note = f"No method lists {agent} for closed-loop deletion, so nothing is recorded."
        for output in (recording, starts, baselines):
            write_text(output, f"{note}\n")
        return note if running.is_alone else None
    reference = params.agent_ref(agent)
    prepared = yield from measuring.prepare(reference, protocol_of(params, agent), recording_plan(params))
    prepared.recording.write(recording, reference)
    write_starts(starts, prepared.starts)
    prepared.baselines.write(baselines)
    return None


def saliency(running: Running, method: str, agent: str) -> Workflow[None]:
    """Make one method's maps of one agent's recorded states."""
    params = running.params
    reference = params.agent_ref(agent)
    maps, seconds = yield from measuring.explain_recording(reference, params.method_ref(method), _shared(params, agent))
    maps.write(paths.maps(agent, method), paths.recorded(agent)[0], deciding_params(params, None, method=method))
    write_json(paths.seconds(ResultName(ClosedLoopResult, agent, method)), {"seconds_per_map": seconds})
    if running.is_alone and (clip := read_clip(params, agent, [method], with_deletions=False).clip):
        draw_overlays(paths.OVERLAYS, agent, method, clip)


def deletion(running: Running, method: str, agent: str) -> Workflow[None]:
    """Play one method's closed-loop episodes on one agent, and measure its offline figures."""
    params = running.params
    plan = deletion_plan(params, agent, method)
    # Alone, a method that stops at the threshold fills idle cores with jobs that it may not need.
    at_once = running.cores() if running.cores and plan.stop_at_threshold else 1
    reference = params.agent_ref(agent)
    protocol = protocol_of(params, agent)
    shared = _shared(params, agent)
    maps = read_maps(params, agent, method)
    (result, examples), clip = yield [
        measuring.measure_method(reference, params.method_ref(method), protocol, plan, shared, maps, at_once),
        measuring.delete_in_clip(reference, protocol, shared, maps),
    ]
    name = ResultName(ClosedLoopResult, agent, method)
    _write(params, name, result, paths.made(name))
    Shown(examples, clip).write(paths.examples(agent, method))
    if running.is_alone:
        draw_deleted(paths.DELETED, agent, method, examples)
        write_curve(paths.CURVES, agent, method, result)


def assess(running: Running, agent: str) -> Workflow[str | None]:
    """Have all methods that fit one agent face the tests on recorded states."""
    params = running.params
    fitting, note = _assessable(params, agent, storage.read_access(paths.agent(agent)))
    requests = {
        name: AssessmentRequest(params.method_ref(name), *assessed_share(params, agent, name)) for name in fitting
    }
    with replacing(paths.MADE[Assessment.FOLDER] / agent) as folder:
        if not requests:
            write_text(folder / "left_out.txt", f"{note}\n")
            return note
        finished = yield from assess_agent(params.agent_ref(agent), assessment_of(params, agent), requests)
        for method, assessment in finished.assessments.items():
            name = ResultName(Assessment, agent, method)
            _write(params, name, assessment, folder / f"{method}.json")
            write_json(paths.seconds(name), {"seconds_per_map": finished.seconds[method]})
        finished.examples.write(folder / paths.ASSESSED_EXAMPLES)
    return note or None


def read_clip(params: Params, agent: str, methods: Sequence[str], with_deletions: bool = True) -> ReportData:
    """Return the recorded clip with these methods' maps, and how far the maps agree."""
    environment = params.agent_ref(agent).spec.game
    recording = read_recording(params, agent)
    maps = {method: read_maps(params, agent, method) for method in methods}
    states = recording.states[recording.clip]
    shown = {method: Shown.read(paths.examples(agent, method)).clip for method in methods if with_deletions}
    clip = Clip(
        observations=environment.layout.shown(states.observations),
        screens=states.colour,
        steps=states.steps,
        actions=[environment.action_text(action) for action in states.actions],
        maps={method: stored.at(recording.clip) for method, stored in maps.items()},
        deleted={method: deleted for method, deleted in shown.items() if deleted},
    )
    return ReportData(clip=clip, agreement=agreements({name: each.at(recording.spread) for name, each in maps.items()}))
