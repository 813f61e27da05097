"""The shapes that a PyTorch module's memories may have. A trial tells which of them it really takes."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import torch
from torch import nn

from atari_saliency.importers.signature import BATCH_AXIS, named_outputs
from atari_saliency.importers.torch_watching import Pictures

Shapes = list[tuple[int, ...]]
GATES = (4, 3, 2, 1)
"""That one convolution of a cell may compute together."""


def _of_layers(module: nn.Module) -> Iterator[Shapes]:
    stacked: Shapes = []
    for part in module.modules():
        count = 2 if isinstance(part, nn.LSTM | nn.LSTMCell) else 1
        if isinstance(part, nn.RNNBase):
            stacked += [(part.num_layers, BATCH_AXIS, part.hidden_size)] * count
        elif isinstance(part, nn.RNNCellBase):
            stacked += [(BATCH_AXIS, part.hidden_size)] * count
    flat: Shapes = [(BATCH_AXIS, -torch.Size(shape).numel()) for shape in stacked]
    joined: Shapes = [(BATCH_AXIS, sum(length for _, length in flat))]
    if stacked:
        yield from (stacked, flat, joined)


def without_memory(module: nn.Module, observation: Any) -> Any:
    """What it returns where it is left to begin its memory by itself. None if it cannot."""
    for arguments in ((observation, None), (observation,)):
        with suppress(Exception):
            return module(*arguments)
    return None


def _returned(module: nn.Module, observation: Any, batch: int) -> Iterator[Shapes]:
    """The last few of its outputs."""
    outputs = [item for item in named_outputs(without_memory(module, observation)).values() if torch.is_tensor(item)]
    shapes = []
    for output in reversed(outputs[1:]):
        if output.ndim < 2 or batch not in output.shape[:2]:
            break
        axis = output.shape.index(batch)
        shapes.append(tuple(BATCH_AXIS if place == axis else side for place, side in enumerate(output.shape)))
    return (shapes[:count][::-1] for count in range(len(shapes), 0, -1))


def _convolutional(module: nn.Module, observation: Any, batch: int) -> Iterator[Shapes]:
    """As large as the features that it has made when it stumbles over a memory of no size."""
    empty = torch.zeros(batch, 0)
    with Pictures() as pictures:
        for memories in ((empty,), (empty, empty), ((empty, empty),)):
            with suppress(Exception):
                module(observation, *memories)
    widths = [part.out_channels for part in module.modules() if isinstance(part, nn.Conv2d)]
    for channels in dict.fromkeys(width // gates for width in reversed(widths) for gates in GATES if not width % gates):
        for count in (2, 1):
            yield [(BATCH_AXIS, channels, *pictures.sides)] * count


def possible_memories(module: nn.Module, observation: Any, batch: int) -> Iterator[Shapes]:
    """The likeliest first."""
    yield from _of_layers(module)
    yield from _returned(module, observation, batch)
    if without_memory(module, observation) is None:
        yield from _convolutional(module, observation, batch)
