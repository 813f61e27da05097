"""The stages that make an agent, and that probe the user's methods on it."""

from collections.abc import Iterator, Mapping, Sequence

from atari_saliency.agents import references, storage
from atari_saliency.agents.engines.choice import asked_placement
from atari_saliency.agents.importers.trial_episodes import ImportAgent
from atari_saliency.core.code import library_digest
from atari_saliency.core.files import fingerprint, read_csv, replacing, write_csv, write_text
from atari_saliency.jobs.job import Workflow, results_of
from atari_saliency.methods.references import ready_method
from atari_saliency.pipeline import paths
from atari_saliency.pipeline.agents import Inspected, make_agent
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.planning import MAKING_KEYS, deciding_params, planned
from atari_saliency.pipeline.stages import ITEM, Running, Stage, StageOutput, plot
from atari_saliency.training.run import TrainAgent


def own_methods(params: Params) -> list[str]:
    """Return the names of the methods that run a user's code."""
    return [name for name in params.methods if params.method(name).own_parts]


def describe(params: Params, inspected: Mapping[str, Inspected]) -> Iterator[Stage]:
    """Yield the stages that make and probe agents."""
    for name in params.agents:
        yield _train_stage(params, name, inspected)
    if own_methods(params):
        # Only running the user's code tells which files it reads, so DVC cannot know beforehand what to watch.
        outs = [StageOutput(paths.PROBED / ITEM)]
        yield Stage(
            "probe",
            ("probe", ITEM),
            [paths.agent(ITEM), paths.key("verdict")],
            outs,
            agents=list(params.agents),
            always_changed=True,
        )


def _train_stage(params: Params, name: str, inspected: Mapping[str, Inspected]) -> Stage:
    is_imported = bool(params.agents[name].file)
    deps = []
    outs = [StageOutput(paths.agent(name))]
    if not is_imported:
        curve, cached_curve = paths.training_curves(name)
        outs += [StageOutput(cached_curve), plot(curve, "training", "step", "score", title=f"Training of {name}")]
        deps = [paths.PRETRAINED / name] if (paths.PRETRAINED / name).is_dir() else []

    def key() -> object:
        code = library_digest((ImportAgent if is_imported else TrainAgent).__module__)
        own_code = params.agent_entries(name) and inspected[name].own_code
        return deciding_params(params, name), code, own_code, asked_placement().plain()

    declared = params.present(*(f"agents.{name}.{key}" for key in MAKING_KEYS))
    return Stage(f"train_{name}", ("train", name), deps, outs, key, params.agent_sources(name), declared)


def train(running: Running, agent: str) -> Workflow[str]:
    """Make models/<agent>: copy the shipped agent, train one, or import the user's file."""
    note = yield from make_agent(running.params, agent, paths.agent(agent))
    if not running.params.agent(agent).file:
        curve = read_csv(paths.agent(agent) / storage.CURVE)
        scored: Sequence[Mapping[str, object]] = [point for point in curve if point["score"]]
        for file in paths.training_curves(agent):
            write_csv(file, ("step", "score", "evaluation"), scored or [{"step": 0}])
    return note


def probe(running: Running, agent: str) -> Workflow[None]:
    """Write, for each of the user's methods, a digest of what it reads and gives. Its stages depend on that."""
    params = running.params
    access = storage.read_access(paths.agent(agent))
    wanted = {name.method for name in planned(params) if name.agent == agent}
    used = [name for name in own_methods(params) if name in wanted and not params.method(name).misfit(access)]
    digests = dict.fromkeys(own_methods(params), "not used on this agent")
    if used:
        reference = yield from references.probed_agent(params.agent_ref(agent))
        ready = yield from results_of(ready_method(reference, params.method_ref(name)) for name in used)
        digests |= {
            name: fingerprint([each.probe, each.identity.files]) for name, each in zip(used, ready, strict=True)
        }
    with replacing(paths.PROBED / agent) as folder:
        for name, digest in digests.items():
            write_text(folder / paths.probe(agent, name).name, f"{digest}\n")
