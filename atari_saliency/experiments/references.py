"""Agents and methods as blocks name them: what identifies each, and how to load it where the block runs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from atari_saliency.agents import storage
from atari_saliency.agents.agent import Agent
from atari_saliency.agents.loading import load_folder
from atari_saliency.agents.spec import AgentSpec, Level
from atari_saliency.core.code import files_digest, library_digest
from atari_saliency.core.plugins import is_entry
from atari_saliency.core.settings import Json
from atari_saliency.methods.interface import Method
from atari_saliency.results.provenance import AgentIdentity, MethodIdentity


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
        """Nothing identifies such an agent, so its blocks must not go into the store."""
        return cls(agent, agent.spec, AgentIdentity(checksum="as loaded"))

    def load(self) -> Agent:
        return load_folder(self.source) if isinstance(self.source, Path) else self.source


@dataclass(frozen=True)
class MethodRef:
    source: str | Callable[..., Any] = field(compare=False)
    """A `module:function` entry, or a function in this process."""
    given: Json = field(compare=False)
    """The settings as the user wrote them."""
    identity: MethodIdentity
    library_code: str
    runs_own_code: bool
    probe: str | None = None
    """A digest of a map that the user's code gives right now."""
    files: tuple[Path, ...] = field(default=(), compare=False)

    @classmethod
    def of(cls, method: Method, files: Sequence[Path] = ()) -> "MethodRef":
        identity = MethodIdentity(name=method.name, settings=method.plain, code=files_digest(files))
        runs_own_code = any(is_entry(part.name) for part in method.with_parts)
        library_code = library_digest(*method.modules)
        return cls(method.source, method.given, identity, library_code, runs_own_code, files=tuple(files))

    def load(self) -> Method:
        return Method(self.identity.name, self.source, self.given)

    def rough_passes(self, spec: AgentSpec) -> int:
        """A map's cost in forward passes, as far as its settings tell."""
        method = self.load()
        return (method.samples(spec.game.size) or 1) * (1 if method.level == Level.OUTPUTS else 3)
