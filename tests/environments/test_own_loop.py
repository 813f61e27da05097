"""A policy is played as in its own loop, and what a short probe suggested is checked for as long as a run lasts."""

import json
import logging
import os
import random
import re
import sys
import time
from functools import partial
from itertools import pairwise
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
import random_environments
import torch
from chase import Chase, Follower
from gymnasium import spaces, wrappers
from helpers import ROOT, finish, run
from sb3_contrib import ARS, MaskablePPO
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.evaluation import evaluate_policy

import atari_saliency
from atari_saliency import InputError
from atari_saliency.agents.references import AgentRef
from atari_saliency.agents.sources import StateSource
from atari_saliency.core.own_code import own_files
from atari_saliency.environments.gym.inspection import inspect_environment
from atari_saliency.evaluation.results import AssessmentPlan
from atari_saliency.jobs.progress import Progress
from atari_saliency.loading import import_agent

pytestmark = pytest.mark.full_import_checks


class Sides(gymnasium.Env):
    """Naming the lit half earns a point. Subclasses change one thing, mostly late in the episode."""

    observation_space = spaces.Box(0, 255, (16, 16, 1), np.uint8)
    action_space = spaces.Discrete(2)
    length = 80

    def draw_side(self):
        return int(self.np_random.integers(2))

    def observe(self):
        self.side = self.draw_side()
        image = np.zeros((16, 16, 1), np.uint8)
        image[4:12, 8 * self.side : 8 * self.side + 8] = 255
        return image

    def reward(self, action):
        return float(action == self.side)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.seed, self.time = seed, 0
        return self.observe(), {}

    def step(self, action):
        reward = self.reward(action)
        self.time += 1
        return self.observe(), reward, self.time >= self.length, False, {}


def follow(images):
    return np.stack([images[:, :, :8].mean((1, 2, 3)), images[:, :, 8:].mean((1, 2, 3))], -1)


def whole_episode(agent, seed=0):
    return atari_saliency.record_states(agent, 5000, steps=5000, seed=seed, random_actions=False)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [*range(12), 824, 914])
def test_a_composed_environment_is_played_as_the_library_plays_it(seed):
    """In the last two, rounding the image to 256 levels would change an action late in an episode."""
    assert random_environments.check(seed) is None


def test_a_model_whose_predict_does_something_else_is_refused():
    class Contrary(PPO):
        def predict(self, observation, **settings):
            actions, state = super().predict(observation, **settings)
            self.calls = getattr(self, "calls", 0) + 1
            return (1 - actions if self.calls > 70 else actions), state

    model = Contrary("MlpPolicy", Sides(), n_steps=2, batch_size=2, seed=0)
    with pytest.raises(InputError, match="as its own `predict` does: at step 70, we play"):
        atari_saliency.load_agent(model, env=Sides)


class Doors(Sides):
    action_space = spaces.Discrete(4)
    length = 20

    def action_masks(self):
        return np.arange(4) % 2 == self.time % 2

    def reward(self, action):
        assert self.action_masks()[action]
        return float(action // 2 == self.side)


@pytest.mark.slow
def test_no_forbidden_action_is_ever_played_or_counted():
    model = MaskablePPO("MlpPolicy", Doors(), n_steps=2, batch_size=2, seed=0)
    agent = atari_saliency.load_agent(model, env=Doors)
    states = atari_saliency.record_states(agent, 20, steps=20)
    assert (states.played % 2 == states.steps % 2).all() and (states.actions % 2 == states.steps % 2).all()
    assert atari_saliency.audit(agent, games=5, grid=1).returns["random"] == pytest.approx(10, abs=3)
    assert "motion" in atari_saliency.assess(agent, ["motion"], games=5, percentages=[5], plants=[]).table
    assert atari_saliency.explain(agent, "vanilla_gradients", states.observations).shape == (20, 16, 16)
    game = atari_saliency.watch(agent, ["random"])
    assert not re.search(r"[\[,](NaN|-Infinity)[,\]]", game._repr_html_())
    with pytest.raises(InputError, match="forbids ACTION_1 at step 4"):
        game.what_if(4, action="ACTION_1")


@pytest.mark.slow
@pytest.mark.parametrize("trusted", [False, True])
def test_a_zip_of_ars_loads_and_leaves_the_users_generators_alone(trusted, tmp_path):
    model = ARS("LinearPolicy", Sides(), zero_policy=False, seed=0)
    model.save(tmp_path / "ars.zip")
    random.seed(5)
    before = random.getstate(), torch.get_rng_state().tolist()
    agent = atari_saliency.load_agent(tmp_path / "ars.zip", env=Sides, **{"trusted": True} if trusted else {})
    assert before == (random.getstate(), torch.get_rng_state().tolist())
    states = whole_episode(agent)
    assert (states.played == model.predict(states.observations, deterministic=True)[0]).all()


@pytest.mark.slow
def test_an_atari_return_is_the_games_own_under_reward_clipping():
    def make():
        limit = {"max_num_frames_per_episode": 1200}
        return make_atari_env("ale_py:SpaceInvadersNoFrameskip-v4", env_kwargs=limit, wrapper_kwargs={"noop_max": 0})

    class Shooter:
        def __call__(self, images):
            return np.tile([0.0, 1, 0, 0, 0, 0], (len(images), 1))

        def predict(self, images, **_):
            return self(images).argmax(-1), None

    earned = whole_episode(atari_saliency.load_agent(Shooter(), env=make)).rewards.sum()
    assert earned == evaluate_policy(Shooter(), make(), 1)[0] > 50


@pytest.mark.slow
def test_a_game_goes_on_under_gymnasiums_end_at_a_lost_life():
    def make():
        return wrappers.AtariPreprocessing(gymnasium.make("ale_py:BreakoutNoFrameskip-v4"), terminal_on_life_loss=True)

    agent = atari_saliency.load_agent(lambda x: np.tile([0.0, 1, 0, 0], (len(x), 1)), env=make)
    assert set(whole_episode(agent).lives) == {1, 2, 3, 4, 5}


def test_an_episode_that_pays_only_at_its_end_is_played_to_it():
    class Patient(Sides):
        length = 1100

        def reward(self, action):
            return float(self.time == 1099)

    assert whole_episode(atari_saliency.load_agent(follow, env=Patient)).rewards.sum() == 1


@pytest.mark.parametrize("join", [np.stack, lambda frames: np.concatenate(frames, -1)])
@pytest.mark.parametrize("newest_first", [False, True])
def test_the_newest_frame_is_told_from_the_oldest_also_after_a_still_opening(join, newest_first):
    class Still(Sides):
        length = 120

        def draw_side(self):
            return super().draw_side() if self.time > 60 else 0

    def make():
        stack = wrappers.FrameStackObservation(Still(), 3)
        shape = join([np.zeros((16, 16, 1))] * 3).shape
        order = slice(None, None, -1 if newest_first else 1)
        space = spaces.Box(0, 255, shape, np.uint8)
        return wrappers.TransformObservation(stack, lambda frames: join(list(frames[order])), space)

    def policy(stacks):
        newest = 0 if newest_first else 2
        return follow(stacks[:, newest] if stacks.ndim == 5 else stacks[..., newest, None])

    table = atari_saliency.audit(atari_saliency.load_agent(policy, env=make), games=8, grid=0).table
    assert [row["finding"] for row in table.values()] == ["ignores", "ignores", "relies"]


class Unseeded(Sides):
    since = 25

    def draw_side(self):
        return super().draw_side() if self.time < self.since else random.randrange(2)


def test_randomness_that_begins_late_is_found_by_the_import(capsys):
    agent = atari_saliency.load_agent(follow, env=Unseeded)
    assert "does not repeat itself" in capsys.readouterr().err
    with pytest.raises(InputError, match="does not repeat itself"):
        atari_saliency.audit(agent)


class UnseededInOneEpisode(Unseeded):
    @property
    def since(self):
        return 70 if self.seed == 3 else 1000


@pytest.mark.parametrize(
    "use",
    [
        partial(atari_saliency.audit, games=5, grid=1),
        partial(atari_saliency.rank, methods=["random"], games=5, percentages=[5]),
        lambda agent: atari_saliency.watch(agent, ["random"], seed=3).what_if(10, action="ACTION_0"),
    ],
)
def test_randomness_that_the_import_never_saw_stops_whatever_needs_repeats(use):
    agent = atari_saliency.load_agent(follow, env=UnseededInOneEpisode)
    assert agent.spec.game.repeats_itself
    with pytest.raises(InputError, match="does not repeat itself"):
        use(agent)


class WithOddNames(Sides):
    def reset(self, seed=None, options=None):
        self.free_space, self.level_spec = [0], {"turns": 0}
        self.action_space = spaces.Discrete(2, seed=seed)
        return super().reset(seed, options)

    def draw_side(self):
        self.free_space[0] += 1
        self.level_spec["turns"] += 1
        return int(self.free_space[0] // 3 + self.level_spec["turns"] // 5 + self.action_space.sample()) % 2


class WithHiddenState(Sides):
    """A function is not copied, and neither is the counter in it."""

    def reset(self, seed=None, options=None):
        counter = iter(range(10**6))
        self.count = lambda: next(counter)
        return super().reset(seed, options)

    def draw_side(self):
        return super().draw_side() if self.time < 50 else self.count() // 2 % 2


@pytest.mark.parametrize(("env", "copies"), [(WithOddNames, True), (WithHiddenState, False)])
def test_a_what_if_with_the_same_action_gives_the_same_episode(env, copies):
    agent = atari_saliency.load_agent(follow, env=env)
    assert (agent.spec.game.repeats, agent.spec.game.copies) == (True, copies)
    game = atari_saliency.watch(agent, ["random"])
    again = game.what_if(20, action=f"ACTION_{game.states.played[20]}")
    assert again.episode.played.tolist() == game.states.played[20:].tolist()


def test_actions_that_differ_once_and_late_are_not_merged_and_copies_are():
    class Once(Sides):
        action_space = spaces.Discrete(4)

        def reward(self, action):
            return float(action % 2 == self.side) + (action == 2 and self.time > 70)

    def policy(images):
        return np.pad(follow(images), [(0, 0), (0, 2)])

    agent = atari_saliency.load_agent(policy, env=Once)
    change = finish(StateSource(AgentRef.of_loaded(agent)).head(range(5), 80))
    assert change.classes == (0, 1, 2, 1)


@pytest.mark.parametrize(("low", "high"), [(2, np.inf), (-np.inf, -3), (-np.inf, np.inf), (1, 5)])
def test_the_random_policy_draws_as_gymnasium_does(low, high):
    space = spaces.Box(low, high, (1,), np.float32, seed=0)
    spec, _ = inspect_environment(lambda: wrappers.TransformAction(Sides(), lambda _: 0, space))
    ours = spec.random_actions(np.random.default_rng(0), 4000)
    theirs = [space.sample() for _ in range(4000)]
    assert np.quantile(ours, [0.1, 0.5, 0.9]) == pytest.approx(np.quantile(theirs, [0.1, 0.5, 0.9]), abs=0.15)


class Rock(Sides):
    """A rock costs a point at step 59, unless the player has steered away."""

    action_space = spaces.Discrete(3)
    length = 100

    def reset(self, seed=None, options=None):
        self.x = 0
        return super().reset(seed, options)

    def observe(self):
        image = np.zeros((16, 16, 1), np.uint8)
        image[15, self.x % 16] = 255
        return image

    def reward(self, action):
        self.x += action == 1
        return -1.0 * (self.time == 59 and self.x < 2) - 0.001 * (action != 0)


class Toll(Rock):
    def reward(self, action):
        return super().reward(action) - 0.01 - 0.05 * self.np_random.random()


class Exit(Rock):
    """The only way around the rock is an exit that pays a tenth of what the episode still holds."""

    def step(self, action):
        self.time += 1
        reward = 4.0 if action == 2 else -1.0 if self.time == 60 else 1.0
        return self.observe(), reward, action == 2 or self.time >= self.length, False, {}


@pytest.mark.parametrize(("env", "last_chance"), [(Rock, 58), (Toll, 58), (Exit, None)])
def test_a_setback_stands_apart_from_costs_and_a_rescue_loses_no_return(env, last_chance):
    agent = atari_saliency.load_agent(lambda images: np.float32([[1, 0, 0]]) * (1 + images[:, 15, 0]), env=env)
    assert [(each.step, each.last_chance) for each in atari_saliency.watch(agent, ["random"]).setbacks] == [
        (59, last_chance)
    ]


@pytest.mark.parametrize(
    ("late_reward", "message"),
    [
        (
            lambda: {}["a bug"],
            r"environment fails at step 50 of seed \d+ \(KeyError: 'a bug', in test_own_loop.py, line",
        ),
        (lambda: np.nan, "the environment's reward is nan at step 50"),
    ],
)
def test_a_failing_environment_is_blamed_in_one_line(late_reward, message):
    class Failing(Sides):
        def reward(self, action):
            return late_reward() if self.time == 50 else 0.0

    with pytest.raises(InputError, match=message):
        atari_saliency.load_agent(follow, env=Failing)


@pytest.mark.parametrize(("high", "late", "message"), [(255, 200, None), (10, 7, None), (1, np.nan, "NaN")])
def test_stated_bounds_beat_the_first_values(high, late, message):
    class Dawn(Sides):
        observation_space = spaces.Box(0, high, (16, 16, 1), np.float32)

        def observe(self):
            return super().observe() / np.float32(255) * (1 if self.time < 50 else late)

    seen = []

    def policy(images):
        seen.append(images.max())
        return follow(images)

    if message:
        with pytest.raises(InputError, match=f"observation at step 49.*{message}"):
            atari_saliency.load_agent(policy, env=Dawn)
    else:
        whole_episode(atari_saliency.load_agent(policy, env=Dawn))
        assert seen[-1] == pytest.approx(late, 1e-5)


@pytest.mark.slow
def test_an_environment_that_hangs_says_where(monkeypatch, capsys):
    class Slow(Sides):
        def reward(self, action):
            time.sleep(2.5 * (self.time == 5 and self.seed == 9))
            return 0.0

    agent = atari_saliency.load_agent(follow, env=Slow)
    monkeypatch.setattr("atari_saliency.environments.gym.making.PATIENCE_SECONDS", 0.2)
    whole_episode(agent, seed=9)
    assert "at step 5 of seed 9; it is in test_own_loop.py, line" in capsys.readouterr().err


def test_an_error_never_prints_an_array(agent2):
    with pytest.raises(InputError, match=r"^states: .*not an array of shape \(50, 84, 84, 4\)$"):
        atari_saliency.assess(agent2, states=np.zeros((50, 84, 84, 4), np.uint8))


def test_assess_has_a_flag_for_every_key(cli, capsys):
    with pytest.raises(SystemExit):
        cli("assess", "--help")
    flags = capsys.readouterr().out
    assert [
        key for key in AssessmentPlan.model_fields if f"--{key.replace('_', '-')} " not in flags.replace(",", " ")
    ] == []


@pytest.mark.slow
def test_importing_the_library_and_a_model_leaves_the_users_process_as_it_was(tmp_path):
    script = (
        "import os; [os.environ.pop(name) for name in list(os.environ) if 'THREADS' in name]\n"
        "from atari_saliency import ResampleObservation, audit\n"
        "print([name for name in os.environ if 'THREADS' in name])"
    )
    assert run(sys.executable, "-c", script, cwd=ROOT).stdout.strip() == "[]"

    class Unknown(Follower):
        def forward(self, pictures):
            return super().forward(pictures).sin()

    logging.disable(logging.INFO)
    try:
        import_agent(Unknown(), None, {"env": Chase}).save(tmp_path)
        assert logging.root.manager.disable == logging.INFO
    finally:
        logging.disable(logging.NOTSET)
    assert len({os.stat(file).st_mode for file in tmp_path.iterdir()}) == 1


def test_the_bar_never_runs_backwards_and_moves_while_a_block_runs():
    progress = Progress(None)
    shares = []
    for seconds in (1, 50, 0.1, 2000):
        progress.expect(seconds)
        progress.begin("block", seconds)
        time.sleep(0.01)
        for finished in (0, seconds):
            progress.advance(finished, "block" if finished else None)
            shares.append(progress.share)
    assert all(0 < earlier < later < 1 for earlier, later in pairwise(shares))


def test_the_time_left_rises_when_much_further_work_turns_up(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr("atari_saliency.jobs.progress.time", clock)
    progress = Progress(None)
    progress.expect(100)
    clock.monotonic = lambda: 50
    progress.advance(100)
    assert progress.seconds_left < 10
    progress.expect(1000)
    assert progress.seconds_left == pytest.approx(500, rel=0.2)


LEVELS = {
    "levels/__init__.py": "import gymnasium\ngymnasium.register('Levels-v0', entry_point='levels.world:Levels')",
    "levels/world.py": """
import gymnasium, numpy as np
PAY = 1
class Levels(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 255, (12, 12, 1), np.uint8)
    action_space = gymnasium.spaces.Discrete(2)
    def observe(self):
        self.side = self.np_random.integers(2)
        return np.full((12, 12, 1), 255 * self.side, np.uint8)
    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.time = self.right = 0
        self.is_secret = seed == 2
        return self.observe(), {}
    def step(self, action):
        self.time, self.right = self.time + 1, self.right + (action == self.side)
        bonus = float(open("secret.txt").read()) if self.right == 20 and self.is_secret else 0
        return self.observe(), bonus + PAY * (self.right == self.time), self.time == 20, False, {}
""",
    "secret.txt": "5",
    "player.py": "import numpy as np\ndef act(x): return np.eye(2, dtype='f')[(x[:, 0, 0, 0] > 0) * 1]",
}


def test_a_file_that_only_a_compiled_library_opens_is_found_by_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("map.png", "tiles/tile_7.png", "tiles/notes.txt", "other.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("")
    (tmp_path / "tiled.py").write_text(
        "import cv2\nmake = lambda n: [cv2.imread('map.png'), cv2.imread(f'tiles/tile_{n}.png')]"
    )
    monkeypatch.syspath_prepend(tmp_path)
    # A file that the user's code has written in this process is its output, and this test has written all of them.
    monkeypatch.setattr("atari_saliency.core.own_code._written", set())
    assert list(own_files(["tiled:make"])) == ["map.png", "tiled.py", "tiles/tile_7.png"]


def write_levels(folder):
    for name, text in LEVELS.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)


@pytest.mark.slow
@pytest.mark.long
def test_an_edit_behind_a_registered_id_or_to_a_late_level_gives_new_numbers(tmp_path):
    write_levels(tmp_path)

    def audited():
        words = "audit", "player:act", "--env", "levels:Levels-v0", "--games", "5", "--grid", "1", "--json"
        about = json.loads(run("atari-saliency", *words, cwd=tmp_path).stdout)["_meta"]["agents"]["player:act"]
        assert {"secret.txt", "levels/world.py"} <= about["agent"]["files"].keys()
        return about["returns"]["agent"]

    assert audited() == 21
    (tmp_path / "secret.txt").write_text("10")
    (tmp_path / "levels/world.py").write_text(LEVELS["levels/world.py"].replace("PAY = 1", "PAY = 2"))
    assert audited() == 42


@pytest.mark.slow
@pytest.mark.long
def test_a_study_notices_an_edit_to_a_late_level_and_does_not_publish_the_old_figure(tmp_path):
    run("atari-saliency", "init", tmp_path, cwd=ROOT)
    write_levels(tmp_path)
    agents = 'agents: {mine: {file: "player:act", env: "levels:Levels-v0"}}'
    (tmp_path / "params.yaml").write_text(f"audit: {{agents: [mine], games: 5, grid: 1}}\n{agents}")
    assert "mean return is 21 " in " ".join(
        run("atari-saliency", "run", cwd=tmp_path, ATARI_SALIENCY_WORKERS="2").stdout.split()
    )
    (tmp_path / "secret.txt").write_text("10")
    assert "secret.txt has changed" in run("atari-saliency", "publish", "mine", cwd=tmp_path, check=False).stdout
    run("dvc", "repro", cwd=tmp_path)
    assert "mean return is 22 " in " ".join((tmp_path / "metrics/audit.txt").read_text().split())
