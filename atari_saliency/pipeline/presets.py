"""A preset is a small overlay on the default params, which are presets/quick.yaml."""

from pathlib import Path
from typing import Any

from ruamel.yaml.comments import CommentedMap, CommentedSeq

from atari_saliency.core.errors import unknown
from atari_saliency.core.files import TEMPLATE, write_text
from atari_saliency.pipeline import paths
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.yaml_files import differences, flattened, parse_yaml, read_yaml, yaml_text

DEFAULT = "quick"
KeyPath = tuple[str, ...]
_ABSENT = object()


def _files() -> dict[str, Path]:
    """Return the study's own presets, and the library's for names that it lacks, such as those of a later release."""
    files = [*(TEMPLATE / "presets").glob("*.yaml"), *Path("presets").glob("*.yaml")]
    return dict(sorted({file.stem: file for file in files}.items()))


def _overlay(name: str) -> dict[KeyPath, Any]:
    values = {} if name == DEFAULT else read_yaml(_files()[name])
    base = _overlay(values.pop("extends")) if "extends" in values else {}
    return {**base, **(flattened(values) if values else {})}


def _get(tree: Any, key: KeyPath) -> Any:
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


def _put(tree: Any, key: KeyPath, value: Any) -> None:
    for part in key[:-1]:
        if not isinstance(tree.get(part), dict):
            tree[part] = {}
        tree = tree[part]
    if value is _ABSENT:
        tree.pop(key[-1], None)
    elif tree.get(key[-1], _ABSENT) != value:
        tree[key[-1]] = _inline(value)


def _reset(params: Any, defaults: Any, key: KeyPath) -> None:
    """Give one key its default. A method or agent that the defaults lack goes altogether."""
    if key[0] in ("agents", "methods") and _get(defaults, key[:2]) is _ABSENT:
        key = key[:2]
    for end in range(1, len(key)):
        # A preset may hold a mapping by agent where the defaults hold one value.
        default = _get(defaults, key[:end])
        if default is not _ABSENT and not isinstance(default, dict):
            key = key[:end]
            break
    if _get(params, key) is _ABSENT and (_get(defaults, key) is _ABSENT or _get(params, key[:2]) is _ABSENT):
        return
    _put(params, key, _get(defaults, key))
    for end in reversed(range(1, len(key))):
        if _get(params, key[:end]) == {} and _get(defaults, key[:end]) is _ABSENT:
            _put(params, key[:end], _ABSENT)


def _own_entries(params: Any, defaults: Any, overlays: list[dict[KeyPath, Any]]) -> set[KeyPath]:
    """Return the user's agents and methods. One may share its name with a preset's, and then differs from it."""

    def settings(values: dict[KeyPath, Any], entry: KeyPath) -> dict[KeyPath, Any]:
        return {key: value for key, value in values.items() if key[:2] == entry}

    values = flattened(params)
    added = {key[:2] for key in values if key[0] in ("agents", "methods") and _get(defaults, key[:2]) is _ABSENT}
    return {entry for entry in added if all(settings(values, entry) != settings(each, entry) for each in overlays)}


def _opening_comment(name: str) -> list[str]:
    paragraph = _files()[name].read_text("utf-8").partition("\n\n")[0]
    return [line for line in paragraph.splitlines() if line.startswith("#")]


def description(name: str) -> str:
    """Return the comment that opens the preset's file, which says what it runs and for how long."""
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
    defaults = read_yaml(_files()[DEFAULT])
    before = read_yaml(paths.PARAMS)
    params = read_yaml(paths.PARAMS, keep_comments=True)
    Params(before)
    overlays = {preset: _overlay(preset) for preset in _files()}
    overlay = overlays[name]
    users_entries = _own_entries(before, defaults, list(overlays.values()))
    for key in {key: None for other in overlays.values() for key in other}:
        if key not in overlay and key[:2] not in users_entries:
            _reset(params, defaults, key)
    for key, value in overlay.items():
        _put(params, key, value)
    text = _relabelled(yaml_text(params), name)
    after = Params(parse_yaml(text, name)).raw
    write_text(paths.PARAMS, text)
    return differences(before, after)
