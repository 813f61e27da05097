"""Tell what kind of model a user's file, function or object is, and open it."""

import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from atari_saliency.agents import storage
from atari_saliency.agents.agent import Agent
from atari_saliency.core.errors import InputError, one_line
from atari_saliency.core.files import refuse_oversized
from atari_saliency.core.plugins import is_entry, resolve
from atari_saliency.importers.black_box import CallableModel
from atari_saliency.importers.cleanrl import read_cleanrl
from atari_saliency.importers.keras_model import KerasModel, is_keras_model
from atari_saliency.importers.live_model import LiveModel
from atari_saliency.importers.onnx_model import OnnxModel, weight_files
from atari_saliency.importers.options import ImportOptions
from atari_saliency.importers.published_layouts import PublishedNetwork
from atari_saliency.importers.signature import Signature
from atari_saliency.importers.stable_baselines import read_stable_baselines3

Source = str | Path | Callable[..., Any]
TORCH_SUFFIXES = (".pt", ".pth", ".tar", ".ckpt", ".cleanrl_model")


def _is_torch_module(model: object) -> bool:
    return "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module)


def _builds_a_model(named: Any) -> bool:
    """An agent needs observations, so a class, or a function that needs no argument, is there to build one."""
    if not inspect.isfunction(named):
        return inspect.isclass(named)
    parameters = inspect.signature(named).parameters.values()
    return all(item.default is not item.empty for item in parameters)


def _model_behind(entry: str) -> Any:
    named = resolve(entry)
    if not _builds_a_model(named):
        return named
    try:
        built = named()
    except Exception as error:
        raise InputError(
            f"{entry}() fails ({one_line(error)[:200]}); it must build and return the model without arguments"
        ) from None
    if not callable(built):
        raise InputError(f"{entry}() returns {type(built).__name__}; it must return the model")
    return built


def _live(model: Any, options: ImportOptions, entry: str | None) -> LiveModel:
    if is_keras_model(model):
        return KerasModel(model, entry=entry)
    if _is_torch_module(model):
        from atari_saliency.importers.torch_module import TorchModule

        return TorchModule(model, options, entry)
    return CallableModel(model, options, entry)


def _read_file(path: Path, options: ImportOptions) -> LiveModel | PublishedNetwork:
    refuse_oversized(path)
    match path.suffix.lower():
        case ".keras" | ".h5":
            return KerasModel(path, options.trusted)
        case ".onnx":
            return OnnxModel.read(path)
        case ".zip":
            return read_stable_baselines3(path, options)
        case suffix if suffix in TORCH_SUFFIXES:
            return read_cleanrl(path, options)
    raise InputError(
        f"cannot tell what {path} holds; use .keras or .h5 (Keras), .zip (Stable-Baselines3), "
        f"{', '.join(TORCH_SUFFIXES)} (CleanRL), .onnx, or module:function"
    )


def open_source(source: Source, options: ImportOptions) -> LiveModel | PublishedNetwork:
    model: LiveModel | PublishedNetwork
    if callable(source):
        model = _live(source, options, None)
    elif is_entry(source):
        model = _live(_model_behind(str(source)), options, str(source))
    else:
        model = _read_file(Path(source), options)
    if options.checkpoint and model.kind != "torch":
        raise InputError("`checkpoint` is for a PyTorch module, or a function that builds one; leave it out")
    return model


def further_files(path: Path) -> list[Path]:
    """What a model file needs beside itself."""
    return weight_files(path) if path.suffix.lower() == ".onnx" and path.is_file() else []


def load_foreign(folder: Path) -> Agent:
    """The agent of a folder that holds a model file or names a function."""
    spec, stored = storage.read_description(folder)
    model: Any
    if "entry" not in stored:
        file = folder / stored["file"]
        is_onnx = stored["kind"] == OnnxModel.kind
        model = OnnxModel(file.read_bytes(), file) if is_onnx else KerasModel(file, stored.get("trusted", False))
    elif stored["kind"] == CallableModel.kind:
        model = CallableModel(_model_behind(stored["entry"]), ImportOptions(), stored["entry"])
    else:
        model = open_source(stored["entry"], ImportOptions())
    if stored["kind"] == "torch":
        model.restore(folder)
    call = model.call(Signature.parse(stored["signature"], str(folder)), spec.game.layout.shape)
    agent = Agent(spec, call, *storage.read_level(folder))
    agent.own_code = model.own_code
    return agent
