"""Assessments in a study: their params, their one stage for each agent, and their examples."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import create_model

from atari_saliency.agents import storage
from atari_saliency.agents.references import AgentRef
from atari_saliency.agents.sources import SHIPPED
from atari_saliency.agents.spec import Access
from atari_saliency.core.code import files_digest
from atari_saliency.core.errors import InputError
from atari_saliency.core.files import TEMPLATE, read_json, replacing, write_json, write_text
from atari_saliency.core.settings import Count, Json, Settings, Whole
from atari_saliency.evaluation.assessment import measuring
from atari_saliency.evaluation.assessment.measuring import AssessmentRequest, FinishedAssessments
from atari_saliency.evaluation.assessment.records import Assessment, AssessmentPlan, AssessmentProvenance
from atari_saliency.evaluation.assessment.state_test import StateTest
from atari_saliency.evaluation.examples import Examples, ReportData
from atari_saliency.evaluation.interface import MapTest
from atari_saliency.evaluation.results import BEFORE_FILLS, MethodResult, with_versions
from atari_saliency.evaluation.track import IsCurrent, Named, Track
from atari_saliency.jobs.job import Workflow
from atari_saliency.pipeline import paths
from atari_saliency.pipeline.agents import Inspected
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.published import Run
from atari_saliency.pipeline.stages import ITEM, Running, Stage, StageOutput, Work, code_digest
from atari_saliency.reports import pictures

EXAMPLES = "examples.npz"
PUBLISHED_STATES = 2


class _Listed(Settings):
    agents: tuple[str, ...] | None = None


class _MethodShare(Settings):
    games: Whole
    states: Count


def _seconds_file(agent: str) -> Path:
    """No method's name begins with an underscore."""
    return paths.TIMINGS / agent / "_assessed.json"


def _shared_keys(params: Params) -> Json:
    return {key: value for key, value in params.sections.assessment.items() if key != "agents"}


class AssessmentTrack(Track):
    result_type = Assessment
    made = Path("data/assessments")
    committed = Path("metrics/assessments")
    metrics = Path("metrics/trust")
    verdict_deps = (made,)
    section = "assessment"

    def __init__(self, tests: Sequence[StateTest], derived: MapTest, before_versions: Sequence[str]) -> None:
        """`derived` judges from the tests' results. `before_versions` names those that a file of format 1 holds."""
        super().__init__(tests)
        self.versions[derived.name] = derived.version
        self.state_tests = list(tests)
        self._before_versions = list(before_versions)
        fields: Json = {key: (own.annotation, own) for test in tests for key, own in test.plan.model_fields.items()}
        self.plan_type: type[AssessmentPlan] = create_model("Workflow", __base__=AssessmentPlan, **fields)
        self.decisive_keys = ["steps", *(key for test in tests for key in test.decisive_keys)]

    def plan(self, values: Json, where: str = "") -> Json:
        """Validated, and with every test's defaults."""
        return self.plan_type.parse(values, where).plain()

    def refuse_misfit(self, agent: AgentRef, plan: Json) -> None:
        measuring.refuse_misfit(self.state_tests, plan, agent.spec.game.layout, "")

    def assess(
        self, agent: AgentRef, plan: Json, requests: Mapping[str, AssessmentRequest]
    ) -> Workflow[FinishedAssessments]:
        self.refuse_misfit(agent, plan)
        return measuring.assess_agent(self.state_tests, self.versions, agent, plan, requests)

    def agents(self, params: Params) -> list[str]:
        agents = _Listed.parse({"agents": params.sections.assessment.get("agents")}, self.section).agents or ()
        params.refuse_bad_list("assessment.agents", agents)
        return list(agents)

    @lru_cache(maxsize=64)  # noqa: B019  # the registry's tracks live as long as the process
    def settings_for(self, params: Params, agent: str | None) -> Json:
        shared = self.plan(_shared_keys(params), self.section)
        return self.plan(shared | params.agent(agent).assessment, f"agents.{agent}.assessment") if agent else shared

    def settings_of(self, result: Assessment) -> Json:
        return self.plan_type.within(result.provenance.plan).plain()

    def _share(self, params: Params, method: str, agent: str | None) -> _MethodShare:
        """How many of the assessment's games and states the method gets. With 0 games it is left out."""
        where = f"methods.{method}.assessment"
        given = params.for_agent(where, params.methods[method].assessment, agent)
        most = {key: self.settings_for(params, agent)[key] for key in _MethodShare.model_fields}
        wanted = _MethodShare.parse(most | given, where)
        return _MethodShare(games=min(wanted.games, most["games"]), states=min(wanted.states, most["states"]))

    def _request(self, params: Params, method: str, agent: str) -> AssessmentRequest:
        share = self._share(params, method, agent)
        return AssessmentRequest(params.method_ref(method), share.games, share.states)

    def _methods(self, params: Params, agent: str) -> list[str]:
        return [name for name in params.methods if self._share(params, name, agent).games]

    def planned(self, params: Params) -> list[Named]:
        for agent in (None, *params.agents):
            self.settings_for(params, agent)
        for name in params.methods:
            self._share(params, name, None)
        return [(agent, name) for agent in self.agents(params) for name in self._methods(params, agent)]

    def _assessable(self, params: Params, agent: str) -> list[str]:
        """Those that have a meaning for the agent, and need no more of it than it shows."""
        access = storage.read_access(paths.agent(agent))
        return [name for name in self._methods(params, agent) if not params.method(name).misfit(access)]

    def possible(self, params: Params) -> list[Named]:
        return [(agent, name) for agent in self.agents(params) for name in self._assessable(params, agent)]

    def check(self, params: Params, agents: Mapping[str, Inspected]) -> None:
        unexplained = []
        for agent in self.agents(params):
            access = agents[agent].access
            plan = self.settings_for(params, agent)
            measuring.refuse_misfit(self.state_tests, plan, access.environment.layout, f"assessment, on {agent}: ")
            fitting = [name for name in self._methods(params, agent) if not params.method(name).misfit(access)]
            for name in fitting:
                try:
                    params.method(name).refuse_misfit(access)
                except InputError as error:
                    raise error.at(f"methods.{name}, assessed on {agent}") from None
            if not fitting:
                unexplained.append(agent)
        # Whoever enters a method takes the published agents as they are, and is ranked on those that it can explain.
        if unexplained and (not params.verdict.borrow or unexplained == self.agents(params)):
            agent = unexplained[0]
            reasons = " ".join(self._left_out(params, agent, agents[agent].access))
            raise InputError(
                f"assessment.agents lists {agent}, but no method under `methods` is assessed on it; "
                f"add one that it can run. {reasons}"
            )

    def stages(self, params: Params) -> list[Stage]:
        if not (agents := self.agents(params)):
            return []
        modules = [measuring.__name__, *(test.measure.__module__ for test in self.state_tests)]
        shared = [self.versions, files_digest([SHIPPED, TEMPLATE / SHIPPED])]
        code = {
            paths.stage_code("assess", agent): code_digest(
                *modules, versions=[shared, params.method_code(*self._methods(params, agent))]
            )
            for agent in agents
        }
        probes = [paths.probe(ITEM, name) for name in params.methods if params.method(name).own_parts]
        stage = Stage(
            "assess",
            ("assess", ITEM),
            deps=[paths.stage_params("assess", ITEM), paths.stage_code("assess", ITEM), paths.agent(ITEM), *probes],
            own_files=list(dict.fromkeys(file for name in params.methods for file in params.method_sources(name))),
            outs=[StageOutput(self.made / ITEM)],
            params=params.present(*(f"assessment.{key}" for key in self.plan_type.model_fields)),
            code=code,
            agents=agents,
            agents_param="assessment.agents",
        )
        return [stage]

    @property
    def works(self) -> Mapping[str, Work]:
        return {"assess": self._assess_stage}

    def _assess_stage(self, running: Running, agent: str) -> Workflow[str | None]:
        params = running.params
        requests = {name: self._request(params, name, agent) for name in self._assessable(params, agent)}
        note = "\n".join(self._left_out(params, agent, storage.read_access(paths.agent(agent))))
        if not requests:
            with replacing(self.made / agent) as folder:
                write_text(folder / "left_out.txt", f"{note}\n")
            return note
        finished = yield from self.assess(params.agent_ref(agent), self.settings_for(params, agent), requests)
        with replacing(self.made / agent) as folder:
            for name, assessment in finished.assessments.items():
                assessment.write(folder / f"{name}.json")
            finished.examples.write(folder / EXAMPLES)
        write_json(_seconds_file(agent), finished.seconds)
        return note or None

    def _left_out(self, params: Params, agent: str, access: Access) -> list[str]:
        """A sentence for each reason."""
        by_reason: dict[str, list[str]] = {}
        for name in self._methods(params, agent):
            if reason := params.method(name).misfit(access):
                is_hidden = params.method(name).level > access.level
                by_reason.setdefault(
                    access.limit if is_hidden else f"it {reason.split(maxsplit=1)[1].partition(';')[0]}", []
                ).append(name)
        return [f"Left out on {agent}, since {reason}: {', '.join(names)}." for reason, names in by_reason.items()]

    def stage_params(self, params: Params) -> tuple[dict[Path, object], object]:
        by_agent = {}
        for agent in self.agents(params):
            shares = {name: params.for_agent("", own.assessment, agent) for name, own in params.methods.items()}
            # These files are compared with those of older revisions, which had no `states`.
            methods = {
                name: [params.written_method(name), own.get("games"), *filter(None, [own.get("states")])]
                for name, own in shares.items()
                if own.get("games") != 0
            }
            by_agent[agent] = [_shared_keys(params) | params.agent(agent).assessment, methods]
        return {paths.stage_params("assess", agent): read for agent, read in by_agent.items()}, by_agent

    def stages_behind(self, agent: str, method: str) -> list[str]:
        return [f"assess@{agent}"]

    def provenance(self, params: Params, agent: str, method: str) -> AssessmentProvenance:
        return AssessmentProvenance(
            agent=params.agent_ref(agent).identity,
            method=params.method_ref(method).identity,
            versions=self.versions,
            plan=self._request(params, method, agent).plan(self.settings_for(params, agent)),
        )

    def parse(self, stored: Any, path: Path) -> MethodResult:
        if isinstance(stored, dict) and stored.get("format") == 1:
            provenance = with_versions(stored["about"]["provenance"], self._before_versions)
            provenance["plan"] = provenance["plan"] | BEFORE_FILLS[self.section]
            stored = {**stored, "format": 2, "about": {**stored["about"], "provenance": provenance}}
        return super().parse(stored, path)

    def seconds(self, params: Params) -> dict[Named, float]:
        timed = [agent for agent in self.agents(params) if _seconds_file(agent).exists()]
        return {
            (agent, name): own for agent in timed for name, own in read_json(_seconds_file(agent), "delete it").items()
        }

    def report_data(self, agent: str, methods: Sequence[str]) -> ReportData:
        return ReportData(examples=Examples.read(self.made / agent / EXAMPLES))

    def _published_examples(self, run: Run, agent: str) -> Path:
        return run.folder / ("examples" if run.is_packed else self.committed.name) / agent / EXAMPLES

    def published_report_data(self, run: Run, agent: str) -> ReportData:
        file = self._published_examples(run, agent)
        return ReportData(examples=Examples.read(file) if file.exists() else None)

    def publish_report_data(
        self, params: Params, run: Run, done: list[Named], is_current: IsCurrent
    ) -> dict[str, ReportData]:
        for agent in dict(done):
            examples = Examples.read(self.made / agent / EXAMPLES).reduced(PUBLISHED_STATES, pictures.levels)
            if earlier := self.published_report_data(run, agent).examples:
                examples = earlier.with_maps_of(examples, [name for owner, name in done if owner == agent])
            examples.write(self._published_examples(run, agent), tight=True)
        return {}
