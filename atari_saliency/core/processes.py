"""Our own processes, which run on one thread each. A user's process that imports the library is left as it is."""

import os
import sys

import psutil

ONE_THREAD = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")


def keep_to_one_thread() -> None:
    """Keep a command or a stage, and the workers that it starts, to one thread. Call this before NumPy loads."""
    for name in ONE_THREAD:
        os.environ.setdefault(name, "1")
    configure_tensorflow()


def configure_tensorflow() -> None:
    """It has no effect on a TensorFlow that has run already, so the user's own settings stay."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    if "tensorflow" not in sys.modules:
        # Once TensorFlow is loaded this has no effect, and the store's keys would name kernels that are not in use.
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
    os.environ.setdefault("TF_NUM_INTEROP_THREADS", "-1")  # run graphs in the calling thread
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")


def is_alive(pid: int) -> bool:
    """A killed process keeps its id until it is collected, which in a container may be never."""
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
