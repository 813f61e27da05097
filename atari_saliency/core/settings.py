"""The strict model behind every group of settings that a user can write."""

from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag, ValidationError, model_validator

from atari_saliency.core.errors import InputError, unknown

Count = Annotated[int, Field(ge=1)]
Whole = Annotated[int, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Json = dict[str, Any]
"""Keys and values as a user wrote them, or as a JSON file holds them."""
Item = TypeVar("Item")
OneOrPair = Annotated[
    Annotated[Item, Tag("<one>")] | Annotated[tuple[Item, Item], Tag("<pair>")],
    Discriminator(lambda value: "<pair>" if isinstance(value, tuple) else "<one>"),
]


def added_later(default: Any) -> Any:
    """A key that is left out of files while it has its default, so that older checksums and fingerprints stay valid."""
    return Field(default, exclude_if=lambda value: value == default)


class Settings(BaseModel):
    """Immutable settings that refuse unknown keys and never coerce text or booleans to numbers."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _as_yaml_gives_them(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        for key in values:
            if key not in cls.model_fields:
                raise unknown("key", key, cls.model_fields)
        return {key: cls._read(key, value) for key, value in values.items()}

    @classmethod
    def _read(cls, key: str, value: Any) -> Any:
        if isinstance(value, list):
            return tuple(value)
        # `steps: 4e6` is a whole number to its author and a float to YAML.
        field = cls.model_fields[key]
        is_whole = field.annotation in (int, int | None) or (
            type(field.default) is int and field.annotation is not float
        )
        return int(value) if is_whole and isinstance(value, float) and value.is_integer() else value

    @classmethod
    def parse(cls, values: Any, where: str) -> Self:
        """Validate `values`, or raise an InputError that names the first bad one under `where`."""
        try:
            return cls.model_validate(values)
        except ValidationError as failure:
            first = failure.errors()[0]
            path = ".".join(str(part) for part in (where, *first["loc"]) if part not in ("", "<one>", "<pair>"))
            if first["type"] == "value_error":
                problem = str(first["ctx"]["error"])
            elif first["type"] == "missing":
                problem = "is missing; add it"
            else:
                wanted = first["msg"].replace("Input should", "must").replace("a valid tuple", "a list")
                if first["type"] in ("model_type", "dict_type"):
                    wanted = "must be a mapping of keys to values"
                problem = f"{wanted}, not {first['input']!r}"
            raise InputError(f"{path}: {problem}" if path else problem) from None

    def plain(self) -> Json:
        return self.model_dump(mode="json")
