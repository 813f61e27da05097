"""Give an agent that is imported already recordings in place of its environment."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np

from atari_saliency.agents import storage
from atari_saliency.agents.spec import AgentSpec
from atari_saliency.core.errors import InputError
from atari_saliency.environments.action_form import ActionForm
from atari_saliency.environments.entries import EntryForm, ObservationForm
from atari_saliency.environments.recordings.inspection import first_observation, recordings_for
from atari_saliency.environments.recordings.opening import label_of


def _space(form: EntryForm) -> Any:
    from gymnasium import spaces

    if form.ranges:
        return spaces.Box(-np.inf, np.inf, form.shape)
    return spaces.Box(*form.levels, form.shape, np.float32 if form.is_exact else np.uint8)


def spec_on_recordings(spec: AgentSpec, data: Any) -> AgentSpec:
    """Return the agent's description with these recordings, which must hold what its environment gives."""
    from gymnasium import spaces

    environment: Any = spec.game
    if environment.has_normaliser:
        raise InputError("this agent takes its normaliser from its `env`; normalise in the model, and import that")
    label = label_of(data)
    form: ObservationForm = environment.form
    frames_first = np.roll(form.shape, 1).tolist()
    if environment.console is environment and list(np.shape(first_observation(label))) == frames_first:
        # Our own emulator has no form of its own, and the libraries record its stacks with the frames first.
        form = form.model_copy(update={"shape": tuple(frames_first), "order": "fchw"})
    space = spaces.Dict({name: _space(each) for name, each in form.forms.items()}) if form.key else _space(form)
    action = getattr(environment, "action", None) or ActionForm(names=environment.action_names)
    recordings = recordings_for(label, form, action, space)
    return spec.model_copy(update={"game": recordings.model_copy(update={"is_sequential": spec.memory > 0})})


def copy_on_recordings(folder: Path, data: Any, out: Path) -> None:
    """Write a copy of an agent's folder in which it has these recordings."""
    storage.read_card(folder)
    spec, model = storage.read_description(folder)
    out.mkdir(parents=True, exist_ok=True)
    storage.write_description(out, spec_on_recordings(spec, data), model)
    if "file" in model:
        shutil.copyfile(folder / model["file"], out / model["file"])
    storage.write_card(out, imported_from=model["kind"])
