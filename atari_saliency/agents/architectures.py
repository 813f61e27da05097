"""The networks of two shipped agents. Each takes frames (N, 4, 84, 84) in [0, 1], and returns logits and a value."""

from atari_saliency.core.own_code import optional_library

optional_library("torch", "the agent vit_ms_pacman")

import torch  # noqa: E402
from torch import nn  # noqa: E402

MS_PACMAN_ACTIONS = 9


class Residual(nn.Module):
    """Two convolutions, with a path around them."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(channels, channels, 3, padding=1)
        self.second = nn.Conv2d(channels, channels, 3, padding=1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + self.second(self.first(x.relu()).relu())


class Impala(nn.Module):
    """The large network of Espeholt et al. (2018), without its LSTM."""

    def __init__(self, actions: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for before, after in ((4, 16), (16, 32), (32, 32)):
            layers += [nn.Conv2d(before, after, 3, padding=1), nn.MaxPool2d(3, 2, 1), Residual(after), Residual(after)]
        self.body = nn.Sequential(*layers, nn.ReLU(), nn.Flatten(), nn.Linear(32 * 11 * 11, 256), nn.ReLU())
        self.actor = nn.Linear(256, actions)
        self.critic = nn.Linear(256, 1)

    def forward(self, frames: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        features = self.body(frames)
        return self.actor(features), self.critic(features)


class VisionTransformer(nn.Module):
    """A transformer over 144 patches and a class token, made of PyTorch's own encoder layers."""

    def __init__(self, actions: int, width: int = 128, depth: int = 3) -> None:
        super().__init__()
        self.patches = nn.Conv2d(4, width, 7, 7)
        self.token = nn.Parameter(torch.zeros(1, 1, width))
        self.places = nn.Parameter(0.1 * torch.randn(1, 145, width))
        layer = nn.TransformerEncoderLayer(width, 4, 2 * width, 0.0, "gelu", batch_first=True, norm_first=True)
        self.encoder = nn.TransformerEncoder(layer, depth, nn.LayerNorm(width), enable_nested_tensor=False)
        self.actor = nn.Linear(width, actions)
        self.critic = nn.Linear(width, 1)

    def forward(self, frames: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        tokens = self.patches(frames).flatten(2).transpose(1, 2)
        tokens = torch.cat([self.token.expand(len(frames), -1, -1), tokens], 1) + self.places
        features = self.encoder(tokens)[:, 0]
        return self.actor(features), self.critic(features)


def ms_pacman_transformer() -> VisionTransformer:
    """Build the network that the folder of vit_ms_pacman fills with its weights."""
    # Its initial weights are overwritten, and drawing them must not move the user's random numbers on.
    with torch.random.fork_rng(devices=[]):
        return VisionTransformer(MS_PACMAN_ACTIONS)
