"""Agents and methods as blocks name them: what identifies each, and how to load it where the block runs."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from atari_saliency.agents import storage
from atari_saliency.agents.agent import Agent
from atari_saliency.agents.loading import load_folder
from atari_saliency.agents.spec import AgentSpec, Level
from atari_saliency.core.code import files_digest, library_digest
from atari_saliency.core.files import array_digest, fingerprint
from atari_saliency.core.plugins import is_entry
from atari_saliency.core.settings import Json
from atari_saliency.methods.interface import Method
from atari_saliency.results.provenance import AgentIdentity, MethodIdentity
from atari_saliency.results.records import Array

UNIDENTIFIED = "as loaded"


@dataclass(frozen=True)
class AgentRef:
    source: Path | Agent = field(compare=False)
    """A folder, or an agent that is loaded in this process."""
    spec: AgentSpec
    identity: AgentIdentity
    runner_code: str | None = None
    """A digest of the importer that runs a foreign model."""
    runs_own_code: bool = False
    probe: str | None = None
    """A digest of what the user's code gives right now."""
    files: tuple[Path, ...] = field(default=(), compare=False)

    @classmethod
    def of_folder(cls, folder: Path, files: Sequence[Path] = ()) -> "AgentRef":
        card = storage.read_card(folder)
        spec, _ = storage.read_description(folder)
        identity = AgentIdentity(checksum=card["checksum"], code=card.get("code"))
        runs_own_code = bool(storage.own_entries(folder))
        return cls(folder, spec, identity, card.get("runner_code"), runs_own_code, files=tuple(files))

    @classmethod
    def of_loaded(cls, agent: Agent) -> "AgentRef":
        """Only a plain network is identified by what it holds. The blocks of any other stay out of the store."""
        if agent.level < Level.LAYERS or is_entry(agent.spec.game.preprocess):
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


@dataclass(frozen=True)
class MethodRef:
    source: str | Callable[..., Any] = field(compare=False)
    """A `module:function` entry, or a function in this process."""
    given: Json = field(compare=False)
    """The settings as the user wrote them."""
    identity: MethodIdentity
    library_code: str
    runs_own_code: bool
    learns: bool
    fit: Fit | None = None
    probe: str | None = None
    """A digest of a map that the user's code gives right now."""
    files: tuple[Path, ...] = field(default=(), compare=False)

    @classmethod
    def of(cls, method: Method, files: Sequence[Path] = ()) -> "MethodRef":
        identity = MethodIdentity(name=method.name, settings=method.plain, code=files_digest(files))
        runs_own_code = any(is_entry(part.name) for part in method.with_parts)
        # A module that is installed, or used from Python, is not among `files`.
        defined_in = [Path(file) for name in method.modules if (file := getattr(sys.modules[name], "__file__", None))]
        library_code = fingerprint([library_digest(*method.modules), files_digest(defined_in)])
        return cls(
            method.source,
            method.given,
            identity,
            library_code,
            runs_own_code,
            bool(method.traits.fit),
            files=tuple(files),
        )

    def load(self) -> Method:
        method = Method(self.identity.name, self.source, self.given)
        method.fitted = self.fit.arrays if self.fit else None
        return method

    @property
    def is_identified(self) -> bool:
        return isinstance(self.source, str)

    def rough_passes(self, spec: AgentSpec) -> int:
        """A map's cost in forward passes, as far as its settings tell."""
        method = self.load()
        return (method.samples(spec.game.size) or 1) * (1 if method.level == Level.OUTPUTS else 3)
