"""Build the Atari networks of Stable-Baselines3 and CleanRL as Graphs, from the names in their state dicts.

Only its own Nature CNN with discrete actions is understood here. sb3_policy.py reads all others.
"""

import json
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from atari_saliency.agents.importers.feed import GIVE_ENV
from atari_saliency.agents.importers.inspection import unlike_environment
from atari_saliency.agents.importers.live_model import ImportOptions, frame_layout
from atari_saliency.agents.importers.state_dicts import Checkpoint, StateDict
from atari_saliency.agents.spec import INPUT, Graph
from atari_saliency.core.errors import InputError, one_line
from atari_saliency.core.files import DAMAGED_ARCHIVE
from atari_saliency.core.settings import Json
from atari_saliency.environments.described import DescribedSpec

NATURE_CNN = ((0, 8, 4), (2, 4, 2), (4, 3, 1))
"""Each convolution's number in its Sequential, its side and its stride."""
OWN_CLASS = (
    "write its network as a PyTorch class, and name a module:function that builds it, with this file's weights as its "
    "checkpoint (docs/own-agents.md)"
)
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


@dataclass(frozen=True)
class PublishedNetwork:
    """A network whose layout is known from its library, so that its weights alone rebuild it."""

    kind: str
    """Its library."""
    graph: Graph
    view: Json
    """Its `size` and `stack`."""
    preprocess: str
    input_max: Literal[1, 255]

    @property
    def actions(self) -> int:
        """The number of actions that the network scores."""
        weighted = [layer for layer in self.graph.behind(self.graph.scores) if layer.kind == "dense"][-1]
        atoms = self.graph.weights.get(f"{self.graph.scores}/atoms", [None])
        return len(self.graph.weights[f"{weighted.name}/bias"]) // len(atoms)

    def refuse_unlike(self, environment: DescribedSpec, source: str) -> None:
        """Its script divides by 255 itself, so the environment must give whole levels."""
        form = environment.observation
        size = self.view["size"]
        wanted = (size, size, self.view["stack"])
        if environment.layout.shape != wanted or form.levels != (0, 255) or environment.has_normaliser or form.key:
            raise InputError(
                f"{source} takes {wanted[2]} channels of {size} by {size} pixels from 0 to 255, but the environment "
                f"gives {form.shape} from {form.levels[0]:g} to {form.levels[1]:g}; {GIVE_ENV}"
            )
        if form.newest_first:
            raise InputError(f"{source} takes its oldest frame first, but the environment gives it last; {GIVE_ENV}")
        if environment.action_dimensions or self.actions != len(environment.action_names):
            raise unlike_environment(self.actions, environment)


class GraphBuilder:
    """Hands out a state dict's layers, and remembers which are left over."""

    def __init__(self, state: StateDict, source: object, input_max: int, advice: str = OWN_CLASS) -> None:
        self._advice = advice
        self.left = {key: tensor.detach().float().numpy() for key, tensor in state.items()}
        self.graph = Graph()
        self._source = source
        self._frames = INPUT
        if input_max != 1:
            self._frames = self.graph.add("affine", "to_255", weights={"scale": [input_max], "offset": [0]})

    def has(self, prefix: str) -> bool:
        """Say whether a weight with this prefix is left."""
        return any(key.startswith(prefix) for key in self.left)

    def take(self, key: str) -> np.ndarray:
        """Hand out one weight, or refuse the file if it is missing."""
        if key not in self.left:
            raise self.unusual(f"has no {key}")
        return self.left.pop(key)

    def numbered(self, prefix: str) -> list[str]:
        """Return the names of the layers `prefix.0`, `prefix.1` and so on, in order."""
        matches = [re.fullmatch(rf"{re.escape(prefix)}\.(\d+)\.weight", key) for key in self.left]
        return [f"{prefix}.{number}" for number in sorted(int(match[1]) for match in matches if match)]

    def dense(self, name: str, source: str, then: str | None = None) -> str:
        """Add a dense layer with the activation `then`, and return the name of the last layer."""
        kernel = self.take(f"{name}.weight").T
        top = self.graph.linear("dense", name, kernel, self.take(f"{name}.bias"), inputs=[source])
        slope = 0.01 if then == "leaky_relu" else None
        return self.graph.add("activation", f"{name}_{then}", function=then, alpha=slope) if then else top

    def dense_stack(self, names: list[str], source: str, activation: str) -> str:
        """Add dense layers one after the other, and return the name of the last."""
        for name in names:
            source = self.dense(name, source, activation)
        return source

    def nature_cnn(self, convolutions: str, hidden: str) -> str:
        """Add the convolutions and the hidden layer of the Nature DQN, and return the name of the last."""
        source = self._frames
        for number, side, stride in NATURE_CNN:
            name = f"{convolutions}.{number}"
            kernel = self.take(f"{name}.weight")
            if kernel.shape[2:] != (side, side):
                raise self.unusual(f"has an unusual layer {name}")
            options = {"strides": (stride, stride), "inputs": [source]}
            bias = self.take(f"{name}.bias")
            source = self.graph.linear("conv", name, kernel.transpose(2, 3, 1, 0), bias, "relu", **options)
        return self.dense(hidden, self.graph.add("flatten", f"{hidden}_flatten", channels_first=True), "relu")

    def lstm(self, name: str, source: str) -> str:
        """Add all layers of an LSTM, and return the name of the last."""
        layer = 0
        while f"{name}.weight_ih_l{layer}" in self.left:
            weights = {
                "kernel": self.take(f"{name}.weight_ih_l{layer}").T,
                "recurrent": self.take(f"{name}.weight_hh_l{layer}").T,
                "bias": self.take(f"{name}.bias_ih_l{layer}") + self.take(f"{name}.bias_hh_l{layer}"),
            }
            source = self.graph.add("lstm", f"{name}_{layer}" if layer else name, source, weights=weights)
            layer += 1
        return source

    @property
    def stack(self) -> int:
        """The number of frames that the first convolution takes."""
        first = next(layer for layer in self.graph.layers if layer.kind == "conv")
        return self.graph.weights[f"{first.name}/kernel"].shape[2]

    def refuse_leftovers(self, copies: tuple[str, ...] = ()) -> None:
        """Refuse the file if it has weights that were not used, and are no `copies` of others."""
        if extra := [key for key in self.left if not key.startswith(copies)]:
            raise self.unusual(f"has an unknown layer {extra[0]}")

    def unusual(self, problem: str) -> InputError:
        """Return the error for a file that is not its library's usual network."""
        return InputError(f"{self._source} {problem}, so it is not the library's own Atari network; {self._advice}")


def read_cleanrl(path: Path, options: ImportOptions) -> PublishedNetwork:
    """Read the weights of one of CleanRL's Atari networks."""
    checkpoint = Checkpoint(path.read_bytes(), path)
    state = checkpoint.find(["network.0.weight"])
    if state is None:
        raise InputError(
            f"{path} holds weights ({next(iter(checkpoint.largest))}, ...) that are not laid out as CleanRL's, and a "
            f"state dict does not say how they connect; {OWN_CLASS}"
        )
    white = options.input_max or 1
    builder = GraphBuilder(state, path, white)
    graph = builder.graph
    top = builder.lstm("lstm", builder.nature_cnn("network", "network.7"))
    if builder.has("actor."):
        graph.scores = builder.dense("actor", top)
        graph.value = builder.dense("critic", top)
    else:
        graph.scores = builder.dense("network.9", top)
    if builder.has("atoms"):
        graph.scores = graph.add("expectation", "expected_return", weights={"atoms": builder.take("atoms")})
    builder.refuse_leftovers()
    return PublishedNetwork("cleanrl", graph, {"size": 84, "stack": builder.stack}, "cleanrl_legacy", white)


def read_zip(path: Path) -> tuple[Json, bytes]:
    """Return the settings and the weights in a zip of Stable-Baselines3, without running any of its code."""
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
    """Return the bare name of a class of PyTorch or of the library."""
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
    """Return the value of a white pixel, from the bounds of an observation space."""
    if (low, high) not in ((0, 1), (0, 255)):
        raise InputError(f"{source} saw images from {low:g} to {high:g}, as behind VecNormalize; {GIVE_ENV}")
    return 255 if high == 255 else 1


def _white(data: Json, path: Path) -> Literal[1, 255]:
    """Return what the first convolution sees of a white pixel. By default the policy divides bytes by 255 itself."""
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
    """Read a zip that holds Stable-Baselines3's own Atari network."""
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
