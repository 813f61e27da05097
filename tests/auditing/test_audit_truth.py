"""The audit against environments whose truth is known. `python tests/test_audit_truth.py 0 300` runs many more."""

import sys
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from lamps import KINDS, REGIONS, CostFree, Lamps, Task
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack

import atari_saliency


def audit_of(policy, env, **plan):
    return atari_saliency.audit(atari_saliency.load_agent(policy, env=env), **plan)


def findings(audit):
    return {part: row["finding"] for part, row in audit.table.items()}


def check_task(seed):
    task = Task.drawn(seed)
    found = findings(audit_of(task.policy, lambda: Lamps(task), regions=REGIONS, things=task.things, seed=100 * seed))
    is_shared = len(task.lamps) > 1
    for part, finding in found.items():
        if part not in task.read_parts:
            assert finding == "ignores", (task, part, found)
        elif is_shared and part != "image":
            assert finding == "redundant", (task, part, found)
        elif task.kind in ("early", "rare"):
            # One step in an episode may give too little return to show the cost.
            assert finding not in ("ignores", "never differs", "not tested"), (task, part, found)
        else:
            assert finding == "relies", (task, part, found)


def has_false_finding(seed):
    regions = {f"lamp {lamp}": (0, lamp, 8, lamp + 1) for lamp in range(20)}
    audit = audit_of(CostFree.policy, lambda: CostFree(seed), regions=regions, seed=100 * seed, states=2)
    return bool({"relies", "misled"} & set(findings(audit).values()))


@pytest.mark.slow
@pytest.mark.parametrize(
    "seed", [pytest.param(seed, marks=[pytest.mark.long] * (seed in (2, 3, 7, 9))) for seed in range(len(KINDS))]
)
def test_every_part_gets_the_finding_that_it_was_built_for(seed):
    check_task(seed)


@pytest.mark.slow
@pytest.mark.long
def test_few_audits_of_twenty_cost_free_parts_hold_any_false_finding():
    assert sum(map(has_false_finding, range(100))) <= 10


def test_a_group_is_named_with_its_figures_and_only_changes_what_was_asked():
    task = Task("copies", 20, (1, 3, 4))
    audit = audit_of(task.policy, lambda: Lamps(task), regions=REGIONS, games=12)
    (group,) = audit.redundant
    assert group["parts"] == audit.table["lamp 3"]["group"] == ["lamp 1", "lamp 3", "lamp 4"]
    assert group["score_low"] < 0 < group["score_high"] < 1
    assert "Each of 3 regions (lamp 1, lamp 3 and lamp 4) passes alone, but they matter together" in audit.answer
    assert [audit.table["lamp 0"][key] for key in ("score_low", "score", "score_high")] == [1, 1, 1]
    alone = audit_of(task.policy, lambda: Lamps(task), regions=REGIONS, games=12, only="lamp 1")
    assert findings(alone) == {"lamp 1": "ignores"}
    assert "may hold a copy" in alone.answer


def test_a_limit_that_cuts_episodes_is_told_and_no_part_is_then_ignored():
    task = Task("late", 60, (2,))
    audit = audit_of(task.policy, lambda: Lamps(task), regions=REGIONS, games=8, steps=30)
    assert set(findings(audit).values()) == {"undecided"}
    assert "The limit of 30 steps cut 8 of 8 episodes" in audit.answer


class Slider(gymnasium.Env):
    """A block moves along by two pixels a step. Naming its half earns a point."""

    observation_space = spaces.Box(0, 255, (16, 16, 1), np.uint8)
    action_space = spaces.Discrete(2)

    def observation(self):
        image = np.zeros((16, 16, 1), np.uint8)
        image[6:9, self.x : self.x + 2] = 255
        return image

    def move(self):
        self.x = (self.x + 2) % 16

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.time, self.x = 0, 2 * int(self.np_random.integers(7))
        self.move()
        return self.observation(), {}

    def step(self, action):
        reward = float(action == (self.x >= 8))
        self.time += 1
        self.move()
        return self.observation(), reward, self.time == 24, False, {}


def half_of_the_block(images):
    return np.stack([images[:, :, :8, -1].mean((1, 2)), images[:, :, 8:, -1].mean((1, 2))], -1)


class WithCopy(Slider):
    """The vector's copy of the place is made from a local variable, which no edit can reach."""

    observation_space = spaces.Dict(image=Slider.observation_space, state=spaces.Box(0, 16, (1,), np.float32))

    def move(self):
        self.x = self.copy = 2 * int(self.np_random.integers(8))

    def observation(self):
        return {"image": super().observation(), "state": np.float32([self.copy])}


class WithCache(Slider):
    def move(self):
        super().move()
        self.left = 1 * self.x

    def observation(self):
        return Slider.observation(SimpleNamespace(x=self.left))


class Uncopyable(Slider):
    def __init__(self):
        self.messages = iter(each for each in ())


def from_the_copy(observation):
    return np.eye(2, dtype=np.float32)[(observation["state"][:, 0] >= 8).astype(int)]


@pytest.mark.parametrize(
    ("env", "policy", "reason"),
    [
        (WithCopy, from_the_copy, "does not reach a vector"),
        (WithCache, half_of_the_block, "also changes the attribute left"),
        (Uncopyable, half_of_the_block, "cannot be copied"),
    ],
)
def test_an_edit_that_cannot_be_isolated_is_not_tested_and_says_why(env, policy, reason):
    audit = audit_of(policy, env, things={"block": "x"}, only="block", games=6)
    row = audit.table["block"]
    assert (row["finding"], row["changes"], row["score"]) == ("not tested", None, None)
    assert reason in row["reason"] and reason in audit.answer
    assert not audit.check("block.changes<0.05")


def test_naming_the_copy_too_mends_the_edit():
    audit = audit_of(from_the_copy, WithCopy, things={"block": ["x", "copy"]}, only="block", games=8)
    assert findings(audit) == {"block": "relies"}


@pytest.mark.parametrize(
    "wrapped",
    [
        lambda: gymnasium.wrappers.NormalizeReward(Slider()),
        lambda: VecFrameStack(DummyVecEnv([Slider]), 3),
    ],
)
def test_wrappers_change_nothing_of_an_objects_figures(wrapped):
    bare, found = (audit_of(half_of_the_block, env, things={"x": "x"}, only="x", games=8) for env in (Slider, wrapped))
    assert found.table["x"]["score"] == bare.table["x"]["score"]
    assert found.table["x"]["changes"] == pytest.approx(bare.table["x"]["changes"], abs=0.02)
    assert findings(found) == {"x": "relies"}


def test_a_moved_object_keeps_moving():
    """This policy reads only whether the block moves, and never where it is."""

    class Moving(Slider):
        def step(self, action):
            observation, _, is_over, *rest = super().step(action)
            return observation, float(action), is_over, *rest

    def sees_motion(images):
        moves = (images[..., 0] != images[..., 1]).any((1, 2))
        return np.eye(2, dtype=np.float32)[moves.astype(int)]

    audit = audit_of(sees_motion, lambda: VecFrameStack(DummyVecEnv([Moving]), 2), things={"x": "x"}, only="x")
    assert audit.table["x"]["differs"] > 0.7
    assert audit.table["x"]["changes"] < 0.03


def test_an_object_is_reached_in_the_older_vectors_of_a_stack():
    class Twice(WithCopy):
        def observation(self):
            return {"image": Slider.observation(self), "state": np.float32([self.x])}

    audit = audit_of(from_the_copy, lambda: VecFrameStack(DummyVecEnv([Twice]), 2), things={"x": "x"}, only="x")
    assert audit.table["x"]["changes"] > 0.4


@pytest.mark.slow
@pytest.mark.long
def test_pongs_objects_are_moved_inside_the_usual_wrappers_or_said_to_be_untested():
    def reads_the_opponent(images):
        rows = (abs(images[:, 14:77, 8:11, -1] - images[:, 14:15, :1, -1]) > 20).any(-1)
        return np.eye(6, dtype=np.float32)[2 + (rows.argmax(-1) > 25)]

    def pong(name="ale_py:PongNoFrameskip-v4"):
        return VecFrameStack(make_atari_env(name), 4)

    plan = {"games": 5, "steps": 60, "states": 8, "only": ["opponent", "player"]}
    table = audit_of(reads_the_opponent, pong, **plan).table
    assert table["opponent"]["changes"] > 0.1
    assert (table["player"]["changes"], table["player"]["differs"] > 0.5) == (0, True)
    sticky = audit_of(reads_the_opponent, lambda: pong("ale_py:PongNoFrameskip-v0"), **plan)
    assert set(findings(sticky).values()) == {"not tested"}
    assert "sticky actions" in sticky.answer


if __name__ == "__main__":
    for own_seed in range(int(sys.argv[1]), int(sys.argv[2])):
        check_task(own_seed)
