"""A few moments of a row's first game, to show what the agent saw after deletion."""

from dataclasses import dataclass
from pathlib import Path

from atari_saliency.core.errors import InputError, one_line
from atari_saliency.core.files import DAMAGED_ARCHIVE, write_bytes
from atari_saliency.results.records import Array, decode, encode


@dataclass(frozen=True)
class Example:
    """The newest frame of a stack, before and after deletion."""

    percent: float
    step: int
    clean: Array
    seen: Array
    chosen: Array
    """A mask of the pixels that the map picked."""


def write_examples(path: Path, examples: list[Example]) -> None:
    write_bytes(path, encode(list[Example], examples))


def read_examples(path: Path) -> list[Example]:
    try:
        return decode(list[Example], path.read_bytes())
    except DAMAGED_ARCHIVE as error:
        raise InputError(f"{path} is missing, cut or damaged ({one_line(error)}); run `dvc repro`") from None
