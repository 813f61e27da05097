"""A test on recorded states. CONTRIBUTING.md shows a whole one."""

from typing import Any, ClassVar

from atari_saliency.evaluation.assessment.measuring import Experiment
from atari_saliency.evaluation.assessment.records import Assessment
from atari_saliency.evaluation.interface import MapTest


class StateTest(Experiment, MapTest):
    reads = Assessment
    result: ClassVar[type[Assessment]]
    """A subclass that declares the keys which `measure` writes."""

    def view(self, result: Assessment) -> Any:
        if self.name not in result.provenance.versions:
            return None
        return self.result.model_validate(result, from_attributes=True, extra="ignore")
