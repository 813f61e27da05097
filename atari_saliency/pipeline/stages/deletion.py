"""One row of the verdict: a method's closed-loop games on one agent, and its offline figures."""

from atari_saliency.pipeline import paths
from atari_saliency.pipeline.inputs import read_agent, read_maps
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.stages import record
from atari_saliency.results.examples import write_examples
from atari_saliency.study import RowRequest, is_part_of_run, measure_rows, open_scheduler


def main(params: Params, method: str, agent: str) -> None:
    request = RowRequest(params.method_ref(method), params.plan(method, agent), read_maps(agent, method))
    with open_scheduler("Playing") as scheduler:
        # Alone, a row that stops at the threshold fills idle cores with blocks that it may not need.
        at_once = scheduler.cores if request.plan.stop_at_threshold and not is_part_of_run() else 1
        reference = read_agent(params, agent)
        rows = scheduler.run(
            measure_rows(reference, params.protocol_of(agent), record.read_outputs(agent), {method: request}, at_once)
        )
    print(scheduler.summary())
    finished = rows[method]
    finished.row.write(paths.row(agent, method))
    write_examples(paths.examples(agent, method), finished.examples)
    if not is_part_of_run():
        from atari_saliency.pipeline.row_pictures import draw_deleted, write_curve

        draw_deleted(paths.DELETED, agent, method, finished.examples)
        write_curve(paths.CURVES, agent, method, finished.row)
