"""The stage `audit`: all of its agents side by side, with their metrics, plots and page."""

from collections.abc import Mapping
from pathlib import Path

from atari_saliency.auditing import measuring
from atari_saliency.auditing.findings import FIGURES
from atari_saliency.auditing.parts import parts_of
from atari_saliency.auditing.subjects import Subject, with_checkpoints
from atari_saliency.core.code import files_digest, library_digest
from atari_saliency.core.errors import InputError
from atari_saliency.core.files import replacing, write_csv, write_json, write_text
from atari_saliency.jobs.job import Workflow
from atari_saliency.pipeline import paths
from atari_saliency.pipeline.agents import Inspected
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.planning import audit_plan, deciding_params, key_of
from atari_saliency.pipeline.stages import Running, Stage, StageOutput, plot
from atari_saliency.reports.audit import outcome
from atari_saliency.reports.html import ASSETS

NAME = "audit"
RESULTS = Path("metrics/audits")
PART_METRICS = Path("metrics/parts")
ANSWER = Path("metrics/audit.txt")
PAGE = Path("plots/audit.html")
CHART = Path("plots/audit.csv")
COLUMNS = ("agent", "part", "figure", "value", "low", "high")


def check(params: Params, inspected: Mapping[str, Inspected]) -> None:
    """Refuse settings of the audit that do not fit one of its agents."""
    plan = audit_plan(params)
    for agent in params.agents_of(NAME):
        try:
            # Whether it has a memory shows only once it is made, and nothing is refused for having one.
            parts_of(inspected[agent].access.environment, True, plan)
        except InputError as error:
            raise error.at(f"audit, on {agent}") from None


def describe(params: Params) -> list[Stage]:
    """Return the audit's stage, if any agent is to be audited."""
    if not (audited := params.agents_of(NAME)):
        return []
    page = [*sorted(ASSETS.glob("audit*")), ASSETS / "base.css"]
    outs = [
        StageOutput(RESULTS, committed=True),
        StageOutput(ANSWER, committed=True),
        StageOutput(PAGE),
        StageOutput(PART_METRICS, "metrics", committed=True),
        plot(CHART, "audit", "value", "part"),
    ]

    def key() -> object:
        return [deciding_params(params, agent, NAME) for agent in audited], library_digest(__name__), files_digest(page)

    return [Stage(NAME, (NAME,), list(map(paths.agent, audited)), outs, key, params=params.present(NAME))]


def _write_for_dvc(params: Params, finished: outcome.Audit) -> None:
    """Write one file of metrics for each agent, so that `dvc metrics diff` names the agent, the part and the figure."""
    with replacing(RESULTS) as folder:
        for name, result in finished.results.items():
            agent = name.partition("@")[0]
            result.write(folder / f"{name}.json", key_of(params, deciding_params(params, agent, NAME), agent))
    with replacing(PART_METRICS) as folder:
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
    """Run the audit's stage."""
    params = running.params
    subjects: dict[str, Subject] = {}
    for name in params.agents_of(NAME):
        subjects |= with_checkpoints(name, params.agent_ref(name))
    finished = outcome.Audit((yield from measuring.audit_agents(subjects, audit_plan(params))))
    _write_for_dvc(params, finished)
    write_text(PAGE, finished.page())
    write_text(ANSWER, f"{finished!r}\n")
    return f"\n{finished!r}" if running.is_alone else None
