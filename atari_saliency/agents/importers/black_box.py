"""Agents that give outputs only: ONNX files and Python callables."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from atari_saliency.agents.agent import Call
from atari_saliency.agents.importers.foreign import Found, ImportOptions, Signature, as_call, frame_layout
from atari_saliency.agents.spec import AgentSpec
from atari_saliency.core.errors import InputError, one_line
from atari_saliency.core.runtime import Tensor, tf

LIMIT = "this agent is a black box that gives only its outputs"


def black_box_call(function: Callable[..., Any], signature: Signature, shape: tuple[int, int, int]) -> Call:
    def run(*inputs: np.ndarray) -> list[np.ndarray]:
        outputs = function(*inputs)
        return [np.asarray(item, np.float32) for item in (outputs if isinstance(outputs, tuple) else [outputs])]

    frames = (shape[2], *shape[:2]) if signature.frames_first else shape
    try:
        trial = run(*(np.zeros((2, *sizes), np.float32) for sizes in (frames, *zip(signature.memories))))
    except Exception as error:
        raise InputError(
            f"the agent fails on float32 observations of shape {(2, *frames)} ({one_line(error)}); "
            "check its size, stack, frame order and memory"
        ) from None
    if trial[0].ndim != 2 or any(item.shape[:1] != (2,) for item in trial):
        raise InputError(
            f"for 2 observations the agent returns {trial[0].shape}; it must return a row of scores for each"
        )

    def model(inputs: list[Tensor]) -> list[Tensor]:
        outputs = tf.nest.flatten(tf.numpy_function(run, inputs, [tf.float32] * len(trial)))
        return [tf.ensure_shape(item, [None, *like.shape[1:]]) for item, like in zip(outputs, trial, strict=True)]

    return as_call(model, signature)


def read_callable(options: ImportOptions) -> Found:
    memories = (options.memory,) if options.memory else ()
    signature = Signature(frames_first=options.frames_first, input_max=options.input_max or 1, memories=memories)
    return Found("callable", signature=signature, limit=LIMIT)


def _session(path: Path) -> Any:
    try:
        import onnxruntime
    except ImportError:
        raise InputError("ONNX agents need onnxruntime; run `pip install onnxruntime`") from None
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(path.read_bytes(), options, providers=["CPUExecutionProvider"])
    except Exception as error:
        raise InputError(f"{path} is cut or no single-file ONNX model ({one_line(error)}); export it again") from None


def read_onnx(path: Path, options: ImportOptions) -> Found:
    frames, *memories = _session(path).get_inputs()
    size, stack, frames_first = frame_layout(frames.shape[1:], path)
    if any(len(memory.shape) != 2 or not isinstance(memory.shape[1], int) for memory in memories):
        raise InputError(f"the further inputs of {path} must be memories of shape (batch, n); export it that way")
    signature = Signature(
        frames_first=frames_first,
        input_max=255 if frames.type == "tensor(uint8)" else options.input_max or 1,
        memories=tuple(memory.shape[1] for memory in memories),
    )
    return Found("onnx", size, stack, signature=signature, limit=LIMIT)


def onnx_call(path: Path, signature: Signature, spec: AgentSpec) -> Call:
    session = _session(path)
    inputs = session.get_inputs()

    def run(*arrays: np.ndarray) -> tuple[np.ndarray, ...]:
        if inputs[0].type == "tensor(uint8)":
            arrays = (np.rint(arrays[0]).astype(np.uint8), *arrays[1:])
        # Exporters fix the batch at 1 unless told otherwise.
        parts = np.arange(len(arrays[0]))[:, None] if inputs[0].shape[0] == 1 else [slice(None)]
        feeds = [{item.name: array[part] for item, array in zip(inputs, arrays, strict=True)} for part in parts]
        return tuple(
            np.concatenate(output) for output in zip(*(session.run(None, feed) for feed in feeds), strict=True)
        )

    return black_box_call(run, signature, spec.game.shape)
