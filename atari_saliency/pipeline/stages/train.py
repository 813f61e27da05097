"""Make models/<agent>: copy the shipped agent, train one, or import the user's file."""

from collections.abc import Mapping, Sequence

from atari_saliency.agents import storage
from atari_saliency.core.files import read_csv, write_csv
from atari_saliency.pipeline import paths
from atari_saliency.pipeline.agents import make_agent
from atari_saliency.pipeline.params import Params
from atari_saliency.study import open_scheduler


def main(params: Params, agent: str) -> None:
    with open_scheduler(None, at_most=1) as scheduler:
        note = scheduler.run(make_agent(params, agent, paths.agent(agent)))
    if note:
        print(note)
    if not params.agent(agent).file:
        scored: Sequence[Mapping[str, object]] = [
            row for row in read_csv(paths.agent(agent) / storage.CURVE) if row["score"]
        ]
        for file in paths.training_curves(agent):
            write_csv(file, ("step", "score", "evaluation"), scored or [{"step": 0}])
