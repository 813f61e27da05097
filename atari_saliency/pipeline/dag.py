"""Write dvc.yaml from the names in params.yaml."""

import re
from pathlib import Path
from typing import Any

from ruamel.yaml.comments import CommentedMap, CommentedSeq

from atari_saliency.errors import InputError
from atari_saliency.files import write_text
from atari_saliency.methods.interface import Method
from atari_saliency.methods.registry import BUILT_IN
from atari_saliency.pipeline import paths
from atari_saliency.pipeline.curves import cached_copy
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.yaml_files import read_yaml, yaml_text

HEADER = "# Written by `atari-saliency dag` from the names in params.yaml. Edit that file, not this one.\n"
ITEM = "${item}"
PLOT_AXES = {
    "training": ("step", "score"),
    "curve": ("percent", "relative"),
    "curves": ("percent", "relative"),
    "offline": ("percent", "drop"),
    "ranking": ("auc", "method"),
    "random_player": ("score", "games"),
}
Stage = dict[str, Any]


def has_own_library() -> bool:
    """A checkout's stages depend on the library's files; any other study's, on its version."""
    return Path(paths.LIBRARY.name, "__init__.py").is_file()


def _code(script: str, *parts: str) -> list[Path]:
    library = [Path(paths.LIBRARY.name, part) for part in parts] if has_own_library() else []
    return [paths.CHECKED, Path("stages", f"{script}.py"), *library]


def _method_code(method: Method, *more: str) -> list[str]:
    """The built-in method's file, and the files beside it that it imports."""
    waiting = [
        BUILT_IN[part.name].partition(":")[0].rpartition(".")[2]
        for part in (method, *method.parts)
        if part.name in BUILT_IN
    ]
    waiting, found = [*waiting, "interface", *more], set()
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            source = (paths.LIBRARY / "methods" / f"{name}.py").read_text("utf-8")
            waiting += re.findall(r"^from atari_saliency\.methods(?:\.| import )(\w+)", source, re.MULTILINE)
    return [f"methods/{name}.py" for name in sorted(found - {"registry"})]


def _committed(path: Path, **options: str) -> dict[str, Any]:
    settings = CommentedMap({"cache": False, **options})
    settings.fa.set_flow_style()
    return {path.as_posix(): settings}


def _stage(command: str, **lists: list[Any]) -> Stage:
    stage: Stage = {"cmd": f"python -m stages.{command}"}
    for key, items in lists.items():
        if items:
            stage[key] = CommentedSeq(item.as_posix() if isinstance(item, Path) else item for item in items)
    return stage


def _present(params: Params, *keys: str) -> list[str]:
    """DVC refuses a declared param that is missing, and ours are all optional."""

    def exists(key: str) -> bool:
        node = params.raw
        for part in key.split("."):
            if not isinstance(node, dict) or part not in node:
                return False
            node = node[part]
        return True

    return [key for key in keys if exists(key)]


def _check() -> Stage:
    stage = _stage("check", deps=[paths.PARAMS, Path("stages/check.py")], outs=[paths.CHECKED])
    # DVC cannot see an installed library change, so there `check` always runs, and writes the version.
    return stage if has_own_library() else {**stage, "always_changed": True}


def _train(params: Params, name: str) -> Stage:
    entry, shipped = params.agents[name], paths.PRETRAINED / name
    deps = _code("train", "games", "agents", *([] if entry.file else ["training"])) + params.agent_sources(name)
    curves = [] if entry.file else [paths.training_curve(name)]
    plots = [_plot(curve, "training", f"Training of {name}") for curve in curves]
    deps += [shipped] if not entry.file and shipped.is_dir() else []
    outs = [paths.agent(name), *map(cached_copy, curves)]
    return _stage(f"train {name}", deps=deps, params=[f"agents.{name}"], outs=outs, plots=plots)


def _plot(path: Path, template: str, title: str | None = None) -> dict[str, Any]:
    x, y = PLOT_AXES[template]
    options = {"template": (paths.PLOT_TEMPLATES / f"{template}.json").as_posix(), "x": x, "y": y}
    return _committed(path, **options, **({"title": title} if title else {}))


def _record(params: Params) -> Stage:
    stage = _stage(
        f"record {ITEM}",
        deps=[*_code("record", "games", "agents", "evaluation/trials"), paths.agent(ITEM)],
        params=_present(params, "protocol", "recording"),
        outs=[paths.recording(ITEM), paths.starts(ITEM), paths.baselines(ITEM)],
    )
    return {"foreach": list(params.agents), "do": stage}


def _method_stages(params: Params, name: str) -> dict[str, Stage]:
    method, key = params.method(name), f"methods.{name}"
    shared = ("games", "agents", "evaluation/trials", "report/pictures.py")
    inputs = [*params.method_sources(name), paths.agent(ITEM), paths.recording(ITEM)]
    saliency = _stage(
        f"saliency {name} {ITEM}",
        deps=_code("saliency", *shared, *_method_code(method)) + inputs,
        params=_present(params, f"{key}.method", f"{key}.settings"),
        outs=[paths.maps(ITEM, name), *(paths.overlay(ITEM, name, suffix) for suffix in (".png", ".gif"))],
    )
    deletion = _stage(
        f"deletion {name} {ITEM}",
        deps=[
            *_code("deletion", *shared, *_method_code(method, "blur")),
            *inputs,
            paths.starts(ITEM),
            paths.baselines(ITEM),
            paths.maps(ITEM, name),
        ],
        params=_present(params, "protocol", f"{key}.method", f"{key}.settings", f"{key}.deletion"),
        outs=[paths.row(ITEM, name), paths.examples(ITEM, name), cached_copy(paths.curve(ITEM, name))],
        plots=[_plot(paths.curve(ITEM, name), "curve", f"{name} on {ITEM}")],
    )
    agents = f"${{{key}.agents}}" if isinstance((params.raw["methods"][name] or {}).get("agents"), list) else []
    return {
        f"saliency_{name}": {"foreach": agents, "do": saliency},
        f"deletion_{name}": {"foreach": agents, "do": deletion},
    }


def _verdict(params: Params) -> Stage:
    published = [run / paths.GAMES.name for run in paths.published_runs()]
    return _stage(
        "verdict",
        deps=[
            *_code("verdict", "evaluation", "report", "pipeline"),
            paths.RECORDINGS,
            paths.BASELINES,
            paths.MAPS,
            paths.ROWS,
            *published,
        ],
        params=_present(params, "protocol", "verdict", *(f"methods.{name}.agents" for name in params.methods)),
        outs=[_committed(paths.VERDICT), _committed(paths.GAMES), paths.REPORT, paths.FIGURES],
        metrics=[_committed(paths.AUCS)],
        plots=[_plot(path, name) for name, path in paths.OVERVIEWS.items()],
    )


def stages(params: Params) -> dict[str, Stage]:
    trainings = {f"train_{name}": _train(params, name) for name in params.agents}
    methods = {key: stage for name in params.methods for key, stage in _method_stages(params, name).items()}
    return {"check": _check(), **trainings, "record_episode": _record(params), **methods, "verdict": _verdict(params)}


def write_dag(params: Params) -> bool:
    """Whether dvc.yaml had to change."""
    text = HEADER + yaml_text({"stages": stages(params)})
    changed = not paths.DAG.exists() or paths.DAG.read_bytes() != text.encode()
    if changed:
        write_text(paths.DAG, text)
    return changed


def refuse_stale_dag(params: Params) -> None:
    wanted, found = stages(params), (read_yaml(paths.DAG) or {}).get("stages", {})
    if stale := [name for name in {**wanted, **found} if wanted.get(name) != found.get(name)]:
        raise InputError(
            f"dvc.yaml no longer fits params.yaml (stage {stale[0]}); run `atari-saliency dag`, then try again"
        )


def deletion_dependencies(params: Params, method: str, agent: str) -> list[Path]:
    deps = _method_stages(params, method)[f"deletion_{method}"]["do"]["deps"]
    return [file for dep in deps for file in files_in(Path(dep.replace(ITEM, agent)))]


def files_in(path: Path) -> list[Path]:
    inside = sorted(path.rglob("*")) if path.is_dir() else [path]
    return [file for file in inside if file.is_file() and "__pycache__" not in file.parts]
