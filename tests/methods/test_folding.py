"""The folded shortcuts against building every image."""

import numpy as np
import pytest
from helpers import agent_of, assert_close, batch_of

from atari_saliency.agents.spec import Graph
from atari_saliency.methods.masking.blending import Ends, blended_answers
from atari_saliency.methods.masking.first_layers import find_first_layers
from atari_saliency.methods.masking.folding import FoldedBlend
from atari_saliency.methods.masking.masked_states import masked_answers
from atari_saliency.methods.masking.masks import Products, Profiles, Segments
from atari_saliency.methods.rise import random_masks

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
    ends = Ends(0 * state.observations, state.observations, state.memories)
    folded = FoldedBlend(agent, ends, find_first_layers(agent))
    pixels = np.arange(SIZE * SIZE).reshape(SIZE, SIZE)
    grids = random_masks(0, 5, (SIZE, SIZE), 4, 0.5)
    products = Products(Profiles(*random.random((2, 6, SIZE), np.float32)), *random.integers(6, size=(2, 70)))
    rows, columns = products.profiles
    cases = [
        (grids, grids.pixels(slice(None))),
        (products, rows[products.down, :, None] * columns[products.across, None]),
    ]
    # Few segments repeat their cases; one segment a pixel gives more than a code can hold.
    for segments in (pixels // 60, pixels):
        shown = random.integers(2, size=(1100, segments.max() + 1)).astype("f")
        cases.append((Segments(segments, shown), shown[:, segments]))
    for masks, built in cases:
        expected = agent.outputs((built[..., None] * state.observations / 255).astype("f"))
        with_repeats = masked_answers(agent, state, 0, state.observations, [masks])[0]
        for found in (folded.answers(masks), blended_answers(agent, ends, [masks])[0], with_repeats):
            assert_close(found.scores, expected.scores, 1e-5)
            assert_close(found.values, expected.value, 1e-5)
