"""Refuse bad params before anything runs. All other stages depend on this one's output."""

from atari_saliency import __version__
from atari_saliency.files import write_text
from atari_saliency.pipeline import paths
from atari_saliency.pipeline.checking import check_study
from atari_saliency.pipeline.dag import has_own_library
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.stage import run_stage


def main(params: Params) -> None:
    check_study(params)
    write_text(paths.CHECKED, "checked\n" if has_own_library() else f"checked by atari-saliency {__version__}\n")


if __name__ == "__main__":
    run_stage(main)
