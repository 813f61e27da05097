"""State dicts of CleanRL's dqn_atari.py, c51_atari.py, ppo_atari.py and ppo_atari_lstm.py."""

from pathlib import Path

from atari_saliency.core.errors import InputError
from atari_saliency.importers.options import ImportOptions
from atari_saliency.importers.published_layouts import OWN_CLASS, GraphBuilder, PublishedNetwork
from atari_saliency.importers.state_dicts import Checkpoint


def read_cleanrl(path: Path, options: ImportOptions) -> PublishedNetwork:
    checkpoint = Checkpoint(path.read_bytes(), path)
    state = checkpoint.find(["network.0.weight"])
    if state is None:
        raise InputError(
            f"{path} holds weights ({next(iter(checkpoint.largest))}, ...) that are not laid out as CleanRL's, and a "
            f"state dict does not say how they connect; {OWN_CLASS}"
        )
    white = options.input_max or 1
    builder = GraphBuilder(state, path, white)
    graph = builder.graph
    top = builder.lstm("lstm", builder.nature_cnn("network", "network.7"))
    if builder.has("actor."):
        graph.scores = builder.dense("actor", top)
        graph.value = builder.dense("critic", top)
    else:
        graph.scores = builder.dense("network.9", top)
    if builder.has("atoms"):
        graph.scores = graph.add("expectation", "expected_return", weights={"atoms": builder.take("atoms")})
    builder.refuse_leftovers()
    return PublishedNetwork("cleanrl", graph, {"size": 84, "stack": builder.stack}, "cleanrl_legacy", white)
