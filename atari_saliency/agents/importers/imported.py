"""Turn a foreign file, model or callable into a checked agent, and into an agent folder."""

import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from atari_saliency.agents import storage
from atari_saliency.agents.agent import Agent
from atari_saliency.agents.importers import black_box, keras_model, torch_weights
from atari_saliency.agents.importers.foreign import Found, ImportOptions, Signature
from atari_saliency.agents.spec import AgentSpec, Level
from atari_saliency.core.errors import InputError, one_line
from atari_saliency.core.files import refuse_oversized
from atari_saliency.core.plugins import is_entry, resolve
from atari_saliency.core.runtime import tf
from atari_saliency.games.background import background
from atari_saliency.games.emulator import action_names, random_frames, rom_id
from atari_saliency.games.spec import THESIS_BREAKOUT, GameSpec

Source = str | Path | Callable[..., Any]
TORCH_SUFFIXES = (".pt", ".pth", ".cleanrl_model")


def live_agent(kind: str, model: Any, signature: Signature, spec: AgentSpec, limit: str) -> Agent:
    """An agent that keeps running through its own library. `model` is a path, an entry or the object itself."""
    if kind == "keras":
        model = keras_model.load_keras(model) if isinstance(model, Path) else model
        return Agent(spec, keras_model.keras_call(model, signature), Level.GRADIENTS, limit)
    if kind == "onnx":
        return Agent(spec, black_box.onnx_call(model, signature, spec), Level.OUTPUTS, limit)
    function = resolve(model) if isinstance(model, str) else model
    return Agent(spec, black_box.black_box_call(function, signature, spec.game.shape), Level.OUTPUTS, limit)


def load_foreign(folder: Path) -> Agent:
    """The agent of a folder that holds a model file or names a callable."""
    spec, model = storage.read_description(folder)
    source = folder / model["file"] if "file" in model else model["entry"]
    return live_agent(model["kind"], source, Signature.parse(model["signature"], str(folder)), spec, model["limit"])


class Imported:
    """`game` holds the GameSpec keys that the user gave; the others follow the source's library."""

    def __init__(self, source: Source, game: Mapping[str, Any], options: ImportOptions) -> None:
        self.source = source if callable(source) or is_entry(source) else Path(source)
        self.found = found = _read(self.source, options)
        spec = _game_spec(found, game, self.source)
        self.spec = AgentSpec(
            game=spec,
            actions=len(action_names(spec.rom)),
            fill=background(spec) if options.fill is None else options.fill,
            action_rule=options.action_rule or found.action_rule,
            memory=sum(found.graph.memory_sizes().values() if found.graph else found.signature.memories),
        )
        if found.graph:
            self.agent = Agent.from_graph(self.spec, found.graph)
        else:
            self.agent = live_agent(found.kind, self.source, found.signature, self.spec, found.limit)
        self._try_out()

    def _try_out(self) -> None:
        game = self.spec.game
        observations = np.repeat(random_frames(game, 2)[..., None], game.stack, -1)
        try:
            scores = self.agent.outputs(observations).scores
        except InputError:
            raise
        except (tf.errors.OpError, ValueError) as error:
            reason = one_line(error)[:200]
            raise InputError(
                f"{self.source} fails on frames of shape {game.shape} ({reason}); check its input"
            ) from None
        if scores.shape[1:] != (self.spec.actions,):
            raise InputError(
                f"{self.source} gives {' x '.join(map(str, scores.shape[1:]))} action scores, but {game.rom} has "
                f"{self.spec.actions} actions; name the game that it was trained on"
            )
        weights = self.found.graph.weights.values() if self.found.graph else ()
        if not all(np.isfinite(array).all() for array in (scores, *weights)):
            raise InputError(f"{self.source} has NaN or infinite weights or outputs; use an earlier checkpoint")

    def describe(self) -> str:
        game, signature = self.spec.game, self.found.signature
        rows = f"rows {game.crop[0]} to {game.crop[1] - 1}" if game.crop else "the whole screen"
        steps = [
            f"{game.preprocess} preprocessing" if game.preprocess else f"grey, {rows}, {game.resize} resize",
            f"{game.size}x{game.size}, stack of {game.stack}, {game.frames_per_step} frames a step",
            "max-pooled" if game.max_pool else "no max-pooling",
            f"inputs in [0, {signature.input_max}]",
            f"{self.spec.action_rule} actions",
        ]
        return f"reading {self.source} as {game.rom.replace('_', ' ').title()}: {', '.join(steps)}"

    def save(self, folder: Path, **card: Any) -> None:
        found = self.found
        model: dict[str, Any] = {"kind": found.kind, "signature": found.signature.plain(), "limit": found.limit}
        if found.graph:
            storage.write_graph(folder, self.spec, found.graph)
        elif isinstance(self.source, Path):
            storage.write_description(folder, self.spec, {**model, "file": f"model{self.source.suffix}"})
            shutil.copyfile(self.source, folder / f"model{self.source.suffix}")
        else:
            storage.write_description(folder, self.spec, {**model, "entry": self.source})
        storage.write_card(folder, imported_from=found.kind, **card)


def _read(source: Source, options: ImportOptions) -> Found:
    if not isinstance(source, Path):
        if hasattr(source, "get_weights") and hasattr(source, "inputs"):
            return keras_model.read_keras(source, options, "the model")
        return black_box.read_callable(options)
    refuse_oversized(source)
    match source.suffix.lower():
        case ".keras" | ".h5":
            return keras_model.read_keras(keras_model.load_keras(source), options, source)
        case ".onnx":
            return black_box.read_onnx(source, options)
        case ".zip":
            return torch_weights.read_stable_baselines3(source)
        case suffix if suffix in TORCH_SUFFIXES:
            return torch_weights.read_cleanrl(source)
    raise InputError(
        f"cannot tell what {source} holds; use .keras or .h5 (Keras), .zip (Stable-Baselines3), "
        f"{', '.join(TORCH_SUFFIXES)} (CleanRL), .onnx, or module:function"
    )


def _game_spec(found: Found, given: Mapping[str, Any], source: Source) -> GameSpec:
    shape = {key: value for key, value in {"size": found.size, "stack": found.stack}.items() if value}
    for key, value in shape.items():
        if given.get(key, value) != value:
            raise InputError(f"{source} takes frames with {key} {value}, not {given[key]}; leave {key} out")
    if "rom" not in given and (found.kind != "keras" or shape != {"size": 84, "stack": 4}):
        raise InputError(f"{source} does not say which game it plays; name one, as in --game breakout")
    rom = rom_id(given.get("rom", "breakout"))
    if found.game:
        defaults = {**found.game, "serve": "FIRE" if "FIRE" in action_names(rom) else None}
    else:
        defaults = THESIS_BREAKOUT.plain() if rom == "breakout" else {}
    return GameSpec.parse({**defaults, **shape, **given, "rom": rom}, "game")
