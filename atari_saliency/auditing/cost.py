"""What an audit will cost, before it starts."""

from collections.abc import Mapping
from dataclasses import replace

from atari_saliency.auditing.parts import parts_of
from atari_saliency.auditing.plan import LONG_EPISODE, AuditPlan, episodes_at_first
from atari_saliency.auditing.subjects import Subject
from atari_saliency.experiments.costs import Cost, timed
from atari_saliency.experiments.interface import Plan, results_of

UNCHANGED_PLAYS = 3
"""Each episode is played by the agent, at random, and again to sample its states."""


def with_cost(subjects: Mapping[str, Subject], plan: AuditPlan) -> Plan[tuple[dict[str, Subject], Cost]]:
    """The same subjects with their speeds, and the cost. How long the episodes are is not known yet."""
    parts = [len(parts_of(each.agent.spec.game, bool(each.agent.spec.memory), plan)) for each in subjects.values()]
    agents = yield from results_of(timed(subject.agent) for subject in subjects.values())
    seconds = 0.0
    for agent, count in zip(agents, parts, strict=True):
        length = min(plan.steps, agent.speed.episode_length or LONG_EPISODE)
        episodes = len(plan.seeds(length))
        changed = episodes if plan.only else episodes_at_first(episodes, length)
        seconds += (UNCHANGED_PLAYS * episodes + count * changed) * length * agent.speed.step
    work = f"{sum(parts)} part{'s' if sum(parts) > 1 else ''}, if an episode lasts about {length:,} steps"
    timed_subjects = {name: replace(subjects[name], agent=agent) for name, agent in zip(subjects, agents, strict=True)}
    return timed_subjects, Cost(seconds, work)
