"""Atari behind the protocol of environments."""

from collections.abc import Mapping, Sequence

import numpy as np

from atari_saliency.core.own_code import is_entry
from atari_saliency.environments.atari import emulator, objects
from atari_saliency.environments.atari.settings import AtariSettings
from atari_saliency.environments.edits import Place
from atari_saliency.environments.interface import Environment, EnvironmentSpec, Masks, SceneObject


class AtariSpec(AtariSettings, EnvironmentSpec):
    """Describes an Atari game in our own emulator."""

    @property
    def action_sets(self) -> list["AtariSpec"]:
        return [self.model_copy(update={"all_actions": chosen}) for chosen in (False, True, "legal")]

    @property
    def name(self) -> str:
        return self.rom

    @property
    def action_names(self) -> tuple[str, ...]:
        return emulator.action_names(self)

    def open(self, wait_frames: int = 0, keep_screen: bool = False) -> Environment:
        return emulator.Emulator(self, wait_frames, keep_screen)

    @property
    def own_entries(self) -> list[str]:
        return [str(self.preprocess)] if is_entry(self.preprocess) else []

    @property
    def console(self) -> EnvironmentSpec:
        return self

    @property
    def things(self) -> Mapping[str, SceneObject]:
        return objects.THINGS.get(self.rom, {})

    def refuse_unknown_places(self, places: Sequence[Place]) -> None:
        objects.refuse_unknown_addresses(places)

    def seen_lines(self, screen_height: int) -> tuple[int, int] | None:
        if self.own_entries:
            return None
        return self.crop if self.crop and not self.preprocess else (0, screen_height)

    def object_masks(self, screens: np.ndarray, editables: np.ndarray) -> Masks:
        return objects.object_masks(self, screens, editables)
