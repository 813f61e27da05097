"""`atari-saliency assess` gives a verdict on one agent, without a study."""

import argparse
import json
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from atari_saliency import api
from atari_saliency.agents.references import AgentRef
from atari_saliency.cli.agent_arguments import (
    add_agent,
    add_methods,
    agent_for_workers,
    agent_inputs,
    chosen_methods,
    whole,
)
from atari_saliency.core.files import prints_to_stderr, refuse_bad_output
from atari_saliency.evaluation.assessment import AssessmentRequest
from atari_saliency.evaluation.examples import ReportData
from atari_saliency.evaluation.results import AssessmentPlan
from atari_saliency.evaluation.verdict import judge_agent
from atari_saliency.jobs.scheduler import open_scheduler
from atari_saliency.jobs.workers import COUNT, worker_count
from atari_saliency.methods.references import MethodRef
from atari_saliency.methods.registry import assessed_by_default
from atari_saliency.reports.episode.watched import PAGE_SUFFIXES
from atari_saliency.reports.verdict.json_file import verdict_json
from atari_saliency.reports.verdict.page import write_page
from atari_saliency.reports.verdict.terminal import agent_text


def workers_for(agent: AgentRef) -> int | None:
    """Each worker holds its own copies of the states, so with large ones a further worker must be asked for."""
    if not agent.spec.game.layout.is_large or worker_count():
        return None
    print(f"The observations are large, so we use one core; {COUNT} sets more, at about 2 GB each.", file=sys.stderr)
    return 1


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    add = parser.add_argument
    add_agent(parser)
    add_methods(parser, "the cheap ones")
    add("--games", type=whole(1, 10_000), default=24, help="episodes that give the states (default: 24)")
    add("--seed", type=whole(0, 2**62), default=0, help="of the first episode, and of all that the tests draw")
    add("--json", action="store_true", help="print the verdict as verdict.json has it")
    add("--out", type=Path, metavar="REPORT.html", help="also write the report")
    add = parser.add_argument_group("the other keys of `assessment` in docs/params.md").add_argument
    add("--steps", type=int, help="the states come from so many first steps of each episode (default: 1,200)")
    add("--states", type=int, help="from each episode (default: 8)")
    add("--percentages", type=float, nargs="+", metavar="PERCENT", help="of the pixels, to delete")
    add(
        "--fills", nargs="+", metavar="FILL", help="any of `usual`, `donor`, `grey` and `blur` (default: the first two)"
    )
    add("--merge-actions", action=argparse.BooleanOptionalAction, help="count actions that do the same as one")
    add("--plants", nargs="*", metavar="PLANT", help="the kinds of planted trigger; none leaves out `twins`")
    add("--twin-states", type=int, metavar="N", help="from each episode, for each planted trigger (default: 1)")
    add("--reference-games", type=int, metavar="N", help="episodes that give the fills and the return (default: 8)")
    add("--reference-steps", type=int, metavar="N", help="the most steps in each of those (default: 1,500)")


def run(arguments: Namespace) -> None:
    """Carry out the command."""
    if arguments.out:
        refuse_bad_output(arguments.out, PAGE_SUFFIXES, agent_inputs(arguments))
    given = {key: getattr(arguments, key, None) for key in AssessmentPlan.model_fields}
    plan = AssessmentPlan.parse({key: value for key, value in given.items() if value is not None}, "")
    name = Path(arguments.agent).stem
    with (
        prints_to_stderr(),
        agent_for_workers(arguments.agent, arguments) as agent,
        open_scheduler("Assessing", workers_for(agent)) as scheduler,
    ):
        loaded = agent.load()
        methods = api.assessed_methods(loaded, chosen_methods(arguments, assessed_by_default(loaded.access)))
        requests = {row: AssessmentRequest(MethodRef.of(method)) for row, method in methods.items()}
        finished = api.run_assessment(scheduler, agent, plan, requests)
    verdict = {name: judge_agent(finished.assessments, report_data=ReportData(finished.examples))}
    if arguments.json:
        print(json.dumps(verdict_json(verdict), indent=1))
    else:
        print(agent_text(verdict[name], most=len(requests)))
    if arguments.out:
        write_page(arguments.out, f"Saliency methods for {name}", verdict)
