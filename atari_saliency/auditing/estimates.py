"""An audit's episodes as figures with intervals. The episode is the unit of every one of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import betaincinv, stdtr

from atari_saliency.auditing.parts import Kind
from atari_saliency.auditing.records import AuditedEpisode, AuditResult, PartInEpisode
from atari_saliency.core.statistics import (
    ALPHA,
    DOUBTED_STATES,
    Estimate,
    Jackknifed,
    fieller,
    is_above_zero,
    ratio_of_sums,
    relative,
    t_quantile,
)


def beats_chance(episodes: Sequence[AuditedEpisode]) -> bool:
    """Say whether the agent's return is shown to be above a random policy's."""
    return bool(is_above_zero(np.array([episode.undisturbed - episode.chance for episode in episodes])))


def _smallest_gap(returns: np.ndarray) -> float:
    gaps = np.diff(np.unique(returns))
    return float(gaps.min()) if len(gaps) else 0.0


def mean_returns(result: AuditResult) -> dict[str, Jackknifed]:
    """Return the agent's mean return and the random policy's. An Atari audit of version 1 has only clipped ones."""
    both = np.array([episode.returns or (episode.undisturbed, episode.chance) for episode in result.games])
    means = {}
    for name, returns in zip(("agent", "random"), both.T, strict=True):
        mean, left_out = ratio_of_sums(returns, np.ones(len(returns)))
        means[name] = Jackknifed(float(mean), left_out, floor=0.0)
    return means


def unlike_recorded(result: AuditResult) -> Estimate:
    """Return how far the policy's own actions lie from the recorded ones, on the scale of `changes`."""
    values = np.array([episode.unlike_recorded for episode in result.games], float)
    if np.isnan(values).any():
        return Estimate(None)
    mean, left_out = ratio_of_sums(values, np.ones(len(values)))
    return Jackknifed(float(mean), left_out, DOUBTED_STATES / sum(each.states for each in result.games)).estimate(0, 1)


@dataclass(frozen=True)
class Evidence:
    """All that is known of one part, or of one group of parts."""

    games: Sequence[AuditedEpisode]
    changed: Sequence[PartInEpisode]
    """The same episodes under the change."""
    kind: Kind | None = None
    alpha_share: float = 1.0

    @classmethod
    def of_part(cls, result: AuditResult, part: str) -> "Evidence":
        """Gather what an audit has measured about one part."""
        facts = result.parts[part]
        return cls(result.games, [episode.parts[part] for episode in result.games], facts.kind, facts.alpha_share)

    @classmethod
    def of_group(cls, result: AuditResult, index: int) -> "Evidence":
        """Gather what an audit has measured about one group of parts."""
        has_memory = any(result.parts[name].kind == "memory" for name in result.groups[index].members)
        return cls(result.games, [episode.groups[index] for episode in result.games], "memory" if has_memory else None)

    def _column(self, key: str) -> np.ndarray:
        """Return one value for each episode, with NaN where it is missing."""
        return np.array([getattr(episode, key) for episode in self.changed], float)

    @cached_property
    def _states(self) -> np.ndarray:
        return np.array([episode.states for episode in self.games], float)

    @property
    def differs(self) -> float:
        """The share of the states in which the agent really got something else."""
        return float(self._column("differing").sum() / self._states.sum())

    @property
    def failed(self) -> float | None:
        """The share of an object's edits that could not be isolated."""
        edits = np.nansum(self._column("edits"))
        return float(np.nansum(self._column("failed_edits")) / edits) if edits else None

    @property
    def never_acts_otherwise(self) -> bool:
        """At no step of any episode."""
        return not np.isnan(self._column("unchanged_steps")).any()

    @property
    def has_acted_otherwise(self) -> bool:
        """Whether the change altered any action at all."""
        return bool(self._column("changed").any() or np.isfinite(self._column("first_change")).any())

    @property
    def has_cut_episodes(self) -> bool:
        """Whether the step limit cut any episode, with or without the change."""
        return any(episode.end in (None, "limit") for episode in self.games) or any(
            episode.is_cut for episode in self.changed
        )

    def _share(self, counts: np.ndarray, floor: float, changed: np.ndarray | None = None) -> Jackknifed:
        changed = self._column("changed") if changed is None else changed
        value, left_out = ratio_of_sums(changed, counts)
        return Jackknifed(float(value), left_out, floor, changed[:, None])

    @property
    def _counts(self) -> np.ndarray:
        """An object counts only where moving it shows, since it may be off the screen."""
        differing = self._column("differing")
        return differing if self.kind == "thing" and np.count_nonzero(differing) > 1 else self._states

    @property
    def changes(self) -> Jackknifed:
        """How often the action changes, or for continuous actions how far."""
        return self._share(self._counts, DOUBTED_STATES / self._counts.sum())

    @cached_property
    def by_phase(self) -> list[Estimate]:
        """`changes` within each phase of a recorded episode. A small mean can hide a phase in which a part decides."""
        if self.games[0].phase_states is None:
            return []
        states = np.array([episode.phase_states for episode in self.games], float).T
        return [
            self._share(counts, DOUBTED_STATES / counts.sum(), changed).estimate(0, 1)
            if np.count_nonzero(counts) > 1
            else Estimate(None)
            for counts, changed in zip(states, self._column("by_phase").T, strict=True)
        ]

    @property
    def by_dimension(self) -> list[float]:
        """`changes` for each dimension of the action alone, if it has several."""
        if self.changed[0].by_dimension is None:
            return []
        return (self._column("by_dimension").sum(0) / self._counts.sum()).tolist()

    @cached_property
    def changes_if_differs(self) -> Estimate:
        """Over the states in which the part really differed.

        A hidden state that comes out the same has lost nothing, so there every state counts. The interval is never
        narrower than the exact binomial one, since episodes that happen to agree prove no certainty.
        """
        counts = self._states if self.kind == "memory" else self._column("differing")
        # Where no action changed, every step was tried. Neighbouring steps are alike, so only so many of them count.
        tried = np.fmax(counts, np.minimum(self._column("unchanged_steps"), self._states)).sum()
        if not tried:
            return Estimate(None)
        is_jackknifed = np.count_nonzero(counts) > 1
        if is_jackknifed:
            value, low, high = self._share(counts, floor=0.0).estimate(0, 1)
        else:
            value = low = high = float(self._column("changed").sum() / max(counts.sum(), 1))
        assert value is not None and low is not None and high is not None
        changed = value * tried
        exact_low = betaincinv(changed, tried - changed + 1, ALPHA / 2) if changed else 0.0
        exact_high = betaincinv(changed + 1, tried - changed, 1 - ALPHA / 2) if value < 1 else 1.0
        return Estimate(value, min(low, float(exact_low)), max(high, float(exact_high)))

    @cached_property
    def _played(self) -> np.ndarray:
        """(3, episodes): the returns under the change, undisturbed and at random, where there is one of each."""
        returns = np.stack(
            [self._column("score"), *np.array([(episode.undisturbed, episode.chance) for episode in self.games]).T]
        )
        return returns[:, ~np.isnan(returns[0])]

    @property
    def episodes(self) -> int:
        """Those behind the score."""
        return self._played.shape[1]

    @cached_property
    def score(self) -> Estimate:
        """The normalised return, with Fieller's interval.

        A few episodes easily miss a rare collapse. So the interval reaches at least as low as if one of them had
        fallen to chance, weighted by the share of the episodes in which the change altered any action at all.
        """
        if not self.episodes or not beats_chance(self.games):
            return Estimate(None)
        if self.never_acts_otherwise:
            return Estimate(1.0, 1.0, 1.0)
        changed, undisturbed, chance = self._played
        if self.games[0].end is None:
            # An audit of version 1 does not say which episodes were altered, and keeps the interval that it had.
            return relative(changed, undisturbed, chance)
        alpha = ALPHA * self.alpha_share
        ratio, low, high = fieller(changed - chance, undisturbed - chance, alpha)
        if ratio is None or low is None or high is None:
            return Estimate(ratio)
        altered = np.isfinite(self._column("first_change")).mean()
        collapse = max(ratio, 0) * altered * t_quantile(self.episodes) / self.episodes
        least = self._least_error * t_quantile(self.episodes, alpha) / (undisturbed - chance).mean()
        return Estimate(ratio, min(low, ratio - max(collapse, least)), max(high, ratio + least))

    @property
    def _least_error(self) -> float:
        """The error if one episode had differed by the least that two returns do."""
        return _smallest_gap(self._played[:2]) / self.episodes

    @cached_property
    def p(self) -> float:
        """The p-value of a paired t-test that the change leaves the return as it is. It allows for stopping early."""
        differences = self._played[0] - self._played[1]
        if self.score.value is None or not differences.mean():
            return 1.0
        error = max(differences.std(ddof=1) / np.sqrt(self.episodes), self._least_error)
        return min(1.0, float(2 * stdtr(self.episodes - 1, -abs(differences.mean()) / error)) / self.alpha_share)

    @property
    def comparable_score(self) -> Jackknifed | None:
        """The score in the form in which two audits are compared."""
        changed, undisturbed, chance = self._played
        if not self.episodes or not is_above_zero(undisturbed - chance):
            return None
        value, left_out = ratio_of_sums(changed - chance, undisturbed - chance)
        return Jackknifed(float(value), left_out, floor=1 / self.episodes)
