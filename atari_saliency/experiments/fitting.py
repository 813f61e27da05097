"""The fitting step of a method that learns from an agent."""

from dataclasses import dataclass, replace

from atari_saliency.agents.agent import Agent
from atari_saliency.experiments.agent_blocks import MethodBlock
from atari_saliency.experiments.interface import Plan, result_of
from atari_saliency.experiments.references import AgentRef, Fit, MethodRef
from atari_saliency.experiments.states import SampleStates
from atari_saliency.methods.batch import Batch

FIT_SECONDS = 15
"""A guess, for the progress bar."""


def fit_to(agent: Agent, method: MethodRef, states: Batch) -> Fit:
    passes = agent.passes
    arrays = method.load().learn(agent, states)
    return Fit(arrays, agent.passes - passes)


@dataclass(frozen=True)
class FitMethod(MethodBlock[Fit]):
    states: Batch

    returns = Fit
    shelf = "fits"
    urgent = True
    seconds = FIT_SECONDS

    def run(self) -> Fit:
        return fit_to(self.agent.load(), self.method, self.states)


def practice_states(agent: AgentRef) -> Plan[Batch]:
    return (yield from result_of(SampleStates.for_practice(agent))).batch


def fitted_method(agent: AgentRef, method: MethodRef) -> Plan[MethodRef]:
    if not method.learns:
        return method
    states = yield from practice_states(agent)
    return replace(method, fit=(yield from result_of(FitMethod(agent, method, states))))
