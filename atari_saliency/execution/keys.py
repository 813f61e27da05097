"""The store's key for a block: a digest of all that decides its numbers."""

import os
import platform
from dataclasses import fields, is_dataclass
from functools import cache
from importlib.metadata import distributions
from typing import Any

import numpy as np
from pydantic import BaseModel

from atari_saliency.core.code import library_digest
from atari_saliency.core.files import array_digest, fingerprint
from atari_saliency.core.threads import configure_tensorflow
from atari_saliency.experiments.interface import Block

NUMERIC_LIBRARIES = (
    "ale-py", "box2d", "gymnasium", "keras", "lime", "minigrid", "numpy", "onnxruntime", "opencv-python-headless",
    "scikit-image", "scikit-learn", "scipy", "tensorflow",
)  # fmt: skip
TORCH_LIBRARIES = ("sb3-contrib", "stable-baselines3", "torch")
"""Our trainers use none of them, so installing one must not orphan a training."""
NUMERIC_VARIABLES = ("CUDA_VISIBLE_DEVICES", "ONEDNN_MAX_CPU_ISA", "TF_ENABLE_ONEDNN_OPTS")


@cache
def _versions(names: tuple[str, ...]) -> dict[str, list[str]]:
    return {name: [found.version for found in distributions(name=name)][:1] for name in names}


@cache
def machine() -> str:
    """Processors and library versions round differently, and several machines may share one store."""
    configure_tensorflow()
    versions = _versions(NUMERIC_LIBRARIES)
    instructions = np.show_config("dicts")["SIMD Extensions"].get("found")
    variables = [os.environ.get(name) for name in NUMERIC_VARIABLES]
    return fingerprint([platform.machine(), instructions, versions, variables])


def _described(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return array_digest(value)
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if is_dataclass(value):
        own = {field.name: _described(getattr(value, field.name)) for field in fields(value) if field.compare}
        return [type(value).__qualname__, own]
    if isinstance(value, dict):
        return {str(key): _described(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_described(item) for item in value]
    return value


def block_key(block: Block[Any]) -> str:
    code = library_digest(type(block).__module__)
    parts = [_described(block), code, machine()]
    if block.may_run_torch:
        parts.append(_versions(TORCH_LIBRARIES))
    return f"{block.cache_folder}/{fingerprint(parts)}"
