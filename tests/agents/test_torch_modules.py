"""PyTorch modules as they are, against PyTorch's own gradients and Captum; and agents as PyTorch modules."""

import numpy as np
import pytest
import torch
from captum import attr
from helpers import assert_close, batch_of, maps_of, small_agent
from torch import nn
from torch.nn import functional

import atari_saliency
from atari_saliency.agents.agent import Agent
from atari_saliency.agents.spec import Level
from atari_saliency.core.errors import InputError
from atari_saliency.loading import import_agent

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
VIEW = {"size": (40, 36)}


def as_torch(batch):
    return torch.tensor(batch.observations).permute(0, 3, 1, 2) / 255


class Residual(nn.Module):
    def __init__(self, norm):
        super().__init__()
        self.first, self.second, self.norm = nn.Conv2d(4, 4, 3, padding=1), nn.Conv2d(4, 4, 3, padding="same"), norm

    def forward(self, x):
        branch = self.second(functional.relu(self.norm(self.first(x.relu()))))
        branch += x
        return branch


class Impala(nn.Module):
    def __init__(self, known=True):
        super().__init__()
        norm = nn.BatchNorm2d(4) if known else nn.GroupNorm(2, 4)
        self.body = nn.Sequential(nn.Conv2d(2, 4, 3, padding=1), nn.MaxPool2d(3, 2, 1), Residual(norm), Residual(norm))
        self.head = nn.Sequential(nn.Flatten(), nn.ReLU(), nn.Dropout(), nn.Linear(1440, 8), nn.ReLU(), nn.Linear(8, 4))

    def forward(self, x):
        return self.head(self.body(x / 255.0))


def unknown_impala():
    return Impala(known=False)


@pytest.mark.parametrize("known", [True, False])
@pytest.mark.slow
def test_a_residual_network_gives_pytorchs_gradients_and_captums_gradcam(known):
    torch.manual_seed(0)
    module = Impala(known)
    module(255 * torch.rand(4, 2, 40, 36))
    agent = atari_saliency.load_agent(module, "breakout", **VIEW)
    assert module.training, "the user's own is left alone"
    assert agent.level == (Level.LAYERS if known else Level.OPERATIONS), agent.limit
    module.eval()
    batch = batch_of(agent)
    x, target = (255 * as_torch(batch)).requires_grad_(), batch.actions.tolist()
    gradients = 255 * attr.Saliency(module).attribute(x, target).sum(1)
    assert_close(maps_of("vanilla_gradients", agent, batch), gradients.numpy(), 1e-3)
    assert_close(maps_of("vanilla_gradients", agent, batch, target="value"), gradients.numpy(), 1e-3)
    coarse = attr.LayerGradCam(module, module.body).attribute(x, target)
    cam = attr.LayerAttribution.interpolate(coarse, (40, 36), "bilinear")[:, 0] / 4
    assert_close(maps_of("gradcam", agent, batch), cam.detach().numpy(), 1e-3)
    for name in ("layercam", "guided_gradcam", "verified_gradients", "extremal_perturbation"):
        assert np.ptp(maps_of(name, agent, batch[:1])) > 0
    assert np.ptp(maps_of("lrp", agent, batch)) > 0


class Body(nn.Module):
    def __init__(self, cell=None):
        super().__init__()
        torch.manual_seed(0)
        self.convolution, self.hidden = nn.Conv2d(2, 3, 8, 4), nn.Linear(216, 6)
        self.cell, self.actor, self.critic = cell, nn.Linear(6, 4), nn.Linear(6, 1)

    def features(self, x):
        y = functional.elu(self.convolution(2 * x - 0.5))
        return self.hidden(y.permute(0, 3, 2, 1).reshape(x.size(0), -1)).tanh()


class Dueling(Body):
    def forward(self, x):
        top = self.features(x)
        advantages = self.actor(top)
        return self.critic(top) + advantages - advantages.mean(1, keepdim=True).expand(-1, 4)

    def step(self, x, memory):
        return self(x), None


class Distribution(Body):
    def forward(self, x):
        top = self.features(x)
        return {"policy": torch.distributions.Categorical(logits=self.actor(top)), "value": self.critic(top)[:, 0]}

    def step(self, x, memory):
        return self.actor(self.features(x)), None


class Branching(Body):
    """It cannot be exported, and ends in a softmax."""

    def forward(self, x):
        top = self.features(x if x.max() <= 1 else x / 255)
        return self.actor(top).softmax(-1), self.actor(top).argmax(-1)

    step = Distribution.step


class PackedGru(Body):
    """As in baby-a3c: one argument, and the value first."""

    def forward(self, inputs, train=True):
        x, hidden = inputs
        hidden = self.cell(self.features(x), hidden)
        return self.critic(hidden), self.actor(hidden), hidden

    def step(self, x, memory):
        return self((x, memory))[1:]


class LstmCell(Body):
    def forward(self, x, hidden, cell):
        hidden, cell = self.cell(self.features(x), (hidden, cell))
        return self.actor(hidden), (hidden, cell)

    def step(self, x, memory):
        return self(x, *(memory or torch.zeros(2, len(x), 6)))


class DeepLstm(Body):
    def forward(self, x, state=None):
        outputs, state = self.cell(self.features(x).unsqueeze(1), state)
        return [self.actor(outputs[:, -1]), self.critic(outputs[:, -1]), state]

    def step(self, x, memory):
        return self(x, memory)[::2]


class GatedLstm(DeepLstm):
    def features(self, x):
        return super().features(x) * super().features(x).sigmoid()


@pytest.mark.parametrize(("module", "level", "rule"), [
    (Dueling(), Level.LAYERS, "greedy"),
    (Distribution(), Level.LAYERS, "sampled"),
    (Branching(), Level.OPERATIONS, "sampled"),
    (PackedGru(nn.GRUCell(6, 6)), Level.LAYERS, "sampled"),
    (LstmCell(nn.LSTMCell(6, 6)), Level.LAYERS, "greedy"),
    (DeepLstm(nn.LSTM(6, 6, 2, batch_first=True)), Level.LAYERS, "sampled"),
    (DeepLstm(nn.GRU(6, 6, batch_first=True)), Level.LAYERS, "sampled"),
    (GatedLstm(nn.LSTM(6, 6, 3, batch_first=True)), Level.OPERATIONS, "sampled"),
], ids=lambda item: type(item).__name__)  # fmt: skip
def test_however_forward_is_written_the_agent_gives_its_logits_and_gradients_step_after_step(module, level, rule):
    agent = atari_saliency.load_agent(module, "breakout", **VIEW)
    assert (agent.level, agent.spec.action_rule) == (level, rule), agent.limit
    observations, ours, theirs = batch_of(agent).observations, agent.blank_memories(3), None
    for step in range(3):
        batch = batch_of(agent, np.roll(observations, step, 0))
        batch.memories[:] = ours
        x = as_torch(batch).requires_grad_()
        logits, theirs = module.step(x, theirs)
        scores, _, ours = agent.outputs(batch.observations, batch.memories)
        assert_close(scores, logits.detach().numpy())
    (gradient,) = torch.autograd.grad(logits[range(3), batch.actions].sum(), x)
    assert_close(maps_of("vanilla_gradients", agent, batch), gradient.abs().sum(1).numpy(), 1e-3)


class Keeping(Body):
    memory = None

    def forward(self, x):
        self.memory = self.cell(self.features(x), self.memory)
        return self.actor(self.memory)


class Detached(Body):
    def forward(self, x):
        return torch.tensor(self.actor(self.features(x)).detach().numpy())


def test_a_module_that_hides_its_memory_or_gets_other_frames_is_refused_and_one_without_gradients_is_a_black_box():
    with pytest.raises(InputError, match="pass any hidden state in and out"):
        atari_saliency.load_agent(Keeping(nn.GRUCell(6, 6)), "breakout", **VIEW)
    with pytest.raises(InputError, match=r"fails on observations of shape \(11, 2, 84, 84\).*check `size`"):
        atari_saliency.load_agent(Dueling(), "breakout")
    assert atari_saliency.load_agent(Detached(), "breakout", **VIEW).level == Level.OUTPUTS


def test_a_built_module_takes_its_checkpoint_and_its_folder_needs_that_no_more(tmp_path):
    trained, file = unknown_impala().eval(), tmp_path / "run.pt"
    torch.save({"agent": {f"online.{key}": item for key, item in trained.state_dict().items()}, "step": 3}, file)
    import_agent("test_torch_modules:unknown_impala", "breakout", {**VIEW, "checkpoint": file}).save(tmp_path / "out")
    with pytest.raises(InputError, match=r"has no body\.2\.norm\.running_mean|has no body\.0\.weight"):
        atari_saliency.load_agent("test_torch_modules:Impala", "breakout", checkpoint=file, **VIEW)
    file.unlink()
    agent = atari_saliency.load_agent(tmp_path / "out")
    batch = batch_of(agent)
    assert agent.level == Level.OPERATIONS
    assert_close(agent.outputs(batch.observations).scores, trained(255 * as_torch(batch)).detach().numpy())


@pytest.mark.parametrize("level", [Level.LAYERS, Level.GRADIENTS])
@pytest.mark.parametrize("cell", [None, "lstm", "gru"])
def test_an_agent_as_a_torch_module_gives_captum_its_gradients_and_counts_its_passes(cell, level):
    agent = small_agent(cell=cell, centre=True)
    agent = agent if level == Level.LAYERS else Agent(agent.spec, agent.call, level)
    batch = batch_of(agent)
    passes, saliency = agent.passes, attr.Saliency(agent.as_torch())
    found = saliency.attribute(
        as_torch(batch), batch.actions.tolist(), additional_forward_args=torch.tensor(batch.memories)
    )
    assert agent.passes == passes + 3
    assert_close(found.sum(1).numpy(), maps_of("vanilla_gradients", agent, batch))


@pytest.mark.parametrize(("activation", "fill"), [(nn.ReLU, 87), (nn.Tanh, 0)])
def test_deeplift_is_captums_also_through_max_pooling_and_from_a_grey_screen(activation, fill):
    torch.manual_seed(0)
    # Captum applies its rule for max-pooling only if that does not directly follow an activation.
    pooling = nn.ZeroPad2d(0), nn.MaxPool2d(2)
    convolutions = nn.Conv2d(2, 3, 5, 2), activation(), *pooling, nn.Conv2d(3, 4, 3), activation()
    module = nn.Sequential(*convolutions, nn.Flatten(), nn.Linear(168, 8), activation(), nn.Linear(8, 4))
    agent = atari_saliency.load_agent(module, "breakout", fill=fill, **VIEW)
    batch = batch_of(agent)
    for each in (module, agent.as_torch()):
        theirs = attr.DeepLift(each).attribute(as_torch(batch), fill / 255, batch.actions.tolist())
        assert_close(maps_of("deeplift", agent, batch), theirs.sum(1).detach().numpy(), 1e-3)
