"""One watched game: against the emulator played by hand, and as a page in a real browser."""

import io
import re
from dataclasses import replace
from itertools import product

import av
import chase
import numpy as np
import pytest
from helpers import ODD, PHONES, assert_close, finish, in_view, loaded, private_words, prose_of_page, settled_address
from PIL import Image

import atari_saliency
from atari_saliency.agents.sources import ShippedStates
from atari_saliency.core.errors import InputError
from atari_saliency.environments.rules import Rules
from atari_saliency.reports.episode.page import page_of
from atari_saliency.watching import setbacks
from atari_saliency.watching.setbacks import HOLDS, MARGIN


@atari_saliency.saliency_method(continuous=True)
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
    game = atari_saliency.watch(follower, {ODD: (growing, {})}, seed=3, before_lost_lives=8, name=ODD)
    game.what_if(game.lost_lives[0] - 15, action="left", hold=15, steps=30)
    game.what_if(game.lost_lives[0] - 15, delete=1, steps=30)
    return game


def test_the_record_is_what_the_emulator_gives_for_those_actions_and_none_is_random(follower, watched):
    course, game = watched.viewing.episode, follower.spec.game.open(15, keep_screen=True)
    game.reset(3)
    for step, action in enumerate(course.states.chosen):
        assert np.array_equal(course.states.observations[step], game.observation)
        assert np.array_equal(course.states.colour[step], game.screen) and course.lives[step] == game.lives
        result = game.step(action)
        assert (result.reward, result.life_lost) == (course.rewards[step], step in watched.lost_lives)
    assert result.over and len(watched.lost_lives) == 5
    assert set(np.flatnonzero(course.played != course.states.chosen) - 1) <= set(watched.lost_lives), (
        "only serves are forced"
    )
    assert {setback.moment for setback in watched.setbacks} <= set(watched.states.steps)


def test_recorded_states_have_random_actions_unless_told_otherwise(agent2):
    usual, pure = (atari_saliency.record_states(agent2, 100, 100, random_actions=each) for each in (True, False))
    assert (usual.played != usual.actions).any() and (pure.played == pure.actions).all()
    assert (pure[50:].steps[0], pure.colour.shape[1:], set(pure.lives)) == (50, (210, 160, 3), {5})
    assert pure.rewards.sum() > 0


def test_the_played_action_is_explained_unless_a_target_is_given(recurrent, monkeypatch):
    monkeypatch.setattr(
        "atari_saliency.reports.episode.watched.usual_rules",
        lambda *_, **__: Rules(step_limit=60),
    )
    game = atari_saliency.watch(recurrent, {"played": ("lrp", {}), "best": ("lrp", {"target": "best"})}, steps=(10, 40))
    states = game.states
    assert (states.played != states.actions).any()
    assert_close(game.maps["played"], atari_saliency.explain(recurrent, "lrp", states, target="played"))
    assert_close(game.maps["best"], atari_saliency.explain(recurrent, "lrp", states))

    course = game.viewing.episode
    same = game.what_if(30, action=recurrent.spec.game.action_names[course.played[30]], steps=30)
    assert np.array_equal(same.episode.states.scores, course.states.scores[30:]) and same.outcome == same.original
    blind = game.what_if(30, delete=100, hold=2, steps=5, fill="grey")
    blank = recurrent.outputs(0 * states.observations[:1], course.states.memories[30][None])
    assert_close(blind.episode.states.scores[0], blank.scores[0])
    assert list(blind.deleted) == [30, 31]
    usual = finish(ShippedStates(loaded(recurrent)).reference()).usual[None]
    erased = game.what_if(30, delete=100, steps=1)
    assert_close(erased.episode.states.scores[0], recurrent.outputs(usual, course.states.memories[30][None]).scores[0])


def test_a_what_if_plays_its_action_and_counts_both_games_lost_lives(watched):
    other, lost = watched.viewing.what_ifs[0], watched.lost_lives[0]
    assert other.episode.played[:15].tolist() == [3] * 15
    assert other.original.lost_lives == [lost]
    assert f"As played, it earns 0 and loses a life at step {lost}." in " ".join(repr(watched).split())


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
    with av.open(file) as film:
        frames = sum(1 for _ in film.decode(video=0))
    assert frames == len(watched.states) + sum(each.steps for each in watched.viewing.all_what_ifs)


def is_avoided(game, setback, step, action, hold):
    other = game.what_if(step, action=action, hold=hold, steps=setback.step + MARGIN + 1 - step)
    game.viewing.what_ifs.remove(other)
    return not other.outcome.lost_lives and not (other.episode.rewards < 0).any()


@pytest.mark.long
def test_a_rescue_avoids_its_setback_and_no_later_one_does(watched):
    assert [setback.step for setback in watched.setbacks] == watched.lost_lives
    rescued = [setback for setback in watched.setbacks if setback.action]
    assert len(rescued) >= 3
    assert all(is_avoided(watched, each, each.last_chance, each.action, each.hold) for each in rescued)
    first = next(setback for setback in rescued if setback.is_last)
    later = product(range(first.last_chance + 1, first.step + 1), ("NOOP", "RIGHT", "LEFT"), HOLDS)
    assert not any(is_avoided(watched, first, *each) for each in later)
    assert re.search(rf"{first.step} +a life +{first.last_chance} ", repr(watched))


def cut_at(monkeypatch, steps, budget):
    monkeypatch.setattr(
        "atari_saliency.reports.episode.watched.usual_rules", lambda *_, **__: Rules(random_share=0.0, step_limit=steps)
    )
    monkeypatch.setattr("atari_saliency.watching.setbacks.BUDGET", budget)


def test_maps_come_before_a_death_that_the_life_counter_reports_late(monkeypatch):
    cut_at(monkeypatch, 330, 300)
    diver = atari_saliency.load_agent(lambda x: np.eye(18)[[5] * len(x)] + x.mean((1, 2, 3))[:, None], "seaquest")
    game = atari_saliency.watch(diver, [growing], before_lost_lives=10)
    setback = game.setbacks[0]
    assert 20 <= setback.step - setback.last_active <= 24
    assert set(range(setback.last_active + 1, setback.step)) <= set(game.viewing.without_effect)
    is_submarine = (game.states.colour[:, 46:160] == (187, 187, 53)).all(-1)
    assert is_submarine.any((1, 2)).all()


@pytest.mark.parametrize(("active", "expected"), [
    ([70, 71, 100], [70, 71]), ([70, 71, 99, 100], [70, 71]), ([95, 96, 98, 100], [95, 96, 98, 100]), ([100], [100]),
])  # fmt: skip
def test_a_move_of_the_next_life_is_no_chance_to_save_this_one(active, expected):
    """In Road Runner, the counter falls on the step on which the player comes back."""
    assert setbacks.while_in_play(active, 100) == expected


def test_a_lost_point_in_pong_is_a_setback(monkeypatch):
    cut_at(monkeypatch, 100, 3_000)
    still = atari_saliency.load_agent(lambda x: np.eye(6)[[0] * len(x)] + x.mean((1, 2, 3))[:, None], "pong")
    game = atari_saliency.watch(still, [growing], before_lost_lives=5)
    setback = game.setbacks[0]
    assert game.viewing.episode.rewards[setback.step] == -1
    assert is_avoided(game, setback, setback.last_chance, setback.action, setback.hold)
    assert not re.search(r"\bli(fe|ves)\b", repr(game))


def test_the_same_episode_is_searched_once_and_another_seed_anew(monkeypatch, tmp_path):
    monkeypatch.setenv("ATARI_SALIENCY_STORE", str(tmp_path))
    cut_at(monkeypatch, 320, 500)
    agent = atari_saliency.load_agent("agent1")
    first = atari_saliency.watch(agent, [growing], before_lost_lives=5)
    assert first.viewing.rescues
    monkeypatch.setattr(setbacks, "_Search", None)
    again = atari_saliency.watch(agent, [growing], before_lost_lives=5)
    assert again.setbacks == first.setbacks and page_of(again.viewing) == page_of(first.viewing)
    with pytest.raises(TypeError, match="not callable"):
        atari_saliency.watch(agent, [growing], seed=1, before_lost_lives=5)


class Cliff(chase.Chase):
    """Time costs a little, and so does the wall at step 12, unless the player has steered up since step 8."""

    def step(self, action):
        self.is_clear = (self.steps > 8 and self.is_clear) or (8 <= self.steps <= 10 and action[0] < -1.9)
        picture, _, *rest = super().step(action)
        return picture, -5.0 if self.steps == 13 and not self.is_clear else -0.1, *rest


@pytest.fixture(scope="module")
def steered():
    agent = atari_saliency.load_agent(
        lambda x: np.ones((len(x), 2)) * x.mean((1, 2, 3))[:, None] / 255, env=lambda: Cliff(True)
    )
    return atari_saliency.watch(agent, [growing], steps=(5, 20))


def test_a_penalty_among_costs_of_time_is_avoided_by_a_continuous_action(steered):
    (setback,) = steered.setbacks
    assert (setback.step, setback.last_chance, setback.action[0]) == (12, 10, -2)
    assert steered.what_if(10, action=setback.action, steps=5).outcome.score == pytest.approx(-0.5)
    with pytest.raises(InputError, match="give a number for each"):
        steered.what_if(10, action="LEFT")


@pytest.fixture(scope="module")
def address(watched, tmp_path_factory):
    watched.save(file := tmp_path_factory.mktemp("watch") / "game.html")
    return file.as_uri()


def step_of(page):
    return int(page.locator("#step").input_value())


def pixels_of(element):
    return np.array(Image.open(io.BytesIO(element.screenshot())).convert("RGB"))


def test_the_page_follows_its_timeline_and_keys_and_keeps_names_as_text(opened, watched, address):
    lost = watched.lost_lives
    with opened(address) as page:
        last = int(page.locator("#step").get_attribute("max"))
        assert page.locator("h1").inner_text().startswith(f"{ODD} plays Breakout") and page.locator("b").count() == 0
        assert page.locator("#panels figcaption").last.inner_text() == ODD
        assert step_of(page) == lost[0] - 15 and page.locator("#what-if figure").count() == 2
        keys = {"Home": 0, "ArrowRight": 1, "Shift+ArrowRight": 11, "ArrowLeft": 10, "End": last}
        for key, expected in {**keys, "PageUp": watched.setbacks[-1].moment}.items():
            page.keyboard.press(key)
            assert step_of(page) == expected
        box = page.locator("#timeline").bounding_box()
        page.mouse.click(box["x"] + box["width"] * lost[0] / last, box["y"] + 20)
        assert step_of(page) == lost[0] and "a life is lost" in page.locator("#moment").inner_text()
        assert page.locator("#panels .actions span.played").first.inner_text() in page.locator("#moment").inner_text()
        tick = page.locator("#ticks span").last
        place = (tick.bounding_box()["x"] - box["x"]) / box["width"]
        assert int(tick.inner_text()) == pytest.approx(place * last, abs=1)

    with opened("data:text/html,") as page:
        page.set_content(watched._repr_html_())
        page.frame_locator("iframe").locator("#forward").click()
        assert page.frame_locator("iframe").locator("#moment").inner_text().startswith(f"step {lost[0] - 14}")


def test_one_scale_tells_weak_maps_from_strong_and_leaves_most_visible(opened, watched, address):
    def lit():
        """The brightness at the map's pixels, which lie in rows 34 to 194 of the screen's 210."""
        image = pixels_of(page.locator("#panels .picture").last)
        return int(image[round(len(image) * (34 + 11 * 160 / 84) / 210), round(image.shape[1] * 21 / 84), 0])

    steps = watched.states.steps
    with opened(f"{address}#step={steps[3]}") as page:
        assert lit() == 255
        page.locator("#steady").check()
        assert lit() < 180
        settled_address(page, "scale=fixed")
        page.reload()
        assert step_of(page) == steps[3] and page.locator("#steady").is_checked()
        page.locator("#step").fill(str(steps[len(steps) // 2]))
        assert lit() > 240


@pytest.mark.parametrize(("width", "height"), [(1366, 650), (390, 720)])
def test_the_first_screen_has_the_pictures_side_by_side_the_values_and_the_key(opened, address, width, height):
    with opened(address, width, height) as page:
        first, second = (picture.bounding_box() for picture in page.locator("#panels .picture").all())
        assert first["x"] + first["width"] < second["x"] < width - second["width"]
        assert abs(first["y"] - second["y"]) < 50
        for shown in ("#panels .picture", "#key", *["#panels .actions"] * (width > 600)):
            box = page.locator(shown).last.bounding_box()
            assert box["y"] + box["height"] < height
        assert re.search(r"for and +against the action.*last 4 frames", page.locator("#key").inner_text())
        assert "score" not in page.locator("#panels").inner_text()
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_no_lost_life_is_skipped_and_back_returns_to_the_last_jump(opened, watched, address):
    first, second, *others = watched.setbacks
    with opened(f"{address}#step={first.step - 1}", 390, has_touch=True) as page:
        visited = []
        while (button := page.locator("#later-loss")).is_enabled():
            button.tap()
            visited.append(step_of(page))
        assert visited == [first.step, second.moment, *(each.moment for each in others)]
        for _ in range(3):
            page.locator("#forward").tap()
        page.locator("#timeline").tap(position={"x": 2, "y": 20})
        for expected in (visited[-1] + 3, visited[-2]):
            page.go_back()
            page.wait_for_function("at => document.getElementById('step').valueAsNumber === at", arg=expected)


def test_space_plays_at_the_chosen_speed_whichever_button_was_used_last(opened, address):
    with opened(f"{address}#step=0") as page:
        page.clock.install()
        page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 5)
        for speed, steps in (("0.25", 3), ("4", 59)):
            page.locator("#speed").select_option(speed)
            page.locator("#forward").click()
            start = step_of(page)
            page.keyboard.press("Space")
            page.clock.run_for(1_000)
            page.keyboard.press("Space")
            assert step_of(page) - start == pytest.approx(steps, rel=0.1)


def test_the_moment_can_be_saved_and_printed(opened, watched, address):
    def has_orange(image):
        return (np.array(image.convert("RGB")) == (255, 176, 0)).all(-1).any()

    with opened(f"{address}#step={watched.setbacks[1].moment}&whatif=99&view=maps") as page:
        with page.expect_download() as download:
            page.locator("#save").click()
        picture = Image.open(download.value.path())
        halves = [
            picture.crop((left, 0, left + picture.width // 2, picture.height)) for left in (0, picture.width // 2)
        ]
        assert list(map(has_orange, halves)) == [False, True]
        assert (np.array(halves[0].convert("RGB")) == (200, 72, 72)).all(-1).sum() > 1_000, "bricks and paddle"
        assert page.pdf(print_background=False).count(b"/Subtype /Image") >= 2


def test_a_what_if_names_itself_marks_the_timeline_and_keeps_the_step(opened, watched, address):
    start = watched.viewing.what_ifs[0].start
    with opened(f"{address}#step={start + 9}") as page:
        for number, what_if in enumerate(watched.viewing.what_ifs):
            page.locator("#what-ifs").select_option(str(number))
            assert step_of(page) == start + 9
            caption = page.locator("#what-if figcaption").last.inner_text()
            assert caption.startswith(f"with {what_if.change}: ")
            assert f" since step {start}" in caption
            assert page.locator("#what-if-marks .loss").get_attribute("d").count("M") == len(what_if.outcome.lost_lives)
        rescued = next(setback for setback in watched.setbacks[1:] if setback.action)
        page.locator(".setback", has_text=f"At step {rescued.step} ").get_by_text("Show the rescue").click()
        assert step_of(page) == rescued.last_chance
        assert f"with {rescued.action} played" in page.locator("#what-if figcaption").last.inner_text()


def test_an_ended_game_has_no_lives_and_a_step_without_maps_leads_to_the_nearest(opened, watched, tmp_path):
    end = watched.lost_lives[-1]
    ending = watched.what_if(end, action="NOOP", steps=10)
    watched.save(tmp_path / "game.html")
    watched.viewing.what_ifs.remove(ending)
    with opened(f"{(tmp_path / 'game.html').as_uri()}#step={end + 1}&whatif=2") as page:
        assert page.locator("#what-if figcaption").last.inner_text().endswith("lives 0, episode over")
        page.locator("#step").fill(str(watched.lost_lives[0]))
        assert "No map: " in page.locator("#panels .absent:visible").inner_text()
        page.get_by_text("Nearest map").click()
        assert step_of(page) == min(watched.states.steps, key=lambda step: abs(step - watched.lost_lives[0]))


def test_a_colour_page_with_continuous_actions_speaks_of_no_lives(opened, steered, tmp_path):
    steered.save(tmp_path / "game.html")
    with opened((tmp_path / "game.html").as_uri()) as page:
        assert step_of(page) == 10 and "last chance" in page.locator("#moment").inner_text()
        assert not re.search(r"\b(life|lives|value)\b", page.locator("body").inner_text())
        assert (pixels_of(page.locator("#panels .picture").first) == chase.RED).all(-1).any()


@pytest.mark.parametrize("name", ["game.mp4", "game.webm"])
def test_the_film_plays_in_a_browser(opened, steered, tmp_path, name):
    steered.save(tmp_path / name)
    (tmp_path / "film.html").write_text(f'<link rel="icon" href="data:,"><video src="{name}" muted autoplay></video>')
    with opened((tmp_path / "film.html").as_uri()) as page:
        page.wait_for_function("document.querySelector('video').currentTime > 0.2")


def saved_moment(page):
    with page.expect_download() as download:
        page.locator("#save").click()
    return np.array(Image.open(download.value.path()).convert("RGB"))


@pytest.mark.parametrize("width", [1280, 1440, 1920])
def test_each_action_table_of_a_what_if_is_named_and_stands_under_its_own_image(opened, address, width):
    with opened(f"{address}#whatif=0", width) as page:
        images, tables = (page.locator(f"#what-if {kind}").all() for kind in (".picture", ".actions"))
        for image, table, name in zip(images, tables, ("as played", "with the change"), strict=True):
            above, below = image.bounding_box(), table.bounding_box()
            assert (below["x"], below["width"]) == pytest.approx((above["x"], above["width"]), abs=1)
            assert 0 <= below["y"] - above["y"] - above["height"] < 20 and name in table.inner_text()
        assert private_words(prose_of_page(page)) == []


def test_where_two_rescues_overlap_each_setback_shows_its_own(opened, watched, tmp_path):
    first = next(each for each in watched.setbacks if each.step in watched.viewing.rescues)
    second = replace(first, step=first.step + 2, last_chance=first.last_chance + 1)
    rescue = watched.viewing.rescues[first.step]
    other = watched.what_if(second.last_chance, action="NOOP", steps=rescue.steps)
    watched.viewing.what_ifs.remove(other)
    rescues = {first.step: rescue, second.step: other}
    viewing = replace(watched.viewing, setbacks=[first, second], rescues=rescues, what_ifs=[])
    (tmp_path / "game.html").write_text(page_of(viewing), "utf-8")
    with opened(f"{(tmp_path / 'game.html').as_uri()}#step={second.last_chance}") as page:
        caption = page.locator("#what-if figcaption").last
        assert f"since step {second.last_chance}" in caption.inner_text()
        for place, setback in enumerate((first, second)):
            page.get_by_role("button", name="Go there").nth(place).click()
            page.locator("#forward").click()
            assert f"since step {setback.last_chance}" in caption.inner_text()


def test_a_saved_image_says_that_a_map_is_missing_and_never_mixes_two_steps(opened, watched, address):
    with opened(f"{address}#step={watched.lost_lives[1] + 3}&whatif=0&view=maps") as page:
        page.evaluate("""() => {
            const draw = CanvasRenderingContext2D.prototype.fillText;
            window.texts = [];
            CanvasRenderingContext2D.prototype.fillText = function (text, ...rest) {
                window.texts.push(text);
                draw.call(this, text, ...rest);
            };
        }""")
        saved_moment(page)
        assert any(text.startswith("No map: ") for text in page.evaluate("texts"))
        page.locator("#step").fill(str(watched.setbacks[1].moment))
        still = saved_moment(page)
        with page.expect_download() as download:
            page.evaluate("['save', ...Array(40).fill('forward')].forEach(id => document.getElementById(id).click())")
        assert np.array_equal(np.array(Image.open(download.value.path()).convert("RGB")), still)


def test_a_link_opens_on_its_rescue_which_stops_on_its_outcome_and_the_end_is_shown(opened, watched, address):
    number, rescue = len(watched.viewing.all_what_ifs) - 1, watched.viewing.all_what_ifs[-1]
    with opened(f"{address}#whatif={number}&speed=4") as page:
        page.wait_for_function("scrollY > 0")
        assert step_of(page) == rescue.start and in_view(page, *page.locator("#what-if .picture").all())
        page.locator("#play").click()
        page.locator("#play", has_text="Play").wait_for()
        assert step_of(page) == rescue.start + rescue.steps
        lives = [
            int(re.search(r"lives (\d)", text)[1]) for text in page.locator("#what-if figcaption").all_inner_texts()
        ]
        assert lives[1] > lives[0]
        page.keyboard.press("End")
        assert f"the episode has ended, with a return of {watched.score:g}" in page.locator("#moment").inner_text()


@pytest.mark.parametrize(("width", "height"), PHONES)
def test_on_a_phone_two_methods_maps_fit_together(opened, watched, tmp_path, width, height):
    maps = dict.fromkeys("ab", watched.maps[ODD])
    (tmp_path / "game.html").write_text(
        page_of(replace(watched.viewing, maps=maps, entries=dict.fromkeys(maps, "image"))), "utf-8"
    )
    with opened((tmp_path / "game.html").as_uri(), width, height) as page:
        _, *both = page.locator("#panels .picture").all()
        both[0].evaluate("picture => picture.scrollIntoView()")
        assert in_view(page, *both)
