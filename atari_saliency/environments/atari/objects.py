"""The objects of Atari games: where the emulator's memory keeps them, and where the screen shows them.

tests/evaluation/test_things.py proves that each moves only what it names.
"""

from collections.abc import Callable, Iterable, Sequence

import cv2
import numpy as np

from atari_saliency.core.errors import InputError
from atari_saliency.environments.atari.settings import AtariSettings, preprocessor
from atari_saliency.environments.edits import Place
from atari_saliency.environments.interface import Masks, SceneObject

MEMORY_BYTES = 128
DRAWN_LATE = {"ms_pacman": 1}
"""In these ROMs, a screen lags behind the memory by so many frames."""
FOLLOWING = {"pong": 21}
"""The address of an object that follows another at once."""
QBERT_CUBES = ((21,), (52, 54), (83, 85, 87), (98, 100, 102, 104), (1, 3, 5, 7, 9), (32, 34, 36, 38, 40, 42))
MARGIN = 2
"""Pixels of the agent's frame around an object that count as on it: an edge is seen from both sides."""


def _one(*addresses: int) -> SceneObject:
    return SceneObject((addresses,))


def _several(*copies: Iterable[int]) -> SceneObject:
    return SceneObject(tuple(map(tuple, copies)), largest=0.1)


def _pattern(*copies: Iterable[int]) -> SceneObject:
    return SceneObject(tuple(map(tuple, copies)), largest=0.25, has_position=False)


THINGS: dict[str, dict[str, SceneObject]] = {
    "breakout": {
        "ball": _one(99, 101),
        "paddle": _one(70, 72),
        "bricks": _pattern(*(range(first, first + 6) for first in range(0, 36, 6))),
    },
    "ms_pacman": {"player": _one(10, 16), "ghosts": _several((6, 12), (7, 13), (8, 14), (9, 15))},
    "pong": {"ball": _one(49, 54), "player": _one(60), "opponent": _one(21)},
    "qbert": {"player": _one(43), "cubes": _pattern(*QBERT_CUBES)},
    "road_runner": {"player": SceneObject(((80,),), largest=0.05), "coyote": SceneObject(((81,),), largest=0.05)},
    "seaquest": {
        "player": _one(70, 97),
        "oxygen": _one(102),
        "enemies": _several([30], [31], [32], [33]),
        "divers": _several([71], [72], [73], [74]),
    },
    "space_invaders": {
        "ship": _one(28),
        "invaders": SceneObject(((26,),), largest=0.25),
        "shields": _pattern(range(43, 52), range(52, 61), range(61, 70)),
        "shot": _one(85, 87),
        "bombs": _several((81, 83), (82, 84)),
    },
}


def refuse_unknown_addresses(places: Sequence[Place]) -> None:
    """Refuse a place that is no address in an Atari's memory."""
    for place in places:
        if not isinstance(place, int) or not 0 <= place < MEMORY_BYTES:
            raise InputError(f"{place!r} is no address of an Atari's memory; give numbers from 0 to {MEMORY_BYTES - 1}")


def _box(like: np.ndarray, top: int, bottom: int, left: int = 0, right: int = 160) -> np.ndarray:
    mask = np.zeros(like.shape[:2], bool)
    mask[max(top, 0) : bottom, max(left, 0) : right] = True
    return mask


def _breakout(screen: np.ndarray, ram: np.ndarray) -> Masks:
    lit = screen.any(-1) & _box(screen, 32, 193, 8, 152)
    # The ball takes the colour of the bricks that it crosses. A brick is a whole lit cell of 8 by 6 pixels.
    bricks = np.zeros_like(lit)
    bricks[57:93, 8:152] = lit[57:93, 8:152].reshape(6, 6, 18, 8).all((1, 3)).repeat(6, 0).repeat(8, 1)
    paddle = lit & _box(screen, 189, 193)
    x, y = int(ram[99]) - 49, int(ram[101]) + 9
    paddle &= ~_box(screen, y, y + 4, x, x + 2)
    return {
        "ball": lit & ~bricks & ~paddle,
        "paddle": paddle,
        "bricks": bricks,
        "upper_right_bricks": bricks & _box(screen, 57, 75, 80),
        "lower_bricks": bricks & _box(screen, 81, 93),
    }


def _space_invaders(screen: np.ndarray, ram: np.ndarray) -> Masks:
    def coloured(*colour: int) -> np.ndarray:
        return (screen == colour).all(-1) & _box(screen, 20, 195)

    invaders, ship_left = coloured(134, 134, 29), int(ram[28]) - 1
    return {
        "ship": coloured(50, 132, 50) & _box(screen, 185, 195, ship_left - 1, ship_left + 9),
        "shots": coloured(142, 142, 142),
        "invaders": invaders,
        "invaders_above_ship": invaders & _box(screen, 0, 195, ship_left - 8, ship_left + 15),
        "shields": coloured(181, 83, 40),
    }


FINDERS: dict[str, Callable[[np.ndarray, np.ndarray], Masks]] = {
    "breakout": _breakout,
    "space_invaders": _space_invaders,
}


def object_masks(spec: AtariSettings, screens: np.ndarray, rams: np.ndarray) -> Masks:
    """Return a mask of each kind of object in the agent's frame, over the screens of one stack, if we know the ROM."""
    if spec.rom not in FINDERS:
        return {}
    found = [FINDERS[spec.rom](screen, ram) for screen, ram in zip(screens, rams, strict=True)]
    shrink = preprocessor(spec.model_copy(update={"resize": "area"}), screens.shape[1:3])
    around, masks = np.ones((2 * MARGIN + 1,) * 2, np.uint8), {}
    for kind in found[0]:
        white = np.any([frame[kind] for frame in found], 0).astype(np.uint8) * np.uint8(255)
        if spec.preprocess:
            white = np.repeat(white[..., None], 3, -1)
        masks[kind] = cv2.dilate(shrink(white), around) > 0 if white.any() else np.zeros(spec.layout.frame_shape, bool)
    return masks
