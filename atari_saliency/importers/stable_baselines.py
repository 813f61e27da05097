"""Atari zips of Stable-Baselines3 and sb3-contrib from 2021 on, read without that library.

Only its own Nature CNN with discrete actions is understood here. sb3_policy.py reads all others.
"""

import json
import re
import zipfile
from pathlib import Path
from typing import Literal

import numpy as np

from atari_saliency.core.errors import InputError, one_line
from atari_saliency.core.files import DAMAGED_ARCHIVE
from atari_saliency.core.settings import Json
from atari_saliency.importers.live_model import GIVE_ENV, frame_layout
from atari_saliency.importers.published_layouts import GraphBuilder, PublishedNetwork
from atari_saliency.importers.state_dicts import Checkpoint

ACTIVATIONS = {
    "ReLU": "relu", "ReLU6": "relu6", "Tanh": "tanh", "ELU": "elu", "SELU": "selu",
    "GELU": "gelu", "SiLU": "silu", "LeakyReLU": "leaky_relu", "Sigmoid": "sigmoid",
}  # fmt: skip
COPIES = ("q_net_target.", "quantile_net_target.", "features_extractor.", "pi_features_", "vf_features_")
DEFAULT_QUANTILES = 200
LIBRARIES = ("stable_baselines3.", "sb3_contrib.")
UNDERSTOOD = {
    ":type:", ":serialized:", "activation_fn", "enable_critic_lstm", "features_extractor_class",
    "features_extractor_kwargs", "log_std_init", "lstm_hidden_size", "n_lstm_layers", "n_quantiles", "net_arch",
    "normalize_images", "optimizer_class", "optimizer_kwargs", "ortho_init", "share_features_extractor", "shared_lstm",
}  # fmt: skip
"""The keys of `policy_kwargs` whose effect we follow, or which only bear on training."""
TRUST_IT = "if you trust the file, set `trusted` (--trusted), and Stable-Baselines3 runs its code"


def read_zip(path: Path) -> tuple[Json, bytes]:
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


def _library_class(description: object, path: Path) -> str:
    """The bare name of a class of PyTorch or of the library."""
    full = re.fullmatch(r"(<class ')?([\w.]+)('>)?", str(description))
    if not full or ("." in full[2] and not full[2].startswith((*LIBRARIES, "torch.nn."))):
        raise _not_understood(path, full[2] if full else description)
    return full[2].rpartition(".")[2]


def _not_understood(path: Path, what: object) -> InputError:
    return InputError(f"{path} uses {what}, which cannot be rebuilt from its weights; {TRUST_IT}")


def _refuse_not_understood(data: Json, path: Path) -> None:
    if not (module := data.get("policy_class", {}).get("__module__", LIBRARIES[0])).startswith(LIBRARIES):
        raise _not_understood(path, f"a policy class of its own, from {module}")
    if unknown := [key for key, value in data["policy_kwargs"].items() if key not in UNDERSTOOD and value]:
        raise _not_understood(path, f"the setting {unknown[0]}")
    kinds = [str(data.get(space, {}).get(":type:", "")) for space in ("observation_space", "action_space")]
    if "Dict" in kinds[0] or (kinds[1] and not kinds[1].endswith(".Discrete'>")):
        raise InputError(f"{path} has continuous actions or a dict of observations, unlike Atari; {GIVE_ENV}")


def white_of(low: float, high: float, source: object) -> Literal[1, 255]:
    """From the bounds of an observation space."""
    if (low, high) not in ((0, 1), (0, 255)):
        raise InputError(f"{source} saw pictures from {low:g} to {high:g}, as behind VecNormalize; {GIVE_ENV}")
    return 255 if high == 255 else 1


def _white(data: Json, path: Path) -> Literal[1, 255]:
    """What the first convolution sees of a white pixel. Unless told not to, the policy divides bytes by 255 itself."""
    space = data["observation_space"]
    numbers = (re.search(r"-?(inf|[\d.]+)", str(space.get(end, usual))) for end, usual in (("low", 0), ("high", 255)))
    low, high = (float(number[0]) if number else np.nan for number in numbers)
    white = white_of(low, high, path)
    divides = data["policy_kwargs"].get("normalize_images", True) and space.get("dtype", "uint8") == "uint8"
    return 1 if divides else white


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


def read_stable_baselines3(path: Path) -> PublishedNetwork:
    data, policy = read_zip(path)
    settings = data.setdefault("policy_kwargs", {})
    space = data.setdefault("observation_space", {})
    _refuse_not_understood(data, path)
    white = _white(data, path)
    builder = GraphBuilder(Checkpoint(policy, path).largest, path, white, TRUST_IT)
    q_network = next((name for name in ("q_net", "quantile_net") if builder.has(f"{name}.")), None)
    extractor = _library_class(settings.get("features_extractor_class", "NatureCNN"), path)
    activation = _library_class(settings.get("activation_fn", "ReLU" if q_network else "Tanh"), path)
    if extractor != "NatureCNN" or activation not in ACTIVATIONS:
        raise _not_understood(path, activation if extractor == "NatureCNN" else extractor)
    # Gym called it `shape` up to version 0.19.
    view, _ = frame_layout(space.get("_shape") or space.get("shape") or (), path)
    if q_network:
        quantiles = settings.get("n_quantiles", DEFAULT_QUANTILES) if q_network == "quantile_net" else 1
        _q_network(builder, q_network, ACTIVATIONS[activation], quantiles)
    else:
        _actor_critic(builder, ACTIVATIONS[activation])
    builder.refuse_leftovers(COPIES)
    return PublishedNetwork("sb3", builder.graph, view, "sb3", white)
