"""What all methods on one agent share: where its games start, a recording, and both baselines."""

from dataclasses import dataclass

from atari_saliency.experiments.interface import Plan
from atari_saliency.experiments.probes import probed_agent
from atari_saliency.experiments.references import AgentRef
from atari_saliency.map_tests.closed_loop.baselines import play_baselines
from atari_saliency.map_tests.closed_loop.lead_in import find_starts
from atari_saliency.map_tests.closed_loop.protocol import Protocol, RecordingPlan
from atari_saliency.map_tests.closed_loop.recorded_games import record
from atari_saliency.map_tests.closed_loop.recording import Recording
from atari_saliency.map_tests.closed_loop.records import Baselines
from atari_saliency.map_tests.closed_loop.starts import Starts


@dataclass(frozen=True)
class Preparation:
    starts: Starts
    recording: Recording
    baselines: Baselines


def prepare(agent: AgentRef, protocol: Protocol, plan: RecordingPlan) -> Plan[Preparation]:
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
