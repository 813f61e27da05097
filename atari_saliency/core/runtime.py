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
from collections.abc import Iterator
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
def imported_as_nothing(module: str) -> Iterator[None]:
    """Let a library's import of this module succeed at no cost meanwhile. The library must never use the module."""
    sys.modules.setdefault(module, sys)
    try:
        yield
    finally:
        if sys.modules[module] is sys:
            del sys.modules[module]


@cache
def keep_freed_memory() -> None:
    """By default glibc maps each large tensor afresh, and its page faults cost a tenth of a pass or more."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(mmap_threshold, 32 << 20)
        ctypes.CDLL(None).mallopt(trim_threshold, 256 << 20)


@cache
def load_tensorflow() -> Any:
    """Import TensorFlow with our settings, and return it."""
    configure_tensorflow()
    keep_freed_memory()
    # TensorFlow imports Keras through this one module, which takes almost as long again and has no setting.
    with _start_up_notices_dropped(), imported_as_nothing("keras.src.optimizers"):
        import tensorflow

        if tensorflow.config.list_physical_devices("GPU"):
            # The best two Q-values lie too close together for TensorFloat-32.
            tensorflow.config.experimental.enable_tensor_float_32_execution(False)
            tensorflow.config.experimental.enable_op_determinism()
    if multiprocessing.parent_process():
        # In a worker, no collection needs to walk the imported modules again.
        gc.freeze()
    return tensorflow


def or_tensorflow_error(kind: type[Exception]) -> tuple[type[Exception], ...]:
    """Return this class and that of TensorFlow's errors, for an `except` that must not import TensorFlow."""
    return (kind, tf.errors.OpError) if sys.modules.get("tensorflow") else (kind,)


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
