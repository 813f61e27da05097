"""The Python API: load an agent, explain it, rank the methods, audit it and watch it play."""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from PIL import Image
from pydantic import Field

from atari_saliency.agents import storage
from atari_saliency.agents.agent import Agent
from atari_saliency.agents.engines.choice import asked_placement
from atari_saliency.agents.importers.on_recordings import spec_on_recordings
from atari_saliency.agents.importers.sources import Source
from atari_saliency.agents.references import AgentRef, load_folder, timed
from atari_saliency.auditing.measuring import audit_agents
from atari_saliency.auditing.parts import AuditPlan
from atari_saliency.auditing.subjects import Subject, checkpoints, distinct_names, with_cost
from atari_saliency.core.errors import InputError
from atari_saliency.core.settings import Json, Seed, Settings
from atari_saliency.environments.gym.making import Maker
from atari_saliency.environments.rules import usual_rules
from atari_saliency.environments.states import Batch, RecordedStates
from atari_saliency.evaluation.assessment import (
    AssessmentRequest,
    FinishedAssessments,
    assess_agent,
    assessment_cost,
    refuse_unfit_plan,
)
from atari_saliency.evaluation.closed_loop.measuring import measure_agent
from atari_saliency.evaluation.closed_loop.protocol import Protocol
from atari_saliency.evaluation.results import AssessmentPlan
from atari_saliency.evaluation.verdict import AgentVerdict, judge_agent
from atari_saliency.jobs.scheduler import Scheduler
from atari_saliency.jobs.store import Store
from atari_saliency.jobs.workers import Workers
from atari_saliency.loading import agent_folder, import_agent
from atari_saliency.methods.by_entry import on_entries
from atari_saliency.methods.given_states import as_batch, as_inputs_of
from atari_saliency.methods.interface import Method
from atari_saliency.methods.references import MethodRef, ready_method
from atari_saliency.methods.registry import assessed_by_default, find_variant, variant_name, watched_by_default
from atari_saliency.methods.targets import BEST, PLAYED
from atari_saliency.reports import charts, pictures
from atari_saliency.reports.audit.outcome import Audit
from atari_saliency.reports.episode.watched import WatchedGame, WatchPlan
from atari_saliency.reports.verdict import sentences
from atari_saliency.reports.verdict.curves import curves_chart
from atari_saliency.reports.verdict.terminal import agent_text
from atari_saliency.watching.episode import record_some_states

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

AgentLike = Agent | str | Path
MethodLike = str | Callable[..., Any]
Methods = MethodLike | Iterable[MethodLike] | Mapping[str, MethodLike | tuple[MethodLike, Mapping[str, Any]]]
Maps = np.ndarray | dict[str, np.ndarray]


def load_agent(
    source: Source,
    game: str | None = None,
    env: Maker | None = None,
    device: object = None,
    precision: object = None,
    data: Any = None,
    **settings: Any,
) -> Agent:
    """Load a shipped or stored agent, or read a model of another library as one.

    Args:
        source: an agent's name or folder; a model of Stable-Baselines3, PyTorch or Keras, or its file; a LeRobot
            policy's folder; or a callable.
        game: the Atari game that a model plays, such as "breakout", if it has no `env`.
        env: a Gymnasium id, or a function that builds the environment with all of the model's wrappers.
        device: where PyTorch runs the agent, such as "cuda". By default a PyTorch model stays on its own.
        precision: "float32", "bfloat16" or "float16". The default is the model's own.
        data: recordings in place of an environment: a list of episodes, or the path of a file or a dataset.
        **settings: how to read the model, as docs/own-agents.md lists them.

    Returns:
        The agent, which every other function takes.

    Example:
        agent = load_agent(PPO.load("ppo.zip"), env=make_env)
    """
    settings |= {key: value for key, value in {"env": env, "data": data}.items() if value is not None}
    placement = asked_placement(device, precision)
    if isinstance(source, Agent) and not game and settings.keys() <= {"data"}:
        agent = source.placed(placement)
    elif folder := agent_folder(source, game, settings):
        # The user's module may have been reloaded since.
        agent = load_folder(folder, placement, anew=bool(storage.own_entries(folder)))
    else:
        return import_agent(source, game, settings).agent.placed(placement)
    return agent if data is None else agent.with_spec(spec_on_recordings(agent.spec, data))


def _loaded(agent: Agent | str | Path) -> Agent:
    if not isinstance(agent, Agent | str | Path):
        raise InputError(f"a {type(agent).__name__} is no Agent yet; pass it to `load_agent` first")
    return agent if isinstance(agent, Agent) else load_agent(agent)


class _StatesPlan(Settings):
    count: Annotated[int, Field(ge=1, le=10_000)]
    steps: Annotated[int, Field(ge=1, le=30_000)]
    seed: Seed


def record_states(
    agent: Agent, count: int = 8, steps: int = 300, seed: int = 0, random_actions: bool = True
) -> RecordedStates:
    """Play one episode, and keep states that are spread evenly over it.

    Args:
        agent: the agent that plays.
        count: how many states to keep.
        steps: the most steps to play.
        seed: the episode's seed. With recordings, it is the number of the recorded episode.
        random_actions: whether 10 % of the actions in the first 300 steps are seeded random ones, as in a study.

    Returns:
        The states, with the agent's hidden state at each. `explain` and `draw_maps` take them.
    """
    plan = _StatesPlan.parse({"count": count, "steps": steps, "seed": seed}, "")
    agent = _loaded(agent)
    return record_some_states(agent, usual_rules(agent.spec.game, plan.steps, random_actions), plan.seed, plan.count)


def _function_name(function: Any) -> str:
    return (
        _function_name(function.func)
        if isinstance(function, partial)
        else getattr(function, "__name__", type(function).__name__)
    )


def _method(method: MethodLike, settings: Mapping[str, Any] | None = None) -> Method:
    if isinstance(method, str):
        return find_variant(method, settings or {})
    # With its module in front, no function is taken for a built-in method or a control of the same name.
    return Method(f"{getattr(method, '__module__', 'own')}:{_function_name(method)}", method, settings or {})


def _readied(_: Agent) -> dict[object, MethodRef]:
    return {}


def make_ready(agent: Agent, method: Method) -> None:
    """Give a method the agent's reference episodes, and let it learn, if it needs either.

    That happens once an agent.
    """
    if method.traits.fit or method.needs_surroundings:
        method.refuse_misfit(agent.access)
        readied = agent.once(_readied)
        key = method.function, repr(method.plain)
        if key not in readied:
            # A twin's surroundings are those of its agent. What a method learns from it is its own.
            owner = AgentRef.of_loaded(agent if method.traits.fit else agent.original)
            readied[key] = _scheduler("Preparing").run(ready_method(owner, MethodRef.of_loaded(method)))
        ready = readied[key]
        method.fitted = ready.fit.arrays if ready.fit else None
        method.set_surroundings(ready.surroundings)


def _scheduler(title: str) -> Scheduler:
    """Return a scheduler that works in this process, since workers would run the caller's script again."""
    return Scheduler(Workers(), Store.from_environment(), title=title)


def explain(
    agent: Agent, method: MethodLike, states: Any, per_frame: bool = False, by_entry: bool = False, **settings: Any
) -> Any:
    """Make one method's saliency maps of some states.

    Args:
        agent: the agent to explain.
        method: a built-in method's name, a `module:function`, or a function.
        states: what `record_states` returned, a Batch, or observations as the environment gives them.
        per_frame: whether to give a map of each stacked frame, for a method that has those.
        by_entry: whether to give maps of every entry of a dict observation, and not of its one image alone.
        **settings: the method's own settings. `target` says which action or value the maps explain.

    Returns:
        Raw float32 maps (N, H, W), with `per_frame` (N, H, W, frames), or for a vector (N, features). With `by_entry`,
        or for a dict observation that has not exactly one image, they come in a dict by entry.

    Example:
        maps = explain(agent, "rise", record_states(agent), masks=500)
    """
    agent = _loaded(agent)
    form = agent.spec.game.form
    entries = list(form.forms) if by_entry else form.explained_entries
    applied = on_entries(agent, partial(_method, method, settings), entries)
    applied[0].method.refuse_unless_per_frame(per_frame)
    batch = states if isinstance(states, Batch) else as_batch(agent, applied[0].method, states)
    maps = {}
    for each in applied:
        make_ready(each.view, each.method)
        maps[each.entry] = each(batch, per_frame)
    return maps if by_entry or len(entries) > 1 else maps[form.name]


def draw_maps(agent: Agent, states: Any, maps: Mapping[str, Maps]) -> Image.Image:
    """Draw maps side by side over their states. Those of a vector are bar charts.

    Args:
        agent: the agent that the maps explain.
        states: the states that `explain` was given.
        maps: what `explain` returned, by the title for its row.

    Returns:
        An image, which a notebook shows and a script can `.save`.
    """
    agent = _loaded(agent)
    environment = agent.spec.game
    by_entry: dict[str, dict[str, np.ndarray]] = {}
    for name, given in maps.items():
        for entry, stack in (given if isinstance(given, Mapping) else {environment.form.name: given}).items():
            by_entry.setdefault(entry, {})[name] = stack
    inputs = as_inputs_of(agent, states)
    sheets = []
    for entry, rows in (by_entry or {environment.form.name: {}}).items():
        title = f"{environment.name}: {entry}" if len(by_entry) > 1 else environment.name
        layout = agent.of_entry(entry).spec.game.layout
        sheets.append(pictures.maps_of_states(title, layout, environment.held(inputs, entry), rows))
    return pictures.stacked(sheets)


class Ranking:
    """The methods of one agent, best first. Printing it shows the table and the answer.

    Attributes:
        table: a row for each method, with the keys of metrics/verdict.json.
        answer: which method to use, with all caveats. The printed answer has only the weightiest.
    """

    def __init__(self, verdict: AgentVerdict, chart: Callable[[], Json]) -> None:
        self.table = verdict.table
        self.answer = " ".join(sentences.answer(verdict).sentences)
        self._verdict = verdict
        self._chart = chart

    def figure(self) -> "Figure":
        """Return a Plotly figure: from `rank` the deletion curves, and from `assess` the report's first chart."""
        return charts.as_plotly_figure(self._chart(), self.table)

    def __repr__(self) -> str:
        return agent_text(self._verdict, most=len(self.table))


def _method_makers(methods: Methods) -> dict[str, Callable[[], Method]]:
    """Return what builds each method by its row's name, from any form in which a user may give them."""
    if isinstance(methods, Mapping):
        entries = [(name, entry if isinstance(entry, tuple | list) else (entry,)) for name, entry in methods.items()]
    else:
        listed = list(methods) if isinstance(methods, Iterable) and not isinstance(methods, str) else [methods]
        entries = [(variant_name(each) if isinstance(each, str) else _function_name(each), (each,)) for each in listed]
    for name, entry in entries:
        if (
            not isinstance(name, str)
            or not entry
            or not all(isinstance(each, Mapping) for each in entry[1:])
            or entry[2:]
        ):
            raise InputError(f"cannot read the method {name!r}; map a name to a method, or to (method, settings)")
    named: dict[str, Callable[[], Method]] = {name: partial(_method, *entry) for name, entry in entries}
    if not named or len(named) < len(entries):
        raise InputError("give at least one method, each under a name of its own, as in {name: method}")
    return named


def named_methods(agent: Agent, methods: Methods) -> dict[str, Method]:
    """Return the methods by their rows' names, and refuse any that cannot explain this agent."""
    named = {name: make() for name, make in _method_makers(methods).items()}
    for method in named.values():
        method.refuse_misfit(agent.access)
    return named


def rank(agent: Agent, methods: Methods, **protocol: Any) -> Ranking:
    """Rank methods by closed-loop deletion: the agent plays while what its maps mark is deleted.

    Args:
        agent: the agent to explain.
        methods: a method or a list of them. For settings, map each row's name to (method, settings).
        **protocol: the keys of params.yaml's `protocol`, such as `games=10` for the number of episodes.

    Returns:
        The ranking by `auc`, the mean normalised return under deletion. Lower is better.

    Example:
        print(rank(agent, ["gradcam", "random", "random_foreground"], games=10))
    """
    agent = _loaded(agent)
    references = {name: MethodRef.of_loaded(method) for name, method in named_methods(agent, methods).items()}
    scheduler = Scheduler(Workers(), title="Playing" if sys.stderr.isatty() else None)
    results = scheduler.run(measure_agent(AgentRef.of_loaded(agent), Protocol.parse(protocol, ""), references))
    return Ranking(judge_agent(results), lambda: curves_chart(results))


def assessed_methods(agent: Agent, methods: Methods | None) -> dict[str, Method]:
    """Return the methods to assess, which always include the control `random`."""
    named = named_methods(agent, assessed_by_default(agent.access) if methods is None else methods)
    if not any(method.name == "random" for method in named.values()):
        named.setdefault("random_control" if "random" in named else "random", find_variant("random", {}))
    return named


def run_assessment(
    scheduler: Scheduler, agent: AgentRef, plan: AssessmentPlan, requests: Mapping[str, AssessmentRequest]
) -> FinishedAssessments:
    """Say what it will cost, and then measure."""
    refuse_unfit_plan(plan, agent.spec.game)
    agent = scheduler.run(timed(agent))
    return scheduler.run(assess_agent(agent, plan, requests), assessment_cost(agent, plan, requests))


def run_audit(scheduler: Scheduler, subjects: Mapping[str, Subject], plan: AuditPlan) -> Audit:
    """Say what it will cost, and then measure."""
    subjects, cost = scheduler.run(with_cost(subjects, plan))
    return Audit(scheduler.run(audit_agents(subjects, plan), cost))


def assess(agent: Agent, methods: Methods | None = None, entry: str | None = None, **assessment: Any) -> Ranking:
    """Rank methods by `trust`, which joins a deletion test and a test with a planted trigger.

    Args:
        agent: the agent to explain.
        methods: as for `rank`. The default is the cheap methods and the controls.
        entry: the entry of a dict observation whose maps are tested. By default it is the first image.
        **assessment: the keys of params.yaml's `assessment`, such as `games=16` for the number of episodes.

    Returns:
        The ranking by `trust`. Higher is better.

    Example:
        print(assess(agent, ["gradcam", my_method]))
    """
    agent = _loaded(agent) if entry is None else _loaded(agent).of_entry(entry)
    plan = AssessmentPlan.parse(assessment, "")
    named = assessed_methods(agent, methods)
    requests = {name: AssessmentRequest(MethodRef.of_loaded(method)) for name, method in named.items()}
    finished = run_assessment(_scheduler("Assessing"), AgentRef.of_loaded(agent), plan, requests)
    Store.from_environment().trim()
    verdict = judge_agent(finished.assessments)
    return Ranking(verdict, lambda: charts.both_tests(verdict.table))


def _subjects(name: str, agent: Agent | str | Path) -> dict[str, Subject]:
    folder = agent_folder(agent, None, {}) if isinstance(agent, str | Path) else None
    kept = checkpoints(name, folder, lambda checkpoint: AgentRef.of_loaded(_loaded(checkpoint))) if folder else {}
    return {**kept, name: Subject(AgentRef.of_loaded(_loaded(agent)))}


def audit(agent: AgentLike | Sequence[AgentLike] | Mapping[str, AgentLike], **plan: Any) -> Audit:
    """Find out what an agent depends on, by changing each part of its observation over whole episodes.

    Args:
        agent: an agent, its name or its folder. A list of them, or a mapping by name, is audited side by side.
        **plan: the keys of params.yaml's `audit`, such as `only=["opponent"]` or `regions={"score": (0, 0, 10, 84)}`.

    Returns:
        The `answer` in words, the `table` of each part's figures, and the agent's `returns`.
    """
    parsed = AuditPlan.parse({key: value for key, value in plan.items() if value is not None}, "")
    if not isinstance(agent, Mapping):
        several: list[Any] = list(agent) if isinstance(agent, list | tuple) else [agent]
        names = distinct_names([str(each) if isinstance(each, str | Path) else "agent" for each in several])
        agent = dict(zip(names, several, strict=True))
    if not agent:
        raise InputError("give at least one agent to audit")
    subjects = {key: subject for name, each in agent.items() for key, subject in _subjects(str(name), each).items()}
    finished = run_audit(_scheduler("Auditing"), subjects, parsed)
    Store.from_environment().trim()
    return finished


def _aimed(make: Callable[[], Method], target: str) -> Method:
    return make().aimed_by_default(target)


def watch(
    agent: Agent,
    methods: Methods | None = None,
    seed: int = 0,
    steps: tuple[int, int] | None = None,
    before_lost_lives: int | None = None,
    random_actions: bool = False,
    name: str = "The agent",
) -> WatchedGame:
    """Play one episode, and explain the action that was played at each step.

    Args:
        agent: the agent that plays.
        methods: as for `rank`. The default is the best one that is quick enough for a whole episode.
        seed: the episode's seed. With recordings, it is the number of the recorded episode.
        steps: the first and the last step to explain, which keeps a costly method quick.
        before_lost_lives: explain only so many steps around the last chance to avert each setback.
        random_actions: whether some early actions are seeded random ones, as in a study.
        name: what the page calls the agent.

    Returns:
        The episode, which a notebook shows, and which can be saved or asked what-if questions.

    Example:
        watch(agent, "gradcam", seed=3).save("episode.html")
    """
    given = {"seed": seed, "steps": steps, "before_lost_lives": before_lost_lives, "random_actions": random_actions}
    plan = WatchPlan.parse(given, "")
    agent = _loaded(agent)
    environment = agent.spec.game
    plan.refuse_misfit(environment)
    # What was recorded is somebody else's action.
    target = BEST if environment.recorded_episodes else PLAYED
    entries = environment.form.explained_entries
    named = {}
    for row, make in _method_makers(watched_by_default(agent.access) if methods is None else methods).items():
        for each in on_entries(agent, partial(_aimed, make, target), entries):
            named[f"{row}: {each.entry}" if len(entries) > 1 else row] = each
    for each in named.values():
        make_ready(each.view, each.method)
    return WatchedGame(agent, named, plan, name, _scheduler("Preparing"))
