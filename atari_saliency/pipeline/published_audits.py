"""The audits of a published run: docs/results/<run>/audits/ holds their results, and audits.md their page."""

from pathlib import Path

from atari_saliency.auditing.markdown import write_audits_page
from atari_saliency.auditing.records import AuditResult
from atari_saliency.core.errors import InputError
from atari_saliency.pipeline import audit_stage
from atari_saliency.pipeline.revisions import Revision
from atari_saliency.study.params import Params
from atari_saliency.study.published import Run

FOLDER = audit_stage.RESULTS.name
PAGE = "audits.md"


def _read(folder: Path, params: Params) -> dict[str, AuditResult]:
    """Of the agents that `params` lists, in that order, each with its checkpoints."""
    files = sorted(folder.glob("*.json"))
    own = [file for agent in audit_stage.agents(params) for file in files if file.stem.partition("@")[0] == agent]
    return {file.stem: AuditResult.read(file) for file in own}


def current_audits(workspace: Revision, fixed: Params) -> dict[str, AuditResult]:
    """Those that are finished, not stale, and made as the run's params say."""
    if not (found := _read(audit_stage.RESULTS, fixed)):
        return {}
    try:
        current = workspace.audits()
    except InputError as error:
        print(f"Left out: {error}")
        return {}
    plan = audit_stage.plan_of(fixed).plain()
    return {name: own for name, own in found.items() if name.partition("@")[0] in current and own.plan == plan}


def published_audits(run: Run) -> dict[str, AuditResult]:
    return _read(run.folder / FOLDER, run.params) if run.params else {}


def rebuild_audits(run: Run) -> bool:
    """Whether the run has any."""
    if results := published_audits(run):
        write_audits_page(run.folder / PAGE, results)
    return bool(results)
