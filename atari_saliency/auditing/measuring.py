"""Audit one agent, or several side by side."""

from collections.abc import Mapping, Sequence
from typing import get_args

import numpy as np

from atari_saliency.agents.references import AgentRef, probed_agent
from atari_saliency.auditing.estimates import Evidence, beats_chance
from atari_saliency.auditing.findings import PASSES, finding_of_group, findings_alone, is_untested
from atari_saliency.auditing.parts import (
    LONG_EPISODE,
    AuditPlan,
    Kind,
    MemoryPart,
    ObjectPart,
    Part,
    RegionPart,
    episodes_at_first,
    parts_of,
)
from atari_saliency.auditing.perturbations import Perturbation
from atari_saliency.auditing.playing import Baseline, Baselines
from atari_saliency.auditing.pool import AlikeInTrajectories, pool_episodes, pool_of
from atari_saliency.auditing.records import (
    PHASES,
    VERSION,
    Audited,
    AuditedEpisode,
    AuditResult,
    Group,
    PartFacts,
    Pictures,
)
from atari_saliency.auditing.sampling import Sampled, phases_of, sampled_steps
from atari_saliency.auditing.screening import Screened
from atari_saliency.auditing.subjects import Subject
from atari_saliency.auditing.trials import (
    FEWEST_SIDE_BY_SIDE,
    JOB_EPISODES,
    Setting,
    Trial,
    begin_trials,
    play_trials,
    suspects,
)
from atari_saliency.core.files import rounded
from atari_saliency.core.settings import Json
from atari_saliency.core.statistics import ALPHA
from atari_saliency.environments.rules import Rules, whole_episodes
from atari_saliency.environments.states import States
from atari_saliency.jobs.job import Workflow, in_groups, result_of, results_of

CLEAR_COST = 0.5
"""A part whose score is shown to lie below this after the first episodes needs no further ones."""
EARLY_SHARE = 0.2
"""The share of the 5 % that is spent on stopping after the first episodes. The rest is kept for all of them."""


def _parts(agent: AgentRef, plan: AuditPlan) -> list[Part]:
    return parts_of(agent.spec.game, bool(agent.spec.memory), plan)


class _Audit:
    """The audit of one agent while it is under way."""

    def __init__(
        self, subject: Subject, plan: AuditPlan, setting: Setting, baselines: Sequence[Baseline], companions: int
    ) -> None:
        self._subject = subject
        self._plan = plan
        self._setting = setting
        self._baselines = baselines
        self._companions = companions
        self._trials: dict[Part, Trial] = {}
        self._groups: list[tuple[Trial, bool]] = []
        """Each with whether its parts are suspects."""
        self._steps = [sampled_steps(each, plan.states) for each in setting.for_states]
        self._frames: dict[str, np.ndarray] = {}
        self._environment = subject.agent.spec.game

    def run(self) -> Workflow[Audited]:
        yield from self._measure(_parts(self._subject.agent, self._plan))
        while not self._plan.only and (length := self._length_to_try()) is not None:
            yield from self._measure([MemoryPart.of(length)])
        yield from self._change_together()
        examples = {part.name: trial.example for part, trial in self._trials.items() if trial.example}
        result = self._result()
        if not self._frames:
            # No part could be changed, so no state was sampled.
            return Audited(result)
        further = {entry: self._frames[entry] for entry in result.further_shapes}
        return Audited(result, Pictures(examples, self._frames[self._environment.form.name], further))

    def _cannot_move(self, part: Part) -> str:
        return self._subject.agent.spec.game.why_nothing_moves if isinstance(part, ObjectPart) else ""

    def _measure(self, parts: Sequence[Part]) -> Workflow[None]:
        episodes = len(self._baselines)
        possible = [part for part in parts if not self._cannot_move(part)]
        trials, self._frames = yield from begin_trials(self._setting, [Perturbation((part,)) for part in possible])
        begun = dict(zip(possible, trials, strict=True))
        for part in parts:
            untried = Trial(Perturbation((part,)), [Screened(None, 0, {})] * episodes, [Sampled()] * episodes)
            self._trials[part] = begun.get(part, untried)
        result = self._result()
        if beats_chance(result.games):
            untested = [
                name
                for name, facts in result.parts.items()
                if is_untested(Evidence.of_part(result, name), facts.failure)
            ]
            yield from self._play([part for part in parts if part.name not in untested])

    def _play(self, parts: Sequence[Part]) -> Workflow[None]:
        """Where episodes are long, only the parts that have names of their own get all of them, and only if needed."""
        episodes = len(self._baselines)
        at_first = episodes_at_first(episodes, np.mean([len(each) for each in self._setting.undisturbed]).item())
        in_full, named, many = [], [], []
        for part in parts:
            if self._plan.only or len(self._trials[part].altered) <= at_first:
                in_full.append(self._trials[part])
            elif part.kind in ("thing", "input", "feature") or part.name in self._plan.regions:
                named.append(part)
            else:
                many.append(self._trials[part])
        yield [
            self._play_until_decided(named, at_first),
            play_trials(self._setting, in_full, episodes),
            play_trials(self._setting, many, at_first),
        ]

    def _play_until_decided(self, parts: Sequence[Part], at_first: int) -> Workflow[None]:
        yield from play_trials(self._setting, [self._trials[part] for part in parts], at_first, EARLY_SHARE)
        result = self._result()
        trials = []
        for part in parts:
            evidence = Evidence.of_part(result, part.name)
            is_costly = evidence.score.high is not None and evidence.score.high < CLEAR_COST
            if not is_costly or evidence.p * len(result.parts) > ALPHA:
                trials.append(self._trials[part])
        yield from play_trials(self._setting, trials, len(self._baselines), 1 - EARLY_SHARE)

    def _length_to_try(self) -> int | None:
        """Return a length halfway between the longest memory that is too short and the first that is long enough."""
        is_whole = {
            part.length: not any(sampled.changed for sampled in trial.sampled)
            for part, trial in self._trials.items()
            if isinstance(part, MemoryPart)
        }
        short = max((length for length in is_whole if not is_whole[length]), default=None)
        whole = [length for length in is_whole if short is not None and length > short]
        return (short + min(whole)) // 2 if short is not None and whole and min(whole) > short + 1 else None

    def _change_together(self) -> Workflow[None]:
        """Test the parts that pass alone. Take out those that matter together, until the rest passes as a group."""
        alone = findings_alone(self._result())
        rest = [part for part in self._trials if alone[part.name].finding in PASSES]
        while len(rest) > 1:
            trial = yield from self._measure_group(rest, is_suspect=False)
            if finding_of_group(self._result(), -1).finding in PASSES:
                return
            found = yield from suspects(self._setting, trial)
            if found and found != rest:
                yield from self._measure_group(found, is_suspect=True)
            else:
                self._groups[-1] = trial, True
            rest = [part for part in rest if found and part not in found]

    def _measure_group(self, parts: Sequence[Part], is_suspect: bool) -> Workflow[Trial]:
        # Other resampled states than those of the single parts give each part a second chance to show an effect.
        (trial,), _ = yield from begin_trials(self._setting, [Perturbation(tuple(parts), "audit donor of a group")])
        if not self._environment.recorded_episodes:
            yield from play_trials(self._setting, [trial], len(self._baselines))
        self._groups.append((trial, is_suspect))
        return trial

    def _facts(self, part: Part) -> PartFacts:
        return PartFacts(
            kind=part.kind,
            change=part.change,
            box=part.box if isinstance(part, RegionPart) else None,
            entry=part.entry if isinstance(part, RegionPart) and part.entry != self._environment.form.name else None,
            length=part.length if isinstance(part, MemoryPart) else None,
            alpha_share=self._trials[part].alpha_share,
            failure=self._cannot_move(part) or self._trials[part].failure,
        )

    def _game(self, index: int, parts: Sequence[Part]) -> AuditedEpisode:
        baseline = self._baselines[index]
        played = baseline.agent
        return AuditedEpisode(
            seed=played.seed,
            states=len(self._steps[index]),
            undisturbed=rounded(played.clipped_return),
            chance=rounded(baseline.random.clipped_return),
            returns=rounded((played.episode_return, baseline.random.episode_return)),
            steps=len(played),
            end=played.end,
            parts={part.name: self._trials[part].record(index, played, self._environment) for part in parts},
            groups=[trial.record(index, played, self._environment) for trial, _ in self._groups],
            **(self._of_recorded(index) if self._environment.recorded_episodes else {}),
        )

    def _of_recorded(self, index: int) -> Json:
        """Return what only a recorded episode has."""
        head, own = self._setting.head, self._baselines[index].agent
        phases = phases_of(self._steps[index], len(self._setting.for_states[index]))
        facts: Json = {"phase_states": tuple(np.bincount(phases, minlength=len(PHASES)).tolist())}
        if self._environment.has_recorded_actions:
            compare = head.change_of_best if self._environment.is_continuous else head.distance
            facts["unlike_recorded"] = rounded(float(compare(own.actions, own.played).mean()))
        return facts

    def _result(self) -> AuditResult:
        agent = self._subject.agent
        environment = agent.spec.game
        parts = sorted(self._trials, key=lambda part: (get_args(Kind).index(part.kind), getattr(part, "length", 0)))
        groups = [
            Group(
                members=[part.name for part in trial.perturbation.parts], is_suspect=is_suspect, failure=trial.failure
            )
            for trial, is_suspect in self._groups
        ]
        return AuditResult(
            environment=environment.name,
            version=VERSION,
            agent=agent.identity,
            step=self._subject.step,
            plan=self._plan.plain(),
            companions=self._companions,
            is_continuous=environment.is_continuous,
            clips_rewards=bool(environment.console),
            frame_shape=environment.layout.frame_shape,
            further_shapes={name: form.layout.frame_shape for name, form in environment.form.further_images.items()},
            action_dimensions=environment.action_dimensions if len(environment.action_dimensions) > 1 else (),
            recorded=environment.recorded_as,
            parts={part.name: self._facts(part) for part in parts},
            groups=groups,
            games=[self._game(index, parts) for index in range(len(self._baselines))],
        )


def _baselines(
    agent: AgentRef, rules: Rules, seeds: Sequence[int], mean_length: int, block: int
) -> Workflow[list[Baseline]]:
    blocks = yield from results_of(Baselines(agent, rules, some, mean_length) for some in in_groups(seeds, block))
    return [baseline for block in blocks for baseline in block]


def _audit_together(subjects: Mapping[str, Subject], plan: AuditPlan) -> Workflow[dict[str, Audited]]:
    """Audit agents that share a view. They get the same resampled states, which their episodes take turns to give."""
    agents = [subject.agent for subject in subjects.values()]
    environment = agents[0].spec.game
    things = [part for part in _parts(agents[0], plan) if isinstance(part, ObjectPart)]
    places = list(dict.fromkeys(place for part in things for place in (*part.thing.places, *part.others)))
    # A continuous action's change is measured against the spread of the agent's own actions.
    with_pools = agents if environment.is_continuous else agents[-1:]
    rules = whole_episodes(environment, environment.steps_for(plan.steps, plan.states))
    # The number of episodes depends on the donors' length, but the first ones are needed in any case.
    first_seeds = plan.seeds(np.inf, environment.recorded_episodes)
    of_each, first = yield [
        results_of(pool_episodes(agent, plan.steps, places) for agent in with_pools),
        results_of(
            _baselines(agent, rules, first_seeds, min(rules.step_limit, LONG_EPISODE), FEWEST_SIDE_BY_SIDE)
            for agent in agents
        ),
    ]
    pool = pool_of(of_each[-1])
    mean_length = sum(len(episode.trajectory) for episode in of_each[-1]) // len(of_each[-1])
    seeds = plan.seeds(mean_length, environment.recorded_episodes)
    further = yield from results_of(
        _baselines(agent, rules, seeds[len(first_seeds) :], mean_length, JOB_EPISODES) for agent in agents
    )
    baselines = [some + more for some, more in zip(first, further, strict=True)]
    for_states = [baselines[index % len(agents)][index].agent for index in range(len(seeds))]
    classes = yield from result_of(AlikeInTrajectories(agents[-1], tuple(for_states)))
    audits = []
    for index, (subject, its_baselines) in enumerate(zip(subjects.values(), baselines, strict=True)):
        own_states = States.joined([each.states for each in of_each[index % len(of_each)]])
        head = subject.agent.spec.head.calibrated(classes, spread=0.0).with_spreads(own_states)
        undisturbed = [baseline.agent for baseline in its_baselines]
        setting = Setting(subject.agent, rules, pool, head, undisturbed, for_states, plan.states)
        audits.append(_Audit(subject, plan, setting, its_baselines, companions=len(agents) - 1).run())
    return dict(zip(subjects, (yield from results_of(audits)), strict=True))


def audit_agents(subjects: Mapping[str, Subject], plan: AuditPlan) -> Workflow[dict[str, Audited]]:
    """Audit each agent, and return the results by name."""
    for subject in subjects.values():
        _parts(subject.agent, plan)
    probed = yield from results_of(probed_agent(subject.agent) for subject in subjects.values())
    by_view: dict[str, dict[str, Subject]] = {}
    for (name, subject), agent in zip(subjects.items(), probed, strict=True):
        by_view.setdefault(repr(agent.spec.game), {})[name] = Subject(agent, subject.step)
    groups = yield from results_of(_audit_together(group, plan) for group in by_view.values())
    audited = {name: finished for group in groups for name, finished in group.items()}
    return {name: audited[name] for name in subjects}
