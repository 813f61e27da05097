import numpy as np
import pytest
from scipy import stats
from simulated import simulated_row

from atari_saliency.core import statistics
from atari_saliency.core.ranks import log_weights, rank_correlations
from atari_saliency.evaluation.closed_loop.curves import auc, compare_results

PERCENTS = (0.3, 2.0, 10.0)


def test_auc_is_the_mean_over_log_percent():
    row = simulated_row("lrp", [[10], [6], [2]], [10], [2], percents=(1.0, 10.0, 1000.0 ** (2 / 3)))
    assert auc(row).value == pytest.approx(0.25 * 1 + 0.5 * 0.5 + 0.25 * 0)
    assert log_weights([1, 2, 8]) == pytest.approx([1 / 6, 3 / 6, 2 / 6])


def test_the_intervals_ends_are_where_a_t_test_starts_to_reject():
    random = np.random.default_rng(0)
    scores, undeleted, chance = (random.poisson(mean, 12).astype(float) for mean in (9, 20, 2))
    for end in statistics.relative(scores, undeleted, chance, 0.1)[1:]:
        assert stats.ttest_1samp(scores - chance - end * (undeleted - chance), 0).pvalue == pytest.approx(0.05)


def early_game(random, games, kept):
    """Small counts."""
    return (
        random.poisson(1 + 5 * np.array(kept)[:, None], (len(kept), games)),
        random.poisson(6, games),
        random.poisson(1, games),
    )


def late_game(random, games, kept):
    """Starts differ widely in what they can yield, and a tunnel sometimes triples it."""
    rich = random.lognormal(2, 0.6, games)

    def scores(level, shape):
        return random.poisson(level * rich * np.where(random.random(shape) < 0.15, 3, 1))

    return scores(0.1 + 0.9 * np.array(kept)[:, None], (len(kept), games)), scores(1, games), scores(0.1, games)


def all_or_nothing(random, games, kept):
    """A game either replays the undeleted one or collapses to chance."""
    undeleted, chance = random.poisson(7, games), random.poisson(1, games)
    return np.where(random.random((len(kept), games)) < np.array(kept)[:, None], undeleted, chance), undeleted, chance


@pytest.mark.parametrize("games", [5, 10, 30])
@pytest.mark.parametrize("kept", [(0.97, 0.95, 0.8), (0.9, 0.5, 0.1), (0.15, 0.02, 0.0)])
@pytest.mark.parametrize("world", [early_game, late_game, all_or_nothing])
def test_intervals_cover_at_least_93_in_100(world, kept, games):
    """Among the simulations that get an interval. Only five games of widely differing starts often get none."""
    random, weights, hits, given = np.random.default_rng(games), log_weights(PERCENTS), [], []
    for _ in range(4000):
        scores, undeleted, chance = world(random, games, kept)
        _, low, high = statistics.relative(
            weights @ scores, undeleted.astype(float), chance.astype(float), weights.max()
        )
        given.append(low is not None)
        if low is not None:
            point = statistics.relative(scores[1], undeleted, chance)
            hits.append([low <= weights @ kept <= high, point.low <= kept[1] <= point.high])
    assert np.mean(given) > (0.4 if games == 5 and world is late_game else 0.8 if games == 5 else 0.93)
    is_known_exception = world is all_or_nothing and kept[0] == 0.97 and games == 30
    assert np.mean(hits, 0).min() >= (0.9 if is_known_exception else 0.93), "docs/verdict.md states the exception"


def test_too_few_games_get_no_interval_and_a_span_at_chance_no_figure():
    assert statistics.relative(np.full(4, 3.0), np.full(4, 5.0), np.ones(4)) == (0.5, None, None)
    assert statistics.relative(np.ones(9), np.ones(9), np.ones(9)) == (None, None, None)
    _, low, high = statistics.relative(np.full(9, 5.0), np.full(9, 5.0), np.ones(9))
    assert low < 1 < high


@pytest.mark.parametrize("games", [5, 10])
@pytest.mark.parametrize("world", [early_game, late_game, all_or_nothing])
def test_identical_methods_are_rarely_separated(world, games):
    """Each simulated study has six copies of one method on shared starts, and every study counts."""
    random, kept, false_alarms = np.random.default_rng(0), (0.9, 0.5, 0.1), []
    for _ in range(300):
        scores, undeleted, chance = world(random, games, kept * 6)
        rows = {f"m{i}": simulated_row("lrp", part, undeleted, chance) for i, part in enumerate(np.split(scores, 6))}
        pairs = compare_results(rows)
        assert len(pairs) == 15
        false_alarms.append(any(pair["separated"] for pair in pairs))
    assert np.mean(false_alarms) <= 0.07


@pytest.mark.parametrize("world", [early_game, late_game, all_or_nothing])
def test_a_far_better_method_is_usually_separated(world):
    random, found = np.random.default_rng(0), []
    for _ in range(50):
        scores, *baselines = world(random, 20, (0.2, 0.05, 0.0, 1.0, 0.95, 0.9))
        rows = {
            "good": simulated_row("lrp", scores[:3], *baselines),
            "bad": simulated_row("lrp", scores[3:], *baselines),
        }
        found += [pair["separated"] and pair["better"] == "good" for pair in compare_results(rows)]
    assert np.mean(found) > 0.9


def test_holm_and_the_tests_against_references():
    assert statistics.holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])
    differences = np.array([3.0, -1, 4, 1, 5, -2])
    assert statistics.paired_difference(differences, 1).p == pytest.approx(stats.ttest_1samp(differences, 0).pvalue)
    first, second = np.random.default_rng(0).integers(5, size=(2, 3, 40))
    expected = [stats.spearmanr(a, b).statistic for a, b in zip(first, second, strict=True)]
    assert rank_correlations(first, second) == pytest.approx(expected)


@pytest.mark.parametrize("games", [5, 8])
def test_identical_differences_prove_no_more_than_an_exact_test_of_their_signs(games):
    rows = {
        name: simulated_row("lrp", np.full((3, games), level), [20] * games, [0] * games)
        for name, level in (("a", 0), ("b", 20))
    }
    assert compare_results(rows)[0]["p"] == pytest.approx(stats.binomtest(0, games).pvalue)


def test_a_pair_has_the_intervals_floor_of_one_collapsed_game():
    rows = {
        name: simulated_row("lrp", np.full((3, 20), level), [100] * 20, [0] * 20)
        for name, level in (("a", 50), ("b", 53))
    }
    assert not compare_results(rows)[0]["separated"]


def test_repeating_a_games_states_does_not_narrow_an_interval():
    values = np.array([1.0, 4, 2, 8, 5, 3])
    once = statistics.mean_over_episodes(values, np.ones(6))
    assert once[1:] == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())
    assert statistics.mean_over_episodes(9 * values, np.full(6, 9)) == pytest.approx(once)
