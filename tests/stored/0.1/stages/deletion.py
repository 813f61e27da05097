"""One row of the verdict: a method's closed-loop games on one agent, and its offline figures."""

import shutil

from atari_saliency.agents import storage
from atari_saliency.evaluation.trials.experiment import Deletion
from atari_saliency.evaluation.trials.rows import CURVE_COLUMNS, Row
from atari_saliency.evaluation.trials.starts import read_starts
from atari_saliency.evaluation.workers import open_workers
from atari_saliency.files import checksum, fingerprint
from atari_saliency.pipeline import paths
from atari_saliency.pipeline.curves import write_curve
from atari_saliency.pipeline.dag import deletion_dependencies
from atari_saliency.pipeline.inputs import read_maps, read_recording
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.stage import run_stage
from atari_saliency.report.pictures import deletion_examples, save_picture


def main(params: Params, method: str, agent: str) -> None:
    folder, spec, plan = paths.agent(agent), params.method_spec(method), params.plan(method, agent)
    recording, maps, baselines = read_recording(agent), read_maps(agent, method), Row.read(paths.baselines(agent))
    key = [
        params.protocol.plain(),
        spec.name,
        spec.settings,
        plan.plain(),
        checksum(*deletion_dependencies(params, method, agent)),
    ]
    store, game = paths.store() / "games" / fingerprint(key), storage.read_description(folder)[0].game
    deletion = Deletion(folder, spec, params.protocol, plan, read_starts(paths.starts(agent)))
    with open_workers([folder, *params.agent_sources(agent), *params.method_sources(method)]) as workers:
        row, examples = deletion.row(workers, game, baselines, recording, maps, store)
    row.write(paths.row(agent, method))
    write_curve(paths.curve(agent, method), CURVE_COLUMNS, row.curve())
    save_picture(paths.examples(agent, method), deletion_examples(f"{method} on {agent}", examples, game.size))
    shutil.rmtree(store, ignore_errors=True)


if __name__ == "__main__":
    run_stage(main)
