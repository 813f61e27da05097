"""Record an agent's games, and play both baselines once for all methods."""

from atari_saliency.agents import storage
from atari_saliency.evaluation.trials.experiment import baseline_jobs, job, run_starts
from atari_saliency.evaluation.trials.recording import record
from atari_saliency.evaluation.trials.rows import Row
from atari_saliency.evaluation.trials.starts import only, write_starts
from atari_saliency.evaluation.workers import open_workers
from atari_saliency.pipeline import paths
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.stage import run_stage


def main(params: Params, agent: str) -> None:
    folder, protocol, plan = paths.agent(agent), params.protocol, params.recording
    checksum, game = storage.read_card(folder)["checksum"], storage.read_description(folder)[0].game
    recorded = range(protocol.seed, protocol.seed + plan.games)
    with open_workers() as workers:
        starts = run_starts(workers, folder, protocol, protocol.seeds)
        starts |= run_starts(workers, folder, protocol, recorded[protocol.games :])
        recording_job = job(record, folder, protocol, plan, recorded, only(starts, recorded))
        recording, *blocks = workers.results(
            [recording_job, *baseline_jobs(folder, protocol, starts, plan.random_games)]
        )
    recording.write(paths.recording(agent), checksum)
    write_starts(paths.starts(agent), starts)
    Row({"agent_checksum": checksum, "game": game.rom}, [game for block in blocks for game in block]).write(
        paths.baselines(agent)
    )


if __name__ == "__main__":
    run_stage(main)
