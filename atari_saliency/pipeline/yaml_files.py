"""YAML as DVC reads it: version 1.2, where `1e-5` is a number and `off` is text."""

import io
from itertools import chain
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from atari_saliency.core.errors import InputError, one_line

MOST_VALUES = 200_000


def _round_trip() -> YAML:
    yaml = YAML()
    yaml.width, yaml.preserve_quotes = 4096, True
    yaml.representer.add_representer(type(None), lambda r, _: r.represent_scalar("tag:yaml.org,2002:null", "null"))
    return yaml


def _values_in(node: Node, counted: dict[int, int]) -> int:
    """A few lines of aliases to aliases can stand for billions."""
    if id(node) not in counted:
        inside = chain.from_iterable(node.value) if isinstance(node, MappingNode) else node.value
        counted[id(node)] = 1 if isinstance(node, ScalarNode) else 1 + sum(_values_in(each, counted) for each in inside)
    return counted[id(node)]


def parse_yaml(text: bytes | str, where: object, keep_comments: bool = False) -> Any:
    """Parse YAML, or say in one line where it is wrong."""
    try:
        plain = YAML(typ="safe", pure=True)
        if (root := plain.compose(text)) and _values_in(root, {}) > MOST_VALUES:
            raise InputError(f"{where} holds over {MOST_VALUES:,} values with its aliases written out; remove some")
        return _round_trip().load(text) if keep_comments else root and plain.constructor.construct_document(root)
    except RecursionError:
        raise InputError(f"{where} is nested too deeply, or an alias in it holds itself; correct it") from None
    except InputError:
        raise
    except (YAMLError, ValueError, TypeError) as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None) or error
        line = f", line {mark.line + 1}" if mark else ""
        raise InputError(f"{where}{line} is not valid UTF-8 YAML ({one_line(problem)}); correct it") from None


def read_yaml(path: Path, keep_comments: bool = False) -> Any:
    """Read one of a study's YAML files."""
    if not path.is_file():
        raise InputError(f"there is no {path} here; go to a study's folder, or make one with `atari-saliency init DIR`")
    return parse_yaml(path.read_bytes(), path, keep_comments)


def yaml_text(value: Any) -> str:
    """Return a value as YAML, with any comments that it was read with."""
    text = io.StringIO()
    _round_trip().dump(value, text)
    return text.getvalue()


def flattened(tree: Any, prefix: tuple[str, ...] = ()) -> dict[tuple[str, ...], Any]:
    """Return nested mappings as {path of keys: value}."""
    if not isinstance(tree, dict) or not tree:
        return {prefix: tree}
    return {path: leaf for key, branch in tree.items() for path, leaf in flattened(branch, (*prefix, key)).items()}


def differences(before: Any, after: Any) -> list[tuple[str, Any, Any]]:
    """Return (dotted key, old, new) for every value that differs. A missing value is None."""
    old, new = ({path: leaf for path, leaf in flattened(tree).items() if leaf != {}} for tree in (before, after))
    paths = [path for path in {**old, **new} if old.get(path) != new.get(path)]
    return [(".".join(map(str, path)), old.get(path), new.get(path)) for path in paths]
