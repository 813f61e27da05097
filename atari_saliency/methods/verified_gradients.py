"""Our own method. Gradients are sharp but also mark what the agent ignores, so deletions check what they propose."""

from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple

import cv2
import numpy as np
from pydantic import Field

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.head import Output
from atari_saliency.agents.reference_episodes import Surroundings
from atari_saliency.environments.states import Batch
from atari_saliency.methods.fills import Fill, ModeFill
from atari_saliency.methods.interface import output_weights, saliency_method
from atari_saliency.methods.masking.blending import DimmedStates
from atari_saliency.methods.masking.first_layers import Brightening
from atari_saliency.methods.masking.masks import ranges

POINTS_AT_ONCE = 192
SMOOTHING = 1.5
"""The width in pixels of the Gaussian that turns a pixel's value into its neighbourhood's."""
WINDOW_REACH = 4
WINDOW_GAP = 2
"""Pixels from a window's centre to its edge, and from there to the nearest other centre."""
ONE_PIXEL_AROUND = np.ones((3, 3), np.uint8)
PATCH_LEVEL = 0.1
"""A window's patch is its pixels above this share of its peak."""
LEAST_REMOVED = 0.5
"""If deleting all patches takes less than this share of the output's rise from the baseline, a cause is left."""
LEAST_PROMISE_KEPT = 0.5
"""No effect below this share of the proposal's largest sum in a window counts as a full confirmation."""
UNVERIFIED_WEIGHT = 0.03
"""Of a proposal that no deletion confirmed, against the best confirmed one."""
RECHECK_LEVELS = np.array([1, 0.3, 0.1, 0.03], np.float32)
"""Each recheck deletes the pixels above one of these shares of the map's peak, and dims the others in proportion."""
RECHECK_WEIGHT = 0.8
FAINT_GRADIENT = 0.02
"""A share of the largest gradient, below which a sign says little."""
REST_WEIGHT = 0.03
"""Of the strongest pixel among the rest, against the best confirmed one."""
REST_LEVEL = 0.1
"""The rest is ordered with the pixels above this share of the map's peak deleted."""


def _smoothed(image: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), SMOOTHING, borderType=cv2.BORDER_CONSTANT)


def _peak_of_one(image: np.ndarray) -> np.ndarray:
    return image / (np.abs(image).max(initial=0) or 1)


def _further_shares(shares: np.ndarray, outputs: np.ndarray, slopes: np.ndarray, count: int) -> np.ndarray:
    """Return points between `shares`, mostly where the output changes in a way that the slopes did not foretell."""
    changes = np.diff(outputs)
    foretold = (slopes[1:] + slopes[:-1]) / 2 * np.diff(shares)
    need = np.abs(changes - foretold) + 0.3 * np.abs(changes)
    added = np.zeros(len(need), int)
    for _ in range(count):
        added[(need / (added + 1)).argmax()] += 1
    intervals = zip(shares[:-1], shares[1:], added, strict=True)
    return np.concatenate([np.linspace(start, end, points + 2)[1:-1] for start, end, points in intervals])


def _trapezoid_weights(shares: np.ndarray) -> np.ndarray:
    """Return the weights of the trapezoid rule, for points in any order."""
    order = shares.argsort()
    widths = np.diff(shares[order])
    weights = np.empty(len(shares), np.float32)
    weights[order] = (np.append(widths, 0) + np.append(0, widths)) / 2
    return weights


class _Proposals(NamedTuple):
    maps: np.ndarray
    clean_outputs: np.ndarray
    empty_outputs: np.ndarray
    """Each state's output on the baseline."""


def _propose_few(way: Brightening, count: int, steps: int) -> _Proposals:
    """Return the positive part of integrated gradients. A saturating unit has a slope on only a part of the path."""
    shares = np.linspace(0, 1, steps // 2 + 1)
    even = way.at(np.tile(shares, (count, 1)))
    along_path = zip(even.outputs, even.slopes, strict=True)
    further_shares = np.stack([_further_shares(shares, *each, steps - len(shares)) for each in along_path])
    further = way.at(further_shares)
    weights = np.stack([_trapezoid_weights(np.append(shares, of_state)) for of_state in further_shares])[:, None]
    integrals = weights[..., : len(shares)] @ even.gradients + weights[..., len(shares) :] @ further.gradients
    return _Proposals(np.maximum(way.attributions(integrals[:, 0]), 0), even.outputs[:, -1], even.outputs[:, 0])


def _propose(agent: Agent, batch: Batch, fill: Fill, weights: np.ndarray, steps: int) -> _Proposals:
    parts = []
    for rows in ranges(len(batch), max(1, agent.batch_size(POINTS_AT_ONCE) // steps)):
        few = batch[rows]
        parts.append(_propose_few(Brightening(agent, few, fill, weights[rows]), len(few), steps))
    return _Proposals(*map(np.concatenate, zip(*parts, strict=True)))


class _Windows(NamedTuple):
    labels: np.ndarray
    """(H, W): each pixel's window, counted from 1, and 0 outside them."""
    patches: np.ndarray
    """(windows, H, W): the pixels that are deleted to check each."""


def _square(centre: tuple[int, int], reach: int) -> tuple[slice, ...]:
    return tuple(slice(max(0, middle - reach), middle + reach + 1) for middle in centre)


def _windows_on_peaks(proposal: np.ndarray, most: int) -> _Windows:
    unclaimed = _smoothed(proposal)
    labels = np.zeros(proposal.shape, int)
    patches = np.zeros((most, *proposal.shape), bool)
    for index, patch in enumerate(patches):
        centre = divmod(int(unclaimed.argmax()), proposal.shape[1])
        if not unclaimed[centre]:
            return _Windows(labels, patches[:index])
        window = _square(centre, WINDOW_REACH)
        is_free = labels[window] == 0
        labels[window][is_free] = index + 1
        inside = proposal[window] * is_free
        patch[window] = inside > PATCH_LEVEL * inside.max()
        unclaimed[_square(centre, WINDOW_REACH + WINDOW_GAP)] = 0
    return _Windows(labels, patches)


def _all_and_each(patches: np.ndarray) -> np.ndarray:
    return np.concatenate([patches.any(0, keepdims=True), patches])


class _Restorations(NamedTuple):
    deleted: np.ndarray
    """(windows, H, W): what stays deleted while each is shown."""
    baseline: float
    """The output before that."""


def _restorations(windows: _Windows, clean: float, without_patches: float, empty: float) -> _Restorations:
    """Choose what patches are restored on. If a cause survives their deletion and would cover for them, all goes."""
    if clean - without_patches >= LEAST_REMOVED * (clean - empty):
        return _Restorations(windows.patches.any(0) & ~windows.patches, without_patches)
    deleted = np.empty_like(windows.patches)
    for label, outside in enumerate(deleted, 1):
        outside[:] = cv2.dilate((windows.labels == label).view(np.uint8), ONE_PIXEL_AROUND) == 0
    return _Restorations(deleted, empty)


def _confirmed(proposal: np.ndarray, labels: np.ndarray, effects: np.ndarray) -> np.ndarray:
    """Effects far below what the gradients promised are noise, and must not be scaled up to decide the map."""
    promised = np.bincount(labels.ravel(), proposal.ravel())[1:]
    full_effect = max(effects.max(initial=0), LEAST_PROMISE_KEPT * promised.max(initial=0)) or 1
    confirmation = np.append(0, effects / full_effect).astype(np.float32)[labels] ** 2
    return _peak_of_one((proposal + _smoothed(proposal)) * (UNVERIFIED_WEIGHT + confirmation))


def _verify(states: DimmedStates, proposals: _Proposals, most_windows: int) -> np.ndarray:
    """Weigh each patch by the larger of what it is needed for and enough for. A redundant one is only enough."""
    windows = [_windows_on_peaks(proposal, most_windows) for proposal in proposals.maps]
    after_deleting = states.outputs_without([_all_and_each(each.patches) for each in windows])
    restorations = [
        _restorations(each, proposals.clean_outputs[row], after_deleting[row][0], proposals.empty_outputs[row])
        for row, each in enumerate(windows)
    ]
    after_restoring = states.outputs_without([each.deleted for each in restorations])
    maps = []
    for row, proposal in enumerate(proposals.maps):
        needed_for = proposals.clean_outputs[row] - after_deleting[row][1:]
        enough_for = after_restoring[row] - restorations[row].baseline
        maps.append(_confirmed(proposal, windows[row].labels, np.maximum(needed_for, enough_for).clip(min=0)))
    return np.stack(maps)


def _recheck(states: DimmedStates, maps: np.ndarray) -> np.ndarray:
    """Weigh each pixel by its slope along the deletion of the map's top, which changes what the others do."""
    slopes = states.slopes(1 - np.minimum(maps[:, None] / RECHECK_LEVELS[:, None, None], 1))
    weights = []
    for slope in map(_peak_of_one, slopes.mean(1)):
        among_neighbours = (slope / (FAINT_GRADIENT + _smoothed(np.abs(slope)))).clip(-1, 1)
        weights.append(1 + RECHECK_WEIGHT * among_neighbours)
    return maps * np.stack(weights)


def _with_the_rest(
    states: DimmedStates, batch: Batch, surroundings: Surroundings, top: np.ndarray, maps: np.ndarray
) -> np.ndarray:
    """Order the pixels that are at their mode. They matter as far as other states would change them."""
    mean_state = surroundings.states.mean(0, np.float32, keepdims=True) / states.white
    slopes = states.slopes(1 - np.minimum(top[:, None] / REST_LEVEL, 1), mean_state)
    rest = np.stack([_peak_of_one(each) for each in slopes[:, 0]])
    # Far below all that speaks for the action come the pixels that speak against it least, or change most often.
    order = 1e-6 * (1 + rest + 0.1 * surroundings.unusual) * (maps + abs(rest)).any((1, 2), keepdims=True)
    return np.where(surroundings.scenery(batch), 0, maps + REST_WEIGHT * rest.clip(min=0) + order)


def _explain(agent: Agent, batch: Batch, fill: Fill, steps: int, windows: int, output: Output) -> np.ndarray:
    """Make the maps of states that share the fill's image."""
    weights = output_weights(agent, batch.actions, output)
    states = DimmedStates(agent, batch, fill, weights)
    verified = _verify(states, _propose(agent, batch, fill, weights, steps), windows)
    maps = _recheck(states, verified)
    return _with_the_rest(states, batch, fill.surroundings, verified, maps) if isinstance(fill, ModeFill) else maps


def _most_passes(settings: Mapping[str, Any], _: object) -> int:
    return settings["steps"] + 1 + 2 * settings["windows"] + len(RECHECK_LEVELS) + 1


@saliency_method("gradients", samples=_most_passes, baseline="usual", needs_image=True)
def verified_gradients(
    agent: Agent,
    batch: Batch,
    baseline: Fill,
    steps: Annotated[int, Field(ge=4, le=256)] = 12,
    windows: Annotated[int, Field(ge=1, le=128)] = 10,
    output: Output = "centred",
) -> np.ndarray:
    """Integrated gradients, kept where deleting or restoring what they mark really changes the output.

    1. Propose: integrate gradients from the baseline, at `steps` points that gather where the output bends.
    2. Verify: around the `windows` highest peaks, delete each patch alone, and restore it alone after deleting all,
       or on the baseline if that left the output standing. The proposal is multiplied by the square of the larger
       effect.
    3. Recheck: raise the pixels whose gradient stays positive while that map's top is deleted, and lower the others.
    4. With the per-pixel mode as the baseline, order the other pixels by the remaining gradient, static ones last.

    docs/verified-gradients.md says how it was tuned and where it falls short.
    """
    together = len(batch) if len(baseline.pictures(batch)) == 1 else 1
    return np.concatenate([_explain(agent, some, baseline, steps, windows, output) for some in batch.chunks(together)])
