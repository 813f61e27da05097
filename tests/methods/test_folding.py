"""The folded shortcuts against building every image."""

import numpy as np
import pytest
from helpers import agent_of, assert_close, batch_of

from atari_saliency.agents.spec import Graph
from atari_saliency.methods.masking.blending import Blend, Profiles
from atari_saliency.methods.masking.folding import FoldedBlend
from atari_saliency.methods.masking.masked_states import blend

SIZE = 23


def strided_agent(second_padding):
    """A scaling, oblong windows and strides, and an activation other than ReLU."""
    random, graph = np.random.default_rng(0), Graph(scores="scores")

    def weights(*shape):
        return random.normal(0, 1.5 / np.sqrt(np.prod(shape[:-1])), shape), random.normal(0, 0.1, shape[-1])

    graph.add("affine", "centre", weights={"scale": [2.0, 3.0], "offset": -random.random((SIZE, SIZE, 1))})
    graph.linear("conv", "conv1", *weights(5, 7, 2, 4), "elu", strides=(3, 4))
    graph.linear("conv", "conv2", *weights(3 + second_padding, 2, 4, 3), "tanh", padding=(second_padding, 0, 0, 0))
    graph.add("flatten", "flatten")
    graph.linear("dense", "scores", *weights(5 * 4 * 3, 4))
    return agent_of(graph, SIZE, 2, 4)


@pytest.mark.parametrize("second_padding", [0, 1])
@pytest.mark.parametrize("lit_rows", [0, 9, SIZE])
def test_every_kind_of_mask_gives_the_plain_answers(second_padding, lit_rows):
    agent, random = strided_agent(second_padding), np.random.default_rng(2)
    state = batch_of(agent, count=1)
    state.observations[:, lit_rows:] = 0
    x = state.observations / np.float32(255)
    folded, plain = blend(agent, state, 0, state.observations), Blend(agent, 0 * x, x, state.memories)
    assert isinstance(folded, FoldedBlend)
    pixels = np.arange(SIZE * SIZE).reshape(SIZE, SIZE)
    questions = {
        "__call__": [[random.random((5, SIZE, SIZE), np.float32)]],
        "over_products": [[Profiles(*random.random((2, 6, SIZE), np.float32)), *random.integers(6, size=(2, 70))]],
        # Few segments repeat their cases; one segment a pixel gives more than a code can hold.
        "over_segments": [
            [segments, random.integers(2, size=(1100, segments.max() + 1)).astype("f")]
            for segments in (pixels // 60, pixels)
        ],
    }
    for name, cases in questions.items():
        for arguments in cases:
            for found, expected in zip(
                getattr(folded, name)(*arguments), getattr(plain, name)(*arguments), strict=True
            ):
                assert_close(found, expected, 1e-5)
