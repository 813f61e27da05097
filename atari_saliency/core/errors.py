"""The error for bad input, and how a command reports it."""

import difflib
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

LONGEST_MESSAGE = 1_200


class InputError(ValueError):
    """Something the user supplied cannot be used. The message names the cause and the fix, in one line."""

    def __init__(self, message: str) -> None:
        line = re.sub(r"\s*\n\s*", " ", message)
        # The cause stands at the start and the fix at the end, so it is the middle that can go.
        half = LONGEST_MESSAGE // 2
        super().__init__(line if len(line) <= LONGEST_MESSAGE else f"{line[:half]} … {line[-half:]}")

    def at(self, where: object) -> "InputError":
        """Return the same error, with the place where it arose in front."""
        return type(self)(f"{where}: {self}")


class NotFoundError(InputError):
    """A file or module that the user named is not there."""


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """Return the error for a name that is not among `known`, which suggests the likeliest one."""
    names = sorted(known)
    close = difflib.get_close_matches(str(name).lower(), names, n=1)
    if close:
        return InputError(f"unknown {kind} {name!r}; did you mean {close[0]!r}?")
    if not names:
        return InputError(f"unknown {kind} {name!r}; there are none here, so remove it")
    return InputError(f"unknown {kind} {name!r}; use one of: {', '.join(names)}")


def one_line(error: BaseException) -> str:
    """Return an exception's message on one line, or its type's name if it has none."""
    return " ".join(str(error).split()) or type(error).__name__


@contextmanager
def exit_on_bad_input() -> Iterator[None]:
    """Turn bad input, a full disk or memory, and Ctrl-C into one line on standard error and a non-zero exit."""
    try:
        yield
    except (InputError, OSError) as error:
        print(f"error: {one_line(error)}", file=sys.stderr)
        raise SystemExit(2) from None
    except MemoryError as error:
        print(f"error: out of memory ({one_line(error)}); use fewer states, episodes or workers", file=sys.stderr)
        raise SystemExit(2) from None
    except (KeyboardInterrupt, Exception) as error:
        if not _is_interruption(error):
            raise
        print("interrupted", file=sys.stderr)
        raise SystemExit(130) from None


def _is_interruption(error: BaseException | None) -> bool:
    """Say whether a Ctrl-C lies behind the error. Compiled libraries turn one into an error of their own."""
    return error is not None and (
        isinstance(error, KeyboardInterrupt) or _is_interruption(error.__cause__ or error.__context__)
    )
