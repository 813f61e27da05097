"""Find out, by running a foreign model on a few states, what its inputs and outputs mean."""

import re
from typing import NamedTuple, NoReturn

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.core.errors import InputError, one_line
from atari_saliency.environments.atari.emulator import ALL_ACTIONS
from atari_saliency.environments.atari.spec import AtariSpec
from atari_saliency.environments.background import random_frames
from atari_saliency.importers.live_model import LiveModel, Shape
from atari_saliency.importers.options import ImportOptions
from atari_saliency.importers.signature import ActionMask, OutputPlaces, Signature, usual_places

TRIAL_STATES = 3
"""Unlike any other axis of an output, so that the batch's axis can be told."""
MASKED_OUT = 1e4
"""Scores beyond this are what a mask gives to a forbidden action."""


class Inspected(NamedTuple):
    signature: Signature
    actions: int
    is_policy: bool
    """It has a critic or gives probabilities, so its scores are logits."""
    knows_range: bool
    """Whether `input_max` was given or read, and not just assumed."""


def trial_states(game: AtariSpec) -> np.ndarray:
    """Two states of the game and one of noise, which reaches weights that a black screen does not."""
    frames = random_frames(game, 20 + game.stack)
    noise = np.random.default_rng(0).integers(256, size=game.layout.shape, dtype=np.uint8)
    return np.stack([np.moveaxis(frames[: game.stack], 0, -1), np.moveaxis(frames[-game.stack :], 0, -1), noise])


def trial_inputs(signature: Signature, states: np.ndarray, further: float = 0) -> list[np.ndarray]:
    frames = states.astype(np.float32) * np.float32(signature.input_max / 255)
    return signature.arranged(
        np.ascontiguousarray(np.moveaxis(frames, -1, 1)) if signature.frames_first else frames,
        [np.full((len(states), length), further, np.float32) for length in signature.memories],
        lambda mask: np.full((len(states), mask.actions), mask.allowed, np.float32),
    )


def _run(model: LiveModel, signature: Signature, inputs: list[np.ndarray]) -> dict[str, np.ndarray]:
    try:
        return model.run(signature, inputs)
    except InputError:
        raise
    except Exception as error:
        shape = inputs[signature.frames_place].shape
        raise InputError(
            f"the agent fails on float32 observations of shape {shape} ({one_line(error)[:200]}); "
            "check its size, stack, frame order and memory"
        ) from None


def _width(output: np.ndarray) -> int | None:
    """Numbers per state, if the output has the batch's axis."""
    return output.size // TRIAL_STATES if TRIAL_STATES in output.shape[:2] else None


def _are_probabilities(output: np.ndarray) -> bool:
    rows = output.reshape(TRIAL_STATES, -1).astype(float)
    return bool((rows >= 0).all() and np.allclose(rows.sum(-1), 1, atol=2e-3))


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

    def take(self, place: int) -> int:
        self._left.remove(place)
        return place

    def take_the(self, role: str, candidates: list[int], usual_name: str) -> int | None:
        named = [place for place in candidates if re.search(usual_name, self.names[place], re.IGNORECASE)]
        if len(named or candidates) > 1:
            raise InputError(
                f"several of the model's outputs could be its {role}: {self.describe()}; return only the action "
                "scores, a value and the new memories"
            )
        return self.take((named or candidates)[0]) if candidates else None


def _refuse_scoreless(outputs: _Outputs, game: AtariSpec) -> NoReturn:
    first = outputs.arrays[0] if outputs.arrays else np.zeros(())
    if first.ndim == 2 and len(first) == TRIAL_STATES and first.shape[1] > 1:
        refuse_unlike_game(first.shape[1], game)
    raise InputError(
        f"for {TRIAL_STATES} observations the agent returns {outputs.describe() or 'nothing'}; it must return a row "
        f"of {len(game.action_names)} Q-values or logits for each, not chosen actions or distributions of returns"
    )


def refuse_unlike_game(actions: int, game: AtariSpec) -> None:
    own = len(game.action_names)
    if actions not in (own, len(ALL_ACTIONS)):
        raise InputError(
            f"the model gives {actions} action scores, but {game.rom} has {own} actions, or {len(ALL_ACTIONS)} with "
            "`all_actions`; name the game that it was trained on, or wrap it in a callable that scores those actions"
        )


def _sorted_out(signature: Signature, names: tuple[str, ...], outputs: _Outputs, game: AtariSpec) -> Signature:
    """A further input is a memory if an output can take its place at the next step, and else may be an action mask."""
    action_counts = len(game.action_names), len(ALL_ACTIONS)
    memories: dict[int, int] = {}
    mask = None
    for place, length in reversed(list(enumerate(signature.memories))):
        alike = outputs.of_width(length)
        named_a_mask = bool(names) and "mask" in names[place].lower()
        leaves_scores = length not in action_counts or len(outputs.of_width(*action_counts)) > 1
        if alike and leaves_scores and not named_a_mask and not _are_probabilities(outputs.arrays[alike[-1]]):
            memories[place] = outputs.take(alike[-1])
        elif length in action_counts and not mask:
            mask = ActionMask(place=place, actions=length, allowed=1.0)
        else:
            raise InputError(
                f"the model takes a further input of length {length}, which is no action mask, and no memory since it "
                f"returns nothing like it ({outputs.describe()}); wrap it in a callable that supplies that input"
            )

    candidates = [place for place in outputs.of_width(*action_counts) if outputs.arrays[place].dtype.kind in "fiu"]
    raw = [place for place in candidates if not _are_probabilities(outputs.arrays[place])]
    scores = outputs.take_the("action scores", raw or candidates, r"logit|score|policy|actor|(^|_|\.)q")
    if scores is None:
        _refuse_scoreless(outputs, game)
    # Whole numbers beside the scores are the chosen actions.
    values = [place for place in outputs.of_width(1) if outputs.arrays[place].dtype.kind == "f"]
    value = outputs.take_the("value", values, r"val|critic|baseline|(^|_|\.)vf?$")
    places = OutputPlaces(scores=scores, value=value, memories=tuple(memories[place] for place in sorted(memories)))
    usual = places == usual_places(len(outputs.arrays), len(memories))
    lengths = tuple(signature.memories[place] for place in sorted(memories))
    return signature.but(memories=lengths, mask=mask, outputs=None if usual else places)


def _scores(model: LiveModel, signature: Signature, states: np.ndarray) -> np.ndarray:
    return signature.heads(list(_run(model, signature, trial_inputs(signature, states)).values())).scores


def _with_open_mask(model: LiveModel, signature: Signature, states: np.ndarray) -> Signature:
    """Most masks hold 1 for an allowed action. Those that are added, or mark the forbidden ones, hold 0."""
    assert signature.mask
    open_at_zero = signature.but(mask=signature.mask.model_copy(update={"allowed": 0.0}))
    scores = _scores(model, open_at_zero, states)
    return open_at_zero if np.ptp(scores, axis=-1).any() and np.abs(scores).max() < MASKED_OUT else signature


def _refuse_unsteady(first: np.ndarray, second: np.ndarray) -> None:
    if np.isfinite(first).all() and not _alike(first, second, 1e-5):
        raise InputError(
            "the model gives different answers to the same state; put it in evaluation mode, turn off its dropout or "
            "noise, and pass any memory in and out instead of keeping it inside"
        )


def inspect_model(model: LiveModel, game: AtariSpec, options: ImportOptions) -> Inspected:
    shape: Shape = game.layout.shape
    states = trial_states(game)
    signature, names = model.inputs(shape)
    divides = model.divides_by_255(signature, shape)
    signature = signature.but(input_max=options.input_max or (255 if divides else 1))
    outputs = _Outputs(_run(model, signature, trial_inputs(signature, states, further=1)))
    signature = _sorted_out(signature, names, outputs, game)
    if signature.mask:
        signature = _with_open_mask(model, signature, states)
    _refuse_unsteady(*(_scores(model, signature, states) for _ in range(2)))
    heads = signature.heads(outputs.arrays)
    gives_probabilities = _are_probabilities(heads.scores) and not np.isin(heads.scores, (0, 1)).all()
    if gives_probabilities:
        signature = model.drop_softmax(signature)
    is_policy = gives_probabilities or heads.value is not None
    return Inspected(signature, heads.scores.size // TRIAL_STATES, is_policy, divides or bool(options.input_max))


def _alike(first: np.ndarray, second: np.ndarray, tolerance: float) -> bool:
    return first.shape == second.shape and np.allclose(first, second, 0, tolerance * np.abs(second).max(initial=0))


def refuse_unreliable(agent: Agent) -> None:
    """Every method compares answers, so an answer must depend on its own state alone."""
    states = trial_states(agent.spec.game)
    scores = agent.outputs(states).scores
    if not np.isfinite(scores).all():
        raise InputError("the model has NaN or infinite weights or outputs; use an earlier checkpoint")
    alone = np.concatenate([agent.outputs(state[None]).scores for state in states])
    if not _alike(alone, scores, 1e-2):
        raise InputError(
            "the model's answer to a state depends on the others in its batch; put it in evaluation mode, and scale "
            "each state by itself"
        )


def answer_alike(rewritten: Agent, original: Agent) -> bool:
    """Over a few steps, so that memories count too, however each of the two orders its own."""
    states = trial_states(original.spec.game)
    our_memories = their_memories = None
    for step in range(TRIAL_STATES):
        ours, our_value, our_memories = rewritten.outputs(np.roll(states, step, 0), our_memories)
        theirs, their_value, their_memories = original.outputs(np.roll(states, step, 0), their_memories)
        if ours.shape == theirs.shape and _are_probabilities(np.exp(theirs.clip(max=1))):
            # Log-probabilities are logits less a constant for each state.
            ours = ours - (ours - theirs).mean(-1, keepdims=True)
        has_critic = rewritten.network.graph.value
        if not _alike(ours, theirs, 1e-4) or (has_critic and not _alike(our_value, their_value, 1e-3)):
            return False
    return True
