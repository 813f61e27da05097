"""Zips of Stable-Baselines3 and sb3-contrib, from 2021 on: DQN, QR-DQN, A2C, PPO and RecurrentPPO."""

import json
import re
import zipfile
from pathlib import Path
from typing import Literal

import numpy as np

from atari_saliency.core.errors import InputError, one_line
from atari_saliency.core.files import DAMAGED_ARCHIVE
from atari_saliency.core.settings import Json
from atari_saliency.importers.live_model import frame_layout
from atari_saliency.importers.options import ImportOptions
from atari_saliency.importers.published_layouts import GraphBuilder, PublishedNetwork
from atari_saliency.importers.state_dicts import BUILD_IT, Checkpoint

ACTIVATIONS = {
    "ReLU": "relu", "ReLU6": "relu6", "Tanh": "tanh", "ELU": "elu", "SELU": "selu",
    "GELU": "gelu", "SiLU": "silu", "LeakyReLU": "leaky_relu", "Sigmoid": "sigmoid",
}  # fmt: skip
COPIES = ("q_net_target.", "quantile_net_target.", "features_extractor.", "pi_features_", "vf_features_")
DEFAULT_QUANTILES = 200


def _read_zip(path: Path) -> tuple[Json, bytes]:
    try:
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
            if "data" in names and "policy.pth" in names:
                # `data` also holds pickles, each beside a readable description. Only the descriptions are read.
                return json.loads(archive.read("data")), archive.read("policy.pth")
    except DAMAGED_ARCHIVE as error:
        raise InputError(f"{path} is cut or no zip file ({one_line(error)}); copy or save it again") from None
    if "parameter_list" in names:
        raise InputError(f"{path} is from Stable Baselines 2, for TensorFlow 1; export it to ONNX, or use a callable")
    raise InputError(f"{path} is no Stable-Baselines3 zip: it lacks policy.pth or data; give what model.save wrote")


def _class_name(description: object) -> str:
    return re.findall(r"\w+", str(description))[-1]


def _white(data: Json, options: ImportOptions) -> Literal[1, 255]:
    """What the first convolution sees of a white pixel. Unless told not to, the policy divides by 255 itself."""
    if data["policy_kwargs"].get("normalize_images", True):
        return 1
    space = data["observation_space"]
    highest = re.search(r"\d+", str(space.get("high")))
    return options.input_max or (255 if space.get("dtype") == "uint8" or (highest and int(highest[0]) > 1) else 1)


def _features(builder: GraphBuilder, prefix: str) -> str:
    return builder.nature_cnn(f"{prefix}features_extractor.cnn", f"{prefix}features_extractor.linear.0")


def _q_network(builder: GraphBuilder, name: str, activation: str, quantiles: int) -> None:
    top = _features(builder, f"{name}.")
    *hidden, last = builder.numbered(f"{name}.{name}")
    # A Q-value is the mean of its quantiles, which the last layer can compute at once.
    for part in ("weight", "bias"):
        by_output = builder.left[f"{last}.{part}"]
        builder.left[f"{last}.{part}"] = by_output.reshape(quantiles, -1, *by_output.shape[1:]).mean(0)
    builder.graph.scores = builder.dense(last, builder.dense_stack(hidden, top, activation))


def _actor_critic(builder: GraphBuilder, activation: str) -> None:
    first = "features_extractor.cnn.0.weight"
    shared = np.array_equal(builder.left.get(f"pi_{first}", 0), builder.left.get(f"vf_{first}", 0))
    critic = _features(builder, "" if shared else "vf_")
    actor = critic if shared else _features(builder, "pi_")
    if builder.has("lstm_actor."):
        actor = builder.lstm("lstm_actor", actor)
        if builder.has("lstm_critic."):
            critic = builder.lstm("lstm_critic", critic)
        else:
            critic = builder.dense("critic", critic) if builder.has("critic.") else actor
    if common := builder.numbered("mlp_extractor.shared_net"):
        actor = critic = builder.dense_stack(common, actor, activation)
    actor = builder.dense_stack(builder.numbered("mlp_extractor.policy_net"), actor, activation)
    critic = builder.dense_stack(builder.numbered("mlp_extractor.value_net"), critic, activation)
    builder.graph.scores = builder.dense("action_net", actor)
    builder.graph.value = builder.dense("value_net", critic)


def read_stable_baselines3(path: Path, options: ImportOptions) -> PublishedNetwork:
    data, policy = _read_zip(path)
    settings = data.setdefault("policy_kwargs", {})
    space = data.setdefault("observation_space", {})
    white = _white(data, options)
    builder = GraphBuilder(Checkpoint(policy, path).largest, path, white)
    q_network = next((name for name in ("q_net", "quantile_net") if builder.has(f"{name}.")), None)
    extractor = _class_name(settings.get("features_extractor_class", "NatureCNN"))
    activation = _class_name(settings.get("activation_fn", "ReLU" if q_network else "Tanh"))
    if extractor != "NatureCNN" or activation not in ACTIVATIONS:
        unusual = activation if extractor == "NatureCNN" else extractor
        raise InputError(f"{path} uses {unusual}, which cannot be rebuilt from its weights; {BUILD_IT}")
    # Gym called it `shape` up to version 0.19.
    view, _ = frame_layout(space.get("_shape") or space.get("shape") or (), path)
    if q_network:
        quantiles = settings.get("n_quantiles", DEFAULT_QUANTILES) if q_network == "quantile_net" else 1
        _q_network(builder, q_network, ACTIVATIONS[activation], quantiles)
    else:
        _actor_critic(builder, ACTIVATIONS[activation])
    builder.refuse_leftovers(COPIES)
    return PublishedNetwork("sb3", builder.graph, view, "sb3", white)
