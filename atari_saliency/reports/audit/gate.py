"""The checks behind `audit --require` and `audit --against`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from atari_saliency.auditing.contrasts import contrasts, refuse_unlike
from atari_saliency.auditing.parts import AuditPlan, parts_of
from atari_saliency.auditing.records import VERSION
from atari_saliency.auditing.requirements import Check, Requirement
from atari_saliency.auditing.subjects import Subject
from atari_saliency.core.errors import InputError
from atari_saliency.core.settings import Json
from atari_saliency.reports.audit.outcome import Audit
from atari_saliency.reports.audit.sentences import contrast_text


@dataclass(frozen=True)
class Gate:
    requirements: Sequence[Requirement]
    reference: Audit | None
    """An earlier audit, which the new one must not be shown to fall behind."""

    @property
    def usual_plan(self) -> Json:
        """The reference's, so that both audits have the same parts and their episodes can be paired."""
        if not self.reference:
            return {}
        result = self.reference.results[self.reference.agents[0]]
        return {**result.plan, "games": len(result.games)}

    def _reference_of(self, agent: str) -> str:
        assert self.reference
        names = self.reference.agents
        if agent not in names and len(names) > 1:
            raise InputError(f"--against holds several agents, and none is called {agent}; give the audit of one")
        return agent if agent in names else names[0]

    def refuse_misfit(self, subjects: Mapping[str, Subject], plan: AuditPlan) -> None:
        """Call it before any episode is played."""
        for name, subject in subjects.items():
            spec = subject.agent.spec
            parts = [part.name for part in parts_of(spec.game, bool(spec.memory), plan)]
            for requirement in self.requirements:
                requirement.refuse_unless_among(parts)
            if self.reference and subject.step is None:
                earlier = self.reference.results[self._reference_of(name)]
                refuse_unlike(VERSION, plan.plain(), earlier)
                if earlier.environment != spec.game.name:
                    raise InputError(
                        f"--against is an audit in {earlier.environment}, but {name} plays {spec.game.name}"
                    )

    def _against(self, audit: Audit, agent: str) -> list[Check]:
        assert self.reference
        earlier = self._reference_of(agent)
        both = {"now": audit.results[agent], "before": self.reference.results[earlier]}
        found = contrasts(both, [("now", "before")])
        tables = {"now": audit.tables[agent]}
        checks = [Check(False, f"--against, in {contrast_text(tables, each)}") for each in found if each.is_worse]
        for part, row in audit.tables[agent].items():
            before = self.reference.tables[earlier].get(part)
            if row["finding"] == "not tested" and before and before["finding"] != "not tested":
                checks.append(Check(False, f"--against, since {part} can no longer be tested"))
        return checks or [Check(True, f"--against, since none of {len(found)} figures is shown to be worse")]

    def checks(self, audit: Audit) -> list[Check]:
        found = []
        for agent in audit.agents:
            of_agent = [each.check(audit.results[agent], audit.tables[agent]) for each in self.requirements]
            of_agent += self._against(audit, agent) if self.reference else []
            found += [Check(holds, f"{agent}: {text}" if len(audit.agents) > 1 else text) for holds, text in of_agent]
        return found
