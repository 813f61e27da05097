"""`atari-saliency explain` writes the raw maps of given states."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from atari_saliency import api
from atari_saliency.cli.agent_arguments import add_agent, agent_inputs, load_named_agent, method_settings
from atari_saliency.core.files import refuse_bad_output, replacing
from atari_saliency.methods.given_states import as_batch, read_states
from atari_saliency.methods.registry import find_variant


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    add = parser.add_argument
    add_agent(parser)
    add("--method", required=True, help="a built-in method, or module:function")
    add("--states", required=True, type=Path, help=".npy or .npz with uint8 (N, H, W, frames)")
    add("--out", required=True, type=Path, help=".npy for float32 (N, H, W)")
    add("--per-frame", action="store_true", help="a map of each stacked frame, (N, H, W, frames)")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="a setting of the method")


def run(arguments: Namespace) -> None:
    """Carry out the command."""
    method = find_variant(arguments.method, method_settings(arguments.set))
    method.refuse_unless_per_frame(arguments.per_frame)
    out = arguments.out
    refuse_bad_output(out, [".npy"], [arguments.states, *agent_inputs(arguments)])
    states, further = read_states(arguments.states)
    agent = load_named_agent(arguments)
    method.refuse_misfit(agent.access)
    batch = as_batch(agent, method, states, **further)
    api.make_ready(agent, method)
    with replacing(out) as scratch, scratch.open("wb") as file:
        # Each chunk goes straight to the file, so memory does not grow with the states.
        shape = batch.observations.shape[:3]
        if arguments.per_frame:
            shape += (agent.spec.game.layout.frames,)
        header = {"descr": np.dtype(np.float32).str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        for chunk in tqdm(list(batch.chunks()), unit="chunk", leave=False, disable=None):
            file.write(method(agent, chunk, arguments.per_frame).tobytes())
    print(f"Wrote {len(batch)} {method.name} maps to {out}")
