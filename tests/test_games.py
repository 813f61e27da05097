import hashlib

import gymnasium
import numpy as np
import pytest

from atari_saliency.core.errors import InputError
from atari_saliency.core.runtime import tf
from atari_saliency.games.background import background
from atari_saliency.games.emulator import Game, action_names
from atari_saliency.games.names import rom_id
from atari_saliency.games.objects import FINDERS, object_masks
from atari_saliency.games.play import distinct_games, play, random_policy
from atari_saliency.games.spec import THESIS_BREAKOUT, GameSpec, Rules

RECURRENT_VIEW = {"crop": (35, 195), "size": 80, "resize": "area", "stack": 1, "max_pool": True}


def digest(spec, steps=250):
    game, hashed = Game(spec, wait_frames=15), hashlib.sha256()
    game.reset(3)
    for action in np.random.default_rng(0).integers(4, size=steps):
        game.step(action)
        hashed.update(game.observation.tobytes())
    return hashed.hexdigest()[:12]


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        (THESIS_BREAKOUT, "7191ef44a305"),
        (GameSpec(rom="breakout", serve="FIRE", **RECURRENT_VIEW), "e4bfca26a8e9"),
        (GameSpec(rom="space_invaders", **RECURRENT_VIEW), "1c78cf703403"),
    ],
)
def test_the_shipped_agents_see_what_they_were_trained_on(spec, expected):
    assert digest(spec) == expected


def test_observations_follow_the_thesis_built_from_gymnasium_and_tensorflow():
    env = gymnasium.make("ALE/Breakout-v5", frameskip=4, repeat_action_probability=0.0)
    _, info = env.reset(seed=0)
    game, frames, serve = Game(THESIS_BREAKOUT), [], True
    game.reset(0)
    for step, action in enumerate(np.random.default_rng(1).integers(4, size=120)):
        lives = info["lives"]
        screen, reward, _, _, info = env.step(1 if serve else action)
        serve = step < 3 or info["lives"] < lives
        grey = tf.image.rgb_to_grayscale(screen)[34:194]
        frames.append(tf.image.resize(grey, (84, 84), "nearest").numpy()[..., 0])
        if step > 3:
            assert game.step(action).reward == reward
            assert np.abs(game.observation.astype(int) - np.stack(frames[-4:], -1)).max() <= 1
    assert info["lives"] < 5


def test_a_game_depends_on_its_seed_alone():
    together = play(THESIS_BREAKOUT, Rules(), [1, 2, 3, 4], random_policy)
    assert play(THESIS_BREAKOUT, Rules(), [3], random_policy) == together[2:3]
    assert len({game.steps for game in together}) > 1


@pytest.mark.parametrize("spec", [THESIS_BREAKOUT, GameSpec(rom="space_invaders", sticky=0.25, max_pool=True)])
def test_a_restored_game_goes_on_as_the_original(spec):
    original, copy, actions = Game(spec, 15), Game(spec, 15), np.random.default_rng(2).integers(4, size=200)
    original.reset(5)
    copy.reset(6)
    for action in actions[:60]:
        original.step(action)
    copy.restore(original.snapshot())
    for action in actions[60:]:
        assert copy.step(action) == original.step(action)
        assert np.array_equal(copy.observation, original.observation)


def test_games_end_when_over_idle_or_at_the_limit():
    def still(turn):
        return np.zeros(len(turn.games), int)

    never_served, calm = GameSpec(rom="breakout"), {"random_share": 0.0}
    assert play(THESIS_BREAKOUT, Rules(**calm), [0], still)[0].end == "over"
    idle, cut = (play(never_served, Rules(**calm, **{key: 30}), [0], still)[0] for key in ("idle_limit", "step_limit"))
    assert (idle.end, idle.steps, cut.end, cut.steps) == ("idle", 30, "limit", 30)


def test_random_actions_are_a_tenth_of_the_first_steps_only():
    sent = []
    rules = Rules(random_steps=100, step_limit=130)
    play(
        GameSpec(rom="pong"),
        rules,
        range(8),
        lambda turn: np.zeros(8, int),
        watch=lambda _, actions, __: sent.append(actions),
    )
    assert np.mean(np.array(sent[:100]) != 0) == pytest.approx(0.1 * 5 / 6, abs=0.03)
    assert not np.any(sent[100:])


def test_games_are_distinct_if_their_rewards_come_at_other_steps():
    def still(turn):
        return np.zeros(len(turn.games), int)

    alike = play(GameSpec(rom="pong"), Rules(step_limit=150, wait_frames=0, random_share=0.0), range(3), still)
    waited = play(GameSpec(rom="pong"), Rules(step_limit=150, wait_frames=200, random_share=0.0), range(3), still)
    assert (distinct_games(alike), distinct_games(waited), distinct_games(waited + waited[:1])) == (1, 3, 3)


def test_other_games_need_no_fire_lives_black_or_positive_scores():
    pong = GameSpec(rom="pong")
    games = play(pong, Rules(step_limit=150), [0, 1], random_policy)
    assert all(game.clipped == game.score < 0 for game in games)
    assert background(pong) == 87
    assert background(THESIS_BREAKOUT) == 0
    assert (len(action_names(GameSpec(rom="freeway"))), len(action_names(GameSpec(rom="seaquest")))) == (3, 18)
    with pytest.raises(InputError, match="no action 'FIRE'"):
        Game(GameSpec(rom="freeway", serve="FIRE"))


@pytest.mark.parametrize(
    "name", ["SpaceInvaders", "ALE/SpaceInvaders-v5", "SpaceInvadersNoFrameskip-v4", "space invaders"]
)
def test_games_go_by_their_usual_names(name):
    assert rom_id(name) == "space_invaders"


def played(spec, steps):
    game = Game(spec, keep_colour=True)
    game.reset(0)
    for action in np.random.default_rng(0).integers(len(action_names(spec)), size=steps):
        game.step(action)
        yield game


def test_breakouts_objects_cover_the_field_and_the_ball_is_where_the_memory_says():
    in_flight = 0
    for game in played(THESIS_BREAKOUT, 120):
        found, ram = FINDERS["breakout"](game.colour, game.ram()), game.ram()
        covered = found["ball"] | found["paddle"] | found["bricks"]
        assert np.array_equal(covered[32:193, 8:152], game.colour.any(-1)[32:193, 8:152])
        assert 0 < found["paddle"].sum() <= 4 * 16
        if 90 < ram[101] < 170:
            in_flight += 1
            assert np.abs(np.argwhere(found["ball"]).min(0) - (ram[101] + 9, ram[99] - 49)).max() <= 2
    assert in_flight > 30


def test_space_invaders_objects_have_their_known_counts():
    from skimage.measure import label

    spec, shots = GameSpec(rom="space_invaders", **RECURRENT_VIEW), 0
    for step, game in enumerate(played(spec, 90)):
        found = FINDERS["space_invaders"](game.colour, game.ram())
        shots += found["shots"].any()
        if step == 33:
            assert label(found["shields"]).max() == 3
            assert label(found["ship"]).max() == 1
            masks = object_masks(spec, game.colour[None], game.ram()[None])
            assert label(found["invaders"].any(1)).max() == 6
            assert label(masks["shields"]).max() == 3
    assert shots > 20
