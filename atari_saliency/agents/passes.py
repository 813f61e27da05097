"""Count the observations that go through a network, which is the cost that a verdict states for a map."""

from collections.abc import Iterator
from contextlib import contextmanager

from atari_saliency.core.runtime import Tensor, tf


class PassCounter:
    """Counts passes, also inside TensorFlow's graphs."""

    def __init__(self) -> None:
        self._outside_graphs = 0
        self._in_graphs: Tensor | None = None
        self.saved_seconds = 0.0
        """The time that the passes in `charge` first took."""

    @property
    def passes(self) -> int:
        """The number of passes so far."""
        return self._outside_graphs + (0 if self._in_graphs is None else int(self._in_graphs.numpy()))

    def count(self, batch: Tensor) -> None:
        """Count one pass for each row of a tensor."""
        if not hasattr(batch, "graph"):
            self._outside_graphs += len(batch)
            return
        if self._in_graphs is None:
            with tf.init_scope():
                self._in_graphs = tf.Variable(0, dtype=tf.int64, trainable=False)
        self._in_graphs.assign_add(tf.shape(batch, tf.int64)[0], read_value=False)

    def charge(self, passes: int, seconds: float) -> None:
        """Count answers that were remembered, since a method's cost must not depend on which others ran before it."""
        self._outside_graphs += passes
        self.saved_seconds += seconds

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Count nothing meanwhile. Passes that are spent once are no part of a map's cost."""
        before = self.passes
        yield
        self._outside_graphs -= self.passes - before
