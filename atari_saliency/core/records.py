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
from atari_saliency.core.migrations import upgraded_record, upgraded_result
from atari_saliency.core.settings import Json, only_if_set

FORMAT = 2


class Record(BaseModel):
    """A record holds measurements that JSON can hold. One with arrays is a dataclass with `Array` fields instead."""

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
    """Return a record of the type `kind` as the bytes of an .npz archive."""
    arrays: dict[str, np.ndarray] = {}
    text = _adapter(kind).dump_json(record, context=arrays)
    archive = io.BytesIO()
    pack_arrays(archive, {"format": FORMAT, "record": np.frombuffer(text, np.uint8), **arrays}, tight)
    return archive.getvalue()


def decode(kind: Any, encoded: bytes) -> Any:
    """Return the record that `encode` wrote. Bytes that are no such record raise one of `files.DAMAGED_ARCHIVE`."""
    with np.lib.npyio.NpzFile(io.BytesIO(encoded)) as archive:
        arrays = dict(archive)
    text = arrays["record"].tobytes()
    if arrays["format"] == 1:
        text = json.dumps(upgraded_record(kind.__name__, json.loads(text), arrays)).encode()
    elif arrays["format"] != FORMAT:
        raise ValueError(f"it has format {arrays['format']}, and this release reads format {FORMAT}")
    return _adapter(kind).validate_json(text, context=arrays)


def write_record(path: Path, kind: Any, record: object, tight: bool = False) -> None:
    """Write a record of the type `kind` to a file."""
    write_bytes(path, encode(kind, record, tight))


def read_record(path: Path, kind: Any, fix: str) -> Any:
    """Read what `write_record` wrote. If the file is damaged, the error ends with `fix`."""
    try:
        return decode(kind, path.read_bytes())
    except DAMAGED_ARCHIVE as error:
        raise InputError(f"{path} is missing, cut or damaged ({one_line(error)}); {fix}") from None


class Key(Record):
    """All that a study gave a result. The result is stale once the study says or holds something else."""

    params: Json
    """The values in params.yaml that decide it, as they were written, by their dotted paths."""
    files: dict[str, str]
    """The digests of the files that those values name."""


class ResultFile(Record):
    """A result that git keeps. It says what was run, and then has one line for each episode."""

    FORMAT: ClassVar[int]
    FOLDER: ClassVar[str]
    """Such results lie in a folder of this name, under metrics/ and in a published run."""
    SECTION: ClassVar[str]
    """The section of params.yaml under which they are measured."""
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    environment: str = Field(validation_alias="game", serialization_alias="game")
    key: Key | None = only_if_set(None)
    """Only a study's results have one, and none from before release 0.4."""
    games: list[Any]
    """Each is a record with a `seed`."""

    @property
    def settings(self) -> Json:
        """The values of SECTION under which it was measured, with their defaults."""
        raise NotImplementedError

    def write(self, path: Path, key: Key | None = None) -> None:
        """Write JSON with one episode a line, so that git's diffs show which episodes changed."""
        about = self.model_copy(update={"key": key or self.key}).model_dump(mode="json", exclude={"games"})
        rows = (episode.model_dump(exclude_none=True, exclude_unset=True) for episode in self.games)
        lines = ",\n".join(json.dumps(row, allow_nan=False) for row in rows)
        text = json.dumps(about, allow_nan=False)
        write_text(path, f'{{"format": {self.FORMAT},\n"about": {text},\n"games": [\n{lines}\n]}}\n')

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read a file of this or an earlier format."""
        return cls.parse(read_json(path, "run `dvc repro`"), path)

    @classmethod
    def parse(cls, stored: Any, path: Path) -> Self:
        """Return the result that the JSON of the file at `path` holds."""
        try:
            check_version(path, stored["format"], cls.FORMAT)
            about = upgraded_result(cls.FOLDER, stored["format"], stored["about"])
            return cls.model_validate({**about, "games": stored["games"]})
        except (KeyError, TypeError, AttributeError, ValidationError):
            raise InputError(f"{path} is no file of results; restore it, or run `dvc repro`") from None
