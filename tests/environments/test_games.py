import hashlib

import gymnasium
import numpy as np
import pytest
from helpers import THESIS_BREAKOUT

import atari_saliency
from atari_saliency.agents.agent import Agent
from atari_saliency.agents.player import play
from atari_saliency.agents.spec import AgentSpec, Graph
from atari_saliency.core.errors import InputError
from atari_saliency.core.runtime import tf
from atari_saliency.environments.atari.objects import FINDERS, object_masks
from atari_saliency.environments.atari.settings import rom_id
from atari_saliency.environments.atari.spec import AtariSpec
from atari_saliency.environments.background import background
from atari_saliency.environments.interface import Environment, EnvironmentSpec, Step
from atari_saliency.environments.layout import Layout
from atari_saliency.environments.rollout import RANDOM_POLICY, Decision, Policy, distinct_episodes, rollout
from atari_saliency.environments.rules import Rules

RECURRENT_VIEW = {"crop": (35, 195), "size": 80, "resize": "area", "stack": 1, "max_pool": True}


def digest(spec, steps=250):
    game, hashed = spec.open(wait_frames=15), hashlib.sha256()
    game.reset(3)
    for action in np.random.default_rng(0).integers(4, size=steps):
        game.step(action)
        hashed.update(game.observation.tobytes())
    return hashed.hexdigest()[:12]


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        (THESIS_BREAKOUT, "7191ef44a305"),
        (AtariSpec(rom="breakout", serve="FIRE", **RECURRENT_VIEW), "e4bfca26a8e9"),
        (AtariSpec(rom="space_invaders", **RECURRENT_VIEW), "1c78cf703403"),
    ],
)
def test_the_shipped_agents_see_what_they_were_trained_on(spec, expected):
    assert digest(spec) == expected


def test_observations_follow_the_thesis_built_from_gymnasium_and_tensorflow():
    env = gymnasium.make("ALE/Breakout-v5", frameskip=4, repeat_action_probability=0.0)
    _, info = env.reset(seed=0)
    game, frames, serve = THESIS_BREAKOUT.open(), [], True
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


class Still(Policy):
    def act(self, turn, inputs):
        return Decision(np.zeros(len(turn.slots), int))


def test_a_game_depends_on_its_seed_alone():
    together = rollout(RANDOM_POLICY, THESIS_BREAKOUT, Rules(), [1, 2, 3, 4])
    (alone,) = rollout(RANDOM_POLICY, THESIS_BREAKOUT, Rules(), [3])
    np.testing.assert_equal(vars(alone), vars(together[2]))
    assert len(set(map(len, together))) > 1


@pytest.mark.parametrize("spec", [THESIS_BREAKOUT, AtariSpec(rom="space_invaders", sticky=0.25, max_pool=True)])
def test_a_restored_game_goes_on_as_the_original(spec):
    original, copy, actions = spec.open(15), spec.open(15), np.random.default_rng(2).integers(4, size=200)
    original.reset(5)
    copy.reset(6)
    for action in actions[:60]:
        original.step(action)
    copy.restore(original.snapshot())
    for action in actions[60:]:
        assert copy.step(action) == original.step(action)
        assert np.array_equal(copy.observation, original.observation)


def test_games_end_when_over_idle_or_at_the_limit():
    never_served, calm = AtariSpec(rom="breakout"), {"random_share": 0.0}
    assert rollout(Still(), THESIS_BREAKOUT, Rules(**calm), [0])[0].end == "over"
    (idle,) = rollout(Still(), never_served, Rules(**calm, idle_limit=30), [0])
    (cut,) = rollout(Still(), never_served, Rules(**calm, step_limit=30), [0])
    assert (idle.end, len(idle), cut.end, len(cut)) == ("idle", 30, "limit", 30)


def test_random_actions_are_a_tenth_of_the_first_steps_only():
    played = rollout(Still(), AtariSpec(rom="pong"), Rules(random_steps=100, step_limit=130), range(8))
    sent = np.array([trajectory.actions for trajectory in played])
    assert np.mean(sent[:, :100] != 0) == pytest.approx(0.1 * 5 / 6, abs=0.03)
    assert not sent[:, 100:].any()


def test_games_are_distinct_if_their_rewards_come_at_other_steps():
    alike = rollout(Still(), AtariSpec(rom="pong"), Rules(step_limit=150, wait_frames=0, random_share=0.0), range(3))
    waited = rollout(Still(), AtariSpec(rom="pong"), Rules(step_limit=150, wait_frames=200, random_share=0.0), range(3))
    assert (distinct_episodes(alike), distinct_episodes(waited), distinct_episodes(waited + waited[:1])) == (1, 3, 3)


def test_other_games_need_no_fire_lives_black_or_positive_scores():
    pong = AtariSpec(rom="pong")
    games = rollout(RANDOM_POLICY, pong, Rules(step_limit=150), [0, 1])
    assert all(game.clipped_return == game.episode_return < 0 for game in games)
    assert background(pong) == 87
    assert background(THESIS_BREAKOUT) == 0
    assert (len(AtariSpec(rom="freeway").action_names), len(AtariSpec(rom="seaquest").action_names)) == (3, 18)
    with pytest.raises(InputError, match="no action 'FIRE'"):
        AtariSpec(rom="freeway", serve="FIRE").open()


@pytest.mark.parametrize(
    "name", ["SpaceInvaders", "ALE/SpaceInvaders-v5", "SpaceInvadersNoFrameskip-v4", "space invaders"]
)
def test_games_go_by_their_usual_names(name):
    assert rom_id(name) == "space_invaders"


def played(spec, steps):
    game = spec.open(keep_screen=True)
    game.reset(0)
    for action in np.random.default_rng(0).integers(len(spec.action_names), size=steps):
        game.step(action)
        yield game


def test_breakouts_objects_cover_the_field_and_the_ball_is_where_the_memory_says():
    in_flight = 0
    for game in played(THESIS_BREAKOUT, 120):
        found, ram = FINDERS["breakout"](game.screen, game.editable()), game.editable()
        covered = found["ball"] | found["paddle"] | found["bricks"]
        assert np.array_equal(covered[32:193, 8:152], game.screen.any(-1)[32:193, 8:152])
        assert 0 < found["paddle"].sum() <= 4 * 16
        if 90 < ram[101] < 170:
            in_flight += 1
            assert np.abs(np.argwhere(found["ball"]).min(0) - (ram[101] + 9, ram[99] - 49)).max() <= 2
    assert in_flight > 30


def test_space_invaders_objects_have_their_known_counts():
    from skimage.measure import label

    spec, shots = AtariSpec(rom="space_invaders", **RECURRENT_VIEW), 0
    for step, game in enumerate(played(spec, 90)):
        found = FINDERS["space_invaders"](game.screen, game.editable())
        shots += found["shots"].any()
        if step == 33:
            assert label(found["shields"]).max() == 3
            assert label(found["ship"]).max() == 1
            masks = object_masks(spec, game.screen[None], game.editable()[None])
            assert label(found["invaders"].any(1)).max() == 6
            assert label(masks["shields"]).max() == 3
    assert shots > 20


class Lamp(Environment):
    """One of two lamps is lit, and naming it earns a point."""

    lives, life_lost, screen = 0, False, np.zeros((0, 0, 3), np.uint8)

    def reset(self, seed):
        self.restore({"counters": [seed, 0]})

    def step(self, action):
        reward, self.last_action = float(self.frames[-1][4, 2 + 5 * action] > 0), action
        self.restore({"counters": [self.seed, self.steps + 1]})
        return Step(reward, False, self.steps == 30)

    def snapshot(self):
        return {"counters": np.array([self.seed, self.steps])}

    def restore(self, snapshot):
        self.seed, self.steps = snapshot["counters"]
        self.frames = [np.zeros((10, 10), np.uint8)] * 2
        self.frames[-1][4, 2 + 5 * np.random.default_rng([self.seed, self.steps]).integers(2)] = 255


class LampSpec(EnvironmentSpec):
    name = property(lambda self: "lamps")
    layout = property(lambda self: Layout(10, 10, frames=1))
    action_names = property(lambda self: ("LEFT", "RIGHT"))

    def open(self, wait_frames=0, keep_screen=False):
        return Lamp()


def test_an_agent_is_assessed_in_an_environment_that_is_not_atari():
    graph = Graph(scores="scores")
    graph.add("flatten", "flatten")
    graph.linear("dense", "scores", np.eye(100)[:, [42, 47]], [0.5, 0])
    agent = Agent.from_graph(AgentSpec.model_construct(game=LampSpec(), actions=2), graph)
    assert play(agent, Rules(random_share=0), [0])[0].episode_return == 30
    table = atari_saliency.assess(agent, "vanilla_gradients", games=6, states=30, percentages=[1], fills=["grey"]).table
    assert table["vanilla_gradients"]["decisions"] == pytest.approx(0.5, abs=0.1), "only the right lamp is needed"
    assert table["random"]["decisions"] < 0.05
