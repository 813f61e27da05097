"""Turn a foreign file, model or callable into a checked agent, and into an agent folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from atari_saliency.agents import storage
from atari_saliency.agents.agent import Agent
from atari_saliency.agents.spec import AgentSpec, Graph, Level
from atari_saliency.core.errors import InputError, one_line
from atari_saliency.core.plugins import is_entry
from atari_saliency.core.runtime import tf
from atari_saliency.core.settings import Json
from atari_saliency.environments.atari.emulator import ALL_ACTIONS, frame_size_of
from atari_saliency.environments.atari.names import implied_by_name
from atari_saliency.environments.atari.spec import AtariSpec
from atari_saliency.environments.background import background
from atari_saliency.importers.inspection import (
    answer_alike,
    inspect_model,
    refuse_unlike_game,
    refuse_unreliable,
)
from atari_saliency.importers.live_model import LiveModel, UnknownLayerError
from atari_saliency.importers.options import ImportOptions
from atari_saliency.importers.published_layouts import PublishedNetwork
from atari_saliency.importers.signature import Signature
from atari_saliency.importers.sources import Source, open_source

BREAKOUT_CROP = (34, 194)
"""The playing field, as most hand-written preprocessing cuts it out."""
LEGACY_GREYS = (
    "CleanRL pins Gymnasium 0.29, whose greys are assumed; for a run with Gymnasium 1.0 or later, "
    "set `preprocess` to cleanrl"
)


class Imported:
    """`game` holds the AtariSpec keys that the user gave; the others follow the source's library."""

    def __init__(self, source: Source, game: Mapping[str, Any], options: ImportOptions) -> None:
        self.source = source
        self.given = dict(game)
        self.options = options
        self.notes: list[str] = []
        self.doubts: list[tuple[str, Any]] = []
        """Settings that could not be read from the model, each with its other plausible value."""
        self._model = open_source(source, options)
        self._signature = Signature()
        try:
            if isinstance(self._model, PublishedNetwork):
                self.agent = self._of_published(self._model)
            else:
                self.agent = self._of_live(self._model)
        except (tf.errors.OpError, ValueError) as error:
            if isinstance(error, InputError):
                raise
            raise InputError(
                f"{self.name} cannot run on its frames ({one_line(error)[:200]}); check its size"
            ) from None

    @property
    def spec(self) -> AgentSpec:
        return self.agent.spec

    @property
    def name(self) -> str:
        named = getattr(self.source, "__name__", type(self.source).__name__)
        return named if callable(self.source) else str(self.source)

    def _game(self, declared: Json, defaults: Json) -> AtariSpec:
        """`declared` is what the model states, and `defaults` what is usual for its kind."""
        given: Json = {key: tuple(value) if isinstance(value, list) else value for key, value in self.given.items()}
        for key, value in declared.items():
            if given.get(key, value) != value:
                raise InputError(f"{self.name} takes frames with {key} {value}, not {given[key]}; leave {key} out")
        is_bare_keras = self._model.kind == "keras" and declared == {"size": 84, "stack": 4}
        if "rom" not in given and not is_bare_keras:
            raise InputError(f"{self.name} does not say which game it plays; name one, as in --game breakout")
        implied = implied_by_name(given.pop("rom", "breakout"))
        rom = AtariSpec(rom=implied["rom"])
        if "preprocess" in defaults:
            defaults = {**defaults, "serve": "FIRE" if "FIRE" in rom.action_names else None}
        elif rom.rom == "breakout":
            # A frame that is not square is the whole screen, scaled.
            is_square = not isinstance({**declared, **given}.get("size"), tuple)
            defaults = {**defaults, "serve": "FIRE", "crop": BREAKOUT_CROP if is_square else None}
        game = AtariSpec.parse({**defaults, **implied, **declared, **given}, "game")
        if is_entry(game.preprocess) and "size" not in {*declared, *given}:
            game = AtariSpec.parse({**game.plain(), "size": frame_size_of(game)}, f"the frames of {game.preprocess}")
        return game

    def _spec(self, game: AtariSpec, actions: int, samples: bool, memory: int, forgets: bool = False) -> AgentSpec:
        refuse_unlike_game(actions, game)
        if actions != len(game.action_names):
            if self.given.get("all_actions") is False:
                raise InputError(f"{self.name} gives {len(ALL_ACTIONS)} action scores; leave `all_actions` out")
            game = game.model_copy(update={"all_actions": True})
        forgets = forgets if self.options.forget_at_lost_life is None else self.options.forget_at_lost_life
        return AgentSpec(
            game=game,
            actions=actions,
            fill=background(game) if self.options.fill is None else self.options.fill,
            action_rule=self.options.action_rule or ("sampled" if samples else "greedy"),
            memory=memory,
            forget_at_lost_life=forgets and memory > 0,
        )

    def _of_published(self, network: PublishedNetwork) -> Agent:
        graph = network.graph
        if not all(np.isfinite(array).all() for array in graph.weights.values()):
            raise InputError(f"{self.name} has NaN or infinite weights; use an earlier checkpoint")
        game = self._game(network.view, {"preprocess": network.preprocess, "max_pool": True})
        if network.kind == "cleanrl" and "preprocess" not in self.given:
            self.notes.append(LEGACY_GREYS)
            self.doubts.append(("preprocess", "cleanrl"))
        self._signature = Signature(input_max=network.input_max)
        # Both libraries end an episode at each lost life, and so clear the memory.
        spec = self._spec(game, network.actions, bool(graph.value), _memory_of(graph), forgets=True)
        agent = Agent.from_graph(spec, graph)
        refuse_unreliable(agent)
        return agent

    def _of_live(self, model: LiveModel) -> Agent:
        game = self._game(model.declared_view(), model.likely_view())
        inspected = inspect_model(model, game, self.options)
        signature = self._signature = inspected.signature
        if not inspected.knows_range:
            self.doubts.append(("input_max", 255))
        if signature.mask:
            self.notes.append("its further input is read as an action mask, and allows every action")
        samples = model.kind == "torch" and inspected.is_policy
        spec = self._spec(game, inspected.actions, samples, sum(signature.memories))
        call = model.call(signature, game.layout.shape)
        agent = Agent(spec, call, model.level)
        agent.own_code = model.own_code
        refuse_unreliable(agent)
        try:
            return self._rewritten(model, agent)
        except UnknownLayerError as reason:
            agent.limit = str(reason)
        if not getattr(call, "has_gradients", True):
            agent.level = Level.OUTPUTS
            agent.limit = "its `forward` cuts the gradients, by NumPy, detach or no_grad"
        return agent

    def _rewritten(self, model: LiveModel, original: Agent) -> Agent:
        """As a Graph, which is trusted only if it gives what the model itself gives."""
        graph = model.as_graph(self._signature, original.spec.game.layout.shape)
        agent = Agent.from_graph(original.spec.model_copy(update={"memory": _memory_of(graph)}), graph)
        try:
            if answer_alike(agent, original):
                return agent
        except (tf.errors.OpError, ValueError):
            pass
        functions = ", ".join(dict.fromkeys(layer.function or layer.kind for layer in graph.layers))
        raise UnknownLayerError(f"one of its layers ({functions}) has a setting that LRP and its kin cannot follow")

    def describe(self) -> str:
        game = self.spec.game
        height, width, stack = game.layout.shape
        lines = f"lines {game.crop[0]} to {game.crop[1] - 1}" if game.crop else "the whole screen"
        skip = game.frames_per_step
        steps = [
            f"{game.preprocess} preprocessing" if game.preprocess else f"grey, {lines}, {game.resize} resize",
            f"{height}x{width}, stack of {stack}",
            f"{skip if isinstance(skip, int) else ' to '.join(map(str, skip))} frames a step",
            "max-pooled" if game.max_pool else "no max-pooling",
            f"sticky actions ({game.sticky:g})" if game.sticky else "",
            f"inputs in [0, {self._signature.input_max}]" + " (assumed)" * ("input_max" in dict(self.doubts)),
            f"all {len(ALL_ACTIONS)} actions" if game.all_actions else "",
            f"{self.spec.action_rule} actions",
            f"a memory of {self.spec.memory}" if self.spec.memory else "",
            "cleared at a lost life" if self.spec.forget_at_lost_life else "",
        ]
        reading = f"reading {self.name} as {game.rom.replace('_', ' ').title()}: {', '.join(filter(None, steps))}"
        return "; ".join([reading, *self.notes])

    def save(self, folder: Path, **card: Any) -> None:
        model = self._model
        if isinstance(model, PublishedNetwork) or self.agent.level == Level.LAYERS:
            storage.write_graph(folder, self.spec, self.agent.network.graph)
        else:
            folder.mkdir(parents=True, exist_ok=True)
            stored = {"kind": model.kind, "signature": self._signature.plain(), "limit": self.agent.limit}
            lowered = {"level": self.agent.level.name.lower()} if self.agent.level < model.level else {}
            storage.write_description(folder, self.spec, {**stored, **lowered, **model.store(folder)})
        storage.write_card(folder, imported_from=model.kind, **card)


def _memory_of(graph: Graph) -> int:
    return sum(graph.memory_sizes().values())
