"""The shape of the results that git keeps: what was run, and then one line for each game."""

import json
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

from pydantic import ValidationError

from atari_saliency.core.errors import InputError
from atari_saliency.core.files import check_version, read_json, write_text
from atari_saliency.core.settings import Json
from atari_saliency.results.records import Record

Game = TypeVar("Game", bound=Record)


class GameFile(Record, Generic[Game]):
    FORMAT: ClassVar[int]

    game: str
    """The ROM."""
    games: list[Game]

    def write(self, path: Path) -> None:
        """JSON with one game a line, so that git's diffs show which games changed."""
        about = json.dumps(self.model_dump(mode="json", exclude={"games"}), allow_nan=False)
        games = ",\n".join(json.dumps(game.model_dump(exclude_none=True), allow_nan=False) for game in self.games)
        write_text(path, f'{{"format": {self.FORMAT},\n"about": {about},\n"games": [\n{games}\n]}}\n')

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.parse(read_json(path, "run `dvc repro`"), path)

    @classmethod
    def parse(cls, stored: Any, path: Path) -> Self:
        try:
            stored = cls.migrated(stored)
            check_version(path, stored["format"], cls.FORMAT)
            return cls.model_validate({**stored["about"], "games": stored["games"]})
        except (KeyError, TypeError, ValidationError):
            raise InputError(f"{path} is no file of results; restore it, or run `dvc repro`") from None

    @staticmethod
    def migrated(stored: Json) -> Json:
        """A file of an earlier format, in today's."""
        return stored
