"""Methods as jobs name them, and the jobs that fit a method to an agent and make its maps."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.reference_episodes import Surroundings
from atari_saliency.agents.references import AgentJob, AgentRef, Probed, files_of, fixed_states, probed
from atari_saliency.agents.sources import ShippedStates
from atari_saliency.agents.spec import AgentSpec, Level
from atari_saliency.core.code import library_digest
from atari_saliency.core.files import array_digest
from atari_saliency.core.own_code import OwnFiles, changed_files, digests_now, own_files
from atari_saliency.core.records import Array, Record
from atari_saliency.core.settings import Json
from atari_saliency.environments.states import Batch
from atari_saliency.jobs.job import Result, Workflow, result_of, results_of
from atari_saliency.methods.interface import Method

FIT_SECONDS = 15
"""A guess, for the progress bar."""
JOB_STATES = 16


Versions = dict[str, int]


class MethodIdentity(Record):
    """What a result says about the method that it measured."""

    name: str
    """The built-in name, or the `module:function`."""
    settings: Json
    """All of them, the defaults too."""
    versions: Versions = {}
    """Of the built-in methods that it is, or is made of."""
    files: OwnFiles = {}
    """The user's files that the method runs or reads."""


@dataclass(frozen=True)
class Fit:
    """What a method learnt from one agent, and the network passes that this took."""

    arrays: dict[str, Array]
    passes: int
    files: OwnFiles = field(default_factory=dict)
    """The user's files that it was learnt with."""


@dataclass(frozen=True)
class MethodRef:
    """A method as a job names it: where it is loaded from, and all that decides its maps."""

    source: str | Callable[..., Any] = field(compare=False)
    """A `module:function` entry, or a function in this process."""
    given: Json = field(compare=False)
    """The settings as the user wrote them."""
    identity: MethodIdentity
    library_code: str
    own_entries: tuple[str, ...]
    learns: bool
    needs_surroundings: bool
    surroundings: Surroundings | None = None
    fit: Fit | None = None
    probe: str | None = None
    """A digest of the maps that the user's code gives right now."""
    declared: tuple[Path, ...] = field(default=(), compare=False)

    @classmethod
    def of(cls, method: Method, declared: Sequence[Path] = ()) -> "MethodRef":
        """Refer to a method that has a name or a `module:function`. `declared` are further files that it reads."""
        versions = {part.name: part.version for part in method.with_parts if part.version}
        return cls(
            method.source,
            method.given,
            MethodIdentity(name=method.name, settings=method.plain, versions=versions),
            library_digest(*method.modules),
            tuple(part.source for part in method.own_parts if isinstance(part.source, str)),
            bool(method.traits.fit),
            method.needs_surroundings,
            declared=tuple(declared),
        )

    @classmethod
    def of_loaded(cls, method: Method) -> "MethodRef":
        """Refer to a live function. Its code may differ from its files in any way, so it stays out of the store."""
        reference = cls.of(method)
        return replace(reference, source=method.function, own_entries=()) if method.own_parts else reference

    def load(self) -> Method:
        """Return the method itself, with whatever it has learnt."""
        name = self.identity.name
        method = Method(name, self.source, self.given, version=self.identity.versions.get(name))
        method.fitted = self.fit.arrays if self.fit else None
        method.set_surroundings(self.surroundings)
        return method

    @property
    def is_identified(self) -> bool:
        """Whether the reference tells this method from every other."""
        return isinstance(self.source, str)

    def rough_passes(self, spec: AgentSpec) -> int:
        """Estimate a map's cost in forward passes, as far as the settings tell."""
        method = self.load()
        return (method.samples(spec.game.layout.frame_shape) or 1) * (1 if method.level == Level.OUTPUTS else 3)


@dataclass(frozen=True)
class MethodJob(AgentJob[Result]):
    """A job that runs one method on one agent."""

    method: MethodRef

    @property
    def own_files(self) -> OwnFiles:
        return self.agent.identity.files | self.method.identity.files

    @property
    def own_entries(self) -> list[tuple[str, ...]]:
        """What a method opens while it learns is recorded with what it has learnt."""
        is_probed = self.method.probe and not self.method.learns
        return [*super().own_entries, self.method.own_entries] if is_probed else super().own_entries

    @property
    def storable(self) -> bool:
        return self.agent.is_identified and self.method.is_identified

    @property
    def map_seconds(self) -> float:
        return self.method.rough_passes(self.agent.spec) * self.agent.speed.network_pass


EXPLAINED = np.array([16, 40, 63])
"""Those of them that a method explains, in one batch."""


@dataclass(frozen=True)
class MethodProbe(MethodJob[Probed]):
    """Runs a user's method on fixed states, which shows a change in code or files that we cannot see."""

    urgent = True
    volatile = True

    def run(self) -> Probed:
        reference = self.method
        method = reference.load()
        answer = ""
        if reference.fit or not reference.learns:
            agent = self.agent.load()
            answer = array_digest(method(agent, fixed_states(agent)[EXPLAINED]))
        of_fit = reference.fit.files if reference.fit else {}
        return Probed(answer, dict(sorted((of_fit | files_of(reference)).items())))


def ready_method(agent: AgentRef, method: MethodRef) -> Workflow[MethodRef]:
    """Give the method the agent's reference episodes if it needs them, fit it if it learns, and probe a user's."""
    if method.needs_surroundings:
        method = replace(method, surroundings=(yield from ShippedStates(agent).reference()).surroundings)
    if method.learns:
        method = yield from probed(method, MethodProbe(agent, method))
        method = yield from fitted_method(agent, method)
    return (yield from probed(method, MethodProbe(agent, method)))


def fit_to(agent: Agent, method: MethodRef, states: Batch) -> Fit:
    """Have a method that learns do so on these states."""
    passes = agent.passes
    arrays = method.load().learn(agent, states)
    return Fit(arrays, agent.passes - passes)


def fit_to_other(agent: Agent, method: MethodRef, states: Batch) -> Fit:
    """Fit a method to an agent that did not play these states, and chooses actions of its own on them."""
    actions = agent.best_actions(states.observations, states.memories)
    return fit_to(agent, method, replace(states, actions=actions, played=actions))


@dataclass(frozen=True)
class FitMethod(MethodJob[Fit]):
    """Fits a method that learns to an agent."""

    states: Batch
    changed_files: OwnFiles | None = None
    """The files that an earlier fit read, as they are now."""

    urgent = True
    seconds = FIT_SECONDS

    @property
    def travels(self) -> bool:
        """Which of the user's files it opens is not known beforehand."""
        return not self.method.own_entries

    def run(self) -> Fit:
        fit = fit_to(self.agent.load(), self.method, self.states)
        return replace(fit, files=own_files(self.method.own_entries)) if self.method.own_entries else fit


def fitted_method(agent: AgentRef, method: MethodRef) -> Workflow[MethodRef]:
    """Return the method with what it has learnt about this agent."""
    states = yield from ShippedStates(agent).training_states()
    fit = yield from result_of(FitMethod(agent, method, states))
    if changed_files(fit.files):
        fit = yield from result_of(FitMethod(agent, method, states, digests_now(fit.files)))
    return replace(method, fit=fit)


@dataclass(frozen=True)
class TimedMaps:
    """Maps, with the passes and the seconds that they took."""

    maps: Array
    passes: int
    seconds: float
    """For all of the maps together, as are the passes."""

    @classmethod
    def joined(cls, parts: list["TimedMaps"]) -> "TimedMaps":
        """Return the maps of all parts, one part after the other."""
        maps = np.concatenate([part.maps for part in parts])
        return cls(maps, sum(part.passes for part in parts), sum(part.seconds for part in parts))


def _warmed_up(_: Agent) -> set[str]:
    """Return the set of methods that have already run on the agent in this process."""
    return set()


def timed_maps(agent: Agent, reference: MethodRef, batch: Batch) -> TimedMaps:
    """Make the maps, and measure their cost without that of tracing graphs."""
    method = reference.load()
    # A first call also traces graphs and imports libraries, which is no part of a map's cost.
    warmed_up = agent.once(_warmed_up)
    if repr(reference.identity) not in warmed_up:
        # On another image, or a method that remembers its probes would be charged for this slow call.
        method(agent, replace(batch[:1], observations=batch.observations[:1, ::-1].copy()))
        warmed_up.add(repr(reference.identity))
    passes = agent.passes
    clock = time.perf_counter() + agent.counter.saved_seconds
    maps = method(agent, batch)
    return TimedMaps(maps, agent.passes - passes, time.perf_counter() + agent.counter.saved_seconds - clock)


@dataclass(frozen=True)
class MapsOfStates(MethodJob[TimedMaps]):
    """Makes one method's maps of some states."""

    batch: Batch

    urgent = True

    @property
    def seconds(self) -> float:
        return len(self.batch) * self.map_seconds

    def run(self) -> TimedMaps:
        return timed_maps(self.agent.load(), self.method, self.batch)


def make_maps(agent: AgentRef, method: MethodRef, batch: Batch) -> Workflow[TimedMaps]:
    """Make the maps of any number of states, in jobs that can run side by side."""
    parts = [MapsOfStates(agent, method, part) for part in batch.chunks(JOB_STATES)]
    return TimedMaps.joined((yield from results_of(parts)))
