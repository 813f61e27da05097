"""Each fast perturbation method against a plain form of it, and the four blur formulas against worked values."""

import numpy as np
import pytest
from helpers import assert_close, batch_of, maps_of, small_agent
from lime.lime_image import LimeImageExplainer
from scipy.interpolate import RegularGridInterpolator
from scipy.ndimage import gaussian_filter
from scipy.special import softmax
from scipy.stats import rankdata
from skimage.segmentation import felzenszwalb, quickshift

import atari_saliency
from atari_saliency.core.runtime import tf
from atari_saliency.methods import blur_probe, lime, rise

# Softmaxes of (1/2, 1/4, 1/4) when clean, then (1/4, 1/2, 1/4) and (3/4, 1/8, 1/8).
WORKED = blur_probe.ProbeAnswers(np.log([[4.0, 2, 2], [1, 2, 1], [6, 1, 1]]), np.array([3.0, 1, 4]), 0)


def test_greydanus_against_worked_values():
    assert blur_probe.greydanus_scores(WORKED) == pytest.approx([2, 0.5])
    two = np.log(2)
    assert blur_probe.greydanus_scores(WORKED, target="policy")[0] == pytest.approx(0.5 * (4 + 0 + 1) * two**2)
    assert blur_probe.greydanus_scores(WORKED, value="mean")[0] == pytest.approx(0.5 * two**2)


def test_iyer_against_worked_values():
    assert blur_probe.iyer_scores(WORKED, np.array([1, 0, 0])) == pytest.approx([np.log(4), np.log(4 / 6)])


def test_sarfa_against_worked_values():
    # The other actions go from (1/2, 1/2) to (2/3, 1/3): KL = ln(9/8) / 2 = 0.05889, K = 0.94438.
    assert blur_probe.sarfa_scores(WORKED) == pytest.approx([2 * 0.94438 * 0.25 / (0.94438 + 0.25), 0], abs=1e-5)


def test_advantage_against_worked_values():
    assert blur_probe.advantage_scores(WORKED) == pytest.approx([0.25, -0.25])
    assert blur_probe.advantage_scores(WORKED, softmax=False)[0] == pytest.approx(np.log(2))


@pytest.fixture(params=["agent2", "recurrent", "small"])
def case(request):
    if request.param == "small":
        agent = small_agent(size=24, cell="gru", fill=30)
        return agent, batch_of(agent, count=1)
    agent = request.getfixturevalue(request.param)
    return agent, atari_saliency.record_states(agent, 1, steps=70)


def answers(agent, batch, images):
    return agent.outputs((np.array(images) / 255).astype("f"), np.repeat(batch.memories, len(images), 0))


def test_the_blur_methods_against_the_plain_probe(case):
    agent, batch = case
    image, action = batch.observations[0].astype(float), batch.actions[0]
    pixels, blur = np.arange(len(image)), gaussian_filter(image, (3, 3, 0), mode="reflect")
    places = pixels[::5]
    bells = [np.exp(-((pixels[:, None] - y) ** 2 + (pixels - x) ** 2) / 50)[..., None] for y in places for x in places]
    clean, probed = answers(agent, batch, [image]), answers(agent, batch, [image * (1 - m) + blur * m for m in bells])
    drop = (softmax(clean.scores, -1) - softmax(probed.scores, -1))[:, action]
    p, q = (softmax(np.delete(item.scores, action, -1).astype(float), -1) for item in (clean, probed))
    k = 1 / (1 + (p * np.log(p / q)).sum(-1))
    formulas = {
        "greydanus": 0.5 * (clean.value - probed.value) ** 2,
        "iyer": (clean.scores - probed.scores)[:, action],
        "sarfa": np.where(drop > 0, 2 * k * drop / (k + drop), 0),
        "advantage": drop,
    }
    held = np.minimum(pixels, places[-1])
    for name, scores in formulas.items():
        spread = RegularGridInterpolator((places, places), scores.reshape(len(places), -1))
        assert_close(maps_of(name, agent, batch)[0], spread(tuple(np.meshgrid(held, held, indexing="ij"))), 2e-3)


@pytest.mark.parametrize("estimator", ["plain", "centred"])
def test_rise_against_the_plain_sum(case, estimator):
    agent, batch = case
    masks = rise.random_masks(batch.seeds[0], 70, batch.frame_shape, 10, 0.5).pixels(slice(None))
    masked = masks[..., None] * batch.observations + (1 - masks[..., None]) * agent.spec.fill
    y = answers(agent, batch, masked).scores[:, batch.actions[0]].astype(float)
    expected = np.tensordot(y - (estimator == "centred") * y.mean(), masks, 1) / (70 * 0.5)
    assert_close(maps_of("rise", agent, batch, masks=70, estimator=estimator)[0], expected, 1e-3)


def test_rise_masks_are_crops_of_an_upsampled_bernoulli_grid():
    masks = rise.random_masks(0, 2000, (84, 84), 10, 0.3).pixels(slice(None))
    assert masks.mean() == pytest.approx(0.3, abs=0.005)
    assert not np.array_equal(masks[:4], rise.random_masks(1, 4, (84, 84), 10, 0.3).pixels(slice(None)))
    grid = np.random.default_rng(0).integers(2, size=(10, 10)).astype("f")
    large, crops = tf.image.resize(grid[..., None], (90, 90)).numpy()[..., 0], rise._crops(84, 10)
    assert len(crops) == 7
    assert_close(crops[6] @ grid @ crops[2].T, large[6:, 2:86])


@pytest.mark.parametrize("segmenter", ["quickshift", "felzenszwalb"])
def test_lime_against_the_packages_image_explainer(case, segmenter):
    agent, batch = case
    image = batch.observations[0]
    rgb = np.repeat(image[..., -1:], 3, -1)
    segments = quickshift(rgb, 0.2, 1, 4) if segmenter == "quickshift" else felzenszwalb(rgb, 100, 0.5, 20)
    shown = lime.shown_segments(batch.seeds[0], 60, segments.max() + 1)

    class SameDraws(np.random.RandomState):
        def randint(self, low, high=None, size=None):
            return 0 if size is None else shown.astype(int).ravel()

    explanation = LimeImageExplainer(random_state=SameDraws(0), feature_selection="none").explain_instance(
        image, lambda images: answers(agent, batch, images).scores, labels=batch.actions, top_labels=None,
        hide_color=0, num_samples=60, segmentation_fn=lambda _: segments,
    )  # fmt: skip
    weights = np.array([weight for _, weight in sorted(explanation.local_exp[batch.actions[0]])])
    assert_close(maps_of(f"lime_{segmenter}", agent, batch, hide_with="black", samples=60)[0], weights[segments], 1e-3)


def test_occlusion_against_a_plain_loop(case):
    agent, batch = case
    size = batch.observations.shape[1]
    windows = np.zeros((len(corners := range(0, size - 9 + 7, 7)) ** 2, size, size, 1))
    for window, (y, x) in zip(windows, [(y, x) for y in corners for x in corners], strict=True):
        window[y : y + 9, x : x + 9] = 1
    scores = answers(
        agent, batch, [batch.observations[0], *np.where(windows, agent.spec.fill, batch.observations)]
    ).scores
    drops = (scores[0] - scores[1:])[:, batch.actions[0]]
    expected = np.tensordot(drops, windows, 1) / windows.sum(0)
    assert_close(maps_of("occlusion", agent, batch, window=9, stride=7)[0], expected[..., 0], 1e-3)


def test_iyer_can_remove_whole_objects():
    agent, image = small_agent(fill=20), np.full((1, 12, 12, 2), 20, np.uint8)
    image[0, 1:3, 1:4], image[0, 7:9, 5:7, 1] = 200, 90
    batch, expected = batch_of(agent, image), np.zeros((12, 12))
    for place in (np.s_[1:3, 1:4], np.s_[7:9, 5:7]):
        without = image.copy()
        without[0][place] = 20
        expected[place] = (agent.outputs(image).scores - agent.outputs(without).scores)[0, batch.actions[0]]
    assert_close(maps_of("iyer", agent, batch, perturbation="objects")[0], expected)


def test_fusion_takes_the_higher_rank_of_each_pixel():
    agent = small_agent()
    batch = batch_of(agent, count=1)
    parts = maps_of("lrp", agent, batch), maps_of("rise", agent, batch, masks=30)
    expected = np.maximum(*map(rankdata, parts)).reshape(1, 12, 12) / 144
    assert_close(maps_of("fusion", agent, batch, second_settings={"masks": 30}), expected)
