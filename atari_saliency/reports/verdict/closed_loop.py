"""What closed-loop deletion found, in sentences and tables."""

from atari_saliency.core.phrases import counted, departures, listed, replaced, some_of
from atari_saliency.core.statistics import FEWEST_EPISODES_FOR_INTERVAL, Table
from atari_saliency.evaluation.closed_loop.curves import AUC, RATINGS
from atari_saliency.evaluation.closed_loop.findings import CHECKS, FLAG_CORRELATION, RANDOM_CONTROLS, ClosedLoopFindings
from atari_saliency.evaluation.closed_loop.protocol import MAIN, Protocol
from atari_saliency.evaluation.metrics import separated
from atari_saliency.evaluation.verdict import AgentVerdict
from atari_saliency.methods.registry import CONTROLS
from atari_saliency.reports.tables import Cells, column, percent, shown, with_interval, with_intervals
from atari_saliency.reports.verdict.assessment import Answer

TEST_NAMES = {
    MAIN: "deletion",
    "least_first": "least-relevant-first deletion",
    "insertion": "insertion",
    "blur_fill": "deletion to blur",
    "changed_only": "deletion of changing pixels only",
}
CLOSED_LOOP_TERMS = {
    "halved at": "the least share of deleted pixels that halves the normalised return",
    "threshold": "the least share of deleted pixels that brings the return down to 5 %",
    "rating": "our threshold, in the words of Helmboldt's thesis",
    "episodes": "played for each share of deleted pixels",
    "samples": "masks, copies or steps for one map",
    "cut": "episodes that the step limit ended",
    "effective": "chosen pixels that deletion really changed; the others were background already",
    "focus": "the share of the pixels that holds half of a map",
}
CLOSED_LOOP_LEGEND = (
    "`auc` is the normalised return under deletion, averaged over log percent, so lower is better. It is `halved at` "
    "the percentage shown. `threshold` and `rating` follow the thesis's rule; a dash means that the threshold is never "
    "reached, or that the percentages are too coarse. `samples` and `passes` are for one map. `cut` is the share of "
    "episodes that the step limit ended, and `effective` that of the chosen pixels which deletion really changed."
)
NO_TWINS = "There is no test with a planted trigger here, so a map that ignores the agent can come first."


def closed_loop_answer(played: ClosedLoopFindings) -> Answer:
    """Say which method's deletion costs the most return, or why none can be recommended."""
    if played.refusal:
        return Answer([f"No ranking: {played.refusal}."])
    table = played.table
    methods = [name for name, row in table.items() if row["auc"] is not None and played.method_of(name) not in CONTROLS]
    if not methods:
        return Answer(["No method has an auc here, so none is recommended."])
    recommended = [name for name in methods if table[name]["recommended"]]
    best = (recommended or methods)[0]
    if recommended:
        answer = _recommendation(played, recommended)
    else:
        among = "Of the methods with an interval, the" if played.methods and played.methods != methods else "The"
        fastest = f"{among} return falls fastest with {best} ({with_interval(AUC, table[best])})."
        answer = Answer(["No method can be recommended for this agent yet.", _why_none(played), fastest])
    if motion := next(
        (name for name, row in table.items() if played.method_of(name) == "motion" and row["auc"] is not None), None
    ):
        answer.caveats.append(_against_motion(played, best, motion))
    answer.caveats.append(NO_TWINS)
    answer.note("closed_loop", answer.caveats)
    if table[best]["consistent"] is not None:
        after = "stays down" if table[best]["consistent"] else "rises again, so it is not consistent"
        halved = f"With {best} the normalised return has halved by {table[best]['half_score_percent']:g} % and {after}."
        answer.note("closed_loop", [halved])
    indicative = {name: table[name]["games"] for name in methods if table[name]["indicative"]}
    answer.note("closed_loop", _why_no_interval(indicative))
    return answer


def ratings_sentence(table: Table) -> str:
    """Say how the methods rate by the thesis's rule."""
    rule = "Helmboldt's thesis rates a method by how few deleted pixels bring the return down to 5 %."
    rows = {name: row for name, row in table.items() if not row["control"]}
    if any(row["chance_above_threshold"] for row in rows.values()):
        return f"{rule} Here a random policy already earns more than that, so there is no rating."
    by_rating = {rating: [name for name, row in rows.items() if row["rating"] == rating] for _, rating in RATINGS}
    rated = [f"{rating} for {some_of(names, 4)}" for rating, names in by_rating.items() if names]
    unrated = sum(row["rating"] is None for row in rows.values())
    sentences = [rule, f"By that rule, the rating is {'; '.join(rated)}."] if rated else [rule]
    if unrated:
        sentences.append(f"For {counted(unrated, 'method')}, the percentages that were played are too coarse to tell.")
    return " ".join(sentences)


def _why_no_interval(episodes: dict[str, int]) -> list[str]:
    sentences = []
    if few := [name for name, count in episodes.items() if count < FEWEST_EPISODES_FOR_INTERVAL]:
        sentences.append(
            f"Too few episodes to judge {listed(few)}: an interval takes at least {FEWEST_EPISODES_FOR_INTERVAL}."
        )
    if noisy := [name for name in episodes if name not in few]:
        sentences.append(
            f"There is no interval for {listed(noisy, 'or')}: on the seeds played, the agent does not clearly "
            "beat a random policy. That takes more episodes."
        )
    return sentences


def _recommendation(played: ClosedLoopFindings, recommended: list[str]) -> Answer:
    best, *others = recommended
    sentences = [
        f"Trust {best} most for this agent ({with_interval(AUC, played.table[best])}).",
        f"Over {played.table[best]['games']} episodes it is shown to beat both random and random_foreground.",
    ]
    if level := [name for name in played.by_auc.could_be_best(played.methods) if name != best]:
        sentences.append(f"The best could also be {some_of(level, 5, 'or')}.")
    answer = Answer(sentences, best)
    if others:
        answer.note("closed_loop", [f"Both controls are also beaten by {some_of(others, 5)}."])
    return answer


def _why_none(played: ClosedLoopFindings) -> str:
    tested = {
        played.method_of(name) for name, row in played.table.items() if row["games"] >= FEWEST_EPISODES_FOR_INTERVAL
    }
    if missing := [control for control in RANDOM_CONTROLS if control not in tested]:
        return (
            "A recommendation takes beating both random and random_foreground, "
            f"so run {listed(missing)} on this agent, with at least {FEWEST_EPISODES_FOR_INTERVAL} episodes."
        )
    return "None is separated from both random and random_foreground in these episodes."


def _against_motion(played: ClosedLoopFindings, best: str, motion: str) -> str:
    table = played.table
    firm = separated(played.by_auc.against(motion, played.methods))
    control = f"The {motion} control, which never looks at the agent,"
    if (best, motion) in firm:
        return f"{control} does worse than {best} ({with_interval(AUC, table[motion])})."
    if (motion, best) in firm:
        return f"{control} does better than {best} ({with_interval(AUC, table[motion])})."
    if table[best]["indicative"] or table[motion]["indicative"]:
        return f"{control} cannot be compared with {best} on so few episodes ({with_interval(AUC, table[motion])})."
    if (table[motion]["auc"] or 0) <= (table[best]["auc"] or 0):
        return f"{control} does at least as well as {best} ({with_interval(AUC, table[motion])})."
    return f"{control} does as well as {best}, as far as these episodes can tell ({with_interval(AUC, table[motion])})."


def check_notes(played: ClosedLoopFindings) -> list[str]:
    notes = []
    for entry in played.checks:
        if entry["measure"] == "offline_drop" and entry["test"] != MAIN:
            continue
        name = {
            "closed_loop": f"In closed loop, {TEST_NAMES[entry['test']]}",
            "offline_drop": "Offline, the drop in the output under deletion",
            "offline_actions_changed": f"Offline, the share of actions changed by {TEST_NAMES[entry['test']]}",
        }[entry["measure"]]
        parts = []
        if entry["rank_correlation"] is not None:
            parts.append(
                f"has a rank correlation of {entry['rank_correlation']:.2f} with the ranking "
                f"({entry['methods']} methods)"
            )
        if entry["reversed"]:
            flips = [f"{worse} above {better}" for better, worse in entry["reversed"]]
            parts.append(f"reverses separated pairs: {some_of(flips)}")
        else:
            parts.append("reverses no separated pair")
        notes.append(f"{name} {' and '.join(parts)}.")
    methods = {name: row for name, row in played.table.items() if played.method_of(name) not in CONTROLS}
    if unmoved := [name for name, row in methods.items() if (row["randomisation"] or 0) > FLAG_CORRELATION]:
        notes.append(
            f"With all weights randomised, the maps of {listed(unmoved)} stay much the same (rank correlation above "
            f"{FLAG_CORRELATION}): they owe more to the screen or the method than to what the agent learnt."
        )
    if shaky := [
        name for name, row in methods.items() if row["stability"] is not None and row["stability"] < FLAG_CORRELATION
    ]:
        notes.append(
            f"Noise too small to change the action reorders the maps of {listed(shaky)} "
            f"(rank correlation below {FLAG_CORRELATION})."
        )
    return notes


def _stretch(protocol: Protocol) -> str:
    steps = counted(protocol.step_limit, "step")
    if protocol.lead_in:
        return f"up to {steps}, after a lead-in of up to {protocol.lead_in:,},"
    return f"the first {steps}"


def closed_loop_covers(played: ClosedLoopFindings, opening: str) -> str:
    most = max(row["games"] for row in played.table.values())
    details = []
    for name, row in played.table.items():
        samples = played.results[name].samples
        facts = [counted(samples, "sample")] if samples else []
        facts += [counted(row["games"], "episode")] if row["games"] != most else []
        if facts:
            details.append(f"{name} with {' and '.join(facts)}")
    episodes = (
        f"{opening} {_stretch(played.protocol)} of {counted(most, 'episode')}, with the fill `{played.protocol.fill}`"
    )
    return "; ".join([episodes, *details]) + "."


def _clips(played: ClosedLoopFindings) -> bool:
    return any(result.clips_rewards for result in played.results.values())


def baselines_text(played: ClosedLoopFindings) -> str:
    """Say what the agent earns without deletion, and what a random policy earns."""
    agent, random = (each["clipped" if _clips(played) else "score"] for each in (played.undeleted, played.chance))
    opening = "With each reward counted as +1 or -1, the" if _clips(played) else "The"
    return (
        f"{opening} agent earns {agent:,.2f} in these stretches without deletion, and a random policy {random:,.2f}. "
        f"{played.distinct_games} of its {counted(played.games, 'episode')} are distinct."
    )


def closed_loop_protocol(played: dict[str, ClosedLoopFindings]) -> str:
    protocol = next(iter(played.values())).protocol
    finer = {
        name: None
        for each in played.values()
        for name, result in each.results.items()
        if not set(result.percents()) <= set(each.protocol.percentages)
    }
    extra = f"We tried further percentages for {listed(finer)}. " if finer else ""
    in_atari = [_clips(each) for each in played.values()]
    reward = "clipped reward" if all(in_atari) else "reward, clipped in Atari," if any(in_atari) else "reward"
    waits = protocol.wait_frames and any(in_atari)
    starts = [f"a seeded wait of 0 to {protocol.wait_frames} frames before each serve"] if waits else []
    if protocol.random_share and protocol.random_steps:
        starts.append(
            f"{100 * protocol.random_share:g} % seeded random actions in its first {protocol.random_steps} steps"
        )
    return (
        f"In closed loop, at every step the method explained the agent's best action on the clean observation. The top "
        f"{listed(protocol.percentages, 'or')} % of pixel positions were {replaced(protocol.fill)} "
        "in all frames, "
        f"and the agent acted on that copy. {extra}We counted {_stretch(protocol)} of each episode, ending one after "
        f"{protocol.idle_limit:,} steps without a reward. Seeds count up from {protocol.seed} "
        "and are the same for "
        f"all methods. Each episode had {listed(starts) if starts else 'no random start'}. The normalised "
        f"return is 1 for the agent without deletion and 0 for a random policy, in {reward} on the same seeds, and "
        "auc is its mean over log percent: lower is better. "
        "Intervals are 95 % Fieller intervals with the seed as the unit. Pairs of methods were "
        "compared by paired t-tests "
        "on their common seeds, Holm-corrected for each agent and question."
        + departures({name: each.protocol.plain() for name, each in played.items()}, "played")
    )


def auc_cells(agent: AgentVerdict) -> Cells:
    table = agent.played_rows
    rows = table.values()
    thresholds = [None if row["chance_above_threshold"] else row["threshold_percent"] for row in rows]
    columns = {
        **with_intervals(table, AUC),
        "halved at": column(table, "half_score_percent", "g", " %"),
        "threshold": [shown(threshold, "g", " %") for threshold in thresholds],
        "rating": column(table, "rating", "s"),
        "episodes": column(table, "games", "d"),
        "samples": column(table, "samples", "d"),
        "passes": column(table, "passes", ".0f"),
        "cut": [percent(row["cut"]) for row in rows],
        "effective": [percent(row["effective"]) for row in rows],
    }
    return Cells.of(table, columns, ["control", *(AUC.marks if agent.lead is AUC else ()), "borrowed"])


def checks_cells(table: Table) -> Cells:
    columns = {
        "offline drop in output": column(table, "offline_drop"),
        "offline actions changed": column(table, "offline_actions_changed"),
    }
    for test in CHECKS:
        of_check = {name: row["checks"][test] for name, row in table.items()}
        columns[f"{TEST_NAMES[test]}: auc"] = column(of_check, "auc")
        columns[f"{TEST_NAMES[test]}: offline actions changed"] = column(of_check, "offline_actions_changed")
    columns["left after randomising"] = column(table, "randomisation")
    columns["left after noise"] = column(table, "stability")
    return Cells.of(table, columns, marks=())


def pointing_cells(table: Table) -> Cells:
    """Return the table of where maps point. Each kind of object's heading has its share of the screen."""
    columns = {"focus": [percent(row["focus"]["mean"], ".1f") for row in table.values()]}
    fullest = min(table.values(), key=lambda row: row["empty"] or 0)
    for kind, share in fullest["objects"].items():
        heading = f"{kind.replace('_', ' ')} ({percent(share['screen'], '.1f')} of the screen)"
        columns[heading] = [percent(row["objects"][kind]["mean"], ".1f") for row in table.values()]
    return Cells.of(table, columns, marks=())


def closed_loop_limits(agent: AgentVerdict) -> list[str]:
    """Say what closed-loop deletion is too small to show."""
    if not (rows := agent.played_rows):
        return []
    few = [name for name, row in rows.items() if row["games"] < FEWEST_EPISODES_FOR_INTERVAL]
    who = "Every method" if len(few) == len(rows) else few and some_of(few)
    return [f"{who} played too few episodes in closed loop for an interval of auc."] if few else []
