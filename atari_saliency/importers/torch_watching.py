"""Look into a running PyTorch module, whether it is written with layers or with functions."""

from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode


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
        """The last input whose softmax these are, and that is not yet normalised itself."""
        for place, candidate in reversed(list(enumerate(self.inputs))):
            if candidate.numel() == probabilities.numel():
                logits = candidate.reshape(probabilities.shape)
                is_raw = logits.logsumexp(-1).abs().max() > 1e-4
                if is_raw and torch.allclose(logits.softmax(-1), probabilities, 1e-3, 1e-5):
                    return place
        return None


class Pictures(_Watcher):
    """`sides` are the height and width of the last stack of images that was computed."""

    sides: tuple[int, ...] = ()

    def see(self, name: str, inputs: list[Any], result: Any) -> None:
        if result.ndim == 4 and min(result.shape[2:]) > 1:
            self.sides = tuple(result.shape[2:])


class Convolutions(_Watcher):
    """Follows each convolution's output through all that keeps its shape: normalisation, sums and activations."""

    def __init__(self) -> None:
        super().__init__()
        self._features: list[Any] = []

    def see(self, name: str, inputs: list[Any], result: Any) -> None:
        if name == "conv2d":
            self._features.append(result)
        elif result.requires_grad:
            for place, feature in enumerate(self._features):
                if feature.shape == result.shape and any(feature is item for item in inputs):
                    self._features[place] = result

    @property
    def features(self) -> list[Any]:
        """Those of more than one place, each once, in running order."""
        spatial = [item for item in self._features if item.shape[2] * item.shape[3] > 1]
        return list({id(item): item for item in reversed(spatial)}.values())[::-1]
