"""The manual and all that the product prints use the field's words, and name a key only as code."""

import ast
import re

import pytest
from helpers import ROOT, private_words

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), *sorted((ROOT / "docs/results").rglob("*.md"))]
PAGES = [page for page in PAGES if page.parent.name != "papers"]
"""The templates under papers/ are read as claims.md."""
MESSAGES = ("InputError", "print", "ValueError", "add", "add_argument")


def prose_of(markdown):
    """The glossary's last table translates the keys. A table's heading may be a key too."""
    without_code = re.sub(r"(?s)```.*?```|`[^`]*`|\]\([^)]*\)", " ", markdown)
    return re.sub(r"(?m)^\|.*\|\n\|[-| ]+\|$", "", without_code)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_page_uses_no_private_word(page):
    assert private_words(prose_of(page.read_text("utf-8"))) == []


def test_no_message_and_no_help_uses_a_private_word():
    found = []
    for file in (ROOT / "atari_saliency").rglob("*.py"):
        for call in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(call, ast.Call) and ast.unparse(call.func).rpartition(".")[2] in MESSAGES:
                texts = [node.value for node in ast.walk(call) if isinstance(node, ast.Constant)]
                sentences = " ".join(text for text in texts if isinstance(text, str) and " " in text)
                found += [(file.name, words) for words in private_words(re.sub("`[^`]*`", " ", sentences))]
    assert found == []


def test_every_link_of_the_manual_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"(?m)^#+ (.*)", page.read_text("utf-8"))
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}

    broken = []
    for page in [*PAGES, ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md"]:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*\.md|)#?([^)/.]*)\)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, file, anchor))
    assert broken == []
