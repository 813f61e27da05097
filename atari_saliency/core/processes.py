"""Whether another process is still at work."""

import psutil


def is_alive(pid: int) -> bool:
    """A killed process keeps its id until it is collected, which in a container may be never."""
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
