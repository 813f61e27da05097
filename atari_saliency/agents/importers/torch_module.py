"""PyTorch modules as they are. One that a Graph cannot reproduce runs on the PyTorch engine."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

import numpy as np
import torch
from safetensors.torch import load_file, save
from torch import nn
from torch.utils import _pytree as pytree

from atari_saliency.agents.agent import Call
from atari_saliency.agents.engines.torch_engine import TorchEngine
from atari_saliency.agents.importers.feed import BATCH_AXIS, TRIAL_STATES, Feed, Packing, Signature, named_outputs
from atari_saliency.agents.importers.live_model import (
    FLOAT32_ROUNDING,
    MOST_FRAMES,
    ImportOptions,
    LiveModel,
    ModelInputs,
    UnknownLayerError,
)
from atari_saliency.agents.importers.state_dicts import LAGGING, Checkpoint, plain_key
from atari_saliency.agents.importers.torch_call import (
    FirstWeights,
    ImageSides,
    TorchCall,
    as_taken,
    copied,
    float_type,
    is_large,
    nest_of,
    returned_by,
    torch_operations,
    weights_of,
)
from atari_saliency.agents.importers.torch_layers import rewritten
from atari_saliency.agents.operations.watchers import Inventory
from atari_saliency.agents.spec import Graph, Level
from atari_saliency.core.errors import InputError, one_line
from atari_saliency.core.files import refuse_oversized
from atari_saliency.core.settings import Json

Shapes = list[tuple[int, ...]]
GATES = (4, 3, 2, 1)
"""That one convolution of a cell may compute together."""
WEIGHTS = "weights.safetensors"
COMPILED = "_orig_mod"
NEVER_REWRITTEN = {"scaled_dot_product_attention", "layer_norm", "group_norm", "rms_norm"}
"""A module with one of these is spared the seconds that an export takes."""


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
    """Return the module's outputs where it is left to begin its hidden state by itself, or None if it cannot."""
    for arguments in ((observation, None), (observation,)):
        with suppress(Exception):
            return module(*arguments)
    return None


def _returned(module: nn.Module, observation: Any, batch: int) -> Iterator[Shapes]:
    """Yield the shapes of the module's last few outputs, which may be its hidden states."""
    outputs = [item for item in named_outputs(without_memory(module, observation)).values() if torch.is_tensor(item)]
    shapes = []
    for output in reversed(outputs[1:]):
        if output.ndim < 2 or batch not in output.shape[:2]:
            break
        axis = output.shape.index(batch)
        shapes.append(tuple(BATCH_AXIS if place == axis else side for place, side in enumerate(output.shape)))
    return (shapes[:count][::-1] for count in range(len(shapes), 0, -1))


def _convolutional(module: nn.Module, observation: Any, batch: int) -> Iterator[Shapes]:
    """Yield shapes as large as the features that the module has made when it stumbles over an empty hidden state."""
    empty = next(filter(torch.is_tensor, pytree.tree_leaves(observation))).new_zeros(batch, 0)
    with ImageSides() as pictures:
        for memories in ((empty,), (empty, empty), ((empty, empty),)):
            with suppress(Exception):
                module(observation, *memories)
    widths = [part.out_channels for part in module.modules() if isinstance(part, nn.Conv2d)]
    for channels in dict.fromkeys(width // gates for width in reversed(widths) for gates in GATES if not width % gates):
        for count in (2, 1):
            yield [(BATCH_AXIS, channels, *pictures.sides)] * count


def possible_memories(module: nn.Module, observation: Any, batch: int) -> Iterator[Shapes]:
    """Yield the shapes that the module's hidden states may have, the likeliest first."""
    yield from _of_layers(module)
    yield from _returned(module, observation, batch)
    if without_memory(module, observation) is None:
        yield from _convolutional(module, observation, batch)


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
    if unused := [key for key in found if key not in wanted and not LAGGING.search(key)]:
        raise InputError(f"{path} also holds {unused[0]}, which the module lacks; build the network that was trained")
    try:
        module.load_state_dict({key: found[plain] for plain, key in wanted.items()})
    except RuntimeError as error:
        raise InputError(f"{path} does not fit the module ({one_line(error)[:250]}); check its layers' sizes") from None


def _uncompiled(module: nn.Module) -> nn.Module:
    """Take off what `torch.compile` has put around a module or its parts, which would hide their operations."""
    module = getattr(module, COMPILED, module)
    for name, part in list(module.named_children()):
        if (plain := _uncompiled(part)) is not part:
            setattr(module, name, plain)
    return module


class TorchModule(LiveModel):
    """A torch.nn.Module of the user's, on its own device and in its own precision."""

    kind = "torch"
    level = Level.OPERATIONS

    def __init__(self, module: nn.Module, options: ImportOptions, entry: str | None = None) -> None:
        """`entry` is the function that built it."""
        # The user's own stays as it is. A small one may go on training, while a large one shares its weights with us.
        shares_weights = is_large(module) and not options.checkpoint
        self.module = _uncompiled(module if entry else copied(module, shares_weights)).eval()
        self._options = options
        self._entry = entry
        self._inventory = Inventory()
        if options.checkpoint:
            _load_checkpoint(self.module, Path(options.checkpoint))
        devices = {each.device for each in weights_of(self.module)}
        if len(devices) > 1:
            raise InputError(f"the module lies on {' and '.join(sorted(map(str, devices)))}; move it to one device")
        self._engine = TorchEngine(next(iter(devices), "cpu"))

    @property
    def engine(self) -> TorchEngine:
        return self._engine

    @property
    def rounding(self) -> float:
        return max(torch.finfo(dtype).eps for dtype in (float_type(self.module), *self._inventory.types))

    def level_of(self, call: Any) -> tuple[Level, str]:
        if not any(isinstance(part, torch.jit.ScriptModule) for part in self.module.modules()):
            return self.level, ""
        return Level.CONVOLUTIONS if "conv" in call.kinds else Level.GRADIENTS, "TorchScript hides its operations"

    def _freeze(self) -> None:
        if any(map(nn.parameter.is_lazy, self.module.parameters())):
            raise InputError("the module has lazy layers without weights; give its `checkpoint`")
        for parameter in self.module.parameters():
            if parameter.is_leaf:
                parameter.requires_grad_(False)

    def restore(self, folder: Path) -> None:
        stored = {key.replace(f"{COMPILED}.", ""): each for key, each in load_file(folder / WEIGHTS).items()}
        # The file is mapped into memory. Workers on the processor share it, if it becomes the weights themselves.
        self.module.load_state_dict(stored, assign=self.engine.is_on_cpu and is_large(self.module))
        self._freeze()

    def likely_view(self) -> Json:
        kernels = (each for each in self.module.parameters() if not nn.parameter.is_lazy(each) and each.ndim == 4)
        first = next(kernels, None)
        return {"stack": first.shape[1]} if first is not None and first.shape[1] <= MOST_FRAMES else {}

    def _observation(self, signature: Signature, feed: Feed) -> Any:
        """Return the trial's observations as the module takes them, or the last one alone."""
        x, vectors = (self.engine.tensor(each[-1:] if signature.one_at_a_time else each) for each in feed.trial)
        inputs = feed.inputs(signature.with_memories([]), x, vectors[:, :0], vectors, torch_operations(self.engine))
        return as_taken(self.module, signature, inputs[0])

    def _conventions(self, feed: Feed, signature: Signature) -> Iterator[Signature]:
        """Yield the ways in which `forward` may want its hidden states, the likeliest first."""
        batch = 1 if signature.one_at_a_time else TRIAL_STATES
        found = possible_memories(self.module, self._observation(signature, feed), batch)
        for shapes in [*found, signature.shapes] if signature.memories else found:
            candidate = signature.with_memories(shapes)
            if sum(candidate.memories) == (sum(signature.memories) or sum(candidate.memories)):
                yield from (candidate.but(packing=packing) for packing in get_args(Packing))
        if not signature.memories:
            yield signature

    def _takes(self, feed: Feed, signature: Signature) -> bool:
        """Memories must sway its answer, and come back."""
        trial = feed.trial
        blank, full = (
            self.run(signature, feed, trial.x, trial.memories(sum(signature.memories), each)) for each in (0, 1)
        )
        changed = [array for name, array in blank.items() if not np.array_equal(array, full[name])]
        if not signature.memories or len(changed) <= len(signature.memories):
            return not signature.memories
        sizes = [array.size for array in blank.values()]
        if any(sizes.count(TRIAL_STATES * length) < signature.memories.count(length) for length in signature.memories):
            return False
        by_itself = named_outputs(without_memory(self.module, self._observation(signature, feed)))
        if (
            not by_itself
            or signature.one_at_a_time
            or _equal(next(iter(by_itself.values())), next(iter(blank.values())))
        ):
            return True
        if signature.memories == (1,):
            # A value went in as a temperature, or the like.
            return False
        raise InputError("the module begins with a hidden state that is not 0; add that start inside `forward`")

    def _first_convention(self, feed: Feed, plain: Sequence[Signature]) -> ModelInputs:
        self._freeze()
        failures = []
        if float_type(self.module) != torch.float32:
            plain = [*plain, *(each.but(casts_inputs=True) for each in plain)]
        for signature in (*plain, *(each.but(one_at_a_time=True) for each in plain)):
            with self.engine.running(), warnings.catch_warnings(action="ignore"):
                for convention in self._conventions(feed, signature):
                    try:
                        if self._takes(feed, convention):
                            with self._inventory:
                                self.run(convention, feed, feed.trial.x, feed.trial.memories(sum(convention.memories)))
                            return ModelInputs(convention)
                    except InputError:
                        raise
                    except Exception as error:
                        failures.append(error)
        # A wrong number of arguments says less than what went wrong inside.
        telling = next((error for error in failures if isinstance(error, RuntimeError)), next(iter(failures), None))
        fix = "check `frames_first`" if feed.is_the_users else "check `size` and `stack`"
        raise InputError(
            f"the module fails on {feed.described(plain[0])} "
            f"({one_line(telling)[:200] if telling else 'it ignores its memory'}); {fix}, or {feed.give_its_own}; "
            "`forward` "
            "must take a batch of observations and then any hidden states, and return the new ones too"
        )

    def inputs(self, feed: Feed, signature: Signature) -> ModelInputs:
        is_open = self._options.frames_first is None and not feed.is_the_users
        return self._first_convention(feed, [signature.but(frames_first=True), signature] if is_open else [signature])

    def outputs(self, signature: Signature, inputs: list[Any]) -> dict[str, np.ndarray]:
        with self.engine.running(), warnings.catch_warnings(action="ignore"):
            tensors = pytree.tree_map_only(np.ndarray, lambda array: self.engine.tensor(np.array(array)), inputs)
            outputs = returned_by(self.module, signature, tensors, nest_of(self.module, signature, tensors[0]))
        return {name: self.engine.array(each) for name, each in outputs.items()}

    def call(self, signature: Signature, feed: Feed) -> Call:
        return TorchCall(self.module, signature, feed, self.engine)

    def divides_by_255(self, signature: Signature, feed: Feed) -> bool:
        seen = []
        for level in (0, 1):
            with FirstWeights() as first, torch.jit.optimized_execution(False):
                self.run(signature, feed, 0 * feed.trial.x + level, feed.trial.memories(sum(signature.memories)))
            seen.append(first.seen)
        return seen[0] is not None and 0 < float((seen[1] - seen[0]).abs().max()) < 0.02

    def as_graph(self, signature: Signature, feed: Feed) -> Graph:
        if unknown := sorted(NEVER_REWRITTEN & self._inventory.names):
            raise UnknownLayerError(f"our graph of layers has no {unknown[0]}")
        if self.rounding > FLOAT32_ROUNDING or is_large(self.module):
            raise UnknownLayerError("our graph of layers is for small networks in float32")
        # An export leaves its placeholders in whatever the module keeps.
        on_cpu = copied(self.module, shares_weights=False).cpu().float()
        return rewritten(TorchCall(on_cpu, signature, feed, TorchEngine("cpu")), signature, feed)

    def store(self, folder: Path) -> Json:
        """Its weights go along, so that every worker has the same, however the function makes them."""
        weights = {key: tensor.cpu().contiguous().clone() for key, tensor in self.module.state_dict().items()}
        # safetensors' own writer makes a file that only its owner can read.
        (folder / WEIGHTS).write_bytes(save(weights))
        return {"entry": self._entry, "file": WEIGHTS}


def _equal(tensor: Any, array: np.ndarray) -> bool:
    return np.allclose(tensor.detach().float().cpu().numpy(), array, 1e-4, 1e-5, equal_nan=False)
