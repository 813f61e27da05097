import numpy as np
import pytest
from helpers import ROOT
from simulated import CHANCE, UNDELETED, judged, results_of_agents, row, scores, simulated_row

from atari_saliency.core.errors import InputError
from atari_saliency.evaluation.closed_loop import curves
from atari_saliency.evaluation.closed_loop.findings import ranks_from_pairs
from atari_saliency.evaluation.closed_loop.records import ClosedLoopResult, Randomised
from atari_saliency.evaluation.verdict import judge_agent
from atari_saliency.pipeline.comparing import find_changes
from atari_saliency.pipeline.yaml_files import read_yaml
from atari_saliency.reports.verdict import sentences
from atari_saliency.reports.verdict.closed_loop import auc_cells
from atari_saliency.reports.verdict.json_file import verdict_json


def changes_between(before, after):
    return find_changes(results_of_agents(before), results_of_agents(after))


def verdict_of(**levels):
    """The table, `_meta` and the answer, as verdict.json has them."""
    rows = {name: level if isinstance(level, ClosedLoopResult) else row(name, level) for name, level in levels.items()}
    verdict = verdict_json(judged({"agent": rows}))
    return verdict["agent"], verdict["_meta"], " ".join(verdict["_meta"]["agents"]["agent"]["answer"])


@pytest.mark.parametrize(("falls_at", "rating"), [
    (0.3, "very high"), (1, "very high"), (2, "high"), (3, "medium"), (4, "low"), (10, "very low"), (None, "very low"),
])  # fmt: skip
def test_each_rating_can_be_reached_on_the_full_grid(falls_at, rating):
    grid = read_yaml(ROOT / "presets/full.yaml")["protocol"]["percentages"]
    curve = [[5 if falls_at and percent >= falls_at else 6] for percent in grid]
    table, _, _ = verdict_of(lrp=simulated_row("lrp", curve, [100], [1], percents=grid))
    assert (table["lrp"]["threshold_percent"], table["lrp"]["rating"]) == (falls_at, rating)
    assert table["lrp"]["auc"] is None, "one game earns a rating, but no ranking"


@pytest.mark.parametrize(("grid", "threshold", "rating"), [
    ([0.3, 2, 10], 0.3, "very high"), ([0.3, 2, 10], 2, None), ([0.3, 2, 10], 10, None),
    ([0.3, 2, 10], None, "very low"), ([1, 2, 3], None, None), ([1.4, 1.5], 1.5, "high"), ([2], 2, None),
])  # fmt: skip
def test_a_coarse_grid_gives_no_rating(grid, threshold, rating):
    assert curves.rating(grid, threshold) == rating


def test_motion_is_not_compared_on_too_few_games():
    _, _, answer = verdict_of(lrp=row("lrp", 0.1, games=2), motion=0.9)
    assert "cannot be compared with lrp" in answer


def test_a_recommendation_takes_both_random_controls():
    table, _, answer = verdict_of(gradcam=0.75, lrp=0.2, random=1.0, random_foreground=0.75)
    assert list(table) == ["lrp", "gradcam", "random_foreground", "random"]
    assert [name for name, summary in table.items() if summary["recommended"]] == ["lrp"]
    assert answer.startswith("Trust lrp") and "this checkpoint only" in answer
    table, _, answer = verdict_of(lrp=0.2, random=1.0)
    assert not table["lrp"]["recommended"]
    assert "so run random_foreground on this agent" in answer


@pytest.mark.parametrize(
    ("motion", "words"), [(0.0, "does better than lrp"), (0.3, "as well as lrp"), (0.8, "does worse than lrp")]
)
def test_the_verdict_says_how_motion_does(motion, words):
    table, _, answer = verdict_of(lrp=0.3, motion=motion, random=1.0, random_foreground=0.9)
    assert words in answer
    assert not table["motion"]["recommended"]


def test_few_games_are_indicative_and_every_row_keeps_all_keys():
    table, meta, answer = verdict_of(rise=row("rise", 0.0, games=2, samples=128), lrp=(0.4, 0.9, 0.1), random=1.0)
    assert table["rise"]["indicative"] and table["rise"]["auc_low"] is None and not table["rise"]["recommended"]
    assert not any("rise" in (pair["better"], pair["worse"]) for pair in meta["pairs"]["agent"])
    assert [summary["rank"] for summary in table.values()] == [1, 2, None]
    assert table["rise"].keys() == table["lrp"].keys() == table["random"].keys()
    assert [(table[name]["half_score_percent"], table[name]["consistent"]) for name in table] == [
        (0.3, False),
        (None, None),
        (0.3, True),
    ]
    assert (
        meta["agents"]["agent"]["covers"]
        == "Covers the first 300 steps of 10 episodes, with the fill `usual`; rise with 128 samples and 2 episodes."
    )
    assert "Too few episodes to judge rise" in answer


def test_seeds_on_which_the_agent_barely_beats_chance_are_named_as_the_reason_for_no_interval():
    undeleted = np.array([0, 1, 0, 30, 1, *UNDELETED[5:]])
    rows = {
        name: simulated_row(name, np.tile(undeleted[:games] // 2, (3, 1)), undeleted, CHANCE)
        for name, games in (("lrp", 10), ("rise", 5), ("random", 5), ("random_foreground", 5))
    }
    table, _, answer = verdict_of(**rows)
    assert table["rise"]["indicative"] and not table["lrp"]["indicative"]
    assert "no interval for rise: on the seeds played" in answer
    assert "at least 5" not in answer


def test_the_protocol_text_names_the_methods_with_further_percentages():
    finer = simulated_row(
        "lrp",
        np.tile(CHANCE, (4, 1)),
        UNDELETED,
        CHANCE,
        percents=(0.3, 1.0, 2.0, 10.0),
        protocol={"percentages": (0.3, 2.0, 10.0)},
    )
    assert "further percentages for lrp. " in verdict_of(lrp=finer, rise=0.5)[1]["protocol_text"]
    assert "further" not in verdict_of(rise=0.5)[1]["protocol_text"]


def test_the_verdict_refuses_an_agent_at_chance_and_games_that_repeat():
    table, meta, answer = verdict_of(lrp=simulated_row("lrp", -scores(1), -UNDELETED, -UNDELETED[::-1]))
    assert "does not clearly beat a random policy" in meta["refusals"]["agent"] and answer.startswith("No ranking")
    assert (table["lrp"]["auc"], table["lrp"]["rating"]) == (None, None)
    repeating = row("lrp", 0.0)
    repeating.games[:] = [game.model_copy(update={"course": str(game.seed % 4)}) for game in repeating.games]
    table, meta, _ = verdict_of(lrp=repeating)
    assert "4 distinct among 10" in meta["refusals"]["agent"]
    assert table["lrp"]["auc"] is None


def test_a_chance_level_above_the_threshold_is_flagged():
    table, _, _ = verdict_of(high=simulated_row("lrp", scores(0.5), UNDELETED, CHANCE + 1), low=row("lrp", 0.5))
    assert table["high"]["chance_above_threshold"] and not table["low"]["chance_above_threshold"]
    assert (table["high"]["rating"], table["low"]["rating"]) == (None, "very low")


def test_where_scores_are_negative_the_threshold_is_counted_from_chance():
    pong = simulated_row("lrp", [[0] * 10, [-5] * 10, [-6] * 10], [2] * 10, [-6] * 10)
    table, _, answer = verdict_of(lrp=pong)
    assert table["lrp"]["threshold_percent"] == 10
    assert "the normalised return has halved by 2 %" in answer


def test_a_figure_is_the_same_in_the_table_and_in_the_sentence():
    verdict = judge_agent({"lrp": simulated_row("lrp", np.full((3, 10), 3), [8] * 10, [0] * 10)})
    assert auc_cells(verdict).rows["lrp"][1] == "0.38" and "auc 0.38" in " ".join(sentences.answer(verdict).sentences)


def test_no_row_is_ranked_below_one_that_it_beats_on_their_common_seeds():
    easy_first = np.tile([2] * 5 + [18] * 5, (3, 1))
    long, short = (simulated_row("lrp", played, UNDELETED, CHANCE) for played in (easy_first, easy_first[:, :5] + 3))
    table, _, _ = verdict_of(short=short, long=long)
    assert table["short"]["auc"] < table["long"]["auc"]
    assert (table["long"]["rank"], table["short"]["rank"]) == (1, 2)
    circle = [{"better": a, "worse": b, "difference": 1} for a, b in ("ab", "bc", "ca", "ad", "bd", "cd")]
    assert ranks_from_pairs(list("abcd"), circle) == {"a": 1, "b": 1, "c": 1, "d": 4}


def test_the_controls_family_recommends_what_the_family_of_all_pairs_cannot():
    others = {f"other{number}": row("gradcam", 0.5, seed=number) for number in range(10)}
    table, meta, _ = verdict_of(lrp=0.1, random=1.0, random_foreground=0.95, **others)
    assert table["lrp"]["recommended"]
    assert not any(pair["separated"] for pair in meta["pairs"]["agent"])


def test_checks_that_disagree_with_the_ranking_are_named():
    levels = {"a": 0.1, "b": 0.4, "c": 0.7, "d": 1.0}
    blurred = {**levels, "a": 0.4, "b": 0.1}
    rows = {
        name: row("lrp", level, checks={"insertion": scores(1 - level), "blur_fill": scores(blurred[name])})
        for name, level in levels.items()
    }
    rows["d"].offline.randomisation.append(Randomised(down_to="conv1", correlation=0.9))
    facts = verdict_of(**rows)[1]["agents"]["agent"]
    found = {(entry["test"], entry["measure"]): entry for entry in facts["evidence"]}
    assert (
        found["insertion", "closed_loop"]["rank_correlation"]
        == found["deletion", "offline_drop"]["rank_correlation"]
        == 1
    )
    assert found["blur_fill", "closed_loop"]["reversed_and_separated"] == [["a", "b"]]
    assert "b above a" in " ".join(facts["evidence_notes"])
    assert "the maps of d stay much the same" in facts["evidence_notes"][-1]


def test_changes_beyond_noise_are_told_from_noise():
    before = {
        "same": row("lrp", 0.5),
        "noisy": row("lrp", 0.5),
        "moved": row("lrp", 0.5),
        "few": row("lrp", 0.5, 2),
        "old": row("lrp", 0.5),
    }
    after = {
        "same": row("lrp", 0.5),
        "noisy": row("lrp", 0.5, seed=1),
        "moved": row("lrp", 0.2),
        "few": row("lrp", 0.1, 2),
        "new": row("lrp", 0.5),
    }
    findings = {change.method: change.finding for change in changes_between({"a": before}, {"a": after})}
    assert findings == {
        "same": "identical",
        "noisy": "within noise",
        "moved": "changed",
        "few": "too few episodes to tell",
        "old": "removed",
        "new": "added",
    }
    after |= {"noisy": row("lrp", 0.5, seed=1, first_seed=1000), "moved": row("lrp", 0.2, first_seed=1000)}
    assert [change.finding for change in changes_between({"a": before}, {"a": after})[1:3]] == [
        "within noise",
        "changed",
    ]


@pytest.mark.parametrize(("key", "value"), [("percentages", [0.3, 2.0]), ("step_limit", 500)])
def test_figures_from_different_protocols_are_not_compared(key, value):
    other = row("lrp", 0.5, protocol={key: value})
    with pytest.raises(InputError, match=f"protocol.{key} differs"):
        changes_between({"a": {"lrp": row("lrp", 0.5)}}, {"a": {"lrp": other}})
