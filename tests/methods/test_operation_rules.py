"""DeepLIFT, LRP, guided backpropagation and attention on PyTorch models that run as they are."""

import numpy as np
import pytest
import torch
from helpers import assert_close, batch_of, maps_of
from torch import nn
from torch_networks import Lambda, Transformer, frames, loaded, random_network

import atari_saliency
from atari_saliency.agents.importers.live_model import UnknownLayerError
from atari_saliency.agents.importers.torch_module import TorchModule
from atari_saliency.agents.spec import Level
from atari_saliency.core.errors import InputError
from atari_saliency.evaluation.randomised import randomised_network


def deeplift_gaps(seed):
    module = random_network(seed)
    agent = loaded(module)
    batch = batch_of(agent, count=8)
    x = frames(batch)
    changes = (module(x) - module(0 * x + agent.spec.fill / 255))[range(8), batch.actions].detach().numpy()
    return abs(maps_of("deeplift", agent, batch).sum((1, 2)) - changes) / abs(changes)


@pytest.mark.parametrize("seed", range(8))
def test_deeplift_accounts_for_the_change_of_a_random_network(seed):
    assert deeplift_gaps(seed).mean() < 0.1


@pytest.mark.slow
@pytest.mark.parametrize("name", ["vit_ms_pacman", "impala_ms_pacman"])
def test_deeplift_accounts_for_the_change_of_a_shipped_agent(name):
    agent = atari_saliency.load_agent(name)
    states = atari_saliency.record_states(agent, count=8, steps=150)
    blank = np.full_like(states.observations, agent.spec.fill)
    changes = (agent.outputs(states.observations).scores - agent.outputs(blank).scores)[range(8), states.actions]
    assert np.mean(abs(maps_of("deeplift", agent, states).sum((1, 2)) / changes - 1)) < 0.05


def test_deeplift_says_so_where_an_operation_jumps(capsys):
    torch.manual_seed(0)
    jumping = Lambda(lambda x: 0.01 * x + (x > 0.1))
    agent = loaded(nn.Sequential(nn.Flatten(), nn.Linear(1152, 16), nn.LayerNorm(16), jumping, nn.Linear(16, 4)))
    maps_of("deeplift", agent, batch_of(agent))
    assert "miss over 10 % of the output's change" in capsys.readouterr().err


@pytest.fixture(scope="module")
def both_forms():
    """One CNN, as our graph of layers and as it is."""
    torch.manual_seed(0)
    module = nn.Sequential(
        *(Lambda(lambda x: 2 * x - 0.5), nn.Conv2d(2, 5, 4, 2), nn.ReLU(inplace=True), nn.MaxPool2d(2)),
        *(nn.Conv2d(5, 6, 3), nn.BatchNorm2d(6), nn.ELU(), nn.Flatten(), nn.Linear(54, 7), nn.GELU(), nn.Linear(7, 4)),
    )
    module[5].running_mean += 0.1

    def unknown(*_):
        raise UnknownLayerError("the test says so")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TorchModule, "as_graph", unknown)
        as_it_is = loaded(module)
    return loaded(module), as_it_is


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *((name, {}) for name in ("deeplift", "guided_backprop", "deconvnet", "gradcam", "layercam")),
        *(("lrp", {"first_layer": rule, "epsilon": 1e-4}) for rule in ("ones", "epsilon", "zplus", "wsquare", "flat")),
    ],
)
def test_a_rule_on_operations_gives_the_maps_of_the_rule_on_layers(both_forms, name, settings):
    assert [agent.level for agent in both_forms] == [Level.LAYERS, Level.OPERATIONS]
    batch = batch_of(both_forms[0])
    expected, found = (maps_of(name, agent, batch, **settings) for agent in both_forms)
    assert np.linalg.norm(found - expected) < 0.02 * np.linalg.norm(expected)


def test_lrp_through_attention_follows_the_rules_of_attnlrp():
    """The second implementation is input times gradient, with the rules written into the forward pass."""
    module = Transformer()
    agent = loaded(module)
    batch = batch_of(agent)

    def halved(product):
        return product / 2 + product.detach() / 2

    x = frames(batch).requires_grad_()
    sums = nn.functional.conv2d(x, module.patches.weight, None, (6, 8))
    patches = sums * (module.patches(x) / sums).detach()
    tokens = torch.cat([module.token.expand(len(x), -1, -1), patches.flatten(2).mT], 1)
    for block in module.blocks:
        centred = tokens - tokens.mean(-1, keepdim=True)
        normal = centred / (centred.square().mean(-1, keepdim=True) + 1e-5).sqrt().detach()
        queries, keys, values = (3 * block.project(normal)).unflatten(-1, (3, 2, -1)).permute(2, 0, 3, 1, 4)
        tokens = tokens + halved((halved(queries @ keys.mT) / 2).softmax(-1) @ values).transpose(1, 2).flatten(2)
    read = tokens[:, 0]
    module.head[1](read * (module.head[0](read) / read).detach())[range(3), batch.actions].sum().backward()
    assert_close(maps_of("lrp", agent, batch, first_layer="epsilon"), (x * x.grad).sum(1).detach().numpy(), 2e-3)


@pytest.mark.parametrize(
    ("style", "pooled", "by_column"),
    [("matmul", False, False), ("einsum", True, False), ("fused", False, True), ("module", False, False)],
)
def test_attention_and_its_rollout_are_those_that_the_model_computes(style, pooled, by_column):
    module = Transformer(style, pooled, by_column)
    agent = loaded(module)
    # As many states as tokens, so that their axes could be mistaken for each other.
    batch = batch_of(agent, count=13)
    module(frames(batch))
    first, last = (block.weights.mean(1) for block in module.blocks)
    read = torch.full((13,), 1 / 13) if pooled else torch.eye(13)[-1 if by_column else 0]
    rollout = (last + torch.eye(13)) @ (first + torch.eye(13)) / 4
    assert_close(maps_of("attention", agent, batch), module.on_grid(read @ last))
    assert_close(maps_of("attention", agent, batch, layer=0), module.on_grid(read @ first))
    assert_close(maps_of("attention_rollout", agent, batch), module.on_grid(read @ rollout))
    assert_close(maps_of("gradcam", agent, batch)[:2], maps_of("gradcam", agent, batch[:2]))


def test_gradient_rollout_and_gradcam_on_tokens_follow_their_equations():
    module = Transformer()
    agent = loaded(module)
    batch = batch_of(agent)
    output = module(frames(batch))[range(3), batch.actions].sum()
    tokens, weights = module.blocks[-1].tokens, [block.weights for block in module.blocks]
    to_tokens, *to_weights = torch.autograd.grad(output, [tokens, *weights])
    first, last = (
        (a * gradient).relu().mean(1) + torch.eye(13) for a, gradient in zip(weights, to_weights, strict=True)
    )
    assert_close(maps_of("gradient_rollout", agent, batch), module.on_grid((last @ first)[:, 0]))
    cam = (tokens * to_tokens[:, 1:].mean(1, keepdim=True)).mean(-1)
    assert_close(maps_of("gradcam", agent, batch), module.on_grid(cam))


def test_the_randomised_network_s_attention_lies_where_it_looks():
    agent = loaded(Transformer())
    batch = batch_of(agent)
    turned = batch_of(agent, batch.observations[:, ::-1, ::-1].copy())
    expected = maps_of("attention", agent, turned)[:, ::-1, ::-1]
    assert_close(maps_of("attention", randomised_network(agent), batch), expected)


def in_windows(x, layer):
    windows = x.unflatten(2, (2, 2)).unflatten(4, (2, 2)).permute(0, 2, 4, 3, 5, 1).reshape(-1, 4, 8)
    return layer(windows).reshape(len(x), -1, 8).mean(1)


@pytest.mark.parametrize(
    "middle",
    [
        lambda layer: Lambda(in_windows, layer),
        lambda layer: Lambda(lambda x, layer: layer(x.flatten(2)[..., ::2]).mean(1), layer),
    ],
    ids=["windows", "channels"],
)
def test_attention_over_anything_but_one_grid_of_patches_is_refused(middle):
    layer = nn.TransformerEncoderLayer(8, 2, 8, batch_first=True)
    agent = loaded(nn.Sequential(nn.Conv2d(2, 8, 6, 6), middle(layer), nn.Linear(8, 4)))
    with pytest.raises(InputError, match="needs attention over a grid"):
        maps_of("attention", agent, batch_of(agent))


if __name__ == "__main__":
    gaps = np.array([deeplift_gaps(seed).mean() for seed in range(100)])
    print(f"The mean gap is {gaps.mean():.3f}, and the median {np.median(gaps):.1g}.")
    print(f"The worst is {gaps.max():.3f}, for seed {gaps.argmax()}.")
