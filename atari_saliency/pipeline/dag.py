"""Write dvc.yaml from the names in params.yaml."""

from pathlib import Path
from typing import Any

from ruamel.yaml.comments import CommentedMap, CommentedSeq

from atari_saliency.core.errors import InputError
from atari_saliency.core.files import write_text
from atari_saliency.core.locations import LIBRARY
from atari_saliency.core.settings import Json
from atari_saliency.experiments.shipped import FOLDER as SHIPPED
from atari_saliency.pipeline import paths
from atari_saliency.pipeline.params import AgentEntry, Params
from atari_saliency.pipeline.stage_code import StageCode, has_own_library
from atari_saliency.pipeline.stage_params import TEST_KEYS
from atari_saliency.pipeline.yaml_files import read_yaml, yaml_text
from atari_saliency.results.assessment import AssessmentPlan

HEADER = "# Written by `atari-saliency dag` from the names in params.yaml. Edit that file, not this one.\n"
ITEM = "${item}"
PLOT_AXES = {
    "training": ("step", "score"),
    "curve": ("percent", "relative"),
    "curves": ("percent", "relative"),
    "offline": ("percent", "drop"),
    "ranking": ("auc", "method"),
    "random_player": ("score", "games"),
    "trust": ("trust", "method"),
    "twins_and_decisions": ("decisions", "twins"),
    "decisions": ("percent", "changed"),
}
MOST_DECLARING_ROWS = 40
"""DVC parses params.yaml once for each stage that declares a param, which makes a large study's `dvc status` slow."""
Stage = Json


def _measuring(params: Params, kind: str, method: str | None = None) -> list[Path]:
    """What a stage that measures depends on, apart from its data."""
    code = StageCode.of(kind, params, method)
    return [paths.SCRIPTS / f"{kind}.py", paths.stage_params(kind, method or ITEM), *code.dependencies]


def _verbatim(files: list[Path]) -> list[str]:
    """DVC would take a `${...}` in a user's path for a param."""
    return [file.as_posix().replace("${", "\\${") for file in files]


def _committed(path: Path, **options: str) -> Json:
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


def _plot(path: Path, template: str, title: str | None = None) -> Json:
    x, y = PLOT_AXES[template]
    options = {"template": (paths.PLOT_TEMPLATES / f"{template}.json").as_posix(), "x": x, "y": y}
    return _committed(path, **options, **({"title": title} if title else {}))


def _check() -> Stage:
    deps = [paths.PARAMS, paths.SCRIPTS / "check.py"]
    if has_own_library():
        return _stage(
            "check", deps=[*deps, Path(LIBRARY.name), *([SHIPPED] if SHIPPED.is_dir() else [])], outs=[paths.CHECKED]
        )
    # DVC cannot see an installed library change, so there `check` always runs.
    return {**_stage("check", deps=deps, outs=[paths.CHECKED]), "always_changed": True}


def _train(params: Params, name: str) -> Stage:
    sources = [paths.stage_params("train", name), *_verbatim(params.agent_sources(name))]
    keys = _present(params, *(f"agents.{name}.{key}" for key in AgentEntry.model_fields if key not in TEST_KEYS))
    if params.agents[name].file:
        deps = [paths.SCRIPTS / "train.py", *StageCode.of("import", params).dependencies, *sources]
        return _stage(f"train {name}", deps=deps, params=keys, outs=[paths.agent(name)])
    shipped = [paths.PRETRAINED / name] if (paths.PRETRAINED / name).is_dir() else []
    curve, cached_curve = paths.training_curves(name)
    return _stage(
        f"train {name}",
        deps=[paths.SCRIPTS / "train.py", *StageCode.of("train", params).dependencies, *sources, *shipped],
        params=keys,
        outs=[paths.agent(name), cached_curve],
        plots=[_plot(curve, "training", f"Training of {name}")],
    )


def _record(params: Params) -> Stage:
    stage = _stage(
        f"record {ITEM}",
        deps=[*_measuring(params, "record"), paths.agent(ITEM)],
        params=_present(params, "protocol", "recording"),
        outs=[paths.recording(ITEM), paths.starts(ITEM), paths.baselines(ITEM)],
    )
    return {"foreach": list(params.agents), "do": stage}


def _method_stages(params: Params, name: str) -> dict[str, Stage]:
    key = f"methods.{name}"
    declared = _present(params, f"{key}.method", f"{key}.settings")
    declared_plan = _present(params, f"{key}.deletion")
    if len(params.rows()) > MOST_DECLARING_ROWS:
        declared = declared_plan = []
    inputs = [*_verbatim(params.method_sources(name)), paths.agent(ITEM), paths.recording(ITEM)]
    saliency = _stage(
        f"saliency {name} {ITEM}",
        deps=[*_measuring(params, "saliency", name), *inputs],
        params=declared,
        outs=[paths.maps(ITEM, name)],
    )
    inputs += [paths.stage_params("record", ITEM), paths.starts(ITEM), paths.baselines(ITEM), paths.maps(ITEM, name)]
    deletion = _stage(
        f"deletion {name} {ITEM}",
        deps=[*_measuring(params, "deletion", name), *inputs],
        params=declared + declared_plan,
        outs=[paths.row(ITEM, name), paths.examples(ITEM, name)],
    )
    agents = f"${{{key}.agents}}" if isinstance((params.raw["methods"][name] or {}).get("agents"), list) else []
    return {
        f"saliency_{name}": {"foreach": agents, "do": saliency},
        f"deletion_{name}": {"foreach": agents, "do": deletion},
    }


def _assess(params: Params) -> Stage:
    packages = StageCode.of("assess", params).dependencies[1:]
    own_methods = dict.fromkeys(file for name in params.methods for file in params.method_sources(name))
    digests = [paths.stage_params("assess", ITEM), paths.stage_code("assess", ITEM)]
    stage = _stage(
        f"assess {ITEM}",
        deps=[paths.SCRIPTS / "assess.py", *digests, *packages, *_verbatim(list(own_methods)), paths.agent(ITEM)],
        params=_present(params, *(f"assessment.{key}" for key in AssessmentPlan.model_fields)),
        outs=[paths.ASSESSMENTS / ITEM],
    )
    return {"foreach": "${assessment.agents}", "do": stage}


def _verdict(params: Params) -> Stage:
    deps: list[Path | str] = [paths.SCRIPTS / "verdict.py", paths.stage_params("verdict", "all")]
    deps += [*StageCode.of("verdict", params).dependencies, *map(paths.agent, params.agents)]
    outs: list[Path | Json] = [_committed(paths.VERDICT), _committed(paths.VERDICT_TEXT), paths.REPORT, paths.FIGURES]
    metrics = []
    plots = []
    if params.rows():
        deps += [paths.RECORDINGS, paths.BASELINES, paths.MAPS, paths.ROWS, paths.EXAMPLES]
        outs += [_committed(paths.GAMES), paths.OVERLAYS, paths.DELETED]
        metrics.append(_committed(paths.AUCS))
        plots += [*(_plot(path, name) for name, path in paths.OVERVIEWS.items()), _plot(paths.CURVES, "curve")]
    if params.assessed_agents:
        deps.append(paths.ASSESSMENTS)
        outs += [_committed(paths.ASSESSED), paths.TWINS]
        metrics.append(_committed(paths.TRUST))
        plots += [_plot(path, name) for name, path in paths.TRUST_OVERVIEWS.items()]
    published = [run / folder.name for run in paths.published_runs() for folder in (paths.GAMES, paths.ASSESSED)]
    deps += _verbatim([folder for folder in published if folder.is_dir()])
    return _stage("verdict", deps=deps, params=_present(params, "verdict"), outs=outs, metrics=metrics, plots=plots)


def stages(params: Params) -> dict[str, Stage]:
    found = {"check": _check()}
    found |= {f"train_{name}": _train(params, name) for name in params.agents}
    found["record_episode"] = _record(params)
    for name in params.methods:
        found |= _method_stages(params, name)
    if params.assessed_agents:
        found["assess"] = _assess(params)
    return {**found, "verdict": _verdict(params)}


def write_dag(params: Params) -> bool:
    """Whether dvc.yaml had to change."""
    text = HEADER + yaml_text({"stages": stages(params)})
    changed = not paths.DAG.exists() or paths.DAG.read_bytes() != text.encode()
    if changed:
        write_text(paths.DAG, text)
    return changed


def _binding(stage: Stage | None) -> Stage | None:
    """Without its declared params: a stage notices a new key through its file of stage params."""
    if stage is None:
        return None
    return {**stage, "do": _binding(stage["do"])} if "do" in stage else {**stage, "params": None}


def refuse_stale_dag(params: Params) -> None:
    wanted = stages(params)
    found = (read_yaml(paths.DAG) or {}).get("stages", {})
    if stale := [name for name in {**wanted, **found} if _binding(wanted.get(name)) != _binding(found.get(name))]:
        raise InputError(
            f"dvc.yaml no longer fits params.yaml (stage {stale[0]}); run `atari-saliency dag`, then try again"
        )
