"""Where two audits differ."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import combinations

from atari_saliency.auditing.estimates import Evidence, mean_returns
from atari_saliency.auditing.findings import is_untested
from atari_saliency.auditing.records import AuditResult
from atari_saliency.core.errors import InputError
from atari_saliency.core.settings import Json
from atari_saliency.core.statistics import ALPHA, Jackknifed, holm

RETURN = "return"


@dataclass(frozen=True)
class Contrast:
    """One figure in two audits."""

    first: str
    second: str
    part: str | None
    """None for the agent's return."""
    figure: str
    values: tuple[float, float]
    p: float
    """Corrected for all contrasts that were made together."""
    episodes: int

    @property
    def differs(self) -> bool:
        """Whether the difference is significant."""
        return self.p <= ALPHA

    @property
    def is_worse(self) -> bool:
        """Whether the first is shown to have a lower return than the second, or to depend more on the part."""
        first, second = self.values
        return self.differs and (first > second if self.figure == "changes" else first < second and first < self._best)

    @property
    def _best(self) -> float:
        return 1.0 if self.figure == "score" else float("inf")


def refuse_unlike(version: int, plan: Json, other: AuditResult) -> None:
    """Refuse to compare `other` with an audit of this version and plan, if their figures measure different things."""
    if version != other.version:
        raise InputError(f"the audits have the versions {version} and {other.version}; run the older one again")
    if plan["steps"] != other.plan["steps"]:
        raise InputError(
            f"the audits' `steps` differ ({plan['steps']} and {other.plan['steps']}), so their figures measure "
            "unlike quantities; run one of them again"
        )


def _figures(result: AuditResult) -> dict[tuple[str | None, str], tuple[Jackknifed, list[int]]]:
    """Return each figure by its part and name, with the seeds that it comes from."""
    seeds = [episode.seed for episode in result.games]
    figures: dict[tuple[str | None, str], tuple[Jackknifed, list[int]]] = {}
    if not result.recorded:
        figures[None, RETURN] = mean_returns(result)["agent"], seeds
    for part, facts in result.parts.items():
        evidence = Evidence.of_part(result, part)
        if not is_untested(evidence, facts.failure):
            figures[part, "changes"] = evidence.changes, seeds
            if score := evidence.comparable_score:
                figures[part, "score"] = score, seeds[: evidence.episodes]
    return figures


def contrasts_between(names: tuple[str, str], first: AuditResult, second: AuditResult) -> Iterator[Contrast]:
    """Compare two audits, without a correction. Figures from the same seeds are compared in pairs."""
    of_second = _figures(second)
    for (part, figure), (of_first, seeds) in _figures(first).items():
        if (part, figure) not in of_second or (part and first.parts[part].box != second.parts[part].box):
            continue
        other, other_seeds = of_second[part, figure]
        if difference := of_first.against(other) if seeds == other_seeds else of_first.against_unpaired(other):
            yield Contrast(*names, part, figure, (of_first.value, other.value), difference.p, difference.games)


def contrasts(results: Mapping[str, AuditResult], pairs: list[tuple[str, str]]) -> list[Contrast]:
    """They are one family, so two copies of an agent are said to differ anywhere in at most 5 % of all runs."""
    found = [
        each for first, second in pairs for each in contrasts_between((first, second), results[first], results[second])
    ]
    return [replace(each, p=p) for each, p in zip(found, holm([each.p for each in found]), strict=True)]


def pairs_to_compare(results: Mapping[str, AuditResult]) -> list[tuple[str, str]]:
    """Return the first and last of a training's checkpoints, and all other agents that share an environment."""
    kept: dict[str, list[str]] = {}
    for name, result in sorted(results.items(), key=lambda item: item[1].step or 0):
        if result.step is not None:
            kept.setdefault(name.rpartition("@")[0], []).append(name)
    whole = [name for name, result in results.items() if result.step is None]
    alike = [pair for pair in combinations(whole, 2) if len({results[name].environment for name in pair}) == 1]
    return [*((names[0], names[-1]) for names in kept.values() if len(names) > 1), *alike]
