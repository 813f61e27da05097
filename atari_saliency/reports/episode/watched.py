"""Watch one episode with maps, and ask what would have happened otherwise."""

import html
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.references import AgentRef
from atari_saliency.core.errors import InputError, unknown
from atari_saliency.core.files import refuse_bad_output, write_text
from atari_saliency.core.phrases import deleted_units, replaced
from atari_saliency.core.settings import Count, Seed, Settings, Whole
from atari_saliency.environments.interface import EnvironmentSpec, Snapshot
from atari_saliency.environments.rollout import Intervention, StepCounter, Turn
from atari_saliency.environments.rules import STEP_LIMIT, usual_rules
from atari_saliency.environments.states import CHUNK, RecordedStates
from atari_saliency.jobs.progress import step_counter
from atari_saliency.jobs.scheduler import Scheduler
from atari_saliency.methods.by_entry import EntryMethod
from atari_saliency.methods.deletion import DeleteMarked, Percentages, Treated, Treatment, refuse_empty_percentages
from atari_saliency.methods.fills import FillName, fill_for
from atari_saliency.reports.episode import film, page, sentences
from atari_saliency.reports.verdict.glossary import about_method
from atari_saliency.watching.episode import (
    MOST_SHOWN_STEPS,
    HoldAction,
    Outcome,
    RecordedEpisode,
    Setback,
    Viewing,
    WhatIf,
    on_own_episodes,
    recheck_along,
    record_episode,
)
from atari_saliency.watching.setbacks import MARGIN, Replay, find_setbacks, steps_without_effect

PAGE_SUFFIXES = (".html", ".htm")
SUFFIXES = (*PAGE_SUFFIXES, *film.SUFFIXES)


class WatchPlan(Settings):
    seed: Seed = 0
    steps: tuple[Whole, Whole] | None = None
    """The first step that gets maps, and the first that does not."""
    before_lost_lives: Count | None = None
    random_actions: bool = False

    def refuse_misfit(self, environment: EnvironmentSpec) -> None:
        """Refuse what recordings cannot show."""
        if self.before_lost_lives or self.random_actions:
            environment.refuse_recordings("`before_lost_lives`" if self.before_lost_lives else "`random_actions`")


class WhatIfPlan(Settings):
    step: Whole
    delete: Percentages = ()
    fill: FillName = "usual"
    action: str | tuple[float, ...] | None = None
    hold: Count | None = None
    steps: Annotated[int, Field(ge=1, le=MOST_SHOWN_STEPS)] = 200

    def refuse_misfit(self, environment: EnvironmentSpec) -> None:
        environment.refuse_recordings("a what-if")
        if bool(self.delete) == bool(self.action):
            raise InputError("a what-if makes one change; give either a percentage to `delete`, or an `action`")
        refuse_empty_percentages(self.delete, environment.layout.pixels, "delete")
        if self.action:
            environment.action_of(self.action)
        environment.refuse_unrepeatable("a what-if")


def _steps_in_range(episode: RecordedEpisode, plan: WatchPlan) -> np.ndarray:
    chosen = episode.steps[slice(*plan.steps or [None])]
    if plan.steps and not len(chosen):
        raise InputError(
            f"steps {list(plan.steps)} hold none of the episode's, which are 0 to {len(episode) - 1}; choose others"
        )
    return chosen


def _around_setbacks(steps: np.ndarray, setbacks: Sequence[Setback], count: int, idle: list[int]) -> np.ndarray:
    """Mostly before each last chance, and only those on which the player can act."""
    active = np.setdiff1d(np.arange(max((setback.last_active for setback in setbacks), default=0) + 1), idle)
    around = set()
    for setback in setbacks:
        end = min(np.searchsorted(active, setback.moment) + count // 4, np.searchsorted(active, setback.last_active))
        around |= set(active[: end + 1][-count:])
    if not len(chosen := np.intersect1d(steps, list(around)).astype(int)):
        raise InputError("these steps lead up to no lost life or negative reward; choose a range of `steps` alone")
    return chosen


def _lasting(hold: int | None) -> str:
    return f" for {hold} steps" if hold and hold > 1 else " for one step" if hold else ""


class WatchedGame:
    """A notebook shows it as a page. `maps` has one map by each method for each of `states`."""

    def __init__(
        self,
        agent: Agent,
        methods: Mapping[str, EntryMethod],
        plan: WatchPlan,
        name: str,
        scheduler: Scheduler,
    ) -> None:
        self._scheduler = scheduler
        last_step = plan.steps[1] if plan.steps else MOST_SHOWN_STEPS
        self._agent = agent = on_own_episodes(agent, max(last_step, 1))
        self._methods = methods
        limit = max(STEP_LIMIT, last_step) if agent.spec.game.recorded_episodes else STEP_LIMIT
        self._rules = usual_rules(agent.spec.game, limit, plan.random_actions)
        with step_counter("Playing") as counter:
            episode = record_episode(agent, self._rules, plan.seed, StepCounter(counter.update))
        asked_for = _steps_in_range(episode, plan)
        recheck_along(agent, episode)
        environment = agent.spec.game
        found = scheduler.run(find_setbacks(agent, self._rules, episode))
        if count := plan.before_lost_lives:
            asked_for = _around_setbacks(asked_for, found.setbacks, count, steps_without_effect(found.has_effect))
        explained = asked_for[:MOST_SHOWN_STEPS]
        rescued = [setback for setback in found.setbacks if setback.last_chance in explained.tolist()]
        with closing(Replay(agent, self._rules, episode)) as replay:
            replay.has_effect.update(found.has_effect)
            starts = replay.try_steps(explained.tolist(), [setback.moment for setback in rescued])
        self.viewing = Viewing(
            title=sentences.title(name, environment, plan.seed),
            environment=environment,
            has_value=agent.spec.has_value or (agent.spec.action_rule == "greedy" and not environment.is_continuous),
            samples=agent.spec.action_rule == "sampled",
            random_actions=plan.random_actions,
            lines=environment.seen_lines(len(episode.states.colour[0])),
            episode=episode,
            explained=explained,
            has_all_maps=len(explained) == len(asked_for),
            maps=self._explain(episode, explained),
            entries={row: each.entry for row, each in methods.items()},
            about={
                row.removesuffix(f": {each.entry}"): about_method(each.method.name, each.method.plain)
                for row, each in methods.items()
            },
            setbacks=found.setbacks,
            without_effect=steps_without_effect(replay.has_effect),
            rescues={each.step: self._rescue(episode, each, starts[each.moment]) for each in rescued},
        )

    def _rescue(self, episode: RecordedEpisode, setback: Setback, start: Snapshot) -> WhatIf:
        steps = setback.step + MARGIN + 1 - setback.moment
        plan = WhatIfPlan(step=setback.moment, action=setback.action, hold=setback.hold, steps=steps)
        return self._played_on(episode, plan, "", start)

    def _played_on(
        self, original: RecordedEpisode, plan: WhatIfPlan, method: str, start: Snapshot | None = None
    ) -> WhatIf:
        deleted: dict[int, np.ndarray] = {}
        change, words = self._change(plan, method, deleted)
        if start is None:
            with closing(Replay(self._agent, self._rules, original)) as replay:
                start = dict(replay.snapshots([plan.step]))[plan.step]
        with step_counter("Playing on", plan.steps) as counter:
            interventions = change, StepCounter(counter.update)
            rules = self._rules.up_to(plan.steps)
            episode = record_episode(self._agent, rules, original.seed, *interventions, starts={original.seed: start})
        outcomes = [Outcome.of(each, plan.step, plan.step + plan.steps) for each in (episode, original)]
        return WhatIf(words, episode, deleted, plan.steps, *outcomes)

    def _explain(self, episode: RecordedEpisode, steps: np.ndarray) -> dict[str, np.ndarray]:
        maps = {
            name: np.empty((len(steps), *each.layout.map_shape), np.float32) for name, each in self._methods.items()
        }
        with step_counter("Explaining", len(steps)) as counter:
            for start in range(0, len(steps), CHUNK):
                states = episode.states[steps[start : start + CHUNK]]
                for name, method in self._methods.items():
                    maps[name][start : start + CHUNK] = method(states)
                counter.update(len(states))
        return maps

    @property
    def maps(self) -> dict[str, np.ndarray]:
        return self.viewing.maps

    @property
    def states(self) -> RecordedStates:
        return self.viewing.episode.states[self.viewing.explained]

    @property
    def score(self) -> float:
        self._agent.spec.game.refuse_recordings("a return")
        return float(self.viewing.episode.rewards.sum())

    @property
    def lost_lives(self) -> list[int]:
        """The steps at which a life was lost."""
        return self.viewing.episode.lost_lives.tolist()

    @property
    def setbacks(self) -> list[Setback]:
        return self.viewing.setbacks

    def what_if(
        self,
        step: int,
        delete: float | None = None,
        action: str | Sequence[float] | None = None,
        method: str | None = None,
        hold: int | None = None,
        steps: int = 200,
        fill: FillName = "usual",
    ) -> WhatIf:
        """Play on from `step` for `steps` steps, without the top `delete` per cent of a map, or with another `action`.

        The change lasts for `hold` steps: by default one for an action, and all for a deletion. `method` is one of
        those that were watched, by default the first. The page and the film show the result beside the original.
        """
        given = {
            "step": step,
            "delete": () if delete is None else (delete,),
            "action": action if action is None or isinstance(action, str) else tuple(np.ravel(action).tolist()),
            "hold": hold,
            "steps": steps,
            "fill": fill,
        }
        plan = WhatIfPlan.parse(given, "")
        plan.refuse_misfit(self._agent.spec.game)
        original = self.viewing.episode
        if plan.step >= len(original):
            raise InputError(f"the episode has steps 0 to {len(original) - 1}, so it cannot go on from step {step}")
        if plan.action and not self._agent.spec.game.action_dimensions:
            allowed = self._agent.spec.game.allowed(original.states.memories[plan.step])
            if not allowed[self._agent.spec.game.action_of(plan.action)]:
                raise InputError(f"the environment forbids {plan.action} at step {plan.step}; choose another action")
        self.viewing.what_ifs.append(self._played_on(original, plan, method or next(iter(self._methods))))
        return self.viewing.what_ifs[-1]

    def _change(self, plan: WhatIfPlan, method: str, deleted: dict[int, np.ndarray]) -> tuple[Intervention, str]:
        lasting = _lasting(plan.hold)
        if plan.action:
            action = self._agent.spec.game.action_of(plan.action)
            words = f"{self._agent.spec.game.action_text(action)} played{lasting or ' once'}"
            return HoldAction(action, plan.step + (plan.hold or 1)), words
        if method not in self._methods:
            raise unknown("watched method", method, self._methods)
        form = self._agent.spec.game.form
        if self._methods[method].entry != form.name:
            raise InputError(f"a what-if deletes in the {form.name} alone; choose its map, or import with that `entry`")

        def note(turn: Turn, treated: Treated) -> None:
            deleted[turn.environments[0].steps] = treated.chosen[0]

        until = plan.step + (plan.hold or plan.steps)
        treatment = Treatment(self._scheduler.run(fill_for(AgentRef.of_loaded(self._agent), plan.fill)))
        change = DeleteMarked(self._agent, self._methods[method].method, treatment, np.array(plan.delete), note, until)
        what = f"{deleted_units(form.layout.is_vector)} {replaced(plan.fill, is_vector=form.layout.is_vector)}"
        return change, f"{method}'s top {plan.delete[0]:g} % of {what}{lasting}"

    def save(self, path: str | Path) -> None:
        """As a page (.html), an animation (.gif) or a video (.mp4, .webm)."""
        path = Path(path)
        refuse_bad_output(path, SUFFIXES)
        if path.suffix.lower() in PAGE_SUFFIXES:
            write_text(path, page.page_of(self.viewing))
        else:
            film.save_film(path, self.viewing)

    def __repr__(self) -> str:
        return sentences.summary(self.viewing)

    def _repr_html_(self) -> str:
        escaped = html.escape(page.page_of(self.viewing))
        return f'<iframe srcdoc="{escaped}" style="width: 100%; height: 900px; border: 0"></iframe>'
