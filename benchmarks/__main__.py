import argparse
import os
import tempfile
from pathlib import Path

import atari_saliency
from atari_saliency.agents.storage import WEIGHTS
from atari_saliency.core.files import SHIPPED_AGENTS
from atari_saliency.core.processes import keep_to_one_thread
from atari_saliency.reports.tables import print_table
from benchmarks.maps import CASES, rise_quality, shared_probes, time_case
from benchmarks.peers import Peer, peers_python
from benchmarks.scaling import scaling, usual_fill

AGENT = SHIPPED_AGENTS / "agent2"
PARTS = [*dict.fromkeys(case.method for case in CASES), "shared_probes", "quality", "scaling", "networks"]


def compare_maps(parts: list[str], python: Path, rounds: int, scratch: Path) -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    agent = atari_saliency.load_agent(AGENT)
    recorded = atari_saliency.record_states(agent, 256, steps=1000)
    usual = usual_fill(AGENT).inputs(recorded)
    peers = {name: Peer(name, python, AGENT / WEIGHTS, usual, scratch) for name in ("captum", "xplique", "lime")}
    rows = []
    for case in (case for case in CASES if case.method in parts):
        result = time_case(case, agent, recorded, peers, rounds)
        ours, bare = result["ms"].pop("ours"), result["ms"].pop("bare")
        theirs = ", ".join(
            f"{name} {ms:.3g} (r {result['correlations'][name]:.3f})" for name, ms in result["ms"].items()
        )
        lead = f"{min(result['ms'].values()) / ours:.2f}" if theirs else "-"
        rows.append([case.title, theirs or "-", f"{ours:.3g}", f"{bare:.3g}", lead, f"{ours / bare:.2f}"])
    if rows:
        print_table(("method", "peers, ms a map", "ours", "bare", "fastest peer / ours", "ours / bare"), rows, left=2)
    if "shared_probes" in parts:
        print_table(("methods", "ms a state", "of sarfa's time"), list(shared_probes(agent, recorded, rounds)))
    if "quality" in parts:
        headings = ("RISE masks", "our quality", "Xplique's", "our ms", "Xplique's ms")
        print_table(headings, list(rise_quality(agent, recorded, peers["xplique"])))
    for peer in peers.values():
        peer.close()


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks", description="Run it on an otherwise idle Linux machine."
    )
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--peers-python", type=Path, help="an environment that has benchmarks/requirements.txt")
    parser.add_argument("--device", help="time only the PyTorch agents, on this device")
    arguments = parser.parse_args()
    # PyTorch and the workers load later, so every side runs on one thread.
    keep_to_one_thread()
    if "networks" in arguments.only:
        from benchmarks.networks import compare_networks

        # With an empty store, no result of an earlier run is taken for work.
        with tempfile.TemporaryDirectory() as os.environ["ATARI_SALIENCY_STORE"]:
            compare_networks(arguments.device, arguments.rounds)
        del os.environ["ATARI_SALIENCY_STORE"]
    if arguments.device:
        return
    if "scaling" in arguments.only:
        print_table(("closed loop", "measured"), list(scaling(AGENT)), left=2)
    if set(arguments.only) - {"scaling", "networks"}:
        with tempfile.TemporaryDirectory() as scratch:
            compare_maps(arguments.only, peers_python(arguments.peers_python), arguments.rounds, Path(scratch))


if __name__ == "__main__":
    main()
