"""Call a PyTorch module from and to our own forms, on its own device."""

import copy
import warnings
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from atari_saliency.agents.engines.torch_engine import TorchEngine
from atari_saliency.agents.entry_view import EntryView
from atari_saliency.agents.importers.feed import (
    NEARLY_WHOLE,
    NOTHING_REPLACED,
    Feed,
    Heads,
    Operations,
    Signature,
    named_outputs,
    noise_image,
)
from atari_saliency.agents.importers.noise import same_noise
from atari_saliency.agents.importers.state_dicts import BUILD_IT
from atari_saliency.agents.operations.network import TorchNetwork
from atari_saliency.agents.storage import LARGE_MODEL
from atari_saliency.core.errors import InputError, one_line
from atari_saliency.core.runtime import Tensor
from atari_saliency.environments.layout import as_inputs
from atari_saliency.environments.states import Inputs


def weights_of(module: nn.Module) -> list[Tensor]:
    """Return a module's parameters and buffers, as far as they have values."""
    return [each for each in chain(module.parameters(), module.buffers()) if not nn.parameter.is_lazy(each)]


def is_large(module: nn.Module) -> bool:
    """Say whether a second copy of the module's weights would cost much memory."""
    return sum(each.numel() * each.element_size() for each in weights_of(module)) > LARGE_MODEL


def float_type(module: nn.Module) -> Any:
    """Return the type of the module's first weights."""
    return next((each.dtype for each in weights_of(module) if each.is_floating_point()), torch.float32)


class _Copying(TorchFunctionMode):
    """PyTorch copies no tensor that was computed, such as a normalised weight or an activation that was kept."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is torch.Tensor.__deepcopy__ and not args[0].is_leaf:
            return args[0].detach().clone()
        return function(*args, **(kwargs or {}))


def copied(module: nn.Module, shares_weights: bool) -> nn.Module:
    """Return a copy that we may freeze, move and put in evaluation mode, while the given module stays as it is."""
    shared = {
        id(each): nn.Parameter(each.detach(), False) if isinstance(each, nn.Parameter) else each.detach()
        for each in (weights_of(module) if shares_weights else ())
    }
    try:
        with _Copying(), warnings.catch_warnings(action="ignore"):
            return copy.deepcopy(module, shared)
    except Exception as error:
        raise InputError(f"the module cannot be copied ({one_line(error)[:100]}); {BUILD_IT}") from None


class _Watcher(TorchFunctionMode):
    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor):
            self.see(getattr(function, "__name__", ""), [item for item in args if torch.is_tensor(item)], result)
        return result

    def see(self, name: str, inputs: list[Any], result: Any) -> None:
        raise NotImplementedError


class FirstWeights(TorchDispatchMode):
    """`seen` is what reaches the first convolution or linear layer. It looks below Python, and so into TorchScript."""

    seen: Any = None

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = function.overloadpacket.__name__
        if self.seen is None and name in ("convolution", "_convolution", "conv2d", "conv3d", "linear", "mm", "addmm"):
            self.seen = args[name == "addmm"].clone()
        return function(*args, **(kwargs or {}))


class Softmaxes(_Watcher):
    """`inputs` has all that was normalised, in running order."""

    def __init__(self) -> None:
        super().__init__()
        self.inputs: list[Any] = []

    def see(self, name: str, inputs: list[Any], result: Any) -> None:
        if name in ("softmax", "log_softmax", "logsumexp") and inputs:
            self.inputs.append(inputs[0])

    def place_of_logits(self, probabilities: Any) -> int | None:
        """Find the last input whose softmax these are, and that is not yet normalised itself."""
        for place, candidate in reversed(list(enumerate(self.inputs))):
            if candidate.numel() == probabilities.numel():
                logits = candidate.reshape(probabilities.shape).to(probabilities.dtype)
                is_raw = logits.logsumexp(-1).abs().max() > 1e-4
                if is_raw and torch.allclose(
                    logits.softmax(-1), probabilities, max(1e-3, 4 * torch.finfo(logits.dtype).eps), 1e-5
                ):
                    return place
        return None


class ImageSides(_Watcher):
    """`sides` are the height and width of the last stack of images that was computed."""

    sides: tuple[int, ...] = ()

    def see(self, name: str, inputs: list[Any], result: Any) -> None:
        if result.ndim == 4 and min(result.shape[2:]) > 1:
            self.sides = tuple(result.shape[2:])


def _snapped(x: Any) -> Any:
    gap = (x.round() - x).detach()
    return x + gap * (gap.abs() < NEARLY_WHOLE)


def torch_operations(engine: TorchEngine) -> Operations:
    """Return what a Feed needs to make a module's inputs on the engine's device."""
    return Operations(
        engine.tensor,
        torch.reshape,
        lambda x, axes: x.permute(*axes).contiguous(),
        lambda x, axis: x.flip(axis),
        torch.clamp,
        torch.log,
        lambda x: x.long(),
        _snapped,
        engine.array,
    )


def as_taken(module: Any, signature: Signature, inputs: Any) -> Any:
    """Return a nest of inputs with its floats in the type that the module takes."""
    if not signature.casts_inputs:
        return inputs
    dtype = float_type(module)
    return pytree.tree_map_only(torch.Tensor, lambda each: each.to(dtype) if each.is_floating_point() else each, inputs)


def returned_by(module: Any, signature: Signature, inputs: list[Any], nest: Any = None) -> dict[str, Any]:
    """`nest` is the structure of the memories that the module returns, if it takes them so."""
    observation, *memories = as_taken(module, signature, inputs)
    if signature.packing == "apart":
        returned = module(observation, *memories)
    elif signature.packing == "together":
        returned = module(observation, tuple(memories))
    elif signature.packing == "as_returned":
        returned = module(observation, pytree.tree_unflatten(memories, nest))
    else:
        returned = module((observation, tuple(memories) if len(memories) > 1 else memories[0]))
    return {name: output for name, output in named_outputs(returned).items() if torch.is_tensor(output)}


def nest_of(module: Any, signature: Signature, observation: Any) -> Any:
    """Return the structure in which the module gives its hidden states, if it wants them back in that form."""
    if signature.packing != "as_returned":
        return None
    return pytree.tree_structure(module(as_taken(module, signature, observation), None)[-1])


class TorchCall(TorchNetwork):
    """A user's module as `Agent.call` needs it."""

    def __init__(self, module: Any, signature: Signature, feed: Feed, engine: TorchEngine) -> None:
        example = feed.trial.x[-1:], feed.trial.memories(sum(signature.memories))[-1:]
        super().__init__(engine, example, signature.one_at_a_time)
        self.module = module
        self.is_large = is_large(module)
        self._signature = signature
        self._feed = feed
        self._using = torch_operations(engine)
        self._has_recurrent_layer = any(isinstance(part, nn.RNNBase) for part in module.modules())
        engine.has_transformer = any(isinstance(part, nn.LayerNorm | nn.RMSNorm) for part in module.modules())
        self._logits_place = None
        with engine.running():
            x, carried = map(engine.tensor, example)
            inputs = feed.inputs(signature, x, *feed.split(signature, carried), self._using)
            self._nest = nest_of(module, signature, inputs[0])
            if signature.probabilities and not feed.game.action_choices:
                with Softmaxes() as softmaxes:
                    policy = self._heads(inputs).scores
                probabilities = policy.exp() if signature.probabilities == "log" else policy
                self._logits_place = softmaxes.place_of_logits(probabilities)

    def on(self, engine: TorchEngine) -> "TorchCall":
        """Return the same module on the engine's device. Only float32 changes its weights, and less is mixed in."""
        module = copied(self.module, shares_weights=True).to(engine.device)
        module = module.float() if engine.placement.precision == "float32" else module
        return TorchCall(module, self._signature, self._feed, engine)

    def _heads(self, inputs: list[Any]) -> Heads:
        outputs = returned_by(self.module, self._signature, inputs, self._nest)
        return self._feed.rows(self._signature, list(outputs.values()), self._using)

    def of_entry(self, view: EntryView) -> TorchNetwork:
        """Return the module as a function of another entry of its observation."""
        x, memories = self._example
        own = x if view.spec.game.layout.holds_floats else np.rint(255 * x).astype(np.uint8)
        held, viewed = view.viewed(Inputs(own, memories))
        layout = view.spec.game.form.forms[view.entry].layout
        example = held if layout.is_vector else noise_image(layout)[None]
        return _ViewedTorchCall(self, view, (as_inputs(example), viewed))

    def heads(
        self, x: Any, memories: Any, vectors: Any, snaps: bool = True, replaced: Mapping[str, Any] = NOTHING_REPLACED
    ) -> Heads:
        """Run the module from and to our own forms, with logits for a policy's probabilities."""
        signature = self._signature
        using = self._using if snaps else self._using._replace(snapped=lambda x: x)
        softmaxes = Softmaxes()
        inputs = self._feed.inputs(signature, x, memories, vectors, using, replaced)
        noise = same_noise(self._feed.noise_seeds(vectors, using))
        with self.engine.in_precision(), noise, nullcontext() if self._logits_place is None else softmaxes:
            heads = self._heads(inputs)
        if self._logits_place is not None:
            return heads._replace(scores=softmaxes.inputs[self._logits_place].reshape(heads.scores.shape))
        if signature.probabilities:
            return heads._replace(scores=self._feed.logits(signature, heads.scores.float(), using))
        return heads

    def _kernels(self) -> AbstractContextManager[object]:
        """cuDNN gives no gradients of a recurrent layer in evaluation mode."""
        avoids_cudnn = self._has_recurrent_layer and torch.is_grad_enabled() and self.engine.device.type == "cuda"
        return torch.backends.cudnn.flags(enabled=False) if avoids_cudnn else nullcontext()

    def _outputs(
        self, x: Tensor, memories: Tensor, replaced: Mapping[str, Any] = NOTHING_REPLACED
    ) -> tuple[Tensor, Tensor, Tensor]:
        # A module may write into its inputs.
        hidden, vectors = self._feed.split(self._signature, memories.detach().clone())
        with self._kernels():
            scores, value, new = self.heads(x, hidden, vectors, replaced=replaced)
        value = scores.amax(-1) if value is None else value
        carried = [*map(torch.Tensor.float, new), memories[:, hidden.shape[1] :]]
        return scores.float(), value.float(), torch.cat(carried, -1)


class _ViewedTorchCall(TorchNetwork):
    """The entry reaches the module apart from all others, so that only its own layers count as those of `x`."""

    def __init__(self, call: TorchCall, view: EntryView, example: tuple[np.ndarray, np.ndarray]) -> None:
        super().__init__(call.engine, example, call._one_at_a_time)
        self.is_large = call.is_large
        self._call = call
        self._view = view

    def _outputs(self, x: Tensor, memories: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        values = self._view.entry_values(self.engine, x)
        inputs = self._view.own_inputs(self.engine, values.detach(), memories)
        scores, value, new = self._call._outputs(*inputs, replaced={self._view.entry: values})
        return scores, value, self._view.new_memories(self.engine, new, memories)
