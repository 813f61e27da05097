"""Find out, by running a foreign model on a few states, what its inputs and outputs mean."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from atari_saliency.agents.importers.agreement import BETWEEN_BATCHES, scores_agree
from atari_saliency.agents.importers.feed import (
    BATCH_AXIS,
    GIVE_DATA,
    GIVE_ENV,
    TRIAL_STATES,
    ActionMask,
    Feed,
    OutputPlaces,
    Signature,
    usual_places,
)
from atari_saliency.agents.importers.live_model import ImportOptions, LiveModel
from atari_saliency.core.errors import InputError, one_line
from atari_saliency.environments.atari.spec import AtariSpec
from atari_saliency.environments.interface import NOISE_SEED, EnvironmentSpec

MASKED_OUT = 1e4
"""Scores beyond this are what a mask gives to a forbidden action."""
SCORE_NAMES = r"logit|score|policy|actor|(^|_|\.)q"
VALUE_NAMES = r"val|critic|baseline|(^|_|\.)vf?$"


class OtherActionsError(Exception):
    """The model gives its actions in another form than was assumed, and has to be tried again with `changes`."""

    def __init__(self, **changes: object) -> None:
        self.changes = changes


class Inspected(NamedTuple):
    """What trying a model has shown about it."""

    signature: Signature
    actions: int
    gives_probabilities: bool
    has_critic: bool
    knows_range: bool
    """Whether `input_max` was given or read, and not just assumed."""


def action_counts(environment: EnvironmentSpec) -> list[int]:
    """Return the numbers of scores that a model of this environment may give."""
    sets = environment.action_sets[1:] if isinstance(environment, AtariSpec) else []
    return list(dict.fromkeys(len(each.action_names) for each in (environment, *sets)))


def _run(model: LiveModel, signature: Signature, feed: Feed, memory: float = 0) -> dict[str, np.ndarray]:
    try:
        return model.run(signature, feed, feed.trial.x, feed.trial.memories(sum(signature.memories), memory))
    except InputError:
        raise
    except Exception as error:
        fix = (
            feed.give_its_own
            if feed.is_the_users
            else f"check its size, stack, frame order and hidden state, or {GIVE_ENV}"
        )
        raise InputError(
            f"the agent fails on {feed.described(signature)} ({type(error).__name__}: {one_line(error)[:200]}); {fix}"
        ) from None


def _width(output: np.ndarray) -> int | None:
    """Return how many numbers an output has for each state, if it has the batch's axis."""
    return output.size // TRIAL_STATES if TRIAL_STATES in output.shape[:2] and output.dtype.kind in "fiu" else None


def _probabilities(output: np.ndarray, rounding: float = 0) -> bool | str:
    """Return the value of the signature's `probabilities` for this output."""
    rows = output.reshape(TRIAL_STATES, -1).astype(float)
    slack = max(2e-3, rounding)
    if (rows >= 0).all() and np.allclose(rows.sum(-1), 1, atol=slack):
        return not np.isin(rows, (0, 1)).all()
    return "log" if np.allclose(logsumexp(rows, -1), 0, atol=slack) and rows.shape[1] > 1 else False


def _chances_of_choices(scores: np.ndarray, choices: Sequence[int], options: ImportOptions, is_raw: bool) -> bool:
    """Say whether a model with several discrete dimensions gives probabilities. `is_raw` says that it cannot."""
    if len(choices) < scores.shape[1]:
        return all(_probabilities(each) is True for each in np.split(scores, np.cumsum(choices)[:-1], -1))
    if options.probabilities is None and not is_raw and scores.min() >= 0 and scores.max() <= 1:
        raise InputError(
            "the model's outputs all lie between 0 and 1, so they could be each button's probability or its logit; "
            "set `probabilities` to true or false"
        )
    return bool(options.probabilities)


class _Outputs:
    """Hands out a model's outputs by what they can be."""

    def __init__(self, outputs: dict[str, np.ndarray]) -> None:
        self.names = list(outputs)
        self.arrays = list(outputs.values())
        self._left = list(range(len(outputs)))

    def describe(self) -> str:
        return ", ".join(f"{name} {array.shape}".strip() for name, array in zip(self.names, self.arrays, strict=True))

    def of_width(self, *widths: int) -> list[int]:
        return [place for place in self._left if _width(self.arrays[place]) in widths]

    def named(self, candidates: list[int], usual_name: str) -> list[int]:
        return [place for place in candidates if re.search(usual_name, self.names[place], re.IGNORECASE)]

    def take(self, place: int) -> int:
        self._left.remove(place)
        return place

    def take_the(self, role: str, candidates: list[int], usual_name: str) -> int | None:
        named = self.named(candidates, usual_name)
        if len(named or candidates) > 1:
            raise InputError(
                f"several of the model's outputs could be its {role}: {self.describe()}; return a dict with only the "
                "`policy` (action values, logits, an action or a distribution), any `value` and new hidden states"
            )
        return self.take((named or candidates)[0]) if candidates else None


def _scoreless(outputs: _Outputs, environment: EnvironmentSpec) -> InputError:
    first = outputs.arrays[0] if outputs.arrays else np.zeros(())
    if first.ndim == 2 and len(first) == TRIAL_STATES and first.shape[1] > 1:
        return unlike_environment(first.shape[1], environment)
    wanted = "numbers, its action," if environment.is_continuous else "Q-values or logits"
    return InputError(
        f"for {TRIAL_STATES} observations the agent returns {outputs.describe() or 'nothing'}; it must return a row "
        f"of {len(environment.action_names)} {wanted} for each, not the number of an action or distributions of returns"
    )


def unlike_environment(actions: int, environment: EnvironmentSpec) -> InputError:
    """Return the error for a model that scores another number of actions than its environment has."""
    usual_count, *others = action_counts(environment)
    has = f"an action of {usual_count} dimensions" if environment.is_continuous else f"{usual_count} actions"
    further = "".join(f", or {count}" for count in others)
    if others:
        further += " with `all_actions`"
    if environment.action_choices:
        has = f"{usual_count} choices in {len(environment.action_choices)} dimensions, which need a logit each"
    fix = GIVE_DATA if environment.recorded_episodes else GIVE_ENV
    return InputError(f"the model rates {actions} actions, but {environment.name} has {has}{further}; {fix}")


def _look_for_chunks(outputs: _Outputs, environment: EnvironmentSpec) -> None:
    """A chunk of continuous actions has the shape (states, steps, dimensions)."""
    dimensions = len(environment.action_dimensions)
    if not environment.is_continuous or len(environment.action_names) > dimensions:
        return
    chunks = {
        each.shape[1] for each in outputs.arrays if each.ndim == 3 and each.shape[::2] == (TRIAL_STATES, dimensions)
    }
    is_plain = any(place not in outputs.named([place], VALUE_NAMES) for place in outputs.of_width(dimensions))
    if len(chunks) == 1 and (chunk := chunks.pop()) > 1 and (dimensions == 1 or not is_plain):
        raise OtherActionsError(chunk=chunk)


def _scores_place(outputs: _Outputs, environment: EnvironmentSpec) -> int | None:
    candidates = outputs.of_width(*action_counts(environment))
    if environment.is_continuous:
        # Of a mean and a deviation we would not know whether the action is squashed afterwards.
        others = [place for place in candidates if place not in outputs.named(candidates, VALUE_NAMES)]
        return outputs.take_the("action", others or candidates, r"policy$|(^|\.)actions?$")
    raw = [place for place in candidates if not _probabilities(outputs.arrays[place])]
    return outputs.take_the("action values or logits", raw or candidates, SCORE_NAMES)


def _sorted_out(
    signature: Signature, names: tuple[str, ...], outputs: _Outputs, environment: EnvironmentSpec
) -> Signature:
    """A further input is a memory if an output can take its place at the next step, and else may be an action mask."""
    counts = action_counts(environment)
    memories: dict[int, int] = {}
    mask = None
    for place, length in reversed(list(enumerate(signature.memories))):
        alike = outputs.of_width(length)
        named_a_mask = bool(names) and "mask" in names[place].lower()
        leaves_scores = length not in counts or len(outputs.of_width(*counts)) > 1
        if alike and leaves_scores and not named_a_mask and _probabilities(outputs.arrays[alike[-1]]) is not True:
            memories[place] = outputs.take(alike[-1])
        elif length in counts and not mask and not environment.is_continuous:
            mask = ActionMask(place=place, actions=length, allowed=1.0)
        else:
            raise InputError(
                f"the model takes a further input of length {length}, which is no action mask, and no hidden state: it "
                f"returns nothing like it ({outputs.describe()}); wrap the model in a callable that supplies that input"
            )

    if (scores := _scores_place(outputs, environment)) is None:
        raise _scoreless(outputs, environment)
    # Whole numbers beside the scores are the chosen actions.
    values = [place for place in outputs.of_width(1) if outputs.arrays[place].dtype.kind == "f"]
    values = [place for place in values if place not in outputs.named(values, r"log_?p|entropy|std|sigma")]
    value = outputs.take_the("value", values, VALUE_NAMES)
    places = OutputPlaces(scores=scores, value=value, memories=tuple(memories[place] for place in sorted(memories)))
    usual = places == usual_places(len(outputs.arrays), len(memories))
    signature = signature.with_memories(signature.shapes[place] for place in sorted(memories))
    return signature.but(mask=mask, outputs=None if usual else places)


def _scores(model: LiveModel, signature: Signature, feed: Feed) -> np.ndarray:
    return signature.heads(list(_run(model, signature, feed).values())).scores.reshape(TRIAL_STATES, -1)


def _with_open_mask(model: LiveModel, signature: Signature, feed: Feed) -> Signature:
    """Most masks hold 1 for an allowed action. Those that are added, or mark the forbidden ones, hold 0."""
    assert signature.mask
    open_at_zero = signature.but(mask=signature.mask.model_copy(update={"allowed": 0.0}))
    scores = _scores(model, open_at_zero, feed)
    return open_at_zero if np.ptp(scores, axis=-1).any() and np.abs(scores).max() < MASKED_OUT else signature


def _as_played(model: LiveModel, signature: Signature, feed: Feed) -> Signature:
    """Make sure that an answer depends on its own state alone, since every method compares answers."""
    scores = _scores(model, signature, feed)
    if not np.isfinite(scores).all():
        raise InputError("the model has NaN or infinite weights or outputs; use an earlier checkpoint")
    again = _scores(model, signature, feed)
    if not scores_agree(again, scores, feed.game, rounding=model.rounding):
        if feed.game.is_continuous and NOISE_SEED not in feed.game.vector_lengths:
            raise OtherActionsError(draws_noise=True)
        raise InputError(
            "the model gives different answers to the same state; turn off its dropout, noise or sampling, and pass "
            "any hidden state in and out instead of keeping it inside"
            + (". Noise by design must come from torch.randn or numpy.random's own functions" * feed.game.is_continuous)
        )
    alone = signature.but(one_at_a_time=True)
    try:
        is_alike = scores_agree(scores, _scores(model, alone, feed), feed.game, BETWEEN_BATCHES, model.rounding)
        return signature if is_alike else alone
    except InputError:
        raise InputError(
            "the model works on a batch, but not on one state, as after a bare squeeze() or with a batch's own "
            "statistics; give squeeze its axis, and put the model in evaluation mode"
        ) from None


def _given_signature(feed: Feed, options: ImportOptions) -> Signature:
    given = {"frames_first": options.frames_first, "input_max": options.input_max}
    signature = feed.plain_signature.but(**{key: value for key, value in given.items() if value is not None})
    if options.frames_first is not None:
        further = [form for form in feed.form.further_images.values() if len(form.shape) == 3]
        turned = [form.name for form in further if (form.order == "fchw") != options.frames_first]
        signature = signature.but(turned=tuple(turned))
    return signature.with_memories((BATCH_AXIS, *shape) for shape in options.memory)


def inspect_model(model: LiveModel, feed: Feed, options: ImportOptions) -> Inspected:
    """Try the model, to learn how it takes its inputs and what its outputs are."""
    signature, names = model.inputs(feed, _given_signature(feed, options))
    knows_range = bool(options.input_max) or feed.is_the_users
    if not knows_range and model.divides_by_255(signature, feed):
        signature = signature.but(input_max=255)
        knows_range = True
    try:
        outputs = _Outputs(_run(model, signature, feed, memory=1))
    except InputError as on_a_batch:
        signature = signature.but(one_at_a_time=True)
        try:
            outputs = _Outputs(_run(model, signature, feed, memory=1))
        except InputError:
            raise on_a_batch from None
    _look_for_chunks(outputs, feed.game)
    signature = _sorted_out(signature, names, outputs, feed.game)
    if signature.mask:
        signature = _with_open_mask(model, signature, feed)
    signature = _as_played(model, signature, feed)
    scores = _scores(model, signature, feed)
    probabilities = not feed.game.is_continuous and _probabilities(scores, model.rounding)
    is_distribution = outputs.names[signature.outputs.scores if signature.outputs else 0].endswith("policy")
    if choices := feed.game.action_choices:
        signature = signature.but(probabilities=_chances_of_choices(scores, choices, options, is_distribution))
        probabilities = signature.probabilities
    elif probabilities:
        signature = model.drop_softmax(signature.but(probabilities=probabilities))
    has_critic = signature.heads(outputs.arrays).value is not None
    return Inspected(signature, scores.shape[1], bool(probabilities), has_critic, knows_range)
