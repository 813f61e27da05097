"""The parts of params.yaml that closed-loop deletion reads."""

from atari_saliency.core.errors import InputError, unknown
from atari_saliency.evaluation.closed_loop.protocol import DeletionPlan, Protocol, RecordingPlan
from atari_saliency.pipeline.params import Params


def protocol_of(params: Params, agent: str | None) -> Protocol:
    shared = Protocol.parse(params.sections.protocol, "protocol")
    own = params.agent(agent).protocol if agent else {}
    return Protocol.parse(shared.plain() | own, f"agents.{agent}.protocol") if own else shared


def recording_plan(params: Params) -> RecordingPlan:
    return RecordingPlan.parse(params.sections.recording, "recording")


def plan_of(params: Params, agent: str | None, method: str) -> DeletionPlan:
    where = f"methods.{method}.deletion"
    given = params.methods[method].deletion
    for key in given.keys() - DeletionPlan.model_fields.keys():
        raise unknown("key", key, DeletionPlan.model_fields).at(where)
    most = protocol_of(params, agent).games
    plan = DeletionPlan.parse({"games": most, **params.for_agent(where, given, agent)}, where)
    if agent and plan.games > most:
        raise InputError(
            f"{where}.games is {plan.games}, but the baselines play only {most}; lower it, or raise protocol.games"
        )
    return plan


def methods_on(params: Params, agent: str) -> list[str]:
    return [name for name, entry in params.methods.items() if agent in entry.agents]
