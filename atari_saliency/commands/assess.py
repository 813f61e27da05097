"""`atari-saliency assess`: a verdict on one agent, without a study."""

import json
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from atari_saliency import api
from atari_saliency.agents.references import AgentRef
from atari_saliency.commands.agents import agent_inputs, agent_settings, chosen_methods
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
from atari_saliency.reports.tables import paragraph
from atari_saliency.reports.verdict import sentences
from atari_saliency.reports.verdict.json_file import verdict_json
from atari_saliency.reports.verdict.page import write_page
from atari_saliency.reports.verdict.terminal import agent_table


@contextmanager
def agent_for_workers(source: str, arguments: Namespace) -> Iterator[AgentRef]:
    """They load an agent from a folder."""
    settings = agent_settings(arguments)
    with tempfile.TemporaryDirectory() as scratch:
        if not (folder := api.agent_folder(source, arguments.game, settings)):
            api.import_agent(source, arguments.game, settings).save(folder := Path(scratch))
        yield AgentRef.of_folder(folder)


def workers_for(agent: AgentRef) -> int | None:
    """Each worker holds its own copies of the states, so with large ones a further worker must be asked for."""
    if not agent.spec.game.layout.is_large or worker_count():
        return None
    print(f"The observations are large, so we use one core; {COUNT} sets more, at about 2 GB each.", file=sys.stderr)
    return 1


def assess(arguments: Namespace) -> None:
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
        print(f"{agent_table(verdict[name], most=len(requests))}\n\n{paragraph(sentences.answer(verdict[name]))}")
    if arguments.out:
        write_page(arguments.out, f"Saliency methods for {name}", verdict)
