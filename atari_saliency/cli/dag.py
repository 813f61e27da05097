"""`atari-saliency dag` writes dvc.yaml from the names in params.yaml."""

from argparse import Namespace

from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.running import update_study_files


def run(_: Namespace) -> None:
    """Carry out the command."""
    print("Wrote dvc.yaml" if update_study_files(Params.load()) else "dvc.yaml is up to date")
