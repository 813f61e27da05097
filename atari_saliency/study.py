"""The one orchestration: which experiments make a study, and what runs them.

The Python API, the commands and the stages all run these plans. A stage runs one of them on what earlier stages
wrote; the others run them end to end. Both ask for the same blocks, so each finds the other's in the store.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

import numpy as np

from atari_saliency.core.files import rounded
from atari_saliency.execution.ray_workers import ADDRESS, RayWorkers
from atari_saliency.execution.scheduler import Scheduler
from atari_saliency.execution.workers import LocalWorkers, Workers, worker_count
from atari_saliency.experiments.assessment import assess_method, gather_examples, prepare_testbed
from atari_saliency.experiments.baselines import play_baselines
from atari_saliency.experiments.deletion import Deletion
from atari_saliency.experiments.fitting import fitted_method
from atari_saliency.experiments.interface import Plan, results_of
from atari_saliency.experiments.lead_in import find_starts
from atari_saliency.experiments.maps import make_maps
from atari_saliency.experiments.offline import check_offline
from atari_saliency.experiments.pointing import SpreadStates, measure_pointing
from atari_saliency.experiments.probes import probed_agent, probed_method
from atari_saliency.experiments.recording import record
from atari_saliency.experiments.references import AgentRef, MethodRef
from atari_saliency.methods.batch import Batch
from atari_saliency.results.assessment import Assessment, AssessmentPlan
from atari_saliency.results.examples import Example
from atari_saliency.results.protocol import DeletionPlan, Protocol, RecordingPlan
from atari_saliency.results.provenance import Provenance
from atari_saliency.results.recording import Maps, Recording
from atari_saliency.results.rows import BASELINES, Baselines, Offline, Row
from atari_saliency.results.starts import Starts
from atari_saliency.results.store import Store
from atari_saliency.results.twin_examples import AssessmentExamples

RUN_ID = "ATARI_SALIENCY_RUN"
"""Set by `atari-saliency run` for the stages that it starts, whose blocks it has just measured."""


def is_part_of_run() -> bool:
    return RUN_ID in os.environ


@contextmanager
def open_scheduler(title: str | None, at_most: int | None = None) -> Iterator[Scheduler]:
    """With the store, the workers and the cluster that the environment asks for. `at_most` overrides the workers."""
    store = Store.from_environment()
    address = os.environ.get(ADDRESS)
    count = at_most or worker_count()
    run_id = os.environ.get(RUN_ID)
    with ExitStack() as stack:
        local = stack.enter_context(closing(Workers() if count == 1 and not address else LocalWorkers(count)))
        cluster = stack.enter_context(closing(RayWorkers(address))) if address else None
        scheduler = Scheduler(local, store, cluster, run_id, title)
        yield scheduler
    # A `run` trims when its last stage has found its blocks.
    if scheduler.measured and not run_id:
        store.trim()


@dataclass(frozen=True)
class Groundwork:
    """What all of an agent's rows share."""

    starts: Starts
    recording: Recording
    baselines: Baselines


@dataclass(frozen=True)
class RowRequest:
    method: MethodRef
    plan: DeletionPlan
    maps: Maps | None = None
    """Of the recording, if they have been made already."""


@dataclass(frozen=True)
class FinishedRow:
    row: Row
    examples: list[Example]


def ready_method(agent: AgentRef, method: MethodRef) -> Plan[MethodRef]:
    """Fitted to the agent if it learns, and probed if it is a user's."""
    return (yield from probed_method(agent, (yield from fitted_method(agent, method))))


def lay_groundwork(agent: AgentRef, protocol: Protocol, plan: RecordingPlan) -> Plan[Groundwork]:
    agent = yield from probed_agent(agent)
    recorded = range(protocol.seed, protocol.seed + plan.games)
    of_scored, of_recorded = yield [
        find_starts(agent, protocol.rules, protocol.seeds),
        find_starts(agent, protocol.rules, recorded[protocol.games :]),
    ]
    starts = of_scored | of_recorded
    recording, baselines = yield [
        record(agent, protocol.rules, plan, recorded, starts),
        play_baselines(agent, protocol, starts, plan.random_games),
    ]
    return Groundwork(starts, recording, baselines)


def explain_recording(agent: AgentRef, method: MethodRef, recording: Recording) -> Plan[Maps]:
    agent = yield from probed_agent(agent)
    method = yield from ready_method(agent, method)
    return (yield from make_maps(agent, method, recording.batch(recording.explained), recording.explained))


def measure_rows(
    agent: AgentRef, protocol: Protocol, groundwork: Groundwork, requests: Mapping[str, RowRequest], at_once: int = 1
) -> Plan[dict[str, FinishedRow]]:
    """`at_once` is for rows that stop at the threshold; see `Deletion.play`."""
    # Taken out now, so that the plan does not keep the whole recording in memory while the games are played.
    recording = groundwork.recording
    spread = SpreadStates.of(agent.spec.game, recording)
    shared = _Shared(
        protocol,
        groundwork.starts,
        groundwork.baselines,
        spread,
        recording.batch(recording.explained),
        recording.explained,
    )
    return _rows(agent, shared, requests, at_once)


@dataclass(frozen=True)
class _Shared:
    protocol: Protocol
    starts: Starts
    baselines: Baselines
    spread: SpreadStates
    explained: Batch
    explained_indices: np.ndarray


def _rows(
    agent: AgentRef, shared: _Shared, requests: Mapping[str, RowRequest], at_once: int
) -> Plan[dict[str, FinishedRow]]:
    agent = yield from probed_agent(agent)
    rows = yield from results_of(_row(agent, shared, request, at_once) for request in requests.values())
    return dict(zip(requests, rows, strict=True))


def _row(agent: AgentRef, shared: _Shared, request: RowRequest, at_once: int) -> Plan[FinishedRow]:
    method = yield from ready_method(agent, request.method)
    deletion = Deletion(agent, method, shared.protocol, request.plan, shared.starts)
    played, (maps, offline) = yield [
        deletion.play(shared.baselines, at_once),
        _maps_and_checks(deletion, shared, request.maps),
    ]
    row = Row(
        game=agent.spec.game.rom,
        provenance=Provenance(
            agent=agent.identity, method=method.identity, protocol=shared.protocol, plan=request.plan
        ),
        off_background=shared.baselines.off_background,
        samples=method.load().samples(agent.spec.game.size),
        passes=rounded(maps.passes),
        offline=offline,
        pointing=measure_pointing(shared.spread, maps.at(shared.spread.indices)),
        games=[*(game for test in BASELINES for game in shared.baselines.of(test)), *played.games],
    )
    return FinishedRow(row, played.examples)


def _maps_and_checks(deletion: Deletion, shared: _Shared, maps: Maps | None) -> Plan[tuple[Maps, Offline]]:
    agent, method = deletion.agent, deletion.method
    if maps is None:
        maps = yield from make_maps(agent, method, shared.explained, shared.explained_indices)
    spread = shared.spread
    checks = deletion.plan.offline_checks
    offline = yield from check_offline(
        agent, method, spread.batch, maps.at(spread.indices), deletion.percents(), checks
    )
    return maps, offline


def measure_agent(
    agent: AgentRef, protocol: Protocol, plan: RecordingPlan, requests: Mapping[str, RowRequest]
) -> Plan[dict[str, FinishedRow]]:
    """An agent's rows from nothing."""
    return (yield from measure_rows(agent, protocol, (yield from lay_groundwork(agent, protocol, plan)), requests))


@dataclass(frozen=True)
class AssessmentRequest:
    method: MethodRef
    games: int


@dataclass(frozen=True)
class FinishedAssessments:
    assessments: dict[str, Assessment]
    seconds: dict[str, float]
    """Per map."""
    examples: AssessmentExamples


def assess_agent(
    agent: AgentRef, plan: AssessmentPlan, requests: Mapping[str, AssessmentRequest]
) -> Plan[FinishedAssessments]:
    """The decisions test and the twin test, for all methods on one agent."""
    agent = yield from probed_agent(agent)
    testbed, methods = yield [
        prepare_testbed(agent, plan),
        results_of(ready_method(agent, request.method) for request in requests.values()),
    ]
    games = [request.games for request in requests.values()]
    finished = yield from results_of(assess_method(testbed, *each) for each in zip(methods, games, strict=True))
    assessed = dict(zip(requests, finished, strict=True))
    return FinishedAssessments(
        assessments={name: each.assessment for name, each in assessed.items()},
        seconds={name: each.seconds for name, each in assessed.items()},
        examples=gather_examples(testbed, assessed),
    )
