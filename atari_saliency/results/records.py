"""Typed records, and their encoding as bytes. Decoding never runs code."""

import io
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    PlainSerializer,
    PlainValidator,
    SerializationInfo,
    TypeAdapter,
    ValidationInfo,
)

from atari_saliency.core.errors import InputError, one_line
from atari_saliency.core.files import DAMAGED_ARCHIVE, pack_arrays, write_bytes

FORMAT = 1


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
        arrays: Mapping[str, np.ndarray] = dict(archive)
    if arrays["format"] != FORMAT:
        raise ValueError(f"it has format {arrays['format']}, and this release reads format {FORMAT}")
    return _adapter(kind).validate_json(arrays["record"].tobytes(), context=arrays)


def write_record(path: Path, kind: Any, record: object, tight: bool = False) -> None:
    write_bytes(path, encode(kind, record, tight))


def read_record(path: Path, kind: Any, fix: str) -> Any:
    try:
        return decode(kind, path.read_bytes())
    except DAMAGED_ARCHIVE as error:
        raise InputError(f"{path} is missing, cut or damaged ({one_line(error)}); {fix}") from None
