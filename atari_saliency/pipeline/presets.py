"""A preset is a small overlay on the default params, which are presets/quick.yaml."""

from pathlib import Path
from typing import Any

from ruamel.yaml.comments import CommentedMap, CommentedSeq

from atari_saliency.errors import unknown
from atari_saliency.files import write_text
from atari_saliency.pipeline import paths
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.yaml_files import differences, flattened, parse_yaml, read_yaml, yaml_text

DEFAULT = "quick"
Key = tuple[str, ...]
_ABSENT = object()


def _files() -> dict[str, Path]:
    folder = Path("presets") if Path("presets", f"{DEFAULT}.yaml").exists() else paths.TEMPLATE / "presets"
    return {file.stem: file for file in sorted(folder.glob("*.yaml"))}


def _overlay(name: str) -> dict[Key, Any]:
    values = {} if name == DEFAULT else read_yaml(_files()[name])
    base = _overlay(values.pop("extends")) if "extends" in values else {}
    return {**base, **(flattened(values) if values else {})}


def _get(tree: Any, key: Key) -> Any:
    for part in key:
        if not isinstance(tree, dict) or part not in tree:
            return _ABSENT
        tree = tree[part]
    return tree


def _inline(value: Any) -> Any:
    if not isinstance(value, list | dict):
        return value
    node = CommentedSeq(value) if isinstance(value, list) else CommentedMap(value)
    node.fa.set_flow_style()
    return node


def _put(tree: Any, key: Key, value: Any) -> None:
    for part in key[:-1]:
        if not isinstance(tree.get(part), dict):
            tree[part] = {}
        tree = tree[part]
    if value is _ABSENT:
        tree.pop(key[-1], None)
    elif tree.get(key[-1], _ABSENT) != value:
        tree[key[-1]] = _inline(value)


def _opening_comment(name: str) -> list[str]:
    paragraph = _files()[name].read_text("utf-8").partition("\n\n")[0]
    return [line for line in paragraph.splitlines() if line.startswith("#")]


def description(name: str) -> str:
    """The comment that opens the preset's file: what it runs, and for how long."""
    return " ".join(line.removeprefix("#").strip() for line in _opening_comment(name))


def _relabelled(text: str, name: str) -> str:
    """params.yaml must not go on calling itself the earlier preset. An opening that the user wrote stays."""
    opening, _, rest = text.partition("\n\n")
    if opening.splitlines() not in map(_opening_comment, _files()) or not _opening_comment(name):
        return text
    return "\n".join([*_opening_comment(name), "", rest])


def apply_preset(name: str) -> list[tuple[str, Any, Any]]:
    """Write the preset into params.yaml and return what changed.

    Every key that any preset sets returns to its default first. The user's other edits, own agents and
    methods, and comments all stay.
    """
    if name not in _files():
        raise unknown("preset", name, _files())
    defaults, before, params = (
        read_yaml(_files()[DEFAULT]),
        read_yaml(paths.PARAMS),
        read_yaml(paths.PARAMS, keep_comments=True),
    )
    Params(before)
    overlay = _overlay(name)
    for key in {key: None for other in _files() for key in _overlay(other)}:
        if key not in overlay:
            # The shortest part of the key that the defaults lack, or hold as a plain value.
            end = next((n for n in range(1, len(key)) if not isinstance(_get(defaults, key[:n]), dict)), len(key))
            if _get(params, key[:end]) is not _ABSENT:
                _put(params, key[:end], _get(defaults, key[:end]))
    for key, value in overlay.items():
        _put(params, key, value)
    text = _relabelled(yaml_text(params), name)
    after = Params(parse_yaml(text, name)).raw
    write_text(paths.PARAMS, text)
    return differences(before, after)
