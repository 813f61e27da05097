"""The strict model behind every group of settings that a user can write."""

import math
import re
import reprlib
from collections.abc import Callable
from typing import Annotated, Any, Self, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag, ValidationError, field_validator, model_validator

from atari_saliency.core.errors import InputError, unknown

Count = Annotated[int, Field(ge=1)]
Whole = Annotated[int, Field(ge=0)]
Seed = Annotated[int, Field(ge=0, le=2**62)]
Games = Annotated[int, Field(ge=1, le=10_000)]
Share = Annotated[float, Field(ge=0, le=1)]
Json = dict[str, Any]
"""Keys and values as a user wrote them, or as a JSON file holds them."""
LONGEST_LIST = 10_000
Item = TypeVar("Item")
OneOrPair = Annotated[
    Annotated[Item, Tag("<one>")] | Annotated[tuple[Item, Item], Tag("<pair>")],
    Discriminator(lambda value: "<pair>" if isinstance(value, tuple) else "<one>"),
]


def only_if_set(default: Any) -> Any:
    """Declare a field that is not stored while it has its default, so that adding it changes no checksum."""
    return Field(default, exclude_if=lambda value: value == default)


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    return tuple(map(_plain, value)) if isinstance(value, list) else value


def _reread(value: Any) -> Any:
    """`4e6` and `"24"` are whole numbers to their author, and `SHIPPED` is `shipped`."""
    value = _plain(value.tolist() if isinstance(value, np.ndarray) and value.size <= LONGEST_LIST else value)
    if isinstance(value, tuple):
        return tuple(map(_reread, value))
    if isinstance(value, str):
        try:
            value = int(value) if value.strip().isdecimal() else float(value)
        except ValueError:
            return value.lower()
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _in_brief(value: Any) -> str:
    if hasattr(value, "shape") and math.prod(value.shape) > 1:
        return f"an array of shape {tuple(value.shape)}"
    return reprlib.repr(value) if isinstance(value, tuple | list | dict) else repr(value)[:200]


class Settings(BaseModel):
    """Settings are immutable, refuse unknown keys, and never take a boolean for a number or the reverse."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                raise unknown("key", key, cls.model_fields)
        return values

    @field_validator("*", mode="wrap")
    @classmethod
    def _as_meant(cls, value: Any, validate: Callable[[Any], Any]) -> Any:
        """A value that does not fit as it stands gets a second reading."""
        value = _plain(value)
        try:
            return validate(value)
        except ValidationError as as_written:
            try:
                return validate(_reread(value))
            except ValidationError as reread:
                is_out_of_range = "_than" in reread.errors()[0]["type"]
                raise (reread if is_out_of_range else as_written) from None

    @classmethod
    def parse(cls, values: Any, where: str) -> Self:
        """Validate `values`, or raise an InputError that names the first bad one under `where`."""
        try:
            return cls.model_validate(values)
        except ValidationError as failure:
            first = failure.errors()[0]
            path = ".".join(str(part) for part in (where, *first["loc"]) if not re.fullmatch("|<.*>", str(part)))
            if first["type"] == "value_error":
                problem = str(first["ctx"]["error"])
            elif first["type"] == "missing":
                problem = "is missing; add it"
            else:
                wanted = first["msg"].replace("Input should", "must").replace("a valid tuple", "a list")
                if first["type"] in ("model_type", "dict_type"):
                    wanted = "must be a mapping of keys to values"
                problem = f"{wanted}, not {_in_brief(first['input'])}"
            raise InputError(f"{path}: {problem}" if path else problem) from None

    def plain(self) -> Json:
        return self.model_dump(mode="json")
