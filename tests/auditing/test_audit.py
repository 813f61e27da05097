"""Agents whose answer is known, audited in the real emulator and in small environments of our own."""

import json
import re
from types import SimpleNamespace

import chase
import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from helpers import ROOT, batch_of, run, small_agent
from torch import nn

import atari_saliency
from atari_saliency import InputError
from atari_saliency.auditing.contrasts import contrasts, pairs_to_compare
from atari_saliency.auditing.findings import table_of
from atari_saliency.auditing.records import AuditResult
from atari_saliency.pipeline.yaml_files import yaml_text

SIDE = 24
LAMPS = {"left lamp": (0, 0, 4, 8), "right lamp": (0, 16, 4, 24)}


def findings(audit):
    return {part: row["finding"] for part, row in audit.table.items()}


class Cue(gymnasium.Env):
    """A square in the lower half is left or right, and naming where it was `delay` steps ago earns a point."""

    observation_space = spaces.Box(0, 255, (SIDE, SIDE, 1), np.uint8)
    action_space = spaces.Discrete(2)

    def __init__(self, delay=0, leaking=None):
        self.delay, self.leaking = delay, leaking

    def _next(self):
        self.sides.append(side := self.np_random.integers(2))
        picture = np.zeros((SIDE, SIDE, 1), np.uint8)
        picture[16:20, 4 + 12 * side : 8 + 12 * side] = 255
        for name, (top, left, bottom, _) in LAMPS.items():
            shown = side ^ (self.np_random.random() < (0.1 if name == self.leaking else 0.5))
            picture[top:bottom, left + 4 * shown : left + 4 * shown + 4] = 255
        return picture

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.sides = []
        return self._next(), {}

    def step(self, action):
        reward = float(len(self.sides) > self.delay and action == self.sides[-1 - self.delay])
        return self._next(), reward, False, len(self.sides) > 30, {}


def stacked():
    frames = gymnasium.wrappers.ReshapeObservation(Cue(), (SIDE, SIDE))
    return gymnasium.wrappers.FrameStackObservation(frames, 3)


def newest(frames):
    return np.stack([frames[:, -1, 16:20, left : left + 4].sum((1, 2), dtype=float) for left in (4, 16)], -1)


@pytest.fixture(scope="module")
def of_newest():
    return atari_saliency.audit(atari_saliency.load_agent(newest, env=stacked), games=12, grid=2)


def test_an_agent_that_reads_the_newest_frame_with_its_top_cut_off_is_described_so(of_newest):
    assert findings(of_newest) == {
        **dict.fromkeys(["line 1, column 1", "line 1, column 2", "frame t-2", "frame t-1"], "ignores"),
        **dict.fromkeys(["line 2, column 1", "line 2, column 2", "frame t"], "relies"),
    }
    # The frame before shows the other side every other time, which is as good as guessing.
    row = of_newest.table["frame t"]
    assert row["changes_low"] < 0.5 < row["changes_high"]
    assert row["score_low"] < 0 < row["score_high"]
    assert of_newest.table["frame t-1"]["score"] == 1
    relied = sorted((row["score"], part) for part, row in of_newest.table.items() if row["finding"] == "relies")
    in_order = ".*".join(part for _, part in relied)
    assert re.match(rf"It relies on .*{in_order}, the costliest first\. It ignores .*\(t-2 and t-1\)", of_newest.answer)


def test_ignoring_needs_an_upper_bound():
    few = atari_saliency.audit(atari_saliency.load_agent(newest, env=stacked), games=5, states=2, grid=0)
    assert (few.table["frame t-1"]["changes"], few.table["frame t-1"]["finding"]) == (0, "undecided")
    assert "ignores" not in few.answer


class Long(Cue):
    def step(self, action):
        picture, reward, *_ = super().step(action)
        return picture, reward, False, len(self.sides) > 1000, {}


def test_the_answer_says_when_a_normalised_return_comes_from_fewer_episodes(of_newest):
    agent = atari_saliency.load_agent(lambda pictures: newest(pictures[:, None, ..., 0]), env=Long)
    audit = atari_saliency.audit(agent, games=12, grid=0, regions={"cue": (16, 0, 20, 24)})
    assert audit.table["cue"]["episodes"] == 6
    assert audit.answer.endswith("12 whole episodes. For 1 part, the normalised return comes from only 6 episodes.")
    assert of_newest.answer.endswith("The audit covers 12 whole episodes.")


class WithBonus(Cue):
    """The action also names the side of the left lamp, which earns a fiftieth of a point."""

    action_space = spaces.Discrete(4)

    def _next(self):
        picture = super()._next()
        self.lamp = picture[0, 4, 0] > 0
        return picture

    def step(self, action):
        bonus = 0.02 * (action // 2 == self.lamp)
        picture, reward, *rest = super().step(action % 2)
        return picture, reward + bonus, *rest


def test_a_sure_but_tiny_loss_is_called_slight():
    def policy(pictures):
        return np.eye(4)[(pictures[:, 17, 17, 0] > 0) + 2 * (pictures[:, 0, 4, 0] > 0)]

    regions = {"cue": (16, 0, 20, 24), "lamp": LAMPS["left lamp"]}
    audit = atari_saliency.audit(atari_saliency.load_agent(policy, env=WithBonus), games=12, regions=regions, grid=0)
    assert findings(audit) == {"cue": "relies", "lamp": "relies"}
    assert audit.table["lamp"]["score"] == pytest.approx(1 - 0.01 / 0.51, abs=0.005)
    assert audit.answer.startswith("It relies on the region cue and the region lamp (slightly), ")


class Remembering(nn.Module):
    """Its memory is a queue of the last few cues."""

    def __init__(self, delay):
        super().__init__()
        self.cell = nn.RNNCell(1, delay + 1, nonlinearity="relu", bias=False)
        self.cell.weight_ih.data[:] = torch.eye(delay + 1)[:, :1]
        self.cell.weight_hh.data[:] = torch.diag(torch.ones(delay), -1)

    def forward(self, pictures, memory):
        memory = self.cell(pictures[:, 17, 17].float() / 255, memory)
        return torch.cat([0.5 - memory[:, -1:], memory[:, -1:] - 0.5], -1), memory


@pytest.mark.parametrize("delay", [1, 3])
def test_an_agent_that_remembers_exactly_so_many_steps_is_described_so(delay):
    agent = atari_saliency.load_agent(Remembering(delay), env=lambda: Cue(delay))
    audit = atari_saliency.audit(agent, games=8, grid=0)
    assert f"It remembers exactly {delay} step" in audit.answer
    assert findings(audit)[f"memory beyond {delay - 1}"] == "relies"


def pupil_of(leaking):
    """Cloned from a teacher who reads the cue. To the pupil the cue is too faint, so it takes the shortcut."""
    game = Cue(leaking=leaking)
    pictures = np.stack([game.reset(seed)[0] for seed in range(600)]).astype(np.float32)
    labels = torch.tensor(pictures[:, 17, 17, 0] > 0).long()
    pictures[:, 8:] *= 0.001
    pupil = nn.Sequential(nn.Flatten(), nn.Linear(SIDE * SIDE, 2))
    nn.init.zeros_(pupil[1].weight)
    optimiser = torch.optim.SGD(pupil.parameters(), 0.02)
    for _ in range(100):
        optimiser.zero_grad()
        nn.functional.cross_entropy(pupil(torch.tensor(pictures / 255)), labels).backward()
        optimiser.step()
    return pupil


def test_each_of_two_pupils_is_flagged_for_its_own_lamp_and_cleared_of_the_other():
    for own, other in (list(LAMPS), list(LAMPS)[::-1]):
        agent = atari_saliency.load_agent(pupil_of(own), env=lambda own=own: Cue(leaking=own))
        audit = atari_saliency.audit(agent, regions=LAMPS, games=10)
        assert findings(audit) == {own: "relies", other: "ignores"}
        assert audit.answer.startswith(f"It relies on the region {own}. It ignores the region {other}")


@pytest.mark.slow
@pytest.mark.long
def test_the_manuals_ball_follower_relies_on_the_ball_and_the_paddle_and_not_on_the_bricks(tmp_path, monkeypatch):
    code = re.findall(r"```python\n([^`]*def follow_ball[^`]*)```", (ROOT / "docs/own-agents.md").read_text())[0]
    (tmp_path / "audited_follower.py").write_text(code)
    monkeypatch.chdir(tmp_path)
    view = {"preprocess": "audited_follower:frame", "size": 72, "stack": 1, "frames_per_step": 2}
    audit = atari_saliency.audit(
        atari_saliency.load_agent("audited_follower:follow_ball", "breakout", **view), games=8, grid=0
    )
    assert findings(audit) == {"ball": "relies", "paddle": "relies", "bricks": "undecided"}
    # The few steps at which the ball would hit a moved brick are not tested, so `ignores` is not earned.
    bricks = audit.table["bricks"]
    assert (bricks["changes"], bricks["score_low"]) == (0, 1) and 0 < bricks["failed"] < 0.01
    assert "hit something" in bricks["reason"]


def test_own_things_vectors_and_continuous_actions():
    def steer(state):
        return chase.steering()(torch.tensor(state["view"])).detach().numpy()

    agent = atari_saliency.load_agent(steer, env=lambda: chase.WithVectors(chase.continuous()))
    audit = atari_saliency.audit(agent, things={"target": "target", "decoy": "decoy"}, games=10, grid=0)
    ignored = dict.fromkeys(("decoy", "clock", "clock[0]", "clock[1]"), "ignores")
    assert findings(audit) == {"target": "relies", "view": "relies", **ignored}
    assert "of its usual spread" in audit.answer


def top_half(frames):
    return np.stack([frames[:, -1, :4, left : left + 4].sum((1, 2), dtype=float) for left in (0, 4)], -1)


def test_two_agents_are_said_to_differ_where_they_do_and_a_copy_is_not():
    agents = {name: atari_saliency.load_agent(own, env=stacked) for name, own in (("a", newest), ("b", top_half))}
    audit = atari_saliency.audit({**agents, "<copy>": agents["a"]}, games=12, grid=2)
    differing = {(each.first, each.second, each.part) for each in audit.contrasts if each.differs}
    assert {("a", "b", "line 1, column 1"), ("a", "b", "line 2, column 2")} <= differing
    assert "a and <copy> are not shown to differ" in audit.answer
    assert audit["b"].answer.startswith("This agent is not shown to beat a random policy")
    assert "<copy>" not in audit.page()
    with pytest.raises(InputError, match="several agents"):
        _ = audit.table


def test_copies_on_other_seeds_are_seldom_said_to_differ_and_intervals_cover():
    """One long audit, cut into short ones."""
    agent = atari_saliency.load_agent(newest, env=stacked)
    whole = atari_saliency.audit(agent, games=120, states=8, grid=0, regions={"cue": (12, 0, 24, 24)}).results["agent"]
    random = np.random.default_rng(0)
    differ, covers = [], []
    for _ in range(200):
        order = random.permutation(120)
        games = [[whole.games[index] for index in own] for own in (order[:16], order[16:32])]
        halves = {name: whole.model_copy(update={"games": own}) for name, own in zip("ab", games, strict=True)}
        differ.append(any(each.differs for each in contrasts(halves, [("a", "b")])))
        row = table_of(halves["a"])["cue"]
        covers.append([row["changes_low"] < 0.5 < row["changes_high"], row["score_low"] < 0 < row["score_high"]])
    assert np.mean(differ) <= 0.05
    assert np.mean(covers, 0).min() > 0.92


def test_a_result_opens_again_and_the_page_has_a_state_for_each_part(of_newest, tmp_path):
    of_newest.results["agent"].write(tmp_path / "audit.json")
    assert table_of(AuditResult.read(tmp_path / "audit.json")) == of_newest.table
    page = of_newest.page()
    assert page.count("<image") == 2 + 2 * len(of_newest.table)
    assert not re.search(r'(src|href)="(?!data:|#)', page)


def test_the_command_prints_json_and_saves_the_page(cli, tmp_path):
    small = ("--games", 5, "--steps", 12, "--region", "score=0,0,10,84")
    printed = json.loads(cli("audit", "agent2", *small, "--json", "--out", tmp_path / "audit.html").out)
    assert {"ball", "score", "frame t"} <= printed["agent2"].keys()
    assert printed["agent2"]["score"]["finding"] == "never differs"
    assert "What agent2 depends on" in (tmp_path / "audit.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--region", "low=70,0,210,160"], "84 lines of 84 pixels"),
        (["--region", "0,0,5,5"], "as in --region score="),
        (["--region", "ball=0,0,5,5"], "two parts would be called ball"),
        (["--thing", "lamp=300"], "from 0 to 127"),
        (["--games", "2"], "games"),
        (["--out", "audit.pdf"], ".html"),
    ],
)
def test_bad_input_is_refused_before_any_game(refused, arguments, message):
    assert message in refused("audit", "agent2", *arguments)


@pytest.mark.parametrize("method", ["vanilla_gradients", "integrated_gradients", "deeplift", "lrp"])
def test_maps_for_each_frame_add_up_and_leave_an_unread_frame_empty(method):
    agent = small_agent(stack=3)
    agent.network.graph.weights["conv1/kernel"][:, :, 1] = 0
    agent = type(agent).from_graph(agent.spec, agent.network.graph)
    states = batch_of(agent).observations
    frames = atari_saliency.explain(agent, method, states, per_frame=True)
    assert frames.shape == states.shape
    assert [bool(frames[..., frame].any()) for frame in range(3)] == [True, False, True]
    np.testing.assert_allclose(frames.sum(-1), atari_saliency.explain(agent, method, states), atol=1e-5)


def test_a_method_without_maps_for_each_frame_says_so(agent2):
    with pytest.raises(InputError, match="gradcam has one map for all frames"):
        atari_saliency.explain(agent2, "gradcam", batch_of(agent2), per_frame=True)


@pytest.mark.slow
@pytest.mark.long
def test_the_stage_gives_metrics_plots_and_a_comparison(tmp_path, monkeypatch, cli, refused):
    run("atari-saliency", "init", tmp_path, cwd=ROOT)
    monkeypatch.chdir(tmp_path)
    params = {
        "audit": {"agents": ["mine"], "games": 5, "steps": 16, "grid": 0},
        "agents": {"mine": {"file": "models/pretrained/agent2"}},
    }
    (tmp_path / "params.yaml").write_text(yaml_text(params))
    assert "The whole audit is in plots/audit.html" in cli("run").out
    assert json.loads(run("dvc", "status", "--json", cwd=tmp_path).stdout).keys() <= {"check"}
    assert "ball.changes" in run("dvc", "metrics", "show", cwd=tmp_path).stdout
    assert "frame t-1" in run("dvc", "plots", "show", "--json", "plots/audit.csv", cwd=tmp_path).stdout
    run("git", "add", "--all", cwd=tmp_path)
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-m", "Audit", cwd=tmp_path)

    params["audit"] |= {"seed": 5, "regions": {"wall": [0, 0, 84, 4]}}
    (tmp_path / "params.yaml").write_text(yaml_text(params))
    assert "stale" in refused("compare", "HEAD", "workspace")
    cli("run")
    said = cli("compare", "HEAD", "workspace").out
    assert re.search(r"mine +ball +changes +within noise", said)
    assert re.search(r"mine +wall +changes +added", said)

    assert "Published 1 audit" in cli("publish", "mine").out
    page = tmp_path / "docs/results/mine/audits.md"
    written = page.read_text()
    assert re.search(r"^\| wall \| ", written, re.MULTILINE)
    page.unlink()
    cli("report", page.parent)
    assert page.read_text() == written
    params["audit"]["seed"] = 6
    (tmp_path / "params.yaml").write_text(yaml_text(params))
    cli("run")
    assert "no finished result here fits" in refused("publish", "mine")


def test_the_first_and_last_checkpoint_are_found_by_their_steps_and_not_by_their_names():
    results = {f"mine@{step}": SimpleNamespace(step=step) for step in (1000, 200, 900)}
    assert pairs_to_compare(results) == [("mine@200", "mine@1000")]
