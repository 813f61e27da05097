"""One peer library, in the peers' environment, answering one timing request per line.

Usage: peer.py LIBRARY WEIGHTS. It imports nothing of atari_saliency.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from safetensors.numpy import load_file

Weights = dict[str, np.ndarray]
Explain = Callable[..., np.ndarray]
CONVOLUTIONS = {"conv1": 4, "conv2": 2, "conv3": 1}


def captum(weights: Weights) -> Explain:
    import torch
    from captum import attr
    from torch import nn

    torch.set_num_threads(1)
    parts: list[Any] = []
    for name, stride in CONVOLUTIONS.items():
        kernel = weights[f"{name}/kernel"].transpose(3, 2, 0, 1)
        parts += [nn.Conv2d(kernel.shape[1], kernel.shape[0], kernel.shape[2], stride), nn.ReLU()]
        parts[-2].weight.data, parts[-2].bias.data = torch.tensor(kernel.copy()), torch.tensor(weights[f"{name}/bias"])
    parts += [nn.Flatten(), nn.Linear(3136, 512), nn.ReLU(), nn.Linear(512, 4)]
    hidden = weights["hidden/kernel"].reshape(7, 7, 64, 512).transpose(2, 0, 1, 3).reshape(3136, 512)
    for layer, kernel, name in ((parts[-3], hidden, "hidden"), (parts[-1], weights["scores/kernel"], "scores")):
        layer.weight.data, layer.bias.data = torch.tensor(kernel.T.copy()), torch.tensor(weights[f"{name}/bias"])
    network = nn.Sequential(*parts).eval().requires_grad_(False)

    def explain(method: str, x: np.ndarray, actions: np.ndarray, batch: int, **settings: Any) -> np.ndarray:
        maps = []
        size = 1 if method in ("smoothgrad", "object_shapley", "integrated_gradients") else batch
        baseline = torch.from_numpy(settings["start"]).permute(0, 3, 1, 2)
        for start in range(0, len(x), size):
            # Permuting keeps the channels-last memory layout, PyTorch's faster one on a processor.
            part = torch.from_numpy(x[start : start + size]).permute(0, 3, 1, 2).requires_grad_()
            target = actions[start : start + size].tolist()
            if method == "gradcam":
                coarse = attr.LayerGradCam(network, network[5]).attribute(part, target, relu_attributions=True)
                result = attr.LayerAttribution.interpolate(coarse, (84, 84), "bilinear")
            elif method == "smoothgrad":
                noise = {"nt_samples": settings["copies"], "nt_samples_batch_size": batch, "stdevs": settings["sigma"]}
                result = attr.NoiseTunnel(attr.Saliency(network)).attribute(part, target=target, **noise)
            elif method == "deeplift":
                result = attr.DeepLift(network).attribute(part, baseline, target)
            elif method == "integrated_gradients":
                way = {"n_steps": settings["steps"], "method": "riemann_middle", "internal_batch_size": batch}
                result = attr.IntegratedGradients(network).attribute(part, baseline, target, **way)
            elif method == "object_shapley":
                objects = torch.tensor(settings["objects"][start])[None, None]
                orders = 2 * max(1, settings["samples"] // (2 * int(objects.max())))
                options = {"feature_mask": objects, "n_samples": orders, "perturbations_per_eval": batch}
                result = attr.ShapleyValueSampling(network).attribute(part.detach(), 0, target, **options)
            else:
                result = attr.Saliency(network).attribute(part, target)
            maps.append(result.detach().sum(1).numpy())
        return np.concatenate(maps)

    return explain


def _keras_network(weights: Weights) -> Any:
    import keras

    x = top = keras.Input((84, 84, 4))
    for name, stride in CONVOLUTIONS.items():
        side, _, _, filters = weights[f"{name}/kernel"].shape
        top = keras.layers.Conv2D(filters, side, stride, activation="relu", name=name)(top)
    top = keras.layers.Dense(512, "relu", name="hidden")(keras.layers.Flatten()(top))
    model = keras.Model(x, keras.layers.Dense(4, name="scores")(top))
    for name in (*CONVOLUTIONS, "hidden", "scores"):
        model.get_layer(name).set_weights([weights[f"{name}/kernel"], weights[f"{name}/bias"]])
    return model


def xplique(weights: Weights) -> Explain:
    from xplique import attributions

    model = _keras_network(weights)
    explainers = {}
    waiting = iter(())

    def build(method: str, batch: int, settings: dict[str, Any]) -> Any:
        if method == "gradcam":
            return attributions.GradCAM(model, batch_size=batch)
        if method == "rise":
            return attributions.Rise(
                model, batch_size=batch, nb_samples=settings["masks"], grid_size=settings["cells"] - 1
            )
        if method == "hsic":
            return attributions.HsicAttributionMethod(model, 21, settings["samples"], batch_size=batch)
        if method == "object_shapley":
            options = {"nb_samples": settings["samples"], "ref_value": np.zeros(4, np.float32)}
            return attributions.KernelShap(model, batch, map_to_interpret_space=lambda _: next(waiting), **options)
        if method == "smoothgrad":
            noise = {"nb_samples": settings["copies"], "noise": settings["sigma"]}
            return attributions.SmoothGrad(model, batch_size=batch, reducer=None, **noise)
        return attributions.Saliency(model, batch_size=batch, reducer="sum")

    def explain(method: str, x: np.ndarray, actions: np.ndarray, batch: int, **settings: Any) -> np.ndarray:
        nonlocal waiting
        waiting = iter(settings.pop("objects").astype(np.int32))
        del settings["start"]
        key = json.dumps([method, batch, settings])
        if key not in explainers:
            explainers[key] = build(method, batch, settings)
        maps = np.asarray(explainers[key](x, np.eye(4, dtype=np.float32)[actions]))
        return (np.abs(maps) if method == "smoothgrad" else maps).sum(-1)

    return explain


def lime(weights: Weights) -> Explain:
    import tensorflow as tf
    from lime import lime_image
    from skimage.segmentation import felzenszwalb, quickshift

    lime_image.tqdm = iter
    model = _keras_network(weights)
    forward = tf.function(model, input_signature=[tf.TensorSpec((None, 84, 84, 4))])

    def explain(method: str, x: np.ndarray, actions: np.ndarray, batch: int, **settings: Any) -> np.ndarray:
        def segment(image: np.ndarray) -> np.ndarray:
            rgb = np.repeat(np.rint(255 * image[..., -1:]).astype(np.uint8), 3, -1)
            return quickshift(rgb, 0.2, 1, 4) if method == "lime_quickshift" else felzenszwalb(rgb, 100, 0.5, 20)

        maps, explainer = [], lime_image.LimeImageExplainer(feature_selection="none", random_state=0)
        for image, action in zip(x, actions, strict=True):
            options = {"hide_color": 0, "top_labels": None, "num_samples": settings["samples"], "batch_size": batch}
            found = explainer.explain_instance(
                image, lambda images: forward(images).numpy(), [action], segmentation_fn=segment, **options
            )
            maps.append(np.array([weight for _, weight in sorted(found.local_exp[action])])[found.segments])
        return np.stack(maps)

    return explain


def main(library: str, weights_file: str) -> None:
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # whatever a library prints must not pass for a reply
    weights = {key: array.astype(np.float32) for key, array in load_file(weights_file).items()}
    explain = {"captum": captum, "xplique": xplique, "lime": lime}[library](weights)
    for line in sys.stdin:
        request = json.loads(line)
        with np.load(request["inputs"]) as inputs:
            x, actions = inputs["x"], inputs["actions"]
            arrays = {"objects": inputs["objects"], "start": inputs["start"]}
        start = time.perf_counter()
        maps = explain(request["method"], x, actions, request["batch"], **arrays, **request["settings"])
        seconds = time.perf_counter() - start
        np.save(request["out"], maps)
        print(seconds, file=replies)


if __name__ == "__main__":
    main(*sys.argv[1:])
