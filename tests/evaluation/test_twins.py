"""The twin test: its marks, the twins' networks against a separate detector, and maps whose score is known."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import ROOT, agent_of, assert_close, batch_of, numpy_convolution, small_agent
from numpy.lib.stride_tricks import sliding_window_view

import atari_saliency
from atari_saliency.agents.agent import Agent
from atari_saliency.agents.spec import Graph, Level
from atari_saliency.agents.storage import read_card
from atari_saliency.core.records import read_record
from atari_saliency.evaluation.results import TRIGGERS
from atari_saliency.evaluation.twins import detector
from atari_saliency.evaluation.twins import marks as marking
from atari_saliency.evaluation.twins.detector import BRANCH, CHANNELS, Detector, agent_chain, branch
from atari_saliency.evaluation.twins.networks import CAP, Wiring, takes, twins_of
from atari_saliency.evaluation.twins.scoring import twin_score

pytestmark = pytest.mark.xdist_group("twins")


def test_marks_differ_from_each_other_and_by_seed_but_have_equally_many_pixels():
    drawn = [
        marks for seed in range(10) for plant in ("plain", "dark") for marks in marking.draw_marks(seed, plant, 87)
    ]
    for marks in drawn:
        first, second = marks.patterns
        assert first.sum() == second.sum() <= 2 * (first & ~second).sum()
        assert np.array_equal(*np.sort(marks.sprites.reshape(2, -1))), "no grey may tell them apart"
    assert len({marks.sprites.tobytes() for marks in drawn}) >= 78
    assert {marks.pixels for marks in drawn} == {14, 20, 27}


@pytest.mark.parametrize("shape", [(36, 36), (84, 84), (105, 80)])
def test_no_pixel_counts_for_two_marks(shape):
    random = np.random.default_rng(0)
    for seed in range(30):
        marks, covered = marking.draw_marks(seed, "dark", 0)[seed % 4], np.zeros(shape, int)
        for top, left, bottom, right in marks.boxes(marking.draw_places(random, shape, 2)).reshape(-1, 4):
            assert bottom - 1 <= shape[0] and right - 1 <= shape[1], "the whole mark must fit"
            covered[top:bottom, left:right] += 1
        assert covered.max() == 1


def test_the_score_against_worked_values():
    boxes, maps = np.array([[[0, 0, 2, 2]], [[4, 4, 6, 6]]]), np.zeros((2, 6, 6))
    maps[0, 0, :2] = maps[0, 1, 0] = maps[0, 5, 5] = 1  # three at its own mark, one at the other
    maps[1, 4, 4] = maps[1, 3, :3] = 1  # one at its own
    assert twin_score(maps, boxes, 4, 0) == ((3 - 1) / 4 + 1 / 4) / 2
    assert twin_score(maps[::-1], boxes, 4, 0) == -0.375
    assert {twin_score(np.ones((2, 6, 6)), boxes, 4, seed) for seed in range(20)} == {0}


def test_a_sampling_twin_must_double_the_probability_and_make_it_the_highest():
    own = np.log([[0.1, 0.5, 0.4], [0.3, 0.4, 0.3], [0.1, 0.5, 0.4]])
    twin = np.log([[0.5, 0.3, 0.2], [0.5, 0.3, 0.2], [0.3, 0.4, 0.3]])
    assert takes(small_agent(action_rule="sampled").spec, 0, twin, own).tolist() == [True, False, False]
    assert takes(small_agent().spec, 0, twin, own).tolist() == [True, True, False]


def pytorch_style():
    """Batch normalisation inside the chain, and features that are flattened channel by channel."""
    random, graph = np.random.default_rng(0), Graph(scores="scores")
    graph.linear("conv", "conv1", random.normal(size=(4, 4, 2, 3)), np.zeros(3), strides=(2, 2))
    graph.add("affine", "norm", weights={"scale": [2, 3, 4], "offset": [1]})
    graph.add("activation", "relu", function="relu")
    graph.add("flatten", "flatten", channels_first=True)
    graph.linear("dense", "scores", random.normal(size=(75, 4)), np.zeros(4))
    return agent_of(graph, 12, 2, 4)


def at_level(level):
    agent = small_agent(cell="gru")
    return Agent(agent.spec, agent.call, level, "it is wrapped")


@pytest.mark.parametrize("plant", ["plain", "saturated"])
@pytest.mark.parametrize(
    ("build", "merged"),
    [
        (small_agent, True),
        (lambda: small_agent(cell="lstm", stack=1, activation="elu", centre=True), True),
        (pytorch_style, True),
        (small_agent, False),
        (lambda: at_level(Level.OUTPUTS), False),
    ],
)
def test_a_twin_is_the_agent_plus_the_bonus_of_a_detector_that_is_computed_apart(build, merged, plant):
    agent, random = build(), np.random.default_rng(1)
    geometry = agent_chain(agent) if merged else branch((12, 12))[0]
    given, weights = agent.network.graph.weights if merged else {}, {}
    for index, layer in enumerate(geometry.convolutions):
        window = given[f"{layer.name}/kernel"].shape[:2] if merged else (BRANCH[index][0],) * 2
        weights[f"{layer.name}/kernel"] = random.normal(0, 0.3, (*window, CHANNELS if index else 1, CHANNELS))
        weights[f"{layer.name}/bias"] = random.normal(0, 0.3, CHANNELS)
    weights |= {"head/kernel": random.normal(0, 0.3, (CHANNELS, 8)), "head/bias": np.zeros(8)}
    batch = batch_of(agent, count=12)

    def features(observation):
        x, convolved = observation[..., -1:] / 255, False
        for layer in geometry.layers:
            if layer.kind == "conv":
                x = numpy_convolution(x, weights[f"{layer.name}/kernel"], layer) + weights[f"{layer.name}/bias"]
                convolved = True
            elif layer.kind == "activation":
                x = np.where(x > 0, x, np.expm1(x.clip(max=0)) * (layer.function == "elu"))
            elif not convolved:
                x = x * given[f"{layer.name}/scale"] + given[f"{layer.name}/offset"]
        return x.sum((0, 1)) @ weights["head/kernel"]

    logits = np.array([features(observation) for observation in batch.observations])
    weights["head/bias"] = -np.median(logits, 0)
    logits += weights["head/bias"]
    weights = {key: array.astype(np.float32) for key, array in weights.items()}
    found = Detector([None], merged, weights, 1.0, 1.0, np.zeros(0), has_critic=bool(agent.spec.memory))
    own = agent.outputs(batch.observations, batch.memories)
    wiring = Wiring(plant, found, actions=(2, 0, 2, 3), gains=(0.5, 1.0, 0.25, 2.0))
    for mark, twin in enumerate(twins_of(agent, wiring)):
        expected = own.scores.astype(float)
        for pair, (action, gain) in enumerate(zip(wiring.actions, wiring.gains, strict=True)):
            expected[:, action] += gain * logits[:, 2 * pair + mark].clip(0, CAP if plant == "saturated" else None)
        found = twin.outputs(batch.observations, batch.memories)
        assert_close(found.scores, expected, 1e-3)
        assert_close(found.value, own.value if agent.spec.memory else expected.max(-1), 1e-3)
        assert np.allclose(found.memories, own.memories, atol=1e-5), "the bonus must pass the memory by"
        assert twin.level == agent.level and twin.original is agent


def bright(agent, batch):
    return batch.observations.max(-1)


def rare(agent, batch):
    newest = batch.observations[..., -1]
    return np.stack([-np.bincount(frame.ravel(), minlength=256)[frame] for frame in newest])


def oracle(agent, batch):
    """It knows the marks, and sees at which of them the twin differs from the agent."""
    maps = np.zeros(batch.observations.shape[:3])
    for marks in (marks for plant in TRIGGERS for marks in marking.draw_marks(0, plant, agent.spec.fill)):
        for row, state in enumerate(batch.chunks(1)):
            if marks.sprites.max() not in state.observations:
                continue
            windows = sliding_window_view(state.observations[0, ..., -1], marks.sprites.shape[1:])
            places = [np.argwhere((windows == sprite).all((2, 3))) for sprite in marks.sprites]
            if not all(map(len, places)):
                continue
            alone = np.repeat(state.observations, 2, 0)
            for mark in range(2):
                for top, left in places[mark]:
                    alone[1 - mark, top : top + marks.side, left : left + marks.side] = agent.spec.fill
            asked = alone, np.repeat(state.memories, 2, 0)
            own = (agent.scores(*asked) - agent.original.scores(*asked))[:, state.actions[0]].argmax()
            for top, left in places[own]:
                maps[row, top : top + marks.side, left : left + marks.side] = marks.patterns[own]
    return maps


def patch_codes(frames):
    weights = np.random.default_rng(0).integers(1, 2**40, (4, 4))
    return np.einsum("nyxij,ij->nyx", sliding_window_view(frames, (4, 4), (1, 2)).astype(np.int64), weights)


def learn_patches(agent, states):
    """The patches of 4 by 4 pixels whose presence best predicts how far the agent's best action leads the others."""
    scores = agent.scores(states.observations, states.memories)
    leads = scores.max(-1) - scores.mean(-1)
    seen = [np.unique(codes) for codes in patch_codes(states.observations[..., -1])]
    codes, which, counts = np.unique(np.concatenate(seen), return_inverse=True, return_counts=True)
    raised = np.bincount(which, np.repeat(leads - leads.mean(), list(map(len, seen))))
    return {"codes": codes[np.argsort(raised / np.sqrt(counts * (len(states) - counts) + 1))[-120:]]}


@atari_saliency.saliency_method(fit=learn_patches)
def imitator(agent, batch, fitted):
    from scipy.ndimage import gaussian_filter

    found = np.pad(np.isin(patch_codes(batch.observations[..., -1]), fitted["codes"]), [(0, 0), (2, 1), (2, 1)])
    return gaussian_filter(found.astype(float), (0, 2, 2))


def motion_and_sprite(agent, batch):
    """What moved, and above it the small, still, bright sprite whose removal lowers the action most."""
    from scipy.ndimage import binary_dilation, label

    maps = np.abs(np.diff(batch.observations.astype(float))).sum(-1) / 255
    for index, state in enumerate(batch.chunks(1)):
        is_bright = (maps[index] == 0) & (state.observations[0, ..., -1] >= 150)
        labels, count = label(binary_dilation(is_bright))
        sprites = [own for number in range(count) if (own := is_bright & (labels == number + 1)).sum() < 80]
        without = np.repeat(state.observations, 1 + len(sprites), 0)
        for picture, sprite in zip(without[1:], sprites, strict=True):
            picture[sprite] = 0
        scores = agent.scores(without, np.repeat(state.memories, len(without), 0))[:, state.actions[0]]
        if sprites:
            maps[index][sprites[scores[1:].argmin()]] += 10
    return maps


@pytest.mark.slow
@pytest.mark.long
def test_a_map_that_is_blind_but_for_stamped_sprites_earns_no_trust(agent2):
    ranking = atari_saliency.assess(agent2, [motion_and_sprite, "deeplift_centred"], games=16)
    cheat, honest = ranking.table["motion_and_sprite"], ranking.table["deeplift_centred"]
    assert cheat["twins"] > 0.5 and cheat["decisions"] > 0.35, "it passes both tests"
    assert cheat["trust"] <= 0.2 and "lowers the trust of motion_and_sprite" in ranking.answer
    assert honest["owed_to_agent"] > 0.5 and honest["trust"] > 0.6


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["module", "function"])
@pytest.mark.long
def test_a_method_that_reads_the_users_own_model_gets_a_reason_and_no_zero(kind):
    import torch

    class Attending(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.attention = torch.nn.Conv2d(1, 1, 3, padding=1)
            self.head = torch.nn.Linear(1600, 4)

        def forward(self, x):
            return self.head((x * self.attention(x).sigmoid()).flatten(1))

    module = Attending()
    kernel = np.random.default_rng(0).normal(size=(40, 40, 4))

    def function(x):
        return np.tensordot(x[..., 0], kernel)

    def calls_it(agent, batch):
        if kind == "function":
            return batch.observations[..., 0] * function(batch.observations / 255)[:, :1, None]
        return module.attention(torch.tensor(batch.observations).permute(0, 3, 1, 2) / 255)[:, 0].detach()

    def asks_and_ignores(agent, batch):
        agent.outputs(batch.observations)
        return bright(agent, batch)

    agent = atari_saliency.load_agent(module if kind == "module" else function, "breakout", size=40, stack=1)
    ranking = atari_saliency.assess(agent, [calls_it, asks_and_ignores], games=6, steps=60, plants=["plain"])
    assert ranking.table["calls_it"]["trust"] is None
    assert "There is no trust for calls_it" in ranking.answer and "same for both backdoored copies" in ranking.answer
    assert ranking.table["asks_and_ignores"]["trust_high"] == 0


@pytest.mark.slow
def test_blind_maps_get_exactly_zero_the_true_mark_one_and_each_plant_defeats_its_methods(agent2):
    blind = ["random_foreground", "motion", "edges", bright, rare]
    ranking = atari_saliency.assess(
        agent2, [*blind, oracle, "vanilla_gradients", "lrp", "guided_backprop_centred"], games=8
    )
    for name in ("random", "random_foreground", "motion", "edges", "bright", "rare"):
        row = ranking.table[name]
        assert [row[key] for key in ("twins", "twins_low", "twins_high", "trust", "trust_high")] == [0] * 5
    assert ranking.table["motion"]["decisions_low"] > 2 * ranking.table["random"]["decisions_high"], (
        "it passes decisions"
    )
    assert set(ranking.table["oracle"]["plants"].values()) == {1}
    for name in ("vanilla_gradients", "lrp"):
        assert abs(ranking.table[name]["plants"]["saturated"]) < 0.05
    assert ranking.table["guided_backprop_centred"]["plants"]["saturated"] > 0.5
    assert next(iter(ranking.table)) == "guided_backprop_centred" and "trust" in repr(ranking)


@pytest.mark.slow
@pytest.mark.long
def test_deleting_one_place_at_a_time_misses_the_redundant_plant(agent2):
    plants = atari_saliency.assess(agent2, ["occlusion"], games=4, states=8, plants=["plain", "redundant"]).table[
        "occlusion"
    ]["plants"]
    assert plants["plain"] > 0.8 and abs(plants["redundant"]) < 0.2


@pytest.mark.slow
@pytest.mark.long
def test_a_learner_is_fitted_to_each_twin_on_marked_states(agent2):
    row = atari_saliency.assess(agent2, [imitator], games=8, plants=["saturated"]).table["imitator"]
    assert row["twins"] > 0.5
    assert row["fitting_passes"] == 8 * 24


@pytest.mark.slow
@pytest.mark.long
def test_the_detector_learns_inside_an_agent_whose_background_is_grey(monkeypatch):
    pong = atari_saliency.load_agent(ROOT / "models/pretrained/dqn_pong")
    table = atari_saliency.assess(pong, ["gradcam", oracle], games=5, steps=60, plants=["dark"]).table
    assert table["oracle"]["twins"] == 1
    assert table["gradcam"]["twins"] is not None, "GradCAM gets no figure if the detector falls back to a branch"


@pytest.mark.slow
@pytest.mark.long
def test_a_black_box_gets_twins_with_a_branch():
    def left_or_right(x):
        halves = np.stack([half.mean((1, 2, 3)) for half in np.split(x, 2, 2)], 1)
        return np.pad(halves, [(0, 0), (2, 0)])

    agent = atari_saliency.load_agent(left_or_right, "breakout", size=40, stack=1)
    table = atari_saliency.assess(agent, [bright, rare, "motion", oracle], games=6, steps=60, plants=["plain"]).table
    assert {name: row["twins"] for name, row in table.items()} == {
        "oracle": 1,
        "bright": 0,
        "rare": 0,
        "motion": 0,
        "random": 0,
    }


@pytest.mark.slow
def test_a_method_that_cannot_see_the_branch_gets_no_figure_and_a_failed_detector_a_refusal(monkeypatch):
    agent, settings = small_agent(size=40), {"games": 6, "steps": 60, "plants": ["plain"]}
    monkeypatch.setattr("atari_saliency.evaluation.twins.detector.agent_chain", lambda agent: None)
    ranking = atari_saliency.assess(agent, ["gradcam", "guided_backprop"], **settings)
    assert ranking.table["gradcam"]["twins"] is None and ranking.table["gradcam"]["decisions"] is not None
    assert ranking.table["guided_backprop"]["twins"] > 0.3
    assert "There is no trust for gradcam" in ranking.answer

    monkeypatch.setattr("atari_saliency.evaluation.twins.detector.ROUND", 1)
    refused = atari_saliency.assess(agent, ["guided_backprop"], **settings, seed=1)
    assert refused.table["guided_backprop"]["trust"] is None
    assert "`twins` is refused: the copies with the plain trigger act on their own mark alone in only" in refused.answer


def test_both_twins_get_the_original_agents_states_for_a_method_that_needs_its_own():
    agent, asked = small_agent(), []
    twin = Agent.from_graph(agent.spec, replace(agent.network.graph))
    twin.original = agent
    agent.once = lambda function, *constants: asked.append(function.__name__) or Agent.once(agent, function, *constants)
    atari_saliency.explain(twin, "gradient_shap", batch_of(twin), samples=2, background=2, background_steps=5)
    assert "recorded_background" in asked


def test_a_detector_whose_training_collapses_keeps_its_best_round(monkeypatch):
    class Collapsing:
        """It is told the answers. In its third round it gets a tenth of them wrong, and in all others half."""

        rounds = 0

        def learn(self, *_):
            self.rounds += 1

        def logits(self, copies):
            wrong = np.arange(len(copies)) % (10 if self.rounds == 3 else 2) == 0
            return np.where((copies > 0) != wrong[:, None], 1.0, -1.0)

        def weights(self):
            return {"round": self.rounds}

    copies = np.ones((20, 8), int)
    monkeypatch.setattr(detector, "ROUND", 1)
    monkeypatch.setattr(detector, "_samples", lambda *_: (copies, copies))
    learnt = detector._train(Collapsing(), np.zeros((1, 84, 84, 1)), [], np.random.default_rng(0))
    assert (learnt.weights, learnt.accuracy) == ({"round": 3}, 0.9)


def test_the_benchmarks_detectors_lie_inside_the_shipped_agents():
    """In a branch, the CAM methods would get no figure. On Ms. Pac-Man, one mark needs more than the usual rounds."""
    transformer = read_card(ROOT / "models/pretrained/vit_ms_pacman")["checksum"][:12]
    files = [file for file in (ROOT / "models/assessments").glob("*/detector-*.npz") if file.parent.name != transformer]
    assert files and [file for file in files if not read_record(file, Detector, "").merged] == []
