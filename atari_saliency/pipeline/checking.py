"""Find every mistake in params.yaml that can be found before long work starts."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from atari_saliency.agents import storage
from atari_saliency.agents.spec import Level
from atari_saliency.core.errors import InputError
from atari_saliency.experiments.interface import Plan, results_of
from atari_saliency.games.spec import GameSpec
from atari_saliency.pipeline import paths
from atari_saliency.pipeline.agents import make_agent, refuse_bad_recipe
from atari_saliency.pipeline.dag import refuse_stale_dag
from atari_saliency.pipeline.params import Params
from atari_saliency.results.protocol import refuse_empty_percentages


@dataclass(frozen=True)
class _Inspected:
    game: GameSpec
    level: Level = Level.LAYERS
    limit: str = ""
    """Why the level is no higher."""


def _inspect(params: Params, name: str) -> Plan[_Inspected]:
    """Check that the agent can be made, without training it."""
    if not params.agent(name).file:
        refuse_bad_recipe(params, name)
        return _Inspected(params.recipe(name).game)
    with tempfile.TemporaryDirectory() as scratch:
        yield from make_agent(params, name, Path(scratch, name))
        spec, _ = storage.read_description(Path(scratch, name))
        return _Inspected(spec.game, *storage.read_level(Path(scratch, name)))


def _check_row(params: Params, name: str, agent: str, inspected: _Inspected) -> None:
    try:
        params.method(name).refuse_misfit(inspected.game, inspected.level, inspected.limit)
    except InputError as error:
        raise error.at(f"methods.{name}.agents lists {agent}") from None
    plan = params.plan(name, agent)
    if "randomisation" in plan.offline_checks and inspected.level < Level.LAYERS:
        raise InputError(
            f"methods.{name}: the randomisation check needs the layers of {agent}, but {inspected.limit}; leave it out"
        )
    pixels = inspected.game.pixels
    refuse_empty_percentages(params.protocol_of(agent).percentages, pixels, f"protocol.percentages, on {agent}")
    refuse_empty_percentages(plan.extra_percentages, pixels, f"methods.{name}.deletion.extra_percentages, on {agent}")


def _check_assessment(params: Params, agent: str, inspected: _Inspected) -> None:
    refuse_empty_percentages(
        params.assessment_of(agent).percentages, inspected.game.pixels, f"assessment.percentages, on {agent}"
    )
    fitting = [name for name in params.assessed_methods(agent) if params.method(name).level <= inspected.level]
    for name in fitting:
        try:
            params.method(name).refuse_misfit(inspected.game, inspected.level, inspected.limit)
        except InputError as error:
            raise error.at(f"methods.{name}, assessed on {agent}") from None
    if not fitting:
        raise InputError(
            f"assessment.agents lists {agent}, but no method under `methods` is assessed on it; add one that it can run"
        )


def check_study(params: Params) -> Plan[None]:
    for name in params.methods:
        params.method(name)
        params.plan(name, None)
        params.assessed_games(name, None)
    if not params.rows() and not params.assessed_agents:
        raise InputError("no method lists an agent; add one, as in `methods.lrp.agents: [agent2]`")
    if params.verdict.borrow and not paths.published_runs():
        raise InputError(f"verdict.borrow is true, but there is no run in {paths.PUBLISHED}; set it to false")
    found = yield from results_of(_inspect(params, name) for name in params.agents)
    agents = dict(zip(params.agents, found, strict=True))
    for agent, name in params.rows():
        _check_row(params, name, agent, agents[agent])
    for agent in params.assessed_agents:
        _check_assessment(params, agent, agents[agent])
    refuse_stale_dag(params)
