"""The intervals and comparisons of trust, on simulated assessments whose true figures are known."""

import numpy as np
import pytest
from scipy import stats
from simulated import CHANGED_BY_CHANCE, judged, results_of_agents, simulated, simulated_row

from atari_saliency.evaluation.overall import mean_over_environments, over_agents
from atari_saliency.evaluation.results import TRIGGERS
from atari_saliency.evaluation.verdict import METRICS, cross_check, judge_agent
from atari_saliency.pipeline.comparing import find_changes
from atari_saliency.reports.verdict import sentences
from atari_saliency.reports.verdict.json_file import verdict_json
from atari_saliency.reports.verdict.terminal import verdict_text


def figures_of(assessment):
    return {
        name: measure.estimate(assessment)
        for name, measure in METRICS.items()
        if name not in ("auc", "scenery", "things")
    }


def true_trust(decisions, twins):
    return np.sqrt(max(0, (decisions - CHANGED_BY_CHANCE) / (1 - CHANGED_BY_CHANCE)) * twins)


@pytest.mark.parametrize("games", [12, 24])
@pytest.mark.parametrize(("decisions", "twins"), [(0.88, 0.7), (0.97, 0.97), (0.55, 0.5), (0.25, 0.1), (0.14, 0.03)])
def test_intervals_cover_at_least_93_in_100_at_the_sizes_of_the_first_run(decisions, twins, games):
    random, truth = (
        np.random.default_rng(games),
        {"decisions": decisions, "twins": twins, "trust": true_trust(decisions, twins)},
    )
    rows = [figures_of(simulated(random, decisions, twins, games)) for _ in range(1000)]
    for measure, value in truth.items():
        assert np.mean([row[measure].low <= value <= row[measure].high for row in rows]) >= 0.93, measure


@pytest.mark.parametrize(("decisions", "twins", "games"), [(0.88, 0.7, 24), (0.5, 0.5, 12), (0.2, 0.03, 24)])
def test_two_copies_of_a_method_are_rarely_separated(decisions, twins, games):
    random = np.random.default_rng(1)
    verdicts = [judge_agent({name: simulated(random, decisions, twins, games) for name in "ab"}) for _ in range(200)]
    for measure in ("trust", "decisions", "twins"):
        assert np.mean([each.comparisons[measure].pairs[0]["separated"] for each in verdicts]) <= 0.075, measure


def with_marks_that_matter(random, twins):
    """Each plant's four pairs of marks have means of their own."""
    result = simulated(random, 0.8, twins, pairs=4)
    means = {plant: random.beta(3 * twins, 3 * (1 - twins), 4) for plant in TRIGGERS}
    for game in result.games:
        for plant in game.twins:
            game.twins[plant] = [(float(np.clip(random.normal(means[plant][game.seed % 4], 0.1), -1, 1.3)),) * 3]
    return result


def test_intervals_cover_the_draw_of_the_marks():
    random = np.random.default_rng(5)
    results = [with_marks_that_matter(random, 0.6) for _ in range(600)]

    def coverage(pairs):
        rows = [figures_of(result.model_copy(update={"pairs": pairs})) for result in results]
        truth = {"twins": 0.6, "trust": true_trust(0.8, 0.6)}
        return min(np.mean([row[key].low <= value <= row[key].high for row in rows]) for key, value in truth.items())

    assert coverage(4) >= 0.93 and coverage(1) < 0.8


@pytest.mark.parametrize(("lead", "counted"), [(0.0, 0), (0.05, 0), (0.1, 0.25), (0.15, 0.5), (0.4, 0.5)])
def test_the_lead_in_decisions_counts_as_far_as_a_randomised_network_lacks_it(lead, counted):
    result = simulated(np.random.default_rng(0), 0.5, 0.5)
    same = {"changed": (0.5,) * 7, "changed_by_chance": (0.0,) * 7, "lead_over_stand_in": lead}
    games = [game.model_copy(update=same | {"twins": dict.fromkeys(TRIGGERS, [(0.64,) * 3])}) for game in result.games]  # noqa: RUF024
    found = figures_of(result.model_copy(update={"games": games}))["trust"]
    assert found.value == pytest.approx(0.8 * np.sqrt(counted), abs=1e-6)


def test_where_no_method_is_recommended_the_reason_fits_the_table():
    random = np.random.default_rng(6)

    def answer(games, twins=0.8, **about):
        rows = {f"row{index}": simulated(random, 0.8, twins, games, **about) for index in range(11)}
        return " ".join(sentences.answer(judge_agent(rows)).sentences)

    assert "6 episodes cannot prove which of 11 methods beat the controls. That would take about 9" in answer(6)
    assert answer(9).startswith("Use row")
    assert "none is shown to beat the controls" in answer(24, twins=0)
    assert "only controls were assessed" in answer(24, twins=0, method="motion")
    assert "which takes at least 5" in answer(4)


def test_p_is_never_below_that_of_the_signs_of_the_games_that_differ():
    first = simulated(np.random.default_rng(7), 0.9, 0.5, games=40)
    worse = [game.model_copy(update={"changed": (0.0,) * 7}) for game in first.games[:7]]
    second = first.model_copy(update={"games": [*worse, *first.games[7:]]})
    for measure in ("decisions", "trust"):
        assert judge_agent({"a": first, "b": second}).comparisons[measure].pairs[0]["p_alone"] >= 2**-6


def test_the_verdict_warns_of_a_best_method_that_marks_scenery():
    result = simulated(np.random.default_rng(0), 0.8, 0.8)
    for share, warns in ((0.1, False), (0.65, True)):
        games = [game.model_copy(update={"scenery": share}) for game in result.games]
        answer = " ".join(sentences.answer(judge_agent({"a": result.model_copy(update={"games": games})})).brief)
        assert ("65 % of the top pixels of a lie on static background" in answer) == warns


def test_the_truly_best_method_stays_among_those_that_could_be_and_a_far_worse_one_does_not():
    random, levels = np.random.default_rng(2), {"best": 0.71, **dict.fromkeys("abcd", 0.7), "bad": 0.2}
    tables = [judge_agent({n: simulated(random, 0.8, t) for n, t in levels.items()}).table for _ in range(60)]
    assert np.mean([table["best"]["could_be_best"] for table in tables]) >= 0.93
    assert not any(table["bad"]["could_be_best"] for table in tables)


def test_the_games_that_a_pair_is_said_to_need_usually_settle_it():
    random = np.random.default_rng(3)

    def pair(games):
        two = {"a": simulated(random, 0.8, 0.7, games), "b": simulated(random, 0.8, 0.6, games)}
        return judge_agent(two).comparisons["trust"].pairs[0]

    needed = 24 + np.median([pair(24)["more_games"] or 0 for _ in range(21)])
    assert 35 < needed < 200
    assert np.mean([pair(int(needed))["separated"] for _ in range(30)]) > 0.5


@pytest.fixture(scope="module")
def assessments():
    random = np.random.default_rng(4)
    return {
        "motion": simulated(random, 0.95, 0, method="motion", passes=0.0),
        "gradients": simulated(random, 0.3, 0.02, passes=1.0, effective=0.01),
        "guided": simulated(random, 0.7, 0.8, passes=1.0, plants={"weak": 0.1}),
        "ours": simulated(random, 0.9, 0.92),
        "rival": simulated(random, 0.9, 0.9, plants={"redundant": 0.8}),
        "costly": simulated(random, 0.5, 0.9, games=12, plants={"redundant": 0, "dark": 0}),
    }


def test_the_answer_names_the_method_its_rivals_the_best_single_pass_and_what_each_misses(assessments):
    agent = judge_agent({}, assessments, focus="costly")
    best, second = agent.methods[:2]
    said = " ".join(sentences.answer(agent).sentences)
    assert {best, second} == {"ours", "rival"} and list(agent.table)[-1] == "motion"
    assert said.startswith(f"Use {best} for this agent (trust {agent.table[best]['trust']:.2f}, 95 % interval")
    assert f"The best could also be {second} (" in said
    assert "At one pass a map, the best is guided" in said and "which misses the weak trigger" in said
    assert "By trust, costly beats 2 of the 5 other rows" in said
    assert "almost none of the pixels chosen by gradients (1 %)" in said
    poor = judge_agent({}, {"poor": simulated(np.random.default_rng(0), 0.4, 0.3)})
    assert "poor is the best for this agent, but its trust is low" in sentences.answer(poor).brief[0]
    blind = judge_agent({}, {"mine": simulated(np.random.default_rng(0), 0.9, 0)})
    assert sentences.answer(blind).brief[0].startswith("No method can be recommended")


def test_a_row_that_is_named_like_a_word_of_the_headline_is_not_taken_for_the_leader(assessments):
    blind = judge_agent({"agent": simulated(np.random.default_rng(0), 0.9, 0, method="verified_gradients")})
    assert sentences.answer(blind).leader is None and "our own method" not in " ".join(
        sentences.answer(blind).sentences
    )
    agent = judge_agent(assessments)
    assert sentences.answer(agent).leader == agent.methods[0]


def test_auc_stands_beside_trust_with_the_separated_pairs_that_decisions_reverses(assessments):
    undeleted, levels = 40 + np.arange(20) % 3, {"motion": 2, "ours": 8, "guided": 30, "gradients": 20, "extra": 5}
    rows = {
        name: simulated_row(name, np.tile(undeleted - 40 + level, (3, 1)), undeleted, np.zeros(20))
        for name, level in levels.items()
    }
    verdict = verdict_json(judged({"agent": rows}, {"agent": assessments}))
    table, facts = verdict["agent"], verdict["_meta"]["agents"]["agent"]
    both = [row for row in table.values() if row["auc"] is not None and row["decisions"] is not None]
    expected = -stats.spearmanr([row["auc"] for row in both], [row["decisions"] for row in both]).statistic
    assert facts["against_auc"]["decisions_correlation"] == pytest.approx(expected)
    assert facts["against_auc"]["reversed"] == [["gradients", "guided"]]
    assert "puts guided above gradients" in " ".join(facts["answer"])
    assert len({frozenset(row) for row in table.values()}) == 1, "every row has every key"
    assert (table["extra"]["trust"], table["rival"]["auc"]) == (None, None)


def test_the_terminals_verdict_fits_on_a_screen_however_many_rows_there_are(assessments):
    many = {f"{name}_with_a_long_name{copy}": each for name, each in assessments.items() for copy in range(6)}
    for agents in (["agent"], [f"agent{number}" for number in range(13)]):
        lines = verdict_text(judged({}, dict.fromkeys(agents, many))).splitlines()
        assert len(lines) <= 30 and max(map(len, lines)) <= 80, "\n".join(lines)


def test_over_agents_a_game_counts_once_however_many_agents_play_it():
    random = np.random.default_rng(5)

    def agent(game, levels, **about):
        return {
            name: simulated(random, 0.8, level, game=game, **about) for name, level in zip("abcd", levels, strict=True)
        }

    falling, rising = (0.95, 0.6, 0.3, 0.1), (0.1, 0.3, 0.6, 0.95)
    agents = {"run1": agent("breakout", falling), "run2": agent("breakout", falling), "pong": agent("pong", falling)}
    agents |= {"lstm": agent("breakout", rising, recurrent=True), "qbert": agent("qbert", falling)}
    agents["pong"]["only_here"] = agents["pong"]["a"]
    verdict = judged({}, agents)
    overall, trust = over_agents(verdict), {name: each.table["a"]["trust"] for name, each in verdict.items()}
    by_game = [(trust["run1"] + trust["run2"] + trust["lstm"]) / 3, trust["pong"], trust["qbert"]]
    assert overall.table["a"]["trust"] == pytest.approx(np.mean(by_game), rel=1e-5)
    assert overall.table["a"]["trust_low"] == pytest.approx(
        stats.ttest_1samp(by_game, 0).confidence_interval().low, rel=1e-4
    )
    assert (overall.table["a"]["worst_game"], list(overall.incomplete)) == ("breakout", ["only_here"])
    assert (overall.agreement["between_training_runs"], overall.agreement["between_kinds"]) == (1, -1)


def test_a_row_that_some_agents_lack_gets_a_table_without_those_agents():
    random = np.random.default_rng(0)
    games = ("pong", "qbert", "CarRacing-v3")
    agents = {game: {name: simulated(random, 0.8, 0.6, game=game) for name in ("lrp", "sarfa")} for game in games}
    assert verdict_json(judged({}, agents))["_meta"]["every_row"] is None
    del agents["CarRacing-v3"]["sarfa"]
    agents["other_pong"] = {"lrp": agents["pong"]["lrp"]}
    meta = verdict_json(judged({}, agents))["_meta"]
    assert (list(meta["overall"]["table"]), len(meta["overall"]["games"])) == (["lrp"], 3)
    assert (set(meta["every_row"]["table"]), meta["every_row"]["games"]) == (
        {"lrp", "sarfa"},
        {"pong": ["pong"], "qbert": ["qbert"]},
    )


def test_a_cross_check_is_spearmans_correlation_without_the_controls_and_with_lower_auc_as_better():
    random = np.random.default_rng(1)
    names = ("a", "b", "c", "d", "e", "f", "motion")
    agent = judged({}, {"own": {name: simulated(random, *random.uniform(0.3, 0.9, 2), method=name) for name in names}})[
        "own"
    ]
    for row in agent.table.values():
        row["auc"] = random.random()
    agent.table["f"]["auc"] = None
    trust, auc = ([agent.table[name][key] for name in "abcde"] for key in ("trust", "auc"))
    assert cross_check(agent, "trust", "auc") == (pytest.approx(-stats.spearmanr(trust, auc)[0]), 5)


def test_the_methods_paragraph_names_the_agents_that_had_seeds_of_their_own():
    usual = simulated(np.random.default_rng(0), 0.8, 0.8)
    plan = usual.provenance.plan | {"seed": 500}
    own = usual.model_copy(update={"provenance": usual.provenance.model_copy(update={"plan": plan})})
    verdict = judged({}, {"a": {"lrp": usual}, "b": {"lrp": own}, "c": {"lrp": own}})
    assert sentences.protocol_paragraph(verdict).endswith("as the unit. b and c ran with `seed` 500.")


def test_our_own_method_is_shown_apart_on_the_games_that_it_was_not_tuned_on():
    random = np.random.default_rng(0)
    ours = {"breakout": 0.95, "space_invaders": 0.95, "pong": 0.7, "seaquest": 0.2}
    assessed = {
        game: {
            name: simulated(random, level, level, game=game)
            for name, level in (("verified_gradients", own), ("lrp", 0.55))
        }
        for game, own in ours.items()
    }
    meta = verdict_json(judged({}, assessed))["_meta"]
    assert (next(iter(meta["overall"]["table"])), list(meta["untuned"]["games"])) == (
        "verified_gradients",
        ["pong", "seaquest"],
    )
    assert "It is first in 1 of them. Ahead of it is lrp" in meta["untuned"]["answer"][1]


@pytest.mark.parametrize(("shape", "least"), [((8, 2), 0.93), ((2, 2), 0.93), ((1.5, 8), 0.92)])
def test_the_interval_over_seven_environments_covers_as_the_manual_says(shape, least):
    estimates = [mean_over_environments(values) for values in np.random.default_rng(0).beta(*shape, (10000, 7))]
    assert np.mean([low <= shape[0] / sum(shape) <= high for _, low, high in estimates]) >= least


def test_compare_tells_a_change_in_twins_from_noise_in_decisions(assessments):
    after = {**assessments, "ours": simulated(np.random.default_rng(6), 0.9, 0.3)}
    changes = find_changes(results_of_agents({"agent": assessments}), results_of_agents({"agent": after}))
    found = {change.metric: change.finding for change in changes if change.method == "ours"}
    assert found == {"trust": "changed", "decisions": "within noise", "scenery": "within noise", "twins": "changed"}
    assert {change.finding for change in changes if change.method != "ours"} == {"identical"}
