"""`atari-saliency audit`: what one agent or several depend on, without a study."""

import json
from argparse import Namespace
from contextlib import ExitStack

from atari_saliency.auditing.measuring import Subject, audit_agents, distinct_names, with_checkpoints
from atari_saliency.auditing.outcome import SUFFIXES, Audit
from atari_saliency.auditing.plan import AuditPlan
from atari_saliency.commands.assess import agent_for_workers
from atari_saliency.core.errors import InputError
from atari_saliency.core.outputs import prints_to_stderr, refuse_bad_output
from atari_saliency.core.settings import Json
from atari_saliency.execution.opening import open_scheduler


def _named_lists(flag: str, assignments: list[str], example: str) -> Json:
    named: Json = {}
    for assignment in assignments:
        name, _, values = assignment.rpartition("=")
        if not name.strip() or not values.strip() or name.strip() in named:
            raise InputError(f"cannot read {flag} {assignment}; give each a name of its own, as in {flag} {example}")
        words = [word.strip() for word in values.split(",")]
        named[name.strip()] = [int(word) if word.lstrip("-").isdecimal() else word for word in words]
    return named


def audit(arguments: Namespace) -> None:
    if arguments.out:
        refuse_bad_output(arguments.out, SUFFIXES, [*arguments.agents, arguments.checkpoint])
    given = {key: value for key in ("games", "seed", "steps", "grid") if (value := getattr(arguments, key)) is not None}
    regions = _named_lists("--region", arguments.region, "score=0,0,10,84")
    plan = AuditPlan.parse(
        {**given, "regions": regions, "things": _named_lists("--thing", arguments.thing, "ball=49,54")}, ""
    )
    with prints_to_stderr(), ExitStack() as stack:
        subjects: dict[str, Subject] = {}
        for name, agent in zip(distinct_names(arguments.agents), arguments.agents, strict=True):
            subjects |= with_checkpoints(name, stack.enter_context(agent_for_workers(agent, arguments)))
        finished = Audit(stack.enter_context(open_scheduler("Auditing")).run(audit_agents(subjects, plan)))
    print(json.dumps(finished.plain(), indent=1) if arguments.json else repr(finished))
    if arguments.out:
        finished.save(arguments.out)
