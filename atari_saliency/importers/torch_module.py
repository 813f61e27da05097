"""PyTorch modules as they are. One that a Graph cannot reproduce still gives gradients and feature maps."""

import copy
import warnings
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import get_args

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import nn

from atari_saliency.agents.agent import Call
from atari_saliency.agents.spec import Graph, Level
from atari_saliency.core.errors import InputError, one_line
from atari_saliency.core.files import refuse_oversized
from atari_saliency.core.settings import Json
from atari_saliency.importers.inspection import TRIAL_STATES, trial_inputs
from atari_saliency.importers.live_model import Inputs, LiveModel, Shape
from atari_saliency.importers.options import ImportOptions
from atari_saliency.importers.signature import Packing, Signature
from atari_saliency.importers.state_dicts import Checkpoint, plain_key
from atari_saliency.importers.torch_bridge import TorchCall, all_outputs
from atari_saliency.importers.torch_layers import rewritten
from atari_saliency.importers.torch_watching import FirstWeights

WEIGHTS = "weights.safetensors"


def _load_checkpoint(module: nn.Module, path: Path) -> None:
    refuse_oversized(path)
    checkpoint = Checkpoint(path.read_bytes(), path)
    wanted = {plain_key(key): key for key in module.state_dict()}
    found = checkpoint.find(wanted)
    if found is None:
        missing = next((key for key in wanted if key not in checkpoint.largest), min(wanted))
        raise InputError(
            f"{path} has no {missing}, but {', '.join(list(checkpoint.largest)[:3])}, ...; "
            "give the module's layers the checkpoint's names"
        )
    if unused := [key for key in found if key not in wanted and "target" not in key]:
        raise InputError(f"{path} also holds {unused[0]}, which the module lacks; build the network that was trained")
    try:
        module.load_state_dict({key: found[plain] for plain, key in wanted.items()})
    except RuntimeError as error:
        raise InputError(f"{path} does not fit the module ({one_line(error)[:250]}); check its layers' sizes") from None


def _memories(module: nn.Module) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The length of each memory that its recurrent layers need, and the length of the axis before its batch."""
    lengths: list[int] = []
    layers: list[int] = []
    for part in module.modules():
        if isinstance(part, nn.RNNBase | nn.RNNCellBase):
            depth = part.num_layers if isinstance(part, nn.RNNBase) else 0
            count = 2 if isinstance(part, nn.LSTM | nn.LSTMCell) else 1
            lengths += [part.hidden_size * max(depth, 1)] * count
            layers += [depth] * count
    return tuple(lengths), tuple(layers)


class TorchModule(LiveModel):
    kind = "torch"
    level = Level.CONVOLUTIONS

    def __init__(self, module: nn.Module, options: ImportOptions, entry: str | None = None) -> None:
        """`entry` is the function that built it."""
        # The user's own stays as it is, and may go on training.
        self.module = (module if entry else copy.deepcopy(module)).cpu().float().eval()
        for parameter in self.module.parameters():
            parameter.requires_grad_(False)
        self._options = options
        self._entry = entry
        if options.checkpoint:
            _load_checkpoint(self.module, Path(options.checkpoint))

    def restore(self, folder: Path) -> None:
        self.module.load_state_dict(load_file(folder / WEIGHTS))

    def likely_view(self) -> Json:
        first = next((part for part in self.module.modules() if isinstance(part, nn.Conv2d)), None)
        return {"stack": first.in_channels} if first and first.in_channels <= 16 else {}

    def _conventions(self) -> Iterator[Signature]:
        """The ways in which `forward` may want its inputs, the likeliest first."""
        lengths, layers = _memories(self.module)
        memories = [(lengths, layers)] if lengths else []
        if max(layers, default=0) == 1:
            memories.append((lengths, (0,) * len(layers)))
        if len(lengths) > 1 or self._options.memory:
            memories.append(((self._options.memory or sum(lengths),), (0,)))
        orders = (True, False) if self._options.frames_first is None else (self._options.frames_first,)
        for frames_first in orders:
            for (each, depths), packing in product(memories, get_args(Packing)):
                yield Signature(frames_first=frames_first, memories=each, memory_layers=depths, packing=packing)
            if not self._options.memory:
                yield Signature(frames_first=frames_first)

    def _carries_memory(self, signature: Signature, states: np.ndarray) -> bool:
        blank, full = (self.run(signature, trial_inputs(signature, states, further)) for further in (0, 1))
        changed = [array for name, array in blank.items() if not np.array_equal(array, full[name])]
        return len(changed) > len(signature.memories)

    def inputs(self, shape: Shape) -> Inputs:
        states = np.random.default_rng(0).integers(256, size=(TRIAL_STATES, *shape), dtype=np.uint8)
        failures = []
        for signature in self._conventions():
            try:
                if not signature.memories:
                    self.run(signature, trial_inputs(signature, states))
                if not signature.memories or self._carries_memory(signature, states):
                    return Inputs(signature)
            except Exception as error:
                failures.append(error)
        # A wrong number of arguments says less than what went wrong inside.
        telling = next((error for error in failures if isinstance(error, RuntimeError)), next(iter(failures), None))
        raise InputError(
            f"the module fails on frames of shape {(TRIAL_STATES, shape[2], *shape[:2])} "
            f"({one_line(telling)[:200] if telling else 'it ignores its memory'}); check `size` and `stack`, and that "
            "`forward` takes a batch of frames and then any memories, and returns the new ones too"
        )

    def run(self, signature: Signature, inputs: list[np.ndarray]) -> dict[str, np.ndarray]:
        with torch.no_grad(), warnings.catch_warnings(action="ignore"):
            outputs = all_outputs(self.module, signature, list(map(torch.tensor, inputs)))
        return {name: np.asarray(output) for name, output in outputs.items()}

    def call(self, signature: Signature, shape: Shape) -> Call:
        return TorchCall(self.module, signature, shape)

    def divides_by_255(self, signature: Signature, shape: Shape) -> bool:
        with FirstWeights() as black:
            self.run(signature, trial_inputs(signature, np.zeros((TRIAL_STATES, *shape), np.uint8)))
        with FirstWeights() as white:
            self.run(signature, trial_inputs(signature, np.full((TRIAL_STATES, *shape), 255, np.uint8)))
        return black.seen is not None and 0 < float((white.seen - black.seen).abs().max()) < 0.02

    def as_graph(self, signature: Signature, shape: Shape) -> Graph:
        return rewritten(self.module, signature, shape)

    def store(self, folder: Path) -> Json:
        """Its weights go along, so that every worker has the same, however the function makes them."""
        save_file(
            {key: tensor.contiguous().clone() for key, tensor in self.module.state_dict().items()}, folder / WEIGHTS
        )
        return {"entry": self._entry, "file": WEIGHTS}
