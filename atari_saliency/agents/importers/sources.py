"""Tell what kind of model a user's file, function or object is, and open it."""

import inspect
import sys
import zipfile
from pathlib import Path
from typing import Any, Literal

from atari_saliency.agents import storage
from atari_saliency.agents.agent import Agent
from atari_saliency.agents.importers.feed import Feed, Signature
from atari_saliency.agents.importers.keras_model import KerasModel, is_keras_model
from atari_saliency.agents.importers.live_model import CallableModel, ImportOptions, LiveModel
from atari_saliency.agents.importers.onnx_model import OnnxModel, weight_files
from atari_saliency.agents.importers.published_layouts import PublishedNetwork, read_cleanrl, read_stable_baselines3
from atari_saliency.core.code import path_digest
from atari_saliency.core.errors import InputError, one_line
from atari_saliency.core.files import refuse_oversized
from atari_saliency.core.migrations import with_memory_shapes
from atari_saliency.core.own_code import is_entry, resolve
from atari_saliency.core.processes import configure_tensorflow

Source = Any
"""A file, a `module:function` entry, or a model."""
FileKind = Literal["keras", "h5", "onnx", "sb3", "torch"]
BY_SUFFIX: dict[str, FileKind] = {
    ".keras": "keras", ".h5": "h5", ".hdf5": "h5", ".onnx": "onnx", ".zip": "sb3",
    ".pt": "torch", ".pth": "torch", ".tar": "torch", ".ckpt": "torch", ".cleanrl_model": "torch",
}  # fmt: skip
BY_MEMBER: dict[str, FileKind] = {"policy.pth": "sb3", "config.json": "keras", "data.pkl": "torch"}
BY_FIRST_BYTE: dict[bytes, FileKind] = {b"\x89": "h5", b"\x80": "torch", b"\x08": "onnx"}


def _is_instance(model: object, module: str, name: str) -> bool:
    return module in sys.modules and isinstance(model, getattr(sys.modules[module], name))


def _is_of_stable_baselines(model: object) -> bool:
    return _is_instance(model, "stable_baselines3.common.base_class", "BaseAlgorithm") or _is_instance(
        model, "stable_baselines3.common.policies", "BasePolicy"
    )


def is_model(source: object) -> bool:
    """Say whether `source` is a live model, and no file or name."""
    return callable(source) or _is_of_stable_baselines(source)


def _builds_a_model(named: Any) -> bool:
    """An agent needs observations, so a class, or a function that needs no argument, is there to build one."""
    if not inspect.isfunction(named):
        return inspect.isclass(named)
    parameters = inspect.signature(named).parameters.values()
    return all(item.default is not item.empty for item in parameters)


def _model_behind(entry: str) -> Any:
    model = resolve(entry)
    if _builds_a_model(model):
        try:
            model = model()
        except Exception as error:
            raise InputError(
                f"{entry}() fails ({one_line(error)[:200]}); it must build and return the model without arguments"
            ) from None
    if not is_model(model):
        raise InputError(f"{entry} gives a {type(model).__name__}; it must give the model")
    return model


def _live(model: Any, options: ImportOptions, entry: str | None) -> LiveModel:
    if is_keras_model(model):
        return KerasModel(model, entry=entry)
    if _is_of_stable_baselines(model):
        from atari_saliency.agents.importers.sb3_policy import Sb3Model

        return Sb3Model(model, options, entry)
    if _is_instance(model, "torch.nn", "Module"):
        from atari_saliency.agents.importers.torch_module import TorchModule

        return TorchModule(model, options, entry)
    return CallableModel(model, entry)


def _kind_of(path: Path) -> FileKind | None:
    """Return the kind of a model file. A name such as ppo_lr0.001 has a dot, so Stable-Baselines3 gave it no suffix."""
    if path.suffix.lower() in BY_SUFFIX:
        return BY_SUFFIX[path.suffix.lower()]
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            members = {Path(name).name for name in archive.namelist()}
        return next((kind for member, kind in BY_MEMBER.items() if member in members), None)
    with path.open("rb") as file:
        return BY_FIRST_BYTE.get(file.read(1))


def is_lerobot_policy(path: Path) -> bool:
    """Say whether this is the folder of a LeRobot policy, which keeps its processors beside its weights."""
    return (path / "policy_preprocessor.json").is_file()


def _read_file(path: Path, options: ImportOptions, has_environment: bool) -> LiveModel | PublishedNetwork:
    if is_lerobot_policy(path):
        from atari_saliency.agents.importers.lerobot_policy import LeRobotPolicy

        return LeRobotPolicy(path, options)
    refuse_oversized(path)
    match kind := _kind_of(path):
        case "keras" | "h5":
            return KerasModel(path, options.trusted, suffix=f".{kind}")
        case "onnx":
            return OnnxModel.read(path)
        case "sb3" if has_environment or options.trusted:
            from atari_saliency.agents.importers.sb3_policy import Sb3Model

            return Sb3Model.read(path, options)
        case "sb3":
            return read_stable_baselines3(path)
        case "torch":
            return read_cleanrl(path, options)
    raise InputError(
        f"cannot tell what {path} holds; give a file of Keras, Stable-Baselines3, CleanRL or ONNX, or module:function"
    )


def open_source(source: Source, options: ImportOptions, has_environment: bool) -> LiveModel | PublishedNetwork:
    """Open a model, a file or a `module:function` with the importer that fits it."""
    # Keras and Stable-Baselines3 import TensorFlow before we do.
    configure_tensorflow()
    model: LiveModel | PublishedNetwork
    is_file = not is_model(source) and not is_entry(source)
    if is_file:
        model = _read_file(Path(source), options, has_environment)
    elif is_entry(source):
        model = _live(_model_behind(source), options, source)
    else:
        model = _live(source, options, None)
    if options.checkpoint and model.kind != "torch":
        raise InputError("`checkpoint` is for a PyTorch module, or a function that builds one; leave it out")
    if options.trusted and not (is_file and model.kind in ("keras", "sb3")):
        raise InputError("`trusted` is for a file of Keras or Stable-Baselines3; leave it out")
    return model


def further_files(path: Path) -> list[Path]:
    """Return the files that a model file needs beside itself."""
    return weight_files(path) if path.is_file() and _kind_of(path) == "onnx" else []


def load_foreign(folder: Path) -> Agent:
    """Load the agent of a folder that holds a model file or names a function."""
    spec, stored = storage.read_description(folder)
    options = ImportOptions(trusted=stored.get("trusted", False))
    if stored["kind"] == CallableModel.kind:
        model: Any = CallableModel(_model_behind(stored["entry"]), stored["entry"])
    else:
        source = stored.get("entry") or stored.get("folder") or folder / stored["file"]
        if "digest" in stored and not (Path(source).is_dir() and path_digest(Path(source)) == stored["digest"]):
            raise InputError(f"{source} is gone, or has changed since this agent was imported from it; import it again")
        model = open_source(source, options, has_environment=True)
    model.restore(folder)
    signature = Signature.parse(with_memory_shapes(stored["signature"]), str(folder))
    call = model.call(signature, Feed(spec.game, model.takes_dicts))
    agent = Agent(spec, call, *storage.read_level(folder), model.engine)
    agent.own_code = model.own_code
    return agent
