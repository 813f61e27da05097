"""One method's maps of one agent's recorded states, with a picture and an animation."""

from atari_saliency.evaluation.trials.experiment import run_maps
from atari_saliency.evaluation.trials.recording import Maps
from atari_saliency.evaluation.workers import Workers, open_workers
from atari_saliency.files import checksum, write_json
from atari_saliency.pipeline import paths
from atari_saliency.pipeline.inputs import read_recording
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.stage import run_stage
from atari_saliency.report.pictures import save_maps

WORTH_WORKERS = 20_000
"""Below this many samples in all, starting workers takes longer than it saves."""


def main(params: Params, method: str, agent: str) -> None:
    recording = read_recording(agent)
    batch, clip = recording.batch(recording.explained), recording.clip
    samples = len(batch) * (params.method(method).samples(batch.observations.shape[1]) or 1)
    with open_workers() as workers:
        chosen = workers if samples > WORTH_WORKERS else Workers()
        values, passes, seconds = run_maps(chosen, paths.agent(agent), params.method_spec(method), batch)
    maps = Maps(values, recording.explained, passes, checksum(paths.recording(agent)))
    maps.write(paths.maps(agent, method))
    shown = recording.observations[clip], recording.colour[clip], recording.steps[clip]
    save_maps(paths.overlay(agent, method, ""), f"{method} on {agent}", *shown, {method: maps.at(clip)})
    write_json(paths.seconds(agent, method), {"seconds_per_map": seconds})


if __name__ == "__main__":
    run_stage(main)
