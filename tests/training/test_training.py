import json
import os
import signal
from pathlib import Path

import numpy as np
import pytest
from helpers import THESIS_BREAKOUT, assert_close, break_at, crash

import atari_saliency
from atari_saliency.agents import storage
from atari_saliency.agents.agent import Agent
from atari_saliency.core.errors import InputError
from atari_saliency.core.files import read_csv
from atari_saliency.core.runtime import tf
from atari_saliency.environments.atari.spec import AtariSpec
from atari_saliency.training.actor_critic import ActorCritic, discounted_returns
from atari_saliency.training.double_dqn import DoubleDqn, Replay, double_dqn_targets
from atari_saliency.training.q_network import QNetwork
from atari_saliency.training.recipes import ActorCriticRecipe, DoubleDqnRecipe
from atari_saliency.training.run import Training

SMALL = THESIS_BREAKOUT.model_copy(update={"size": 36})
BRIEF = {"parallel_games": 2, "evaluate_every": 200, "evaluation_games": 1, "evaluation_steps": 20, "score_games": 1}
DQN = DoubleDqnRecipe(steps=600, batch=4, update_every=8, buffer=120, learning_starts=60, target_every=7, **BRIEF)
ACTOR_CRITIC = ActorCriticRecipe(steps=600, rollout=4, centre_input=False, **BRIEF)


def replay_of(rewards, stops=(), ends=(), capacity=100, stack=2):
    replay = Replay(capacity, games=1, pixels=1, stack=stack, return_steps=3, discount=0.5)
    for step, reward in enumerate(rewards):
        replay.add(frame=step, action=step, reward=reward, stop=step in (*stops, *ends), ended=step in ends)
    return replay


@pytest.mark.parametrize(("stops", "expected"), [((), 1 + 0.5 * 0 + 0.25 * 1 + 0.125 * 8), ((2,), 1), ((3,), 1.25)])
def test_the_double_dqn_target_with_and_without_a_lost_life(stops, expected):
    batch = replay_of([9, 1, 0, 1, 9], stops).sample(1, np.random.default_rng(0))
    assert (batch.frames.ravel().tolist(), batch.later_frames.ravel().tolist()) == ([0, 1], [3, 4])
    # The online network picks action 1, so the target network's 8 counts and its larger 100 does not.
    target = double_dqn_targets(batch.returns, batch.discounts, tf.constant([[0.0, 1.0]]), tf.constant([[100.0, 8.0]]))
    assert target.numpy() == pytest.approx([expected])


@pytest.mark.parametrize("signalled", [True, False])
def test_only_the_life_loss_signal_stops_the_bootstrap_within_a_game(signalled):
    changes = {"life_loss_ends_bootstrap": signalled, "learning_starts": 1000, "buffer": 1000}
    learner = DoubleDqn(SMALL, DQN.model_copy(update=changes))
    while not learner.replay.columns["ended"][:, 0].any():
        learner.advance()
    assert learner.replay.columns["stop"][:, 0].sum() == (5 if signalled else 1)


def test_replayed_stacks_never_span_two_games_or_the_rings_seam():
    batch = replay_of(np.zeros(50), ends=(37,), capacity=20, stack=3).sample(500, np.random.default_rng(0))
    assert set(batch.actions) == set(range(32, 47)) - {38, 39}
    assert np.array_equal(batch.frames[..., 0], batch.actions[:, None] + [-2, -1, 0])


@pytest.mark.parametrize("changed", [True, False])
def test_the_trained_variables_fold_exactly_into_the_plain_network(changed):
    network = QNetwork(THESIS_BREAKOUT, 4, DoubleDqnRecipe(frame_differences=changed, dueling=changed))
    random = np.random.default_rng(0)
    weights = {
        key: (array + 0.01 * random.normal(size=array.shape)).astype("f")
        for key, array in network.initial_weights(random).items()
    }
    frames = random.integers(256, size=(3, 4, 84, 84), dtype=np.uint8)
    trained = network.q_values(network.prepared(weights, tf.float32), network.inputs(network.tiled(frames)))
    graph = network.fold(weights)
    assert [graph.weights[f"{name}/kernel"].shape for name in ("conv1", "hidden", "scores")] == [
        (8, 8, 4, 32),
        (3136, 512),
        (512, 4),
    ]
    spec = storage.AgentSpec(game=THESIS_BREAKOUT, actions=4)
    for folded in (graph, network.fold(network.unfold(graph))):
        assert_close(Agent.from_graph(spec, folded).outputs(np.moveaxis(frames, 1, -1)).scores, trained.numpy())


def test_the_actor_critic_saves_the_network_that_it_trains():
    learner = ActorCritic(AtariSpec(rom="pong", size=20, stack=1), ActorCriticRecipe(parallel_games=2))
    memories = np.random.default_rng(0).uniform(-1, 1, (2, 512)).astype("f")
    trained = learner._forward(learner.adam.weights, learner._inputs(), memories)
    saved = Agent.from_graph(learner.spec, learner.graph()).outputs(
        np.moveaxis(learner.arena.frames(), 1, -1), memories
    )
    for found, expected in zip(saved, trained, strict=True):
        assert_close(found, expected.numpy())


def test_returns_against_worked_values():
    assert discounted_returns([1.0, 0.0, 2.0], [0.5, 0.0, 0.5], 4.0).numpy().tolist() == [1, 0, 4]


def test_the_learning_rate_holds_and_then_falls_to_zero():
    recipe = ActorCriticRecipe(steps=100, learning_rate=1.0)
    assert [recipe.rate_at(step) for step in (0, 60, 80, 100)] == pytest.approx([1, 1, 0.5, 0])


@pytest.mark.parametrize(("learner", "recipe"), [(DoubleDqn, DQN), (ActorCritic, ACTOR_CRITIC)])
@pytest.mark.slow
def test_a_resumed_training_equals_an_unbroken_one(tmp_path, monkeypatch, learner, recipe):
    final = []
    save = learner.save
    monkeypatch.setattr(
        learner, "save", lambda self, *arguments: (final.append(self.adam.arrays()), save(self, *arguments))
    )
    Training(SMALL, recipe, tmp_path / "store1").run(tmp_path / "unbroken")
    unbroken = final[-1]
    for step, how, error in (
        (136, lambda: os.kill(os.getpid(), signal.SIGINT), KeyboardInterrupt),
        (456, crash, MemoryError),
    ):
        with monkeypatch.context() as patch, pytest.raises(error):
            break_at(patch, learner, step, how)
            Training(SMALL, recipe, tmp_path / "store2").run(tmp_path / "resumed")
    saves = len(final)
    Training(SMALL, recipe, tmp_path / "store2").run(tmp_path / "resumed")
    assert len(final) == saves + 1, "it must go on from step 400"
    assert all(np.array_equal(unbroken[key], final[-1][key]) for key in unbroken)
    assert not np.array_equal(unbroken["scores/kernel"], final[0]["scores/kernel"])
    for name in (storage.WEIGHTS, storage.CURVE):
        assert (tmp_path / "unbroken" / name).read_bytes() == (tmp_path / "resumed" / name).read_bytes()
    assert list(tmp_path.glob("store1/*/tensorboard/events.*"))


@pytest.mark.slow
def test_continuing_starts_from_the_weights_and_their_step_and_lists_both_runs(tmp_path):
    Training(SMALL, DQN.model_copy(update={"steps": 200}), tmp_path).run(tmp_path / "first")
    graph = storage.read_graph(tmp_path / "first")
    learner = DoubleDqn(SMALL, DQN, graph, 200)
    while learner.step < 300:
        learner.advance()
    assert_close(learner.graph().weights["conv1/kernel"], graph.weights["conv1/kernel"], 1e-5)
    Training(SMALL, DQN, tmp_path, tmp_path / "first").run(tmp_path / "second")
    card = json.loads((tmp_path / "second" / storage.CARD).read_text())
    assert [(run["first_step"], run["last_step"]) for run in card["runs"]] == [(0, 200), (200, 600)]
    assert [int(row["step"]) for row in read_csv(tmp_path / "second" / storage.CURVE)] == list(range(20, 601, 20))


def test_a_cut_checkpoint_names_its_fix(tmp_path):
    training = Training(SMALL, DQN, tmp_path)
    training.folder.mkdir(parents=True)
    (training.folder / "checkpoint.npz").write_bytes(b"PK\x03\x04cut")
    with pytest.raises(InputError, match=r"cut or damaged.*delete"):
        training.run(tmp_path / "out")


def test_a_checkpoint_is_resumed_only_by_the_code_that_made_it(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("row.txt").write_text("100")
    Path("cropping.py").write_text(
        "def crop(screen):\n    return screen[int(open('row.txt').read()):, :, 0][:36, :36]\n"
    )
    game = AtariSpec(rom="breakout", size=36, preprocess="cropping:crop")
    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        break_at(patch, DoubleDqn, 210, crash)
        Training(game, DQN, tmp_path).run(tmp_path / "out")
    assert Training(game, DQN, tmp_path).has_checkpoint
    assert not Training(game, DQN, tmp_path, declared=[Path("row.txt")]).has_checkpoint
    with monkeypatch.context() as patch:
        patch.setattr("atari_saliency.training.run.library_digest", lambda module: "another trainer")
        assert not Training(game, DQN, tmp_path).has_checkpoint
    Path("row.txt").write_text("60")
    capsys.readouterr()
    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        break_at(patch, DoubleDqn, 2, crash)
        Training(game, DQN, tmp_path).run(tmp_path / "out")
    assert "Starting anew" in capsys.readouterr().out


class Corridor:
    """Shows a cue for one step. The action that names it opens a door, behind which any action earns 1."""

    def __init__(self, games):
        self.random, self.answers = np.random.default_rng(0), []
        self.cues = self.random.integers(2, size=games)
        self.doors = None

    def frames(self):
        frames = np.zeros((len(self.cues), 1, 36, 36), np.uint8)
        if self.doors is None:
            frames[self.cues == 0, :, :18] = frames[self.cues == 1, :, 18:] = 255
        else:
            frames[self.doors, :, :, :18] = 255
        return frames

    def step(self, actions):
        nothing = np.zeros(len(actions), bool)
        if self.doors is None:
            self.doors = actions == self.cues
            return nothing.astype(np.float32), nothing, nothing
        rewards, self.doors = self.doors.astype(np.float32), None
        self.answers.append(rewards.mean())
        self.cues = self.random.integers(2, size=len(actions))
        return rewards, nothing, ~nothing


@pytest.mark.slow
def test_double_dqn_learns_a_reward_that_only_the_bootstrap_reveals():
    recipe = DoubleDqnRecipe(
        steps=3200, parallel_games=8, batch=32, update_every=8, buffer=2000, learning_starts=200, target_every=20,
        return_steps=1, discount=0.5, exploration_steps=2000, learning_rate=1e-3, bfloat16=False,
    )  # fmt: skip
    learner = DoubleDqn(AtariSpec(rom="breakout", size=36, stack=1), recipe)
    learner.arena = Corridor(8)
    while learner.step < recipe.steps:
        learner.advance()
    assert np.mean(learner.arena.answers[-40:]) > 0.9, "guessing gives 0.25"
    scores = Agent.from_graph(learner.spec, learner.graph()).outputs(np.moveaxis(learner.arena.frames(), 1, -1)).scores
    assert_close(scores, 0.5 * np.eye(4)[learner.arena.cues], 0.1)


class CueGame:
    """Shows a cue, then two blank frames, and pays for the action that names the cue."""

    def __init__(self, games):
        self.random, self.clock, self.answers = np.random.default_rng(0), 0, []
        self.cues = self.random.integers(2, size=games)

    def frames(self):
        frames = np.zeros((len(self.cues), 1, 8, 8), np.uint8)
        if self.clock == 0:
            frames[self.cues == 0, :, :4] = frames[self.cues == 1, :, 4:] = 255
        return frames

    def step(self, actions):
        self.clock = (self.clock + 1) % 3
        ended, rewards = np.full(len(actions), self.clock == 0), np.zeros(len(actions), np.float32)
        if self.clock == 0:
            rewards[:] = actions == self.cues
            self.answers.append(rewards.mean())
            self.cues = self.random.integers(2, size=len(actions))
        return rewards, np.zeros_like(ended), ended


@pytest.mark.slow
def test_the_actor_critic_learns_a_task_that_needs_memory():
    learner = ActorCritic(AtariSpec(rom="breakout", size=8, stack=1), ActorCriticRecipe(rollout=6, centre_input=False))
    learner.arena = CueGame(16)
    for _ in range(250):
        learner.advance()
    assert np.mean(learner.arena.answers[-40:]) > 0.9, "without memory, 0.5 is the most"
    assert not learner.variables()["memories"].numpy().any(), "a game's end must clear its memory"


@pytest.mark.slow
@pytest.mark.long
def test_kept_checkpoints_change_no_training_and_are_audited_side_by_side(tmp_path):
    recipe = DQN.model_copy(update={"steps": 400, "evaluate_every": 400})
    Training(SMALL, recipe, tmp_path / "store1").run(tmp_path / "plain")
    Training(SMALL, recipe.model_copy(update={"keep_every": 200}), tmp_path / "store2").run(tmp_path / "kept")
    assert (tmp_path / "plain" / storage.WEIGHTS).read_bytes() == (tmp_path / "kept" / storage.WEIGHTS).read_bytes()
    audit = atari_saliency.audit(tmp_path / "kept", games=5, steps=10, grid=0)
    assert list(audit.tables) == ["kept@200", "kept@400", "kept"]
    assert audit.tables["kept@400"] == audit.table
    assert "kept@200 and kept@400" in audit.answer
    assert "Over its training" in audit.page()
