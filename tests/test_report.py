"""The report in a real browser with no network, and the files for papers."""

import csv
import io
import os
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import simulated_row
from PIL import Image
from playwright.sync_api import sync_playwright
from test_verdict import row

from atari_saliency.analysis.verdict import judge
from atari_saliency.report import charts, pictures, print_charts
from atari_saliency.report.figures import picture_groups, write_figures
from atari_saliency.report.page import write_page
from atari_saliency.report.viewer import Clip
from atari_saliency.results.protocol import MAIN

ODD = '</script><b>a_b</b> & $x^2$ 100%, "q"'
YAN = ("greydanus", "iyer", "sarfa", "advantage")


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("report"), np.random.default_rng(0)
    rows = {ODD: row("lrp", 0.1), "rise": row("rise", 0.4, games=2), **{name: row(name, 0.6) for name in YAN}}
    rows |= {name: row(name, 1.0, passes=0) for name in ("random", "random_foreground")}
    study = {"agent2": rows, "constructor": {"lrp": row("lrp", 0.5)}}
    frames = np.arange(100, 250, 50, dtype=np.uint8)[:, None, None, None] * np.ones((3, 20, 20, 4), np.uint8)
    maps = {name: random.normal(size=(3, 20, 20)) for name in rows}
    clip = Clip(frames, frames[..., :3], np.array([10, 12, 14]), np.arange(3), ["NOOP", "LEFT", "FIRE"], 0, maps)
    parts = judge(study), {"agent2": [0, 1, 1, 3]}, {"agent2": clip}
    write_page(folder / "report.html", *parts)
    write_figures(folder / "figures", *parts)
    return folder


@pytest.mark.skipif(not shutil.which("chromium") and not os.environ.get("CI"), reason="needs chromium on PATH")
@pytest.mark.parametrize("width", [1280, 375])
def test_the_report_works_offline(report, width):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, problems = browser.new_page(viewport={"width": width, "height": 800}, offline=True), []
        page.on("console", lambda message: problems.append(message.text) if message.type == "error" else None)
        page.on("pageerror", lambda error: problems.append(error))
        page.on(
            "request",
            lambda request: None if request.url.startswith(("file:", "data:")) else problems.append(request.url),
        )
        page.goto((report / "report.html").as_uri())
        article = page.locator("article:visible")
        assert article.locator(".headline").inner_text().startswith(f"Trust {ODD} most")
        assert ODD in article.locator("[data-figure=ranking] .ytick").all_text_contents()
        assert page.locator("main b").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= width

        def deleted_view():
            pixels = np.array(
                Image.open(io.BytesIO(article.locator("figure[data-method=rise] .chosen").screenshot())).convert("RGB")
            )
            return int(np.median(pixels)), float((pixels[3:-3, 3:-3].max(-1) == 0).mean())

        assert deleted_view() == pytest.approx((100, 0.02), abs=0.012)
        article.locator(".step").fill("2")
        article.locator(".percent").select_option("10 %")
        assert article.locator("output").inner_text() == "step 14: FIRE"
        assert deleted_view() == pytest.approx((200, 0.1), abs=0.02)
        article.locator(".mark").check()
        assert deleted_view()[1] == 0
        article.locator(".play").click()
        article.locator("output", has_text="step 12").wait_for()
        article.locator(".play").click()

        def shown():
            parts = ("figure[data-method]:visible", "[data-figure=curves] .legendtext", "[data-figure=ranking] .point")
            return {article.locator(part).count() for part in parts} | {
                article.locator("tbody").first.locator("tr:visible").count()
            }

        assert shown() == {8}
        article.locator(".filters summary").click()
        article.get_by_role("checkbox", name="rise").uncheck()
        assert shown() == {7}
        article.get_by_role("button", name="Best three").click()
        assert shown() == {5}
        page.locator("#agent").select_option("constructor")
        assert article.locator(".headline").inner_text().startswith("No method can be recommended")
        assert problems == []


def test_names_stay_text_in_the_tables_and_the_charts_fit_a_column(report):
    figures = report / "figures"
    with (figures / "ranking.csv").open() as file:
        assert next(csv.DictReader(file))["name"] == ODD
    assert (
        r'\textless{}/b\textgreater{} \& \$x\textasciicircum{}2\$ 100\%, "q"'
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
    table = judge({"agent": rows})["agent"].table
    assert list(charts.curves(table, rows).layout.xaxis.tickvals) == [0.1, 1, 2, 4, 9]
    assert print_charts.curves(table, rows).axes[0].get_xticks().tolist() == [0.1, 2, 9]


def test_the_extremes_leave_out_controls_and_rows_without_an_interval():
    levels = {"motion": 0.0, "iyer": 0.5, "lrp": 0.1, "sarfa": 0.3, "gradcam": 0.9, "advantage": 0.7, "random": 1.0}
    rows = {name: row(name, level) for name, level in levels.items()} | {"rise": row("rise", 0.0, games=2)}
    assert picture_groups(judge({"agent2": rows})["agent2"].table)["extremes"] == [
        "lrp",
        "sarfa",
        "advantage",
        "gradcam",
    ]


def test_signed_maps_diverge_around_zero():
    blank = np.zeros((1, 3, 1), np.uint8)
    assert pictures.overlay(blank, np.array([[-2.0, 0, 2]]))[0].tolist() == [
        list(pictures.NEGATIVE),
        [0, 0, 0],
        list(pictures.POSITIVE),
    ]
    assert not pictures.overlay(blank, np.full((1, 3), 5.0)).any()
