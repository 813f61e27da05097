"""`atari-saliency figure` writes chosen rows of a verdict as a chart and a table for a paper."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from atari_saliency.core.errors import InputError, unknown
from atari_saliency.core.files import SIGNATURE, check_version, read_json, refuse_bad_output, refuse_foreign_files
from atari_saliency.core.own_code import changed_files
from atari_saliency.core.phrases import agent_and_environment, agents_and_environments, listed
from atari_saliency.core.settings import Json
from atari_saliency.core.statistics import Table
from atari_saliency.evaluation.metrics import Metric, main_metric
from atari_saliency.evaluation.results import other_version
from atari_saliency.evaluation.verdict import METRICS, VERSIONS
from atari_saliency.methods.registry import METHOD_VERSIONS
from atari_saliency.pipeline import paths
from atari_saliency.pipeline.comparing import WORKSPACE, Revision
from atari_saliency.reports import paper, print_charts
from atari_saliency.reports.verdict.json_file import FORMAT, META
from atari_saliency.reports.verdict.sentences import outdated_sentence

SUFFIXES = (".svg", ".pdf", ".tex")


def _files(out: Path) -> list[Path]:
    if out.suffix.lower() in SUFFIXES:
        return [out]
    if out.is_dir():
        raise InputError(f"--out {out} is a folder; name the files in it too, as in {out / 'ranking'}")
    files = [out.with_name(out.name + suffix) for suffix in SUFFIXES]
    refuse_foreign_files(*files)
    return files


def _subject(verdict: Json, agent: str | None) -> tuple[str, Table, list[str]]:
    """Return what the figure is about in words, its table, and its agents."""
    about = verdict[META]
    if agent is None and about.get("overall"):
        by_environment = about["overall"]["games"]
        agents = [name for group in by_environment.values() for name in group]
        return agents_and_environments(by_environment), about["overall"]["table"], agents
    if agent is None and len(about["agents"]) > 1:
        raise InputError(f"this verdict has several agents; name one with --agent: {', '.join(about['agents'])}")
    name = agent or next(iter(about["agents"]))
    if name not in about["agents"]:
        raise unknown("agent", name, about["agents"])
    return agent_and_environment(name, about["agents"][name]["game"]), verdict[name], [name]


def _measure(name: str | None, table: Table) -> Metric:
    if name and name not in METRICS:
        raise unknown("measure", name, METRICS)
    measure = METRICS[name] if name else main_metric(METRICS, table)
    if not measure or not measure.is_in(table):
        raise InputError(f"no row has a figure for {name or 'any measure'}; choose another --measure or --agent")
    return measure


def _printed_names(rows: list[str], table: Table, measure: Metric) -> dict[str, str]:
    names = {}
    for row in rows or paper.leading_rows(table, measure):
        name, _, printed = row.partition("=")
        if name not in table:
            raise unknown("row", name, table)
        if table[name].get(measure.name) is None:
            raise InputError(f"{name} has no {measure.name} here; leave it out, or choose another --measure")
        names[name] = printed or name
    return names


def _outdated(verdict: Json, agent: str, row: str) -> str | None:
    """Say which of a row's versions is not today's. A row whose own code has changed is refused."""
    about = verdict[META]["agents"][agent]
    if changed := changed_files(about.get("agent_files", {}) | about.get("method_files", {}).get(row, {})):
        raise InputError(f"the figures of {row} are stale: {changed[0]} has changed since; measure it again")
    # A verdict from before there were versions has the first of each.
    tests = about.get("versions", dict.fromkeys(VERSIONS, 1))
    methods = about.get("method_versions", {}).get(row, {verdict[agent][row]["method"]: 1})
    return other_version(tests, VERSIONS) or other_version(methods, METHOD_VERSIONS)


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    add = parser.add_argument
    add("--verdict", type=Path, default=Path("metrics/verdict.json"), help="default: metrics/verdict.json")
    add("--agent", help="default: the only one, or the mean over all")
    add("--measure", help="a figure in the verdict's rows (default: the one that orders them)")
    add("--row", action="append", default=[], metavar="NAME[=PRINTED]", help="default: the best eight, and a control")
    add("--highlight", metavar="NAME")
    add(
        "--out",
        type=Path,
        default=Path("ranking"),
        help="one .svg, .pdf or .tex file, or a name that gets all three (default: ranking)",
    )


def run(arguments: Namespace) -> None:
    """Carry out the command."""
    files = _files(arguments.out)
    for file in files:
        refuse_bad_output(file, SUFFIXES, [arguments.verdict])
    verdict = read_json(arguments.verdict, "run the study first, or name a verdict.json with --verdict")
    if not isinstance(verdict, dict) or not isinstance(verdict.get(META), dict):
        raise InputError(f"{arguments.verdict} is no verdict; name a verdict.json")
    check_version(arguments.verdict, verdict[META].get("format"), FORMAT)
    has_results = any((paths.VERDICT.parent / folder).is_dir() for folder in paths.MADE)
    if arguments.verdict.resolve() == paths.VERDICT.resolve() and has_results:
        Revision(WORKSPACE).results()
    subject, table, agents = _subject(verdict, arguments.agent)
    measure = _measure(arguments.measure, table)
    names = _printed_names(arguments.row, table, measure)
    if arguments.highlight and arguments.highlight not in names:
        names |= _printed_names([arguments.highlight], table, measure)
    note = outdated_sentence(_outdated(verdict, agent, row) for agent in agents for row in names)
    excerpt = paper.Excerpt(subject, measure, table, names, arguments.highlight, note)
    for file in files:
        if file.suffix.lower() == ".tex":
            paper.write_latex(file, excerpt)
        else:
            print_charts.save(lambda: print_charts.ranking(excerpt), file, creator=f"{SIGNATURE} figure`")
    print(f"Wrote {listed(files)}. {note}".rstrip())
