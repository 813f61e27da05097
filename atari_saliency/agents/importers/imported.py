"""Turn a foreign file, model or callable into a checked agent, and into an agent folder."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from atari_saliency.agents import storage
from atari_saliency.agents.agent import CUT_GRADIENTS, Agent
from atari_saliency.agents.importers.agreement import (
    depends_on_batch,
    disagreement,
    leaks_between_states,
    trial_gradients,
)
from atari_saliency.agents.importers.atari_view import atari_view, view_text, with_actions
from atari_saliency.agents.importers.feed import GIVE_ENV, Feed, Signature
from atari_saliency.agents.importers.inspection import Inspected, OtherActionsError, inspect_model
from atari_saliency.agents.importers.live_model import ImportOptions, LiveModel, UnknownLayerError
from atari_saliency.agents.importers.other_players import players_label
from atari_saliency.agents.importers.published_layouts import PublishedNetwork
from atari_saliency.agents.importers.sources import Source, open_source
from atari_saliency.agents.player import play
from atari_saliency.agents.spec import AgentSpec, Graph, Level
from atari_saliency.core.errors import InputError, one_line, unknown
from atari_saliency.core.phrases import counted, listed
from atari_saliency.core.runtime import or_tensorflow_error
from atari_saliency.core.settings import Json
from atari_saliency.environments.action_form import ActionForm, space_of
from atari_saliency.environments.atari.spec import AtariSpec
from atari_saliency.environments.background import background
from atari_saliency.environments.described import DescribedSpec
from atari_saliency.environments.entries import EntryForm
from atari_saliency.environments.gym.inspection import inspect_environment
from atari_saliency.environments.interface import NOISE_SEED, EnvironmentSpec
from atari_saliency.environments.recordings.inspection import NOTHING_EXPECTED, inspect_recordings
from atari_saliency.environments.recordings.opening import label_of
from atari_saliency.environments.recordings.spec import RecordingSpec
from atari_saliency.environments.rules import Rules

LEGACY_GREYS = (
    "CleanRL pins Gymnasium 0.29, whose greys are assumed; for a run with Gymnasium 1.0 or later, "
    "set `preprocess` to cleanrl"
)
ASSUMED_VIEW = f"this view is assumed; if it is not the agent's own, {GIVE_ENV}"
PLAYER_KEYS = ("player", "others")
USUAL_ACTION_EPISODES = 4
USUAL_ACTION_STATES = 8
"""So many of each recorded episode are enough."""
USUAL_ACTION_RULES = Rules(step_limit=250, random_share=0.0)


class Imported:
    """`game` holds either `env`, or the AtariSpec keys that the user gave; the others follow the source's library."""

    def __init__(self, source: Source, game: Mapping[str, Any], options: ImportOptions) -> None:
        self.source = source
        self.given = dict(game)
        self.options = options
        self.notes: list[str] = []
        self.doubts: list[tuple[str, Any]] = []
        """Settings that could not be read from the model, each with its other plausible value."""
        own = [key for key in ("env", "data") if key in game]
        _refuse_mixed_settings(game, options)
        self._model = open_source(source, options, has_environment=bool(own))
        if self._model.kind == "lerobot" and not own:
            raise InputError(f"{source} is a LeRobot policy; give its dataset as `data`, or its environment as `env`")
        environment = self._own_environment(getattr(self._model, "reads_masks", False)) if own else None
        self.notes += getattr(self._model, "notes", ())
        self._signature = Signature()
        try:
            if isinstance(self._model, PublishedNetwork):
                self.agent = self._of_published(self._model, environment)
            else:
                self.agent = self._of_live(self._model, environment)
        except or_tensorflow_error(ValueError) as error:
            if isinstance(error, InputError):
                raise
            raise InputError(f"{self.name} cannot run on its frames ({one_line(error)[:200]}); {GIVE_ENV}") from None
        self._refuse_idle_options()

    @property
    def spec(self) -> AgentSpec:
        """The imported agent's description."""
        return self.agent.spec

    @property
    def name(self) -> str:
        """The model's file or function, as a message names it."""
        if isinstance(self.source, str | Path):
            return str(self.source)
        return getattr(self.source, "__name__", type(self.source).__name__)

    @property
    def library_model(self) -> Any:
        """The model as its own library holds it, if that library can play it."""
        return getattr(self._model, "library_model", None)

    def _own_environment(self, reads_masks: bool) -> DescribedSpec:
        options, given = self.options, self.given
        environment: DescribedSpec
        if "data" in given:
            expected = getattr(self._model, "expected", NOTHING_EXPECTED)
            if (space := options.action_space) is not None:
                expected = replace(expected, action_space=space_of(space) if isinstance(space, str) else space)
            label = label_of(given["data"])
            environment, self.notes = inspect_recordings(label, expected, options.features, options.keep_floats)
        else:
            env = given["env"]
            if "player" in given:
                env = players_label(env, given["player"], given.get("others"), self.source, options)
            counts_from_0 = self._model.kind in ("sb3", "cleanrl")
            environment, self.notes = inspect_environment(
                env, reads_masks, counts_from_0, options.features, options.keep_floats
            )
        return _with_entry(environment, options.entry)

    def _inspected(self, model: LiveModel, environment: EnvironmentSpec) -> tuple[Feed, Inspected]:
        """Try the model, and again if it turns out to give chunks or to draw noise."""
        feed = Feed(environment, model.takes_dicts)
        try:
            return feed, inspect_model(model, feed, self.options)
        except OtherActionsError as found:
            changes: Json = found.changes
        assert isinstance(environment, DescribedSpec)
        if "chunk" in changes:
            changes["chunk_steps"] = min(self.options.chunk_steps or model.chunk_steps or sys.maxsize, changes["chunk"])
        return self._inspected(model, environment.with_action(**changes))

    def _atari(self, declared: Json, usual: Json) -> AtariSpec:
        is_bare_keras = self._model.kind == "keras" and declared == {"size": 84, "stack": 4}
        if "rom" not in self.given and not is_bare_keras:
            raise InputError(
                f"{self.name} does not say its Atari game; name one, as in --game breakout or, in params.yaml, "
                f"game: {{rom: breakout}}, or {GIVE_ENV}"
            )
        if "preprocess" not in usual and not {"preprocess", "crop", "resize"} & self.given.keys():
            self.notes.append(ASSUMED_VIEW)
        return atari_view(self.name, {"rom": "breakout", **self.given}, declared, usual)

    def _spec(self, environment: Any, samples: bool, memory: int, has_critic: bool) -> AgentSpec:
        options = self.options
        if environment.is_continuous and options.action_rule == "sampled":
            raise InputError("an agent with continuous actions plays them without noise; leave `action_rule` out")
        # Both libraries end an episode at each lost life, and so clear the memory.
        is_usual = isinstance(environment, AtariSpec) and self._model.kind in ("sb3", "cleanrl")
        forgets = is_usual if options.forget_at_lost_life is None else options.forget_at_lost_life
        return AgentSpec(
            game=environment,
            actions=len(environment.action_names),
            fill=background(environment) if options.fill is None else options.fill,
            action_rule=options.action_rule or ("sampled" if samples and not environment.is_continuous else "greedy"),
            memory=memory,
            forget_at_lost_life=forgets and memory > 0,
            has_value=has_critic or not environment.is_continuous,
        )

    def _of_published(self, network: PublishedNetwork, environment: DescribedSpec | None) -> Agent:
        if not all(np.isfinite(array).all() for array in network.graph.weights.values()):
            raise InputError(f"{self.name} has NaN or infinite weights; use an earlier checkpoint")
        spec: AtariSpec | DescribedSpec
        if environment:
            spec = environment
            network.refuse_unlike(environment, self.name)
        else:
            spec = self._atari(network.view, {"preprocess": network.preprocess, "max_pool": True})
            spec = with_actions(spec, network.actions, self.given)
            if spec.preprocess == "cleanrl_legacy" and "preprocess" not in self.given:
                self.notes.append(LEGACY_GREYS)
                self.doubts.append(("preprocess", "cleanrl"))
        self._signature = Signature(frames_first=True, input_max=network.input_max)
        graph = network.graph
        agent = Agent.from_graph(self._spec(spec, bool(graph.value), _memory_of(graph), bool(graph.value)), graph)
        agent.outputs(np.zeros((1, *spec.layout.shape), np.uint8))
        return agent

    def _of_live(self, model: LiveModel, environment: DescribedSpec | None) -> Agent:
        game: Any = environment or self._atari(model.declared_view(), model.likely_view())
        feed, inspected = self._inspected(model, game)
        game = feed.game
        if inspected.signature.mask and environment and not environment.has_action_masks:
            game = self._own_environment(reads_masks=True)
            feed = Feed(game, model.takes_dicts)
        if isinstance(game, AtariSpec):
            feed.game = game = with_actions(game, inspected.actions, self.given)
        signature = self._signature = inspected.signature
        if not inspected.knows_range:
            self.doubts.append(("input_max", 255))
        if (signature.mask or model.reads_masks) and not environment:
            self.notes.append("the model reads an action mask, and every action is allowed")
        samples = inspected.gives_probabilities or (inspected.has_critic and model.kind in ("torch", "sb3"))
        if model.kind == "sb3" and all(form.features for form in game.form.forms.values()):
            # The library's `evaluate_policy` plays the best action, and so does its zoo on state vectors.
            samples = False
        if isinstance(game, RecordingSpec) and signature.memories:
            feed.game = game = game.model_copy(update={"is_sequential": True})
        spec = self._spec(game, samples, sum(signature.memories), inspected.has_critic)
        call = model.call(signature, feed)
        live = Agent(spec, call, model.level, engine=model.engine)
        has_gradients = getattr(call, "has_gradients", True)
        # A softmax hides a shift of all logits.
        is_shifted = inspected.gives_probabilities and depends_on_batch(live, feed.trial, model.rounding)
        if is_shifted or (has_gradients and leaks_between_states(live, feed.trial)):
            signature = self._signature = signature.but(one_at_a_time=True)
            call = model.call(signature, feed)
            live = Agent(spec, call, model.level, engine=model.engine)
        if signature.one_at_a_time:
            self.notes.append("it is run on one state at a time, since its answer depends on the others in a batch")
        live.own_code = model.own_code
        agent = self._most_open_form(model, live, feed, has_gradients)
        if agent.level == Level.OPERATIONS:
            agent.level, hidden = model.level_of(call)
            agent.limit = hidden or agent.limit
        if agent.level < Level.OPERATIONS and model.level > Level.OUTPUTS:
            self.notes.append(f"some methods will refuse it, since {agent.limit}")
        if game.is_continuous:
            agent.spec = agent.spec.model_copy(update={"usual_action": _usual_action(agent)})
        return agent

    def _most_open_form(self, model: LiveModel, live: Agent, feed: Feed, has_gradients: bool) -> Agent:
        """Return the model as a Graph if that is shown to be the same agent, and else as it is."""
        if live.level == Level.OUTPUTS:
            live.limit = "this agent is a black box that gives only its outputs"
            return live
        if not has_gradients or (gradients := trial_gradients(live, feed.trial)) is None:
            live.level = Level.OUTPUTS
            live.limit = CUT_GRADIENTS
            return live
        if not (model.is_rewritable and _is_one_plain_image(feed.game)):
            live.limit = "our graph of layers is for one image, and one action at a time"
            return live
        try:
            graph = model.as_graph(self._signature, feed)
            spec = live.spec.model_copy(update={"memory": _memory_of(graph)})
            rewritten = Agent.from_graph(spec, graph, live.engine)
            if not (differing := disagreement(rewritten, live, feed.trial, gradients)):
                return Agent.from_graph(spec, graph) if live.engine.is_on_cpu else rewritten
            functions = ", ".join(dict.fromkeys(layer.function or layer.kind for layer in graph.layers))
            live.limit = f"its layers ({functions}) give other {differing} as our graph of layers"
        except UnknownLayerError as reason:
            live.limit = str(reason)
        except Exception as error:
            live.limit = f"its layers cannot be rewritten as our graph ({one_line(error)[:80]})"
        return live

    def _refuse_idle_options(self) -> None:
        """A setting takes effect, or is refused."""
        options = self.options
        found = {
            "frames_first": (options.frames_first, self._signature.frames_first),
            "input_max": (options.input_max, self._signature.input_max),
            "chunk_steps": (options.chunk_steps, getattr(getattr(self.spec.game, "action", None), "chunk_steps", 1)),
            "memory": (options.memory_length or None, sum(self._signature.memories) or self.spec.memory),
            "forget_at_lost_life": (options.forget_at_lost_life, self.spec.forget_at_lost_life),
        }
        for key, (given, effective) in found.items():
            if given is not None and given != effective:
                raise InputError(f"for {self.name}, `{key}` can only be {str(effective).lower()}; leave it out")

    def describe(self) -> str:
        """Say in one line how the model was read."""
        spec = self.spec
        environment = spec.game
        white = self._signature.input_max
        doubt = " (assumed)" if "input_max" in dict(self.doubts) else ""
        steps = [
            *(view_text(environment) if isinstance(environment, AtariSpec) else _observation_text(environment)),
            f"inputs in [0, {white}]{doubt}" if white else "",
            f"all {spec.actions} actions" if isinstance(environment, AtariSpec) and environment.all_actions else "",
            f"{'continuous' if environment.is_continuous else spec.action_rule} actions",
            *(_action_text(environment.action) if isinstance(environment, DescribedSpec) else ()),
            f"a hidden state of {spec.memory}" if spec.memory else "",
            "cleared at a lost life" if spec.forget_at_lost_life else "",
            "" if self.agent.engine.is_on_cpu else f"on {self.agent.engine.placement.device}",
        ]
        title = environment.rom.replace("_", " ").title() if isinstance(environment, AtariSpec) else environment.title
        return "; ".join([f"reading {self.name} as {title}: {', '.join(filter(None, steps))}", *self.notes])

    def save(self, folder: Path, **card: Any) -> None:
        """Write the agent's folder."""
        model = self._model
        if isinstance(model, PublishedNetwork) or self.agent.level == Level.LAYERS:
            storage.write_graph(folder, self.spec, self.agent.network.graph)
        else:
            folder.mkdir(parents=True, exist_ok=True)
            stored = {"kind": model.kind, "signature": self._signature.plain(), "limit": self.agent.limit}
            lowered = {"level": self.agent.level.name.lower()} if self.agent.level < model.level else {}
            kinds = {"kinds": sorted(self.agent.access.layers)} if self.agent.level > Level.GRADIENTS else {}
            storage.write_description(folder, self.spec, {**stored, **lowered, **kinds, **model.store(folder)})
        storage.write_card(folder, imported_from=model.kind, **card)


def _refuse_mixed_settings(given: Mapping[str, Any], options: ImportOptions) -> None:
    if "env" in given and "data" in given:
        raise InputError("give either `env` or `data`; an agent that is imported with its `env` takes `data` later too")
    if "env" not in given and (players := [key for key in PLAYER_KEYS if key in given]):
        raise InputError(f"`{players[0]}` is for a PettingZoo environment; give that as `env`")
    if "others" in given and "player" not in given:
        raise InputError("`others` needs the name of the model's own `player`, such as agent_0; give it")
    if options.action_space is not None and "data" not in given:
        raise InputError("`action_space` is for recordings, since an environment has its own; leave it out")
    view = [key.replace("rom", "game") for key in given if key not in ("env", "data", *PLAYER_KEYS)]
    if "env" in given and view:
        raise InputError(f"with `env`, your own wrappers make the view; leave `{view[0]}` out")
    if "data" in given and view:
        raise InputError(f"with `data`, the recordings make the view; leave `{view[0]}` out")
    named = [key for key in ("features", "entry", "keep_floats") if getattr(options, key)]
    if named and "env" not in given and "data" not in given:
        raise InputError(f"`{named[0]}` is for your own `env` or `data`; leave it out")


def _with_entry(environment: DescribedSpec, entry: str | None) -> DescribedSpec:
    form = environment.form
    if entry in (None, form.name):
        return environment
    if entry not in form.forms:
        raise unknown("entry", entry, form.forms)
    if environment.has_normaliser:
        raise InputError(f"the {form.name} lies behind a normaliser, so `entry` can be no other; leave it out")
    return environment.of_entry(entry)


def _is_one_plain_image(environment: EnvironmentSpec) -> bool:
    """Say whether a Graph could hold the agent of this environment."""
    form = environment.form
    has_only_vectors = all(not each.is_text and each.own_form.features for each in form.vectors)
    is_one_step = len(environment.action_names) == len(environment.action_dimensions) or not environment.is_continuous
    return not form.features and has_only_vectors and is_one_step and NOISE_SEED not in environment.vector_lengths


def _memory_of(graph: Graph) -> int:
    return sum(graph.memory_sizes().values())


def _usual_action(agent: Agent) -> tuple[float, ...]:
    environment = agent.spec.game
    seeds = environment.other_seeds("usual action", USUAL_ACTION_EPISODES)
    rules = USUAL_ACTION_RULES.up_to(environment.steps_for(USUAL_ACTION_RULES.step_limit, USUAL_ACTION_STATES))
    actions = np.concatenate([trajectory.actions for trajectory in play(agent, rules, seeds)])
    # Rounded, so that another processor writes the same folder.
    return tuple(float(f"{mean:.3g}") for mean in actions.mean(0))


def _entry_text(form: EntryForm) -> str:
    if form.features:
        return counted(len(form.features), "feature")
    kind = {1: "grey", 3: "colour"}.get(form.colours, f"{form.colours}-channel")
    floats = " as floats" if form.ranges else ""
    return f"{counted(form.frames, f'{kind} frame')} of {form.height}x{form.width}{floats}"


def _observation_text(environment: DescribedSpec) -> list[str]:
    form = environment.observation
    others = [f"{each.key} ({'a text' if each.is_text else _entry_text(each.own_form)})" for each in form.vectors]
    unit = "segment" if environment.recorded_as == "segments" else "episode"
    return [
        counted(count, f"recorded {unit}") if (count := environment.recorded_episodes) else "",
        f"{form.key} ({_entry_text(form)})" if others else _entry_text(form),
        "normalised by its saved statistics" if environment.has_normaliser else "",
        f"beside {listed(others)}" if others else "",
    ]


def _action_text(form: ActionForm) -> list[str]:
    return [
        f"in chunks of {form.chunk} steps, of which it plays {form.chunk_steps}" if form.chunk > 1 else "",
        "with noise that is drawn from each state's seed" if form.draws_noise else "",
    ]
