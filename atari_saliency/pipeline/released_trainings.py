"""A migration: trainings of earlier releases move to the keys under which this one looks for them.

Release 0.1 keyed a training on its params alone, 0.2 also on the raw bytes of its code, and 0.3 on a digest of its
code. Their trainers do what ours does. If that ends, their finished trainings still open as agents, and this
module must stop taking them for ours.
"""

import hashlib
from pathlib import Path

from atari_saliency.agents import storage
from atari_saliency.agents.storage import AgentFiles
from atari_saliency.core.errors import InputError
from atari_saliency.core.files import checksum, files_in, fingerprint
from atari_saliency.core.own_code import local_source
from atari_saliency.core.records import encode
from atari_saliency.jobs.job import job_key, machine
from atari_saliency.jobs.store import TRAININGS, Store
from atari_saliency.pipeline import paths
from atari_saliency.pipeline.agents import training_of
from atari_saliency.pipeline.params import Params
from atari_saliency.training.run import TrainAgent, Training

TRAINER_OF_0_2 = "70ed9d4f575e3977"
JOB_OF_0_2 = "42dd0a74db2c29c6"
TRAINER_OF_0_3 = "01376779eececd16"
JOB_OF_0_3 = "cb06f70e0e6537ee"


def _raw_digest(files: list[Path]) -> str | None:
    contents = [
        file.read_bytes().replace(b"\r\n", b"\n") if file.suffix == ".py" else file.read_bytes() for file in files
    ]
    digests = b"".join(hashlib.sha256(each).digest() for each in contents)
    return hashlib.sha256(digests).hexdigest()[:16] if files else None


def _is_released_result(folder: Path, training: Training, users_files: list[Path]) -> bool:
    try:
        card = storage.read_card(folder)
    except InputError:
        return False
    *earlier, last = card.get("runs") or [{}]
    same_run = last.get("params") == training.params and earlier == training.start_card["runs"]
    if card.get("trainer") == TRAINER_OF_0_3:
        # Its card says too little of the user's own code. The store's key has all of it, and is tried first.
        return same_run and not users_files
    same_code = card.get("code", card.get("sources")) in (
        _raw_digest(users_files),
        users_files and checksum(*users_files),
    )
    return "trainer" not in card and same_run and same_code


def adopt_released_training(params: Params, name: str) -> None:
    """Call it before the agent's stage runs, since DVC first deletes models/<agent>."""
    store = Store.from_environment()
    training = training_of(params, name)
    named = [*filter(None, map(local_source, params.agent_entries(name))), *params.agent_files(name)]
    users_files = [file for path in named for file in files_in(path)]
    in_0_2 = f"{training.of_params}-{fingerprint([TRAINER_OF_0_2, _raw_digest(users_files), training.own_frames])}"
    in_0_3 = training.key_under(TRAINER_OF_0_3)
    in_0_1 = [] if training.own_frames else [training.of_params]
    for released in (in_0_3, in_0_2, *in_0_1):
        if (store.checkpoints / released).is_dir() and not training.folder.exists():
            (store.checkpoints / released).rename(training.folder)

    key = job_key(TrainAgent.of(training))
    released_keys = (
        fingerprint([["TrainAgent", {"fingerprint": in_0_3}], JOB_OF_0_3, machine()]),
        fingerprint(["TrainAgent", {"fingerprint": in_0_2}, JOB_OF_0_2, machine(), None]),
    )
    for released_key in released_keys:
        if (finished := store.file(f"{TRAININGS}/{released_key}")).exists() and not store.file(key).exists():
            finished.replace(store.file(key))
    if not store.file(key).exists() and _is_released_result(paths.agent(name), training, users_files):
        store.put(key, encode(AgentFiles, AgentFiles.of(paths.agent(name))))
