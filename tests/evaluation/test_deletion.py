import numpy as np
import pytest
from helpers import assert_close, batch_of, finish, loaded, method_ref, small_agent
from scipy.ndimage import gaussian_filter

import atari_saliency
from atari_saliency.agents.agent import Outputs
from atari_saliency.agents.player import decide, play
from atari_saliency.core.errors import InputError
from atari_saliency.core.ranks import nested_tops, top_pixels
from atari_saliency.environments.rules import Rules
from atari_saliency.environments.states import Batch
from atari_saliency.evaluation.closed_loop import offline
from atari_saliency.evaluation.closed_loop.baselines import find_starts, read_starts, write_starts
from atari_saliency.evaluation.closed_loop.curves import auc
from atari_saliency.evaluation.closed_loop.deletion import DeletedEpisodes, Deletion
from atari_saliency.evaluation.closed_loop.findings import summarise_pointing
from atari_saliency.evaluation.closed_loop.measuring import Shared, explain_recording, measure_method, prepare
from atari_saliency.evaluation.closed_loop.offline import OfflineCurve, check_offline
from atari_saliency.evaluation.closed_loop.protocol import DeletionPlan, Protocol, RecordingPlan, treatment
from atari_saliency.evaluation.closed_loop.recording import Recording, record
from atari_saliency.methods.deletion import Treatment
from atari_saliency.methods.fills import GreyFill
from atari_saliency.methods.references import make_maps


def recorded(agent, seeds, starts=None, **plan):
    return finish(record(loaded(agent), Rules(), RecordingPlan(**plan), seeds, starts or {}))


def test_ties_are_broken_by_seeded_chance_and_never_by_place():
    flat = np.zeros((10, 10))
    flat[9, 9], flat[0, 0] = 1, -1
    chosen = np.stack([top_pixels(flat, 50, seed) for seed in range(400)])
    assert set(chosen.sum((1, 2))) == {50}
    assert chosen[:, 9, 9].all()
    assert not chosen[:, 0, 0].any()
    assert np.abs(chosen.mean(0).ravel()[1:-1] - 0.5).max() < 0.1
    assert np.array_equal(chosen[5], top_pixels(flat, 50, 5))
    assert (top_pixels(flat, 20, 5) <= chosen[5]).all()


def test_the_time_of_a_map_is_the_mean_over_all_states_after_a_warm_up(monkeypatch):
    agent, clock = small_agent(), [0.0]

    def slow_to_start_and_on_later_states(agent, batch):
        clock[0] += np.where(batch.seeds < 7 + 16, 1, 6).sum() if clock[0] else 1000
        return np.zeros(batch.observations.shape[:3])

    monkeypatch.setattr("time.perf_counter", lambda: clock[0])
    method = method_ref(slow_to_start_and_on_later_states)
    assert finish(make_maps(loaded(agent), method, batch_of(agent, count=20))).seconds == 16 + 4 * 6


def test_each_treatment_against_a_worked_frame():
    observations = np.array([[[[7, 7], [50, 60]], [[7, 90], [30, 40]]]], np.uint8)
    maps = np.array([[[4, 3], [2, -9]]], np.float32)

    def treated(test):
        result = treatment(test, GreyFill(7))(Batch(observations, None, None, None, np.array([0])), maps, 50)
        return result.observations.reshape(4, 2).tolist(), result.effective[0]

    assert treated("deletion") == ([[7, 7], [7, 7], [7, 90], [30, 40]], 0.5)
    assert treated("least_first") == ([[7, 7], [50, 60], [7, 7], [7, 7]], 1)
    assert treated("insertion") == ([[7, 7], [50, 60], [7, 7], [7, 7]], 0.5)
    assert treated("changed_only") == ([[7, 7], [7, 7], [7, 7], [30, 40]], 1)
    blur = np.rint(gaussian_filter(observations[0].astype(float), (3, 3, 0), mode="reflect"))
    assert treated("blur_fill")[0] == [*blur[0].tolist(), [7, 90], [30, 40]]


@pytest.mark.parametrize("name", ["agent2", "recurrent"])
@pytest.mark.parametrize("lead_in", [0, 60])
@pytest.mark.slow
def test_deleting_nothing_replays_the_undeleted_game(name, lead_in, request, tmp_path):
    agent, rules, seeds = request.getfixturevalue(name), Rules(step_limit=120, lead_in=lead_in), (0, 1, 2)
    write_starts(tmp_path / "starts.npz", finish(find_starts(loaded(agent), rules, seeds)))
    starts = read_starts(tmp_path / "starts.npz")
    undeleted = play(agent, rules, seeds, starts=starts)
    played = DeletedEpisodes(
        loaded(agent), method_ref("vanilla_gradients"), rules, GreyFill(0), "deletion", (0.0,) * 3, seeds, starts
    ).run()
    assert [game.course for game in played.games] == [each.digest for each in undeleted]
    assert sum(each.clipped_return for each in undeleted) > 0


def test_maps_see_clean_frames_and_the_memory_of_what_the_agent_really_saw(recurrent):
    seen = []

    def spy(agent, batch):
        seen.append(batch)
        return np.zeros(batch.observations.shape[:3])

    DeletedEpisodes(
        loaded(recurrent), method_ref(spy), Rules(step_limit=6), GreyFill(0), "deletion", (100.0,), (0,), {}
    ).run()
    memory = recurrent.blank_memories(1)
    for batch in seen:
        assert batch.observations.any() and batch.previous.any()
        assert np.array_equal(batch.memories, memory)
        memory = recurrent.outputs(np.zeros_like(batch.observations), memory).memories
    assert len({batch.seeds[0] for batch in seen}) == 6


@pytest.mark.slow
def test_a_lead_in_starts_in_a_running_game_and_goes_on_as_that_game(recurrent):
    weak, rules = small_agent(), Rules(lead_in=2000, step_limit=2000)
    whole = play(weak, rules, range(6))
    starts = finish(find_starts(loaded(weak), rules, range(6)))
    rest = play(weak, rules, range(6), starts=starts)
    skipped = [len(game) - len(part) for game, part in zip(whole, rest, strict=True)]
    assert all(part.end == "over" and len(part) > 0 for part in rest)
    assert min(skipped) >= 0
    assert len(set(skipped)) > 3

    full = recorded(recurrent, [3], steps=60).states
    late = recorded(recurrent, [3], finish(find_starts(loaded(recurrent), Rules(lead_in=40), [3])), steps=60).states
    first = late.steps[0]
    assert first > 0
    assert np.array_equal(late.scores[: 60 - first], full.scores[first:])
    assert np.array_equal(late.colour[0], full.colour[first])


def test_replaying_a_recording_gives_its_outputs_and_memory_resets_between_games(recurrent, tmp_path):
    recorded(recurrent, [0, 1], steps=40).write(tmp_path / "r.npz", loaded(recurrent))
    recording = Recording.read(tmp_path / "r.npz", loaded(recurrent)).states
    assert recording.colour.shape == (80, 210, 160, 3)
    for index, observation in enumerate(recording.observations):
        if recording.steps[index] == 0:
            memory = recurrent.blank_memories(1)
        assert np.allclose(recording.memories[index], memory, atol=1e-4)
        scores, _, memory = recurrent.outputs(observation[None], memory)
        assert np.allclose(scores[0], recording.scores[index], atol=1e-3)
    with pytest.raises(InputError, match="not a recording of this agent"):
        Recording.read(tmp_path / "r.npz", loaded(small_agent()))
    (tmp_path / "r.npz").write_bytes((tmp_path / "r.npz").read_bytes()[:9000])
    with pytest.raises(InputError, match="cut or damaged"):
        Recording.read(tmp_path / "r.npz", loaded(recurrent))


def test_sampled_actions_follow_the_softmax():
    from types import SimpleNamespace

    agent, count = small_agent(action_rule="sampled"), 4000
    environments = [SimpleNamespace(seed=0, steps=step) for step in range(count)]
    outputs = Outputs(np.log(np.tile([0.1, 0.2, 0.3, 0.4], (count, 1))), None, agent.blank_memories(count))
    actions = decide(agent, SimpleNamespace(environments=environments, vectors=None), outputs).actions
    assert np.bincount(actions) / count == pytest.approx([0.1, 0.2, 0.3, 0.4], abs=0.025)


def ball_and_paddle(observations):
    """Breakout's field below the bricks holds nothing else."""
    found = np.zeros(observations.shape[:3], np.float32)
    found[:, 32:, 5:79] = observations[:, 32:, 5:79].any(-1)
    return found


def follows_the_ball(observations):
    scores = np.zeros((len(observations), 4))
    for row, frames in enumerate(observations[:, :, 5:79]):
        ball, before, paddle = (
            np.argwhere(part) for part in (frames[32:81, :, -1], frames[32:81, :, -2], frames[82, :, -1])
        )
        gap = 0
        if len(ball) and len(paddle):
            speed = ball[:, 1].mean() - before[:, 1].mean() if len(before) else 0
            gap = ball[:, 1].mean() + 2 * speed - paddle.mean()
        scores[row, 2 if gap > 4 else 3 if gap < -4 else 0] = 1
    return scores


@pytest.mark.slow
@pytest.mark.long
def test_a_planted_player_shows_the_true_map_and_ignores_the_reversed_one():
    player = atari_saliency.load_agent(follows_the_ball, "breakout")
    true = (lambda agent, batch: ball_and_paddle(batch.observations)), {}
    last = (lambda agent, batch: -ball_and_paddle(batch.observations)), {}
    methods = {"true": true, "last": last, "random": ("random", {}), "random_foreground": ("random_foreground", {})}
    ranking = atari_saliency.rank(player, methods, games=10, step_limit=250, percentages=[1])
    assert ranking.table["true"]["recommended"], ranking
    assert ranking.table["true"]["auc_high"] < 0.4
    assert ranking.answer.startswith("Trust true")
    replayed = ranking._verdict.results["last"]
    assert [game.course for game in replayed.of("deletion")] == [game.course for game in replayed.of("undeleted")]
    assert ranking.table["last"]["auc"] == 1


def test_rank_refuses_a_percentage_that_deletes_no_pixel(agent2):
    with pytest.raises(InputError, match=r"0.005 % of 7,056 pixels deletes none; use at least 0.014"):
        atari_saliency.rank(agent2, ["random"], percentages=[0.005, 1])


@pytest.mark.slow
def test_stopping_at_the_threshold_does_not_depend_on_how_many_blocks_run_at_once(agent2, monkeypatch):
    monkeypatch.setattr("atari_saliency.evaluation.closed_loop.protocol.THRESHOLD", 0.9)
    protocol = Protocol(games=3, step_limit=90, percentages=(0.01, 99.0, 99.5, 100.0))
    agent, method = loaded(agent2), method_ref("random")
    shared = Shared.of(
        agent, finish(prepare(agent, protocol, RecordingPlan(games=1, steps=9, spread=2, random_games=1)))
    )
    maps, _ = finish(explain_recording(agent, method, shared))
    plan = DeletionPlan(games=3, block=2, stop_at_threshold=True)
    one, many = (finish(measure_method(agent, method, protocol, plan, shared, maps, n))[0] for n in (1, 7))
    assert one.percents() == [0.01, 99.0]
    assert one == many
    assert auc(one).value is None


def test_offline_curves_against_deleting_everything():
    agent = small_agent()
    batch = batch_of(agent, count=40)
    blank, clean = agent.outputs(np.zeros_like(batch.observations)).scores, agent.outputs(batch.observations).scores
    nothing, everything = OfflineCurve(
        loaded(agent),
        batch,
        np.zeros((40, 12, 12)),
        Treatment(GreyFill(agent.spec.fill)),
        (0, 100),
        agent.spec.head,
    ).run()
    assert (nothing.drop, nothing.actions_changed) == (0, 0)
    assert_close(everything.drop, (clean.max(-1) - blank[range(40), batch.actions]).mean())
    assert everything.actions_changed == np.mean(blank.argmax(-1) != batch.actions)


def test_randomisation_and_noise_tell_a_map_of_the_network_from_a_map_of_the_screen():
    agent = small_agent(size=24)
    batch, found = batch_of(agent, count=8), {}
    for name in ("motion", "lrp", "random"):
        method = method_ref(name)
        maps = method.load()(agent, batch)
        plan = DeletionPlan(games=1, offline_checks=("randomisation", "stability"))
        deletion = Deletion(loaded(agent), method, Protocol(percentages=(1,)), GreyFill(0), plan, {})
        found[name] = finish(check_offline(deletion, batch, maps))
    assert [step.down_to for step in found["lrp"].randomisation] == ["scores", "hidden", "conv2", "conv1"]
    assert found["motion"].randomisation[-1].correlation == pytest.approx(1)
    assert found["lrp"].randomisation[-1].correlation < 0.6
    assert found["random"].stability.correlation == pytest.approx(1)
    assert 0.9 < found["motion"].stability.correlation < 1


def test_focus_against_worked_values():
    maps = np.array([[1, 1, 1, 1], [9, 1, 0, -50], [0, 0, -1, 0]], float).reshape(3, 2, 2)
    np.testing.assert_equal(offline.focus(maps), [0.5, 0.25, np.nan])


def test_object_shares_find_a_map_of_the_paddle_and_a_flat_map(agent2):
    recording = recorded(agent2, [0], steps=60, spread=6)

    def objects(maps):
        states = offline.SpreadStates.of(agent2.spec, recording)
        return summarise_pointing(offline.measure_pointing(states, maps))["objects"]

    flat, paddle = np.ones((6, 84, 84)), np.zeros((6, 84, 84))
    paddle[:, 82, 5:79] = recording.states.observations[recording.spread, 82, 5:79, -1] > 0
    for kind in objects(flat).values():
        assert 0 < kind["mean"] == pytest.approx(kind["screen"])
        assert kind["top"]["mean"] == pytest.approx(kind["screen"], abs=0.05), "ties must fall by chance"
    found = objects(paddle)
    assert found["paddle"]["mean"] > 0.95
    assert found["bricks"]["mean"] == 0
    # A high floor hides a map's peak from its mass, but not from its top pixels.
    flat[:, 15:17, 6:78] = 1.001
    bricks = objects(flat)["bricks"]
    assert (bricks["top"]["mean"], bricks["mean"]) == (1, pytest.approx(bricks["screen"], abs=0.001))


def test_nested_tops_are_the_tops_of_each_percentage_with_the_same_ties():
    random = np.random.default_rng(0)
    percents = (1, 0.3, 10, 50, 100)
    for seed, levels in enumerate((1, 2, 5, 1000)):
        saliency = random.integers(levels, size=(20, 30)).astype(np.float32)
        expected = [top_pixels(saliency, percent, seed) for percent in percents]
        assert np.array_equal(nested_tops(saliency, percents, seed), expected)
