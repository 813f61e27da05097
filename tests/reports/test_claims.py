"""The rules that set the papers' claims beside a verdict, on simulated studies with known answers."""

import re
from importlib import import_module

import numpy as np
import pytest
from simulated import judged, simulated, simulated_row

from atari_saliency.evaluation.examples import ReportData
from atari_saliency.reports.tables import plain
from atari_saliency.reports.verdict import markdown
from atari_saliency.reports.verdict.companion import companion
from atari_saliency.reports.verdict.terminal import verdict_text

companion()
rankings, ratings, thesis, yan, page = (
    import_module(f"published_papers.{name}") for name in ("rankings", "ratings", "thesis", "yan", "page")
)
EIGHT = thesis.GRADIENT + thesis.PERTURBATION


def share(mean, half=0.01):
    return {"mean": mean, "low": half and mean - half, "high": half and mean + half}


def pointing(focus=0.1, half=0.01, **tops):
    kinds = ("ball", "paddle", "bricks", "upper_right_bricks", "lower_bricks", "shields", "invaders")
    shares = {kind: share(tops.get(kind, 0.05), half) for kind in (*kinds, "invaders_above_ship")}
    objects = {kind: {**value, "top": value, "screen": 0.05} for kind, value in shares.items()}
    return {"focus": share(focus), "empty": 0.0, "objects": objects}


def row(method, level, **where):
    noise = np.random.default_rng(list(method.encode())).integers(-1, 2, (3, 12))
    return simulated_row(method, level + noise, 40 + np.arange(12) % 3, np.zeros(12), pointing=pointing(**where))


def levels(**special):
    return {name: row(name, level) for name, level in {**dict.fromkeys(EIGHT, 20), **special}.items()}


def findings(claims):
    return {claim.text: claim.finding for claim in claims}


@pytest.mark.parametrize(
    ("special", "expected"),
    [({"lrp": 5}, "confirmed"), ({"lrp": 5, "rise": 5}, "undecided"), ({"lrp": 10, "rise": 2}, "contradicted")],
)
def test_the_best_method_must_be_separated_from_every_other(special, expected):
    found = findings(thesis.correctness(judged({"agent2": levels(**special), "agent1": levels(**special)})))
    assert found["LRP is the most correct of the eight methods (agent2)"] == expected
    assert found["Correctness depends on the agent"] == "undecided"


def test_the_agent_matters_once_two_intervals_lie_apart():
    last = thesis.correctness(judged({"agent2": levels(gradcam=2), "agent1": levels()}))[-1]
    assert last.finding == "confirmed" and last.ours.startswith("gradcam 0.0") and "lrp" not in last.ours


@pytest.mark.parametrize(
    ("special", "expected"),
    [({"lrp": 5, "rise": 5}, "confirmed"), ({"lrp": 5}, "undecided"), ({"lrp": 16, "gradcam": 2}, "contradicted")],
)
def test_the_advice_needs_both_methods_to_beat_the_controls(special, expected):
    verdict = judged({"agent2": levels(random=20, random_foreground=20, **special)})
    assert findings(thesis.recommendation(verdict))["Use LRP with RISE (agent2)"] == expected


@pytest.mark.parametrize(("where", "expected"), [
    ({"bricks": 0.7, "upper_right_bricks": 0.6}, "confirmed"),
    ({"bricks": 0.9, "upper_right_bricks": 0.3}, "contradicted"),
    ({"bricks": 0.3, "upper_right_bricks": 0.3, "ball": 0.5}, "contradicted"),
    ({"bricks": 0.3, "upper_right_bricks": 0.3, "ball": 0.5, "half": None}, "undecided"),
    ({"bricks": 0.7, "upper_right_bricks": 0.6, "half": None}, "confirmed"),
])  # fmt: skip
def test_the_upper_right_bricks_must_outweigh_every_other_object(where, expected):
    claims = thesis.highlights({}, judged({"agent2": {"rise": row("rise", 5, **where)}}))
    assert [claim.finding for claim in claims if claim.ours != "not run"] == [expected]


@pytest.mark.parametrize(("across", "expected"), [(0.1, "confirmed"), (0.5, "contradicted")])
def test_families_differ_if_they_share_fewer_top_pixels(across, expected):
    pairs = [
        {"first": a, "second": b, "top_overlap": 0.4 if (a in thesis.GRADIENT) == (b in thesis.GRADIENT) else across}
        for a in EIGHT
        for b in EIGHT
    ]
    found = findings(
        thesis.highlights(judged({"agent2": levels()}, report_data={"agent2": ReportData(agreement=pairs)}), {})
    )
    assert found["Each family agrees within, and differs from the other (agent2)"] == expected


def test_cost_and_chance_against_worked_values():
    seconds = dict.fromkeys(thesis.GRADIENT, 0.002) | {"lime_quickshift": 0.01, "lime_felzenszwalb": 0.02, "rise": 0.15}
    cost, chance = thesis.other_claims(seconds, [0] * 990 + [6] * 10)
    assert cost.ours.startswith("30 times between the families' means, and 5 to 75 times")
    assert (cost.finding, chance.finding) == ("confirmed", "confirmed")
    assert chance.ours == "99.0 % (98.2 to 99.5) of 1,000 episodes."
    others = thesis.other_claims(seconds | {"rise": 1.5}, [0] * 950 + [6] * 50)
    assert [claim.finding for claim in others] == ["contradicted"] * 2


def test_yans_claims_follow_focus_deletion_and_objects():
    rows = {
        "advantage": row("advantage", 5, focus=0.1, shields=0.2, invaders_above_ship=0.01),
        "greydanus": row("greydanus", 20, focus=0.05, shields=0.01),
        "sarfa": row("sarfa", 20, focus=0.2),
        "iyer": row("iyer", 20),
    }
    found = [claim.finding for claim in yan.claims(judged({"a3c_space_invaders": rows}))]
    assert found[:3] == ["undecided"] * 3, "Breakout was not run"
    assert found[3:] == [
        "contradicted",
        "confirmed",
        "confirmed",
        "contradicted",
        "confirmed",
        "undecided",
        "confirmed",
    ]


def test_ratings_agree_by_band_and_name_what_was_not_run():
    def falling_at(method, threshold, **more):
        return simulated_row(
            method, [[100 * (p < threshold)] for p in (1, 2, 3, 4)], [100], [1], percents=(1, 2, 3, 4), **more
        )

    rows = {name: falling_at(name, at) for name, at in (("lrp", 1), ("rise", 3), ("vanilla_gradients", 9))}
    verdict = judged({"agent1": rows, "agent2": rows})
    table = {cells[0]: cells[1:] for cells in ratings.rating_rows(verdict)}
    assert table["lrp"] == ["very high (0.3 %)", "very high (1 %)", "very high (0.5 %)", "very high (1 %)", "confirmed"]
    assert table["rise"][-1] == "undecided"
    assert table["vanilla_gradients"][-2:] == ["very low (not reached)", "contradicted"]
    assert table["gradcam"][-2:] == ["not run", "undecided"]
    for agent in ("agent1", "agent2"):
        verdict[agent].table["vanilla_gradients"]["chance_above_threshold"] = True
    verdict["agent1"].table["lrp"]["chance_above_threshold"] = True
    flagged = {cells[0]: cells[-2:] for cells in ratings.rating_rows(verdict)}
    assert flagged["vanilla_gradients"] == ["very low (not reached)", "undecided"]
    assert flagged["lrp"] == ["very high (1 %)", "undecided"]
    assert not ratings.follows_the_thesis(verdict), "random starts are not the thesis's protocol"
    assert "not run" in verdict_text(judged({"agent2": {"lrp": falling_at("lrp", 1, protocol={"random_share": 0})}}))


@pytest.mark.parametrize(("findings", "expected"), [
    (("confirmed", "undecided", "not run"), None),
    (("contradicted", "contradicted", "contradicted"), None),
    (("undecided", "not run", "confirmed"), "undecided under grey, and confirmed under real fills"),
    (("confirmed", "contradicted", "contradicted"), "confirmed under grey, and contradicted under real fills"),
])  # fmt: skip
def test_the_fill_changes_a_claim_only_where_real_fills_decide_otherwise(findings, expected):
    assert rankings.change(*findings) == expected


def test_decisions_confirm_a_claim_only_if_it_beats_every_rival():
    random = np.random.default_rng(0)
    levels = {"advantage": 0.9, "greydanus": 0.2, "iyer": 0.3, "sarfa": 0.4}
    agents = {"a3c_breakout": levels, "a3c_space_invaders": {**levels, "advantage": 0.3, "sarfa": 0.9}}
    assessed = {
        agent: {name: simulated(random, level, 0.5) for name, level in own.items()} for agent, own in agents.items()
    }
    # On these agents it explains a critic, and so has decisions but no trust.
    for own in assessed.values():
        own["greydanus"] = own["greydanus"].model_copy(update={"misses_the_plant": True})
    rows, changes = rankings.ranking_rows({}, judged({}, assessed))
    assert re.search(r"greydanus 0\.\d\d \(-\)", rows[-1][-1])
    assert [row[1:4:2] for row in rows[-2:]] == [["**not run**", "confirmed"], ["**not run**", "contradicted"]]
    assert len(changes) == 2


def test_a_page_without_results_decides_nothing(tmp_path):
    page.write_claims(tmp_path / "claims.md", {}, {}, {}, {}, [], {})
    rows = [line for line in (tmp_path / "claims.md").read_text().splitlines() if line.endswith("** |")]
    assert rows and all("| not run |" in line and line.endswith("| **undecided** |") for line in rows)


def test_a_name_stays_text_in_markdown():
    assert plain("lrp_epsilon and a-_b_") == r"lrp_epsilon and a-\_b\_"


def test_a_runs_page_names_the_planned_rows_that_it_lacks(tmp_path):
    missing = [("agent2", "fusion"), ("agent1", "rise"), ("agent2", "iyer")]
    markdown.write_run_page(tmp_path / "README.md", judged({"agent2": levels()}), {}, "figures", missing)
    assert (tmp_path / "README.md").read_text().endswith("- `agent2`: fusion, iyer\n- `agent1`: rise\n")
