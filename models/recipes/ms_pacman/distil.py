"""Teach a transformer the policy and the value of an IMPALA network, ever more on the pupil's own episodes.

The agent vit_ms_pacman came from `python distil.py ms_pacman impala.safetensors 210 vit.safetensors` on an H100.
"""

import sys
import time

import torch
from learning import DEVICE, IS_ON_GPU, adam, draw, environments, mean_return, outputs, replayed
from safetensors.torch import load_file, save_file

from atari_saliency.agents.architectures import Impala, VisionTransformer

rom = sys.argv[1]
teacher_file = sys.argv[2]
seconds = float(sys.argv[3])
out = sys.argv[4]
ENVIRONMENTS, SLOTS, BATCH = (128, 3000, 512) if IS_ON_GPU else (4, 10, 8)
RATE = 1.5e-3
UPDATES = 6

torch.manual_seed(0)
torch.set_num_threads(1)
environment = environments(rom, ENVIRONMENTS)
count = int(environment.single_action_space.n)
teacher = Impala(count).to(DEVICE, memory_format=torch.channels_last)
teacher.load_state_dict(load_file(teacher_file))
pupil = VisionTransformer(count).to(DEVICE)
optimiser, rate = adam(pupil, decay=0.02)

seen = torch.as_tensor(environment.reset(seed=1000)[0], device=DEVICE).clone()
states = torch.zeros(SLOTS, *seen.shape, dtype=torch.uint8, device=DEVICE)
lessons = torch.zeros(SLOTS, ENVIRONMENTS, count + 1, device=DEVICE)
lesson = torch.zeros_like(lessons[0])
action = torch.zeros(ENVIRONMENTS, dtype=torch.long, device=DEVICE)
pupil_plays = torch.zeros(ENVIRONMENTS, 1, dtype=torch.bool, device=DEVICE)
rows = torch.arange(BATCH, device=DEVICE)


@torch.no_grad()
def decide() -> None:
    taught, value = outputs(teacher, seen)
    lesson.copy_(torch.cat([taught, value[:, None]], 1))
    action.copy_(draw(torch.where(pupil_plays, outputs(pupil, seen)[0], taught)))


def learn() -> None:
    wanted = lessons.flatten(0, 1)[rows]
    log_policy, value = outputs(pupil, states.flatten(0, 1)[rows])
    loss = -(wanted[:, :-1].exp() * log_policy).sum(-1).mean() + 0.02 * (value - wanted[:, -1]).abs().mean()
    optimiser.zero_grad()
    loss.backward()
    torch.nn.utils.clip_grad_norm_(pupil.parameters(), 1.0)
    optimiser.step()


decide = replayed(decide)
learn = replayed(learn)
start = time.time()
steps = 0
while (done := (time.time() - start) / seconds) < 1:
    rate.fill_(RATE * min(1 - done, steps / 200))
    pupil_plays[: int(ENVIRONMENTS * min(0.6, done))] = True
    decide()
    states[steps % SLOTS], lessons[steps % SLOTS] = seen, lesson
    chosen = action.cpu().numpy()
    steps += 1
    for _ in range(UPDATES):
        rows.random_(min(steps, SLOTS) * ENVIRONMENTS)
        learn()
    seen.copy_(torch.as_tensor(environment.step(chosen)[0]))

save_file({name: weight.cpu().contiguous() for name, weight in pupil.state_dict().items()}, out)
if IS_ON_GPU:
    print(f"{rom}: {steps * ENVIRONMENTS:,} states, {steps * UPDATES:,} updates")
    print(mean_return(pupil, rom, steps=2000))
