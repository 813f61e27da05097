"""TensorFlow, imported on first use: quiet, repeatable and on one thread.

The import takes seconds, so stages that only check or summarise never pay for it. One single-threaded
process per core beats threads, and keeps results independent of the core count.
"""

import ctypes
import gc
import multiprocessing
import os
import platform
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from atari_saliency.core.processes import configure_tensorflow

Tensor = Any


@contextmanager
def _start_up_notices_dropped() -> Iterator[None]:
    """TensorFlow's native code logs before its log level takes effect."""
    sys.stderr.flush()
    original = os.dup(2)
    with tempfile.TemporaryFile() as sink:
        os.dup2(sink.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(original, 2)
            os.close(original)


@contextmanager
def _keras_left_for_later() -> Iterator[None]:
    """TensorFlow imports Keras if it can, which takes almost as long again. Only the Keras importer needs it.

    No setting turns that off: TensorFlow asks for this one module by name, and never uses it. If a later release asks
    for another, Keras is simply imported again.
    """
    sys.modules.setdefault("keras.src.optimizers", sys)
    try:
        yield
    finally:
        if sys.modules["keras.src.optimizers"] is sys:
            del sys.modules["keras.src.optimizers"]


@cache
def load_tensorflow() -> Any:
    """Import TensorFlow with our settings, and return it."""
    configure_tensorflow()
    if platform.libc_ver()[0] == "glibc":
        # By default each large tensor is mapped afresh, and its page faults cost up to a tenth of a step.
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(mmap_threshold, 32 << 20)
        ctypes.CDLL(None).mallopt(trim_threshold, 256 << 20)
    with _start_up_notices_dropped(), _keras_left_for_later():
        import tensorflow

        if tensorflow.config.list_physical_devices("GPU"):
            # The best two Q-values lie too close together for TensorFloat-32.
            tensorflow.config.experimental.enable_tensor_float_32_execution(False)
            tensorflow.config.experimental.enable_op_determinism()
    if multiprocessing.parent_process():
        # In a worker, no collection needs to walk the imported modules again.
        gc.freeze()
    return tensorflow


def give_back_memory() -> None:
    """glibc keeps what is freed in the middle of its heap, which after many large images is gigabytes."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


class _Lazy:
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(load_tensorflow(), name)


tf: Any = _Lazy()


def forget_custom_gradients() -> None:
    """Free the custom gradients of the graph that is being traced, once nothing more is differentiated in it.

    TensorFlow keeps each in a global registry, and with it the graph and its weights: its issue 27492.
    """
    from tensorflow.python.framework.ops import get_default_graph, gradient_registry

    for operation in get_default_graph().get_operations():
        if operation.type == "IdentityN" and "_gradient_op_type" in operation.node_def.attr:
            gradient_registry._registry.pop(operation.get_attr("_gradient_op_type").decode())


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return `function` as a graph over arrays, which is traced once whatever the length of their first axis."""
    graphs: dict[tuple[Any, ...], Any] = {}

    def traced(*tensors: Tensor) -> Any:
        result = function(*tensors)
        forget_custom_gradients()
        return result

    def run(*arrays: Any) -> Any:
        tensors = [tf.convert_to_tensor(array) for array in arrays]
        key = tuple((tensor.dtype, *tensor.shape[1:]) for tensor in tensors)
        if key not in graphs:
            specs = [tf.TensorSpec([None, *t.shape[1:]] if t.shape.rank else [], t.dtype) for t in tensors]
            graphs[key] = tf.function(traced, autograph=False).get_concrete_function(*specs)
        return tf.nest.map_structure(lambda tensor: tensor.numpy(), graphs[key](*tensors))

    return run
