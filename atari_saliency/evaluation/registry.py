"""The tests, and the tracks that measure for them. To add a test on recorded states, add it to STATE_TESTS."""

from importlib import import_module

from atari_saliency.evaluation.assessment.state_test import StateTest
from atari_saliency.evaluation.assessment.track import AssessmentTrack
from atari_saliency.evaluation.closed_loop.declaration import ClosedLoop
from atari_saliency.evaluation.closed_loop.track import ClosedLoopTrack
from atari_saliency.evaluation.interface import MapTest
from atari_saliency.evaluation.track import Track
from atari_saliency.evaluation.trust.declaration import Trust

STATE_TESTS = (
    "decisions.declaration:Decisions",
    "twins.declaration:Twins",
    "things.declaration:Things",
)
"""As `module:class`, inside this package."""


def _state_test(entry: str) -> StateTest:
    module, _, name = entry.partition(":")
    return getattr(import_module(f"{__package__}.{module}"), name)()


HEADLINE = Trust()
"""Its measure leads every table that has it, and is the one that is averaged over agents."""
ASSESSMENT = AssessmentTrack(
    [_state_test(entry) for entry in STATE_TESTS], HEADLINE, before_versions=("decisions", "twins", "trust")
)
CLOSED_LOOP = ClosedLoopTrack([ClosedLoop()])
TRACKS: tuple[Track, ...] = (CLOSED_LOOP, ASSESSMENT)
TESTS: tuple[MapTest, ...] = (*ASSESSMENT.tests, HEADLINE, *CLOSED_LOOP.tests)
"""In the order in which they judge."""
MEASURES = {measure.name: measure for test in (HEADLINE, *TESTS) for measure in test.measures}
VERSIONS = {test.name: test.version for test in TESTS}
