"""The commands that need only an agent: explain, play and import."""

import json
import sys
from argparse import Namespace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from atari_saliency import api
from atari_saliency.agents.agent import Agent
from atari_saliency.agents.player import play
from atari_saliency.core.errors import InputError, unknown
from atari_saliency.core.files import prints_to_stderr, refuse_bad_output, refuse_unwritable, replacing
from atari_saliency.core.settings import Json
from atari_saliency.environments.rollout import (
    LOCKSTEP,
    RANDOM_POLICY,
    StepCounter,
    Trajectory,
    distinct_episodes,
    rollout,
)
from atari_saliency.environments.rules import Rules, usual_rules
from atari_saliency.jobs.job import in_groups
from atari_saliency.jobs.progress import step_counter
from atari_saliency.methods.given_states import as_batch, read_states
from atari_saliency.methods.registry import find_variant, variant_name
from atari_saliency.pipeline.yaml_files import parse_yaml


def agent_settings(arguments: Namespace) -> Json:
    given = {key: value for key, value in vars(arguments).items() if key in api.AGENT_SETTINGS and value is not None}
    if "serve" in given:
        given["serve"] = None if given["serve"].lower() == "none" else given["serve"].upper()
    if "crop" in given:
        given["crop"] = given["crop"] or None
    return given


def agent_inputs(arguments: Namespace) -> list[object]:
    return [arguments.agent, arguments.checkpoint]


def _load(arguments: Namespace) -> Agent:
    return api.load_agent(arguments.agent, arguments.game, **agent_settings(arguments))


def method_settings(assignments: list[str]) -> Json:
    settings = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set {assignment} has no value; write it like --set masks=8000")
        settings[key.strip()] = parse_yaml(value, f"--set {assignment}")
    return settings


def chosen_methods(arguments: Namespace, default: dict[str, tuple[str, Json]]) -> dict[str, tuple[str, Json]]:
    names = list(map(variant_name, arguments.method))
    methods = {name: (name, {}) for name in names} if names else default
    for key, value in method_settings(arguments.set).items():
        name, _, setting = key.rpartition(".")
        if not name and len(methods) != 1:
            raise InputError(f"--set {key} does not say which method it is for; write it like --set rise.masks=500")
        name = variant_name(name) if name else next(iter(methods))
        if name not in methods:
            raise unknown("method", name, methods).at(f"--set {key}")
        methods[name] = name, {**methods[name][1], setting: value}
    return methods


def explain(arguments: Namespace) -> None:
    method = find_variant(arguments.method, method_settings(arguments.set))
    method.refuse_unless_per_frame(arguments.per_frame)
    out = arguments.out
    refuse_bad_output(out, [".npy"], [arguments.states, *agent_inputs(arguments)])
    states, further = read_states(arguments.states)
    agent = _load(arguments)
    method.refuse_misfit(agent.access)
    batch = as_batch(agent, method, states, **further)
    api.make_ready(agent, method)
    with replacing(out) as scratch, scratch.open("wb") as file:
        # Each chunk goes straight to the file, so memory does not grow with the states.
        shape = batch.observations.shape[:3]
        if arguments.per_frame:
            shape += (agent.spec.game.layout.frames,)
        header = {"descr": np.dtype(np.float32).str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        for chunk in tqdm(list(batch.chunks()), unit="chunk", leave=False, disable=None):
            file.write(method(agent, chunk, arguments.per_frame).tobytes())
    print(f"Wrote {len(batch)} {method.name} maps to {out}")


def _whole_games(agent: Agent, rules: Rules, seeds: range) -> list[Trajectory]:
    with step_counter("Playing") as counter:
        return [
            each
            for some in in_groups(seeds, LOCKSTEP)
            for each in play(agent, rules, some, StepCounter(counter.update))
        ]


def _mean_score(games: list[Trajectory]) -> float:
    return float(np.mean([game.episode_return for game in games]))


def _mention_random_actions(arguments: Namespace) -> None:
    if arguments.random_actions:
        rules = Rules()
        print(
            f"{100 * rules.random_share:g} % of the actions in each game's first {rules.random_steps} steps were "
            "random, so that games differ; --no-random-actions turns that off.",
            file=sys.stderr,
        )


def play_agent(arguments: Namespace) -> None:
    seeds = range(arguments.seed, arguments.seed + arguments.games)
    with prints_to_stderr():
        agent = _load(arguments)
        games = _whole_games(agent, usual_rules(agent.spec.game, arguments.steps, arguments.random_actions), seeds)
    if arguments.json:
        columns = {"scores": [game.episode_return for game in games], "ends": [game.end for game in games]}
        print(json.dumps({**columns, "steps": list(map(len, games)), "distinct_games": distinct_episodes(games)}))
        return
    for game in games:
        ending = {"over": "", "idle": ", ended as idle", "limit": ", cut by --steps"}[game.end]
        print(f"seed {game.seed}: {game.episode_return:g} points in {len(game)} steps{ending}")
    print(f"mean {_mean_score(games):.1f} over {len(games)} games, {distinct_episodes(games)} of them distinct")
    _mention_random_actions(arguments)


def import_agent(arguments: Namespace) -> None:
    out = arguments.out or Path("agents", Path(arguments.file.partition(":")[0]).stem)
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} exists already; remove it, or name another folder with --out")
    refuse_unwritable(out)
    imported = api.import_agent(arguments.file, arguments.game, agent_settings(arguments))
    seeds = range(arguments.games)
    print(f"playing {len(seeds)} whole games to check the import", file=sys.stderr)
    rules = usual_rules(imported.spec.game, arguments.steps, arguments.random_actions)
    games = _whole_games(imported.agent, rules, seeds)
    score = _mean_score(games)
    chance = _mean_score(rollout(RANDOM_POLICY, imported.spec.game, rules, seeds))
    with replacing(out) as folder:
        imported.save(folder, score={"mean": round(score, 1), "scores": [game.episode_return for game in games]})
    print(f"Score over {len(games)} games: {score:.1f}. Chance: {chance:.1f}.")
    _mention_random_actions(arguments)
    print("If that is far below the score that you know, check the preprocessing: `atari-saliency import --help`.")
    if imported.agent.limit:
        print(f"Some methods will refuse it: {imported.agent.limit}.")
    print(f"Wrote {out}")
