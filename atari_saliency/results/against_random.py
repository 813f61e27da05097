"""How an agent plays beside a random player, on the same seeds."""

from atari_saliency.results.records import Record


class ReturnsAgainstRandom(Record):
    steps: int
    """The most in one game."""
    scores: list[tuple[float, float]]
    """For each game, its score and its clipped score."""
    by_chance: list[tuple[float, float]]
