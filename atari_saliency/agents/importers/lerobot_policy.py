"""A LeRobot policy from its folder, run by LeRobot itself between its own processors."""

import inspect
from pathlib import Path
from typing import Any

import numpy as np
import torch

from atari_saliency.agents.importers.feed import Feed, Signature
from atari_saliency.agents.importers.live_model import ImportOptions, ModelInputs
from atari_saliency.agents.importers.torch_module import TorchModule
from atari_saliency.core.code import path_digest
from atari_saliency.core.errors import InputError, one_line
from atari_saliency.core.files import prints_to_stderr
from atari_saliency.core.own_code import optional_library
from atari_saliency.core.settings import Json
from atari_saliency.environments.recordings.inspection import Expected

TASK = "task"
FAR_DEVIATIONS = 10
"""A recorded value that lies so many deviations from the mean in the policy's training is in another unit."""


class _Playing(torch.nn.Module):
    """Maps a batch of observations to a chunk of actions, in the robot's own units."""

    def __init__(self, policy: Any, before: Any, after: Any) -> None:
        super().__init__()
        self.policy = policy
        self.before = before
        self.after = after

    def forward(self, observation: Json) -> Any:
        for step in (*self.before.steps, *self.after.steps):
            if hasattr(step, "tensor_device") and step.tensor_device != (device := next(self.parameters()).device):
                step.device, step.tensor_device = str(device), device
        # With its queues empty, the policy reads the batch alone. Its decorator would turn gradients off.
        self.policy.reset()
        predict = inspect.unwrap(type(self.policy).predict_action_chunk)
        return self.after(predict(self.policy, self.before(observation)))


def _load(folder: Path) -> _Playing:
    optional_library("lerobot", "a LeRobot policy, on Python 3.12 or later,")
    from lerobot.configs.policies import PreTrainedConfig
    from lerobot.policies.factory import get_policy_class, make_pre_post_processors

    config = PreTrainedConfig.from_pretrained(folder)
    config.device = "cpu"
    if hasattr(config, "pretrained_backbone_weights"):
        # They would be downloaded, only to be replaced by the folder's own.
        config.pretrained_backbone_weights = None
    policy = get_policy_class(config.type).from_pretrained(folder, config=config)
    on_cpu = {"device_processor": {"device": "cpu"}}
    return _Playing(policy, *make_pre_post_processors(config, str(folder), preprocessor_overrides=on_cpu))


class LeRobotPolicy(TorchModule):
    """The agent's folder names the policy's folder, and holds a digest of it."""

    kind = "lerobot"
    is_rewritable = False

    def __init__(self, folder: Path, options: ImportOptions) -> None:
        try:
            with prints_to_stderr(), torch.random.fork_rng([]):
                playing = _load(folder)
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"LeRobot cannot load {folder} ({one_line(error)[:200]}); give the folder with config.json, the "
                "weights and both processors, as its training saves them"
            ) from None
        super().__init__(playing, options, entry=str(folder))
        self._folder = folder
        config = playing.policy.config
        self.chunk_steps = config.n_action_steps
        if getattr(config, "temporal_ensemble_coeff", None) is not None:
            self.notes = ("its chunks are taken as it predicts them, before its temporal ensemble averages them",)

    def _space(self, key: str, feature: Any, history: tuple[int, ...]) -> Any:
        from gymnasium import spaces

        low, high = (0.0, 1.0) if feature.type.name == "VISUAL" else (-np.inf, np.inf)
        known = (step.stats.get(key, {}) for step in self.module.before.steps if getattr(step, "stats", None))
        statistics = {name: np.asarray(value) for each in known for name, value in each.items()}
        if feature.type.name != "VISUAL" and {"mean", "std"} <= statistics.keys():
            reach = FAR_DEVIATIONS * statistics["std"] + abs(statistics["mean"]) / 2 + 1e-3
            low = np.minimum(statistics["mean"] - reach, statistics.get("min", np.inf))
            high = np.maximum(statistics["mean"] + reach, statistics.get("max", -np.inf))
        return spaces.Box(*(np.broadcast_to(np.float32(end), (*history, *feature.shape)) for end in (low, high)))

    @property
    def expected(self) -> Expected:
        from gymnasium import spaces

        config = self.module.policy.config
        steps = len(config.observation_delta_indices or ())
        history = (steps,) if steps else ()
        renaming = (getattr(step, "rename_map", {}) for step in self.module.before.steps)
        given_as = {renamed: key for names in renaming for key, renamed in names.items()}
        entries = [
            (given_as.get(key, key), self._space(key, each, history)) for key, each in config.input_features.items()
        ]
        if any("Tokenizer" in type(step).__name__ for step in self.module.before.steps):
            entries.append((TASK, spaces.Text(512)))
        action = spaces.Box(-np.inf, np.inf, tuple(config.action_feature.shape))
        return Expected(spaces.Dict(entries), action, steps)

    def inputs(self, feed: Feed, signature: Signature) -> ModelInputs:
        """It has no hidden state, and takes observations as they are."""
        self._freeze()
        return ModelInputs(signature)

    def store(self, folder: Path) -> Json:
        return {"folder": self._folder.as_posix(), "digest": path_digest(self._folder)}

    def restore(self, folder: Path) -> None:
        self._freeze()
