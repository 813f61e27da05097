"""The agents that an audit is about, with their names and their checkpoints."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from atari_saliency.agents import storage
from atari_saliency.experiments.references import AgentRef


@dataclass(frozen=True)
class Subject:
    agent: AgentRef
    step: int | None = None
    """Of its training, if it is one of several checkpoints."""


def distinct_names(sources: Sequence[str]) -> list[str]:
    """For agents' files or names: as short as they can be while they differ."""
    for naming in (lambda source: Path(source).stem, lambda source: Path(source).name, str):
        if len(set(names := list(map(naming, sources)))) == len(sources):
            return names
    return [f"{source} {sources[:place].count(source) + 1}" for place, source in enumerate(sources)]


def checkpoints(name: str, folder: Path, reference: Callable[[Path], AgentRef]) -> dict[str, Subject]:
    """Those that the agent's training kept."""
    kept = {storage.read_card(own)["step"]: own for own in storage.checkpoint_folders(folder)}
    return {f"{name}@{step}": Subject(reference(own), step) for step, own in kept.items()}


def with_checkpoints(name: str, agent: AgentRef) -> dict[str, Subject]:
    assert isinstance(agent.source, Path)
    kept = checkpoints(name, agent.source, partial(AgentRef.of_folder, declared=agent.declared))
    return {**kept, name: Subject(agent)}
