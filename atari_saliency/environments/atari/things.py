"""Where the benchmark's games keep their objects. OCAtari (Delfosse et al.) and AtariARI (Anand et al.) found these.

tests/test_things.py proves that each moves only what it names.
"""

from collections.abc import Iterable, Sequence

from atari_saliency.core.errors import InputError
from atari_saliency.environments.edits import Place
from atari_saliency.environments.interface import Thing

MEMORY_BYTES = 128
DRAWN_LATE = {"ms_pacman": 1}
"""By how many frames a screen lags behind the memory."""
FOLLOWING = {"pong": 21}
"""The address of a thing that follows another at once."""
QBERT_CUBES = ((21,), (52, 54), (83, 85, 87), (98, 100, 102, 104), (1, 3, 5, 7, 9), (32, 34, 36, 38, 40, 42))


def _one(*addresses: int) -> Thing:
    return Thing((addresses,))


def _several(*copies: Iterable[int]) -> Thing:
    return Thing(tuple(map(tuple, copies)), largest=0.1)


def _pattern(*copies: Iterable[int]) -> Thing:
    return Thing(tuple(map(tuple, copies)), largest=0.25, has_position=False)


THINGS: dict[str, dict[str, Thing]] = {
    "breakout": {
        "ball": _one(99, 101),
        "paddle": _one(70, 72),
        "bricks": _pattern(*(range(first, first + 6) for first in range(0, 36, 6))),
    },
    "ms_pacman": {"player": _one(10, 16), "ghosts": _several((6, 12), (7, 13), (8, 14), (9, 15))},
    "pong": {"ball": _one(49, 54), "player": _one(60), "opponent": _one(21)},
    "qbert": {"player": _one(43), "cubes": _pattern(*QBERT_CUBES)},
    "road_runner": {"player": Thing(((80,),), largest=0.05), "coyote": Thing(((81,),), largest=0.05)},
    "seaquest": {
        "player": _one(70, 97),
        "oxygen": _one(102),
        "enemies": _several([30], [31], [32], [33]),
        "divers": _several([71], [72], [73], [74]),
    },
    "space_invaders": {
        "ship": _one(28),
        "invaders": Thing(((26,),), largest=0.25),
        "shields": _pattern(range(43, 52), range(52, 61), range(61, 70)),
        "shot": _one(85, 87),
        "bombs": _several((81, 83), (82, 84)),
    },
}


def refuse_unknown_addresses(places: Sequence[Place]) -> None:
    for place in places:
        if not isinstance(place, int) or not 0 <= place < MEMORY_BYTES:
            raise InputError(f"{place!r} is no address of an Atari's memory; give numbers from 0 to {MEMORY_BYTES - 1}")
