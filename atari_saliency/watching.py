"""Watch one game with maps, and ask what would have happened otherwise."""

import html
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.spec import CHUNK
from atari_saliency.core.errors import InputError, unknown
from atari_saliency.core.files import write_text
from atari_saliency.core.outputs import refuse_bad_output
from atari_saliency.core.settings import Count, Seed, Settings, Whole
from atari_saliency.environments.interface import EnvironmentSpec
from atari_saliency.environments.rules import Rules, opening_rules
from atari_saliency.execution.progress import step_counter
from atari_saliency.experiments.practice import FillName
from atari_saliency.experiments.treatments import Percentages, refuse_empty_percentages
from atari_saliency.experiments.watching import Change, play_on, play_one_game
from atari_saliency.methods.fills import Fill
from atari_saliency.methods.interface import Method
from atari_saliency.presentation.phrases import environment_title, replaced
from atari_saliency.report import film, watch_page
from atari_saliency.results.watched import MOST_SHOWN_STEPS, Course, Outcome, RecordedStates, Viewing, WhatIf

PAGE_SUFFIXES = (".html", ".htm")
SUFFIXES = (*PAGE_SUFFIXES, *film.SUFFIXES)


class WatchPlan(Settings):
    seed: Seed = 0
    steps: tuple[Whole, Whole] | None = None
    """The first step that gets maps, and the first that does not."""
    before_lost_lives: Count | None = None
    random_actions: bool = False


class WhatIfPlan(Settings):
    step: Whole
    delete: Percentages = ()
    fill: FillName = "usual"
    action: str | None = None
    hold: Count | None = None
    steps: Annotated[int, Field(ge=1, le=MOST_SHOWN_STEPS)] = 200

    def refuse_misfit(self, environment: EnvironmentSpec) -> None:
        if bool(self.delete) == bool(self.action):
            raise InputError("a what-if changes one thing; give either a percentage to `delete`, or an `action`")
        refuse_empty_percentages(self.delete, environment.layout.pixels, "delete")
        if self.action and self.action.upper() not in environment.action_names:
            raise InputError(
                f"{environment.name} has no action {self.action}; use one of: {', '.join(environment.action_names)}"
            )


def _chosen_steps(course: Course, plan: WatchPlan) -> np.ndarray:
    chosen = course.steps
    if plan.steps:
        chosen = chosen[slice(*plan.steps)]
        if not len(chosen):
            raise InputError(
                f"steps {list(plan.steps)} hold none of the game's, which are 0 to {len(course) - 1}; choose others"
            )
    if plan.before_lost_lives:
        until_loss = course.lost_lives[:, None] - chosen
        chosen = chosen[((until_loss >= 0) & (until_loss < plan.before_lost_lives)).any(0)]
        if not len(chosen):
            raise InputError(
                "no life is lost in these steps, or this environment has none; choose a range of `steps` alone"
            )
    return chosen


class WatchedGame:
    """A notebook shows it as a page. `maps` has one map by each method for each of `states`."""

    def __init__(
        self,
        agent: Agent,
        methods: Mapping[str, Method],
        plan: WatchPlan,
        name: str,
        fill_of: Callable[[FillName], Fill],
    ) -> None:
        self._fill_of = fill_of
        self._agent = agent
        self._methods = methods
        self._rules = opening_rules(plan.random_actions)
        with step_counter("Playing") as counter:
            course = play_one_game(agent, self._rules, plan.seed, counter.update)
        asked_for = _chosen_steps(course, plan)
        explained = asked_for[:MOST_SHOWN_STEPS]
        game = agent.spec.game
        self.viewing = Viewing(
            title=f"{name} plays {environment_title(game.name)}, seed {plan.seed}",
            action_names=game.action_names,
            samples=agent.spec.action_rule == "sampled",
            random_actions=plan.random_actions,
            lines=game.seen_lines(course.colour.shape[0]),
            course=course,
            explained=explained,
            has_all_maps=len(explained) == len(asked_for),
            maps=self._explain(course, explained),
        )

    def _explain(self, course: Course, steps: np.ndarray) -> dict[str, np.ndarray]:
        maps = {
            name: np.empty((len(steps), *self._agent.spec.game.layout.frame_shape), np.float32)
            for name in self._methods
        }
        with step_counter("Explaining", len(steps)) as counter:
            for start in range(0, len(steps), CHUNK):
                states = course.states(steps[start : start + CHUNK])
                for name, method in self._methods.items():
                    maps[name][start : start + CHUNK] = method(self._agent, states)
                counter.update(len(states))
        return maps

    @property
    def maps(self) -> dict[str, np.ndarray]:
        return self.viewing.maps

    @property
    def states(self) -> RecordedStates:
        return self.viewing.course.states(self.viewing.explained)

    @property
    def score(self) -> float:
        return float(self.viewing.course.rewards.sum())

    @property
    def lost_lives(self) -> list[int]:
        """The steps at which a life was lost."""
        return self.viewing.course.lost_lives.tolist()

    def what_if(
        self,
        step: int,
        delete: float | None = None,
        action: str | None = None,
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
            "action": action,
            "hold": hold,
            "steps": steps,
            "fill": fill,
        }
        plan = WhatIfPlan.parse(given, "")
        plan.refuse_misfit(self._agent.spec.game)
        original = self.viewing.course
        if plan.step >= len(original):
            raise InputError(f"the game has steps 0 to {len(original) - 1}, so it cannot go on from step {step}")
        change, words = self._change(plan, method or next(iter(self._methods)))
        rules: Rules = self._rules.model_copy(update={"step_limit": plan.steps})
        with step_counter("Playing on", plan.steps) as counter:
            course = play_on(self._agent, rules, original, plan.step, change, counter.update)
        outcomes = [Outcome.of(each, plan.step, plan.step + plan.steps) for each in (course, original)]
        self.viewing.what_ifs.append(WhatIf(words, course, change.deleted, plan.steps, *outcomes))
        return self.viewing.what_ifs[-1]

    def _change(self, plan: WhatIfPlan, method: str) -> tuple[Change, str]:
        lasting = f" for {plan.hold} steps" if plan.hold and plan.hold > 1 else " for one step" if plan.hold else ""
        if plan.action:
            action = self.viewing.action_names.index(plan.action.upper())
            return Change(
                plan.step + (plan.hold or 1), action=action
            ), f"{plan.action.upper()} played{lasting or ' once'}"
        if method not in self._methods:
            raise unknown("watched method", method, self._methods)
        change = Change(
            plan.step + (plan.hold or plan.steps), self._methods[method], plan.delete[0], self._fill_of(plan.fill)
        )
        return change, f"{method}'s top {plan.delete[0]:g} % of pixels {replaced(plan.fill)}{lasting}"

    def save(self, path: str | Path) -> None:
        """As a page (.html), an animation (.gif) or a video (.mp4, .webm)."""
        path = Path(path)
        refuse_bad_output(path, SUFFIXES)
        if path.suffix.lower() in PAGE_SUFFIXES:
            write_text(path, watch_page.page_of(self.viewing))
        else:
            film.save_film(path, self.viewing)

    def __repr__(self) -> str:
        return "\n".join(watch_page.summary(self.viewing))

    def _repr_html_(self) -> str:
        page = html.escape(watch_page.page_of(self.viewing))
        return f'<iframe srcdoc="{page}" style="width: 100%; height: 900px; border: 0"></iframe>'
