"""The shape of the results that git keeps: what was run, and then one line for each game."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import ConfigDict, Field, ValidationError

from atari_saliency.core.errors import InputError
from atari_saliency.core.files import check_version, read_json, write_text
from atari_saliency.core.settings import Json
from atari_saliency.results.provenance import Provenance
from atari_saliency.results.records import Record


class ResultFile(Record):
    FORMAT: ClassVar[int]
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    environment: str = Field(validation_alias="game", serialization_alias="game")
    games: list[Any]
    """Each is a record with a `seed`."""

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

    @classmethod
    def migrated(cls, stored: Json) -> Json:
        """A file of an earlier format, in today's."""
        return stored


class MethodResult(ResultFile):
    """All that one method earned on one agent in one track."""

    provenance: Provenance
    samples: int | None
    passes: float

    def seeds(self) -> list[int]:
        """Of the games on which the method was measured."""
        return [game.seed for game in self.games]

    def on_seeds(self, seeds: Collection[int]) -> Self:
        return self.model_copy(update={"games": [game for game in self.games if game.seed in seeds]})


Results = dict[str, dict[str, Any]]
"""One track's MethodResults, by agent and then by the name of the method's row."""
