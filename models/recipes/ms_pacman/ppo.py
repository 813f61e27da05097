"""Train an IMPALA network with PPO, for a fixed time on one GPU.

The agent impala_ms_pacman came from `python ppo.py ms_pacman 535 impala.safetensors` on an H100.
"""

import sys
import time

import torch
from learning import DEVICE, IS_ON_GPU, adam, draw, environments, mean_return, outputs, replayed
from safetensors.torch import save_file

from atari_saliency.agents.architectures import Impala

rom = sys.argv[1]
seconds = float(sys.argv[2])
out = sys.argv[3]
ENVIRONMENTS, STEPS, BATCH, EPOCHS = (128, 32, 512, 3) if IS_ON_GPU else (4, 4, 8, 1)
RATE = 6e-4
DISCOUNT = 0.99
TRACE = 0.92
CLIP = 0.15
ENTROPY = 0.01

torch.manual_seed(0)
torch.set_num_threads(1)
environment = environments(rom, ENVIRONMENTS)
network = Impala(int(environment.single_action_space.n)).to(DEVICE, memory_format=torch.channels_last)
network.actor.weight.data *= 0.01
optimiser, rate = adam(network)

seen = torch.as_tensor(environment.reset(seed=0)[0], device=DEVICE).clone()
states = torch.zeros(STEPS, *seen.shape, dtype=torch.uint8, device=DEVICE)
actions, log_chances, values, rewards, ends, advantages = torch.zeros(6, STEPS, ENVIRONMENTS, device=DEVICE)
decided = torch.zeros(3, ENVIRONMENTS, device=DEVICE)
rows = torch.arange(BATCH, device=DEVICE)


@torch.no_grad()
def decide() -> None:
    log_policy, value = outputs(network, seen)
    action = draw(log_policy)
    decided.copy_(torch.stack([action.float(), log_policy.gather(1, action[:, None])[:, 0], value]))


def learn() -> None:
    observation, action, before, old_value, advantage = (
        each.flatten(0, 1)[rows] for each in (states, actions, log_chances, values, advantages)
    )
    log_policy, value = outputs(network, observation)
    ratio = (log_policy.gather(1, action.long()[:, None])[:, 0] - before).exp()
    gain = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
    loss = -torch.minimum(ratio * gain, ratio.clamp(1 - CLIP, 1 + CLIP) * gain).mean()
    loss += 0.25 * (value - old_value - advantage).square().mean()
    loss += ENTROPY * (log_policy.exp() * log_policy).sum(-1).mean()
    optimiser.zero_grad()
    loss.backward()
    torch.nn.utils.clip_grad_norm_(network.parameters(), 0.5)
    optimiser.step()


decide = replayed(decide)
learn = replayed(learn)
start = time.time()
rounds = 0
earned = 0.0
lives = 0
while (done := (time.time() - start) / seconds) < 1:
    rate.fill_(RATE * min(1 - done, (rounds + 1) / 20))
    for step in range(STEPS):
        decide()
        states[step] = seen
        actions[step], log_chances[step], values[step] = decided
        observation, reward, ended, cut, _ = environment.step(decided[0].cpu().long().numpy())
        seen.copy_(torch.as_tensor(observation))
        rewards[step], ends[step] = torch.as_tensor(reward), torch.as_tensor(ended | cut)
        earned = earned + reward.sum()
        lives = lives + (ended | cut).sum()
    decide()
    later_value = decided[2]
    later_advantage = 0
    for step in reversed(range(STEPS)):
        kept = DISCOUNT * (1 - ends[step])
        advantages[step] = rewards[step] + kept * (later_value + TRACE * later_advantage) - values[step]
        later_value = values[step]
        later_advantage = advantages[step]
    for _ in range(EPOCHS):
        for some in torch.randperm(STEPS * ENVIRONMENTS, device=DEVICE).split(BATCH):
            rows.copy_(some)
            learn()
    rounds += 1
    if rounds % 150 == 0 or rounds == 20:
        progress = f"{time.time() - start:.0f} s, {rounds * STEPS * ENVIRONMENTS:,} steps"
        print(f"{rom} {progress}, {earned / max(lives, 1):.1f} a life", flush=True)
        earned = 0.0
        lives = 0

save_file({name: weight.cpu().contiguous() for name, weight in network.state_dict().items()}, out)
if IS_ON_GPU:
    print(f"{rom}: {rounds * STEPS * ENVIRONMENTS:,} steps; {mean_return(network, rom)}", flush=True)
