"""Refuse bad params before anything runs. All other stages depend on this one's outputs."""

from atari_saliency.core.files import replacing, write_bytes
from atari_saliency.pipeline import paths
from atari_saliency.pipeline.checking import check_study
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.stage_code import code_digests
from atari_saliency.pipeline.stage_params import stage_params
from atari_saliency.study import open_scheduler


def main(params: Params) -> None:
    with open_scheduler("Importing") as scheduler:
        scheduler.run(check_study(params))
    write_outputs(params)


def write_outputs(params: Params) -> None:
    with replacing(paths.CHECKED) as folder:
        for path, contents in (stage_params(params.raw) | code_digests(params)).items():
            write_bytes(folder / path.relative_to(paths.CHECKED), contents)
