"""The two papers' claims beside our figures. The library finds this through reports/verdict/companion.py."""

import re
from collections.abc import Callable, Collection
from pathlib import Path

from atari_saliency.evaluation.verdict import Verdict
from atari_saliency.pipeline.published import Run
from atari_saliency.reports.verdict.companion import Appendix, Commentary, Companion

from . import ratings

RUNS = ("full", "thesis", "benchmark")
"""Those that decide the claims."""
BRICKS_RUN = "upper_right_bricks"
CLAIMS_PAGE = "claims.md"
CLAIMS_TITLE = "The two papers' claims beside our figures"
ABOUT_RATINGS = (
    "A rating says how few pixels must be deleted to bring the return down to 5 %: very high up to 1 %, high to "
    "2 %, medium to 3 %, low to 4 %. The same rating confirms the thesis, and a gap of two or more contradicts it. "
    "Where a random policy already earns more than that 5 %, there is no rating."
)


class Papers(Companion):
    image_groups = {"yan": ("greydanus", "iyer", "sarfa", "advantage")}

    def commentary(self, verdict: Verdict) -> Commentary | None:
        if not ratings.follows_the_thesis(verdict):
            return None
        return Commentary(
            answer=ratings.answer(verdict),
            heading="The thesis's ratings beside ours",
            explanation=ABOUT_RATINGS,
            cells=ratings.rating_cells(verdict),
            terminal=ratings.ratings_text(verdict),
        )

    def links(self, run: str) -> dict[str, str]:
        return {CLAIMS_TITLE: f"../{CLAIMS_PAGE}"} if run in RUNS else {}

    def appendix(self, run: Path) -> Appendix | None:
        if run.name not in RUNS or not (file := run.parent / CLAIMS_PAGE).exists():
            return None
        _, below_title = re.split(r"(?m)^# .*$", file.read_text("utf-8"), maxsplit=1)
        return Appendix(CLAIMS_TITLE, re.sub(r"(?m)^#", "##", below_title))

    def verdict_file(self, run: Path) -> Path:
        """That of `full` lies above its folder, where the manual says that it is."""
        return super().verdict_file(run.parent if run.name == "full" else run)

    def write_pages(self, folder: Path, rebuilt: Collection[str], verdict_of: Callable[[Path], Verdict]) -> None:
        from .page import write_claims  # scipy.stats is slow to import, and no study's own verdict needs it

        if {*RUNS, BRICKS_RUN} & set(rebuilt):
            full, thesis, benchmark = (verdict_of(folder / name) for name in RUNS)
            seconds = Run(folder / "thesis").map_facts().seconds.get("agent2", {})
            random_scores = thesis["agent2"].report_data.random_scores if "agent2" in thesis else []
            audits = Run(folder / BRICKS_RUN).audits()
            write_claims(folder / CLAIMS_PAGE, full, thesis, benchmark, seconds, random_scores, audits)
