"""The stage `audit`: all of its agents side by side, with their metrics, plots and page."""

from collections.abc import Mapping
from pathlib import Path

from atari_saliency.auditing import measuring
from atari_saliency.auditing.findings import FIGURES
from atari_saliency.auditing.parts import AuditPlan, parts_of
from atari_saliency.auditing.subjects import Subject, with_checkpoints
from atari_saliency.core.code import files_digest
from atari_saliency.core.errors import InputError
from atari_saliency.core.files import replacing, write_csv, write_json, write_text
from atari_saliency.core.settings import Settings
from atari_saliency.jobs.job import Workflow
from atari_saliency.pipeline import paths
from atari_saliency.pipeline.agents import Inspected
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.stages import Running, Stage, StageOutput, code_digest, plot
from atari_saliency.reports.audit import outcome
from atari_saliency.reports.html import ASSETS

NAME = "audit"
RESULTS = Path("metrics/audits")
METRICS = Path("metrics/parts")
ANSWER = Path("metrics/audit.txt")
PAGE = Path("plots/audit.html")
CHART = Path("plots/audit.csv")
COLUMNS = ("agent", "part", "figure", "value", "low", "high")


class _Listed(Settings):
    agents: tuple[str, ...] | None = None


def agents(params: Params) -> list[str]:
    listed = _Listed.parse({"agents": params.sections.audit.get("agents")}, NAME).agents or ()
    params.refuse_bad_list("audit.agents", listed)
    return list(listed)


def plan_of(params: Params) -> AuditPlan:
    given = {key: value for key, value in params.sections.audit.items() if key != "agents" and value is not None}
    return AuditPlan.parse(given, NAME)


def check(params: Params, inspected: Mapping[str, Inspected]) -> None:
    plan = plan_of(params)
    for agent in agents(params):
        try:
            # Whether it has a memory shows only once it is made, and nothing is refused for having one.
            parts_of(inspected[agent].access.environment, True, plan)
        except InputError as error:
            raise error.at(f"audit, on {agent}") from None


def stage_params(params: Params) -> dict[Path, object]:
    return {paths.stage_params(NAME, "all"): params.sections.audit} if agents(params) else {}


def describe(params: Params) -> list[Stage]:
    if not (audited := agents(params)):
        return []
    page = [*sorted(ASSETS.glob("audit.*")), ASSETS / "base.css"]
    outs = [
        StageOutput(RESULTS, committed=True),
        StageOutput(ANSWER, committed=True),
        StageOutput(PAGE),
        StageOutput(METRICS, "metrics", committed=True),
        plot(CHART, "audit", "value", "part"),
    ]
    stage = Stage(
        NAME,
        (NAME,),
        [paths.stage_params(NAME, "all"), paths.stage_code(NAME), *map(paths.agent, audited)],
        outs,
        params=params.present(NAME),
        code={paths.stage_code(NAME): code_digest(__name__, versions=files_digest(page))},
    )
    return [stage]


def _write_for_dvc(finished: outcome.Audit) -> None:
    """With one file of metrics for each agent, `dvc metrics diff` names the agent, the part and the figure."""
    with replacing(RESULTS) as folder:
        for name, result in finished.results.items():
            result.write(folder / f"{name}.json")
    with replacing(METRICS) as folder:
        for name in finished.agents:
            rows = finished.tables[name].items()
            figures = {part: {key: row[key] and round(row[key], 3) for key in FIGURES} for part, row in rows}
            write_json(folder / f"{name}.json", figures)
    lines = [
        (name, part, figure, row[figure], row[f"{figure}_low"], row[f"{figure}_high"])
        for name in finished.agents
        for part, row in finished.tables[name].items()
        for figure in FIGURES
        if row[figure] is not None
    ]
    write_csv(CHART, COLUMNS, [dict(zip(COLUMNS, line, strict=True)) for line in lines])


def audit(running: Running) -> Workflow[str | None]:
    params = running.params
    subjects: dict[str, Subject] = {}
    for name in agents(params):
        subjects |= with_checkpoints(name, params.agent_ref(name))
    finished = outcome.Audit((yield from measuring.audit_agents(subjects, plan_of(params))))
    _write_for_dvc(finished)
    write_text(PAGE, finished.page())
    write_text(ANSWER, f"{finished!r}\n")
    return f"\n{finished!r}" if running.is_alone else None
