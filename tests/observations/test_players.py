"""One agent among several, in PettingZoo's own rock, paper, scissors."""

import numpy as np
import pytest
from pettingzoo.classic.rps import rps

import atari_saliency as sal

ROUNDS = 15
NOTHING_YET = 3


def game():
    return rps.parallel_env(max_cycles=ROUNDS)


def beats_the_last(seen):
    """An observation is the other player's last move."""
    return np.eye(3)[(np.ravel(seen).astype(int) + 1) % 3]


def always_rock(seen):
    return 0


def always_scissors(seen):
    return 2


def test_the_return_is_that_against_the_given_opponent():
    # It opens with paper, which beats rock and loses to scissors, and wins every later round.
    for opponent, expected in ((always_rock, ROUNDS), (always_scissors, ROUNDS - 2)):
        agent = sal.load_agent(beats_the_last, env=game, player="player_1", others=opponent)
        assert sal.watch(agent, "occlusion").score == expected


def test_by_default_the_others_play_the_same_model(cli, tmp_path):
    flags = [f"{__name__}:beats_the_last", "--env", f"{__name__}:game", "--player", "player_0"]
    cli("import", *flags, "--out", tmp_path / "agent")
    episode = sal.watch(sal.load_agent(tmp_path / "agent"), "occlusion")
    assert episode.score == 0
    assert episode.states.observations.ravel().tolist() == [NOTHING_YET, *(np.arange(1, ROUNDS) % 3)]


def test_the_audit_finds_that_it_relies_on_an_opponent_that_can_be_read():
    def copies(seen):
        return int(seen) % 3

    def outwits_a_copycat(seen):
        return np.eye(3)[np.take([2, 0, 1, 1], np.ravel(seen).astype(int))]

    agent = sal.load_agent(outwits_a_copycat, env=game, player="player_0", others={"player_1": copies})
    audit = sal.audit(agent, games=12)
    (row,) = audit.table.values()
    assert audit.returns["agent"] == ROUNDS and row["finding"] == "relies"


@pytest.mark.parametrize(
    "settings, words",
    [
        ({"player": "player_7"}, "player_7"),
        ({"player": "player_0", "others": {"nobody": always_rock}}, "nobody"),
        ({"others": always_rock}, "`player`"),
        ({}, "`player`"),
    ],
)
def test_wrong_players_are_refused(settings, words):
    with pytest.raises(sal.InputError, match=words):
        sal.load_agent(beats_the_last, env=game, **settings)
