"""`atari-saliency figure`: chosen rows of a verdict, as a chart and a table for a paper."""

from argparse import Namespace

from atari_saliency.core.errors import InputError, unknown
from atari_saliency.core.files import check_version, read_json
from atari_saliency.core.settings import Json
from atari_saliency.report import paper, print_charts
from atari_saliency.report.charts import Figures
from atari_saliency.report.phrases import agent_and_game, agents_and_games
from atari_saliency.report.verdict_file import FORMAT, META


def _subject_and_table(verdict: Json, agent: str | None) -> tuple[str, Figures]:
    about = verdict[META]
    if agent is None and about.get("overall"):
        return agents_and_games(about["overall"]["games"]), about["overall"]["table"]
    if agent is None and len(about["agents"]) > 1:
        raise InputError(f"this verdict has several agents; name one with --agent: {', '.join(about['agents'])}")
    name = agent or next(iter(about["agents"]))
    if name not in about["agents"]:
        raise unknown("agent", name, about["agents"])
    return agent_and_game(name, about["agents"][name]["game"]), verdict[name]


def _printed_names(rows: list[str], table: Figures, measure: str) -> dict[str, str]:
    names = {}
    for row in rows or paper.leading_rows(table, measure):
        name, _, printed = row.partition("=")
        if name not in table:
            raise unknown("row", name, table)
        if table[name].get(measure) is None:
            raise InputError(f"{name} has no {measure} here; leave it out, or choose another --measure")
        names[name] = printed or name
    if not names:
        raise InputError(f"no row has a figure for {measure}; choose another --measure or --agent")
    return names


def figure(arguments: Namespace) -> None:
    verdict = read_json(arguments.verdict, "run the study first, or name a verdict.json with --verdict")
    if not isinstance(verdict, dict) or META not in verdict:
        raise InputError(f"{arguments.verdict} is no verdict; name a verdict.json")
    check_version(arguments.verdict, verdict[META].get("format"), FORMAT)
    subject, table = _subject_and_table(verdict, arguments.agent)
    measure = arguments.measure or paper.main_measure(table) or "trust"
    names = _printed_names(arguments.row, table, measure)
    if arguments.highlight and arguments.highlight not in names:
        names |= _printed_names([arguments.highlight], table, measure)
    excerpt = paper.Excerpt(subject, measure, table, names, arguments.highlight)
    out = arguments.out
    stem = out.with_suffix("") if out.suffix.lower() in (".svg", ".pdf", ".tex") else out
    svg, pdf, tex = (stem.with_name(stem.name + suffix) for suffix in (".svg", ".pdf", ".tex"))
    print_charts.save_excerpt([svg, pdf], excerpt)
    paper.write_latex(tex, excerpt)
    print(f"Wrote {svg}, {pdf} and {tex}")
