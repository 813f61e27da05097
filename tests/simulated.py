"""Simulated results whose true figures are known."""

import numpy as np

from atari_saliency.evaluation.assessment import ASSESSMENT_VERSIONS
from atari_saliency.evaluation.closed_loop.records import ClosedLoopResult, PlayedEpisode
from atari_saliency.evaluation.results import TRIGGERS, AssessedEpisode, Assessment, AssessmentPlan, ResultName
from atari_saliency.evaluation.verdict import VERSIONS, judge

CHANGED_BY_CHANCE = 0.1
UNDELETED, CHANCE = np.array([18, 22, 20, 19, 21, 23, 17, 20, 22, 18]), np.array([0, 1, 0, 2, 1, 0, 1, 0, 0, 1])


def simulated(random, decisions, twins, games=24, method="lrp", game="breakout", plants=None, **about):
    """Games differ in how easy they are. A state changes from some percentage on, or never.

    A twin's map hits or misses as a whole: the hardest case for an interval. A tenth of the games lack a plant.
    """

    def changed(mean):
        level = random.beta(20 * mean + 1e-9, 20 * (1 - mean) + 1e-9)
        return tuple(np.full(7, (random.random(8) < level).mean()))

    def scores(mean):
        hit = random.random()
        return [(float(hit < mean + 0.01) - float(hit > 0.99) if mean else 0.0,) * 3]

    means = dict.fromkeys(TRIGGERS, twins) | (plants or {})
    facts = {
        "game": game,
        "provenance": {
            "agent": {"checksum": "c0ffee"},
            "method": {"name": method, "settings": {}},
            "versions": ASSESSMENT_VERSIONS,
            "plan": AssessmentPlan(games=games).plain(),
        },
        "action_rule": "greedy",
        "recurrent": False,
        "samples": None,
        "passes": 8.0,
        "plants": dict.fromkeys(TRIGGERS, {"action": "FIRE", "proven": 0.6, "false_alarms": 0.0, "merged": True}),  # noqa: RUF024
        "twins_alike": twins == 0 and not plants,
    }
    played = [
        AssessedEpisode(
            seed=seed,
            states=8,
            changed=changed(decisions),
            changed_by_chance=changed(CHANGED_BY_CHANCE),
            fills={"usual": decisions, "donor": decisions},
            scenery=0.0,
            effective=about.get("effective", 0.5),
            twins={plant: scores(mean) for plant, mean in means.items() if seed < 5 or random.random() > 0.1},
        )
        for seed in range(games)
    ]
    about.pop("effective", None)
    return Assessment(**facts | about, games=played)


def simulated_row(method, scores, undeleted, chance, percents=(0.3, 2.0, 10.0), checks=None, first_seed=0, **about):
    """A row from clipped scores of shape (percentages, games). `checks` maps further tests to such scores."""

    def game(test, index, points, **more):
        seed, course = first_seed + index, f"{test}{index}"
        return PlayedEpisode(
            test=test, seed=seed, score=points, clipped=int(points), steps=200, end="limit", course=course, **more
        )

    games = [
        game(test, index, points)
        for test, values in (("undeleted", undeleted), ("chance", chance))
        for index, points in enumerate(values)
    ]
    for test, table in {"deletion": scores, **(checks or {})}.items():
        for percent, values in zip(percents, table, strict=True):
            games += [game(test, index, points, percent=percent, effective=0.5) for index, points in enumerate(values)]
    level = float(np.mean(scores) / max(1, np.mean(undeleted)))
    curve = [{"percent": percent, "drop": 1 - level, "actions_changed": 1 - level} for percent in percents]
    provenance = {
        "agent": {"checksum": "c0ffee"},
        "method": {"name": method, "settings": {}},
        "versions": {"closed_loop": VERSIONS["closed_loop"]},
        "protocol": {"percentages": tuple(percents), "games": len(undeleted), **about.pop("protocol", {})},
        "plan": {"games": len(scores[0])},
    }
    facts = {
        "game": "breakout",
        "provenance": provenance,
        "samples": None,
        "passes": 1.0,
        "offline": {"curves": {"deletion": curve}, **about.pop("offline", {})},
        "pointing": {"states": 1, "maps": [0], "focus": [0], "objects": {}},
    }
    return ClosedLoopResult(**facts | about, games=games)


def scores(kept, games=10, seed=0):
    noise = np.random.default_rng([seed, int(100 * np.sum(kept))]).integers(-1, 2, (3, 10))
    return np.rint(CHANCE + np.broadcast_to(kept, 3)[:, None] * (UNDELETED - CHANCE) + noise)[:, :games]


def row(method, kept, games=10, seed=0, **more):
    return simulated_row(method, scores(kept, games, seed), UNDELETED, CHANCE, **more)


def results_of_agents(*by_agent):
    """The flat form in which a study holds results, from mappings by agent and then by method."""
    return {
        ResultName(type(result), agent, method): result
        for agents in by_agent
        for agent, rows in agents.items()
        for method, result in rows.items()
    }


def judged(*by_agent, **options):
    return judge(results_of_agents(*by_agent), **options)
