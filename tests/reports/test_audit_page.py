"""The audit's page in a real browser, on agents whose answers are known."""

import csv
import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import ODD, PHONES, in_view, private_words, prose_of_page
from lamps import REGIONS, Lamps, Task

import atari_saliency
from atari_saliency.auditing.records import Example
from atari_saliency.reports.audit import drawings

pytestmark = pytest.mark.xdist_group("audit page")


@pytest.fixture(scope="module")
def audit():
    world = Task("copies", 20, (0, 1, 2))
    agents = {
        name: atari_saliency.load_agent(Task("always", 20, (lamp,)).policy, env=lambda: Lamps(world))
        for name, lamp in (("first", 0), (ODD, 1))
    }
    found = atari_saliency.audit(agents, regions=REGIONS, games=12)
    found.tables["first"]["lamp 5"]["finding"] = "never differs"
    return found


@pytest.fixture(scope="module")
def address(audit, tmp_path_factory):
    audit.save(file := tmp_path_factory.mktemp("audit") / "audit.html")
    return file.as_uri()


def middle(element):
    box = element.bounding_box()
    return box["x"] + box["width"] / 2


@pytest.mark.parametrize("width", [1280, 1440, 1920])
def test_all_agents_stand_on_one_labelled_axis(opened, audit, address, width):
    with opened(address, width) as page:
        for group in page.locator("#side-by-side tbody").all()[:2]:
            part = group.locator(".part th").inner_text()
            for column, figure in enumerate(("changes", "score")):
                labels = group.locator(".scale").nth(column).locator("i")
                assert labels.all_inner_texts() == ["0", "0.5", "1"]
                zero, one = middle(labels.first), middle(labels.last)
                for name, lane in zip(audit.agents, group.locator(".lane").all(), strict=True):
                    drawn = (middle(lane.locator(".dot").nth(column)) - zero) / (one - zero)
                    assert drawn == pytest.approx(audit.tables[name][part][figure], abs=0.01)
        assert page.locator("b").count() == 0


def test_the_sentence_names_the_largest_gap_and_the_episodes(opened, audit, address):
    largest = max((each for each in audit.contrasts if each.part), key=lambda each: np.ptp(each.values))
    with opened(address) as page:
        said = page.locator("#side-by-side .answer").inner_text()
        assert said.startswith("Over 12 episodes") and f"return for the region {largest.part} (" in said
        assert private_words(prose_of_page(page)) == []


def test_the_regions_show_cost_with_a_key_and_only_a_cost_is_red(opened, audit, address):
    row = audit.tables["first"]["lamp 0"]
    with opened(address) as page:
        changes, cost = page.locator("#agent-1 .regions .panel").all()
        assert changes.locator("a text").first.text_content() == f"{row['changes']:.2f}"
        assert cost.locator("a text").first.text_content() == f"{1 - row['score']:.2f}*"
        assert cost.locator(".colour-key text").all_text_contents() == ["0", "0.5", "1"]
        table = page.locator("#agent-1 .parts")
        assert table.locator("thead .scale").count() == 2
        assert f"{100 * row['differs']:.0f} %" in table.locator("tbody tr", has_text="lamp 0").inner_text()
        colours = [
            table.get_by_text(finding, exact=True).first.evaluate("finding => getComputedStyle(finding).color")
            for finding in ("relies", "never differs")
        ]
        assert colours == ["rgb(198, 40, 40)", "rgb(26, 26, 26)"]


@pytest.mark.parametrize(("width", "height"), [(1280, 800), *PHONES])
def test_a_link_names_its_part_and_lands_on_the_agent_the_figures_and_both_images(opened, address, width, height):
    with opened(address, width, height) as page:
        line = page.locator("#agent-1 .parts tbody tr", has_text="lamp 0")
        line.scroll_into_view_if_needed()
        assert in_view(page, line) and "lamp 0: relies" in line.inner_text()
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        line.get_by_role("link").click()
        link = page.url
    assert link.endswith("#first/lamp+0")
    with opened(link, width, height) as page:
        example = page.locator(".example:target")
        assert in_view(page, example.locator("p").first, example.locator("svg"))
        assert re.search(r"(?s)first .*changes 0\.\d\d.*score", example.inner_text())
        assert re.search(r"seed \d+, step \d+", example.text_content()) and example.locator(".outline").count() == 2


def test_a_pair_the_map_and_the_table_can_be_saved(opened, audit, address):
    saved = {}
    with opened(address) as page:
        for link in ("Save this pair", "Save the map", "LaTeX", "CSV"):
            with page.expect_download() as download:
                page.locator("#agent-2").get_by_role("link", name=link).first.click()
            saved[link] = download.value.path().read_text("utf-8")
    for link in ("Save this pair", "Save the map"):
        assert len(ElementTree.fromstring(saved[link]).findall(".//{*}image")) == 2
    assert "lamp 1 & relies &" in saved["LaTeX"] and r"\textless{}b" in saved["LaTeX"]
    rows = {row["part"]: float(row["changes"]) for row in csv.DictReader(saved["CSV"].splitlines())}
    assert rows == {part: row["changes"] for part, row in audit.tables[ODD].items()}


def test_an_object_is_outlined_where_it_was_and_where_it_went():
    before, after = np.zeros((2, 100, 100), np.uint8)
    before[10:14, 20:24] = after[60:64, 70:74] = 255
    example = Example(before, after, ("a", "b"), 1.0, 0, 0)
    assert drawings.what_moved(example) == [(16, 36, 32, 52), (116, 136, 132, 152)]
    assert drawings.what_moved(replace(example, after=before)) == []
