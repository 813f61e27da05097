"""Find out what a user's recordings hold, and whether that fits the policy."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from atari_saliency.core.errors import InputError
from atari_saliency.environments.action_form import ActionForm, action_form
from atari_saliency.environments.entries import ObservationForm
from atari_saliency.environments.reading_entries import Features, entries_of, image_axes, read_form
from atari_saliency.environments.recordings.interface import Recordings, at_steps
from atari_saliency.environments.recordings.opening import blamed_on_the_recordings, digest_of, open_recordings
from atari_saliency.environments.recordings.spec import FEWEST_EPISODES, RecordingSpec, segments_of, with_history
from atari_saliency.environments.states import spread_evenly

CONSECUTIVE_STEPS = 16
SCATTERED_EPISODES = 5
SCATTERED_STEPS = 3
"""The form is read from some consecutive steps, which show a stack, and from a few of several episodes."""
EPISODES_FOR_ACTIONS = 16
SLACK = 1e-3
"""A recorded value may lie outside the policy's bounds by this share of their range."""


@dataclass(frozen=True)
class Expected:
    """What a policy's own library says that it takes and gives, as far as it says anything."""

    observation_space: Any = None
    action_space: Any = None
    history: int = 0
    """Unless it is 0, it takes a stack of so many steps' observations."""


NOTHING_EXPECTED = Expected()


def _some_observations(recordings: Recordings, history: int, keys: Sequence[str]) -> list[Any]:
    longest = int(np.argmax(recordings.lengths))
    middle = max(0, (recordings.lengths[longest] - CONSECUTIVE_STEPS) // 2)
    wanted = [(longest, np.arange(middle, min(middle + CONSECUTIVE_STEPS, recordings.lengths[longest])))]
    episodes = spread_evenly(SCATTERED_EPISODES, len(recordings.lengths)).tolist()
    for episode in episodes:
        length = recordings.lengths[episode]
        starts = spread_evenly(SCATTERED_EPISODES * SCATTERED_STEPS // len(episodes), length)
        # With the step after each, most neighbours among all these observations are consecutive.
        wanted.append((episode, np.union1d(starts, (starts + 1).clip(max=length - 1))))
    observations = []
    for episode, steps in wanted:
        read = with_history(recordings, episode, steps, history, keys)
        observations += [at_steps(read, row) for row in range(len(steps))]
    return observations


def _refuse_misfit(observations: Sequence[Any], space: Any) -> None:
    """Refuse recordings whose keys, shapes or ranges are not those that the policy takes."""
    recorded = list(observations[0]) if isinstance(observations[0], Mapping) else [None]
    for key, entry in entries_of(space).items():
        name = key or "observation"
        if key not in recorded:
            found = ", ".join(filter(None, recorded)) or "a bare array"
            raise InputError(f"the policy takes {key or 'a bare array'}, but the recordings have {found}; rename it")
        if not hasattr(entry, "low"):
            continue
        values = np.stack([each[key] if key else each for each in observations])
        # A library may turn an image's channels to the front by itself.
        arranged = sorted if image_axes(entry.shape) and entry.dtype == np.uint8 else list
        if arranged(values.shape[1:]) != arranged(entry.shape):
            raise InputError(
                f"the policy takes the {name} in shape {entry.shape}, but the recordings have {values.shape[1:]}; "
                "preprocess them as the policy's environment does"
            )
        low, high = (end if end.shape == values.shape[1:] else end.flat[0] for end in (entry.low, entry.high))
        slack = SLACK * np.nan_to_num(np.subtract(high, low, dtype=float), posinf=0)
        is_scaled_down = entry.dtype == np.uint8 and values.dtype.kind == "f" and values.max() <= 1 < entry.high.max()
        if is_scaled_down or (values < low - slack).any() or (values > high + slack).any():
            raise InputError(
                f"the policy takes the {name} from {entry.low.min():.3g} to {entry.high.max():.3g}, each value within "
                f"its own bounds, but the recorded one runs from {values.min():.3g} to {values.max():.3g}; scale it"
            )


def _some_actions(recordings: Recordings) -> np.ndarray | None:
    episodes = spread_evenly(EPISODES_FOR_ACTIONS, len(recordings.lengths)).tolist()
    found = [actions for episode in episodes if (actions := recordings.actions(episode)) is not None]
    if found and (len(found) < len(episodes) or not all(np.isfinite(actions).all() for actions in found)):
        raise InputError("some recorded actions are missing, NaN or infinite; mend those episodes, or leave them out")
    return np.concatenate(found) if found else None


def _space_of_actions(actions: np.ndarray) -> Any:
    from gymnasium import spaces

    if actions.dtype.kind == "f":
        return spaces.Box(-np.inf, np.inf, actions.shape[1:] or (1,))
    highest = actions.reshape(len(actions), -1).max(0).astype(int).clip(1)
    if len(highest) == 1:
        return spaces.Discrete(highest[0] + 1)
    return spaces.MultiBinary(len(highest)) if highest.max() == 1 else spaces.MultiDiscrete(highest + 1)


def _action_form(recordings: Recordings, space: Any, actions: np.ndarray | None) -> ActionForm:
    space = recordings.action_space if space is None else space
    if space is None and actions is None:
        raise InputError(
            "the recordings hold no actions, so we cannot tell what the model's outputs are; give its `action_space`, "
            "such as 'Discrete(4)' or 'Box(-1, 1, (2,))'"
        )
    if actions is None:
        return action_form(space, recordings.action_names)
    form = action_form(_space_of_actions(actions) if space is None else space, recordings.action_names)
    if form.bounds is None or np.isfinite(form.bounds).all():
        return form
    # Without bounds, the recorded ranges put a gripper and a joint on one scale.
    spans = np.ptp(actions.reshape(len(actions), -1), axis=0)
    return form.model_copy(update={"spans": tuple(float(f"{span:.3g}") or 1.0 for span in spans)})


def _refuse_other_actions(form: ActionForm, actions: np.ndarray) -> None:
    rows = actions.reshape(len(actions), -1)
    is_discrete = form.shape is None and not form.choices
    if rows.shape[1] != (wanted := 1 if is_discrete else len(form.names)):
        raise InputError(f"a recorded action has {rows.shape[1]} numbers, and the policy's {wanted}; check `data`")
    choices = rows - form.first
    if (
        form.shape is None
        and ((choices % 1 > 0) | (choices < 0) | (choices >= (form.choices or len(form.names)))).any()
    ):
        raise InputError(
            f"the recorded actions run from {rows.min():g} to {rows.max():g}, which are not all the policy's; check "
            "`data` and `action_space`"
        )


def _described(label: str, observation: ObservationForm, action: ActionForm, history: int) -> RecordingSpec:
    recordings = open_recordings(label, digest := digest_of(label))
    if (count := len(segments_of(recordings.lengths))) < FEWEST_EPISODES:
        raise InputError(
            f"the recordings have {sum(recordings.lengths)} steps, too few for the {FEWEST_EPISODES} episodes or "
            "segments that an interval needs; record more, or give the states to `explain` alone"
        )
    if (actions := _some_actions(recordings)) is not None:
        _refuse_other_actions(action, actions)
    spec = RecordingSpec(
        title=Path(label).resolve().stem if digest else "recordings",
        observation=observation,
        action=action,
        data=label,
        digest=digest,
        episodes=count,
        is_segmented=count > len(recordings.lengths),
        has_actions=actions is not None,
        history=history,
    )
    with closing(spec.open()) as playback:
        playback.reset(0)
    return spec


def inspect_recordings(
    label: str, expected: Expected = NOTHING_EXPECTED, features: Features = (), keeps_floats: bool = False
) -> tuple[RecordingSpec, list[str]]:
    """Describe recordings for a model that is being imported, and return what the user should know about them."""
    recordings = open_recordings(label, digest_of(label))
    space = expected.observation_space
    keys = [] if space is None else list(filter(None, entries_of(space)))
    with blamed_on_the_recordings(label):
        observations = _some_observations(recordings, expected.history, keys)
        if space is not None:
            _refuse_misfit(observations, space)
        stated = {key: names for key, names in recordings.features.items() if key in keys or not keys}
        features = {**stated, **features} if isinstance(features, Mapping) else features or stated
        form, notes = read_form(
            recordings.observation_space if space is None else space, observations, features, keeps_floats
        )
        action = _action_form(recordings, expected.action_space, _some_actions(recordings))
        return _described(label, form, action, expected.history), notes


def first_observation(label: str) -> Any:
    """Return the first observation of some recordings, as they hold it."""
    with blamed_on_the_recordings(label):
        return at_steps(open_recordings(label, digest_of(label)).observations(0, np.arange(1), ()), 0)


def recordings_for(label: str, observation: ObservationForm, action: ActionForm, space: Any) -> RecordingSpec:
    """Describe recordings for an agent that is imported already, whose observations are in this space."""
    with blamed_on_the_recordings(label):
        _refuse_misfit(_some_observations(open_recordings(label, digest_of(label)), 0, []), space)
        return _described(label, observation, action, history=0)
