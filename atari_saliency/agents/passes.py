"""Count the observations that go through an agent's network, also inside compiled graphs."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from atari_saliency.core.runtime import Tensor, tf


class PassCounter:
    def __init__(self) -> None:
        self._outside_graphs = 0
        self.saved_seconds = 0.0
        """The time that the passes in `charge` first took."""

    @cached_property
    def _in_graphs(self) -> Tensor:
        with tf.init_scope():
            return tf.Variable(0, dtype=tf.int64, trainable=False)

    @property
    def passes(self) -> int:
        return int(self._in_graphs.numpy()) + self._outside_graphs

    def count(self, batch: Tensor) -> None:
        self._in_graphs.assign_add(tf.shape(batch, tf.int64)[0], read_value=False)

    def charge(self, passes: int, seconds: float) -> None:
        """For answers that were remembered: a method's cost must not depend on which others ran before it."""
        self._outside_graphs += passes
        self.saved_seconds += seconds

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For passes that are spent once, and so are no part of a map's cost."""
        before = self.passes
        yield
        self._outside_graphs -= self.passes - before
