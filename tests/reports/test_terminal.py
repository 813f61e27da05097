"""A command ends with a table, a line for each column, and a short answer."""

import re

import numpy as np
import pytest
from helpers import ROOT, private_words
from simulated import judged, row, simulated

import atari_saliency
from atari_saliency.agents.spec import Access, Level
from atari_saliency.methods.registry import assessed_by_default, find_variant, variant_name
from atari_saliency.reports.verdict.terminal import verdict_text


def assert_plain(text):
    *_, table, legend, answer = text.strip().split("\n\n")
    headings = table.splitlines()[0]
    for line in legend.splitlines():
        headings = headings.replace(line.split("  ")[0], "")
    assert headings.strip() == "", "each column is explained"
    assert len(answer.split()) <= 80 and max(map(len, legend.splitlines())) <= 80
    assert "?" not in table and private_words(re.sub("`[^`]*`", "", answer)) == []
    return " ".join(answer.split())


@pytest.mark.parametrize("seed", range(12))
def test_every_verdict_is_short_and_calls_our_own_method_ours(seed):
    random = np.random.default_rng(seed)
    names = ["verified_gradients", *(f"rival_{index}" for index in range(random.integers(1, 9))), "motion"]

    def assessed(environment):
        episodes = random.choice([3, 6, 24])
        levels = dict(zip(names, [0.9, *random.uniform(0.3, 0.9, len(names) - 2), 0], strict=True))
        return {
            name: simulated(random, 0.8, level, episodes, "lrp" if "rival" in name else name, environment)
            for name, level in levels.items()
        }

    assessments = {name: assessed(name) for name in ["pong", "qbert", "breakout"][: 1 + seed % 3]}
    played = {"pong": {"verified_gradients": row("verified_gradients", 0.15, games=2)}}
    text = verdict_text(judged(played, assessments, focus=random.choice(names)))
    answer = assert_plain(text)
    assert ("our own method" in answer) == bool(re.search("(Use|environments?,) verified_gradients|^verified", answer))


def test_the_first_run_ends_in_few_words_with_one_return_and_its_weightiest_caveat():
    verdict, audit = (assert_plain((ROOT / f"metrics/{name}.txt").read_text("utf-8")) for name in ("verdict", "audit"))
    assert "moves objects" in verdict and "return" not in verdict and "its mean return is" in audit


def test_play_explains_its_table(cli):
    assert "The mean return is" in assert_plain(cli("play", "agent1", "--games", 2, "--steps", 30).out)


def test_the_defaults_have_the_closest_rivals_of_our_method_from_its_own_baseline(agent2):
    chosen = assessed_by_default(Access.of(agent2.spec, Level.LAYERS, "", None))
    rivals = ("deeplift_centred_usual", "integrated_gradients_centred_usual")
    assert {*rivals, "baseline_distance"} <= chosen.keys()
    assert all(
        {"output": "centred", "baseline": "usual"}.items() <= find_variant(name, {}).plain.items() for name in rivals
    )
    assert variant_name("DeepLIFT_Centred_Usual") == rivals[0]


def test_baseline_distance_is_the_distance_from_the_baseline_and_takes_no_pass(agent2):
    states = atari_saliency.record_states(agent2, 2, 30)
    passes = agent2.passes
    maps = atari_saliency.explain(agent2, "baseline_distance", states, baseline="grey")
    assert maps == pytest.approx(np.abs(states.observations.astype(int) - agent2.spec.fill).sum(-1) / 255, abs=1e-5)
    assert agent2.passes == passes
