"""What PPO and distillation share: ale-py's vector environment, a replayed CUDA graph, and the mean return."""

from collections.abc import Callable

import numpy as np
import torch
from ale_py.vector_env import AtariVectorEnv

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
IS_ON_GPU = DEVICE.type == "cuda"
torch.backends.cudnn.benchmark = True


def environments(rom: str, count: int, training: bool = True) -> AtariVectorEnv:
    """Open so many environments. In training, a lost life ends an episode and rewards are clipped."""
    return AtariVectorEnv(
        rom,
        count,
        episodic_life=training,
        reward_clipping=training,
        autoreset_mode="SameStep",
        max_num_frames_per_episode=18_000,
    )


def outputs(network: torch.nn.Module, observations: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the policy's log-probabilities and the values, for uint8 observations."""
    with torch.autocast("cuda", torch.bfloat16, IS_ON_GPU, cache_enabled=False):
        logits, value = network(observations.contiguous(memory_format=torch.channels_last) / 255)
    return logits.float().log_softmax(-1), value.float()[:, 0]


def draw(log_policy: torch.Tensor) -> torch.Tensor:
    """Draw an action from each row, by adding Gumbel noise."""
    return (log_policy - torch.empty_like(log_policy).exponential_().log()).argmax(-1)


def replayed(step: Callable[[], None]) -> Callable[[], None]:
    """Record a step as a CUDA graph, after running it three times. Its tensors must stay in place."""
    if not IS_ON_GPU:
        return step
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            step()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return graph.replay


def adam(network: torch.nn.Module, decay: float = 0.0) -> tuple[torch.optim.Optimizer, torch.Tensor]:
    """Return the optimiser and its learning rate, which is a tensor so that a recorded graph sees it change."""
    rate = torch.tensor(0.0, device=DEVICE)
    options = {"eps": 1e-5, "weight_decay": decay, "capturable": IS_ON_GPU, "fused": IS_ON_GPU}
    return torch.optim.AdamW(network.parameters(), rate, **options), rate


@torch.no_grad()
def mean_return(network: torch.nn.Module, rom: str, count: int = 32, steps: int = 4500) -> str:
    """Play so many episodes, and describe their returns."""
    environment = environments(rom, count, training=False)
    seen, _ = environment.reset(seed=10_000)
    totals = np.zeros(count)
    running = np.ones(count, bool)
    for _ in range(steps):
        actions = draw(outputs(network, torch.as_tensor(seen, device=DEVICE))[0])
        seen, rewards, ended, cut, _ = environment.step(actions.cpu().numpy())
        totals += rewards * running
        running &= ~(ended | cut)
        if not running.any():
            break
    return f"{totals.mean():.1f} ± {totals.std() / count**0.5:.1f} over {count} episodes"
