"""A user's environment behind the protocol of environments."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import cache

from atari_saliency.environments.atari.spec import AtariSpec
from atari_saliency.environments.edits import Place
from atari_saliency.environments.gym.environment import GymEnvironment, GymSettings
from atari_saliency.environments.gym.making import is_from_a_library, own_entries_in
from atari_saliency.environments.interface import Environment, SceneObject


@cache
def _console(rom: str, actions: tuple[str, ...]) -> AtariSpec:
    plain = AtariSpec(rom=rom)
    return next((each for each in plain.action_sets if each.action_names == actions), plain)


class GymSpec(GymSettings):
    """Describes a Gymnasium environment inside the user's own wrappers."""

    @property
    def name(self) -> str:
        return self.rom or self.title

    @property
    def has_normaliser(self) -> bool:
        return self.is_normalised

    def open(self, wait_frames: int = 0, keep_screen: bool = False) -> Environment:
        """Any wait at the start is the wrappers' affair."""
        return GymEnvironment(self, keep_screen)

    @property
    def own_entries(self) -> list[str]:
        return own_entries_in(self.env)

    @property
    def is_identified(self) -> bool:
        return not self.own_entries and is_from_a_library(self.env)

    @property
    def console(self) -> AtariSpec | None:
        return _console(self.rom, self.action_names) if self.rom else None

    @property
    def restores_by_replay(self) -> bool:
        return not self.copies

    @property
    def repeats_itself(self) -> bool:
        return self.repeats

    @property
    def things(self) -> Mapping[str, SceneObject]:
        return self.console.things if self.console else {}

    @property
    def why_nothing_moves(self) -> str:
        if self.action.chunk_steps > 1 and self.layout.frames > 1:
            return "cannot reach the older frames of a stack, since several steps of a chunk are played at once"
        if self.copies:
            return ""
        if self.rom:
            return "needs an exact copy of the environment, which sticky actions or a wrapper's open file prevent"
        return "needs an exact copy of the environment, and this one holds something that cannot be copied"

    def refuse_unknown_places(self, places: Sequence[Place]) -> None:
        if self.console:
            self.console.refuse_unknown_places(places)
            return
        with closing(self.open()) as env:
            env.reset(0)
            for place in places:
                env.read(place)
