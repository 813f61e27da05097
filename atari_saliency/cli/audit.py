"""`atari-saliency audit` finds out what one agent or several depend on, without a study."""

import json
import sys
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack
from pathlib import Path

from atari_saliency.api import run_audit
from atari_saliency.auditing.parts import AuditPlan
from atari_saliency.auditing.requirements import Requirement
from atari_saliency.auditing.subjects import Subject, distinct_names, with_checkpoints
from atari_saliency.cli.agent_arguments import add_agent, agent_for_workers
from atari_saliency.core.errors import InputError
from atari_saliency.core.files import prints_to_stderr, refuse_bad_output
from atari_saliency.core.settings import Json
from atari_saliency.jobs.scheduler import open_scheduler
from atari_saliency.reports.audit.gate import Gate
from atari_saliency.reports.audit.outcome import SUFFIXES, load_audit

GATE_FAILED = 3


def _named_lists(flag: str, assignments: list[str], example: str) -> Json:
    named: Json = {}
    for assignment in assignments:
        name, _, values = assignment.rpartition("=")
        if not name.strip() or not values.strip() or name.strip() in named:
            raise InputError(f"cannot read {flag} {assignment}; give each a name of its own, as in {flag} {example}")
        words = [word.strip() for word in values.split(",")]
        named[name.strip()] = [int(word) if word.lstrip("-").isdecimal() else word for word in words]
    return named


def _plan(arguments: Namespace, usual: Json) -> AuditPlan:
    given = {key: getattr(arguments, key) for key in ("games", "seed", "steps", "states", "grid")}
    given["regions"] = _named_lists("--region", arguments.region, "score=0,0,10,84") or None
    given["things"] = _named_lists("--thing", arguments.thing, "ball=49,54") or None
    given["only"] = arguments.only or None
    return AuditPlan.parse(usual | {key: value for key, value in given.items() if value is not None}, "")


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    add = parser.add_argument
    add_agent(parser, "agents", nargs="+")
    add("--region", action="append", default=[], metavar="NAME=T,L,B,R", help="in pixels of the agent's own frame")
    add("--grid", type=int, metavar="N", help="without --region, so many regions along each side (default: 3)")
    add("--thing", action="append", default=[], metavar="NAME=PLACE,...", help="its addresses, or attributes of --env")
    add("--only", action="append", default=[], metavar="PART", help="audit this part alone, in all episodes; repeat it")
    add("--games", type=int, help="episodes (default: 32, and down to 12 if they are long)")
    add("--steps", type=int, help="cut an episode that has not ended after so many (default: 10,000)")
    add("--states", type=int, help="sampled from each episode for `changes` (default: 16)")
    add("--seed", type=int, help="of the first episode (default: 0)")
    add("--json", action="store_true", help="print all figures")
    add("--out", type=Path, action="append", default=[], metavar="FILE", help="the page (.html), or the audit (.json)")
    add = parser.add_argument_group("for continuous integration; the exit status is 3 if one fails").add_argument
    add("--require", action="append", default=[], metavar="RULE", help="as in 'opponent.changes<0.05' or 'return>15'")
    add("--against", type=Path, metavar="AUDIT.json", help="fail where the agent is shown to be worse than in this one")


def run(arguments: Namespace) -> None:
    """Carry out the command."""
    for out in arguments.out:
        refuse_bad_output(out, SUFFIXES, [*arguments.agents, arguments.checkpoint, arguments.against])
    reference = load_audit(arguments.against) if arguments.against else None
    gate = Gate([Requirement.parse(text) for text in arguments.require], reference)
    plan = _plan(arguments, gate.usual_plan)
    with prints_to_stderr(), ExitStack() as stack:
        subjects: dict[str, Subject] = {}
        for name, agent in zip(distinct_names(arguments.agents), arguments.agents, strict=True):
            subjects |= with_checkpoints(name, stack.enter_context(agent_for_workers(agent, arguments)))
        gate.refuse_misfit(subjects, plan)
        finished = run_audit(stack.enter_context(open_scheduler("Auditing")), subjects, plan)
    print(json.dumps(finished.plain(), indent=1) if arguments.json else repr(finished))
    for out in arguments.out:
        finished.save(out)
    if checks := gate.checks(finished):
        lines = [f"{'holds' if check.holds else 'FAILS'}: {check.text}" for check in checks]
        print("", *lines, sep="\n", file=sys.stderr if arguments.json else sys.stdout)
    if not all(check.holds for check in checks):
        raise SystemExit(GATE_FAILED)
