"""Stable-Baselines3 zips and CleanRL state dicts. Only plain tensors are ever unpickled."""

import io
import json
import re
import zipfile
from pathlib import Path

import numpy as np

from atari_saliency.agents.importers.foreign import Found
from atari_saliency.agents.spec import INPUT, Graph
from atari_saliency.core.errors import InputError, one_line
from atari_saliency.core.files import DAMAGED_ARCHIVE

ACTIVATIONS = {
    "ReLU": "relu", "ReLU6": "relu6", "Tanh": "tanh", "ELU": "elu", "SELU": "selu",
    "GELU": "gelu", "SiLU": "silu", "LeakyReLU": "leaky_relu", "Sigmoid": "sigmoid",
}  # fmt: skip
NATURE_STRIDES, NATURE_KERNELS = (4, 2, 1), (8, 4, 3)


class _Weights:
    """Hands out a state dict's layers, and remembers which are left over."""

    def __init__(self, data: bytes, path: Path) -> None:
        try:
            import torch
        except ImportError:
            raise InputError(f"reading {path} needs PyTorch; run `pip install torch`") from None
        try:
            state = torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
            self.left = {key: tensor.float().numpy() for key, tensor in state.items()}
        except Exception:
            raise InputError(
                f"{path} is cut, or holds more than plain tensors; save it with torch.save(model.state_dict(), ...)"
            ) from None
        self.path, self.graph = path, Graph()

    def take(self, key: str) -> np.ndarray:
        if key not in self.left:
            raise self._unusual(f"has no {key}")
        return self.left.pop(key)

    def numbered(self, prefix: str) -> list[str]:
        matches = [re.fullmatch(rf"{re.escape(prefix)}\.(\d+)\.weight", key) for key in self.left]
        return [f"{prefix}.{number}" for number in sorted(int(match[1]) for match in matches if match)]

    def dense(self, name: str, source: str, then: str | None = None) -> str:
        kernel, bias = self.take(f"{name}.weight").T, self.take(f"{name}.bias")
        top = self.graph.linear("dense", name, kernel, bias, inputs=[source])
        slope = 0.01 if then == "leaky_relu" else None
        return self.graph.add("activation", f"{name}_{then}", function=then, alpha=slope) if then else top

    def dense_stack(self, names: list[str], source: str, activation: str) -> str:
        for name in names:
            source = self.dense(name, source, activation)
        return source

    def nature_cnn(self, convolutions: str, hidden: str, source: str) -> str:
        for index, stride, side in zip((0, 2, 4), NATURE_STRIDES, NATURE_KERNELS, strict=True):
            name = f"{convolutions}.{index}"
            kernel, bias = self.take(f"{name}.weight"), self.take(f"{name}.bias")
            if kernel.shape[2:] != (side, side):
                raise self._unusual(f"has an unusual layer {name}")
            options = {"strides": (stride, stride), "inputs": [source]}
            source = self.graph.linear("conv", name, kernel.transpose(2, 3, 1, 0), bias, "relu", **options)
        return self.dense(hidden, self.graph.add("flatten", f"{hidden}_flatten", channels_first=True), "relu")

    def found(self, library: str, size: int, copies: tuple[str, ...] = ()) -> Found:
        if extra := [key for key in self.left if not key.startswith(copies)]:
            raise self._unusual(f"has an unknown layer {extra[0]}")
        first = next(layer for layer in self.graph.layers if layer.kind == "conv")
        stack = self.graph.weights[f"{first.name}/kernel"].shape[2]
        game = {"preprocess": library, "max_pool": True}
        return Found(
            library, size, stack, self.graph, game=game, action_rule="sampled" if self.graph.value else "greedy"
        )

    def _unusual(self, problem: str) -> InputError:
        return InputError(f"{self.path} {problem}, so it is not the library's own Atari network; export it to ONNX")


def read_stable_baselines3(path: Path) -> Found:
    try:
        with zipfile.ZipFile(path) as archive:
            # `data` also holds pickles, each beside a readable description. Only the descriptions are read.
            data, policy = json.loads(archive.read("data")), archive.read("policy.pth")
        options, shape = data["policy_kwargs"], data["observation_space"]["_shape"]
    except DAMAGED_ARCHIVE as error:
        raise InputError(f"{path} is cut or no Stable-Baselines3 zip ({one_line(error)}); save it again") from None
    weights = _Weights(policy, path)
    graph, is_dqn = weights.graph, any(key.startswith("q_net.") for key in weights.left)
    extractor = _class_name(options.get("features_extractor_class", "NatureCNN"))
    activation = _class_name(options.get("activation_fn", "ReLU" if is_dqn else "Tanh"))
    if extractor != "NatureCNN" or activation not in ACTIVATIONS:
        unusual = activation if extractor == "NatureCNN" else extractor
        raise InputError(f"{path} uses {unusual}, which the importer does not know; export it to ONNX")
    source, then = INPUT, ACTIVATIONS[activation]
    if options.get("normalize_images") is False:
        source = graph.add("affine", "to_255", weights={"scale": [255], "offset": [0]})

    def features(prefix: str) -> str:
        return weights.nature_cnn(f"{prefix}features_extractor.cnn", f"{prefix}features_extractor.linear.0", source)

    if is_dqn:
        top, (*hidden, last) = features("q_net."), weights.numbered("q_net.q_net")
        graph.scores = weights.dense(last, weights.dense_stack(hidden, top, then))
    else:
        shared = options.get("share_features_extractor", True)
        critic = features("" if shared else "vf_")
        actor = critic if shared else features("pi_")
        actor = weights.dense_stack(weights.numbered("mlp_extractor.policy_net"), actor, then)
        critic = weights.dense_stack(weights.numbered("mlp_extractor.value_net"), critic, then)
        graph.scores, graph.value = weights.dense("action_net", actor), weights.dense("value_net", critic)
    return weights.found("sb3", shape[1], ("q_net_target.", "features_extractor.", "pi_features_", "vf_features_"))


def _class_name(description: object) -> str:
    return re.findall(r"\w+", str(description))[-1]


def read_cleanrl(path: Path) -> Found:
    """The layouts of dqn_atari.py, ppo_atari.py and ppo_atari_lstm.py."""
    weights = _Weights(path.read_bytes(), path)
    graph, top = weights.graph, weights.nature_cnn("network", "network.7", INPUT)
    if "lstm.weight_ih_l0" in weights.left:
        kernel, recurrent = weights.take("lstm.weight_ih_l0").T, weights.take("lstm.weight_hh_l0").T
        bias = weights.take("lstm.bias_ih_l0") + weights.take("lstm.bias_hh_l0")
        top = graph.add("lstm", "lstm", weights={"kernel": kernel, "recurrent": recurrent, "bias": bias})
    if "actor.weight" in weights.left:
        graph.scores, graph.value = weights.dense("actor", top), weights.dense("critic", top)
    else:
        graph.scores = weights.dense("network.9", top)
    return weights.found("cleanrl", 84)
