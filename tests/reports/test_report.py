"""The report in a real browser with no network, and the files for papers."""

import csv
import io
import re
import shlex
from itertools import product
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import ODD, PHONES, in_view, private_words, prose_of_page, settled_address
from PIL import Image
from simulated import CHANCE, UNDELETED, judged, row, scores, simulated, simulated_row

from atari_saliency.core.files import write_json
from atari_saliency.evaluation.closed_loop.protocol import MAIN
from atari_saliency.evaluation.closed_loop.records import ClosedLoopResult
from atari_saliency.evaluation.examples import Clip, Examples, MarkedExample, ReportData
from atari_saliency.evaluation.results import ResultName
from atari_saliency.methods.deletion import Deleted
from atari_saliency.methods.registry import BUILT_IN
from atari_saliency.reports import charts, pictures
from atari_saliency.reports.verdict import curves as closed_loop_charts
from atari_saliency.reports.verdict import figures, glossary
from atari_saliency.reports.verdict.companion import Appendix
from atari_saliency.reports.verdict.figures import write_figures
from atari_saliency.reports.verdict.json_file import verdict_json
from atari_saliency.reports.verdict.markdown import write_run_page
from atari_saliency.reports.verdict.page import write_page
from atari_saliency.reports.verdict.terminal import verdict_text

YAN = ("greydanus", "iyer", "sarfa", "advantage")
LEVELS = {ODD: 0.9, "rise": 0.6, "sarfa": 0.58, "iyer": 0.3, "greydanus": 0.2, "advantage": 0.2}
ALIKE = [["NOOP", "FIRE"]]
ODD_AGENT = '<i>x</i> & "y"'


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("report"), np.random.default_rng(0)
    rows = {ODD: row("lrp", 0.1), "rise": row("rise", 0.4, games=2), **{name: row(name, 0.6) for name in YAN}}
    rows |= {name: row(name, 1.0, passes=0) for name in ("random", "random_foreground")}

    def assessed(game):
        methods = {
            name: simulated(random, level, level, method=name.replace(ODD, "lrp"), game=game)
            for name, level in LEVELS.items()
        }
        return methods | {"random": simulated(random, 0.1, 0, method="random", game=game)}

    study = {"agent2": rows, "constructor": {"rise": row("rise", 0.5)}}
    agreement = [{"first": "rise", "second": "iyer", "rank_correlation": 0.25, "top_overlap": 0.1}]
    assessments = {"agent2": assessed("breakout"), ODD_AGENT: assessed("pong")}
    del assessments[ODD_AGENT]["sarfa"]
    frames = np.arange(100, 250, 50, dtype=np.uint8)[:, None, None, None] * np.ones((3, 20, 20, 4), np.uint8)
    maps = {name: random.normal(size=(3, 20, 20)) for name in rows}
    chosen = np.broadcast_to(np.arange(20) < np.array([1, 2])[:, None, None, None], (2, 3, 20, 20))
    seen = np.where(chosen, 30, frames[..., 0]).astype(np.uint8)
    deleted = dict.fromkeys(rows, Deleted((5, 10), chosen, seen, [["FIRE", "LEFT", "FIRE"], ["UP"] * 3], ALIKE))
    actions = ["NOOP", "LEFT", "FIRE"]
    clip = Clip(frames, frames[..., :3], np.array([10, 12, 14]), actions, maps, deleted)
    on_own_mark = np.zeros((2, 20, 20))
    on_own_mark[0, 2:8, 2:8] = on_own_mark[1, 12:18, 12:18] = 1
    twin = MarkedExample(
        frames[0] * 0, np.array([[[1, 1, 9, 9]], [[11, 11, 19, 19]]]), dict.fromkeys(LEVELS, on_own_mark)
    )
    examples = Examples(frames, {name: maps[name] for name in LEVELS}, {"plain": twin}, actions, deleted)
    shown = ReportData(examples, clip, agreement, [0, 1, 1, 3])
    verdict = judged(study, assessments, report_data={"agent2": shown})
    appendix = Appendix("The claims", "| Claim |\n|---|\n| [LRP](../lrp.md) wins <b>it</b> |")
    write_page(folder / "report.html", f"Title {ODD}", verdict, appendix)
    write_figures(folder / "figures", {"agent2": verdict["agent2"]})
    write_json(folder / "metrics/verdict.json", verdict_json(verdict))
    return folder


@pytest.fixture
def address(report):
    return (report / "report.html").as_uri()


def headline(page):
    return page.locator(".headline:visible").inner_text()


def chips(page):
    return page.locator("#chips button").all_inner_texts()


def pixels_of(element):
    return np.array(Image.open(io.BytesIO(element.screenshot())).convert("RGB"))


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (390, "dark")])
@pytest.mark.slow
def test_the_first_screen_answers_and_names_stay_text(opened, address, width, scheme):
    with opened(f"{address}#agent=agent2", width, color_scheme=scheme) as page:
        assert page.locator("h1").inner_text() == f"Title {ODD}"
        assert headline(page).startswith(f"Use {ODD} for this agent")
        assert page.locator("#agent option:checked").inner_text() == "agent2 (Breakout)"
        chart = page.locator("[data-chart=first] .chart")
        assert chart.bounding_box()["y"] + chart.bounding_box()["height"] * (width > 600) < 800
        picture = page.locator(".answer:visible .picture")
        assert picture.bounding_box()["y"] < 320
        assert (pixels_of(picture) == pictures.POSITIVE).all(-1).any()
        assert ODD in chart.locator(".annotation-text").all_text_contents()
        assert f"{ODD_AGENT}(Pong)" in page.locator("[data-chart=overAgents] .ytick").all_text_contents()
        assert page.locator("main b, main i").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert (pixels_of(page.locator("h1")).mean() < 128) == (scheme == "dark")


@pytest.mark.slow
def test_back_a_reload_and_a_shared_address_keep_the_view(opened, address):
    with opened(address) as page:
        assert headline(page).startswith("Over 2 agents in 2 environments")
        page.locator("#agent").select_option("constructor")
        page.go_back()
        page.locator(".headline:visible", has_text="Over 2 agents").wait_for()
        assert page.locator("#agent").input_value() == "_all"
        page.locator("#agent").select_option("agent2")
        page.locator("#none").click()
        page.locator("#add").select_option("iyer")
        page.locator("#viewer .reel").select_option("clip")
        page.get_by_role("button", name="One step forward").click()
        shared = settled_address(page, "step=1")

        def assert_same_view(page):
            assert (page.locator("#agent").input_value(), chips(page)) == ("agent2", ["iyer"])
            assert headline(page).startswith("Use ")
            assert (page.locator("#viewer output").inner_text(), page.locator("#viewer .step").input_value()) == (
                "step 12: LEFT",
                "1",
            )

        page.goto("data:text/html,elsewhere")
        page.go_back()
        assert_same_view(page)
        page.reload()
        assert_same_view(page)
    with opened(shared) as page:
        assert_same_view(page)
    with opened(f"{address}#agent=gone&show=gone&step=-5&percent=x&measure=y&first=z&row=q") as page:
        assert headline(page).startswith("Over 2 agents")


@pytest.mark.slow
def test_the_best_row_stays_on_top_of_a_ranking_whichever_are_chosen(opened, tmp_path):
    rows = {name: row(name, level) for name, level in (("lrp", 0.1), ("rise", 0.4), ("iyer", 0.7))}
    write_page(tmp_path / "report.html", "", judged({"agent2": rows}))
    with opened(f"{(tmp_path / 'report.html').as_uri()}#show=lrp") as page:
        ticks = page.locator("[data-chart=first] .ytick")
        ticks.first.wait_for()
        from_the_top = sorted(ticks.all(), key=lambda tick: tick.bounding_box()["y"])
        assert [tick.text_content() for tick in from_the_top] == list(rows)


@pytest.mark.slow
def test_a_swipe_on_a_chart_scrolls_the_page(opened, address):
    with opened(address, 390, has_touch=True, is_mobile=True) as page:
        box = page.locator("[data-chart=first] .chart").bounding_box()
        session = page.context.new_cdp_session(page)
        for kind, rise in (("touchStart", 0), *(("touchMove", 20 * step) for step in range(1, 8))):
            point = {"x": box["x"] + 200, "y": box["y"] + 220 - rise}
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
        session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        page.wait_for_function("scrollY > 60")


@pytest.mark.slow
def test_chosen_methods_keep_distinct_colours_everywhere_and_can_be_compared(opened, address):
    def colours(chart):
        traces = page.locator(f"[data-chart={chart}] .chart").evaluate(
            "chart => chart.data.filter(trace => trace.isChosen)"
        )
        return {(trace["meta"], trace["marker"]["color"]) for trace in traces}

    with opened(f"{address}#agent=agent2") as page:
        page.locator("#none").click()
        for name in ("iyer", "sarfa", "rise"):
            page.locator(f"table .pick[data-method={name}]:visible").first.click()
        chosen = colours("first")
        assert len({colour for _, colour in chosen}) == 3
        assert colours("curves") == colours("overAgents") == chosen
        page.locator("#chips button", has_text="sarfa").click()
        assert colours("first") < chosen
        page.locator("#agreement summary").click()
        assert page.locator("#agreement thead th").all_inner_texts() == ["method", "iyer", "rise"]

        page.locator("#first").select_option("rise")
        page.locator("#second").select_option(ODD)
        assert f"{ODD} is better (24 common episodes" in page.locator("#compare li").first.inner_text()
        page.locator("#second").select_option("sarfa")
        assert "not separated" in page.locator("#compare li").first.inner_text()


@pytest.mark.slow
def test_the_pictures_show_each_twins_map_in_its_box_and_what_deletion_takes(opened, address):
    with opened(f"{address}#agent=agent2&show=rise&step=2&percent=1") as page:
        for twin in range(2):
            picture = page.locator("#examples .pair", has_text="rise").locator(".picture").nth(twin)
            assert picture.bounding_box()["width"] > 250
            own, decoy = (pixels_of(picture.locator(box)) for box in (".box:not(.decoy)", ".decoy"))
            assert own[len(own) // 2, len(own) // 2].tolist() == list(pictures.POSITIVE)
            assert not decoy[len(own) // 2, len(own) // 2].any()
        after = page.locator("#viewer figure").last
        assert after.inner_text() == "after deletion: now UP"
        seen = pixels_of(after.locator(".picture"))
        assert ((seen == 30).mean(), np.median(seen)) == (pytest.approx(0.1, abs=0.02), 200)
        page.locator("#viewer .pink").check()
        marked = (pixels_of(after.locator(".picture")) == pictures.DELETED).all(-1)
        assert marked.mean() == pytest.approx(0.1, abs=0.02)


@pytest.mark.slow
def test_the_viewer_shows_the_chosen_methods_side_by_side_and_no_other(opened, address):
    with opened(f"{address}#agent=agent2&reel=states&show=iyer&show=random_foreground&show=rise") as page:
        columns = page.locator("#viewer .pair")
        assert columns.locator("h3").all_inner_texts() == ["agent2 (Breakout)", "iyer", "random_foreground", "rise"]
        assert len({column.bounding_box()["y"] for column in columns.all()}) == 1
        assert "no maps of these states" in columns.nth(2).inner_text()
        page.locator("#none").click()
        assert columns.count() == 1


@pytest.mark.slow
def test_pointing_at_a_chosen_curve_gives_its_value_as_the_table_and_the_saved_chart_do(opened, address):
    with opened(f"{address}#agent=agent2&show=iyer") as page:
        cells = page.locator("#curve-values tbody td").all_inner_texts()
        points = page.locator("[data-chart=curves] .trace").last.locator(".point").all()
        assert len(points) == 3
        for point, cell, percent in zip(points, cells, (0.3, 2, 10), strict=True):
            point.hover(force=True)
            label = page.locator("[data-chart=curves] .hovertext", has_text=f" {percent} % deleted")
            assert label.text_content() == f"iyer, {percent} % deleted:normalised return {cell}"
        with page.expect_download() as download:
            page.locator("#save-curves").click()
        texts = set(ElementTree.parse(download.value.path()).getroot().itertext())
        assert "iyer" in texts and "sarfa" not in texts


@pytest.mark.slow
def test_the_paper_starts_from_the_chosen_and_keeps_rows_and_long_names(opened, address):
    long = "Randomized Input Sampling for Explanation of Black-box Models"
    with opened(f"{address}#agent=agent2&show=rise&show=random_foreground&show=iyer") as page:
        ticks = page.locator("#paper-chart .ytick")
        assert ticks.all_text_contents() == ["rise", "iyer"]
        page.get_by_label("Name to print for rise").fill(long)
        for measure, count in (("auc", 3), ("trust", 2)):
            page.locator("#measure").select_option(measure)
            assert (ticks.count(), long in ticks.all_text_contents()) == (count, True)
        chart = page.locator("#paper-chart").bounding_box()
        for box in (tick.bounding_box() for tick in ticks.all()):
            assert chart["x"] - 1 <= box["x"] and box["width"] < chart["width"] / 2


@pytest.mark.parametrize("width", [1366, 390])
@pytest.mark.slow
def test_no_label_covers_a_point_and_a_tap_toggles_it_once(opened, address, width):
    every = "".join(f"&show={name}" for name in ("rise", "sarfa", "iyer", "greydanus", "advantage", "random"))
    with opened(f"{address}#agent=agent2{every}", width, has_touch=True) as page:
        chart = page.locator("[data-chart=first] .chart")
        labels, points = (
            [each.bounding_box() for each in chart.locator(kind).all()] for kind in (".annotation-text", ".point")
        )
        assert len(labels) == 6
        for label, point in product(labels, points):
            gaps = [
                abs(2 * label[at] + label[size] - 2 * point[at] - point[size]) - label[size] - point[size]
                for at, size in (("x", "width"), ("y", "height"))
            ]
            assert max(gaps) > 0
        chart.locator(".point").first.tap(force=True)
        page.wait_for_timeout(600)
        assert ODD in chips(page)


@pytest.mark.slow
def test_keys_focus_contents_and_terms(opened, address):
    with opened(f"{address}#agent=agent2&show=rise", 1366, 650) as page:
        page.locator("#add").focus()
        for key in ("ArrowDown", "ArrowDown"):
            page.keyboard.press(key)
        assert chips(page) == ["rise"]
        page.keyboard.press("Enter")
        assert chips(page) == ["rise", "sarfa"]

        page.locator("#contents summary").click()
        page.locator("#contents button", has_text="The claims").click()
        assert page.locator("#appendix td").inner_text() == "LRP wins <b>it</b>"
        assert page.locator("a").count() == 0
        bar = page.locator("#chosen").bounding_box()
        assert (bar["y"], page.locator("#subject option:checked").inner_text()) == (0, "agent2 (Breakout)")
        page.locator("#tex").focus()
        for _ in range(45):
            page.keyboard.press("Shift+Tab")
            focused = page.evaluate("document.activeElement.getBoundingClientRect().bottom")
            assert focused > bar["height"] + 5

        page.locator(".term:visible", has_text="scenery").click()
        assert "static background" in page.locator("#meaning").inner_text()
        assert re.search(r"A faint shortcut .* missed by 3 of 6: iyer, ", page.locator(".misses:visible").inner_text())
        assert "✗" in page.locator("tr:visible", has_text="iyer").first.inner_text()


@pytest.mark.slow
def test_a_dark_page_prints_its_charts_in_dark_ink(opened, address):
    with opened(address, color_scheme="dark") as page:
        page.emulate_media(media="print")
        fills = page.locator(".chart text").evaluate_all("texts => texts.map(text => getComputedStyle(text).fill)")
        assert set(fills) == {"rgb(26, 26, 26)"}


def test_our_own_method_is_called_ours_wherever_it_is_recommended():
    def agent(game):
        levels = {"verified_gradients": 0.9, "rise": 0.5}
        random = np.random.default_rng(0)
        return {name: simulated(random, level, level, method=name, game=game) for name, level in levels.items()}

    for results in ({"a": agent("pong")}, {"a": agent("pong"), "b": agent("seaquest")}):
        said = " ".join(verdict_text(judged(results)).split())
        assert "It is our own method, tuned on these tests" in said
        assert "in Breakout and Space Invaders" in said


@pytest.mark.slow
def test_the_page_exports_what_its_command_writes(opened, address, report, cli, monkeypatch):
    with opened(f"{address}#agent=agent2&show=iyer&show=rise&show=sarfa") as page:
        page.locator("#paper-rows").get_by_role("checkbox", name="iyer").uncheck()
        page.get_by_label("Name to print for rise").fill("RISE & <co> 'x' $1")
        page.locator("#highlight").select_option("rise")
        saved = {}
        for kind in ("svg", "tex"):
            with page.expect_download() as download:
                page.locator(f"#{kind}").click()
            saved[kind] = download.value.path().read_text("utf-8")
        page.evaluate("window.print = () => {}")
        page.locator("#pdf").click()
        page.locator("#printed").wait_for(state="attached")
        printed = page.pdf(prefer_css_page_size=True)
        command = shlex.split(page.locator("#command").inner_text())
    svg = ElementTree.fromstring(saved["svg"])
    assert svg.get("width") == "326" and "RISE & <co> 'x' $1" in svg.itertext() and "iyer" not in svg.itertext()
    assert re.findall(rb"/MediaBox \[0 0 (\d+)", printed) in ([b"244"], [b"245"])
    monkeypatch.chdir(report)
    cli(*command[1:])
    assert (report / "ranking.tex").read_text("utf-8") == saved["tex"]
    assert r"\textbf{RISE \& \textless{}co\textgreater{} 'x' \$1}" in saved["tex"]
    assert b"/MediaBox [ 0 0 244.8" in (report / "ranking.pdf").read_bytes()


def test_the_figure_command_names_what_it_lacks(report, refused, monkeypatch):
    monkeypatch.chdir(report)
    assert "did you mean 'rise'" in refused("figure", "--row", "rize")
    assert "no row has a figure for auc" in refused("figure", "--row", "rise", "--measure", "auc")
    assert "run the study first" in refused("figure", "--verdict", "none.json")


def test_every_method_is_explained():
    assert glossary.METHODS.keys() == BUILT_IN.keys()


def test_names_stay_text_in_the_tables_and_the_charts_fit_a_column(report):
    figures = report / "figures"
    with (figures / "ranking.csv").open() as file:
        assert next(csv.DictReader(file))["name"] == ODD
    assert (
        r"\textless{}/b\textgreater{} \& \$x\textasciicircum{}2\$ 100\%, \texttt{\char34}q"
        in (figures / "agent2/ranking.tex").read_text()
    )
    for chart in ("ranking", "curves", "cost", "random_player"):
        assert ElementTree.parse(figures / f"agent2/{chart}.svg").getroot().get("width") == "244.8pt"
    assert Image.open(figures / "agent2/yan.gif").n_frames == 3


def test_the_percent_axis_is_labelled_as_far_as_extra_percentages_reach():
    rows = {name: simulated_row(name, [[50]] * 3, [100], [1], percents=[1, 2, 4]) for name in ("rise", "lrp")}
    rows["lrp"].games.extend(
        [rows["lrp"].of(MAIN)[0].model_copy(update={"percent": percent}) for percent in (0.1, 0.2, 9)]
    )
    table = judged({"agent": rows})["agent"].table
    assert list(charts.as_plotly_figure(closed_loop_charts.curves_chart(rows), table).layout.xaxis.tickvals) == [
        0.1,
        1,
        2,
        4,
        9,
    ]
    assert figures.curves(table, rows).axes[0].get_xticks().tolist() == [0.1, 2, 9]


def test_the_extremes_leave_out_controls_and_rows_without_an_interval(tmp_path, monkeypatch):
    levels = {"motion": 0.0, "iyer": 0.5, "lrp": 0.1, "sarfa": 0.3, "gradcam": 0.9, "advantage": 0.7, "random": 1.0}
    rows = {name: row(name, level) for name, level in levels.items()} | {"rise": row("rise", 0.0, games=2)}
    drawn = {}
    monkeypatch.setattr(figures, "save_maps", lambda stem, *more: drawn.update({stem.name: list(more[-1])}))
    clip = Clip(None, None, None, [], dict.fromkeys(rows))
    write_figures(tmp_path, judged({"agent2": rows}, report_data={"agent2": ReportData(clip=clip)}))
    assert drawn["extremes"] == ["lrp", "sarfa", "advantage", "gradcam"] and "yan" not in drawn


def test_signed_maps_diverge_around_zero():
    blank = np.zeros((1, 3, 1), np.uint8)
    assert pictures.overlay(blank, np.array([[-2.0, 0, 2]]))[0].tolist() == [
        list(pictures.NEGATIVE),
        [0, 0, 0],
        list(pictures.POSITIVE),
    ]
    assert not pictures.overlay(blank, np.full((1, 3), 5.0)).any()


def test_the_pages_explain_a_borrowed_row_and_name_a_row_that_has_only_its_trust(tmp_path):
    assessed = {name: simulated(np.random.default_rng(0), 0.5, 0.5, method=name) for name in ("rise", "lrp")}
    verdict = judged(
        {"a": {"rise": row("rise", 0.4)}}, {"a": assessed}, borrowed=[ResultName(ClosedLoopResult, "a", "rise")]
    )
    write_page(tmp_path / "report.html", "", verdict)
    write_run_page(tmp_path / "README.md", verdict, {}, "figures", [("a", "lrp")])
    assert "<dfn>borrowed</dfn>" in (tmp_path / "report.html").read_text()
    page = (tmp_path / "README.md").read_text()
    assert "Borrowed: some or all" in page and page.endswith("- `a`: lrp\n")


def test_the_first_screen_is_short_and_each_caveat_stands_where_it_applies(opened, address):
    with opened(f"{address}#agent=agent2") as page:
        assert page.locator("#first-screen li").count() == 0
        said = page.locator(".answer:visible p:not(.note)").all_inner_texts()
        assert len(" ".join(said).split()) <= 80
        for section, words in (("ranking", "cannot tell apart"), ("cost", "a map"), ("method", "checkpoint only")):
            assert words in page.locator(f"#{section} .notes:visible").inner_text()
        assert "Helmboldt's thesis rates a method by" in page.locator(".ratings:visible").inner_text()
        assert private_words(prose_of_page(page)) == []


def test_all_agents_offer_a_method_that_one_lacks_and_no_pair_turns_into_another(opened, address):
    with opened(address) as page:
        assert "1 of 2" in page.locator("#ranking tr:visible", has_text="sarfa").inner_text()
        page.locator("#add").select_option("sarfa")
        assert "sarfa" in page.locator("[data-chart=first] .annotation-text").all_text_contents()
        page.locator("#first").select_option("sarfa")
        page.locator("#second").select_option("iyer")
        assert "sarfa is better on 1 of 1 agents" in page.locator("#compare li").first.inner_text()
        page.locator("#agent").select_option(ODD_AGENT)
        assert page.locator("#first").input_value() == "sarfa"
        assert page.locator("#compare li").inner_text().startswith("sarfa was not measured on")


def test_the_agent_can_be_changed_anywhere_and_an_empty_section_says_why(opened, address):
    with opened(f"{address}#agent=agent2") as page:
        section = page.locator("#closed-loop")
        section.evaluate("section => section.scrollIntoView()")
        assert in_view(page, page.locator("#subject")) and not section.locator(".why-absent").is_visible()
        page.locator("#subject").select_option(ODD_AGENT)
        assert in_view(page, section) and "No method played in closed loop" in section.inner_text()
        for agent in ("_all", "agent2", "constructor", ODD_AGENT):
            page.locator("#subject").select_option(agent)
            for each in page.locator("main > section:has(h2)").all():
                assert len(each.inner_text()) > len(each.locator("h2").first.inner_text()) + 15


def test_the_viewer_counts_no_change_between_alike_actions_and_stays_put_when_a_method_is_added(opened, address):
    with opened(f"{address}#agent=agent2&show=rise&percent=0") as page:
        viewer = page.locator("#viewer")
        assert viewer.locator("figure").last.inner_text() == "after deletion: FIRE, which does the same as NOOP"
        viewer.locator(".forward").click()
        before = viewer.locator("output").inner_text(), viewer.locator(".percent").input_value()
        for name in ("random_foreground", "random", ODD):
            page.locator("#add").select_option(name)
            assert (viewer.locator("output").inner_text(), viewer.locator(".percent").input_value()) == before


def test_every_point_lies_inside_its_axes_and_equal_or_grey_curves_can_be_told(opened, tmp_path):
    rows = {name: row(name, level) for name, level in (("rise", 0.5), ("iyer", 0.5), ("sarfa", 2.5))}
    rows["lrp"] = simulated_row("lrp", -2 * scores(1), UNDELETED, CHANCE)
    write_page(tmp_path / "report.html", "", judged({"a": rows, "b": rows}))
    with opened(f"{(tmp_path / 'report.html').as_uri()}#show=rise&show=iyer&show=lrp") as page:
        for name in ("first", "overAgents", "cost", "curves"):
            is_inside = page.locator(f"[data-chart={name}] .chart").evaluate("""chart => {
                const side = chart.layout.yaxis.title.text?.match(/auc|return/) ? "y" : "x";
                const [low, high] = chart.layout[side + "axis"].range;
                const points = chart.data.filter(trace => trace.mode !== "none").flatMap(trace => trace[side])
                    .filter(value => value !== null);
                return points.length > 2 && points.every(value => low < value && value < high);
            }""")
            assert is_inside, name
        chart = page.locator("[data-chart=curves] .chart")
        looks = chart.evaluate(
            "chart => chart.data.filter(each => each.isChosen && each.line).map(each => [each.line.dash, each.marker])"
        )
        assert len({dash for dash, _ in looks}) == len({marker["symbol"] for _, marker in looks}) == 3
        assert all(marker["symbol"].endswith("-open") for _, marker in looks)
        assert page.locator("#grey-curves button").all_inner_texts() == ["sarfa"]
        grey = chart.locator(".trace:has(.point)").first.locator(".point").nth(1)
        grey.hover(force=True)
        assert chart.locator(".hovertext").text_content().startswith("sarfa")
        grey.click(force=True)
        assert "sarfa" in chips(page)


def test_an_exported_figure_without_an_interval_says_why(opened, address, report, cli, monkeypatch):
    why = "A figure from fewer than 5 episodes has no interval."
    with opened(f"{address}#agent=agent2&show=rise&show=iyer&measure=auc") as page:
        saved = {}
        for button in ("svg", "tex", "save-curves"):
            with page.expect_download() as download:
                page.locator(f"#{button}").click()
            saved[button] = download.value.path().read_text("utf-8")
        command = shlex.split(page.locator("#command").inner_text())
    assert all(why in text for text in saved.values())
    monkeypatch.chdir(report)
    cli(*command[1:])
    assert (report / "ranking.tex").read_text("utf-8") == saved["tex"]
    assert why in (report / "ranking.svg").read_text("utf-8")


@pytest.mark.parametrize(("width", "height"), PHONES)
def test_on_a_phone_a_table_keeps_its_names_and_answer_and_two_maps_fit_together(opened, address, width, height):
    with opened(f"{address}#agent=agent2&show=rise&show=iyer", width, height) as page:
        line = page.locator("#ranking tbody tr:visible").first
        line.scroll_into_view_if_needed()
        assert in_view(page, line.locator("th"), line.locator("td").first)
        line.locator("td").last.scroll_into_view_if_needed()
        assert in_view(page, line.locator("th"))
        for pair in ("#viewer .pair:not(:first-child) figure:first-of-type", "#examples .pair:nth-child(2) figure"):
            maps = page.locator(f"{pair} .picture")
            maps.first.evaluate("picture => picture.scrollIntoView()")
            assert maps.count() == 2 and in_view(page, *maps.all())
