"""Choose the engine for an agent, from the device and the precision that the user asks for."""

import os
from functools import cache
from importlib.util import find_spec

from atari_saliency.agents.engines.interface import Engine, Placement
from atari_saliency.agents.engines.tensorflow_engine import TENSORFLOW
from atari_saliency.core.errors import InputError, one_line
from atari_saliency.core.own_code import optional_library

DEVICE = "ATARI_SALIENCY_DEVICE"
PRECISION = "ATARI_SALIENCY_PRECISION"


@cache
def _has_tensorflow() -> bool:
    try:
        return find_spec("tensorflow") is not None
    except ImportError:
        return False


def asked_placement(device: object = None, precision: object = None) -> Placement:
    """Return the placement that these arguments name, or else the environment variables."""
    given = {
        "device": str(device) if device is not None else os.environ.get(DEVICE, "").strip() or None,
        "precision": str(precision or os.environ.get(PRECISION, "")).strip().removeprefix("torch.") or None,
    }
    placement = Placement.parse(given, "")
    if placement.device:
        _refuse_missing_device(placement.device)
    return placement


def _refuse_missing_device(device: str) -> None:
    torch = optional_library("torch", "`device`")
    try:
        torch.zeros(1).to(device).cpu()
    except Exception as error:
        raise InputError(
            f"PyTorch cannot use the device {device} ({one_line(error)[:120]}); name one that it has, such as cuda "
            "or cpu"
        ) from None


def engine_for(placement: Placement) -> Engine:
    """Return TensorFlow unless a device or a precision is named, or only PyTorch is installed."""
    if placement == Placement() and _has_tensorflow():
        return TENSORFLOW
    optional_library("torch", "`device`, `precision` or a machine without TensorFlow")
    from atari_saliency.agents.engines.torch_engine import TorchEngine

    return TorchEngine(placement.device or "cpu", placement.precision)


def default_engine() -> Engine:
    """Return the engine of an agent for which nothing is asked."""
    return engine_for(Placement())
