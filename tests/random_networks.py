"""Seeded small networks of PyTorch and Keras, composed from what RL code uses, known and unknown to our rewriting.

`python tests/random_networks.py FROM TO` tries the seeds in that range, and counts how each was taken.
"""

import sys
import warnings
from collections import Counter
from contextlib import redirect_stderr
from dataclasses import dataclass
from io import StringIO
from types import SimpleNamespace

import numpy as np
import torch
from helpers import assert_close
from torch import nn
from torch.nn import functional

import atari_saliency
from atari_saliency.agents.spec import Level

SIDE, FRAMES, ACTIONS, WIDTH = 16, 2, 4, 6
VIEW = {"size": SIDE, "stack": FRAMES, "fill": 0}


class Function(nn.Module):
    def __init__(self, function, *parts):
        super().__init__()
        self.function = function
        self.parts = nn.ModuleList(parts)

    def forward(self, x):
        return self.function(x, *self.parts)


class Keeping(nn.Module):
    def forward(self, x):
        self.last = x
        return x


ACTIVATIONS = [
    nn.ReLU, lambda: nn.ReLU(inplace=True), nn.Tanh, nn.ELU, lambda: nn.ELU(0.5), lambda: nn.LeakyReLU(0.3), nn.GELU,
    lambda: nn.GELU("tanh"), nn.SiLU, nn.Mish, nn.PReLU, lambda: nn.Softplus(3), nn.Hardtanh, nn.ReLU6, nn.Identity,
    lambda: Function(lambda x: x.clamp(min=0)), lambda: Function(lambda x: x.clamp(-0.2, 0.5)),
]  # fmt: skip
CONVOLUTIONS = [
    lambda c: nn.Conv2d(c, 4, 3), lambda c: nn.Conv2d(c, 4, 4, 2, 1), lambda c: nn.Conv2d(c, 4, 2, padding="same"),
    lambda c: nn.Conv2d(c, 4, 3, padding=1, padding_mode="reflect"), lambda c: nn.Conv2d(c, 4, 2, dilation=2),
    lambda c: nn.Conv2d(c, 4, 3, groups=2, bias=False), lambda c: nn.Conv2d(c, 4, (3, 2), (2, 1)),
    lambda c: nn.utils.weight_norm(nn.Conv2d(c, 4, 3)), lambda c: nn.utils.spectral_norm(nn.Conv2d(c, 4, 3)),
    lambda c: nn.utils.parametrizations.weight_norm(nn.Conv2d(c, 4, 3)), lambda c: nn.LazyConv2d(4, 3),
]  # fmt: skip
ON_IMAGES = [
    nn.Identity, nn.Identity, lambda: nn.BatchNorm2d(4), lambda: nn.GroupNorm(2, 4), lambda: nn.Dropout2d(0.5), Keeping,
    lambda: nn.MaxPool2d(3, 2, 1), lambda: nn.MaxPool2d(2, ceil_mode=True), lambda: nn.AvgPool2d(2, 1, 1),
    lambda: nn.AvgPool2d(3, 1, 1, count_include_pad=False), lambda: nn.AdaptiveAvgPool2d(4),
    lambda: nn.ZeroPad2d((1, 0, 0, 2)),
    lambda: Function(lambda x, inner: x + inner(x.relu()), nn.Conv2d(4, 4, 3, padding=1)),
    lambda: Function(lambda x, inner: torch.add(x, inner(x), alpha=0.5), nn.Conv2d(4, 4, 1)),
    lambda: Function(lambda x, mask: x * mask(x).sigmoid().expand_as(x), nn.Conv2d(4, 1, 1)),
    lambda: Function(lambda x: 0.5 * x + 0.5 * x.detach()), lambda: Function(lambda x: x.transpose(2, 3)),
]  # fmt: skip
FLATTENINGS = [
    nn.Flatten, nn.Flatten, lambda: Function(lambda x: x.permute(0, 2, 3, 1).reshape(len(x), -1)),
    lambda: Function(lambda x: x.mean((2, 3))), lambda: Function(lambda x: x.amax((2, 3))),
]  # fmt: skip
ON_VECTORS = [nn.Identity, nn.Identity, nn.Dropout, lambda: nn.LayerNorm(WIDTH), lambda: nn.BatchNorm1d(WIDTH), Keeping]
SCALINGS = [(1, lambda x: x), (255, lambda x: x / 255), (255, lambda x: x.float().mul(1 / 127.5) - 1)]


def _dueling(centre):
    return Function(lambda x, v, a: 20 + v(x) + a(x) - centre(a(x)), nn.Linear(WIDTH, 1), nn.Linear(WIDTH, ACTIONS))


def _over_atoms(combine):
    return Function(lambda x, head: combine(head(x).view(-1, ACTIONS, 5)), nn.Linear(WIDTH, 5 * ACTIONS))


HEADS = [
    lambda: nn.Linear(WIDTH, ACTIONS), lambda: nn.Linear(WIDTH, ACTIONS), lambda: _dueling(torch.mean),
    lambda: _dueling(lambda a: a.mean(1, keepdim=True)),
    lambda: _dueling(lambda a: a.mean(1, keepdim=True).expand_as(a)),
    lambda: _dueling(lambda a: a.max(1, keepdim=True)[0]), lambda: _over_atoms(lambda x: x.mean(2)),
    lambda: _over_atoms(lambda x: (x.softmax(2) * torch.linspace(-9, 9, 5).expand_as(x)).sum(2)),
]  # fmt: skip


@dataclass
class Held:
    logits: object
    value: object


ENDINGS = [
    lambda z, v: z, lambda z, v: (z, v), lambda z, v: (v, z), lambda z, v: {"value": v[:, 0], "q": z}, Held,
    lambda z, v: SimpleNamespace(q_values=z, greedy=z.argmax(1)), lambda z, v: z.softmax(-1),
    lambda z, v: (functional.log_softmax(z, 1), v), lambda z, v: torch.distributions.Categorical(logits=z),
    lambda z, v: (torch.distributions.Categorical(z.softmax(1)), v), lambda z, v: z.softmax(1).log(),
]  # fmt: skip
CELLS = [None, None, None, None, nn.GRUCell, nn.LSTMCell, nn.RNNCell]


def _one_of(random, options):
    """Mostly the first, which is the usual one. So many a network has just one thing that could be misread."""
    return options[random.integers(len(options)) if random.random() < 0.55 else 0]


class TorchNetwork(nn.Module):
    def __init__(self, random):
        super().__init__()
        self.white, self.scaling = _one_of(random, SCALINGS)
        layers = []
        for channels in (FRAMES, 4)[: random.integers(1, 3)]:
            layers += [
                _one_of(random, CONVOLUTIONS)(channels),
                _one_of(random, ACTIVATIONS)(),
                _one_of(random, ON_IMAGES)(),
            ]
        layers += [_one_of(random, FLATTENINGS)(), nn.LazyLinear(WIDTH), _one_of(random, ON_VECTORS)()]
        self.body = nn.Sequential(*layers, _one_of(random, ACTIVATIONS)())
        self.cell = (kind := _one_of(random, CELLS)) and kind(WIDTH, WIDTH)
        self.head = _one_of(random, HEADS)()
        self.critic = nn.Linear(WIDTH, 1)
        self.ending = _one_of(random, ENDINGS)

    def step(self, x, memory=None):
        top = self.body(self.scaling(x))
        if self.cell:
            memory = self.cell(top, memory)
            top = top + (memory[0] if isinstance(memory, tuple) else memory)
        return self.head(top), self.critic(top), memory

    def forward(self, x, memory=None):
        scores, value, memory = self.step(x, memory)
        return (self.ending(scores, value), memory) if self.cell else self.ending(scores, value)


def torch_case(random):
    """The model, and a function from two states in a row to the second one's scores and gradient."""
    torch.manual_seed(random.integers(2**31))
    network = TorchNetwork(random)
    # A step of training settles lazy layers and running statistics, and leaves tensors that have gradients.
    network.step(network.white * torch.rand(4, FRAMES, SIDE, SIDE))[0].sum().backward()
    network.eval()

    def truth(states, weights):
        first, second = (torch.tensor(each[None]).permute(0, 3, 1, 2) / 255 for each in states)
        second.requires_grad_()
        scores = network.step(network.white * second, network.step(network.white * first)[2])[0]
        gradient = torch.autograd.grad(scores[0] @ torch.tensor(weights), second)[0]
        return scores.detach().numpy()[0], gradient[0].abs().sum(0).numpy()

    return network, truth


def keras_case(random):
    import keras
    import tensorflow as tf
    from keras import layers, ops

    keras.utils.set_random_seed(int(random.integers(2**31)))
    activations = [
        "relu",
        "tanh",
        "elu",
        "gelu",
        "silu",
        "mish",
        "leaky_relu",
        None,
        layers.LeakyReLU(0.1),
        layers.ReLU(0.3),
    ]
    white, dtype, scaling = _one_of(random, [
        (1, "float32", lambda x: x), (255, "float32", layers.Rescaling(1 / 255)), (255, "float32", lambda x: x / 255.0),
        (255, "uint8", lambda x: ops.cast(x, "float32") / 255.0), (255, "float32", layers.Lambda(lambda x: x / 255.0)),
    ])  # fmt: skip
    body = []
    for _ in range(random.integers(1, 3)):
        options = _one_of(random, [{}, {"strides": 2, "padding": "same"}, {"dilation_rate": 2}, {"use_bias": False}])
        kind = _one_of(random, [layers.Conv2D] * 3 + [layers.SeparableConv2D])
        body.append(kind(4, 2, activation=_one_of(random, activations), bias_initializer="random_normal", **options))
        body.append(_one_of(random, [
            layers.Identity, layers.BatchNormalization, layers.LayerNormalization, lambda: layers.Dropout(0.5),
            layers.PReLU,
            lambda: layers.MaxPooling2D(2, padding="same"), lambda: layers.AveragePooling2D(3, 1, "same"), layers.ELU,
            lambda: layers.ZeroPadding2D(((1, 0), (0, 2))), lambda: layers.Permute((2, 1, 3)),
            lambda: layers.ReLU(threshold=0.01),
        ])())  # fmt: skip
    body.append(_one_of(random, [layers.Flatten, layers.Flatten, layers.GlobalAveragePooling2D])())
    body.append(layers.Dense(WIDTH, activation=_one_of(random, activations)))
    actor, critic = layers.Dense(ACTIONS), layers.Dense(1, bias_initializer=keras.initializers.Constant(20))
    head = _one_of(random, [
        lambda a, v: a, lambda a, v: a, lambda a, v: v + a - ops.mean(a, 1, keepdims=True),
        lambda a, v: v + a - ops.mean(a),
        lambda a, v: layers.Add()([v, a]) - ops.max(a, 1, keepdims=True),
    ])  # fmt: skip
    ending = _one_of(random, [
        lambda z, v: z, lambda z, v: [z, v], lambda z, v: {"value": v, "logits": z}, lambda z, v: layers.Softmax()(z),
        lambda z, v: [layers.Activation("log_softmax")(z), v], lambda z, v: ops.log_softmax(z),
        lambda z, v: ops.softmax(z),
    ])  # fmt: skip

    def heads(x):
        for layer in (scaling, *body):
            x = layer(x)
        value = critic(x)
        return head(actor(x), value), value

    def truth(states, weights):
        x = tf.constant(states[1:] / np.float32(255))
        with tf.GradientTape() as tape:
            tape.watch(x)
            scores = heads(x * white)[0]
        return scores.numpy()[0], abs(tape.gradient(scores, x, tf.constant(weights[None])).numpy()[0]).sum(-1)

    frames = keras.Input((SIDE, SIDE, FRAMES), dtype=dtype)
    return keras.Model(frames, ending(*heads(frames))), truth


def tried(seed):
    """How the network of this seed was taken. It raises if that is wrong."""
    random = np.random.default_rng(seed)
    with warnings.catch_warnings(action="ignore"), redirect_stderr(StringIO()):
        model, truth = (keras_case if seed % 3 == 2 else torch_case)(random)
        try:
            agent = atari_saliency.load_agent(model, "breakout", **VIEW)
        except atari_saliency.InputError as error:
            assert "\n" not in str(error)
            return f"refused: {error}"[:70]
        states = random.integers(256, size=(2, SIDE, SIDE, FRAMES), dtype=np.uint8)
        # Beside another state, so that an answer which depends on its batch shows.
        memories = agent.outputs(states[[0, 0]]).memories
        found = agent.outputs(states[::-1].copy(), memories).scores[0]
        weights = np.eye(ACTIONS, dtype=np.float32)[1]
        scores, gradient = truth(states, weights)
        np.testing.assert_allclose(found, scores, 0, 5e-3 * np.ptp(scores) + 1e-5 * abs(scores).max() + 1e-7)
        if agent.level >= Level.GRADIENTS:
            batch = atari_saliency.Batch(
                states[::-1].copy(), states[..., 0], memories, np.ones(2, int), np.zeros(2, int)
            )
            assert_close(atari_saliency.explain(agent, "vanilla_gradients", batch)[0], gradient, 2e-2)
    return f"{'Keras' if seed % 3 == 2 else 'PyTorch'} at {agent.level.name}"


if __name__ == "__main__":
    counts = Counter()
    for number in range(*map(int, sys.argv[1:])):
        try:
            counts[tried(number)] += 1
        except Exception as failure:
            counts["WRONG"] += 1
            print(number, type(failure).__name__, " ".join(str(failure).split())[:300], flush=True)
    print(*(f"{count:5} {outcome}" for outcome, count in counts.most_common()), sep="\n")
