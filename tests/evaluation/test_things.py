"""Things in the real emulator, and the test that scores maps against them."""

from types import SimpleNamespace

import numpy as np
import pytest
from helpers import THESIS_BREAKOUT, finish
from sklearn.metrics import roc_auc_score

import atari_saliency
from atari_saliency.agents.references import AgentRef
from atari_saliency.agents.sources import ShippedStates
from atari_saliency.environments.atari.objects import THINGS
from atari_saliency.environments.atari.spec import AtariSpec
from atari_saliency.environments.edits import Move
from atari_saliency.evaluation.assessment import prepare_tests
from atari_saliency.evaluation.object_edits import ObjectEdits
from atari_saliency.evaluation.results import AssessedEpisode, AssessmentPlan
from atari_saliency.evaluation.things import ceiling, things

ANYWHERE = (0, 250)
LOOKS = {
    "breakout": {
        "ball": ("c84848", ANYWHERE, 8),
        "paddle": ("c84848", (188, 195), 160),
        "bricks": ("c84848 c66c3a b47a30 a2a22a 48a048 4248c8", (57, 93), 160),
    },
    "ms_pacman": {
        "player": ("d2a44a", (0, 172), 160),
        "ghosts": ("c84848 c659b3 54b899 b47a30 4272c2 d6d6d6", (0, 172), 160),
    },
    "pong": {"ball": ("ececec", ANYWHERE, 8), "player": ("5cba5c", ANYWHERE, 4), "opponent": ("d5824a", ANYWHERE, 4)},
    "qbert": {"player": ("b55328", (15, 250), 160), "cubes": ("2d57b0 d2d240", (30, 190), 160)},
    "road_runner": {
        "player": ("656fe4 4248c8 545cd6", ANYWHERE, 160),
        "coyote": ("c66c3a d5824a b55328", ANYWHERE, 160),
    },
    "seaquest": {
        "player": ("bbbb35 ececec 000000 75b5ef 548ad2 2d57b0", (46, 160), 160),  # it flashes as it dies
        "oxygen": ("d6d6d6 a33915", (168, 177), 160),
        "enemies": ("5cba5c aaaaaa", (55, 160), 160),
        "divers": ("4248c8", (55, 160), 160),
    },
    "space_invaders": {
        "ship": ("328432", (180, 197), 160),
        "invaders": ("86861d", (20, 195), 160),
        "shields": ("b55328", (155, 177), 160),
        "shot": ("8e8e8e", ANYWHERE, 2),
        "bombs": ("8e8e8e", ANYWHERE, 4),
    },
}
"""As on the screen: each thing's colours, the lines that it can be on, and the most columns that a move changes."""


def packed(screen):
    return screen.astype(int) @ [1 << 16, 1 << 8, 1]


@pytest.mark.parametrize("rom", THINGS)
def test_each_thing_moves_only_what_it_names(rom):
    assert LOOKS[rom].keys() == THINGS[rom].keys()
    # Some things are drawn only in every other frame.
    game = AtariSpec(rom=rom, frames_per_step=3, serve="FIRE" if rom == "breakout" else None).open()
    game._read_screen, game._preprocess = game._ale.getScreenRGB, packed
    game.reset(0)
    random = np.random.default_rng(0)
    past = []
    own, changed = ({name: [] for name in THINGS[rom]} for _ in range(2))
    for step in range(900):
        past.append(game.editable().copy())
        other = past[random.integers(min(step, 80), len(past))]
        is_tried = step > 100 and not step % 3
        things = THINGS[rom].items() if is_tried else ()
        game.moves = {name: Move([{place: other[place] for place in thing.places}]) for name, thing in things}
        is_over = game.step(random.integers(len(game.spec.action_names))).over
        for name, (colours, (top, bottom), columns) in LOOKS[rom].items():
            edited = game.counterfactual(name).observation[..., -1]
            differs = edited != game.frames[-1]
            if 0 < differs.mean() <= THINGS[rom][name].largest:
                is_own = np.isin([edited, game.frames[-1]], [int(colour, 16) for colour in colours.split()]).any(0)
                own[name].append((differs & is_own)[top:bottom].sum() * (differs.any(0).sum() <= columns))
                changed[name].append(differs.sum())
        if is_over:
            game.reset(step)
    purity = {name: sum(own[name]) / max(1, sum(changed[name])) for name in own}
    assert min(map(len, changed.values())) >= 10
    assert min(purity.values()) > 0.97


def test_an_edit_shows_in_a_counterfactual_frame_and_the_game_never_feels_it():
    edited, plain = THESIS_BREAKOUT.open(), THESIS_BREAKOUT.open()
    for game in (edited, plain):
        game.reset(0)
    edited.moves = {"bricks": Move([dict.fromkeys(range(12, 18), np.array(0))])}
    for action in [1, 2, 3, 0] * 10:
        for game in (edited, plain):
            game.step(action)
        assert (edited.counterfactual("bricks").observation[..., -1] < plain.frames[-1]).sum() > 3
        assert np.array_equal(edited.observation, plain.observation)
        assert np.array_equal(edited.editable(), plain.editable())


def games_of(decisive, idle):
    return [
        AssessedEpisode(seed=seed, states=1, decisive=first, idle=second)
        for seed, (first, second) in enumerate(zip(decisive, idle, strict=True))
    ]


def test_the_figure_is_the_area_under_the_roc_curve_and_its_jackknife():
    random = np.random.default_rng(0)
    decisive, idle = ([random.normal(mean, 1, random.integers(1, 5)).round(1) for _ in range(8)] for mean in (1, 0))

    def area(games):
        first, second = (np.concatenate([side[game] for game in games]) for side in (decisive, idle))
        return roc_auc_score([1] * len(first) + [0] * len(second), [*first, *second])

    found = things(
        SimpleNamespace(games=games_of(*([{"ball": list(own)} for own in side] for side in (decisive, idle))))
    )
    assert found.value == pytest.approx(area(range(8)))
    assert found.left_out == pytest.approx([area(set(range(8)) - {game}) for game in range(8)])


def test_a_map_gains_nothing_by_knowing_which_kind_of_thing_usually_decides():
    decisive = [{"ball": [0.9] * 3, "wall": [0.1]}] * 6
    idle = [{"ball": [0.9], "wall": [0.1] * 3}] * 6
    assert things(SimpleNamespace(games=games_of(decisive, idle))).value == 0.5
    assert things(SimpleNamespace(games=games_of(decisive[:2], idle[:2]))) is None


def test_the_ceiling_is_one_where_nudges_agree_and_a_half_where_they_are_luck():
    random = np.random.default_rng(0)

    def of(changed):
        return ceiling(ObjectEdits(np.arange(2000), np.zeros(2000, int), np.zeros((2000, 1, 1), bool), changed * 1.0))

    assert of(np.repeat(random.random((2000, 1)) < 0.3, 8, 1)) == 1
    assert of(random.random((2000, 8)) < 0.3) == pytest.approx(0.5, abs=0.05)


@pytest.mark.slow
@pytest.mark.long
def test_a_map_of_the_decisive_things_own_pixels_reaches_the_ceiling(agent2):
    _, tests = finish(prepare_tests(ShippedStates(AgentRef.of_loaded(agent2)), AssessmentPlan()))
    edited = tests[-1].edited
    decisive = np.nanmean(edited.changed, -1) >= 0.5

    def oracle(agent, batch):
        return np.stack([edited.outlines[decisive & (edited.states == seed)].sum(0) for seed in batch.seeds]) * 1.0

    ranking = atari_saliency.assess(agent2, [oracle], games=16)
    assert ranking.table["oracle"]["things"] > ceiling(edited) - 0.05
    assert ranking.table["random"]["things_high"] < ranking.table["oracle"]["things_low"]
    assert "oracle is shown to mark those that decide the action better than the controls" in ranking.answer
