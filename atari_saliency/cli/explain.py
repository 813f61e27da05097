"""`atari-saliency explain` writes the raw maps of given states, or of those of one episode."""

import zipfile
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import IO

import numpy as np
from tqdm import tqdm

from atari_saliency import api
from atari_saliency.cli.agent_arguments import add_agent, agent_inputs, load_named_agent, method_settings, whole
from atari_saliency.core.errors import InputError
from atari_saliency.core.files import refuse_bad_output, replacing
from atari_saliency.core.phrases import listed, some_of
from atari_saliency.environments.rules import STEP_LIMIT
from atari_saliency.environments.states import Batch
from atari_saliency.methods.by_entry import EntryMethod, on_entries
from atari_saliency.methods.given_states import as_batch, read_states
from atari_saliency.methods.registry import find_variant


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    add = parser.add_argument
    add_agent(parser)
    add("--method", required=True, help="a built-in method, or module:function")
    add("--states", type=Path, help=".npy or .npz with observations (default: states of one episode)")
    add("--seed", type=whole(0, 2**62), help="without --states, the episode's seed, or its number in the recordings")
    add("--count", type=whole(1, 10_000), help="without --states, how many are spread over the episode (default: 8)")
    add("--out", required=True, type=Path, help=".npy for float32 (N, H, W), or .npz for the maps of every entry")
    add("--per-frame", action="store_true", help="a map of each stacked frame, (N, H, W, frames)")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="a setting of the method")


def _write_array(file: IO[bytes], applied: EntryMethod, batch: Batch, per_frame: bool) -> None:
    """Each chunk goes straight to the file, so memory does not grow with the states."""
    layout = applied.layout
    frames = (layout.frames,) if per_frame and not layout.is_vector else ()
    shape = (len(batch), *layout.map_shape, *frames)
    header = {"descr": np.dtype(np.float32).str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    for chunk in tqdm(list(batch.chunks()), unit="chunk", leave=False, disable=None):
        file.write(applied(chunk, per_frame).tobytes())


def _write_archive(file: IO[bytes], applied: list[EntryMethod], batch: Batch, per_frame: bool) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        for each in applied:
            with archive.open(f"{each.entry}.npy", "w", force_zip64=True) as member:
                _write_array(member, each, batch, per_frame)


def run(arguments: Namespace) -> None:
    """Carry out the command."""
    settings = method_settings(arguments.set)
    method = find_variant(arguments.method, settings)
    method.refuse_unless_per_frame(arguments.per_frame)
    out = arguments.out
    refuse_bad_output(out, [".npy", ".npz"], [arguments.states, *agent_inputs(arguments)])
    if arguments.states and (arguments.count or arguments.seed is not None):
        raise InputError("--seed and --count choose states of an episode; leave them out, or --states")
    given = read_states(arguments.states) if arguments.states else None
    agent = load_named_agent(arguments)
    form = agent.spec.game.form
    is_by_entry = out.suffix.lower() == ".npz"
    if not is_by_entry and len(form.explained_entries) > 1 and not arguments.entry:
        raise InputError(f"{listed(form.forms)} each get maps; give --out an .npz file, or choose one with --entry")
    entries = list(form.forms) if is_by_entry else [form.name]
    applied = on_entries(agent, lambda: find_variant(arguments.method, settings), entries)
    if given:
        states, further = given
        batch = as_batch(agent, method, states, **further)
    else:
        batch = recorded = api.record_states(agent, arguments.count or 8, STEP_LIMIT, arguments.seed or 0)
        print(f"The states are those of the steps {some_of(list(map(str, recorded.steps)), 32)}.")
    for each in applied:
        api.make_ready(each.view, each.method)
    with replacing(out) as scratch, scratch.open("wb") as file:
        if is_by_entry:
            _write_archive(file, applied, batch, arguments.per_frame)
        else:
            _write_array(file, applied[0], batch, arguments.per_frame)
    print(f"Wrote {len(batch)} {method.name} maps to {out}")
