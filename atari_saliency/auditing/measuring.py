"""Audit one agent, or several side by side."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from pathlib import Path

import numpy as np

from atari_saliency.agents import storage
from atari_saliency.auditing.parts import MemoryPart, Part, RegionPart, ThingPart, parts_of
from atari_saliency.auditing.plan import AuditPlan
from atari_saliency.auditing.playing import (
    ChangedGames,
    ChangedStates,
    Donors,
    FindDonors,
    Undisturbed,
    UndisturbedGames,
)
from atari_saliency.auditing.records import VERSION, Audited, AuditGame, AuditResult, Example, PartFacts, PartGame
from atari_saliency.core.files import rounded
from atari_saliency.environments.rules import Rules
from atari_saliency.experiments.action_change import ActionChange
from atari_saliency.experiments.interface import Plan, in_blocks, result_of, results_of
from atari_saliency.experiments.probes import probed_agent
from atari_saliency.experiments.references import AgentRef

BLOCK_GAMES = 8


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


@dataclass(frozen=True)
class _Ground:
    """What the agents that share a view are all asked about."""

    plan: AuditPlan
    donors: Donors
    courses: Sequence[np.ndarray]
    """For each seed, the game of one of them."""
    companions: int


@dataclass(frozen=True)
class _Measured:
    facts: dict[str, PartFacts]
    games: dict[str, list[PartGame]]
    examples: dict[str, Example]
    states: np.ndarray
    frame: np.ndarray


def _rules(plan: AuditPlan) -> Rules:
    """Random actions make the games differ. But they lose points too, which would hide what a change costs."""
    return Rules(step_limit=plan.steps, random_steps=min(Rules().random_steps, plan.steps // 4))


def _parts(agent: AgentRef, plan: AuditPlan) -> list[Part]:
    return parts_of(agent.spec.game, bool(agent.spec.memory), plan)


def _undisturbed(agent: AgentRef, plan: AuditPlan) -> Plan[Undisturbed]:
    blocks = yield from results_of(
        UndisturbedGames(agent, _rules(plan), seeds) for seeds in in_blocks(plan.seeds, BLOCK_GAMES)
    )
    scores, by_chance, courses = ([item for block in blocks for item in getattr(block, key)] for key in vars(blocks[0]))
    return Undisturbed(scores, by_chance, courses)


def _find_donors(agent: AgentRef, plan: AuditPlan) -> FindDonors:
    things = [part.thing for part in _parts(agent, plan) if isinstance(part, ThingPart)]
    return FindDonors(agent, plan.steps, tuple(dict.fromkeys(place for thing in things for place in thing.places)))


def _facts(part: Part) -> PartFacts:
    box = part.box if isinstance(part, RegionPart) else None
    return PartFacts(kind=part.kind, change=part.change, box=box, length=getattr(part, "length", None))


def _scores(agent: AgentRef, part: Part, ground: _Ground) -> Plan[list[float]]:
    plan = ground.plan
    is_named = part.kind in ("thing", "input") or part.name in plan.regions
    blocks = yield from results_of(
        ChangedGames(agent, part, _rules(plan), seeds, ground.donors)
        for seeds in in_blocks(plan.seeds if is_named else plan.fewer_seeds, BLOCK_GAMES)
    )
    return [score for block in blocks for score in block]


def _measure(agent: AgentRef, parts: Sequence[Part], ground: _Ground, change: ActionChange) -> Plan[_Measured]:
    plan = ground.plan
    blocks = in_blocks(plan.seeds, BLOCK_GAMES)
    asking = results_of(
        ChangedStates(agent, tuple(parts), _rules(plan), seeds, courses, plan.states, ground.donors, change)
        for seeds, courses in zip(blocks, in_blocks(ground.courses, BLOCK_GAMES), strict=True)
    )
    asked, *played = yield [asking, *(_scores(agent, part, ground) for part in parts)]
    changed, differing, states = (
        np.concatenate([getattr(block, key) for block in asked]) for key in ("changed", "differing", "states")
    )
    games = {}
    examples = {}
    for index, part in enumerate(parts):
        columns = zip_longest(rounded(changed[:, index].tolist()), differing[:, index], played[index])
        games[part.name] = [
            PartGame(changed=own, differing=int(count), score=rounded(score)) for own, count, score in columns
        ]
        if found := [block.examples[part.name] for block in asked if part.name in block.examples]:
            examples[part.name] = max(found, key=lambda example: example.moved)
    return _Measured({part.name: _facts(part) for part in parts}, games, examples, states, asked[0].frame)


def _length_to_try(measured: _Measured) -> int | None:
    """Halfway between the longest memory that is too short and the first that is all there is."""
    is_whole = {
        facts.length: not any(game.changed for game in measured.games[name])
        for name, facts in measured.facts.items()
        if facts.length is not None
    }
    short = max((length for length in is_whole if not is_whole[length]), default=None)
    whole = [length for length in is_whole if short is not None and length > short]
    return (short + min(whole)) // 2 if short is not None and whole and min(whole) > short + 1 else None


def _audit(subject: Subject, own: Undisturbed, ground: _Ground) -> Plan[Audited]:
    agent = subject.agent
    plan = ground.plan
    environment = agent.spec.game
    of_own = (yield from result_of(_find_donors(agent, plan))) if environment.is_continuous else ground.donors
    change = ActionChange(ground.donors.action_classes, of_own.action_spread)
    measured = yield from _measure(agent, _parts(agent, plan), ground, change)
    while (length := _length_to_try(measured)) is not None:
        further = yield from _measure(agent, [MemoryPart.of(length)], ground, change)
        measured.facts.update(further.facts)
        measured.games.update(further.games)
        measured.examples.update(further.examples)
    kinds = list(dict.fromkeys(facts.kind for facts in measured.facts.values()))
    parts = dict(sorted(measured.facts.items(), key=lambda item: (kinds.index(item[1].kind), item[1].length or 0)))
    games = [
        AuditGame(
            seed=seed,
            states=int(measured.states[index]),
            undisturbed=rounded(own.scores[index]),
            chance=rounded(own.by_chance[index]),
            parts={name: measured.games[name][index] for name in parts},
        )
        for index, seed in enumerate(plan.seeds)
    ]
    result = AuditResult(
        environment=environment.name,
        version=VERSION,
        agent=agent.identity,
        step=subject.step,
        plan=plan.plain(),
        companions=ground.companions,
        is_continuous=environment.is_continuous,
        clips_rewards=bool(environment.console),
        parts=parts,
        games=games,
    )
    return Audited(result, measured.examples, measured.frame)


def _audit_together(subjects: Mapping[str, Subject], plan: AuditPlan) -> Plan[dict[str, Audited]]:
    """Their games take turns in giving the states."""
    agents = [subject.agent for subject in subjects.values()]
    donors, *undisturbed = yield [_find_donors(agents[-1], plan), *(_undisturbed(agent, plan) for agent in agents)]
    courses = [undisturbed[game % len(agents)].courses[game] for game in range(plan.games)]
    ground = _Ground(plan, donors, courses, len(agents) - 1)
    audited = yield from results_of(
        _audit(each, own, ground) for each, own in zip(subjects.values(), undisturbed, strict=True)
    )
    return dict(zip(subjects, audited, strict=True))


def audit_agents(subjects: Mapping[str, Subject], plan: AuditPlan) -> Plan[dict[str, Audited]]:
    for subject in subjects.values():
        _parts(subject.agent, plan)
    probed = yield from results_of(probed_agent(subject.agent) for subject in subjects.values())
    by_view: dict[str, dict[str, Subject]] = {}
    for (name, subject), agent in zip(subjects.items(), probed, strict=True):
        by_view.setdefault(repr(agent.spec.game), {})[name] = Subject(agent, subject.step)
    groups = yield from results_of(_audit_together(group, plan) for group in by_view.values())
    audited = {name: own for group in groups for name, own in group.items()}
    return {name: audited[name] for name in subjects}
