"""Agents and methods as blocks name them: what identifies each, and how to load it where the block runs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from atari_saliency.agents import storage
from atari_saliency.agents.agent import Agent
from atari_saliency.agents.loading import FOREIGN_LOADER, load_folder
from atari_saliency.agents.spec import AgentSpec, Level
from atari_saliency.core.code import library_digest
from atari_saliency.core.files import array_digest, fingerprint
from atari_saliency.core.own_code import OwnFiles
from atari_saliency.core.settings import Json
from atari_saliency.methods.fills import Surroundings
from atari_saliency.methods.interface import Method
from atari_saliency.results.provenance import AgentIdentity, MethodIdentity
from atari_saliency.results.records import Array

UNIDENTIFIED = "as loaded"


@dataclass(frozen=True)
class Speed:
    """Rough seconds, which order the work and weigh the progress bar. The defaults are a guess for an Atari agent."""

    step: float = 1e-3
    """Of the environment, with the agent's pass."""
    network_pass: float = 3e-4
    episode_length: int | None = None
    """If an episode has been seen to end."""


@dataclass(frozen=True)
class AgentRef:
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

    @classmethod
    def of_folder(cls, folder: Path, declared: Sequence[Path] = ()) -> "AgentRef":
        identity = AgentIdentity(checksum=storage.read_card(folder)["checksum"])
        spec, model = storage.read_description(folder)
        runner_code = None if model["kind"] == "graph" else library_digest(FOREIGN_LOADER.partition(":")[0])
        return cls(folder, spec, identity, runner_code, tuple(storage.own_entries(folder)), declared=tuple(declared))

    @classmethod
    def of_loaded(cls, agent: Agent) -> "AgentRef":
        """Only a plain network is identified by what it holds. The blocks of any other stay out of the store."""
        if agent.level < Level.LAYERS or not agent.spec.game.is_identified:
            return cls(agent, agent.spec, AgentIdentity(checksum=UNIDENTIFIED))
        graph = agent.network.graph
        layers = [layer.plain() for layer in graph.layers]
        contents = [layers, list(graph.weights), array_digest(*graph.weights.values()), graph.scores, graph.value]
        return cls(agent, agent.spec, AgentIdentity(checksum=agent.checksum or fingerprint(contents)))

    @property
    def is_identified(self) -> bool:
        return self.identity.checksum != UNIDENTIFIED

    def load(self) -> Agent:
        return load_folder(self.source) if isinstance(self.source, Path) else self.source


@dataclass(frozen=True)
class Fit:
    """What a method learnt from one agent, and the network passes that this took."""

    arrays: dict[str, Array]
    passes: int
    files: OwnFiles = field(default_factory=dict)
    """The user's files that it was learnt with."""


@dataclass(frozen=True)
class MethodRef:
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
        """In the user's own process, their code may differ from its files in any way. So it stays out of the store."""
        reference = cls.of(method)
        return replace(reference, source=method.function, own_entries=()) if method.own_parts else reference

    def load(self) -> Method:
        name = self.identity.name
        method = Method(name, self.source, self.given, version=self.identity.versions.get(name))
        method.fitted = self.fit.arrays if self.fit else None
        method.set_surroundings(self.surroundings)
        return method

    @property
    def is_identified(self) -> bool:
        return isinstance(self.source, str)

    def rough_passes(self, spec: AgentSpec) -> int:
        """A map's cost in forward passes, as far as its settings tell."""
        method = self.load()
        return (method.samples(spec.game.layout.frame_shape) or 1) * (1 if method.level == Level.OUTPUTS else 3)
