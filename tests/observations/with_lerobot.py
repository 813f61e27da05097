"""What test_lerobot.py runs beside the real LeRobot, in an empty folder."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch
from lerobot.configs.types import FeatureType
from lerobot.datasets.lerobot_dataset import LeRobotDataset
from lerobot.policies.factory import get_policy_class, make_policy_config, make_pre_post_processors
from lerobot.utils.feature_utils import dataset_to_policy_features

import atari_saliency as sal
from atari_saliency.agents.importers.noise import same_noise

CAMERAS = ("observation.images.top", "observation.images.wrist")
STATE = "observation.state"
JOINTS = ["shoulder", "elbow", "grip"]
LENGTH = 20
SMALL = {
    "act": {"chunk_size": 4, "dim_model": 32, "dim_feedforward": 64, "n_heads": 2, "n_encoder_layers": 1},
    "diffusion": {"horizon": 8, "down_dims": (16, 32), "num_inference_steps": 3, "crop_shape": None},
}


def write_dataset():
    features = {
        key: {"dtype": "video", "shape": (64, 64, 3), "names": ["height", "width", "channels"]} for key in CAMERAS
    }
    features |= {key: {"dtype": "float32", "shape": (3,), "names": JOINTS} for key in (STATE, "action")}
    dataset = LeRobotDataset.create("local/reach", 10, features=features, root="dataset")
    random = np.random.default_rng(0)
    for _ in range(6):
        for state in random.normal(20, 5, (LENGTH, 3)).astype(np.float32):
            images = {
                key: random.integers(256, size=(4, 4, 3), dtype=np.uint8).repeat(16, 0).repeat(16, 1) for key in CAMERAS
            }
            dataset.add_frame({**images, STATE: state, "action": state + 1, "task": "reach"})
        dataset.save_episode()
    dataset.finalize()
    return LeRobotDataset("local/reach", root="dataset", video_backend="pyav")


def saved_policy(kind, dataset):
    config = make_policy_config(kind, device="cpu", n_action_steps=4, pretrained_backbone_weights=None, **SMALL[kind])
    features = dataset_to_policy_features(dataset.meta.features)
    config.output_features = {key: each for key, each in features.items() if each.type is FeatureType.ACTION}
    config.input_features = {key: each for key, each in features.items() if key not in config.output_features}
    policy = get_policy_class(kind)(config).eval()
    parts = policy, *make_pre_post_processors(config, dataset_stats=dataset.meta.stats)
    for part in parts:
        part.save_pretrained(kind)
    return parts


def own_chunk(policy, before, after, dataset, index, seed):
    """Play as LeRobot's own loop does, one observation and one action at a time."""

    def act(row):
        return after(policy.select_action(before({key: dataset[row][key][None] for key in (*CAMERAS, STATE)})))[0]

    policy.reset()
    if policy.config.n_obs_steps > 1:
        # It keeps the earlier observation while it plays the rest of an earlier chunk.
        for _ in range(4):
            act(index - 1)
    with same_noise([seed]):
        return torch.stack([act(index) for _ in range(4)]).numpy()


def check(kind, dataset):
    parts = saved_policy(kind, dataset)
    agent = sal.load_agent(kind, data="dataset")
    states = sal.record_states(agent, LENGTH, seed=2)
    for step in (1, 9, LENGTH - 1):
        index = 2 * LENGTH + step
        frame = dataset[index][CAMERAS[0]].permute(1, 2, 0).numpy()
        np.testing.assert_array_equal(states.observations[step, ..., -3:], np.rint(255 * frame))
        theirs = own_chunk(*parts, dataset, index, seed=int(states.memories[step, -1]))
        np.testing.assert_allclose(states.actions[step].reshape(-1, 3), theirs, atol=2e-3)
    for method in ("vanilla_gradients", "deeplift", *["gradcam"] * (kind == "act")):
        maps = sal.explain(agent, method, states[:2])
        assert all(maps[key].shape == (2, 64, 64) for key in CAMERAS)
        assert method == "gradcam" or all(maps[key].any() for key in (*CAMERAS, STATE))
    command = [
        sys.executable,
        "-m",
        "atari_saliency",
        "audit",
        kind,
        "--data",
        "dataset",
        "--grid",
        "0",
        "--states",
        "8",
    ]
    subprocess.run([*command, "--out", f"{kind}.json", "--out", f"{kind}.html"], check=True)
    table = json.loads(Path(f"{kind}.json").read_text())[kind]
    assert table.keys() >= {*CAMERAS, STATE, *JOINTS}
    assert table[STATE]["changes"] > 0 and list(table[STATE]["by_dimension"]) == [name.upper() for name in JOINTS]
    print(f"{kind} is audited and explained")


if __name__ == "__main__":
    torch.manual_seed(0)
    written = write_dataset()
    for name in SMALL:
        check(name, written)
