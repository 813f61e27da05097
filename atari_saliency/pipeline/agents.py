"""Make an agent's folder: from a shipped one, by training, or from a user's file."""

import shutil
import tempfile
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import psutil

from atari_saliency.agents import storage
from atari_saliency.agents.importers.on_recordings import copy_on_recordings
from atari_saliency.agents.importers.trial_episodes import ImportAgent
from atari_saliency.agents.references import AgentRef, probed_agent
from atari_saliency.agents.sources import ShippedStates
from atari_saliency.agents.spec import Access
from atari_saliency.agents.storage import AgentFiles
from atari_saliency.core.code import files_digest, library_digest, path_digest
from atari_saliency.core.errors import InputError, unknown
from atari_saliency.core.files import SHIPPED_AGENTS, array_digest, fingerprint, read_json, replacing, write_json
from atari_saliency.core.own_code import own_files
from atari_saliency.core.records import write_record
from atari_saliency.core.settings import Json
from atari_saliency.environments.background import random_frames
from atari_saliency.evaluation.assessment import prepare_tests
from atari_saliency.jobs.job import Workflow, result_of
from atari_saliency.jobs.scheduler import open_scheduler
from atari_saliency.jobs.store import Store
from atari_saliency.pipeline import paths
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.planning import assessment_of
from atari_saliency.pipeline.yaml_files import differences, read_yaml
from atari_saliency.training.run import Training, train_agent

CIRCUMSTANCES = ("commits", "core_hours")
"""What a card says of a training that does not change its weights. In models/<agent> it would make stages stale."""
CODE_KEYS = ("code", "runner_code", "sources", "trainer", "placement")


def _refuse_unlike_shipped(params: Params, name: str) -> None:
    folder = paths.PRETRAINED / name
    recipe = params.recipe(name)
    mode = params.agent(name).mode
    if not folder.is_dir():
        raise InputError(f"agents.{name}.mode is {mode}, but there is no {folder}; use `mode: scratch`")
    card = storage.read_card(folder)
    changed = differences(card["runs"][-1]["params"], recipe.plain())
    if mode == "continue":
        changed = [item for item in changed if item[0].startswith("game.") or item[0] == "training.algorithm"]
        least = card["step"] + recipe.training.steps_before_learning
        if not changed and recipe.training.steps <= least:
            raise InputError(
                f"agents.{name} already has {card['step']:,} steps; to learn more, raise training.steps above {least:,}"
            )
    if changed:
        key, shipped, wanted = changed[0]
        modes = "`mode: scratch`" if mode == "continue" else "`mode: continue` or `mode: scratch`"
        raise InputError(
            f"agents.{name}.{key} is {wanted}, but the shipped agent had {shipped}; restore it, or train with {modes}"
        )


def refuse_bad_recipe(params: Params, name: str) -> None:
    """Refuse a training that could not run here."""
    mode = params.agent(name).mode
    recipe = params.recipe(name)
    if mode == "scratch":
        recipe.game.open().reset(0)
    else:
        _refuse_unlike_shipped(params, name)
    needed = recipe.training.memory(recipe.game)
    present = psutil.virtual_memory().total
    if mode != "shipped" and needed > present:
        raise InputError(
            f"agents.{name}.training.buffer takes {needed / 2**30:,.0f} GiB, and this machine has "
            f"{present / 2**30:,.0f}; lower it to below {present // recipe.game.layout.pixels:,}"
        )


def _given_folder(params: Params, name: str) -> Path | None:
    entry = params.agent(name)
    folder = params.agent_folder(name)
    if folder and (entry.view.keys() - {"data"} or entry.options):
        raise InputError(
            f"agents.{name}: the folder {folder} carries its own settings; remove `game`, `env` and `options`"
        )
    if folder and folder.resolve() == paths.agent(name).resolve():
        raise InputError(
            f"agents.{name}: DVC overwrites {paths.agent(name)}; move the folder, to agents/{name} for one"
        )
    return folder


def training_of(params: Params, name: str) -> Training:
    """Return the training that params describe for this agent."""
    recipe = params.recipe(name)
    trained = [other for other, entry in params.agents.items() if entry.is_trained_here]
    return Training(
        recipe.game,
        recipe.training,
        Store.from_environment().checkpoints,
        start=paths.PRETRAINED / name if params.agent(name).mode == "continue" else None,
        declared=params.agent_files(name),
        name=name,
        line=1 + trained.index(name) if name in trained else 0,
    )


def _agent_files(params: Params, name: str) -> Workflow[AgentFiles]:
    entry = params.agent(name)
    if folder := _given_folder(params, name):
        storage.read_card(folder)
        if not entry.data:
            return AgentFiles.of(folder)
        with tempfile.TemporaryDirectory() as scratch:
            copy_on_recordings(folder, entry.data, Path(scratch))
            return AgentFiles.of(Path(scratch))
    if entry.file:
        contents = files_digest(params.agent_sources(name))
        block = ImportAgent(entry.file, entry.view, params.import_options(name), contents, f"agents.{name}")
        return (yield from result_of(block))
    refuse_bad_recipe(params, name)
    if entry.is_trained_here:
        return (yield from train_agent(training_of(params, name)))
    return AgentFiles.of(paths.PRETRAINED / name)


def make_agent(params: Params, name: str, out: Path) -> Workflow[str]:
    """Write the agent's folder to `out`. Returns what to tell the user about it."""
    files = yield from _agent_files(params, name)
    with replacing(out) as folder:
        files.write(folder)
        if params.agent(name).is_trained_here:
            card = storage.read_card(folder)
            write_json(paths.training_facts(name), _taken_circumstances(card))
            storage.write_card(folder, **card)
        yield from _name_the_code(params, name, folder)
    return files.note


def _name_the_code(params: Params, name: str, folder: Path) -> Workflow[None]:
    """Name the agent's code and device on its card, so that a change to either reruns all that follows."""
    agent = yield from probed_agent(AgentRef.of_folder(folder, params.agent_files(name)))
    digests = {
        "code": agent.probe and fingerprint([agent.probe, agent.identity.files]),
        "runner_code": agent.runner_code,
        "placement": agent.identity.placement.plain(),
        "trainer": params.agent(name).is_trained_here and library_digest(Training.__module__),
    }
    card = {key: value for key, value in storage.read_card(folder).items() if key not in CODE_KEYS}
    storage.write_card(folder, **card, **{key: digest for key, digest in digests.items() if digest})


@dataclass(frozen=True)
class Inspected:
    """What is known of an agent before it is trained."""

    access: Access
    own_code: str
    """A digest that changes with all that the user's code reads."""


def _refuse_missing_environment(access: Access, name: str) -> None:
    """Refuse an environment whose package is missing, which copying a folder would not show."""
    try:
        with closing(access.environment.open()) as env:
            env.reset(0)
    except InputError as error:
        raise error.at(f"agents.{name}") from None


def inspect_agent(params: Params, name: str) -> Workflow[Inspected]:
    """Check that the agent can be made, without training it."""
    entries = params.agent_entries(name)
    if not params.agent(name).file:
        refuse_bad_recipe(params, name)
        environment = params.recipe(name).game
        frames = entries and array_digest(random_frames(environment, 64))
        return Inspected(Access(environment), fingerprint([frames, own_files(entries)]))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, name)
        yield from make_agent(params, name, folder)
        access = storage.read_access(folder)
        if params.agent_folder(name) and not entries:
            _refuse_missing_environment(access, name)
        return Inspected(access, path_digest(folder))


def find_agent_folder(name: str) -> Path:
    """Return the folder for a bare name: the agent of the study that we are in, or else the library's."""
    here = Path.cwd()
    study = next((each for each in (here, *here.parents) if (each / paths.SCRIPTS / "verdict.py").is_file()), None)
    entries = Params(read_yaml(study / paths.PARAMS)).agents if study else {}
    if study and (entry_name := next((each for each in entries if each.casefold() == name.casefold()), None)):
        entry = entries[entry_name]
        given = (
            paths.PRETRAINED / entry_name if entry.mode == "shipped" else Path(entry.file or paths.agent(entry_name))
        )
        for folder in (study / given, study / paths.agent(entry_name)):
            if (folder / storage.DESCRIPTION).is_file() and not (entry.data and folder == study / given):
                return folder
        raise InputError(f"this study's agent {entry_name} has not been made yet; run `dvc repro train_{entry_name}`")
    libraries = [SHIPPED_AGENTS, *([study / paths.PRETRAINED] if study else [])]
    shipped = {folder.name.casefold(): folder for library in libraries for folder in library.glob("*/")}
    if name.casefold() not in shipped:
        raise unknown("agent", name, {*shipped, *entries})
    return shipped[name.casefold()]


def _taken_circumstances(card: Json) -> Json:
    run = card["runs"][-1]
    return {"checksum": card["checksum"], "run": {key: run.pop(key) for key in CIRCUMSTANCES if key in run}}


def ship(params: Params, name: str) -> Json:
    """Put the agent's best checkpoint, finished or not, into models/pretrained. Returns its card."""
    if params.agent(name).file:
        raise InputError(f"{name} comes from a file; only agents that were trained here can be shipped")
    training = training_of(params, name)
    finished = paths.agent(name)
    out = paths.PRETRAINED / name
    if training.has_checkpoint:
        training.export(out)
    elif finished.is_dir() and storage.read_card(finished).get("runs", [{}])[-1].get("params") == training.params:
        card = storage.read_card(finished)
        if paths.training_facts(name).exists():
            facts = read_json(paths.training_facts(name), "delete it")
            card["runs"][-1] |= facts["run"] if facts["checksum"] == card["checksum"] else {}
        with replacing(out) as folder:
            shutil.copytree(finished, folder, copy_function=shutil.copyfile)
            storage.write_card(folder, **card)
    else:
        raise InputError(f"no training of {name} with these params was found; run `dvc repro train_{name}` first")
    return storage.read_card(out)


@dataclass(frozen=True)
class _Collecting(ShippedStates):
    """Keeps every record that an assessment would look for among the shipped ones."""

    records: dict[str, object] = field(default_factory=dict)

    def shipped_or(self, name: str, kind: type[Any], making: Workflow[Any]) -> Workflow[Any]:
        self.records[name] = yield from super().shipped_or(name, kind, making)
        return self.records[name]


def ship_evaluation_states(params: Params, name: str) -> Path:
    """Keep an agent's states, and what the tests prepare from them, in the study. Return their folder."""
    plan = assessment_of(params, name)
    with tempfile.TemporaryDirectory() as scratch, open_scheduler("Preparing") as scheduler:
        scheduler.run(make_agent(params, name, Path(scratch, name)))
        agent = replace(AgentRef.of_folder(Path(scratch, name)), reference_episodes=plan.reference_episodes)
        if agent.own_entries:
            raise InputError(
                f"{name} runs your own code, which its states would outlive; they stay in the store instead"
            )
        scheduler.run(prepare_tests(source := _Collecting(agent), plan))
    for file, record in source.records.items():
        write_record(source.folder / file, type(record), record, tight=True)
    return source.folder
