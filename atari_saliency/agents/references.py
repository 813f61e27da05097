"""Agents as jobs name them: what identifies one, and how it is loaded where the job runs.

Both become part of the key of every job that runs this code. What it gives also covers files that we cannot see.
"""

import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np

from atari_saliency.agents import storage
from atari_saliency.agents.agent import Agent
from atari_saliency.agents.engines.choice import asked_placement
from atari_saliency.agents.engines.interface import Placement
from atari_saliency.agents.spec import AgentSpec, Level
from atari_saliency.core.code import library_digest
from atari_saliency.core.files import array_digest, files_in, fingerprint
from atari_saliency.core.own_code import MODULE, OwnFiles, own_files, resolve
from atari_saliency.core.records import Record
from atari_saliency.core.seeds import draws
from atari_saliency.core.settings import only_if_set
from atari_saliency.environments.background import random_observations
from atari_saliency.environments.states import Batch, at_a_time
from atari_saliency.jobs.job import Job, Result, Workflow, result_of
from atari_saliency.jobs.store import late_files

FOREIGN_LOADER = "atari_saliency.agents.importers.sources:load_foreign"
"""Named, not imported: results on an agent that is a plain graph must not depend on the importers."""
KEPT_AGENTS = 2

_loaded: dict[tuple[Path, str, Placement], Agent] = {}
UNIDENTIFIED = "as loaded"
TIMED_STEPS = 40
TIMED_STATES = 8
STATES = 64


@lru_cache(maxsize=KEPT_AGENTS)
def _checksum(folder: Path, _stamps: object) -> str:
    """Return the folder's checksum, which is cached because hashing the weights can take longer than a job."""
    return storage.read_card(folder)["checksum"]


def load_folder(folder: Path, placement: Placement, anew: bool = False) -> Agent:
    """Load a folder's agent, and check it against its card. Unless `anew`, loading it again reuses its graphs."""
    stamps = tuple((file, file.stat().st_size, file.stat().st_ctime_ns) for file in files_in(folder))
    key = folder.resolve(), _checksum(folder.resolve(), stamps), placement
    _loaded[key] = _loaded.pop(key) if key in _loaded and not anew else _load(folder).placed(placement)
    _loaded[key].checksum = key[1]
    for outdated in list(_loaded)[:-KEPT_AGENTS]:
        del _loaded[outdated]
    return _loaded[key]


def _load(folder: Path) -> Agent:
    spec, model = storage.read_description(folder)
    if model["kind"] == "graph":
        return Agent.from_graph(spec, storage.read_graph(folder))
    agent = resolve(FOREIGN_LOADER)(folder)
    agent.runs_only_our_code = not storage.own_entries(folder) and not model.get("trusted") and spec.game.is_identified
    return agent


def _runner_code() -> str:
    return library_digest(FOREIGN_LOADER.partition(":")[0])


class AgentIdentity(Record):
    """What a result says about the agent that it measured."""

    checksum: str
    """The checksum of the agent's folder."""
    files: OwnFiles = {}
    """The user's files that the agent runs or reads while it plays."""
    placement: Placement = only_if_set(Placement())
    """The device and the precision, which change the rounding of every figure."""


@dataclass(frozen=True)
class Speed:
    """Rough seconds, which order the work and weigh the progress bar. The defaults are a guess for an Atari agent."""

    step: float = 1e-3
    """Of the environment, with the agent's pass."""
    network_pass: float = 3e-4
    episode_length: int | None = None
    """The length of an episode, if one has been seen to end."""


@dataclass(frozen=True)
class AgentRef:
    """An agent as a job names it: where it is loaded from, and all that decides its results."""

    source: Path | Agent = field(compare=False)
    """A folder, or an agent that is loaded in this process."""
    spec: AgentSpec
    identity: AgentIdentity
    runner_code: str | None = None
    """A digest of the importer that runs a foreign model."""
    own_entries: tuple[str, ...] = ()
    probe: str | None = None
    """A digest of what the user's code gives right now."""
    declared: tuple[Path, ...] = field(default=(), compare=False)
    """The files that the user listed for it."""
    speed: Speed = field(default=Speed(), compare=False)
    reference_episodes: tuple[int, int] | None = field(default=None, compare=False)
    """How many there are and their most steps, unless these are the usual ones."""
    is_large: bool = field(default=False, compare=False)
    """Whether a copy of its weights for each worker would cost much memory."""

    @classmethod
    def of_folder(cls, folder: Path, declared: Sequence[Path] = (), placement: Placement | None = None) -> "AgentRef":
        """Refer to the agent in a folder. `declared` are further files that its code reads."""
        placement = placement or asked_placement()
        identity = AgentIdentity(checksum=storage.read_card(folder)["checksum"], placement=placement)
        spec, model = storage.read_description(folder)
        spec.game.refuse_changed_files()
        runner_code = None if model["kind"] == "graph" else _runner_code()
        entries = tuple(storage.own_entries(folder))
        is_large = storage.model_bytes(folder) > storage.LARGE_MODEL
        return cls(folder, spec, identity, runner_code, entries, declared=tuple(declared), is_large=is_large)

    @classmethod
    def of_loaded(cls, agent: Agent) -> "AgentRef":
        """Refer to a live agent.

        Only a plain network has an identity, or one from a folder that runs none of the user's code. The jobs of any
        other stay out of the store.
        """
        agent.spec.game.refuse_changed_files()
        identified = partial(AgentIdentity, placement=agent.engine.placement)
        if agent.level < Level.LAYERS and agent.checksum and agent.runs_only_our_code and agent.spec.game.is_identified:
            return cls(agent, agent.spec, identified(checksum=agent.checksum), _runner_code())
        if agent.level < Level.LAYERS or not agent.spec.game.is_identified:
            return cls(agent, agent.spec, identified(checksum=UNIDENTIFIED))
        graph = agent.network.graph
        layers = [layer.plain() for layer in graph.layers]
        contents = [layers, list(graph.weights), array_digest(*graph.weights.values()), graph.scores, graph.value]
        return cls(agent, agent.spec, identified(checksum=agent.checksum or fingerprint(contents)))

    @property
    def is_identified(self) -> bool:
        """Whether the reference tells this agent from every other."""
        return self.identity.checksum != UNIDENTIFIED

    def load(self) -> Agent:
        """Return the agent itself."""
        return load_folder(self.source, self.identity.placement) if isinstance(self.source, Path) else self.source


@dataclass(frozen=True)
class AgentJob(Job[Result]):
    """A job that runs one agent."""

    agent: AgentRef

    @property
    def travels(self) -> bool:
        # Recordings may be far too large to send.
        return not self.volatile and not self.agent.spec.game.recorded_episodes

    @property
    def owner(self) -> str:
        return self.agent.identity.checksum if self.agent.is_identified else str(id(self.agent.source))

    @property
    def has_large_inputs(self) -> bool:
        return self.agent.spec.game.layout.is_large

    @property
    def stays_in_main_process(self) -> bool:
        return self.agent.is_large and self.agent.identity.placement.device not in (None, "cpu")

    def for_another_machine(self) -> tuple[Self, dict[Path, Path]]:
        assert isinstance(self.agent.source, Path)
        folder = Path(".agents", self.agent.identity.checksum)
        files = [Path(label).expanduser() for label in self.own_files if not label.startswith(MODULE)]
        sources = {folder: self.agent.source, **{file: file for file in files}}
        return replace(self, agent=replace(self.agent, source=folder)), sources

    @property
    def own_files(self) -> OwnFiles:
        return self.agent.identity.files

    @property
    def own_entries(self) -> list[tuple[str, ...]]:
        return [self.agent.own_entries] if self.agent.probe else []

    @property
    def storable(self) -> bool:
        return self.agent.is_identified


@dataclass(frozen=True)
class TimeAgent(AgentJob[Speed]):
    """Measures how long a step and a pass take.

    The store keeps that, so a command that finds all its other jobs there never has to load the network.
    """

    urgent = True
    travels = False
    seconds = 0.0

    def run(self) -> Speed:
        agent = self.agent.load()
        environment = agent.spec.game
        length = None
        with closing(environment.open()) as env:
            env.reset(0)
            start = time.perf_counter()
            for action in environment.random_actions(draws(0, "timing"), TIMED_STEPS):
                if env.step(action).over:
                    length = env.steps
                    break
            stepping = (time.perf_counter() - start) / env.steps
            count = at_a_time(environment.layout.shape, TIMED_STATES) if agent.engine.is_on_cpu else agent.batch_size()
            observations = np.stack([env.observation] * count)
            memories = agent.blank_memories(count, env.vectors)
        times = []
        for _ in range(3):
            start = time.perf_counter()
            agent.outputs(observations, memories)
            times.append((time.perf_counter() - start) / count)
        return Speed(step=stepping + min(times), network_pass=min(times), episode_length=length)


def timed(agent: AgentRef) -> Workflow[AgentRef]:
    """Return the reference with the agent's measured speed."""
    return replace(agent, speed=(yield from result_of(TimeAgent(agent))))


Probeable = TypeVar("Probeable", bound=Any)


@dataclass(frozen=True)
class Probed:
    """A digest of how users' code answers on fixed states, and the files that it read."""

    answer: str
    files: OwnFiles


def files_of(reference: Any) -> OwnFiles:
    """Return the digests of the user's files behind an agent or a method."""
    found = late_files(reference.own_entries) | own_files(reference.own_entries, reference.declared)
    return dict(sorted(found.items()))


def fixed_states(agent: Agent) -> Batch:
    """Return a few states of a seeded random policy."""
    seen = random_observations(agent.spec.game, STATES)
    memories = agent.blank_memories(STATES, seen.vectors)
    actions = agent.best_actions(seen.observations, memories)
    return Batch(seen.observations, seen.previous, memories, actions, np.arange(STATES), actions)


@dataclass(frozen=True)
class AgentProbe(AgentJob[Probed]):
    """Runs an agent on fixed states, which shows a change in code or files that we cannot see."""

    urgent = True
    volatile = True

    def run(self) -> Probed:
        agent = self.agent.load()
        states = fixed_states(agent)
        size = at_a_time(agent.spec.game.layout.shape, STATES)
        outputs = [each for some in states.chunks(size) for each in agent.outputs(some.observations, some.memories)]
        answer = array_digest(states.observations, *outputs)
        return Probed(answer, files_of(self.agent))


def probed(reference: Probeable, probe: AgentJob[Probed]) -> Workflow[Probeable]:
    """Return the reference with what its probe has found."""
    if not reference.own_entries:
        return reference
    found = yield from result_of(probe)
    return replace(reference, identity=reference.identity.model_copy(update={"files": found.files}), probe=found.answer)


def probed_agent(agent: AgentRef) -> Workflow[AgentRef]:
    """Return the reference with what a probe of the agent has found."""
    return probed(agent, AgentProbe(agent))
