"""Record an agent's games, and play both baselines once for all methods."""

from atari_saliency.core.files import write_text
from atari_saliency.pipeline import paths
from atari_saliency.pipeline.inputs import read_agent, read_recording
from atari_saliency.pipeline.params import Params
from atari_saliency.results.rows import Baselines
from atari_saliency.results.starts import read_starts, write_starts
from atari_saliency.study import Groundwork, lay_groundwork, open_scheduler


def main(params: Params, agent: str) -> None:
    if not params.methods_on(agent):
        # The stage exists for every agent, so that a method's list can change without a new dvc.yaml.
        note = f"No method lists {agent} for closed-loop deletion, so nothing is recorded."
        print(note)
        for output in (paths.recording(agent), paths.starts(agent), paths.baselines(agent)):
            write_text(output, f"{note}\n")
        return
    reference = read_agent(params, agent)
    with open_scheduler("Recording") as scheduler:
        groundwork = scheduler.run(lay_groundwork(reference, params.protocol_of(agent), params.recording))
    print(scheduler.summary())
    groundwork.recording.write(paths.recording(agent), reference.identity.checksum)
    write_starts(paths.starts(agent), groundwork.starts)
    groundwork.baselines.write(paths.baselines(agent))


def read_outputs(agent: str) -> Groundwork:
    return Groundwork(read_starts(paths.starts(agent)), read_recording(agent), Baselines.read(paths.baselines(agent)))
