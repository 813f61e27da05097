"""All that a report and its figures are made of."""

from dataclasses import dataclass, field

from atari_saliency.analysis.verdict import Verdict
from atari_saliency.report.viewer import Clip
from atari_saliency.results.twin_examples import AssessmentExamples


@dataclass(frozen=True)
class Contents:
    title: str
    verdict: Verdict
    random_scores: dict[str, list[float]] = field(default_factory=dict)
    clips: dict[str, Clip] = field(default_factory=dict)
    examples: dict[str, AssessmentExamples] = field(default_factory=dict)
    """These three are by agent."""
    links: dict[str, str] = field(default_factory=dict)
    """To other pages, by their titles."""
    verdict_file: str | None = None
    """Where `atari-saliency figure` finds the verdict, if not in metrics/."""
