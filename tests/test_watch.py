"""One watched game: against the emulator played by hand, and as a page in a real browser."""

import io

import cv2
import numpy as np
import pytest
from browser import ODD, browser, opened, settled_address  # noqa: F401
from helpers import assert_close, finish, loaded
from PIL import Image

import atari_saliency
from atari_saliency.core.errors import InputError
from atari_saliency.experiments.practice import practice_of

# ruff: noqa: F811


def growing(agent, batch):
    """One lit pixel at (10, 20), whose value is the step."""
    maps = np.zeros(batch.observations.shape[:3])
    maps[:, 10:12, 20:22] = batch.steps[:, None, None] if hasattr(batch, "steps") else 1
    return maps


@pytest.fixture(scope="module")
def follower():
    """Samples its actions, and mostly stands still, so that its games are short."""
    return atari_saliency.load_agent(
        lambda x: x.mean((1, 2)) + np.array([2, 0, 0, 0]), "breakout", action_rule="sampled"
    )


@pytest.fixture(scope="module")
def watched(follower):
    game = atari_saliency.watch(follower, {ODD: (growing, {})}, seed=3, before_lost_lives=20, name=ODD)
    game.what_if(game.lost_lives[0] - 15, action="left", hold=15, steps=30)
    game.what_if(game.lost_lives[0] - 15, delete=1, steps=30)
    return game


def test_the_record_is_what_the_emulator_gives_for_those_actions_and_none_is_random(follower, watched):
    course, game = watched.viewing.course, follower.spec.game.open(15, keep_screen=True)
    game.reset(3)
    for step, action in enumerate(course.chosen):
        assert np.array_equal(course.observations[step], game.observation)
        assert np.array_equal(course.colour[step], game.screen) and course.lives[step] == game.lives
        result = game.step(action)
        assert (result.reward, result.life_lost) == (course.rewards[step], step in watched.lost_lives)
    assert result.over and len(watched.lost_lives) == 5
    assert set(np.flatnonzero(course.played != course.chosen) - 1) <= set(watched.lost_lives), "only serves are forced"
    assert watched.states.steps.tolist() == sorted({lost - back for lost in watched.lost_lives for back in range(20)})


def test_recorded_states_have_random_actions_unless_told_otherwise(agent2):
    usual, pure = (atari_saliency.record_states(agent2, 100, 100, random_actions=each) for each in (True, False))
    assert (usual.played != usual.actions).any() and (pure.played == pure.actions).all()
    assert (pure[50:].steps[0], pure.colour.shape[1:], set(pure.lives)) == (50, (210, 160, 3), {5})
    assert pure.rewards.sum() > 0


def test_the_played_action_is_explained_unless_a_target_is_given(recurrent, monkeypatch):
    monkeypatch.setattr(
        "atari_saliency.watching.opening_rules",
        lambda _: atari_saliency.environments.rules.Rules(step_limit=60),
    )
    game = atari_saliency.watch(recurrent, {"played": ("lrp", {}), "best": ("lrp", {"target": "best"})}, steps=(10, 40))
    states = game.states
    assert (states.played != states.actions).any()
    assert_close(game.maps["played"], atari_saliency.explain(recurrent, "lrp", states, target="played"))
    assert_close(game.maps["best"], atari_saliency.explain(recurrent, "lrp", states))

    course = game.viewing.course
    same = game.what_if(30, action=game.viewing.action_names[course.played[30]], steps=30)
    assert np.array_equal(same.course.scores, course.scores[30:]) and same.outcome == same.original
    blind = game.what_if(30, delete=100, hold=2, steps=5, fill="grey")
    blank = recurrent.outputs(0 * states.observations[:1], course.memories[30, None])
    assert_close(blind.course.scores[0], blank.scores[0])
    assert list(blind.deleted) == [30, 31]
    usual = finish(practice_of(loaded(recurrent))).usual[None]
    erased = game.what_if(30, delete=100, steps=1)
    assert_close(erased.course.scores[0], recurrent.outputs(usual, course.memories[30, None]).scores[0])


def test_a_what_if_plays_its_action_and_counts_both_games_lost_lives(watched):
    other, lost = watched.viewing.what_ifs[0], watched.lost_lives[0]
    assert other.course.played[:15].tolist() == [3] * 15
    assert other.original.lost_lives == [lost]
    assert f"As played, it scores 0 and loses a life at step {lost}." in repr(watched)


@pytest.mark.parametrize(("call", "message"), [
    (lambda game: game.what_if(5), "either a percentage"),
    (lambda game: game.what_if(10**5, action="LEFT"), "cannot go on from step"),
    (lambda game: game.what_if(5, action="UP"), "no action UP"),
    (lambda game: game.what_if(5, delete=0.001), "deletes none"),
    (lambda game: game.save("game.avi"), "ends in .html"),
])  # fmt: skip
def test_bad_requests_are_named(watched, call, message):
    with pytest.raises(InputError, match=message):
        call(watched)


def test_the_command_refuses_before_it_plays(refused):
    assert "needs a step and a change" in refused("watch", "agent2", "--delete", 2)
    assert "no action UP" in refused("watch", "agent2", "--what-if", 5, "--action", "UP")


@pytest.mark.parametrize("suffix", [".gif", ".mp4"])
def test_a_film_has_the_explained_steps_and_then_each_what_if(watched, tmp_path, suffix):
    watched.save(file := tmp_path / f"game{suffix}")
    frames = (
        Image.open(file).n_frames if suffix == ".gif" else cv2.VideoCapture(str(file)).get(cv2.CAP_PROP_FRAME_COUNT)
    )
    assert frames == len(watched.states) + 60


def test_the_page_follows_its_timeline_and_keys_and_keeps_names_as_text(browser, watched, tmp_path):
    watched.save(tmp_path / "game.html")
    lost, last = watched.lost_lives, len(watched.viewing.course) - 1

    def step():
        return int(page.locator("#step").input_value())

    def lit():
        """The brightness at the map's pixels, which lie in rows 34 to 194 of the screen's 210."""
        image = np.array(Image.open(io.BytesIO(page.locator("#panels .picture").last.screenshot())).convert("RGB"))
        return int(image[round(len(image) * (34 + 11 * 160 / 84) / 210), round(image.shape[1] * 21 / 84), 0])

    with opened(browser, (tmp_path / "game.html").as_uri()) as page:
        assert page.locator("h1").inner_text().startswith(f"{ODD} plays Breakout") and page.locator("b").count() == 0
        assert page.locator("#panels figcaption").last.inner_text() == ODD
        assert step() == lost[0] - 15 and page.locator("#what-if figure").count() == 2
        for key, expected in (
            ("Home", 0),
            ("ArrowRight", 1),
            ("Shift+ArrowRight", 11),
            ("ArrowLeft", 10),
            ("End", last),
        ):
            page.keyboard.press(key)
            assert step() == expected
        page.keyboard.press("PageUp")
        assert step() == lost[-1] - 12
        box = page.locator("#timeline").bounding_box()
        page.mouse.click(box["x"] + box["width"] * lost[0] / last, box["y"] + 20)
        assert step() == lost[0] and "a life is lost" in page.locator("#moment").inner_text()
        assert page.locator("#panels .actions span.played").first.inner_text() in page.locator("#moment").inner_text()

        assert lit() == 255
        page.locator("#steady").check()
        assert lit() < 180, "an early map is weak on the whole game's scale"
        settled_address(page, "scale=fixed")
        page.reload()
        assert step() == lost[0] and page.locator("#steady").is_checked()
        page.keyboard.press("Space")
        page.wait_for_function("at => document.getElementById('step').valueAsNumber > at", arg=lost[0] + 2)

    with opened(browser, "data:text/html,") as page:
        page.set_content(watched._repr_html_())
        page.frame_locator("iframe").locator("#forward").click()
        assert page.frame_locator("iframe").locator("#moment").inner_text().startswith(f"step {lost[0] - 14}")
