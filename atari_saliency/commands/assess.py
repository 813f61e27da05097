"""`atari-saliency assess`: a verdict on one agent, without a study."""

import json
import tempfile
from argparse import Namespace
from pathlib import Path

from atari_saliency import api
from atari_saliency.agents import storage
from atari_saliency.agents.loading import load_folder
from atari_saliency.analysis.verdict import judge
from atari_saliency.commands.agents import agent_settings, chosen_methods
from atari_saliency.core.errors import InputError
from atari_saliency.core.plugins import local_source
from atari_saliency.experiments.references import AgentRef
from atari_saliency.methods.selection import assessed_by_default
from atari_saliency.pipeline.agents import name_the_code
from atari_saliency.report import sentences
from atari_saliency.report.contents import Contents
from atari_saliency.report.page import write_page
from atari_saliency.report.terminal import agent_table, paragraph
from atari_saliency.report.verdict_file import verdict_json
from atari_saliency.results.agent_files import AgentFiles
from atari_saliency.results.assessment import AssessmentPlan
from atari_saliency.study import assess_agent, open_scheduler


def make_folder(arguments: Namespace, out: Path) -> AgentRef:
    """Workers load the agent from a folder."""
    settings = agent_settings(arguments)
    if folder := api.agent_folder(arguments.agent, arguments.game, settings):
        AgentFiles.of(folder).write(out)
    else:
        api.import_agent(arguments.agent, arguments.game, settings, trial_games=True).save(out)
    own_files = list(filter(None, map(local_source, storage.own_entries(out))))
    name_the_code(out, own_files)
    return AgentRef.of_folder(out, own_files)


def assess(arguments: Namespace) -> None:
    if arguments.out and (arguments.out.is_dir() or arguments.out.suffix.lower() not in (".html", ".htm")):
        raise InputError(f"--out {arguments.out} is no name for a web page; name a file such as report.html")
    plan = AssessmentPlan(games=arguments.games, seed=arguments.seed)
    name = Path(arguments.agent).stem
    with tempfile.TemporaryDirectory() as scratch:
        agent = make_folder(arguments, Path(scratch))
        loaded = load_folder(Path(scratch))
        requests = api.assessment_requests(loaded, chosen_methods(arguments, assessed_by_default(loaded.level)), plan)
        with open_scheduler("Assessing") as scheduler:
            finished = scheduler.run(assess_agent(agent, plan, requests))
    verdict = judge({}, assessments={name: finished.assessments})
    if arguments.json:
        print(json.dumps(verdict_json(verdict), indent=1))
    else:
        print(f"{agent_table(verdict[name], most=len(requests))}\n\n{paragraph(sentences.answer(verdict[name]))}")
    if arguments.out:
        write_page(arguments.out, Contents(f"Saliency methods for {name}", verdict, examples={name: finished.examples}))
