"""Tiny networks with known answers, and a second implementation of the forward pass in float64 NumPy."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.reference_episodes import Surroundings
from atari_saliency.agents.references import AgentRef
from atari_saliency.agents.spec import AgentSpec, Graph
from atari_saliency.environments.atari.spec import AtariSpec
from atari_saliency.environments.states import Batch
from atari_saliency.evaluation.closed_loop.measuring import measure_agent
from atari_saliency.evaluation.closed_loop.protocol import DeletionPlan
from atari_saliency.jobs.scheduler import Scheduler
from atari_saliency.jobs.workers import Workers
from atari_saliency.methods.interface import Method
from atari_saliency.methods.references import MethodRef
from atari_saliency.methods.registry import BUILT_IN, find_method

ODD = "</script><b>a_b</b> & $x^2$ 100%, \"q\" 'r'"
ROOT = Path(__file__).resolve().parents[1]
THESIS_BREAKOUT = AtariSpec(rom="breakout", serve="FIRE", crop=(34, 194))
OF_ATTENTION = [name for name in BUILT_IN if BUILT_IN[name].module == "attention"]
FOR_ANY_NETWORK = [name for name in BUILT_IN if name not in OF_ATTENTION]
FEW_SAMPLES = {
    "smoothgrad": {"copies": 3},
    "lime_quickshift": {"samples": 20},
    "lime_felzenszwalb": {"samples": 20, "min_size": 4},
    "rise": {"masks": 40, "cells": 4},
    "integrated_gradients": {"steps": 3},
    "gradient_shap": {"samples": 3, "background": 4, "background_steps": 20},
    "fusion": {"first": "vanilla_gradients", "second": "motion"},
    "hsic": {"samples": 40},
    "object_shapley": {"samples": 20},
    "extremal_perturbation": {"iterations": 3, "areas": [0.1]},
    "learned_mask": {"steps": 3},
}


def agent_of(graph, size, stack, actions, rom="breakout", **more):
    game = AtariSpec(rom=rom, size=size, stack=stack, serve="FIRE" if rom == "breakout" else None)
    spec = AgentSpec(game=game, actions=actions, memory=sum(graph.memory_sizes().values()), **more)
    return Agent.from_graph(spec, graph)


def small_agent(actions=4, stack=2, cell=None, activation="relu", bias=0.1, gain=1.0, centre=False, size=12, **more):
    """Two convolutions, then a dense layer or a recurrent cell."""
    random, graph = np.random.default_rng(0), Graph(scores="scores")

    def weights(*shape):
        return gain * random.normal(0, 1.5 / np.sqrt(np.prod(shape[:-1])), shape), bias * random.normal(size=shape[-1])

    if centre:
        graph.add("affine", "centre", weights={"scale": [4.0], "offset": -4 * random.random((size, size, 1))})
    graph.linear("conv", "conv1", *weights(4, 4, stack, 5), activation, strides=(2, 2))
    graph.linear("conv", "conv2", *weights(3, 3, 5, 6), activation, strides=(2, 2), padding=(1, 1, 1, 1))
    graph.add("flatten", "flatten")
    width = 6 * ((size - 4) // 4 + 1) ** 2
    if cell:
        gates = {"lstm": 4, "gru": 3}[cell]
        (kernel, own), (recurrent, other) = weights(width, 7 * gates), weights(7, 7 * gates)
        parts = {"kernel": kernel, "recurrent": recurrent, "bias": own}
        top = graph.add(cell, "cell", weights=parts | ({"recurrent_bias": other} if cell == "gru" else {}))
        graph.value = graph.linear("dense", "value", *weights(7, 1))
    else:
        top = graph.linear("dense", "hidden", *weights(width, 7), activation)
    graph.linear("dense", "scores", *weights(7, actions), inputs=[top])
    return agent_of(graph, size, stack, actions, **more)


def batch_of(agent, observations=None, count=3):
    random = np.random.default_rng(1)
    if observations is None:
        observations = random.integers(256, size=(count, *agent.spec.game.layout.shape), dtype=np.uint8)
    memories = random.uniform(-0.5, 0.5, (len(observations), agent.spec.memory)).astype(np.float32)
    actions = agent.outputs(observations, memories).scores.argmax(-1)
    return Batch(observations, observations[..., 0] // 2, memories, actions, 7 + np.arange(len(observations)))


def maps_of(name, agent, batch, **settings):
    method = find_method(name, settings)
    method.set_surroundings(surroundings_of(agent))
    if method.traits.fit:
        method.refuse_misfit(agent.access)
        method.fitted = agent.once(fitted_on_noise, name, tuple(settings.items()))
    return method(agent, batch)


def surroundings_of(agent):
    """Made up, to spare the practice games: usually the background's grey, and with no scenery."""
    shape = agent.spec.game.layout.shape
    states = np.random.default_rng(2).integers(256, size=(3, *shape), dtype=np.uint8)
    return Surroundings(np.full(shape, agent.spec.fill, np.uint8), np.full(shape[:2], 0.1, np.float32), states)


def fitted_on_noise(agent, name, settings):
    method = find_method(name, dict(settings))
    method.set_surroundings(surroundings_of(agent))
    return method.learn(agent, batch_of(agent, count=8))


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def numpy_convolution(x, kernel, layer):
    top, bottom, left, right = layer.padding
    padded = np.pad(x, [(top, bottom), (left, right), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, kernel.shape[:2], (0, 1))
    return np.einsum("yxchw,hwco->yxo", windows[:: layer.strides[0], :: layer.strides[1]], kernel)


def numpy_layers(agent, x, memory=()):
    """Every layer's output for one observation in [0, 1]."""
    graph, outputs, memory = agent.network.graph, {"input": np.asarray(x, float)}, np.asarray(memory, float)
    for layer in graph.layers:
        a = outputs[layer.inputs[0]]
        w = {
            key.split("/")[1]: item.astype(float)
            for key, item in graph.weights.items()
            if key.split("/")[0] == layer.name
        }
        if layer.kind == "conv":
            a = numpy_convolution(a, w["kernel"], layer) + w["bias"]
        elif layer.kind == "dense":
            a = a @ w["kernel"] + w["bias"]
        elif layer.kind == "activation":
            a = {"relu": np.maximum(a, 0), "elu": np.where(a > 0, a, np.expm1(a)), "tanh": np.tanh(a)}[layer.function]
        elif layer.kind == "affine":
            a = a * w["scale"] + w["offset"]
        elif layer.kind == "flatten":
            a = a.ravel()
        elif layer.kind == "lstm":
            hidden, cell = np.split(memory, 2)
            i, f, g, o = np.split(a @ w["kernel"] + hidden @ w["recurrent"] + w["bias"], 4)
            new = sigmoid(f) * cell + sigmoid(i) * np.tanh(g)
            outputs["signal"], outputs["state"], outputs["candidate"] = sigmoid(i) * np.tanh(g), new, g
            a = sigmoid(o) * np.tanh(new)
        elif layer.kind == "gru":
            z, r, n = np.split(a @ w["kernel"] + w["bias"], 3)
            own = np.split(memory @ w["recurrent"] + w["recurrent_bias"], 3)
            keep, candidate = sigmoid(z + own[0]), n + sigmoid(r + own[1]) * own[2]
            a = keep * memory + (1 - keep) * np.tanh(candidate)
            outputs["signal"], outputs["state"], outputs["candidate"] = (1 - keep) * np.tanh(candidate), a, candidate
        outputs[layer.name] = a
    return outputs


def finite_differences(function, x, step=1e-6):
    units = np.eye(x.size).reshape(-1, *x.shape) * step
    return np.array([(function(x + unit) - function(x - unit)) / (2 * step) for unit in units]).reshape(x.shape)


def assert_close(found, expected, tolerance=1e-4):
    """Equal to within `tolerance` of the largest expected value."""
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * np.abs(expected).max() + 1e-12)


def finish(plan):
    """A plan's result, measured in this process and without the store."""
    return Scheduler(Workers()).run(plan)


def loaded(agent):
    return AgentRef.of_loaded(agent)


def played_result(agent, method, protocol, **plan):
    """A plan for one method's closed-loop result."""
    results = yield from measure_agent(agent, protocol, {"": method}, DeletionPlan(games=protocol.games, **plan))
    return results[""]


def method_ref(name, **settings):
    return MethodRef.of(find_method(name, settings) if isinstance(name, str) else Method("own", name, settings))


def run(*command, cwd, check=True, **variables):
    """Run a command as a user with the test environment activated would."""
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=environment(**variables), capture_output=True, text=True
    )
    assert not check or done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done


def environment(**variables):
    author = {
        f"GIT_{role}_{key}": value
        for role in ("AUTHOR", "COMMITTER")
        for key, value in (("NAME", "test"), ("EMAIL", "test@example.invalid"))
    }
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return {**os.environ, **author, "PATH": path, **variables}


def page(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def example(name, file):
    return re.search(rf"```\w+\n(# {re.escape(file)}\n.*?)```", page(name), re.DOTALL)[1]


def measured(said):
    """How many blocks each stage, and before them a `run`, had to measure."""
    return [int(count) for count in re.findall(r"Jobs run: (\d+)", said)]


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def commit(folder):
    run("git", "add", "-A", cwd=folder)
    run("git", "commit", "-qm", "results", cwd=folder)


def break_at(monkeypatch, learner, step, how):
    advance = learner.advance

    def breaking(self):
        advance(self)
        if self.step == step:
            how()

    monkeypatch.setattr(learner, "advance", breaking)


def crash():
    raise MemoryError


def settled_address(page, part):
    page.wait_for_function("part => location.hash.includes(part)", arg=part)
    return page.evaluate("location.href")


PRIVATE_WORDS = re.compile(
    r"(?<![\w/.`=-])(?<!Atari )(games?|pictures?|things?|plants?|stand-ins?|scenery|nudges?|donors?|blind|blocks?"
    r"|undeleted|scores?|practice|random player|(?:than|over|beats?) chance|twin test)(?![\w/`:=]|\.\w)",
    re.IGNORECASE,
)


def private_words(text):
    """Each of our former words in the text, with what stands around it."""
    return [text[max(0, found.start() - 25) : found.end() + 15] for found in PRIVATE_WORDS.finditer(text)]


PHONES = [(390, 720), (720, 340)]


def prose_of_page(page):
    """All that a page says, without the keys that it sets as code, as headings of columns, or in lists."""
    return page.evaluate("""() => {
        const copy = document.body.cloneNode(true);
        copy.querySelectorAll("script, style, code, pre, thead, .headings, .chart, #paper-chart, #measure, #compare ul")
            .forEach((element) => element.remove());
        return copy.textContent;
    }""")


def in_view(page, *elements):
    """Whether all of these lie wholly within the window."""
    boxes = [element.bounding_box() for element in elements]
    return all(
        box[start] > -1 and box[start] + box[size] < page.viewport_size[size] + 1
        for box in boxes
        for start, size in (("x", "width"), ("y", "height"))
    )
