"""Any policy of Stable-Baselines3 or sb3-contrib, run by that library itself."""

import base64
import inspect
import io
import pickle
import shutil
import warnings
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import closing
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from atari_saliency.agents.importers.feed import GIVE_ENV, NUMPY, Feed, Signature
from atari_saliency.agents.importers.live_model import ImportOptions, ModelInputs, frame_layout, misfit
from atari_saliency.agents.importers.published_layouts import LIBRARIES, TRUST_IT, read_zip, white_of
from atari_saliency.agents.importers.state_dicts import Checkpoint, unpickler
from atari_saliency.core.errors import InputError, one_line
from atari_saliency.core.own_code import optional_library, search_working_folder
from atari_saliency.core.runtime import imported_as_nothing
from atari_saliency.core.settings import Json
from atari_saliency.environments.described import MASKS
from atari_saliency.environments.gym.spec import GymSpec
from atari_saliency.environments.gym.wrapped import Wrapped
from atari_saliency.environments.reading_entries import entries_of, image_axes
from atari_saliency.environments.recordings.inspection import Expected

# Stable-Baselines3 imports TensorBoard, which imports TensorFlow unless a module of this name exists.
with imported_as_nothing("tensorboard.compat.notf"):
    optional_library("stable_baselines3", "a model of Stable-Baselines3")

import torch
from gymnasium import spaces
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

from atari_saliency.agents.importers.torch_module import TorchModule

FILE = "model.zip"
HARMLESS_CLASSES = {
    LIBRARIES: (BasePolicy, BaseFeaturesExtractor, torch.optim.Optimizer),
    ("torch.nn.modules.activation", "torch.optim."): (torch.nn.Module, torch.optim.Optimizer),
    ("gymnasium.spaces.",): (spaces.Space,),
}
ARRAY_PARTS = ("dtype", "ndarray", "scalar", "_reconstruct", "_frombuffer")


def _harmless(module: str, name: str) -> Any:
    if (module, name) == ("collections", "OrderedDict"):
        return OrderedDict
    # Before version 2, the library saved the spaces of Gym, whose state Gymnasium's can take on.
    module = module.replace("gym.spaces.", "gymnasium.spaces.") if module.startswith("gym.spaces.") else module
    if name in ARRAY_PARTS and (module == "numpy" or module.startswith(("numpy.core.", "numpy._core."))):
        return getattr(import_module(module.replace(".core.", "._core.")), name)
    for prefixes, bases in HARMLESS_CLASSES.items():
        if module.startswith(prefixes):
            found = vars(optional_library(module, "this model")).get(name)
            return found if isinstance(found, type) and issubclass(found, bases) else None
    return None


def _is_of_gym(stored: Json) -> bool:
    return str(stored.get(":type:")).startswith("<class 'gym.")


def _field(data: Json, key: str, path: Path, trusted: bool) -> Any:
    stored = data[key]
    if not isinstance(stored, dict) or ":serialized:" not in stored:
        return stored
    left_out: list[str] = []
    reader = pickle.Unpickler if trusted and not _is_of_gym(stored) else unpickler(_harmless, left_out)
    value = reader(io.BytesIO(base64.b64decode(stored[":serialized:"]))).load()
    if foreign := [name for name in left_out if not name.startswith(("numpy.random", "gym.utils.seeding"))]:
        named = [str(each) for each in (stored.get("features_extractor_class"), stored.get("__module__")) if each]
        raise InputError(f"{path} has code of its own in its {key} ({(named or foreign)[0]}); {TRUST_IT}")
    return value


def _is_ars(policy_class: type) -> bool:
    return any(kind.__name__ == "ARSPolicy" for kind in policy_class.__mro__)


def _load_weights(policy: Any, weights: dict[str, Any]) -> None:
    """Load the weights. Before version 1.7, the library saved no copies of the extractor that two heads share."""
    is_shared = getattr(policy, "share_features_extractor", False)
    copies = {
        prefix + key: array
        for key, array in weights.items()
        for prefix in ("pi_", "vf_")
        if is_shared and key.startswith("features_extractor.") and hasattr(policy, f"{prefix}features_extractor")
    }
    policy.load_state_dict(copies | weights)


def _rebuilt_policy(path: Path, trusted: bool) -> Any:
    data, weights = read_zip(path)
    try:
        keys = ("policy_class", "policy_kwargs", "observation_space", "action_space")
        kind, settings, *both_spaces = (_field(data, key, path, trusted) for key in keys)
        for space in (each for whole in both_spaces for each in (whole, *entries_of(whole).values())):
            # Its random generator was left out.
            space._np_random = None
        noise = {"use_sde": True} if data.get("use_sde") else {}
        # ARS has no optimiser, and so no schedule for its learning rate.
        schedule = [] if _is_ars(kind) else [lambda _: 0.0]
        policy = kind(*both_spaces, *schedule, **{**noise, **settings})
        _load_weights(policy, Checkpoint(weights, path).largest)
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"Stable-Baselines3 cannot rebuild the policy of {path} ({one_line(error)[:200]}); name a module:function "
            "that loads and returns the model"
        ) from None
    return policy


def _algorithms() -> Iterator[Any]:
    for library in filter(find_spec, ("stable_baselines3", "sb3_contrib")):
        yield from (each for each in vars(import_module(library)).values() if hasattr(each, "policy_aliases"))


def _loaded_model(path: Path) -> Any:
    """Load a zip with the library's loader. It names no algorithm, but those that share a policy play it alike."""
    kind = _field(read_zip(path)[0], "policy_class", path, trusted=True)
    algorithm = next(
        algorithm
        for ancestor in kind.__mro__
        for algorithm in _algorithms()
        if ancestor in algorithm.policy_aliases.values()
    )
    # It must not seed the user's generators, nor make room for a whole replay buffer.
    with warnings.catch_warnings(action="ignore"):
        return algorithm.load(path, device="cpu", custom_objects={"seed": None, "buffer_size": 1, "verbose": 0})


class _Playing(torch.nn.Module):
    """Maps an observation and any hidden states to what `predict` chooses from, any value, and new hidden states."""

    def __init__(self, policy: Any) -> None:
        super().__init__()
        inner = [getattr(policy, name, None) for name in ("q_net", "quantile_net")]
        self.policy = next((each for each in inner if isinstance(each, BasePolicy)), policy)
        self.is_continuous = isinstance(policy.action_space, spaces.Box)
        if self.is_continuous and policy.squash_output:
            low, high = (
                torch.tensor(end.ravel()).float().to(policy.device)
                for end in (policy.action_space.low, policy.action_space.high)
            )
            self.register_buffer("middle", (high + low) / 2)
            self.register_buffer("reach", (high - low) / 2)

    def forward(self, observation: Any, *memories: Any) -> Json:
        policy = self.policy
        outputs = {}
        if hasattr(policy, "lstm_actor"):
            from sb3_contrib.common.recurrent.type_aliases import RNNStates

            starts = memories[0].new_zeros(memories[0].shape[1])
            chosen, outputs["value"], _, states = policy(
                observation, RNNStates(memories[:2], memories[-2:]), starts, True
            )
            chosen = chosen if self.is_continuous else policy.action_dist
            outputs["memories"] = (*states.pi, *states.vf)[: len(memories)]
        elif self.is_continuous:
            chosen = policy._predict(observation, deterministic=True)
        elif _is_ars(type(policy)):
            chosen = policy.action_net(policy.extract_features(observation, policy.features_extractor))
        elif hasattr(policy, "get_distribution"):
            chosen = policy.get_distribution(observation)
        else:
            chosen = policy(observation).mean(1) if hasattr(policy, "n_quantiles") else policy(observation)
        if hasattr(policy, "predict_values") and not memories:
            outputs["value"] = policy.predict_values(observation)
        return {"policy": chosen.flatten(1) * self.reach + self.middle if hasattr(self, "reach") else chosen, **outputs}


def _lies_within(given: Any, trained: Any) -> bool:
    """Say whether a vector has only got narrower bounds, as in Gymnasium's later releases. No network reads those."""
    if not (isinstance(given, spaces.Box) and isinstance(trained, spaces.Box)) or image_axes(given.shape):
        return False
    return given.shape == trained.shape and bool(((trained.low <= given.low) & (given.high <= trained.high)).all())


class Sb3Model(TorchModule):
    """A model or a policy of Stable-Baselines3 or SB3-Contrib."""

    kind = "sb3"

    def __init__(self, model: Any, options: ImportOptions, entry: str | None = None, file: Path | None = None) -> None:
        """`model` is an algorithm, or its policy."""
        super().__init__(_Playing(getattr(model, "policy", model)), options, entry)
        self.library_model = model
        self.reads_masks = MASKS in inspect.signature(model.predict).parameters
        self._policy = self.module.policy
        self._file = file
        self._name = file or "the model"

    @classmethod
    def read(cls, path: Path, options: ImportOptions) -> "Sb3Model":
        search_working_folder()
        with torch.random.fork_rng():
            if not options.trusted:
                return cls(_rebuilt_policy(path, trusted=False), options, file=path)
            try:
                return cls(_loaded_model(path), options, file=path)
            except Exception as error:
                model = cls(_rebuilt_policy(path, trusted=True), options, file=path)
                model.notes = (f"the library's loader fails ({one_line(error)[:80]}), so we rebuilt its policy alone",)
                return model

    @property
    def expected(self) -> Expected:
        return Expected(self._policy.observation_space, self._policy.action_space)

    def declared_view(self) -> Json:
        if not isinstance(self._policy.action_space, spaces.Discrete):
            raise InputError(f"{self._name} has continuous actions, unlike Atari; {GIVE_ENV}")
        return frame_layout(self._policy.observation_space.shape or (), self._name)[0]

    def likely_view(self) -> Json:
        return {"preprocess": "sb3", "max_pool": True}

    def _white(self) -> int:
        space = self._policy.observation_space
        return white_of(float(space.low.min()), float(space.high.max()), self._name)

    def divides_by_255(self, signature: Signature, feed: Feed) -> bool:
        return self._white() == 255

    def _refuse_other_spaces(self, environment: GymSpec) -> None:
        """Refuse what the library refuses when it loads a model into an environment."""

        def described(space: Any) -> str:
            bounds = f" from {space.low.min():g} to {space.high.max():g}" if isinstance(space, spaces.Box) else ""
            return f"{sorted(space.shape)}{bounds}"

        with closing(Wrapped(environment.env)) as wrapped:
            trained, given = (entries_of(each.observation_space) for each in (self._policy, wrapped))
            given = {key: trained[key] if _lies_within(each, trained.get(key)) else each for key, each in given.items()}
            trained, given = ({key: described(entry) for key, entry in each.items()} for each in (trained, given))
            if trained != given:
                raise InputError(
                    f"{self._name} was trained on observations with the sides {'; '.join(trained.values())}, but the "
                    f"environment gives {'; '.join(given.values())}; {GIVE_ENV}, with all of its wrappers"
                )
            if self._policy.action_space != wrapped.action_space:
                raise InputError(
                    f"{self._name} has the actions {self._policy.action_space}, but the environment takes "
                    f"{wrapped.action_space}; {GIVE_ENV}, with all of its wrappers"
                )

    def inputs(self, feed: Feed, signature: Signature) -> ModelInputs:
        if isinstance(feed.game, GymSpec):
            self._refuse_other_spaces(feed.game)
        trained = entries_of(self._policy.observation_space)
        wanted = trained[feed.form.key].shape
        signature = signature.but(
            turned=tuple(each.key for each in feed.form.vectors if each.shape != trained[each.key].shape)
        )
        # `predict` turns an image's channels to the front by itself.
        turned = [signature.but(frames_first=first) for first in (signature.frames_first, not signature.frames_first)]
        fitting = next((each for each in turned if feed.order_and_shape(each)[1] == wanted), None)
        if fitting is None:
            raise misfit(self._name, wanted, feed, signature)
        found = self._first_convention(feed, [fitting.but(input_max=None if feed.is_the_users else self._white())])
        self._refuse_other_choices(feed, found.signature)
        return found

    def _refuse_other_choices(self, feed: Feed, signature: Signature) -> None:
        """A subclass may choose its actions in a way of its own."""
        if signature.memories or feed.game.action_dimensions:
            return
        trial = feed.trial
        scores = self.run(signature, feed, trial.x, trial.vectors)
        (observation,) = feed.inputs(signature, trial.x, trial.vectors[:, :0], trial.vectors, NUMPY)
        with self.engine.running():
            tensors = torch.utils._pytree.tree_map(self.engine.tensor, observation)
            chosen = self.engine.array(self._policy._predict(tensors, deterministic=True))
        first = next(iter(scores.values()))
        if not np.allclose(first[np.arange(len(first)), chosen.ravel()], first.max(-1)):
            raise InputError(
                f"{type(self._policy).__name__} does not play the best of its own outputs; give a PyTorch module that "
                "returns the values or logits by which it chooses"
            )

    def store(self, folder: Path) -> Json:
        if not self._file:
            return super().store(folder)
        shutil.copyfile(self._file, folder / FILE)
        return {"file": FILE, **({"trusted": True} if self._options.trusted else {})}

    def restore(self, folder: Path) -> None:
        if not self._file:
            super().restore(folder)
