"""Write dvc.yaml from the stages' descriptions."""

import json
from collections.abc import Iterable, Sequence

from ruamel.yaml.comments import CommentedSeq

from atari_saliency.core.errors import InputError
from atari_saliency.core.files import SIGNATURE, TEMPLATE, refuse_foreign_files, write_bytes, write_text
from atari_saliency.core.settings import Json
from atari_saliency.pipeline import paths
from atari_saliency.pipeline.stages import Stage, StageOutput
from atari_saliency.pipeline.yaml_files import read_yaml, yaml_text

HEADER = f"# {SIGNATURE} dag` from the names in params.yaml. Edit that file, not this one.\n"


def _output(output: StageOutput) -> str | Json:
    return {output.path.as_posix(): {"cache": False, **output.options}} if output.committed else output.path.as_posix()


def _in_one_line(items: Iterable[object]) -> CommentedSeq:
    line = CommentedSeq(items)
    line.fa.set_flow_style()
    return line


def _entry(stage: Stage) -> Json:
    # DVC would take a `${...}` in a user's path for a param.
    deps = [
        path.as_posix().replace("${", "\\${") if path in stage.own_files else path.as_posix() for path in stage.inputs
    ]
    entry: Json = {
        "cmd": f"python -m stages.{' '.join(stage.command)}",
        "deps": _in_one_line(deps),
        "params": _in_one_line(stage.params),
    }
    for section in ("outs", "metrics", "plots"):
        outputs = [_output(output) for output in stage.outs if output.section == section]
        entry[section] = _in_one_line(outputs)
    entry["always_changed"] = stage.always_changed
    entry = {key: value for key, value in entry.items() if value}
    if stage.agents is None:
        return entry
    return {"foreach": f"${{{stage.agents_param}}}" if stage.agents_param else _in_one_line(stage.agents), "do": entry}


def write_dag(stages: Sequence[Stage]) -> bool:
    """Write dvc.yaml, and say whether it had to change."""
    text = HEADER + yaml_text({"stages": {stage.name: _entry(stage) for stage in stages}})
    changed = not paths.DAG.exists() or paths.DAG.read_bytes() != text.encode()
    if changed:
        if paths.DAG.exists() and paths.DAG.stat().st_size:
            refuse_foreign_files(paths.DAG)
        write_text(paths.DAG, text)
    return changed


def write_missing_files() -> list[str]:
    """Write the stages' scripts and the plots' templates that the study lacks, such as those of a later release."""
    ours = [*(TEMPLATE / paths.SCRIPTS).glob("*.py"), *(TEMPLATE / paths.PLOT_TEMPLATES).glob("*.json")]
    missing = [file.relative_to(TEMPLATE) for file in sorted(ours) if not file.relative_to(TEMPLATE).exists()]
    for file in missing:
        write_bytes(file, (TEMPLATE / file).read_bytes())
    return list(map(str, missing))


def _binding(entry: object) -> object:
    """Return what binds a stage, in any order. Params are left out, since its key shows a new one."""
    if isinstance(entry, dict):
        return {key: _binding(value) for key, value in entry.items() if key != "params"}
    return sorted(json.dumps(item, default=str) for item in entry) if isinstance(entry, list) else entry


def refuse_stale_dag(stages: Sequence[Stage]) -> None:
    """Refuse to run under a dvc.yaml that no longer fits params.yaml."""
    wanted = {stage.name: _entry(stage) for stage in stages}
    written = read_yaml(paths.DAG)
    found = written["stages"] if isinstance(written, dict) and isinstance(written.get("stages"), dict) else {}
    if stale := [name for name in {**wanted, **found} if _binding(wanted.get(name)) != _binding(found.get(name))]:
        raise InputError(
            f"dvc.yaml no longer fits params.yaml (stage {stale[0]}); run `atari-saliency dag`, then try again"
        )
