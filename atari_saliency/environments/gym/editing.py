"""Take a step of a user's environment, and take it again in copies in which an object is drawn elsewhere.

An edit counts only if it is isolated: the environment's other attributes and its random stream end as they truly did.
Where the environment's rules read the object too, as when an opponent follows the ball, those reads get the true
value, and only the others get the edited one.
"""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from atari_saliency.core.errors import one_line
from atari_saliency.environments.atari.emulator import EditingEmulator
from atari_saliency.environments.atari.settings import rom_id
from atari_saliency.environments.edits import Move
from atari_saliency.environments.gym.attributes import RANDOM_STREAM, Reads, Site, changed_attributes, read_attribute
from atari_saliency.environments.gym.layers import LayerAttributes, Layers
from atari_saliency.environments.reading_entries import entries_of

Answer = TypeVar("Answer", bound=Sequence[Any])
"""What a reset or a step returns. Its first item is the observation."""


class Edited(NamedTuple):
    """One reset or step under a move. If the edit has failed, the observation means nothing."""

    observation: Any
    wrappers: LayerAttributes
    """Their attributes afterwards, which may hold earlier edited observations."""
    failure: str = ""
    is_overwritten: bool = False


class _Attempt(NamedTuple):
    """One reset or step in which some reads of the object got the edited value."""

    edited: Edited
    sites: tuple[Site, ...]
    side_effects: set[str]
    """The other attributes that have changed."""


class _Step(NamedTuple):
    """A true reset or step that has been taken, and all that is needed to take it again."""

    operation: Callable[[], Sequence[Any]]
    before: LayerAttributes
    emulator_before: Any
    after: LayerAttributes
    observation: Any


def _differing(first: Any, second: Any) -> set[tuple[Any, int]]:
    """Return where two observations differ: in which images, and in which features of the other entries."""
    if not isinstance(first, Mapping):
        first, second = {None: first}, {None: second}
    found: set[tuple[Any, int]] = set()
    for key in first:
        differs = np.asarray(first[key]) != np.asarray(second[key])
        is_image = np.ndim(differs) > 1
        found |= {(key, int(feature)) for feature in np.flatnonzero(differs.any() if is_image else differs)}
    return found


class Editor:
    """Shows what a Gymnasium environment would observe if its objects stood elsewhere, and leaves it as it was."""

    def __init__(self, layers: Layers) -> None:
        self._layers = layers
        self._wrappers: dict[Hashable, LayerAttributes] = {}
        """By move, if it has been asked for in the last step. A stack of vectors then shows it in all of them."""
        entries = entries_of(layers.inner.observation_space).values()
        self._image_sides = {side for entry in entries if len(entry.shape or ()) > 1 for side in entry.shape}

    def run(
        self, operation: Callable[[], Answer], moves: Mapping[Hashable, Move]
    ) -> tuple[Answer, dict[Hashable, Edited]]:
        """Return the true answer of a reset or a step, and the observation under each move."""
        if not moves:
            self._wrappers = {}
            return operation(), {}
        layers = self._layers
        before = layers.copied(layers.states())
        emulator_before = layers.emulator_state()
        answer = operation()
        after = layers.states()
        emulator_after = layers.emulator_state()
        edit = self._of_attributes if layers.ale is None else self._of_emulator
        edited = {}
        try:
            for key, move in moves.items():
                start = [*self._wrappers.get(key, before[:-1]), before[-1]]
                edited[key] = edit(_Step(operation, start, emulator_before, after, answer[0]), move)
        finally:
            layers.install(after)
            layers.restore_emulator(emulator_after)
        self._wrappers = {key: each.wrappers for key, each in edited.items() if not each.failure}
        return answer, edited

    def _go_back(self, step: _Step) -> None:
        self._layers.install(self._layers.copied(step.before))
        self._layers.restore_emulator(step.emulator_before)

    def _of_emulator(self, step: _Step, move: Move) -> Edited:
        layers = self._layers
        for edit in move.edits:
            self._go_back(step)
            layers.inner.ale = emulator = EditingEmulator(layers.ale, rom_id(layers.inner._game), edit, move.others)
            observation = step.operation()[0]
            if not emulator.outcome.failure:
                break
        return Edited(observation, layers.states()[:-1], *emulator.outcome)

    def _attempt(
        self, step: _Step, move: Move, is_edited: Callable[[Site], bool], unsteady: Collection[str] = ()
    ) -> _Attempt:
        """`unsteady` has the attributes that differ in any copy, such as a clock."""
        self._go_back(step)
        edit = move.edits[0]
        reads = Reads(edit, move.others, is_edited)
        try:
            observation = reads.during(self._layers.inner, step.operation)[0]
        except Exception as error:
            # The edited values may be ones that the environment's own code could never have reached together.
            cause = error.__cause__ or error
            failure = f"makes the environment raise {type(cause).__name__} ({one_line(cause)[:80]})"
            return _Attempt(Edited(step.observation, [], failure), tuple(reads.sites), set())
        *wrappers, inner = self._layers.states()
        changed = set(changed_attributes(step.after[-1], inner, edit, self._image_sides)) - set(unsteady)
        if RANDOM_STREAM in changed:
            failure = "shifts the environment's random stream"
        elif changed:
            failure = f"also changes the attribute {min(changed)}; if that belongs to the object, name it too"
        else:
            failure = ""
        return _Attempt(Edited(observation, wrappers, failure), tuple(reads.sites), changed)

    def _of_attributes(self, step: _Step, move: Move) -> Edited:
        everywhere = self._attempt(step, move, lambda _: True)
        if not everywhere.edited.failure:
            return everywhere.edited
        nowhere = self._attempt(step, move, lambda _: False)
        if all(
            np.array_equal(read_attribute(self._layers.inner, str(place)), value)
            for place, value in move.edits[0].items()
        ):
            # The object is truly where the edit wants it.
            return nowhere.edited._replace(failure="")
        alone = {site: self._attempt(step, move, site.__eq__, nowhere.side_effects) for site in nowhere.sites}
        harmful = {site: attempt for site, attempt in alone.items() if attempt.edited.failure}
        mended = self._attempt(step, move, (alone.keys() - harmful.keys()).__contains__, nowhere.side_effects).edited
        if mended.failure:
            return mended
        # A harmful read may be the very one that puts the object into an entry, which then still shows the truth.
        reached = _differing(mended.observation, step.observation)
        for attempt in harmful.values():
            is_missed = bool(_differing(attempt.edited.observation, step.observation) - reached)
            if is_missed and not _shows_other_objects(attempt.side_effects, move, bool(reached)):
                return attempt.edited
        return mended


def _shows_other_objects(side_effects: set[str], move: Move, is_drawn: bool) -> bool:
    """Say whether these side effects explain a difference in the observation, so that it is no copy of the object."""
    if RANDOM_STREAM in side_effects:
        return is_drawn
    others = tuple(f"{place}." for place in move.others)
    return all(f"{path}.".startswith(others) for path in side_effects)
