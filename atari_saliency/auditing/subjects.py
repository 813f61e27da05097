"""The agents that an audit is about, with their checkpoints, and what auditing them will cost."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from atari_saliency.agents import storage
from atari_saliency.agents.references import AgentRef, timed
from atari_saliency.auditing.parts import LONG_EPISODE, AuditPlan, episodes_at_first, parts_of
from atari_saliency.core.phrases import counted
from atari_saliency.jobs.job import Workflow, results_of
from atari_saliency.jobs.progress import Cost

UNCHANGED_PLAYS = 3
"""Each episode is played by the agent, at random, and again to sample its states."""


@dataclass(frozen=True)
class Subject:
    """An agent to audit, with its training step if it is a checkpoint."""

    agent: AgentRef
    step: int | None = None
    """Of its training, if it is one of several checkpoints."""


def distinct_names(sources: Sequence[str]) -> list[str]:
    """Return names for agents' files that are as short as they can be while they differ."""
    for naming in (lambda source: Path(source).stem, lambda source: Path(source).name, str):
        if len(set(names := list(map(naming, sources)))) == len(sources):
            return names
    return [f"{source} {sources[:place].count(source) + 1}" for place, source in enumerate(sources)]


def checkpoints(name: str, folder: Path, reference: Callable[[Path], AgentRef]) -> dict[str, Subject]:
    """Return the checkpoints that the agent's training kept."""
    kept = {storage.read_card(checkpoint)["step"]: checkpoint for checkpoint in storage.checkpoint_folders(folder)}
    return {f"{name}@{step}": Subject(reference(checkpoint), step) for step, checkpoint in kept.items()}


def with_checkpoints(name: str, agent: AgentRef) -> dict[str, Subject]:
    """Return the agent's checkpoints, and then the agent itself."""
    assert isinstance(agent.source, Path)
    kept = checkpoints(
        name, agent.source, partial(AgentRef.of_folder, declared=agent.declared, placement=agent.identity.placement)
    )
    return {**kept, name: Subject(agent)}


def with_cost(subjects: Mapping[str, Subject], plan: AuditPlan) -> Workflow[tuple[dict[str, Subject], Cost]]:
    """Return the subjects with their speeds, and the audit's cost. How long the episodes are is not known yet."""
    parts = [len(parts_of(each.agent.spec.game, bool(each.agent.spec.memory), plan)) for each in subjects.values()]
    agents = yield from results_of(timed(subject.agent) for subject in subjects.values())
    seconds = 0.0
    for agent, count in zip(agents, parts, strict=True):
        length = min(plan.steps, agent.speed.episode_length or LONG_EPISODE)
        length = agent.spec.game.steps_for(length, plan.states)
        episodes = len(plan.seeds(length, agent.spec.game.recorded_episodes))
        changed = episodes if plan.only else episodes_at_first(episodes, length)
        seconds += (UNCHANGED_PLAYS * episodes + count * changed) * length * agent.speed.step
    extent = (
        "in {} steps of each recorded episode"
        if agent.spec.game.recorded_episodes
        else "if an episode lasts about {} steps"
    )
    work = f"{counted(sum(parts), 'part')}, {extent.format(f'{length:,}')}"
    timed_subjects = {name: replace(subjects[name], agent=agent) for name, agent in zip(subjects, agents, strict=True)}
    return timed_subjects, Cost(seconds, work)
