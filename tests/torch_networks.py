"""Small PyTorch networks that our graph of layers cannot hold."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional

import atari_saliency

SIDE = 24
VIEW = {"size": SIDE, "stack": 2, "input_max": 1}


def loaded(module, **settings):
    return atari_saliency.load_agent(module, "breakout", **VIEW, **settings)


def frames(batch):
    return torch.tensor(batch.observations).permute(0, 3, 1, 2) / 255


class HandWritten(nn.Module):
    """One of four ways to write attention. It keeps its weights and its tokens, for the tests to compare with."""

    def __init__(self, width, style):
        super().__init__()
        self.style = style
        self.norm = nn.LayerNorm(width)
        self.project = nn.Linear(width, 3 * width)
        self.own = nn.MultiheadAttention(width, 2, batch_first=True)

    def forward(self, x):
        self.tokens = tokens = self.norm(x)
        if self.style == "module":
            attended, self.weights = self.own(tokens, tokens, tokens, average_attn_weights=False)
            return x + attended
        queries, keys, values = (3 * self.project(tokens)).unflatten(-1, (3, 2, -1)).permute(2, 0, 3, 1, 4)
        if self.style == "einsum":
            self.weights = torch.softmax(torch.einsum("bhqd,bhkd->bhqk", queries, keys) / 2, dim=3)
            attended = torch.einsum("bhqk,bhkd->bhqd", functional.dropout(self.weights, 0.1, False), values)
        elif self.style == "fused":
            with torch.no_grad():
                self.weights = (queries @ keys.mT / 2).softmax(-1)
            attended = functional.scaled_dot_product_attention(queries, keys, values, scale=0.5)
        else:
            self.weights = (queries @ keys.mT / 2).softmax(-1)
            attended = self.weights @ values
        return x + attended.transpose(1, 2).flatten(2)


class Transformer(nn.Module):
    """Its patches are 6 by 8 pixels. With `by_column` they are numbered downwards, and the class token comes last."""

    def __init__(self, style="matmul", pooled=False, by_column=False, width=8):
        super().__init__()
        torch.manual_seed(0)
        self.pooled, self.by_column = pooled, by_column
        self.patches = nn.Conv2d(2, width, (6, 8), (6, 8))
        self.token = nn.Parameter(torch.randn(1, 1, width))
        self.blocks = nn.Sequential(HandWritten(width, style), HandWritten(width, style))
        self.head = nn.Sequential(nn.GELU(), nn.Linear(width, 4))

    def forward(self, x):
        patches = self.patches(x)
        token = self.token.expand(len(x), -1, -1)
        parts = [patches.mT.flatten(2).mT, token] if self.by_column else [token, patches.flatten(2).mT]
        tokens = self.blocks(torch.cat(parts, 1))
        return self.head(tokens.mean(1) if self.pooled else tokens[:, -1 if self.by_column else 0])

    def on_grid(self, by_token):
        """Turn a value for each token into the map that bilinear resizing makes of the patches' values."""
        cells = by_token[:, :-1].unflatten(1, (3, 4)).mT if self.by_column else by_token[:, 1:].unflatten(1, (4, 3))
        return functional.interpolate(cells[:, None], (SIDE, SIDE), mode="bilinear")[:, 0].detach().numpy()


class Lambda(nn.Module):
    def __init__(self, function, *parts):
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(parts)

    def forward(self, x):
        return self.function(x, *self.parts)


def _overwritten(x, convolution):
    y = convolution(x)
    y += x
    y *= x.sigmoid()
    return y.relu_()


def random_network(seed):
    """Blocks on images and then on tokens, with attention, normalisation, gating and pooling."""
    random, c = np.random.default_rng(seed), 8
    torch.manual_seed(seed)
    on_images = [
        lambda: nn.GroupNorm(2, c),
        lambda: nn.InstanceNorm2d(c),
        lambda: nn.MaxPool2d(3, 1, 1),
        lambda: nn.Sequential(nn.Conv2d(c, c, 3, padding=1), nn.SiLU(inplace=True)),
        lambda: Lambda(lambda x, gate: x * gate(x.mean((2, 3), keepdim=True)).sigmoid(), nn.Conv2d(c, c, 1)),
        lambda: nn.Sequential(nn.Conv2d(c, 2 * c, 1), nn.GLU(1)),
        lambda: Lambda(_overwritten, nn.Conv2d(c, c, 1)),
        lambda: Lambda(lambda x: torch.where(x > 0, x, 0.2 * x)),
        lambda: Lambda(lambda x: torch.maximum(x, x.flip(1))),
    ]
    on_tokens = [
        lambda: nn.TransformerEncoderLayer(c, 2, 16, batch_first=True, norm_first=bool(random.integers(2))),
        lambda: HandWritten(c, random.choice(["matmul", "einsum", "fused", "module"])),
        lambda: nn.RMSNorm(c),
        lambda: Lambda(lambda x: x / (x.std(-1, keepdim=True) + 0.1)),
        lambda: Lambda(lambda x, a, b: x + functional.gelu(a(x)) * b(x), nn.Linear(c, c), nn.Linear(c, c)),
    ]
    pools = [lambda x: x.mean(1), lambda x: x.amax(1), lambda x: x.max(1).values, lambda x: (x.softmax(1) * x).sum(1)]
    return nn.Sequential(
        nn.Conv2d(2, c, 6, 6),
        *(on_images[index]() for index in random.integers(len(on_images), size=3)),
        Lambda(lambda x: x.flatten(2).mT),
        nn.LayerNorm(c),
        *(on_tokens[index]() for index in (random.integers(2), *random.integers(len(on_tokens), size=2))),
        Lambda(pools[random.integers(len(pools))]),
        nn.Linear(c, 4),
    ).eval()
