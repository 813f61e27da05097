"""One method's maps of one agent's recorded states."""

from atari_saliency.core.files import checksum, write_json
from atari_saliency.pipeline import paths
from atari_saliency.pipeline.inputs import read_agent, read_recording
from atari_saliency.pipeline.params import Params
from atari_saliency.study import explain_recording, is_part_of_run, open_scheduler


def main(params: Params, method: str, agent: str) -> None:
    recording = read_recording(agent)
    with open_scheduler("Making maps") as scheduler:
        maps = scheduler.run(explain_recording(read_agent(params, agent), params.method_ref(method), recording))
    print(scheduler.summary())
    maps.write(paths.maps(agent, method), checksum(paths.recording(agent)))
    write_json(paths.seconds(agent, method), {"seconds_per_map": maps.seconds})
    if not is_part_of_run():
        from atari_saliency.pipeline.row_pictures import draw_overlays

        draw_overlays(paths.OVERLAYS, agent, method, recording, maps)
