import numpy as np
import pytest
from helpers import FEW_SAMPLES, assert_close, batch_of, maps_of, run

import atari_saliency
from atari_saliency.agents.agent import Agent
from atari_saliency.agents.spec import Level
from atari_saliency.core.errors import InputError
from atari_saliency.core.runtime import tf

tf.constant(0)
import keras  # noqa: E402
from keras import layers  # noqa: E402


def plain(x):
    return layers.Flatten()(layers.Conv2D(3, 8, 4, activation="relu")(x))


def sequential():
    return keras.Sequential(
        [keras.Input((84, 84, 4)), layers.Conv2D(3, 8, 4, activation="relu"), layers.Flatten(), layers.Dense(4)]
    )


def dueling():
    x = keras.Input((84, 84, 4))
    top = plain(x / 255.0)
    advantages, value = layers.Dense(4)(layers.Dense(8, "tanh")(top)), layers.Dense(1)(layers.Dense(8, "elu")(top))
    return keras.Model(x, value + (advantages - keras.ops.mean(advantages, 1, keepdims=True)))


def residual():
    x = keras.Input((84, 84, 4))
    y = layers.MaxPooling2D(3, 2, "same")(layers.Conv2D(3, 3, 2, "same", use_bias=False)(layers.Rescaling(1 / 255)(x)))
    branch = layers.LeakyReLU(0.1)(layers.BatchNormalization()(layers.Conv2D(3, 3)(layers.ZeroPadding2D(1)(y))))
    top = layers.Dropout(0.5)(layers.Flatten()(layers.AveragePooling2D(2)(layers.Add()([y, branch]))))
    head = keras.Sequential([keras.Input(top.shape[1:]), layers.Dense(8, "gelu"), layers.Dense(4)])
    return keras.Model(x, [head(top), layers.Dense(1)(top)])


def frames_first():
    x = keras.Input((4, 84, 84))
    y = layers.Conv2D(3, 8, 4, activation="relu", data_format="channels_first")(x)
    return keras.Model(x, layers.Dense(4)(layers.Flatten()(y)))


def permuted():
    x = keras.Input((4, 84, 84))
    return keras.Model(x, layers.Dense(4)(plain(layers.Permute((2, 3, 1))(x))))


def gru_cell():
    x, memory = keras.Input((84, 84, 4)), keras.Input((5,))
    hidden, new = layers.GRUCell(5)(plain(x), [memory])
    return keras.Model([x, memory], [layers.Dense(4)(hidden), layers.Dense(1)(hidden), *new])


def lstm_layer():
    x, memories = keras.Input((84, 84, 4)), [keras.Input((5,)), keras.Input((5,))]
    hidden, *new = layers.LSTM(5, return_state=True)(layers.Reshape((1, -1))(plain(x)), initial_state=memories)
    return keras.Model([x, *memories], [layers.Dense(4)(hidden), *new])


def saved(build, folder):
    keras.utils.set_random_seed(0)
    model = build()
    model.set_weights(
        [weight + 0.02 * np.random.default_rng(0).normal(size=weight.shape) for weight in model.get_weights()]
    )
    model.save(folder / "my agent.keras")
    return model, folder / "my agent.keras"


def through_keras(model, batch, white):
    x = tf.constant(batch.observations / 255, tf.float32)
    memories = tf.split(batch.memories, len(model.inputs) - 1, -1) if model.inputs[1:] else []
    with tf.GradientTape() as tape:
        tape.watch(x)
        frames = tf.transpose(x, [0, 3, 1, 2]) if model.inputs[0].shape[1] == 4 else x
        scores = tf.nest.flatten(model([frames * white, *memories] if memories else frames * white))[0]
        output = tf.gather(scores, batch.actions, batch_dims=1)
    return scores.numpy(), np.abs(tape.gradient(output, x)).sum(-1)


@pytest.mark.parametrize("build", [sequential, dueling, residual, frames_first, permuted, gru_cell, lstm_layer])
def test_ordinary_networks_import_with_all_their_layers(build, tmp_path):
    model, file = saved(build, tmp_path)
    agent = atari_saliency.load_agent(file)
    assert agent.level == Level.LAYERS, agent.limit
    batch = batch_of(agent)
    scores, gradients = through_keras(model, batch, 255 if build in (dueling, residual) else 1)
    assert_close(agent.outputs(batch.observations, batch.memories).scores, scores)
    assert_close(maps_of("vanilla_gradients", agent, batch), gradients)
    black_box = Agent(agent.spec, agent.call, Level.OUTPUTS)
    assert_close(*(maps_of("rise", each, batch, **FEW_SAMPLES["rise"]) for each in (agent, black_box)), 1e-2)


@pytest.fixture(scope="module")
def residual_block():
    """ReLUs and no biases. Returns the model's two halves, which meet at the block's output."""
    keras.utils.set_random_seed(1)
    x = keras.Input((84, 84, 4))
    stem = layers.MaxPooling2D(2)(layers.Conv2D(4, 4, 4, activation="relu", use_bias=False)(x))
    branch = layers.Conv2D(4, 3, padding="same", activation="relu", use_bias=False)(stem)
    block = layers.ReLU()(stem + layers.Conv2D(4, 3, padding="same", use_bias=False)(branch))
    scores = layers.Dense(4, use_bias=False)(layers.Flatten()(block))
    agent = atari_saliency.load_agent(keras.Model(x, scores))
    return agent, keras.Model(x, block), keras.Model(block, scores)


def test_lrp_through_a_residual_block_is_keras_gradient_times_input(residual_block):
    agent, body, head = residual_block
    batch = batch_of(agent)
    x = tf.constant(batch.observations / 255, tf.float32)
    with tf.GradientTape() as tape:
        tape.watch(x)
        output = tf.gather(head(body(x)), batch.actions, batch_dims=1)
    assert_close(maps_of("lrp", agent, batch, first_layer="epsilon"), np.sum(x * tape.gradient(output, x), -1), 1e-3)


def test_gradcam_reads_a_residual_blocks_output_as_keras_does(residual_block):
    agent, body, head = residual_block
    batch = batch_of(agent)
    features = body(tf.constant(batch.observations / 255, tf.float32))
    with tf.GradientTape() as tape:
        tape.watch(features)
        output = tf.gather(head(features), batch.actions, batch_dims=1)
    weighted = features * tf.reduce_mean(tape.gradient(output, features), [1, 2], keepdims=True)
    expected = tf.image.resize(tf.reduce_mean(weighted, -1, keepdims=True), (84, 84))[..., 0]
    assert_close(maps_of("gradcam", agent, batch), expected.numpy(), 1e-3)


def test_lrp_through_a_dueling_head_is_gradient_times_input_without_biases():
    x = keras.Input((84, 84, 4))
    top = layers.Flatten()(layers.AveragePooling2D(2)(layers.Conv2D(3, 8, 4, activation="relu")(x)))
    advantages = layers.Dense(4)(top)
    model = keras.Model(x, layers.Dense(1)(top) + advantages - keras.ops.mean(advantages, -1, keepdims=True))
    agent = atari_saliency.load_agent(model)
    batch = batch_of(agent)
    expected = maps_of("integrated_gradients", agent, batch, steps=1)
    assert_close(maps_of("lrp", agent, batch, first_layer="epsilon"), expected, 1e-3)


def test_a_final_softmax_is_dropped_so_that_logits_are_explained():
    model = keras.Sequential([keras.Input((84, 84, 4)), layers.Flatten(), layers.Dense(4, "softmax")])
    agent = atari_saliency.load_agent(model)
    x = batch_of(agent).observations
    assert_close(agent.outputs(x).scores, x.reshape(3, -1) / 255 @ model.get_weights()[0])


@pytest.mark.parametrize(("layer", "named"), [
    (lambda: layers.LayerNormalization(name="norm"), r"norm \(LayerNormalization\)"),
    (lambda: layers.ReLU(max_value=0.1), "ReLU"),
])  # fmt: skip
@pytest.mark.slow
def test_a_layer_that_lrp_cannot_read_is_refused_by_name_and_gradients_still_work(layer, named, tmp_path, cli):
    model, file = saved(
        lambda: keras.Model(x := keras.Input((84, 84, 4)), layers.Dense(4)(layer()(plain(x)))), tmp_path
    )
    cli("import", file, "--out", tmp_path / "agent", "--games", 1)
    agent = atari_saliency.load_agent(tmp_path / "agent")
    batch = batch_of(agent)
    assert_close(maps_of("vanilla_gradients", agent, batch), through_keras(model, batch, 1)[1])
    for name in ("lrp", "gradcam", "fusion"):
        with pytest.raises(InputError, match=named):
            maps_of(name, agent, batch)


def test_a_bare_file_is_read_as_breakout_and_says_so_and_flags_override(tmp_path, cli, refused):
    _, file = saved(sequential, tmp_path)
    said = cli("play", file, "--games", 1).err
    assert "as Breakout: grey, lines 34 to 193" in said and "inputs in [0, 1]" in said
    said = cli("play", file, "--games", 1, "--crop", "--input-max", 255, "--max-pool").err
    assert "the whole screen" in said and "[0, 255]" in said and "max-pooled" in said
    assert "rates 4 actions, but pong has 6" in refused("import", file, "--game", "Pong", "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_damaged_and_unsafe_files_get_one_line(tmp_path, refused):
    model, file = saved(sequential, tmp_path)
    file.write_bytes(file.read_bytes()[:5000])
    assert "cannot load" in refused("play", file)
    model.set_weights([weight * np.nan for weight in model.get_weights()])
    model.save(file)
    assert "NaN" in refused("play", file)
    keras.Sequential([keras.Input((84, 84, 4)), layers.Lambda(lambda x: x[:, 0, 0])]).save(file)
    assert "--trusted" in refused("play", file)


def test_a_trusted_file_with_lambdas_as_in_keras_own_example_keeps_all_its_layers(tmp_path):
    def build():
        to_last = layers.Lambda(lambda x: keras.ops.transpose(x, [0, 2, 3, 1]), output_shape=(84, 84, 4))
        return keras.Sequential(
            [keras.Input((4, 84, 84)), to_last, layers.Lambda(lambda x: x / 255.0), *sequential().layers]
        )

    model, file = saved(build, tmp_path)
    agent = atari_saliency.load_agent(file, trusted=True)
    batch = batch_of(agent)
    assert agent.level == Level.LAYERS, agent.limit
    assert_close(agent.outputs(batch.observations).scores, through_keras(model, batch, 255)[0])


@pytest.mark.parametrize("unknown", [False, True])
@pytest.mark.parametrize("oddity", ["bfloat16", "uint8", "softmax", "dict", "mask"])
def test_an_unusual_model_gives_the_gradients_of_its_plain_form(oddity, unknown):
    def build(odd):
        keras.utils.set_random_seed(0)
        dtype = "mixed_bfloat16" if odd == "bfloat16" else None
        x, allowed = keras.Input((84, 84, 4), dtype="uint8" if odd == "uint8" else None), keras.Input((4,))
        top = layers.Conv2D(3, 8, 4, activation="tanh", dtype=dtype)(layers.Rescaling(1 / 255)(x))
        top = layers.Flatten()(layers.LayerNormalization()(top) if unknown else top)
        scores = layers.Dense(4, "softmax" if odd == "softmax" else None, dtype=dtype)(top)
        if odd == "mask":
            return keras.Model(
                {"allowed": allowed, "frames": x}, scores + (1 - allowed) * -1e9 if unknown else scores * allowed
            )
        return keras.Model(x, {"baseline": layers.Dense(1)(top), "policy": scores} if odd == "dict" else scores)

    agent = atari_saliency.load_agent(build(oddity))
    assert agent.level == (Level.GRADIENTS if unknown else Level.LAYERS), agent.limit
    batch = batch_of(agent)
    scores, gradients = through_keras(build(None), batch, 255)
    assert_close(agent.outputs(batch.observations).scores, scores, 1e-3)
    assert_close(maps_of("vanilla_gradients", agent, batch), gradients, 1e-3)


def test_gradcam_skips_a_convolution_down_to_one_place():
    x = keras.Input((44, 36, 2))
    features = layers.Conv2D(4, 8, 4, activation="relu")(x)
    whole, last = layers.Conv2D(6, (10, 8), activation="relu"), layers.Dense(4)
    agent = atari_saliency.load_agent(keras.Model(x, last(layers.Flatten()(whole(features)))), "breakout")
    dense = layers.Dense(6, "relu")
    same = keras.Model(x, last(dense(layers.Flatten()(features))))
    dense.set_weights([whole.get_weights()[0].reshape(-1, 6), whole.get_weights()[1]])
    batch = batch_of(agent)
    assert_close(*(maps_of("gradcam", each, batch) for each in (agent, atari_saliency.load_agent(same, "breakout"))))


@pytest.mark.slow
def test_another_backend_in_the_environment_does_no_harm(tmp_path):
    _, file = saved(sequential, tmp_path)
    np.save(tmp_path / "state.npy", np.full((1, *keras.saving.load_model(file).input_shape[1:]), 9, np.uint8))
    arguments = ["--game", "breakout", "--method", "vanilla_gradients", "--states", "state.npy", "--out", "maps.npy"]
    run("atari-saliency", "explain", file, *arguments, cwd=tmp_path, KERAS_BACKEND="jax")
    assert np.load(tmp_path / "maps.npy").any()
