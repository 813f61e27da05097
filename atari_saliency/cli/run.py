"""`atari-saliency run` measures the whole study on all cores, and records it in DVC."""

from argparse import Namespace

from atari_saliency.pipeline import audit_stage, paths
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.running import run_study, update_study_files
from atari_saliency.pipeline.stage_graph import has_methods


def run(_: Namespace) -> None:
    """Carry out the command."""
    params = Params.load()
    if update_study_files(params):
        print("Wrote dvc.yaml")
    if status := run_study(params):
        raise SystemExit(status)
    print("\nTo go on, edit params.yaml and run this again.")
    if has_methods(params):
        print(f"\nThe whole verdict is in {paths.REPORT}.\n\n{paths.VERDICT_TEXT.read_text('utf-8')}", end="")
    if params.agents_of("audit"):
        print(f"\nThe whole audit is in {audit_stage.PAGE}.\n\n{audit_stage.ANSWER.read_text('utf-8')}", end="")
