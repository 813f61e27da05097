"""Keras models. One that a Graph cannot reproduce still gives outputs and gradients, through Keras."""

from pathlib import Path
from typing import Any

import numpy as np

from atari_saliency.agents.agent import Call
from atari_saliency.agents.importers.foreign import Found, ImportOptions, Signature, as_call, frame_layout
from atari_saliency.agents.importers.keras_layers import Converter, UnknownLayerError
from atari_saliency.agents.network import Network
from atari_saliency.core.errors import InputError, one_line
from atari_saliency.core.runtime import tf


def load_keras(path: Path) -> Any:
    tf.constant(0)  # start TensorFlow our way before Keras does
    import keras

    try:
        # Safe mode refuses Lambda layers, which would run code from the file.
        model = keras.saving.load_model(path, compile=False, safe_mode=True)
        model.inputs  # noqa: B018
    except Exception as error:
        raise InputError(
            f"Keras cannot load {path} ({one_line(error)[:200]}); it must be a whole Sequential or functional "
            "model without Lambda or custom layers; wrap any other in a callable"
        ) from None
    return model


def keras_call(model: Any, signature: Signature) -> Call:
    def run(inputs: list[Any]) -> list[Any]:
        import keras

        arranged = keras.tree.pack_sequence_as(model.input, inputs) if len(inputs) > 1 else inputs[0]
        return keras.tree.flatten(model(arranged, training=False))

    return as_call(run, signature)


def read_keras(model: Any, options: ImportOptions, source: object) -> Found:
    frames, *memories = model.inputs
    size, stack, frames_first = frame_layout(frames.shape[1:], source)
    if not all(np.isfinite(weight).all() for weight in model.get_weights()):
        raise InputError(f"{source} has NaN or infinite weights; use a checkpoint from before the training diverged")
    signature = Signature(
        frames_first=frames_first,
        input_max=options.input_max or (255 if _scales_its_input(model) else 1),
        memories=tuple(memory.shape[-1] for memory in memories),
    )
    found = Found("keras", size, stack, signature=signature)
    try:
        converter = Converter(model, signature)
    except UnknownLayerError as layer:
        found.limit = f"its layer {layer} is not one that LRP, GradCAM and guided backpropagation can read"
        return found
    if _agrees(converter, keras_call(model, signature), (size, size, stack), sum(signature.memories)):
        found.graph = converter.graph
    else:
        names = ", ".join(dict.fromkeys(type(layer).__name__ for layer in model.layers[1:]))
        found.limit = f"one of its layers ({names}) has a setting that LRP and GradCAM cannot follow"
    return found


def _scales_its_input(model: Any) -> bool:
    """Whether the first thing that the model does is to divide by about 255."""
    if model.inputs[0].dtype == "uint8":
        return True
    for operation in getattr(model, "operations", model.layers):
        kind = type(operation).__name__
        if kind == "Rescaling":
            return bool(np.all(np.abs(operation.scale) < 0.01))
        if kind in ("Divide", "TrueDivide", "Multiply"):
            constants = [item for item in operation._inbound_nodes[0].arguments.args if isinstance(item, int | float)]
            return any(item < 0.01 if kind == "Multiply" else item > 100 for item in constants)
        if hasattr(operation, "layers"):
            return _scales_its_input(operation)
        if getattr(operation, "weights", None):
            break
    return False


def _agrees(converter: Converter, original: Call, shape: tuple[int, int, int], memory: int) -> bool:
    """The Graph is trusted only if it gives what Keras gives."""
    random = np.random.default_rng(0)
    x = tf.constant(random.integers(256, size=(4, *shape)) / 255, tf.float32)
    memories = tf.constant(random.uniform(-1, 1, (4, memory)), tf.float32)
    try:
        ours = list(Network(converter.graph)(x, memories))
    except (tf.errors.OpError, ValueError):
        return False
    if converter.softmax_dropped:
        ours[0] = tf.nn.softmax(ours[0])
        ours[1] = ours[1] if converter.graph.value else tf.reduce_max(ours[0], -1)
    pairs = [(np.asarray(a), np.asarray(b)) for a, b in zip(ours, original(x, memories), strict=True)]
    return all(a.shape == b.shape and np.allclose(a, b, 1e-4, 1e-4 * np.abs(b).max(initial=0)) for a, b in pairs)
