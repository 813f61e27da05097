"""One method's maps, closed-loop episodes and offline figures on one agent."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from atari_saliency.agents.references import AgentRef, probed_agent
from atari_saliency.core.files import rounded
from atari_saliency.environments.states import Batch
from atari_saliency.evaluation.closed_loop.baselines import Starts, find_starts, play_baselines
from atari_saliency.evaluation.closed_loop.deletion import Deletion, Example
from atari_saliency.evaluation.closed_loop.offline import SpreadStates, check_offline, head_under, measure_pointing
from atari_saliency.evaluation.closed_loop.protocol import (
    NAME,
    VERSION,
    DeletionPlan,
    Protocol,
    RecordingPlan,
    refuse_unfit_environment,
)
from atari_saliency.evaluation.closed_loop.recording import Maps, Recording, record
from atari_saliency.evaluation.closed_loop.records import BASELINES, Baselines, ClosedLoopProvenance, ClosedLoopResult
from atari_saliency.jobs.job import Workflow, results_of
from atari_saliency.methods.deletion import Deleted, ShowDeletion, refuse_empty_percentages
from atari_saliency.methods.fills import fill_for
from atari_saliency.methods.references import MethodRef, make_maps, ready_method


@dataclass(frozen=True)
class Preparation:
    """All that an agent's methods share: where episodes start, a recording and both baselines."""

    starts: Starts
    recording: Recording
    baselines: Baselines


def prepare(agent: AgentRef, protocol: Protocol, plan: RecordingPlan) -> Workflow[Preparation]:
    """Play what all of an agent's methods share."""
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
    return Preparation(starts, recording, baselines)


@dataclass(frozen=True)
class Shared:
    """All that the methods need of the preparation, which is far less than its recording."""

    starts: Starts
    baselines: Baselines
    spread: SpreadStates
    explained: Batch
    explained_indices: np.ndarray
    clip: np.ndarray
    """Places among those."""

    @classmethod
    def of(cls, agent: AgentRef, preparation: Preparation) -> "Shared":
        """Pick from a preparation the states that get maps."""
        recording = preparation.recording
        spread = SpreadStates.of(agent.spec, recording)
        indices = recording.explained
        clip = np.searchsorted(indices, recording.clip)
        return cls(
            preparation.starts,
            preparation.baselines,
            spread,
            recording.states.without_screens()[indices],
            indices,
            clip,
        )


def explain_recording(agent: AgentRef, method: MethodRef, shared: Shared) -> Workflow[tuple[Maps, float]]:
    """Return the method's maps of the recording, and the seconds for one map."""
    agent = yield from probed_agent(agent)
    made = yield from make_maps(agent, (yield from ready_method(agent, method)), shared.explained)
    count = len(made.maps)
    return Maps(made.maps, shared.explained_indices, made.passes / count), made.seconds / count


def delete_in_clip(agent: AgentRef, protocol: Protocol, shared: Shared, maps: Maps) -> Workflow[Deleted]:
    """Return what the agent sees and does in the clip's states under each percentage."""
    agent = yield from probed_agent(agent)
    fill = yield from fill_for(agent, protocol.fill)
    job = ShowDeletion(agent, shared.explained[shared.clip], maps.maps[shared.clip], fill, protocol.percentages)
    deleted, head = yield [job, head_under(agent, protocol)]
    return replace(deleted, alike=head.alike)


def measure_method(
    agent: AgentRef,
    method: MethodRef,
    protocol: Protocol,
    plan: DeletionPlan,
    shared: Shared,
    maps: Maps,
    at_once: int = 1,
) -> Workflow[tuple[ClosedLoopResult, list[Example]]]:
    """`at_once` is for a method that stops at the threshold; see `Deletion.play`."""
    agent = yield from probed_agent(agent)
    method = yield from ready_method(agent, method)
    deletion = Deletion(agent, method, protocol, (yield from fill_for(agent, protocol.fill)), plan, shared.starts)
    spread_maps = maps.at(shared.spread.indices)
    played, offline = yield [
        deletion.play(shared.baselines, at_once),
        check_offline(deletion, shared.spread.batch, spread_maps),
    ]
    result = ClosedLoopResult(
        environment=agent.spec.game.name,
        provenance=ClosedLoopProvenance(
            agent=agent.identity, method=method.identity, versions={NAME: VERSION}, protocol=protocol, plan=plan
        ),
        off_background=shared.baselines.off_background,
        clips_rewards=shared.baselines.clips_rewards,
        samples=method.load().samples(agent.spec.game.layout.frame_shape),
        passes=rounded(maps.passes),
        offline=offline,
        pointing=measure_pointing(shared.spread, spread_maps),
        games=[*(episode for test in BASELINES for episode in shared.baselines.of(test)), *played.games],
    )
    return result, played.examples


def measure_agent(
    agent: AgentRef, protocol: Protocol, methods: Mapping[str, MethodRef], plan: DeletionPlan | None = None
) -> Workflow[dict[str, ClosedLoopResult]]:
    """Measure methods outside a study, where nothing needs a clip or the random policy's histogram."""
    refuse_unfit_environment(agent.spec.game)
    refuse_empty_percentages(protocol.percentages, agent.spec.game.layout.pixels, "percentages")
    recording = RecordingPlan(games=min(2, protocol.games), steps=min(300, protocol.step_limit))
    recording = recording.model_copy(update={"clip": 0, "random_games": 0})
    shared = Shared.of(agent, (yield from prepare(agent, protocol, recording)))

    def measure(method: MethodRef) -> Workflow[ClosedLoopResult]:
        maps, _ = yield from explain_recording(agent, method, shared)
        return (
            yield from measure_method(agent, method, protocol, plan or DeletionPlan(games=protocol.games), shared, maps)
        )[0]

    return dict(zip(methods, (yield from results_of(map(measure, methods.values()))), strict=True))
