"""Assess methods on an agent: every test on recorded states, on the same episodes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from atari_saliency.agents.reference_episodes import RECORDED_STATES
from atari_saliency.agents.references import AgentRef, probed_agent
from atari_saliency.agents.sources import ShippedStates
from atari_saliency.core.errors import InputError
from atari_saliency.core.files import rounded
from atari_saliency.core.own_code import resolve
from atari_saliency.core.settings import Json
from atari_saliency.environments.interface import EnvironmentSpec
from atari_saliency.evaluation import trust
from atari_saliency.evaluation.examples import Examples, MarkedExample
from atari_saliency.evaluation.interface import DELETIONS, Evaluation, MapTest, Measured
from atari_saliency.evaluation.results import AssessedEpisode, Assessment, AssessmentPlan, AssessmentProvenance
from atari_saliency.jobs.job import Workflow, in_groups, results_of
from atari_saliency.jobs.progress import Cost
from atari_saliency.methods.deletion import refuse_empty_percentages
from atari_saliency.methods.references import MethodRef, TimedMaps, ready_method

TEST_NAMES = (
    "decisions:Decisions",
    "twins.test:Twins",
    "things:Things",
)
"""The tests as `module:class`, inside this package. They judge in this order."""
TESTS: tuple[type[MapTest], ...] = tuple(resolve(f"{__package__}.{name}") for name in TEST_NAMES)
ASSESSMENT_VERSIONS = {**{test.name: test.version for test in TESTS}, trust.TRUST.name: trust.VERSION}

GROUP_EPISODES = 8
COPIES_OF_A_STATE = 6
MOST_BYTES = 2 << 30
"""The room for all copies of all states, which stay in memory while an agent is assessed."""
MAPS_A_STATE = 3.4
"""Beside its own map, a state has its share of those of the randomised network and of the backdoored copies."""
DETECTOR_SECONDS = 6 / (84 * 84)
"""What training the detector of one planted trigger takes, for each pixel of a frame."""


class AssessmentRequest(NamedTuple):
    """A method, and how many of the plan's episodes and of their states it gets. None stands for all."""

    method: MethodRef
    games: int | None = None
    states: int | None = None


@dataclass(frozen=True)
class FinishedAssessments:
    """The assessments of one agent, and what the report shows beside them. All is by the rows' names."""

    assessments: dict[str, Assessment]
    seconds: dict[str, float]
    """The time that one map took."""
    examples: Examples


def refuse_unfit_plan(plan: AssessmentPlan, environment: EnvironmentSpec, where: str = "") -> None:
    """Refuse a plan that cannot work on observations of this kind and size."""
    plan, layout = plan.fitted_to(environment), environment.layout
    if layout.is_vector and "blur" in plan.fills:
        raise InputError(f"{where}fills: a vector cannot be blurred; choose among `usual`, `donor` and `grey`")
    states = plan.games * plan.states
    if states > (most := MOST_BYTES // (COPIES_OF_A_STATE * environment.state_bytes)):
        raise InputError(
            f"{where}`games` times `states` is {states:,}, above the limit of {most:,} states of this size, whose "
            f"copies fit in {MOST_BYTES >> 30} GB; lower one of them"
        )
    refuse_empty_percentages(plan.percentages, layout.pixels, f"{where}percentages")


def assessment_cost(agent: AgentRef, plan: AssessmentPlan, requests: Mapping[str, AssessmentRequest]) -> Cost:
    """Estimate what an assessment will cost, from the agent's measured speed."""
    speed = agent.speed
    plan = plan.fitted_to(agent.spec.game)
    longest = agent.spec.game.steps_for(speed.episode_length or plan.reference_steps + plan.steps, RECORDED_STATES)
    for_states = plan.games * min(plan.steps, longest)
    # A random policy plays the reference episodes too.
    for_reference = 2 * plan.reference_games * min(plan.reference_steps, longest)
    passes_a_state = sum(MAPS_A_STATE * each.method.rough_passes(agent.spec) + DELETIONS for each in requests.values())
    passes = plan.games * plan.states * passes_a_state
    detectors = len(plan.plants) * DETECTOR_SECONDS * agent.spec.game.layout.pixels
    work = (
        f"up to {for_states:,} steps for the states, up to {for_reference:,} for the reference episodes "
        f"(`reference_games` and `reference_steps`), and about {float(f'{passes:.2g}'):,.0f} network passes"
    )
    return Cost((for_states + for_reference) * speed.step + passes * speed.network_pass + detectors, work)


def prepare_tests(source: ShippedStates, plan: AssessmentPlan) -> Workflow[tuple[Evaluation, list[MapTest]]]:
    """Gather the states, and prepare what each test shares between methods."""
    sampling = [source.states(seeds, plan.steps, plan.states) for seeds in in_groups(plan.seeds, GROUP_EPISODES)]
    reference, head, *groups = yield [source.reference(), source.head(plan.seeds, plan.steps), *sampling]
    evaluation = Evaluation(source, plan, groups, reference, head)
    return evaluation, (yield from results_of(test.prepare(evaluation) for test in TESTS))


def _assess_method(
    tests: Sequence[MapTest], evaluation: Evaluation, request: AssessmentRequest
) -> Workflow[tuple[Assessment, TimedMaps, list[Measured]]]:
    agent, plan = evaluation.agent, evaluation.plan
    states = request.states or plan.states
    evaluation = evaluation.narrowed(min(request.games or plan.games, plan.games), states)
    method = yield from ready_method(agent, request.method)
    scored = yield from evaluation.score(method, tests)
    measured = yield from results_of(test.measure(evaluation, method, scored) for test in tests)
    counts = list(map(len, evaluation.rows_by_episode))
    settings = evaluation.plan.plain() | ({"own_states": states} if states < plan.states else {})
    assessment = Assessment(
        environment=agent.spec.game.name,
        provenance=AssessmentProvenance(
            agent=agent.identity, method=method.identity, versions=ASSESSMENT_VERSIONS, plan=settings
        ),
        action_rule="continuous" if agent.spec.game.is_continuous else agent.spec.action_rule,
        recurrent=bool(agent.spec.memory),
        entry=agent.spec.game.form.name if len(agent.spec.game.form.forms) > 1 else None,
        is_vector=agent.spec.game.layout.is_vector,
        is_recorded=bool(agent.spec.game.recorded_episodes),
        samples=method.load().samples(agent.spec.game.layout.frame_shape),
        passes=rounded(scored.made.passes / sum(counts)),
        fitting_passes=method.fit.passes if method.fit else None,
        standing=None if agent.spec.game.recorded_episodes else evaluation.reference.against_random,
        games=[
            AssessedEpisode(seed=seed, states=count, **_joined(rows))
            for seed, count, *rows in zip(evaluation.plan.seeds, counts, *(each.rows for each in measured), strict=True)
        ],
        **_joined(each.facts for each in measured),
    )
    return assessment, scored.made, measured


def _joined(parts: Iterable[Json]) -> Json:
    joined: Json = {}
    for part in parts:
        assert not joined.keys() & part.keys(), f"two tests write {joined.keys() & part.keys()}"
        joined |= rounded(part)
    return joined


def assess_agent(
    agent: AgentRef, plan: AssessmentPlan, requests: Mapping[str, AssessmentRequest]
) -> Workflow[FinishedAssessments]:
    """Have every requested method face every test on this agent."""
    layout = agent.spec.game.layout
    refuse_unfit_plan(plan, agent.spec.game)
    plan = plan.fitted_to(agent.spec.game)
    agent = replace((yield from probed_agent(agent)), reference_episodes=plan.reference_episodes)
    evaluation, tests = yield from prepare_tests(ShippedStates(agent), plan)
    finished = yield from results_of(_assess_method(tests, evaluation, request) for request in requests.values())
    shown = min(len(made.maps) for _, made, _ in finished)
    states = evaluation.groups[0][evaluation.shown[:shown]]
    examples = Examples(
        layout.shown(states.observations), {}, {}, list(map(agent.spec.game.action_text, states.actions))
    )
    found = FinishedAssessments({}, {}, examples)
    for name, (assessment, made, measured) in zip(requests, finished, strict=True):
        found.assessments[name] = assessment
        found.seconds[name] = made.seconds / assessment.states
        examples.maps[name] = layout.shown_maps(made.maps[:shown])
        if deleted := next((each.deleted for each in measured if each.deleted), None):
            examples.deleted[name] = deleted.first(shown)
        for kind, example in (item for each in measured for item in each.marked.items()):
            marked = MarkedExample(layout.shown(example.observation), layout.shown_boxes(example.boxes), {})
            examples.marked.setdefault(kind, marked).maps[name] = layout.shown_maps(example.maps[""])
    return found
