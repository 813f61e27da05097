"""Look into a running PyTorch module, whether it is written with layers or with functions."""

from typing import Any

import torch
from torch.overrides import TorchFunctionMode


class _Watcher(TorchFunctionMode):
    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor):
            self.see(getattr(function, "__name__", ""), [item for item in args if torch.is_tensor(item)], result)
        return result

    def see(self, name: str, inputs: list[Any], result: Any) -> None:
        raise NotImplementedError


class FirstWeights(_Watcher):
    """`seen` is what reaches the first convolution or linear layer."""

    seen: Any = None

    def see(self, name: str, inputs: list[Any], result: Any) -> None:
        if self.seen is None and name in ("conv2d", "linear"):
            self.seen = inputs[0]


class Softmaxes(_Watcher):
    def __init__(self) -> None:
        super().__init__()
        self._pairs: list[tuple[Any, Any]] = []

    def see(self, name: str, inputs: list[Any], result: Any) -> None:
        if name == "softmax":
            self._pairs.append((inputs[0], result))

    def logits_of(self, probabilities: Any) -> Any:
        """What went into the softmax. Else the logarithm, which gives the same policy."""
        found = (logits for logits, result in self._pairs if result is probabilities)
        return next(found, probabilities.clamp(min=1e-30).log())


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
