"""Set up the peers' environment and talk to their processes."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np

from atari_saliency import Batch
from atari_saliency.methods.object_shapley import find_objects

HERE = Path(__file__).parent


def peers_python(given: Path | None) -> Path:
    if given:
        return given
    folder = HERE / ".peers"
    if not (folder / "installed").exists():
        print(f"Installing the peers into {folder}", flush=True)
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", "-r", HERE / "requirements.txt"], check=True)
        (folder / "installed").touch()
    return folder / "bin/python"


class Peer:
    """A peer's process. It inherits this one's core and thread settings, and works only while we wait for it."""

    def __init__(self, name: str, python: Path, weights: Path, usual: np.ndarray, scratch: Path) -> None:
        self._usual = usual
        self.name, self._scratch, self._log = name, scratch, scratch / f"{name}.log"
        with self._log.open("w") as log:
            command: list[Path | str] = [python, HERE / "peer.py", name, weights]
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True
            )

    def explain(self, method: str, states: Batch, settings: dict[str, Any], batch: int) -> tuple[np.ndarray, float]:
        """The maps, and the seconds that they took inside the peer's process."""
        inputs, out = self._scratch / "inputs.npz", self._scratch / "maps.npy"
        # The peers get our objects ready made, while our own time includes finding them.
        objects = [find_objects(stack, 0) for stack in states.observations] if method == "object_shapley" else []
        start = self._usual if settings.get("baseline") == "usual" else np.zeros_like(self._usual)
        np.savez(inputs, x=states.observations / np.float32(255), actions=states.actions, objects=objects, start=start)
        request = {"method": method, "settings": settings, "batch": batch, "inputs": str(inputs), "out": str(out)}
        print(json.dumps(request), file=self._process.stdin, flush=True)
        assert self._process.stdout
        if not (reply := self._process.stdout.readline()):
            raise RuntimeError(f"{self.name} failed:\n{self._log.read_text()[-2000:]}")
        return np.load(out), float(reply)

    def close(self) -> None:
        self._process.communicate()
