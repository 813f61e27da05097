"""Where a method's maps point, summed per recorded game so that the game can be the unit of an interval."""

from typing_extensions import TypedDict

from atari_saliency.results.records import Record

PerGame = tuple[float, ...]


class ObjectSums(Record):
    """Shares that lie on one kind of object."""

    mass: PerGame
    """Of a map's positive mass."""
    top: PerGame
    """Of its top pixels."""
    screen: PerGame


class PointingSums(Record):
    """Sums over each game's maps. Maps with no positive value are counted in `states`, and nowhere else."""

    states: int
    maps: tuple[int, ...]
    focus: PerGame
    objects: dict[str, ObjectSums]


class Mean(TypedDict):
    mean: float | None
    low: float | None
    high: float | None


class ObjectShare(Mean):
    top: Mean
    screen: float | None


class PointingSummary(TypedDict):
    """The verdict's figures. Results that were made in format 1 hold these in place of the sums."""

    focus: Mean
    empty: float | None
    objects: dict[str, ObjectShare]
