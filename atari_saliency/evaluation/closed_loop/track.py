"""Closed-loop deletion in a study: its results, their checks, and what is published beside them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from atari_saliency.agents import storage
from atari_saliency.agents.references import AgentRef
from atari_saliency.agents.spec import Access, Level
from atari_saliency.core.errors import InputError
from atari_saliency.core.files import read_json, write_bytes
from atari_saliency.core.settings import Json
from atari_saliency.evaluation.closed_loop import paths, stages
from atari_saliency.evaluation.closed_loop.deletion import Shown
from atari_saliency.evaluation.closed_loop.measuring import measure_agent
from atari_saliency.evaluation.closed_loop.params import methods_on, plan_of, protocol_of, recording_plan
from atari_saliency.evaluation.closed_loop.protocol import Protocol
from atari_saliency.evaluation.closed_loop.records import Baselines, ClosedLoopProvenance, ClosedLoopResult
from atari_saliency.evaluation.examples import Clip, ReportData, agreements
from atari_saliency.evaluation.track import IsCurrent, Named, Track
from atari_saliency.jobs.job import Workflow
from atari_saliency.methods.deletion import refuse_empty_percentages
from atari_saliency.methods.references import MethodRef
from atari_saliency.pipeline import paths as study
from atari_saliency.pipeline.agents import Inspected
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.published import Run
from atari_saliency.pipeline.stages import Stage, Work


def _check(params: Params, agent: str, name: str, access: Access) -> None:
    try:
        access.environment.refuse_unrepeatable("closed-loop deletion")
        params.method(name).refuse_misfit(access)
    except InputError as error:
        raise error.at(f"methods.{name}.agents lists {agent}") from None
    plan = plan_of(params, agent, name)
    if "randomisation" in plan.offline_checks and access.level < Level.LAYERS:
        raise InputError(
            f"methods.{name}: the randomisation check needs the layers of {agent}, but {access.limit}; leave it out"
        )
    pixels = access.environment.layout.pixels
    refuse_empty_percentages(protocol_of(params, agent).percentages, pixels, f"protocol.percentages, on {agent}")
    refuse_empty_percentages(plan.extra_percentages, pixels, f"methods.{name}.deletion.extra_percentages, on {agent}")


def _maps_shown(agent: str, methods: Sequence[str], with_deletions: bool = True) -> ReportData:
    spec, _ = storage.read_description(study.agent(agent))
    recording = stages.read_recording(agent)
    maps = {method: stages.read_maps(agent, method) for method in methods}
    batch = recording.states[recording.clip]
    files = {method: paths.examples(agent, method) for method in methods if with_deletions}
    clip = Clip(
        observations=spec.game.layout.shown(batch.observations),
        screens=batch.colour,
        steps=batch.steps,
        actions=[spec.game.action_text(action) for action in batch.actions],
        maps={method: stored.at(recording.clip) for method, stored in maps.items()},
        deleted={method: own for method, file in files.items() if (own := Shown.read(file).clip)},
    )
    return ReportData(clip=clip, agreement=agreements({name: each.at(recording.spread) for name, each in maps.items()}))


class ClosedLoopTrack(Track):
    result_type = ClosedLoopResult
    made = paths.RESULTS
    committed = Path("metrics/games")
    metrics = Path("metrics/auc")
    verdict_deps = (paths.RECORDINGS, paths.BASELINES, paths.MAPS, paths.RESULTS, paths.EXAMPLES)
    section = "protocol"
    decisive_keys = ("percentages", "step_limit", "lead_in", "fill")

    def measure(
        self, agent: AgentRef, settings: Json, methods: Mapping[str, MethodRef]
    ) -> Workflow[dict[str, ClosedLoopResult]]:
        """Outside a study."""
        protocol = Protocol.parse(settings, "")
        agent.spec.game.refuse_unrepeatable("closed-loop deletion")
        refuse_empty_percentages(protocol.percentages, agent.spec.game.layout.pixels, "percentages")
        return measure_agent(agent, protocol, methods)

    def planned(self, params: Params) -> list[Named]:
        recording_plan(params)
        for agent in (None, *params.agents):
            protocol_of(params, agent)
        for name in params.methods:
            plan_of(params, None, name)
        return [(agent, name) for agent in params.agents for name in methods_on(params, agent)]

    def check(self, params: Params, agents: Mapping[str, Inspected]) -> None:
        for agent, name in self.planned(params):
            _check(params, agent, name, agents[agent].access)

    def stages(self, params: Params) -> list[Stage]:
        return list(stages.describe(params))

    @property
    def works(self) -> Mapping[str, Work]:
        return {"record": stages.record, "saliency": stages.saliency, "deletion": stages.deletion}

    def stage_params(self, params: Params) -> tuple[dict[Path, object], object]:
        files: dict[Path, object] = {}
        for name, agent in params.agents.items():
            read = [params.sections.protocol | agent.protocol, params.sections.recording]
            files[study.stage_params("record", name)] = read if methods_on(params, name) else None
        for name, method in params.methods.items():
            files[study.stage_params("saliency", name)] = params.written_method(name)
            files[study.stage_params("deletion", name)] = [params.written_method(name), method.deletion]
        return files, {name: method.agents for name, method in params.methods.items() if method.agents}

    def stages_behind(self, agent: str, method: str) -> list[str]:
        return [f"record_episode@{agent}", f"saliency_{method}@{agent}", f"deletion_{method}@{agent}"]

    def provenance(self, params: Params, agent: str, method: str) -> ClosedLoopProvenance:
        return ClosedLoopProvenance(
            agent=params.agent_ref(agent).identity,
            method=params.method_ref(method).identity,
            versions=self.versions,
            protocol=protocol_of(params, agent),
            plan=plan_of(params, agent, method),
        )

    def settings_of(self, result: ClosedLoopResult) -> Json:
        return result.provenance.protocol.plain()

    def settings_for(self, params: Params, agent: str) -> Json:
        return protocol_of(params, agent).plain()

    def seconds(self, params: Params) -> dict[Named, float]:
        files = {named: paths.seconds(*named) for named in self.planned(params)}
        return {
            named: read_json(file, "delete it")["seconds_per_map"] for named, file in files.items() if file.exists()
        }

    def report_data(self, agent: str, methods: Sequence[str]) -> ReportData:
        return _maps_shown(agent, methods) | ReportData(
            random_scores=Baselines.read(paths.baselines(agent)).random_scores
        )

    def _published_baselines(self, run: Run, agent: str) -> Path:
        return run.folder / paths.BASELINES.name / f"{agent}.json"

    def published_report_data(self, run: Run, agent: str) -> ReportData:
        file = self._published_baselines(run, agent)
        return ReportData(random_scores=Baselines.read(file).random_scores if file.exists() else [])

    def _has_maps_of(self, params: Params, agent: str, method: str, result: ClosedLoopResult) -> bool:
        """Its games may be fewer or more."""
        wanted = self.provenance(params, agent, method)
        as_played = wanted.model_copy(update={"protocol": result.provenance.protocol, "plan": result.provenance.plan})
        return self.is_comparable(params, agent, result) and not result.provenance.stale_against(as_played)

    def publish_report_data(
        self, params: Params, run: Run, done: list[Named], is_current: IsCurrent
    ) -> dict[str, ReportData]:
        """The clip of each agent whose methods all have current maps here, even if their games were played elsewhere.

        The times of those maps replace the other machines', because methods compare only on one.
        """
        for agent in dict(done):
            write_bytes(self._published_baselines(run, agent), paths.baselines(agent).read_bytes())
        facts = run.map_facts()
        seconds = self.seconds(params)
        shown = {}
        for agent, results in self.published(run).items():
            with suppress(InputError):
                mapped = all(is_current(agent, self.stages_behind(agent, name)[:-1]) for name in results)
                if mapped and all(self._has_maps_of(params, agent, *item) for item in results.items()):
                    is_played_here = all(is_current(agent, self.stages_behind(agent, name)) for name in results)
                    maps = _maps_shown(agent, list(results), is_played_here)
                    shown[agent] = ReportData(clip=maps.clip)
                    facts.agreement[agent] = maps.agreement
                    if all((agent, name) in seconds for name in results):
                        facts.seconds.setdefault(agent, {}).update({name: seconds[agent, name] for name in results})
        run.write_map_facts(facts)
        return shown
