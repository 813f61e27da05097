"""Give a policy that draws noise by design the same noise in a state, whatever else is changed or in the batch."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import numpy as np


@contextmanager
def same_noise(seeds: Sequence[int]) -> Iterator[None]:
    """Draw each state's noise from its own seed. Without seeds this does nothing.

    NumPy's global generator knows no rows, so a policy that uses it is found to need one state at a time. Dropout
    draws in another way than either, and so still shows as a fault.
    """
    with ExitStack() as stack:
        if seeds:
            stack.callback(np.random.set_state, np.random.get_state())
            np.random.seed(seeds[0])
        if seeds and "torch" in sys.modules:
            from atari_saliency.agents.operations.seeded_noise import SeededNoise

            stack.enter_context(SeededNoise(seeds))
        yield
