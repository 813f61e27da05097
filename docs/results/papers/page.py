"""The page that sets each claim of the two papers beside our figure."""

from collections.abc import Mapping
from pathlib import Path
from string import Template

from atari_saliency.auditing.records import AuditResult
from atari_saliency.evaluation.verdict import Verdict
from atari_saliency.reports.tables import markdown_table
from atari_saliency.reports.verdict import markdown

from . import bricks, rankings, ratings, thesis, yan
from .findings import Claim

TEXT = Path(__file__).with_name("claims.md")
RANKINGS_TEXT = Path(__file__).with_name("rankings.md")


def _table(claims: list[Claim]) -> str:
    rows = [[claim.text, claim.ours, f"**{claim.finding}**"] for claim in claims]
    return markdown_table(("Claim", "Ours", "Finding"), rows)


def _rankings_section(full: Verdict, benchmark: Verdict) -> str:
    ranked, changes = rankings.ranking_rows(full, benchmark)
    table = markdown_table(rankings.HEADINGS, ranked)
    text = Template(RANKINGS_TEXT.read_text("utf-8"))
    listed = "\n".join(f"- {change}" for change in changes) or "They change none."
    return text.substitute(table=table, changes=listed) + "\n"


def write_claims(
    path: Path,
    full: Verdict,
    thesis_run: Verdict,
    benchmark: Verdict,
    seconds: dict[str, float],
    random_scores: list[float],
    audits: Mapping[str, AuditResult],
) -> None:
    """`seconds` and `random_scores` are agent2's in the thesis's run. Any verdict may lack rows, or be empty."""
    text = Template(TEXT.read_text("utf-8")).substitute(
        rankings=_rankings_section(full, benchmark) if benchmark else "",
        ratings=markdown_table(ratings.HEADINGS, ratings.rating_rows(thesis_run)),
        correctness=_table(thesis.correctness(full)),
        highlights=_table(thesis.highlights(full, thesis_run)),
        bricks=_table(bricks.claims(audits)),
        recommendation=_table(thesis.recommendation(full)),
        other_claims=_table(thesis.other_claims(seconds, random_scores)),
        yan=_table(yan.claims(full)),
    )
    markdown.write_markdown(path, [text.rstrip()])
