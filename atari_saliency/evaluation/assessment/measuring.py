"""Assess methods on an agent: every test on recorded states, on the same games."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from atari_saliency.agents.head import ActionHead
from atari_saliency.agents.reference_episodes import Reference
from atari_saliency.agents.references import AgentRef, probed_agent
from atari_saliency.agents.sources import ShippedStates, shipped_name
from atari_saliency.core.errors import InputError
from atari_saliency.core.files import rounded
from atari_saliency.core.settings import Json
from atari_saliency.environments.interface import LARGE_OBSERVATION, Layout
from atari_saliency.environments.states import Batch, States
from atari_saliency.evaluation.assessment.records import AssessedGame, Assessment, AssessmentPlan, AssessmentProvenance
from atari_saliency.evaluation.examples import Deleted, Examples, MarkedExample
from atari_saliency.evaluation.object_edits import Nudged, NudgeThings
from atari_saliency.jobs.job import Workflow, at_once, in_groups, result_of, results_of
from atari_saliency.methods.references import MethodRef, TimedMaps, Versions, ready_method

BLOCK_GAMES = 8
SHOWN_GAMES = 8
"""The first state of this many games is kept with its maps, for pictures."""
SHOWN_LARGE = 2
COPIES_OF_A_STATE = 6
MOST_BYTES = 2 << 30
"""For all copies of all states, which stay in memory while an agent is assessed."""


@dataclass(frozen=True)
class EvaluationStates:
    """What all methods and tests on one agent share."""

    agent: AgentRef
    plan: Json
    states: list[States]
    """In blocks of games."""
    practice: Reference
    head: ActionHead
    states_per_game: int
    """Fewer than the plan's for a costly method."""
    nudged: list[Nudged]
    """For each block of states, if we know the environment's things."""
    _by_count: dict[int, "EvaluationStates"] = field(default_factory=dict, init=False)
    _things_by_states: dict[bytes, Nudged] = field(default_factory=dict, init=False)
    """All methods' blocks wait in memory at once, so those that take the same states share one copy."""

    def things_in(self, batch: Batch) -> Nudged | None:
        key = batch.seeds.tobytes()
        if self.nudged and key not in self._things_by_states:
            self._things_by_states[key] = Nudged.joined([block.in_states(batch.seeds) for block in self.nudged])
        return self._things_by_states.get(key)

    def with_states(self, count: int) -> "EvaluationStates":
        if count not in self._by_count:
            states = [block.first_of_each_episode(count) for block in self.states]
            self._by_count[count] = replace(self, states=states, states_per_game=count)
        return self._by_count[count]

    def states_of(self, seeds: Sequence[int]) -> list[States]:
        return [own for block in self.states if len((own := block.of_episodes(seeds)).episodes)]

    def games_of(self, seeds: Sequence[int]) -> np.ndarray:
        """The game of each of those states."""
        return np.concatenate([block.episodes[np.isin(block.episodes, seeds)] for block in self.states])


@dataclass(frozen=True)
class Mapped:
    """From the one test that makes maps of all states, so that none is made twice."""

    shown: TimedMaps
    """The maps of the states in `shown_states`, with the cost of those of all states."""
    deleted: Deleted
    """Those states after deletion."""
    on_things: np.ndarray
    """The shares of all maps on their states' things."""


@dataclass(frozen=True)
class Measured:
    """One test's keys for one method's assessment."""

    games: Sequence[Json]
    """One for each seed."""
    facts: Json = field(default_factory=dict)
    mapped: Mapped | None = None
    marked: Mapping[str, MarkedExample] = field(default_factory=dict)
    """States of its own to show, each with this method's maps under the empty string."""


class Experiment:
    """The part of a test that measures. Its stage depends on the module of `measure`, and on all that this imports."""

    name: ClassVar[str]
    version: ClassVar[int]
    plan: ClassVar[type[AssessmentPlan]] = AssessmentPlan
    """A subclass adds keys to `assessment` in params.yaml."""
    decisive_keys: ClassVar[tuple[str, ...]] = ()
    """Of those. Figures under other values of them measure something else, and `compare` refuses them."""

    def refuse_misfit(self, plan: Json, layout: Layout, where: str) -> None:
        """Before any work."""

    def prepare(self, evaluation: EvaluationStates) -> Workflow[Any]:
        """What all methods share."""
        return at_once(None)

    def shipped(self, evaluation: EvaluationStates, prepared: Any) -> dict[str, object]:
        """The records that `prepare` would look for among the shipped ones, by their files' names."""
        return {}

    def measure(
        self, evaluation: EvaluationStates, prepared: Any, method: MethodRef, seeds: list[int]
    ) -> Workflow[Measured]:
        raise NotImplementedError

    def weigh(self, evaluation: EvaluationStates, on_things: np.ndarray, seeds: list[int]) -> Measured | None:
        """Further keys, from `Mapped.on_things`."""
        return None


@dataclass(frozen=True)
class AssessmentRequest:
    method: MethodRef
    games: int
    states: int | None = None
    """From each game, if not all."""

    def plan(self, shared: Json) -> Json:
        """For its provenance."""
        fewer = {"own_states": self.states} if self.states and self.states < shared["states"] else {}
        return {**shared, "games": self.games, **fewer}


@dataclass(frozen=True)
class FinishedAssessments:
    assessments: dict[str, Assessment]
    seconds: dict[str, float]
    """Per map."""
    examples: Examples


def refuse_misfit(tests: Sequence[Experiment], plan: Json, layout: Layout, where: str) -> None:
    states = plan["games"] * plan["states"]
    if states > (most := MOST_BYTES // (COPIES_OF_A_STATE * int(np.prod(layout.shape)))):
        raise InputError(
            f"{where}games times states is {states:,}, above the limit of {most:,} states of this size, whose copies "
            f"fit in {MOST_BYTES >> 30} GB; lower one of them"
        )
    for test in tests:
        test.refuse_misfit(plan, layout, where)


def states_name(plan: AssessmentPlan, seeds: Sequence[int]) -> str:
    return shipped_name("states", [list(seeds), plan.steps, plan.states])


def nudges_name(plan: AssessmentPlan, seeds: Sequence[int]) -> str:
    return states_name(plan, seeds).replace("states", "nudges")


def gather_evaluation_states(agent: AgentRef, plan: Json) -> Workflow[EvaluationStates]:
    own = AssessmentPlan.within(plan)
    agent = replace(agent, reference_episodes=own.reference_episodes)
    source = ShippedStates(agent)
    sampling = [source.states(seeds, own.steps, own.states) for seeds in in_groups(own.seeds, BLOCK_GAMES)]
    practice, change, *states = yield [source.reference(), source.head(own.seeds, own.steps), *sampling]
    nudged = yield from results_of(
        source.shipped_or(nudges_name(own, seeds), Nudged, result_of(NudgeThings(agent, block, change)))
        for seeds, block in zip(in_groups(own.seeds, BLOCK_GAMES), states, strict=True)
        if agent.spec.game.things and not agent.spec.game.why_nothing_moves
    )
    return EvaluationStates(agent, plan, states, practice, change, own.states, nudged)


def shown_states(states: States) -> tuple[int, ...]:
    count = SHOWN_LARGE if states.observations[0].size > LARGE_OBSERVATION else SHOWN_GAMES
    return tuple(np.unique(states.episodes, return_index=True)[1][:count].tolist())


def _assess_method(
    prepared: Mapping[Experiment, Any], versions: Versions, evaluation: EvaluationStates, request: AssessmentRequest
) -> Workflow[tuple[Assessment, Mapped, dict[str, MarkedExample]]]:
    agent = evaluation.agent
    evaluation = evaluation.with_states(request.states or evaluation.states_per_game)
    method = yield from ready_method(agent, request.method)
    seeds = AssessmentPlan.within(evaluation.plan).seeds[: request.games]
    measured = yield from results_of(test.measure(evaluation, own, method, seeds) for test, own in prepared.items())
    mapped = next(each.mapped for each in measured if each.mapped)
    if evaluation.nudged:
        measured += filter(None, (test.weigh(evaluation, mapped.on_things, seeds) for test in prepared))
    games = evaluation.games_of(seeds)
    plan = request.plan(evaluation.plan)
    assessment = Assessment(
        environment=agent.spec.game.name,
        provenance=AssessmentProvenance(agent=agent.identity, method=method.identity, versions=versions, plan=plan),
        action_rule="continuous" if agent.spec.game.is_continuous else agent.spec.action_rule,
        recurrent=bool(agent.spec.memory),
        samples=method.load().samples(agent.spec.game.layout.frame_shape),
        passes=rounded(mapped.shown.passes / len(games)),
        fitting_passes=method.fit.passes if method.fit else None,
        standing=evaluation.practice.against_random,
        games=[
            AssessedGame(
                seed=seed, states=int((games == seed).sum()), **_joined(each.games[index] for each in measured)
            )
            for index, seed in enumerate(seeds)
        ],
        **_joined(each.facts for each in measured),
    )
    return assessment, mapped, _joined(each.marked for each in measured)


def _joined(parts: Any) -> Json:
    joined: Json = {}
    for part in parts:
        assert not joined.keys() & part.keys(), f"two tests write {joined.keys() & part.keys()}"
        joined |= rounded(dict(part))
    return joined


def assess_agent(
    tests: Sequence[Experiment],
    versions: Versions,
    agent: AgentRef,
    plan: Json,
    requests: Mapping[str, AssessmentRequest],
) -> Workflow[FinishedAssessments]:
    evaluation = yield from gather_evaluation_states((yield from probed_agent(agent)), plan)
    prepared = dict(zip(tests, (yield from results_of(test.prepare(evaluation) for test in tests)), strict=True))
    finished = yield from results_of(
        _assess_method(prepared, versions, evaluation, request) for request in requests.values()
    )
    shown = min(len(mapped.shown.maps) for _, mapped, _ in finished)
    states = evaluation.states[0][np.array(shown_states(evaluation.states[0])[:shown])]
    layout = agent.spec.game.layout
    actions = list(map(agent.spec.game.action_text, states.actions))
    found = FinishedAssessments({}, {}, Examples(layout.shown(states.observations), {}, {}, actions))
    for name, (assessment, mapped, marked) in zip(requests, finished, strict=True):
        maps = mapped.shown
        found.examples.deleted[name] = mapped.deleted.first(shown)
        found.assessments[name] = assessment
        found.seconds[name] = maps.seconds / sum(game.states for game in assessment.games)
        found.examples.maps[name] = maps.maps[:shown]
        for kind, example in marked.items():
            shared = found.examples.marked.setdefault(
                kind, MarkedExample(layout.shown(example.observation), example.boxes, {})
            )
            shared.maps[name] = example.maps[""]
    return found
