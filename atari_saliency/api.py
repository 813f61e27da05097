"""The Python API: load an agent, make maps, run a deletion, draw it."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from atari_saliency.agents import storage
from atari_saliency.agents.agent import Agent
from atari_saliency.agents.importers.imported import Imported
from atari_saliency.agents.importers.options import ImportOptions
from atari_saliency.agents.importers.sources import Source
from atari_saliency.agents.importers.trial_games import settled_by_play
from atari_saliency.agents.loading import load_folder
from atari_saliency.agents.states import as_states
from atari_saliency.analysis.verdict import AgentVerdict, Table, judge_agent
from atari_saliency.core.errors import InputError, unknown
from atari_saliency.core.locations import SHIPPED_AGENTS
from atari_saliency.core.plugins import is_entry
from atari_saliency.execution.scheduler import Scheduler
from atari_saliency.execution.workers import Workers
from atari_saliency.experiments.recording import spread_evenly
from atari_saliency.experiments.references import AgentRef, MethodRef
from atari_saliency.experiments.watching import play_one_game
from atari_saliency.games.spec import GameSpec, opening_rules
from atari_saliency.methods.batch import Batch
from atari_saliency.methods.interface import Method, saliency_method
from atari_saliency.methods.selection import assessed_by_default, find_variant, variant_name, watched_by_default
from atari_saliency.methods.targets import PLAYED
from atari_saliency.report import pictures, sentences, tables
from atari_saliency.report.terminal import agent_table
from atari_saliency.results.assessment import AssessmentPlan
from atari_saliency.results.protocol import DeletionPlan, Protocol, RecordingPlan, refuse_empty_percentages
from atari_saliency.results.rows import Row
from atari_saliency.results.store import Store
from atari_saliency.results.watched import RecordedStates
from atari_saliency.study import AssessmentRequest, RowRequest, assess_agent, measure_agent, ready_method
from atari_saliency.watching import WatchedGame, WatchPlan

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

__all__ = [
    "Agent",
    "Batch",
    "InputError",
    "Ranking",
    "RecordedStates",
    "WatchedGame",
    "assess",
    "draw_maps",
    "explain",
    "load_agent",
    "rank",
    "record_states",
    "saliency_method",
    "watch",
]

MethodLike = str | Callable[..., Any]
Methods = Sequence[MethodLike] | Mapping[str, tuple[MethodLike, Mapping[str, Any]]]
DEFAULT_SEED = 0


def import_agent(source: Source, game: str | None, settings: Mapping[str, Any], trial_games: bool = False) -> Imported:
    """`settings` mixes the keys of an agent's `game` and `options` in params.yaml."""
    settings = {key: str(value) if isinstance(value, Path) else value for key, value in settings.items()}
    for key in settings:
        if key not in {*GameSpec.model_fields, *ImportOptions.model_fields}:
            raise unknown("setting", key, [*GameSpec.model_fields, *ImportOptions.model_fields])
    view = {key: value for key, value in settings.items() if key in GameSpec.model_fields}
    options = ImportOptions.parse({key: value for key, value in settings.items() if key not in view}, "")
    imported = Imported(source, {**view, "rom": game} if game else view, options)
    if trial_games:
        imported = settled_by_play(imported, lambda doing: print(f"reading {imported.name}: {doing}", file=sys.stderr))
    print(imported.describe(), file=sys.stderr)
    return imported


def agent_folder(source: Source, game: str | None, settings: Mapping[str, Any]) -> Path | None:
    """The folder that a shipped agent's name or a path stands for; None for what has to be imported."""
    if callable(source) or is_entry(source):
        return None
    shipped = {item.name: item for item in SHIPPED_AGENTS.iterdir()}
    path = Path(source)
    if not path.suffix and not (path / storage.DESCRIPTION).exists() and len(path.parts) == 1:
        if path.name.lower() not in shipped:
            raise unknown("agent", path.name, shipped)
        path = shipped[path.name.lower()]
    if path.is_dir() and (game or settings):
        raise InputError(f"{source} carries its own game and preprocessing; leave those settings out")
    return path if path.is_dir() else None


def load_agent(source: Source, game: str | None = None, **settings: Any) -> Agent:
    """A shipped agent's name, an agent folder, a model file, a PyTorch module, a Keras model, or a callable.

    The last four need `game`, and take the settings of docs/own-agents.md, such as `stack=1`.
    """
    folder = agent_folder(source, game, settings)
    return load_folder(folder) if folder else import_agent(source, game, settings).agent


def record_states(
    agent: Agent, count: int = 8, steps: int = 300, seed: int = 0, random_actions: bool = True
) -> RecordedStates:
    """`count` states, spread evenly over up to `steps` steps of one game, with the agent's memory at each.

    With `random_actions`, 10 % of the actions in the first 300 steps are seeded random ones, as in a study.
    """
    plan = RecordingPlan.parse({"games": 1, "steps": steps, "spread": count}, "")
    course = play_one_game(agent, opening_rules(random_actions).model_copy(update={"step_limit": plan.steps}), seed)
    return course.states(spread_evenly(plan.spread, len(course)))


def as_batch(
    agent: Agent, method: Method, states: Any, memories: Any = None, previous: Any = None, played: Any = None
) -> Batch:
    observations = as_states(states, agent.spec.game.shape)
    count = len(observations)
    stack = observations.shape[-1]
    if memories is None:
        memories = agent.blank_memories(count)
        if agent.spec.memory:
            print("no memories were given, so each state is explained as the first of a game", file=sys.stderr)
    if np.shape(memories) != (count, agent.spec.memory) or not np.isfinite(memories).all():
        raise InputError(
            f"the memories must be finite and of shape {(count, agent.spec.memory)}; record them with this agent"
        )
    if previous is None:
        if stack == 1 and "motion" in (part.name for part in method.with_parts):
            raise InputError("motion needs the frame before each state; add it to an .npz file as `previous`")
        previous = observations[..., max(0, stack - 2)]
    else:
        previous = as_states(previous, (*agent.spec.game.shape[:2], 1))[..., 0]
    if len(previous) != count:
        raise InputError(f"there are {len(previous)} previous frames for {count} states; give one for each")
    if played is not None and (np.shape(played) != (count,) or not np.isin(played, range(agent.spec.actions)).all()):
        raise InputError(f"`played` must hold one action for each state, from 0 to {agent.spec.actions - 1}")
    memories = np.array(memories, np.float32)
    best = agent.scores(observations, memories).argmax(-1)
    played = None if played is None else np.asarray(played, int)
    return Batch(observations, previous, memories, best, np.full(count, DEFAULT_SEED), played)


def _method(method: MethodLike, settings: Mapping[str, Any]) -> Method:
    if isinstance(method, str):
        return find_variant(method, settings)
    return Method(getattr(method, "__name__", "method"), method, settings)


def _fits(_: Agent) -> dict[object, dict[str, np.ndarray]]:
    return {}


def fit_if_needed(agent: Agent, method: Method) -> None:
    """A method that learns does so once for an agent."""
    if method.traits.fit:
        method.refuse_misfit(agent.spec.game, agent.level, agent.limit)
        fits = agent.once(_fits)
        key = method.function, repr(method.plain)
        if key not in fits:
            ready = _scheduler("Fitting").run(ready_method(AgentRef.of_loaded(agent), MethodRef.of(method)))
            fits[key] = ready.fit.arrays if ready.fit else {}
        method.fitted = fits[key]


def _scheduler(title: str) -> Scheduler:
    """In this process: workers would run the caller's script again."""
    return Scheduler(Workers(), Store.from_environment(), title=title)


def explain(agent: Agent, method: MethodLike, states: Any, **settings: Any) -> np.ndarray:
    """Raw float32 maps (N, H, W) for an array of states or a Batch. The setting `target` says what they explain."""
    chosen = _method(method, settings)
    fit_if_needed(agent, chosen)
    return chosen(agent, states if isinstance(states, Batch) else as_batch(agent, chosen, states))


def draw_maps(agent: Agent, states: Any, maps: Mapping[str, np.ndarray]) -> Image.Image:
    """Named maps side by side over their states. A notebook shows the result; a script can `.save` it."""
    observations = states.observations if isinstance(states, Batch) else as_states(states, agent.spec.game.shape)
    for name, stack in maps.items():
        if stack.shape != observations.shape[:3]:
            raise InputError(
                f"the maps of {name} have shape {stack.shape}, not {observations.shape[:3]}; draw "
                "them on their own states"
            )
    labels = [f"state {index}" for index in range(len(observations))]
    return pictures.side_by_side(agent.spec.game.rom, observations, dict(maps), labels)


@dataclass(frozen=True, repr=False)
class Ranking:
    """`table` has a row per method, best first, with the keys of metrics/verdict.json."""

    table: Table
    answer: str
    rows: dict[str, Row]
    _verdict: AgentVerdict | None = None

    def figure(self) -> "Figure":
        """From `rank`, the deletion curves with their bands. From `assess`, twins against decisions."""
        from atari_saliency.report import charts

        chart = charts.curves(self.rows) if self.rows else charts.twins_against_decisions(self.table)
        return charts.as_plotly_figure(chart, self.table)

    def __repr__(self) -> str:
        if self._verdict:
            return f"{agent_table(self._verdict, most=len(self.table))}\n{self.answer}"
        cells = [
            (
                tables.label(name, row),
                tables.shown(row["auc"]),
                tables.interval(row["auc_low"], row["auc_high"], row["auc"]),
            )
            for name, row in self.table.items()
        ]
        return "\n".join([*(f"{auc:>6}  {interval:<16}{name}" for name, auc, interval in cells), self.answer])


def _row_name(method: MethodLike) -> str:
    return variant_name(method) if isinstance(method, str) else getattr(method, "__name__", "method")


def named_methods(agent: Agent, methods: Methods) -> dict[str, Method]:
    if isinstance(methods, str):
        methods = [methods]
    if isinstance(methods, Mapping):
        named = {name: _method(*entry) for name, entry in methods.items()}
    else:
        named = {_row_name(item): _method(item, {}) for item in methods}
    if not named or len(named) < len(methods):
        raise InputError("give at least one method, each under a name of its own")
    for method in named.values():
        method.refuse_misfit(agent.spec.game, agent.level, agent.limit)
    return named


def rank(agent: Agent, methods: Methods, **protocol: Any) -> Ranking:
    """Run closed-loop deletion in this process. `protocol` takes the keys of params.yaml's, such as `games=10`.

    To give methods settings, map each row's name to (method, settings).
    """
    shared = Protocol.parse(protocol, "")
    refuse_empty_percentages(shared.percentages, agent.spec.game.pixels, "percentages")
    plan = DeletionPlan(games=shared.games)
    requests = {name: RowRequest(MethodRef.of(method), plan) for name, method in named_methods(agent, methods).items()}
    recording = RecordingPlan(games=min(2, shared.games), steps=min(300, shared.step_limit))
    # Nothing here shows a clip or the random player's histogram.
    recording = recording.model_copy(update={"clip": 0, "random_games": 0})
    scheduler = Scheduler(Workers(), title="Playing" if sys.stderr.isatty() else None)
    finished = scheduler.run(measure_agent(AgentRef.of_loaded(agent), shared, recording, requests))
    verdict = judge_agent({name: result.row for name, result in finished.items()})
    return Ranking(verdict.table, " ".join(sentences.answer(verdict)), verdict.rows)


def assessment_requests(agent: Agent, methods: Methods | None, plan: AssessmentPlan) -> dict[str, AssessmentRequest]:
    refuse_empty_percentages(plan.percentages, agent.spec.game.pixels, "percentages")
    named = named_methods(agent, assessed_by_default(agent.level) if methods is None else methods)
    if not any(method.name == "random" for method in named.values()):
        named.setdefault("random", find_variant("random", {}))
    return {name: AssessmentRequest(MethodRef.of(method), plan.games) for name, method in named.items()}


def assess(agent: Agent, methods: Methods | None = None, **assessment: Any) -> Ranking:
    """Rank methods by `trust`, from the decisions test and the twin test, in this process.

    `methods` is as for `rank`; the default is the cheap ones. `assessment` takes the keys of params.yaml's.
    """
    plan = AssessmentPlan.parse(assessment, "")
    requests = assessment_requests(agent, methods, plan)
    finished = _scheduler("Assessing").run(assess_agent(AgentRef.of_loaded(agent), plan, requests))
    Store.from_environment().trim()
    verdict = judge_agent({}, finished.assessments)
    return Ranking(verdict.table, " ".join(sentences.answer(verdict)), {}, verdict)


def watch(
    agent: Agent,
    methods: Methods | None = None,
    seed: int = 0,
    steps: tuple[int, int] | None = None,
    before_lost_lives: int | None = None,
    random_actions: bool = False,
    name: str = "The agent",
) -> WatchedGame:
    """Play one game, and explain the action that was played at each step. `methods` is as for `rank`.

    To keep costly methods quick, explain only a range of `steps`, or so many steps `before_lost_lives`.
    """
    given = {"seed": seed, "steps": steps, "before_lost_lives": before_lost_lives, "random_actions": random_actions}
    plan = WatchPlan.parse(given, "")
    named = named_methods(agent, watched_by_default(agent.level) if methods is None else methods)
    named = {row: method.aimed_by_default(PLAYED) for row, method in named.items()}
    for method in named.values():
        fit_if_needed(agent, method)
    return WatchedGame(agent, named, plan, name)
