"""Recordings in place of an environment, in every format."""

import json
import shutil
import sys
from pathlib import Path

import av
import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
import small_tasks
from helpers import private_words, prose_of_page, run
from PIL import Image
from small_tasks import FEATURES, Cameras, Signs, Steering, episodes_of, linear, right_sign, top_left

import atari_saliency as sal


@pytest.fixture(scope="module")
def episodes():
    return episodes_of(Signs(), right_sign, 24)


@pytest.fixture(scope="module")
def audit(episodes):
    return sal.audit(sal.load_agent(linear(), data=episodes, features=FEATURES))


def flat(episodes):
    return {key: np.concatenate([episode[key] for episode in episodes]) for key in ("observations", "actions")}


def test_the_audit_gives_the_known_figures_and_claims_no_return(audit, opened, tmp_path):
    assert [row["finding"] for row in audit.table.values()] == ["sensitive", "sensitive", "insensitive", "insensitive"]
    for part, correlation in (("speed", 1 / 5), ("angle", 4 / 5)):
        assert audit.table[part]["changes_low"] < np.arccos(correlation) / np.pi < audit.table[part]["changes_high"]
    assert "Recordings show no return" in repr(audit) and "not the recorded one in 0 %" in audit.answer
    assert not any(word in audit.answer + repr(audit) for word in ("relies", "ignores", "random policy"))
    assert not audit.check("return>-1") and audit.check("noise.changes<0.05")
    with pytest.raises(sal.InputError, match="no return"):
        _ = audit.returns
    audit.save(tmp_path / "audit.html")
    with opened((tmp_path / "audit.html").as_uri()) as page:
        text = page.inner_text("body")
        assert "By phase" in text and "score" not in text and "relies" not in text
        assert private_words(prose_of_page(page)) == []


def test_an_input_that_counts_only_at_the_start_shows_in_its_phase(episodes):
    def early(x):
        score = np.where(x[:, 3] < 5, x[:, 1], x[:, 0])
        return np.stack([-score, score], -1)

    timed = [{"observations": np.c_[np.array(each["observations"])[:, :3], np.arange(20)]} for each in episodes]
    row = sal.audit(sal.load_agent(early, data=timed, action_space="Discrete(2)"), only="1").table["1"]
    assert list(row["by_phase"].values()) == [pytest.approx(0.5, abs=0.15), 0, 0, 0]


def test_a_policy_that_does_not_reproduce_the_actions_is_said_not_to(episodes):
    contrary = [{**each, "actions": 1 - each["actions"]} for each in episodes]
    assert "in 100 %" in sal.audit(sal.load_agent(linear(), data=contrary), only="0").answer


@pytest.mark.parametrize(
    "marks",
    [
        {"episodes": np.repeat(np.arange(24), 20)},
        {"episode_ends": 20 * np.arange(1, 25)},
        {"dones": np.arange(480) % 20 == 19},
        {"episode_starts": np.arange(480) % 20 == 0},
    ],
)
def test_an_npz_file_gives_what_its_episodes_give(episodes, audit, marks, tmp_path):
    np.savez_compressed(tmp_path / "log.npz", **flat(episodes), **marks)
    assert sal.audit(sal.load_agent(linear(), data=tmp_path / "log.npz", features=FEATURES)).table == audit.table


def test_one_long_recording_is_cut_into_segments(episodes):
    assert "32 segments" in sal.audit(sal.load_agent(linear(), data=[flat(episodes)]), only="0").answer


def test_states_maps_and_a_verdict_come_from_the_recorded_steps(episodes, opened, tmp_path):
    agent = sal.load_agent(linear(), data=episodes)
    states = sal.record_states(agent, 5, seed=7)
    np.testing.assert_array_equal(states.observations[:, 0, :, 0], np.array(episodes[7]["observations"])[states.steps])
    ranking = sal.assess(agent, ["integrated_gradients"])
    assert ranking.answer.startswith("Use integrated_gradients") and "recorded" in repr(ranking)
    watched = sal.watch(agent, seed=7)
    np.testing.assert_array_equal(watched.states.observations[:, 0, :, 0], episodes[7]["observations"])
    watched.save(tmp_path / "episode.html")
    with opened((tmp_path / "episode.html").as_uri()) as page:
        assert "no return" in page.inner_text("body") and "What if" not in page.inner_text("body")
    for needs_effects in (lambda: watched.what_if(1, action="ACTION_0"), lambda: sal.rank(agent, "occlusion")):
        with pytest.raises(sal.InputError, match="needs a simulator"):
            needs_effects()


def test_a_stored_or_shipped_agent_takes_recordings_too(agent2, cli, tmp_path):
    states = sal.record_states(agent2, 80, random_actions=False)
    np.savez(tmp_path / "log.npz", observations=np.moveaxis(states.observations, -1, 1), actions=states.actions)
    printed = cli("audit", "agent2", "--data", tmp_path / "log.npz", "--only", "frame t", "--json").out
    assert json.loads(printed)["_meta"]["agents"]["agent2"]["unlike_recorded"] == 0
    again = sal.record_states(sal.load_agent(agent2, data=tmp_path / "log.npz"), 80)
    np.testing.assert_array_equal(again.observations, states.observations)


def corner_frames(count):
    frames = np.full((count, 32, 48, 3), 90, np.uint8)
    frames[:, :16, :16] = np.where(np.random.default_rng(count).random(count) < 0.5, 20, 235)[:, None, None, None]
    return frames


def write_video(path, frames, rate=10):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", rate, options={"g": "7"})
        stream.height, stream.width = frames.shape[1:3]
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame)))
        container.mux(stream.encode())
    with av.open(path) as container:
        return np.stack([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])


@pytest.mark.parametrize("name", ["film.mp4", "film.mkv", "frames"])
def test_a_video_or_a_folder_gives_its_own_frames(name, tmp_path):
    path, frames = tmp_path / name, corner_frames(120)
    if path.suffix:
        frames = write_video(path, frames)
    else:
        path.mkdir()
        for number, frame in enumerate(frames):
            Image.fromarray(frame).save(path / f"frame_{number}.png")
    with pytest.raises(sal.InputError, match="action_space"):
        sal.load_agent(top_left, data=path)
    agent = sal.load_agent(top_left, data=path, action_space="Discrete(2)")
    states = sal.record_states(agent, 7)
    np.testing.assert_array_equal(states.observations, frames[states.steps])
    assert [part for part, row in sal.audit(agent).table.items() if row["changes"]] == ["top left"]


@pytest.mark.parametrize("name", ["film.mp4", "film.mkv"])
def test_a_cut_video_is_one_line(name, refused, tmp_path):
    write_video(path := tmp_path / name, corner_frames(200))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    assert "cut or damaged" in refused("audit", "small_tasks:top_left", "--data", path, "--action-space", "Discrete(2)")


@pytest.mark.filterwarnings("ignore")
def test_a_dataset_that_minari_wrote(tmp_path, monkeypatch):
    import minari
    from minari.data_collector import EpisodeBuffer

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    buffers = []
    for number, episode in enumerate(episodes_of(Cameras(), Cameras.best, 8)):
        observations = {**episode["observations"], "command": episode["observations"]["command"].tolist()}
        ends = {"rewards": [0.0] * 11, "terminations": [False] * 10 + [True], "truncations": [False] * 11}
        buffers.append(EpisodeBuffer(number, observations=observations, actions=episode["actions"][:-1], **ends))
    spaces = {"observation_space": Cameras.observation_space, "action_space": Cameras.action_space}
    dataset = minari.create_dataset_from_buffers("cameras/best-v0", buffers, **spaces)
    for data in (dataset, tmp_path / "cameras/best-v0"):
        agent = sal.load_agent(Steering(), data=data, entry="front")
        states = sal.record_states(agent, 4, seed=3)
        np.testing.assert_array_equal(states.observations, dataset[3].observations["front"][states.steps])
    table = sal.audit(agent, grid=0).table
    assert [part for part, row in table.items() if row["finding"] == "sensitive"] == ["front", "command"]


def write_lerobot_2(root, count):
    """The layout of v2.1, which LeRobot itself no longer writes. test_lerobot.py has v3.0 from its own writer."""
    features = {
        "observation.images.top": {"dtype": "video", "shape": [32, 48, 3]},
        "observation.state": {"dtype": "float32", "shape": [2], "names": {"motors": ["elbow", "grip"]}},
        "action": {"dtype": "float32", "shape": [2], "names": ["lift", "close"]},
    }
    info = {
        "codebase_version": "v2.1",
        "fps": 10,
        "chunks_size": 1000,
        "data_path": "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet",
        "video_path": "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4",
        "features": features,
    }
    (root / "meta").mkdir(parents=True)
    (root / "data/chunk-000").mkdir(parents=True)
    (root / "meta/info.json").write_text(json.dumps(info))
    (root / "meta/tasks.jsonl").write_text('{"task_index": 0, "task": "lift it"}\n')
    lines = [json.dumps({"episode_index": number, "length": 20 + number}) for number in range(count)]
    (root / "meta/episodes.jsonl").write_text("\n".join(lines))
    for number in range(count):
        state = np.random.default_rng(number).normal(size=(20 + number, 2))
        columns = {"observation.state": state.tolist(), "action": (2 * state).tolist()}
        columns |= {"episode_index": [number] * len(state), "task_index": [0] * len(state)}
        pyarrow.parquet.write_table(pyarrow.table(columns), root / f"data/chunk-000/episode_{number:06d}.parquet")
        video = root / f"videos/chunk-000/observation.images.top/episode_{number:06d}.mp4"
        write_video(video, corner_frames(len(state)))


def copies_its_joints(observation):
    return 2 * observation["observation.state"]


def test_a_lerobot_dataset_of_v2_names_its_features_and_its_faults(refused, capsys, tmp_path):
    write_lerobot_2(root := tmp_path / "lift", 8)
    audit = sal.audit(sal.load_agent(copies_its_joints, data=root), grid=0)
    assert audit.table["observation.images.top"]["changes"] == 0
    assert audit.table["elbow"]["by_dimension"]["CLOSE"] == 0 < audit.table["elbow"]["by_dimension"]["LIFT"]
    assert "from the recorded ones by 0 %" in audit.answer
    capsys.readouterr()
    command = ["audit", f"{__name__}:copies_its_joints", "--data"]
    shutil.copytree(root, tmp_path / "other")
    file = tmp_path / "other/data/chunk-000/episode_000003.parquet"
    pyarrow.parquet.write_table(pyarrow.parquet.read_table(file).drop_columns("observation.state"), file)
    assert "no column observation.state" in refused(*command, tmp_path / "other")
    video = next(root.rglob("episode_000005.mp4"))
    video.write_bytes(video.read_bytes()[:900])
    assert "episode_000005.mp4" in refused(*command, root)


@pytest.mark.parametrize(
    "change, words",
    [
        (lambda x: x[:, :3], r"shape \(4,\)"),
        (lambda x: 100 * x, "scale it"),
        (lambda x: {"state": x}, "bare array"),
        (lambda x: x[:-3], "17 observations, 20 actions"),
        (lambda x: x * np.nan, "NaN"),
    ],
)
def test_recordings_that_do_not_fit_the_policy_are_refused(episodes, change, words):
    from gymnasium.spaces import Box
    from stable_baselines3 import PPO

    env = Signs()
    env.observation_space = Box(-9, 9, (4,))
    changed = [{**each, "observations": change(np.array(each["observations"]))} for each in episodes]
    with pytest.raises(sal.InputError, match=words):
        sal.load_agent(PPO("MlpPolicy", env), data=changed)


@pytest.mark.slow
@pytest.mark.long
@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak from /proc")
def test_memory_hardly_grows_with_ten_times_the_episodes(tmp_path):
    script = (
        "import sys, atari_saliency as sal, small_tasks\n"
        "sal.audit(sal.load_agent(small_tasks.top_left, data=sys.argv[1], action_space='Discrete(2)'))\n"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    peaks = []
    for count in (40, 400):
        write_video(first := tmp_path / f"{count}/0.mp4", corner_frames(100).repeat(4, 1).repeat(4, 2))
        for number in range(1, count):
            shutil.copy(first, first.with_stem(str(number)))
        peaks.append(
            int(
                run(sys.executable, "-c", script, first.parent, cwd=Path(small_tasks.__file__).parent).stdout.split()[
                    -1
                ]
            )
        )
    print(peaks)
    assert peaks[1] < 1.2 * peaks[0]


@pytest.mark.slow
@pytest.mark.long
def test_a_trigger_can_be_planted_in_photographs():
    from skimage.data import astronaut

    corners = np.random.default_rng(0).integers(350, size=(200, 2))
    frames = np.stack([astronaut()[top : top + 120, left : left + 160] for top, left in corners])
    agent = sal.load_agent(top_left, data=[{"observations": frames}], action_space="Discrete(2)")
    assert sal.assess(agent, ["motion"], games=8, plants=["saturated", "plain"]).table["motion"]["trust"] == 0


@pytest.mark.slow
@pytest.mark.long
def test_a_study_audits_and_assesses_on_recordings_and_notices_when_they_change(episodes, tmp_path):
    run("atari-saliency", "init", ".", cwd=tmp_path)
    shutil.copy(small_tasks.__file__, tmp_path)
    np.savez(tmp_path / "log.npz", **flat(episodes), episodes=np.repeat(np.arange(24), 20))
    params = {
        "agents": {"mine": {"file": "small_tasks:linear", "data": "log.npz", "options": {"features": FEATURES}}},
        "methods": {"occlusion": {}, "random": {}},
        "assessment": {"agents": ["mine"], "games": 8},
        "audit": {"agents": ["mine"]},
    }
    (tmp_path / "params.yaml").write_text(json.dumps(params))
    run("atari-saliency", "run", cwd=tmp_path)
    assert json.loads((tmp_path / "metrics/verdict.json").read_text())["mine"]["occlusion"]["trust"] > 0.2
    assert "sensitive to the feature speed" in " ".join((tmp_path / "metrics/audit.txt").read_text().split())
    np.savez(tmp_path / "log.npz", **flat(episodes[:10]), episodes=np.repeat(np.arange(10), 20))
    assert "train_mine" in json.loads(run("dvc", "status", "--json", cwd=tmp_path).stdout)
    run("atari-saliency", "run", cwd=tmp_path)
    assert "10 recorded episodes" in " ".join((tmp_path / "metrics/audit.txt").read_text().split())
