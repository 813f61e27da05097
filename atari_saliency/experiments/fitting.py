"""The fitting step of a method that learns from an agent."""

from dataclasses import dataclass, replace

from atari_saliency.agents.agent import Agent
from atari_saliency.core.own_code import OwnFiles, changed_files, digests_now, own_files
from atari_saliency.experiments.agent_blocks import MethodBlock
from atari_saliency.experiments.interface import Plan, result_of
from atari_saliency.experiments.practice import practice_states
from atari_saliency.experiments.references import AgentRef, Fit, MethodRef
from atari_saliency.methods.batch import Batch

FIT_SECONDS = 15
"""A guess, for the progress bar."""


def fit_to(agent: Agent, method: MethodRef, states: Batch) -> Fit:
    passes = agent.passes
    arrays = method.load().learn(agent, states)
    return Fit(arrays, agent.passes - passes)


def fit_to_other(agent: Agent, method: MethodRef, states: Batch) -> Fit:
    """For an agent that did not play these states, and chooses actions of its own on them."""
    actions = agent.best_actions(states.observations, states.memories)
    return fit_to(agent, method, replace(states, actions=actions, played=actions))


@dataclass(frozen=True)
class FitMethod(MethodBlock[Fit]):
    states: Batch
    changed_files: OwnFiles | None = None
    """The files that an earlier fit read, as they are now."""

    returns = Fit
    cache_folder = "fits"
    urgent = True
    seconds = FIT_SECONDS

    @property
    def travels(self) -> bool:
        """Which of the user's files it opens is not known beforehand."""
        return not self.method.own_entries

    def run(self) -> Fit:
        fit = fit_to(self.agent.load(), self.method, self.states)
        return replace(fit, files=own_files(self.method.own_entries)) if self.method.own_entries else fit


def fitted_method(agent: AgentRef, method: MethodRef) -> Plan[MethodRef]:
    states = yield from practice_states(agent)
    fit = yield from result_of(FitMethod(agent, method, states))
    if changed_files(fit.files):
        fit = yield from result_of(FitMethod(agent, method, states, digests_now(fit.files)))
    return replace(method, fit=fit)
