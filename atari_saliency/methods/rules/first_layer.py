"""LRP's rules for the first layer with weights, on either engine."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from atari_saliency.agents.engines.interface import Engine
from atari_saliency.core.runtime import Tensor

FirstLayer = Literal["ones", "epsilon", "zplus", "wsquare", "flat", "bounded"]


def stabilised(engine: Engine, z: Tensor, epsilon: float) -> Tensor:
    """Return z + epsilon * sign(z), which is never 0."""
    return z + (engine.floats(z >= 0) * (2 * epsilon) - epsilon)


@dataclass(frozen=True)
class WeightedLayer:
    """A convolution or a dense layer, with the input `a` that it has got."""

    engine: Engine
    a: Tensor
    kernel: Tensor
    bias: Tensor | None
    """None for a convolution, whose bias takes no relevance."""
    apply: Callable[[Tensor, Tensor], Tensor]
    """It applies the layer to any input, with any kernel and no bias."""
    back: Callable[[Tensor, Tensor], Tensor]
    """It is the transpose of `apply`."""
    bounds: Callable[[], tuple[Tensor, Tensor]] | None = None
    """It gives the layer's inputs for a black and for a white image."""

    def _terms(self, rule: FirstLayer) -> list[tuple[Tensor, Tensor]]:
        """Return pairs of inputs and weights whose products add up to each input's contribution."""
        engine, a, w = self.engine, self.a, self.kernel
        positive = engine.maximum(w, 0)
        negative = engine.minimum(w, 0)
        if rule == "epsilon":
            return [(a, w)]
        if rule == "zplus":
            return [(engine.maximum(a, 0), positive), (engine.minimum(a, 0), negative)]
        if rule == "bounded":
            assert self.bounds
            black, white = self.bounds()
            return [(a - engine.minimum(black, white), positive), (a - engine.maximum(black, white), negative)]
        return [(0 * a[:1] + 1, {"ones": w, "wsquare": w * w, "flat": 0 * w + 1}[rule])]

    def share_out(self, relevance: Tensor, rule: FirstLayer, epsilon: float) -> Tensor:
        """Return the relevance of the layer's inputs, from that of its outputs."""
        terms = self._terms(rule)
        z = sum(self.apply(b, w) for b, w in terms)
        if self.bias is not None and rule in ("ones", "epsilon"):
            z = z + self.bias
        shares = relevance / stabilised(self.engine, z, epsilon)
        if rule in ("ones", "wsquare", "flat"):
            return self.back(shares, terms[0][1])
        return sum(b * self.back(shares, w) for b, w in terms)
