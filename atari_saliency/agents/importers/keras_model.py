"""Keras models. One that a Graph cannot reproduce still gives outputs and gradients, through Keras."""

import os
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from atari_saliency.agents.agent import Call
from atari_saliency.agents.engines.interface import Engine
from atari_saliency.agents.engines.tensorflow_engine import TENSORFLOW
from atari_saliency.agents.importers.feed import NEARLY_WHOLE, Feed, Operations, Signature
from atari_saliency.agents.importers.keras_layers import Converter, expanded_lambda
from atari_saliency.agents.importers.live_model import (
    LiveModel,
    ModelInputs,
    Slot,
    frame_layout,
    frames_place,
    listed_inputs,
)
from atari_saliency.agents.spec import Graph, Level
from atari_saliency.core.errors import InputError, one_line
from atari_saliency.core.runtime import Tensor, tf
from atari_saliency.core.settings import Json


def _keras() -> Any:
    tf.constant(0)  # start TensorFlow our way before Keras does
    # The backend is chosen at the first import, and the user's choice is meant for their own work.
    chosen = os.environ.pop("KERAS_BACKEND", None)
    os.environ["KERAS_BACKEND"] = "tensorflow"
    import keras

    del os.environ["KERAS_BACKEND"]
    if chosen is not None:
        os.environ["KERAS_BACKEND"] = chosen
    if keras.backend.backend() != "tensorflow":
        raise InputError(
            f"Keras already runs on {keras.backend.backend()} in this process; save the model, turn it into a folder "
            "with `atari-saliency import`, and load that"
        )
    return keras


def is_keras_model(source: object) -> bool:
    """Say whether `source` is a Keras model, without importing Keras."""
    return "keras" in sys.modules and isinstance(source, sys.modules["keras"].Model)


def _lend_usual_names(keras: Any) -> None:
    """A saved lambda loses its script's imports, and looks them up in the module of Keras that restores it."""
    names = {"keras": keras, "ops": keras.ops, "layers": keras.layers, "tf": tf, "tensorflow": tf, "np": np}
    for name, module in names.items():
        vars(keras.src.utils.python_utils).setdefault(name, module)


def _load(path: Path, suffix: str, trusted: bool) -> Any:
    keras = _keras()
    if suffix == ".keras" and not zipfile.is_zipfile(path):
        raise InputError(f"Keras cannot load {path}: it is cut, or not in Keras 3's format; save it again")
    if trusted:
        _lend_usual_names(keras)
    try:
        with tempfile.TemporaryDirectory() as folder:
            # Keras goes by the suffix.
            named = path if path.suffix == suffix else shutil.copyfile(path, Path(folder, f"model{suffix}"))
            return keras.saving.load_model(named, compile=False, safe_mode=not trusted)
    except Exception as error:
        if not trusted and "safe_mode" in str(error):
            raise InputError(
                f"{path} has Lambda layers, and loading them runs code from the file; if you trust it, "
                "add --trusted (`trusted: true` under `options`, or trusted=True in Python)"
            ) from None
        raise InputError(
            f"Keras cannot load {path} ({one_line(error)[:200]}); it must hold a whole model, not only weights; "
            "for one with custom layers, name a module:function that loads and returns it"
        ) from None


def _in_float32(model: Any) -> Any:
    """Integer inputs have no gradient, and half precision is too coarse for the gap between two Q-values."""
    keras = _keras()
    layers = [layer for layer in model._flatten_layers() if not isinstance(layer, keras.layers.InputLayer)]
    if all(item.dtype == "float32" for item in model.inputs) and all(
        each.compute_dtype == "float32" for each in layers
    ):
        return model

    def widened(layer: Any) -> Any:
        if getattr(layer, "compute_dtype", "float32") == "float32":
            return layer
        return type(layer).from_config({**layer.get_config(), "dtype": "float32"})

    inputs = [keras.Input(item.shape[1:], name=item.name, dtype="float32") for item in model.inputs]
    arranged = keras.tree.pack_sequence_as(model.input, inputs) if len(inputs) > 1 else inputs[0]
    try:
        clone = keras.models.clone_model(model, arranged, clone_function=widened, recursive=True)
        clone.set_weights(model.get_weights())
    except Exception:
        # A layer of the user's that cannot be built again. The model then runs as it is.
        return model
    return clone


def _snapped(x: Tensor) -> Tensor:
    gap = tf.stop_gradient(tf.round(x) - x)
    return x + tf.where(tf.abs(gap) < NEARLY_WHOLE, gap, 0.0)


def _tensorflow_operations() -> Operations:
    def flip(x: Tensor, axis: int) -> Tensor:
        return tf.reverse(x, [axis])

    return Operations(tf.constant, tf.reshape, tf.transpose, flip, tf.clip_by_value, tf.math.log, tf.identity, _snapped)


def _before_softmax(policy: Tensor) -> Tensor | None:
    while policy.op.type in ("Identity", "Cast", "Log", "Reshape", "Softmax", "LogSoftmax"):
        if "Softmax" in policy.op.type:
            return tf.cast(policy.op.inputs[0], tf.float32)
        policy = policy.op.inputs[0]
    return None


def _scales_down_first(model: Any) -> bool | None:
    """Say whether the model divides by about 255 before its first weights. None if it has neither."""
    for operation in getattr(model, "operations", model.layers):
        kind = type(operation).__name__
        if kind == "Rescaling":
            return bool(np.all(np.abs(operation.scale) < 0.01))
        if kind in ("Divide", "TrueDivide", "Multiply"):
            constants = [item for item in operation._inbound_nodes[0].arguments.args if isinstance(item, int | float)]
            return any(item < 0.01 if kind == "Multiply" else item > 100 for item in constants)
        inner = expanded_lambda(operation) if kind == "Lambda" else operation
        if hasattr(inner, "layers") and (found := _scales_down_first(inner)) is not None:
            return found
        if getattr(operation, "weights", None):
            return False
    return None


class KerasModel(LiveModel):
    """A Keras model, live or from its file."""

    kind = "keras"
    level = Level.GRADIENTS
    takes_dicts = False

    def __init__(self, source: Any, trusted: bool = False, entry: str | None = None, suffix: str = "") -> None:
        """`source` is a file or a model. `entry` is the function that built it."""
        self._file = source if isinstance(source, Path) else None
        self._name = self._file or "the model"
        self._suffix = suffix
        self._trusted = trusted
        self._entry = entry
        _keras()
        given = _load(source, suffix, trusted) if self._file else source
        if not getattr(given, "inputs", None):
            raise InputError(
                f"{self._name} does not state its inputs; call it on a keras.Input, and give keras.Model(input, output)"
            )
        if not all(np.isfinite(weight).all() for weight in given.get_weights()):
            raise InputError(f"{self._name} has NaN or infinite weights; use an earlier checkpoint")
        names = (
            sorted(given.input)
            if isinstance(getattr(given, "input", None), dict)
            else [item.name for item in given.inputs]
        )
        self._slots = [Slot(name, tuple(item.shape)) for name, item in zip(names, given.inputs, strict=True)]
        self._frames = given.inputs[frames_place(self._slots)]
        self._model = _in_float32(given)

    def declared_view(self) -> Json:
        return frame_layout(self._frames.shape[1:], self._name)[0]

    def inputs(self, feed: Feed, signature: Signature) -> ModelInputs:
        return listed_inputs(self._slots, feed, signature, self._name)

    def _answer(self, inputs: list[Tensor]) -> Any:
        arranged = _keras().tree.pack_sequence_as(self._model.input, inputs) if len(inputs) > 1 else inputs[0]
        return self._model(arranged, training=False)

    @property
    def engine(self) -> Engine:
        return TENSORFLOW

    def outputs(self, signature: Signature, inputs: list[Any]) -> dict[str, np.ndarray]:
        outputs = _keras().tree.flatten_with_path(self._answer(list(map(tf.constant, inputs))))
        layers = [item._keras_history.operation.name for item in self._model.outputs]
        names = [".".join([*map(str, path), layer]) for (path, _), layer in zip(outputs, layers, strict=True)]
        return {name: np.asarray(output) for name, (_, output) in zip(names, outputs, strict=True)}

    def call(self, signature: Signature, feed: Feed) -> Call:
        using = _tensorflow_operations()

        def answer(x: Tensor, carried: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            memories, vectors = feed.split(signature, carried)
            outputs = _keras().tree.flatten(self._answer(feed.inputs(signature, x, memories, vectors, using)))
            scores, value, new = feed.rows(signature, [tf.cast(each, tf.float32) for each in outputs], using)
            if signature.probabilities:
                logits = None if feed.game.action_choices else _before_softmax(scores)
                shape = (-1, scores.shape[1])
                scores = feed.logits(signature, scores, using) if logits is None else tf.reshape(logits, shape)
            return scores, tf.reduce_max(scores, -1) if value is None else value, tf.concat([*new, vectors], -1)

        def state_by_state(x: Tensor, carried: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            def of_one(state: tuple[Tensor, Tensor]) -> tuple[Tensor, ...]:
                return tuple(each[0] for each in answer(state[0][None], state[1][None]))

            return tf.map_fn(of_one, (x, carried), fn_output_signature=(tf.float32,) * 3)

        call = state_by_state if signature.one_at_a_time else answer
        # A softmax's input can be found only in a graph.
        return tf.function(call, autograph=False, reduce_retracing=True) if signature.probabilities else call

    def divides_by_255(self, signature: Signature, feed: Feed) -> bool:
        return "int" in self._frames.dtype or bool(_scales_down_first(self._model))

    def as_graph(self, signature: Signature, feed: Feed) -> Graph:
        return Converter(self._model, signature, feed).graph

    def store(self, folder: Path) -> Json:
        if not self._file:
            return {"entry": self._entry}
        name = f"model{self._suffix}"
        shutil.copyfile(self._file, folder / name)
        return {"file": name, **({"trusted": True} if self._trusted else {})}
