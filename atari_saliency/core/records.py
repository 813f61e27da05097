"""Typed records, and their encoding as bytes. Decoding never runs code."""

import io
import json
from functools import cache
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    SerializationInfo,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
)

from atari_saliency.core.errors import InputError, one_line
from atari_saliency.core.files import DAMAGED_ARCHIVE, check_version, pack_arrays, read_json, write_bytes, write_text
from atari_saliency.core.migrations import upgraded_record
from atari_saliency.core.settings import Json

FORMAT = 2


class Record(BaseModel):
    """Measurements that JSON can hold. Those with arrays are dataclasses with `Array` fields."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


def _set_aside(array: np.ndarray, info: SerializationInfo) -> str:
    arrays: Any = info.context
    name = f"array{len(arrays)}"
    arrays[name] = array
    return name


def _fetch(name: str, info: ValidationInfo) -> np.ndarray:
    arrays: Any = info.context
    return arrays[name]


Array = Annotated[np.ndarray, PlainValidator(_fetch), PlainSerializer(_set_aside)]
"""In an encoded record, the JSON holds an array's name, and the archive around it holds the array."""


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def encode(kind: Any, record: object, tight: bool = False) -> bytes:
    """An .npz archive of a record of the type `kind`."""
    arrays: dict[str, np.ndarray] = {}
    text = _adapter(kind).dump_json(record, context=arrays)
    archive = io.BytesIO()
    pack_arrays(archive, {"format": FORMAT, "record": np.frombuffer(text, np.uint8), **arrays}, tight)
    return archive.getvalue()


def decode(kind: Any, encoded: bytes) -> Any:
    """Raises one of `files.DAMAGED_ARCHIVE` if the bytes are no such record."""
    with np.lib.npyio.NpzFile(io.BytesIO(encoded)) as archive:
        arrays = dict(archive)
    text = arrays["record"].tobytes()
    if arrays["format"] == 1:
        text = json.dumps(upgraded_record(kind.__name__, json.loads(text), arrays)).encode()
    elif arrays["format"] != FORMAT:
        raise ValueError(f"it has format {arrays['format']}, and this release reads format {FORMAT}")
    return _adapter(kind).validate_json(text, context=arrays)


def write_record(path: Path, kind: Any, record: object, tight: bool = False) -> None:
    write_bytes(path, encode(kind, record, tight))


def read_record(path: Path, kind: Any, fix: str) -> Any:
    try:
        return decode(kind, path.read_bytes())
    except DAMAGED_ARCHIVE as error:
        raise InputError(f"{path} is missing, cut or damaged ({one_line(error)}); {fix}") from None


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
