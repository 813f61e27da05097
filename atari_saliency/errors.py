"""The error for bad input, and the strict settings model that raises it."""

import difflib
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator


class InputError(ValueError):
    """Something the user supplied cannot be used. The message names the cause and the fix."""


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the likeliest meant one."""
    names = sorted(known)
    close = difflib.get_close_matches(str(name).lower(), names, n=1)
    if close:
        return InputError(f"unknown {kind} {name!r}; did you mean {close[0]!r}?")
    if not names:
        return InputError(f"unknown {kind} {name!r}; there are none here, so remove it")
    return InputError(f"unknown {kind} {name!r}; use one of: {', '.join(names)}")


def one_line(error: BaseException) -> str:
    return " ".join(str(error).split()) or type(error).__name__


@contextmanager
def exit_on_bad_input() -> Iterator[None]:
    """Turn bad input and Ctrl-C into one line on standard error and a non-zero exit."""
    try:
        yield
    except (InputError, OSError) as error:
        print(f"error: {one_line(error)}", file=sys.stderr)
        raise SystemExit(2) from None
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        raise SystemExit(130) from None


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
        if isinstance(value, float) and value.is_integer() and cls.model_fields[key].annotation in (int, int | None):
            return int(value)
        return value

    @classmethod
    def parse(cls, values: Any, where: str) -> Self:
        """Validate `values`, or raise an InputError that names the first bad one under `where`."""
        try:
            return cls.model_validate(values)
        except ValidationError as failure:
            first = failure.errors()[0]
            path = ".".join(str(part) for part in (where, *first["loc"]) if part != "")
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

    def plain(self) -> dict[str, Any]:
        return self.model_dump(mode="json")
