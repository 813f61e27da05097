"""ONNX files, which ONNX Runtime runs as black boxes."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from atari_saliency.agents.importers.feed import BATCH_AXIS, Feed, Signature
from atari_saliency.agents.importers.live_model import (
    BlackBox,
    ModelInputs,
    Slot,
    frame_layout,
    frames_place,
    joined_batches,
    listed_inputs,
)
from atari_saliency.core.errors import InputError, NotFoundError, one_line
from atari_saliency.core.own_code import optional_library
from atari_saliency.core.settings import Json

FILE = "model.onnx"
DTYPES = {"float": np.float32, "double": np.float64}
"""ONNX's names that are not NumPy's too."""
PIXELWISE = (
    "Add", "Cast", "CastLike", "DequantizeLinear", "Div", "Flatten", "Identity", "Mul", "QuantizeLinear", "Reshape",
    "Squeeze", "Sub", "Transpose", "Unsqueeze",
)  # fmt: skip
"""Through these the frames stay frames."""


def _onnx() -> Any:
    return optional_library("onnx", "importing an ONNX file")


def _parsed(path: Path, with_weights: bool) -> Any:
    onnx = _onnx()
    try:
        return onnx.load(path, load_external_data=with_weights)
    except Exception as error:
        raise InputError(f"{path} is cut or no ONNX model ({one_line(error)[:200]}); export it again") from None


def weight_files(path: Path) -> list[Path]:
    """Return the files beside a model that hold its weights, as PyTorch's exporter writes them."""
    tensors = _parsed(path, with_weights=False).graph.initializer
    names = {entry.value for tensor in tensors for entry in tensor.external_data if entry.key == "location"}
    files = [path.parent / name for name in sorted(names)]
    for file in files:
        if not file.is_file():
            raise NotFoundError(f"{path} keeps its weights in {file}, which is missing; put it beside the model")
    return files


def _scalings(graph: Any, frames: str) -> Iterator[float]:
    """Yield the constants by which the frames are multiplied before they meet any weights."""
    constants = {tensor.name: tensor for tensor in graph.initializer}
    before_weights = {frames}
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            constants[node.output[0]] = node.attribute[0].t
        elif node.op_type in ("Cast", "CastLike", "Identity") and node.input[0] in constants:
            constants[node.output[0]] = constants[node.input[0]]
        elif node.op_type in PIXELWISE and before_weights.intersection(node.input):
            before_weights.update(node.output)
            for name in constants.keys() & node.input if node.op_type in ("Div", "Mul") else ():
                size = float(np.abs(_onnx().numpy_helper.to_array(constants[name])).max())
                yield 1 / size if node.op_type == "Div" else size


def _first_rows(output: np.ndarray, batch: int, count: int) -> np.ndarray:
    return (
        output.take(range(count), output.shape.index(batch)) if batch > count and batch in output.shape[:2] else output
    )


class OnnxModel(BlackBox):
    """An ONNX file, which ONNX Runtime runs."""

    kind = "onnx"
    takes_dicts = False

    def __init__(self, contents: bytes, source: Path) -> None:
        """`contents` is the model with all of its weights."""
        self._contents = contents
        self._source = source

    @classmethod
    def read(cls, path: Path) -> "OnnxModel":
        return cls(_parsed(path, True).SerializeToString() if weight_files(path) else path.read_bytes(), path)

    @cached_property
    def _session(self) -> Any:
        onnxruntime = optional_library("onnxruntime", "an ONNX agent")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        try:
            return onnxruntime.InferenceSession(self._contents, options, providers=["CPUExecutionProvider"])
        except Exception as error:
            raise InputError(
                f"ONNX Runtime cannot run {self._source} ({one_line(error)[:200]}); upgrade onnxruntime, or export "
                "the model with an earlier opset"
            ) from None

    @property
    def _slots(self) -> list[Slot]:
        return [Slot(item.name, tuple(item.shape)) for item in self._session.get_inputs()]

    @cached_property
    def _frames(self) -> Any:
        return self._session.get_inputs()[frames_place(self._slots)]

    def declared_view(self) -> Json:
        return frame_layout(self._frames.shape[1:], self._source)[0]

    def inputs(self, feed: Feed, signature: Signature) -> ModelInputs:
        return listed_inputs(self._slots, feed, signature, self._source)

    def outputs(self, signature: Signature, inputs: list[Any]) -> dict[str, np.ndarray]:
        given = {}
        for item, array in zip(self._session.get_inputs(), inputs, strict=True):
            name = item.type.removeprefix("tensor(").removesuffix(")")
            dtype = np.dtype(DTYPES.get(name, name))
            given[item.name] = (array if dtype.kind == "f" else np.rint(array)).astype(dtype)
        names = [item.name for item in self._session.get_outputs()]
        if not isinstance(size := self._frames.shape[0], int):
            return dict(zip(names, self._session.run(None, given), strict=True))
        # Exporters fix the batch's size unless told otherwise.
        count = len(inputs[signature.frames_place])
        memory_axes = [shape.index(BATCH_AXIS) for shape in signature.shapes]
        axes = signature.arranged(0, memory_axes, 0, [0] * len(signature.vector_places))
        answers = [
            self._session.run(
                None, {name: given[name].take(rows, axis) for name, axis in zip(given, axes, strict=True)}
            )
            for rows in np.resize(np.arange(count), (-(-count // size), size))
        ]
        joined = (joined_batches(list(parts), size) for parts in zip(*answers, strict=True))
        return {
            name: _first_rows(output, len(answers) * size, count) for name, output in zip(names, joined, strict=True)
        }

    def divides_by_255(self, signature: Signature, feed: Feed) -> bool:
        graph = _onnx().load_from_string(self._contents).graph
        return "int" in self._frames.type or any(factor < 0.01 for factor in _scalings(graph, self._frames.name))

    def drop_softmax(self, signature: Signature) -> Signature:
        model = _onnx().load_from_string(self._contents)
        scores = signature.heads(model.graph.output).scores.name
        last = next(node for node in model.graph.node if scores in node.output)
        if last.op_type not in ("Softmax", "LogSoftmax"):
            return signature
        # Other nodes may read the probabilities, so only the model's output is moved.
        logits = _onnx().helper.make_node("Identity", last.input, ["_logits"])
        model.graph.node.append(logits)
        signature.heads(model.graph.output).scores.name = "_logits"
        self._contents = model.SerializeToString()
        del self._session
        return signature.but(probabilities=False)

    def store(self, folder: Path) -> Json:
        (folder / FILE).write_bytes(self._contents)
        return {"file": FILE}
